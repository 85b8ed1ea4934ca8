"""Operators with weights or windows."""

import math
from collections.abc import Sequence
from typing import Any

from opgrid.generators.graphs.entry import Planned, entry
from opgrid.generators.graphs.values import REAL, Value, constant, need

# `many` gives 1,024 weights, which is the fewest that the dynamic mode quantizes.
_UNITS, _MANY_WEIGHTS = "2 1 5 many", 1024
_WINDOW = {"window": "1 2 3", "stride": "1 2", "padding": "same valid"}


def _units(word: str, terms: int) -> int:
    return -(-_MANY_WEIGHTS // terms) if word == "many" else int(word)


def _weighted(x: Value, shape: Sequence[int], terms: int) -> tuple[Value, Value]:
    """Return limits for sums of so many products, and weights that keep them near x's."""
    size = 1 / math.sqrt(terms)
    reach = x.peak * size * terms
    return x.within(-reach, reach), Value(tuple(shape), REAL, -size, size)


def _windows(x: Value, window: str, stride: str, padding: str) -> list[int]:
    need(x.rank == 4, "an image")
    lost = int(window) - 1 if padding == "valid" else 0
    return [x.shape[0], *(-(-(size - lost) // int(stride)) for size in x.shape[1:3])]


def _geometry(stride: int, padding: str) -> dict[str, Any]:
    return {"stride_h": stride, "stride_w": stride, "padding": padding}


def _dense(g: Any, x: Any, shape: Sequence[int], weights: Value) -> Any:
    return g.layer("FULLY_CONNECTED", x, weights.shaped(shape[::-1]), keep_num_dims=True)


@entry("layer", lambda tf, x, _, w: tf.matmul(x, w), _dense, units=_UNITS)
def dense(x: Value, units: str) -> Planned:
    need(x.rank > 1, "two axes")
    depth = x.shape[-1]
    result, weights = _weighted(x, (depth, _units(units, depth)), depth)
    return result.shaped((*x.shape[:-1], weights.shape[1])), (weights.shape, weights)


@entry("layer", lambda tf, x, _, w: tf.tensordot(x, w, 1), _dense, units=_UNITS)
def tensordot(x: Value, units: str) -> Planned:
    need(x.rank, "an axis")
    depth = x.shape[-1]
    result, weights = _weighted(x, (depth, _units(units, depth)), depth)
    return result.shaped((*x.shape[:-1], weights.shape[1])), (weights.shape, weights)


@entry(
    "product",
    "matmul",
    lambda g, x, y, left, right: g.op("BATCH_MATMUL", x, y, adj_x=left, adj_y=right),
    arity=2,
    transposed="neither second first both",
)
def matmul(x: Value, y: Value, transposed: str) -> Planned:
    need(x.rank > 1 and y.rank > 1, "matrices")
    left, right = transposed in ("first", "both"), transposed in ("second", "both")
    rows, terms = x.shape[-2:][:: -1 if left else 1]
    others, columns = y.shape[-2:][:: -1 if right else 1]
    need(terms == others and y.shape[:-2] in ((), x.shape[:-2]), "sizes that agree")
    reach = terms * x.peak * y.peak
    return x.shaped((*x.shape[:-2], rows, columns)).within(-reach, reach), (left, right)


def _conv(g: Any, x: Any, w: Value, stride: int, padding: str) -> Any:
    return g.layer("CONV_2D", x, w.shaped((w.shape[3], *w.shape[:3])), **_geometry(stride, padding))


@entry("image_layer", "nn.conv2d", _conv, filters=_UNITS, **_WINDOW)  # type: ignore[arg-type]
def conv(x: Value, filters: str, window: str, stride: str, padding: str) -> Planned:
    places, side = _windows(x, window, stride, padding), int(window)
    terms = side * side * x.shape[3]
    result, w = _weighted(x, (side, side, x.shape[3], _units(filters, terms)), terms)
    return result.shaped((*places, w.shape[3])), (w, int(stride), padding.upper())


def _depthwise(g: Any, x: Any, w: Value, stride: int, padding: str) -> Any:
    *window, depth, copies = w.shape
    filters = w.shaped((1, *window, depth * copies))
    return g.layer(
        "DEPTHWISE_CONV_2D", x, filters, depth_multiplier=copies, **_geometry(stride, padding)
    )


@entry(
    "image_layer",
    lambda tf, x, w, stride, padding: tf.nn.depthwise_conv2d(x, w, [1, stride, stride, 1], padding),
    _depthwise,
    copies="1 2",
    **_WINDOW,  # type: ignore[arg-type]
)
def depthwise(x: Value, copies: str, window: str, stride: str, padding: str) -> Planned:
    places, side = _windows(x, window, stride, padding), int(window)
    result, w = _weighted(x, (side, side, x.shape[3], int(copies)), side * side)
    return result.shaped((*places, x.shape[3] * int(copies))), (w, int(stride), padding.upper())


def _transposed(g: Any, x: Any, w: Value, shape: list[int], stride: int) -> Any:
    filters = g.weights(w.shaped((w.shape[2], *w.shape[:2], w.shape[3])), hybrid=False)
    return g.op("TRANSPOSE_CONV", shape, filters, x, **_geometry(stride, "SAME"))


@entry("image_layer", "nn.conv2d_transpose", _transposed, window="1 2 3", stride="1 2")
def transpose_conv(x: Value, window: str, stride: str) -> Planned:
    need(x.rank == 4, "an image")
    side, (batch, height, width, depth) = int(window), x.shape
    shape = [batch, height * int(stride), width * int(stride), 2]
    result, w = _weighted(x, (side, side, 2, depth), side * side * depth)
    return result.shaped(shape), (w, shape, int(stride))


def _pool(name: str, builtin: str) -> None:
    def direct(g: Any, x: Any, side: int, stride: int, padding: str) -> Any:
        return g.op(builtin, x, filter_height=side, filter_width=side, **_geometry(stride, padding))

    @entry("image", f"nn.{name}2d", direct, name=name, **_WINDOW)  # type: ignore[arg-type]
    def plan(x: Value, window: str, stride: str, padding: str) -> Planned:
        result = x.shaped((*_windows(x, window, stride, padding), x.shape[3]))
        return result, (int(window), int(stride), padding.upper())


_pool("avg_pool", "AVERAGE_POOL_2D")
_pool("max_pool", "MAX_POOL_2D")


def _resize(name: str, method: str, builtin: str) -> None:
    @entry(
        "image",
        lambda tf, x, size: tf.image.resize(x, size, method),
        lambda g, x, size: g.op(builtin, x, size, half_pixel_centers=True),
        name=name,
        to="double same single",
    )
    def plan(x: Value, to: str) -> Planned:
        need(x.rank == 4, "an image")
        size = [{"double": 2 * side, "same": side, "single": 1}[to] for side in x.shape[1:3]]
        return x.shaped((x.shape[0], *size, x.shape[3])), [size]


_resize("resize_bilinear", "bilinear", "RESIZE_BILINEAR")
_resize("resize_nearest", "nearest", "RESIZE_NEAREST_NEIGHBOR")


@entry(
    "layer",
    lambda tf, x, *moments: tf.nn.batch_normalization(x, *moments, 1e-3),
    lambda g, x, mean, _, offset, scale: g.op(
        "ADD", g.op("MUL", g.op("SUB", x, mean), scale), offset
    ),
)
def batch_norm(x: Value) -> Planned:
    moments = [constant(kind, x.shape[-1:]) for kind in ("random", "positive", "random", "random")]
    return x.within(-3 * x.peak - 8, 3 * x.peak + 8), moments
