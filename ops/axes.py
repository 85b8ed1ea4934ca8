"""Axes and input values that reductions, rankings and normalizations share."""

import math
from collections.abc import Sequence

import numpy as np

from opgrid import Domain
from opgrid.flatmodel.arrays import Array, Shape
from opgrid.generators.declare.values import Random

Axis = int | tuple[int, ...] | None
Dimensions = Sequence[int | None]

# No two neighbouring sizes are equal, so that a wrong stride shows.
HIGH_RANKS = [(2, 3, 1, 2, 3), (2, 1, 3, 2, 3, 2), (2, 3, 1, 2, 1, 3, 2)]
_PEAK = [1, 2, np.nan, 8, 3]


def axes_of(shape: Dimensions, axis: Axis) -> Sequence[int]:
    return range(len(shape)) if axis is None else np.atleast_1d(axis).tolist()


def fits(shape: Dimensions, axis: Axis) -> bool:
    """Whether the shape has each axis, and none is named twice."""
    axes, rank = axes_of(shape, axis), len(shape)
    return all(-rank <= a < rank for a in axes) and len({a % rank for a in axes}) == len(axes)


def reduced(shape: Dimensions, axis: Axis) -> int:
    """The most elements that go into one output. A dynamic dimension is at most 3."""
    return math.prod(shape[a] or 3 for a in axes_of(shape, axis))


def _walking_nan(rng: Random, shape: Shape) -> Array:
    return np.where(np.eye(shape[0], shape[1]), np.nan, rng.uniform(-4, 4, shape))


def ranked(pattern: str, dtype: str) -> Domain:
    """Values on which a comparison can go wrong."""

    def neighbours(rng: Random, shape: Shape) -> Array:
        steps = rng.integers(0, 64, shape)
        return 1 + steps * 2.0**-23 if dtype == "float32" else np.iinfo(dtype).max - steps

    return {
        "any": Domain(),
        "finite": Domain(finite=True),
        # These two catch a running maximum or minimum that starts from zero.
        "negative": Domain(high=-1, finite=True),
        "positive": Domain(low=1, finite=True),
        "ties": Domain(draw=lambda rng, shape: rng.integers(0, 4, shape)),
        # They differ in their lowest bits only.
        "neighbours": Domain(draw=neighbours),
        # Row i has its NaN at position i.
        "walking_nan": Domain(draw=_walking_nan),
        "nan_beside_peak": Domain(draw=lambda rng, shape: [np.roll(_PEAK, i) for i in range(5)]),
    }[pattern]
