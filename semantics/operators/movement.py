"""Operators that rearrange, join, split or pad tensors. None of them changes a value."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from opgrid.flatmodel.arrays import Array
from opgrid.semantics.arithmetic.interval import Interval, Misfit, moved
from opgrid.semantics.records import additions, fitting, roles
from opgrid.semantics.records.builtin import (
    ANY_INT8,
    ANY_INT16,
    ANY_UINT8,
    BFLOAT16,
    BOOL,
    FLOAT,
    FLOAT8,
    FLOAT16,
    HALVES,
    INDEX,
    INT16,
    INT32,
    INT64,
    INTEGER,
    QINT4,
    QINT16,
    QUINT8,
    STRING,
    UINT32,
    UP_TO_8_BYTES,
    Addition,
    Node,
    Versions,
    builtin,
)
from opgrid.semantics.records.fitting import in_shape
from opgrid.semantics.records.roles import Indices
from .shapes import sizes

_PLAIN = FLOAT | INDEX | ANY_UINT8
_MOVED = _PLAIN | ANY_INT8 | ANY_INT16
_BY_WIDTH = {2: ANY_INT8, 3: ANY_INT16}
_OF_PADS: Versions = {**_BY_WIDTH, 4: additions.rank(5, "five dimensions"), 5: BOOL, 6: FLOAT8}
_OF_BATCHES: Versions = {
    2: ANY_INT8,
    3: Addition("three dimensions", lambda op: len(op.outputs[0].shape) != 4),
    4: ANY_INT16,
}


@builtin(
    "TRANSPOSE",
    types=UP_TO_8_BYTES | QINT4,
    versions={
        2: ANY_INT8,
        3: BOOL,
        4: additions.rank(5, "five dimensions"),
        5: ANY_INT16,
        6: additions.rank(6, "six dimensions"),
        7: QINT4,
        8: additions.operand(0, BFLOAT16, "bfloat16") | additions.rank(7, "seven dimensions"),
        9: FLOAT16,
    },
    moves=True,
    operands=[roles.DATA, roles.axis(fitting.permutation)],
)
def transpose(op: Node, x: Interval, order: Interval) -> Interval:
    """Axis i of the result is axis `order[i]` of x."""
    return x.transpose(sizes(order))


@builtin(
    "REVERSE_V2",
    types=_MOVED | BOOL | FLOAT8 | HALVES,
    versions={2: BOOL, 3: ANY_INT8, 4: FLOAT8},
    moves=True,
    operands=[roles.DATA, roles.axis(fitting.first_axes)],
)
def reverse(op: Node, x: Interval, axes: Interval) -> Interval:
    """x, backwards along these axes, which must be neighbours."""
    every = range(len(x.shape))
    if (np.diff(sorted(every[axis] for axis in sizes(axes))) != 1).any():
        raise Misfit("the axes of REVERSE_V2 must be neighbours")
    return moved(lambda v: np.flip(v, tuple(sizes(axes))), x)


@builtin(
    "REVERSE_SEQUENCE",
    types=_PLAIN | INT16 | QINT16,
    moves=True,
    operands=[roles.DATA, roles.index(lambda op: Indices(in_shape(op)[op.options.seqDim] + 1))],
)
def reverse_sequence(op: Node, x: Interval, lengths: Interval) -> Interval:
    """In batch b, the first `lengths[b]` elements along `seqDim` are reversed."""
    axes = op.option("batchDim"), op.option("seqDim")
    length, places = lengths.certain()[:, None], np.arange(x.shape[axes[1]])
    index = np.arange(len(length))[:, None], np.where(places < length, length - 1 - places, places)
    return moved(lambda v: np.moveaxis(np.moveaxis(v, axes, (0, 1))[index], (0, 1), axes), x)


@builtin(
    "TILE",
    types=UP_TO_8_BYTES | STRING,
    versions={2: STRING, 3: ANY_INT8},
    moves=True,
    operands=[roles.DATA, roles.shape(fitting.multiples)],
)
def tile(op: Node, x: Interval, counts: Interval) -> Interval:
    """x, repeated so often along each axis."""
    return moved(lambda v: np.tile(v, sizes(counts)), x)


@builtin(
    "CONCATENATION",
    types=_MOVED | BOOL | UINT32 | HALVES | QINT4 | FLOAT8,
    rescales=QUINT8,
    fuses_none=True,
    versions={**_BY_WIDTH, 4: UINT32, 5: QINT4, 6: FLOAT16, 7: FLOAT8},
    moves=True,
)
def concatenation(op: Node, *parts: Interval) -> Interval:
    """The operands, joined along `axis`. Those with another scale are rescaled.

    The options have a fused activation, but only NONE is legal.
    """
    if op.option("fusedActivationFunction"):
        raise Misfit("CONCATENATION may not have a fused activation")
    return moved(
        lambda *v: np.concatenate(np.atleast_1d(*v) if len(v) > 1 else v, op.option("axis")), *parts
    )


@builtin(
    "PACK", types=_MOVED | UINT32 | FLOAT8, versions={**_BY_WIDTH, 4: UINT32, 5: FLOAT8}, moves=True
)
def pack(op: Node, *parts: Interval) -> Interval:
    """The operands, stacked along a new `axis`."""
    return moved(lambda *v: np.stack(v, op.option("axis")), *parts)


@builtin(
    "UNPACK",
    types=_MOVED - INT64 | BOOL | HALVES | FLOAT8,
    versions={2: ANY_INT8 | ANY_UINT8, 3: BOOL, 4: ANY_INT16, 5: HALVES, 6: FLOAT8},
    moves=True,
)
def unpack(op: Node, x: Interval) -> list[Interval]:
    """Each slice along `axis`, without that axis."""
    slices = moved(lambda v: np.moveaxis(v, op.option("axis"), 0), x)
    return [slices[i, ...] for i in range(slices.shape[0])]


def _pieces(x: Interval, lengths: list[int], axis: int) -> list[Interval]:
    if sum(lengths) != x.shape[axis]:
        raise Misfit(f"pieces of {lengths} do not make up an axis of {x.shape[axis]}")
    before, ends = (slice(None),) * (axis % len(x.shape)), np.cumsum(lengths)
    return [x[(*before, slice(end - n, end))] for n, end in zip(lengths, ends, strict=True)]


@builtin(
    "SPLIT",
    types=_MOVED | FLOAT8 | FLOAT16,
    versions={2: ANY_INT8, 3: INT32, 4: ANY_INT16, 5: FLOAT8},
    typed_by=1,
    moves=True,
    operands=[roles.axis(fitting.changed_axis(1)), roles.DATA],
)
def split(op: Node, axis: Interval, x: Interval) -> list[Interval]:
    """Equal pieces along an axis."""
    count, [along] = len(op.operator.outputs), sizes(axis)
    return _pieces(x, [x.shape[along] // count] * count, along)


@builtin(
    "SPLIT_V",
    types=_MOVED | FLOAT8,
    versions={2: ANY_INT8, 3: FLOAT8},
    moves=True,
    operands=[roles.DATA, roles.shape(fitting.split_sizes), roles.axis(fitting.changed_axis(0))],
)
def split_v(op: Node, x: Interval, lengths: Interval, axis: Interval) -> list[Interval]:
    """Pieces of these lengths along an axis. A length of -1 takes the rest."""
    stated, [along] = sizes(lengths), sizes(axis)
    rest = x.shape[along] - sum(stated) - 1
    return _pieces(x, [rest if n == -1 else n for n in stated], along)


def _placed(x: Interval, filler: Interval | None, shape: Sequence[int], place: Any) -> Interval:
    """A tensor full of `filler`, or of zeros, with x at the index `place`."""

    def put(values: Array, value: Array) -> Array:
        result = np.full(shape, value.reshape(()), values.dtype)
        result[place] = values
        return result

    return moved(put, x, filler or Interval.exact(np.zeros((), x.ideal.dtype)))


def _padded(x: Interval, widths: Array, filler: Interval | None = None) -> Interval:
    if (widths < 0).any():
        raise Misfit("a padding is negative")
    place = tuple(slice(before, before + n) for n, (before, _) in zip(x.shape, widths, strict=True))
    return _placed(x, filler, np.array(x.shape, int) + widths.sum(axis=1), place)


@builtin(
    "PAD",
    types=_MOVED | BOOL | FLOAT8 | HALVES,
    versions=_OF_PADS,
    moves=True,
    operands=[roles.DATA, roles.shape(fitting.paddings)],
)
@builtin(
    "PADV2",
    types=_MOVED | BOOL | FLOAT8 | HALVES,
    versions=_OF_PADS,
    moves=True,
    operands=[roles.DATA, roles.shape(fitting.paddings)],
)
def pad(op: Node, x: Interval, widths: Interval, filler: Interval | None = None) -> Interval:
    """So many elements before and after each axis. They are zero, unless PADV2 gives a value."""
    return _padded(x, widths.certain().reshape(-1, 2), filler)


@builtin(
    "MIRROR_PAD",
    types=UP_TO_8_BYTES,
    versions=_BY_WIDTH,
    moves=True,
    operands=[roles.DATA, roles.shape(fitting.paddings)],
)
def mirror_pad(op: Node, x: Interval, widths: Interval) -> Interval:
    """Padding with x's mirror image. SYMMETRIC repeats the border element, and REFLECT does not."""
    if op.option("mode") == schema.MirrorPadMode.SYMMETRIC:
        return moved(lambda v: np.pad(v, widths.certain(), "symmetric") if v.ndim else v, x)
    return moved(lambda v: np.pad(v, widths.certain(), "reflect") if v.ndim else v, x)


@builtin("DILATE", types=FLOAT | INTEGER, moves=True, operands=[roles.DATA, roles.shape()])
def dilate(op: Node, x: Interval, factors: Interval, filler: Interval) -> Interval:
    """`factor - 1` fillers between neighbours, along each axis."""
    steps = sizes(factors)
    shape = [max((n - 1) * step + 1, 0) for n, step in zip(x.shape, steps, strict=True)]
    return _placed(x, filler, shape, tuple(slice(None, None, step) for step in steps))


@builtin(
    "SPACE_TO_DEPTH", types=_MOVED - ANY_INT16, ranks={0: 4}, versions={2: ANY_INT8}, moves=True
)
def space_to_depth(op: Node, x: Interval) -> Interval:
    """Each square block of pixels becomes one pixel, with the channels of them all."""
    (batch, height, width, depth), n = x.shape, op.options.blockSize
    blocks = x.reshape(batch, height // n, n, width // n, n, depth).transpose(0, 1, 3, 2, 4, 5)
    return blocks.reshape(batch, height // n, width // n, n * n * depth)


@builtin(
    "DEPTH_TO_SPACE",
    types=_MOVED - ANY_INT16 | FLOAT16,
    ranks={0: 4},
    versions={2: ANY_INT8},
    moves=True,
)
def depth_to_space(op: Node, x: Interval) -> Interval:
    """The inverse of SPACE_TO_DEPTH."""
    (batch, height, width, depth), n = x.shape, op.options.blockSize
    blocks = x.reshape(batch, height, width, n, n, depth // n**2).transpose(0, 1, 3, 2, 4, 5)
    return blocks.reshape(batch, height * n, width * n, depth // n**2)


@builtin(
    "SPACE_TO_BATCH_ND",
    types=UP_TO_8_BYTES,
    versions=_OF_BATCHES,
    moves=True,
    operands=[roles.DATA, roles.shape(fitting.ones), roles.shape(fitting.zeros)],
)
def space_to_batch(op: Node, x: Interval, block: Interval, widths: Interval) -> Interval:
    """After padding with zeros, the elements at each place within a block become a batch."""
    steps = sizes(block)
    m, rest = len(steps), x.shape[len(steps) + 1 :]
    x = _padded(x, np.array([(0, 0), *widths.certain().tolist(), *[(0, 0)] * len(rest)]))
    counts = [n // step for n, step in zip(x.shape[1:], steps, strict=False)]
    split = x.reshape(x.shape[0], *np.ravel([counts, steps], order="F"), math.prod(rest))
    order = (*range(2, 2 * m + 1, 2), 0, *range(1, 2 * m + 2, 2))
    return split.transpose(order).reshape(x.shape[0] * math.prod(steps), *counts, *rest)


@builtin(
    "BATCH_TO_SPACE_ND",
    types=UP_TO_8_BYTES,
    versions=_OF_BATCHES,
    moves=True,
    operands=[roles.DATA, roles.shape(fitting.ones), roles.shape(fitting.zeros)],
)
def batch_to_space(op: Node, x: Interval, block: Interval, crops: Interval) -> Interval:
    """The inverse of SPACE_TO_BATCH_ND, which crops where that pads."""
    steps = sizes(block)
    m, batch = len(steps), x.shape[0] // math.prod(steps)
    counts, rest = x.shape[1 : m + 1], x.shape[m + 1 :]
    order = (m, *(axis for i in range(m) for axis in (m + 1 + i, i)), 2 * m + 1)
    space = np.multiply(counts, steps)
    joined = x.reshape(*steps, batch, *counts, math.prod(rest)).transpose(order)
    kept = (slice(start, n - end) for n, (start, end) in zip(space, crops.certain(), strict=True))
    return joined.reshape(batch, *space, *rest)[(slice(None), *kept)]


@builtin("MATRIX_SET_DIAG", types=_MOVED | UINT32, moves=True)
def matrix_set_diag(op: Node, x: Interval, diagonal: Interval) -> Interval:
    """The innermost matrices of x, with new main diagonals. Each matrix has its own."""
    places = np.arange(min(x.shape[-2:]))
    if diagonal.shape != (*x.shape[:-2], places.size):
        raise Misfit("its diagonals do not fit its matrices")

    def put(matrices: Array, values: Array) -> Array:
        result = matrices.copy()
        result[..., places, places] = values
        return result

    return moved(put, x, diagonal)


@builtin("MATRIX_DIAG", types=_MOVED | UINT32, moves=True)
def matrix_diag(op: Node, diagonal: Interval) -> Interval:
    """Square matrices with these diagonals, and zeros elsewhere."""
    zeros = np.zeros((*diagonal.shape, diagonal.shape[-1]), diagonal.ideal.dtype)
    return matrix_set_diag(op, op.exact(zeros), diagonal)
