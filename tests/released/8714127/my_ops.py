"""A user's op file, written against the release's whole public API."""

import numpy as np
import tensorflow as tf

from opgrid import ALL_MODES, Domain, Tensors, dims, grid, op_set, space, within


@op_set(emits=["TANH", "MUL"], modes=["float", "int8_io"])
@grid(shape=[(), (3, 17), (None, 5)], gain=[0.5, 2.0])
def scaled_tanh(t: Tensors, shape, gain):
    return gain * tf.tanh(t.input("x", shape))


@op_set(emits="SUM", modes=ALL_MODES, values=["random"])
@grid(shape=[(3, 17), (2, 2)], where=lambda shape: shape[1] > 2)
@space(shape=dims(range(1, 9), range(1, 65)))
def row_sums(t, shape):
    return {
        "total": tf.reduce_sum(
            t.input("x", shape, domain=Domain(terms=shape[1])), t.given("axis", 1, "constant")
        )
    }


@op_set(
    emits="ADD",
    name="stated_bound",
    values=["random"],
    bound=within(2, lambda x, w: np.abs(x) + np.abs(w)),
)
@grid(kind=["runtime", "constant", "variable"], export=["saved_model", "frozen"])
def stated_bound_(t, kind):
    return t.input("x", (4,), "float32", Domain(low=-2, high=2, nonzero=True)) + t.operand(
        "w", (4,), kind
    )


@op_set(
    emits="LOGISTIC",
    modes=["int8_io"],
    values=["random"],
    allowance={"int8": (1, "a table")},
    float64=False,
)
@grid(shape=[(9,)])
def allowed(t, shape):
    t.configure(experimental_new_quantizer=True)
    return tf.sigmoid(
        t.input("x", shape, domain=Domain(draw=lambda rng, shape: rng.normal(size=shape)))
    )
