"""Say how a wrong output differs from the right one."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from opgrid.flatmodel.arrays import INTEGERS, Array, dtype_name, float_info, is_inexact, widen

_WORST_SHOWN, _PLOTTED = 5, 72

Errors = tuple[Array, Array, Array]  # each element's error, its bound, and their ratio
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
        size = f"{self.error:.3g}"
        unit = self.unit.removesuffix("s") if size == "1" else self.unit
        amount = f"{size} {unit}".rstrip() + f" against a bound of {self.allowed:.3g}"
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


def close_up(got: Array, want: Array, errors: Errors) -> CloseUp:
    error, allowed, ratio = errors[0], errors[1], errors[2].ravel()
    order = np.lexsort((-error.ravel(), -ratio))[:_WORST_SHOWN]
    worst = []
    for flat in order[ratio[order] > 0]:
        index = tuple(map(int, np.unravel_index(flat, want.shape)))
        values = difference_at("elements", got, want, index, 0, 0)
        amounts = (f"{float(each[index]):.3g}" for each in (error, allowed))
        worst.append((str(list(index)), values.got, values.want, *amounts))
    starts = np.unique(np.linspace(0, want.size, _PLOTTED, endpoint=False).astype(int))
    peaks = np.maximum.reduceat(ratio, starts).tolist()
    ratios = tuple(float(f"{peak:.3g}") if peak < 1e300 else None for peak in peaks)
    return CloseUp(tuple(worst), ratios, want.size)


def form_difference(got: Array, want: Array) -> Difference | None:
    if got.shape != want.shape:
        return Difference("shape", str(list(got.shape)), str(list(want.shape)))
    if dtype_name(got) != dtype_name(want):
        return Difference("dtype", dtype_name(got), dtype_name(want))
    return None


def distance(got: Array, want: Array, allowed: Array | float = 0) -> Array:
    """`|got - want|`, where NaN matches NaN and an infinity matches itself."""
    dtype = dtype_name(want)
    if dtype == "string":
        return np.where(got == want, 0, np.inf)
    if dtype in INTEGERS:  # subtract as integers: float64 cannot tell large neighbours apart
        high, low = np.maximum(got, want), np.minimum(got, want)
        return np.asarray(high.astype(np.uint64) - low.astype(np.uint64), np.float64)
    if want.dtype.kind == "c":
        return np.hypot(
            distance(got.real, want.real, allowed), distance(got.imag, want.imag, allowed)
        )
    wide_got, wide_want = widen(got), widen(want)
    error = np.where(np.isnan(wide_got - wide_want), np.inf, np.abs(wide_got - wide_want))
    same = (wide_got == wide_want) | (np.isnan(wide_got) & np.isnan(wide_want))
    if is_inexact(dtype):  # an allowed error may carry the largest finite values over the top
        overflow = np.isfinite(wide_want) & (np.abs(wide_want) + allowed > float_info(dtype).max)
        same |= overflow & (wide_got == np.sign(wide_want) * np.inf)
    return np.where(same, 0, error)


def wrong_elements(
    got: Array, want: Array, wrong: Array, error: Array, allowed: Array, scale: float
) -> Difference | None:
    """Describe the worst of the `wrong` elements, and the worst of each other kind."""
    if not wrong.any():
        return None
    with np.errstate(all="ignore"):
        excess = error / allowed if allowed.all() else error - allowed
    kinds = 4 * _kind(got) + _kind(want)
    found = []
    for kind in np.unique(kinds[wrong]):
        these = wrong & (kinds == kind)
        index = worst_index(np.where(these, excess, -1))
        size, unit = unit_of(want, index, scale)
        difference = difference_at("elements", got, want, index, int(these.sum()), want.size)
        amounts = float(error[index]) / size, float(allowed[index]) / size
        found.append(replace(difference, error=amounts[0], allowed=amounts[1], unit=unit))
    return replace(found[0], others=tuple(found[1:]))


def _kind(array: Array) -> Array:
    """0 for an ordinary value, 1 for the largest finite one, 2 for infinity, 3 for NaN."""
    dtype = dtype_name(array)
    if not is_inexact(dtype):
        return np.zeros(array.shape, int)
    size = np.abs(widen(array))
    largest = float(float_info(dtype).max)
    return np.asarray(np.where(np.isnan(size), 3, (size >= largest).astype(int) + np.isinf(size)))


def worst_index(scores: Array) -> tuple[int, ...]:
    return tuple(int(i) for i in np.unravel_index(np.argmax(scores), np.shape(scores)))


def difference_at(
    check: Any, got: Array, want: Array, index: tuple[int, ...], wrong: int, size: int
) -> Difference:
    return Difference(check, str(got[index]), str(want[index]), index, wrong, size)


def unit_of(want: Array, index: tuple[int, ...], scale: float) -> tuple[float, str]:
    """The size and name of the unit in which an error at this element is best told."""
    dtype = dtype_name(want)
    if scale:
        return (scale if is_inexact(dtype) else 1), "steps"
    if not is_inexact(dtype):
        return 1, ""
    info = float_info(dtype)
    size = float(np.abs(widen(want)[index]))
    size = max(size, float(info.tiny)) if math.isfinite(size) else 1
    return math.ldexp(float(info.eps), math.frexp(size)[1] - 1), "ULP"
