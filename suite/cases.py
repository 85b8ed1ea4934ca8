"""A case, as its line in a zip's index and as arrays in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

from pydantic import TypeAdapter

from opgrid.flatmodel.arrays import Feed
from opgrid.flatmodel.model import Model, Operator
from opgrid.flatmodel.signature import PLUMBING
from opgrid.semantics.operators import RECORDS
from .blame import Blame
from .expected import Expected
from .ids import CaseId
from .outcomes import KNOWN_BUG, UNEXPECTED, Outcome, Stage

# The parameter that numbers the cases which are cut from a model, and its values for the whole one:
# with each layer's output as an output too, and as it is.
LAYER, WHOLE, UNCHANGED = "layer", "all", "unchanged"
TENSOR = "tensor"  # a layer's parameter: the name of its first output in the user's model
DISPUTED_LAYERS = "disputed_layers"  # the whole's: those that the reference kernels get wrong


def layer_output(number: int) -> str:
    """Return the name under which a whole model's case gives a layer's output."""
    return f"opgrid_layer_{number}"


def is_layer_output(name: str) -> bool:
    return name.startswith("opgrid_layer_")


@dataclass(frozen=True, order=True)
class Kernel:
    """An operator as a runtime looks it up: name, version and the type of its data."""

    name: str
    version: int
    dtype: str

    @classmethod
    def of(cls, operator: Operator) -> "Kernel":
        record = RECORDS.get(operator.name)
        tensor = record.typed_tensor(operator) if record else next(iter(operator.inputs), None)
        return cls(operator.name, operator.version, tensor.dtype if tensor else "")


def kernels_of(model: Model) -> tuple[Kernel, ...]:
    return tuple(map(Kernel.of, model.operators()))


@lru_cache(maxsize=8192)
def tested_kernels(kernels: tuple[Kernel, ...]) -> frozenset[Kernel]:
    """Leave out QUANTIZE and DEQUANTIZE, unless there is nothing else."""
    return frozenset([kernel for kernel in kernels if kernel.name not in PLUMBING] or kernels)


@lru_cache(maxsize=8192)
def tested_builtins(kernels: tuple[Kernel, ...]) -> frozenset[str]:
    return frozenset(kernel.name for kernel in tested_kernels(kernels))


@dataclass(frozen=True)
class Stored:
    """Where a tensor lies in a case's `.tensors` file."""

    dtype: str
    shape: tuple[int, ...]
    offset: int
    size: int


@dataclass(frozen=True)
class StoredOutput:
    value: Stored
    bound: dict[str, Any] = field(default_factory=dict)
    tensorflow: Stored | None = None


@dataclass(frozen=True)
class StoredInvocation:
    inputs: dict[str, Stored]
    outputs: dict[str, StoredOutput]


INVOCATIONS = TypeAdapter(tuple[StoredInvocation, ...])


@dataclass(frozen=True)
class CaseInfo:
    """One line of `cases.jsonl`. docs/reference/zip-format.md describes the fields."""

    id: str
    outcome: Outcome
    params: dict[str, Any] = field(default_factory=dict)
    message: str = ""
    stage: Stage = Stage.NONE
    signal: str = ""
    log: str = ""
    blame: Blame = Blame.NOBODY
    known_bug: str = ""
    reference_bug: str = ""  # the rule for the reference kernels, if the converter is wrong too
    resembles: str = ""  # a known bug whose rule would explain it, but names other sets
    operators: tuple[Kernel, ...] = ()
    optimized: bool = False  # the reference kernels refuse it, and the optimized ones ran it
    by_accuracy: bool = False  # the reference kernels pass only by their declared accuracy
    must_refuse: bool = False  # it has no outputs, and the message says what is wrong with it
    rewritten: bool = False
    weak: bool = False
    checked: float | None = None  # the share of elements that a wrong value could fail
    stateful: bool = False
    signatures: tuple[str, ...] = ()  # of each invocation, unless all call `serving_default`
    label: str = ""
    grid: str = ""
    upstream_tolerance: bool = False
    measure: bool = False
    model: str = ""
    model_sha256: str = ""
    weights: tuple[tuple[int, str], ...] = ()  # members to put into `model`, each at its offset
    tensors: str = ""
    digest: str = ""
    # The JSON of `invocations`. It is most of a line and few need it, so it is parsed late.
    layout: bytes = field(default=b"", repr=False)

    def but(self, **fields: Any) -> "CaseInfo":
        """As `dataclasses.replace`, which is slow. The id and the operators must stay."""
        changed = object.__new__(CaseInfo)
        vars(changed).update(vars(self), **fields)
        return changed

    @property
    def invocations(self) -> tuple[StoredInvocation, ...]:
        """Raises ValueError if the index is damaged there."""
        return INVOCATIONS.validate_json(self.layout) if self.layout else ()

    @cached_property
    def case_id(self) -> CaseId:
        return CaseId.parse(self.id)

    @cached_property
    def builtins(self) -> frozenset[str]:
        """Those that it tests, which QUANTIZE and DEQUANTIZE are only if there is no other."""
        return tested_builtins(self.operators)

    @cached_property
    def lone_builtin(self) -> str:
        """The model's builtin, if it has just one operator beside QUANTIZE and DEQUANTIZE."""
        names = [kernel.name for kernel in self.operators if kernel.name in self.builtins]
        return names[0] if len(names) == 1 else ""

    @property
    def has_bounds(self) -> bool:
        """False for upstream's zips and op files, which are judged by upstream's tolerance."""
        return bool(self.layout) and not self.upstream_tolerance

    @property
    def layer(self) -> int | None:
        number = self.params.get(LAYER)
        return number if self.measure and type(number) is int else None

    @property
    def is_extracted(self) -> bool:
        """Whether it is a user's own model, or a part of one."""
        return self.measure and LAYER in self.params

    @property
    def shipped(self) -> bool:
        return bool(self.model)

    @property
    def unexpected(self) -> bool:
        return self.outcome.failed and not self.known_bug

    @property
    def standing(self) -> str:
        """As that of a result."""
        return (KNOWN_BUG if self.known_bug else UNEXPECTED) if self.outcome.failed else ""


@dataclass(frozen=True, eq=False)
class Invocation:
    inputs: Feed
    outputs: dict[str, Expected]


@dataclass(frozen=True, eq=False)
class Case:
    """A model and the invocations to make, in order, on one fresh load of it."""

    info: CaseInfo
    model: bytes
    invocations: tuple[Invocation, ...]

    @property
    def id(self) -> str:
        return self.info.id

    @property
    def params(self) -> dict[str, Any]:
        return self.info.params

    def accepts(self, outputs: Sequence[Feed]) -> bool:
        """Whether these outputs of each invocation are right."""
        pairs = zip(outputs, self.invocations, strict=True)
        return all(e.accepts(got[name]) for got, each in pairs for name, e in each.outputs.items())
