"""Make smaller graphs from a graph."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

from opgrid.generators.graphs.description import (
    CONSTANT,
    INPUT,
    Constant,
    Graph,
    Leaf,
    Node,
    Operation,
    sources,
)
from opgrid.generators.graphs.plan import plan
from opgrid.generators.graphs.table import ENTRIES
from opgrid.generators.graphs.values import CONSTANTS, FORMS, INPUTS, Value
from .choices import Choose, smaller_size, up_to

# What becomes of a node: another node, an earlier node's result, or nothing.
Fate = Node | int | None


def rebuilt(fates: Sequence[Fate]) -> Graph:
    """A node goes with any of its operands, and a leaf with its last reader."""
    kept: dict[int, Node] = {}
    places: dict[int, int] = {}
    for number, fate in enumerate(fates):
        if isinstance(fate, int):
            places |= {number: places[fate]} if fate in places else {}
        elif fate and all(source in places for source in sources(fate)):
            kept[number], places[number] = _renumbered(fate, places), number
    read = {source for node in kept.values() for source in sources(node)}
    needed = [n for n, node in kept.items() if n in read or node.mark or node.operands]
    order = {old: new for new, old in enumerate(needed)}
    return tuple(_renumbered(kept[number], order) for number in needed)


def part(graph: Graph, kept: Collection[int]) -> Graph:
    """Keep these operators. Inputs stand in for the results of the others."""
    return rebuilt(
        [
            step.node if number in kept else _stand_in(step.node, step.result)
            for number, step in enumerate(plan(graph))
        ]
    )


def cut_out(graph: Graph, removed: Collection[int]) -> Graph:
    return part(graph, set(range(len(graph))) - set(removed))


def connected_parts(graph: Graph, size: int) -> Iterator[Graph]:
    """Yield each part of up to three operators that share tensors."""
    touched = {n: {n, *sources(node)} for n, node in enumerate(graph) if node.operands}
    for chosen in combinations(touched, size):
        if sum(bool(touched[a] & touched[b]) for a, b in combinations(chosen, 2)) >= size - 1:
            yield part(graph, chosen)


def simpler_graph(graph: Graph, choose: Choose) -> Graph:
    """Return the graph as the choices edit it. The result need not be valid."""
    # First what removes the most, because a shrinker works on its choices in their order.
    fates = [choose(_fates(step.node, step.result)) for step in reversed(plan(graph))][::-1]
    leaves = [node for node in graph if isinstance(node, Leaf)]
    axes = max(len(leaf.shape) for leaf in leaves)
    gone = {axis for axis in range(-axes, 0) if choose([True, False])}
    sizes = sorted({size for leaf in leaves for size in leaf.shape if size})
    shared = {None: choose([1, 2, 3, None])} if any(None in x.shape for x in leaves) else {}
    smaller = shared | {size: smaller_size(size, choose) for size in sizes}
    plainer = [_plainer(node, gone, smaller, choose) for node in graph]
    return rebuilt(
        [new if f is old else f for f, old, new in zip(fates, graph, plainer, strict=True)]
    )


def _fates(node: Node, result: Value) -> list[Fate]:
    if isinstance(node, Leaf):
        return [node]
    return [None, _stand_in(node, result), *dict.fromkeys(sources(node)), node]


def _stand_in(node: Node, result: Value) -> Leaf:
    if isinstance(node, Leaf):
        return replace(node, mark="")
    alike = {kind: each for kind, each in INPUTS.items() if each.dtype == result.dtype}
    positive = [kind for kind, each in alike.items() if each.low > 0 and result.low > 0]
    return Leaf(INPUT, result.shape, next(iter(positive or alike)))


def _plainer(
    node: Node, gone: Collection[int], smaller: Mapping[int | None, int | None], choose: Choose
) -> Node:
    mark = choose(["", node.mark]) if node.mark else ""
    if isinstance(node, Operation):
        choices = zip(ENTRIES[node.name].options.values(), node.options, strict=True)
        options = tuple(choose(up_to(words, word)) for words, word in choices)
        operands = tuple(_plainer_operand(each, choose) for each in node.operands)
        return Operation(node.name, operands, options, mark)
    own = [size and smaller_size(size, choose) for size in node.shape]
    shape = [
        min(size, smaller[old] or size) if size else smaller[None]
        for axis, (size, old) in enumerate(zip(own, node.shape, strict=True), -len(own))
        if axis not in gone
    ]
    kinds = [(INPUT, kind) for kind in INPUTS] + [(CONSTANT, kind) for kind in CONSTANTS]
    name, kind = choose(up_to(kinds, (node.name, node.kind)))
    return Leaf(name, tuple(shape), kind, mark)


def _plainer_operand(operand: int | Constant, choose: Choose) -> int | Constant:
    if isinstance(operand, int):
        return operand
    return Constant(choose(up_to(CONSTANTS, operand.kind)), choose(up_to(FORMS, operand.form)))


def _renumbered(node: Node, places: Mapping[int, int]) -> Node:
    if isinstance(node, Leaf):
        return node
    return replace(
        node, operands=tuple(places[x] if isinstance(x, int) else x for x in node.operands)
    )
