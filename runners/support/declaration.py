"""A declaration of support, from a YAML file or a back end's own `supports`."""

import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from opgrid.base.errors import unknown
from opgrid.flatmodel.arrays import all_finite
from opgrid.flatmodel.model import BUILTINS, TYPE_NAMES, Model, read_model
from opgrid.semantics.evaluation.evaluate import NoMeaning, evaluate_tensors
from opgrid.suite.cases import Case
from .facts import Facts, fact_names, facts_of
from .reading import from_attribute, from_file
from .wording import fact_in_words

SUPPORT_VERSION = 1
OUTSIDE = "outside the declared support"  # starts the message of a case that is skipped for that
_TYPES = [*TYPE_NAMES.values(), "none"]
_TEST = re.compile(r"(!=|>|<)?\s*(.*)", re.DOTALL)


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _types(value: Any) -> list[str]:
    names = [str(each).lower() for each in listed(value)]
    for name in names:
        if name not in _TYPES:
            raise ValueError(unknown("type", name, _TYPES))
    return names


def _condition(value: Any) -> Any:
    for name, test in value.items() if isinstance(value, dict) else ():
        if name not in fact_names():
            raise ValueError(unknown("fact", str(name), fact_names()))
        relation, operand = _parsed(test)
        if relation in ("<", ">") and isinstance(operand, str):
            raise ValueError(f"{name}: {relation} needs a number, not {operand!r}")
    return value


def _operators(value: Any) -> Any:
    """A list of names will do. A builtin's name may be in any case, and a custom op's is exact."""
    named = dict.fromkeys(map(str, value)) if isinstance(value, list) else value
    if not isinstance(named, dict):
        return value
    operators = {}
    for name, entries in ((str(key), entries) for key, entries in named.items()):
        if name.upper() in BUILTINS.values():
            name = name.upper()
        elif name.isupper():
            raise ValueError(unknown("builtin", name, BUILTINS.values()))
        operators[name] = listed({} if entries is None else entries)
    return operators


Types = Annotated[list[str], BeforeValidator(_types)]
Condition = Annotated[
    dict[str, bool | int | float | str], BeforeValidator(_condition), Field(min_length=1)
]


class Limits(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, populate_by_name=True)

    types: Types | None = None
    max_rank: Annotated[int, Field(ge=0)] | None = None
    static_shapes: bool = False
    exceptions: Annotated[list[Condition], BeforeValidator(listed)] = Field(
        default=[], alias="except"
    )

    def excludes(self, facts: Facts) -> str:
        """Return the limit that an operator is past, or ""."""
        if self.types is not None and facts["type"] not in self.types:
            return f"the type {facts['type']}"
        if self.max_rank is not None and facts["rank"] > self.max_rank:
            return f"rank {facts['rank']}"
        if self.static_shapes and facts["dynamic"]:
            return "a dynamic shape"
        if self.static_shapes and facts["runtime_sizes"]:
            return "an axis or a size that is given at run time"
        return next((spelled(each) for each in self.exceptions if meets(facts, each)), "")


class Support(Limits):
    """Its own limits hold for every operator, beside those of the operator's entries."""

    version: Annotated[int, Field(ge=1)] = SUPPORT_VERSION
    port_types: Types | None = None
    operators: Annotated[dict[str, list[Limits]], BeforeValidator(_operators)] | None = None
    nonfinite: bool = True  # whether it has NaN and infinity

    @property
    def promises_operators(self) -> bool:
        """To say only that it has no NaN or infinity is no claim to take every operator."""
        return self.model_fields_set - {"version"} != {"nonfinite"}

    def excludes_case(self, case: Case) -> str:
        """Return why a case is outside, or ""."""
        model = read_model(case.model)
        if case.info.must_refuse:  # it breaks the limits on purpose, so only its operator counts
            names = (op.name for op in model.operators() if self.operators is not None)
            return next((name for name in names if name not in (self.operators or ())), "")
        if not self.nonfinite and _meets_nonfinite_values(case, model):
            return "NaN or infinity"
        return self.excludes_model(model)

    def excludes_model(self, model: Model) -> str:
        """Return why a model is outside, or ""."""
        for port in (*model.inputs.values(), *model.outputs.values()):
            if self.port_types is not None and port.dtype not in self.port_types:
                return f"an input or output of the type {port.dtype}"
        reasons = (self.excludes_operator(op.name, facts_of(op)) for op in model.operators())
        return next(filter(None, reasons), "")

    def excludes_operator(self, name: str, facts: Facts) -> str:
        entries = [Limits()] if self.operators is None else self.operators.get(name)
        if not entries:
            return name
        of_its_type = [each for each in entries if facts["type"] in (each.types or _TYPES)]
        reasons = [each.excludes(facts) for each in of_its_type or entries]
        reason = self.excludes(facts) or (reasons[0] if all(reasons) else "")
        return reason and f"{name} with {reason}"


def _meets_nonfinite_values(case: Case, model: Model) -> bool:
    """Whether an input, a constant or the ideal value of any tensor is NaN or infinite."""
    feeds = [each.inputs for each in case.invocations]
    constants = ({"": t.constant} for t in model.tensors() if t.constant is not None)
    wanted = ({name: e.right for name, e in each.outputs.items()} for each in case.invocations)
    if not all_finite(chain(feeds, constants, wanted)):
        return True
    if len(case.info.operators) < 2 or case.info.checked is None:
        return False
    with suppress(NoMeaning):
        tensors = evaluate_tensors(model, feeds, "rounded")
        return not all_finite({"": x.ideal} for each in tensors for x in each.values())
    return False


def meets(facts: Facts, condition: Mapping[str, Any]) -> bool:
    def holds(name: str, test: Any) -> bool:
        (relation, operand), value = _parsed(test), facts.get(name)
        if relation in ("<", ">"):
            is_number = isinstance(value, int | float)
            return is_number and bool(value < operand if relation == "<" else value > operand)
        return value is not None and (_comparable(value) == operand) == (relation == "=")

    return all(holds(name, test) for name, test in condition.items())


def spelled(condition: Mapping[str, Any]) -> str:
    """Return words that can follow "with"."""
    return " and ".join(
        fact_in_words(name, test if isinstance(test, bool) else _split(test))
        for name, test in condition.items()
    )


def _split(test: Any) -> tuple[str, str]:
    relation, operand = _TEST.findall(str(test).strip())[0]
    return relation or "=", operand


def _parsed(test: Any) -> tuple[str, Any]:
    relation, operand = _split(test)
    return relation, _comparable(operand)


def _comparable(value: Any) -> float | str:
    try:
        return float(str(value))
    except ValueError:
        return str(value).lower()


def read_support(path: Path) -> Support:
    return from_file(Support, path, SUPPORT_VERSION, "entries under 'operators:'")


def declared_support(backend: str, text: str) -> Support | None:
    return from_attribute(Support, text, SUPPORT_VERSION, f"`supports` of {backend}")


def support_text(support: Support) -> str:
    content = support.model_dump(by_alias=True, exclude_defaults=True)
    ordered = {"version": SUPPORT_VERSION} | content
    return yaml.safe_dump(ordered, sort_keys=False, default_flow_style=None, width=100)
