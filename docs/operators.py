"""Write docs/operators.md from the records in `semantics/operators/`. `make docs` runs this."""

import inspect
import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from opgrid.semantics.operators import RECORDS
from opgrid.semantics.records.builtin import ANY, Addition, Builtin, Types

PAGE = Path(__file__).with_suffix(".md")
INTRODUCTION = """\
# Operators

What each of {count} builtins and custom ops means to opgrid, and how far a correct kernel may be
from that.
`make docs` writes this page from the records in `semantics/operators/`, so edit those.

Some rules hold for every builtin. Quantized operands are read as real values. A fused activation
is applied to the result. A quantized result is then rounded to the nearest step, with ties either
way, and saturates.

| Line | Meaning |
| --- | --- |
| Types | those legal for the tensor that names the kernel. Operands count from 0 |
| Versions | what each version after the first added |
| Before rounding | how many steps an integer kernel may be off before its last rounding |

`qint8` is int8 with a scale and a zero point. `any` stands for {any}.
"""


def page() -> str:
    records = sorted(RECORDS.values(), key=lambda record: (_family(record), record.name))
    families = {family: list(own) for family, own in groupby(records, _family)}
    lines = [INTRODUCTION.format(count=len(records), any=_listed(ANY))]
    lines += ["| Family | Builtins |", "| --- | --- |"]
    for family, own in families.items():
        links = ", ".join(
            f"[{record.name}](#{record.name.lower().replace('.', '')})" for record in own
        )
        lines.append(f"| {family} | {links} |")
    for family, own in families.items():
        lines += ["", f"## {family}", *(line for record in own for line in _entry(record))]
    return "\n".join(lines) + "\n"


def _family(record: Builtin) -> str:
    return record.meaning.__module__.rpartition(".")[2].replace("_", " ").capitalize()


def _entry(record: Builtin) -> Iterator[str]:
    yield from ("", f"### {record.name}", "", inspect.cleandoc(record.description), "")
    tensor = "the first output" if record.typed_by is None else f"operand {record.typed_by}"
    yield f"- Types, of {tensor}: {_types(record.types)}"
    later = [
        f"{version}: {added.text if isinstance(added, Addition) else _types(added)}"
        for version, added in list(record.versions.items())[1:]
    ]
    yield f"- Versions: {'; '.join(later) or 'only 1'}"
    if record.moves:
        yield "- It only copies values, so it neither rounds nor flushes them."
    elif record.slack and any(name.startswith("q") for name in record.types):
        slack = "depends on the scales" if callable(record.slack) else f"{record.slack:g} steps"
        yield f"- Before rounding: {slack}"


def _types(types: Types) -> str:
    if not types >= ANY:
        return _listed(types)
    return ", ".join(filter(None, ["any", _listed(types - ANY)]))


def _listed(types: Types) -> str:
    def by_kind_and_width(name: str) -> tuple[str, int]:
        return re.sub(r"\d", "", name), int(re.sub(r"\D", "", name) or 0)

    return ", ".join(sorted(types, key=by_kind_and_width))


if __name__ == "__main__":
    PAGE.write_text(page())
