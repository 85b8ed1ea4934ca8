"""Reductions over the slices that share an id. A slice whose id is negative is dropped."""

from functools import partial

import numpy as np

from opgrid.flatmodel.arrays import Array, float_info
from opgrid.semantics.arithmetic import nans
from opgrid.semantics.arithmetic.interval import Interval, Misfit, hull
from opgrid.semantics.arithmetic.sums import Fold, folded
from opgrid.semantics.records import fitting, roles
from opgrid.semantics.records.builtin import FLOAT, INT32, Node, builtin
from opgrid.semantics.records.fitting import out_shape
from opgrid.semantics.records.roles import Indices

_UNSORTED = [
    roles.DATA,
    roles.index(lambda op: Indices(out_shape(op)[0])),
    roles.shape(lambda op: out_shape(op)[:1] or [2]),
]


@builtin(
    "SEGMENT_SUM", types=FLOAT | INT32, operands=[roles.DATA, roles.index(fitting.sorted_segments)]
)
def segment_sum(op: Node, x: Interval, ids: Interval) -> Interval:
    """The sum of each segment.

    The ids must start at 0 and rise by at most 1, so that no segment is empty.

    Budget: that of a sum of the segment's terms.
    """
    segment = ids.certain()
    if segment[:1].any() or not np.isin(np.diff(segment), (0, 1)).all():
        raise Misfit("the ids of SEGMENT_SUM must start at 0 and rise by at most 1")
    count = op.exact(segment.max(initial=-1) + 1)
    return unsorted_segment_sum(op, x, ids, count)


@builtin("UNSORTED_SEGMENT_SUM", types=FLOAT | INT32, operands=_UNSORTED)
def unsorted_segment_sum(op: Node, x: Interval, ids: Interval, count: Interval) -> Interval:
    """The sum of each segment. An empty one gives 0.

    Budget: that of a sum of the segment's terms.
    """
    return folded(np.add, _by_segment(ids, count), x)


@builtin("UNSORTED_SEGMENT_PROD", types=FLOAT | INT32, operands=_UNSORTED)
def unsorted_segment_prod(op: Node, x: Interval, ids: Interval, count: Interval) -> Interval:
    """The product of each segment. An empty one gives 1.

    Budget: one ULP for each factor.
    """
    return folded(np.multiply, _by_segment(ids, count), x)


@builtin("UNSORTED_SEGMENT_MAX", types=FLOAT | INT32, operands=_UNSORTED)
def unsorted_segment_max(op: Node, x: Interval, ids: Interval, count: Interval) -> Interval:
    """The largest value of each segment, exactly. An empty one gives the lowest finite value."""
    limits = float_info(op.output.dtype) if x.is_real else np.iinfo(x.ideal.dtype)
    return _extreme(np.maximum, x, ids, count, limits.min)


@builtin("UNSORTED_SEGMENT_MIN", types=FLOAT | INT32, operands=_UNSORTED)
def unsorted_segment_min(op: Node, x: Interval, ids: Interval, count: Interval) -> Interval:
    """The smallest value of each segment, exactly. An empty one gives the highest finite value."""
    limits = float_info(op.output.dtype) if x.is_real else np.iinfo(x.ideal.dtype)
    return _extreme(np.minimum, x, ids, count, limits.max)


def _extreme(
    function: np.ufunc, x: Interval, ids: Interval, count: Interval, start: float
) -> Interval:
    def from_start(start: float) -> Interval:
        return nans.extreme(partial(folded, function, _by_segment(ids, count, start)), start, x)

    if not x.is_real or not np.isinf(x.magnitude).any():
        return from_start(start)
    # A segment of nothing but the infinity beyond `start` may give either.
    return hull(from_start(start), from_start(start * np.inf))


def _by_segment(ids: Interval, count: Interval, extreme: float | None = None) -> Fold:
    segment, segments = ids.certain(), int(count.certain().item())
    kept = segment >= 0

    def fold(function: np.ufunc, values: Array) -> Array:
        start = extreme if function.identity is None else function.identity
        result = np.full((segments, *values.shape[segment.ndim :]), start, values.dtype)
        function.at(result, segment[kept], values[kept])
        return result

    return fold
