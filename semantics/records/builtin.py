"""The record of one builtin: what it means, how far a kernel may be off, and where it is legal.

A meaning is a function `(op, *operands) -> Interval`, or a sequence of them for several outputs.
Its docstring is the definition. A last paragraph that starts with "Budget:" says how far a kernel
may be off, and why. Without one, the result is exact or only rounds once.

- Operands come in the model's order, as real values if they are quantized. An omitted one is None,
  and trailing ones may be missing, so give optional operands a default.
- The result is in real values too. `evaluate` applies the fused activation, rounds to the output's
  lattice and saturates, or casts to the output's integer type.
- A float kernel's error is part of the meaning: `rounded`, `widened`, or the steps `+ - * /`. It
  counts for quantized kernels too, which may compute in float32.
- An integer kernel's error before its last rounding is the record's `slack`, in output steps. If it
  depends on the values, widen the result by a multiple of `op.step` instead.
- Raise `NoMeaning` for an option that the meaning does not cover.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, Protocol, TypeVar

import numpy as np
from flatbuffers import flexbuffers

from opgrid.flatmodel.arrays import Array, Shape
from opgrid.flatmodel.model import Lattice, Model, Operator, Tensor
from opgrid.semantics.arithmetic.activations import CLAMPS, FUSED
from opgrid.semantics.arithmetic.interval import Amount, Interval, NoMeaning, Precision
from .losses import Loss
from .roles import DATA, Operand, Role

# Sets of tensor types. A quantized type has a "q" before its name, as `type_name` gives it.
Types = frozenset[str]


def types(names: str) -> Types:
    return frozenset(names.split())


FLOAT, FLOAT16, BFLOAT16, FLOAT64 = map(types, ("float32", "float16", "bfloat16", "float64"))
INT8, INT16, INT32, INT64 = map(types, ("int8", "int16", "int32", "int64"))
UINT8, UINT16, UINT32, UINT64 = map(types, ("uint8", "uint16", "uint32", "uint64"))
QINT4, QINT8, QUINT8, QINT16 = map(types, ("qint4", "qint8", "quint8", "qint16"))
BOOL, STRING, COMPLEX = types("bool"), types("string"), types("complex64 complex128")
COMPLEX64 = types("complex64")
FLOAT8, INT4, INT2, UINT4 = map(types, ("float8_e4m3fn float8_e5m2", "int4", "int2", "uint4"))
QINT2, QUINT4, QINT32 = types("qint2"), types("quint4"), types("qint32")
# For an operator that only moves or picks integers, a scale changes nothing.
ANY_INT8, ANY_UINT8, ANY_INT16 = INT8 | QINT8, UINT8 | QUINT8, INT16 | QINT16
HALVES = FLOAT16 | BFLOAT16
INDEX = INT32 | INT64
SIGNED = INT8 | INT16 | INDEX
INTEGER = SIGNED | UINT8 | UINT16 | UINT32 | UINT64
QUANTIZED = QINT8 | QUINT8 | QINT16
NUMBER = FLOAT | HALVES | FLOAT64 | INTEGER | QUANTIZED
ANY = NUMBER | QINT4 | BOOL | STRING | COMPLEX
# What a kernel takes that copies elements of 1, 2, 4 or 8 bytes, whatever they stand for.
UP_TO_8_BYTES = NUMBER | BOOL | COMPLEX64

# Double rounding first rounds to a half step or finer, which moves a value by up to a quarter step.
DOUBLE_ROUNDING = 0.25
# The spec leaves open where a kernel splits its shift. It must keep two bits below the step.
GUARD_BITS_ROUNDING = 0.125


def type_name(tensor: Tensor) -> str:
    return f"q{tensor.dtype}" if tensor.lattice else tensor.dtype


@dataclass(frozen=True)
class Addition:
    """What a version added, unless that is a type. `additions.py` has the usual ones."""

    text: str
    used_by: Callable[[Operator], object]

    def __and__(self, other: "Addition") -> "Addition":
        text = f"{self.text} with {other.text}"
        return Addition(text, lambda op: self.used_by(op) and other.used_by(op))

    def __or__(self, other: "Addition") -> "Addition":
        text = f"{self.text}, or {other.text}"
        return Addition(text, lambda op: self.used_by(op) or other.used_by(op))


class Machine(Protocol):
    """What outlasts one operator: the subgraphs, and the state of one loaded model."""

    model: Model
    resources: dict[Any, Any]  # variables and hash tables; replace a value, never change it

    def call(self, subgraph: int, operands: Sequence[Interval]) -> list[Interval]:
        """Run a subgraph."""

    def call_fused(self, subgraph: int, operands: Sequence[Interval]) -> list[Interval]:
        """Run a subgraph whose inner quantized tensors may be neither rounded nor saturated."""

    def assign(self, tensor: Tensor, value: Interval) -> None:
        """Give a variable tensor its value for the next invocation, rounded to its lattice."""

    def requantized(self, x: Interval, lattice: Lattice, slack: Amount) -> Interval:
        """Round a value to a lattice and saturate it, as between the steps of one operator."""

    def next_seed(self) -> int:
        """Return another number at each call, so that no two random samples are the same."""

    def size(self, x: Interval, what: str) -> Array:
        """Return the size that was computed from real values. Raise NoMeaning if it is open."""


@dataclass(frozen=True, eq=False, slots=True)
class Node:
    """An operator as its meaning sees it."""

    operator: Operator
    precision: Precision  # of its float arithmetic; the operands carry it too
    machine: Machine
    losses: Sequence[Loss] = ()  # what the runtime under test declares for it

    @property
    def options(self) -> Any:
        return self.operator.options

    def option(self, name: str, default: Any = 0) -> Any:
        """A model may leave the whole table of options out."""
        return getattr(self.operator.options, name, default)

    @property
    def custom_options(self) -> dict[str, Any]:
        """Those of a custom op, which stores them as a FlexBuffer."""
        stored = self.operator.custom_options
        return dict(flexbuffers.Loads(stored)) if stored else {}

    def input(self, position: int) -> Tensor:
        inputs = self.operator.inputs
        if position >= len(inputs) or (tensor := inputs[position]) is None:
            raise NoMeaning(f"it lacks operand {position}")
        return tensor

    @property
    def repeats_operand(self) -> bool:
        """Whether both operands are one tensor, so that their errors are one and the same."""
        return self.input(0) is self.input(1)

    @property
    def output(self) -> Tensor:
        return self.operator.outputs[0]

    @property
    def step(self) -> float:
        """The scale of the output, or 0 if that is not quantized."""
        return float(self.output.lattice.scale.max()) if self.output.lattice else 0.0

    def input_step(self, position: int) -> float:
        lattice = self.input(position).lattice
        return float(lattice.scale.max()) if lattice else 0.0

    def exact(self, values: Any) -> Interval:
        return Interval.exact(values, self.precision)


Versions = Mapping[int, Types | Addition]
Meaning = Callable[..., Interval | Sequence[Interval]]
Slack = float | Callable[[Node], Amount]


# The scale and zero point that the quantization spec fixes for an output, by its type.
FixedLattices = Mapping[str, tuple[float, int]]
ZERO_TO_ONE: FixedLattices = {"int8": (2**-8, -128), "uint8": (2**-8, 0), "int16": (2**-15, 0)}
MINUS_ONE_TO_ONE: FixedLattices = {"int8": (2**-7, 0), "uint8": (2**-7, 128), "int16": (2**-15, 0)}


@dataclass(frozen=True)
class Accumulation:
    """How an 8-bit kernel gets one exact integer for each output, which it then rescales once.

    `products(options, *shapes, data, weights)` takes steps from the zero points. Without it, the
    integer is the one operand itself.
    """

    products: Callable[..., Array] | None = None
    activation: int = 0  # the schema's code of the fused activation that the builtin amounts to
    negative_slope: str = ""  # the option by which negative integers are multiplied too


class Overflow(Enum):
    """Which outputs are open once an operand has overflowed float16."""

    FOLLOWS_INTERVALS = auto()  # none but those that the meaning's own intervals leave open
    SPOILS_ITS_ELEMENT = auto()
    OF_WEIGHTS_SPOILS_ALL = auto()  # a kernel may multiply them by the zeros of its padding
    SPOILS_ALL = auto()  # a kernel may multiply any operand by zeros that it inserted


_BUDGET = "\n\nBudget:"


@dataclass(frozen=True, kw_only=True)
class Builtin:
    """All that opgrid knows of one builtin. No other code keeps a list of builtins' names."""

    name: str

    # Definition: what it computes.
    meaning: Meaning
    operands: Sequence[Operand] = ()  # in the model's order; any further ones are data
    moves: bool = False  # it only copies values, so it neither rounds nor flushes them
    keeps_values: bool = False  # it gives its first operand another shape or type, and no more
    unpacks: bool = False  # applied to a constant, it is only a way to store weights
    reads_bits: bool = False  # its result depends on how a value is stored
    random: bool = False  # each invocation gives other values
    own_activation: bool = False  # its activation option acts inside it, and not on its result
    neutral: float | None = None  # of one that picks an operand: the value that always loses
    accumulation: Accumulation | None = None
    elementwise: bool = False  # each result follows from the operands' elements in its place
    broadcasts: bool = False  # likewise, once its operands are broadcast against each other
    reads_values: bool = True  # False if only its data's shape counts
    terms: Callable[[Operator], int] | None = None  # of its sums, if it has no weights
    # The options that only repeat what the operands' shapes say, by their names in snake case.
    redundant_options: Callable[[Sequence[Shape]], Mapping[str, int]] | None = None

    # Legality: which models may hold it. Each of `operands` has limits of its own too.
    types: Types  # those that the operand `typed_by` may have
    versions: Versions  # what each version added
    typed_by: int | None = 0  # the operand whose type names the kernel; None for the first output
    ranks: Mapping[int, int] = field(default_factory=dict)  # of the operands at these positions
    keeps_lattice: bool = False  # its output has its data's lattice; `moves` implies it
    rescales: Types = frozenset()  # the types for which the output's lattice is free even so
    fuses_none: bool = False  # its options have a fused activation, but only NONE is legal
    fuses_any: Addition | None = None  # when its fused activation need not be a clamp
    fixed_lattices: FixedLattices = field(default_factory=dict)

    # Budget: how far a kernel may be off, beside the float error that the meaning adds itself.
    slack: Slack = DOUBLE_ROUNDING  # in steps of a quantized output, on top of its rounding
    overflow: Overflow = Overflow.FOLLOWS_INTERVALS

    @property
    def description(self) -> str:
        return self.meaning.__doc__ or ""

    @property
    def definition(self) -> str:
        return inspect.cleandoc(self.description).partition(_BUDGET)[0]

    @property
    def budget(self) -> str:
        """The docstring's words on a kernel's error, or "" if it is exact or only rounds once."""
        return inspect.cleandoc(self.description).partition(_BUDGET)[2].strip()

    def must_keep_lattice(self, type_name: str) -> bool:
        return (self.keeps_lattice or self.moves) and type_name not in self.rescales

    def may_fuse(self, operator: Operator, activation: int) -> bool:
        if self.fuses_none:
            return bool(activation == FUSED.NONE)
        if activation == FUSED.NONE or activation in CLAMPS or self.own_activation:
            return True
        return bool(self.fuses_any and self.fuses_any.used_by(operator))

    def operand(self, position: int) -> Operand:
        return self.operands[position] if position < len(self.operands) else DATA

    def tensors(self, operator: Operator, role: Role) -> list[Tensor]:
        """An operator's operands of one role, without those that it omits."""
        return [t for i, t in enumerate(operator.inputs) if t and self.operand(i).role is role]

    def typed_tensor(self, operator: Operator) -> Tensor | None:
        """The tensor whose type names this operator's kernel."""
        tensors = operator.outputs if self.typed_by is None else operator.inputs[self.typed_by :]
        return tensors[0] if tensors else None

    def versions_used(self, operator: Operator) -> list[int]:
        """The versions whose additions an operator uses, or else the first. It needs the last."""
        tensor = self.typed_tensor(operator)
        name = type_name(tensor) if tensor else ""
        first, *later = self.versions
        used = [
            version
            for version in later
            if (added := self.versions[version])
            and (added.used_by(operator) if isinstance(added, Addition) else name in added)
        ]
        return used or [first]


RECORDS: dict[str, Builtin] = {}  # filled by importing `opgrid.semantics.operators`

_M = TypeVar("_M", bound=Meaning)


def builtin(
    name: str,
    *,
    types: Types,
    versions: Versions | None = None,
    first_version: int = 1,
    **facts: Any,
) -> Callable[[_M], _M]:
    """Record a function as a builtin's meaning. Stack it for builtins that mean the same.

    `versions` lists those after the first. That one has the types that no later one added.
    `facts` are the other fields of `Builtin`.
    """
    later = dict(versions or {})
    added = (each for each in later.values() if not isinstance(each, Addition))
    every: dict[int, Types | Addition] = {first_version: types.difference(*added), **later}

    def record(meaning: _M) -> _M:
        RECORDS[name] = Builtin(name=name, meaning=meaning, types=types, versions=every, **facts)
        return meaning

    return record


def double_rounding(multiplier: Amount) -> Amount:
    """The slack of rescaling an exact integer by this factor, in output steps.

    The usual first rounding is to the power of two just above the factor, which for a factor
    between a quarter and a half keeps only one bit below the step.
    """
    return np.where(np.frexp(multiplier)[1] == -1, DOUBLE_ROUNDING, GUARD_BITS_ROUNDING)
