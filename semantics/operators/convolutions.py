"""Convolutions, in float, in integers, or hybrid: with float data and integer weights.

A float sum of K terms may be off by K * eps * (the sum of absolute values). An integer sum is exact
until it is rescaled. A hybrid kernel may round its data to 8 bits first.
"""

import math
from functools import partial

import numpy as np

from opgrid.semantics import contractions
from opgrid.semantics.interval import Interval
from opgrid.semantics.records import FLOAT, QINT8, QINT16, QUANTIZED, Node, builtin
from opgrid.semantics.sums import weighted_sum


@builtin(
    "CONV_2D",
    types=FLOAT | QUANTIZED,
    versions={
        2: "hybrid",
        3: QINT8,
        4: QINT16,
        5: "hybrid with a scale for each channel",
        6: "groups",
        7: "int4 weights",
        8: "a choice of the bias's type",
    },
    slack=0,
)
def conv_2d(op: Node, x: Interval, w: Interval, bias: Interval | None = None) -> Interval:
    """Each output sums a window of one group of channels times a filter, plus a bias.

    It has the error of a sum with one term for each weight of the filter.
    """
    apply = partial(contractions.conv_2d, op.options)
    return _padded(weighted_sum(op, apply, 0, x, w, bias, math.prod(w.shape[1:])), w)


@builtin(
    "DEPTHWISE_CONV_2D",
    types=FLOAT | QUANTIZED,
    versions={
        2: "dilation",
        3: QINT8,
        4: "hybrid",
        5: QINT16,
        6: "hybrid with a scale for each channel",
        7: "int4 weights",
    },
    slack=0,
)
def depthwise_conv_2d(op: Node, x: Interval, w: Interval, bias: Interval | None = None) -> Interval:
    """Each output sums a window of one channel times a filter, plus a bias.

    It has the error of a sum with one term for each place of the window.
    """
    apply = partial(contractions.depthwise_conv_2d, op.options)
    return _padded(weighted_sum(op, apply, 0, x, w, bias, math.prod(w.shape[:-1])), w)


@builtin("CONV_3D", types=FLOAT)
def conv_3d(op: Node, x: Interval, w: Interval, bias: Interval | None = None) -> Interval:
    """CONV_2D over three spatial axes, with the error of a sum over the filter."""
    apply = partial(contractions.conv_3d, op.options)
    return _padded(weighted_sum(op, apply, 0, x, w, bias, math.prod(w.shape[:-1])), w)


@builtin(
    "TRANSPOSE_CONV",
    types=FLOAT | QUANTIZED,
    versions={2: QINT8, 3: "a bias", 4: "a fused activation", 5: "a choice of the bias's type"},
    typed_by=2,
    slack=0,
)
def transpose_conv(
    op: Node, shape: Interval, w: Interval, x: Interval, bias: Interval | None = None
) -> Interval:
    """Each input adds itself times the filter to a window of the output, which starts as the bias.

    It has the error of a sum with at most one term for each weight of the filter.
    """
    apply = partial(contractions.transpose_conv, op.options, shape.certain())
    return _padded(weighted_sum(op, apply, 2, x, w, bias, math.prod(w.shape[1:])), w)


@builtin("CONV_3D_TRANSPOSE", types=FLOAT, typed_by=2)
def conv_3d_transpose(
    op: Node, shape: Interval, w: Interval, x: Interval, bias: Interval | None = None
) -> Interval:
    """TRANSPOSE_CONV over three spatial axes, with the error of a sum over the filter."""
    apply = partial(contractions.conv_3d_transpose, op.options, shape.certain())
    terms = math.prod(w.shape[:3]) * w.shape[4]
    return _padded(weighted_sum(op, apply, 2, x, w, bias, terms), w)


def _padded(result: Interval, w: Interval) -> Interval:
    """A kernel may skip the padding or multiply its zeros, which an infinite weight makes NaN."""
    return result.nan_too(np.array(not np.isfinite(w.ideal).all()))
