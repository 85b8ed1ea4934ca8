"""Evaluate huge elementwise work a slice at a time.

An interval's three float64 arrays, and those on the way to them, take some twenty times the memory
of a float32 tensor. So only what is kept of each slice is joined.
"""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from opgrid.flatmodel.arrays import Array, Feed, Shape
from opgrid.flatmodel.model import Model
from .comparison.accepted import Accepted, accepted
from .evaluation.evaluate import evaluate
from .facts import is_elementwise

SLICE = 1 << 20  # elements


def is_sliced(model: Model, feed: Feed) -> bool:
    """Whether the model has one output, each element of which follows from those of huge inputs."""
    if max((x.size for x in feed.values()), default=0) <= SLICE:
        return False
    operators = model.main.operators
    read = {tensor for op in operators for tensor in op.inputs if tensor}
    written = {tensor for op in operators for tensor in op.outputs}
    constants = read - written - set(model.inputs.values())
    return (
        len(model.graphs) == len(model.outputs) == 1
        and all(map(is_elementwise, operators))
        and read | set(model.outputs.values()) >= written | set(model.inputs.values())
        and all(t.constant is not None and t.constant.shape in ((), (1,)) for t in constants)
        and _shape(list(feed.values())) is not None
    )


def accepted_in_slices(model: Model, feed: Feed) -> dict[str, Accepted]:
    """Return what `accepted` makes of `evaluate`, for a model that `is_sliced`."""
    ((name, tensor),) = model.outputs.items()

    def ends(*operands: Array) -> list[Array]:
        (outputs,) = evaluate(model, [dict(zip(feed, operands, strict=True))])
        right = accepted(outputs[name], tensor.dtype)
        or_nan = np.zeros(right.ideal.shape, bool) if right.or_nan is None else right.or_nan
        return [right.ideal, right.low, right.high, or_nan]

    ideal, low, high, or_nan = in_slices(ends, list(feed.values()))
    if not or_nan.any() and np.array_equal(low, ideal) and np.array_equal(high, ideal):
        return {name: Accepted(ideal, ideal, ideal)}
    return {name: Accepted(ideal, low, high, or_nan if or_nan.any() else None)}


def in_slices(function: Callable[..., list[Array]], operands: Sequence[Array]) -> list[Array]:
    """Apply an elementwise function, in one call unless the operands are huge."""
    shape = _shape(operands)
    if shape is None or math.prod(shape) <= SLICE:
        return function(*operands)
    joined: list[Array] = []
    for place, pieces in _slices(operands, shape):
        results = function(*pieces)
        joined = joined or [np.empty(math.prod(shape), each.dtype) for each in results]
        for whole, result in zip(joined, results, strict=True):
            whole[place] = result
    return [whole.reshape(shape) for whole in joined]


def _shape(operands: Sequence[Array]) -> Shape | None:
    try:
        return np.broadcast_shapes(*(x.shape for x in operands))
    except ValueError:  # the record has the words for that
        return None


def _slices(operands: Sequence[Array], shape: Shape) -> Iterator[tuple[slice, list[Array]]]:
    for start in range(0, math.prod(shape), SLICE):
        place = slice(start, start + SLICE)
        yield place, [np.broadcast_to(x, shape).flat[place] for x in operands]
