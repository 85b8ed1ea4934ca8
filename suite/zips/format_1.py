"""What only the cases of format 1 need. `select` may have copied them into a later zip."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opgrid.flatmodel.arrays import FLOATS, Array, dtype_name, float_info, is_inexact, widen
from opgrid.semantics.arithmetic.interval import HALF, Amount
from opgrid.semantics.comparison.accepted import Accepted
from opgrid.semantics.comparison.profiles import Profile
from opgrid.semantics.comparison.tolerance import Tolerance
from opgrid.suite.blame import Evidence, blame_for
from opgrid.suite.cases import CaseInfo
from opgrid.suite.outcomes import Outcome

AMOUNTS = ("terms", "half_drift", "peak", "settled", "distribution")


def with_blame(info: CaseInfo) -> CaseInfo:
    """Format 1 knew no meaning, so nothing tells which of two differing answers is wrong."""
    if info.outcome is Outcome.DISPUTED:
        return info
    return replace(info, blame=blame_for(Evidence(info.outcome, info.stage)))


@dataclass(frozen=True, eq=False, kw_only=True)
class FirstTolerance(Tolerance):
    """docs/reference/old-formats.md explains each amount."""

    terms: int = 1  # the length of the sum behind each element
    half_drift: Amount = 0  # how far the output moves when inputs and weights are float16
    peak: Amount = 0  # an intermediate value; if it overflows, the output may be infinite
    settled: Array | None = None  # elements so far from a tie that every rounding agrees
    distribution: Array | None = None  # of a random op: low, high, mean and deviation
    also: Array | None = None  # a second answer that is as right, as for NaN in a maximum

    def accepted(self, want: Array, profile: Profile = Profile.STRICT) -> Accepted:
        if self.distribution is not None:
            low, high, mean, deviation = self.distribution.tolist()
            low, high = (np.full(want.shape, end).astype(want.dtype) for end in (low, high))
            return Accepted(want, low, high, moments=(mean, deviation))
        right = self._accepted_around(want, profile)
        if self.also is None or dtype_name(want) == "string":
            return right
        other = self._accepted_around(self.also, profile)
        return _either(right, other) if self.also.shape == want.shape else other

    def allowed(self, want: Array, profile: Profile = Profile.STRICT) -> Array:
        allowed = super().allowed(want, profile)
        if is_inexact(dtype := dtype_name(want)) and self.terms > 1:
            tiny = max(float(float_info(dtype).tiny), HALF.tiny * profile.half_precision)
            allowed = allowed + 2 * tiny * (self.terms - 1)  # each term may be flushed
            if profile.half_precision:  # a partial sum may overflow
                allowed = np.where(self.magnitude / self.terms > HALF.largest, np.inf, allowed)
        return np.asarray(allowed + self.half_drift) if profile.half_precision else allowed

    def _accepted_around(self, want: Array, profile: Profile) -> Accepted:
        fitted = self._fitted(want.shape)
        right = Tolerance.accepted(fitted, want, profile)
        if dtype_name(want) in FLOATS:
            largest = HALF.largest if profile.half_precision else float_info(dtype_name(want)).max
            infinity, overflows = want.dtype.type(np.inf), fitted.peak > float(largest)
            low = np.where(overflows & (want < 0), -infinity, right.low)
            high = np.where(overflows & (want > 0), infinity, right.high)
            right = replace(right, low=low, high=high)
        if self.upstream or profile.flat:
            return right
        return replace(right, typical=fitted._typical(want, profile))

    def _typical(self, want: Array, profile: Profile) -> Array | None:
        """Say both statistical checks as a limit on the root-mean-square error."""
        if self.settled is not None and self.settled.any() and profile is Profile.STRICT:
            # A fifth of the settled elements, or three, may move by a step.
            step = self.units.scale if is_inexact(dtype_name(want)) else 1
            count = int(self.settled.sum())
            most = max(count // 5, 3) + 0.5
            return np.asarray(self.settled * step * math.sqrt(most / count), np.float32)
        if self.terms <= 4 or not is_inexact(dtype_name(want)):
            return None
        share = 2 / math.sqrt(self.terms)
        likely = replace(self, magnitude=share * self.magnitude, floor=share * self.floor)
        return np.asarray(np.nan_to_num(likely.allowed(want, profile), posinf=0))

    def _fitted(self, shape: tuple[int, ...]) -> "FirstTolerance":
        """The two answers may have two shapes. The amounts were derived for one of them."""
        amounts: dict[str, Any] = vars(self) | {"also": None}
        for name, value in amounts.items():
            if isinstance(value, np.ndarray) and value.shape != shape:
                amounts[name] = None if value.dtype == bool else float(value.max(initial=0))
        return FirstTolerance(**amounts)


def _either(first: Accepted, second: Accepted) -> Accepted:
    with np.errstate(invalid="ignore"):
        low, high = np.fmin(first.low, second.low), np.fmax(first.high, second.high)
        or_nan = np.isnan(widen(first.ideal)) | np.isnan(widen(second.ideal))
    return Accepted(first.ideal, low, high, or_nan if or_nan.any() else first.or_nan)
