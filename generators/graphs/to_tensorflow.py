"""Lower a graph to TensorFlow. The caller passes that module, so nothing here imports it."""

from itertools import count
from typing import Any

import numpy as np

from .description import INPUT, Graph, outputs
from .plan import StepOutput, plan
from .table import ENTRIES
from .values import Value


def to_tensorflow(tf: Any, t: Any, graph: Graph) -> list[Any]:
    """Build the graph with a `Tensors`, and return its outputs."""
    tensors: list[Any] = []
    names = (f"c{number}" for number in count())

    def made(x: Any) -> Any:
        if isinstance(x, StepOutput):
            return tensors[x.step]
        if isinstance(x, Value) and x.low == x.high:
            return t.given(next(names), np.full(x.shape, x.low), "constant", x.dtype)
        return t.constant(next(names), x.shape, x.dtype, x.domain) if isinstance(x, Value) else x

    for number, step in enumerate(plan(graph)):
        result = step.result
        if entry := ENTRIES.get(step.node.name):
            tensors.append(entry.tensorflow(tf, *map(made, step.arguments)))
        elif step.node.name == INPUT:
            tensors.append(t.input(f"x{number}", result.shape, result.dtype, result.domain))
        else:
            tensors.append(made(result))
    return [tensors[number] for number in outputs(graph)]
