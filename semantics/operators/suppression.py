"""Non-maximum suppression of boxes, each given by two opposite corners."""

import numpy as np

from opgrid.flatmodel.arrays import Array
from opgrid.semantics.arithmetic.activations import LIBRARY_ULPS
from opgrid.semantics.arithmetic.interval import Interval
from opgrid.semantics.records import roles
from opgrid.semantics.records.builtin import FLOAT, Node, builtin

# The roundings in three areas, in the union, which cancels up to twofold, and in the quotient.
_OVERLAP_ULPS = 10


@builtin("NON_MAX_SUPPRESSION_V4", types=FLOAT, operands=[roles.DATA, roles.DATA, roles.shape()])
def non_max_suppression_v4(
    op: Node, boxes: Interval, scores: Interval, most: Interval, overlap: Interval, least: Interval
) -> tuple[Interval, Interval]:
    """NON_MAX_SUPPRESSION_V5 with a sigma of 0, and without the scores."""
    indices, _, count = non_max_suppression_v5(
        op, boxes, scores, most, overlap, least, op.exact(0.0)
    )
    return indices, count


@builtin("NON_MAX_SUPPRESSION_V5", types=FLOAT, operands=[roles.DATA, roles.DATA, roles.shape()])
def non_max_suppression_v5(
    op: Node,
    boxes: Interval,
    scores: Interval,
    most: Interval,
    overlap: Interval,
    least: Interval,
    sigma: Interval,
) -> tuple[Interval, Interval, Interval]:
    """Pick the box with the best score above the least, again and again; pad the rest with zeros.

    Each pick drops the boxes whose intersection over union with it is above the threshold. With a
    positive sigma it also scales the others' scores by `exp(-iou^2 / (2 sigma))`, to within a few
    ULP. From the first pick that rounding or a tie could change, anything is accepted.
    """
    size, eps = int(most.certain().item()), op.precision.eps
    extents = _extents(boxes)
    # Rows of three: at the least, ideally, and at the most.
    score, threshold, floor, width = (
        np.stack([v.low, v.ideal, v.high]).reshape(3, -1) for v in (scores, overlap, least, sigma)
    )
    alive = np.ones(score.shape, bool)
    indices, kept, count = np.zeros(size, np.int64), np.zeros((3, size)), 0
    sure = 0 if scores.may_be_nan.any() or not np.isfinite(extents).all() else size + 1
    while count < size:
        alive &= score > floor[::-1]
        if not alive[1].any():
            sure = min(sure, count) if alive[2].any() else sure
            break
        best = int(np.flatnonzero(alive[1])[score[1, alive[1]].argmax()])
        if not alive[0, best] or np.count_nonzero(alive[2] & (score[2] >= score[0, best])) > 1:
            sure = min(sure, count)
        indices[count], kept[:, count], alive[:, best] = best, score[:, best], False
        count += 1
        iou = _overlaps(extents, best, eps)
        if width[1, 0] > 0:
            error = (LIBRARY_ULPS + 1 + 1 / width[1, 0]) * eps * (iou[2] > 0)
            scaled = score * np.exp(-(iou[::-1] ** 2) / (2 * width))
            score = scaled + np.abs(scaled) * error * np.array([[-1], [0], [1]])
        alive &= iou[::-1] <= threshold
    unsure, last = np.arange(size) >= sure, max(score.shape[1] - 1, 0)
    return (
        scores.between(indices, indices * ~unsure, np.where(unsure, last, indices)),
        scores.between(kept[1], kept[0], kept[2]).open(unsure),
        op.exact(count) if sure > size else scores.between(count, sure, size),
    )


def _extents(boxes: Interval) -> Array:
    """[shrunk, ideal or grown; start or end; box; axis]"""
    low, ideal, high = (v.reshape(-1, 2, 2) for v in (boxes.low, boxes.ideal, boxes.high))
    return np.array([(a.min(1), b.max(1)) for a, b in ((high, low), (ideal, ideal), (low, high))])


def _overlaps(extents: Array, one: int, eps: float) -> Array:
    """The least, ideal and greatest intersection over union of every box with one."""
    start, end = extents[:, 0], extents[:, 1]
    sides = np.minimum(end, end[:, one, None]) - np.maximum(start, start[:, one, None])
    shared, areas = np.maximum(sides, 0).prod(-1), np.maximum(end - start, 0).prod(-1)
    union = (areas + areas[:, one, None])[::-1] - shared
    iou = np.where(shared > 0, shared / np.maximum(union, 0), 0)
    return np.asarray(iou * (1 + _OVERLAP_ULPS * eps * np.array([[-1], [0], [1]])))
