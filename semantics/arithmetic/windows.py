"""Slide a window over a grid: the geometry that convolutions, pools and window reductions share."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from opgrid.flatmodel.arrays import Array

_SAME = 0  # the schema's code for SAME padding


@dataclass(frozen=True)
class Axis:
    """Tap `t` of window `i` lies at `i * stride + t * dilation - before`."""

    size: int  # of the grid
    count: int  # of windows
    taps: int
    stride: int = 1
    dilation: int = 1
    before: int = 0


@dataclass(frozen=True, eq=False)
class Windows:
    """`table[i, t]` is the flat place that tap `t` of window `i` reads, or -1 in the padding."""

    shape: tuple[int, ...]  # of the grid of windows
    table: Array

    def of(self, x: Array, padding: Any = 0) -> Array:
        """From [batch, *grid, channels] to [batch, *windows, taps, channels]."""
        batch, channels, places = x.shape[0], x.shape[-1], math.prod(x.shape[1:-1])
        padded = np.empty((batch, places + 1, channels), x.dtype)
        padded[:, :places] = x.reshape(batch, places, channels)
        padded[:, places] = padding
        taps = self.table.shape[1]
        return padded.take(self.table, 1).reshape(batch, *self.shape, taps, channels)

    @property
    def counts(self) -> Array:
        """How many taps of each window lie inside the grid, as [*windows, 1]."""
        return np.asarray((self.table >= 0).sum(1)).reshape(*self.shape, 1)


def window_count(size: int, taps: int, stride: int, dilation: int) -> int:
    """How many windows fit without padding."""
    return max((size - (taps - 1) * dilation - 1) // stride + 1, 0)


def spatial_axes(options: Any, grid: tuple[int, ...], kernel: tuple[int, ...]) -> tuple[Axis, ...]:
    """TensorFlow's padding: SAME gives ceil(size / stride) windows, and pads the odd one after."""
    axes = []
    for name, size, taps in zip("DHW"[-len(grid) :], grid, kernel, strict=True):
        stride = getattr(options, f"stride{name}")
        dilation = getattr(options, f"dilation{name}Factor", 1)
        if options.padding == _SAME:
            count = -(-size // stride)
        else:
            count = window_count(size, taps, stride, dilation)
        missing = max((count - 1) * stride + (taps - 1) * dilation + 1 - size, 0)
        axes.append(Axis(size, count, taps, stride, dilation, missing // 2))
    return tuple(axes)


@lru_cache(maxsize=64)
def windows(axes: tuple[Axis, ...]) -> Windows:
    places = [
        np.add.outer(np.arange(a.count) * a.stride - a.before, np.arange(a.taps) * a.dilation)
        for a in axes
    ]
    return _combined(places, [a.size for a in axes])


@lru_cache(maxsize=64)
def transposed_windows(axes: tuple[Axis, ...]) -> Windows:
    """For each place of the grid and each tap, the window whose tap lies there."""
    places = []
    for a in axes:
        start = np.subtract.outer(np.arange(a.size) + a.before, np.arange(a.taps) * a.dilation)
        places.append(np.where(start % a.stride, -1, start // a.stride))
    return _combined(places, [a.count for a in axes])


def _combined(places: list[Array], sizes: list[int]) -> Windows:
    table = np.zeros((1, 1), np.intp)
    for place, size in zip(places, sizes, strict=True):
        outer, inner = table[:, None, :, None], place[None, :, None, :]
        table = np.where((outer < 0) | (inner < 0) | (inner >= size), -1, outer * size + inner)
        table = table.reshape(math.prod(table.shape[:2]), math.prod(table.shape[2:]))
    return Windows(tuple(len(place) for place in places), table)
