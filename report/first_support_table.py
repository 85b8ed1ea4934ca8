"""Recognize a support file and a table that opgrid 0.1 wrote. It kept no list of its files."""

import re
from itertools import starmap
from pathlib import Path
from typing import Any

from opgrid.base.errors import InputError
from opgrid.runners.support.declaration import Limits, read_support, support_text
from .support_table import escaped

_TABLE = re.compile(
    r"# Operators that .* supports\n\nFrom a run of opgrid: .*\nThe limits are those of .*\n"
    r"(?:A model's inputs and outputs must be (?P<ports>.*)\.\n)?(?:Cases that were refused .*\n)?"
    r"\n\| Operator .*\n\| --- .*\n(?P<rows>(?:\|.* \| [\d,]+ \| [\d,]+ \|\n)*)"
)


def is_as_written(path: Path) -> bool:
    """Whether a table, or the support file beside it, is as `opgrid support` wrote one.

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
    return f"| {escaped(name)} | {', '.join(entry.types or ())} | {escaped(_in_words(entry))}"


def _in_words(limits: Limits) -> str:
    def term(name: str, test: Any) -> str:
        if isinstance(test, bool):
            return name if test else f"not {name}"
        return f"{name} {test}" if str(test).startswith(("<", ">", "!=")) else f"{name} = {test}"

    conditions = (" and ".join(starmap(term, each.items())) for each in limits.exceptions)
    words = [f"rank up to {limits.max_rank}", *["static shapes"] * limits.static_shapes]
    return "; ".join([*words, *(f"not with {each}" for each in conditions)])
