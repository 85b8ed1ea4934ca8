"""A cause: failures that belong together, and the condition under which they occur."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property
from typing import Any

from opgrid.semantics.operators import RECORDS
from opgrid.semantics.records.roles import Role
from opgrid.suite.blame import Blame
from opgrid.suite.cases import CaseInfo
from opgrid.suite.ids import spell_loosely
from opgrid.suite.outcomes import Outcome, RunOutcome
from opgrid.suite.results import Result
from .conditions import Condition
from .observations import WRONG_DTYPE, Observation

_DEADLY = (RunOutcome.CRASH, RunOutcome.TIMEOUT)
_LEADING_CRASHES = 3
_SLIGHT = {"ULP": 1e4, "steps": 4}


@dataclass(frozen=True)
class Counts:
    """How the cases of some sets fall about a condition. Failures of other causes count too."""

    inside: int = 0
    failing_inside: int = 0
    weak_inside: int = 0  # these passed, which shows nothing
    outside: int = 0
    failing_outside: int = 0

    @classmethod
    def total(cls, parts: Iterable["Counts"]) -> "Counts":
        return cls(*map(sum, zip(*map(astuple, parts), strict=True)))


@dataclass(frozen=True, eq=False)
class Cause:
    backend: str
    operators: tuple[str, ...]  # the builtins that every failing model holds
    condition: Condition
    exceptions: int  # cases that meet the condition, count as evidence, and pass
    direct: Sequence[Observation]  # the failures from which the condition was inferred
    passes: Sequence[CaseInfo]  # the evidence
    counts_by_set: Mapping[str, Counts]
    neighbours: Mapping[str, Sequence[Observation]] = field(default_factory=dict)  # all, by set
    in_larger_models: Sequence[Observation] = ()  # like failures, with such an operator inside
    elsewhere: int = 0  # failures that `within` left out
    whole: "Cause | None" = None  # the cause of which `within` made this part

    @cached_property
    def failures(self) -> Sequence[Observation]:
        return [*self.direct, *self.in_larger_models]

    @cached_property
    def as_if(self) -> list[str]:
        """The faults that explain every failure on which mutants were tried."""
        return shared_faults(each.result for each in (self.whole or self).direct if each.result)

    @property
    def is_refusal(self) -> bool:
        return self.smallest.is_refusal

    @property
    def is_clean(self) -> bool:
        return not self.exceptions

    @property
    def is_nearly_clean(self) -> bool:
        counts = self.counts
        return self.is_clean or counts.failing_inside >= 0.8 * (counts.inside - counts.weak_inside)

    @cached_property
    def smallest(self) -> Observation:
        """The smallest failure among those of which we are surest."""
        return min(self.by_size, key=_doubt)

    @cached_property
    def by_size(self) -> Sequence[Observation]:
        return sorted(self.direct or self.failures, key=lambda each: _size(each.info))

    @cached_property
    def counts(self) -> Counts:
        return Counts.total(self.counts_by_set.values())

    @cached_property
    def unexpected(self) -> int:
        return sum(each.unexpected for each in self.failures)

    @cached_property
    def ids_by_set(self) -> dict[str, list[str]]:
        by_set = defaultdict(list)
        for each in self.failures:
            by_set[each.info.case_id.set].append(each.info.id)
        return dict(sorted(by_set.items()))

    @property
    def sets(self) -> list[str]:
        return list(self.ids_by_set)

    @property
    def blame(self) -> Blame:
        return Counter(each.blame for each in self.failures).most_common(1)[0][0]

    @property
    def resembles(self) -> str:
        return next(filter(None, (each.resembles for each in (self.smallest, *self.failures))), "")

    @cached_property
    def neighbour(self) -> CaseInfo | None:
        """The passing case that differs least from the smallest."""
        info = self.smallest.info
        own = _coordinates(info)

        def distance(other: CaseInfo) -> tuple[int, str]:
            theirs = _coordinates(other)
            return sum(own.get(key) != theirs.get(key) for key in own | theirs), other.id

        start = f"{info.case_id.set}/"
        same_set = (each for each in self.passes if each.id.startswith(start))
        return min(same_set, key=distance, default=None)

    @property
    def difference(self) -> str:
        """The parameters in which the passing neighbour differs, with its values."""
        if self.neighbour is None:
            return ""
        ours, theirs = _coordinates(self.smallest.info), _coordinates(self.neighbour)
        changed = [name for name in ours | theirs if ours.get(name) != theirs.get(name)]
        return ", ".join(f"{name}={spell_loosely(theirs.get(name))}" for name in changed)

    def within(self, name: str) -> "Cause":
        """Return the cause with the failures and counts of one set."""
        direct, larger = (
            [each for each in own if each.info.case_id.set == name]
            for own in (self.direct, self.in_larger_models)
        )
        return replace(
            self,
            direct=direct,
            in_larger_models=larger,
            counts_by_set={name: self.counts_by_set.get(name, Counts())},
            elsewhere=len(self.failures) - len(direct) - len(larger),
            whole=self,
        )


def shared_faults(results: Iterable[Result]) -> list[str]:
    tried = [result.as_if for result in results if result.as_if is not None]
    return [fault for fault in tried[0] if all(fault in own for own in tried)] if tried else []


def most_pressing(causes: Iterable[Cause]) -> list[Cause]:
    """Put first what is unexpected, and of that what does most harm."""
    by_size = sorted(causes, key=lambda cause: -len(cause.failures))
    ranks, seen = {}, Counter[object]()
    for cause in by_size:
        harm, crashes = _harm(cause), cause.smallest.outcome in _DEADLY
        # A few crashes lead. Then each operator has its turn, before any has a second one.
        group = (bool(cause.unexpected), harm, "crash" if crashes else cause.operators)
        turn = seen[group] // _LEADING_CRASHES if crashes else seen[group]
        seen[group] += 1
        ranks[cause] = not cause.unexpected, harm, turn, not crashes, not _is_a_layer(cause)
    return sorted(by_size, key=ranks.__getitem__)


def _harm(cause: Cause) -> int:
    """From 0, for a crash or a plainly wrong answer on ordinary inputs, to 4 for a refusal."""
    first = cause.smallest
    if first.outcome in _DEADLY:
        return 0
    if first.outcome not in (RunOutcome.MISMATCH, Outcome.DISPUTED):
        return 4 if cause.is_refusal else 3
    if first.symptom == WRONG_DTYPE:
        return 2
    return 0 if any(map(_is_plainly_wrong, cause.direct or cause.failures)) else 1


def _is_plainly_wrong(failure: Observation) -> bool:
    case_id, wrong = failure.info.case_id, failure.result.mismatches if failure.result else ()
    is_ordinary = case_id.values == "random" or case_id.set.startswith("witness_")
    is_slight = wrong and wrong[0].error and wrong[0].error < _SLIGHT.get(wrong[0].unit, 0)
    return is_ordinary and not is_slight


def _is_a_layer(cause: Cause) -> bool:
    """Operators with weights do most of a network's work."""
    records = (RECORDS[name] for name in cause.operators if name in RECORDS)
    return any(operand.role is Role.WEIGHTS for each in records for operand in each.operands)


def _doubt(failure: Observation) -> int:
    result = failure.result
    if not (result and result.alone):
        return 3
    return 0 if result.fails_alone else 1 if result.needs else 2


def _size(info: CaseInfo) -> tuple[int, int, int, str]:
    return len(info.operators), _elements(list(info.params.values())), len(info.id), info.id


def _elements(value: Any) -> int:
    if not isinstance(value, list):
        return 0
    # A dimension of None or 0 is also run at 3, and would suggest that it is the cause.
    own = [abs(item or 3) for item in value if item is None or type(item) is int]
    return (math.prod(own) if len(own) == len(value) else 0) + sum(map(_elements, value))


def _coordinates(info: CaseInfo) -> dict[str, Any]:
    return {"mode": info.case_id.mode, "values": info.case_id.values} | info.params
