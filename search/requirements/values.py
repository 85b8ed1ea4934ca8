"""Give a candidate its values and scales. By default no two scales or zero points are alike."""

import math
import random
from dataclasses import replace

import numpy as np

from opgrid.flatmodel.arrays import Array, integer_limits, is_inexact
from opgrid.flatmodel.options import snake_case
from opgrid.generators.direct.quantization import Quantized
from opgrid.generators.direct.witness import PRODUCT, Values, Witness, WrittenTensor, operand_types
from opgrid.semantics.evaluation.evaluate import LoadedModel
from opgrid.semantics.records.roles import Operand, Role
from opgrid.semantics.requirements.catalogue import known_operands
from opgrid.semantics.requirements.forms import KernelForms
from opgrid.semantics.requirements.kinds import PLACES
from opgrid.semantics.requirements.of_numbers import RESULT, may_have_zero_point
from opgrid.semantics.requirements.of_options import ACTIVATION, clamps_its_result
from .lowering import lowered

_SPANS = (
    0.6,
    2.3,
    5,
    7.7,
    7.7,
    13,
    13,
    19,
    55,
    55,
    700,
    15_000,
)  # of quantized data, in real values
_WEIGHT_SPANS = (0.4, 0.9, 0.9, 0.9, 2.1, 2.1, 500)
_USUAL_FLOATS = ("-4.0..4.3", "-1.0..1.2", "-9.0..9.5")
_USUAL_INTEGERS = ((-100, 100), (-100, 100), (0, 7))
_SPECIAL_FLOATS = (
    "-5.0..-0.1",
    "0.1..5.0",
    "-2..2",
    "-70.0..75.0",
    "-0.0008..0.0009",
    "-1e-9..2e-9",
)
_CLAMPED_SIZE = 4  # the root mean square at which values pass both limits of every clamp
_UNCLAMPED_SIZE = 0.2  # and one at which the limits lie outside the type


def with_values(rng: random.Random, witness: Witness, forms: KernelForms, long: bool) -> Witness:
    """Choose the operands' lattices and values. The results' lattices are chosen later."""
    shared: WrittenTensor | None = None
    is_close = not long and rng.random() < (0.25 if len(forms.operands([Role.DATA])) > 1 else 0.05)
    equal = _passes_its_lattice_on(rng, witness, forms) or is_close or rng.random() < 0.15
    close: dict[str, tuple[Values, ...]] = {}
    operands: list[WrittenTensor | None] = []
    for position, tensor in enumerate(witness.operands):
        operand = forms.record.operand(position)
        if tensor is None or tensor.kind == "state":
            operands.append(tensor)
            continue
        if operand.role in PLACES:
            operands.append(
                _with_second_indices(rng, tensor) if operand.role is Role.INDEX else tensor
            )
            continue
        if tensor.scale and not forms.has_state:
            if equal and shared and operand.role is Role.DATA and shared.type == tensor.type:
                tensor = _like(rng, tensor, shared, forms)
            else:
                tensor = _with_lattice(rng, tensor, forms, position)
            shared = shared or (tensor if operand.role is Role.DATA else None)
        elif isinstance(tensor.scale, float) and operand.role is Role.WEIGHTS:
            # In a cell each matrix must be strong enough to show through the others.
            tensor = replace(tensor, scale=tensor.scale * rng.choice((1, 1, 1, 1, 1, 1, 0.25, 4)))
        values = _turns(rng, tensor, operand, forms, long and rng.random() < 0.7)
        if is_close and operand.role is Role.DATA and not forms.has_state:
            turns = (_close_together(rng, tensor), _close_together(rng, tensor))
            values = close.setdefault(tensor.type, turns)[: len(values)]
        operands.append(replace(tensor, values=values))
    return replace(witness, operands=tuple(operands), seed=rng.randrange(1000))


def with_result_lattices(rng: random.Random, witness: Witness, forms: KernelForms) -> Witness:
    """Unlike calibration, it often leaves too much room, or too little. It may raise NoMeaning."""
    first = witness.results[0]
    data = next((t for t in witness.operands if t and t.scale and t.type == first.type), None)
    if not any(each.scale for each in witness.results) or forms.has_state:
        return witness
    if data and _passes_its_lattice_on(rng, witness, forms):
        witness = _fit_for_clamps(witness, forms)
        data = next(t for t in witness.operands if t and t.scale and t.type == first.type)
        same = replace(first, scale=data.scale, zero_point=data.zero_point)
        return replace(witness, results=tuple(same if t.scale else t for t in witness.results))
    if forms.record.fixed_lattices or first.type in ("int32", "int64"):
        return witness
    if first.axis is not None:
        zero_point = _zero_point(rng, first.type) if may_have_zero_point(forms, RESULT) else 0
        scale = rng.choice((2.5, 9)) / integer_limits(first.type)[1]
        drawn = replace(first, scale=f"{scale / 3:.2e}..{scale:.2e}", zero_point=zero_point)
        return replace(witness, results=(drawn,))
    witness = _fit_for_clamps(witness, forms)
    scale, zero_point = _result_lattice(rng, witness, forms)
    if forms.record.accumulation and forms.record.accumulation.products and rng.random() < 0.15:
        witness, scale = _with_an_odd_multiplier(rng, witness, forms, scale)
    return replace(
        witness, results=(replace(first, scale=scale, zero_point=zero_point), *witness.results[1:])
    )


def _passes_its_lattice_on(rng: random.Random, witness: Witness, forms: KernelForms) -> bool:
    record = forms.record
    may_rescale = f"q{witness.results[0].type}" in record.rescales and witness.seed % 2
    return (record.moves or record.keeps_lattice) and not may_rescale


def _like(
    rng: random.Random, tensor: WrittenTensor, first: WrittenTensor, forms: KernelForms
) -> WrittenTensor:
    """Give it the first operand's lattice, or one that is nearly that where it may be."""
    same = replace(tensor, scale=first.scale, zero_point=first.zero_point)
    if forms.record.moves or forms.record.keeps_lattice or not isinstance(first.scale, float):
        return same
    shifted = replace(same, zero_point=_zero_point(rng, tensor.type)) if first.zero_point else same
    return rng.choice((same, shifted, replace(same, scale=first.scale / 2)))


def _with_lattice(
    rng: random.Random, tensor: WrittenTensor, forms: KernelForms, position: int
) -> WrittenTensor:
    role, (low, high) = forms.record.operand(position).role, integer_limits(tensor.type)
    if role is Role.BIAS:
        return replace(tensor, scale=PRODUCT, axis=None, zero_point=0)
    scale = rng.choice(_WEIGHT_SPANS if role is Role.WEIGHTS else _SPANS) / min(high - low, 1 << 16)
    scale = _nearest_power(scale) if rng.random() < 0.1 else _short(scale * rng.uniform(0.8, 1.2))
    zero_point = 0 if low else tensor.zero_point
    if may_have_zero_point(forms, min(position, len(forms.example.inputs) - 1)):
        zero_point = _zero_point(
            rng, tensor.type, at_the_bottom=forms.record.operand(position).positive
        )
    if isinstance(tensor.scale, str | tuple):
        return replace(tensor, scale=f"{scale / 3:.2e}..{scale:.2e}", zero_point=zero_point)
    return replace(tensor, scale=scale, zero_point=zero_point)


def _zero_point(rng: random.Random, dtype: str, at_the_bottom: bool = False) -> int:
    low, high = integer_limits(dtype)
    if rng.random() < (0.5 if at_the_bottom else 0.12):
        return low
    offset = 0 if rng.random() < 0.1 else rng.choice((-1, 1)) * rng.randint(9, 60)
    return (low + high + 1) // 2 + offset


def _turns(
    rng: random.Random, tensor: WrittenTensor, operand: Operand, forms: KernelForms, long: bool
) -> tuple[Values, ...]:
    """The first invocation mostly gets varied values, and the second special ones."""
    # The values that the form came with are known to be legal.
    keeps = 0.7 if forms.has_state else 0.4 if math.prod(tensor.shape) == 1 else 0.05
    own = (
        tensor.values[:1] if rng.random() < keeps and (forms.has_state or not tensor.scale) else ()
    )
    first = own[0] if own else _range(rng, tensor, operand, special=rng.random() < 0.2, long=long)
    if tensor.kind == "constant":
        return (first,)
    if operand.role is not Role.DATA or (own and rng.random() < 0.5):
        return first, first
    return first, _range(rng, tensor, operand, special=rng.random() < 0.8, long=False)


def _close_together(rng: random.Random, tensor: WrittenTensor) -> str:
    """A few neighbouring values. Far from zero, a narrower type cannot tell them apart."""
    if tensor.type in ("string", "bool"):
        return "0..1"
    if is_inexact(tensor.type):
        start = rng.choice((-1, 4097 if tensor.type in ("float32", "float64") else 1))
    else:
        (least, most), zero = integer_limits(tensor.type), int(np.max(tensor.zero_point))
        start = rng.choice((max(zero - 1, least), min(zero, most - 2), most // 4 + 1))
    return f"{start}..{start + 2}"


def _range(
    rng: random.Random, tensor: WrittenTensor, operand: Operand, special: bool, long: bool
) -> str:
    positive = operand.positive and rng.random() < 0.7
    if tensor.type == "string":
        return "0..3" if special else "0..99"
    if tensor.type == "bool":
        return "0..1"
    if is_inexact(tensor.type):
        if positive:
            return rng.choice(
                ("1..3", "0.5..70.0", "0.00001..0.0009") if special else ("0.1..5.0",)
            )
        if operand.role is Role.WEIGHTS:
            return "-1.0..1.0"
        return rng.choice(
            _SPECIAL_FLOATS if special and operand.role is Role.DATA else _USUAL_FLOATS
        )
    least, most = integer_limits(tensor.type)
    low, high = _integer_range(rng, tensor, operand, special, long)
    if positive:
        low = max(low, int(np.max(tensor.zero_point)) + 1)
    low, high = (min(max(end, least), most) for end in (low, high))
    return f"{low}..{max(low, high)}"


def _integer_range(
    rng: random.Random, tensor: WrittenTensor, operand: Operand, special: bool, long: bool
) -> tuple[int, int]:
    (least, most), zero = integer_limits(tensor.type), int(np.max(tensor.zero_point))
    if operand.role is Role.BIAS:
        reach = min(rng.choice((300, 5000, 5000, 100_000, 3_000_000, 1 << 34)), most // 8)
        return -reach, reach
    if tensor.scale and long:
        return most - most // 16, most
    if operand.role is Role.WEIGHTS:
        return (-most if least < -8 else least), most
    if not special:
        return (least, most) if tensor.scale else rng.choice(((least, most), *_USUAL_INTEGERS))
    root = math.isqrt(most)
    choices = [
        (zero - 2, zero + 2),
        (least, zero - 1),
        (zero + 1, most),
        (zero - root, zero + root),
        rng.choice(((least, least + 1), (most - 1, most))),
    ]
    if not tensor.scale:
        choices += [
            (-100, -1),
            (1, 100),
            (least // 4, most // 4),
            (most // 2, most),
            (-4 * root, 4 * root),
        ]
    return rng.choice(choices)


def _with_second_indices(rng: random.Random, tensor: WrittenTensor) -> WrittenTensor:
    first = tensor.values[0]
    if tensor.kind == "constant" or isinstance(first, str) or not (first and rng.random() < 0.7):
        return replace(tensor, values=(first,))
    table = np.reshape(first, tensor.shape)
    other = (
        np.roll(table, 1, 0) if len(first) > 1 and rng.random() < 0.6 else np.maximum(table - 1, 0)
    )
    return replace(tensor, values=(first, tuple(np.ravel(other).tolist())))


def _ideal(witness: Witness) -> Array:
    """Return the first result of the first invocation, before it is rounded."""
    plain = tuple(WrittenTensor(type="float32") if t.scale else t for t in witness.results)
    model, feeds = lowered(replace(witness, results=plain))
    (operator,) = model.main.operators
    stored = zip(operator.inputs, known_operands(operator, model, feeds[0]), strict=True)
    real = [t.lattice.real(x) if t and t.lattice and x is not None else _wide(x) for t, x in stored]
    return LoadedModel(model).ideal_results(operator, real)[0]


def _wide(x: Array | None) -> Array | None:
    return x.astype(float) if x is not None and is_inexact(x.dtype.name) else x


def _fit_for_clamps(witness: Witness, forms: KernelForms) -> Witness:
    """Rescale the data, so that the results pass the activation's limits, or fall far short."""
    name = snake_case(ACTIVATION)
    if not clamps_its_result(forms):
        return witness
    free = _ideal(replace(witness, options=witness.options | {name: "NONE"}))
    size = float(np.sqrt(np.mean(free**2))) if free.size else 0
    if not 0 < size < np.inf or (witness.options.get(name, "NONE") == "NONE" and witness.seed % 2):
        return witness
    reach = 1.2 if witness.options.get(name) == "RELU_N1_TO_1" else _CLAMPED_SIZE
    gain = (_UNCLAMPED_SIZE if witness.seed % 5 == 0 else reach) / size
    data = [position for position, tensor in forms.operands([Role.DATA]) if tensor.lattice]
    operands = list(witness.operands)
    for position in data[:1] if forms.record.accumulation else data:
        if (tensor := operands[position]) and isinstance(tensor.scale, float):
            operands[position] = replace(tensor, scale=_short(tensor.scale * gain))
    return replace(witness, operands=tuple(operands))


def _result_lattice(rng: random.Random, witness: Witness, forms: KernelForms) -> tuple[float, int]:
    result, ideal = witness.results[0], _ideal(witness)
    least, most = integer_limits(result.type)
    low, high = float(ideal.min(initial=0)), float(ideal.max(initial=0))
    room, middle = rng.choice((0.5, 0.6, 0.8, 1, 1.3, 1.7, 2.5)), (least + most + 1) // 2
    shifted = may_have_zero_point(forms, RESULT)
    if shifted:
        scale = room * ((high - low) or 1) / (most - least)
        centred = round(middle - (low + high) / 2 / scale) + rng.randint(-20, 20)
        zero_point = min(max(centred, least), most)
    else:
        scale, zero_point = room * (max(-low, high) or 1) / most, int(np.max(result.zero_point))
    operands = [t for t in witness.operands if t and isinstance(t.scale, float)]
    if not operands or rng.random() > 0.35:
        return _short(scale), zero_point
    # Otherwise it stands in a simple ratio to an operand's, and the data may be small to suit.
    if forms.record.accumulation and forms.record.accumulation.products:
        return _short(
            0.7
            * math.prod(
                np.max(t.scale)
                for t in witness.operands[:3]
                if t and not isinstance(t.scale, str) and t.scale
            )
        ), zero_point
    like = operands[0]
    assert isinstance(like.scale, float)
    if shifted and rng.random() < 0.6:
        offset = int(np.max(like.zero_point)) - (sum(integer_limits(like.type)) + 1) // 2
        zero_point = min(max(middle + offset, least), most)
    ratio = rng.choice((1, 1, 0.5, 0.5, 0.19, 0.012, 5.3))
    return like.scale * ratio if ratio in (1, 0.5) else _short(like.scale * ratio), zero_point


def _with_an_odd_multiplier(
    rng: random.Random, witness: Witness, forms: KernelForms, scale: float
) -> tuple[Witness, float]:
    """Return it with one dead channel, or with a multiplier a hair under a power of two."""
    operands = list(witness.operands)
    factors = forms.operands([Role.DATA, Role.WEIGHTS])
    dead = rng.random() < 0.5
    for (position, _), hair in zip(factors, (1 + 2**-23, 1 - 2**-23), strict=False):
        tensor, quantized = operands[position], operand_types(witness)[position]
        if not (tensor and isinstance(quantized, Quantized)) or quantized.block:
            continue
        scales = np.vectorize(_short)(np.ravel(quantized.scale)).tolist()
        if dead and len(scales) > 1:
            scales[-1] = 1e-12
        elif not dead:
            scales[0] = _nearest_power(scales[0]) * hair
        operands[position] = replace(tensor, scale=scales[0] if len(scales) == 1 else tuple(scales))
    return replace(witness, operands=tuple(operands)), scale if dead else _nearest_power(scale)


def _nearest_power(scale: float) -> float:
    return float(2.0 ** round(math.log2(scale)))


def _short(scale: float) -> float:
    return float(f"{scale:.3g}")
