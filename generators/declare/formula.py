"""Bounds that an op set states itself."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from opgrid.base.errors import InputError
from opgrid.base.user_code import call_by_name
from opgrid.flatmodel.arrays import Array, dtype_name, widen
from opgrid.semantics.arithmetic.interval import Amount
from opgrid.semantics.comparison.accepted import coarse
from opgrid.semantics.comparison.tolerance import Tolerance


@dataclass(frozen=True)
class Formula:
    ulps: float
    magnitude: float | Callable[..., Amount]

    def tolerance(self, output: str, exact: Array, operands: Mapping[str, Any]) -> Tolerance:
        """Evaluate it for one output. `operands` are the parameters, inputs and constants."""
        magnitude: Any = self.magnitude
        if callable(magnitude):
            named = {"output": output, "result": exact, **operands}
            with np.errstate(all="ignore"):
                magnitude = call_by_name(magnitude, {n: _finite(v) for n, v in named.items()})
        sizes = coarse(np.where(np.isfinite(widen(exact)), np.abs(magnitude), 0.0))
        if not np.isfinite(sizes).all():
            raise InputError("the set's bound is not finite")
        largest = float(sizes.max(initial=0))
        return Tolerance(ulps=self.ulps, magnitude=largest if np.all(sizes == largest) else sizes)


def within(ulps: float = 0, magnitude: float | Callable[..., Amount] = 0) -> Formula:
    """Allow float outputs an error of `epsilon * (ulps * |expected| + magnitude)`.

    A model with a custom op needs this. Any other is judged by its meaning, which this only widens.

    `magnitude` may be a function. Its arguments are filled by name from the case's parameters
    and from its inputs and constants, which arrive as float64 with NaN and infinities as zero.
    It may also take `output`, the name of the output in question, and `result`, its exact value.
    """
    return Formula(ulps, magnitude)


def _finite(value: Any) -> Any:
    if not isinstance(value, np.ndarray) or dtype_name(value) == "string":
        return value
    return np.where(np.isfinite(widen(value)), widen(value), 0)
