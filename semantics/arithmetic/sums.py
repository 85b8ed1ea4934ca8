"""Sums and products of many terms, on intervals, for any order of evaluation."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from opgrid.flatmodel.arrays import Array
from .drift import Drift, of_independent_errors
from .interval import DOUBLE, HALF, SINGLE, Amount, Interval, moved

Linear = Callable[[Array], Array]  # adds up elements, with no negative coefficient
Bilinear = Callable[[Array, Array], Array]  # adds up products of an element of each
Fold = Callable[[np.ufunc, Array], Array]  # combines groups of elements by a binary function

# Adding one value again and again rounds the same way each time, so nothing averages out.
MOST_REPEATS = 64
# Past this many terms, float16 drops small terms whole, and always in the same direction.
_MOST_TERMS_IN_HALF = 1024
# Enough values to tell whether a tensor's are varied.
_SAMPLED = 4096
_ONE = Interval.exact(1.0)


def sum_of_products(
    apply: Bilinear, x: Interval, w: Interval, roundings: Amount, bias: Interval | None = None
) -> Interval:
    """`apply(x, w) + bias`, where no term goes through more than `roundings` roundings.

    The worst error is `roundings * eps * (the sum of absolute values)`. The typical one has the
    root of `roundings` instead.
    """
    size = apply(x.magnitude, w.magnitude)
    size = size if bias is None else size + bias.magnitude
    operands = (x, w) if bias is None else (x, w, bias)
    if size.max(initial=0) < x.precision.largest / 2 and all(v.or_nan is None for v in operands):
        return _finite_sum(apply, x, w, bias, size, roundings)
    return _sum_at_the_limits(apply, x, w, bias, roundings)


def sum_of(apply: Linear, x: Interval, roundings: Amount) -> Interval:
    """`apply(x)`. Plain integers add up exactly."""
    if not x.is_real:
        return x.increasing(apply)
    return sum_of_products(lambda values, one: apply(values * one), x, _ONE, roundings)


def divided(total: Interval, count: Amount) -> Interval:
    """A sum over its count, perhaps as a product with the rounded reciprocal."""
    mean = total.increasing(lambda values: values / count).widened(1)
    if total.typical is None:
        return mean
    if drift := total.drift:
        of_total = drift.limit
        drift = replace(drift, limit=lambda weights: of_total(weights / count))
        drift = drift.plus(lambda: total.precision.eps * mean.magnitude)
    return replace(mean, typical=total.typical / count, drift=drift)


def product_of(fold: Fold, x: Interval) -> Interval:
    """One rounding for each factor.

    In some order the small factors underflow first and the large ones magnify that loss, or the
    large ones overflow first.
    """

    def product(values: Array) -> Array:
        return fold(np.multiply, values)

    if not x.is_real:
        result = x.between(*[product(x.ideal)] * 3)
        return result if x.is_exact else result.open(fold(np.add, 1 * (x.low != x.high)) > 0)
    most = x.magnitude
    least = most if x.is_exact else np.maximum(np.maximum(x.low, -x.high), 0)
    sign = product(np.where(x.low < 0, np.where(x.high > 0, 0.0, -1.0), 1.0))  # 0 if unknown
    near, far = product(least), product(most)
    growth, shrinkage = product(np.fmax(most, 1)), product(np.fmin(least, 1))
    overflows, underflows = growth > x.precision.largest, shrinkage < x.precision.tiny
    result = x.between(
        product(x.ideal), np.where(sign > 0, near, -far), np.where(sign < 0, -near, far)
    ).widened(
        fold(np.add, np.ones(x.shape)),
        np.where(underflows & (far > 0), x.precision.tiny * growth, 0),
    )
    overflows &= fold(np.add, np.isnan(most) * 1.0) == 0
    result = result.including(np.inf, overflows & (sign >= 0) & (far > 0))
    result = result.including(-np.inf, overflows & (sign <= 0) & (far > 0))
    unsure = np.isnan(near) != np.isnan(far)  # infinity, times a factor that may be zero
    return result.open(unsure).nan_too(overflows & underflows)


def folded(function: np.ufunc, fold: Fold, x: Interval) -> Interval:
    """Combine groups of elements by addition, multiplication, or a function that picks one."""
    if function is np.multiply:
        return product_of(fold, x)
    if function is np.add and x.is_real:
        additions = np.maximum(fold(np.add, np.ones(x.shape)) - 1, 0)
        return sum_of(lambda values: fold(np.add, values), x, additions)
    result = x.increasing(lambda values: fold(function, values))
    if x.or_nan is None:
        return result
    return replace(result, or_nan=fold(np.add, x.or_nan * 1.0) > 0)


def quantized_on_the_fly(x: Interval, axis: int | None = None) -> Interval:
    """A hybrid kernel may round its float data to 8 bits, with 127 steps up to the largest value.

    That is the largest along `axis`, or of the whole tensor. Zero is one of the steps, so no value
    moves by more than its own size.
    """
    size = x.magnitude
    largest = size.max(axis, keepdims=True, initial=0)
    if not np.isfinite(largest).all():
        everywhere = np.ones(x.shape, bool)
        return x.open(everywhere).nan_too(everywhere)
    return x.widened(4, np.minimum(largest / 254, size))


def _finite_sum(
    apply: Bilinear, x: Interval, w: Interval, bias: Interval | None, size: Array, roundings: Amount
) -> Interval:
    ideal = middle = apply(x.ideal, w.ideal)
    spread: Amount = 0
    if not (x.is_exact and w.is_exact):
        x_middle, w_middle = (v.ideal if v.is_exact else v.low / 2 + v.high / 2 for v in (x, w))
        middle = apply(x_middle, w_middle)
        spread = 2 * DOUBLE.eps * size  # the middles and radii are rounded themselves
        if not x.is_exact:
            spread = spread + apply(x.high / 2 - x.low / 2, w.magnitude)
        if not w.is_exact:
            spread = spread + apply(np.abs(x_middle), w.high / 2 - w.low / 2)
    if bias is not None:
        ideal, middle = ideal + bias.ideal, middle + (bias.low / 2 + bias.high / 2)
        spread = spread if bias.is_exact else spread + (bias.high / 2 - bias.low / 2)
    unit = x.precision.eps * size
    flushed = (size > 0) * (2 * x.precision.tiny * roundings)  # each product and partial sum
    worst, typical, drift = roundings * unit, None, None
    if (most := np.max(roundings, initial=0)) > 2 and _is_varied(x.ideal, most):
        typical = np.asarray(2 * spread + np.sqrt(roundings) * unit + flushed)
        if x.precision is HALF and most <= _MOST_TERMS_IN_HALF:
            worst = np.minimum(worst, _likely_error_in_half(size, middle, roundings))
        if most >= MOST_REPEATS and (_rounds_freely(x, most) or _rounds_freely(w, most)):
            drift = _drift(apply, x, w, np.asarray(ideal), size, roundings)
            drift = drift.plus(lambda: np.asarray(2 * spread + flushed))
    reach = spread + worst + flushed
    low, high = np.minimum(middle - reach, ideal), np.maximum(middle + reach, ideal)
    return replace(x.between(ideal, low, high), typical=typical, drift=drift)


def _drift(
    apply: Bilinear, x: Interval, w: Interval, total: Array, size: Array, roundings: Amount
) -> Drift:
    """Each rounding is to the nearest, so it is off by at most `eps / 2 * size`, either way."""
    eps = x.precision.eps

    def is_small(v: Interval) -> Array:
        return np.asarray((v.ideal != 0) & (v.magnitude < np.sqrt(eps) * v.magnitude.max())) * 1.0

    def one_way() -> Array:
        """A large partial sum drops small terms whole, and outputs may share a rounded scale."""
        small = apply(is_small(x), np.ones(w.shape)) + apply(np.ones(x.shape), is_small(w))
        beside_the_bias = apply(x.magnitude, w.magnitude) < 16 * roundings * eps * size
        dropped = np.where(beside_the_bias, roundings, np.minimum(small, roundings))
        return np.asarray(eps * ((1 + dropped / 2) * size + 4 * np.abs(total)))

    return of_independent_errors(total, np.sqrt(roundings) * eps / 2 * size).plus(one_way)


def _rounds_freely(x: Interval, terms: float) -> bool:
    """Whether the values seldom repeat, and differ by much more than a partial sum's ULP."""
    if x.precision.eps > SINGLE.eps:
        return False
    sample = x.ideal.ravel()[:: max(x.ideal.size // _SAMPLED, 1)]
    sample = np.abs(sample[sample != 0])
    if np.unique(sample).size < max(0.9 * sample.size, MOST_REPEATS):
        return False
    return bool(sample.std() > 4 * terms * x.precision.eps * sample.mean())


def _likely_error_in_half(size: Array, total: Array, roundings: Amount) -> Array:
    """In float16 the worst case of a long sum is as large as the sum, and would fail nothing.

    Each addition is off by at most half an ULP of a partial sum, and no partial sum passes that of
    all terms of one sign. By Hoeffding's inequality, K independent errors of at most e add up to
    over 6.5 sqrt(K) e once in 10^9 times. The products are rounded too.
    """
    largest_partial_sum = (size + np.abs(total)) / 2
    return HALF.eps * (6.5 / 2 * np.sqrt(roundings) * largest_partial_sum + size)


def _is_varied(values: Array, terms: float) -> bool:
    if terms <= MOST_REPEATS:
        return True
    # A sample is enough to find a few different values, and sorting a whole image is slow.
    return bool(terms <= MOST_REPEATS * np.unique(values.ravel()[: 16 * int(terms)]).size)


def _sum_at_the_limits(
    apply: Bilinear, x: Interval, w: Interval, bias: Interval | None, roundings: Amount
) -> Interval:
    """Add up the finite terms, see whether they can overflow, and count the others by sign."""
    b = Interval.exact(0.0) if bias is None else bias
    xs, ws, bs = (_finite_part(v) for v in (x, w, b))
    size = apply(xs.magnitude, ws.magnitude) + bs.magnitude
    total = _finite_sum(apply, xs, ws, bs, size, roundings).widened()
    rises, falls = ((size + end) / 2 > x.precision.largest for end in (total.high, -total.low))
    total = total.including(np.inf, rises).including(-np.inf, falls).nan_too(rises & falls)

    def count(marked: Callable[[Interval], Array], partner: Callable[[Interval], Array]) -> Array:
        """For each sum, its marked factors, each weighted by the factor that it meets."""
        terms = apply(marked(x) * 1.0, partner(w) * 1.0) + apply(partner(x) * 1.0, marked(w) * 1.0)
        return np.asarray(terms + marked(b))

    def every(v: Interval) -> Array:
        return np.ones(v.shape)

    def sign(v: Interval) -> Array:  # 0 unless it is sure
        return np.asarray((v.low > 0) * 1 - (v.high < 0))

    def unsure(v: Interval) -> Array:
        return np.asarray((v.low < v.high) & (sign(v) == 0))

    def unbounded(v: Interval) -> Array:
        return ~np.isfinite(v.magnitude)

    # The sum is infinite if all its unbounded terms are surely infinite with one sign, else NaN.
    special = count(unbounded, every)
    balance = count(lambda v: (v.low == np.inf) * 1 - (v.high == -np.inf), sign)
    value = np.where(np.abs(balance) == special, balance * np.inf, np.nan)
    # Unless one may be finite after all, or meets a factor of either sign; then anything goes.
    vague = count(lambda v: unbounded(v) & (v.low < v.high), every) + count(unbounded, unsure) > 0
    vague &= count(lambda v: np.isnan(v.low), every) == 0
    result = moved(lambda a, b: np.where(special > 0, b, a), total, Interval.exact(value))
    if vague.any():
        result = replace(
            result, ideal=np.where(vague, apply(x.ideal, w.ideal) + b.ideal, result.ideal)
        )
    cancels = (rises & (value < 0)) | (falls & (value > 0))
    inherited = (count(lambda v: v.may_be_nan, every) > 0) & ~np.isnan(result.low)
    return result.open(vague).nan_too(vague | cancels | inherited)


def _finite_part(x: Interval) -> Interval:
    finite = np.isfinite(x.magnitude)
    return replace(moved(lambda values: np.where(finite, values, 0), x), or_nan=None)
