"""The parameter ranges that `opgrid hunt` samples for the main operators."""

import math

import numpy as np

from opgrid import ALL_MODES, dims, space
from .common import BOTH, FUSED, PADDINGS
from .geometry import fits

ACTIVATIONS = ["none", "none", *FUSED]
RANGES = ["ordinary", "ordinary", "one_sided"]
STRIDES, IMAGES = range(1, 5), dims(range(1, 4), range(1, 25), range(1, 25), range(1, 81))
KERNELS = dims(range(1, 8), range(1, 8))
DILATIONS = dims([1, 1, 1, 2, 3], [1, 1, 1, 2, 3])
SIZES = dims(range(1, 5), range(1, 7), range(1, 13), range(1, 25), range(1, 131))
RANKS = range(1, 6)
QUANTIZED = ["float", "int8_io", "16x8"]


def is_small(*shapes) -> bool:
    return all(math.prod(shape) <= 30_000 for shape in shapes)


def is_a_window(shape, kernel, padding, stride, dilation=(1, 1)):
    strided = max(stride) > 1 if isinstance(stride, tuple) else stride > 1
    sensible = not (strided and max(dilation) > 1)
    return sensible and is_small(shape) and fits(shape, kernel, padding, dilation)


CONV = space(
    shape=IMAGES,
    kernel=KERNELS,
    stride=dims([1, *STRIDES], [1, *STRIDES]),
    dilation=DILATIONS,
    padding=PADDINGS,
    channels=range(1, 49),
    bias=BOTH,
    activation=ACTIVATIONS,
    modes=[*QUANTIZED, "dynamic"],
    where=is_a_window,
)
DEPTHWISE = space(
    shape=IMAGES,
    kernel=KERNELS,
    stride=[1, *STRIDES],
    dilation=DILATIONS,
    multiplier=[1, 1, 1, 2, 3, 4, 8],
    padding=PADDINGS,
    bias=BOTH,
    activation=ACTIVATIONS,
    where=is_a_window,
)
TRANSPOSED = space(
    shape=IMAGES,
    kernel=KERNELS,
    stride=dims(STRIDES, STRIDES),
    padding=PADDINGS,
    depth=range(1, 41),
    bias=BOTH,
    activation=ACTIVATIONS,
    where=is_a_window,
)
POOL = space(
    shape=IMAGES,
    window=dims(range(1, 17), range(1, 17)),
    stride=dims(range(1, 7), range(1, 7)),
    padding=PADDINGS,
    activation=ACTIVATIONS,
    calibration=RANGES,
    where=lambda shape, window, padding: is_small(shape) and fits(shape, window, padding),
)
DENSE = space(
    shape=dims(range(1, 34), range(1, 1201)),
    units=range(1, 131),
    bias=BOTH,
    activation=ACTIVATIONS,
    calibration=RANGES,
    modes=[mode for mode in ALL_MODES if mode not in ("int8", "uint8_io")],
)
BATCHED = space(
    batch=dims(range(1, 4), range(1, 4)),
    shared=[0, 1, 2],
    inner=range(1, 301),
    outer=dims(range(1, 35), range(1, 35)),
    adjoint_a=BOTH,
    adjoint_b=BOTH,
    second=["runtime", "constant"],
    params=lambda batch, shared, **rest: {"batches": (batch, batch[shared:])} | rest,
)


def reduced_axes(sizes, rank, mask, keepdims, calibration):
    axis = tuple(i for i in range(rank) if mask >> i & 1) or (rank - 1,)
    point = {"shape": sizes[-rank:], "axis": axis if len(axis) > 1 else axis[0]}
    return point | {"keepdims": keepdims, "calibration": calibration}


REDUCTION = space(
    sizes=SIZES,
    rank=RANKS,
    mask=range(32),
    keepdims=BOTH,
    calibration=RANGES,
    params=reduced_axes,
    where=lambda shape: is_small(shape),
)


def broadcast(sizes, ranks, ones, **rest):
    """Bits of `ones` set an operand's sizes to 1."""
    shapes = (
        tuple(1 if mask >> i & 1 else size for i, size in enumerate(sizes))[-rank:]
        for rank, mask in zip(ranks, ones, strict=True)
    )
    return {"shapes": tuple(shapes)} | rest


BINARY = space(
    sizes=SIZES,
    ranks=dims(RANKS, RANKS),
    ones=dims([*[0] * 16, *range(32)], range(32)),
    second=["runtime", "runtime", "constant"],
    calibration=RANGES,
    params=broadcast,
    where=lambda shapes: is_small(np.broadcast_shapes(*shapes)),
)
RESIZE = space(
    shape=dims(range(1, 3), range(1, 25), range(1, 25), range(1, 36)),
    size=dims(range(1, 41), range(1, 41)),
    centers=["legacy", "corners", "half_pixel"],
    where=lambda shape, size: is_small(shape, (shape[0], *size, shape[3])),
)
MARGINS = dims(*[[0, 0, 0, 0, 1, 1, 2, 3]] * 3, range(8), range(20))


def margins(sizes, rank, before, after):
    sides = tuple(zip(before, after, strict=True))[-rank:]
    return {"layout": (sizes[-rank:], sides), "kind": "constant"}


PAD = space(
    sizes=SIZES,
    rank=RANKS,
    before=MARGINS,
    after=MARGINS,
    params=margins,
    where=lambda layout: is_small([size + sum(sides) for size, sides in zip(*layout, strict=True)]),
)
EIGHTHS = dims(*[range(8)] * 5)


def box(sizes, rank, starts, ends, kind):
    """`starts` and `ends` cut off so many eighths of each axis, and of what then remains."""
    begin = tuple(size * start // 8 for size, start in zip(sizes, starts, strict=True))
    rests = (size - first for size, first in zip(sizes, begin, strict=True))
    size = tuple(rest - rest * end // 8 for rest, end in zip(rests, ends, strict=True))
    return {"box": (sizes[-rank:], begin[-rank:], size[-rank:]), "kind": kind}


SLICE = space(
    sizes=SIZES,
    rank=RANKS,
    starts=EIGHTHS,
    ends=EIGHTHS,
    kind=["constant", "runtime"],
    params=box,
    where=lambda box: is_small(box[0]),
)
ENDS, STEPS = dims(range(-9, 10), range(-40, 41)), [-5, -3, -2, -1, 1, 1, 1, 2, 3, 7]
STRIDED_SLICE = space(
    shape=dims(range(1, 9), range(1, 37), range(1, 20)),
    begin=ENDS,
    end=ENDS,
    strides=dims(STEPS, STEPS),
    begin_mask=range(4),
    end_mask=range(4),
)
