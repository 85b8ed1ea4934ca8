"""A declaration of accuracy: what a runtime loses on purpose. See docs/guides/accuracy.md."""

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from opgrid.base.errors import unknown
from opgrid.flatmodel.model import Operator
from opgrid.semantics.operators import RECORDS
from opgrid.semantics.records.losses import Loss
from .declaration import Condition, Types, listed, meets
from .facts import facts_of
from .reading import from_attribute, from_file

ACCURACY_VERSION = 1
_SHIPPED = Path(__file__).with_name("accuracies")
_Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]


def _operators(value: Any) -> list[str]:
    by_capitals = {name.upper(): name for name in RECORDS}
    for name in map(str, listed(value)):
        if name.upper() not in by_capitals:
            raise ValueError(unknown("operator", name, RECORDS))
    return [by_capitals[str(name).upper()] for name in listed(value)]


def _shipped_name(name: Any) -> Any:
    if name is not None and name not in shipped_names():
        raise ValueError(unknown("declaration", str(name), shipped_names()))
    return name


class DeclaredLoss(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    operators: Annotated[list[str], BeforeValidator(_operators), Field(min_length=1)]
    types: Annotated[Types, Field(min_length=1)]
    when: Condition | None = None
    ulps: _Amount = 0
    steps: _Amount = 0
    relative: _Amount = 0
    absolute: _Amount = 0
    of: Literal["result", "operands"] = "result"
    times_depth: bool = False
    table: Annotated[int, Field(ge=0, le=1 << 16)] = 0
    ratio_bits: Annotated[int, Field(ge=0, le=32)] = 0
    reason: str = ""

    @model_validator(mode="after")
    def _states_a_loss(self) -> Self:
        amounts = self.ulps, self.steps, self.relative, self.absolute, self.table, self.ratio_bits
        if not any(amounts):
            raise ValueError("state the loss, with 'ulps', 'steps', 'relative' or 'absolute'")
        return self

    def at(self, operator: Operator) -> Loss | None:
        if operator.name not in self.operators:
            return None
        facts = facts_of(operator)
        if facts["type"] not in self.types or not meets(facts, self.when or {}):
            return None
        times = facts.get("depth", 1) if self.times_depth else 1
        return Loss(
            ulps=times * self.ulps,
            steps=times * self.steps,
            relative=times * self.relative,
            absolute=times * self.absolute,
            of_operands=self.of == "operands",
            table=self.table,
            ratio_bits=self.ratio_bits,
        )


class Accuracy(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    version: Annotated[int, Field(ge=1)] = ACCURACY_VERSION
    extends: Annotated[str | None, BeforeValidator(_shipped_name)] = None
    losses: Annotated[list[DeclaredLoss], BeforeValidator(lambda given: given or [])] = []

    @property
    def every_loss(self) -> list[DeclaredLoss]:
        return [
            *(shipped_accuracy([self.extends]).every_loss if self.extends else ()),
            *self.losses,
        ]

    def at(self, operator: Operator) -> Sequence[Loss]:
        return [loss for declared in self.every_loss if (loss := declared.at(operator))]

    def touches(self, names: Iterable[str]) -> bool:
        """Whether any of these operators may have a loss. It spares reading the model."""
        return not {name for each in self.every_loss for name in each.operators}.isdisjoint(names)

    def plus(self, other: "Accuracy") -> "Accuracy":
        own = self.every_loss
        return Accuracy(losses=[*own, *(each for each in other.every_loss if each not in own)])


def shipped_names() -> list[str]:
    return sorted(path.stem for path in _SHIPPED.glob("*.yaml"))


def shipped_accuracy(names: Iterable[str]) -> Accuracy:
    """Return the declaration of the first of these back ends that has one, or an empty one."""
    return next(filter(None, map(_shipped, names)), Accuracy())


@functools.cache
def _shipped(name: str) -> Accuracy | None:
    return read_accuracy(_SHIPPED / f"{name}.yaml") if name in shipped_names() else None


def read_accuracy(path: Path) -> Accuracy:
    """The name of a shipped declaration will do for a path."""
    if str(path) in shipped_names() and not path.is_file():
        return shipped_accuracy([str(path)])
    return from_file(Accuracy, path, ACCURACY_VERSION, "a list under 'losses:'")


def declared_accuracy(backend: str, text: str) -> Accuracy | None:
    return from_attribute(Accuracy, text, ACCURACY_VERSION, f"`accuracy` of {backend}")
