"""Convolutions in two dimensions: plain, grouped and depthwise."""

import tensorflow as tf

from opgrid import ALL_MODES, Tensors, grid, op_set
from opgrid.ops import spaces
from opgrid.ops.common import BOTH, FACTORS, FUSED, KINDS, PADDINGS, RUNTIME, OpSet
from opgrid.ops.geometry import plain_window
from opgrid.ops.modes import FINITE, INTEGER_KERNELS, KERNEL_MODES, QUANTIZED, RANDOM, RANGES
from opgrid.ops.weights import OTHER_FLOATS, SPECIAL_WEIGHTS, convertible, finish, weights

IMAGE = (1, 5, 6, 3)
DEEP = (1, 3, 4, 17)  # gives 1,024 weights, below which the dynamic mode changes nothing
# Even and odd sizes each way, so that SAME pads both symmetrically and asymmetrically.
IMAGES = [(2, 7, 6, 2), (1, 4, 9, 5)]
ODD_SHAPES = [(0, 5, 6, 3), (1, None, None, 3), (1, 1, 1, 3), (3, 1, 17, 2)]
STORAGE = ["constant", "per_tensor", "int4", "int4_per_tensor"]


def strided_or_dilated(stride, dilation):
    return stride == (1, 1) or dilation == (1, 1)


WINDOWS = grid(
    "windows",
    shape=[IMAGE],
    kernel=[(1, 1), (3, 3), (2, 3)],
    stride=[(1, 1), (2, 2), (1, 3)],
    dilation=[(1, 1), (2, 1)],
    padding=PADDINGS,
    where=strided_or_dilated,
)
MORE_WINDOWS = grid(
    "more windows",
    shape=IMAGES,
    kernel=[(1, 4), (2, 2), (3, 3), (5, 2)],
    stride=[(1, 1), (2, 2), (3, 1)],
    dilation=[(1, 1), (2, 2), (1, 3)],
    padding=PADDINGS,
    where=plain_window,
    values=RANDOM,
)
DEPTHS = grid(
    "depths",
    shape=[(1, 3, 4, depth) for depth in (1, 8, 33, 67)],
    channels=[1, 16, 33],
    kernel=[(1, 1), (2, 3)],
    bias=[False],
    values=FINITE,
)
# Laying out such a filter takes a RESHAPE, not a TRANSPOSE.
POINT_FILTER = grid(
    "pointwise filter", shape=[(1, 3, 4, 1)], kernel=[(1, 1)], filter=RUNTIME, modes="float"
)
EXPLICIT = [((1, 0), (0, 2)), ((1, 1), (1, 1)), ((3, 4), (0, 0))]
SMALL = [(1, 2, 3, 33)]
STRIDES = [(1, 1), (2, 3)]
ACTIVATIONS = ["none", *FUSED]
ALL_VALUES = [*FINITE, "nonfinite"]


@op_set(emits="CONV_2D", modes=KERNEL_MODES)
@WINDOWS
@MORE_WINDOWS
@DEPTHS
@grid("modes", shape=[DEEP, (None, 3, 4, 17)], padding=PADDINGS, modes=ALL_MODES)
@grid("runtime filter", shape=[IMAGE], filter=RUNTIME, padding=PADDINGS)
@grid("strided runtime", shape=IMAGES, filter=RUNTIME, stride=STRIDES, bias=BOTH, modes="float")
@POINT_FILTER
@grid("activations", shape=[IMAGE], activation=FUSED)
@grid("ranges", shape=[IMAGE], calibration=RANGES, modes=INTEGER_KERNELS)
@grid("explicit padding", shape=[IMAGE], stride=STRIDES, padding=EXPLICIT, values=RANDOM)
@grid("zero point", shape=[IMAGE], padding=EXPLICIT[:1], calibration=["one_sided"], values=RANDOM)
@grid("dilated strides", shape=[(1, 8, 9, 3)], stride=[(2, 3)], dilation=[(3, 2)], padding=PADDINGS)
@grid("storage", shape=[DEEP], filter=STORAGE, bias=BOTH, modes=QUANTIZED, where=convertible)
@grid("hybrid", shape=[(2, 4, 3, 17)], dilation=[(1, 2)], filter=STORAGE[:2], modes="dynamic")
@grid("special weights", shape=[DEEP], filter=SPECIAL_WEIGHTS, modes=["float", *QUANTIZED])
@grid("int32 bias", shape=[DEEP], filter=["int32_bias"], padding=PADDINGS, modes="16x8")
@grid("long sums", shape=[(1, 3, 4, 131)], filter=["positive"], calibration=["one_sided"])
@grid("rounding ties", shape=[(1, 16, 16, 8)], channels=[32], modes="int8_io")
@grid("odd shapes", shape=ODD_SHAPES)
@grid("dtypes", shape=[IMAGE], dtype=OTHER_FLOATS, values=RANDOM)
@spaces.CONV
def conv(
    t: Tensors,
    shape,
    kernel=(3, 3),
    stride=(1, 1),
    dilation=(1, 1),
    padding="SAME",
    filter="constant",
    activation="none",
    channels=7,
    bias=True,
    dtype="float32",
):
    x = t.input("x", shape, dtype, FACTORS)
    w = weights(t, (*kernel, shape[-1], channels), filter, dtype)
    padding = padding if padding in PADDINGS else [(0, 0), *padding, (0, 0)]
    return finish(t, tf.nn.conv2d(x, w, stride, padding, dilations=dilation), bias, activation)


def activated(activation: str) -> OpSet:
    @op_set(name=f"conv_{activation}", emits="CONV_2D", modes=KERNEL_MODES, values=RANDOM)
    @grid(
        "windows",
        shape=[(2, 5, 4, 9)],
        kernel=[(1, 1), (3, 3), (2, 4)],
        stride=[(1, 1), (2, 1)],
        dilation=[(1, 1), (2, 1)],
        padding=PADDINGS,
        where=plain_window,
    )
    @grid("storage", shape=SMALL, filter=STORAGE, modes=QUANTIZED, values=FINITE, where=convertible)
    @grid("runtime filter", shape=SMALL, filter=KINDS, modes=["float"], values=ALL_VALUES)
    @grid("modes", shape=[(None, 2, 3, 33)], modes=ALL_MODES)
    @grid("bias", shape=SMALL, bias=[True])
    @POINT_FILTER
    def build(
        t: Tensors,
        shape,
        kernel=(3, 3),
        stride=(1, 1),
        dilation=(1, 1),
        padding="SAME",
        filter="constant",
        bias=False,
    ):
        return conv.build(
            t, shape, kernel, stride, dilation, padding, filter, activation, channels=17, bias=bias
        )

    return build


conv_activations = [activated(activation) for activation in FUSED]


@op_set(emits="CONV_2D", modes=KERNEL_MODES, values=FINITE)
@grid(
    "windows",
    groups=[2, 3],
    depth=[1, 5],
    channels=[1, 4],
    kernel=[(1, 1), (3, 2)],
    stride=[(1, 1), (1, 2)],
    values=RANDOM,
)
@grid("modes", groups=[2], depth=[17], channels=[9], padding=PADDINGS, modes=ALL_MODES)
@grid(
    "storage",
    groups=[2],
    depth=[17],
    channels=[9],
    filter=STORAGE[1:3],
    modes=QUANTIZED,
    where=convertible,
)
@grid("activations", groups=[4], depth=[2], channels=[3], dilation=[(2, 1)], activation=ACTIVATIONS)
@grid("runtime filter", groups=[3, 4], depth=[2], channels=[3], filter=RUNTIME, modes="float")
def grouped_conv(
    t: Tensors,
    groups,
    depth,
    channels,
    kernel=(3, 2),
    stride=(1, 1),
    dilation=(1, 1),
    padding="SAME",
    filter="constant",
    activation="none",
):
    """Grouped convolution: each group maps `depth` channels to `channels`."""
    x = t.input("x", (2, 4, 5, groups * depth), domain=FACTORS)
    w = weights(t, (*kernel, depth, groups * channels), filter)
    return finish(t, tf.nn.conv2d(x, w, stride, padding, dilations=dilation), True, activation)


WIDE = (1, 3, 4, 131)  # gives a depthwise filter 1,024 weights
PER_TENSOR = ["per_tensor", "int4_per_tensor"]
KERNELS = [(3, 3), (2, 3)]
LARGER = [(1, 6, 7, 8), (1, 6, 5, 17)]


@op_set(emits="DEPTHWISE_CONV_2D", modes=KERNEL_MODES)
@grid("windows", shape=[IMAGE], kernel=KERNELS, stride=[1, 2], multiplier=[1, 2], padding=PADDINGS)
@grid("dilations", shape=[IMAGE], dilation=[(2, 1)], padding=PADDINGS)
@grid(
    "more windows",
    shape=IMAGES,
    kernel=[(1, 1), (1, 4), (3, 3), (5, 2)],
    stride=[1, 2, 3],
    dilation=[(1, 1), (2, 3)],
    multiplier=[3],
    padding=PADDINGS,
    where=plain_window,
    values=RANDOM,
)
# Optimized kernels are specialized by depth, multiplier and stride, and for 3x3 and 5x5 filters.
@grid(
    "depths",
    shape=[(1, 4, 5, depth) for depth in (1, 2, 4, 8, 16, 67)],
    multiplier=[1, 2, 8],
    stride=[1, 2],
    bias=[False],
    where=lambda shape, multiplier: shape[-1] * multiplier < 100,
    values=FINITE,
)
@grid("large filter", shape=LARGER, kernel=[(5, 5)], stride=[1, 2], padding=PADDINGS)
@grid("modes", shape=[(1, 3, 3, 33)], multiplier=[4], padding=["VALID"], modes=ALL_MODES)
@grid("runtime filter", shape=[IMAGE], filter=RUNTIME)
@grid(
    "strided runtime", shape=IMAGES, filter=RUNTIME, multiplier=[1, 2], stride=[1, 2], modes="float"
)
@grid("activations", shape=[DEEP], activation=FUSED, stride=[1, 2], multiplier=[1, 2])
@grid("hybrid", shape=[WIDE], activation=ACTIVATIONS, stride=[1, 2], modes="dynamic")
@grid("storage", shape=[WIDE], filter=PER_TENSOR, modes=QUANTIZED, values=RANDOM, where=convertible)
@grid("int32 bias", shape=[DEEP], filter=["int32_bias"], modes="16x8")
@grid("special weights", shape=[DEEP], filter=SPECIAL_WEIGHTS, multiplier=[3])
@grid("ranges", shape=[IMAGE], calibration=RANGES, modes=INTEGER_KERNELS)
@grid("odd shapes", shape=[(None, 5, 6, 3), *ODD_SHAPES])
@grid("dtypes", shape=[IMAGE], dtype=OTHER_FLOATS, values=RANDOM)
@spaces.DEPTHWISE
def depthwiseconv(
    t: Tensors,
    shape,
    kernel=(3, 3),
    stride=1,
    dilation=(1, 1),
    multiplier=1,
    padding="SAME",
    filter="constant",
    activation="none",
    bias=True,
    dtype="float32",
):
    x = t.input("x", shape, dtype, FACTORS)
    w = weights(t, (*kernel, shape[-1], multiplier), filter, dtype)
    y = tf.nn.depthwise_conv2d(x, w, [1, stride, stride, 1], padding, dilations=dilation)
    return finish(t, y, bias, activation)
