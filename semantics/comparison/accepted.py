"""The answers that are accepted for one output, in that output's own dtype."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opgrid.flatmodel.arrays import Array, dtype_name, is_inexact, numpy_dtype, widen
from opgrid.semantics.arithmetic.drift import Drift
from opgrid.semantics.arithmetic.interval import Draws, Interval, precision_of

# Statistics over fewer elements than this are noise.
_MOST_COUNTED = 1 << 20
_ENOUGH = 8
# Six standard errors are one false alarm in 10^9.
_STANDARD_ERRORS = 6
# With fewer draws than this, six standard errors are more than a deviation: a constant passes.
_ENOUGH_DRAWS = _STANDARD_ERRORS**2 + 1
# An interval that is wider than this share of the output's spread lets most wrong values pass.
_NARROW = 1 / 16


@dataclass(frozen=True, eq=False)
class Leaning:
    """How far the errors of a long sum may lean one way, as `leanings` measures that."""

    counted: Array  # the elements that have a typical error, and that no clamp comes near
    gain: float
    bias: float


@dataclass(frozen=True, eq=False)
class Accepted:
    """`low` and `high` are NaN where only NaN is right, and corners if the dtype is complex."""

    ideal: Array
    low: Array
    high: Array
    or_nan: Array | None = None  # where NaN is right too
    typical: Array | None = None  # float32; the root-mean-square error of a sum, or 0 if unknown
    moments: tuple[float, float] | None = None  # the mean and deviation of a random output
    draws: Draws | None = None  # of a random output whose distribution is judged too
    leaning: Leaning | None = None  # only beside `typical`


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
            return Accepted(ideal, low, high, x.or_nan, moments=moments, draws=x.draws)
        typical = None
        if x.typical is not None and is_inexact(dtype):
            # The shipped ideal value and the answer are each rounded once more.
            total = x.typical + precision_of(dtype).eps * np.abs(x.ideal)
            known = (x.typical > 0) & np.isfinite(total)
            typical = coarse(np.where(known, total, 0)).astype(np.float32)
        right = Accepted(ideal, low, high, x.or_nan, typical)
        return replace(right, leaning=_leaning(x.drift, right)) if x.drift else right


def _leaning(drift: Drift, right: Accepted) -> Leaning | None:
    if right.typical is None:
        return None
    counted = ~drift.clamped & (right.typical > 0) & np.isfinite(right.low - right.high)
    if counted.sum() < _ENOUGH:
        return None
    # The shipped ideal value and the answer are each rounded once more.
    eps = precision_of(dtype_name(right.ideal)).eps
    drift = drift.plus(lambda: eps * np.abs(widen(right.ideal)))
    gain, bias = coarse(np.array([drift.limit(each) for each in _weights(right, counted)]))
    return Leaning(counted, float(gain), float(bias)) if np.isfinite(gain + bias) else None


def _weights(right: Accepted, counted: Array) -> tuple[Array, Array]:
    """What each error counts for in the gain and in the bias: a least-squares fit, and a mean."""
    assert right.typical is not None
    with np.errstate(all="ignore"):
        unit = np.where(counted, 1 / widen(right.typical), 0)
        ideal = np.where(counted, widen(right.ideal) * unit, 0)
    return ideal * unit / (np.sum(ideal**2) or 1), unit / counted.sum()


def leanings(got: Array, right: Accepted) -> list[tuple[str, float, float]]:
    """The gain, as a share of the ideal values, and the bias, in typical errors, with limits."""
    if not (limits := right.leaning):
        return []
    with np.errstate(all="ignore"):
        error = np.where(limits.counted, widen(got) - widen(right.ideal), 0)
    gain, bias = (float(np.vdot(each, error)) for each in _weights(right, limits.counted))
    return [("gain", gain, limits.gain), ("bias", bias, limits.bias)]


def outside(got: Array, right: Accepted) -> Array:
    """The elements of `got` that are wrong. It must have the right shape and dtype."""
    if got.dtype.kind == "O":
        return np.asarray(got != right.ideal)
    if got.dtype.kind == "c":
        real = _outside(got.real, right.low.real, right.high.real, right.or_nan)
        return real | _outside(got.imag, right.low.imag, right.high.imag, right.or_nan)
    return _outside(got, right.low, right.high, right.or_nan)


def with_open_answers_of(right: Accepted, answer: Array) -> Accepted:
    """Where NaN or infinity leaves several answers open, make this one the ideal value."""
    if (answer.shape, answer.dtype) != (right.ideal.shape, right.ideal.dtype) or right.moments:
        return right
    taken = _open(right) & ~outside(answer, right)
    if is_inexact(dtype_name(answer)):  # between two numbers, the ideal one is the more exact
        taken &= np.isnan(answer) != np.isnan(right.ideal)
    return replace(right, ideal=np.where(taken, answer, right.ideal)) if taken.any() else right


def without_open_answers(right: Accepted) -> Accepted:
    """Where NaN or infinity leaves several answers open, accept only the ideal value's kind."""
    if right.moments or not (is_open := _open(right)).any():
        return right
    if is_inexact(dtype_name(right.ideal)):
        only_ideal = is_open & np.isnan(right.ideal)
    else:
        only_ideal = is_open & ~_accepts_every_integer(right)  # which C leaves undefined
    low, high = (np.where(only_ideal, right.ideal, end) for end in (right.low, right.high))
    return replace(right, low=low, high=high, or_nan=None)


def _open(right: Accepted) -> Array:
    """Floats that may be NaN or a number, and other elements that have more than one answer."""
    if not is_inexact(dtype_name(right.ideal)):
        return np.asarray(right.low != right.high)
    return np.zeros(right.ideal.shape, bool) if right.or_nan is None else right.or_nan


def _accepts_every_integer(right: Accepted) -> Array:
    if right.ideal.dtype.kind not in "iu":
        return np.zeros(right.ideal.shape, bool)
    limits = np.iinfo(right.ideal.dtype)
    return np.asarray((right.low == limits.min) & (right.high == limits.max))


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
    """The elements whose interval is narrow beside the output's spread, and so test something.

    A float is also measured against its own size, and an integer may be either of two neighbours.
    """
    dtype = dtype_name(right.ideal)
    if right.moments is not None:  # too few draws are judged by their range alone
        return np.full(right.ideal.shape, right.ideal.size >= _ENOUGH_DRAWS)
    if right.low is right.high or dtype == "string":
        return np.ones(right.ideal.shape, bool)
    if dtype == "bool" or not right.ideal.size:
        return np.asarray(right.low == right.high)
    with np.errstate(all="ignore"):
        ideal, low, high = widen(right.ideal), widen(right.low), widen(right.high)
        width = np.where(right.low == right.high, 0, np.abs(high - low))
        if right.typical is not None and np.count_nonzero(right.typical) >= _ENOUGH:
            # The RMS check is the tighter, but it lets an infinity pass.
            by_rms = (right.typical > 0) & np.isfinite(width)
            width = np.where(by_rms, np.fmin(width, 2 * widen(right.typical)), width)
        if not is_inexact(dtype):
            # The ideal value of an element that may be anything says nothing of the spread.
            known = ideal[~_accepts_every_integer(right)]
            return np.asarray(width <= max(np.ptp(known) * _NARROW if known.size else 0, 2))
        # The median, since a few huge edge values would make any interval look narrow.
        sizes = np.abs(ideal[np.isfinite(ideal) & (ideal != 0)])
        spread = np.fmax(np.abs(ideal), 4 * np.median(sizes) if sizes.size else 1)
        # A result beyond the largest float may be that or infinity, and NaN has no width.
        beyond = np.minimum(np.abs(low), np.abs(high))
        at_the_limit = (beyond > precision_of(dtype).largest / 2) & (low * high > 0)
        narrow = np.isfinite(width) & np.isfinite(spread) & (width <= spread * _NARROW)
        return np.asarray(narrow | (width == 0) | np.isnan(low) | at_the_limit)


def checked_count(right: Accepted) -> int:
    """How many elements are `checked`. Of a huge output it is estimated, to spare memory."""
    size = right.ideal.size
    if size <= _MOST_COUNTED or right.low is right.high:
        return int(checked(right).sum())
    places = np.random.default_rng(0).integers(size, size=_MOST_COUNTED)
    arrays = {name: x for name, x in vars(right).items() if isinstance(x, np.ndarray)}
    sampled: dict[str, Any] = {
        name: np.broadcast_to(x, right.ideal.shape).flat[places] for name, x in arrays.items()
    }
    return round(size * checked(replace(right, **sampled)).mean())


def checked_share(right: Accepted) -> float:
    """The share of elements that are `checked`; 1 if there are none."""
    return float(checked(right).mean()) if right.ideal.size else 1.0


def _outside(got: Array, low: Array, high: Array, or_nan: Array | None) -> Array:
    with np.errstate(invalid="ignore"):
        wrong = np.asarray(~((low <= got) & (got <= high)))
        if got.dtype.kind in "biu" or not wrong.any():
            return wrong
        nan_is_right = low != low if or_nan is None else (low != low) | or_nan
        return np.asarray(wrong & ~((got != got) & nan_is_right))


def coarse(amounts: Array) -> Array:
    """Round up to five significant bits, so that the array compresses well."""
    mantissa, exponent = np.frexp(amounts)
    return np.asarray(np.ldexp(np.ceil(mantissa * 32) / 32, exponent))
