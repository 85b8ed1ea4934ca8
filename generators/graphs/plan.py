"""Work out the type, shape and limits of every tensor in a graph, or say why it is not valid."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from .description import INPUT, Graph, Leaf, Node, Operation, outputs, sources
from .table import ENTRIES
from .values import BOOL, FORMS, INPUTS, Unfit, Value, constant, need

MOST_AXES, MOST_ELEMENTS = 5, 8192
# Beyond this a chain could overflow, or one huge term would hide the errors in all others.
_LARGEST = 1e4
# A dynamic size runs at 3 and 2, and a runtime may first prepare the model for 1.
_RUN_SIZES = (3, 2, 1)


@dataclass(frozen=True)
class Step:
    """A node that fits its operands."""

    node: Node
    result: Value
    arguments: Sequence[Any] = ()  # for a lowering: `StepOutput`s, constants and plain values


@dataclass(frozen=True)
class StepOutput:
    """Stands for the tensor that an earlier step made."""

    step: int


def plan(graph: Graph) -> list[Step]:
    """Raise Unfit if the graph is not valid."""
    steps: list[Step] = []
    for node in graph:
        try:
            steps.append(step_of(node, [each.result for each in steps]))
        except Unfit as error:
            raise Unfit(f"{node} does not fit: {error}") from None
    if not (outputs(graph) and any(node.name == INPUT for node in graph)):
        raise Unfit("a graph needs an input and an output")
    return steps


def is_valid(graph: Graph) -> bool:
    try:
        return bool(plan(graph))
    except Unfit:
        return False


def step_of(node: Node, earlier: Sequence[Value]) -> Step:
    if isinstance(node, Operation):
        return _applied(node, tuple(earlier[each] for each in sources(node)))
    return Step(node, _checked(_leaf(node)))


def _leaf(node: Leaf) -> Value:
    if node.name == INPUT:
        return INPUTS[node.kind].shaped(node.shape)
    need(None not in node.shape, "a static shape")
    return constant(node.kind, [size or 1 for size in node.shape])


@lru_cache(4096)
def _applied(node: Operation, tensors: tuple[Value, ...]) -> Step:
    entry, operands = ENTRIES[node.name], _operands(node, tensors)
    data = operands[entry.selects :]
    need(not entry.selects or operands[0].dtype == BOOL, "a condition")
    need(all(x.dtype == data[0].dtype in entry.types for x in data), "operands of another type")
    options = dict(zip(entry.options, node.options, strict=True))
    sizes = _RUN_SIZES if any(None in x.shape for x in tensors) else _RUN_SIZES[:1]
    runs = [
        entry.plan(*(x.shaped([n or size for n in x.shape]) for x in operands), **options)
        for size in sizes
    ]
    results = [_checked(result) for result, _ in runs]
    need(all(arguments == runs[0][1] for _, arguments in runs), "static sizes")
    axes = list(zip(*(each.shape for each in results), strict=True))
    # So every dynamic size is the same number, and the next node can try them together.
    need(all(len(set(own)) == 1 or own == sizes for own in axes), "to keep its dynamic sizes")
    shape = [own[0] if len(set(own)) == 1 else None for own in axes]
    given = (
        StepOutput(n) if isinstance(n, int) else x
        for n, x in zip(node.operands, operands, strict=True)
    )
    return Step(node, results[0].joined(*results).shaped(shape), (*given, *runs[0][1]))


def _operands(node: Operation, tensors: Sequence[Value]) -> list[Value]:
    """A constant takes its type and its sizes from the last tensor among the operands."""
    need(tensors, "an operand that is a tensor")
    beside, each = tensors[-1], iter(tensors)
    shape = tuple(size or 1 for size in beside.shape)
    only_condition = ENTRIES[node.name].selects and len(tensors) == 1
    dtype = "float32" if only_condition else beside.dtype
    return [
        next(each)
        if isinstance(x, int)
        else _checked(constant(x.kind, FORMS[x.form](shape), dtype))
        for x in node.operands
    ]


def _checked(x: Value) -> Value:
    sizes = [_RUN_SIZES[0] if size is None else size for size in x.shape]
    need(min(sizes, default=1) > 0, "a larger operand")
    need(x.rank <= MOST_AXES, f"at most {MOST_AXES} axes")
    need(math.prod(sizes) <= MOST_ELEMENTS, f"at most {MOST_ELEMENTS:,} elements")
    need(x.peak <= _LARGEST, "smaller values")
    return x
