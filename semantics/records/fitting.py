"""Values for an index, a shape or an axis that suit the shapes which an operator already has.

A model's shapes may be unset, so any of these may raise IndexError, ValueError or
ZeroDivisionError.
"""

import math
from collections.abc import Sequence
from itertools import combinations

from opgrid.flatmodel.arrays import Shape
from opgrid.flatmodel.model import Operator
from .roles import Fitting


def in_shape(op: Operator, position: int = 0) -> Shape:
    tensor = op.inputs[position]
    return tensor.shape if tensor else ()


def out_shape(op: Operator) -> Shape:
    return op.outputs[0].shape


def count(op: Operator, position: int) -> int:
    return math.prod(in_shape(op, position))


def zeros(op: Operator) -> Sequence[int]:
    return [0]


def ones(op: Operator) -> Sequence[int]:
    return [1]


def output_shape(position: int) -> Fitting:
    """For the operand at this position, which states the output's shape."""
    return lambda op: out_shape(op) if len(out_shape(op)) == count(op, position) else [2]


def output_size(op: Operator) -> Sequence[int]:
    """The height and width of an image."""
    return out_shape(op)[1:3] or [2]


def sorted_segments(op: Operator) -> Sequence[int]:
    return [i * out_shape(op)[0] // count(op, 1) for i in range(count(op, 1))]


def first_axes(op: Operator) -> Sequence[int]:
    return range(count(op, 1))


def changed_axis(position: int) -> Fitting:
    """The first axis at which the output differs from the operand at this position."""
    return lambda op: _changed_axis(in_shape(op, position), out_shape(op))


def new_shape(op: Operator) -> Sequence[int]:
    rank, size = count(op, 1), count(op, 0)
    fits = len(out_shape(op)) == rank and math.prod(out_shape(op)) == size
    return out_shape(op) if fits else [size, *[1] * (rank - 1)]


def multiples(op: Operator) -> Sequence[int]:
    if len(out_shape(op)) != len(in_shape(op)):
        return [2]
    return [
        max(after // before, 1) for before, after in zip(in_shape(op), out_shape(op), strict=True)
    ]


def paddings(op: Operator) -> Sequence[int]:
    added = (
        max(after - before, 0) for before, after in zip(in_shape(op), out_shape(op), strict=True)
    )
    return [side for total in added for side in (total // 2, total - total // 2)]


def permutation(op: Operator) -> Sequence[int]:
    free = list(reversed(range(len(in_shape(op)))))
    if sorted(in_shape(op)) != sorted(out_shape(op)):
        return free
    return [free.pop([in_shape(op)[axis] for axis in free].index(size)) for size in out_shape(op)]


def reduced_axes(op: Operator) -> Sequence[int]:
    shape = in_shape(op)
    for axes in combinations(range(len(shape)), min(count(op, 1), len(shape))):
        kept = tuple(1 if axis in axes else size for axis, size in enumerate(shape))
        if out_shape(op) in (
            kept,
            tuple(size for axis, size in enumerate(shape) if axis not in axes),
        ):
            return axes
    return [0]


def _changed_axis(before: Shape, after: Shape) -> list[int]:
    pairs = enumerate(zip(before, after, strict=False))
    return [next((axis for axis, (a, b) in pairs if a != b), max(len(after) - 1, 0))]


def split_sizes(op: Operator) -> Sequence[int]:
    axis = op.inputs[2].constant if op.inputs[2] else None
    found = _changed_axis(in_shape(op), out_shape(op))[0] if axis is None else axis.flat[0]
    return [output.shape[found] for output in op.outputs]


def sizes_of_slice(op: Operator) -> Sequence[int]:
    return out_shape(op) if len(out_shape(op)) == len(in_shape(op)) else [1]
