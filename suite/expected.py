"""What one output of a case should be, and the one comparison of an answer with it."""

from dataclasses import dataclass, replace

import numpy as np

from opgrid.flatmodel.arrays import Array, dtype_name, float_info, is_inexact, widen
from opgrid.semantics.bounds.bound import Bound
from opgrid.semantics.bounds.compare import blended, compare_within, errors_within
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

_ALIKE_ULPS = 16  # two kernels with one bug may still round differently


@dataclass(frozen=True, eq=False)
class Expected:
    """One output. With `accepted`, `bound` only says on which lattice the output lies."""

    value: Array  # what the reference kernels give
    bound: Bound
    tensorflow: Array | None = None  # only where it is another answer
    accepted: Accepted | None = None  # by the model's meaning; zips of format 1 have none

    @property
    def right(self) -> Array:
        """The answer to show as wanted."""
        if self.accepted:
            return self.accepted.ideal
        return self.value if self.tensorflow is None else self.tensorflow

    def check(
        self, got: Array, profile: Profile = Profile.STRICT, disputed: bool = True
    ) -> Difference | None:
        """Return how `got` is wrong, if it is. What it shares with the reference comes last.

        Of two answers without a meaning, either is right unless the case is `disputed`.
        """
        if self.accepted:
            if (difference := compare(got, self.accepted, self.bound.scale)) is None:
                return None
            own_errors = self._less_reference_errors(got)
            if own_errors is got:
                return difference
            if own := compare(own_errors, self.accepted, self.bound.scale):
                shared = np.where(distance(own_errors, got) > 0, got, self.accepted.ideal)
                difference = compare(shared, self.accepted, self.bound.scale)
        else:
            difference = compare_within(got, self.right, self.bound, profile)
            if difference is None or self.tensorflow is None:
                return difference
            # A bug may hit a kernel's vector loop and spare its tail, so elements may take either.
            either = blended(got, self.tensorflow, self.value, self.bound, profile)
            if (own := compare_within(got, either, self.bound, profile)) or not disputed:
                return own
        copied = [replace(each, as_reference=True) for each in kinds_of(difference)]
        first, *others = *kinds_of(own), *copied
        return replace(first, others=tuple(others))

    def accepts(self, got: Array, profile: Profile = Profile.STRICT, disputed: bool = True) -> bool:
        if self.accepted:
            return is_accepted(got, self.accepted)
        return self.check(got, profile, disputed) is None

    def errors(self, got: Array, profile: Profile = Profile.STRICT) -> Errors | None:
        """Return None if the elements cannot be measured one by one."""
        if not self.accepted:
            return errors_within(got, self.right, self.bound, profile)
        numbers = got.size and dtype_name(got) != "string" and self.accepted.moments is None
        comparable = numbers and not form_difference(got, self.right)
        return errors_of(got, self.accepted) if comparable else None

    def close_up(self, got: Array, profile: Profile = Profile.STRICT) -> CloseUp | None:
        errors = self.errors(got, profile)
        return close_up(got, self.right, errors) if errors else None

    def by_tensorflow(self) -> "Expected":
        """Return what the output would be if the converter had kept the graph's meaning."""
        if self.accepted is None or self.tensorflow is None:
            return self
        room = width(self.accepted) if self.right.shape == self.tensorflow.shape else 0
        inexact = is_inexact(dtype_name(self.tensorflow))
        bound = replace(self.bound, floor=room) if inexact else replace(self.bound, steps=room)
        return Expected(self.tensorflow, bound)

    def _less_reference_errors(self, got: Array) -> Array:
        """Put the ideal value where `got` is wrong in the same way as the reference kernels."""
        assert self.accepted
        ideal, dtype = self.accepted.ideal, dtype_name(got)
        if form_difference(got, self.value) or not compare(self.value, self.accepted):
            return got
        with np.errstate(all="ignore"):
            gap = distance(got, self.value)
        if not gap.any():
            return ideal
        if form_difference(got, ideal) or dtype == "string":
            return got
        room = width(self.accepted) + (
            self.bound.scale if is_inexact(dtype) else bool(self.bound.scale)
        )
        if is_inexact(dtype):
            size = np.nan_to_num(np.abs(widen(self.value)), posinf=0)
            room = room + _ALIKE_ULPS * float(float_info(dtype).eps) * size
        return np.where(outside(self.value, self.accepted) & (gap <= room), ideal, got)
