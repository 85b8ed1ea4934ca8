"""Between a quantized tensor's integers and the real values that they stand for."""

import numpy as np

from opgrid.flatmodel.arrays import Array, unpacked
from opgrid.flatmodel.model import Lattice
from .interval import HALF, SINGLE, Amount, Interval

# A kernel may work out its multiplier from the scales in float32, and apply it in float32 too.
_MULTIPLIER_ERROR = 3 * SINGLE.eps


def requantized(x: Interval, lattice: Lattice, slack: Amount = 0) -> Interval:
    """The lattice points, as real values, that rounding `x` to the nearest can reach.

    Ties go either way, values saturate, and NaN may become any point. `slack` is the kernel's
    error before it rounds, in steps.
    """
    first, last = (limit - lattice.zero_point for limit in lattice.limits)
    ideal, low, high = (each / lattice.scale for each in (x.ideal, x.low, x.high))
    # The zero point may be added in float32 before the rounding.
    reach = 0.5 + slack + SINGLE.eps * np.abs(lattice.zero_point)
    low, high = low - reach, high + reach
    low = np.ceil(low * (1 - _MULTIPLIER_ERROR * np.sign(low)))
    high = np.floor(high * (1 + _MULTIPLIER_ERROR * np.sign(high)))
    ideal = np.trunc(ideal + np.copysign(0.5, ideal))
    if (nan := x.may_be_nan | np.isnan(ideal)).any():
        low, high = np.where(nan, first, low), np.where(nan, last, high)
        ideal = np.where(np.isnan(ideal), 0, ideal)

    def real(steps: Array) -> Array:  # adding 0 turns -0 into 0
        return np.asarray(np.minimum(np.maximum(steps, first), last) * lattice.scale + 0.0)

    low, high = real(low), real(high)
    if (low == high).all():
        return Interval.exact(low, x.precision)
    return x.between(real(ideal), low, high)


def requantized_in_half(x: Interval, lattice: Lattice, slack: Amount = 0) -> Interval:
    """As a GPU imitates it: `round((x - least) / scale) * scale + least`, all in float16.

    Before `round`, three steps each lose half an ULP of a number as large as the whole range.
    """
    steps = lattice.limits[1] - lattice.limits[0]
    fits = (lattice.scale >= HALF.tiny) & (lattice.scale * steps <= HALF.largest)
    lost = np.where(fits, 1.5 * HALF.eps * steps, np.inf)
    return held_in_half(requantized(x, lattice, slack + lost), lattice)


def held_in_half(points: Interval, lattice: Lattice) -> Interval:
    """Lattice points as float16 gives them. `n * scale + least` rounds four times."""
    points, steps = points.computed_in(HALF), lattice.limits[1] - lattice.limits[0]
    if lattice.dtype in ("int32", "int64"):  # a bias, whose range is not used
        return points.widened(1)
    return points.widened(0, 2 * HALF.eps * steps * lattice.scale)


def integers(x: Interval, lattice: Lattice) -> Interval:
    """The integers that store these real values, or the nearest ones."""
    dtype = unpacked(lattice.dtype)

    def stored(real: Array) -> Array:
        position = np.rint(real / lattice.scale + lattice.zero_point)
        return np.fmin(np.fmax(position, lattice.limits[0]), lattice.limits[1]).astype(dtype)

    return x.increasing(stored)
