"""Ways to get an operand wrong: ignore it, lose an end or an axis of it, or keep an old one."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from opgrid.flatmodel.arrays import Array, blank
from opgrid.flatmodel.model import Tensor
from opgrid.semantics.records.roles import Role
from .calls import KernelCall, Results
from .forms import KernelForms
from .kinds import PLACES, VALUES
from .requirement import Needs, Requirement, Size

_INDEXED_OPERANDS, _INDEXED_AXES = 3, 5
ORDINALS = {-1: "last", -2: "second-last", -3: "third-last", -4: "fourth-last", -5: "fifth-last"}

Change = Callable[[Array, Tensor], Array]


def changed_operand(position: int, change: Change, call: KernelCall) -> Results | None:
    x, tensor = call.operand(position), call.tensor(position)
    if x is None or tensor is None or not x.size:
        return None
    return call.with_operands({position: np.asarray(change(x, tensor)).astype(x.dtype)})


def ignored(forms: KernelForms) -> Iterator[Requirement]:
    for position, _ in forms.operands(VALUES) if forms.record.reads_values else ():
        name, mutant = forms.name_of(position), partial(changed_operand, position)
        yield Requirement(f"reads {name}", partial(mutant, _zeros), f"{name} were all zeros")
        if forms.stands_alone and forms.ranks.get(position) and position < _INDEXED_OPERANDS:
            for place, end in ((0, "first"), (-1, "last")):
                yield Requirement(
                    f"reads the {end} element of {name}",
                    partial(mutant, partial(_without, place)),
                    f"the {end} element of {name} were zero",
                )


def axes_dropped(forms: KernelForms) -> Iterator[Requirement]:
    if not forms.record.reads_values:
        return
    for position, _ in forms.operands([*VALUES, Role.INDEX])[:_INDEXED_OPERANDS]:
        if forms.record.operand(position).clamped:
            continue
        for axis in range(-min(forms.ranks.get(position, 0), _INDEXED_AXES), 0):
            if forms.of_builtin.is_free(position, axis):
                where = f"the {ORDINALS[axis]} axis of {forms.name_of(position)}"
                yield Requirement(
                    f"steps along {where}",
                    partial(changed_operand, position, partial(_first_slice, axis)),
                    f"it never stepped along {where}",
                    size=Size(position, axis, 3),
                )


def entries_confused(forms: KernelForms) -> Iterator[Requirement]:
    """Sizes, paddings, strides and axes come as short lists, whose entries are easily mixed up."""
    for position, _ in forms.operands([Role.SHAPE, Role.AXIS]) if forms.stands_alone else ():
        name, sizes = forms.name_of(position), forms.of_builtin.sizes
        for axis in range(-min(forms.ranks.get(position, 0), 2), 0):
            if max(sizes.get((position, axis), {0})) > 1:
                entry = "entry" if axis == -1 else "row"
                for place, end in ((0, "first"), (-1, "last")):
                    yield Requirement(
                        f"does not take the {end} {entry} of {name} for all",
                        partial(changed_operand, position, partial(_one_slice, axis, place)),
                        f"every {entry} of {name} were its {end}",
                    )


def entries_ignored(forms: KernelForms) -> Iterator[Requirement]:
    """A kernel has code for each of a few axes, and may get any one of them wrong."""
    for position, _ in forms.operands(PLACES) if forms.stands_alone else ():
        if position == 0 and hasattr(forms.example.options, "strideH"):
            continue  # the shape of a transposed convolution follows from its other operands
        rank, operand = forms.ranks.get(position, 0), forms.record.operand(position)
        is_list = rank == 1 or (rank == 2 and operand.role is Role.SHAPE)
        if not is_list or (operand.role is Role.INDEX and not operand.clamped):
            continue
        longest = max(forms.of_builtin.sizes.get((position, -rank), {0}))
        for place in range(-min(longest, 3 if operand.role is Role.AXIS else 4), 0):
            where = f"the {ORDINALS[place]} entry of {forms.name_of(position)}"
            if operand.role is Role.AXIS:
                change, text, fault = partial(_as_its_neighbour, place), f"reads {where}", ""
            else:
                change, text = partial(_at_most_1, place), f"does not take {where} for 1"
                fault = f"{where} were 1"
            if longest > 1:
                yield Requirement(text, partial(changed_operand, position, change), fault)


def cached(forms: KernelForms) -> Iterator[Requirement]:
    if not (forms.stands_alone and forms.record.reads_values):
        return
    for position, _ in forms.operands([*VALUES, Role.INDEX])[:_INDEXED_OPERANDS]:
        name = forms.name_of(position)
        may_change = not forms.record.operand(position).clamped  # or the result's shape would
        if may_change and f"{name} is given at run time" in forms.seen:
            yield Requirement(
                f"reads {name} anew in each invocation",
                partial(_from_first_invocation, position),
                f"{name} kept its first values",
                Needs.VALUES,
            )


def state_lost(forms: KernelForms) -> Iterator[Requirement]:
    if forms.has_state:
        yield Requirement(
            "keeps its state from one invocation to the next",
            KernelCall.without_state,
            "its state started at zero in each invocation",
            Needs.VALUES,
        )


def partly_written(forms: KernelForms) -> Iterator[Requirement]:
    for number in range(len(forms.kind.results)):
        yield Requirement(
            f"writes the last element of result {number}", partial(with_last_element_wrong, number)
        )


def with_last_element_wrong(number: int, call: KernelCall) -> Results | None:
    """Put a value there that no rounding explains."""
    results = [each.copy() for each in call.right]
    if number >= len(results) or not results[number].size:
        return None
    y = results[number]
    if y.dtype.kind == "O":
        y.flat[-1] += b"?"
    elif y.dtype.kind == "b":
        y.flat[-1] = not y.flat[-1]
    elif y.dtype.kind in "iu":
        y.flat[-1] ^= 16 if y.dtype.itemsize == 1 else 64
    else:
        y.flat[-1] += np.abs(y.flat[-1]) / 4 + np.abs(y).max() / 4 + 1e-3
    return results


def _zeros(x: Array, tensor: Tensor) -> Array:
    if tensor.lattice:
        return np.broadcast_to(tensor.lattice.zero_point, x.shape)
    return blank("string", x.shape) if x.dtype.kind == "O" else np.zeros_like(x)


def _without(place: int, x: Array, tensor: Tensor) -> Array:
    changed = x.copy()
    changed.flat[place] = _zeros(x, tensor).flat[place]
    return changed


def _at_most_1(place: int, x: Array, tensor: Tensor) -> Array:
    changed = x.copy()
    if x.ndim and len(x) >= -place:
        changed[place] = np.minimum(x[place], 1)
    return changed


def _as_its_neighbour(place: int, x: Array, tensor: Tensor) -> Array:
    changed = x.copy()
    if x.ndim and len(x) >= -place:
        changed[place] = x[place + 1]
    return changed


def _first_slice(axis: int, x: Array, tensor: Tensor) -> Array:
    return _one_slice(axis, 0, x, tensor)


def _one_slice(axis: int, place: int, x: Array, tensor: Tensor) -> Array:
    return np.broadcast_to(x.take([place], axis), x.shape) if x.ndim >= -axis else x


def _from_first_invocation(position: int, call: KernelCall) -> Results | None:
    first = call
    while first.earlier:
        first = first.earlier
    old, new = first.operand(position), call.operand(position)
    if old is None or new is None or old.shape != new.shape:
        return None
    return call.with_operands({position: old})
