"""Arithmetic on each element, with NumPy's broadcasting. Plain integers wrap around."""

import functools
import operator

import numpy as np

from opgrid.flatmodel.model import Operator
from opgrid.semantics.arithmetic import nans
from opgrid.semantics.arithmetic.activations import LIBRARY_ULPS, RECIPROCAL_ULPS
from opgrid.semantics.arithmetic.interval import Amount, Function, Interval, corners, hull, quotient
from opgrid.semantics.records import additions, roles
from opgrid.semantics.records.builtin import (
    ANY_INT8,
    ANY_INT16,
    BFLOAT16,
    BOOL,
    COMPLEX,
    COMPLEX64,
    FLOAT,
    FLOAT16,
    FLOAT64,
    GUARD_BITS_ROUNDING,
    HALVES,
    INDEX,
    INT8,
    INT16,
    INT32,
    INT64,
    NUMBER,
    QINT8,
    QINT16,
    QUANTIZED,
    SIGNED,
    UINT8,
    UINT32,
    Accumulation,
    Addition,
    Node,
    Overflow,
    Versions,
    builtin,
    double_rounding,
)
from opgrid.semantics.records.rescaling import rescaling_slack


def _sum_slack(op: Node) -> Amount:
    """Both operands are rescaled to a common scale, keeping at least 8 bits below their step."""
    operands = 2 * 2**-8 * max(op.input_step(0), op.input_step(1), op.step) / op.step
    return max(operands, GUARD_BITS_ROUNDING)


def _magnifies(op: Operator) -> bool:
    scales = [t.lattice.scale.max() for t in (*op.inputs, *op.outputs) if t and t.lattice]
    return len(scales) == 3 and scales[0] * scales[1] >= scales[2]


def _product_slack(op: Node) -> Amount:
    return double_rounding(op.input_step(0) * op.input_step(1) / op.step)


@builtin(
    "ADD",
    types=FLOAT | FLOAT16 | INT16 | INDEX | QUANTIZED,
    versions={2: QINT8, 3: additions.INT16_OF_ANY_SCALE, 4: INT64, 5: INT16, 6: FLOAT16},
    slack=_sum_slack,
    overflow=Overflow.SPOILS_ITS_ELEMENT,
    broadcasts=True,
)
def add(op: Node, x: Interval, y: Interval) -> Interval:
    """x + y, rounded once."""
    return x + y


@builtin(
    "SUB",
    types=FLOAT | FLOAT16 | INDEX | QUANTIZED,
    versions={2: QINT8, 3: additions.BROADCAST_5D, 4: INT64, 5: additions.INT16_OF_ANY_SCALE},
    slack=_sum_slack,
    overflow=Overflow.SPOILS_ITS_ELEMENT,
    broadcasts=True,
)
def sub(op: Node, x: Interval, y: Interval) -> Interval:
    """x - y, rounded once."""
    if op.repeats_operand and x.is_real:  # the converter's test for a finite number
        return corners(lambda v: v - v, x)
    return x - y


@builtin(
    "MUL",
    types=FLOAT | FLOAT16 | INT16 | INDEX | UINT32 | COMPLEX64 | QUANTIZED,
    versions={
        2: QINT8,
        3: Addition("a multiplier of 1 or more", _magnifies),
        4: QINT16,
        5: INT64,
        6: COMPLEX64,
        7: INT16 | UINT32,
        8: FLOAT16,
    },
    slack=_product_slack,
    accumulation=Accumulation(lambda options, x, y: x * y),
    overflow=Overflow.SPOILS_ITS_ELEMENT,
    broadcasts=True,
)
def mul(op: Node, x: Interval, y: Interval) -> Interval:
    """x * y.

    Budget: one rounding. Each part of a complex product is two products and a sum.
    """
    return _squared(x) if op.repeats_operand else x * y


@builtin("ADD_N", types=FLOAT | INT32)
def add_n(op: Node, *terms: Interval) -> Interval:
    """The sum of all operands.

    Budget: they may be added in any order, so each addition rounds at the size of them all.
    """
    first = terms[0]
    if not first.is_real:
        return functools.reduce(operator.add, terms)
    total = functools.reduce(lambda x, y: corners(np.add, x, y), terms)
    size = sum(np.nan_to_num(x.magnitude, posinf=0) for x in terms)
    error = (len(terms) - 1) * (op.precision.eps / 2 * size + op.precision.tiny)
    overflows = np.asarray(size > op.precision.largest)  # in some order, part-way
    return total.widened(absolute=error).open(overflows).nan_too(overflows)


def _by_integers(function: Function, x: Interval, y: Interval) -> Interval:
    """Dividing by zero has no defined result."""
    return corners(function, x, y).open(y.holds(0) & np.ones(x.shape, bool))


@builtin(
    "DIV",
    types=FLOAT | FLOAT16 | INT32 | QUANTIZED,
    versions={2: additions.BROADCAST_5D},
    operands=[roles.DATA, roles.POSITIVE_DATA],
    overflow=Overflow.SPOILS_ITS_ELEMENT,
    broadcasts=True,
)
def div(op: Node, x: Interval, y: Interval) -> Interval:
    """x / y; integers round towards zero.

    Budget: multiplying by a refined reciprocal costs 3 ULP.
    """
    if not x.is_real:
        return _by_integers(lambda a, b: (a - np.fmod(a, b)) // b, x, y)
    return quotient(x, y).widened(RECIPROCAL_ULPS)


@builtin(
    "FLOOR_DIV",
    types=FLOAT | INT8 | INT16 | INT32,
    versions={2: FLOAT, 3: INT8 | INT16},
    operands=[roles.DATA, roles.POSITIVE_DATA],
    broadcasts=True,
)
def floor_div(op: Node, x: Interval, y: Interval) -> Interval:
    """The floor of x / y.

    Budget: the quotient may be rounded first.
    """
    if not x.is_real:
        return _by_integers(np.floor_divide, x, y)
    return (x / y).increasing(np.floor)


@builtin(
    "FLOOR_MOD",
    types=FLOAT | SIGNED,
    versions={2: INT8 | INT16},
    operands=[roles.DATA, roles.POSITIVE_DATA],
    broadcasts=True,
)
def floor_mod(op: Node, x: Interval, y: Interval) -> Interval:
    """The remainder with the sign of y.

    Budget: it is exact, but adding y to mend its sign rounds once.
    """
    result = corners(np.mod, x, y)
    if not result.is_exact:
        turns = corners(np.floor_divide, x, y)
        wraps = (turns.low != turns.high) & ~np.isnan(turns.low)
        for end in (0, y.low, y.high):
            result = result.including(end, wraps)
    if x.is_real:
        return result.rounded().nan_too(y.holds(0))
    return result.open(y.holds(0) & np.ones(x.shape, bool))


def _squared(x: Interval) -> Interval:
    size = abs(x) if x.is_real else x
    return size * size


@builtin("SQUARE", types=FLOAT | FLOAT16, elementwise=True)
def square(op: Node, x: Interval) -> Interval:
    """x * x, rounded once."""
    return _squared(x)


@builtin(
    "SQUARED_DIFFERENCE",
    types=FLOAT | INT32 | QINT8 | FLOAT16,
    versions={2: QINT8},
    broadcasts=True,
)
def squared_difference(op: Node, x: Interval, y: Interval) -> Interval:
    """(x - y)^2.

    Budget: both steps round. As in ADD, operands of different scales keep 8 bits below the
    coarser step.
    """
    difference, steps = x - y, (op.input_step(0), op.input_step(1))
    if steps[0] != steps[1]:
        difference = difference.widened(absolute=2 * 2**-8 * max(steps))
    return _squared(difference)


@builtin(
    "POW",
    types=FLOAT | INT32,
    operands=[roles.POSITIVE_DATA, roles.DATA],
    overflow=Overflow.SPOILS_ITS_ELEMENT,
    broadcasts=True,
)
def power(op: Node, x: Interval, y: Interval) -> Interval:
    """x^y, as C's `pow`.

    Budget: 4 ULP. As exp(y log x), the exponent's two roundings are a relative error too.
    """
    result = corners(np.power, x, y)
    if not x.is_real:
        return result.open((result.low != result.high) | (x.low != x.high))
    if not y.is_exact:  # a negative base has powers only at the integers between y's ends
        whole = np.clip(np.round(y.ideal), y.low, y.high)
        result = hull(result, corners(np.power, x, Interval.exact(whole, y.precision)))
        result = result.open(np.broadcast_to((x.low < 0) & (y.high - y.low >= 1), result.shape))
    if not x.is_exact:
        crosses = np.broadcast_to((x.low < 0) & (x.high >= 0), result.shape)
        result = result.including(0, crosses & (y.high > 0)).open(crosses & (y.low < 0))
    vanished = (result.ideal == 0) & (x.ideal != 0) & np.isfinite(x.ideal) & np.isfinite(y.ideal)
    result = result.widened(absolute=vanished * op.precision.tiny)  # too small even for float64
    logarithm = np.abs(np.log(np.abs(result.ideal)))
    return result.widened(LIBRARY_ULPS + 2 * np.fmin(logarithm, np.log(op.precision.largest)))


_EXTREMES = FLOAT | FLOAT16 | SIGNED | UINT8 | QUANTIZED
_OF_EXTREMES: Versions = {2: ANY_INT8, 3: additions.BROADCAST_5D, 4: ANY_INT16}


@builtin(
    "MAXIMUM",
    types=_EXTREMES | BFLOAT16,
    versions=_OF_EXTREMES,
    neutral=-np.inf,
    keeps_lattice=True,
    broadcasts=True,
)
def maximum(op: Node, x: Interval, y: Interval) -> Interval:
    """The larger operand. A NaN may win or be passed over."""
    larger = functools.partial(corners, np.maximum)
    return nans.extreme(larger, -np.inf, x, y)


@builtin(
    "MINIMUM",
    types=_EXTREMES | BFLOAT16,
    versions=_OF_EXTREMES,
    neutral=np.inf,
    keeps_lattice=True,
    broadcasts=True,
)
def minimum(op: Node, x: Interval, y: Interval) -> Interval:
    """The smaller operand. A NaN may win or be passed over."""
    smaller = functools.partial(corners, np.minimum)
    return nans.extreme(smaller, np.inf, x, y)


@builtin("STABLEHLO_MAXIMUM", types=NUMBER - QUANTIZED | BOOL, elementwise=True)
def stablehlo_maximum(op: Node, x: Interval, y: Interval) -> Interval:
    """The larger operand. StableHLO's specification says that a NaN wins."""
    return corners(np.maximum, x, y)


@builtin("STABLEHLO_MINIMUM", types=NUMBER - QUANTIZED | BOOL, elementwise=True)
def stablehlo_minimum(op: Node, x: Interval, y: Interval) -> Interval:
    """The smaller operand. StableHLO's specification says that a NaN wins."""
    return corners(np.minimum, x, y)


@builtin("STABLEHLO_ADD", types=NUMBER - QUANTIZED | BOOL, elementwise=True)
def stablehlo_add(op: Node, x: Interval, y: Interval) -> Interval:
    """x + y, rounded once; the logical or of booleans."""
    return x + y


@builtin("STABLEHLO_MULTIPLY", types=NUMBER - QUANTIZED | BOOL, elementwise=True)
def stablehlo_multiply(op: Node, x: Interval, y: Interval) -> Interval:
    """x * y, rounded once; the logical and of booleans."""
    return x * y


@builtin("NEG", types=FLOAT | HALVES | SIGNED, elementwise=True)
def neg(op: Node, x: Interval) -> Interval:
    """-x, exactly."""
    return -x


@builtin(
    "ABS",
    types=FLOAT | INT16 | INT32 | QINT8 | QINT16 | FLOAT16,
    versions={2: QINT8, 3: QINT16, 4: INT16, 5: INT32},
    slack=rescaling_slack,
    elementwise=True,
)
def absolute(op: Node, x: Interval) -> Interval:
    """|x|, exactly. The most negative integer stays as it is."""
    return abs(x)


@builtin("SIGN", types=FLOAT | FLOAT64 | INT32, versions={2: INT32}, elementwise=True)
def sign(op: Node, x: Interval) -> Interval:
    """-1, 0 or 1; NaN for NaN."""
    return x.increasing(np.sign)


@builtin("FLOOR", types=FLOAT | HALVES, elementwise=True)
def floor(op: Node, x: Interval) -> Interval:
    """The largest whole number that is not above x."""
    return x.increasing(np.floor)


@builtin("CEIL", types=FLOAT | FLOAT16, elementwise=True)
def ceil(op: Node, x: Interval) -> Interval:
    """The smallest whole number that is not below x."""
    return x.increasing(np.ceil)


@builtin("ROUND", types=FLOAT | HALVES, elementwise=True)
def nearest(op: Node, x: Interval) -> Interval:
    """The nearest whole number. Ties go to the even one."""
    return x.increasing(np.rint)


@builtin("REAL", types=COMPLEX, elementwise=True)
def real(op: Node, x: Interval) -> Interval:
    """The real part."""
    return x.real


@builtin("IMAG", types=COMPLEX, elementwise=True)
def imag(op: Node, x: Interval) -> Interval:
    """The imaginary part."""
    return x.imag


@builtin("COMPLEX_ABS", types=COMPLEX, elementwise=True)
def complex_abs(op: Node, x: Interval) -> Interval:
    """The modulus, without overflow on the way, as C's `hypot`.

    Budget: the root costs 3 ULP.
    """
    return corners(np.hypot, abs(x.real), abs(x.imag)).widened(RECIPROCAL_ULPS)
