"""Compare an output with the answers that the model's meaning accepts."""

from dataclasses import replace

import numpy as np

from opgrid.flatmodel.arrays import Array, dtype_name, is_inexact, widen
from .accepted import Accepted, leanings, outside, rms_ratio, wrong_moment
from .difference import (
    Check,
    Difference,
    Errors,
    distance,
    form_difference,
    statistical_difference,
    wrong_elements,
)
from .samples import dependent, repeated, wrong_distribution


def compare(got: Array, right: Accepted, scale: float = 0) -> Difference | None:
    """Return None if `got` is a correct answer. `scale` is the step of a quantized output."""
    difference = form_difference(got, right.ideal)
    if difference and difference.check == "dtype":
        return replace(difference, remark=_after_a_cast(got, right))
    if difference or not got.size:
        return difference
    if (wrong := outside(got, right)).any():
        if right.moments is None:
            return wrong_elements(got, right.ideal, wrong, *errors_of(got, right)[:2], scale)
        ends = f"{right.low.min():g} to {right.high.max():g}"
        return Difference("range", f"{got.min():g} to {got.max():g}", ends)
    return _statistical_difference(got, right)


def _after_a_cast(got: Array, right: Accepted) -> str:
    """A cast must keep the values. One that cuts 2.5 to 2 would make wrong ones look right."""
    if {got.dtype.kind, right.ideal.dtype.kind} & set("OSUc"):
        return ""
    with np.errstate(all="ignore"):
        cast = got.astype(right.ideal.dtype)
        is_kept = is_inexact(dtype_name(cast)) or np.array_equal(cast, got)
    are_right = is_kept and is_accepted(cast, right)
    return f"; after a cast its values are {'right' if are_right else 'wrong too'}"


def is_accepted(got: Array, right: Accepted) -> bool:
    """As `compare`, but quick for a wrong answer, since it need not say how that is wrong."""
    if form_difference(got, right.ideal):
        return False
    return not (got.size and (outside(got, right).any() or _statistical_difference(got, right)))


def _statistical_difference(got: Array, right: Accepted) -> Difference | None:
    if moment := wrong_moment(got, right):
        name, value, wanted, slack = moment
        check: Check = "mean" if name == "mean" else "deviation"
        return Difference(check, f"{value:.4g}", f"{wanted:.4g} +- {slack:.2g}")
    if right.typical is not None and (rms := rms_ratio(got, right)) > 1:
        with np.errstate(all="ignore"):
            ratio = np.nan_to_num(distance(got, right.ideal) / right.typical, posinf=0)
        found = statistical_difference("rms", got, right.ideal, ratio)
        return replace(found, error=rms, allowed=1, unit="typical errors")
    for name, value, limit in leanings(got, right):
        if abs(value) > limit:
            return _leaning_difference(got, right, name == "gain", abs(value), limit)
    if right.draws:
        rows, ideal = (widen(each).reshape(-1, right.draws.row) for each in (got, right.ideal))
        is_float = is_inexact(dtype_name(got))
        return wrong_distribution(rows, ideal, is_float) or dependent(rows, ideal)
    return None


def _leaning_difference(
    got: Array, right: Accepted, is_gain: bool, value: float, limit: float
) -> Difference:
    """Describe it by the elements whose error is over the limit that all must keep on average."""
    assert right.leaning and right.typical is not None
    with np.errstate(all="ignore"):
        unit = np.abs(widen(right.ideal)) if is_gain else widen(right.typical)
        ratio = np.nan_to_num(distance(got, right.ideal) / (unit * limit), posinf=0)
    check: Check = "gain" if is_gain else "bias"
    found = statistical_difference(check, got, right.ideal, ratio * right.leaning.counted)
    factor, name = (100, "percent") if is_gain else (1, "typical errors")
    return replace(found, error=factor * value, allowed=factor * limit, unit=name)


def repetition(got: Array, earlier: Array, right: Accepted) -> Difference | None:
    """Return a difference if a random output is that of the invocation before."""
    if not (right.draws and right.draws.fresh):
        return None
    return repeated(got, earlier, right.ideal.reshape(-1, right.draws.row))


def errors_of(got: Array, right: Accepted) -> Errors:
    """Measure from the ideal value, and against the end of the interval on that side."""
    with np.errstate(all="ignore"):
        error = distance(got, right.ideal)
        below, above = (distance(end, right.ideal) for end in (right.low, right.high))
        ordered = got.dtype.kind not in "cO"
        allowed = np.where(got < right.ideal, below, above) if ordered else np.fmax(below, above)
        ratio = np.nan_to_num(error / allowed, nan=0, posinf=np.inf)
        wrong = outside(got, right)
    # An infinity or a NaN that is accepted is no error, however far from the ideal value it is.
    error = np.where(wrong | np.isfinite(error), error, 0)
    return error, allowed, np.where(wrong, np.fmax(ratio, 1.01), np.where(ratio <= 1, ratio, 0))


def width(right: Accepted) -> Array:
    """Return how far apart two correct answers may be; 0 where that has no limit."""
    with np.errstate(all="ignore"):
        return np.asarray(np.nan_to_num(distance(right.high, right.low), posinf=0))
