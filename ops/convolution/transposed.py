"""Transposed convolutions in two dimensions."""

import tensorflow as tf

from opgrid import ALL_MODES, Tensors, grid, op_set
from opgrid.ops import spaces
from opgrid.ops.common import BOTH, FACTORS, FAR, FUSED, KINDS, PADDINGS, RUNTIME, WEIGHTS
from opgrid.ops.geometry import fits
from opgrid.ops.modes import FINITE, INTEGER_KERNELS, KERNEL_MODES, QUANTIZED, RANDOM, RANGES
from opgrid.ops.weights import OTHER_FLOATS, SPECIAL_WEIGHTS, convertible, finish, weights


def source(t: Tensors, shape, kernel, stride, padding, depth, dtype="float32"):
    """The input that a transposed convolution spreads over `shape`."""
    axes = zip(shape[1:-1], kernel, stride, strict=True)
    sizes = [(n - (1 if padding == "SAME" else width)) // step + 1 for n, width, step in axes]
    return t.input("x", (shape[0], *sizes, depth), dtype, FACTORS)


IMAGE = (1, 5, 6, 7)
PER_TENSOR = ["per_tensor", "int4_per_tensor"]
WITH_FLOAT = ["float", *QUANTIZED]
DEPTHS = [(1, 3, 4, n) for n in (1, 17, 33)]
ODD_SHAPES = [(None, 5, 6, 7), (0, 5, 6, 7)]


@op_set(emits="TRANSPOSE_CONV", modes=KERNEL_MODES)
@grid(
    "windows",
    shape=[(2, 7, 6, 3), (1, 4, 9, 5)],
    kernel=[(1, 1), (2, 2), (3, 3), (5, 2)],
    stride=[(1, 1), (2, 2), (3, 1)],
    padding=PADDINGS,
    where=fits,
    values=RANDOM,
)
@grid("depths", shape=DEPTHS, depth=[1, 17, 67], bias=[False], values=FINITE)
@grid("modes", shape=[IMAGE], depth=[17], padding=PADDINGS, modes=ALL_MODES)
@grid("activations", shape=[IMAGE], depth=[17], activation=FUSED, bias=BOTH, modes=WITH_FLOAT)
@grid("storage", shape=[IMAGE], depth=[17], filter=PER_TENSOR, modes=QUANTIZED, where=convertible)
@grid("int32 bias", shape=[IMAGE], filter=["int32_bias"], modes="16x8")
@grid("runtime filter", shape=[IMAGE], filter=RUNTIME, padding=PADDINGS, bias=BOTH, modes="float")
@grid("special weights", shape=[IMAGE], filter=SPECIAL_WEIGHTS)
@grid("ranges", shape=[IMAGE], calibration=RANGES, modes=INTEGER_KERNELS)
@grid("dtypes", shape=[IMAGE], dtype=OTHER_FLOATS, values=RANDOM)
@grid("pointwise filter", shape=[IMAGE], kernel=[(1, 1)], filter=RUNTIME, modes="float")
@grid("after conv", shape=[(2, 7, 6, 3)], padding=PADDINGS, after_conv=[True], values=RANDOM)
@grid(
    "scales",
    shape=[IMAGE],
    bias=[False],
    activation=["none", "relu"],
    octaves=FAR,
    modes="float",
    values="random",
)
@spaces.TRANSPOSED
def transpose_conv(
    t: Tensors,
    shape,
    kernel=(3, 3),
    stride=(2, 2),
    padding="SAME",
    depth=4,
    filter="constant",
    bias=True,
    activation="none",
    dtype="float32",
    after_conv=False,
):
    """Transposed convolution. `shape` is the output's, and `depth` the input's."""
    if after_conv:
        down = t.constant("down", (*kernel, shape[-1], depth), domain=WEIGHTS)
        x = tf.nn.conv2d(t.input("x", shape), down, stride, padding)
    else:
        x = source(t, shape, kernel, stride, padding, depth, dtype)
    w = weights(t, (*kernel, shape[-1], depth), filter, dtype)
    return finish(t, tf.nn.conv2d_transpose(x, w, shape, stride, padding), bias, activation)


@op_set(emits="TRANSPOSE_CONV", values=FINITE)
@grid(
    "windows",
    shape=[(2, 5, 8, 3)],
    kernel=[(1, 2), (4, 3)],
    stride=[(1, 1), (2, 3)],
    padding=PADDINGS,
    filter=KINDS,
    output_shape=KINDS,
)
@grid("modes", shape=[IMAGE], padding=PADDINGS, output_shape=RUNTIME, modes=INTEGER_KERNELS)
@grid("odd shapes", shape=ODD_SHAPES, output_shape=["computed"], modes=KERNEL_MODES)
@grid("pointwise filter", shape=[IMAGE], kernel=[(1, 1)], filter=RUNTIME, output_shape=["constant"])
def conv2d_transpose(
    t: Tensors, shape, output_shape, kernel=(2, 3), stride=(2, 1), padding="SAME", filter="constant"
):
    """The output's shape is an operand, which may be known only at run time."""
    x = source(t, shape, kernel, stride, padding, 5)
    if output_shape == "computed":
        size = tf.stack([tf.shape(x)[0], *shape[1:]])
    else:
        size = t.given("size", shape, output_shape)
    w = weights(t, (*kernel, shape[-1], 5), filter)
    return tf.nn.conv2d_transpose(x, w, size, stride, padding)
