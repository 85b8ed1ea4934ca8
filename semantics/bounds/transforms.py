"""Builtins that resample a signal or change its basis."""

from collections.abc import Callable

import numpy as np

from opgrid.flatmodel.arrays import Array
from .error_model import ErrorModel, Node, Rounding

# Two weights, their complements and products, and a sum of four terms.
_INTERPOLATION = 8
# A coordinate is a quotient, a product and a difference.
_COORDINATE = 3
# A complex product with a rounded sine and cosine.
_TWIDDLE = 4


def _coordinates(node: Node, axis: int) -> Array:
    """Where each output pixel lies in the input."""
    size, count = node.inputs[0].shape[axis], node.output.shape[axis]
    if node.options.alignCorners:
        return np.linspace(0, size - 1, count)
    offset = 0.5 if node.options.halfPixelCenters else 0
    return np.clip((np.arange(count) + offset) * size / count - offset, 0, size - 1)


def _resampled(node: Node, x: Array, weight: Callable[[Array], Array]) -> Array:
    """A sum over the input's pixels, weighted by their distance along each axis."""
    rows, columns = (
        weight(np.abs(_coordinates(node, axis)[:, None] - np.arange(x.shape[axis])))
        for axis in (1, 2)
    )
    return np.einsum("ih,jw,nhwc->nijc", rows, columns, x, optimize=True)


def _interpolated(node: Node, x: Array) -> Array:
    return _resampled(node, x, lambda distance: np.maximum(1 - distance, 0))


def _bilinear_rounding(node: Node) -> Rounding:
    # A coordinate's rounding is an absolute error in the weights, even in one that should be zero.
    nearby = _resampled(node, node.size(0), lambda distance: distance < 1.001)
    reach = np.add.outer(_coordinates(node, 1), _coordinates(node, 2))[..., None] + 1
    return Rounding(0, nearby * (_INTERPOLATION + _COORDINATE * reach))


def _frame_sum(node: Node, x: Array) -> Array:
    """Each frequency sums the whole frame, with coefficients of size 1."""
    height, width = node.inputs[1].astype(int)
    return x[..., :height, :width].sum((-2, -1), keepdims=True) + np.zeros(node.output.shape)


def _fourier_rounding(node: Node) -> Rounding:
    """The bound of the direct sum, which is as correct as a fast transform."""
    count = int(node.inputs[1].prod())
    return Rounding(0, (count + 2 * _TWIDDLE) * _frame_sum(node, node.size(0)), count)


ERROR_MODELS = {
    "RESIZE_BILINEAR": ErrorModel(
        lambda node, errors: _interpolated(node, errors[0]),
        _bilinear_rounding,
        lambda node: _interpolated(node, node.inputs[0]),
    ),
    "RFFT2D": ErrorModel(lambda node, errors: _frame_sum(node, errors[0]), _fourier_rounding),
}
