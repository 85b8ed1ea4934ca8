"""What a model may give, widened to hold the graph that a converter made it from.

A correct converter rounds constants and quantizes tensors, so the graph's exact outputs need not
lie within the model's own meaning. They do lie within these intervals.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from opgrid.flatmodel.arrays import Array, Feed
from opgrid.flatmodel.model import Lattice, Model, Tensor
from opgrid.semantics.arithmetic.interval import HALF, SINGLE, Amount, Interval, hull
from opgrid.semantics.records.builtin import Builtin, Node
from .evaluate import Evaluator

_TABLE_ULPS = 8  # of its largest entry: a place among a few pixels rounds by that much
_FOLDING_ULPS = 2  # a folded constant is the result of a few float32 operations


@dataclass(frozen=True)
class GraphFacts:
    """What is known of the graph that a model was made from."""

    # A bias that folding made may be off by so much more than its rounding, if its terms cancel.
    folding_error: float = 0
    asked_steps: Collection[float] = ()  # of the fake quantizations between its layers
    # Its lowering works out constants in float32, such as a resize's weights, and these cancel.
    works_out_tables: bool = False
    unsnapped: bool = False  # it got the inputs before they were rounded to the model's steps

    def asks_for(self, lattice: Lattice) -> bool:
        return any(_is_step_of(lattice, step) for step in self.asked_steps)


def evaluate_against_graph(
    model: Model, invocations: Sequence[Feed], graph: GraphFacts
) -> list[dict[str, Interval]]:
    """As `evaluate`, but also accept the exact outputs of any graph that converts to this model.

    By default, that graph is taken to be fed the real values of the model's inputs.
    """
    return GraphEvaluator(model, graph=graph).outputs(invocations)


@dataclass(eq=False)
class GraphEvaluator(Evaluator):
    graph: GraphFacts = field(default_factory=GraphFacts)

    @cached_property
    def skipped_rounding(self) -> float:
        """A model may skip the rounding of a fake quantization, but not its saturation."""
        lattices = [t.lattice for t in self.model.tensors() if t.lattice and t.constant is None]
        steps = self.graph.asked_steps
        skipped = (s for s in steps if not any(_is_step_of(each, s) for each in lattices))
        return max(skipped, default=0) / 2

    def real_outputs(self, invocations: Sequence[Feed]) -> list[dict[str, Interval]]:
        with np.errstate(all="ignore"):
            return [
                {name: self.read(tensor, values) for name, tensor in self.model.outputs.items()}
                for values in self.invoke(invocations)
            ]

    def loaded(self, stored: Array, tensor: Tensor) -> Interval:
        x = super().loaded(stored, tensor)
        if not tensor.lattice or tensor.constant is not None:
            return x
        rounding = self.skipped_rounding + self.graph.unsnapped * tensor.lattice.scale / 2
        return x.widened(0, rounding) if rounding.any() else x

    def constant(self, stored: Array, tensor: Tensor) -> Interval:
        """The graph's constant is known only to within its rounding."""
        value = _before_rounding(super().constant(stored, tensor), tensor)
        if self.graph.works_out_tables and tensor.dtype == "float32":
            rounded = _may_be_rounded(value.ideal) & np.isfinite(value.ideal)
            largest = np.abs(value.ideal[rounded]).max(initial=0)
            value = value.widened(0, _TABLE_ULPS * SINGLE.eps * largest * rounded)
        may_be_bias = value.is_real and stored.squeeze().ndim < 2
        if self.graph.folding_error and may_be_bias:
            return value.widened(0, self.graph.folding_error * _may_be_rounded(value.ideal))
        return value

    def requantized(self, x: Interval, lattice: Lattice, slack: Amount) -> Interval:
        """The graph need neither round nor saturate here."""
        x = x.widened(0, self.skipped_rounding) if self.skipped_rounding else x
        return hull(super().requantized(x, lattice, slack), x)

    def size(self, x: Interval, what: str) -> Array:
        """Widening the constants must not leave a shape open."""
        return x.ideal

    def meant(
        self, record: Builtin, node: Node, operands: Sequence[Interval | None]
    ) -> Sequence[Interval]:
        if record.neutral is not None:
            pairs = zip(operands, node.operator.inputs, strict=True)
            operands = [x and _before_saturation(x, tensor, record.neutral) for x, tensor in pairs]
        return super().meant(record, node, operands)


def _is_step_of(lattice: Lattice, step: float) -> bool:
    return math.isclose(float(lattice.scale.max()), step, rel_tol=1e-3)


def _before_saturation(x: Interval, tensor: Tensor | None, far: float) -> Interval:
    """The converter gives a constant limit the data's scale, so one at its end may lie beyond."""
    if tensor and tensor.lattice and tensor.constant is not None:
        return x.including(far, tensor.constant == tensor.lattice.limits[far > 0])
    return x


def _before_rounding(x: Interval, tensor: Tensor) -> Interval:
    """The values that the converter may have rounded to this constant."""
    if tensor.lattice:
        return x.widened(_FOLDING_ULPS, tensor.lattice.scale / 2)
    if tensor.dtype == "float16":  # half an ULP, also among the subnormals
        return x.computed_in(SINGLE).off_by(HALF.eps / 2, HALF.eps * HALF.tiny / 2)
    if tensor.dtype != "float32":
        return x
    rounded = _may_be_rounded(x.ideal)
    return x.widened(_FOLDING_ULPS * rounded) if rounded.any() else x


def _may_be_rounded(constant: Array) -> Array:
    """Small whole numbers are exponents, counts and thresholds, which nothing rounded.

    Nor does infinity round to the largest float: it gets there only by a clamp.
    """
    size = np.abs(constant)
    plain = (constant == np.rint(constant)) & (size <= 1 << 10)
    return np.asarray(~plain & (size != SINGLE.largest))
