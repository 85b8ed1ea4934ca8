"""Pools over windows of an image. The padding takes no part in them."""

import numpy as np

from opgrid.flatmodel.model import Operator
from opgrid.semantics.arithmetic import nans
from opgrid.semantics.arithmetic.activations import RECIPROCAL_ULPS
from opgrid.semantics.arithmetic.interval import Interval
from opgrid.semantics.arithmetic.sums import divided, sum_of
from opgrid.semantics.arithmetic.windows import Windows, spatial_axes, windows
from opgrid.semantics.records.builtin import (
    FLOAT,
    FLOAT16,
    GUARD_BITS_ROUNDING,
    INT8,
    INT16,
    QINT8,
    QINT16,
    QUANTIZED,
    UINT8,
    Node,
    builtin,
)
from opgrid.semantics.records.weighted_sums import SHORT_MULTIPLIER, rescaled, roundings_of


def _window_size(op: Operator) -> int:
    height, width = op.inputs[0].shape[1:3] if op.inputs[0] else (0, 0)
    return int(min(op.options.filterHeight, height) * min(op.options.filterWidth, width))


@builtin(
    "AVERAGE_POOL_2D",
    types=FLOAT | QUANTIZED | FLOAT16,
    ranks={0: 4},
    versions={2: QINT8, 3: QINT16},
    slack=0,
    keeps_lattice=True,
    terms=_window_size,
)
def average_pool_2d(op: Node, x: Interval) -> Interval:
    """The mean of each window.

    Budget: that of a sum and a division. An integer kernel divides its sum once, or multiplies it
    by a short reciprocal and rounds twice.
    """
    sliding = _windows(op, x)
    roundings = roundings_of(op, sliding.table.shape[1])
    mean = divided(sum_of(lambda v: sliding.of(v).sum(-2), x, roundings), sliding.counts)
    if not op.step:
        return mean
    if op.step == op.input_step(0):
        return mean.off_by(SHORT_MULTIPLIER, op.step * GUARD_BITS_ROUNDING)
    return rescaled(op, mean, op.input_step(0) / sliding.counts)


@builtin(
    "MAX_POOL_2D",
    types=FLOAT | QUANTIZED | INT8 | INT16 | UINT8,
    ranks={0: 4},
    versions={2: QINT8, 3: QINT16},
    keeps_lattice=True,
)
def max_pool_2d(op: Node, x: Interval) -> Interval:
    """The largest value of each window, exactly. NaN may win or be passed over."""
    sliding = _windows(op, x)
    if not x.is_real:
        return x.increasing(lambda v: sliding.of(v, np.iinfo(v.dtype).min).max(-2))
    return nans.extreme(
        lambda v: v.increasing(lambda u: sliding.of(u, -np.inf).max(-2)), -np.inf, x
    )


@builtin("L2_POOL_2D", types=FLOAT, ranks={0: 4}, terms=_window_size)
def l2_pool_2d(op: Node, x: Interval) -> Interval:
    """The root of the mean square of each window.

    Budget: that of a sum and a root.
    """
    squares = abs(x).increasing(np.square).rounded()
    mean = average_pool_2d(op, squares).clipped(0, np.inf)
    return mean.increasing(np.sqrt).widened(RECIPROCAL_ULPS)


def _windows(op: Node, x: Interval) -> Windows:
    kernel = op.options.filterHeight, op.options.filterWidth
    return windows(spatial_axes(op.options, x.shape[1:-1], kernel))
