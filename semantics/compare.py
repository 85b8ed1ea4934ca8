"""Compare an output with its expected value. Every verdict goes through `compare`."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

import numpy as np

from opgrid.flatmodel.arrays import (
    FLOATS,
    INTEGERS,
    Array,
    dtype_name,
    float_info,
    is_inexact,
    widen,
)
from .bound import Bound, may_overflow, tolerance
from .profiles import Profile

# Statistics over fewer elements than this are noise.
_ENOUGH = 8
_WORST_SHOWN, _PLOTTED = 5, 72

Check = Literal["shape", "dtype", "elements", "rms", "rounding", "range", "mean", "deviation"]


@dataclass(frozen=True)
class Difference:
    """Why an output is wrong. `error` and `allowed` are in `unit`, at the worst element."""

    check: Check
    got: str
    want: str
    index: tuple[int, ...] = ()
    wrong: int = 0
    size: int = 0
    error: float = math.inf
    allowed: float = 0
    unit: str = ""
    # Wrong elements of other kinds, such as a NaN beside an overflow: they may be other bugs.
    others: tuple["Difference", ...] = ()

    def __str__(self) -> str:
        if self.check not in ("elements", "rms", "rounding"):
            return f"got {self.check} {self.got}, wanted {self.want}"
        worst = f"at {list(self.index)} got {self.got}, wanted {self.want}"
        count = f"{self.wrong} of {self.size} ({self.wrong / self.size:.1%})"
        if self.check == "rounding":
            return f"{count} elements that lie far from a tie are rounded wrongly; {worst}"
        amount = (
            f"{self.error:.3g} {self.unit}".rstrip() + f" against a bound of {self.allowed:.3g}"
        )
        if self.check == "rms":
            return f"root-mean-square error of {amount}; {worst}"
        measured = f": off by {amount}" if math.isfinite(self.error) else ""
        return f"{count} elements wrong; {worst}{measured}"


@dataclass(frozen=True)
class CloseUp:
    """What a report shows of a wrong output."""

    worst: tuple[tuple[str, ...], ...]  # index, got, wanted, error and bound of a few elements
    ratios: tuple[float | None, ...]  # error over bound, the largest in each run; None is infinite
    size: int


def errors_of(
    got: Array, want: Array, bound: Bound, profile: Profile
) -> tuple[Array, Array, Array] | None:
    """Return each element's error, bound and their ratio. None if they cannot be measured."""
    alike = got.shape == want.shape and dtype_name(got) == dtype_name(want) != "string"
    if not (alike and want.size) or bound.distribution is not None:
        return None
    with np.errstate(all="ignore"):
        bound = _fitted(bound, want.shape)
        want = _with_free_choices(got, want, bound, profile)
        allowed = tolerance(want, bound, profile)
        error = _distance(got, want, allowed)
        return error, allowed, np.where((error == 0) | np.isinf(allowed), 0, error / allowed)


def close_up(
    got: Array, want: Array, bound: Bound, profile: Profile = Profile.STRICT
) -> CloseUp | None:
    if not (errors := errors_of(got, want, bound, profile)):
        return None
    error, allowed, ratio = errors[0], errors[1], errors[2].ravel()
    order = np.lexsort((-error.ravel(), -ratio))[:_WORST_SHOWN]
    worst = []
    for flat in order[ratio[order] > 0]:
        index = tuple(map(int, np.unravel_index(flat, want.shape)))
        values = _difference_at("elements", got, want, index, 0, 0)
        amounts = (f"{float(each[index]):.3g}" for each in (error, allowed))
        worst.append((str(list(index)), values.got, values.want, *amounts))
    starts = np.unique(np.linspace(0, want.size, _PLOTTED, endpoint=False).astype(int))
    peaks = np.maximum.reduceat(ratio, starts).tolist()
    ratios = tuple(float(f"{peak:.3g}") if peak < 1e300 else None for peak in peaks)
    return CloseUp(tuple(worst), ratios, want.size)


def compare(
    got: Array, want: Array, bound: Bound, profile: Profile = Profile.STRICT
) -> Difference | None:
    """Return how `got` differs from `want` beyond the bound, or None if it is correct."""
    if got.shape != want.shape:
        return Difference("shape", str(list(got.shape)), str(list(want.shape)))
    dtype = dtype_name(want)
    if dtype_name(got) != dtype:
        return Difference("dtype", dtype_name(got), dtype)
    if want.size == 0:
        return None
    if bound.distribution is not None:
        return _distribution(widen(got), *bound.distribution.tolist())
    bound = _fitted(bound, want.shape)
    if dtype == "string":
        return _elements(got, want, bound, np.where(got == want, 0, np.inf), np.zeros(want.shape))
    if profile.flat and want.dtype.kind == "c":
        return compare(_parts(got), _parts(want), bound, profile)
    with np.errstate(all="ignore"):
        want = _with_free_choices(got, want, bound, profile)
        allowed = tolerance(want, bound, profile)
        error = _distance(got, want, allowed)
        if difference := _elements(got, want, bound, error, allowed):
            return difference
        if profile.flat:
            return None
        return _rms(got, want, bound, error, profile) or _rounding(got, want, bound, error, profile)


def blended(got: Array, want: Array, other: Array, bound: Bound, profile: Profile) -> Array:
    """Return `want`, with the elements of `other` that `got` matches better."""
    if not (got.shape == want.shape == other.shape and got.dtype == want.dtype == other.dtype):
        return other if (got.shape, got.dtype) == (other.shape, other.dtype) else want
    if dtype_name(got) == "string":
        return np.where(got == other, other, want)
    with np.errstate(all="ignore"):
        allowed = tolerance(other, _fitted(bound, other.shape), profile)
        to_want, to_other = (_distance(got, each, np.zeros(())) for each in (want, other))
    return np.where((to_other <= allowed) & (to_other < to_want), other, want)


def _fitted(bound: Bound, shape: tuple[int, ...]) -> Bound:
    """Adapt a bound to another shape, by taking the maximum of each per-element amount."""
    changes: dict[str, Any] = {}
    for field in fields(bound):
        value = getattr(bound, field.name)
        if isinstance(value, np.ndarray) and value.shape != shape:
            changes[field.name] = None if value.dtype == bool else float(value.max(initial=0))
    return replace(bound, **changes) if changes else bound


def _with_free_choices(got: Array, want: Array, bound: Bound, profile: Profile) -> Array:
    """Return `want`, taking `got` where an allowed overflow or infinity makes it right too."""
    if dtype_name(want) not in FLOATS or not (profile.flat or np.any(bound.peak)):
        return want
    free = may_overflow(want, bound, profile) & (widen(got) == np.sign(widen(want)) * np.inf)
    if profile.flat:  # its driver takes anything but NaN for an infinity
        free |= np.isinf(widen(want)) & ~np.isnan(widen(got))
    return np.where(free, got, want)


def _parts(array: Array) -> Array:
    return np.stack([array.real, array.imag], axis=-1)


def _distance(got: Array, want: Array, allowed: Array) -> Array:
    """Return `|got - want|`, where NaN matches NaN and an infinity matches itself."""
    dtype = dtype_name(want)
    if dtype in INTEGERS:  # subtract as integers: float64 cannot tell large neighbours apart
        high, low = np.maximum(got, want), np.minimum(got, want)
        return np.asarray(high.astype(np.uint64) - low.astype(np.uint64), np.float64)
    if want.dtype.kind == "c":
        return np.hypot(
            _distance(got.real, want.real, allowed), _distance(got.imag, want.imag, allowed)
        )
    wide_got, wide_want = widen(got), widen(want)
    error = np.where(np.isnan(wide_got - wide_want), np.inf, np.abs(wide_got - wide_want))
    same = (wide_got == wide_want) | (np.isnan(wide_got) & np.isnan(wide_want))
    if is_inexact(dtype):  # an allowed error may carry the largest finite values over the top
        overflow = np.isfinite(wide_want) & (np.abs(wide_want) + allowed > float_info(dtype).max)
        same |= overflow & (wide_got == np.sign(wide_want) * np.inf)
    return np.where(same, 0, error)


def _elements(
    got: Array, want: Array, bound: Bound, error: Array, allowed: Array
) -> Difference | None:
    wrong = error > allowed
    if not wrong.any():
        return None
    with np.errstate(all="ignore"):
        excess = error / allowed if allowed.all() else error - allowed
    kinds = 4 * _kind(got) + _kind(want)
    found = []
    for kind in np.unique(kinds[wrong]):
        these = wrong & (kinds == kind)
        index = _worst(np.where(these, excess, -1))
        size, unit = _unit(want, index, bound)
        difference = _difference_at("elements", got, want, index, int(these.sum()), want.size)
        amounts = float(error[index]) / size, float(allowed[index]) / size
        found.append(replace(difference, error=amounts[0], allowed=amounts[1], unit=unit))
    return replace(found[0], others=tuple(found[1:]))


def _kind(array: Array) -> Array:
    """Classify elements: 0 for ordinary, 1 for the largest finite, 2 for infinity, 3 for NaN."""
    dtype = dtype_name(array)
    if not is_inexact(dtype):
        return np.zeros(array.shape, int)
    size = np.abs(widen(array))
    largest = float(float_info(dtype).max)
    return np.asarray(np.where(np.isnan(size), 3, (size >= largest).astype(int) + np.isinf(size)))


def _rms(
    got: Array, want: Array, bound: Bound, error: Array, profile: Profile
) -> Difference | None:
    """Check the RMS error. In a sum of K terms it grows as sqrt(K); the worst case as K."""
    share = 2 / math.sqrt(bound.terms)
    if share >= 1 or want.size < _ENOUGH:
        return None
    typical = tolerance(want, bound, profile, share)
    judged = np.isfinite(typical) & (typical > 0)
    if judged.sum() < _ENOUGH:
        return None
    ratio = np.where(judged, error / typical, 0)
    rms = float(np.sqrt(np.mean(ratio[judged] ** 2)))
    if rms <= 1:
        return None
    found = _difference_at("rms", got, want, _worst(ratio), int((ratio > 1).sum()), want.size)
    return replace(found, error=rms, allowed=1, unit="typical errors")


def _rounding(
    got: Array, want: Array, bound: Bound, error: Array, profile: Profile
) -> Difference | None:
    """Check elements far from a tie. Truncation or a wrong zero point moves them one step."""
    if bound.settled is None or not profile.checks_rounding:
        return None
    step, unit = _unit(want, (), bound)
    moved, settled = bound.settled & (error > step / 2), int(bound.settled.sum())
    if moved.sum() < _ENOUGH / 2 or moved.sum() <= settled / 5:
        return None
    found = _difference_at("rounding", got, want, _worst(moved), int(moved.sum()), settled)
    return replace(found, error=1, unit=unit)


def _distribution(
    got: Array, low: float, high: float, mean: float, deviation: float
) -> Difference | None:
    """Check a random op's range and moments. Six standard errors is one false alarm in 10^9."""
    if not np.all((got >= low) & (got <= high)):
        return Difference("range", f"{got.min():g} to {got.max():g}", f"{low:g} to {high:g}")
    slack = 6 * deviation / math.sqrt(got.size)
    if abs(got.mean() - mean) > slack:
        return Difference("mean", f"{got.mean():.4g}", f"{mean:.4g} +- {slack:.2g}")
    # The deviation's own standard error is no larger, up to a kurtosis of 5.
    if abs(got.std() - deviation) > slack:
        return Difference("deviation", f"{got.std():.4g}", f"{deviation:.4g} +- {slack:.2g}")
    return None


def _worst(scores: Array) -> tuple[int, ...]:
    return tuple(int(i) for i in np.unravel_index(np.argmax(scores), np.shape(scores)))


def _difference_at(
    check: Any, got: Array, want: Array, index: tuple[int, ...], wrong: int, size: int
) -> Difference:
    return Difference(check, str(got[index]), str(want[index]), index, wrong, size)


def _unit(want: Array, index: tuple[int, ...], bound: Bound) -> tuple[float, str]:
    """Return the size and name of the unit, ULP or steps, for an error at this element."""
    dtype = dtype_name(want)
    if bound.scale:
        return (bound.scale if is_inexact(dtype) else 1), "steps"
    if not is_inexact(dtype):
        return 1, ""
    info = float_info(dtype)
    size = float(np.abs(widen(want)[index]))
    size = max(size, float(info.tiny)) if math.isfinite(size) else 1
    return math.ldexp(float(info.eps), math.frexp(size)[1] - 1), "ULP"
