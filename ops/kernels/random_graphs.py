"""Random graphs, written directly. docs/guides/graphs.md describes them."""

from opgrid.generators.graphs.description import parse
from opgrid.generators.graphs.sets import graph_set
from opgrid.generators.graphs.to_builder import to_builder


def written(b, graph):
    """Random graphs of several builtins, with shared and unused tensors."""
    return to_builder(b, parse(graph))


GRAPHS = graph_set("direct", written)
