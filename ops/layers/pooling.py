"""Pooling."""

from dataclasses import replace

import tensorflow as tf

from opgrid import Domain, Tensors, grid, op_set
from opgrid.ops import spaces
from opgrid.ops.common import FACTORS, FAR, FUSED, PADDINGS, SUMMANDS, Function, OpSet, by_direct
from opgrid.ops.geometry import fits, window_options
from opgrid.ops.graphs import ACTIVATIONS
from opgrid.ops.modes import (
    FINITE,
    INTEGER_KERNELS,
    KERNEL_MODES,
    RANDOM,
    RANGES,
    SIDES,
    WEIGHTLESS,
)
from opgrid.ops.weights import OTHER_FLOATS

IMAGE = (1, 5, 6, 3)
WINDOWS = grid(
    "more windows",
    shape=[(2, 7, 6, 5), (1, 4, 9, 17)],
    window=[(1, 1), (1, 4), (3, 3), (5, 2)],
    stride=[(1, 1), (2, 2), (3, 1)],
    padding=PADDINGS,
    where=lambda shape, window, stride, padding: (
        fits(shape, window, padding) and (window, stride) != ((1, 1), (1, 1))
    ),
    values=RANDOM,
)
DEPTHS = [(1, 3, 4, depth) for depth in (1, 16, 33, 67, 259)]
ODD_SHAPES = [(0, 5, 6, 3), (1, None, None, 3), (1, 1, 1, 3)]
IMAGES = [IMAGE, (2, 4, 5, 17)]
STRIDES = [(1, 1), (2, 3)]
SIZES = [(2, 2), (3, 2), (1, 4)]
LONG = (2, 4, 5, 67)
LARGE = (1, 23, 29, 3)


def pool(
    name: str,
    function: Function,
    emits: str,
    domain: Domain,
    clamped: tuple[float, float],
    dtypes: list[str],
) -> OpSet:
    """Inputs in the range `clamped` give outputs past both ends of every activation."""

    @op_set(name=name, emits=emits, modes=KERNEL_MODES)
    @grid("windows", shape=[IMAGE], window=[(2, 2), (3, 2)], stride=STRIDES, padding=PADDINGS)
    @WINDOWS
    @grid("modes", shape=[(2, 3, 3, 17), (None, 3, 3, 2)], window=[(3, 3)], modes=WEIGHTLESS)
    @grid("activations", shape=IMAGES, activation=FUSED)
    @grid("shapes", shape=DEPTHS + ODD_SHAPES)
    @grid("window past image", shape=[(1, 3, 4, 17)], window=[(4, 7)], stride=[(1, 1)])
    @grid("ranges", shape=[IMAGE], calibration=RANGES, modes=INTEGER_KERNELS)
    # So many values of one sign outgrow a 16-bit accumulator.
    @grid("long sums", shape=[LARGE], window=[(23, 29)], padding=["VALID"], calibration=SIDES)
    @grid("dtypes", shape=[IMAGE], dtype=dtypes, values=RANDOM)
    @spaces.POOL
    def build(
        t: Tensors,
        shape,
        window=(2, 2),
        stride=(2, 2),
        padding="SAME",
        activation="none",
        dtype="float32",
    ):
        values = domain if activation == "none" else replace(domain, typical=clamped)
        y = function(t.input("x", shape, dtype, values), window, stride, padding)
        return ACTIVATIONS[activation](y)

    return build


avg_pool = pool("avg_pool", tf.nn.avg_pool2d, "AVERAGE_POOL_2D", SUMMANDS, (-16, 16), OTHER_FLOATS)
max_pool = pool(
    "max_pool", tf.nn.max_pool2d, "MAX_POOL_2D", Domain(), (-16, 9), ["float16", "int8", "uint8"]
)


@op_set(
    emits=lambda direct: "L2_POOL_2D" if direct else ("SQUARE", "AVERAGE_POOL_2D", "SQRT"),
    source=by_direct,
)
@WINDOWS
@grid("windows", shape=IMAGES, window=SIZES, stride=STRIDES, padding=PADDINGS, direct=[True])
@grid("depths", shape=DEPTHS, direct=[False, True])
@grid("activations", shape=[(2, 4, 5, 17)], activation=FUSED, direct=[True])
@grid("modes", shape=[IMAGE], modes=INTEGER_KERNELS, values=FINITE)
@grid("int8", shape=[LONG], window=[(1, 2)], stride=[(1, 1)], modes="int8_io", values="random")
@grid("scales", shape=[IMAGE], direct=[False, True], octaves=FAR, modes="float", values="random")
def l2_pool(
    t, shape, window=(2, 2), stride=(2, 2), padding="SAME", activation="none", direct=False
):
    """L2 pooling, as the converter's three operators and as the builtin written directly."""
    size = 2 if activation == "relu1" else 10
    x = t.input("x", shape, domain=replace(FACTORS, typical=(-size, size)))
    if direct:
        options = window_options(stride, padding, activation)
        return t.op("L2_POOL_2D", x, filter_height=window[0], filter_width=window[1], **options)
    return ACTIVATIONS[activation](tf.sqrt(tf.nn.avg_pool2d(tf.square(x), window, stride, padding)))
