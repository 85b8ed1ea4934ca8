"""The forms in which a suite shows each kernel. They say which requirements make sense for it.

A record does not list which axes are free, or which operands may be constants. But what a suite
shows of a builtin in one type, each of its other kernels must get right too.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from opgrid.flatmodel.arrays import Feed
from opgrid.flatmodel.model import Model, Operator, Tensor
from opgrid.semantics.arithmetic.interval import NoMeaning
from opgrid.semantics.operators import RECORDS
from opgrid.semantics.records.builtin import Builtin, type_name
from opgrid.semantics.records.roles import Role
from .calls import KernelCall, Operands, Results, outputs_with
from .kinds import KernelKind

# Runtimes write these kernels by hand. For other types they instantiate the same code again.
_MAIN_TYPES = ("float32", "int8", "uint8", "int16", "int32", "bool")
_MAIN_WIDTHS = ("float32", "qint8", "qint16")  # of a builtin that only moves values


@dataclass
class BuiltinForms:
    seen: set[str] = field(default_factory=set)  # the situations that some kernel of it met
    sizes: dict[tuple[int, int], set[int]] = field(default_factory=lambda: defaultdict(set))
    options: set[str] = field(default_factory=set)  # those that its meaning reads

    def is_free(self, position: int, axis: int) -> bool:
        """Whether that axis of that operand, counted from the end, took several sizes."""
        return len(self.sizes.get((position, axis), set()) - {0}) > 1


@dataclass
class KernelForms:
    kind: KernelKind
    example: Operator
    of_builtin: BuiltinForms
    stands_alone: bool = False
    ranks: dict[int, int] = field(default_factory=dict)  # the highest, by operand
    seen: set[str] = field(default_factory=set)

    @property
    def record(self) -> Builtin:
        return RECORDS[self.kind.builtin]

    def operands(self, roles: Sequence[Role]) -> list[tuple[int, Tensor]]:
        """Return the operands of these roles that every use of the kernel has."""
        every = enumerate(self.example.inputs[: max(len(self.kind.operands), 1)])
        return [
            (position, tensor)
            for position, tensor in every
            if tensor
            and self.record.operand(position).role in roles
            and not (tensor.is_state or tensor.dtype == "resource")
        ]

    @property
    def data(self) -> tuple[int, Tensor] | None:
        return next(iter(self.operands([Role.DATA])), None)

    @property
    def takes_every_form(self) -> bool:
        """Whether it must meet every form, or only the requirements on values and on reading."""
        tensor = self.record.typed_tensor(self.example)
        if not (self.stands_alone and tensor):
            return False
        name, legal = type_name(tensor), self.record.types
        if self.record.moves and not legal.isdisjoint(_MAIN_WIDTHS):
            return name in _MAIN_WIDTHS
        is_main = tensor.dtype in _MAIN_TYPES or legal.isdisjoint(_MAIN_TYPES)
        # A builtin with very many kernels, one for each pair of types, has one loop for all.
        return is_main and (
            not self.record.keeps_values
            or (name in _MAIN_WIDTHS and self.example.outputs[0].dtype in _MAIN_TYPES)
        )

    @property
    def has_state(self) -> bool:
        return any(tensor and tensor.is_state for tensor in self.example.inputs)

    def name_of(self, position: int) -> str:
        role = self.record.operand(position).role
        return f"operand {position}" + f" ({role.name.lower()})" * (role is not Role.DATA)

    def note_sizes(self, operands: Operands) -> None:
        for position, x in enumerate(operands):
            if x is not None:
                self.ranks[position] = max(self.ranks.get(position, 0), x.ndim)
                for axis in range(-x.ndim, 0):
                    self.of_builtin.sizes[position, axis].add(x.shape[axis])


def options_read(operator: Operator, model: Model, feeds: Sequence[Feed]) -> set[str]:
    """Evaluate the model once, and note which of this operator's options its meaning asks for."""
    read: set[str] = set()

    class Watched:
        def __getattr__(self, name: str) -> Any:
            read.add(name)
            return getattr(operator.options, name)

    def watch(call: KernelCall) -> Results:
        return call.compute(replace(operator, options=Watched()), call.operands, True)

    if operator.options:
        with suppress(NoMeaning):
            outputs_with(watch, operator, model, feeds[:1])
    return read & vars(operator.options).keys() if operator.options else set()
