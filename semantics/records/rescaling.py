"""What an integer kernel loses on the way from one operand to the output's scale."""

from opgrid.semantics.arithmetic.interval import Amount
from .builtin import Node, double_rounding


def rescaling_slack(op: Node) -> Amount:
    """There is none for a float operand, which is rounded only once."""
    return double_rounding(op.input_step(0) / op.step) if op.input_step(0) else 0


def function_slack(op: Node) -> Amount:
    """A function such as exp or tanh is worked out with 16 bits or more.

    Beside 8-bit data that is a 64th of a step. Beside 16-bit data, each of three intermediate
    results may be rounded to the output's own steps.
    """
    return 1.5 if op.output.dtype == "int16" else 2**-6
