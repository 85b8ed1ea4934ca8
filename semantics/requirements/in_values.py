"""Situations of values and scales, in which a short cut or a wrong start shows."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from opgrid.flatmodel.arrays import FLOATS, INTEGERS, PACKED_BITS, Array, integer_limits, widen
from opgrid.flatmodel.model import Lattice, Tensor
from opgrid.semantics.records.roles import Role
from .calls import KernelCall
from .forms import KernelForms
from .in_shapes import of_operand
from .of_numbers import RESULT, may_have_zero_point, quantized_tensors, rescales, tensor_at
from .requirement import Needs
from .situations import Demanded, Situation

_LONG = 1100  # terms of 8 bits overflow 16 bits, and their squares 24


def values(forms: KernelForms) -> Iterator[Situation]:
    if not (forms.data and forms.record.reads_values) or forms.record.moves:
        return
    position, tensor = forms.data
    is_one_of_many = forms.record.keeps_values and not forms.takes_every_form
    if is_one_of_many or tensor.dtype not in (*FLOATS, *INTEGERS):
        return
    tests: dict[str, Callable[[Array], object]] = {
        "holds equal values": lambda x: np.unique(x).size * 2 <= x.size
    }
    if not forms.record.operand(position).positive:
        tests["holds 0"] = lambda x: (x == 0).any()
        tests["is positive throughout"] = lambda x: (x > 0).all()
        if tensor.lattice or not tensor.dtype.startswith("u"):
            tests["is negative throughout"] = lambda x: (x < 0).all()
    if tensor.dtype in ("float32", "float64"):
        tests["is under 0.001 throughout"] = lambda x: np.abs(x).max() < 1e-3
        tests["reaches 50"] = lambda x: np.abs(x).max() >= 50
    name = forms.name_of(position)
    for text, test in tests.items():
        yield Situation(f"{name} {text}", partial(of_real, position, test), needs=Needs.VALUES)
    for end, text in enumerate(("lowest", "highest")):
        if tensor.lattice and (end or not forms.record.operand(position).positive):
            holds = partial(_holds_limit, position, end)
            yield Situation(f"{name} holds its {text} value", holds, needs=Needs.VALUES)


def packed_limits(forms: KernelForms) -> Iterator[Situation]:
    for position, tensor in forms.operands([Role.DATA, Role.WEIGHTS]):
        if tensor.dtype in PACKED_BITS:
            where = f"{forms.name_of(position)} holds the lowest value of {tensor.dtype}"
            yield Situation(where, partial(_holds_limit, position, 0), needs=Needs.VALUES)
            is_odd = partial(of_operand, position, lambda x: x.size % 2)
            yield Situation(f"{forms.name_of(position)} ends in the middle of a byte", is_odd)


def long_sums(forms: KernelForms) -> Iterator[Situation]:
    if forms.record.terms and forms.data:
        where = f"it sums over {_LONG} terms"
        if forms.data[1].lattice:
            where += " near their highest value"
        yield Situation(where, partial(_is_long_sum, forms.data[0]), needs=Needs.LENGTH)


def scales(forms: KernelForms) -> Iterator[Situation]:
    names = quantized_tensors(forms) if forms.stands_alone and forms.record.reads_values else {}
    if forms.has_state or not (forms.data and forms.data[0] in names):
        return
    first, name = forms.data[0], names[forms.data[0]]
    if may_have_zero_point(forms, first):
        tests: dict[str, Callable[[Lattice], object]] = {
            "at the lowest value": lambda q: (q.zero_point == q.limits[0]).all(),
            "in the middle of its range": lambda q: _offset(q) == 0,
            "well inside its range": lambda q: (
                8 < np.abs(q.zero_point - np.mean(q.limits)).min() < 100
            ),
        }
        for text, test in tests.items():
            holds = partial(_of_lattices, [first], test)
            yield Situation(f"the zero point of {name} is {text}", holds, needs=Needs.VALUES)
    if not rescales(forms):
        return
    ranges: dict[str, Callable[[Lattice], object]] = {
        "over 40": lambda q: _span(q) > 40,
        "over 10,000": lambda q: _span(q) > 10_000,
        "under 1": lambda q: _span(q) < 1,
    }
    for text, test in ranges.items():
        yield Situation(
            f"the range of {name} spans {text}",
            partial(_of_lattices, [first], test),
            needs=Needs.VALUES,
        )
    is_fixed = forms.example.outputs[0].dtype in forms.record.fixed_lattices
    for other in names.keys() - {first}:
        is_weights = other != RESULT and forms.record.operand(other).role is Role.WEIGHTS
        is_product = (
            other == RESULT and forms.record.accumulation and forms.record.accumulation.products
        )
        shifted = may_have_zero_point(forms, first) or may_have_zero_point(forms, other)
        has_several = other != RESULT and "by " in forms.kind.operands[other]
        if not (is_weights or is_product or has_several or (other == RESULT and is_fixed)):
            yield from _two_lattices(first, other, f"{name} and {names[other]}", shifted)
    in_blocks = any("by block" in each for each in forms.kind.operands)  # rescaled as floats
    has_products = forms.record.accumulation and forms.record.accumulation.products
    if RESULT in names and has_products and not in_blocks:
        yield from _multipliers(forms)


def _multipliers(forms: KernelForms) -> Iterator[Situation]:
    """A multiplier is split into 31 bits and a shift, which must cope with each of these."""
    tests: dict[str, Callable[[Array], object]] = {
        "its multiplier is over 1": lambda m: m.max() > 1,
        "its multiplier rounds up to a power of two": lambda m: (np.frexp(m)[0] > 1 - 2**-33).any(),
    }
    if any("by channel" in name for name in forms.kind.operands):
        tests["the multiplier of one channel is under 2^-33"] = lambda m: m.min() < 2**-33 < m.max()
    for text, test in tests.items():
        yield Situation(text, partial(_of_multipliers, test), needs=Needs.VALUES)


def _two_lattices(first: int, second: int, both: str, shifted: bool) -> Iterator[Situation]:
    """Kernels copy where two lattices agree, and shift left or right by their ratio."""
    tests: dict[str, Callable[[Lattice, Lattice], object]] = {
        "are equal": lambda a, b: _ratio(a, b) == 1 and _offset(a) == _offset(b),
        "are as over 4 to 1": lambda a, b: 4 < _ratio(a, b) < 64,
        "are as over 64 to 1": lambda a, b: _ratio(a, b) > 64,
        "are as 1 to over 4": lambda a, b: _ratio(a, b) < 1 / 4,
        "are as 2 to 1": lambda a, b: _ratio(a, b) == 2 and _offset(a) == _offset(b),
    }
    if shifted:
        tests["are equal, but not the zero points"] = lambda a, b: (
            _ratio(a, b) == 1 and _offset(a) != _offset(b)
        )
    for text, test in tests.items():
        holds = partial(_of_lattices, [first, second], test)
        yield Situation(f"the scales of {both} {text}", holds, needs=Needs.VALUES)
    for text, limits in (("under 1", (0, 1)), ("over 40", (40, np.inf))):
        holds = partial(_of_lattices, [first, second], partial(_are_equal_and_span, *limits))
        where = f"the scales of {both} are equal, and their range spans {text}"
        yield Situation(where, holds, Demanded.IF_SEEN_IN_KERNEL, Needs.VALUES)


def _are_equal_and_span(least: float, most: float, a: Lattice, b: Lattice) -> bool:
    return _ratio(a, b) == 1 and _offset(a) == _offset(b) and least < _span(a) < most


def _ratio(first: Lattice, second: Lattice) -> float:
    return float(first.scale.max() / second.scale.max())


def _offset(lattice: Lattice) -> float:
    """The zero point, from the middle of its type."""
    return float(lattice.zero_point.max() - (sum(lattice.limits) + 1) // 2)


def _span(lattice: Lattice) -> float:
    return float(lattice.scale.max() * np.ptp(lattice.limits))


def _real(x: Array, tensor: Tensor) -> Array:
    return tensor.lattice.real(x) if tensor.lattice else widen(x)


def of_real(position: int, test: Callable[[Array], object], call: KernelCall) -> object:
    x, tensor = call.operand(position), call.tensor(position)
    return x is not None and tensor and x.size and test(_real(x, tensor))


def _holds_limit(position: int, end: int, call: KernelCall) -> object:
    x, tensor = call.operand(position), call.tensor(position)
    return x is not None and tensor and (x == integer_limits(tensor.dtype)[end]).any()


def _is_long_sum(position: int, call: KernelCall) -> object:
    x, tensor, terms = call.operand(position), call.tensor(position), call.record.terms
    if x is None or tensor is None or not (terms and x.size):
        return False
    near_the_top = not tensor.lattice or x.mean() > 0.85 * tensor.lattice.limits[1]
    return near_the_top and terms(call.operator) > _LONG


def _of_lattices(positions: list[int], test: Callable[..., object], call: KernelCall) -> object:
    tensors = [tensor_at(call.operator, position) for position in positions]
    lattices = [tensor.lattice for tensor in tensors if tensor and tensor.lattice]
    return len(lattices) == len(positions) and test(*lattices)


def _of_multipliers(test: Callable[[Array], object], call: KernelCall) -> object:
    product, result = np.ones(1), call.operator.outputs[0].lattice
    for position, tensor in enumerate(call.operator.inputs):
        if tensor and tensor.lattice and call.record.operand(position).role is not Role.BIAS:
            product = np.multiply.outer(product, np.unique(tensor.lattice.scale)).ravel()
    return result and test(product / result.scale.max())
