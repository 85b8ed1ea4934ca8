"""NaN has no order, so a maximum, a minimum or a clamp has more than one usual answer for it.

IEEE 754 defines both: `maximum` gives NaN, and `maximumNumber` passes over it. Processors differ
in which of them is one instruction, so both are accepted. The ideal value is NaN.
"""

from collections.abc import Callable

import numpy as np

from .interval import Interval, hull


def extreme(pick: Callable[..., Interval], loser: float, *operands: Interval) -> Interval:
    """Apply a maximum or a minimum, in which a NaN may win or may count as `loser`."""
    if not any(x.is_real and x.may_be_nan.any() for x in operands):
        return pick(*operands)
    numbers = pick(*(_in_place_of_nan(x, loser) for x in operands))
    marks = (Interval.exact(np.where(x.may_be_nan, np.nan, 0)) for x in operands)
    ideal = pick(*(Interval.exact(x.ideal) for x in operands)).ideal
    return numbers.between(ideal, numbers.low, numbers.high).nan_too(np.isnan(pick(*marks).ideal))


def clamped(x: Interval, low: float, high: float) -> Interval:
    """Clamp real values. A NaN stays, or becomes the limit that it is compared with first."""
    result = x.clipped(low, high)
    if not x.may_be_nan.any():
        return result
    limits = (limit for limit in (low, high) if np.isfinite(limit))
    return hull(result, *(_in_place_of_nan(result, limit) for limit in limits))


def _in_place_of_nan(x: Interval, value: float) -> Interval:
    """Return the same numbers, and `value` wherever there may be a NaN."""
    either = x.including(value, x.may_be_nan)
    return x.between(np.where(np.isnan(x.ideal), value, x.ideal), either.low, either.high)
