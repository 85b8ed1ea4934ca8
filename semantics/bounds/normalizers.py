"""Builtins that divide each element by a sum over its row."""

from collections.abc import Sequence

import numpy as np

from opgrid.flatmodel.arrays import Array
from opgrid.semantics.bound import Amount
from .error_model import ErrorModel, Node, Rounding, finite_size
from .reductions import UNDERFLOW

# Two exponentials and a division.
_EXP_AND_DIVIDE = 11
# An exponential, logarithm or power, as in elementwise.py.
_APPROXIMATED = 4
# A square, a root and a division.
_ROOT_AND_DIVIDE = 7
# The kernel divides by no less.
_LEAST_NORM = 1e-6


def _shifted(node: Node) -> Array:
    logits = node.inputs[0] * getattr(node.options, "beta", 1)
    return logits - logits.max(-1, keepdims=True, initial=-np.inf)


def _softmax(node: Node) -> Array:
    powers = np.exp(_shifted(node))
    return finite_size(powers / powers.sum(-1, keepdims=True))


def _log_softmax(node: Node) -> Array:
    return _shifted(node) - np.log(np.exp(_shifted(node)).sum(-1, keepdims=True))


def _row_error(errors: Sequence[Array]) -> Array:
    return errors[0].max(-1, keepdims=True, initial=0)


def _softmax_spread(node: Node, errors: Sequence[Array]) -> Amount:
    growth = np.minimum(node.options.beta * (errors[0] + _row_error(errors)), 700)
    return np.minimum(_softmax(node) * np.expm1(growth), 1)


def _softmax_rounding(node: Node) -> Rounding:
    # The rounding of `x - max` is absolute, and exp turns it into a relative error.
    width = node.inputs[0].shape[-1]
    return Rounding(_EXP_AND_DIVIDE + width, _softmax(node) * finite_size(_shifted(node)))


def _log_softmax_rounding(node: Node) -> Rounding:
    # The logarithm turns the sum's relative error into an absolute one.
    exponents = (_softmax(node) * finite_size(_shifted(node))).sum(-1, keepdims=True)
    return Rounding(_APPROXIMATED + 2, node.inputs[0].shape[-1] + _APPROXIMATED + exponents)


def _norm(x: Array) -> Array:
    return np.sqrt(np.square(x).sum(-1, keepdims=True))


def _l2_normalized(node: Node) -> Array:
    return node.inputs[0] / np.maximum(_norm(node.inputs[0]), _LEAST_NORM)


def _l2_spread(node: Node, errors: Sequence[Array]) -> Amount:
    shift = _norm(errors[0])
    least = np.maximum(_norm(node.size(0)) - shift, _LEAST_NORM)
    return np.minimum((errors[0] + finite_size(node.output) * shift) / least, 2)


def _l2_rounding(node: Node) -> Rounding:
    # The root halves the sum's relative error.
    return Rounding(_ROOT_AND_DIVIDE + node.inputs[0].shape[-1] / 2)


def _response(node: Node, x: Array) -> Array:
    """The factor by which local response normalization scales each element."""
    channels, options = np.arange(x.shape[-1]), node.options
    window = np.abs(channels[:, None] - channels) <= options.radius
    return (options.bias + options.alpha * (np.square(x) @ window)) ** -options.beta


def _response_spread(node: Node, errors: Sequence[Array]) -> Amount:
    size = node.size(0)
    low, high = (_response(node, np.maximum(size + e, 0)) for e in (errors[0], -errors[0]))
    return errors[0] * np.maximum(low, high) + size * np.abs(high - low)


def _response_rounding(node: Node) -> Rounding:
    # The power multiplies the sum's relative error by beta, and magnifies its exponent's rounding.
    size, options = node.size(0), node.options
    terms = min(2 * options.radius + 1, size.shape[-1]) + 3
    factor = _response(node, size)
    magnitude = size * (2 * finite_size(factor * np.log(factor)) + UNDERFLOW)
    return Rounding(terms * abs(options.beta) + _ROOT_AND_DIVIDE, magnitude)


ERROR_MODELS = {
    "SOFTMAX": ErrorModel(_softmax_spread, _softmax_rounding, _softmax),
    "LOG_SOFTMAX": ErrorModel(
        lambda node, errors: errors[0] + _row_error(errors), _log_softmax_rounding, _log_softmax
    ),
    "L2_NORMALIZATION": ErrorModel(_l2_spread, _l2_rounding, _l2_normalized),
    "LOCAL_RESPONSE_NORMALIZATION": ErrorModel(_response_spread, _response_rounding),
}
