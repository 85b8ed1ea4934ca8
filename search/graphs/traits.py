"""What a graph holds that a rewrite or a kernel might go wrong on."""

from collections.abc import Iterator

from opgrid.generators.graphs.description import INPUT, Constant, Graph, Node, Operation, sources
from opgrid.generators.graphs.plan import plan
from opgrid.generators.graphs.table import ENTRIES
from opgrid.generators.graphs.values import CONSTANTS, FORMS, REAL, Value

# An operator's name, then nothing or one fact about it.
Trait = tuple[str, str]


def traits_of(graph: Graph) -> list[set[Trait]]:
    """Return each node's traits. The plainest choices are left out, so a shrunk graph has few."""
    results = [step.result for step in plan(graph)]
    return [{(node.name, fact) for fact in _facts(node, graph, results)} for node in graph]


def _facts(node: Node, graph: Graph, results: list[Value]) -> Iterator[str]:
    if not isinstance(node, Operation):
        return
    yield from ("", node.mark)
    for (option, words), word in zip(ENTRIES[node.name].options.items(), node.options, strict=True):
        if word != words[0]:
            yield f"{option}={word}"
    for operand in node.operands:
        if isinstance(operand, Constant):
            yield "constant"
            yield from {operand.kind, operand.form} - {next(iter(CONSTANTS)), next(iter(FORMS))}
            continue
        if graph[operand].name != INPUT:
            yield f"after {graph[operand].name}"
        if results[operand].dtype != REAL:
            yield results[operand].dtype
        if None in results[operand].shape:
            yield "dynamic"
    if len(set(sources(node))) < len(sources(node)):
        yield "twice"
