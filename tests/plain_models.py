"""Models built as plain records, for testing the evaluator without a flatbuffer."""

from itertools import count
from types import SimpleNamespace

import numpy as np

from opgrid.flatmodel.model import Graph, Lattice, Model, Operator, Tensor
from opgrid.semantics.comparison.accepted import accepted
from opgrid.semantics.evaluation.evaluate import evaluate

_numbers = count()


def tensor(dtype="float32", scale=None, zero_point=0, constant=None):
    lattice = scale and Lattice(dtype, np.asarray(float(scale)), np.asarray(float(zero_point)))
    value = None if constant is None else np.asarray(constant, dtype)
    index = next(_numbers)
    return Tensor(index, f"t{index}", dtype, () if value is None else value.shape, lattice, value)


def operator(name, inputs, outputs, **options):
    return Operator(name, 1, False, tuple(inputs), tuple(outputs), SimpleNamespace(**options))


def graph(inputs, operators, outputs):
    used = (t for op in operators for t in (*op.inputs, *op.outputs))
    return Graph((*inputs, *used), tuple(operators), tuple(inputs), tuple(outputs))


def model(main, *subgraphs):
    ports = ({t.name: t for t in side} for side in (main.inputs, main.outputs))
    return Model((main, *subgraphs), *ports)


def chain(x, *steps):
    """Each step is a builtin, its output, and its operands after the previous step's output."""
    operators, last = [], x
    for name, output, *others in steps:
        operators.append(operator(name, [last, *others], [output]))
        last = output
    return model(graph([x], operators, [last]))


def answer(built, *values, by=evaluate, **how):
    """What is accepted for the first output of one invocation."""
    pairs = zip(built.inputs.items(), values, strict=True)
    feed = {name: np.asarray(value, port.dtype) for (name, port), value in pairs}
    name, port = next(iter(built.outputs.items()))
    return accepted(by(built, [feed], **how)[0][name], port.dtype)
