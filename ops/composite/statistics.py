"""Counts, moments and norms that the converter lowers to several builtins."""

import numpy as np
import tensorflow as tf

from opgrid import Domain, Tensors, grid, op_set
from opgrid.ops.common import BOTH, FACTORS, FAR, KINDS, LONG, SHAPES, Function, OpSet
from opgrid.ops.modes import KERNEL_MODES, SIDES
from .elementwise import ANY, FLOAT, NO_INT16, is_int8

POSITIVE = Domain(low=0.25, high=1e4, finite=True)
# A mean that is large compared with the spread, where E[x^2] - E[x]^2 loses every digit.
OFFSET = Domain(typical=(1000, 1001))
SPARSE = Domain(draw=lambda rng, shape: rng.integers(-2, 3, shape))
NUMBERS = ["float32", "int32", "int64"]
TALL = [(*LONG, 2)]
ROWS = [(3, 17)]


def reduction(
    name: str,
    function: Function,
    emits: str,
    domain: Domain,
    other: Domain = OFFSET,
    dtypes: tuple[str, ...] = (),
    modes: tuple[str, ...] = NO_INT16,
) -> OpSet:
    """`other` is a second domain, whose values are hard for this function."""

    @op_set(name=name, emits=emits.split())
    @grid("axes", shape=[(2, 3, 4, 5)], axis=[(0,), (-1,), (1, 2), (0, 3), None], keepdims=BOTH)
    @grid("shapes", shape=[(3, 67), (None, 17), (2, 1, 3, 1, 2, 5)], axis=[(0,), (-1,)])
    @grid("empty", shape=[(0, 3)], axis=[(1,)])
    @grid("no axes", shape=ROWS, axis=[()])
    @grid("modes", shape=[(67, 5)], axis=[(1,)], modes=modes)
    @grid("int8", shape=TALL, axis=[(1,)], modes=modes, values="random", where=is_int8)
    @grid("hard values", shape=[(9, 33)], axis=[(1,)], span=["hard"], values="random")
    @grid("dtypes", shape=[(5, 7)], axis=[(1,)], dtype=["float32", *dtypes])
    def build(t: Tensors, shape, axis, keepdims=False, span="whole", dtype="float32"):
        x = t.input("x", shape, dtype, other if span == "hard" else domain)
        return function(x, axis, keepdims=keepdims)

    return build


def _moments(x, axis, keepdims):
    return tf.nn.moments(x, list(range(len(x.shape))) if axis is None else axis, keepdims=keepdims)


COUNTED = ("bool", "int32", "int64", "string")
reductions = [
    reduction("count_nonzero", tf.math.count_nonzero, "CAST SUM", ANY, SPARSE, COUNTED, FLOAT),
    reduction("reduce_logsumexp", tf.reduce_logsumexp, "EXP SUM LOG", Domain(terms=2)),
    reduction(
        "reduce_variance",
        tf.math.reduce_variance,
        "MEAN",
        FACTORS,
        dtypes=("float16",),
        modes=KERNEL_MODES,
    ),
    reduction("reduce_std", tf.math.reduce_std, "MEAN SQRT", FACTORS),
    reduction("moments", _moments, "MEAN", FACTORS, dtypes=("float16",)),
]


@op_set(emits=["SUM", "DIV"])
@grid(shape=[(3, 4, 17)], axis=[(0,), (2,), (0, 1)], keepdims=BOTH, weights=KINDS)
def weighted_moments(t: Tensors, shape, axis, keepdims, weights):
    w = t.operand("w", shape[1:], weights, domain=POSITIVE)
    return tf.nn.weighted_moments(t.input("x", shape, domain=Domain(factors=3)), axis, w, keepdims)


@op_set(emits="SUM")
@grid(shape=[(3, 4, 17)], axis=[(0,), (2,), (0, 1)], keepdims=BOTH, shifted=BOTH)
@grid(shape=[(67, 5)], axis=[(1,)], keepdims=[False], shifted=[False], modes=NO_INT16)
def sufficient_statistics(t: Tensors, shape, axis, keepdims, shifted):
    shift = t.input("shift", (), domain=FACTORS) if shifted else None
    x = t.input("x", shape, domain=FACTORS)
    _, total, squares, _ = tf.nn.sufficient_statistics(x, axis, shift, keepdims)
    return {"sum": total, "squares": squares}


@op_set(emits=["MUL", "SUB"])
@grid(shape=[(), (67,), (None, 17)], shifted=BOTH, count_kind=KINDS)
def normalize_moments(t: Tensors, shape, shifted, count_kind):
    total, squares = (t.input(name, shape, domain=FACTORS) for name in ("total", "squares"))
    shift = t.input("shift", shape, domain=FACTORS) if shifted else None
    count = t.given("count", 7, count_kind, "float32")
    return tf.nn.normalize_moments(count, total, squares, shift)


@op_set(emits=["CAST", "SUM"], values="random")
@grid(shape=SHAPES[:-1])
@grid(shape=ROWS, dtype=["bool", "int32", "int64"])
def zero_fraction(t: Tensors, shape, dtype="float32"):
    return tf.math.zero_fraction(t.input("x", shape, dtype, SPARSE))


def monotonic(name: str, emits: str) -> OpSet:
    """`last` is the final step of a rising sequence, which alone decides the answer."""

    @op_set(name=name, emits=[emits, "REDUCE_ALL"], values="random")
    @grid("shapes", shape=[(2,), (67,), (3, 11), (None, 5)], last=[-1, 0, 1])
    @grid("dtypes", shape=[(17,)], last=[0, 1], dtype=["int32", "int64"])
    @grid("large values", shape=[(17,)], last=[-1, 1], dtype=NUMBERS, far=[True])
    def build(t: Tensors, shape, last, dtype="float32", far=False):
        def rising(rng, shape):
            steps = rng.integers(1, 4, shape)
            steps.flat[-1] = last
            # Far out, a narrower type cannot tell neighbours apart, or wraps around.
            start = {"float32": 2**23, "int32": 2**30, "int64": 2**31 - 9}[dtype] if far else -40
            return steps.cumsum().reshape(shape) + start

        return getattr(tf.math, name)(t.input("x", shape, dtype, Domain(draw=rising)))

    return build


orders = [
    monotonic("is_non_decreasing", "GREATER_EQUAL"),
    monotonic("is_strictly_increasing", "GREATER"),
]


@op_set(emits=["LOG", "SUM"], values="random")
@grid(shape=[(2,), (67, 2), (2, 3, 5), (None, 3)])
def lbeta(t: Tensors, shape):
    return tf.math.lbeta(t.input("x", shape, domain=Domain(typical=(2, 30))))


@op_set(emits="SUM")
@grid("shapes", shape=SHAPES)
@grid("modes", shape=[(7,)], modes=KERNEL_MODES)
@grid("scales", shape=[(67,)], octaves=FAR, modes="float", values="random")
def l2_loss(t: Tensors, shape):
    return tf.nn.l2_loss(t.input("x", shape, domain=FACTORS))


def _order(order) -> float:
    return np.inf if order == "inf" else order


CUBES = Domain(terms=256, factors=3)


@op_set(emits=lambda order: "REDUCE_MAX" if order == "inf" else "SUM")
@grid("vectors", shape=[(3, 4, 17)], order=[1, 2, 3, "inf"], axis=[None, 0, -1], keepdims=BOTH)
@grid("matrices", shape=[(3, 4, 17)], order=[1, "fro", "inf"], axis=[(0, 1), (-1, -2)])
@grid("odd shapes", shape=[(None, 17), (0, 3)], order=[1, 2], axis=[1])
@grid("modes", shape=[(67, 5)], order=[1, "inf"], axis=[1], modes=KERNEL_MODES)
@grid("euclidean modes", shape=[(67, 5)], order=[2], axis=[1], modes=NO_INT16)
@grid("int8", shape=TALL, order=[2], axis=[1], calibration=SIDES, modes="int8_io", values="random")
def norm(t: Tensors, shape, order, axis, keepdims=False):
    return tf.norm(t.input("x", shape, domain=CUBES), _order(order), axis, keepdims)


# No edge values: correct kernels differ on a vector whose squares all underflow.
@op_set(emits="DIV", values=["random", "nonfinite"])
@grid("axes", shape=[(3, 4, 17)], order=[1, 2, 3, "inf"], axis=[None, 0, -1])
@grid("dynamic shapes", shape=[(None, 17)], order=[1, 2], axis=[1])
@grid("scales", shape=ROWS, order=[1, 2], axis=[1], octaves=FAR, modes="float", values="random")
def normalize(t: Tensors, shape, order, axis):
    return tf.linalg.normalize(t.input("x", shape), _order(order), axis)


@op_set(emits=["SUM", "SQRT"])
@grid(shapes=[((67,),), ((3, 17), (5,)), ((), (2, 1, 3), (17,)), ((None, 5), (0, 3))])
@grid(shapes=[((3, 17), (5,))], octaves=FAR, modes="float", values="random")
def global_norm(t: Tensors, shapes):
    parts = [t.input(f"x{i}", shape, domain=FACTORS) for i, shape in enumerate(shapes)]
    return tf.linalg.global_norm(parts)
