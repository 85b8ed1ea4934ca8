"""Control flow and variables. Where a condition may go either way, both outcomes are accepted."""

from collections.abc import Sequence
from typing import Any

from opgrid.flatmodel.arrays import strings
from opgrid.semantics.arithmetic.interval import Interval, NoMeaning, hull
from opgrid.semantics.records import roles
from opgrid.semantics.records.builtin import ANY, Node, builtin, types

_MAX_ITERATIONS = 100_000
_MAX_EXITS = 64
_RESOURCE = types("resource")

_Outcome = tuple[Sequence[Interval], dict[Any, Any]]  # the results, and the state left behind


def _joined(op: Node, outcomes: Sequence[_Outcome]) -> list[Interval]:
    """Whatever any outcome allows, in the results and in the state. The first is the ideal one."""
    results, states = zip(*outcomes, strict=True)
    joined = dict(states[0])
    for key in set().union(*states):
        values = [state.get(key) for state in states]
        if all(isinstance(value, Interval) for value in values):
            joined[key] = hull(*values)
        elif any(value is not values[0] for value in values):
            raise NoMeaning("which resources exist depends on how an earlier result was rounded")
    op.machine.resources = joined
    return [hull(*alternatives) for alternatives in zip(*results, strict=True)]


def _any_of(op: Node, subgraphs: Sequence[int], operands: Sequence[Interval]) -> list[Interval]:
    before, outcomes = op.machine.resources, []
    for subgraph in dict.fromkeys(subgraphs):
        op.machine.resources = dict(before)
        outcomes.append((op.machine.call(subgraph, operands), op.machine.resources))
    return _joined(op, outcomes)


@builtin(
    "IF", types=ANY | _RESOURCE, rescales=ANY, typed_by=None, moves=True, operands=[roles.CONDITION]
)
def if_(op: Node, condition: Interval, *operands: Interval) -> list[Interval]:
    """The results of one of two subgraphs."""
    branches = op.options.elseSubgraphIndex, op.options.thenSubgraphIndex
    possible = (condition.ideal, condition.low, condition.high)
    return _any_of(op, [branches[bool(truth.item())] for truth in possible], operands)


@builtin(
    "STABLEHLO_CASE", types=ANY, rescales=ANY, typed_by=None, moves=True, operands=[roles.CONDITION]
)
def case(op: Node, index: Interval, *operands: Interval) -> list[Interval]:
    """The results of the subgraph with this index, or of the last one if there is none."""
    branches = [int(branch) for branch in op.options.branchSubgraphIndices]
    low, high = max(index.low.item(), -1), min(index.high.item(), len(branches))
    possible = (index.ideal.item(), *range(low, high + 1))
    return _any_of(op, [branches[i if 0 <= i < len(branches) else -1] for i in possible], operands)


@builtin("STABLEHLO_COMPOSITE", types=ANY, rescales=ANY, moves=True)
def composite(op: Node, *operands: Interval) -> list[Interval]:
    """The results of its decomposition, whatever its name.

    Budget: that of the decomposition's operators. A runtime may have one kernel for them all, so a
    quantized tensor between two of them may also be left unrounded.
    """
    return op.machine.call_fused(op.options.decompositionSubgraphIndex, operands)


@builtin("WHILE", types=ANY | _RESOURCE, rescales=ANY, moves=True)
@builtin("STABLEHLO_WHILE", types=ANY, rescales=ANY, moves=True)
def while_(op: Node, *carried: Interval) -> list[Interval]:
    """The operands, passed through the body for as long as the condition holds for them."""
    ideal: list[_Outcome] = []
    others: list[_Outcome] = []
    for _ in range(_MAX_ITERATIONS):
        [goes_on] = op.machine.call(op.options.condSubgraphIndex, carried)
        if not goes_on.low.item():
            exits = others if ideal or goes_on.ideal.item() else ideal
            exits.append((carried, dict(op.machine.resources)))
        if not goes_on.high.item():
            return _joined(op, ideal + others)
        if len(others) > _MAX_EXITS:
            raise NoMeaning("when the loop ends depends on how earlier results were rounded")
        carried = tuple(op.machine.call(op.options.bodySubgraphIndex, carried))
    raise NoMeaning(f"the loop has not ended after {_MAX_ITERATIONS:,} iterations")


@builtin("CALL_ONCE", types=types(""))
def call_once(op: Node) -> list[Interval]:
    """Runs a subgraph in the first invocation only."""
    subgraph = op.options.initSubgraphIndex
    if ("called", subgraph) not in op.machine.resources:
        op.machine.resources["called", subgraph] = True
        op.machine.call(subgraph, [])
    return []


@builtin("VAR_HANDLE", types=_RESOURCE, typed_by=None)
def var_handle(op: Node) -> Interval:
    """The variable with this container and name, which all subgraphs share."""
    return op.exact(strings([f"variable {op.options.container} {op.options.sharedName}"], ()))


@builtin("ASSIGN_VARIABLE", types=ANY, typed_by=1, moves=True, operands=[roles.STATE])
def assign_variable(op: Node, handle: Interval, value: Interval) -> list[Interval]:
    """Gives a variable a value, of any shape, that lasts across invocations."""
    op.machine.resources[handle.certain("the variable").item()] = value
    return []


@builtin("READ_VARIABLE", types=ANY, typed_by=None, moves=True, operands=[roles.STATE])
def read_variable(op: Node, handle: Interval) -> Interval:
    """The value that was last assigned."""
    value = op.machine.resources.get(handle.certain("the variable").item())
    if value is None:
        raise NoMeaning("the variable has no value yet")
    return value
