"""Random numbers."""

import numpy as np
import tensorflow as tf

from opgrid import Tensors, grid, op_set
from opgrid.ops.common import Function, OpSet

# A thousand draws show a distribution to within 0.1, and MANY to within 0.02. Without a seed, no
# two suites would be the same.
MANY = 32749
SHAPES = [(1021,), (3, 17, 19), (2, 3, 5, 33), (1,)]
SEEDS = [(1, 0), (0, 7), (1234, 5678)]


def sampler(name: str, function: Function, emits: str) -> OpSet:
    @op_set(name=name, emits=emits, values="random", float64=False)
    @grid("shapes", shape=SHAPES, seeds=SEEDS)
    @grid("index types", shape=SHAPES[:1], seeds=SEEDS[:1], shape_dtype=["int64"])
    @grid("many draws", shape=[(MANY,)], seeds=SEEDS[:1])
    def build(t: Tensors, shape, seeds, shape_dtype="int32"):
        size = t.given("shape", shape, dtype=shape_dtype)
        return function(shape=size, dtype=tf.float32, seed=seeds[0], seed2=seeds[1])

    return build


random_uniform = sampler("random_uniform", tf.raw_ops.RandomUniform, "RANDOM_UNIFORM")
random_standard_normal = sampler(
    "random_standard_normal", tf.raw_ops.RandomStandardNormal, "RANDOM_STANDARD_NORMAL"
)


@op_set(emits="MULTINOMIAL", values="random", float64=False)
@grid(shape=[(1, 2), (1, 17), (3, 5)], offset=[0, 200], seeds=SEEDS, to=["int32", "int64"])
@grid("many draws", shape=[(3, 5)], offset=[0], seeds=SEEDS[:1], to=["int32"], draws=[MANY])
def multinomial(t: Tensors, shape, offset, seeds, to, draws=1021):
    # A slope tells the classes apart, and the offset overflows an exp that is not shifted.
    slope = offset + np.linspace(0, 1, shape[1]) * np.arange(1, shape[0] + 1)[:, None]
    logits, samples = t.given("logits", slope, dtype="float32"), t.given("samples", draws)
    return tf.raw_ops.Multinomial(
        logits=logits, num_samples=samples, seed=seeds[0], seed2=seeds[1], output_dtype=to
    )
