"""Operators that combine the elements along axes."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from opgrid.generators.graphs.entry import NUMBERS, REALS, Planned, entry
from opgrid.generators.graphs.values import BOOL, INTEGER, Value, need

ONE_AXIS = "back first second last"


def axes_of(x: Value, word: str) -> list[int]:
    """`back` and `last` are the same axis, counted from either end."""
    last = x.rank - 1
    named = {"back": [-1], "first": [0], "second": [1], "last": [last], "ends": [0, last]}
    axes = (named | {"all": list(range(x.rank)), "inner": list(range(1, last))})[word]
    need(x.rank and axes and max(axes) <= last and len(set(axes)) == len(axes), f"a {word} axis")
    return axes


def _reduced(x: Value, axes: Sequence[int], keep: bool) -> Value:
    gone = {axis % x.rank for axis in axes}
    return x.shaped([1 if i in gone else n for i, n in enumerate(x.shape) if keep or i not in gone])


def _reduction(
    name: str,
    builtin: str,
    types: Sequence[str],
    limits: Callable[[Value, int], Value] = lambda x, terms: x,
) -> None:
    def direct(g: Any, x: Any, axes: list[int], keep: bool) -> Any:
        return g.op(builtin, x, axes, keep_dims=keep)

    @entry(
        "reduction",
        name,
        direct,
        types,
        name=name,
        axes=f"{ONE_AXIS} all inner ends",
        dims="drop keep",
    )
    def plan(x: Value, axes: str, dims: str) -> Planned:
        chosen = axes_of(x, axes)
        terms = math.prod(x.shape[axis] for axis in chosen)
        return limits(_reduced(x, chosen, dims == "keep"), terms), (chosen, dims == "keep")


def _sum(x: Value, terms: int) -> Value:
    return x.within(x.low, x.high, terms * x.low, terms * x.high)


def _product(x: Value, terms: int) -> Value:
    need(terms <= 4, "few factors")
    return x.within(-(x.peak**terms), x.peak**terms)


_reduction("reduce_sum", "SUM", NUMBERS, _sum)
_reduction("reduce_mean", "MEAN", REALS)
_reduction("reduce_prod", "REDUCE_PROD", REALS, _product)
_reduction("reduce_max", "REDUCE_MAX", NUMBERS)
_reduction("reduce_min", "REDUCE_MIN", NUMBERS)
_reduction("reduce_any", "REDUCE_ANY", [BOOL])
_reduction("reduce_all", "REDUCE_ALL", [BOOL])


def _position(name: str, builtin: str) -> None:
    @entry(
        "reduction",
        lambda tf, x, axis: getattr(tf, name)(x, axis, output_type=INTEGER),
        lambda g, x, axis: g.op(builtin, x, axis, to=INTEGER, output_type="INT32"),
        name=name,
        axis=ONE_AXIS,
    )
    def plan(x: Value, axis: str) -> Planned:
        axes = axes_of(x, axis)
        return Value(_reduced(x, axes, False).shape, INTEGER, 0, x.shape[axes[0]] - 1), axes


_position("argmax", "ARG_MAX")
_position("argmin", "ARG_MIN")


@entry(
    "reduction",
    "cumsum",
    lambda g, x, axis, skip, back: g.op("CUMSUM", x, axis, exclusive=skip, reverse=back),
    NUMBERS,
    axis=ONE_AXIS,
    way="forward exclusive backward",
)
def cumsum(x: Value, axis: str, way: str) -> Planned:
    (along,) = axes_of(x, axis)
    return _sum(x.within(x.low, x.high, 0), x.shape[along]), (
        along,
        way == "exclusive",
        way == "backward",
    )


@entry(
    "reduction",
    lambda tf, x: tf.math.top_k(x, 2)[0],
    lambda g, x: g.op("TOPK_V2", x, 2, to=[None, INTEGER])[0],
)
def top_two(x: Value) -> Planned:
    need(x.rank and x.shape[-1] > 1, "two elements in a row")
    return x.shaped((*x.shape[:-1], 2)), ()


def _along(builtin: str) -> Callable[..., Any]:
    """These builtins know only the last axis."""

    def direct(g: Any, x: Any, axis: int) -> Any:
        order = list(range(len(x.shape)))
        order[axis], order[-1] = order[-1], order[axis]
        if order == sorted(order):
            return g.op(builtin, x)
        return g.op("TRANSPOSE", g.op(builtin, g.op("TRANSPOSE", x, order)), order)

    return direct


@entry("normalization", "nn.softmax", _along("SOFTMAX"), axis=ONE_AXIS)
def softmax(x: Value, axis: str) -> Planned:
    return x.within(0, 1), axes_of(x, axis)


@entry("normalization", "nn.log_softmax", _along("LOG_SOFTMAX"), axis=ONE_AXIS)
def log_softmax(x: Value, axis: str) -> Planned:
    axes = axes_of(x, axis)
    return x.within(x.low - x.high - math.log(x.shape[axes[0]]), 0), axes


@entry("normalization", "math.l2_normalize", _along("L2_NORMALIZATION"), axis=ONE_AXIS)
def l2_normalize(x: Value, axis: str) -> Planned:
    return x.within(-1, 1), axes_of(x, axis)


def _normalize_all(g: Any, x: Any, sizes: list[int]) -> Any:
    return g.op("RESHAPE", g.op("L2_NORMALIZATION", g.op("RESHAPE", x, [-1])), sizes)


@entry("normalization", lambda tf, x, _: tf.math.l2_normalize(x), _normalize_all)
def l2_normalize_all(x: Value) -> Planned:
    need(x.rank, "an axis")
    return x.within(-1, 1), [[-1, *x.shape[1:]]]
