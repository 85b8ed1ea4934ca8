"""What an integer kernel loses by taking one operand to the output's scale."""

from opgrid.semantics.arithmetic.interval import Amount, Interval, corners, hull
from .builtin import Node, double_rounding


def rescaling_slack(op: Node) -> Amount:
    """There is none for a float operand, which is rounded only once."""
    return double_rounding(op.input_step(0) / op.step) if op.input_step(0) else 0


def or_short_multiplier(op: Node, x: Interval, result: Interval, slope: float = 1) -> Interval:
    """`result`, or for 8-bit tensors `slope * x` by a multiplier with 8 fractional bits.

    That is all there is room for in 16-bit SIMD lanes, as XNNPACK uses them.
    """
    if not (op.input_step(0) and op.step and op.output.dtype in ("int8", "uint8")):
        return result
    ratio = op.input_step(0) / op.step
    multiplier = round(256 * slope * ratio) / 256
    if op.input(0).dtype != op.output.dtype or not 2**-8 <= abs(slope * ratio) <= 2**7:
        return result
    return hull(result, corners(lambda v: v * multiplier / ratio, x))
