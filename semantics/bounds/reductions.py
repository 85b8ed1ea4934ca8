"""Builtins that combine elements by segment or by product."""

from collections.abc import Callable, Sequence

import numpy as np

from opgrid.flatmodel.arrays import Array
from opgrid.semantics.bound import Amount
from .error_model import ErrorModel, Node, Rounding

Combine = Callable[[np.ufunc, Node, Array], Array]

# The smallest normal float32, in epsilons: what a flushed intermediate value loses.
UNDERFLOW = float(np.finfo(np.float32).tiny / np.finfo(np.float32).eps)


def _over_axes(operation: np.ufunc, node: Node, x: Array) -> Array:
    axes = {int(axis) % x.ndim for axis in node.inputs[1].ravel()} if x.ndim else set()
    return np.reshape(operation.reduce(x, tuple(axes)), node.output.shape)


def _by_segment(operation: np.ufunc, node: Node, x: Array) -> Array:
    ids = node.inputs[1].astype(int)
    kept = ids >= 0
    combined = np.full(node.output.shape, float(operation.identity))
    operation.at(combined, ids[kept], x[kept])
    return combined


def _most_terms(combine: Combine, node: Node) -> int:
    return int(combine(np.add, node, np.ones(node.inputs[0].shape)).max(initial=1))


def _segment_sum_rounding(node: Node) -> Rounding:
    count = _most_terms(_by_segment, node)
    return Rounding(0, count * _by_segment(np.add, node, node.size(0)), count)


def _product(combine: Combine) -> ErrorModel:
    """One rounding for each factor."""

    def spread(node: Node, errors: Sequence[Array]) -> Amount:
        size = node.size(0)
        return combine(np.multiply, node, size + errors[0]) - combine(np.multiply, node, size)

    def rounding(node: Node) -> Rounding:
        # In some order the small factors underflow first, and the large ones magnify that.
        growth = combine(np.multiply, node, np.maximum(node.size(0), 1))
        return Rounding(_most_terms(combine, node), UNDERFLOW * growth)

    return ErrorModel(spread, rounding, lambda node: combine(np.multiply, node, node.inputs[0]))


_SEGMENT_SUM = ErrorModel(
    lambda node, errors: _by_segment(np.add, node, errors[0]), _segment_sum_rounding
)


def _suppression_rounding(node: Node) -> Rounding:
    """Each box that was kept before scales a score by `exp(-overlap^2 / (2 sigma))`.

    The exponent comes from 35 roundings and is at most `0.5 / sigma`; exp and the product add 5.
    """
    sigma = node.inputs[5].item()
    return Rounding(node.output.size * (5 + 35 * 0.5 / sigma) if sigma > 0 else 0)


ERROR_MODELS = {
    "REDUCE_PROD": _product(_over_axes),
    "UNSORTED_SEGMENT_PROD": _product(_by_segment),
    "SEGMENT_SUM": _SEGMENT_SUM,
    "UNSORTED_SEGMENT_SUM": _SEGMENT_SUM,
    # The choice of boxes is discontinuous, so its inputs keep clear of the thresholds.
    "NON_MAX_SUPPRESSION_V5": ErrorModel(
        lambda node, errors: float(errors[1].max(initial=0)), _suppression_rounding
    ),
}
