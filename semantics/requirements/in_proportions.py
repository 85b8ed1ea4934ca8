"""Situations in which sizes differ, so that a kernel which takes one for another goes wrong."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from opgrid.flatmodel.arrays import Array, Shape
from opgrid.flatmodel.options import snake_case
from opgrid.semantics.records.roles import Role
from .calls import KernelCall
from .forms import KernelForms
from .in_shapes import of_operand, of_window
from .in_values import of_real
from .of_options import ACTIVATION
from .situations import Demanded, Situation

_seen = partial(Situation, demanded=Demanded.IF_SEEN_IN_KERNEL)
_OnImages = Callable[[Shape, Shape], object]  # height and width of the data, and of the result

_IMAGES: dict[str, _OnImages] = {
    "the image is higher than wide": lambda x, y: x[0] > x[1] > 1 and y[0] >= y[1],
    "the image is wider than high": lambda x, y: x[1] > x[0] > 1 and y[1] >= y[0],
    "the image grows": lambda x, y: y[0] > x[0] > 1 and y[1] > x[1] > 1,
    "the image grows by no whole factor": lambda x, y: all(
        b > a > 1 and b % a for a, b in zip(x, y, strict=True)
    ),
    "the image shrinks": lambda x, y: x[0] > y[0] > 1 and x[1] > y[1] > 1,
    "the image becomes one row": lambda x, y: min(x) > 1 and y[0] == 1 < y[1],
    "the image becomes one column": lambda x, y: min(x) > 1 and y[1] == 1 < y[0],
    "an oblong image becomes one pixel": lambda x, y: 1 < min(x) < max(x) and y == (1, 1),
}


def images(forms: KernelForms) -> Iterator[Situation]:
    """Each with each switch on, since a switch often chooses other code."""
    options = vars(forms.example.options) if forms.example.options else {}
    switches = [name for name, value in options.items() if isinstance(value, bool)]
    changes_size = forms.operands([Role.SHAPE, Role.AXIS]) or "strideH" in options
    if not (forms.data and changes_size):
        return
    for text, test in _IMAGES.items():
        yield _seen(text, partial(_of_images, forms.data[0], test, None))
        for name in switches:
            holds = partial(_of_images, forms.data[0], test, name)
            yield _seen(f"{text}, and {snake_case(name)} is true", holds)


def groups(forms: KernelForms) -> Iterator[Situation]:
    if hasattr(forms.example.options, "strideH") and forms.operands([Role.WEIGHTS]):
        yield _seen("it has several groups, each of several filters", _has_uneven_groups)


def many_channels(forms: KernelForms) -> Iterator[Situation]:
    """Small runtimes keep each channel's multiplier in a table of a fixed length."""
    for position, tensor in forms.operands([Role.WEIGHTS])[:1]:
        if tensor.lattice and tensor.lattice.scale.size > 1 and not tensor.lattice.block:
            where = f"{forms.name_of(position)} has over 256 scales"
            yield _seen(where, partial(_has_over_256_scales, position))


def results(forms: KernelForms) -> Iterator[Situation]:
    """Kernels copy where nothing changes, and have a path for the mean of an image."""
    if not (forms.data and forms.operands([Role.SHAPE, Role.AXIS])):
        return
    tests: dict[str, Callable[[Shape, Shape], object]] = {
        "the result has the data's shape": lambda x, y: x == y and math.prod(x) > 3,
        "each of four axes shrinks": lambda x, y: (
            len(x) == len(y) == 4 and all(a > b > 1 for a, b in zip(x, y, strict=True))
        ),
    }
    for text, test in tests.items():
        yield _seen(text, partial(_of_shapes, forms.data[0], test))
    if hasattr(forms.example.options, "keepDims"):
        yield _seen("it keeps the axes 1 and 2 of an oblong image", _reduces_an_oblong_image)


def padding_that_would_win(forms: KernelForms) -> Iterator[Situation]:
    if hasattr(forms.example.options, "filterHeight"):
        yield _seen("the data is negative throughout, and padded on all sides", _pads_negatives)


def entries(forms: KernelForms) -> Iterator[Situation]:
    for position, _ in forms.operands([Role.SHAPE]):
        holds = partial(of_operand, position, _all_differ)
        yield _seen(f"the entries of {forms.name_of(position)} all differ", holds)
    for position, _ in forms.operands([Role.INDEX]):
        where = f"{forms.name_of(position)} ends in as many entries as the data has axes, 3 or more"
        yield _seen(where, partial(_has_an_entry_for_each_axis, position))


def _of_images(position: int, test: _OnImages, switch: str | None, call: KernelCall) -> object:
    x, result = call.operand(position), call.operator.outputs[0].shape
    if x is None or not x.ndim == len(result) == 4 or (switch and not call.option(switch)):
        return False
    return test(x.shape[1:3], result[1:3])


def _of_shapes(position: int, test: Callable[[Shape, Shape], object], call: KernelCall) -> object:
    x = call.operand(position)
    return x is not None and test(x.shape, call.operator.outputs[0].shape)


def _has_over_256_scales(position: int, call: KernelCall) -> object:
    tensor = call.tensor(position)
    return tensor and tensor.lattice and tensor.lattice.scale.size > 256


def _reduces_an_oblong_image(call: KernelCall) -> object:
    x, axes = call.operand(0), call.operand(1)
    is_oblong = x is not None and x.ndim == 4 and 1 < min(x.shape[1:3]) < max(x.shape[1:3])
    return is_oblong and call.option("keepDims") and axes is not None and axes.tolist() == [1, 2]


def _pads_negatives(call: KernelCall) -> object:
    is_negative = of_real(0, lambda x: (x < 0).all(), call)
    is_clamped = call.option(ACTIVATION)
    return is_negative and not is_clamped and of_window(lambda h, w: h.before and w.before, call)


def _has_uneven_groups(call: KernelCall) -> bool:
    x, filters = call.operand(0), call.operand(1)
    if x is None or filters is None or not x.ndim == filters.ndim == 4 or not filters.size:
        return False
    count, depth = x.shape[-1] // filters.shape[-1], filters.shape[-1]
    return count > 1 and 1 < len(filters) // count != depth


def _all_differ(x: Array) -> bool:
    return 1 < x.size == np.unique(x).size


def _has_an_entry_for_each_axis(position: int, call: KernelCall) -> object:
    x, places = call.operand(0), call.operand(position)
    if x is None or places is None or places.shape[-1:] != (x.ndim,):
        return False
    return x.ndim > 2 and min(x.shape) > 1 and places.reshape(-1, x.ndim).any(0).all()
