"""What a built model really holds. A quantizer does not always do as it is asked."""

from collections import Counter

from opgrid.flatmodel.arrays import is_inexact
from opgrid.flatmodel.model import Operator, read_model
from opgrid.flatmodel.signature import PLUMBING
from .recipe import DYNAMIC, FLOAT, INT4, QUANTIZED

_WORDS = {DYNAMIC: "with int8 weights", INT4: "with int4 weights", FLOAT: "in float"}


def held_levels(flatbuffer: bytes) -> dict[str, str]:
    """Return the level of each layer that computes real numbers, by its output's name."""
    return {
        op.outputs[0].name or f"layer {number}": _level(op)
        for number, op in enumerate(read_model(flatbuffer).main.operators)
        if op.name not in PLUMBING and op.outputs
        if op.outputs[0].lattice or is_inexact(op.outputs[0].dtype)
    }


def in_words(levels: dict[str, str]) -> str:
    counts = Counter(levels.values())
    others = "".join(f", {counts[level]} {text}" for level, text in _WORDS.items() if counts[level])
    return f"{counts[QUANTIZED]} of {len(levels)} layers quantized{others}"


def _level(op: Operator) -> str:
    if op.outputs[0].lattice:
        return QUANTIZED
    weights = {t.dtype for t in op.inputs if t and t.lattice and t.constant is not None}
    return INT4 if "int4" in weights else DYNAMIC if weights else FLOAT
