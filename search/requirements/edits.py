"""Read and change one operand of a candidate."""

import math
from dataclasses import replace
from typing import Any

from opgrid.flatmodel.arrays import Shape
from opgrid.generators.direct.witness import Witness
from opgrid.semantics.operators import RECORDS
from opgrid.semantics.requirements.kinds import PLACES


def value_operands(witness: Witness) -> list[int]:
    record = RECORDS[witness.builtin]
    return [i for i, t in enumerate(witness.operands) if t and record.operand(i).role not in PLACES]


def with_operand(witness: Witness, position: int, **changes: Any) -> Witness:
    operands = list(witness.operands)
    tensor = operands[position]
    assert tensor
    if (
        "shape" in changes
        and "values" not in changes
        and math.prod(changes["shape"]) != math.prod(tensor.shape)
    ):
        changes["values"] = tuple(v for v in tensor.values if isinstance(v, str))
    operands[position] = replace(tensor, **changes)
    return replace(witness, operands=tuple(operands))


def shape_of(witness: Witness, position: int) -> Shape:
    tensor = witness.operands[position]
    return tensor.shape if tensor else ()
