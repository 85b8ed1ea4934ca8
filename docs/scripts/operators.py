"""Write docs/reference/operators.md from the records. `make docs` runs this."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from opgrid.semantics.operators import RECORDS
from opgrid.semantics.records.builtin import ANY, Addition, Builtin, Types

PAGE = Path(__file__).parent.parent / "reference" / Path(__file__).with_suffix(".md").name
INTRODUCTION = """\
# Operators

What each of {count} builtins and custom ops means to opgrid, and how far a correct kernel may be
from that.
`make docs` writes this page from the records in `semantics/operators/`, so edit those.

Some rules hold for every builtin. Quantized operands are read as real values. A fused activation
is applied to the result. A quantized result is then rounded to the nearest step, with ties either
way, and saturates.

Each entry has three parts.

- The *definition* is the exact result.
- *Legality* says [which models may hold it](../concepts/meaning.md#legality): the types of the
  tensor that
  names the kernel, what each version after the first added, and any rules on ranks and scales.
  Operands count from 0.
- The *budget* says how far a correct kernel may be off, and why. A builtin whose record states none
  is exact, or only rounds once. "Before rounding" is how many steps an integer kernel may be off
  before its last rounding.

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
    yield from ("", f"### {record.name}", "", f"**Definition.** {record.definition}")
    yield from ("", "**Legality.**", "", *(f"- {rule}" for rule in _legality(record)))
    yield from ("", f"**Budget.** {' '.join(_budget(record))}")


def _legality(record: Builtin) -> Iterator[str]:
    tensor = "the first output" if record.typed_by is None else f"operand {record.typed_by}"
    yield f"Types, of {tensor}: {_types(record.types)}"
    later = [
        f"{version}: {added.text if isinstance(added, Addition) else _types(added)}"
        for version, added in list(record.versions.items())[1:]
    ]
    yield f"Versions: {'; '.join(later) or 'only 1'}"
    for position, rank in record.ranks.items():
        yield f"Operand {position} has {rank} axes."
    for position, operand in enumerate(record.operands):
        if operand.symmetric:
            yield f"As int8, operand {position} has a zero point of 0."
        if operand.at_most_8_bits:
            yield f"If it is quantized, operand {position} has at most 8 bits."
    if record.operand(1).channel_axis is not None:
        yield "With 8-bit data, the bias must not let the int32 sum overflow."
    if any(map(record.must_keep_lattice, filter(_is_quantized, record.types))):
        but = f", unless it is {_listed(record.rescales)}" if record.rescales else ""
        yield f"A quantized output has its data's scale and zero point{but}."
    for dtype, (scale, zero_point) in record.fixed_lattices.items():
        yield f"An output of q{dtype} has the scale 1/{1 / scale:g} and zero point {zero_point}."
    if record.fuses_none:
        yield "It has no fused activation."
    if record.fuses_any:
        yield f"If it is {record.fuses_any.text}, its fused activation need not be a clamp."


def _budget(record: Builtin) -> Iterator[str]:
    if record.budget:
        yield record.budget[0].upper() + record.budget[1:]
    elif record.moves:
        yield "It only copies values, so it neither rounds nor flushes them."
    elif record.random:
        yield "Any sample that fits the distribution is right."
    else:
        yield "It is exact, or only rounds once."
    if record.slack and not record.moves and any(map(_is_quantized, record.types)):
        slack = "depends on the scales" if callable(record.slack) else f"{record.slack:g} steps"
        yield f"Before rounding: {slack}."


def _is_quantized(name: str) -> bool:
    return name.startswith("q")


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
