"""Operators that pick elements, or put them in place, by indices or by a condition."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opgrid.flatmodel.arrays import Array
from opgrid.flatmodel.model import Operator
from opgrid.semantics.arithmetic import predicates
from opgrid.semantics.arithmetic.interval import Interval, Misfit, NoMeaning, chosen, hull, moved
from opgrid.semantics.records import additions, fitting, roles
from opgrid.semantics.records.builtin import (
    ANY,
    ANY_INT8,
    ANY_INT16,
    BFLOAT16,
    BOOL,
    FLOAT,
    FLOAT8,
    FLOAT16,
    HALVES,
    INDEX,
    INT8,
    INT16,
    INT64,
    QINT4,
    QINT8,
    QINT16,
    QUANTIZED,
    QUINT8,
    SIGNED,
    STRING,
    UINT8,
    UINT32,
    UP_TO_8_BYTES,
    Addition,
    Node,
    builtin,
)
from opgrid.semantics.records.fitting import in_shape, out_shape
from opgrid.semantics.records.roles import Indices
from .shapes import sizes

_FIVE_DIMENSIONS = additions.rank(5, "five dimensions")
_SHORT_INDICES = additions.operand(1, INT16, "int16 indices")
_PICKED = FLOAT | SIGNED | UINT8 | QUANTIZED | BOOL
_MAX_ALTERNATIVES = 256


def _adds_or_skips_axes(op: Operator) -> bool:
    return bool(op.options and (op.options.ellipsisMask or op.options.newAxisMask))


@builtin(
    "SLICE",
    types=UP_TO_8_BYTES | STRING | QINT4,
    versions={
        2: ANY_INT8,
        3: STRING,
        4: ANY_INT16,
        5: _FIVE_DIMENSIONS,
        6: UINT32,
        7: QINT4,
        8: FLOAT16,
    },
    moves=True,
    operands=[roles.DATA, roles.index(fitting.zeros), roles.shape(fitting.sizes_of_slice)],
)
def slice_(op: Node, x: Interval, begin: Interval, size: Interval) -> Interval:
    """`size` elements from `begin`, along each axis. A size of -1 takes the rest."""
    index = []
    for start, count, n in zip(sizes(begin), sizes(size), x.shape, strict=True):
        end = n if count == -1 else start + count
        if not 0 <= start <= end <= n:
            raise Misfit(f"{start} to {end} lies outside an axis of {n}")
        index.append(slice(start, end))
    return x[tuple(index)]


@builtin(
    "STRIDED_SLICE",
    types=UP_TO_8_BYTES | STRING,
    versions={
        2: ANY_INT8,
        3: BOOL,
        4: _FIVE_DIMENSIONS,
        5: STRING,
        6: Addition("ellipses and new axes", _adds_or_skips_axes),
        7: UINT32,
        8: additions.option("offset", "`offset`"),
    },
    moves=True,
    operands=[
        roles.DATA,
        roles.index(fitting.zeros, clamped=True),
        roles.index(fitting.sizes_of_slice, clamped=True),
        roles.shape(fitting.ones),
    ],
)
def strided_slice(
    op: Node, x: Interval, begin: Interval, end: Interval, strides: Interval
) -> Interval:
    """NumPy's basic indexing. Bit i of each mask says what kind of index the i-th one is.

    With `offset`, `end` counts from `begin`.
    """

    def index(i: int, start: int, stop: int, step: int) -> Any:
        ellipsis, new, shrink, from_first, to_last = (
            op.option(f"{name}Mask") >> i & 1
            for name in ("ellipsis", "newAxis", "shrinkAxis", "begin", "end")
        )
        if ellipsis or new:
            return ... if ellipsis else None
        if shrink:
            return 0 if from_first else start
        stop += start if op.option("offset") else 0
        return slice(None if from_first else start, None if to_last else stop, step)

    triples = zip(sizes(begin), sizes(end), sizes(strides), strict=True)
    return x[tuple(index(i, *triple) for i, triple in enumerate(triples))]


@builtin(
    "DYNAMIC_UPDATE_SLICE",
    types=ANY - STRING,
    versions={
        2: additions.operand(2, INT64, "int64 indices"),
        3: FLOAT16,
        4: ANY_INT16,
        5: QINT4,
        6: BFLOAT16,
    },
    moves=True,
    operands=[roles.DATA, roles.DATA, roles.index(clamped=True)],
)
def dynamic_update_slice(op: Node, x: Interval, update: Interval, begin: Interval) -> Interval:
    """x with a block overwritten. The start is clamped so that the block fits."""
    starts = np.clip(sizes(begin), 0, np.subtract(x.shape, update.shape)).astype(int)
    place = tuple(map(slice, starts, starts + update.shape))

    def put(values: Array, block: Array) -> Array:
        result = values.copy()
        result[place] = block
        return result

    return moved(put, x, update)


def looked_up(pick: Callable[[Array], Interval], indices: Interval, size: int) -> Interval:
    """What `pick` gives for any of the possible indices, each of which picks on its own."""
    if not ((indices.ideal >= 0) & (indices.ideal < size)).all():
        raise Misfit(f"an index lies outside an axis of {size}")
    if indices.is_exact:
        return pick(indices.ideal)
    low, high = (np.clip(end.astype(np.int64), 0, size - 1) for end in (indices.low, indices.high))
    if (count := (high - low).max(initial=0) + 1) > _MAX_ALTERNATIVES:
        raise NoMeaning("an index depends on how an earlier result was rounded")
    return hull(pick(indices.ideal), *(pick(np.minimum(low + k, high)) for k in range(count)))


@builtin(
    "GATHER",
    types=_PICKED | STRING | HALVES | QINT4 | FLOAT8,
    versions={
        2: ANY_INT8,
        3: BOOL,
        4: ANY_INT16,
        5: additions.option("batchDims", "`batchDims`"),
        6: _SHORT_INDICES,
        7: QINT4,
        8: FLOAT8,
    },
    moves=True,
    operands=[
        roles.DATA,
        roles.index(lambda op: Indices(in_shape(op)[op.options.axis if op.options else 0])),
    ],
)
def gather(op: Node, x: Interval, indices: Interval) -> Interval:
    """The slices at these indices along `axis`. The first `batchDims` axes of both go together."""
    axis, shared = op.option("axis") % len(x.shape), op.option("batchDims")
    shared += len(indices.shape) if shared < 0 else 0
    parts = x.shape[:shared], x.shape[shared:axis], x.shape[axis : axis + 1], x.shape[axis + 1 :]
    batch, outer, size, _ = flat = [math.prod(part) for part in parts]
    each = indices.shape[shared:]

    def pick(index: Array) -> Interval:
        rows = np.arange(batch)[:, None, None], np.arange(outer)[:, None]
        return x.reshape(flat)[(*rows, index.reshape(batch, 1, math.prod(each)))]

    return looked_up(pick, indices, size).reshape((*x.shape[:axis], *each, *parts[3]))


def _flat_places(indices: Interval, shape: Sequence[int]) -> Array:
    """The row-major place of each index vector, along the last axis, within leading axes."""
    vectors = indices.certain().astype(np.int64)
    leading = np.array(shape[: vectors.shape[-1]], np.int64)
    if ((vectors < 0) | (vectors >= leading)).any():
        raise Misfit(f"an index lies outside the shape {list(shape)}")
    strides = [math.prod(leading[axis + 1 :]) for axis in range(len(leading))]
    return np.asarray(vectors @ np.array(strides, np.int64))


def _rows(shape: Sequence[int], depth: int) -> tuple[int, ...]:
    return (math.prod(shape[:depth]), *shape[depth:])


@builtin(
    "GATHER_ND",
    types=_PICKED | STRING | FLOAT8 | HALVES,
    versions={2: STRING, 3: ANY_INT16, 4: _SHORT_INDICES, 5: BOOL, 6: FLOAT8},
    moves=True,
    operands=[roles.DATA, roles.index(lambda op: Indices(in_shape(op)[: in_shape(op, 1)[-1]]))],
)
def gather_nd(op: Node, x: Interval, indices: Interval) -> Interval:
    """The slice of x at each index vector. The vectors lie along the last axis of `indices`."""
    return x.reshape(_rows(x.shape, indices.shape[-1]))[_flat_places(indices, x.shape)]


@builtin(
    "SCATTER_ND",
    types=_PICKED - INT16 - QINT16,
    typed_by=1,
    operands=[
        roles.index(lambda op: Indices(out_shape(op)[: in_shape(op)[-1]])),
        roles.DATA,
        roles.shape(fitting.output_shape(2)),
    ],
    keeps_lattice=True,
)
def scatter_nd(op: Node, indices: Interval, updates: Interval, new: Interval) -> Interval:
    """Zeros, with each update added at its index vector.

    Budget: the updates of one place may be added in any order.
    """
    shape = sizes(new)
    places, rows = _flat_places(indices, shape), _rows(shape, indices.shape[-1])

    def total(values: Array) -> Array:
        result = np.zeros(rows, values.dtype)
        np.add.at(result, places, values)
        return result.reshape(shape)

    result = moved(total, updates)
    additions = np.maximum(total(np.ones(updates.shape)) - 1, 0)
    if not (result.is_real and additions.any()):
        return result
    size = total(np.nan_to_num(updates.magnitude, posinf=0))
    overflows = (size > op.precision.largest) & (additions > 0)  # in some order, part-way
    result = result.widened(absolute=additions * op.precision.eps / 2 * size)
    return result.open(overflows).nan_too(overflows)


@builtin(
    "SPARSE_TO_DENSE",
    types=FLOAT | INDEX | INT8 | UINT8 | QINT8 | QUINT8,
    versions={2: INT64, 3: INT8 | UINT8 | QINT8 | QUINT8},
    typed_by=2,
    moves=True,
    operands=[roles.index(lambda op: Indices(out_shape(op))), roles.shape(fitting.output_shape(1))],
)
def sparse_to_dense(
    op: Node, indices: Interval, new: Interval, values: Interval, filler: Interval
) -> Interval:
    """A tensor full of `filler`, with the values, or one value, at these indices."""
    shape = sizes(new)
    places = _flat_places(indices.reshape(-1, len(shape)), shape)

    def put(some: Array, value: Array) -> Array:
        result = np.full(math.prod(shape), value.reshape(()))
        result[places] = some
        return result.reshape(shape)

    return moved(put, values, filler)


@builtin(
    "ONE_HOT",
    types=FLOAT | INDEX | INT8 | UINT8 | QINT8 | QUINT8 | BOOL,
    typed_by=2,
    moves=True,
    operands=[roles.index(), roles.shape(lambda op: [out_shape(op)[op.options.axis]])],
)
def one_hot(op: Node, indices: Interval, depth: Interval, on: Interval, off: Interval) -> Interval:
    """Along a new `axis`: `on` at the index, and `off` elsewhere. An index outside sets none."""
    hits = predicates.equal(indices[..., None], op.exact(np.arange(sizes(depth)[0])))
    return moved(
        lambda v: np.moveaxis(v, -1, op.option("axis")),
        chosen(hits, on.reshape(()), off.reshape(())),
    )


@builtin(
    "SELECT_V2",
    types=UP_TO_8_BYTES,
    versions={2: UINT32},
    typed_by=1,
    moves=True,
    operands=[roles.CONDITION],
    broadcasts=True,
)
def select_v2(op: Node, condition: Interval, then: Interval, otherwise: Interval) -> Interval:
    """`then` where the condition holds, and `otherwise` elsewhere. All three broadcast.

    Single values of different ranks give the shape that the model declares.
    """
    return _as_declared(op, chosen(condition, then, otherwise), condition, then, otherwise)


def _as_declared(op: Node, result: Interval, *operands: Interval) -> Interval:
    mixed = len({each.shape for each in operands}) > 1
    if mixed and not op.output.dynamic and result.ideal.size == np.prod(op.output.shape) == 1:
        return result.reshape(op.output.shape)
    return result


@builtin(
    "SELECT",
    types=UP_TO_8_BYTES,
    versions={2: ANY_INT8, 3: additions.rank(5, "five dimensions", 1), 4: UINT32},
    typed_by=1,
    moves=True,
    operands=[roles.CONDITION],
)
def select(op: Node, condition: Interval, then: Interval, otherwise: Interval) -> Interval:
    """As SELECT_V2, but a condition with one axis picks whole rows."""
    by_row = condition
    if len(condition.shape) == 1 and then.shape:
        by_row = condition.reshape(condition.shape + (1,) * (len(then.shape) - 1))
    return _as_declared(op, chosen(by_row, then, otherwise), condition, then, otherwise)


@builtin(
    "WHERE",
    types=BOOL | FLOAT | INDEX | INT8 | UINT8 | UINT32,
    versions={2: FLOAT | INDEX | INT8 | UINT8 | UINT32},
    moves=True,
)
def where(op: Node, x: Interval) -> Interval:
    """The index vector of each element that is not zero, in row-major order."""
    return op.exact(np.argwhere(predicates.nonzero(x).certain("the number of indices")))
