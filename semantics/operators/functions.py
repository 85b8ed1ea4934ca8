"""Roots, exponentials and trigonometric functions of each element."""

import numpy as np

from opgrid.semantics.arithmetic import activations
from opgrid.semantics.arithmetic.activations import LIBRARY_ULPS, RECIPROCAL_ULPS
from opgrid.semantics.arithmetic.interval import Function, Interval, corners, hull
from opgrid.semantics.records import roles
from opgrid.semantics.records.builtin import (
    FLOAT,
    FLOAT16,
    FLOAT64,
    HALVES,
    QINT8,
    QINT16,
    Node,
    builtin,
)
from opgrid.semantics.records.rescaling import function_slack

_TABULATED = FLOAT | QINT8 | QINT16


@builtin(
    "SQRT",
    types=_TABULATED | FLOAT16,
    versions={2: QINT8 | QINT16},
    slack=function_slack,
    operands=[roles.POSITIVE_DATA],
    elementwise=True,
)
def sqrt(op: Node, x: Interval) -> Interval:
    """The square root.

    Budget: 3 ULP, since hardware often takes a reciprocal root and multiplies.
    """
    return x.increasing(np.sqrt, start=0).widened(RECIPROCAL_ULPS)


@builtin(
    "RSQRT",
    types=_TABULATED | FLOAT16,
    versions={2: QINT8, 3: QINT16},
    slack=function_slack,
    operands=[roles.POSITIVE_DATA],
    elementwise=True,
)
def rsqrt(op: Node, x: Interval) -> Interval:
    """1 / sqrt(x).

    Budget: 3 ULP, for refining an estimate.
    """
    result = x.decreasing(lambda v: 1 / np.sqrt(v), start=0).widened(RECIPROCAL_ULPS)
    if not x.is_exact:  # the root of -0 is -0
        result = hull(corners(lambda v: 1 / np.sqrt(v), x), result)
    return result


@builtin(
    "EXP",
    types=_TABULATED | FLOAT16,
    versions={2: QINT8 | QINT16},
    slack=function_slack,
    elementwise=True,
)
def exp(op: Node, x: Interval) -> Interval:
    """e^x.

    Budget: a library's 4 ULP, and one more for each unit of x, whose rounding it magnifies.
    """
    return activations.exp(x)


@builtin(
    "LOG",
    types=_TABULATED | FLOAT16,
    versions={2: QINT8 | QINT16},
    slack=function_slack,
    operands=[roles.POSITIVE_DATA],
    elementwise=True,
)
def log(op: Node, x: Interval) -> Interval:
    """The natural logarithm.

    Budget: a library's 4 ULP.
    """
    return x.increasing(np.log, start=0).widened(LIBRARY_ULPS)


def _wave(x: Interval, function: Function, crest: float) -> Interval:
    result = corners(function, x)
    if x.is_exact:
        return result
    for value, phase in (1, crest), (-1, crest + np.pi):
        first, last = ((end - phase) / (2 * np.pi) for end in (x.low, x.high))
        result = result.including(value, (np.ceil(first) <= last) & (x.low < x.high))
    return result


@builtin("SIN", types=FLOAT | FLOAT16, versions={2: FLOAT16}, elementwise=True)
def sin(op: Node, x: Interval) -> Interval:
    """The sine.

    Budget: a library's 4 ULP. Reducing the angle adds an absolute epsilon.
    """
    reduction = op.precision.eps * np.minimum(x.magnitude, 1)
    return _wave(x, np.sin, np.pi / 2).widened(LIBRARY_ULPS, reduction)


@builtin("COS", types=FLOAT | FLOAT16, versions={2: FLOAT16}, elementwise=True)
def cos(op: Node, x: Interval) -> Interval:
    """The cosine.

    Budget: a library's 4 ULP. Reducing the angle adds an absolute epsilon.
    """
    return _wave(x, np.cos, 0).widened(LIBRARY_ULPS, op.precision.eps)


@builtin("ATAN2", types=FLOAT | FLOAT64 | HALVES, elementwise=True)
def atan2(op: Node, y: Interval, x: Interval) -> Interval:
    """The angle of the point (x, y), from -pi to pi.

    Budget: a library's 4 ULP.
    """
    result = corners(np.arctan2, y, x)
    if not result.is_exact:
        cut = (np.signbit(y.low) != np.signbit(y.high)) & np.signbit(x.low)
        result = result.including(-np.pi, cut).including(np.pi, cut)
    return result.widened(LIBRARY_ULPS)
