"""What one output of a case should be, and the one comparison of an answer with it."""

from dataclasses import dataclass, field, replace

import numpy as np

from opgrid.flatmodel.arrays import Array, dtype_name, float_info, is_inexact, widen
from opgrid.semantics.comparison.accepted import Accepted, outside
from opgrid.semantics.comparison.compare import compare, errors_of, is_accepted, width
from opgrid.semantics.comparison.difference import (
    CloseUp,
    Difference,
    Errors,
    close_up,
    distance,
    form_difference,
    kinds_of,
)
from opgrid.semantics.comparison.profiles import Profile
from opgrid.semantics.comparison.tolerance import Tolerance, Units

_ALIKE_ULPS = 16  # two kernels with one bug may still round differently


@dataclass(frozen=True, eq=False)
class Expected:
    """One output. Only `accepted` decides whether an answer passes."""

    value: Array  # what the reference kernels give
    accepted: Accepted
    units: Units = field(default_factory=Units)
    tensorflow: Array | None = None  # only where it is another answer
    tolerance: Tolerance | None = None  # what `accepted` was made of, if there is no meaning

    @classmethod
    def within(
        cls,
        tolerance: Tolerance,
        value: Array,
        tensorflow: Array | None = None,
        profile: Profile = Profile.STRICT,
    ) -> "Expected":
        """Accept what is near TensorFlow's answer if that differs, and else near `value`."""
        right = tolerance.accepted(value if tensorflow is None else tensorflow, profile)
        return cls(value, right, tolerance.units, tensorflow, tolerance)

    @property
    def has_meaning(self) -> bool:
        return self.tolerance is None

    @property
    def right(self) -> Array:
        """The answer to show as wanted."""
        return self.accepted.ideal

    def accepts(self, got: Array) -> bool:
        return is_accepted(got, self.accepted)

    def check(self, got: Array) -> Difference | None:
        """Return how `got` is wrong, if it is. What it shares with the reference comes last."""
        if (difference := self._compare(got)) is None:
            return None
        own_errors = self._less_reference_errors(got)
        if own_errors is got:
            return difference
        if own := self._compare(own_errors):
            difference = self._compare(np.where(distance(own_errors, got) > 0, got, self.right))
        copied = [replace(each, as_reference=True) for each in kinds_of(difference)]
        first, *others = *kinds_of(own), *copied
        return replace(first, others=tuple(others))

    def errors(self, got: Array) -> Errors | None:
        """Return None if the elements cannot be measured one by one."""
        numbers = got.size and dtype_name(got) != "string" and self.accepted.moments is None
        comparable = numbers and not form_difference(got, self.right)
        return errors_of(got, self.accepted) if comparable else None

    def close_up(self, got: Array) -> CloseUp | None:
        errors = self.errors(got)
        return close_up(got, self.right, errors) if errors else None

    def by_tensorflow(self) -> "Expected":
        """Return what the output would be if the converter had kept the graph's meaning."""
        if self.tensorflow is None or not self.has_meaning:
            return self
        room = width(self.accepted) if self.right.shape == self.tensorflow.shape else 0
        if is_inexact(dtype_name(self.tensorflow)):
            return Expected.within(Tolerance(floor=room, units=self.units), self.tensorflow)
        return Expected.within(Tolerance(steps=room, units=self.units), self.tensorflow)

    def rounding_at(self, wrong: Array) -> Array | float:
        """Return how far from this wrong answer another kernel with the same bug may round."""
        dtype, scale = dtype_name(wrong), self.units.scale
        if not is_inexact(dtype):
            return 1 if scale else 0
        size = np.nan_to_num(np.abs(widen(wrong)), posinf=0)
        return np.asarray(scale + _ALIKE_ULPS * float(float_info(dtype).eps) * size)

    def _compare(self, got: Array) -> Difference | None:
        return compare(got, self.accepted, self.units.scale)

    def _less_reference_errors(self, got: Array) -> Array:
        """Put the ideal value where `got` is wrong in the same way as the reference kernels."""
        ideal, dtype = self.right, dtype_name(got)
        if form_difference(got, self.value) or self.accepts(self.value):
            return got
        with np.errstate(all="ignore"):
            gap = distance(got, self.value)
        if not gap.any():
            return ideal
        if form_difference(got, ideal) or dtype == "string":
            return got
        room = width(self.accepted) + self.rounding_at(self.value)
        return np.where(outside(self.value, self.accepted) & (gap <= room), ideal, got)
