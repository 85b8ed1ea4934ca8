"""Operators that only move, copy or drop elements."""

import math
from dataclasses import replace
from typing import Any

from opgrid.generators.graphs.entry import ANY_TYPE, NUMBERS, Planned, entry
from opgrid.generators.graphs.values import INTEGER, REAL, Value, need, splat
from .reductions import ONE_AXIS, axes_of


def _resized(x: Value, axis: int, *sizes: int) -> Value:
    """Put any number of sizes in the place of one axis."""
    axis %= x.rank
    return x.shaped((*x.shape[:axis], *sizes, *x.shape[axis + 1 :]))


def _at(x: Value, axis: int, there: Any, elsewhere: Any) -> list[Any]:
    return [there if i == axis % x.rank else elsewhere for i in range(x.rank)]


@entry("view", "transpose", "TRANSPOSE", ANY_TYPE, order="reversed swap forth back same")
def transpose(x: Value, order: str) -> Planned:
    need(x.rank > 1, "two axes")
    *outer, row, column = axes = list(range(x.rank))
    chosen = {
        "reversed": axes[::-1],
        "swap": [*outer, column, row],
        "forth": [0, column, *axes[1:-1]],  # NHWC to NCHW
        "back": [0, *axes[2:], 1],
        "same": axes,
    }[order]
    return x.shaped([x.shape[axis] for axis in chosen]), [chosen]


@entry("view", "reshape", "RESHAPE", ANY_TYPE, to="flat rows batch lifted column turned image")
def reshape(x: Value, to: str) -> Planned:
    inner, depth = x.shape[1:], x.shape[-1] if x.rank > 1 else 1
    sizes = {
        "flat": [-1],
        "rows": [-1, depth],
        "batch": [-1, math.prod(inner)],
        "lifted": [1, -1, *inner],
        "column": [-1, *inner, 1],
        "turned": [*inner[::-1], -1],
        "image": [1, -1, 1, depth],
    }[to]
    open_size = math.prod(x.shape) // -math.prod(sizes)
    return x.shaped([open_size if size < 0 else size for size in sizes]), [sizes]


@entry("view", "expand_dims", "EXPAND_DIMS", ANY_TYPE, axis="first back")
def expand_dims(x: Value, axis: str) -> Planned:
    return (x.shaped((1, *x.shape)), [0]) if axis == "first" else (x.shaped((*x.shape, 1)), [-1])


@entry(
    "view",
    "squeeze",
    lambda g, x, axes: g.op("SQUEEZE", x, squeeze_dims=axes),
    ANY_TYPE,
    axis=ONE_AXIS,
)
def squeeze(x: Value, axis: str) -> Planned:
    (along,) = axes_of(x, axis)
    need(x.shape[along] == 1, "an axis of size 1")
    return _resized(x, along), [[along]]


@entry("movement", "slice", "SLICE", ANY_TYPE, axis=ONE_AXIS, part="head tail whole")
def slice_(x: Value, axis: str, part: str) -> Planned:
    (along,) = axes_of(x, axis)
    start, size = {"head": (0, 1), "tail": (1, -1), "whole": (0, -1)}[part]
    result = _resized(x, along, size if size > 0 else x.shape[along] - start)
    return result, (_at(x, along, start, 0), _at(x, along, size, -1))


def _strided_tensorflow(tf: Any, x: Any, begin: Any, steps: Any, whole: int, shrunk: int) -> Any:
    end = [start + 1 for start in begin]
    return tf.strided_slice(x, begin, end, steps, whole, whole, shrink_axis_mask=shrunk)


def _strided_direct(g: Any, x: Any, begin: Any, steps: Any, whole: int, shrunk: int) -> Any:
    masks = {"begin_mask": whole, "end_mask": whole, "shrink_axis_mask": shrunk}
    return g.op("STRIDED_SLICE", x, begin, [start + 1 for start in begin], steps, **masks)


@entry(
    "movement",
    _strided_tensorflow,
    _strided_direct,
    ANY_TYPE,
    axis=ONE_AXIS,
    take="even backward index",
)
def strided_slice(x: Value, axis: str, take: str) -> Planned:
    (along,) = axes_of(x, axis)
    every, bit = (1 << x.rank) - 1, 1 << along % x.rank
    if take == "index":
        return _resized(x, along), (_at(x, along, -1, 0), [1] * x.rank, every - bit, bit)
    step = 2 if take == "even" else -1
    result = _resized(x, along, -(-x.shape[along] // abs(step)))
    return result, ([0] * x.rank, _at(x, along, step, 1), every, 0)


@entry("movement", "reverse", "REVERSE_V2", ANY_TYPE, axis=ONE_AXIS)
def reverse(x: Value, axis: str) -> Planned:
    return x, [axes_of(x, axis)]


def _padded(x: Value, axes: str, before: int, after: int) -> tuple[Value, list[list[int]]]:
    chosen = {axis % x.rank for axis in axes_of(x, axes)}
    margins = [[before, after] if axis in chosen else [0, 0] for axis in range(x.rank)]
    return x.shaped([n + sum(own) for n, own in zip(x.shape, margins, strict=True)]), margins


@entry("movement", "pad", "PAD", NUMBERS, axes="back first inner all", sides="both after none")
def pad(x: Value, axes: str, sides: str) -> Planned:
    result, margins = _padded(x, axes, int(sides == "both"), int(sides != "none"))
    return result.joined(splat(0)), [margins]


@entry(
    "movement",
    lambda tf, x, margins, fill: tf.pad(x, margins, constant_values=fill),
    "PADV2",
    axes="back first inner all",
)
def pad_with_ones(x: Value, axes: str) -> Planned:
    result, margins = _padded(x, axes, 1, 1)
    return result.joined(splat(1)), (margins, splat(1))


@entry(
    "movement",
    "pad",
    lambda g, x, margins, mode: g.op("MIRROR_PAD", x, margins, mode=mode),
    axes="back first inner",
    mode="symmetric reflect",
)
def mirror_pad(x: Value, axes: str, mode: str) -> Planned:
    need(mode == "symmetric" or min(x.shape[i] for i in axes_of(x, axes)) > 1, "sizes above 1")
    result, margins = _padded(x, axes, 1, 1)
    return result, (margins, mode.upper())


@entry("movement", "tile", "TILE", ANY_TYPE, axis=ONE_AXIS, times="2 1")
def tile(x: Value, axis: str, times: str) -> Planned:
    (along,) = axes_of(x, axis)
    return _resized(x, along, int(times) * x.shape[along]), [_at(x, along, int(times), 1)]


@entry("movement", "broadcast_to", "BROADCAST_TO", ANY_TYPE, to="wider raised filled")
def broadcast_to(x: Value, to: str) -> Planned:
    shape = {"wider": [2, *x.shape], "raised": [1, *x.shape]}.get(to, [max(n, 2) for n in x.shape])
    need(shape, "an axis")
    return x.shaped(shape), [shape]


@entry(
    "join",
    lambda tf, x, y, axis: tf.concat([x, y], axis),
    lambda g, x, y, axis: g.op("CONCATENATION", x, y, axis=axis),
    ANY_TYPE,
    arity=2,
    axis=ONE_AXIS,
)
def concat(x: Value, y: Value, axis: str) -> Planned:
    (along,) = axes_of(x, axis)
    need(x.rank == y.rank and _resized(x, along).shape == _resized(y, along).shape, "equal sizes")
    return _resized(x, along, x.shape[along] + y.shape[along]).joined(y), [along]


@entry(
    "join",
    lambda tf, x, y, axis: tf.stack([x, y], axis),
    lambda g, x, y, axis: g.op("PACK", x, y, values_count=2, axis=axis),
    NUMBERS,
    arity=2,
    axis="first back",
)
def stack(x: Value, y: Value, axis: str) -> Planned:
    need(x.shape == y.shape, "operands of one shape")
    result = x.joined(y).shaped((2, *x.shape) if axis == "first" else (*x.shape, 2))
    return result, [0 if axis == "first" else -1]


@entry(
    "movement",
    lambda tf, x, axis: tf.split(x, 2, axis)[1],
    lambda g, x, axis: g.op("SPLIT", axis, x, to=[None, None], num_splits=2)[1],
    NUMBERS,
    axis=ONE_AXIS,
)
def second_half(x: Value, axis: str) -> Planned:
    (along,) = axes_of(x, axis)
    need(x.shape[along] % 2 == 0, "an even size")
    return _resized(x, along, x.shape[along] // 2), [along]


@entry(
    "movement",
    lambda tf, x, count, axis: tf.unstack(x, count, axis)[-1],
    lambda g, x, count, axis: g.op("UNPACK", x, to=[None] * count, num=count, axis=axis)[-1],
    NUMBERS,
    axis=ONE_AXIS,
)
def unstack(x: Value, axis: str) -> Planned:
    (along,) = axes_of(x, axis)
    need(x.shape[along] <= 4, "a short axis")
    return _resized(x, along), (x.shape[along], along)


@entry(
    "movement",
    lambda tf, x, indices, axis: tf.gather(x, indices, axis=axis),
    lambda g, x, indices, axis: g.op("GATHER", x, indices, axis=axis),
    ANY_TYPE,
    axis=ONE_AXIS,
    indices="scalar one ends all",
)
def gather(x: Value, axis: str, indices: str) -> Planned:
    (along,) = axes_of(x, axis)
    size = x.shape[along]
    if indices == "scalar":
        return _resized(x, along), (0, along)
    chosen = {"one": [0], "ends": [size - 1, 0, 0], "all": list(range(size))}[indices]
    return _resized(x, along, len(chosen)), (chosen, along)


@entry("movement", "gather_nd", "GATHER_ND", NUMBERS, rows="last all reversed")
def gather_nd(x: Value, rows: str) -> Planned:
    need(x.rank, "an axis")
    every = [[row] for row in range(x.shape[0])]
    chosen = {"last": every[-1:], "all": every, "reversed": every[::-1]}[rows]
    return _resized(x, 0, len(chosen)), [chosen]


@entry(
    "movement",
    lambda tf, x, on, off: tf.one_hot(x, 3, on, off),
    lambda g, x, on, off: g.op("ONE_HOT", x, 3, on, off, to=REAL, axis=-1),
    [INTEGER],
)
def one_hot(x: Value) -> Planned:
    return replace(x.shaped((*x.shape, 3)).within(0, 1), dtype=REAL), (splat(1), splat(0))


def _blocks(name: str, batch: float, side: float, depth: float, *arguments: Any) -> None:
    def direct(g: Any, x: Any, *more: Any) -> Any:
        if len(more) > 1:
            return g.op(name.upper(), x, *more)
        return g.op(name.upper(), x, block_size=2)

    function = "batch_to_space" if name == "batch_to_space_nd" else f"nn.{name}".removesuffix("_nd")

    @entry("image", function, direct, name=name)
    def plan(x: Value) -> Planned:
        need(x.rank == 4, "an image")
        shape = [n * factor for n, factor in zip(x.shape, (batch, side, side, depth), strict=True)]
        need(not any(size % 1 for size in shape), "whole blocks")
        return x.shaped(list(map(int, shape))), arguments


_blocks("space_to_depth", 1, 1 / 2, 4, 2)
_blocks("depth_to_space", 1, 2, 1 / 4, 2)
_blocks("space_to_batch_nd", 4, 1 / 2, 1, [2, 2], [[0, 0], [0, 0]])
_blocks("batch_to_space_nd", 1 / 4, 2, 1, [2, 2], [[0, 0], [0, 0]])
