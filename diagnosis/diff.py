"""What changed between two results files, or two suites."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from opgrid.base.errors import InputError
from opgrid.report.rendering import render
from opgrid.suite.cases import Kernel
from opgrid.suite.results import FAILURES
from opgrid.suite.severity import Severity, severity, worsening
from opgrid.suite.zips.locations import find_suites
from .columns import read_columns, read_sets

_ADDED_FAILING, _REGRESSED, _WORSE = _BAD = "Added and failing", "Newly failing", "Worse"
_FIXED, _OTHERWISE, _OPERATORS = "Fixed", "Another outcome", "Changed operators"
_KINDS = (*_BAD, _FIXED, _OTHERWISE, _OPERATORS, "Added", "Gone")
_SHOWN = 30  # of each kind, but for HTML

# A change to a lower rank is a regression.
_RUN_RANKS = {"pass": 2} | dict.fromkeys(FAILURES, 0)
_SUITE_RANKS = {"ok": 3, "not_emitted": 3, "unverified": 2, "unconvertible": 1}


@dataclass(frozen=True)
class _State:
    outcome: str
    rank: int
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


def as_text(found: Diff) -> str:
    lines = [*found.unfinished, found.headline, *(f"  {version}" for version in found.versions)]
    for kind, changes in found.changes.items():
        lines += ["", f"{kind} ({len(changes):,})"] if changes else []
        for change in changes[:_SHOWN]:
            note = f": {change.note}" if change.note else ""
            lines += [f"  {change.subject}", f"    {change.before} -> {change.after}{note}"]
        lines += [f"  {text}" for text in _left_out(changes)]
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f]", " ", "\n".join([*lines, ""]))


def as_markdown(found: Diff) -> str:
    def plain(text: str) -> str:
        return re.sub(r"[^\w ,./=+-]|_", lambda m: f"&#{ord(m[0])};", " ".join(text.split()))

    lines = [f"**{plain(each)}**\n" for each in found.unfinished]
    lines += [f"**{found.headline}**", "", *(f"- {plain(each)}" for each in found.versions)]
    for kind, changes in found.changes.items():
        if changes:
            lines += ["", f"### {kind} ({len(changes):,})", "", "| Case | Before | After | Note |"]
            lines.append("| --- | --- | --- | --- |")
        for c in changes[:_SHOWN]:
            safe = re.fullmatch(r"[\w ,./=+:-]+", c.subject)
            subject = f"`{c.subject}`" if safe else plain(c.subject)
            cells = (
                f"`{t}`" if re.fullmatch(r"[\w ,]+", t) else plain(t) for t in (c.before, c.after)
            )
            lines.append(f"| {' | '.join([subject, *cells, plain(c.note)])} |")
        lines += [f"\n{text}" for text in _left_out(changes)]
    return "\n".join([*lines, ""])


def as_html(found: Diff) -> str:
    return "".join(render("diff.html", diff=found, bad=_BAD))


def _left_out(changes: list[Change]) -> list[str]:
    more = len(changes) - _SHOWN
    return [f"and {more:,} more; --format html lists them all"] if more > 0 else []


def _is_results(path: Path) -> bool:
    if not path.is_file():
        return path.suffix == ".jsonl"
    with path.open("rb") as file:
        return path.suffix == ".jsonl" or bool(re.match(rb'\W*format":', file.read(40)))


def _results(path: Path) -> tuple[_Side, dict[str, str], str]:
    columns = read_columns([path])
    side = {
        (case_id, c.label): _State(
            r.outcome,
            _RUN_RANKS.get(r.outcome, 1),
            r.message,
            c.digests[case_id],
            (),
            r.unexpected,
            severity(r),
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
        for r in facts.records:
            rank = _SUITE_RANKS.get(r.outcome, 0)
            side[r.id, ""] = _State(r.outcome, rank, r.message, "", r.operators, r.unexpected)
    return side, tools, ""


def _changes(
    case_id: str, backend: str, before: _State | None, after: _State | None
) -> Iterator[tuple[str, Change]]:
    if before is None or after is None:
        first, second = (each.outcome if each else "absent" for each in (before, after))
        if after and after.rank == 0:
            yield _ADDED_FAILING, Change(case_id, backend, first, second, after.message)
        else:
            yield "Added" if after else "Gone", Change(case_id, backend, first, second)
        return
    if before.severity and (worse := worsening(before.severity, after.severity)):
        yield _WORSE, Change(case_id, backend, before.outcome, after.outcome, worse)
    if before.outcome != after.outcome:
        # A failure that turns into a refusal is no fix.
        better = after.rank > before.rank and after.outcome in ("pass", "ok")
        kind = _REGRESSED if after.rank < before.rank else _FIXED if better else _OTHERWISE
        note = "(the case itself changed) " * (before.digest != after.digest) + after.message
        yield kind, Change(case_id, backend, before.outcome, after.outcome, note.strip())
    if before.operators and after.operators and before.operators != after.operators:
        first, second = (
            ", ".join(f"{k.name} v{k.version} {k.dtype}".strip() for k in each.operators[:12])
            for each in (before, after)
        )
        yield _OPERATORS, Change(case_id, backend, first, second)
