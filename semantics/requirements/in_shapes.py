"""Situations of form: ranks, sizes, broadcasts, windows, options, axes and indices."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from opgrid.flatmodel.arrays import INTEGERS, Array, Shape
from opgrid.flatmodel.options import choices_of, snake_case
from opgrid.semantics.arithmetic.windows import Axis, spatial_axes
from opgrid.semantics.records.roles import Role
from .calls import KernelCall
from .forms import KernelForms
from .kinds import PLACES, VALUES
from .of_operands import ORDINALS
from .of_options import ACTIVATION, clamps_its_result
from .requirement import Needs, Size
from .situations import Demanded, Situation

_IN_BUILTIN, _IN_KERNEL = Demanded.IF_SEEN_IN_BUILTIN, Demanded.IF_SEEN_IN_KERNEL
_RANKS = {
    "0": range(1),
    "1 or 2": range(1, 3),
    "3": range(3, 4),
    "4": range(4, 5),
    "5 or more": range(5, 99),
}
_FAR = 1 << 16
# By an example of each. The widest usual vector has 16 lanes.
_SIZES: dict[int, tuple[str, Callable[[int], bool]]] = {
    1: ("1", lambda size: size == 1),
    2: ("2", lambda size: size == 2),
    16: ("a multiple of 16", lambda size: size % 16 == 0),
    17: ("odd and over 16", lambda size: size > 16 and size % 2 == 1),
    259: ("over 256", lambda size: size > 256),
}


def of_operand(position: int, test: Callable[[Array], object], call: KernelCall) -> object:
    return (x := call.operand(position)) is not None and test(x)


def storage(forms: KernelForms) -> Iterator[Situation]:
    """A kernel may pack, fold or check a constant once, when it loads the model."""
    for position, tensor in forms.operands([*VALUES, *PLACES])[:4]:
        name = forms.name_of(position)
        is_place = forms.record.operand(position).role in PLACES
        demanded = _IN_BUILTIN if is_place or not tensor.lattice else _IN_KERNEL
        for is_constant, text in ((True, "is a constant"), (False, "is given at run time")):
            yield Situation(
                f"{name} {text}", partial(_is_constant, position, is_constant), demanded
            )


def ranks_and_sizes(forms: KernelForms) -> Iterator[Situation]:
    has_channels = any("by " in each for each in (*forms.kind.operands, *forms.kind.results))
    for number, (position, tensor) in enumerate(forms.operands([Role.DATA, Role.WEIGHTS])[:2]):
        name, holds = forms.name_of(position), partial(of_operand, position)
        is_weights = forms.record.operand(position).role is Role.WEIGHTS
        if number and not is_weights:
            return
        for text, ranks in _RANKS.items():
            demanded = Demanded.ALWAYS if forms.record.broadcasts else _IN_BUILTIN
            # Scales by block fix the rank, and a scalar fits few kinds of weights and scales.
            is_unfit = 0 in ranks and (has_channels or forms.operands([Role.WEIGHTS]))
            if is_unfit or (tensor.lattice and tensor.lattice.block):
                demanded = _IN_KERNEL
            yield Situation(
                f"{name} has rank {text}",
                partial(holds, partial(_has_rank, ranks)),
                demanded,
                size=Size(position, -ranks[0], 2) if ranks[0] else None,
            )
        if not (is_weights or has_channels or forms.kind.broadcasts) and forms.of_builtin.is_free(
            position, -1
        ):
            yield Situation(
                f"{name} is an array of one element",
                partial(holds, lambda x: x.ndim and x.size == 1),
                size=Size(position, 0, 1),
            )
        is_empty = partial(holds, lambda x: not x.size)
        yield Situation(f"{name} is empty", is_empty, _IN_KERNEL, of_nothing=True)
        if not is_weights:
            leaves_nothing = partial(_leaves_nothing, position)
            yield Situation(
                "nothing is left in its result", leaves_nothing, _IN_KERNEL, of_nothing=True
            )
        for axis in range(-min(forms.ranks.get(position, 0), 4), 0):
            if not forms.of_builtin.is_free(position, axis):
                continue
            is_channels = (
                tensor.lattice
                and tensor.lattice.scale.ndim
                and tensor.lattice.scale.shape[axis:][0] > 1
            )
            sizes = [] if is_channels else [1]  # with one scale it would be another kernel
            if axis == -1 or (is_weights and axis == -forms.ranks[position]):
                sizes += [16, 17]
            if axis == -1 and not is_weights:
                sizes += [2, 259]
            for size in sizes:
                text, test = _SIZES[size]
                yield Situation(
                    f"the {ORDINALS[axis]} size of {name} is {text}",
                    partial(holds, partial(_has_size, axis, test)),
                    size=Size(position, axis, size),
                )


def broadcasts(forms: KernelForms) -> Iterator[Situation]:
    if not forms.kind.broadcasts:
        return
    for position, _ in forms.operands(VALUES):
        tests: dict[str, Callable[[Shape, Shape], object]] = {
            "has one element": lambda own, whole: math.prod(own) == 1 < math.prod(whole),
            "has a lower rank": lambda own, whole: math.prod(own) > 1 and len(own) < len(whole),
            "is broadcast along the last axis": partial(_is_spread, [-1]),
            "is broadcast along an inner axis": partial(_is_spread, [-2, -3]),
            "is broadcast along the first of four axes": partial(_is_spread, [-4]),
        }
        for text, test in tests.items():
            yield Situation(
                f"{forms.name_of(position)} {text}", partial(_against_whole, position, test)
            )
    yield Situation(
        "its operands differ in shape, but not in size",
        lambda call: (
            len(set(map(math.prod, _shapes(call))))
            == 1
            < math.prod(_shapes(call)[0])
            < math.prod(_whole(call))
        ),
    )
    yield Situation(
        "no operand has the result's shape", lambda call: _whole(call) not in _shapes(call)
    )


def windows(forms: KernelForms) -> Iterator[Situation]:
    if not hasattr(forms.example.options, "strideH"):
        return
    tests: dict[str, Callable[[Axis, Axis], object]] = {
        "the padding before is larger in height": lambda h, w: h.before > w.before > 0,
        "the padding before is larger in width": lambda h, w: w.before > h.before > 0,
        "the padding is odd in height alone": lambda h, w: _padding(h) % 2 > _padding(w) % 2,
        "the padding is odd in width alone": lambda h, w: _padding(w) % 2 > _padding(h) % 2,
        "both strides are over 1, and there is padding before": lambda h, w: all(
            a.stride > 1 and a.before and a.count > 1 for a in (h, w)
        ),
        "both strides exceed the window": lambda h, w: all(
            a.stride > a.taps and a.count > 1 for a in (h, w)
        ),
        "the window exceeds the image": lambda h, w: h.taps > h.size and w.taps > w.size,
        "the window is the whole image": lambda h, w: all(
            a.taps == a.size > a.count for a in (h, w)
        ),
        "the window and the strides are 1": lambda h, w: all(
            a.taps == a.stride == 1 < a.size for a in (h, w)
        ),
        "the window is 3 by 3": lambda h, w: all(
            a.taps == 3 and a.dilation == 1 < a.count for a in (h, w)
        ),
    }
    if "dilationHFactor" in forms.of_builtin.options:
        tests["a dilated window meets the padding"] = lambda h, w: all(
            a.dilation > 1 and a.before and a.taps > 1 for a in (h, w)
        )
        tests["a window is both dilated and strided"] = lambda h, w: any(
            min(a.dilation, a.stride, a.taps, a.count) > 1 for a in (h, w)
        )
    for text, test in tests.items():
        yield Situation(text, partial(of_window, test), needs=Needs.WINDOW)


def option_values(forms: KernelForms) -> Iterator[Situation]:
    for name, value in vars(forms.example.options).items() if forms.example.options else ():
        tests: dict[str, Callable[[Any], object]] = {}
        if name == ACTIVATION and clamps_its_result(forms):
            continue
        if choices := choices_of(name) or (isinstance(value, bool) and {"false": 0, "true": 1}):
            tests = {text: partial(np.equal, code) for text, code in choices.items()}
        elif isinstance(value, int | float):
            tests = {
                "negative": lambda v: v < 0,
                "0": lambda v: v == 0,
                "1": lambda v: v == 1,
                "over 1": lambda v: v > 1,
            }
        demanded = _IN_BUILTIN if name in forms.of_builtin.options else _IN_KERNEL
        for text, test in tests.items():
            yield Situation(
                f"{snake_case(name)} is {text}", partial(_of_option, name, test), demanded
            )


def places(forms: KernelForms) -> Iterator[Situation]:
    tests: dict[str, Callable[[Array], object]] = {
        "is empty": lambda x: not x.size,
        "holds a negative number": lambda x: (x < 0).any(),
        "holds a number below -1": lambda x: (x < -1).any(),
        "holds 0": lambda x: (x == 0).any(),
        "holds only numbers over 0": lambda x: x.size and (x > 0).all(),
        "holds a number twice": lambda x: np.unique(x).size < x.size,
        "is not in rising order": lambda x: (x.ravel()[1:] < x.ravel()[:-1]).any(),
    }
    for position, _ in forms.operands(PLACES):
        name, holds = forms.name_of(position), partial(of_operand, position)
        role = forms.record.operand(position).role
        for text, test in tests.items():
            may_leave_nothing = text == "is empty" or (text == "holds 0" and role is Role.SHAPE)
            yield Situation(
                f"{name} {text}", partial(holds, test), _IN_BUILTIN, of_nothing=may_leave_nothing
            )
        operand, always = forms.record.operand(position), dict[str, Callable[[Array], object]]()
        if operand.role is Role.INDEX:
            beyond_a_byte = partial(holds, lambda x: ((x > 255) & (x < _FAR)).any())
            yield Situation(f"{name} holds a number over 255", beyond_a_byte, needs=Needs.LENGTH)
            has_three_axes = partial(holds, lambda x: sum(size > 1 for size in x.shape) > 2)
            yield Situation(f"{name} has three axes over 1", has_three_axes, _IN_BUILTIN)
        for dtype in INTEGERS:
            yield Situation(
                f"{name} is of {dtype}", partial(holds, partial(_is_of, dtype)), _IN_BUILTIN
            )
        if operand.clamped:
            always["lies far past the end"] = lambda x: (x >= _FAR).any()
            always["lies far before the start"] = lambda x: (x <= -_FAR).any()
        for text, test in always.items():
            yield Situation(f"{name} {text}", partial(holds, test))
        if operand.role is Role.AXIS and f"{name} holds a number twice" in forms.of_builtin.seen:
            yield Situation(
                f"{name} names one axis from both ends", partial(_names_an_axis_twice, position)
            )


def _names_an_axis_twice(position: int, call: KernelCall) -> bool:
    x, axes = call.operand(0), call.operand(position)
    return x is not None and axes is not None and bool(np.isin(axes - x.ndim, axes).any())


def counts(forms: KernelForms) -> Iterator[Situation]:
    """Of the builtins that take or give a list of tensors."""
    for text, test in (("1", lambda n: n == 1), ("3 or more", lambda n: n >= 3)):
        yield Situation(
            f"the number of results is {text}", partial(_counted, "outputs", test), _IN_KERNEL
        )
    yield Situation(
        "there are further operands",
        lambda call: any(call.operator.inputs[len(forms.kind.operands) :]),
        _IN_BUILTIN if len(set(forms.kind.operands)) == 1 else _IN_KERNEL,
    )


def _counted(which: str, test: Callable[[int], bool], call: KernelCall) -> bool:
    return test(len(getattr(call.operator, which)))


def _leaves_nothing(position: int, call: KernelCall) -> object:
    return 0 in call.operator.outputs[0].shape and of_operand(position, np.size, call)


def _is_constant(position: int, wanted: bool, call: KernelCall) -> bool:
    tensor = call.tensor(position)
    return tensor is not None and (tensor.constant is not None) == wanted


def _is_of(dtype: str, x: Array) -> bool:
    return bool(x.dtype == dtype)


def _has_rank(ranks: range, x: Array) -> bool:
    return x.ndim in ranks and x.size > 0


def _has_size(axis: int, test: Callable[[int], bool], x: Array) -> bool:
    return x.ndim >= -axis and x.size > 0 and test(x.shape[axis])


def _shapes(call: KernelCall) -> list[Shape]:
    return [x.shape for x in call.operands if x is not None]


def _whole(call: KernelCall) -> Shape:
    return np.broadcast_shapes(*_shapes(call))


def _against_whole(
    position: int, test: Callable[[Shape, Shape], object], call: KernelCall
) -> object:
    return of_operand(position, lambda x: test(x.shape, _whole(call)), call)


def _is_spread(axes: list[int], own: Shape, whole: Shape) -> bool:
    inside = (axis for axis in axes if len(own) >= -axis)
    return math.prod(own) > 1 and any(own[axis] == 1 < whole[axis] for axis in inside)


def _of_option(name: str, test: Callable[[Any], object], call: KernelCall) -> object:
    return isinstance(call.option(name), int | float) and test(call.option(name))


def _padding(axis: Axis) -> int:
    reach = (axis.count - 1) * axis.stride + (axis.taps - 1) * axis.dilation + 1
    return max(reach - axis.size, 0)


def of_window(test: Callable[[Axis, Axis], object], call: KernelCall) -> object:
    """A transposed convolution slides its window over the result, whose shape comes first."""
    first, options = call.operand(0), call.operator.options
    if first is None:
        return False
    is_transposed = call.record.operand(0).role is Role.SHAPE
    grid = tuple(map(int, first[1:-1])) if is_transposed else first.shape[1:-1]
    if hasattr(options, "filterHeight"):
        taps: Shape = options.filterHeight, options.filterWidth
    elif (weights := call.operand(1)) is not None:
        taps = weights.shape[1:3] if weights.ndim == 4 else weights.shape[:3]
    else:
        return False
    return test(*spatial_axes(options, grid, taps)[-2:])
