"""Comparisons, logic and operations on bits."""

import numpy as np

from opgrid.flatmodel.arrays import Array
from opgrid.semantics.arithmetic import predicates
from opgrid.semantics.arithmetic.interval import Function, Interval, Misfit, corners, hull
from opgrid.semantics.records.builtin import (
    ANY_INT16,
    BOOL,
    FLOAT,
    FLOAT16,
    FLOAT64,
    HALVES,
    INDEX,
    INT16,
    INT64,
    INTEGER,
    QINT8,
    QINT16,
    QUINT8,
    STRING,
    UINT64,
    Node,
    Overflow,
    builtin,
)
from opgrid.semantics.records.weighted_sums import SHORT_MULTIPLIER

_ORDERED = FLOAT | ANY_INT16 | INDEX | QINT8 | QUINT8


def _on_one_scale(op: Node, x: Interval) -> Interval:
    """Operands of different scales are brought to one, with 8 bits below the coarser step.

    Their multipliers may have only 15 bits. Zero stays zero.
    """
    steps = op.input_step(0), op.input_step(1)
    if steps[0] == steps[1]:
        return x
    return x.off_by(2 * SHORT_MULTIPLIER, 2**-8 * max(steps) * (x.magnitude > 0))


@builtin(
    "EQUAL",
    types=_ORDERED | BOOL | STRING | FLOAT16,
    versions={2: QINT8, 3: STRING, 4: INT16, 5: QINT16},
    overflow=Overflow.SPOILS_ITS_ELEMENT,
    broadcasts=True,
)
def equal(op: Node, x: Interval, y: Interval) -> Interval:
    """x == y. NaN equals nothing, and -0 equals 0."""
    if op.repeats_operand and x.is_real:  # the converter's test for NaN
        return x.between(x.ideal == x.ideal, ~x.may_be_nan, x.low == x.low)
    return predicates.equal(_on_one_scale(op, x), y)


@builtin(
    "NOT_EQUAL",
    types=_ORDERED | BOOL | STRING | FLOAT16,
    versions={2: QINT8, 3: STRING, 4: ANY_INT16},
    overflow=Overflow.SPOILS_ITS_ELEMENT,
    broadcasts=True,
)
def not_equal(op: Node, x: Interval, y: Interval) -> Interval:
    """x != y, which is true for NaN."""
    return predicates.negated(equal(op, x, y))


@builtin("LESS", types=_ORDERED | HALVES, versions={2: QINT8, 3: ANY_INT16}, broadcasts=True)
def less(op: Node, x: Interval, y: Interval) -> Interval:
    """x < y, which is false for NaN."""
    return predicates.less(_on_one_scale(op, x), y)


@builtin("LESS_EQUAL", types=_ORDERED | FLOAT16, versions={2: QINT8}, broadcasts=True)
def less_equal(op: Node, x: Interval, y: Interval) -> Interval:
    """x <= y, which is false for NaN."""
    return predicates.less_equal(_on_one_scale(op, x), y)


@builtin("GREATER", types=_ORDERED | HALVES, versions={2: QINT8, 3: FLOAT16}, broadcasts=True)
def greater(op: Node, x: Interval, y: Interval) -> Interval:
    """x > y, which is false for NaN."""
    return less(op, y, x)


@builtin(
    "GREATER_EQUAL", types=_ORDERED | FLOAT16, versions={2: QINT8, 3: ANY_INT16}, broadcasts=True
)
def greater_equal(op: Node, x: Interval, y: Interval) -> Interval:
    """x >= y, which is false for NaN."""
    return less_equal(op, y, x)


@builtin("BUCKETIZE", types=FLOAT | FLOAT64 | INDEX, elementwise=True)
def bucketize(op: Node, x: Interval) -> Interval:
    """How many of the sorted `boundaries` are not above x. NaN is in the last bucket."""
    boundaries = np.asarray(op.options.boundaries, np.float64)

    def count(values: Array) -> Array:
        return np.searchsorted(boundaries, values, side="right")

    result = corners(count, x)
    if not x.is_real:  # an integer may be rounded to the boundaries' float32 first
        result = hull(result, corners(lambda values: count(values.astype(np.float32)), x))
    return result.including(len(boundaries), x.may_be_nan)


@builtin("LOGICAL_AND", types=BOOL, broadcasts=True)
def logical_and(op: Node, x: Interval, y: Interval) -> Interval:
    """Whether both are true."""
    return corners(np.logical_and, x, y)


@builtin("LOGICAL_OR", types=BOOL, broadcasts=True)
def logical_or(op: Node, x: Interval, y: Interval) -> Interval:
    """Whether either is true."""
    return corners(np.logical_or, x, y)


@builtin("LOGICAL_NOT", types=BOOL, elementwise=True)
def logical_not(op: Node, x: Interval) -> Interval:
    """Whether x is false."""
    return predicates.negated(x)


def _on_bits(function: Function, x: Interval, y: Interval) -> Interval:
    """A range says little about its members' bits, so an uncertain operand allows any result."""
    result = corners(function, x, y)
    if result.is_exact or result.ideal.dtype.kind == "b":
        return result
    return result.open((x.low != x.high) | (y.low != y.high))


@builtin("BITWISE_XOR", types=INTEGER - INT64 - UINT64, broadcasts=True)
def bitwise_xor(op: Node, x: Interval, y: Interval) -> Interval:
    """The exclusive or of each bit."""
    return _on_bits(np.bitwise_xor, x, y)


@builtin("STABLEHLO_AND", types=INTEGER | BOOL, elementwise=True)
def stablehlo_and(op: Node, x: Interval, y: Interval) -> Interval:
    """The and of each bit."""
    return _on_bits(np.bitwise_and, x, y)


@builtin("RIGHT_SHIFT", types=INTEGER - INT64 - UINT64, broadcasts=True)
def right_shift(op: Node, x: Interval, count: Interval) -> Interval:
    """x >> count, keeping the sign. As in TensorFlow, the count is clamped to the type's width."""
    return corners(np.right_shift, x, count.clipped(0, 8 * x.ideal.itemsize - 1))


@builtin("STABLEHLO_SHIFT_LEFT", types=INTEGER, elementwise=True)
def shift_left(op: Node, x: Interval, count: Interval) -> Interval:
    """x << count, both of one shape. A count past the type's width has no defined result."""
    if x.shape != count.shape:
        raise Misfit("its operands differ in shape")
    undefined = (count.low < 0) | (count.high >= 8 * x.ideal.itemsize)
    return _on_bits(np.left_shift, x, count).open(undefined)
