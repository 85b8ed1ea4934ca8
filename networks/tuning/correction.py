"""Weight correction: round weights so that each channel keeps its mean and its spread."""

import numpy as np

from opgrid.flatmodel.arrays import Array

_STEPS = 127


def corrected(weights: Array, axis: int, per_channel: bool) -> Array:
    """Return floats that int8 represents exactly, so that the quantizer keeps them unchanged.

    With one scale for the tensor, only the spread of the whole can be kept.
    """
    moved = np.moveaxis(weights.astype(np.float64), axis, 0)
    rows = moved.reshape(len(moved), -1)
    over = 1 if per_channel else None
    scale = np.abs(rows).max(over, keepdims=True) / _STEPS
    scale = np.where(scale > 0, scale, 1)
    steps = np.rint(rows / scale)
    for _ in range(2):  # each of the two corrections disturbs the other a little
        steps = np.array([_with_sum(*pair) for pair in zip(steps, rows / scale, strict=True)])
        spread = steps.std(over, keepdims=True)
        scale = np.where(
            spread > 0, rows.std(over, keepdims=True) / np.maximum(spread, 1e-9), scale
        )
    return np.moveaxis((steps * scale).reshape(moved.shape), 0, axis)


def _with_sum(steps: Array, exact: Array) -> Array:
    """Flip the rounding of the values nearest to a tie, until the sums agree."""
    missing = round(float(exact.sum() - steps.sum()))
    way = 1 if missing > 0 else -1
    movable = np.flatnonzero(np.abs(steps) < _STEPS)  # the largest sets the scale
    nearest = movable[np.argsort(way * (steps - exact)[movable], kind="stable")[: abs(missing)]]
    return steps + way * np.isin(np.arange(steps.size), nearest)
