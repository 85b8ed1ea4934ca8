"""Show a diff as text, Markdown or HTML."""

import re

from opgrid.diagnosis.diff import BAD_CHANGES, Change, Diff
from .rendering import render

_SHOWN = 30  # of each kind, but for HTML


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
    return "".join(render("diff.html", diff=found, bad=BAD_CHANGES))


def _left_out(changes: list[Change]) -> list[str]:
    more = len(changes) - _SHOWN
    return [f"and {more:,} more; --format html lists them all"] if more > 0 else []
