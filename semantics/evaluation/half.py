"""What a device that holds its tensors in float16 cannot be asked for."""

from collections.abc import Sequence

import numpy as np

from opgrid.flatmodel.model import Operator
from opgrid.semantics.arithmetic.interval import HALF, Interval, NoMeaning

_ELEMENTWISE = ("ADD", "SUB", "MUL", "DIV", "POW", "EQUAL", "NOT_EQUAL")


def check_fits_half(operator: Operator) -> None:
    """Raise NoMeaning if float16 loses what the operator depends on."""
    if operator.name == "BITCAST":
        raise NoMeaning("a value has other bits")
    for tensor in filter(None, (*operator.inputs, *operator.outputs)):
        if tensor.constant is None and tensor.lattice and tensor.lattice.scale.min() < HALF.tiny:
            raise NoMeaning("a scale is subnormal")


def past_overflow(
    operator: Operator, operands: Sequence[Interval | None], result: Interval
) -> Interval:
    """Accept anything where an operand may have overflowed.

    Infinity times zero is NaN, which an activation turns into either of its limits. A convolution
    may also multiply its filter by the zeros of its padding, and a transposed one its input too.
    """
    lost = np.zeros(result.shape, bool)
    if result.is_real and getattr(operator.options, "fusedActivationFunction", None):
        lost |= result.may_be_nan
    for position, x in enumerate(operands):
        if x is None or not x.is_real or x.ideal.dtype.kind == "c":
            continue
        overflows = np.isinf(x.magnitude) & np.isfinite(x.ideal)
        if "CONV" in operator.name:
            lost |= (position == 1 or "TRANSPOSE" in operator.name) and overflows.any()
        elif operator.name in _ELEMENTWISE:
            lost |= overflows
    return result.open(lost).nan_too(lost & result.is_real) if lost.any() else result
