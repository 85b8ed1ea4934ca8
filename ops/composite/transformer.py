"""The two blocks of a transformer that compilers most often fuse into one kernel."""

import numpy as np
import tensorflow as tf

from opgrid import ALL_MODES, Domain, Tensors, grid, op_set, within
from opgrid.flatmodel.arrays import Array
from opgrid.ops.common import FACTORS, LONG, WEIGHTS, table
from opgrid.ops.modes import FINITE, KERNEL_MODES
from .elementwise import UNDERFLOW

HEADS = 2
MASKED = -1e4  # added to a score, as BERT does
# Softmax turns the scores' absolute error into a relative one, so they must stay moderate.
TOKENS = Domain(low=-3, high=3, typical=(-1, 1), finite=True)
MASKS = ["none", "added", "selected"]
ROOTS = ["rsqrt", "sqrt", "pow"]


def _banded(rng, shape):
    """Few weights in each column, or the quantized error bound would be too wide to fail."""
    bands = sum(np.roll(np.eye(shape[0]), shift, 0) for shift in (0, 1, 3))
    return bands * rng.uniform(-1, 1, shape)


def _allowed(mask: str, length: int) -> Array:
    return np.tri(length, dtype=bool) | (mask == "none")


def _attention_terms(x, wq, wk, wv, wo, mask):
    """Errors of the projections, carried through softmax's derivative and the last two sums."""
    length, width = x.shape[1:]
    depth = width // HEADS

    def heads(y: Array) -> Array:
        return y.reshape(-1, length, HEADS, depth).swapaxes(1, 2)

    q, k, v = (heads(x @ w) for w in (wq, wk, wv))
    dq, dk, dv = (width * heads(np.abs(x) @ np.abs(w)) for w in (wq, wk, wv))
    scores = np.where(_allowed(mask, length), q @ k.mT / depth**0.5, -np.inf)
    p = np.exp(scores - scores.max(-1, keepdims=True))
    p /= p.sum(-1, keepdims=True)
    q, k, v = np.abs(q), np.abs(k), np.abs(v)
    moved = (dq @ k.mT + q @ dk.mT + (depth + 4) * q @ k.mT) / depth**0.5
    dp = p * (moved + (p * moved).sum(-1, keepdims=True) + length + 11)
    mixed = dp @ v + p @ (dv + (length + width) * v) + UNDERFLOW
    return mixed.swapaxes(1, 2).reshape(x.shape) @ np.abs(wo)


ATTENTION = within(magnitude=_attention_terms)


@op_set(emits=["BATCH_MATMUL", "SOFTMAX"], values=FINITE, bound=ATTENTION, allowance=table(8))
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


def _rms_terms(x, gain, result, w=None):
    """Squares cannot cancel, so the error is relative, until a projection sums the results."""
    width = x.shape[-1]
    if w is None:
        return (width + 8) * np.abs(result) + UNDERFLOW * 2**12
    normalized = x / np.sqrt(np.mean(x**2, -1, keepdims=True) + 1e-6)
    return (2 * width + 8) * (np.abs(normalized * gain) + UNDERFLOW) @ np.abs(w)


@op_set(emits="MEAN", bound=within(magnitude=_rms_terms))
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
