"""Turn what is accepted for an output into the amounts under `bound` in a zip, and back."""

from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np

from opgrid.flatmodel.arrays import Array
from opgrid.semantics.arithmetic.interval import Draws
from opgrid.semantics.comparison.accepted import Accepted, Leaning
from opgrid.semantics.comparison.tolerance import Tolerance, Units
from opgrid.suite.cases import CaseInfo
from opgrid.suite.expected import Expected
from opgrid.suite.outcomes import Outcome
from . import format_1

_OF_A_MEANING, _MOMENTS = ("ideal", "low", "high", "or_nan", "typical"), ("mean", "deviation")
_OF_A_TOLERANCE = ("ulps", "magnitude", "floor", "steps", *format_1.AMOUNTS)
_OF_UNITS = ("scale", "zero_point", "fully_quantized")


def amounts_of(expected: Expected) -> dict[str, Any]:
    """Return all that decides whether an answer is right, less what is at its default."""
    units, right = _changed(expected.units, _OF_UNITS), expected.accepted
    if expected.tolerance:
        return _changed(expected.tolerance, _OF_A_TOLERANCE) | units
    arrays = {
        name: np.asarray(array)
        for name in _OF_A_MEANING
        if (array := getattr(right, name)) is not None
        and (name == "ideal" or array is not right.ideal)
    }
    if draws := right.draws:
        units |= {"draws": draws.row, "fresh": draws.fresh}
    if leaning := right.leaning:
        units |= {"counted": leaning.counted, "gain": leaning.gain, "bias": leaning.bias}
    return units | arrays | dict(zip(_MOMENTS, right.moments or (), strict=False))


def expected_from(
    amounts: Mapping[str, Any], value: Array, tensorflow: Array | None, info: CaseInfo
) -> Expected:
    def given(names: Iterable[str]) -> dict[str, Any]:
        return {name: amounts[name] for name in names if name in amounts}

    units = Units(**given(_OF_UNITS))
    if arrays := given(_OF_A_MEANING):
        ideal, moments = arrays["ideal"], tuple(given(_MOMENTS).values()) or None
        right = Accepted(**{"low": ideal, "high": ideal, "moments": moments} | arrays)
        if "draws" in amounts:
            right = replace(right, draws=Draws(amounts["draws"], amounts.get("fresh", False)))
        if limits := given(("counted", "gain", "bias")):
            right = replace(right, leaning=Leaning(**limits))
        return Expected(value, right, units, tensorflow)
    stated: dict[str, Any] = given(_OF_A_TOLERANCE) | {
        "units": units,
        "upstream": info.upstream_tolerance,
    }
    if tensorflow is not None and info.outcome is not Outcome.DISPUTED:
        return Expected.within(format_1.FirstTolerance(**stated, also=value), value, tensorflow)
    kind = (
        format_1.FirstTolerance if given(format_1.AMOUNTS) or tensorflow is not None else Tolerance
    )
    return Expected.within(kind(**stated), value, tensorflow)


def _changed(amounts: Units | Tolerance, names: Iterable[str]) -> dict[str, Any]:
    values = ((each, getattr(amounts, each.name)) for each in fields(amounts) if each.name in names)
    return {
        each.name: value
        for each, value in values
        if isinstance(value, np.ndarray) or value != each.default
    }
