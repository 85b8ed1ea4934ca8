"""Ways to get an option wrong: ignore it, take it for its neighbour, or misplace a clamp."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from opgrid.flatmodel.arrays import Array, is_inexact
from opgrid.flatmodel.model import Tensor
from opgrid.flatmodel.options import choices_of, snake_case
from opgrid.semantics.arithmetic.activations import CLAMPS, FUSED
from .calls import KernelCall, Results
from .forms import KernelForms
from .requirement import Needs, Requirement

ACTIVATION = "fusedActivationFunction"
# Parts of two options' names by which they are easily taken for each other.
_NEIGHBOURS = [
    ("H", "W"),
    ("D", "H"),
    ("Height", "Width"),
    ("begin", "end"),
    ("X", "Y"),
    ("cell", "proj"),
]


def ignored(forms: KernelForms) -> Iterator[Requirement]:
    for name in _read(forms):
        value, spelled = getattr(forms.example.options, name), snake_case(name)
        instead: list[Any] = []
        if isinstance(value, bool):
            instead = [False, True]
        elif name == "padding":
            instead = [choices_of(name)["VALID"]]
        elif isinstance(value, int) and not choices_of(name):
            instead = [int(name.startswith(("stride", "dilation", "filter")))]
        elif isinstance(value, float):
            instead = [1.0]
        for wrong in instead:
            shown = "VALID" if name == "padding" else str(wrong).lower()
            yield Requirement(
                f"does not take {spelled} for {shown}",
                partial(_with_option, name, wrong),
                f"{spelled} were {shown}",
            )


def taken_for_a_neighbour(forms: KernelForms) -> Iterator[Requirement]:
    names = _read(forms)
    for name in names:
        for own, other in (*_NEIGHBOURS, *(pair[::-1] for pair in _NEIGHBOURS)):
            neighbour = re.sub(f"{own}(?![a-z])", other, name)
            if neighbour != name and neighbour in names:
                yield Requirement(
                    f"does not take {snake_case(neighbour)} for {snake_case(name)}",
                    partial(_from_option, name, neighbour),
                    f"{snake_case(name)} were {snake_case(neighbour)}",
                )


def fused_activations(forms: KernelForms) -> Iterator[Requirement]:
    if not (forms.stands_alone and clamps_its_result(forms)):
        return
    result = forms.example.outputs[0]
    if result.lattice or not result.dtype.startswith("uint"):
        fault = "the fused activation were ignored"
        mutant = partial(_with_option, ACTIVATION, FUSED.NONE)
        yield Requirement("applies its fused activation", mutant, fault, Needs.VALUES)
    for code, (low, high) in CLAMPS.items():
        name = next(name for name, each in choices_of(ACTIVATION).items() if each == code)
        if result.lattice or not result.dtype.startswith("uint"):
            mutant = partial(_clamped, code, -np.inf, high)
            yield Requirement(
                f"clamps at the lower limit of {name}",
                mutant,
                f"{name} had no lower limit",
                Needs.VALUES,
            )
        if high < np.inf:
            fault = "RELU6 were RELU" if code == FUSED.RELU6 else f"{name} had no upper limit"
            mutant = partial(_clamped, code, low, np.inf)
            yield Requirement(f"clamps at the upper limit of {name}", mutant, fault, Needs.VALUES)
        for end, limit in enumerate(("lower", "upper")):
            if result.lattice and 0 < abs((low, high)[end]) < np.inf:
                yield Requirement(
                    f"keeps the {limit} limit of {name} inside its type",
                    partial(_with_wrapped_limit, code, end),
                    f"the {limit} limit of {name} overflowed its type",
                    Needs.VALUES,
                )
        if result.lattice and result.dtype != "int16":
            yield Requirement(
                f"adds the zero point to the limits of {name}",
                partial(_limits_without_zero_point, code),
                f"the limits of {name} had no zero point",
                Needs.VALUES,
            )
    if result.lattice or not result.dtype.startswith("uint"):
        for code in (FUSED.NONE, FUSED.RELU):
            name = "no activation" if code == FUSED.NONE else "RELU"
            mutant = partial(_clamped, code, 0, 6)
            yield Requirement(
                f"does not take {name} for RELU6", mutant, f"{name} were RELU6", Needs.VALUES
            )


def clamps_its_result(forms: KernelForms) -> bool:
    fuses = hasattr(forms.example.options, ACTIVATION) and not (
        forms.record.own_activation or forms.record.fuses_none
    )
    return fuses and not forms.example.outputs[0].dtype.startswith(("complex", "bool", "string"))


def _read(forms: KernelForms) -> list[str]:
    own = vars(forms.example.options) if forms.example.options and forms.stands_alone else {}
    return sorted(forms.of_builtin.options.intersection(own) - {ACTIVATION})


def _with_option(name: str, value: Any, call: KernelCall) -> Results | None:
    return call.with_options(**{name: value})


def _from_option(name: str, neighbour: str, call: KernelCall) -> Results | None:
    return call.with_options(**{name: call.option(neighbour)})


def _clamped(code: int, low: float, high: float, call: KernelCall) -> Results | None:
    result = call.operator.outputs[0]
    return _between(code, _in_steps(low, result), _in_steps(high, result), call)


def _limits_without_zero_point(code: int, call: KernelCall) -> Results | None:
    lattice = call.operator.outputs[0].lattice
    assert lattice
    low, high = np.rint(np.array(CLAMPS[code]) / lattice.scale.max())
    return _between(code, low, high, call)


def _with_wrapped_limit(code: int, end: int, call: KernelCall) -> Results | None:
    result = call.operator.outputs[0]
    assert result.lattice
    limits, (least, most) = (
        [_in_steps(each, result) for each in CLAMPS[code]],
        result.lattice.limits,
    )
    if least <= limits[end] <= most:
        return None
    if not np.isin(call.right[0], [(least, most)[end]]).any():
        return None  # a kernel that holds the limit in 32 bits errs only where the result passes it
    limits[end] = (limits[end] - least) % (most - least + 1) + least
    return _between(code, limits[0], limits[1], call)


def _in_steps(limit: float, tensor: Tensor) -> float:
    if tensor.lattice is None:
        return limit
    return float(np.rint(limit / tensor.lattice.scale.max()) + tensor.lattice.zero_point.max())


def _between(code: int, low: float, high: float, call: KernelCall) -> Results | None:
    """Where the activation is this one, clamp the stored results to other limits."""
    if call.option(ACTIVATION) != code:
        return None
    free, *others = call.with_options(**{ACTIVATION: FUSED.NONE}) or call.right
    return [_clipped(free, low, high, call.operator.outputs[0]), *others]


def _clipped(values: Array, low: float, high: float, tensor: Tensor) -> Array:
    if not is_inexact(tensor.dtype):
        limits = np.iinfo(values.dtype)
        low, high = (
            int(np.clip(end, max(limits.min, -(2**62)), min(limits.max, 2**62)))
            for end in (low, high)
        )
    return np.asarray(np.minimum(np.maximum(values, low), high)).astype(values.dtype)
