"""Graphs around a convolution that the converter must recognize, and sparse weights."""

import numpy as np
import tensorflow as tf

from opgrid import ALL_MODES, Domain, Tensors, grid, op_set
from opgrid.ops.common import BOTH, FACTORS, FAR, KINDS, PADDINGS, RUNTIME, OpSet
from opgrid.ops.modes import FINITE, INTEGER_KERNELS, KERNEL_MODES, QUANTIZED, RANDOM
from opgrid.ops.weights import finish, weights

IMAGE = (1, 7, 8, 3)
KERNELS = [(1, 1), (2, 3)]
DYNAMIC = [(None, 7, 8, 3), (1, None, None, 3)]
LINE = (1, 11, 3)
LINES = (2, 11, 3)
WITH_CAUSAL = [*PADDINGS, "causal"]
ONE_SIDED = ["one_sided"]


@op_set(emits="CONV_2D", modes=KERNEL_MODES, values=FINITE)
@grid("windows", depth=[3], kernel=KERNELS, stride=[1, 2], add=["bias_add", "add", "twice"])
@grid("modes", depth=[33], modes=ALL_MODES)
@grid("runtime filter", depth=[1, 3], kernel=KERNELS, add=["add"], operands=RUNTIME, modes="float")
def conv_bias_relu6(
    t: Tensors, depth, kernel=(2, 3), stride=1, add="bias_add", operands="constant"
):
    x = t.input("x", (2, 4, 5, depth), domain=FACTORS)
    y = tf.nn.conv2d(x, weights(t, (*kernel, depth, 9), operands), stride, "SAME")
    bias = t.operand("offset", (9,), operands, domain=FACTORS)
    y = y + bias if add == "add" else tf.nn.bias_add(y, bias)
    return finish(t, y, add == "twice", "relu6")


def sharing(name: str, depths: list[int], modes: list[str]) -> OpSet:
    @op_set(name=name, emits="CONV_2D", modes=KERNEL_MODES, values=FINITE)
    @grid("scaled uses", depth=depths, scaled=["neither", "first", "both"], padding=PADDINGS)
    @grid("modes", depth=depths[-1:], scaled=["neither", "first"], modes=modes)
    @grid("scaled sum", depth=depths[-1:], scaled=["sum"], modes="float")
    @grid("scales", depth=depths[-1:], scaled=["both"], octaves=FAR, modes="float", values="random")
    def build(t: Tensors, depth, scaled, padding="SAME"):
        """Folding a factor into one use of a filter must leave the other use alone."""
        x, other = (t.input(name, (2, 3, 5, depth), domain=FACTORS) for name in ("x", "other"))
        w = weights(t, (2, 3, depth, 11))
        first, second = (tf.nn.conv2d(each, w, 1, padding) for each in (x, other))
        if scaled in ("first", "both"):
            first *= t.constant("a", (11,))
        if scaled == "both":
            second *= t.constant("b", (11,))
        total = first + second
        return total * t.constant("a", (11,)) if scaled == "sum" else total

    return build


conv_with_shared_weights = sharing("conv_with_shared_weights", [3, 17], ["fp16", "dynamic"])
# With one input channel, a convolution may become a depthwise one.
conv_to_depthwiseconv = sharing("conv_to_depthwiseconv_with_shared_weights", [1], ["fp16"])


@op_set(emits="CONV_2D", values=FINITE)
@grid(shape=[(1, 4, 5, 3), (2, 3, 2, 17)], after=["assert", "no_op", "unused"], filter=KINDS)
def control_dep(t: Tensors, shape, after, filter):
    x = t.input("x", shape, domain=FACTORS)
    earlier = {
        "assert": lambda: tf.debugging.assert_greater_equal(tf.abs(x), 0.0),
        "no_op": tf.no_op,
        "unused": lambda: tf.negative(x),
    }[after]()
    with tf.control_dependencies([earlier]):
        return tf.nn.conv2d(x, weights(t, (2, 3, shape[-1], 5), filter), 1, "SAME")


@op_set(emits=lambda depthwise: "DEPTHWISE_CONV_2D" if depthwise else "CONV_2D", values=FINITE)
@grid(
    "windows",
    shape=[IMAGE, (2, 9, 7, 2)],
    kernel=[(2, 2), (3, 2), (1, 3)],
    dilation=[(2, 2), (3, 1), (2, 3)],
    padding=PADDINGS,
    values=RANDOM,
)
@grid("bias", shape=[IMAGE], padding=PADDINGS, filter=KINDS, depthwise=BOTH, bias=[True])
@grid("dynamic shapes", shape=DYNAMIC, kernel=[(1, 2)], dilation=[(2, 1)])
@grid("modes", shape=[IMAGE], padding=PADDINGS, depthwise=BOTH, modes=INTEGER_KERNELS)
@grid("explicit padding", shape=[IMAGE], padding=["before", "after", "uneven"], depthwise=BOTH)
def identify_dilated_conv(
    t: Tensors,
    shape,
    kernel=(3, 2),
    dilation=(2, 3),
    padding="SAME",
    filter="constant",
    depthwise=False,
    bias=False,
):
    """A convolution between SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND is a dilated one."""
    x = t.input("x", shape, domain=FACTORS)
    w = weights(t, (*kernel, shape[-1], 3), filter)

    def convolve(x: tf.Tensor, *_):
        return (tf.nn.depthwise_conv2d if depthwise else tf.nn.conv2d)(x, w, [1] * 4, "VALID")

    if padding in PADDINGS:
        y = tf.nn.with_space_to_batch(x, dilation, padding, convolve, filter_shape=w.shape)
        return finish(t, y, bias)
    # As much padding as SAME has, but elsewhere.
    sides = {"before": [(4, 0), (3, 0)], "after": [(0, 4), (0, 3)], "uneven": [(1, 3), (2, 1)]}
    pads, crops = tf.required_space_to_batch_paddings(shape[1:3], dilation, sides[padding])
    pads, crops = tf.get_static_value(pads), tf.get_static_value(crops)
    return tf.batch_to_space(convolve(tf.space_to_batch(x, dilation, pads)), dilation, crops)


@op_set(emits="CONV_2D", values=FINITE)
@grid("windows", shape=[LINE, (2, 12, 17)], width=[1, 2, 3], dilation=[1, 2, 3], padding=PADDINGS)
@grid("strides", shape=[LINE], stride=[2, 3], dilation=[1], padding=PADDINGS, modes=KERNEL_MODES)
@grid("bias", shape=[LINES], dilation=[2, 4], padding=WITH_CAUSAL, bias=[True], modes=KERNEL_MODES)
@grid(
    "ranges",
    shape=[LINES],
    dilation=[2],
    padding=["causal"],
    calibration=ONE_SIDED,
    modes=INTEGER_KERNELS,
)
@grid("dynamic shapes", shape=[(None, 11, 3), (1, None, 3)], dilation=[2])
@grid("runtime filter", shape=[LINE], dilation=[1, 2], filter=RUNTIME)
def identify_dilated_conv1d(
    t: Tensors, shape, dilation, width=3, stride=1, padding="SAME", bias=False, filter="constant"
):
    x = t.input("x", shape, domain=FACTORS)
    if padding == "causal":
        x, padding = tf.pad(x, [(0, 0), ((width - 1) * dilation, 0), (0, 0)]), "VALID"
    w = weights(t, (width, shape[-1], 5), filter)
    return finish(t, tf.nn.convolution(x, w, stride, padding, dilations=dilation), bias)


def pruned(block: int, axis: int) -> Domain:
    """Nine in ten runs of `block` weights along the axis are zero."""

    def draw(rng, shape):
        runs = [size // block if i == axis else size for i, size in enumerate(shape)]
        kept = rng.permutation(np.prod(runs)).reshape(runs) % 10 == 0
        return rng.uniform(-1, 1, shape) * kept.repeat(block, axis)

    return Domain(draw=draw)


SPARSE = {
    "conv": ((2, 3), lambda x, w: tf.nn.conv2d(x, w, 1, "SAME")),
    "pointwise": ((1, 1), lambda x, w: tf.nn.conv2d(x, w, 1, "SAME")),
    "depthwise": ((2, 3), lambda x, w: tf.nn.depthwise_conv2d(x, w, [1] * 4, "SAME")),
    "matmul": ((), tf.matmul),
}
BLOCKS = [4, 16]
SIZES = [(32, 17), (64, 33)]
DEEP = (64, 17)
WIDE = (64, 20)


@op_set(emits=lambda layer: "FULLY_CONNECTED" if layer == "matmul" else "DENSIFY", values=FINITE)
@grid("layers", layer=list(SPARSE), size=[(17, 5), (32, 3), (48, 4)])
@grid("blocks", layer=["matmul"], size=SIZES, block=BLOCKS, activation=["none", "relu1"])
@grid("modes", layer=list(SPARSE), size=[DEEP], quantized=[True], modes=["fp16", *QUANTIZED])
@grid("block modes", layer=["matmul"], size=[WIDE], block=BLOCKS, quantized=[True], modes=QUANTIZED)
@grid(
    "ranges", layer=["conv"], size=[DEEP], quantized=[True], calibration=ONE_SIDED, modes="int8_io"
)
def sparse_weights(t: Tensors, layer, size, block=1, activation="none", quantized=False):
    """Pruned weights. FULLY_CONNECTED reads some sparse formats; all else goes through DENSIFY."""
    optimize = tf.lite.Optimize
    t.configure(optimizations=[optimize.EXPERIMENTAL_SPARSITY, *[optimize.DEFAULT] * quantized])
    kernel, function = SPARSE[layer]
    x = t.input("x", (2, 2, 3, size[0]) if kernel else (5, size[0]), domain=FACTORS)
    w = t.constant("w", (*kernel, *size), domain=pruned(block, len(kernel)))
    return finish(t, function(x, w), activation=activation)
