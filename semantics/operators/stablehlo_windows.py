"""StableHLO's operators on windows and slices of a tensor of any rank, and REDUCE_WINDOW."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from opgrid.flatmodel.arrays import Array
from opgrid.semantics.arithmetic.interval import Interval, Misfit, NoMeaning, hull, moved
from opgrid.semantics.arithmetic.sums import folded
from opgrid.semantics.arithmetic.windows import Axis, window_count, windows
from opgrid.semantics.records import roles
from opgrid.semantics.records.builtin import (
    BOOL,
    COMPLEX,
    FLOAT,
    FLOAT16,
    FLOAT64,
    HALVES,
    INTEGER,
    QUANTIZED,
    SIGNED,
    UINT8,
    Node,
    builtin,
)

_PLAIN = FLOAT | HALVES | FLOAT64 | INTEGER | BOOL
_REDUCED = FLOAT | FLOAT64 | SIGNED | UINT8 | BOOL
# In the order of the schema's `ReduceWindowFunction`, from 1, with the builtins that say the same.
_FUNCTIONS: dict[np.ufunc, tuple[str, ...]] = {
    np.add: ("ADD", "STABLEHLO_ADD"),
    np.multiply: ("MUL", "STABLEHLO_MULTIPLY"),
    np.minimum: ("MINIMUM", "STABLEHLO_MINIMUM"),
    np.maximum: ("MAXIMUM", "STABLEHLO_MAXIMUM"),
    np.logical_and: ("LOGICAL_AND",),
    np.logical_or: ("LOGICAL_OR",),
}


@builtin("STABLEHLO_PAD", types=_PLAIN | COMPLEX | QUANTIZED, moves=True)
def pad(op: Node, x: Interval, value: Interval) -> Interval:
    """Put a value before, after and between the elements of each axis. A negative edge crops."""
    options = op.options
    edges = map(_ints, (options.edgePaddingLow, options.edgePaddingHigh, options.interiorPadding))
    return _padded(x, value, *edges)


@builtin(
    "REDUCE_WINDOW",
    types=_REDUCED,
    operands=[roles.DATA, roles.DATA, roles.shape(), roles.shape(), roles.shape()],
)
def reduce_window(
    op: Node, x: Interval, start: Interval, sizes: Interval, strides: Interval, dilations: Interval
) -> Interval:
    """Combine a start value and each window.

    Budget: that of a sum or a product in any order.
    """
    code = op.option("reduceFunction")
    if not 1 <= code <= len(_FUNCTIONS):
        raise NoMeaning(f"function {code} is not covered")
    geometry = (_ints(each.certain()) for each in (sizes, strides, dilations))
    return _reduced(list(_FUNCTIONS)[code - 1], x, start, *geometry)


@builtin("STABLEHLO_REDUCE_WINDOW", types=_REDUCED)
def stablehlo_reduce_window(op: Node, x: Interval, start: Interval) -> Interval:
    """REDUCE_WINDOW by a subgraph of one operator, after dilating and padding with the start.

    Budget: that of a sum or a product in any order.
    """
    options, rank = op.options, len(x.shape)
    edges = _ints(options.padding) or [0] * 2 * rank
    bases, strides, dilations = (
        _ints(each) or [1] * rank
        for each in (options.baseDilations, options.windowStrides, options.windowDilations)
    )
    padded = _padded(x, start, edges[0::2], edges[1::2], [base - 1 for base in bases])
    function = _function(op, options.bodySubgraphIndex)
    return _reduced(function, padded, start, _ints(options.windowDimensions), strides, dilations)


@builtin("STABLEHLO_GATHER", types=_PLAIN, moves=True, operands=[roles.DATA, roles.index()])
def gather(op: Node, x: Interval, indices: Interval) -> Interval:
    """The slice that starts at each index vector, which is clamped so that the slice fits."""
    options, sizes = op.options, _ints(op.options.sliceSizes)
    if np.greater(sizes, x.shape).any():
        raise Misfit("its slice is larger than its operand")
    mapped, collapsed = _ints(options.startIndexMap), _ints(options.collapsedSliceDims)
    starts = _starts(indices.certain(), options.indexVectorDim, mapped, len(sizes))
    starts = np.clip(starts, 0, np.subtract(x.shape, sizes))
    places = _places(starts, sizes, collapsed, _ints(options.offsetDims))
    return x[tuple(places)]


@builtin(
    "STABLEHLO_SCATTER",
    types=FLOAT | FLOAT16 | FLOAT64 | INTEGER,
    operands=[roles.DATA, roles.index()],
)
def scatter(op: Node, x: Interval, indices: Interval, updates: Interval) -> Interval:
    """Combine each update with the element at its place, in any order. One outside is dropped.

    Of several updates that replace an element, any may be the last.

    Budget: that of a sum or a product in any order.
    """
    options, rank = op.options, len(x.shape)
    window, inserted = _ints(options.updateWindowDims), _ints(options.insertedWindowDims)
    mapped = _ints(options.scatterDimsToOperandDims)
    lengths = (updates.shape[axis] for axis in window)
    sizes = [1 if axis in inserted else next(lengths) for axis in range(rank)]
    starts = _starts(indices.certain(), options.indexVectorDim, mapped, rank)
    places = _places(starts, sizes, inserted, window).reshape(rank, updates.ideal.size)
    inside = ((places >= 0) & (places < np.array(x.shape)[:, None])).all(0)
    targets = np.ravel_multi_index(tuple(places[:, inside]), x.shape)
    count = x.ideal.size
    terms = moved(lambda a, b: np.concatenate([a.ravel(), b.ravel()[inside]]), x, updates)
    body = op.machine.model.graphs[options.updateComputationSubgraphIndex]
    if not body.operators:
        return _replaced(terms, count, targets).reshape(x.shape)

    def fold(function: np.ufunc, values: Array) -> Array:
        result = values[:count].copy()
        function.at(result, targets, values[count:])
        return result.reshape(x.shape)

    return folded(_function(op, options.updateComputationSubgraphIndex), fold, terms)


def _ints(vector: Any) -> list[int]:
    return [] if vector is None else [int(each) for each in vector]


def _function(op: Node, subgraph: int) -> np.ufunc:
    body = op.machine.model.graphs[subgraph]
    if len(body.operators) == 1 and set(body.operators[0].inputs) == set(body.inputs):
        for function, names in _FUNCTIONS.items():
            if body.operators[0].name in names:
                return function
    raise NoMeaning("its body is not one of the usual reductions")


def _padded(
    x: Interval, value: Interval, low: Sequence[int], high: Sequence[int], between: Sequence[int]
) -> Interval:
    shape, kept, places = [], [], []
    for size, before, after, gap in zip(x.shape, low, high, between, strict=True):
        shape.append(before + size + max(size - 1, 0) * gap + after)
        place = before + np.arange(size) * (gap + 1)
        kept.append(np.flatnonzero((place >= 0) & (place < shape[-1])))
        places.append(place[kept[-1]])

    def fill(values: Array, filler: Array) -> Array:
        result = np.full(shape, filler.reshape(()), values.dtype)
        result[np.ix_(*places)] = values[np.ix_(*kept)]
        return result

    return moved(fill, x, value)


def _reduced(
    function: np.ufunc,
    x: Interval,
    start: Interval,
    sizes: Sequence[int],
    strides: Sequence[int],
    dilations: Sequence[int],
) -> Interval:
    if min((*sizes, *strides, *dilations), default=1) < 1:
        raise Misfit("a window's size, stride or dilation is below 1")
    geometry = zip(x.shape, sizes, strides, dilations, strict=True)
    sliding = windows(tuple(Axis(each[0], window_count(*each), *each[1:]) for each in geometry))
    table = np.pad(sliding.table, ((0, 0), (0, 1)), constant_values=-1)
    terms = moved(lambda values, first: np.append(values, first)[table], x, start)
    return folded(function, lambda f, values: f.reduce(values, -1), terms).reshape(sliding.shape)


def _starts(indices: Array, vector_axis: int, mapped: Sequence[int], rank: int) -> Array:
    """Each index vector as a place in the operand, along a new last axis."""
    vectors = indices[..., None] if vector_axis == indices.ndim else indices
    vectors = np.moveaxis(vectors, vector_axis, -1)
    starts = np.zeros((*vectors.shape[:-1], rank), np.int64)
    starts[..., mapped] = vectors
    return starts


def _places(
    starts: Array, sizes: Sequence[int], dropped: Sequence[int], window_axes: Sequence[int]
) -> Array:
    """For each axis of the operand, the coordinate of every element of every slice."""
    batch, rank = starts.shape[:-1], len(sizes)
    window = [size for axis, size in enumerate(sizes) if axis not in dropped]
    offsets = np.indices(sizes).reshape(rank, 1, math.prod(sizes))
    places = starts.reshape(math.prod(batch), rank).T[:, :, None] + offsets
    stacked = places.reshape(rank, *batch, *window)
    return np.moveaxis(stacked, range(1 + len(batch), stacked.ndim), [1 + a for a in window_axes])


def _replaced(terms: Interval, count: int, targets: Array) -> Interval:
    """The first `count` terms, where each of the others may replace the one at its target."""
    sources, pending = np.arange(count), np.arange(targets.size)[::-1]
    results: list[Interval] = []
    while not results or pending.size:
        _, first = np.unique(targets[pending], return_index=True)
        sources[targets[pending[first]]] = count + pending[first]
        results.append(terms[sources])
        pending = np.delete(pending, first)
    return hull(*results)
