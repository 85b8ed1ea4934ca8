"""Rare situations, which only some builtins can meet: long lists, far sizes and pairs of things."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations, permutations

import numpy as np

from opgrid.flatmodel.arrays import Array
from opgrid.flatmodel.options import snake_case
from opgrid.semantics.records.roles import Role
from .calls import KernelCall
from .forms import KernelForms
from .in_shapes import of_operand
from .of_operands import ORDINALS
from .requirement import Needs, Size
from .situations import Demanded, Situation

_rare = partial(Situation, demanded=Demanded.IF_FOUND)


def long_lists(forms: KernelForms) -> Iterator[Situation]:
    """Small runtimes keep a list's tensors in an array of a fixed length."""
    are_alike = len(set(forms.kind.operands)) == 1 and not forms.operands([Role.WEIGHTS])
    if are_alike and not forms.record.broadcasts:
        yield _rare(
            "there are over 8 operands", lambda call: len(call.operands) > 8, needs=Needs.COUNT
        )


def odd_entries(forms: KernelForms) -> Iterator[Situation]:
    for position, _ in forms.operands([Role.SHAPE]):
        name, holds = forms.name_of(position), partial(of_operand, position)
        is_far = partial(holds, lambda x: ((x > 255) & (x < 1 << 16)).any())
        yield _rare(f"{name} holds a size over 255", is_far, needs=Needs.LENGTH)
        starts_with_0 = partial(holds, lambda x: x.size > 1 and x.flat[0] == 0 < x.flat[1])
        yield _rare(f"{name} starts with 0, and goes on", starts_with_0, of_nothing=True)
        if forms.record.operand(position - 1).clamped:  # strides follow the ends of a slice
            for place in range(-4, 0):
                where = f"the {ORDINALS[place]} entry of {name} is below -1, on a long axis"
                yield _rare(where, partial(_is_below_minus_1, position, place))


def pairs_of_axes(forms: KernelForms) -> Iterator[Situation]:
    """Kernels have a fast path for height and width, whose condition is easily too wide."""
    for position, _ in forms.operands([Role.AXIS]):
        if hasattr(forms.example.options, "keepDims"):
            for pair in permutations(range(4), 2):
                where = "its axes are {} and {} of four".format(*pair)
                yield _rare(where, partial(_has_axes, position, pair), needs=Needs.AXES)


def pairs_of_switches(forms: KernelForms) -> Iterator[Situation]:
    options = vars(forms.example.options) if forms.example.options else {}
    switches = [name for name, value in options.items() if isinstance(value, bool)]
    for pair in combinations(switches, 2):
        where = "both {} and {} are true".format(*map(snake_case, pair))
        yield _rare(where, partial(_all_true, pair))


def broadcast_batches(forms: KernelForms) -> Iterator[Situation]:
    """Of a builtin that broadcasts only the axes before its matrices."""
    data = forms.operands([Role.DATA])
    if len(data) != 2 or not forms.record.accumulation or forms.record.broadcasts:
        return
    for (own, _), (other, _) in permutations(data):
        for axis in (-3, -4):
            where = f"only the {ORDINALS[axis]} axis of {forms.name_of(own)} is broadcast"
            yield _rare(where, partial(_is_broadcast, own, other, axis), size=Size(own, axis, 1))


def scalars(forms: KernelForms) -> Iterator[Situation]:
    if forms.data and not forms.operands([Role.WEIGHTS]):
        is_scalar = partial(of_operand, forms.data[0], lambda x: not x.ndim)
        yield _rare("its data is a scalar", is_scalar)


def odd_values(forms: KernelForms) -> Iterator[Situation]:
    factors = forms.operands([Role.DATA, Role.WEIGHTS])
    for position, tensor in factors[:2] if not forms.has_state else ():
        if tensor.lattice and not forms.example.outputs[0].lattice and forms.record.reads_values:
            where = f"a scale of {forms.name_of(position)} is over 1"
            yield _rare(where, partial(_has_a_scale_over_1, position), needs=Needs.VALUES)
    types = {tensor.dtype for _, tensor in factors if not tensor.lattice}
    if forms.record.broadcasts and len(factors) == 2 and types in ({"int32"}, {"int64"}):
        yield _rare("its operands differ, but not as floats", _are_close, needs=Needs.VALUES)


def _is_below_minus_1(position: int, place: int, call: KernelCall) -> bool:
    x, entries = call.operand(0), call.operand(position)
    if x is None or entries is None or entries.shape != (x.ndim,) or x.ndim < -place:
        return False
    return bool(entries[place] < -1 and x.shape[place] > 2)


def _has_axes(position: int, pair: tuple[int, ...], call: KernelCall) -> bool:
    x, axes = call.operand(0), call.operand(position)
    is_wide = x is not None and x.ndim == 4 and min(x.shape) > 1
    return is_wide and axes is not None and tuple(axes.ravel()) == pair


def _all_true(names: tuple[str, ...], call: KernelCall) -> bool:
    return all(map(call.option, names))


def _is_broadcast(own: int, other: int, axis: int, call: KernelCall) -> bool:
    a, b = call.operand(own), call.operand(other)
    if a is None or b is None or not a.ndim == b.ndim == 4:
        return False
    beside = -7 - axis
    return bool(a.shape[axis] == 1 < b.shape[axis] and a.shape[beside] == b.shape[beside] > 1)


def _has_a_scale_over_1(position: int, call: KernelCall) -> object:
    tensor = call.tensor(position)
    return tensor and tensor.lattice and tensor.lattice.scale.max() > 1


def _are_close(call: KernelCall) -> bool:
    a, b = call.operand(0), call.operand(1)
    if a is None or b is None:
        return False
    as_float: Callable[[Array], Array] = partial(np.asarray, dtype=f"f{a.itemsize}")
    alike = as_float(a) == as_float(b)
    return bool((alike & (a < b)).any() and (alike & (a > b)).any())
