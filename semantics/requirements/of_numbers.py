"""Ways to get numbers wrong: scales, zero points, packing, rounding, and widths that are short."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import permutations

import numpy as np

from opgrid.flatmodel.arrays import FLOATS, INTEGERS, PACKED_BITS, Array, integer_limits
from opgrid.flatmodel.model import Lattice, Operator, Tensor
from opgrid.semantics.arithmetic.activations import CLAMPS
from opgrid.semantics.records.roles import Role
from .calls import KernelCall, Results
from .forms import KernelForms
from .of_operands import changed_operand
from .of_options import ACTIVATION
from .requirement import Needs, Requirement

RESULT = -1  # stands for the first result, among the positions of operands
_NARROWER = {
    "int64": "int32",
    "int32": "int16",
    "int16": "int8",
    "uint32": "uint16",
    "uint64": "uint32",
}
_WIDEST = ("float64", "int64", "float32")
_LESS_EXACT = {"float64": "float32", "float32": "float16", "int32": "float32", "int64": "float64"}


def tensor_at(operator: Operator, position: int) -> Tensor | None:
    if position == RESULT:
        return operator.outputs[0]
    return operator.inputs[position] if position < len(operator.inputs) else None


def rescales(forms: KernelForms) -> bool:
    """Whether the scales of its tensors are its own business, and not merely passed on.

    In a recurrent cell the spec fixes most of them.
    """
    record = forms.record
    passes_on = record.moves or record.keeps_lattice or not record.reads_values
    return forms.stands_alone and not (passes_on or forms.has_state)


def quantized_tensors(forms: KernelForms) -> dict[int, str]:
    """Name the quantized data, weights and first result, by position."""
    operands = forms.operands([Role.DATA, Role.WEIGHTS])[:2]
    names = {position: forms.name_of(position) for position, t in operands if t.lattice}
    if forms.example.outputs and forms.example.outputs[0].lattice:
        names[RESULT] = "the result"
    return names


def may_have_zero_point(forms: KernelForms, position: int) -> bool:
    tensor = tensor_at(forms.example, position)
    assert tensor
    if position == RESULT and tensor.dtype in forms.record.fixed_lattices:
        return forms.record.fixed_lattices[tensor.dtype][1] != 0
    is_weights = position != RESULT and forms.record.operand(position).role is Role.WEIGHTS
    hybrid = forms.example.outputs[0].dtype in FLOATS and len(forms.kind.operands) > 1
    if tensor.dtype == "uint8":
        return not hybrid
    return tensor.dtype == "int8" and not (is_weights or hybrid)


def quantization_misread(forms: KernelForms) -> Iterator[Requirement]:
    if not rescales(forms):
        return
    names = quantized_tensors(forms)
    shifted = [position for position in names if may_have_zero_point(forms, position)]
    for position in shifted:
        own = f"the zero point of {names[position]}"
        for text, fault, factor in (
            (f"uses {own}", "0", 0),
            (f"gives {own} its sign", "negated", -1),
        ):
            mutant = partial(_with_zero_point_times, factor, position)
            yield Requirement(text, mutant, f"{own} were {fault}", Needs.VALUES)
    for what, among in (("zero_point", shifted), ("scale", list(names))):
        spelled = what.replace("_", " ")
        for position, other in permutations(among, 2):
            yield Requirement(
                f"does not take the {spelled} of {names[other]} for that of {names[position]}",
                partial(_with_anothers, what, position, other),
                f"{names[position]} had the {spelled} of {names[other]}",
                Needs.VALUES,
            )
    for position, name in names.items():
        tensor = tensor_at(forms.example, position)
        if tensor and tensor.lattice and tensor.lattice.scale.size > 1:
            for place, end in ((0, "first"), (-1, "last")):
                yield Requirement(
                    f"does not take the {end} scale of {name} for all",
                    partial(_with_one_scale, place, position),
                    f"{name} had only its {end} scale",
                    Needs.VALUES,
                )


def badly_unpacked(forms: KernelForms) -> Iterator[Requirement]:
    for position, tensor in forms.operands([Role.DATA, Role.WEIGHTS]) if forms.stands_alone else ():
        if bits := PACKED_BITS.get(tensor.dtype):
            name, mutant = forms.name_of(position), partial(changed_operand, position)
            yield Requirement(
                f"unpacks {name} from the low bits up",
                partial(mutant, partial(_in_reverse_order, 8 // bits)),
                f"{name} were packed from the high bits down",
            )
            yield Requirement(
                f"gives the packed values of {name} their right sign",
                partial(mutant, partial(_with_other_sign, bits)),
                f"the packed values of {name} had the other signedness",
                Needs.VALUES,
            )


def badly_rounded(forms: KernelForms) -> Iterator[Requirement]:
    result = next(iter(forms.example.outputs), None)
    if not (result and result.lattice and rescales(forms)) or result.dtype == "int32":
        return
    for end, name in enumerate(("lowest", "highest")):
        yield Requirement(
            f"saturates at the {name} value",
            partial(_wrapping, end),
            f"its result wrapped around past the {name} value",
            Needs.VALUES,
        )
    for function, name in ((np.floor, "down"), (np.trunc, "towards zero")):
        yield Requirement(
            f"does not round {name}",
            partial(_rounding, function),
            f"it rounded {name}",
            Needs.VALUES,
        )


def narrowed(forms: KernelForms) -> Iterator[Requirement]:
    if not (forms.stands_alone and forms.record.reads_values):
        return
    converts = forms.record.keeps_values and not forms.record.moves
    if converts and forms.example.outputs[0].dtype not in _WIDEST:
        return  # its result may be narrower than any of these
    for position, tensor in forms.operands([Role.DATA, Role.WEIGHTS, Role.BIAS])[:3]:
        name, dtype = forms.name_of(position), tensor.dtype
        is_quantized = bool(tensor.lattice)
        is_coarse = is_quantized or any(t and t.lattice for t in forms.example.inputs)
        others = [_NARROWER.get(dtype), None if is_coarse else _LESS_EXACT.get(dtype)]
        if dtype in INTEGERS and not is_quantized and not forms.record.moves:
            others.append(dtype.removeprefix("u") if dtype.startswith("u") else f"u{dtype}")
        for other in filter(None, others):
            yield Requirement(
                f"does not hold {name} in {other}",
                partial(_held_in, other, position),
                f"{name} were held in {other}",
                Needs.VALUES,
            )


def narrowed_indices(forms: KernelForms) -> Iterator[Requirement]:
    """Of a builtin that finds places, or counts."""
    if not (forms.stands_alone and forms.data) or forms.record.moves or forms.record.keeps_values:
        return
    if forms.data[1].dtype == "bool":
        return  # drawn values give it no long run of one value
    for number, tensor in enumerate(forms.example.outputs[:2]):
        is_index = tensor.dtype in ("int32", "int64") and not tensor.lattice
        if (
            is_index
            and (number or tensor.dtype != forms.data[1].dtype)
            and not forms.record.accumulation
        ):
            yield Requirement(
                f"does not hold result {number} in uint8",
                partial(_result_in_a_byte, number),
                f"result {number} were held in uint8",
                Needs.LENGTH,
            )


def _result_in_a_byte(number: int, call: KernelCall) -> Results:
    return [
        y % 256 * (y >= 0) + y * (y < 0) if i == number else y for i, y in enumerate(call.right)
    ]


def short_accumulators(forms: KernelForms) -> Iterator[Requirement]:
    accumulation, data = forms.record.accumulation, forms.data
    if not (accumulation and accumulation.products and data and RESULT in quantized_tensors(forms)):
        return
    in_blocks = any("by block" in each for each in forms.kind.operands)  # each is rescaled
    if in_blocks or not (forms.stands_alone and data[1].lattice):
        return
    wide = data[1].dtype == "int16" and not forms.record.broadcasts
    for bits in (16, 32) if wide else (16,):
        yield Requirement(
            f"accumulates in more than {bits} bits",
            partial(_accumulated_in, bits),
            f"its accumulator had {bits} bits",
            Needs.LENGTH,
        )


def _lattice_at(call: KernelCall, position: int) -> tuple[Tensor, Lattice]:
    tensor = tensor_at(call.operator, position)
    assert tensor
    assert tensor.lattice
    return tensor, tensor.lattice


def _with_zero_point_times(factor: int, position: int, call: KernelCall) -> Results | None:
    tensor, lattice = _lattice_at(call, position)
    if not lattice.zero_point.any():
        return None
    return call.with_lattice(tensor, replace(lattice, zero_point=factor * lattice.zero_point))


def _with_anothers(what: str, position: int, other: int, call: KernelCall) -> Results | None:
    tensor, lattice = _lattice_at(call, position)
    taken = np.array(getattr(_lattice_at(call, other)[1], what).flat[0])
    if np.all(taken == getattr(lattice, what)):
        return None
    return call.with_lattice(tensor, replace(lattice, **{what: taken}))  # type: ignore[arg-type]


def _with_one_scale(place: int, position: int, call: KernelCall) -> Results:
    tensor, lattice = _lattice_at(call, position)
    scale = np.full(lattice.scale.shape, lattice.scale.flat[place])
    return call.with_lattice(tensor, replace(lattice, scale=scale))


def _in_reverse_order(in_a_byte: int, x: Array, tensor: Tensor) -> Array:
    padded = np.append(x, np.zeros(-x.size % in_a_byte, x.dtype))
    return padded.reshape(-1, in_a_byte)[:, ::-1].ravel()[: x.size].reshape(x.shape)


def _with_other_sign(bits: int, x: Array, tensor: Tensor) -> Array:
    half = 1 << bits - 1
    return np.asarray(
        (x + half) % (2 * half) - half if tensor.dtype.startswith("u") else x % (2 * half)
    )


def _unrounded(call: KernelCall) -> tuple[Array, Lattice]:
    """Return the first result in 256ths of a step, before it is rounded or saturated."""
    tensor, lattice = _lattice_at(call, RESULT)
    finer = Lattice("int64", lattice.scale / 256, lattice.zero_point * 256)
    return call.with_lattice(tensor, finer)[0] / 256, lattice


def _wrapping(end: int, call: KernelCall) -> Results | None:
    position, lattice = _unrounded(call)
    (low, high), nearest = lattice.limits, np.rint(position)
    beyond = nearest > high if end else nearest < low
    wrapped = (nearest - low) % (high - low + 1) + low
    return [np.where(beyond, wrapped, call.right[0]).astype(call.right[0].dtype), *call.right[1:]]


def _rounding(function: np.ufunc, call: KernelCall) -> Results | None:
    position, lattice = _unrounded(call)
    rounded = function(position - lattice.zero_point) + lattice.zero_point
    return [
        np.asarray(np.clip(rounded, *lattice.limits)).astype(call.right[0].dtype),
        *call.right[1:],
    ]


def _held_in(dtype: str, position: int, call: KernelCall) -> Results | None:
    x = call.operand(position)
    if x is None:
        return None
    held = x.astype(dtype)
    if held.dtype.kind in "iu" and held.itemsize == x.itemsize:
        # With the other signedness, the large values change places with the small ones.
        low, high = integer_limits(x.dtype.name)
        held = np.where(held.astype(float) == x.astype(float), x, high if low else low)
    return call.with_operands({position: np.asarray(held).astype(x.dtype)})


def _accumulated_in(bits: int, call: KernelCall) -> Results | None:
    accumulation, steps, unit = call.record.accumulation, [], np.ones(())
    assert accumulation
    assert accumulation.products
    bias: Array | float = 0
    for position, (tensor, x) in enumerate(zip(call.operator.inputs, call.operands, strict=True)):
        role = call.record.operand(position).role
        if tensor is None or x is None:
            continue
        if role is Role.BIAS:
            bias = x.ravel().astype(float)
        elif tensor.lattice:
            steps.append((role is Role.WEIGHTS, x - tensor.lattice.zero_point))
            unit = unit * (
                tensor.lattice.scale.max() if tensor.lattice.block else tensor.lattice.scale.ravel()
            )
    shapes = [x for i, x in enumerate(call.operands) if call.record.operand(i).role is Role.SHAPE]
    data_then_weights = (x for _, x in sorted(steps, key=lambda each: each[0]))
    total = accumulation.products(call.operator.options, *shapes, *data_then_weights) + bias
    wrapped = (total + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)
    lattice, (right, *others) = _lattice_at(call, RESULT)[1], call.right
    overflows = (wrapped != total).reshape(right.shape)
    return [
        np.where(
            overflows,
            lattice.nearest(
                np.clip(wrapped * unit, *CLAMPS.get(call.option(ACTIVATION), (-np.inf, np.inf)))
            ).reshape(right.shape),
            right,
        ),
        *others,
    ]
