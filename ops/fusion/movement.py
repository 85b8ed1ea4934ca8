"""Pads, reshapes and transposes around a convolution or a matrix product."""

import tensorflow as tf

from opgrid import Tensors, grid, op_set
from opgrid.ops.common import FACTORS, FAR, KINDS, PADDINGS, Function
from opgrid.ops.graphs import ACTIVATIONS
from opgrid.ops.modes import FINITE, INTEGER_KERNELS, KERNEL_MODES, RANDOM
from opgrid.ops.weights import finish, weights
from .arithmetic import ADD_MUL, BINARY, MAIN, WITH_INT8, N, apply, builtin, data

WINDOWED: dict[str, Function] = {
    "conv": lambda t, x, *window: tf.nn.conv2d(x, weights(t, (3, 3, x.shape[-1], 5)), *window),
    "depthwise": lambda t, x, *window: tf.nn.depthwise_conv2d(
        x, weights(t, (3, 3, x.shape[-1], 2)), *window
    ),
    "avg_pool": lambda t, x, *window: tf.nn.avg_pool2d(x, 3, *window),
    "max_pool": lambda t, x, *window: tf.nn.max_pool2d(x, 3, *window),
}
# Before and after the height, the width and the depth. SAME pads so for stride 1, and for stride 2.
PADS = [(1, 1, 1, 1, 0, 0), (1, 1, 0, 1, 0, 0), (1, 1, 1, 0, 0, 0), (1, 1, 1, 1, 0, 1)]
CONVS = ["conv", "depthwise"]
RESHAPES = [(-1,), (-1, N), (N, -1), (1, -1, N), (-1, N, 1)]


@op_set(values=RANDOM)
@grid("margins", layer=list(WINDOWED), pads=PADS, stride=[1, 2])
@grid("modes", layer=CONVS, pads=PADS[:2], stride=[2], padding=PADDINGS, modes=KERNEL_MODES)
@grid("fills", layer=["conv", "max_pool"], pads=PADS[:1], fill=["one", "reflect", "symmetric"])
@grid("after", layer=CONVS, pads=PADS[2:], place=["after"])
@grid("edges", layer=list(WINDOWED), pads=PADS[:1], modes=WITH_INT8, values=FINITE)
def fuse_pad(t: Tensors, layer, pads, stride=1, padding="VALID", fill="zero", place="before"):
    def padded(x: tf.Tensor):
        sides = [(0, 0), *zip(pads[::2], pads[1::2], strict=True)]
        if fill in ("zero", "one"):
            return tf.pad(x, sides, constant_values=int(fill == "one"))
        return tf.pad(x, sides, fill)

    x, window = t.input("x", (2, 5, 6, 3), domain=FACTORS), ([1, stride, stride, 1], padding)
    if place == "after":
        return finish(t, padded(WINDOWED[layer](t, x, *window)))
    return WINDOWED[layer](t, padded(x), *window)


@op_set(emits=builtin, values=RANDOM)
@grid("shapes", layer=[*MAIN, "matmul3d"], shape=RESHAPES, op=ADD_MUL, operand=["scalar", "last"])
@grid(
    "activations", layer=MAIN, shape=[(-1,), (1, -1, N)], activation=["relu6"], modes=KERNEL_MODES
)
@grid("edges", layer=MAIN, shape=[(-1, N)], op=ADD_MUL, values=FINITE)
@grid("batches", layer=["conv"], shape=[(-1, N)], batch=[3])
def fuse_reshape_after(
    t: Tensors, layer, shape, op="add", operand="last", activation="none", batch=1
):
    y = tf.reshape(apply(t, layer, data(t, layer, batch), bias=op == "mul"), shape)
    c = t.constant("c", y.shape[-1:] if operand == "last" else ())
    return ACTIVATIONS[activation](BINARY[op](y, c))


@op_set(emits="FULLY_CONNECTED", modes=KERNEL_MODES, values=RANDOM)
@grid(
    shape=[(72,), (2, 3, 12), (2, 3, 4, 3), (None, 3, 12)],
    through=[(-1, 12), (-1, 36), (-1, 3, 12)],
    restore=[False, True],
    where=lambda shape, through, restore, mode: mode == "float" or (restore and len(shape) == 3),
)
@grid(shape=[(2, 3, 14)], through=[(-1, 14)], restore=[False], values=FINITE)
def fuse_reshape_before(t: Tensors, shape, through, restore):
    x = tf.reshape(t.input("x", shape, domain=FACTORS), through)
    y = tf.matmul(x, weights(t, (through[-1], 9)))
    restored = (-1, 1, 9) if through[-1] == 36 else (-1, 3, 9)
    return finish(t, tf.reshape(y, restored) if restore else y)


ORDERS = [(0, 1, 2), (0, 2, 1), (1, 0, 2), (2, 0, 1)]
NCHW = (0, 3, 1, 2)
ORDERS_4D = [NCHW, (0, 1, 3, 2)]


@op_set(values=RANDOM)
@grid("permutations", before=ORDERS, after=ORDERS[:3], second=KINDS, rank=[2, 3])
@grid("transposed weights", second=KINDS, rank=[3], weights_order=ORDERS[1:], adjoint=[False, True])
@grid("modes", before=ORDERS[:2], after=ORDERS[1:2], second=KINDS, rank=[2], modes=INTEGER_KERNELS)
@grid("edges", before=ORDERS[1:2], second=KINDS, rank=[2, 3], modes=WITH_INT8, values=FINITE)
def fuse_transpose_matmul(
    t: Tensors, second, rank, before=ORDERS[0], after=ORDERS[0], weights_order=(), adjoint=False
):
    """Transposes around a matrix product, of equal sizes so that a wrong fold still fits."""
    x = tf.transpose(t.input("x", (5, 5, 5), domain=FACTORS), before)
    w = weights(t, (5,) * rank, second)
    w = tf.transpose(w, weights_order) if weights_order else w
    return finish(t, tf.transpose(tf.matmul(x, w, adjoint_b=adjoint), after))


@op_set(emits=builtin, modes=["float", "int8_io"], values=RANDOM)
@grid("permutations", layer=CONVS, after=ORDERS_4D, operand=[(N,), (N, 1, 1)], op=ADD_MUL)
@grid("edges", layer=["conv"], after=[NCHW], operand=[(N,)], op=ADD_MUL, values=FINITE)
@grid(
    "scales", layer=["conv"], after=[NCHW], operand=[(N,)], op=["mul"], octaves=FAR, modes="float"
)
def fuse_transpose_conv(t: Tensors, layer, after, operand, op):
    """Channels come first in the input, as in a model from another framework."""
    x = tf.transpose(t.input("x", (2, N, N, N), domain=FACTORS), (0, 2, 3, 1))
    y = tf.transpose(apply(t, layer, x, bias=False), after)
    return tf.nn.relu(BINARY[op](y, t.constant("c", operand)))
