"""Ask the records about an operator by its name, which need not have a record."""

import numpy as np

from opgrid.flatmodel.model import Lattice, Operator
from .operators import RECORDS
from .records.roles import Role


def required_lattice(name: str, data: Lattice) -> Lattice | None:
    """Return the lattice that the output must have for such data, or None if it is free."""
    if name in RECORDS and (fixed := RECORDS[name].fixed_lattices.get(data.dtype)):
        scale, zero_point = fixed
        return Lattice(data.dtype, np.array(scale), np.array(float(zero_point)))
    return data if keeps_lattice(name) else None


def keeps_lattice(name: str) -> bool:
    return name in RECORDS and (RECORDS[name].keeps_lattice or RECORDS[name].moves)


def channel_axis(name: str) -> int | None:
    """Return the axis of a layer's weights, its operand 1, that has a scale for each output."""
    return RECORDS[name].operand(1).channel_axis if name in RECORDS else None


def takes_condition(name: str) -> bool:
    """Whether its first operand only chooses among its other operands, or its subgraphs."""
    return name in RECORDS and RECORDS[name].operand(0).role is Role.CONDITION


def is_random(name: str) -> bool:
    return name in RECORDS and RECORDS[name].random


def is_elementwise(operator: Operator) -> bool:
    """With a scale for each channel, a result would depend on its place too."""
    record = None if operator.custom else RECORDS.get(operator.name)
    lattices = (t.lattice for t in (*operator.inputs, *operator.outputs) if t and t.lattice)
    by_record = record and (record.elementwise or record.broadcasts)
    return bool(by_record) and not any(each.scale.ndim for each in lattices)


def unpacks(name: str) -> bool:
    return name in RECORDS and RECORDS[name].unpacks


def has_runtime_sizes(operator: Operator) -> bool:
    """Whether an axis or a size is no constant, so that no compiler knows the output's shape."""
    record, roles = RECORDS.get(operator.name), (Role.SHAPE, Role.AXIS)
    tensors = (t for role in roles for t in record.tensors(operator, role)) if record else ()
    return any(tensor.constant is None for tensor in tensors)
