"""Valid values for an operator's operand: a range, or the exact values that shapes imply."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from opgrid.flatmodel.model import Graph, Operator, Tensor
from opgrid.generators.declare.values import Domain
from opgrid.semantics.operators import RECORDS
from opgrid.semantics.records.roles import Indices

Demand = Domain | Sequence[int]  # values are repeated or cut to fill the operand

POSITIVE = Domain(typical=(0.25, 2))
# These builtins have no record that could say which operand should be positive.
_POSITIVE_WITHOUT_RECORD = {
    "STABLEHLO_LOG": 0,
    "STABLEHLO_RSQRT": 0,
    "STABLEHLO_POWER": 0,
    "STABLEHLO_DIVIDE": 1,
    "STABLEHLO_REMAINDER": 1,
}


def demand_on(tensor: Tensor, graph: Graph) -> Demand | None:
    """Return what the first operator that constrains this tensor requires of its values."""
    pending, seen = [tensor], {tensor}
    for each in pending:
        for op in graph.operators:
            for position in (i for i, operand in enumerate(op.inputs) if operand is each):
                with suppress(IndexError, ValueError, ZeroDivisionError):  # shapes may be unset
                    if (demand := _demand(op, position)) is not None:
                        return demand
                if position == 0 and op.name in RECORDS and RECORDS[op.name].keeps_values:
                    pending += set(op.outputs) - seen  # their readers' demands apply to it
                    seen.update(op.outputs)
    return None


def _demand(op: Operator, position: int) -> Demand | None:
    if op.name not in RECORDS:
        return POSITIVE if _POSITIVE_WITHOUT_RECORD.get(op.name) == position else None
    operand = RECORDS[op.name].operand(position)
    if operand.fitting is None:
        return POSITIVE if operand.positive else None
    values = operand.fitting(op)
    return _drawn(values) if isinstance(values, Indices) else values


def _drawn(indices: Indices) -> Domain:
    if np.min(indices.sizes) < 1:
        raise ValueError("no index fits")
    return Domain(draw=lambda rng, shape: rng.integers(0, indices.sizes, shape))
