"""Random numbers. Any generator may pass, so only shape, type, range and moments are checked."""

import math

import numpy as np
import tensorflow as tf

from opgrid import Tensors, grid, op_set
from opgrid.flatmodel.arrays import Array
from opgrid.ops.common import Function, OpSet
from opgrid.semantics.bounds.formula import Formula, drawn_from

# Moments need about a thousand samples. Without a seed, no two suites would be the same.
SHAPES = [(1021,), (3, 17, 19), (2, 3, 5, 33), (1,)]
SEEDS = [(1, 0), (0, 7), (1234, 5678)]


def sampler(name: str, function: Function, emits: str, bound: Formula) -> OpSet:
    @op_set(name=name, emits=emits, values="random", bound=bound, float64=False)
    @grid("shapes", shape=SHAPES, seeds=SEEDS)
    @grid("index types", shape=SHAPES[:1], seeds=SEEDS[:1], shape_dtype=["int64"])
    def build(t: Tensors, shape, seeds, shape_dtype="int32"):
        size = t.given("shape", shape, dtype=shape_dtype)
        return function(shape=size, dtype=tf.float32, seed=seeds[0], seed2=seeds[1])

    return build


UNIFORM = drawn_from(lambda: (0, np.nextafter(1, 0), 1 / 2, math.sqrt(1 / 12)))
NORMAL = drawn_from(lambda: (-7, 7, 0, 1))  # one draw in 10^11 lies outside

random_uniform = sampler("random_uniform", tf.raw_ops.RandomUniform, "RANDOM_UNIFORM", UNIFORM)
random_standard_normal = sampler(
    "random_standard_normal", tf.raw_ops.RandomStandardNormal, "RANDOM_STANDARD_NORMAL", NORMAL
)


def class_moments(logits: Array) -> tuple[float, float, float, float]:
    """The range, mean and deviation of the classes that are drawn, over all rows."""
    shares = np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)).mean(axis=0)
    classes = np.arange(len(shares))
    mean = shares @ classes
    return 0, classes[-1], mean, math.sqrt(shares @ (classes - mean) ** 2)


@op_set(emits="MULTINOMIAL", values="random", bound=drawn_from(class_moments), float64=False)
@grid(shape=[(1, 2), (1, 17), (3, 5)], offset=[0, 200], seeds=SEEDS, to=["int32", "int64"])
def multinomial(t: Tensors, shape, offset, seeds, to):
    # A slope tells the classes apart, and the offset overflows an exp that is not shifted.
    slope = offset + np.linspace(0, 1, shape[1]) * np.arange(1, shape[0] + 1)[:, None]
    logits, samples = t.given("logits", slope, dtype="float32"), t.given("samples", 1021)
    return tf.raw_ops.Multinomial(
        logits=logits, num_samples=samples, seed=seeds[0], seed2=seeds[1], output_dtype=to
    )
