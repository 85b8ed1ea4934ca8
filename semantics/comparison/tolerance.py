"""Turn a tolerance around one answer into accepted values, for an output without a meaning."""

from dataclasses import dataclass

import numpy as np

from opgrid.flatmodel.arrays import Array, dtype_name, float_info, is_inexact, widen
from opgrid.flatmodel.model import Lattice
from opgrid.semantics.arithmetic.interval import HALF, Amount
from .accepted import Accepted
from .profiles import Profile


@dataclass(frozen=True)
class Units:
    """How an output is quantized, also if the model dequantizes it at the end."""

    scale: float = 0  # 0 if it is not quantized
    zero_point: int = 0
    fully_quantized: bool = False  # selects the loose one of upstream's two tolerances

    @classmethod
    def of(cls, lattice: Lattice | None, fully_quantized: bool = False) -> "Units":
        if lattice is None:
            return cls(fully_quantized=fully_quantized)
        return cls(float(lattice.scale.max()), int(lattice.zero_point.max()), fully_quantized)


@dataclass(frozen=True, eq=False, kw_only=True)
class Tolerance:
    """The default is exact. docs/reference/zip-format.md gives the formula."""

    ulps: float = 0  # error relative to the wanted value, in epsilons of its type
    magnitude: Amount = 0  # absolute error, in epsilons
    floor: Amount = 0  # absolute error that does not depend on the type
    steps: Amount = 0  # error in steps of the output's scale
    units: Units = Units()
    upstream: bool = False  # upstream's flat tolerance stands in for all these, in every profile

    def accepted(self, want: Array, profile: Profile = Profile.STRICT) -> Accepted:
        if dtype_name(want) == "string":
            return Accepted(want, want, want)
        if self.upstream or profile.flat:
            return accepted_by_upstream(want, self.units)
        return around(want, self.allowed(want, profile))

    def allowed(self, want: Array, profile: Profile = Profile.STRICT) -> Array:
        """Return the largest allowed `|got - want|` of each element, in the tensor's own units."""
        dtype = dtype_name(want)
        steps = 0 if profile.bit_exact else self.steps
        if not is_inexact(dtype):
            return np.broadcast_to(np.asarray(steps, np.float64), want.shape)
        size, info = _finite_size(want), float_info(dtype)
        eps, tiny, ulps = float(info.eps), float(info.tiny), self.ulps
        if profile.half_precision and eps < HALF.eps:
            eps, tiny, ulps = HALF.eps, HALF.tiny, ulps + 1
        allowed = eps * ulps * size + (eps * self.magnitude + self.floor) + steps * self.units.scale
        if ulps or np.any(self.magnitude):  # it is computed, and so may be flushed to zero
            allowed = allowed + 2 * tiny
        if profile.half_precision and float(info.max) > HALF.largest:
            allowed = np.where(size > HALF.largest, np.inf, allowed)
        return np.asarray(allowed, np.float64)


def accepted_by_upstream(want: Array, units: Units) -> Accepted:
    """LiteRT's C++ driver judges complex values by parts, and takes any number for infinity."""
    if want.dtype.kind == "c":
        real, imaginary = (accepted_by_upstream(part, units) for part in (want.real, want.imag))
        return _of_parts(want, real, imaginary)
    right = around(want, allowed_by_upstream(want, units))
    if not is_inexact(dtype_name(want)):
        return right
    infinite, infinity = np.isinf(want), want.dtype.type(np.inf)
    low, high = np.where(infinite, -infinity, right.low), np.where(infinite, infinity, right.high)
    return Accepted(want, low, high)


def allowed_by_upstream(want: Array, units: Units) -> Array:
    if units.scale and want.dtype in (np.int8, np.int16):
        return np.full(want.shape, 4.0 if want.dtype == np.int8 else 1020.0)
    relative, absolute = (0.2, 0.1) if units.fully_quantized else (1e-2, 1e-4)
    size = _finite_size(want)
    return np.where(size < relative, absolute, relative * size)


def around(want: Array, allowed: Array) -> Accepted:
    """Accept each value within `allowed` of the wanted one. Where that is infinite, even NaN."""
    if not allowed.any():
        return Accepted(want, want, want)
    if want.dtype.kind == "c":
        return _of_parts(want, around(want.real, allowed), around(want.imag, allowed))
    if want.dtype.kind == "b":
        return Accepted(want, want & (allowed < 1), want | (allowed >= 1))
    if not is_inexact(dtype_name(want)):
        return _around_integers(want, allowed)
    anything = np.isinf(allowed)
    with np.errstate(all="ignore"):
        low = _rounded_towards(np.where(anything, -np.inf, widen(want) - allowed), want)
        high = _rounded_towards(np.where(anything, np.inf, widen(want) + allowed), want)
    return Accepted(want, low, high, anything if anything.any() else None)


def _around_integers(want: Array, allowed: Array) -> Accepted:
    """Count in uint64, where differences wrap around exactly. Float64 would lose large values."""
    limits = np.iinfo(want.dtype)
    least, most = np.array([limits.min, limits.max], want.dtype).astype(np.uint64)
    middle, steps = want.astype(np.uint64), np.minimum(allowed, 2.0**64 - 2048).astype(np.uint64)
    with np.errstate(over="ignore"):
        low = middle - np.minimum(steps, middle - least)
        high = middle + np.minimum(steps, most - middle)
    return Accepted(want, np.asarray(low).astype(want.dtype), np.asarray(high).astype(want.dtype))


def _rounded_towards(end: Array, want: Array) -> Array:
    """Return the last float inside an end. One beyond the largest float becomes infinity."""
    nearest = end.astype(want.dtype)
    beyond = np.abs(end) > float(float_info(dtype_name(want)).max)
    outside = np.abs(widen(nearest) - widen(want)) > np.abs(end - widen(want))
    inside = np.where(outside, np.nextafter(nearest, want), nearest)
    return np.where(beyond, (end * np.inf).astype(want.dtype), inside)


def _of_parts(want: Array, real: Accepted, imaginary: Accepted) -> Accepted:
    low, high = np.empty_like(want), np.empty_like(want)
    low.real, low.imag, high.real, high.imag = real.low, imaginary.low, real.high, imaginary.high
    return Accepted(want, low, high, real.or_nan)


def _finite_size(want: Array) -> Array:
    return np.asarray(np.nan_to_num(np.abs(widen(want)), nan=0, posinf=0))
