"""Branches, loops and state in every mode. The quantizer must calibrate their subgraphs too."""

import tensorflow as tf

from opgrid import ALL_MODES, Domain, Tensors, grid, op_set
from opgrid.ops.modes import RANDOM

SIGNALS, WEIGHTS = Domain(low=-1, high=1), Domain(typical=(-0.25, 0.25))
SHAPE, STEPS = (2, 33), 3


def step_function(t: Tensors, body: str):
    """`dense` has enough weights for the dynamic mode to quantize them."""
    if body == "plain":
        return lambda h, x: tf.tanh(h + x)
    w = t.constant("w", (SHAPE[-1], SHAPE[-1]), domain=WEIGHTS)
    return lambda h, x: tf.tanh(h @ w + x)


@op_set(modes=ALL_MODES, values=RANDOM)
@grid(body=["plain"], loop=["unrolled", "fixed"])
@grid(body=["dense"], loop=["unrolled", "counted"])
def loop_in_every_mode(t: Tensors, body, loop):
    """Three steps of a recurrence. Unrolled, it is the twin that needs no WHILE."""
    h, x = (t.input(name, SHAPE, domain=SIGNALS) for name in "hx")
    step = step_function(t, body)
    if loop == "unrolled":
        for _ in range(STEPS):
            h = step(h, x)
        return h
    count = STEPS if loop == "fixed" else t.given("count", STEPS)
    return tf.while_loop(lambda i, _: i < count, lambda i, h: (i + 1, step(h, x)), [0, h])[1]


@op_set(emits="IF", modes=ALL_MODES, values=RANDOM)
@grid(body=["plain", "dense"], taken=["first", "second", "either"])
def branch_in_every_mode(t: Tensors, body, taken):
    """With `either`, calibration sees both branches. Otherwise one of them never runs."""
    h, x = (t.input(name, SHAPE, domain=SIGNALS) for name in "hx")
    step = step_function(t, body)
    if taken == "either":
        condition = t.input("condition", (), "bool")
    else:
        condition = t.given("condition", taken == "first", dtype="bool")
    return tf.cond(condition, lambda: step(h, x), lambda: 3 * x - h)


@op_set(emits="ASSIGN_VARIABLE", modes=ALL_MODES, values=RANDOM)
@grid(body=["plain", "dense"], use=["recur", "delay", "accumulate"])
def state_in_every_mode(t: Tensors, body, use):
    x, state = t.input("x", SHAPE, domain=SIGNALS), t.variable("state", SHAPE, domain=SIGNALS)
    before = state.read_value()
    y = step_function(t, body)(before, x)
    with tf.control_dependencies([y]):
        update = state.assign({"recur": y, "delay": x, "accumulate": before + x}[use])
    with tf.control_dependencies([update]):
        return tf.identity(y)
