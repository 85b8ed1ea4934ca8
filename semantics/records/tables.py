"""What int16 kernels lose by interpolating in a table, worked out from the table's spacing."""

import numpy as np

from opgrid.flatmodel.arrays import Array
from opgrid.semantics.arithmetic.interval import Function, Interval, hull
from .builtin import Node

_INTERVALS = 512


def is_int16(op: Node) -> bool:
    return op.output.lattice is not None and op.output.dtype == "int16"


def or_tabulated(op: Node, x: Interval, result: Interval, function: Function) -> Interval:
    """`result`, or for int16 what a table of 513 entries over the input's range gives for `x`.

    The entries are clamped to the output's range. They may be the function's own values, or be
    moved by half of the error in the middle of their interval, which centres that error.
    """
    source, target = op.input(0).lattice, op.output.lattice
    if not (source and target and is_int16(op)):
        return result
    first, last = source.real(np.array(source.limits))
    lowest, highest = target.real(np.array(target.limits))
    values = function(np.linspace(first, last, 2 * _INTERVALS + 1))
    values = np.nan_to_num(values, posinf=highest, neginf=lowest)
    entries, middles = values[::2], values[1::2]
    bias = np.append(((entries[:-1] + entries[1:]) / 2 - middles) / 2, 0)
    # The lookup takes the top nine bits for the index, so the last entry is one step past the end.
    places = np.linspace(first, last + source.scale, _INTERVALS + 1)

    def looked_up(table: Array) -> Interval:
        table = np.clip(table, lowest, highest)
        ends = np.interp(x.low, places, table), np.interp(x.high, places, table)
        # An entry is rounded, and so are its bias and the three values behind that.
        return x.between(ends[0], np.minimum(*ends), np.maximum(*ends)).widened(0, 1.5 * op.step)

    return hull(result, looked_up(entries), looked_up(entries - bias))


def sigmoid_argument(x: Interval) -> Interval:
    """int16 LOGISTIC and TANH rescale to units of 1/12288, by a multiplier cut to 14 bits."""
    return x.widened(absolute=x.magnitude * 2**-14 + 0.5 / 12288)


# Their table of the sigmoid has 24 entries to the unit, of 16 bits each. A chord of width h misses
# a curve by h^2 / 8 times its second derivative, which for the sigmoid is at most sqrt(3) / 18.
SIGMOID_TABLE_ERROR = (1 / 24) ** 2 / 8 * 3**0.5 / 18 + 2**-16

# Without a table, they work in the data's own format Q3.12, whose last two steps are then noise.
Q3_12_STEP = 2.0**-12
Q3_12_ERROR = 2 * Q3_12_STEP


def sigmoid_error(op: Node, table_error: float) -> float:
    """A scale within 0.1% of Q3.12's, or of twice that, lets a kernel do without the table."""
    octaves = np.log2(op.input_step(0) / Q3_12_STEP)
    return Q3_12_ERROR if min(abs(octaves), abs(octaves - 1)) < 1e-3 else table_error
