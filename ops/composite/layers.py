"""Layers of `tf.nn` that wrap builtins."""

import numpy as np
import tensorflow as tf

from opgrid import ALL_MODES, Domain, Tensors, grid, op_set
from opgrid.ops.common import FACTORS, FUSED, KINDS, PADDINGS, SUMMANDS, WEIGHTS, OpSet
from opgrid.ops.modes import FINITE, KERNEL_MODES
from opgrid.ops.weights import finish

IMAGE = (1, 7, 8, 3)
SEQUENCE = (2, 11, 3)
SAME = ["SAME"]
# Correct kernels differ on NaN: in pools, and where inserted zeros may be skipped or multiplied.


@op_set(emits="CONV_2D")
@grid(
    "windows",
    shape=[SEQUENCE, (None, 8, 17)],
    stride=[1, 2],
    dilation=[1, 2],
    padding=PADDINGS,
    where=lambda stride, dilation: 1 in (stride, dilation),
)
@grid("modes", shape=[(1, 9, 67)], padding=SAME, modes=ALL_MODES)
@grid("runtime filter", shape=[SEQUENCE, (2, 2, 5, 3)], padding=SAME, filter=KINDS)
@grid("activations", shape=[SEQUENCE], padding=SAME, activation=FUSED)
@grid("bias", shape=[SEQUENCE], padding=SAME, bias=[True], modes=KERNEL_MODES)
def conv1d(
    t: Tensors,
    shape,
    padding,
    stride=1,
    dilation=1,
    filter="constant",
    activation="none",
    bias=False,
):
    w = t.operand("w", (4, shape[-1], 5), filter, domain=WEIGHTS)
    y = tf.nn.conv1d(t.input("x", shape, domain=FACTORS), w, stride, padding, dilations=dilation)
    return finish(t, y, bias, activation)


@op_set(emits="TRANSPOSE_CONV", values=FINITE)
@grid(width=[1, 3, 4], stride=[1, 2, 3], padding=PADDINGS)
@grid(width=[4], stride=[2], padding=SAME, channels=[67], modes=ALL_MODES)
def conv1d_transpose(t: Tensors, width, stride, padding, channels=3):
    length = 6 * stride + (0 if padding == "SAME" else max(width - stride, 0))
    w = t.constant("w", (width, 5, channels), domain=WEIGHTS)
    x = t.input("x", (2, 6, channels), domain=FACTORS)
    return tf.nn.conv1d_transpose(x, w, (2, length, 5), stride, padding)


@op_set(emits="CONV_2D")
@grid("windows", shape=[IMAGE, (None, 9, 7, 2)], rate=[2, 3], padding=PADDINGS)
@grid("modes", shape=[(1, 5, 4, 35)], rate=[2], padding=SAME, modes=ALL_MODES)
@grid("bias", shape=[IMAGE], rate=[2], padding=SAME, bias=[True], modes=KERNEL_MODES)
def atrous_conv2d(t: Tensors, shape, rate, padding, bias=False):
    w = t.constant("w", (3, 2, shape[-1], 5), domain=WEIGHTS)
    y = tf.nn.atrous_conv2d(t.input("x", shape, domain=FACTORS), w, rate, padding)
    return finish(t, y, bias)


@op_set(emits=["SPACE_TO_BATCH_ND", "TRANSPOSE_CONV", "BATCH_TO_SPACE_ND"], values=FINITE)
@grid("windows", kernel=[(3, 2), (1, 3)], rate=[2, 3], padding=PADDINGS)
@grid("modes", kernel=[(3, 2)], rate=[2], padding=SAME, modes=KERNEL_MODES)
@grid("ranges", kernel=[(3, 2)], rate=[2], padding=SAME, calibration=["one_sided"], modes="int8_io")
def atrous_conv2d_transpose(t: Tensors, kernel, rate, padding):
    size = np.add((4, 5), (padding == "VALID") * rate * (np.array(kernel) - 1))
    w = t.constant("w", (*kernel, 2, 3), domain=WEIGHTS)
    x = t.input("x", (1, 4, 5, 3), domain=FACTORS)
    return tf.nn.atrous_conv2d_transpose(x, w, (1, *size.tolist(), 2), rate, padding)


@op_set(emits=lambda rank: "CONV_3D" if rank == 3 else "CONV_2D")
@grid(rank=[1, 2, 3], batch=[(2, 2), (1, 2, 1)], stride=[1, 2], padding=PADDINGS)
def convolution(t: Tensors, rank, batch, stride, padding):
    """Several batch dimensions, which the converter folds into one."""
    x = t.input("x", (*batch, *(5, 4, 3)[:rank], 2), domain=FACTORS)
    w = t.constant("w", (*(3, 2, 2)[:rank], 2, 3), domain=WEIGHTS)
    return tf.nn.convolution(x, w, stride, padding)


# Finite: the first kernel clamps infinity to the largest float, and a sum of those overflows.
@op_set(emits=["DEPTHWISE_CONV_2D", "CONV_2D"], values=FINITE)
@grid("strides", multiplier=[1, 2], stride=[1, 2], padding=PADDINGS)
@grid("dilations", multiplier=[1, 2], dilation=[(2, 3)], padding=PADDINGS)
@grid("modes", multiplier=[2], shape=[(1, 3, 4, 33)], padding=SAME, modes=ALL_MODES)
@grid("activations", multiplier=[2], padding=SAME, activation=FUSED)
@grid("bias", multiplier=[1], shape=[(3, 7, 8, 1)], padding=SAME, bias=[True], modes=KERNEL_MODES)
def separable_conv2d(
    t: Tensors,
    multiplier,
    padding,
    shape=IMAGE,
    stride=1,
    dilation=None,
    activation="none",
    bias=False,
):
    depthwise = t.constant("depthwise", (3, 2, shape[-1], multiplier), domain=WEIGHTS)
    pointwise = t.constant("pointwise", (1, 1, shape[-1] * multiplier, 17), domain=WEIGHTS)
    x = t.input("x", shape, domain=FACTORS)
    strides = (1, stride, stride, 1)
    y = tf.nn.separable_conv2d(x, depthwise, pointwise, strides, padding, dilations=dilation)
    return finish(t, y, bias, activation)


POOLS = {"AVG": "AVERAGE_POOL_2D", "MAX": "MAX_POOL_2D"}


def pool1d(name: str, emits: str) -> OpSet:
    @op_set(name=name, emits=emits, values=FINITE)
    @grid("windows", shape=[SEQUENCE, (None, 7, 17)], width=[2, 5], stride=[1, 3], padding=PADDINGS)
    @grid("modes", shape=[(1, 9, 17)], width=[3], stride=[2], padding=SAME, modes=KERNEL_MODES)
    @grid(
        "ranges",
        shape=[(2, 11, 17)],
        width=[7],
        stride=[1],
        padding=SAME,
        calibration=["one_sided"],
        modes="int8_io",
    )
    def build(t: Tensors, shape, width, stride, padding):
        return getattr(tf.nn, name)(t.input("x", shape, domain=SUMMANDS), width, stride, padding)

    return build


pools = [pool1d("avg_pool1d", POOLS["AVG"]), pool1d("max_pool1d", POOLS["MAX"])]


@op_set(emits=lambda kind: POOLS[kind], values=FINITE)
@grid(kind=list(POOLS), dilation=[(2,), (3,), (2, 3), (1, 2)])
@grid(kind=list(POOLS), dilation=[(2, 3)], modes=KERNEL_MODES)
def pool(t: Tensors, kind, dilation):
    """Dilated pools, which no builtin has."""
    rank = len(dilation)
    x = t.input("x", (1, *(9, 8)[:rank], 3), domain=SUMMANDS)
    return tf.nn.pool(x, (3, 2)[:rank], kind, padding="VALID", dilations=dilation)


@op_set(emits="DEPTHWISE_CONV_2D")
@grid(dilation=[(2, 2), (1, 3), (3, 2)], padding=PADDINGS)
def with_space_to_batch(t: Tensors, dilation, padding):
    w = t.constant("w", (3, 2, 3, 2), domain=WEIGHTS)

    def convolve(x, _, padding):
        return tf.nn.depthwise_conv2d(x, w, (1, 1, 1, 1), padding)

    x = t.input("x", (2, *IMAGE[1:]), domain=FACTORS)
    return tf.nn.with_space_to_batch(x, dilation, padding, convolve, w.shape)


@op_set(emits="ADD")
@grid(
    shape=[(3, 17), (2, 5, 7), (2, 3, 4, 5), (1, 3, 2, 4, 5)],
    layout=["NHWC", "NCHW"],
    bias=KINDS,
    where=lambda shape, layout: layout == "NHWC" or len(shape) > 2,
)
def bias_add(t: Tensors, shape, layout, bias):
    b = t.operand("b", (shape[1 if layout == "NCHW" else -1],), bias, domain=SUMMANDS)
    return tf.nn.bias_add(t.input("x", shape, domain=SUMMANDS), b, layout)


EPSILON = 1e-3
MODERATE = Domain(terms=64, factors=3)
NORMALIZED = [((2, 3, 17), (17,)), ((2, 5, 3, 4), (5, 1, 1)), ((None, 17), ())]
AFFINE = ["both", "scale", "offset", "neither"]
WITH_FP16 = [*KERNEL_MODES, "fp16"]


def _statistics(t: Tensors, shape, kind):
    mean = t.operand("mean", shape, kind, domain=MODERATE)
    return mean, t.operand("variance", shape, kind, domain=Domain(low=0, factors=2, finite=True))


@op_set(emits=["MUL", "ADD"])
@grid(shapes=NORMALIZED, statistics=KINDS, affine=AFFINE)
@grid(shapes=[((4, 17), (17,))], statistics=["constant"], affine=["both"], modes=WITH_FP16)
def batch_normalization(t: Tensors, shapes, statistics, affine):
    x = t.input("x", shapes[0], domain=MODERATE)
    offset, scale = (
        t.operand(name, shapes[1], statistics, domain=MODERATE)
        if affine in (name, "both")
        else None
        for name in ("offset", "scale")
    )
    moments = _statistics(t, shapes[1], statistics)
    return tf.nn.batch_normalization(x, *moments, offset, scale, EPSILON)


@op_set(emits=["MUL", "ADD"])
@grid(statistics=KINDS, scaled=[False, True])
def batch_norm_with_global_normalization(t: Tensors, statistics, scaled):
    x = t.input("x", (1, 2, 3, 17), domain=MODERATE)
    offset = t.operand("offset", (17,), statistics, domain=MODERATE)
    scale = t.operand("scale", (17,), statistics, domain=MODERATE) if scaled else None
    moments = _statistics(t, (17,), statistics)
    return tf.nn.batch_norm_with_global_normalization(x, *moments, offset, scale, EPSILON, scaled)
