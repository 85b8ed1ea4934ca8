"""Arithmetic on each element, with NumPy's broadcasting. Plain integers wrap around."""

from opgrid.semantics.interval import Interval
from opgrid.semantics.records import FLOAT, QUANTIZED, SIGNED, Node, builtin


@builtin("ADD", types=FLOAT | SIGNED | QUANTIZED)
def add(op: Node, x: Interval, y: Interval) -> Interval:
    """x + y, rounded once."""
    return x + y


@builtin("MUL", types=FLOAT | SIGNED | QUANTIZED)
def mul(op: Node, x: Interval, y: Interval) -> Interval:
    """x * y, rounded once."""
    return x * y


@builtin("QUANTIZE", types=FLOAT | QUANTIZED)
@builtin("DEQUANTIZE", types=FLOAT | QUANTIZED)
def same(op: Node, x: Interval) -> Interval:
    """The same real value."""
    return x.rounded()
