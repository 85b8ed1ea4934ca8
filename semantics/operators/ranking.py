"""Builtins that order or compare the elements of a row.

TensorFlow's docs give a tie to the lower index. Where earlier rounding leaves the order open, an
index may be anything from the first candidate to the last.
"""

import numpy as np

from opgrid.flatmodel.arrays import Array
from opgrid.flatmodel.model import Operator
from opgrid.semantics.arithmetic.interval import Interval, moved
from opgrid.semantics.records import fitting, roles
from opgrid.semantics.records.builtin import (
    ANY_INT8,
    BOOL,
    FLOAT,
    INDEX,
    INT8,
    INT16,
    INT32,
    QINT8,
    QUANTIZED,
    QUINT8,
    SIGNED,
    UINT8,
    Addition,
    Node,
    builtin,
)
from opgrid.semantics.records.fitting import out_shape

_COMPARED = FLOAT | INT32 | INT8 | UINT8 | QINT8 | QUINT8 | BOOL
_LATER = {2: INT8 | QINT8, 3: BOOL}


def _has_int16(op: Operator) -> bool:
    return any(tensor and tensor.dtype == "int16" for tensor in (*op.inputs, *op.outputs))


@builtin(
    "ARG_MIN",
    types=_COMPARED,
    versions=_LATER,
    operands=[roles.DATA, roles.axis(fitting.reduced_axes)],
)
def arg_min(op: Node, x: Interval, axis: Interval) -> Interval:
    """The index of the first smallest element. NaN has no order: it may win or be passed over."""
    along = int(axis.certain().item())
    rows = moved(lambda values: np.moveaxis(values, along, -1), x)
    return _indices_in_order(rows, 1)[..., 0]


@builtin(
    "ARG_MAX",
    types=_COMPARED,
    versions=_LATER,
    operands=[roles.DATA, roles.axis(fitting.reduced_axes)],
)
def arg_max(op: Node, x: Interval, axis: Interval) -> Interval:
    """The index of the first largest element. NaN has no order: it may win or be passed over."""
    return arg_min(op, x.decreasing(_reversed), axis)


@builtin(
    "TOPK_V2",
    types=FLOAT | INDEX | INT8 | INT16 | UINT8 | QUANTIZED,
    versions={2: ANY_INT8, 3: Addition("int16 values, k or indices", _has_int16)},
    operands=[roles.DATA, roles.shape(lambda op: out_shape(op)[-1:] or [1])],
    keeps_lattice=True,
)
def topk_v2(op: Node, x: Interval, k: Interval) -> tuple[Interval, Interval]:
    """The k largest elements of each row from the largest down, exactly, and their indices.

    A negative k counts as 0. NaN has no order, so a row that holds one may give anything.
    """
    count, keys = max(int(k.certain().item()), 0), x.decreasing(_reversed)
    values = x.between(x.ideal, x.low, x.high).increasing(
        lambda row: _reversed(np.sort(_reversed(row))[..., :count])
    )
    indices = _indices_in_order(keys, count)
    unordered = np.broadcast_to(x.may_be_nan.any(-1, keepdims=True), values.shape)
    indices = _any_index(indices, unordered, x.shape[-1])
    return values.open(unordered).nan_too(unordered), indices


@builtin("UNIQUE", types=FLOAT | SIGNED | UINT8 | QUANTIZED, moves=True)
def unique(op: Node, x: Interval) -> tuple[Interval, Interval]:
    """The distinct values in the order of their first appearance, and each element's place there.

    No NaN equals another.
    """
    values = x.certain("the number of distinct values")
    _, first, inverse = np.unique(values, return_index=True, return_inverse=True, equal_nan=False)
    order = np.argsort(first)
    return op.exact(values[first[order]]), op.exact(np.argsort(order)[inverse])


def _reversed(values: Array) -> Array:
    """Values in the opposite order. Negation would overflow on the lowest integer."""
    return -values if values.dtype.kind == "f" else ~values


def _indices_in_order(x: Interval, count: int) -> Interval:
    """The indices of the `count` smallest elements of each row."""
    ideal = np.argsort(x.ideal, kind="stable")[..., :count]
    nan, length = x.may_be_nan, x.shape[-1]
    if ideal.size == 0 or (x.is_exact and not nan.any()):
        return Interval.exact(ideal)
    # Sort all ends together. An element comes after those whose high end lies before its low end,
    # and no later than after those whose low end lies before its high end.
    ends = np.stack([x.low, x.high], -1).reshape(*x.shape[:-1], 2 * length)
    # A NaN may come before or after anything, even an infinity.
    beyond = (np.broadcast_to(nan, x.shape)[..., None] * np.array([-1, 1])).reshape(ends.shape)
    order = np.lexsort((ends, beyond))
    is_high, place = order % 2, np.argsort(order)
    earliest = np.take_along_axis(is_high.cumsum(-1), place[..., 0::2], -1)
    latest = np.take_along_axis((1 - is_high).cumsum(-1), place[..., 1::2], -1) - 1
    rank = np.arange(ideal.shape[-1])[:, None]
    candidates = (earliest[..., None, :] <= rank) & (rank <= latest[..., None, :])
    first, last = candidates.argmax(-1), length - 1 - candidates[..., ::-1].argmax(-1)
    return Interval.exact(ideal) if (first == last).all() else x.between(ideal, first, last)


def _any_index(indices: Interval, where: Array, length: int) -> Interval:
    if not where.any():
        return indices
    low, high = np.where(where, 0, indices.low), np.where(where, length - 1, indices.high)
    return indices.between(indices.ideal, low, high)
