"""The answers that are accepted for one output, in that output's own dtype."""

import math
from dataclasses import dataclass

import numpy as np

from opgrid.flatmodel.arrays import Array, dtype_name, is_inexact, numpy_dtype, widen
from .interval import Interval, precision_of

# Statistics over fewer elements than this are noise.
_ENOUGH = 8
# Six standard errors are one false alarm in 10^9.
_STANDARD_ERRORS = 6


@dataclass(frozen=True, eq=False)
class Accepted:
    """`low` and `high` are NaN where only NaN is right, and corners if the dtype is complex."""

    ideal: Array
    low: Array
    high: Array
    or_nan: Array | None = None  # where NaN is right too
    typical: Array | None = None  # float32; the root-mean-square error of a sum, or 0 if unknown
    moments: tuple[float, float] | None = None  # the mean and deviation of a random output


def accepted(x: Interval, dtype: str) -> Accepted:
    """What to ship for an output of `evaluate`.

    Rounding keeps order, so the floats nearest to the ends bound whatever lies between them.
    """
    target = numpy_dtype(dtype)
    with np.errstate(all="ignore"):
        ideal = x.ideal.astype(target)
        if x.is_exact:
            return Accepted(ideal, ideal, ideal)
        low, high = x.low.astype(target), x.high.astype(target)
        if x.random and ideal.size:
            sample = widen(ideal)
            moments = float(sample.mean()), float(sample.std())
            return Accepted(ideal, low, high, x.or_nan, moments=moments)
        typical = None
        if x.typical is not None and is_inexact(dtype):
            # The shipped ideal value and the answer are each rounded once more.
            total = x.typical + precision_of(dtype).eps * np.abs(x.ideal)
            typical = _coarse(np.where((x.typical > 0) & np.isfinite(total), total, 0))
        return Accepted(ideal, low, high, x.or_nan, typical)


def outside(got: Array, right: Accepted) -> Array:
    """The elements of `got` that are wrong. It must have the right shape and dtype."""
    if got.dtype.kind == "O":
        return np.asarray(got != right.ideal)
    if got.dtype.kind == "c":
        real = _outside(got.real, right.low.real, right.high.real, right.or_nan)
        return real | _outside(got.imag, right.low.imag, right.high.imag, right.or_nan)
    return _outside(got, right.low, right.high, right.or_nan)


def rms_ratio(got: Array, right: Accepted) -> float:
    """The root-mean-square error in units of the typical one. Above 1 is wrong.

    Rounding errors in a sum of K terms grow as sqrt(K), though the worst case grows as K.
    """
    if right.typical is None:
        return 0.0
    with np.errstate(all="ignore"):
        ratio = np.abs(widen(got) - widen(right.ideal)) / right.typical
    judged = ratio[np.isfinite(ratio)]
    return math.sqrt(np.mean(judged**2)) if judged.size >= _ENOUGH else 0.0


def wrong_moment(got: Array, right: Accepted) -> tuple[str, float, float, float] | None:
    """Which moment of a random output is off: its name, its value, the right one and the slack."""
    if right.moments is None or got.size < _ENOUGH:
        return None
    mean, deviation = right.moments
    # The deviation's own standard error is no larger than the mean's, up to a kurtosis of 5.
    slack = _STANDARD_ERRORS * deviation / math.sqrt(got.size)
    sample = widen(got)
    for name, value, wanted in (
        ("mean", sample.mean(), mean),
        ("deviation", sample.std(), deviation),
    ):
        if not abs(value - wanted) <= slack:
            return name, float(value), wanted, slack
    return None


def checked(right: Accepted) -> Array:
    """The elements that a wrong value could fail: all but those that accept their whole type."""
    dtype = dtype_name(right.ideal)
    if right.low is right.high or dtype == "string" or right.moments is not None:
        return np.ones(right.ideal.shape, bool)
    if dtype == "bool":
        return np.asarray(right.low == right.high)
    if not is_inexact(dtype):
        return np.asarray((right.low > np.iinfo(dtype).min) | (right.high < np.iinfo(dtype).max))
    largest = precision_of(dtype).largest
    return np.asarray(~((widen(right.low).real <= -largest) & (widen(right.high).real >= largest)))


def checked_share(right: Accepted) -> float:
    """The share of elements that a wrong value could fail; 1 if there are none."""
    return float(checked(right).mean()) if right.ideal.size else 1.0


def _outside(got: Array, low: Array, high: Array, or_nan: Array | None) -> Array:
    with np.errstate(invalid="ignore"):
        wrong = np.asarray(~((low <= got) & (got <= high)))
        if got.dtype.kind in "biu" or not wrong.any():
            return wrong
        nan_is_right = low != low if or_nan is None else (low != low) | or_nan
        return np.asarray(wrong & ~((got != got) & nan_is_right))


def _coarse(amounts: Array) -> Array:
    """Round up to five significant bits, so that the array compresses well."""
    mantissa, exponent = np.frexp(amounts)
    return np.asarray(np.ldexp(np.ceil(mantissa * 32) / 32, exponent), np.float32)
