"""Graphs in which a quantizer must pass ranges between operators, or meets one of no width."""

import numpy as np
import tensorflow as tf

from opgrid import Domain, grid, op_set
from opgrid.ops.modes import INTEGER_KERNELS, RANDOM

MOVES = {
    "reverse": lambda x: tf.reverse(x, [0]),
    "transpose": tf.transpose,
    "tile": lambda x: tf.tile(x, [2, 1]),
    "gather": lambda x: tf.gather(x, [1, 0]),
}


@op_set(modes=INTEGER_KERNELS, values=RANDOM)
@grid(move=list(MOVES))
def move_after_fixed_scale(t, move):
    """tanh's output has a fixed scale, which is not the one that calibration finds."""
    return MOVES[move](tf.tanh(t.input("x", (3, 17), domain=Domain(typical=(-1, 1)))))


@op_set(modes="int8", values=RANDOM)
@grid(limit=[2.0, 8.0])
def clip_beside_a_reader(t, limit):
    """A clip narrows the range of a tensor that another operator reads too."""
    x = tf.maximum(t.input("x", (3, 17)), 3.0)
    return tf.nn.relu6(x), tf.clip_by_value(x, -0.5, limit)


READERS = {
    "softmax": tf.nn.softmax,
    "log_softmax": tf.nn.log_softmax,
    "hard_swish": lambda x: x * tf.nn.relu6(x + 3) * (1 / 6),
    "tanh": tf.tanh,
    "exp": tf.exp,
    "square": tf.square,
}


@op_set(modes=["int8", "16x8"], values=RANDOM)
@grid(reader=list(READERS))
def dead_tensor(t, reader):
    """A tensor that is always zero, as behind a dead ReLU, is calibrated to a tiny scale."""
    x = t.input("x", (2, 3), domain=Domain(typical=(0.5, 4)))
    return READERS[reader](tf.minimum(x, 0.0)), tf.tanh(x)


@op_set(modes=INTEGER_KERNELS, values=RANDOM)
@grid(op=["maximum", "minimum", "concat"], shape=[(1, 2, 2, 3), (1, 1, 2, 2, 3)])
def shared_scale_constant(t, op, shape):
    """These operators give a constant the scale of their data."""
    x, ones = t.input("x", shape), np.ones(shape, np.float32)
    return tf.concat([x, ones], -1) if op == "concat" else getattr(tf, op)(x, ones)


@op_set(modes=["float", *INTEGER_KERNELS], values=RANDOM)
@grid(extra=["constant_output", "unused_input"])
def idle_port(t, extra):
    """An input or an output that no operator touches."""
    y = tf.tanh(t.input("x", (2, 3)))
    if extra == "unused_input":
        return y + t.input("unused", (2, 3)) * 0.0
    return y, t.constant("c", (2, 3))


@op_set(modes=INTEGER_KERNELS, values=RANDOM)
@grid(function=["relu", "minimum"])
def dead_result(t, function):
    """A result that is always zero has a tiny scale, and so its operator has a huge multiplier."""
    x = t.input("x", (3, 17), domain=Domain(typical=(-4, -0.5)))
    return tf.nn.relu(x) if function == "relu" else tf.minimum(3.0 - x, 0.0)


@op_set(modes=INTEGER_KERNELS, values=RANDOM)
@grid(limit=[1.0, 2.0])
def shared_fill(t, limit):
    """Equal constants are stored once, though each reader may need it on a scale of its own."""
    padded = tf.pad(t.input("x", (2, 3)), [[1, 1], [0, 0]], constant_values=1.0)
    return padded, tf.minimum(t.input("other", (2, 3), domain=Domain(typical=(-9, 9))), limit)
