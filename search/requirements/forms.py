"""Vary the form of a candidate: its sizes, options, axes and indices. Many results are illegal."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from opgrid.flatmodel.arrays import PACKED_BITS
from opgrid.flatmodel.options import choices_of, snake_case
from opgrid.generators.direct.witness import Witness, WrittenTensor
from opgrid.semantics.operators import RECORDS
from opgrid.semantics.records.roles import Role
from opgrid.semantics.requirements.forms import KernelForms
from opgrid.semantics.requirements.kinds import PLACES
from opgrid.semantics.requirements.of_options import ACTIVATION, clamps_its_result
from opgrid.semantics.requirements.requirement import Needs, Requirement, Size
from .edits import shape_of, value_operands, with_operand
from .windows import with_another_window, with_fitting_result_shape

_SIZES = (1, 1, 1, 2, 2, 3, 3, 4, 5, 6, 7, 8, 16, 16, 17, 19, 32, 259)
_LONG_SIZES = (18, 24, 34, 35, 300, 601, 1201, 1201)
_LONGER_SIZES = (10_016, 36_000)
_SMALL_ENOUGH = 700  # elements in an operand

Edit = Callable[[random.Random, Witness, KernelForms], Witness]


def in_types_of(template: Witness, form: Witness, forms: KernelForms) -> Witness | None:
    """Give the form of one kernel of a builtin to another, whose types `template` has."""
    needed, listed_from = len(forms.kind.operands), max(len(forms.record.operands), 2)
    operands: list[WrittenTensor | None] = []
    for position in range(max(len(form.operands), needed)):
        own = form.operands[position] if position < len(form.operands) else None
        if position >= needed and position < listed_from:
            break
        typed = template.operands[min(position, len(template.operands) - 1)]
        if typed and not own:
            return None
        if typed and own:
            kind = "constant" if typed.type in PACKED_BITS else own.kind
            values = own.values if own.type == typed.type else ()
            typed = replace(typed, shape=own.shape, kind=kind, values=values)
            if forms.record.operand(position).role in PLACES:
                typed = own
        operands.append(typed)
    last = len(template.results) - 1
    results = tuple(template.results[min(number, last)] for number in range(len(form.results)))
    # What the meaning does not read, and is no count, belongs to the types.
    read = set(map(snake_case, forms.of_builtin.options))
    options = {n: v for n, v in form.options.items() if n in read or not isinstance(v, str | bool)}
    options |= {
        n: v for n, v in template.options.items() if n not in read and isinstance(v, str | bool)
    }
    return replace(template, operands=tuple(operands), results=results, options=options)


def varied(rng: random.Random, witness: Witness, forms: KernelForms, aim: Requirement) -> Witness:
    """Apply a few edits at random, and then those that `aim` asks for."""
    edits: list[Edit] = [
        _resized,
        _resized,
        _resized,
        _one_axis_resized,
        _with_another_rank,
        _stored_otherwise,
    ]
    edits += [_with_an_option] * min(len(forms.of_builtin.options), 5)
    edits += [_with_other_places] * 3 * bool(forms.operands(PLACES))
    edits += [_widened]
    edits += [_broadcast] * 5 * forms.kind.broadcasts
    for _ in range(rng.choice((0, 1, 1, 2, 2, 3))):
        witness = rng.choice(edits)(rng, witness, forms)
    if clamps_its_result(forms) and rng.random() < 0.6:
        name = rng.choice(["NONE", "RELU", "RELU6", "RELU6", "RELU_N1_TO_1", "RELU_N1_TO_1"])
        witness = replace(witness, options=witness.options | {snake_case(ACTIVATION): name})
    if hasattr(forms.example.options, "strideH") and (
        aim.needs is Needs.WINDOW or rng.random() < 0.3
    ):
        witness = with_another_window(rng, witness, forms)
    witness = _shrunk(rng, witness, _SMALL_ENOUGH)
    if aim.size:
        witness = _with_one_size(rng, witness, aim.size)
    elif aim.needs is Needs.LENGTH:
        has_places = bool(forms.operands([Role.INDEX, Role.SHAPE]))
        if not has_places or rng.random() < 0.6:
            witness = _lengthened(rng, witness)
        if has_places and rng.random() < 0.7:
            witness = _with_a_far_index(rng, witness, forms)
    elif aim.needs is Needs.AXES:
        axes = tuple(rng.sample(range(4), 2))
        witness = with_operand(witness, 0, shape=tuple(rng.sample((2, 2, 3, 4), 4)))
        witness = with_operand(witness, 1, shape=(2,), kind="constant", values=(axes,))
    elif aim.needs is Needs.COUNT and "there are further operands" in forms.of_builtin.seen:
        witness = _with_nine_operands(_shrunk(rng, witness, 30))
    return _consistent(rng, witness, forms)


def _any_size(rng: random.Random, witness: Witness) -> int | None:
    sizes = [size for position in value_operands(witness) for size in shape_of(witness, position)]
    return rng.choice(sizes) if sizes else None


def _with_size(
    rng: random.Random, witness: Witness, old: int, new: int, share: float = 1
) -> Witness:
    """Axes of one size are often tied, and so are entries of lists that hold that size."""
    record, scaled = RECORDS[witness.builtin], rng.random() < 0.5
    for position, tensor in enumerate(witness.operands):
        if tensor is None:
            continue
        role = record.operand(position).role
        if role not in PLACES:
            shape = tuple(
                new if size == old and rng.random() < share else size for size in tensor.shape
            )
            witness = with_operand(witness, position, shape=shape)
        elif role is Role.SHAPE and rng.random() < 0.8:
            sizes = tuple(new if value == old else value for value in tensor.values[0])
            witness = with_operand(witness, position, values=(sizes,))
        elif role is Role.INDEX and scaled and old > 1:
            places = tuple(round(int(value) * (new - 1) / (old - 1)) for value in tensor.values[0])
            witness = with_operand(witness, position, values=(places,))
    return witness


def _resized(rng: random.Random, witness: Witness, forms: KernelForms) -> Witness:
    old = _any_size(rng, witness)
    if old is None:
        return witness
    return _with_size(rng, witness, old, rng.choice(_SIZES), rng.choice((1, 1, 0.5)))


def _one_axis_resized(rng: random.Random, witness: Witness, forms: KernelForms) -> Witness:
    """The same axis of every operand, or of one."""
    positions, new = value_operands(witness), rng.choice(_SIZES)
    axis = rng.choice((-1, -1, -2, -3, -4))
    for position in (
        positions if rng.random() < 0.4 else rng.sample(positions, min(len(positions), 1))
    ):
        shape = list(shape_of(witness, position))
        if len(shape) >= -axis:
            shape[axis] = new
            witness = with_operand(witness, position, shape=tuple(shape))
    return witness


def _to_one_element(witness: Witness, rng: random.Random) -> Witness:
    for size in {n for position in value_operands(witness) for n in shape_of(witness, position)}:
        witness = _with_size(rng, witness, size, 1)
    return witness


def _widened(rng: random.Random, witness: Witness, forms: KernelForms) -> Witness:
    """Make each axis long enough to be stepped along, and to show a stride."""
    for size in (2, 1):
        witness = _with_size(rng, witness, size, size + rng.choice((1, 2)))
    return witness


def _with_another_rank(rng: random.Random, witness: Witness, forms: KernelForms) -> Witness:
    dropped = rng.choice((1, 2, 9))
    added = rng.choice(((), (), (1,), (2,), (3,), (2, 3)))
    for position in value_operands(witness):
        if forms.record.operand(position).role in (Role.DATA, Role.CONDITION) and (
            shape := shape_of(witness, position)
        ):
            witness = with_operand(
                witness, position, shape=(*added, *shape) if added else shape[dropped:]
            )
    return witness


def _broadcast(rng: random.Random, witness: Witness, forms: KernelForms) -> Witness:
    whole = [rng.choice((2, 3, 4, 5)) for _ in range(rng.choice((2, 3, 4, 4, 4, 5)))]
    whole[-1] = rng.choice((3, 5, 16, 17, 259 if len(whole) == 2 else 3))
    if rng.random() < 0.1:
        whole = [whole[0]] * len(whole)
    for position in value_operands(witness):
        kept = rng.choice((1, 1, 0.7, 0.5, 0))
        shape = tuple(size if rng.random() < kept else 1 for size in whole)
        start = rng.choice((0, 0, 0, 1, len(whole) - 1))
        witness = with_operand(witness, position, shape=shape[start:])
    return witness


def _stored_otherwise(rng: random.Random, witness: Witness, forms: KernelForms) -> Witness:
    position = rng.randrange(len(witness.operands))
    tensor = witness.operands[position]
    if tensor is None or tensor.kind == "state" or tensor.type in PACKED_BITS:
        return witness
    return with_operand(
        witness, position, kind="input" if tensor.kind == "constant" else "constant"
    )


def _with_an_option(rng: random.Random, witness: Witness, forms: KernelForms) -> Witness:
    name = rng.choice(sorted(forms.of_builtin.options))
    example, old = getattr(forms.example.options, name, None), witness.options.get(snake_case(name))
    new: Any = old
    if choices := choices_of(name):
        seen = [
            each for each in choices if f"{snake_case(name)} is {each}" in forms.of_builtin.seen
        ]
        new = rng.choice(seen or [old])
    elif isinstance(example, bool):
        new = not old
    elif isinstance(example, int):
        is_count = name.startswith(("stride", "dilation", "filter"))
        may_be_negative = f"{snake_case(name)} is negative" in forms.of_builtin.seen
        new = rng.choice(
            (1, 1, 2, 2, 3, 3, 4, 5, 7) if is_count else (0, 0, 1, 1, 2, 3, 4, 5, 9, 15)
        )
        new = -new if may_be_negative and rng.random() < 0.3 else new
    elif isinstance(example, float):
        new = rng.choice((-0.4, 0.0, 0.2, 0.7, 1.0, 1.5, 3.0))
    return (
        witness
        if new is None
        else replace(witness, options=witness.options | {snake_case(name): new})
    )


def _with_other_places(rng: random.Random, witness: Witness, forms: KernelForms) -> Witness:
    position, _ = rng.choice(forms.operands(PLACES))
    tensor = witness.operands[position]
    if tensor is None or not tensor.values[0]:
        return witness
    values = [int(each) for each in tensor.values[0]]
    if rng.random() < 0.15 and tensor.type in ("int32", "int64"):
        return with_operand(witness, position, type=rng.choice(("int32", "int64")))
    data = shape_of(witness, next(iter(value_operands(witness)), position))
    place, way = rng.randrange(len(values)), rng.randrange(6)
    if way == 0:
        values[place] += rng.choice((-2, -1, 1, 2, 3))
    elif way == 1:  # counted from the end
        is_axis = forms.record.operand(position).role is Role.AXIS
        size = len(data) if is_axis or not data else data[place % len(data)]
        values[place] += size if values[place] < 0 else -size
    elif way == 2:
        rng.shuffle(values)
    elif way == 3:
        values = [rng.randint(min(values), max(values) + 1) for _ in values]
    elif way == 4:
        far = [2**31 - 1, -(2**31) + 1] * forms.record.operand(position).clamped
        ends = max(data, default=1) - 1, values[place - 1], values[place - 1] - len(data)
        values[place] = rng.choice((0, *ends, *far))
    else:
        return _with_more_places(rng, witness, position, values)
    return with_operand(witness, position, values=(tuple(values),))


def _with_more_places(
    rng: random.Random, witness: Witness, position: int, values: Sequence[int]
) -> Witness:
    """Repeat or cut the rows of a list of indices, and perhaps those of the data too."""
    shape, rows = shape_of(witness, position), rng.choice((1, 2, 3, 5))
    if not shape:
        return witness
    is_index = RECORDS[witness.builtin].operand(position).role is Role.INDEX
    if is_index and rng.random() < 0.3:  # or give it another axis
        table = np.reshape(values, shape)
        table = np.stack([table, np.roll(table, 1, 0)])
        return with_operand(
            witness, position, shape=table.shape, values=(tuple(table.ravel().tolist()),)
        )
    table = np.resize(np.reshape(values, shape), (rows, *shape[1:]))
    witness = with_operand(
        witness, position, shape=table.shape, values=(tuple(table.ravel().tolist()),)
    )
    for other in value_operands(witness):
        if shape_of(witness, other)[:1] == shape[:1] and rng.random() < 0.7:
            witness = with_operand(witness, other, shape=(rows, *shape_of(witness, other)[1:]))
    return witness


def _shrunk(rng: random.Random, witness: Witness, elements: int) -> Witness:
    for _ in range(4):
        shape = max(
            (shape_of(witness, each) for each in value_operands(witness)),
            key=math.prod,
            default=(),
        )
        if math.prod(shape) <= elements:
            break
        sizes = [n for n in shape[: rng.choice((-1, -1, None))] if n > 1] or [max(shape)]
        witness = _with_size(rng, witness, rng.choice(sizes), rng.choice((1, 2, 3, 4, 4)))
    return witness


def _with_one_size(rng: random.Random, witness: Witness, wanted: Size) -> Witness:
    """Set it, and perhaps the sizes that it is tied to, in a form that stays small."""
    if wanted.size > 100 and rng.random() < 0.7:
        witness = _shrunk(rng, witness, 150)
    shape = list(shape_of(witness, wanted.position))
    if wanted.axis == 0:
        return _to_one_element(witness, rng)
    if len(shape) < -wanted.axis:
        added = [wanted.size, *(rng.choice((1, 2)) for _ in range(-wanted.axis - len(shape) - 1))]
        for position in value_operands(witness):
            own = shape_of(witness, position)
            if position == wanted.position or (len(own) == len(shape) and rng.random() < 0.5):
                witness = with_operand(witness, position, shape=(*added, *own))
        return witness
    if rng.random() < 0.7:
        witness = _with_size(rng, witness, shape[wanted.axis], wanted.size, rng.choice((1, 0.5)))
    shape[wanted.axis] = wanted.size
    return with_operand(witness, wanted.position, shape=tuple(shape))


def _lengthened(rng: random.Random, witness: Witness) -> Witness:
    is_packed = any(each and each.type in PACKED_BITS for each in witness.operands)
    length = rng.choice(_LONG_SIZES + _LONGER_SIZES * 2 * is_packed)
    if length > 100:
        witness = _shrunk(rng, witness, 30) if rng.random() < 0.5 else witness
        position = next(iter(value_operands(witness)), 0)
        if RECORDS[witness.builtin].operand(position).role is Role.WEIGHTS:
            position += 1
        axis = rng.choice((-1, -1, *range(-len(shape_of(witness, position)), 0)))
        return _with_one_size(rng, witness, Size(position, axis, length))
    for position in value_operands(witness):  # a square window over an image as large
        if len(shape := shape_of(witness, position)) == 4:
            witness = with_operand(witness, position, shape=(shape[0], length, length, shape[3]))
    window = {name: length for name in witness.options if name.startswith("filter_")}
    return replace(witness, options=witness.options | window)


def _with_a_far_index(rng: random.Random, witness: Witness, forms: KernelForms) -> Witness:
    """Point one index past 255, and perhaps make room for it in a size that is given."""
    axis = rng.choice((-1, 0))
    for roles, far, share in (([Role.INDEX], 270, 1), ([Role.SHAPE], 280, 0.7)):
        positions = [position for position, _ in forms.operands(roles)]
        if positions and rng.random() < share:
            position = rng.choice(positions)
            tensor = witness.operands[position]
            assert tensor
            values = list(tensor.values[0])
            values[axis] = far
            witness = with_operand(witness, position, values=(tuple(values),))
    return witness


def _with_nine_operands(witness: Witness) -> Witness:
    operands = (*witness.operands, *witness.operands[-1:] * 9)[:9]
    counts = {name: 9 for name in witness.options if name.endswith("_count")}
    return replace(witness, operands=operands, options=witness.options | counts)


def _consistent(rng: random.Random, witness: Witness, forms: KernelForms) -> Witness:
    record = forms.record
    if record.broadcasts and not forms.kind.broadcasts:
        for position in value_operands(witness)[1:]:
            witness = with_operand(witness, position, shape=shape_of(witness, 0))
    if hasattr(forms.example.options, "strideH") and record.operand(0).role is Role.SHAPE:
        witness = with_fitting_result_shape(rng, witness)
    if witness.results[0].axis is not None:  # its shape says how many scales it has
        witness = replace(
            witness, results=(replace(witness.results[0], shape=shape_of(witness, 0)),)
        )
    if record.redundant_options:
        shapes = [shape_of(witness, position) for position in range(len(witness.operands))]
        witness = replace(witness, options=witness.options | dict(record.redundant_options(shapes)))
    return witness
