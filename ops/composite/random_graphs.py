"""Random graphs, through the converter. docs/guides/graphs.md describes them."""

import tensorflow as tf

from opgrid.generators.graphs.description import parse
from opgrid.generators.graphs.sets import graph_set
from opgrid.generators.graphs.to_tensorflow import to_tensorflow


def converted(t, graph):
    """Random graphs of several operators."""
    return to_tensorflow(tf, t, parse(graph))


GRAPHS = graph_set("converter", converted)
