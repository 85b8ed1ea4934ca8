"""Builtins that apply a function to each element: a few ULP each."""

import math
from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from opgrid.flatmodel.arrays import Array
from opgrid.semantics.bound import Amount
from .error_model import ErrorModel, Node, Rounding, Spread, finite_size

# IEEE 754 rounds these correctly; one ULP admits a fused or wider intermediate.
_ROUNDED = 1
# Division and roots may multiply by a reciprocal or refine an estimate: two or three roundings.
_RECIPROCAL = 3
# Vectorised maths libraries promise about 3 ULP, and the reference has one of its own.
_APPROXIMATED = 4

_erf = np.vectorize(math.erf, otypes=[np.float64])


def _varied(function: Callable[..., Array]) -> Spread:
    """How far the function moves when each argument is pushed to either end of its error."""

    def spread(node: Node, errors: Sequence[Array]) -> Amount:
        centre = function(*node.inputs)
        furthest = np.zeros(np.shape(centre))
        ends = [
            (x - e, x + e) if e.any() else (x,) for x, e in zip(node.inputs, errors, strict=True)
        ]
        for corner in product(*ends):
            furthest = np.fmax(furthest, np.abs(function(*corner) - centre))
        return np.where(np.isfinite(centre), furthest, 0)

    return spread


def _function(
    function: Callable[..., Array], ulps: float, magnitude: Callable[[Node], Amount] | None = None
) -> ErrorModel:
    return ErrorModel(
        _varied(function),
        lambda node: Rounding(ulps, magnitude(node) if magnitude else 0),
        lambda node: function(*node.inputs),
    )


def _from_zero(function: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """An argument whose error reaches below zero may lie right beside it, as a pole may."""
    return lambda x: function(np.where(x < 0, np.finfo(np.float32).tiny, x))


def _sigmoid(x: Array) -> Array:
    return np.exp(-np.logaddexp(0, -x))


def _prelu(x: Array, alpha: Array) -> Array:
    return np.where(x < 0, alpha * x, x)


def _elu(x: Array) -> Array:
    return np.where(x < 0, np.expm1(x), x)


def _leaky(node: Node) -> Array:
    return _prelu(node.inputs[0], node.options.alpha)


def _leaky_spread(node: Node, errors: Sequence[Array]) -> Amount:
    return errors[0] * max(1, abs(node.options.alpha))


def _exp_magnitude(node: Node) -> Amount:
    """e^x is 2^(x log2 e), and the exponent's rounding is the result's relative error."""
    return finite_size(node.inputs[0] * np.exp(node.inputs[0]))


def _elu_magnitude(node: Node) -> Amount:
    """TensorFlow defines and computes it as exp(x) - 1, which keeps the error of exp(x)."""
    x = node.inputs[0]
    return np.where(x < 0, _APPROXIMATED * np.exp(x), 0)


def _power_magnitude(node: Node) -> Amount:
    """Likewise, x^y is exp(y log x)."""
    result = np.abs(np.power(*node.inputs))
    return np.nan_to_num(2 * result * np.abs(np.log(result)), nan=0, posinf=0)


def _argument(node: Node) -> Amount:
    """x times a gate in [0, 1] whose own error is absolute."""
    return 2 * node.size(0)


def _product_rounding(node: Node) -> Rounding:
    """Each implementation of a complex product may be off by sqrt(5) / 2 epsilons of its size."""
    return Rounding(math.sqrt(5) if np.iscomplexobj(node.output) else _ROUNDED)


def _sum_rounding(node: Node) -> Rounding:
    """The terms may be added in any order."""
    terms = len(node.inputs)
    return Rounding(magnitude=terms * sum(map(node.size, range(terms))), terms=terms)


ERROR_MODELS = {
    "ADD": _function(np.add, _ROUNDED),
    "SUB": _function(np.subtract, _ROUNDED),
    "ADD_N": ErrorModel(lambda node, errors: sum(errors), _sum_rounding),
    "MUL": ErrorModel(
        _varied(np.multiply), _product_rounding, lambda node: np.multiply(*node.inputs)
    ),
    "STABLEHLO_ADD": _function(np.add, _ROUNDED),
    "STABLEHLO_MULTIPLY": _function(np.multiply, _ROUNDED),
    "SQUARE": _function(np.square, _ROUNDED),
    "SQUARED_DIFFERENCE": _function(lambda x, y: (x - y) ** 2, 3 * _ROUNDED),
    "PRELU": _function(_prelu, _ROUNDED),
    "LEAKY_RELU": ErrorModel(_leaky_spread, lambda node: Rounding(_ROUNDED), _leaky),
    # The remainder is exact; adding the divisor to mend its sign rounds once.
    "FLOOR_MOD": ErrorModel(
        lambda node, errors: errors[0] + errors[1], lambda node: Rounding(_ROUNDED)
    ),
    "DIV": _function(np.divide, _RECIPROCAL),
    "SQRT": _function(_from_zero(np.sqrt), _RECIPROCAL),
    "RSQRT": _function(_from_zero(lambda x: 1 / np.sqrt(x)), _RECIPROCAL),
    "COMPLEX_ABS": _function(np.abs, _RECIPROCAL),
    "EXP": _function(np.exp, _APPROXIMATED, _exp_magnitude),
    "LOG": _function(_from_zero(np.log), _APPROXIMATED),
    "ATAN2": _function(np.arctan2, _APPROXIMATED),
    "ELU": _function(_elu, _APPROXIMATED, _elu_magnitude),
    # A quotient of two approximations.
    "TANH": _function(np.tanh, 2 * _APPROXIMATED),
    "LOGISTIC": _function(_sigmoid, 2 * _APPROXIMATED),
    # Near their zeros, the error of range reduction is absolute.
    "SIN": _function(np.sin, _APPROXIMATED, lambda node: np.minimum(node.size(0), 1)),
    "COS": _function(np.cos, _APPROXIMATED, lambda node: 1),
    "POW": _function(np.power, _APPROXIMATED, _power_magnitude),
    "GELU": _function(lambda x: x * (1 + _erf(x / math.sqrt(2))) / 2, _APPROXIMATED, _argument),
    "HARD_SWISH": _function(lambda x: x * np.clip(x + 3, 0, 6) / 6, _RECIPROCAL, _argument),
}
