"""Tell kernels apart: runtimes have separate code for each combination of types."""

from dataclasses import dataclass

from opgrid.flatmodel.arrays import DTYPES
from opgrid.flatmodel.model import Operator, Tensor
from opgrid.semantics.operators import RECORDS
from opgrid.semantics.records.builtin import type_name
from opgrid.semantics.records.roles import Role

VALUES = (Role.DATA, Role.WEIGHTS, Role.BIAS, Role.CONDITION)
PLACES = (Role.INDEX, Role.SHAPE, Role.AXIS)
_ABSENT, _ANY = "none", "any type"
# These options choose an old kernel, whose operands are not those that the record describes.
_OTHER_LAYOUTS = ("weightsFormat", "kernelType")


@dataclass(frozen=True, order=True)
class KernelKind:
    """A builtin with the types of its tensors, their kind of scales, and broadcast or not."""

    builtin: str
    operands: tuple[str, ...]
    results: tuple[str, ...]
    broadcasts: bool = False

    @classmethod
    def of(cls, operator: Operator) -> "KernelKind":
        if _calls_subgraphs(operator):  # what it does with each operand is up to them
            return cls(operator.name, (_ANY,), (_ANY,) * bool(operator.outputs))
        record = RECORDS[operator.name]
        names = [_spelled(t, record.operand(i).role) for i, t in enumerate(operator.inputs)]
        # Absent operands at the end, and the third and later of a list, make no other kernel.
        while names and (names[-1] == _ABSENT or _repeats(names, len(record.operands))):
            names.pop()
        results = dict.fromkeys(_spelled(tensor, Role.DATA) for tensor in operator.outputs)
        shapes = {tensor.shape for tensor in operator.inputs if tensor}
        return cls(
            operator.name, tuple(names), tuple(results), record.broadcasts and len(shapes) > 1
        )

    def __str__(self) -> str:
        text = f"{self.builtin} of {', '.join(self.operands) or 'nothing'}"
        if self.results and self.results != self.operands[:1]:
            text += f" to {', '.join(self.results)}"
        return text + ", broadcasting" * self.broadcasts


def _repeats(names: list[str], named_operands: int) -> bool:
    return len(names) > max(named_operands, 2) and names[-1] == names[-2]


def _spelled(tensor: Tensor | None, role: Role) -> str:
    if tensor is None:
        return _ABSENT
    if role in PLACES:  # their types are situations of one kernel
        return role.name.lower()
    if role is Role.BIAS:  # its scales follow from the others
        return tensor.dtype
    name, lattice = "sparse " * bool(tensor.sparse) + type_name(tensor), tensor.lattice
    if lattice and lattice.block:
        return f"{name} by block"
    return f"{name} by channel" if lattice and lattice.scale.size > 1 else name


def stands_alone(operator: Operator) -> bool:
    """Whether a model of this one operator, with values that are written down, can test it."""
    if operator.custom or RECORDS[operator.name].random or not operator.inputs:
        return False
    options = vars(operator.options) if operator.options else {}
    if _calls_subgraphs(operator) or options.get("quantSpec") is not None:
        return False
    if any(map(options.get, _OTHER_LAYOUTS)):
        return False
    ports = [t for t in (*operator.inputs, *operator.outputs) if t and t.constant is None]
    plain = not any(t and (t.sparse or t.opaque) for t in operator.inputs)
    return plain and bool(operator.outputs) and all(tensor.dtype in DTYPES for tensor in ports)


def _calls_subgraphs(operator: Operator) -> bool:
    names = vars(operator.options) if operator.options else ()
    return any("subgraph" in name.lower() for name in names)
