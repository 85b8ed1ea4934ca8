"""The sums of products in convolutions and matrix products, on plain arrays.

Each function takes the builtin's options, its data and its weights in the schema's layouts. On
integers held as float64 the sums are exact, because they stay far below 2^53.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from opgrid.flatmodel.arrays import Array
from .windows import Windows, spatial_axes, transposed_windows, windows


def conv_2d(options: Any, x: Array, w: Array) -> Array:
    """`w` is [outputs, height, width, channels of one group]."""
    return _correlate(windows(spatial_axes(options, x.shape[1:-1], w.shape[1:-1])), x, w)


def conv_3d(options: Any, x: Array, w: Array) -> Array:
    """`w` is [depth, height, width, channels, outputs]."""
    return conv_2d(options, x, w.transpose(4, 0, 1, 2, 3))


def depthwise_conv_2d(options: Any, x: Array, w: Array) -> Array:
    """`w` is [1, height, width, outputs]. Each channel feeds a run of consecutive outputs."""
    outputs = w.shape[-1]
    if outputs != x.shape[-1]:
        x = np.repeat(x, outputs // x.shape[-1], -1)
    patches = windows(spatial_axes(options, x.shape[1:-1], w.shape[1:-1])).of(x)
    return np.asarray(np.einsum("nhwtc,tc->nhwc", patches, w.reshape(-1, outputs)))


def transpose_conv(options: Any, shape: Array, x: Array, w: Array) -> Array:
    """The gradient of a convolution over a tensor of `shape`. `w` is [outputs, *taps, channels]."""
    axes = spatial_axes(options, tuple(map(int, shape[1:-1])), w.shape[1:-1])
    given = tuple(replace(a, count=size) for a, size in zip(axes, x.shape[1:-1], strict=True))
    return _correlate(transposed_windows(given), x, w)


def conv_3d_transpose(options: Any, shape: Array, x: Array, w: Array) -> Array:
    """`w` is [depth, height, width, outputs, channels]."""
    return transpose_conv(options, shape, x, w.transpose(3, 0, 1, 2, 4))


def fully_connected(options: Any, x: Array, w: Array) -> Array:
    """`w` is [outputs, depth]. The data is cut into rows of that depth, whatever its shape."""
    if getattr(options, "keepNumDims", False):
        return np.asarray(x @ w.T)
    depth = w.shape[1]
    rows = x.size // depth if depth else np.prod(x.shape[:-1], dtype=int)
    return np.asarray(x.reshape(rows, depth) @ w.T)


def batch_matmul(options: Any, x: Array, w: Array) -> Array:
    left = x.swapaxes(-1, -2) if getattr(options, "adjX", False) else x
    right = w.swapaxes(-1, -2) if getattr(options, "adjY", False) else w
    return np.asarray(left @ right)


def _correlate(sliding: Windows, x: Array, w: Array) -> Array:
    outputs, depth, taps = w.shape[0], w.shape[-1], sliding.table.shape[1]
    groups, shape = x.shape[-1] // depth, (x.shape[0], *sliding.shape)
    rows = math.prod(shape)
    patches = sliding.of(x).reshape(rows, taps, groups, depth).transpose(2, 0, 1, 3)
    filters = w.reshape(groups, outputs // groups, taps * depth).transpose(0, 2, 1)
    sums = patches.reshape(groups, rows, taps * depth) @ filters
    return np.asarray(sums.transpose(1, 0, 2).reshape(*shape, outputs))
