"""Compare an output with one answer and its bound."""

import math
from dataclasses import fields, replace
from typing import Any

import numpy as np

from opgrid.flatmodel.arrays import FLOATS, Array, dtype_name, widen
from opgrid.semantics.comparison.difference import (
    Difference,
    Errors,
    difference_at,
    distance,
    form_difference,
    statistical_difference,
    units_of,
    worst_index,
    wrong_elements,
)
from opgrid.semantics.comparison.profiles import Profile
from .bound import Bound, may_overflow, tolerance

# Statistics over fewer elements than this are noise.
_ENOUGH = 8


def errors_within(got: Array, want: Array, bound: Bound, profile: Profile) -> Errors | None:
    """Each element's error, its bound, and the first over the second. None if there are none."""
    alike = got.shape == want.shape and dtype_name(got) == dtype_name(want) != "string"
    if not (alike and want.size) or bound.distribution is not None:
        return None
    with np.errstate(all="ignore"):
        bound = _fitted(bound, want.shape)
        want = _with_free_choices(got, want, bound, profile)
        allowed = tolerance(want, bound, profile)
        error = distance(got, want, allowed)
        return error, allowed, np.where((error == 0) | np.isinf(allowed), 0, error / allowed)


def compare_within(
    got: Array, want: Array, bound: Bound, profile: Profile = Profile.STRICT
) -> Difference | None:
    """None if `got` is a correct answer."""
    if difference := form_difference(got, want):
        return difference
    if want.size == 0:
        return None
    if bound.distribution is not None:
        return _sample(widen(got), *bound.distribution.tolist())
    bound = _fitted(bound, want.shape)
    if dtype_name(want) == "string":
        return wrong_elements(got, want, got != want, distance(got, want), np.zeros(want.shape), 0)
    if profile.flat and want.dtype.kind == "c":
        return compare_within(_parts(got), _parts(want), bound, profile)
    with np.errstate(all="ignore"):
        want = _with_free_choices(got, want, bound, profile)
        allowed = tolerance(want, bound, profile)
        error = distance(got, want, allowed)
        if difference := wrong_elements(got, want, error > allowed, error, allowed, bound.scale):
            return difference
        if profile.flat:
            return None
        return _rms(got, want, bound, error, profile) or _rounding(got, want, bound, error, profile)


def blended(got: Array, want: Array, other: Array, bound: Bound, profile: Profile) -> Array:
    """`want`, with the elements of `other` that `got` matches better."""
    if not (got.shape == want.shape == other.shape and got.dtype == want.dtype == other.dtype):
        return other if (got.shape, got.dtype) == (other.shape, other.dtype) else want
    if dtype_name(got) == "string":
        return np.where(got == other, other, want)
    with np.errstate(all="ignore"):
        allowed = tolerance(other, _fitted(bound, other.shape), profile)
        to_want, to_other = (distance(got, each, np.zeros(())) for each in (want, other))
    return np.where((to_other <= allowed) & (to_other < to_want), other, want)


def _fitted(bound: Bound, shape: tuple[int, ...]) -> Bound:
    """The bound for an answer of another shape than the one it was derived for."""
    changes: dict[str, Any] = {}
    for field in fields(bound):
        value = getattr(bound, field.name)
        if isinstance(value, np.ndarray) and value.shape != shape:
            changes[field.name] = None if value.dtype == bool else float(value.max(initial=0))
    return replace(bound, **changes) if changes else bound


def _with_free_choices(got: Array, want: Array, bound: Bound, profile: Profile) -> Array:
    """`want`, with the elements of `got` that are right though no tolerance reaches them."""
    if dtype_name(want) not in FLOATS or not (profile.flat or np.any(bound.peak)):
        return want
    free = may_overflow(want, bound, profile) & (widen(got) == np.sign(widen(want)) * np.inf)
    if profile.flat:  # its driver takes anything but NaN for an infinity
        free |= np.isinf(widen(want)) & ~np.isnan(widen(got))
    return np.where(free, got, want)


def _parts(array: Array) -> Array:
    return np.stack([array.real, array.imag], axis=-1)


def _rms(
    got: Array, want: Array, bound: Bound, error: Array, profile: Profile
) -> Difference | None:
    """Rounding errors in a sum of K terms grow as sqrt(K), though the worst case grows as K."""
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
    found = statistical_difference("rms", got, want, ratio)
    return replace(found, error=rms, allowed=1, unit="typical errors")


def _rounding(
    got: Array, want: Array, bound: Bound, error: Array, profile: Profile
) -> Difference | None:
    """Truncation or a shifted zero point stays within one step, but moves settled elements."""
    if bound.settled is None or not profile.checks_rounding:
        return None
    step, unit = units_of(want, bound.scale)
    moved, settled = bound.settled & (error > step / 2), int(bound.settled.sum())
    if moved.sum() < _ENOUGH / 2 or moved.sum() <= settled / 5:
        return None
    found = difference_at("rounding", got, want, worst_index(moved), int(moved.sum()), settled)
    return replace(found, error=1, unit=unit)


def _sample(
    got: Array, low: float, high: float, mean: float, deviation: float
) -> Difference | None:
    """Random values may be any that fit: six standard errors are one false alarm in 10^9."""
    if not np.all((got >= low) & (got <= high)):
        return Difference("range", f"{got.min():g} to {got.max():g}", f"{low:g} to {high:g}")
    slack = 6 * deviation / math.sqrt(got.size)
    if abs(got.mean() - mean) > slack:
        return Difference("mean", f"{got.mean():.4g}", f"{mean:.4g} +- {slack:.2g}")
    # The deviation's own standard error is no larger, up to a kurtosis of 5.
    if abs(got.std() - deviation) > slack:
        return Difference("deviation", f"{got.std():.4g}", f"{deviation:.4g} +- {slack:.2g}")
    return None
