"""Reductions along axes. An axis may be negative, and may be named twice."""

import math
from functools import partial

import numpy as np

from opgrid.flatmodel.arrays import Array
from opgrid.flatmodel.model import Operator
from opgrid.semantics.arithmetic import nans
from opgrid.semantics.arithmetic.interval import Interval
from opgrid.semantics.arithmetic.sums import Fold, divided, folded, sum_of
from opgrid.semantics.records import fitting, roles
from opgrid.semantics.records.builtin import (
    BOOL,
    FLOAT,
    FLOAT16,
    INDEX,
    INT8,
    INT16,
    QINT8,
    QINT16,
    QUANTIZED,
    UINT8,
    Node,
    builtin,
)
from opgrid.semantics.records.weighted_sums import rescaled, roundings_of

_ORDERED = FLOAT | INDEX | INT8 | INT16 | UINT8 | QUANTIZED
_NARROW = {2: INT8 | QINT8, 3: INT16 | QINT16}
_DATA_AND_AXES = [roles.DATA, roles.axis(fitting.reduced_axes)]


def _terms(op: Operator) -> int:
    return math.prod(op.inputs[0].shape if op.inputs[0] else ()) // (
        math.prod(op.outputs[0].shape) or 1
    )


@builtin(
    "SUM",
    types=FLOAT | INDEX | QUANTIZED | FLOAT16,
    versions={2: QINT8 | QINT16},
    slack=0,
    operands=_DATA_AND_AXES,
    terms=_terms,
)
def sum_(op: Node, x: Interval, axes: Interval) -> Interval:
    """The sum over the axes. Plain integers wrap around.

    Budget: K terms may be added in any order, which costs K * eps * (the sum of absolute values).
    Integers add up exactly, and quantized ones are then rescaled.
    """
    total = _total(op, x, axes)
    return rescaled(op, total, op.input_step(0)) if op.step else total


@builtin(
    "MEAN",
    types=FLOAT | INDEX | UINT8 | QUANTIZED | FLOAT16,
    versions={2: QINT8, 3: QINT16},
    slack=0,
    operands=_DATA_AND_AXES,
    terms=_terms,
)
def mean(op: Node, x: Interval, axes: Interval) -> Interval:
    """SUM over the number of terms. The quotient of plain integers is cut towards zero.

    Budget: that of SUM, and of a division. An integer kernel divides its multiplier by that number,
    which may leave it a bit short.
    """
    total, count = _total(op, x, axes), _count(x, axes)
    if not x.is_real:
        return total.increasing(lambda v: (v - np.fmod(v, max(count, 1))) // max(count, 1))
    if not op.step:
        return divided(total, count)
    unit = op.input_step(0) / max(count, 1)
    return rescaled(op, divided(total, count), min(2 * unit, max(unit, op.step / 4)))


@builtin(
    "REDUCE_PROD",
    types=FLOAT | INDEX | QINT8 | QINT16 | INT8 | INT16 | UINT8,
    versions={2: QINT8 | QINT16},
    operands=_DATA_AND_AXES,
)
def reduce_prod(op: Node, x: Interval, axes: Interval) -> Interval:
    """The product over the axes. Plain integers wrap around.

    Budget: one ULP for each factor, in any order.
    """
    return folded(np.multiply, _along(op, x, axes), x)


@builtin(
    "REDUCE_MAX",
    types=_ORDERED | FLOAT16,
    versions=_NARROW,
    operands=_DATA_AND_AXES,
    keeps_lattice=True,
)
def reduce_max(op: Node, x: Interval, axes: Interval) -> Interval:
    """The largest value, exactly. NaN may be passed over.

    An empty axis gives the type's lowest value, which for floats may be finite or infinite.
    """
    lowest = -np.inf if x.is_real else np.iinfo(x.ideal.dtype).min
    return _extreme(op, np.maximum, x, axes, lowest)


@builtin(
    "REDUCE_MIN",
    types=_ORDERED | FLOAT16,
    versions=_NARROW,
    operands=_DATA_AND_AXES,
    keeps_lattice=True,
)
def reduce_min(op: Node, x: Interval, axes: Interval) -> Interval:
    """The least value, exactly. NaN may be passed over.

    An empty axis gives the type's highest value, which for floats may be finite or infinite.
    """
    highest = np.inf if x.is_real else np.iinfo(x.ideal.dtype).max
    return _extreme(op, np.minimum, x, axes, highest)


@builtin("REDUCE_ANY", types=BOOL, operands=_DATA_AND_AXES)
def reduce_any(op: Node, x: Interval, axes: Interval) -> Interval:
    """Whether any element is true."""
    return folded(np.logical_or, _along(op, x, axes), x)


@builtin("REDUCE_ALL", types=BOOL, operands=_DATA_AND_AXES)
def reduce_all(op: Node, x: Interval, axes: Interval) -> Interval:
    """Whether every element is true."""
    return folded(np.logical_and, _along(op, x, axes), x)


@builtin("CUMSUM", types=FLOAT | INDEX, operands=[roles.DATA, roles.axis(fitting.first_axes)])
def cumsum(op: Node, x: Interval, axis: Interval) -> Interval:
    """The sum of the elements up to each one, or before it, from either end of an axis.

    Budget: each has the error of a sum of its own terms.
    """
    along = int(axis.certain().item())
    direction = slice(None, None, -1 if op.option("reverse") else 1)

    def running(values: Array) -> Array:
        sums = values.swapaxes(along, 0)[direction].cumsum(0)
        if op.option("exclusive"):
            sums = np.concatenate([np.zeros_like(sums[:1]), sums[:-1]])
        return sums[direction].swapaxes(along, 0)

    return sum_of(running, x, np.maximum(running(np.ones(x.shape)) - 1, 0))


def _axes(x: Interval, axes: Interval) -> tuple[int, ...]:
    every = range(len(x.shape))
    return tuple({every[axis] for axis in axes.certain().ravel().tolist()}) if every else ()


def _count(x: Interval, axes: Interval) -> int:
    return math.prod(x.shape[axis] for axis in _axes(x, axes))


def _along(op: Node, x: Interval, axes: Interval, extreme: float | None = None) -> Fold:
    chosen, keep = _axes(x, axes), bool(op.option("keepDims"))

    def fold(function: np.ufunc, values: Array) -> Array:
        start = extreme if function.identity is None else function.identity
        return np.asarray(function.reduce(values, chosen, keepdims=keep, initial=start))

    return fold


def _extreme(op: Node, pick: np.ufunc, x: Interval, axes: Interval, start: float) -> Interval:
    result = nans.extreme(partial(folded, pick, _along(op, x, axes, start)), start, x)
    if not x.is_real or _count(x, axes):
        return result
    return result.including(math.copysign(op.precision.largest, start), np.ones(result.shape, bool))


def _total(op: Node, x: Interval, axes: Interval) -> Interval:
    fold = _along(op, x, axes)
    roundings = roundings_of(op, max(_count(x, axes) - 1, 0))
    return sum_of(lambda values: fold(np.add, values), x, roundings)
