"""The seam between the sources of cases and the pipeline that finishes them.

A source turns a point into a `Draft`: a model, its inputs and perhaps a second opinion.
`declare/sources.py` lists them. `compat/source.py` gives the converter's its graph and data, and
`networks/extract.py` makes its drafts from a user's model.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from opgrid.flatmodel.arrays import Array, Feed, is_inexact, numpy_dtype
from opgrid.flatmodel.model import Model
from opgrid.generators.declare.formula import Formula
from opgrid.generators.declare.sets import CaseSpec, OpSet
from opgrid.semantics.comparison.tolerance import Tolerance
from opgrid.semantics.evaluation.against_graph import GraphFacts
from opgrid.suite.cases import CaseInfo
from opgrid.suite.modes import Mode
from .failure import CaseFailure
from .settings import Settings


@dataclass(frozen=True, eq=False)
class Unsnapped:
    """What the scales of a quantized model are judged by. All of it is in real values."""

    inputs: Sequence[Feed]  # as they were drawn, before they were moved to the model's steps
    outputs: Sequence[Feed]  # the framework's, for those
    calibration: Callable[[], Sequence[Feed]]


@dataclass(frozen=True, eq=False)
class Opinion:
    """Outputs that were computed without the model, as TensorFlow computes those of a graph."""

    outputs: Sequence[Feed]  # for each invocation, in the model's own types
    _: KW_ONLY  # a draft with fixed tolerances needs none of the rest
    author: str = "TensorFlow"
    exact: Sequence[Feed] = ()  # the outputs before they were rounded to those types
    operands: Sequence[Mapping[str, Any]] = ()  # what a formula may name
    graph: GraphFacts = field(default_factory=GraphFacts)
    is_one_function: bool = False  # the graph is one call, whatever it is lowered to
    in_own_types: Callable[[], Sequence[Feed]] | None = None  # `outputs`, computed without float64
    unsnapped: Unsnapped | None = None


@dataclass(frozen=True, eq=False)
class Draft:
    """A case without its expected outputs."""

    flatbuffer: bytes
    model: Model
    inputs: Sequence[Feed]  # for each invocation, in the model's own types
    _: KW_ONLY
    mode: Mode = Mode.FLOAT
    opinion: Opinion | None = None
    tolerances: Mapping[str, Tolerance] | None = None  # by output, in place of the model's meaning
    formula: Formula | None = None  # the set's own bound for float outputs
    emits: Sequence[str] | None = None  # the operators to test; if None, any model ships
    stateful: bool = False
    skipped_by: str = ""  # the known bug that keeps it from the reference kernels
    place: str = ""  # where its set is declared
    must_refuse: bool = False
    is_users: bool = False  # a user's model, or a part of one
    large: bool = False  # of the large tier, which upstream's driver does not get


@dataclass(frozen=True)
class Task:
    """Cases that differ only in their values, and so share one model."""

    op_set: OpSet
    cases: Sequence[CaseSpec]
    position: int = 0  # of the first, in the worker's batch

    @property
    def cases_by_position(self) -> dict[int, CaseSpec]:
        return dict(enumerate(self.cases, self.position))


@dataclass(frozen=True, eq=False)
class Attempt:
    """What a source made of one case."""

    position: int  # in the worker's batch
    info: CaseInfo  # with its operators, if there is a model
    draft: Draft | CaseFailure
    files: Mapping[str, bytes] = field(default_factory=dict)  # more members for the zip
    audit: str | None = None  # on a model's first case: how its two conversions differ, or ""


# A source yields an attempt for each case, in order. It gets many tasks, so it can batch them.
Source = Callable[[Sequence[Task], Settings], Iterator[Attempt]]


def as_model_gives(exact: Array, dtype: str, name: str, model: Model) -> Array:
    """Return a framework's answer of this type as the model would give it: rounded and clamped."""
    tensor = model.outputs[name]
    if is_inexact(dtype) and (lattice := model.output_lattice(tensor)):
        integers = lattice.nearest(exact)
        return integers if tensor.lattice else lattice.real(integers).astype(dtype)
    with np.errstate(over="ignore", invalid="ignore"):
        return exact.astype(numpy_dtype(dtype))
