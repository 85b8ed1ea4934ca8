"""What a model may give, widened to hold the graph that a converter made it from.

A correct converter rounds constants and quantizes tensors, so the graph's exact outputs need not
lie within the model's own meaning. They do lie within these intervals.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from opgrid.flatmodel.arrays import Array, Feed
from opgrid.flatmodel.model import Lattice, Model, Tensor
from opgrid.semantics.arithmetic.interval import HALF, SINGLE, Amount, Interval, hull
from opgrid.semantics.records.builtin import Builtin, Node
from .evaluate import Evaluator

_FOLDING_ULPS = 2  # a folded constant is the result of a few float32 operations


def evaluate_against_graph(
    model: Model, invocations: Sequence[Feed], folding_error: float = 0
) -> list[dict[str, Interval]]:
    """As `evaluate`, but also accept the exact outputs of any graph that converts to this model.

    That graph is taken to be fed the real values of the model's inputs. A bias that folding made
    may be off by `folding_error` more than its rounding, because its terms may have cancelled.
    """
    return _GraphEvaluator(model, folding_error=folding_error).outputs(invocations)


@dataclass(eq=False)
class _GraphEvaluator(Evaluator):
    folding_error: float = 0

    def constant(self, stored: Array, tensor: Tensor) -> Interval:
        """The graph's constant is known only to within its rounding."""
        value = _before_rounding(super().constant(stored, tensor), tensor)
        may_be_bias = value.is_real and stored.squeeze().ndim < 2
        if self.folding_error and may_be_bias:
            return value.widened(0, self.folding_error * _may_be_rounded(value.ideal))
        return value

    def requantized(self, x: Interval, lattice: Lattice, slack: Amount) -> Interval:
        """The graph neither rounds nor saturates."""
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
