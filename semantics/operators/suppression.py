"""Non-maximum suppression of boxes, each given by two opposite corners."""

import numpy as np

from opgrid.flatmodel.arrays import Array
from opgrid.semantics.arithmetic.activations import LIBRARY_ULPS, exp
from opgrid.semantics.arithmetic.interval import Interval, Misfit, moved
from opgrid.semantics.records import roles
from opgrid.semantics.records.builtin import FLOAT, QUINT8, Node, builtin

# The roundings in three areas, in the union, which cancels up to twofold, and in the quotient.
_OVERLAP_ULPS = 10


@builtin("NON_MAX_SUPPRESSION_V4", types=FLOAT, operands=[roles.DATA, roles.DATA, roles.shape()])
def non_max_suppression_v4(
    op: Node, boxes: Interval, scores: Interval, most: Interval, overlap: Interval, least: Interval
) -> tuple[Interval, Interval]:
    """NON_MAX_SUPPRESSION_V5 with a sigma of 0, and without the scores.

    Budget: from the first pick that rounding or a tie could change, anything is accepted.
    """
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
    positive sigma it also scales the others' scores by `exp(-iou^2 / (2 sigma))`.

    Budget: a few ULP of a scaled score. From the first pick that rounding or a tie could change,
    anything is accepted.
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


@builtin("TFLite_Detection_PostProcess", types=FLOAT | QUINT8)
def detection_postprocess(
    op: Node, codes: Interval, scores: Interval, anchors: Interval
) -> list[Interval]:
    """The boxes, classes and scores of the best detections, from the best down, and their count.

    An anchor is a centre and a size, each as y and x. A code, divided by the options' scales, moves
    the centre by that many sizes, and multiplies the size by its exponential. A box is given by its
    least and its greatest corner. Scores before the last `num_classes` are the background's.

    Up to `max_detections` times, the best score that reaches the threshold is picked, and drops the
    boxes whose intersection over union with its box is above the other threshold. With
    `use_regular_nms` it drops only those of its class, a class has at most `detections_per_class`
    picks, and the rows left over are zeros. Without it, a box competes by its best score, a pick
    has a row for each of its `max_classes_per_detection` best classes, and other rows are open.

    Budget: a corner has the errors of its arithmetic and of `exp`, and a score is only dequantized.
    From the first pick that rounding or a tie could change, anything is accepted.
    """
    options = op.custom_options
    most, classes = options.get("max_detections", 0), options.get("num_classes", 0)
    rows_each, regular = options.get("max_classes_per_detection", 0), options.get("use_regular_nms")
    if (
        codes.shape[0] != 1
        or scores.shape[2] - classes not in (0, 1)
        or min(classes, rows_each) < 1
    ):
        raise Misfit("it needs a batch of one, a score for each class, and a row for each pick")
    boxes, scores = _decoded(op, codes[0], anchors), scores[0, :, -classes:].rounded()
    ranked = scores.increasing(lambda each: -np.sort(-each))
    picks, sure = _picks(op, boxes, scores if regular else ranked[:, :1])
    box, column = np.array(picks, np.intp).reshape(-1, 2).T
    if regular:
        rows, sure_rows = np.arange(len(picks)), sure
        labels, picked = op.exact(column * 1.0), scores[box, column]
    else:
        best = np.arange(min(rows_each, classes))
        rows, sure_rows = (
            (rows_each * np.arange(len(picks))[:, None] + best).ravel(),
            sure * rows_each,
        )
        labels, picked = (x[:, best].reshape(-1) for x in (_classes(scores[box]), ranked[box]))
        box = box.repeat(best.size)
    every = np.arange(most * rows_each)
    is_open = (every >= sure_rows) | (every >= most if regular else ~np.isin(every, rows))

    def placed(values: Array) -> Array:
        table = np.zeros((1, every.size, *values.shape[1:]), values.dtype)
        table[0, rows] = values
        return table

    results = []
    for each in (boxes[box], labels, picked):
        table = moved(placed, each)
        where = np.broadcast_to(is_open[:, None] if table.ideal.ndim == 3 else is_open, table.shape)
        results.append(table.open(where).nan_too(where))
    count = (len(picks),) * 3 if sure > most else (len(picks), sure, most)
    return [*results, scores.between(*np.array(count, float)[:, None])]


def _decoded(op: Node, codes: Interval, anchors: Interval) -> Interval:
    scales = op.exact([float(op.custom_options.get(f"{name}_scale", 0)) for name in "yxhw"])
    codes = (codes[:, :4].rounded() / scales.rounded()).widened(1)  # or times a rounded reciprocal
    centre, size = anchors[:, :2].rounded(), anchors[:, 2:].rounded()
    shift, half = codes[:, :2] * size, exp(codes[:, 2:]) * size * 0.5
    # The three terms of a corner may be added in any order.
    error = op.precision.eps * (centre.magnitude + shift.magnitude + half.magnitude)
    ends = ((centre + shift + each).widened(0, error) for each in (-half, half))
    return moved(lambda *each: np.concatenate(each, 1), *ends)


def _picks(op: Node, boxes: Interval, scores: Interval) -> tuple[list[tuple[int, int]], int]:
    """The row and column of each picked score. A pick suppresses boxes in its own column only.

    Also how many picks are sure, which is more than the most if their number is sure too.
    """
    options, extents = op.custom_options, _extents(boxes)
    most = options.get("max_detections", 0)
    each = options.get("detections_per_class", 100) if options.get("use_regular_nms") else most
    least, overlap = (
        op.exact(float(options.get(f"nms_{name}_threshold", 0))).rounded()
        for name in ("score", "iou")
    )
    # Rows of three: at the least, ideally, and at the most.
    score = np.stack([scores.low, scores.ideal, scores.high])
    alive = score >= np.reshape([least.high, least.ideal, least.low], (3, 1, 1))
    limits = np.reshape([overlap.low, overlap.ideal, overlap.high], (3, 1))
    sure = 0 if scores.may_be_nan.any() or not np.isfinite(extents).all() else most + 1
    picks: list[tuple[int, int]] = []
    while len(picks) < most:
        if not alive[1].any():
            return picks, min(sure, len(picks)) if alive[2].any() else sure
        box, column = map(int, np.argwhere(alive[1])[score[1][alive[1]].argmax()])
        rivals = np.count_nonzero(alive[2] & (score[2] >= score[0, box, column]))
        if rivals > 1 or not alive[0, box, column]:
            sure = min(sure, len(picks))
        picks.append((box, column))
        alive[:, box, column] = False
        alive[:, :, column] &= _overlaps(extents, box, op.precision.eps)[::-1] <= limits
        alive[:, :, column] &= sum(other == column for _, other in picks) < each
    return picks, sure


def _classes(scores: Interval) -> Interval:
    """Each box's classes from the best score down. Those whose scores may be equal may swap."""
    order = np.argsort(-scores.ideal, kind="stable")
    low, high = (-np.sort(-each)[:, :, None] for each in (scores.low, scores.high))
    fits = (scores.high[:, None] >= low) & (scores.low[:, None] <= high)
    last = scores.shape[1] - 1 - fits[..., ::-1].argmax(-1)
    return scores.between(order * 1.0, fits.argmax(-1) * 1.0, last * 1.0)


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
