"""Builtins that move, pick or make values. All but RANGE and SCATTER_ND are exact."""

from collections.abc import Sequence

import numpy as np

from opgrid.flatmodel.arrays import Array
from opgrid.semantics.bound import Amount
from .error_model import ErrorModel, Node, Rounding


def _largest(node: Node, errors: Sequence[Array]) -> Amount:
    """Any element may have come from anywhere."""
    return max(float(error.max(initial=0)) for error in errors)


def _in_order(node: Node, errors: Sequence[Array]) -> Amount:
    """Clamps and sign changes never move two values further apart, either."""
    return errors[0].reshape(node.output.shape)


def _clamp(low: float, high: float) -> ErrorModel:
    return ErrorModel(_in_order, exact=lambda node: np.clip(node.inputs[0], low, high))


def _transposed(node: Node, errors: Sequence[Array]) -> Amount:
    return errors[0].transpose(node.inputs[1].astype(int))


def _concatenated(node: Node, errors: Sequence[Array]) -> Amount:
    return np.concatenate(errors, node.options.axis)


def _packed(node: Node, errors: Sequence[Array]) -> Amount:
    return np.stack(errors, node.options.axis)


def _unbatched(node: Node, errors: Sequence[Array]) -> Amount:
    """BATCH_TO_SPACE_ND weaves blocks of the batch into the spatial axes, and crops them."""
    blocks, crops = (each.astype(int) for each in node.inputs[1:])
    rank, (batch, *sizes) = blocks.size, errors[0].shape
    split = errors[0].reshape(*blocks, batch // blocks.prod(), *sizes)
    woven = np.moveaxis(split, range(rank), range(2, 2 * rank + 1, 2))
    spatial = sizes[:rank] * blocks
    kept = (slice(start, size - end) for size, (start, end) in zip(spatial, crops, strict=True))
    return woven.reshape(len(woven), *spatial, *sizes[rank:])[(slice(None), *kept)]


def _padded(node: Node, errors: Sequence[Array]) -> Amount:
    return np.pad(errors[0], node.inputs[1].astype(int))


def _either(node: Node, errors: Sequence[Array]) -> Amount:
    return np.maximum(errors[-2], errors[-1])


def _none(node: Node, errors: Sequence[Array]) -> Amount:
    return 0


def _scattered(node: Node, updates: Array) -> Array:
    total = np.zeros(node.output.shape)
    np.add.at(total, tuple(np.moveaxis(node.inputs[0].astype(int), -1, 0)), updates)
    return total


def _scatter_rounding(node: Node) -> Rounding:
    """Updates that meet in one element are a sum. A lone one is exact."""
    counts = _scattered(node, np.ones_like(node.inputs[1]))
    sums = np.where(counts > 1, counts * _scattered(node, node.size(1)), 0)
    return Rounding(0, sums, int(counts.max(initial=1)))


def _range_spread(node: Node, errors: Sequence[Array]) -> Amount:
    return errors[0] + np.arange(node.output.size) * errors[2]


def _range_rounding(node: Node) -> Rounding:
    """Element i is the start plus i steps, which may be added one by one.

    Equal steps round the same way each time, so nothing averages out.
    """
    steps = np.arange(node.output.size)
    return Rounding(0, steps * (node.size(0) + steps * node.size(2)))


_ANYWHERE = """
    BITCAST BROADCAST_TO DENSIFY DEPTH_TO_SPACE DILATE DYNAMIC_UPDATE_SLICE EMBEDDING_LOOKUP FILL
    GATHER GATHER_ND HASHTABLE_FIND HASHTABLE_LOOKUP MATRIX_DIAG MATRIX_SET_DIAG MAX_POOL_2D
    MIRROR_PAD NON_MAX_SUPPRESSION_V4 ONE_HOT PADV2 REDUCE_MAX REDUCE_MIN RESIZE_NEAREST_NEIGHBOR
    REVERSE_SEQUENCE REVERSE_V2 SLICE SPACE_TO_BATCH_ND SPACE_TO_DEPTH SPARSE_TO_DENSE SPLIT SPLIT_V
    STABLEHLO_GATHER STABLEHLO_PAD STRIDED_SLICE TILE TOPK_V2 UNIQUE UNPACK UNSORTED_SEGMENT_MAX
    UNSORTED_SEGMENT_MIN
"""
_IN_ORDER = "EXPAND_DIMS IMAG NEG REAL RESHAPE SQUEEZE"
_EITHER = "MAXIMUM MINIMUM SELECT SELECT_V2 STABLEHLO_MAXIMUM STABLEHLO_MINIMUM"
# Discontinuous ops get inputs clear of their thresholds, so a small error changes nothing.
_CONSTANT_NEARBY = "CEIL FLOOR FLOOR_DIV ROUND SIGN ZEROS_LIKE"

ERROR_MODELS = {
    **dict.fromkeys(_ANYWHERE.split(), ErrorModel(_largest)),
    **dict.fromkeys(_IN_ORDER.split(), ErrorModel(_in_order)),
    **dict.fromkeys(_EITHER.split(), ErrorModel(_either)),
    **dict.fromkeys(_CONSTANT_NEARBY.split(), ErrorModel(_none)),
    "ABS": ErrorModel(_in_order, exact=lambda node: np.abs(node.inputs[0])),
    "RELU": _clamp(0, np.inf),
    "RELU6": _clamp(0, 6),
    "RELU_0_TO_1": _clamp(0, 1),
    "RELU_N1_TO_1": _clamp(-1, 1),
    "CONCATENATION": ErrorModel(
        _concatenated, exact=lambda n: np.concatenate(n.inputs, n.options.axis)
    ),
    "BATCH_TO_SPACE_ND": ErrorModel(_unbatched),
    "PACK": ErrorModel(_packed),
    "PAD": ErrorModel(_padded),
    "RANGE": ErrorModel(_range_spread, _range_rounding),
    "SCATTER_ND": ErrorModel(lambda node, errors: _scattered(node, errors[1]), _scatter_rounding),
    "TRANSPOSE": ErrorModel(_transposed),
}
