"""Convolutions, in float, in integers, or hybrid: with float data and integer weights."""

import math
from functools import partial

import numpy as np

from opgrid.flatmodel.model import Operator
from opgrid.semantics.arithmetic import contractions
from opgrid.semantics.arithmetic.interval import Interval
from opgrid.semantics.arithmetic.sums import Bilinear
from opgrid.semantics.records import additions, fitting, roles
from opgrid.semantics.records.builtin import (
    FLOAT,
    FLOAT16,
    QINT4,
    QINT8,
    QINT16,
    QUANTIZED,
    Accumulation,
    Addition,
    Node,
    Overflow,
    builtin,
)
from opgrid.semantics.records.weighted_sums import weighted_sum

_HYBRID_BY_CHANNEL = additions.hybrid() & additions.by_channel(1, "a scale for each channel")
_INT4_WEIGHTS = additions.operand(1, QINT4, "int4 weights")


def _is_grouped(op: Operator) -> bool:
    x, w = op.inputs[:2]
    return bool(x and w and x.shape[-1:] != w.shape[-1:])


def _is_dilated(op: Operator) -> bool:
    return bool(max(op.options.dilationHFactor, op.options.dilationWFactor) > 1)


@builtin(
    "CONV_2D",
    types=FLOAT | QUANTIZED | FLOAT16,
    ranks={0: 4, 1: 4},
    versions={
        2: additions.hybrid(),
        3: QINT8,
        4: QINT16,
        5: _HYBRID_BY_CHANNEL,
        6: Addition("groups", _is_grouped),
        7: _INT4_WEIGHTS,
        8: additions.BIAS_TYPE,
    },
    slack=0,
    operands=[
        roles.DATA,
        roles.weights(channel_axis=0, symmetric=True, at_most_8_bits=True),
        roles.BIAS,
    ],
    accumulation=Accumulation(contractions.conv_2d),
    overflow=Overflow.OF_WEIGHTS_SPOILS_ALL,
)
def conv_2d(op: Node, x: Interval, w: Interval, bias: Interval | None = None) -> Interval:
    """Each output sums a window of one group of channels times a filter, plus a bias.

    An integer bias counts steps of the data's scale times the weights', whatever scale it stores.
    With float data, uint8 weights hold int8 values. If the bias is int32, so is the
    accumulator, and a sum that does not fit it may give anything.

    Budget: that of a sum with one term for each weight of the filter. A float sum of K terms may be
    off by K * eps * (the sum of absolute values). An integer sum is exact until it is rescaled. A
    hybrid kernel may round its data to 8 bits first.
    """
    apply = partial(contractions.conv_2d, op.options)
    return _convolved(op, apply, 0, x, w, bias, math.prod(w.shape[1:]))


@builtin(
    "DEPTHWISE_CONV_2D",
    types=FLOAT | QUANTIZED | FLOAT16,
    ranks={0: 4, 1: 4},
    versions={
        2: Addition("dilation", _is_dilated),
        3: QINT8,
        4: additions.hybrid(),
        5: QINT16,
        6: _HYBRID_BY_CHANNEL,
        7: _INT4_WEIGHTS,
    },
    slack=0,
    operands=[
        roles.DATA,
        roles.weights(channel_axis=3, symmetric=True, at_most_8_bits=True),
        roles.BIAS,
    ],
    accumulation=Accumulation(contractions.depthwise_conv_2d),
    overflow=Overflow.OF_WEIGHTS_SPOILS_ALL,
    redundant_options=lambda shapes: {"depth_multiplier": shapes[1][-1] // shapes[0][-1]},
)
def depthwise_conv_2d(op: Node, x: Interval, w: Interval, bias: Interval | None = None) -> Interval:
    """Each output sums a window of one channel times a filter, plus a bias.

    Budget: that of CONV_2D, with one term for each place of the window.
    """
    apply = partial(contractions.depthwise_conv_2d, op.options)
    return _convolved(op, apply, 0, x, w, bias, math.prod(w.shape[:-1]))


@builtin(
    "CONV_3D",
    types=FLOAT,
    ranks={0: 5, 1: 5},
    operands=[roles.DATA, roles.WEIGHTS, roles.BIAS],
    overflow=Overflow.OF_WEIGHTS_SPOILS_ALL,
)
def conv_3d(op: Node, x: Interval, w: Interval, bias: Interval | None = None) -> Interval:
    """CONV_2D over three spatial axes.

    Budget: that of a sum over the filter.
    """
    apply = partial(contractions.conv_3d, op.options)
    return _convolved(op, apply, 0, x, w, bias, math.prod(w.shape[:-1]))


@builtin(
    "TRANSPOSE_CONV",
    types=FLOAT | QUANTIZED,
    ranks={1: 4, 2: 4},
    versions={
        2: additions.operand(1, QINT8, "int8 weights"),
        3: Addition("a bias", lambda op: any(op.inputs[3:])),
        4: additions.option("fusedActivationFunction", "a fused activation"),
        5: additions.BIAS_TYPE,
    },
    typed_by=2,
    slack=0,
    operands=[
        roles.shape(fitting.output_shape(0)),
        roles.weights(channel_axis=0),
        roles.DATA,
        roles.BIAS,
    ],
    accumulation=Accumulation(contractions.transpose_conv),
    overflow=Overflow.SPOILS_ALL,
)
def transpose_conv(
    op: Node, shape: Interval, w: Interval, x: Interval, bias: Interval | None = None
) -> Interval:
    """Each input adds itself times the filter to a window of the output, which starts as the bias.

    Budget: that of CONV_2D, with at most one term for each weight of the filter.
    """
    apply = partial(contractions.transpose_conv, op.options, shape.certain())
    return _convolved(op, apply, 2, x, w, bias, math.prod(w.shape[1:]))


@builtin(
    "CONV_3D_TRANSPOSE",
    types=FLOAT,
    ranks={1: 5, 2: 5},
    typed_by=2,
    operands=[roles.shape(fitting.output_shape(0)), roles.WEIGHTS, roles.DATA, roles.BIAS],
    overflow=Overflow.SPOILS_ALL,
)
def conv_3d_transpose(
    op: Node, shape: Interval, w: Interval, x: Interval, bias: Interval | None = None
) -> Interval:
    """TRANSPOSE_CONV over three spatial axes.

    Budget: that of a sum over the filter.
    """
    apply = partial(contractions.conv_3d_transpose, op.options, shape.certain())
    terms = math.prod(w.shape[:3]) * w.shape[4]
    return _convolved(op, apply, 2, x, w, bias, terms)


def _convolved(
    op: Node,
    apply: Bilinear,
    data: int,
    x: Interval,
    w: Interval,
    bias: Interval | None,
    terms: int,
) -> Interval:
    """A kernel may skip the padding or multiply its zeros, which an infinite weight makes NaN."""
    result = weighted_sum(op, apply, data, x, w, bias, terms)
    if (finite := np.isfinite(w.ideal)).all():
        return result
    meets_infinity = apply(np.ones(x.shape), 1.0 * ~finite) > 0
    return result.nan_too(np.asarray(meets_infinity.any(tuple(range(meets_infinity.ndim - 1)))))
