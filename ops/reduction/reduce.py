"""Operators that combine the elements along some axes."""

from collections.abc import Callable

import tensorflow as tf

from opgrid import Domain, Tensors, grid, op_set
from opgrid.ops import spaces
from opgrid.ops.axes import HIGH_RANKS, fits, ranked, reduced
from opgrid.ops.common import BOTH, KINDS, RUNTIME, Function, OpSet
from opgrid.ops.modes import INTEGER_KERNELS, KERNEL_MODES, RANGES, WEIGHTLESS

NUMBERS = ["float32", "int32", "int64"]
AXES_4D = [0, 1, 2, -1, (1, 2), (0, 3), (1, 3), (-1, 0, 1), None]
IMAGES = [(1, 3, 2, 67), (2, 2, 3, 33), (None, 5, 1, 17)]
AXES_3D = [-2, (2, 0), None]
EMPTY = [(0, 3), (2, 0, 3)]
INT64 = ["int64"]
CUBE = (4, 3, 17)


def summands(count: int, dtype: str) -> Domain:
    return Domain(terms=max(count, 2))


def factors(count: int, dtype: str) -> Domain:
    if dtype == "float32" and count > 10:  # only factors near 1 keep a long product in range
        return Domain(
            draw=lambda rng, shape: (
                rng.choice([-1, 1], shape) * 2 ** rng.normal(0, 1 / count, shape)
            )
        )
    return Domain(factors=count, nonzero=dtype != "float32" or count > 5)


def mostly(value: bool) -> Callable[[int, str], Domain]:
    """Booleans of which `count` all have this value half of the time."""
    return lambda count, _: Domain(
        draw=lambda rng, shape: (rng.random(shape) < 0.5 ** (1 / count)) == value
    )


def reducer(
    name: str,
    function: Function,
    emits: str,
    domain: Callable[[int, str], Domain],
    *own_grids: Function,
    dtypes: list[str] = NUMBERS,
) -> OpSet:
    @grid("axes", shape=[(2, 3, 4, 5)], axis=AXES_4D, keepdims=BOTH)
    @grid("modes", shape=[(3, 67), (None, 17)], axis=[0, 1], modes=WEIGHTLESS)
    @grid("shapes", shape=[(67, 3), (2, 3, 33), (5, 2, 17)], axis=[1, -3, (0, 2)], where=fits)
    # Global pooling has kernels of its own.
    @grid("global pooling", shape=IMAGES, axis=[(2, 1)], keepdims=BOTH)
    @grid("dtypes", shape=[(3, 17)], axis=[0, 1], axis_kind=KINDS, dtype=dtypes)
    @grid("runtime axes", shape=[CUBE], axis=AXES_3D, keepdims=BOTH, axis_kind=KINDS, dtype=dtypes)
    @grid("no axes", shape=[(), (3, 17)], axis=[()], axis_kind=RUNTIME, dtype=dtypes)
    @grid("one output", shape=[(1,), (67,), (17, 1)], axis=[-1, None], modes="float")
    @grid("kept dims", shape=[(67,), (17, 1)], axis=[None], keepdims=[True], modes="float")
    @grid("high ranks", shape=HIGH_RANKS, axis=[-2, (0, 2, 4), (1, -1)])
    @grid("ranks", shape=HIGH_RANKS, axis=[(3, 1)], keepdims=[True], dtype=dtypes, modes="float")
    @grid("empty", shape=EMPTY, axis=[-2, -1], dtype=dtypes, modes="float", values="random")
    @grid("quantized empty", shape=[(0, 17)], axis=[1], modes=INTEGER_KERNELS, values="random")
    @grid("index types", shape=[(3, 17)], axis=[1], axis_kind=KINDS, axis_type=INT64, modes="float")
    @grid("ranges", shape=[(2, 3, 33)], axis=[1], calibration=RANGES)
    @spaces.REDUCTION
    def build(
        t: Tensors,
        shape,
        axis,
        keepdims=False,
        axis_kind="constant",
        axis_type="int32",
        dtype=dtypes[0],
        pattern=None,
    ):
        values = ranked(pattern, dtype) if pattern else domain(reduced(shape, axis), dtype)
        axes = None if axis is None else t.given("axis", axis, axis_kind, axis_type)
        return function(t.input("x", shape, dtype, values), axes, keepdims)

    for add in own_grids:
        build = add(build)
    return op_set(name=name, emits=emits, modes=KERNEL_MODES)(build)


# Past 256 terms, a 16-bit accumulator overflows.
LONG = [
    grid("long sums", shape=[(8, 523)], axis=[1]),
    grid("long pooling", shape=[(1, 23, 19, 8)], axis=[(1, 2)]),
]
# The converter takes float16, for which there is no kernel.
HALF = grid("float16", shape=[(3, 17)], axis=[1], dtype=["float16"], values="random")
BYTES = grid("uint8", shape=[(3, 17)], axis=[0, 1], dtype=["uint8"])
PATTERNS = ["negative", "positive", "neighbours"]
SQUARES = [(4, 4), (17, 17)]
ORDER = [
    grid("orderings", shape=[(17, 5)], axis=[0, 1], pattern=PATTERNS, dtype=NUMBERS, modes="float"),
    grid("signs", shape=[(17, 5)], axis=[1], pattern=PATTERNS[:2], modes=INTEGER_KERNELS),
    grid("nans", shape=SQUARES, axis=[0, 1], pattern=["walking_nan"], values="nonfinite"),
]

mean = reducer("mean", tf.reduce_mean, "MEAN", summands, *LONG, HALF, BYTES)
sum_ = reducer("sum", tf.reduce_sum, "SUM", summands, *LONG, HALF)
reduce_prod = reducer("reduce_prod", tf.reduce_prod, "REDUCE_PROD", factors)
extremes = [
    reducer(name, function, name.upper(), lambda count, dtype: Domain(), *ORDER, HALF)
    for name, function in [("reduce_max", tf.reduce_max), ("reduce_min", tf.reduce_min)]
]
reduce_all = reducer("reduce_all", tf.reduce_all, "REDUCE_ALL", mostly(True), dtypes=["bool"])
reduce_any = reducer("reduce_any", tf.reduce_any, "REDUCE_ANY", mostly(False), dtypes=["bool"])


INTEGER_SCANS = [(2, 3, 33), (None, 2, 17), (67, 1), *HIGH_RANKS[1:]]
SCANS = [(67,), (3, 17), (2, 3, 4, 5)]


@op_set(emits="CUMSUM")
@grid("axes", shape=SCANS, axis=[0, -1, 2], exclusive=BOTH, reverse=BOTH, dtype=NUMBERS, where=fits)
@grid("dynamic shapes", shape=INTEGER_SCANS[:2], axis=[-3, 1, 2], exclusive=BOTH, reverse=BOTH)
@grid("dtypes", shape=INTEGER_SCANS, axis=[-2], exclusive=BOTH, reverse=BOTH, dtype=NUMBERS[1:])
@grid("runtime axis", shape=[(4, 17)], axis=[0, -1], reverse=BOTH, axis_kind=RUNTIME, dtype=NUMBERS)
@grid("high ranks", shape=HIGH_RANKS, axis=[0, -2], exclusive=BOTH, reverse=BOTH)
@grid("odd shapes", shape=[(17, 1), (0, 3), (523,)], axis=[0, -1], exclusive=BOTH)
@grid("index types", shape=[(3, 17)], axis=[1], axis_kind=KINDS, axis_type=INT64)
@grid("int8", shape=[(3, 17)], axis=[1], modes="int8_io")
def cumsum(
    t: Tensors,
    shape,
    axis,
    exclusive=False,
    reverse=False,
    axis_kind="constant",
    axis_type="int32",
    dtype="float32",
):
    x = t.input("x", shape, dtype, summands(reduced(shape, axis), dtype))
    return tf.cumsum(x, t.given("axis", axis, axis_kind, axis_type), exclusive, reverse)
