"""Builtins that scale each element by a sum over its row, which is the last axis."""

import numpy as np

from opgrid.flatmodel.arrays import Array
from opgrid.flatmodel.model import Operator
from opgrid.semantics.arithmetic.activations import LIBRARY_ULPS, RECIPROCAL_ULPS, finite_exp
from opgrid.semantics.arithmetic.interval import Interval, corners, hull, moved, quotient
from opgrid.semantics.arithmetic.sums import sum_of
from opgrid.semantics.arithmetic.windows import Axis, windows
from opgrid.semantics.records.builtin import (
    FLOAT,
    FLOAT16,
    MINUS_ONE_TO_ONE,
    QINT8,
    QINT16,
    QUANTIZED,
    QUINT8,
    ZERO_TO_ONE,
    Node,
    builtin,
)
from opgrid.semantics.records.rescaling import function_slack

_LEAST_NORM = 1e-6


def _row_length(op: Operator) -> int:
    return (op.outputs[0].shape or (1,))[-1]


@builtin(
    "SOFTMAX",
    types=FLOAT | FLOAT16 | QUANTIZED,
    versions={2: QINT8, 3: QINT16, 4: FLOAT16},
    slack=function_slack,
    fixed_lattices=ZERO_TO_ONE,
    terms=_row_length,
)
def softmax(op: Node, x: Interval) -> Interval:
    """exp(beta x) over its sum along the row.

    Budget: two exponentials, a division, and one ULP for each term. The rounding of `x - max` is
    absolute, and exp makes it relative. An integer kernel may hold each exponential in fixed
    point, with 8 bits more than its data has.
    """
    logits = x if op.option("beta") == 1 else x * op.option("beta")
    shares = shares_of(logits)
    if not op.step:
        return shares
    # The largest exponential is 1, so the largest share is the reciprocal of the sum.
    reciprocal = shares.high.max(-1, keepdims=True, initial=0)
    own_and_of_the_sum = _exponential_unit(op) * (1 + shares.high * x.shape[-1])
    return shares.widened(absolute=reciprocal * own_and_of_the_sum).clipped(0, np.inf)


def shares_of(logits: Interval) -> Interval:
    """Softmax along the last axis, in floats."""
    ulps = 2 * LIBRARY_ULPS + RECIPROCAL_ULPS + logits.shape[-1] + _exponent_ulps(logits)
    return _log_shares(logits).increasing(finite_exp).widened(ulps).clipped(0, np.inf)


def _exponential_unit(op: Node) -> float:
    return 2.0**-24 if op.input(0).dtype == "int16" else 2.0**-16


@builtin(
    "LOG_SOFTMAX",
    types=FLOAT | QINT8 | QUINT8,
    versions={2: QINT8},
    slack=0,
    fixed_lattices={"int8": (2**-4, 127), "uint8": (2**-4, 255)},
    terms=_row_length,
)
def log_softmax(op: Node, x: Interval) -> Interval:
    """x less the logarithm of the row's sum of exp(x).

    Budget: the logarithm makes the sum's relative error absolute. An integer kernel may hold each
    exponential with 8 bits more than its data has.
    """
    width = x.shape[-1]
    unit = _exponential_unit(op) if op.step else op.precision.eps
    return _log_shares(x).widened(LIBRARY_ULPS + 2, (width + LIBRARY_ULPS + np.log1p(width)) * unit)


@builtin(
    "L2_NORMALIZATION",
    fuses_none=True,
    types=FLOAT | QINT8 | QUINT8,
    versions={2: QINT8},
    fixed_lattices=MINUS_ONE_TO_ONE,
    terms=_row_length,
)
def l2_normalization(op: Node, x: Interval) -> Interval:
    """x over the row's Euclidean norm, or over 1e-6 if that is more.

    Budget: the errors of a sum, a root and a division. An integer kernel needs no least norm.
    """
    squares = sum_of(lambda v: v.sum(-1, keepdims=True), _squares(x), x.shape[-1])
    norm = squares.clipped(0, np.inf).increasing(np.sqrt).widened(RECIPROCAL_ULPS)
    divisor = norm.clipped(_LEAST_NORM, np.inf)
    if 0 < op.input_step(0) < _LEAST_NORM:
        divisor = hull(divisor, norm.clipped(op.input_step(0), np.inf))
    divisor = moved(lambda v: np.broadcast_to(v, x.shape), divisor)
    return quotient(x, divisor).clipped(-1, 1).widened(RECIPROCAL_ULPS)


@builtin("LOCAL_RESPONSE_NORMALIZATION", types=FLOAT, ranks={0: 4})
def local_response_normalization(op: Node, x: Interval) -> Interval:
    """x * (bias + alpha * s)^-beta, where s sums the squares within `radius` channels either way.

    Budget: the power magnifies the sum's error by beta, and the rounding of its own exponent.
    """
    options, depth = op.options, x.shape[-1]
    radius = min(options.radius, depth)
    sliding = windows((Axis(depth, depth, 2 * radius + 1, before=radius),))

    def nearby(values: Array) -> Array:
        return np.asarray(sliding.of(values.reshape(-1, depth, 1)).sum(-2).reshape(x.shape))

    total = sum_of(nearby, _squares(x), min(2 * radius + 1, depth)).clipped(0, np.inf)
    factor = corners(lambda base: base**-options.beta, total * options.alpha + options.bias)
    exponent = np.nan_to_num(np.abs(np.log(factor.ideal)), posinf=0)
    return x * factor.widened(LIBRARY_ULPS + RECIPROCAL_ULPS + 2 * exponent)


def _squares(x: Interval) -> Interval:
    return abs(x).increasing(np.square).rounded()


def _exponent_ulps(x: Interval) -> Array:
    """Half an ULP of `x - max` for the subtraction, and one for the change to base 2."""
    distance = x.high.max(-1, keepdims=True, initial=-np.inf) - x.low
    return np.asarray(1.5 * np.fmin(distance, -2 * np.log(x.precision.tiny)))


def _log_shares(x: Interval) -> Interval:
    """The unrounded log-softmax. It rises with the element itself, and falls with each other."""
    shifted = x.ideal - x.ideal.max(-1, keepdims=True, initial=-np.inf)
    ideal = shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))
    if x.is_exact or ideal.size == 0:
        return x.between(ideal, ideal, ideal)
    low = -np.logaddexp(0, _log_sum_of_others(x.high) - x.low)
    high = -np.logaddexp(0, _log_sum_of_others(x.low) - x.high)
    result = x.between(ideal, np.fmin(low, ideal), np.fmax(high, ideal))
    undefined = (x.may_be_nan | (x.high == np.inf)).any(-1, keepdims=True)
    undefined |= (x.low == -np.inf).all(-1, keepdims=True)
    vague = (np.isnan(low) | np.isnan(high)) & ~np.isnan(x.low).any(-1, keepdims=True)
    return result.including(-np.inf, vague).including(0, vague).nan_too(undefined)


def _log_sum_of_others(x: Array) -> Array:
    """From both sides, because taking an element out of the whole sum would cancel."""
    before, after = np.full((2, *x.shape), -np.inf)
    before[..., 1:] = np.logaddexp.accumulate(x[..., :-1], -1)
    after[..., :-1] = np.logaddexp.accumulate(x[..., :0:-1], -1)[..., ::-1]
    return np.asarray(np.logaddexp(before, after))
