"""Bounds that an op set states itself."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from opgrid.base.errors import InputError
from opgrid.base.user_code import call_by_name
from opgrid.flatmodel.arrays import Array, dtype_name, widen
from opgrid.semantics.arithmetic.interval import Amount
from .bound import Bound, coarsen

Stated = float | Callable[..., Amount]


@dataclass(frozen=True)
class Formula:
    ulps: float
    magnitude: Stated
    lowering: Stated = 0
    peak: Stated = 0


def within(
    ulps: float = 0, magnitude: Stated = 0, *, lowering: Stated = 0, peak: Stated = 0
) -> Formula:
    """Allow float outputs an error of `epsilon * (ulps * |expected| + magnitude)`.

    A model with a custom op needs this. Any other is judged by its meaning, which this only widens.

    `magnitude` may be a function. Its arguments are filled by name from the case's parameters
    and from its inputs and constants, which arrive as float64 with NaN and infinities as zero.
    It may also take `output`, the name of the output in question, and `result`, its exact value.

    `lowering` is a further magnitude, and `peak` the largest value on the way, which may overflow.
    """
    return Formula(ulps, magnitude, lowering=lowering, peak=peak)


def stated_bound(formula: Formula, output: str, exact: Array, operands: Mapping[str, Any]) -> Bound:
    """Evaluate a formula for one output. `operands` are the parameters, inputs and constants."""

    def evaluate(function: Callable[..., Any]) -> Any:
        named = {"output": output, "result": exact, **operands}
        with np.errstate(all="ignore"):
            return call_by_name(function, {name: _finite(v) for name, v in named.items()})

    def amount(stated: Stated) -> Array:
        value = evaluate(stated) if callable(stated) else stated
        sizes = np.where(np.isfinite(widen(exact)), np.abs(value), 0)
        if not np.isfinite(sizes).all():
            raise InputError("the set's bound is not finite")
        return sizes

    magnitude = coarsen(amount(formula.magnitude) + amount(formula.lowering))
    return Bound(ulps=formula.ulps, magnitude=magnitude, peak=coarsen(amount(formula.peak)))


def _finite(value: Any) -> Any:
    if not isinstance(value, np.ndarray) or dtype_name(value) == "string":
        return value
    return np.where(np.isfinite(widen(value)), widen(value), 0)
