"""Masks and fills. One huge constant stands for "leave this out", and may ruin a scale."""

import numpy as np
import tensorflow as tf

from opgrid import ALL_MODES, Domain, grid, op_set
from opgrid.ops.modes import KERNEL_MODES, RANDOM

LOWEST = float(np.finfo(np.float32).min)
# The first is as low as the data, and so does no harm.
FILLS = {"moderate": -4.0, "thousands": -1e4, "billions": -1e9, "lowest": LOWEST}
DATA = Domain(low=-4, high=4)
CAUSAL = np.tril(np.ones((6, 6), bool))
MODES = ["float", "int8", "int8_io", "16x8"]


@op_set(modes=MODES, values=RANDOM)
@grid(fill=list(FILLS), pool=["max", "min"], by=["pad", "concat"])
def pool_after_fill(t, fill, pool, by):
    """Importers from ONNX and PyTorch pad with the lowest float, so that no pool picks the fill."""
    sign = 1.0 if pool == "max" else -1.0
    x, value = t.input("x", (1, 4, 4, 2), domain=DATA), sign * FILLS[fill]
    if by == "pad":
        filled = tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]], constant_values=value)
    else:
        filled = tf.concat([x, tf.fill((1, 4, 1, 2), value)], 2)
    return (
        tf.nn.max_pool2d(filled, 3, 1, "VALID") if pool == "max" else tf.reduce_min(filled, [1, 2])
    )


@op_set(modes=MODES, values=RANDOM)
@grid(fill=list(FILLS), by=["constant", "input", "select"], reader=["softmax", "max"])
def masked(t, fill, by, reader):
    """A causal mask, which is added to the scores or picks from them."""
    x, added = t.input("x", (2, 6, 6), domain=DATA), np.where(CAUSAL, 0, FILLS[fill])
    if by == "select":
        scores = tf.where(t.given("keep", CAUSAL, dtype="bool"), x, FILLS[fill])
    else:
        scores = x + t.given("mask", added, by.replace("input", "runtime"), "float32")
    return tf.nn.softmax(scores) if reader == "softmax" else tf.reduce_max(scores, -1)


@op_set(modes=KERNEL_MODES, values=RANDOM)
@grid(fill=list(FILLS), limit=["maximum", "clip"])
def idle_limit(t, fill, limit):
    """A limit that no value comes near."""
    x = t.input("x", (3, 17), domain=DATA)
    return tf.maximum(x, FILLS[fill]) if limit == "maximum" else tf.clip_by_value(x, FILLS[fill], 2)


@op_set(modes=ALL_MODES, values=RANDOM)
@grid(mask=["bool", "float32"])
def masked_mean(t, mask):
    """The mean of the embeddings that are no padding."""
    keep = t.given("keep", [[1, 1, 1, 0, 0], [1, 1, 1, 1, 1]], dtype=mask)
    weights = tf.cast(keep, tf.float32)[..., None]
    x = t.input("x", (2, 5, 32), domain=DATA) @ t.constant("w", (32, 33), domain=Domain(-1, 1))
    return tf.reduce_sum(x * weights, 1) / tf.reduce_sum(weights, 1)
