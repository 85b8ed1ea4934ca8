"""Show a diff as text, Markdown or HTML."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from opgrid.base.errors import InputError
from opgrid.diagnosis.diff import BAD_CHANGES, Change, Diff
from opgrid.diagnosis.wording import details, title
from opgrid.suite.known_bugs import shipped_rules
from .pages import write_report
from .rendering import PAGE, bugs_of, render, write_rendered

DIFF = "diff.html"
_SHOWN = 10  # causes, and changes of each kind, but for HTML
_NO_SUITE = "The suite of the new results was not found. Name it with --suite to see the causes."


def as_text(found: Diff) -> str:
    lines = [*found.warnings, found.headline, *(f"  {each}" for each in _sides(found))]
    lines += [_NO_SUITE] * found.lacks_its_suite
    for number, cause in enumerate(found.causes[:_SHOWN], 1):
        lines += ["", f"Cause {number} of {len(found.causes)}: {title(cause)}"]
        lines += [f"  {line}" for line in details(cause)]
    for kind, changes in found.changes.items():
        lines += ["", f"{kind} ({len(changes):,})"] if changes else []
        for change in changes[:_SHOWN]:
            note = f": {_note(change)}" if _note(change) else ""
            lines += [f"  {change.subject}", f"    {change.before} -> {change.after}{note}"]
        lines += [f"  {text}" for text in _left_out(changes)]
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f]", " ", "\n".join([*lines, ""]))


def as_markdown(found: Diff) -> str:
    def plain(text: str) -> str:
        return re.sub(r"[^\w ,./=+-]|_", lambda m: f"&#{ord(m[0])};", " ".join(text.split()))

    lines = [f"**{plain(each)}**\n" for each in found.warnings]
    lines += [f"**{found.headline}**", "", *(f"- {plain(each)}" for each in _sides(found))]
    lines += ["", _NO_SUITE] * found.lacks_its_suite
    for cause in found.causes[:_SHOWN]:
        lines += ["", f"### {plain(title(cause))} ({len(cause.failures):,})", ""]
        lines += [f"    {' '.join(line.split())}" for line in details(cause)]  # a block of code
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
            lines.append(f"| {' | '.join([subject, *cells, plain(_note(c))])} |")
        lines += [f"\n{text}" for text in _left_out(changes)]
    return "\n".join([*lines, ""])


def as_html(found: Diff, in_report: bool = False) -> str:
    """In a report, each case links to its page."""
    bugs, hint = bugs_of(shipped_rules().bugs), _NO_SUITE * found.lacks_its_suite
    values = {"bad": BAD_CHANGES, "bugs": bugs, "hint": hint, "in_report": in_report}
    return "".join(render("diff.html", diff=found, **values))


def write_diff_report(found: Diff, out: Path) -> None:
    """Write the report of the new side, and beside it the page of the diff."""
    if not found.new.sets:
        raise InputError("--report needs the suite of the new results; name it with --suite")
    PAGE.check_replaceable(out / DIFF)
    digests = {info.id: info.digest for facts in found.new.sets for info in facts.infos}
    # The old results stand beside the new ones, if they are of the same cases.
    before = [
        replace(column, label=f"{column.label} (before)")
        for column in found.old.columns
        if column.digests.items() <= digests.items()
    ]
    sources = list(dict.fromkeys(facts.source for facts in found.new.sets))
    write_report(sources, [*found.new.columns, *before], out)
    write_rendered(out / DIFF, as_html(found, in_report=True).encode(errors="replace"))


def _sides(found: Diff) -> list[str]:
    return [f"from {found.old} to {found.new}", *found.versions]


def _note(change: Change) -> str:
    return f"(known bug {change.known_bug}) {change.note}" if change.known_bug else change.note


def _left_out(changes: Sequence[Change]) -> list[str]:
    more = len(changes) - _SHOWN
    return [f"and {more:,} more; --format html lists them all"] if more > 0 else []
