"""Operators that scale each element by a sum over its neighbours."""

import tensorflow as tf

from opgrid import Domain, Tensors, grid, op_set
from opgrid.ops.axes import HIGH_RANKS, fits
from opgrid.ops.common import LONG, SHAPES, by_direct
from opgrid.ops.modes import KERNEL_MODES, RANGES, WEIGHTLESS

SQUARED = Domain(terms=1024, factors=2)
ROWS = [(17, 1), (33, 2), (9, 8), (2, 3, 2, 5), (2, 523), *HIGH_RANKS]
# Without subtracting the maximum, exp overflows or vanishes on these.
LOGITS = {
    "any": Domain(),
    "high": Domain(typical=(996, 1004)),
    "low": Domain(typical=(-1004, -996)),
}
OFFSET = grid("offsets", shape=[(4, 17)], logits=["high", "low"], modes="float", values="random")


# The converter always writes a beta of 1.
@op_set(emits="SOFTMAX", modes=WEIGHTLESS, source=lambda beta: by_direct(beta != 1))
@grid("shapes", shape=SHAPES[1:])
@grid("more shapes", shape=ROWS, modes=KERNEL_MODES)
@grid("axes", shape=[(2, 5, 3), (3, 2, 4, 5)], axis=[0, 1, -2], modes=KERNEL_MODES)
@grid("one column", shape=[(1, 17, 1)], axis=[1], modes=KERNEL_MODES)
@grid("float16", shape=[*SHAPES[1:], (2, 523)], dtype=["float16"])
@grid("ranges", shape=[(13, 5)], calibration=RANGES, modes=KERNEL_MODES)
@grid("betas", shape=[(67,), (4, 17)], beta=[0.25, 2.0], modes="float")
@OFFSET
def softmax(t, shape, axis=-1, dtype="float32", logits="any", beta=1.0):
    if beta == 1:
        return tf.nn.softmax(t.input("x", shape, dtype, LOGITS[logits]), axis)
    return t.op("SOFTMAX", t.input("x", shape, domain=Domain(terms=2)), beta=beta)


@op_set(emits="LOG_SOFTMAX", modes=["float", "int8_io"])
@grid("shapes", shape=[*SHAPES[1:], *ROWS])
@grid("modes", shape=[(3, 33)], modes=WEIGHTLESS)
@grid("axes", shape=[(2, 5, 3), (3, 2, 4, 5)], axis=[0, 1, -2])
@grid("ranges", shape=[(13, 5)], calibration=RANGES)
@OFFSET
def log_softmax(t: Tensors, shape, axis=-1, logits="any"):
    return tf.nn.log_softmax(t.input("x", shape, domain=LOGITS[logits]), axis)


def l2_builtin(shape, axis):
    return "L2_NORMALIZATION" if axis in (-1, len(shape) - 1) else "RSQRT"


# A norm of about 1e-4 lies between the roots of the epsilons.
SIZES = {"any": SQUARED, "small": Domain(typical=(-1e-4, 1e-4))}
MORE_AXES = [None, 0, -2, (0, -1), (-1, 0)]
RADII, BETAS = [0, 1, 5, 20], [0.5, 0.75, 1.0]
DEPTHS = [(2, 3, 5, 1), (3, 2, 4, 3), (1, 1, 2, 33), (1, 1, 1, 67)]


@op_set(emits=l2_builtin, modes=["float", "int8_io"])
@grid("shapes", shape=[*SHAPES[1:], *ROWS[:6]])
@grid("modes", shape=[(3, 33)], modes=WEIGHTLESS)
@grid("axes", shape=[(2, 2), (5, 17), (2, 3, 4, 5)], axis=[None, 0, 1, (0, 1), (2, 3)], where=fits)
@grid("more axes", shape=[(17,), (2, 3, 17)], axis=MORE_AXES, where=fits, modes="float")
@grid(
    "epsilons",
    shape=[(4, 17)],
    axis=[0, 1],
    epsilon=[1e-12, 1e-6, 0.5],
    size=list(SIZES),
    modes="float",
    values="random",
)
@grid("ranges", shape=[(13, 5)], calibration=RANGES)
@grid("int8", shape=[(2, *LONG)], axis=[0], modes="int8_io", values="random")
def l2norm(t: Tensors, shape, axis=-1, epsilon=1e-12, size="any"):
    return tf.math.l2_normalize(t.input("x", shape, domain=SIZES[size]), axis, epsilon)


@op_set(emits=["L2_NORMALIZATION", "ADD"])
@grid(shape=[(67,), (3, 17), (None, 17), (2, 3, 2, 5)], epsilon=[1e-12])
@grid(shape=[(2, 33)], epsilon=[1e-4], values="random")
def l2norm_shared_epsilon(t: Tensors, shape, epsilon):
    """The fusion must leave a constant that another operator reads."""
    shared = tf.constant(epsilon)
    return tf.math.l2_normalize(t.input("x", shape, domain=SQUARED), -1, shared) + shared


# Betas of 0.5 and 1 have paths of their own. TensorFlow spreads a NaN beyond the window.
@op_set(emits="LOCAL_RESPONSE_NORMALIZATION", values=["random", "edges"])
@grid("radii", shape=[(1, 2, 3, 17)], radius=RADII, bias=[1.0, 0.3], alpha=[1.0, 0.02], beta=BETAS)
@grid("depths", shape=DEPTHS, radius=[2, 5], beta=[0.5, 2.0])
@grid("odd shapes", shape=[(None, 2, 1, 17), (0, 2, 1, 3)], radius=[2])
@grid("exponents", shape=[(1, 2, 2, 17)], bias=[2.0], alpha=[0.0, 1e-4], beta=[0.0, -0.25, 0.75])
@grid("modes", shape=[(1, 2, 2, 17)], modes=["int8", "int8_io"])
def local_response_norm(t: Tensors, shape, radius=5, bias=1.0, alpha=1.0, beta=0.5):
    x = t.input("x", shape, domain=SQUARED)
    return tf.nn.local_response_normalization(x, radius, bias, alpha, beta)
