"""Say how a wrong output differs from the right one."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from opgrid.flatmodel.arrays import INTEGERS, Array, dtype_name, float_info, is_inexact, widen

_WORST_SHOWN, _PLOTTED, _MOST_EXTENTS = 5, 72, 48

Errors = tuple[Array, Array, Array]  # each element's error, its bound, and their ratio
Check = Literal[
    "shape", "dtype", "elements", "rms", "gain", "bias",
    "range", "mean", "deviation", "distribution", "correlation", "repetition", "refusal",
]  # fmt: skip


@dataclass(frozen=True)
class Extent:
    """The ranges in which some wrong elements of like sign and size lie. None is infinite."""

    got: tuple[str, str]
    want: tuple[str, str]
    error: tuple[float | None, float | None] = (None, None)  # in ULP or steps
    distance: float | None = None  # the largest between an element's two values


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
    extents: tuple[Extent, ...] = ()  # together they hold every wrong element of this kind
    as_reference: bool = False  # the reference kernels give these wrong values too
    remark: str = ""

    def __str__(self) -> str:
        if self.check in ("gain", "bias"):
            amount = f"{self.error:.3g} {self.unit} against a bound of {self.allowed:.3g}"
            return f"the errors lean one way: the {self.check} is off by {amount}"
        if self.check == "refusal":
            return f"it gave an answer, and should have refused: {self.want}"
        if self.check not in ("elements", "rms"):
            return f"got {self.check} {self.got}, wanted {self.want}{self.remark}"
        worst = f"at {list(self.index)} got {self.got}, wanted {self.want}"
        count = f"{self.wrong} of {self.size} ({self.wrong / self.size:.1%})"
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


def kinds_of(difference: Difference | None) -> list[Difference]:
    """Return each kind of wrong element on its own."""
    return [replace(difference, others=()), *difference.others] if difference else []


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


def distance(got: Array, want: Array) -> Array:
    """`|got - want|`, where NaN matches NaN and an infinity matches itself."""
    dtype = dtype_name(want)
    if dtype == "string":
        return np.where(got == want, 0, np.inf)
    if dtype in INTEGERS:  # subtract as integers: float64 cannot tell large neighbours apart
        high, low = np.maximum(got, want), np.minimum(got, want)
        return np.asarray(high.astype(np.uint64) - low.astype(np.uint64), np.float64)
    if want.dtype.kind == "c":
        return np.hypot(distance(got.real, want.real), distance(got.imag, want.imag))
    wide_got, wide_want = widen(got), widen(want)
    with np.errstate(invalid="ignore"):
        error = np.abs(wide_got - wide_want)
    error = np.where(np.isnan(error), np.inf, error)
    same = (wide_got == wide_want) | (np.isnan(wide_got) & np.isnan(wide_want))
    return np.where(same, 0, error)


def wrong_elements(
    got: Array, want: Array, wrong: Array, error: Array, allowed: Array, scale: float
) -> Difference | None:
    """Describe the worst of the `wrong` elements, and the worst of each other kind."""
    if not wrong.any():
        return None
    with np.errstate(all="ignore"):
        excess = error / allowed if allowed[wrong].all() else error - allowed
    kinds = 4 * _kind(got) + _kind(want)
    size, unit = units_of(want, scale)
    found = []
    for kind in np.unique(kinds[wrong]):
        these = wrong & (kinds == kind)
        index = worst_index(np.where(these, excess, -1))
        with np.errstate(all="ignore"):
            difference = replace(
                difference_at("elements", got, want, index, int(these.sum()), want.size),
                error=float(error[index] / size[index]),
                allowed=float(allowed[index] / size[index]),
                unit=unit,
                extents=extents_of(got[these], want[these], error[these] / size[these]),
            )
        found.append(difference)
    return replace(found[0], others=tuple(found[1:]))


def extents_of(got: Array, want: Array, error: Array) -> tuple[Extent, ...]:
    """Sum up wrong elements, so that a known-bug rule can be held against every one of them."""
    for octaves in (1, 4, 16, 64, 4096):
        keys = _band(got, octaves) * (1 << 16) + _band(want, octaves)
        bands, groups = np.unique(keys, return_inverse=True)
        if len(bands) <= _MOST_EXTENTS:
            break
    if got.dtype.kind in "iu":
        # An end of the range and a value that is one step off may be of one size, but not one bug.
        bands, groups = np.unique(2 * keys + (error <= 1), return_inverse=True)
    starts = np.searchsorted(np.sort(groups), np.arange(len(bands)))
    ends = np.append(starts[1:], groups.size) - 1

    def ranges(values: Array) -> list[tuple[Any, Any]]:
        order = np.argsort(widen(values) if is_inexact(dtype_name(values)) else values)
        ordered = values[order[np.argsort(groups[order], kind="stable")]]
        return list(zip(ordered[starts], ordered[ends], strict=True))

    with np.errstate(all="ignore"):
        rows = zip(*map(ranges, (got, want, error, distance(got, want))), strict=True)
    return tuple(
        Extent(
            got=(str(gots[0]), str(gots[1])),
            want=(str(wants[0]), str(wants[1])),
            error=(finite_or_none(errors[0]), finite_or_none(errors[1])),
            distance=finite_or_none(distances[1]),
        )
        for gots, wants, errors, distances in rows
    )


def finite_or_none(amount: float) -> float | None:
    """JSON has no infinity."""
    return float(amount) if math.isfinite(amount) else None


def _band(values: Array, octaves: int) -> Array:
    """Return a number that values share if they have one sign and lie within these octaves."""
    if values.dtype.kind in "cO":
        return np.zeros(values.shape, int)
    wide = np.nan_to_num(widen(values))
    return np.asarray(np.sign(wide).astype(int) * (1 + (np.frexp(wide)[1] + 1100) // octaves))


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


def statistical_difference(check: Check, got: Array, want: Array, ratio: Array) -> Difference:
    """Describe an output that is wrong as a whole, by its elements whose `ratio` is above 1."""
    beyond = ratio > 1
    found = difference_at(check, got, want, worst_index(ratio), int(beyond.sum()), want.size)
    return replace(found, extents=extents_of(got[beyond], want[beyond], ratio[beyond]))


def difference_at(
    check: Any, got: Array, want: Array, index: tuple[int, ...], wrong: int, size: int
) -> Difference:
    return Difference(check, str(got[index]), str(want[index]), index, wrong, size)


def units_of(want: Array, scale: float) -> tuple[Array, str]:
    """The size at each element, and the name, of the unit in which an error is best told."""
    dtype = dtype_name(want)
    if scale or not is_inexact(dtype):
        return np.full(want.shape, scale if is_inexact(dtype) else 1.0), "steps" if scale else ""
    info, size = float_info(dtype), np.abs(widen(want))
    size = np.where(np.isfinite(size), np.maximum(size, float(info.tiny)), 1)
    return np.asarray(np.ldexp(float(info.eps), np.frexp(size)[1] - 1)), "ULP"
