"""Situations of size, in which a cut-off, an epsilon or a table's end shows."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from opgrid.flatmodel.arrays import Array
from opgrid.semantics.records.roles import Role
from .calls import KernelCall
from .forms import KernelForms
from .in_values import of_real
from .requirement import Needs
from .situations import Demanded, Situation

_seen = partial(Situation, demanded=Demanded.IF_SEEN_IN_KERNEL, needs=Needs.VALUES)
# Below the usual epsilons, where tables and series end, and around the end of float32's exp.
_BANDS = (
    (0, 1e-15),
    (1e-15, 1e-7),
    (1e-7, 1e-3),
    (9, 16),
    (16, 50),
    (80, 88),
    (88, 1e4),
    (1e4, 1e38),
)
_TIES = (-2.5, -1.5, -0.5, 0.5, 1.5, 2.5)
_ROWS: dict[str, Callable[[Array], Any]] = {
    "is 0 throughout": lambda x: (x == 0).all(-1),
    "is 0 but for one element": lambda x: ((x > 0).sum(-1) == 1) & (x >= 0).all(-1),
    "is tiny throughout": lambda x: ((x != 0) & (np.abs(x) < 1e-7)).all(-1),
    "is below -110 throughout": lambda x: (x < -110).all(-1),
    "is above 110 throughout": lambda x: (x > 110).all(-1),
}


def magnitudes(forms: KernelForms) -> Iterator[Situation]:
    if not (_computes_on_one_operand(forms) and forms.data and forms.data[1].dtype == "float32"):
        return
    name, holds = forms.name_of(forms.data[0]), partial(of_real, forms.data[0])
    for low, high in (*_BANDS, *((-high, -low) for low, high in _BANDS)):
        is_inside = partial(holds, partial(_has_one_between, low, high))
        yield _seen(f"{name} holds a number between {low:g} and {high:g}", is_inside)
    has_ties = partial(holds, lambda x: np.isin(_TIES, x).all())
    yield _seen(f"{name} holds each half from -2.5 to 2.5", has_ties)
    if forms.record.operand(forms.data[0]).positive:
        yield _seen(f"{name} holds 0", partial(holds, lambda x: (x == 0).any()))


def rows(forms: KernelForms) -> Iterator[Situation]:
    """Kernels that normalize a row first take its maximum or its length."""
    if _computes_on_one_operand(forms) and forms.data and len(forms.example.inputs) == 1:
        position, tensor = forms.data
        for text, test in _ROWS.items() if tensor.lattice or tensor.dtype == "float32" else ():
            holds = partial(of_real, position, partial(_has_a_row, test))
            yield _seen(f"a row of {forms.name_of(position)} {text}", holds)


def neighbours(forms: KernelForms) -> Iterator[Situation]:
    types = [tensor.dtype for _, tensor in forms.operands([Role.DATA])]
    if forms.record.broadcasts and types == ["float32"] * 2:
        yield _seen("its operands differ, but by under 1e-7", _are_neighbours)


def _computes_on_one_operand(forms: KernelForms) -> bool:
    record = forms.record
    computes = record.reads_values and not (record.moves or record.keeps_values)
    return computes and len(forms.operands([Role.DATA, Role.WEIGHTS])) == 1


def _has_one_between(low: float, high: float, x: Array) -> object:
    return ((low < x) & (x < high)).any()


def _has_a_row(test: Callable[[Array], Array], x: Array) -> object:
    return x.ndim and x.shape[-1] > 2 and test(x).any()


def _are_neighbours(call: KernelCall) -> object:
    a, b = call.operand(0), call.operand(1)
    if a is None or b is None:
        return False
    gap = np.abs(a.astype(float) - b)
    return ((gap > 0) & (gap < 1e-7)).any()
