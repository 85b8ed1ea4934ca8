"""Builtins that add up K terms: `K * epsilon * (the op on absolute values)`."""

import math
from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from opgrid.flatmodel.arrays import Array
from opgrid.semantics.bound import Amount
from .error_model import ErrorModel, Node, Rounding

_SAME = 0  # the schema's code for SAME padding
_MOST_REPEATS = 64


def _linear(apply: Callable[[Node, Array], Array], terms: Callable[[Node], int]) -> ErrorModel:
    """An operator that is linear in its first input, with no negative coefficient."""

    def rounding(node: Node) -> Rounding:
        count = max(terms(node), 1)
        # Adding one value again and again rounds the same way each time: nothing averages out.
        independent = count <= _MOST_REPEATS * np.unique(node.inputs[0]).size
        return Rounding(0, count * apply(node, node.size(0)), count if independent else 1)

    return ErrorModel(
        lambda n, errors: apply(n, errors[0]), rounding, lambda n: apply(n, n.inputs[0])
    )


def _bilinear(
    apply: Callable[[Node, Array, Array], Array],
    terms: Callable[[Array], int] | None = None,
    places: tuple[int, int, int] = (0, 1, 2),
) -> ErrorModel:
    """A sum of products plus a bias. `places` are the positions of data, weights and bias."""
    x, w, bias = places

    def spread(node: Node, errors: Sequence[Array]) -> Amount:
        total = errors[bias] if bias < len(errors) else np.zeros(())
        if errors[x].any():
            total = total + apply(node, errors[x], node.size(w) + errors[w])
        return total + apply(node, node.size(x), errors[w]) if errors[w].any() else total

    def rounding(node: Node) -> Rounding:
        count = 1 + (terms(node.inputs[w]) if terms else _inner_size(node))
        return Rounding(
            0, count * (apply(node, node.size(x), node.size(w)) + node.size(bias)), count
        )

    def exact(node: Node) -> Array:
        products = apply(node, node.inputs[x], node.inputs[w])
        return products + node.inputs[bias] if bias < len(node.inputs) else products

    return ErrorModel(spread, rounding, exact)


def _geometry(node: Node, rank: int) -> tuple[list[int], list[int]]:
    """Strides and dilations of the spatial axes."""
    axes = "DHW"[-rank:]
    return (
        [getattr(node.options, f"stride{axis}") for axis in axes],
        [getattr(node.options, f"dilation{axis}Factor", 1) for axis in axes],
    )


def _taps(
    node: Node, large: Sequence[int], small: Sequence[int], kernel: Sequence[int]
) -> tuple[list[tuple[int, int]], list[tuple[tuple[int, ...], tuple[slice, ...]]]]:
    """How a kernel slides over the `large` grid to give the `small` one.

    Returns the padding of each axis, and for each kernel position its slice of the padded grid.
    """
    strides, dilations = _geometry(node, len(kernel))
    padding = []
    for size, count, width, stride, dilation in zip(
        large, small, kernel, strides, dilations, strict=True
    ):
        missing = max((count - 1) * stride + (width - 1) * dilation + 1 - size, 0)
        before = missing // 2 if node.options.padding == _SAME else 0
        padding.append((before, missing - before))
    taps = []
    for tap in product(*map(range, kernel)):
        spans = zip(tap, small, strides, dilations, strict=True)
        window = (slice(t * d, t * d + n * s, s) for t, n, s, d in spans)
        taps.append((tap, (slice(None), *window)))
    return [(0, 0), *padding, (0, 0)], taps


def _slide(
    node: Node, x: Array, kernel: Sequence[int], term: Callable[[Array, tuple[int, ...]], Array]
) -> Array:
    padding, taps = _taps(node, x.shape[1:-1], node.output.shape[1:-1], kernel)
    padded = np.pad(x, padding)
    return sum((term(padded[window], tap) for tap, window in taps), np.zeros(node.output.shape))


def _conv(node: Node, x: Array, w: Array) -> Array:
    """`w` is [*kernel, channels of one group, outputs]."""
    groups = x.shape[-1] // w.shape[-2]

    def term(window: Array, tap: tuple[int, ...]) -> Array:
        pairs = zip(np.split(window, groups, -1), np.split(w[tap], groups, -1), strict=True)
        return np.concatenate([data @ weights for data, weights in pairs], -1)

    return _slide(node, x, w.shape[:-2], term)


def _depthwise(node: Node, x: Array, w: Array) -> Array:
    repeated = np.repeat(x, w.shape[-1] // x.shape[-1], -1)
    return _slide(node, repeated, w.shape[1:-1], lambda window, tap: window * w[0][tap])


def _transposed_conv(node: Node, x: Array, w: Array) -> Array:
    """`w` is [*kernel, outputs, channels]."""
    shape = node.output.shape
    padding, taps = _taps(node, shape[1:-1], x.shape[1:-1], w.shape[:-2])
    padded = np.pad(np.zeros(shape), padding)
    for tap, window in taps:
        padded[window] += x @ w[tap].T
    return padded[tuple(slice(p, p + n) for (p, _), n in zip(padding, shape, strict=True))]


def _fully_connected(node: Node, x: Array, w: Array) -> Array:
    if x.size == 0:
        return np.zeros(node.output.shape)
    return (x.reshape(-1, w.shape[-1]) @ w.T).reshape(node.output.shape)


def _batch_matmul(node: Node, x: Array, w: Array) -> Array:
    return (x.mT if node.options.adjX else x) @ (w.mT if node.options.adjY else w)


def _inner_size(node: Node) -> int:
    return node.inputs[0].shape[-2 if node.options.adjX else -1]


def _window(node: Node) -> tuple[int, int]:
    return node.options.filterHeight, node.options.filterWidth


def _average_pool(node: Node, x: Array) -> Array:
    total, count = (_slide(node, v, _window(node), lambda w, _: w) for v in (x, np.ones_like(x)))
    return total / np.maximum(count, 1)


def _l2_pool(node: Node, errors: Sequence[Array]) -> Amount:
    """It is a norm, so it moves by at most the norm of the errors."""
    return np.sqrt(_average_pool(node, errors[0] ** 2))


def _l2_pool_rounding(node: Node) -> Rounding:
    # No term cancels, so the error is relative, but for squares that underflow.
    info = np.finfo(np.float32)
    return Rounding(math.prod(_window(node)) + 3, math.sqrt(info.tiny) / float(info.eps))


def _sum(node: Node, x: Array) -> Array:
    axes = {int(axis) % x.ndim for axis in node.inputs[1].ravel()} if x.ndim else set()
    return x.sum(tuple(axes)).reshape(node.output.shape)


def _reduced(node: Node) -> int:
    return node.inputs[0].size // max(node.output.size, 1)


def _cumulative(node: Node, x: Array) -> Array:
    axis = int(node.inputs[1].item())
    if node.options.reverse:
        return np.flip(np.flip(x, axis).cumsum(axis), axis)
    return x.cumsum(axis)


def _per_filter(w: Array) -> int:
    return math.prod(w.shape[1:])


ERROR_MODELS = {
    "CONV_2D": _bilinear(lambda node, x, w: _conv(node, x, np.moveaxis(w, 0, -1)), _per_filter),
    "CONV_3D": _bilinear(_conv, lambda w: math.prod(w.shape[:-1])),
    "DEPTHWISE_CONV_2D": _bilinear(_depthwise, lambda w: math.prod(w.shape[:-1])),
    "TRANSPOSE_CONV": _bilinear(
        lambda node, x, w: _transposed_conv(node, x, np.moveaxis(w, 0, -2)), _per_filter, (2, 1, 3)
    ),
    "CONV_3D_TRANSPOSE": _bilinear(_transposed_conv, lambda w: w.size // w.shape[-2], (2, 1, 3)),
    "FULLY_CONNECTED": _bilinear(_fully_connected, _per_filter),
    "BATCH_MATMUL": _bilinear(_batch_matmul),
    # The division by the count is one term more.
    "AVERAGE_POOL_2D": _linear(_average_pool, lambda node: math.prod(_window(node)) + 1),
    "L2_POOL_2D": ErrorModel(_l2_pool, _l2_pool_rounding),
    "MEAN": _linear(lambda n, x: _sum(n, x) / max(_reduced(n), 1), lambda n: _reduced(n) + 1),
    "SUM": _linear(_sum, _reduced),
    "CUMSUM": _linear(_cumulative, lambda node: node.inputs[0].shape[int(node.inputs[1].item())]),
}

# The data input of builtins that, given float data and integer weights, quantize it on the fly.
HYBRID_INPUT = {
    "CONV_2D": 0,
    "DEPTHWISE_CONV_2D": 0,
    "FULLY_CONNECTED": 0,
    "BATCH_MATMUL": 0,
    "TRANSPOSE_CONV": 2,
}
