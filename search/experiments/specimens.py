"""A failing operator, written down value by value so that one thing in it can be changed."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from opgrid.flatmodel.arrays import Array
from opgrid.flatmodel.model import Operator, Tensor, read_model
from opgrid.generators.declare.decorators import op_set
from opgrid.generators.declare.expand import GridFilter, expand
from opgrid.generators.direct.builder import Builder
from opgrid.generators.direct.witness import Witness, WrittenTensor, written
from opgrid.generators.pipeline import make_cases
from opgrid.generators.settings import Settings
from opgrid.search.requirements.lowering import as_witness
from opgrid.semantics.requirements.catalogue import known_operands
from opgrid.semantics.requirements.kinds import stands_alone
from opgrid.suite.cases import Case
from opgrid.suite.zips.reader import RawCase

_MOST_ELEMENTS = 50_000


def specimen_of(case: Case, builtin: str, invocation: int) -> tuple[Witness, Operator] | None:
    """Return the case's one such operator with the values of that invocation, if it can be had."""
    model = read_model(case.model)
    operator = next((op for op in model.main.operators if op.name == builtin), None)
    if not (operator and stands_alone(operator)):
        return None
    if any(t and t.lattice and t.lattice.block for t in operator.inputs):
        return None
    arrays = known_operands(operator, model, case.invocations[invocation].inputs)
    given = [x for x in arrays if x is not None]
    if any(x.dtype.kind in "Oc" for x in given) or sum(x.size for x in given) > _MOST_ELEMENTS:
        return None
    if not (rough := as_witness(operator, arrays)):
        return None
    if any(each.axis is not None for each in rough.results):
        return None
    operands = tuple(map(_in_full, rough.operands, operator.inputs, arrays))
    return replace(rough, operands=operands), operator


def _in_full(
    rough: WrittenTensor | None, tensor: Tensor | None, x: Array | None
) -> WrittenTensor | None:
    if not (rough and tensor) or x is None:
        return rough
    if rough.axis is not None and tensor.lattice:
        rough = replace(rough, scale=tuple(tensor.lattice.scale.ravel().tolist()))
    return holding(rough, x)


def holding(tensor: WrittenTensor, x: Array) -> WrittenTensor:
    return replace(tensor, shape=x.shape, values=(tuple(x.ravel().tolist()),))


def array_of(tensor: WrittenTensor) -> Array:
    return np.reshape(tensor.values[0], tensor.shape)


def with_operands(
    specimen: Witness, positions: Sequence[int], change: Callable[[WrittenTensor], WrittenTensor]
) -> Witness:
    every = enumerate(specimen.operands)
    changed = (change(each) if each and at in positions else each for at, each in every)
    return replace(specimen, operands=tuple(changed))


def taken(tensor: WrittenTensor, axis: int, kept: Any) -> WrittenTensor:
    """Keep these entries along an axis, and their scales."""
    if isinstance(tensor.scale, tuple) and tensor.axis == axis % len(tensor.shape):
        tensor = replace(tensor, scale=tuple(np.take(tensor.scale, kept).tolist()))
    return holding(tensor, np.take(array_of(tensor), kept, axis))


def as_case(specimen: Witness) -> RawCase | None:
    """None unless the model is legal, and a wrong answer would fail it. No kernel runs here."""

    def experiment(b: Builder) -> Any:
        return written(b, specimen)

    own = op_set(source="direct", modes=specimen.mode, values="edges")(experiment)
    cases = [replace(each, skipped_by="not run") for each in expand(own, GridFilter())]
    (made,) = make_cases(lambda: {own.name: own}, Settings(), cases)
    info, files = made.packed.info, made.packed.files
    is_empty = any(each and not math.prod(each.shape) for each in specimen.operands)
    if not info.shipped or (not is_empty and (info.weak or _is_flat(made.packed.unpacked()))):
        return None
    return RawCase(info, files[info.model], files[info.tensors], "an experiment")


def _is_flat(case: Case) -> bool:
    """Whether every element must be the same, as in a SOFTMAX over one channel."""
    first = next(iter(case.invocations[0].outputs.values())).right
    return first.size > 1 and first.dtype.kind != "b" and np.unique(first).size == 1
