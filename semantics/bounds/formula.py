"""Bounds that an op set states itself, where the lowering must not set them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from opgrid.semantics.bound import Amount

Stated = float | Callable[..., Amount]


@dataclass(frozen=True)
class Formula:
    ulps: float
    magnitude: Stated
    distribution: Callable[..., Sequence[float]] | None = None
    lowering: Stated = 0
    peak: Stated = 0


def within(
    ulps: float = 0, magnitude: Stated = 0, *, lowering: Stated = 0, peak: Stated = 0
) -> Formula:
    """Allow float outputs an error of `epsilon * (ulps * |expected| + magnitude)`.

    `magnitude` may be a function. Its arguments are filled by name from the case's parameters
    and from its inputs and constants, which arrive as float64 with NaN and infinities as zero.
    It may also take `output`, the name of the output in question, and `result`, its exact value.

    A runtime is handed the model, so it is not to blame for a poor lowering. `lowering` is the
    further magnitude that the model's own operators lose, and `peak` the largest value between
    them, which may overflow. Both may be functions. The converter is allowed neither.
    """
    return Formula(ulps, magnitude, lowering=lowering, peak=peak)


def drawn_from(distribution: Callable[..., Sequence[float]]) -> Formula:
    """For random ops: a function, filled by name, gives `(low, high, mean, deviation)`."""
    return Formula(0, 0, distribution)
