"""What changed between two results files, or two suites."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from opgrid.base.errors import InputError
from opgrid.suite.cases import Kernel
from opgrid.suite.outcomes import Outcome, RunOutcome
from opgrid.suite.severity import Severity, severity, worse_outcome, worsening
from opgrid.suite.zips.locations import find_suites
from .columns import read_columns, read_sets

_ADDED_FAILING, _REGRESSED, _WORSE = BAD_CHANGES = "Added and failing", "Newly failing", "Worse"
_FIXED, _OTHERWISE, _OPERATORS = "Fixed", "Another outcome", "Changed operators"
_KINDS = (*BAD_CHANGES, _FIXED, _OTHERWISE, _OPERATORS, "Added", "Gone")


@dataclass(frozen=True)
class _State:
    outcome: Outcome | RunOutcome
    message: str
    digest: str = ""
    operators: tuple[Kernel, ...] = ()
    unexpected: bool = False
    severity: Severity = field(default_factory=dict)


_Side = dict[tuple[str, str], _State]  # by case id and back end


@dataclass(frozen=True)
class Change:
    id: str
    backend: str
    before: str
    after: str
    note: str = ""

    @property
    def subject(self) -> str:
        return f"{self.id} on {self.backend}" if self.backend else self.id


@dataclass(frozen=True)
class Diff:
    old: str
    new: str
    compared: int
    changes: Mapping[str, list[Change]]
    versions: list[str]  # of tools, where they differ
    unfinished: list[str]  # a sentence for each side whose run stopped early
    fails: bool

    @property
    def headline(self) -> str:
        counts = [f"{len(each):,} {kind.lower()}" for kind, each in self.changes.items() if each]
        return f"{self.compared:,} compared: {', '.join(counts) or 'no difference'}"


def diff(old: Path, new: Path) -> Diff:
    if _is_results(old) != _is_results(new):
        raise InputError("compare two results files (.jsonl) or two suites, not one of each")
    read = _results if _is_results(old) else _suite
    (before, old_tools, old_cut), (after, new_tools, new_cut) = read(old), read(new)
    names = [{backend for _, backend in side} for side in (before, after)]
    if len(names[0]) == len(names[1]) == 1:  # two back ends may be compared too
        before = {(case_id, *names[1]): state for (case_id, _), state in before.items()}  # type: ignore[misc]
    compared = len(before.keys() & after.keys())
    if not compared:
        raise InputError(f"{old} and {new} have no case in common")
    changes: dict[str, list[Change]] = {kind: [] for kind in _KINDS}
    for key in after | before:
        for kind, change in _changes(*key, before.get(key), after.get(key)):
            changes[kind].append(change)
    versions = [
        f"{tool} {old_tools.get(tool, 'none')} to {new_tools.get(tool, 'none')}"
        for tool in sorted(old_tools | new_tools)
        if old_tools.get(tool) != new_tools.get(tool)
    ]
    cuts = [f"Unfinished: in {path} {cut}" for path, cut in ((new, new_cut), (old, old_cut)) if cut]
    added = (after[change.id, change.backend] for change in changes[_ADDED_FAILING])
    fails = any((new_cut, changes[_REGRESSED], changes[_WORSE], *(s.unexpected for s in added)))
    return Diff(str(old), str(new), compared, changes, versions, cuts, fails)


def _is_results(path: Path) -> bool:
    if not path.is_file():
        return path.suffix == ".jsonl"
    with path.open("rb") as file:
        return path.suffix == ".jsonl" or bool(re.match(rb'\W*format":', file.read(40)))


def _results(path: Path) -> tuple[_Side, dict[str, str], str]:
    columns = read_columns([path])
    side = {
        (case_id, c.label): _State(
            r.outcome, r.message, c.digests[case_id], (), r.unexpected, severity(r)
        )
        for c in columns
        for case_id, r in c.results.items()
    }
    tools = {k: v for c in columns for k, v in c.about.versions.items()}
    return side, tools | {"profile": columns[0].about.profile}, columns[0].unfinished


def _suite(path: Path) -> tuple[_Side, dict[str, str], str]:
    side, tools = {}, dict[str, str]()
    for facts in read_sets(find_suites([path])):
        tools |= facts.header.tools | {"seed": str(facts.header.seed)}
        for r in facts.infos:
            side[r.id, ""] = _State(r.outcome, r.message, "", r.operators, r.unexpected)
    return side, tools, ""


def _changes(
    case_id: str, backend: str, before: _State | None, after: _State | None
) -> Iterator[tuple[str, Change]]:
    if before is None or after is None:
        first, second = (each.outcome if each else "absent" for each in (before, after))
        if after and after.outcome.rank == 0:
            yield _ADDED_FAILING, Change(case_id, backend, first, second, after.message)
        else:
            yield "Added" if after else "Gone", Change(case_id, backend, first, second)
        return
    worse = ""
    if before.outcome.failed and after.outcome.failed:
        worse = worse_outcome(before.outcome, after.outcome)
        worse = worse or worsening(before.severity, after.severity)
    if worse:
        yield _WORSE, Change(case_id, backend, before.outcome, after.outcome, worse)
    elif before.outcome != after.outcome:
        # A failure that turns into a refusal is no fix.
        gain = after.outcome.rank - before.outcome.rank
        fixed = gain > 0 and after.outcome in (RunOutcome.PASS, RunOutcome.COMPILED, Outcome.OK)
        kind = _REGRESSED if gain < 0 else _FIXED if fixed else _OTHERWISE
        note = "(the case itself changed) " * (before.digest != after.digest) + after.message
        yield kind, Change(case_id, backend, before.outcome, after.outcome, note.strip())
    if before.operators and after.operators and before.operators != after.operators:
        first, second = (
            ", ".join(f"{k.name} v{k.version} {k.dtype}".strip() for k in each.operators[:12])
            for each in (before, after)
        )
        yield _OPERATORS, Change(case_id, backend, first, second)
