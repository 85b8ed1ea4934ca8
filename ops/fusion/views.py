"""Rewrites around transposes, reshapes and lookups."""

import numpy as np
import tensorflow as tf

from opgrid import Domain, grid, op_set
from opgrid.ops.modes import RANDOM

FUNCTIONS = {
    "reciprocal": tf.math.reciprocal,
    "negative": tf.negative,
    "abs": tf.abs,
    "subtracted": lambda x: np.full(x.shape, 0.5, np.float32) - x,
    "divisor": lambda x: np.full(x.shape, 0.5, np.float32) / x,
    "softmax": tf.nn.softmax,
    "l2_normalize": lambda x: tf.math.l2_normalize(x, -1),
    "l2_normalize_all": tf.math.l2_normalize,
}


@op_set(values=RANDOM)
@grid(function=list(FUNCTIONS), shape=[(1, 1), (1, 1, 3), (2, 3)], shifted=[False, True])
def after_transpose(t, function, shape, shifted):
    """A function of a transpose, which may move no element and so become a reshape."""
    x = t.input("x", shape, domain=Domain(typical=(1.5, 4)))
    return FUNCTIONS[function](tf.transpose(x + 0.5 if shifted else x))


@op_set(values=RANDOM)
@grid(shape=[(1, 1, 1), (2, 3, 1), (1, 3, 1), (3, 1, 1)])
def squeezed_softmax(t, shape):
    """Softmax over the first axis ends in a transpose, which a squeeze then meets."""
    return tf.squeeze(tf.nn.softmax(t.input("x", shape), 0), -1)


@op_set(values=RANDOM)
@grid(indices=[(0, 2, 1), (0, 3, 1), (-1, 2, 1)])
def one_hot_product(t, indices):
    """It becomes a lookup. An index out of range is legal in one_hot, and gives a row of zeros."""
    return tf.matmul(tf.one_hot(t.given("indices", indices), 3), t.constant("w", (3, 5)))
