"""Ways to break a witness, each in one respect. A way gives None where it does not apply."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from opgrid.generators.direct.witness import Witness, WrittenTensor, arrays_of
from opgrid.semantics.operators import RECORDS
from opgrid.semantics.requirements.kinds import PLACES

FAR = 1000  # past any axis or size of a witness
Way = Callable[[Witness, int], Witness | None]  # it breaks the operand at this position


def _with_operand(witness: Witness, position: int, **changes: Any) -> Witness:
    operands = list(witness.operands)
    operands[position] = replace(_operand(witness, position), **changes)
    return replace(witness, operands=tuple(operands))


def _operand(witness: Witness, position: int) -> WrittenTensor:
    operand = witness.operands[position]
    assert operand
    return operand


def _reshaped(witness: Witness, position: int, shape: tuple[int, ...]) -> Witness | None:
    """Values that are written out, and scales for each channel, fit only the old shape."""
    operand = _operand(witness, position)
    is_drawn = all(isinstance(each, str) for each in operand.values)
    keeps_size = math.prod(shape) == math.prod(operand.shape)
    has_one_scale = operand.scale is None or isinstance(operand.scale, float)
    fits = (is_drawn or keeps_size) and has_one_scale
    return _with_operand(witness, position, shape=shape) if fits else None


def wrong_type(witness: Witness, position: int) -> Witness | None:
    """Arithmetic on booleans. To move them, or to take a wider number, is a harmless extension."""
    record, own = RECORDS[witness.builtin], _operand(witness, position)
    if position != record.typed_by or record.moves or own.type != "float32":
        return None

    def as_bool(tensor: Any) -> Any:
        is_data = tensor and tensor.type == own.type
        return replace(tensor, type="bool", values=("0..1",)) if is_data else tensor

    operands, results = (tuple(map(as_bool, each)) for each in (witness.operands, witness.results))
    return replace(witness, operands=operands, results=results)


def wrong_rank(witness: Witness, position: int) -> Witness | None:
    if position not in RECORDS[witness.builtin].ranks:
        return None
    return _reshaped(witness, position, (1, *_operand(witness, position).shape))


def wrong_shape(witness: Witness, position: int) -> Witness | None:
    """Its last axis is two elements short, or else two too long."""
    *leading, last = _operand(witness, position).shape or (None,)
    if last is None or not position or RECORDS[witness.builtin].operand(position).role in PLACES:
        return None
    return _reshaped(witness, position, (*leading, last - 2 if last > 3 else last + 2))


def missing_operand(witness: Witness, position: int) -> Witness | None:
    is_last = position == len(witness.operands) - 1 > 0
    return replace(witness, operands=witness.operands[:position]) if is_last else None


def wrong_activation(witness: Witness, position: int) -> Witness | None:
    if position or "fused_activation_function" not in witness.options:
        return None
    return replace(witness, options=witness.options | {"fused_activation_function": "SIGN_BIT"})


def weights_with_a_zero_point(witness: Witness, position: int) -> Witness | None:
    is_symmetric = RECORDS[witness.builtin].operand(position).symmetric
    is_int8 = _operand(witness, position).type == "int8"
    broken = _with_operand(witness, position, zero_point=40, kind="constant")
    return broken if is_symmetric and is_int8 else None


def wrong_output_scale(witness: Witness, position: int) -> Witness | None:
    first, *others = witness.results
    if position or not isinstance(first.scale, float):
        return None
    return replace(witness, results=(replace(first, scale=3 * first.scale), *others))


def _out_of_range(value: int) -> Way:
    def fed(witness: Witness, position: int) -> Witness | None:
        role, operand = RECORDS[witness.builtin].operand(position).role, _operand(witness, position)
        if role not in PLACES or operand.type not in ("int32", "int64") or 0 in operand.shape:
            return None
        *rest, _ = arrays_of(witness, position)[0].ravel().tolist()
        return _with_operand(witness, position, kind="input", values=((*rest, value),))

    return fed


def wrong_axis_option(witness: Witness, position: int) -> Witness | None:
    if position or not isinstance(witness.options.get("axis"), int):
        return None
    return replace(witness, options=witness.options | {"axis": FAR})


WAYS: dict[str, Way] = {
    "type": wrong_type,
    "rank": wrong_rank,
    "shape": wrong_shape,
    "missing": missing_operand,
    "activation": wrong_activation,
    "zero_point": weights_with_a_zero_point,
    "scale": wrong_output_scale,
    "axis_option": wrong_axis_option,
    "too_high": _out_of_range(FAR),
    "too_low": _out_of_range(-FAR),
}
