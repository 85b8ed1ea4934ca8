"""Convolutions and pools."""

import math

from opgrid import Builder, Domain, grid, op_set
from opgrid.ops.common import FACTORS, FUSED, PADDINGS, WEIGHTS
from opgrid.ops.geometry import fits, window_options
from opgrid.ops.modes import FINITE
from opgrid.semantics.records.builtin import FLOAT, QINT8, QINT16
from .layers import NO_BIAS, QUANTIZATION_EDGES, STORAGE, UINT8_HYBRID, WEIGHTED, layer
from .shared import (
    BYTES,
    HALVED,
    HYBRID,
    USUAL,
    ZERO_POINTS,
    KernelBuilder,
    kernels,
    large,
    over,
    stamps,
)

IMAGE, ONES = (1, 6, 7, 8), (1, 1)
WINDOWS = over(
    "windows", kernel=[ONES, (3, 3), (2, 5)], stride=[ONES, (2, 2), (1, 3)], padding=PADDINGS
)
# What published image models are made of.
BLOCKS = over(
    "strides with activations",
    USUAL,
    kernel=[ONES, (3, 3)],
    stride=[ONES, (2, 2)],
    padding=PADDINGS,
    activation=FUSED[:2],
)
HALVED_BLOCKS = over(
    "strides with activations",
    HALVED,
    weights=["float16"],
    bias=["float16"],
    stride=[ONES, (2, 2)],
    padding=PADDINGS,
    activation=["none", *FUSED[:2]],
)
DILATIONS = over("dilations", WEIGHTED, dilation=[(2, 2), (1, 3)], padding=PADDINGS)
INT4 = over("int4 weights", QINT8 | QINT16, FINITE, weights=["int4", "int4.tensor"])
BIAS_TYPES = over("bias types", QINT16, FINITE, bias=["int32", "int64"])


@kernels(
    "CONV_2D",
    UINT8_HYBRID,
    *(WINDOWS, BLOCKS, HALVED_BLOCKS, DILATIONS, INT4, BIAS_TYPES, *STORAGE, *QUANTIZATION_EDGES),
    over("groups", WEIGHTED, groups=[2, 8], outputs=[16]),
    over("channels", WEIGHTED, shape=[(2, 3, 4, 1), (1, 3, 3, 67)], outputs=[1, 33]),
    over("many channels", WEIGHTED, shape=[(1, 2, 2, 3)], outputs=[259], kernel=[ONES]),
    over("hybrid int4", HYBRID, weights=["int4", "int4.tensor"]),
    large(shape=[(1, 224, 224, 3)], outputs=[32], stride=[(2, 2)], activation=["relu6"]),
    large(shape=[(1, 112, 112, 16)], outputs=[96], kernel=[ONES]),
    large(WEIGHTED, shape=[(1, 7, 7, 515)], outputs=[259]),
    large(shape=[(1, 5, 5, 323)], outputs=[2051], kernel=[ONES]),
    large(QINT8, shape=[(1, 1031, 1021, 2)], outputs=[17], kernel=[ONES]),  # past 2^24 elements
)
def conv_2d(
    k: KernelBuilder,
    shape=IMAGE,
    kernel=(3, 3),
    outputs=19,
    stride=ONES,
    dilation=ONES,
    padding="SAME",
    activation="none",
    groups=1,
    weights="usual",
    bias="constant",
):
    filter = (outputs, *kernel, shape[-1] // groups)
    made = layer(k, shape, filter, 0, weights, bias, math.prod(filter[1:]))
    window = window_options(stride, padding, activation, dilation)
    return k.op(made.x, made.w, *made.bias, **made.options, **window)


@kernels(
    "DEPTHWISE_CONV_2D",
    *(WINDOWS, BLOCKS, HALVED_BLOCKS, DILATIONS, INT4, *STORAGE, *QUANTIZATION_EDGES),
    over("channels", WEIGHTED, shape=[(2, 5, 4, 1), (1, 9, 9, 32), (1, 3, 3, 67)], times=[1, 3]),
    over("no bias", WEIGHTED, bias=["absent"]),
    large(shape=[(1, 112, 112, 96)], activation=["relu6"]),
    large(shape=[(1, 14, 14, 2051)], kernel=[(5, 5), (7, 7)], stride=[(2, 2)]),
)
def depthwise_conv_2d(
    k: KernelBuilder,
    shape=IMAGE,
    kernel=(3, 3),
    times=1,
    stride=ONES,
    dilation=ONES,
    padding="SAME",
    activation="none",
    weights="usual",
    bias="constant",
):
    """`times` is the depth multiplier."""
    made = layer(k, shape, (1, *kernel, shape[-1] * times), 3, weights, bias, math.prod(kernel))
    window = window_options(stride, padding, activation, dilation)
    return k.op(made.x, made.w, *made.bias, **made.options, **window, depth_multiplier=times)


@op_set(emits="DEPTHWISE_CONV_2D", source="direct", values=FINITE)
@grid(
    shape=[(2, 7, 8, 5)],
    kernel=[(3, 3), (2, 4)],
    stride=[(1, 2), (3, 1), (2, 3)],
    dilation=[(1, 1), (2, 1)],
    multiplier=[1, 2],
    padding=PADDINGS,
    where=fits,
)
def depthwiseconv_strides(b: Builder, shape, kernel, stride, dilation, multiplier, padding):
    """Unequal strides, which TensorFlow has only for a grouped convolution."""
    channels, x = shape[-1] * multiplier, b.input("x", shape, domain=FACTORS)
    w, bias = b.constant("w", (1, *kernel, channels), domain=WEIGHTS), b.constant("b", (channels,))
    window = window_options(stride, padding, "none", dilation)
    return b.op("DEPTHWISE_CONV_2D", x, w, bias, **window, depth_multiplier=multiplier)


def _spread(shape, kernel, stride, padding: str, outputs: int) -> tuple[int, ...]:
    """The shape of a transposed convolution's output."""
    axes = zip(shape[1:-1], kernel, stride, strict=True)
    sizes = (n * step + (padding == "VALID") * max(width - step, 0) for n, width, step in axes)
    return (shape[0], *sizes, outputs)


@kernels(
    "TRANSPOSE_CONV",
    *(WINDOWS, BIAS_TYPES, *NO_BIAS, *STORAGE, *QUANTIZATION_EDGES),
    over("runtime size", WEIGHTED, size=["runtime"]),
    stamps(USUAL, bias=["absent"]),
    large(shape=[(1, 48, 48, 131)], outputs=[67], kernel=[(4, 4)]),
)
def transpose_conv(
    k: KernelBuilder,
    shape=(1, 3, 4, 8),
    kernel=(3, 3),
    outputs=5,
    stride=(2, 2),
    padding="SAME",
    activation="none",
    weights="usual",
    bias="constant",
    size="constant",
):
    filter = (outputs, *kernel, shape[-1])
    made = layer(k, shape, filter, 0, weights, bias, math.prod(filter[1:]))
    sizes = k.ints("size", _spread(shape, kernel, stride, padding, outputs), size)
    window = window_options(stride, padding, activation)
    return k.op(sizes, made.w, made.x, *made.bias, **made.options, **window)


@kernels(
    "CONV_3D CONV_3D_TRANSPOSE",
    over("windows", stride=[(1, 1, 1), (2, 1, 2)], padding=PADDINGS, activation=["none", "relu6"]),
    over("no bias", bias=["absent"]),
    large(FLOAT, shape=[(1, 8, 20, 20, 35)], outputs=[33]),
)
def conv_3d(
    k: KernelBuilder,
    shape=(1, 3, 4, 5, 3),
    outputs=5,
    stride=(1, 1, 1),
    padding="SAME",
    activation="none",
    bias="constant",
):
    kernel, window = (2, 3, 2), window_options(stride, padding, activation)
    terms = math.prod(kernel) * shape[-1]
    if k.builtin == "CONV_3D":
        made = layer(k, shape, (*kernel, shape[-1], outputs), 4, "usual", bias, terms)
        return k.op(made.x, made.w, *made.bias, **window)
    made = layer(k, shape, (*kernel, outputs, shape[-1]), 3, "usual", bias, terms)
    sizes = k.ints("size", _spread(shape, kernel, stride, padding, outputs))
    return k.op(sizes, made.w, made.x, *made.bias, **window)


@kernels(
    "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D",
    over("windows", window=[(2, 2), (3, 3), (1, 4)], stride=[ONES, (2, 2)], padding=PADDINGS),
    over(
        "whole images", shape=[(1, 8, 8, 17), (2, 25, 5, 3)], window=["all"], stride=[ONES, "all"]
    ),
    over("whole images", shape=[(1, 7, 7, 17)], window=["all"], stride=[(2, 2)]),
    over("activations", activation=FUSED),
    over("below zero", window=[(3, 3)], stride=[ONES], padding=["SAME"], negative=[True]),
    ZERO_POINTS,
    large(shape=[(1, 7, 7, 2051), (1, 112, 112, 35)], window=["all"], stride=["all"]),
    large(shape=[(1, 224, 224, 35)], window=[(3, 3)], padding=["SAME"]),
    large(BYTES, shape=[(1, 259, 257, 3)], window=["all"], stride=["all"]),
)
def pools(
    k: KernelBuilder,
    shape=IMAGE,
    window=(2, 2),
    stride=(2, 2),
    padding="VALID",
    activation="none",
    negative=False,
):
    height, width = shape[1:3] if window == "all" else window
    options = window_options(shape[1:3] if stride == "all" else stride, padding, activation)
    domain = Domain(-9, -1) if negative else Domain(low=-1e4, high=1e4, typical=(-9, 12))
    x = k.data("x", shape, domain)
    return k.op(x, filter_height=height, filter_width=width, **options)
