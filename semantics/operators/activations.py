"""Activation functions, as operators of their own."""

import math

import numpy as np

from opgrid.flatmodel.arrays import Array
from opgrid.semantics.arithmetic import activations, nans, predicates
from opgrid.semantics.arithmetic.activations import FUSED, LIBRARY_ULPS, RECIPROCAL_ULPS
from opgrid.semantics.arithmetic.interval import Amount, Function, Interval, chosen, corners
from opgrid.semantics.records import roles
from opgrid.semantics.records.builtin import (
    FLOAT,
    FLOAT16,
    HALVES,
    MINUS_ONE_TO_ONE,
    QINT8,
    QINT16,
    QUANTIZED,
    QUINT8,
    ZERO_TO_ONE,
    Accumulation,
    Node,
    builtin,
    double_rounding,
)
from opgrid.semantics.records.rescaling import function_slack, rescaling_slack

_TYPES = FLOAT | QUANTIZED
_SIGNED = {2: QINT8, 3: QINT16}


@builtin(
    "RELU",
    types=_TYPES | FLOAT16,
    versions={2: QINT8 | QUINT8, 3: QINT16},
    slack=rescaling_slack,
    accumulation=Accumulation(activation=FUSED.RELU),
    elementwise=True,
)
def relu(op: Node, x: Interval) -> Interval:
    """max(x, 0). NaN stays, or becomes 0."""
    return nans.clamped(x, 0, np.inf)


@builtin(
    "RELU6",
    types=_TYPES | FLOAT16,
    versions=_SIGNED,
    slack=rescaling_slack,
    accumulation=Accumulation(activation=FUSED.RELU6),
    elementwise=True,
)
def relu6(op: Node, x: Interval) -> Interval:
    """x, clamped between 0 and 6. NaN stays, or is clamped too."""
    return nans.clamped(x, 0, 6)


@builtin(
    "RELU_N1_TO_1",
    types=_TYPES - QINT16 | FLOAT16,
    slack=rescaling_slack,
    accumulation=Accumulation(activation=FUSED.RELU_N1_TO_1),
    elementwise=True,
)
def relu_n1_to_1(op: Node, x: Interval) -> Interval:
    """x, clamped between -1 and 1. NaN stays, or is clamped too."""
    return nans.clamped(x, -1, 1)


@builtin("RELU_0_TO_1", types=_TYPES - QINT16, slack=rescaling_slack, elementwise=True)
def relu_0_to_1(op: Node, x: Interval) -> Interval:
    """x, clamped between 0 and 1. NaN stays, or is clamped too."""
    return nans.clamped(x, 0, 1)


def _by_sign(x: Interval, negative: Function, positive: Function = lambda x: x) -> Interval:
    """One function of the interval below zero, and another from zero upwards."""
    below, above = x.clipped(-np.inf, 0), x.clipped(0, np.inf)
    return chosen(predicates.less(x, Interval.exact(0.0)), negative(below), positive(above))


def _two_slopes_slack(op: Node) -> Amount:
    slope = op.input_step(1) if op.operator.name == "PRELU" else abs(op.option("alpha"))
    return np.max(double_rounding(np.array([1, slope]) * op.input_step(0) / op.step))


@builtin(
    "PRELU",
    types=_TYPES | FLOAT16,
    operands=[roles.DATA, roles.SLOPES],
    slack=_two_slopes_slack,
    broadcasts=True,
)
def prelu(op: Node, x: Interval, alpha: Interval) -> Interval:
    """alpha * x below zero, rounded once, and x elsewhere."""
    return _by_sign(x, lambda below: below * alpha)


@builtin(
    "LEAKY_RELU",
    types=_TYPES | FLOAT16,
    versions={2: QINT16},
    slack=_two_slopes_slack,
    accumulation=Accumulation(negative_slope="alpha"),
    elementwise=True,
)
def leaky_relu(op: Node, x: Interval) -> Interval:
    """alpha * x below zero, rounded once, and x elsewhere."""
    return _by_sign(x, lambda below: below * op.exact(float(op.option("alpha"))).rounded())


@builtin("ELU", types=FLOAT | QINT8 | FLOAT16, slack=function_slack, elementwise=True)
def elu(op: Node, x: Interval) -> Interval:
    """e^x - 1 below zero, and x elsewhere.

    Budget: a library's 4 ULP of e^x, which the subtraction keeps as an absolute error.
    """
    error = LIBRARY_ULPS * op.precision.eps * np.exp(np.minimum(x.high, 0))
    return _by_sign(x, lambda below: below.increasing(np.expm1).widened(LIBRARY_ULPS, error))


@builtin(
    "LOGISTIC",
    types=_TYPES | HALVES,
    versions=_SIGNED,
    slack=function_slack,
    fixed_lattices=ZERO_TO_ONE,
    elementwise=True,
)
def logistic(op: Node, x: Interval) -> Interval:
    """1 / (1 + e^-x).

    Budget: 8 ULP, as a quotient of two approximations.
    """
    return activations.logistic(x)


@builtin(
    "TANH",
    types=_TYPES | HALVES,
    versions=_SIGNED,
    slack=function_slack,
    fixed_lattices=MINUS_ONE_TO_ONE,
    elementwise=True,
)
def tanh(op: Node, x: Interval) -> Interval:
    """The hyperbolic tangent.

    Budget: 8 ULP, as a quotient of two approximations.
    """
    return activations.tanh(x)


def _gated(x: Interval, function: Function, dip: float, ulps: float) -> Interval:
    """x times a gate between 0 and 1, whose error is absolute. The product is least at `dip`."""
    result = corners(function, x)
    if not x.is_exact:
        result = result.including(function(np.array(dip)), x.holds(dip))
    return result.widened(ulps, 2 * x.precision.eps * np.nan_to_num(x.magnitude, posinf=0))


def _hard_swish_slack(op: Node) -> Amount:
    """Three 16-bit products lose 1.5 units, and three of 2^-15 of at most 255 steps."""
    return (1.5 / 64 + 3 * 255 / 2**15) * op.input_step(0) / op.step


@builtin("HARD_SWISH", types=_TYPES - QINT16 | FLOAT16, slack=_hard_swish_slack, elementwise=True)
def hard_swish(op: Node, x: Interval) -> Interval:
    """x * relu6(x + 3) / 6.

    Budget: the gate is off by up to two epsilons, and the division costs 3 ULP.
    """
    return _gated(x, lambda v: v * np.clip(v + 3, 0, 6) / 6, -1.5, RECIPROCAL_ULPS)


_erfc = np.vectorize(math.erfc, otypes=[np.float64])


def _gelu(x: Array) -> Array:
    return x * _erfc(-x / math.sqrt(2)) / 2


def _gelu_by_tanh(x: Array) -> Array:
    return x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2


@builtin(
    "GELU",
    types=_TYPES | FLOAT16,
    versions={2: QUANTIZED, 3: FLOAT16},
    slack=function_slack,
    elementwise=True,
)
def gelu(op: Node, x: Interval) -> Interval:
    """x times the normal distribution function of x, or with `approximate` its tanh formula.

    Budget: a library's 4 ULP, and the gate is off by up to two epsilons.
    """
    function, dip = (_gelu_by_tanh, -0.7524614) if op.option("approximate") else (_gelu, -0.7517915)
    return _gated(x, function, dip, LIBRARY_ULPS)
