"""The traits of a case that a condition may test: its id, its parameters and its operator."""

import functools
import marshal
import math
from collections.abc import Container, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from opgrid.flatmodel.arrays import Shape
from opgrid.flatmodel.model import Model, Operator
from opgrid.runners.support.facts import facts_of
from opgrid.semantics.operators import RECORDS
from opgrid.semantics.records.roles import Role
from opgrid.suite.cases import CaseInfo, Kernel
from opgrid.suite.ids import spell_loosely
from opgrid.suite.modes import Mode

_MODE_FAMILIES = {
    "int8": [mode for mode in Mode if mode.activations == "int8"],
    "an integer mode": [mode for mode in Mode if mode.is_integer],
}
_BOTH_WAYS = {
    "stride": ("stride_h", "stride_w"),
    "dilation": ("dilation_h_factor", "dilation_w_factor"),
    "filter_size": ("filter_height", "filter_width"),
}


class Feature(NamedTuple):  # hashed for each fact of each case
    kind: Literal["mode", "family", "values", "param", "operator", "trait"]
    name: str
    aspect: str = "value"


OUTPUT_SIZE = Feature("trait", "output_shape", "size")

Fact = tuple[Feature, Any]
Traits = dict[str, list[frozenset[Fact]]]  # by builtin, the facts of each of a model's operators


def case_facts(info: CaseInfo, params: Container[str]) -> Iterator[Fact]:
    """Yield what a case's info says. Only the parameters that are named count."""
    yield from _id_facts(info.case_id.mode, info.case_id.values, info.operators)
    for name, value in info.params.items():
        if name in params:
            yield from _parameter_facts(name, marshal.dumps(value))  # a key that is quick to make


def traits_of(model: Model, info: CaseInfo) -> Traits:
    """A dynamic output counts at the largest shape that the case's invocations give it."""
    shapes = [o.value.shape for each in info.invocations for o in each.outputs.values()]
    largest = max(shapes, key=math.prod, default=None)
    traits: Traits = {}
    for operator in model.operators():
        alone = info.builtins == {operator.name}
        facts = _operator_facts(operator, largest if alone else None)
        traits.setdefault(operator.name, []).append(frozenset(facts))
    return traits


@functools.lru_cache(maxsize=4096)
def _id_facts(mode: Mode, values: str, kernels: Sequence[Kernel]) -> list[Fact]:
    facts: list[Fact] = [(Feature("mode", "mode"), mode), (Feature("values", "values"), values)]
    facts += [(Feature("family", name), mode in modes) for name, modes in _MODE_FAMILIES.items()]
    for kernel in kernels:
        facts.append((Feature("operator", kernel.name), True))
        facts.append((Feature("operator", f"{kernel.dtype} {kernel.name}", "any"), True))
    return facts


@functools.lru_cache(maxsize=4096)  # a grid repeats its values
def _parameter_facts(name: str, packed: bytes) -> list[Fact]:
    value = marshal.loads(packed)
    whole = value if type(value) in (int, float) else spell_loosely(value)
    aspects = dict(_aspects(value) if isinstance(value, list) else ())
    if "shape" not in name:  # then a product of its numbers counts nothing
        aspects = {a: v for a, v in aspects.items() if a not in ("size", "tail")}
    elif "any" in aspects:  # "shape > 1" would say little
        aspects["largest"] = aspects.pop("any")
    return [
        (Feature("param", name, aspect), v) for aspect, v in (("value", whole), *aspects.items())
    ]


def _operator_facts(operator: Operator, ran_at: Shape | None) -> Iterator[Fact]:
    facts = facts_of(operator)
    for name, value in facts.items():
        if name != "version":  # it only stands for the types and options that raise it
            yield Feature("trait", name), value
        if name in ("type", "output_type"):
            family = next((each for each in ("float", "int") if each in value), value)
            yield Feature("trait", f"{name}_family"), family
    if len(operator.inputs) == 2 and operator.outputs and "broadcasts" in facts:
        for position, tensor in enumerate(operator.inputs):
            smaller = tensor and math.prod(tensor.shape) < math.prod(operator.outputs[0].shape)
            yield Feature("trait", f"input{position}_repeated"), bool(smaller)
    record = RECORDS.get(operator.name)
    if record and any(operand.role is Role.BIAS for operand in record.operands):
        yield Feature("trait", "without_a_bias"), not record.tensors(operator, Role.BIAS)
    for name, pair in _BOTH_WAYS.items():
        if all(each in facts for each in pair):
            yield Feature("trait", f"largest_{name}"), max(facts[each] for each in pair)
    for position, tensor in enumerate(operator.inputs[:3]):
        if tensor and tensor.dtype != "string":
            zeros = tensor.constant is not None and not tensor.constant.any()
            yield Feature("trait", f"input{position}_all_zeros"), zeros
        if tensor and not tensor.dynamic and position < 2:
            yield from _shape_facts(f"input{position}_shape", tensor.shape)
    for output in operator.outputs[:1]:
        if (shape := ran_at if output.dynamic else output.shape) is not None:
            yield from _shape_facts("output_shape", shape)


@functools.lru_cache(maxsize=4096)
def _shape_facts(name: str, shape: Shape) -> list[Fact]:
    wanted = ("first", "last", "ragged", "size", "tail")
    return [(Feature("trait", name, a), v) for a, v in _aspects(list(shape)) if a in wanted]


def _aspects(value: list[Any]) -> Iterator[tuple[str, Any]]:
    """Yield traits such as rank and size, of a shape or window or of several together."""
    rows = value if value and all(isinstance(item, list) for item in value) else [value]
    items = [item for row in rows for item in row]
    if not all(item is None or type(item) is int for item in items):
        return
    sizes = [item for item in items if item is not None]
    size = max(math.prod(item or 1 for item in row) for row in rows)
    yield "rank", max(map(len, rows))
    yield "dynamic", None in items
    yield "empty", 0 in items
    yield "uneven", len(set(map(str, value))) > 1
    yield from (("size", size), ("tail", size % 8 > 0))
    if sizes:
        yield "any" if len(items) <= 3 else "largest", max(sizes)
        yield "smallest", min(sizes)
    if rows[0] and None not in (rows[0][0], rows[0][-1]):
        yield from (("first", rows[0][0]), ("last", rows[0][-1]), ("ragged", rows[0][-1] % 8 > 0))
