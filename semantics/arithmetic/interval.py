"""The values that a correct implementation may give for each element of a tensor.

Conventions:

- Real values, quantized ones too, are float64, and complex ones complex128. Plain integers,
  booleans and strings keep their own dtype. `ideal`, `low` and `high` have one shape.
- An exact interval holds the same array three times. `is_exact` tests for that, at no cost.
- An interval always contains the unrounded result, so a wider intermediate or an FMA passes. Past
  the largest float it reaches from that result to infinity.
- An element that must be NaN has NaN at both ends. One that may be NaN or a number has the numbers'
  ends, and is marked in `or_nan`.
- A complex interval is a rectangle: `low` and `high` are two opposite corners.
- `+ - * /` are one rounded step each in the interval's `precision`, and wrap around on integers.
  Every other combinator adds no error: follow it with `rounded` or `widened`.

NumPy's floating-point warnings are the caller's to silence, as `evaluate` does.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from opgrid.flatmodel.arrays import Array, float_info
from .drift import Drift

Amount = float | Array  # one value for the whole tensor, or one for each element
Function = Callable[..., Any]  # from arrays to an array


class NoMeaning(Exception):
    """The evaluator cannot say what this model gives for these inputs. The message says why."""


class Misfit(NoMeaning):
    """An operator's operands do not fit it, so no kernel could give a right answer."""


@dataclass(frozen=True)
class Precision:
    """A binary floating-point format."""

    eps: float  # the distance from 1 to the next number
    tiny: float  # the smallest normal number
    largest: float


@functools.cache
def precision_of(dtype: str) -> Precision:
    info = float_info(dtype)
    return Precision(float(info.eps), float(info.tiny), float(info.max))


HALF, SINGLE, DOUBLE = map(precision_of, ("float16", "float32", "float64"))


@dataclass(frozen=True)
class Draws:
    """Says that the elements of a random tensor are independent draws."""

    row: int  # each run of so many elements has one distribution
    fresh: bool  # the next invocation draws others


@dataclass(frozen=True, eq=False, slots=True)
class Interval:
    ideal: Array  # the result in exact arithmetic, but for the roundings that the model asks for
    low: Array
    high: Array
    precision: Precision = SINGLE  # in which the next step is computed
    or_nan: Array | None = None
    typical: Array | None = None  # of a long sum: the root-mean-square distance from `ideal`
    random: bool = False  # `ideal` is then only a sample with the right moments
    draws: Draws | None = None  # of a random tensor, if the sample has the right distribution too
    drift: Drift | None = None  # of a long sum: limits its gain and its bias

    __array_ufunc__ = None  # makes `array * interval` call `__rmul__`

    @staticmethod
    def exact(values: Any, precision: Precision = SINGLE) -> "Interval":
        array = np.asarray(values)
        return Interval(array, array, array, precision)

    def between(self, ideal: Any, low: Any, high: Any) -> "Interval":
        """Another interval in the same precision."""
        return Interval(np.asarray(ideal), np.asarray(low), np.asarray(high), self.precision)

    def computed_in(self, precision: Precision) -> "Interval":
        if precision is self.precision:
            return self
        return replace(self, precision=precision)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.ideal.shape

    @property
    def is_exact(self) -> bool:
        return self.low is self.high and self.or_nan is None

    @property
    def is_real(self) -> bool:
        return self.ideal.dtype.kind == "f"

    @property
    def is_complex(self) -> bool:
        return self.ideal.dtype.kind == "c"

    @property
    def magnitude(self) -> Array:
        """The largest absolute value of each element."""
        if self.low is self.high:
            return np.abs(self.low)
        return np.maximum(np.abs(self.low), np.abs(self.high))

    @property
    def radius(self) -> Array:
        """How far each real element may be from `ideal`. Zero if it is surely infinite or NaN."""
        return np.fmax(np.fmax(self.high - self.ideal, self.ideal - self.low), 0)

    @property
    def may_be_nan(self) -> Array:
        surely = self.low != self.low
        return surely if self.or_nan is None else surely | self.or_nan

    def certain(self, what: str = "a shape, an axis or an index") -> Array:
        """The one value of an operand that has to have only one."""
        if self.is_exact or (self.or_nan is None and np.array_equal(self.low, self.high)):
            return self.ideal
        raise NoMeaning(f"{what} depends on how an earlier result was rounded")

    def holds(self, value: Amount) -> Array:
        return (self.low <= value) & (value <= self.high)

    def __getitem__(self, index: Any) -> "Interval":
        return moved(lambda x: x[index], self)

    def reshape(self, *shape: Any) -> "Interval":
        return moved(lambda x: x.reshape(*shape), self)

    def transpose(self, *axes: Any) -> "Interval":
        return moved(lambda x: x.transpose(*axes), self)

    def increasing(self, function: Function, start: float | None = None) -> "Interval":
        """Apply a function that never falls. Below `start` it is undefined, and gives NaN."""
        ideal = np.asarray(function(self.ideal))
        if self.is_exact:
            return Interval(ideal, ideal, ideal, self.precision)
        low, or_nan = self.low, self.or_nan
        if start is not None and (crosses := (low < start) & (self.high >= start)).any():
            low, or_nan = np.where(crosses, start, low), _either(or_nan, crosses)
        ends = np.asarray(function(low)), np.asarray(function(self.high))
        return Interval(ideal, *ends, self.precision, or_nan)

    def decreasing(self, function: Function, start: float | None = None) -> "Interval":
        """Apply a function that never rises."""
        swapped = self.increasing(function, start)
        return Interval(swapped.ideal, swapped.high, swapped.low, self.precision, swapped.or_nan)

    def clipped(self, low: float, high: float) -> "Interval":
        result = self.increasing(lambda x: np.minimum(np.maximum(x, low), high))
        if self.typical is None:
            return result
        drift = self.drift
        if drift:  # four typical errors are at least eight deviations
            near = np.minimum(self.ideal - low, high - self.ideal) < 4 * self.typical
            reached = (self.low < low) | (self.high > high)
            drift = replace(drift, clamped=drift.clamped | (near & reached))
        return replace(result, or_nan=self.or_nan, typical=self.typical, drift=drift)

    def including(self, value: Amount, where: Array) -> "Interval":
        """Let some elements reach `value` too, as where a function turns inside its operand."""
        if not where.any():
            return self
        low = np.where(where, np.fmin(self.low, value), self.low)
        high = np.where(where, np.fmax(self.high, value), self.high)
        wider = Interval(self.ideal, low, high, self.precision, self.or_nan, self.typical)
        return wider.nan_too(where & np.isnan(self.low))

    def open(self, where: Array) -> "Interval":
        """Let some elements be any value of their type but NaN."""
        if not where.any():
            return self
        if self.is_real:
            return self.including(-np.inf, where).including(np.inf, where)
        if self.is_complex:
            return rectangle(self.real.open(where), self.imag.open(where))
        dtype = self.ideal.dtype
        ends = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        low, high = np.array(ends, dtype)
        return self.between(
            self.ideal, np.where(where, low, self.low), np.where(where, high, self.high)
        )

    def nan_too(self, where: Array) -> "Interval":
        """Let some elements be NaN too."""
        if not where.any():
            return self
        or_nan = _either(self.or_nan, np.broadcast_to(where, self.shape))
        return Interval(self.ideal, self.low, self.high, self.precision, or_nan, self.typical)

    def flushed(self) -> "Interval":
        """Let subnormal values be zero too."""
        if self.is_complex:
            return rectangle(self.real.flushed(), self.imag.flushed())
        tiny = self.precision.tiny
        above, below = (self.low > 0) & (self.low < tiny), (self.high < 0) & (self.high > -tiny)
        if not (above | below).any():
            return self
        low, high = np.where(above, 0.0, self.low), np.where(below, -0.0, self.high)
        return Interval(self.ideal, low, high, self.precision, self.or_nan, self.typical)

    def rounded(self) -> "Interval":
        """One rounding: out to the neighbouring floats, so a result that fits stays exact.

        Both neighbours, because a wider format may round the other way.
        """
        if self.is_complex:
            return rectangle(self.real.rounded(), self.imag.rounded())
        if not self.is_real:
            return self
        if self.precision is DOUBLE:  # the ends are themselves rounded already
            return self.widened(1)
        below = _spacing(self.low, self.precision)
        above = below if self.low is self.high else _spacing(self.high, self.precision)
        low, high = np.floor(self.low / below) * below, np.ceil(self.high / above) * above
        result = self._at_the_limits(low, high, self.precision.tiny)
        return self if self.is_exact and (result.low == result.high).all() else result

    def widened(self, ulps: Amount = 0, absolute: Amount = 0) -> "Interval":
        """Add an error of float arithmetic, in ULP of this interval's own precision."""
        return self.off_by(ulps * self.precision.eps, absolute)

    def off_by(self, relative: Amount, absolute: Amount = 0) -> "Interval":
        """Add an error of `relative * |value| + absolute`, with underflow and overflow.

        An error that is NaN counts as none, and an infinite value stays as it is.
        """
        if self.is_complex:
            parts = (part.off_by(relative, absolute) for part in (self.real, self.imag))
            return rectangle(*parts)
        below = relative * np.abs(self.low) + absolute
        above = below if self.low is self.high else relative * np.abs(self.high) + absolute
        low, high = np.fmin(self.low - below, self.low), np.fmax(self.high + above, self.high)
        # A result may underflow early, if it is computed as twice its half.
        result = self._at_the_limits(low, high, 2 * self.precision.tiny, coarse=True)
        if not self.drift:
            return result
        return replace(result, drift=self.drift.plus(lambda: np.fmax(below, above)))

    def _at_the_limits(
        self, low: Array, high: Array, tiny: float, coarse: bool = False
    ) -> "Interval":
        """These ends, where results under `tiny` may vanish and those past the largest overflow."""
        largest = self.precision.largest
        sizes = np.abs((low, high))
        if ((sizes > largest) | ((sizes < tiny) & (sizes > 0))).any():
            if coarse:  # an approximation keeps no relative accuracy among the subnormals
                low = np.where((low < 0) & (low > -tiny), -tiny, low)
                high = np.where((high > 0) & (high < tiny), tiny, high)
            low = np.where(low < -largest, -np.inf, np.where((low > 0) & (low < tiny), 0.0, low))
            high = np.where(
                high > largest, np.inf, np.where((high < 0) & (high > -tiny), -0.0, high)
            )
        return Interval(
            self.ideal, np.asarray(low), np.asarray(high), self.precision, self.or_nan, self.typical
        )

    @property
    def real(self) -> "Interval":
        return self.increasing(np.real)

    @property
    def imag(self) -> "Interval":
        return self.increasing(np.imag)

    def __neg__(self) -> "Interval":
        if self.is_real or self.is_complex:
            return self.decreasing(np.negative)
        return 0 - self

    def __abs__(self) -> "Interval":
        result = corners(np.abs, self)
        return result if self.is_exact else result.including(0, self.holds(0))

    def __add__(self, other: "Interval | Amount") -> "Interval":
        return _step(np.add, self, self._operand(other))

    def __sub__(self, other: "Interval | Amount") -> "Interval":
        return _step(np.subtract, self, self._operand(other))

    def __rsub__(self, other: Amount) -> "Interval":
        return self._operand(other) - self

    def __mul__(self, other: "Interval | Amount") -> "Interval":
        x, y = self, self._operand(other)
        if x.is_complex:
            return rectangle(x.real * y.real - x.imag * y.imag, x.real * y.imag + x.imag * y.real)
        result = _step(np.multiply, x, y)
        if x.is_real and not (x.is_exact and y.is_exact) and np.isinf(result.magnitude).any():
            return result.nan_too(
                (x.holds(0) & np.isinf(y.magnitude)) | (y.holds(0) & np.isinf(x.magnitude))
            )
        return result

    def __truediv__(self, other: "Interval | Amount") -> "Interval":
        return quotient(self, self._operand(other)).rounded()

    def __rtruediv__(self, other: Amount) -> "Interval":
        return self._operand(other) / self

    __radd__, __rmul__ = __add__, __mul__

    def _operand(self, other: "Interval | Amount") -> "Interval":
        if isinstance(other, Interval):
            return other
        return Interval.exact(np.asarray(other, self.ideal.dtype), self.precision)


def moved(function: Function, *operands: Interval) -> Interval:
    """Apply a function that only copies elements, or fills in zeros. Close over its indices."""
    ideal = _array(function(*(x.ideal for x in operands)), operands[0])
    precision = operands[0].precision
    if all(x.is_exact for x in operands):
        return Interval(ideal, ideal, ideal, precision)

    def optional(arrays: list[Array | None], dtype: type) -> Array | None:
        if all(array is None for array in arrays):
            return None
        pairs = zip(arrays, operands, strict=True)
        return np.asarray(
            function(*(np.zeros(x.shape, dtype) if a is None else a for a, x in pairs))
        )

    low = _array(function(*(x.low for x in operands)), operands[0])
    high = _array(function(*(x.high for x in operands)), operands[0])
    or_nan = optional([x.or_nan for x in operands], bool)
    # An operand with an error of unknown kind would pass for one with none.
    known = all(x.is_exact or x.typical is not None for x in operands)
    typical = optional([x.typical for x in operands], float) if known else None
    return Interval(ideal, low, high, precision, or_nan, typical)


def corners(function: Function, *operands: Interval) -> Interval:
    """Apply an elementwise function that is monotonic in each operand, either way."""
    ideal = np.asarray(function(*(x.ideal for x in operands)))
    precision = operands[0].precision
    if all(x.is_exact for x in operands):
        return Interval(ideal, ideal, ideal, precision)
    ends = ((x.low,) if x.low is x.high else (x.low, x.high) for x in operands)
    values = np.array([ideal, *(function(*corner) for corner in product(*ends))])
    low, high = np.asarray(np.fmin.reduce(values)), np.asarray(np.fmax.reduce(values))
    result = Interval(ideal, low, high, precision)
    if not result.is_real:
        return result
    if (nan := np.isnan(values)).any():
        result = result.nan_too(nan.any(axis=0) & ~np.isnan(low))
    for x in operands:
        result = result if x.or_nan is None else result.nan_too(x.or_nan)
    return result


def quotient(x: Interval, y: Interval) -> Interval:
    """`x / y` of real values, unrounded."""
    result = corners(np.divide, x, y)
    if x.is_exact and y.is_exact:
        return result
    pole = np.broadcast_to(y.holds(0), result.shape)
    if not pole.any():
        return result
    both_signs = np.signbit(y.low) != np.signbit(y.high)
    return result.open(pole & both_signs & (x.magnitude > 0)).nan_too(pole & x.holds(0))


def hull(first: Interval, *others: Interval) -> Interval:
    """Whatever any of these allows. The ideal value is the first one's."""
    for other in others:
        if first.shape != other.shape:
            raise NoMeaning("a shape depends on how an earlier result was rounded")
        if first.is_complex:
            first = rectangle(hull(first.real, other.real), hull(first.imag, other.imag))
        elif first.ideal.dtype.kind == "O":
            if not np.array_equal(first.ideal, other.ideal):
                raise NoMeaning("a string depends on how an earlier result was rounded")
        else:
            low, high = np.fmin(first.low, other.low), np.fmax(first.high, other.high)
            nan = (first.may_be_nan | other.may_be_nan) & (low == low)
            if (low == high).all() and not nan.any():
                first = Interval.exact(first.ideal, first.precision)
            else:
                first = first.between(first.ideal, low, high).nan_too(nan)
    return first


def chosen(condition: Interval, then: Interval, otherwise: Interval) -> Interval:
    """`np.where`. Where the condition may go either way, so may the result."""

    def by(mask: Array) -> Interval:
        return moved(lambda a, b: np.where(mask, a, b), then, otherwise)

    result = by(condition.ideal)
    return result if condition.is_exact else hull(result, by(condition.low), by(condition.high))


def rectangle(real: Interval, imag: Interval) -> Interval:
    """The complex interval with these parts."""

    def joined(a: Array, b: Array) -> Array:
        values = np.empty(np.broadcast_shapes(a.shape, b.shape), np.complex128)
        values.real, values.imag = a, b  # `a + 1j * b` would make NaN of an infinite part
        return values

    ideal = joined(real.ideal, imag.ideal)
    if real.is_exact and imag.is_exact:
        return Interval.exact(ideal, real.precision)
    ends = joined(real.low, imag.low), joined(real.high, imag.high)
    return Interval(ideal, *ends, real.precision, _either(real.or_nan, imag.or_nan))


def _step(function: Function, x: Interval, y: Interval) -> Interval:
    if x.is_complex:
        return rectangle(_step(function, x.real, y.real), _step(function, x.imag, y.imag))
    result = corners(function, x, y)
    if result.is_real and function is not np.multiply:
        result = _with_absorbed_terms(result, x, y)
    if result.is_real or result.is_exact or result.ideal.dtype.kind == "b":
        return result.rounded()
    wide = corners(function, *(each.increasing(np.float64) for each in (x, y)))
    limits = np.iinfo(result.ideal.dtype)
    wraps = (wide.low < limits.min) | (wide.high >= limits.max + 1)
    return result.open(wraps & ((x.low != x.high) | (y.low != y.high)))


def _with_absorbed_terms(total: Interval, x: Interval, y: Interval) -> Interval:
    """Even float64 loses the small term of `1 + 1e-20`, and the sum must not pass for exact."""
    small, large = np.minimum(a := x.magnitude, b := y.magnitude), np.maximum(a, b)
    if not (lost := (small > 0) & (small < DOUBLE.eps * large) & (large < np.inf)).any():
        return total
    below, above = np.nextafter(total.low, -np.inf), np.nextafter(total.high, np.inf)
    return total.including(below, lost).including(above, lost)


def _spacing(values: Array, precision: Precision) -> Array:
    """The distance between the floats around each value, as if none were too large."""
    exponent = np.maximum(np.frexp(values)[1], math.frexp(precision.tiny)[1])
    return np.ldexp(precision.eps / 2, exponent)


def _either(first: Array | None, second: Array | None) -> Array | None:
    if first is None or second is None:
        return second if first is None else first
    return np.asarray(first | second)


def _array(value: Any, like: Interval) -> Array:
    """Indexing may give a bare `bytes`, which NumPy would strip of its trailing NULs."""
    return np.asarray(value, object if like.ideal.dtype.kind == "O" else None)
