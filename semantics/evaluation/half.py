"""What a device that holds its tensors in float16 cannot be asked for."""

from collections.abc import Sequence

import numpy as np

from opgrid.flatmodel.model import Operator
from opgrid.semantics.arithmetic.interval import HALF, Interval, NoMeaning
from opgrid.semantics.records.builtin import Builtin, Overflow
from opgrid.semantics.records.roles import Role


def check_fits_half(record: Builtin, operator: Operator) -> None:
    """Raise NoMeaning if float16 loses what the operator depends on."""
    if record.reads_bits:
        raise NoMeaning("a value has other bits")
    for tensor in filter(None, (*operator.inputs, *operator.outputs)):
        if tensor.constant is None and tensor.lattice and tensor.lattice.scale.min() < HALF.tiny:
            raise NoMeaning("a scale is subnormal")


def past_overflow(
    record: Builtin, operator: Operator, operands: Sequence[Interval | None], result: Interval
) -> Interval:
    """Accept anything where an operand may have overflowed.

    Infinity times zero is NaN, which an activation turns into either of its limits.
    """
    lost = np.zeros(result.shape, bool)
    if result.is_real and getattr(operator.options, "fusedActivationFunction", None):
        lost |= result.may_be_nan
    for position, x in enumerate(operands):
        if x is None or not x.is_real or x.ideal.dtype.kind == "c":
            continue
        overflows = np.isinf(x.magnitude) & np.isfinite(x.ideal)
        is_weights = record.operand(position).role is Role.WEIGHTS
        match record.overflow:
            case Overflow.SPOILS_ITS_ELEMENT:
                lost |= overflows
            case Overflow.OF_WEIGHTS_SPOILS_ALL if is_weights:
                lost |= overflows.any()
            case Overflow.SPOILS_ALL:
                lost |= overflows.any()
    return result.open(lost).nan_too(lost & result.is_real) if lost.any() else result
