"""A Markdown table of supported operators, for a vendor's own docs."""

import re
from pathlib import Path

from opgrid.base.errors import InputError
from opgrid.diagnosis.support import Evidence, Inferred
from opgrid.runners.support.declaration import Limits, read_support, spelled, support_text
from opgrid.suite.results import Result

_TABLE = re.compile(
    r"# Operators that .* supports\n\nFrom a run of opgrid: .*\nThe limits are those of .*\n"
    r"(?:A model's inputs and outputs must be (?P<ports>.*)\.\n)?(?:Cases that were refused .*\n)?"
    r"\n\| Operator .*\n\| --- .*\n(?P<rows>(?:\|.* \| [\d,]+ \| [\d,]+ \|\n)*)"
)


def support_table(inferred: Inferred, evidence: Evidence, about: Result, compiled: bool) -> str:
    support, good = inferred.support, "Compiled" if compiled else "Passed"
    facts = [f"{name} {value}" for name, value in (about.versions | about.settings).items()]
    how = "only compiled, so no output was checked" if compiled else f"profile {about.profile}"
    lines = [
        f"# Operators that {_text(about.backend)} supports",
        "",
        f"From a run of opgrid: {_text(', '.join([*facts, how]))}.",
        "The limits are those of what ran. The counts are of cases that hold the operator.",
    ]
    if support.port_types:
        lines.append(f"A model's inputs and outputs must be {', '.join(support.port_types)}.")
    if inferred.unexplained:
        lines.append(f"Cases that were refused within these limits: {len(inferred.unexplained):,}.")
    lines += ["", f"| Operator | Types | Limits | {good} | Failed |", "| --- " * 5 + "|"]
    for name, entries in (support.operators or {}).items():
        for entry in entries:
            types = entry.types or []
            tallies = evidence.succeeded, evidence.failed
            counts = (f"{sum(each[name, dtype] for dtype in types):,}" for each in tallies)
            lines.append(f"{_row_start(name, entry)} | {' | '.join(counts)} |")
    return "\n".join(lines) + "\n"


def is_as_written(path: Path) -> bool:
    """Whether a table, or the support file beside it, is as `opgrid support` writes one.

    Users write and edit support files too. So one counts only if its table says just the same.
    """
    beside = path.with_suffix(".md")
    table = beside.is_file() and _TABLE.fullmatch(beside.read_text(errors="replace"))
    if not table or path == beside:
        return bool(table)
    try:
        support = read_support(path)
    except InputError:
        return False
    operators = (support.operators or {}).items()
    rows = [_row_start(name, entry) for name, entries in operators for entry in entries]
    return (
        path.read_text(errors="replace") == support_text(support)
        and support.model_fields_set <= {"version", "port_types", "operators"}
        and ", ".join(support.port_types or ()) == (table["ports"] or "")
        and rows == [row.rsplit(" | ", 2)[0] for row in table["rows"].splitlines()]
    )


def _row_start(name: str, entry: Limits) -> str:
    return f"| {_text(name)} | {', '.join(entry.types or ())} | {_text(_in_words(entry))}"


def _in_words(limits: Limits) -> str:
    words = [f"rank up to {limits.max_rank}", *["static shapes"] * limits.static_shapes]
    return "; ".join(words + [f"not with {spelled(each)}" for each in limits.exceptions])


def _text(text: str) -> str:
    """Escape what Markdown would act on. An underscore inside a word is plain text."""
    return re.sub(r"[\\`*\[\]<|&~]|\b_|_\b", r"\\\g<0>", " ".join(text.split()))
