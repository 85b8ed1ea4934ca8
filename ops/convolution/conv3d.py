"""Convolutions in three dimensions, plain and transposed."""

import tensorflow as tf

from opgrid import grid, op_set
from opgrid.ops.common import FACTORS, FUSED, INDEX_TYPES, KINDS, PADDINGS, WEIGHTS, by_direct
from opgrid.ops.geometry import fits, window_options
from opgrid.ops.graphs import ACTIVATIONS
from opgrid.ops.modes import FINITE, INTEGER_KERNELS, RANDOM
from opgrid.ops.weights import OTHER_FLOATS
from .transposed import source

VOLUME = (1, 3, 4, 5, 3)
ONES = (1, 1, 1)
UNEVEN = [(2, 1, 2)]


def agreed(shape, kernel, stride, padding):
    """Drops SAME windows that leave two inputs unread: TensorFlow's CPU kernel misplaces them."""
    unread = ((n - 1) % step + 1 - w for n, w, step in zip(shape[1:], kernel, stride, strict=False))
    return max(unread) < 2 if padding == "SAME" else fits(shape, kernel, padding)


WINDOWS = grid(
    "windows",
    shape=[VOLUME, (2, 4, 3, 2, 2)],
    kernel=[ONES, (3, 3, 3), (1, 2, 3), (3, 1, 2)],
    stride=[ONES, (2, 2, 2), (1, 2, 3), (3, 1, 2)],
    padding=PADDINGS,
    where=agreed,
    values=RANDOM,
)
# Written directly: TensorFlow cannot dilate on a CPU, and the converter fuses no activation here.
DILATED = grid(
    "dilations",
    shape=[(1, 5, 4, 6, 2)],
    dilation=[(2, 1, 1), (1, 3, 1), (3, 1, 2)],
    stride=[ONES, (1, 2, 2)],
    padding=PADDINGS,
    direct=[True],
    values=FINITE,
)
ACTIVATED = grid("activations", shape=[VOLUME], activation=["none", *FUSED], direct=[False, True])
DEPTHS = grid("depths", shape=[(1, 2, 2, 3, n) for n in (1, 17, 33)], depth=[1, 17], filter=KINDS)
TYPES = grid("dtypes", shape=[VOLUME], dtype=OTHER_FLOATS, values=RANDOM)
MODES = grid("modes", shape=[VOLUME], depth=[33], modes=["fp16", *INTEGER_KERNELS], values=RANDOM)


@op_set(emits="CONV_3D", source=by_direct)
@WINDOWS
@DILATED
@ACTIVATED
@DEPTHS
@TYPES
@MODES
@grid("odd shapes", shape=[(None, 3, 4, 5, 3), (0, 3, 4, 5, 3)])
def conv3d(
    t,
    shape,
    kernel=(2, 2, 3),
    stride=ONES,
    dilation=ONES,
    padding="SAME",
    depth=5,
    filter="constant",
    activation="none",
    direct=False,
    dtype="float32",
):
    """3-D convolution. `shape` is the input's, and `depth` the output's."""
    x = t.input("x", shape, dtype, FACTORS)
    w = t.operand("w", (*kernel, shape[-1], depth), filter, dtype, WEIGHTS)
    bias = t.constant("bias", (depth,), dtype)
    if direct:
        return t.op("CONV_3D", x, w, bias, **window_options(stride, padding, activation, dilation))
    return ACTIVATIONS[activation](tf.nn.conv3d(x, w, [1, *stride, 1], padding) + bias)


@op_set(emits="CONV_3D_TRANSPOSE", source=by_direct)
@WINDOWS
@DILATED
@ACTIVATED
@DEPTHS
@TYPES
@MODES
@grid("output shape", shape=[VOLUME], output_shape=KINDS, shape_dtype=INDEX_TYPES, stride=UNEVEN)
def conv3d_transpose(
    t,
    shape,
    kernel=(2, 2, 3),
    stride=ONES,
    dilation=ONES,
    padding="SAME",
    depth=5,
    filter="constant",
    activation="none",
    direct=False,
    dtype="float32",
    output_shape="constant",
    shape_dtype="int32",
):
    """Transposed 3-D convolution. `shape` is the output's, and `depth` the input's."""
    reach = [(width - 1) * gap + 1 for width, gap in zip(kernel, dilation, strict=True)]
    x = source(t, shape, reach, stride, padding, depth, dtype)
    w = t.operand("w", (*kernel, shape[-1], depth), filter, dtype, WEIGHTS)
    size = t.given("size", shape, output_shape, shape_dtype)
    bias = t.constant("bias", shape[-1:], dtype)
    if direct:
        window = window_options(stride, padding, activation, dilation)
        return t.op("CONV_3D_TRANSPOSE", size, w, x, bias, **window)
    return ACTIVATIONS[activation](tf.nn.conv3d_transpose(x, w, size, stride, padding) + bias)
