"""Turn many failures into a few causes."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from opgrid.suite.cases import Record
from opgrid.suite.ids import spell_loosely
from .conditions import Condition, Universe
from .observations import Observation

# If no one condition fits, failures split into this many groups, of a few cases or more.
_MOST_PARTS, _FEWEST_IN_A_PART, _SPLITS_TRIED = 3, 2, 12


@dataclass(frozen=True)
class Cause:
    backend: str
    condition: Condition
    failures: Sequence[Observation]
    passing_inside: int  # meet the condition, and pass
    passing_outside: int
    smallest: Observation
    neighbour: Record | None  # the passing case that differs least from the smallest

    @property
    def is_clean(self) -> bool:
        return not self.passing_inside

    @property
    def unexpected(self) -> int:
        return sum(each.unexpected for each in self.failures)

    @property
    def sets(self) -> list[str]:
        return sorted({each.record.case_id.set for each in self.failures})

    @property
    def blame(self) -> str:
        return Counter(each.blame for each in self.failures).most_common(1)[0][0]

    @property
    def verdict(self) -> str:
        failing = len(self.failures)
        inside = f"{failing:,} of {failing + self.passing_inside:,} fail"
        outside = f", 0 of {self.passing_outside:,} others" if self.passing_outside else ""
        if self.is_clean:
            return f"{self.condition}: {inside}{outside}"
        nearest = f"; the nearest is {self.condition}" if self.condition.terms else ""
        return f"No clean condition{nearest}: {inside}{outside}"

    @property
    def difference(self) -> str:
        """The parameters in which the passing neighbour differs, with its values."""
        if self.neighbour is None:
            return ""
        ours, theirs = _coordinates(self.smallest.record), _coordinates(self.neighbour)
        changed = [name for name in ours | theirs if ours.get(name) != theirs.get(name)]
        return ", ".join(f"{name}={spell_loosely(theirs.get(name))}" for name in changed)


def find_causes(backend: str, observations: Sequence[Observation]) -> list[Cause]:
    passing, groups = defaultdict(list), defaultdict(list)
    for each in observations:
        if not each.failed:
            passing[each.record.case_id.set].append(each)
        else:
            alike = each.known_bug or f"{each.outcome} {each.symptom} {each.blame}"
            groups[alike, each.unexpected].append(each)
    return most_pressing(c for own in groups.values() for c in _explain(backend, own, passing))


def most_pressing(causes: Iterable[Cause]) -> list[Cause]:
    """Sort causes: the unexpected ones first, and then by their number of failures."""
    return sorted(causes, key=lambda cause: (not cause.unexpected, -len(cause.failures)))


def _explain(
    backend: str, failures: Sequence[Observation], passing: dict[str, list[Observation]]
) -> Iterator[Cause]:
    by_set = defaultdict(list)
    for each in failures:
        by_set[each.record.case_id.set].append(each)
    search = _Search(backend, failures, [t for name in by_set for t in passing[name]])
    whole = search.cause(search.failing)
    if whole.is_clean or failures[0].known_bug:  # a rule has already said that it is one cause
        yield whole
    elif parts := search.clean_parts():
        yield from parts
    elif len(by_set) == 1 or whole.passing_inside <= len(failures):
        yield whole
    else:
        yield from _merged([c for own in by_set.values() for c in _explain(backend, own, passing)])


def _merged(causes: Sequence[Cause]) -> Iterator[Cause]:
    """Merge the causes of sets that fail under the same condition."""
    alike = defaultdict(list)
    for cause in causes:
        alike[str(cause.condition), cause.is_clean].append(cause)
    for same in alike.values():
        yield replace(
            min(same, key=lambda cause: _size(cause.smallest.record)),
            failures=[each for cause in same for each in cause.failures],
            passing_inside=sum(cause.passing_inside for cause in same),
            passing_outside=sum(cause.passing_outside for cause in same),
        )


class _Search:
    def __init__(
        self, backend: str, failures: Sequence[Observation], passes: Sequence[Observation]
    ) -> None:
        self._backend, self._observations, self._passes = backend, [*failures, *passes], passes
        self._universe = Universe.of_records([each.record for each in self._observations])
        self.failing = (1 << len(failures)) - 1
        self._passing = (1 << len(self._observations)) - 1 - self.failing

    def cause(self, failing: int) -> Cause:
        condition = self._universe.narrowest(failing, self._passing)
        failures = [self._observations[i] for i in self._universe.members(failing)]
        smallest = min(failures, key=lambda each: _size(each.record))
        inside = (condition.cases & self._passing).bit_count()
        neighbour = _nearest(smallest.record, [each.record for each in self._passes])
        outside = len(self._passes) - inside
        return Cause(self._backend, condition, failures, inside, outside, smallest, neighbour)

    def clean_parts(self) -> list[Cause]:
        """Split the failures into a few causes that no passing case meets, or return []."""
        left, parts = self.failing, list[int]()
        while left and len(parts) < _MOST_PARTS:
            tried = [left] * bool(parts) + list(islice(self._universe.splits(left), _SPLITS_TRIED))
            part = next(filter(self._is_clean, tried), 0)
            if not part:
                return []
            left, parts = left & ~part, [*parts, part]
        return [] if left else list(map(self.cause, parts))

    def _is_clean(self, part: int) -> bool:
        if part.bit_count() < _FEWEST_IN_A_PART:
            return False
        condition = self._universe.narrowest(part, self._passing)
        return len(condition.terms) <= 3 and not condition.cases & self._passing


def _size(record: Record) -> tuple[int, int, int, str]:
    return len(record.operators), _elements(list(record.params.values())), len(record.id), record.id


def _elements(value: Any) -> int:
    if not isinstance(value, list):
        return 0
    # A dimension of None or 0 is also run at 3, and would suggest that it is the cause.
    own = [abs(item or 3) for item in value if item is None or type(item) is int]
    return (math.prod(own) if len(own) == len(value) else 0) + sum(map(_elements, value))


def _coordinates(record: Record) -> dict[str, Any]:
    return {"mode": record.case_id.mode, "values": record.case_id.values} | record.params


def _nearest(record: Record, others: Sequence[Record]) -> Record | None:
    own, name = _coordinates(record), f"{record.case_id.set}/"

    def distance(other: Record) -> tuple[int, str]:
        theirs = _coordinates(other)
        return sum(own.get(key) != theirs.get(key) for key in own | theirs), other.id

    return min((r for r in others if r.id.startswith(name)), key=distance, default=None)
