"""The ingredients of one output's bound, and the tolerance that each profile makes of them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opgrid.flatmodel.arrays import Array, dtype_name, float_info, is_inexact, widen
from opgrid.flatmodel.model import Lattice
from opgrid.semantics.arithmetic.interval import Amount
from opgrid.semantics.comparison.profiles import Profile


@dataclass(frozen=True, eq=False)
class Bound:
    """The default bound is exact. docs/zip-format.md explains each ingredient."""

    ulps: float = 0  # error relative to the expected value, in units of the type's epsilon
    magnitude: Amount = 0  # absolute error, in units of the type's epsilon
    floor: Amount = 0  # absolute error that does not depend on the type
    terms: int = 1  # length of the sum behind each element
    half_drift: Amount = 0  # how far the output moves when inputs and weights are float16
    peak: Amount = 0  # an intermediate value; if it overflows, the output may be infinite
    steps: Amount = 0  # error in steps of `scale`
    scale: float = 0  # the output's quantization step; 0 if it is not quantized
    zero_point: int = 0
    settled: Array | None = None  # elements so far from a tie that every rounding agrees
    distribution: Array | None = None  # of a random op: low, high, mean and deviation
    fully_quantized: bool = False  # selects the loose one of upstream's two tolerances


def lattice_bound(lattice: Lattice | None, **amounts: Any) -> Bound:
    """Return a bound of these amounts that knows the lattice's scale and zero point, if any."""
    if lattice:
        amounts["scale"] = float(lattice.scale.max())
        amounts["zero_point"] = int(lattice.zero_point.max())
    return Bound(**amounts)


def tolerance(want: Array, bound: Bound, profile: Profile, share: float = 1) -> Array:
    """Return the largest allowed `|got - want|` of each element, in the tensor's own units.

    `share` scales the parts that are worst cases of a sum, for the root-mean-square check.
    """
    if profile.flat:
        return upstream_tolerance(want, bound)
    dtype = dtype_name(want)
    if profile.bit_exact and (bound.scale or not is_inexact(dtype)):
        bound = replace(bound, steps=0)
    allowed: Amount = bound.steps
    if is_inexact(dtype):
        size = np.abs(widen(want))
        size = np.where(np.isfinite(size), size, 0)
        info = float_info(dtype)
        eps, tiny, ulps = float(info.eps), float(info.tiny), bound.ulps
        computed = bool(bound.ulps or np.any(bound.magnitude))
        if profile.half_precision and eps < _HALF.eps:
            eps, tiny, ulps, computed = float(_HALF.eps), float(_HALF.tiny), ulps + 1, True
        allowed = eps * ulps * size + share * (eps * bound.magnitude + bound.floor)
        allowed = allowed + bound.steps * bound.scale
        if computed:  # each term may be flushed to zero, also if it is computed as twice its half
            allowed = allowed + 2 * tiny * bound.terms
        if profile.half_precision and float(info.max) > float(_HALF.max):
            allowed = np.where(_overflows_half(size, bound), np.inf, allowed)
    if profile.half_precision:
        allowed = allowed + bound.half_drift
    return np.broadcast_to(np.asarray(allowed, np.float64), want.shape)


def upstream_tolerance(want: Array, bound: Bound) -> Array:
    """Return what LiteRT's C++ zip-test driver allows. Complex values are judged by parts."""
    if bound.scale and want.dtype in (np.int8, np.int16):
        return np.full(want.shape, 4.0 if want.dtype == np.int8 else 1020.0)
    relative, absolute = (0.2, 0.1) if bound.fully_quantized else (1e-2, 1e-4)
    size = np.nan_to_num(np.abs(widen(want)), nan=0, posinf=0)
    return np.where(size < relative, absolute, relative * size)


def may_overflow(want: Array, bound: Bound, profile: Profile) -> Array:
    """Return a mask of the float elements for which an intermediate value overflows its type."""
    largest = _HALF.max if profile.half_precision else float_info(dtype_name(want)).max
    return np.asarray(bound.peak) > float(largest)


def coarsen(amount: Amount) -> Amount:
    """Round up to five significant bits, so that an ingredient compresses well.

    A tensor whose elements are all equal becomes one number.
    """
    mantissa, exponent = np.frexp(np.asarray(amount, np.float64))
    coarse = np.asarray(np.ldexp(np.ceil(mantissa * 32) / 32, exponent))
    if coarse.size == 0:
        return 0
    first = float(coarse.flat[0])
    return first if np.isfinite(first) and np.all(coarse == first) else coarse


_HALF = np.finfo(np.float16)


def _overflows_half(size: Array, bound: Bound) -> Array:
    """Return a mask of the elements whose value or partial sum overflows float16."""
    partial_sums = np.asarray(bound.magnitude) / bound.terms if bound.terms > 1 else 0
    return np.maximum(size, partial_sums) > float(_HALF.max)
