"""Operators before and after a convolution or a matrix product, which the converter may fold in.

Widths equal depths here, so that a constant along the wrong axis still fits the bias.
"""

import tensorflow as tf

from opgrid import Domain, Tensors, grid, op_set
from opgrid.ops.common import FACTORS, FAR, KINDS, Function
from opgrid.ops.graphs import ACTIVATIONS
from opgrid.ops.layers.batch_norm import statistics
from opgrid.ops.modes import FINITE, INTEGER_KERNELS, KERNEL_MODES, RANDOM
from opgrid.ops.weights import finish, weights

N = 7
# The input's shape, the weights' shape, the function and its builtin.
LAYERS: dict[str, tuple[tuple[int, ...], tuple[int, ...], Function, str]] = {
    "conv": ((1, 2, N, N), (2, 3, N, N), lambda x, w: tf.nn.conv2d(x, w, 1, "SAME"), "CONV_2D"),
    "depthwise": (
        (1, 2, N, N),
        (2, 3, N, 1),
        lambda x, w: tf.nn.depthwise_conv2d(x, w, [1] * 4, "SAME"),
        "DEPTHWISE_CONV_2D",
    ),
    "transposed": (
        (1, 1, N, N),
        (2, 3, N, N),
        lambda x, w: tf.nn.conv2d_transpose(x, w, (1, 2, N, N), (2, 1), "SAME"),
        "TRANSPOSE_CONV",
    ),
    "matmul": ((N, N), (N, N), tf.matmul, "FULLY_CONNECTED"),
    "matmul3d": ((2, N, N), (N, N), tf.matmul, "FULLY_CONNECTED"),
    "batched": ((2, N, N), (2, N, N), tf.matmul, "BATCH_MATMUL"),
}
MAIN = ["conv", "matmul"]
CONVOLUTIONS = ["conv", "depthwise", "transposed"]


def builtin(layer):
    return LAYERS[layer][3]


def data(t: Tensors, layer: str, copies: int = 1):
    batch, *rest = LAYERS[layer][0]
    return t.input("x", (copies * batch, *rest), domain=FACTORS)


def apply(t: Tensors, layer: str, x, filter="constant", bias=True, activation="none"):
    _, shape, function, _ = LAYERS[layer]
    return finish(t, function(x, weights(t, shape, filter)), bias, activation)


BINARY: dict[str, Function] = {
    "add": lambda x, c: x + c,
    "sub": lambda x, c: x - c,
    "sub_from": lambda x, c: c - x,
    "mul": lambda x, c: c * x,
    "div": lambda x, c: x / c,
}
OPERANDS = [(), (1,), (N,), (1, 1, 1, N), (N, 1), (N, N)]
LARGER = (3, 1, 1, N)  # broadcasts the layer's own tensor
VALUES = {
    "random": Domain(low=-1e4, high=1e4, nonzero=True, finite=True),
    "negative": Domain(typical=(-4, -0.25)),
    "zeros": Domain(draw=lambda rng, shape: 0),
    "ones": Domain(draw=lambda rng, shape: 1),
    "tiny": Domain(typical=(1e-9, 1e-8)),
    "huge": Domain(typical=(1e8, 1e9)),
}
ADD_MUL = ["add", "mul"]
ALL = list(LAYERS)
BIASED = [*CONVOLUTIONS, "matmul"]
OTHER_OPS = ["sub", "sub_from", "div"]
VECTORS = [(1,), (N,)]
PLAIN = [*MAIN, "depthwise"]
SINGLES = [(), (1,), (1, 1)]
SHAPES = grid("broadcasts", layer=ALL, op=ADD_MUL, operand=OPERANDS, values=RANDOM)
OPS = grid("operators", layer=ALL, op=OTHER_OPS, operand=[(), (N,)], values=RANDOM)
UNBIASED = grid("no bias", layer=PLAIN, op=list(BINARY), operand=VECTORS, bias=[False])
SPECIAL = grid(
    "special constants",
    layer=MAIN,
    op=["add", "sub_from", "mul", "div"],
    value=["random", "zeros", "ones", "tiny", "huge"],
    operand=[(N,), LARGER],
    # A division by zero overflows the layer's sums, which then have no right answer.
    where=lambda op, value, operand: (
        (op, value) != ("div", "zeros") and (operand == (N,) or value not in ("tiny", "huge"))
    ),
    values=RANDOM,
)
# Without a bias, results are as tiny or as huge as the input.
SCALED = grid(
    "scales", layer=MAIN, op=["mul"], kind=KINDS, bias=[False], octaves=FAR, values=RANDOM
)
RUNTIME = grid("runtime", layer=MAIN, op=ADD_MUL, filter=KINDS, kind=KINDS, values=RANDOM)
AXES = [(N,), (N, 1)]
# A bias is folded from the weights before they are rounded, and TensorFlow gets them after.
INTEGER = grid(
    "modes", layer=BIASED, op=ADD_MUL, operand=AXES, filter=["lossless"], modes=INTEGER_KERNELS
)


@op_set(emits=builtin, values=FINITE)
@SHAPES
@OPS
@UNBIASED
@SPECIAL
@RUNTIME
@INTEGER
@SCALED
@grid("zero divisor", layer=MAIN, op=["div"], value=["zeros"], operand=[LARGER], values=RANDOM)
@grid("relu between", layer=MAIN, op=ADD_MUL, value=["negative"], between=["relu", "relu6"])
@grid("activations", layer=ALL, op=ADD_MUL, activation=["relu6"])
def fuse_binary_after(
    t: Tensors,
    layer,
    op,
    operand=(N,),
    value="random",
    kind="constant",
    filter="constant",
    bias=True,
    between="none",
    activation="none",
):
    y = apply(t, layer, data(t, layer), filter, bias, between)
    c = t.operand("c", operand, kind, domain=VALUES[value])
    return ACTIVATIONS[activation](BINARY[op](y, c))


@op_set(emits=builtin, values=FINITE)
@SHAPES
@OPS
@UNBIASED
@SPECIAL
@RUNTIME
@INTEGER
@SCALED
@grid("relu between", layer=MAIN, op=ADD_MUL, operand=[(), (N,)], between=["relu", "relu1"])
def fuse_binary_before(
    t: Tensors,
    layer,
    op,
    operand=(N,),
    value="random",
    kind="constant",
    filter="constant",
    bias=True,
    between="none",
):
    x = BINARY[op](data(t, layer), t.operand("c", operand, kind, domain=VALUES[value]))
    return apply(t, layer, ACTIVATIONS[between](x), filter, bias)


@op_set(emits="FULLY_CONNECTED", values=RANDOM)
@grid(shape=[(1, 2), (3, 1)], units=[1, 3], op=ADD_MUL, operand=SINGLES, bias=[(), (1,)])
@grid(shape=[(9, 1)], units=[3], op=ADD_MUL, operand=[()], bias=[()], values=FINITE)
def fuse_single_values(t: Tensors, shape, units, op, operand, bias):
    """Dimensions of 1, where a scalar, a vector and a matrix are easily confused."""
    x = BINARY[op](t.input("x", shape, domain=FACTORS), t.constant("c", operand))
    return tf.matmul(x, weights(t, (shape[-1], units))) + t.constant("bias", bias)


@op_set(emits=builtin, modes=KERNEL_MODES, values=FINITE)
@grid("after", layer=BIASED, bias=[False, True], activation=["none", "relu6"])
@grid("before", layer=BIASED, place=["before"], modes="float")
@grid("runtime filter", layer=MAIN, filter=["runtime"], modes="float")
@grid("batches", layer=["conv", "depthwise"], batch=[3], values=RANDOM)
def fuse_batch_norm(
    t: Tensors, layer, place="after", filter="constant", bias=True, activation="none", batch=1
):
    def normalized(x: tf.Tensor):
        return tf.nn.batch_normalization(x, *statistics(t, N), 1e-3)

    x = data(t, layer, batch)
    if place == "before":
        return apply(t, layer, normalized(x), filter, bias, activation)
    return ACTIVATIONS[activation](normalized(apply(t, layer, x, filter, bias)))


# Some equal a fusable activation, and some only look like one.
CLAMPS: dict[str, Function] = ACTIVATIONS | {
    "max_0": lambda x: tf.maximum(x, 0),
    "min_6": lambda x: tf.minimum(x, 6),
    "clip_0_6": lambda x: tf.clip_by_value(x, 0, 6),
    "clip_0_1": lambda x: tf.clip_by_value(x, 0, 1),
    "clip_1_6": lambda x: tf.clip_by_value(x, -1, 6),
    "crossed": lambda x: tf.maximum(tf.minimum(x, -1), 1) + x,
    "leaky": lambda x: tf.maximum(x, 0.25 * x),
    "steep": lambda x: tf.maximum(x, 1.5 * x),
    "negate": tf.negative,
}
RELU_PAIRS = [("relu", "relu6"), ("relu6", "relu"), ("relu1", "relu"), ("relu", "relu1")]
CHAINS = [*RELU_PAIRS, ("relu", "min_6"), ("negate", "relu")]
ALL_CHAINS = [(name,) for name in CLAMPS if name != "none"] + CHAINS
SCALE_FREE = [("leaky",), ("negate", "relu")]
WITH_INT8 = ["float", "int8_io"]


@op_set(emits=builtin, values=FINITE)
@grid("chains", layer=[*MAIN, "batched"], chain=ALL_CHAINS)
@grid("modes", layer=MAIN, chain=CHAINS[:3], modes=INTEGER_KERNELS)
@grid("two outputs", layer=ALL, chain=[("relu6",)], also_before=[True], modes=WITH_INT8)
@grid("scales", layer=MAIN, chain=SCALE_FREE, bias=[False], octaves=FAR, values=RANDOM)
def fuse_activation(t: Tensors, layer, chain, also_before=False, bias=True):
    """Activations after a layer. With `also_before`, the layer's own result is an output too."""
    y = before = apply(t, layer, data(t, layer), bias=bias)
    for name in chain:
        y = CLAMPS[name](y)
    return (y, before) if also_before else y
