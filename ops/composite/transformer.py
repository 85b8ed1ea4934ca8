"""The two blocks of a transformer that compilers most often fuse into one kernel."""

import numpy as np
import tensorflow as tf

from opgrid import ALL_MODES, Domain, Tensors, grid, op_set
from opgrid.flatmodel.arrays import Array
from opgrid.ops.common import FACTORS, LONG, WEIGHTS
from opgrid.ops.modes import FINITE, KERNEL_MODES

HEADS = 2
MASKED = -1e4  # added to a score, as BERT does
# Softmax turns the scores' absolute error into a relative one, so they must stay moderate.
TOKENS = Domain(low=-3, high=3, typical=(-1, 1), finite=True)
MASKS = ["none", "added", "selected"]
ROOTS = ["rsqrt", "sqrt", "pow"]


def _banded(rng, shape):
    """Few weights in each column, or a quantized model would accept almost any output."""
    bands = sum(np.roll(np.eye(shape[0]), shift, 0) for shift in (0, 1, 3))
    return bands * rng.uniform(-1, 1, shape)


def _allowed(mask: str, length: int) -> Array:
    return np.tri(length, dtype=bool) | (mask == "none")


@op_set(emits=["BATCH_MATMUL", "SOFTMAX"], values=FINITE)
@grid("masks", shape=[(1, 1, 6), (1, 17, 4), (2, 5, 6), (None, 3, 6)], mask=MASKS)
@grid("modes", shape=[(1, 5, 34)], mask=["none"], modes=ALL_MODES)
@grid("masked modes", shape=[(1, 5, 34)], mask=["added"], modes=["fp16", "dynamic"])
@grid("batched modes", shape=[(2, 5, 6)], mask=["none"], modes=KERNEL_MODES)
def attention(t: Tensors, shape, mask):
    """Self-attention with two heads, its four projections and a causal mask."""
    _, length, width = shape
    depth = width // HEADS
    x = t.input("x", shape, domain=TOKENS)

    def project(y, name: str):
        return y @ t.constant(name, (width, width), domain=Domain(draw=_banded))

    q, k, v = (
        tf.transpose(tf.reshape(project(x, name), (-1, length, HEADS, depth)), (0, 2, 1, 3))
        for name in ("wq", "wk", "wv")
    )
    scores = tf.matmul(q, k, transpose_b=True) * depth**-0.5
    if mask == "added":
        scores += np.where(_allowed(mask, length), 0, MASKED)
    elif mask == "selected":
        scores = tf.where(_allowed(mask, length), scores, MASKED)
    mixed = tf.transpose(tf.nn.softmax(scores) @ v, (0, 2, 1, 3))
    return project(tf.reshape(mixed, (-1, length, width)), "wo")


@op_set(emits="MEAN")
@grid("shapes", shape=[(67,), (3, 17), (2, 3, 33), (None, 17), (0, 3)], root=ROOTS)
@grid("modes", shape=[(3, 33)], modes=["float", "fp16", "int8", "int8_io", "uint8_io"])
# The 16x8 quantizer has no SQUARE.
@grid("without square", shape=[(3, 33)], square=[False], modes=KERNEL_MODES)
@grid("weights", shape=[(3, 33)], square=[False], projected=[True], modes=ALL_MODES, values=FINITE)
@grid("int8", shape=[(*LONG, 2)], modes="int8_io", values="random")
def rms_norm(t: Tensors, shape, root="rsqrt", square=True, projected=False):
    """RMS normalization. `projected` adds weights, which dynamic-range quantization needs."""
    x = t.input("x", shape, domain=FACTORS)
    power = tf.reduce_mean(tf.square(x) if square else x * x, -1, keepdims=True) + 1e-6
    if root == "sqrt":
        y = x / tf.sqrt(power)
    else:
        y = x * (tf.math.rsqrt(power) if root == "rsqrt" else power**-0.5)
    y *= t.constant("gain", shape[-1:])
    return y @ t.constant("w", (shape[-1], 35), domain=WEIGHTS) if projected else y
