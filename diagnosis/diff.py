"""What changed between two results files, or two suites, and the causes of what got worse."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from opgrid.base.errors import InputError
from opgrid.suite.cases import CaseInfo, Kernel
from opgrid.suite.known_bugs import GENERATOR
from opgrid.suite.outcomes import Outcome, RunOutcome
from opgrid.suite.severity import Severity, severity, worse_outcome, worsening
from opgrid.suite.zips.locations import find_suites
from .causes import Cause, most_pressing
from .columns import Column, SetFacts, TraitReader, read_columns, read_sets
from .grouping import find_causes
from .observations import backend_observations, generator_observations

_ADDED_FAILING, _REGRESSED, _WORSE = BAD_CHANGES = "Added and failing", "Newly failing", "Worse"
_FIXED, _OTHERWISE, _OPERATORS = "Fixed", "Another outcome", "Changed operators"
_KINDS = (*BAD_CHANGES, _FIXED, _OTHERWISE, _OPERATORS, "Added", "Gone")


@dataclass(frozen=True)
class _State:
    outcome: Outcome | RunOutcome
    message: str
    known_bug: str
    unexpected: bool
    digest: str = ""
    operators: tuple[Kernel, ...] = ()
    severity: Severity = field(default_factory=dict)


@dataclass(frozen=True)
class Side:
    """A results file, which has columns, or a suite."""

    path: Path
    states: dict[tuple[str, str], _State]  # by case id and back end
    tools: dict[str, str]
    columns: Sequence[Column] = ()
    sets: Sequence[SetFacts] = ()

    def __str__(self) -> str:
        backends = ", ".join(column.label for column in self.columns)
        return f"{backends} in {self.path}" if backends else str(self.path)

    @property
    def unfinished(self) -> str:
        return self.columns[0].unfinished if self.columns else ""


@dataclass(frozen=True)
class Change:
    id: str
    backend: str
    before: str
    after: str
    note: str = ""
    known_bug: str = ""  # the rule that explains the new failure

    @property
    def subject(self) -> str:
        return f"{self.id} on {self.backend}" if self.backend else self.id


@dataclass(frozen=True)
class Diff:
    old: Side
    new: Side
    compared: int
    changes: Mapping[str, list[Change]]
    causes: Sequence[Cause]  # of the bad changes
    fails: bool

    @property
    def headline(self) -> str:
        counts = [f"{len(each):,} {kind.lower()}" for kind, each in self.changes.items() if each]
        return f"{self.compared:,} compared: {', '.join(counts) or 'no difference'}"

    @property
    def versions(self) -> list[str]:
        """Of the tools, where they differ."""
        old, new = self.old.tools, self.new.tools
        differing = (tool for tool in sorted(old | new) if old.get(tool) != new.get(tool))
        return [f"{t} {old.get(t, 'none')} to {new.get(t, 'none')}" for t in differing]

    @property
    def warnings(self) -> list[str]:
        sides = (side for side in (self.new, self.old) if side.unfinished)
        return [f"Unfinished: in {side.path} {side.unfinished}" for side in sides]

    @property
    def lacks_its_suite(self) -> bool:
        """Whether there are failures whose causes only the suite could tell."""
        return not self.new.sets and any(self.changes[kind] for kind in BAD_CHANGES)


def diff(old_path: Path, new_path: Path, suites: Sequence[Path] = ()) -> Diff:
    """`suites` are those of the new results, if they have moved since the run."""
    if _is_results(old_path) != _is_results(new_path):
        raise InputError("compare two results files (.jsonl) or two suites, not one of each")
    old, new = map(_results if _is_results(old_path) else _suite, (old_path, new_path))
    before, after = old.states, new.states
    if len(old.columns) == len(new.columns) == 1:  # two back ends may be compared too
        before = {(case_id, new.columns[0].label): state for (case_id, _), state in before.items()}
    if not (compared := len(before.keys() & after.keys())):
        raise InputError(f"{old_path} and {new_path} have no case in common")
    changes: dict[str, list[Change]] = {kind: [] for kind in _KINDS}
    for key in after | before:
        for kind, change in _changes(*key, before.get(key), after.get(key)):
            changes[kind].append(change)
    bad = [change for kind in BAD_CHANGES for change in changes[kind]]
    if new.columns:
        new = replace(new, sets=_sets_of(new, suites))
    added = (after[change.id, change.backend].unexpected for change in changes[_ADDED_FAILING])
    fails = any((new.unfinished, changes[_REGRESSED], changes[_WORSE], *added))
    return Diff(old, new, compared, changes, _causes(new, bad) if new.sets else [], fails)


def _suites_named_in(columns: Sequence[Column]) -> list[Path]:
    """Return the suites as the runs were given them, if they are all still there."""
    paths = sorted({Path(name) for column in columns for name in column.suites if name})
    return paths if all(path.exists() for path in paths) else []


def _sets_of(side: Side, given: Sequence[Path]) -> list[SetFacts]:
    """Return none if the suite is gone, or has been made anew with other cases."""
    try:
        sets = list(read_sets(find_suites(given or _suites_named_in(side.columns))))
    except InputError:
        if given:
            raise
        return []
    digests = {info.id: info.digest for facts in sets for info in facts.infos}
    if all(column.digests.items() <= digests.items() for column in side.columns):
        return sets
    if given:
        raise InputError(f"--suite does not hold the cases of {side.path}")
    return []


def _causes(new: Side, bad: Sequence[Change]) -> list[Cause]:
    infos: list[CaseInfo] = [info for facts in new.sets for info in facts.infos]
    if not new.columns:
        ids = {change.id for change in bad}
        return find_causes(GENERATOR, generator_observations(infos), only=ids)
    causes, traits = list[Cause](), TraitReader(new.sets)
    for column in new.columns:
        ids = {change.id for change in bad if change.backend == column.label}
        refused = {each for each in ids if not column.results[each].outcome.failed}
        # A refusal is a loss that has a cause too. But it is no evidence about a wrong answer.
        lost = {each: column.results[each].but(id=each, unexpected=True) for each in refused}
        for own, results in ((ids - refused, column.results), (refused, column.results | lost)):
            observations = backend_observations(infos, results) if own else []
            causes += find_causes(column.label, observations, traits, only=own)
    return most_pressing(causes)


def _is_results(path: Path) -> bool:
    if not path.is_file():
        return path.suffix == ".jsonl"
    with path.open("rb") as file:
        return path.suffix == ".jsonl" or bool(re.match(rb'\W*format":', file.read(40)))


def _results(path: Path) -> Side:
    columns = read_columns([path])
    states = {
        (case_id, c.label): _State(
            r.outcome, r.message, r.known_bug, r.unexpected, c.digests[case_id], (), severity(r)
        )
        for c in columns
        for case_id, r in c.results.items()
    }
    tools = {k: v for c in columns for k, v in c.about.versions.items()}
    return Side(path, states, tools | {"profile": columns[0].about.profile}, columns)


def _suite(path: Path) -> Side:
    states, tools, sets = {}, dict[str, str](), list(read_sets(find_suites([path])))
    for facts in sets:
        tools |= facts.header.tools | {"seed": str(facts.header.seed)}
        for r in facts.infos:
            states[r.id, ""] = _State(
                r.outcome, r.message, r.known_bug, r.unexpected, operators=r.operators
            )
    return Side(path, states, tools, sets=sets)


def _changes(
    case_id: str, backend: str, before: _State | None, after: _State | None
) -> Iterator[tuple[str, Change]]:
    first, second = (each.outcome if each else "absent" for each in (before, after))
    bug = after.known_bug if after and after.outcome.failed else ""
    change = Change(case_id, backend, first, second, known_bug=bug)
    if before is None or after is None:
        if after and after.outcome.rank == 0:
            yield _ADDED_FAILING, replace(change, note=after.message)
        else:
            yield "Added" if after else "Gone", change
        return
    worse = ""
    if before.outcome.failed and after.outcome.failed:
        worse = worse_outcome(before.outcome, after.outcome)
        worse = worse or worsening(before.severity, after.severity)
    if worse:
        yield _WORSE, replace(change, note=worse)
    elif before.outcome != after.outcome:
        # A failure that turns into a refusal is no fix.
        gain = after.outcome.rank - before.outcome.rank
        fixed = gain > 0 and after.outcome in (RunOutcome.PASS, RunOutcome.COMPILED, Outcome.OK)
        kind = _REGRESSED if gain < 0 else _FIXED if fixed else _OTHERWISE
        note = "(the case itself changed) " * (before.digest != after.digest) + after.message
        yield kind, replace(change, note=note.strip())
    if before.operators and after.operators and before.operators != after.operators:
        first, second = (
            ", ".join(f"{k.name} v{k.version} {k.dtype}".strip() for k in each.operators[:12])
            for each in (before, after)
        )
        yield _OPERATORS, Change(case_id, backend, first, second)
