"""Widen one operator's intervals by the losses that a runtime declares for it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from opgrid.flatmodel.arrays import Array
from opgrid.flatmodel.model import Tensor
from opgrid.semantics.arithmetic.interval import Interval, hull
from opgrid.semantics.records.builtin import Builtin, Node
from opgrid.semantics.records.losses import Loss

# An entry of a table is rounded, and so are its correction and the interpolation.
_TABLE_ROUNDINGS = 1.5


def lossy_operands(node: Node, operands: Sequence[Interval | None]) -> Sequence[Interval | None]:
    """Steps are those of the coarsest operand, since the others are brought to its scale."""
    step = max(map(_step_of, node.operator.inputs), default=0)
    for loss in node.losses:
        if loss.of_operands:
            operands = [x and (_off_by(x, loss, step) if x.is_real else x) for x in operands]
    return operands


def lossy_result(
    record: Builtin, node: Node, operand: Interval | None, result: Interval, tensor: Tensor
) -> Interval:
    for loss in node.losses:
        if loss.table and operand and len(node.operator.inputs) == 1:
            result = hull(result, *_looked_up(record, node, operand, loss.table))
        if not loss.of_operands:
            result = _off_by(result, loss, _step_of(tensor))
    return result


def _step_of(tensor: Tensor | None) -> float:
    return float(tensor.lattice.scale.max()) if tensor and tensor.lattice else 0


def _off_by(x: Interval, loss: Loss, step: float) -> Interval:
    if x.ideal.dtype.kind in "iu":  # the step of a plain integer is 1
        return _integers_off_by(
            x, loss.relative * np.abs(x.ideal * 1.0) + loss.absolute + loss.steps
        )
    relative = loss.relative + loss.ulps * x.precision.eps
    absolute = loss.absolute + loss.steps * step
    if not ((x.is_real or x.is_complex) and (relative or absolute)):
        return x
    wider = replace(x.off_by(relative, absolute), random=x.random)
    if x.typical is None:
        return wider
    return replace(wider, typical=x.typical + (x.typical > 0) * (relative * x.magnitude + absolute))


def _integers_off_by(x: Interval, amount: Array) -> Interval:
    """Floats count exactly only up to 2^53, so the ends are never allowed to move inwards."""
    limits, dtype = np.iinfo(x.ideal.dtype), x.ideal.dtype
    top = np.nextafter(float(limits.max) + 1, 0)
    low = np.clip(np.ceil(x.low - amount), limits.min, top).astype(dtype)
    high = np.clip(np.floor(x.high + amount), limits.min, top).astype(dtype)
    return x.between(x.ideal, np.minimum(low, x.low), np.maximum(high, x.high))


def _looked_up(record: Builtin, node: Node, x: Interval, intervals: int) -> list[Interval]:
    """What a table over the operand's range gives, with its entries clamped to the output's.

    The entries may be the function's own values, or be moved by half of the error in the middle
    of their interval, which centres that error.
    """
    source, target = node.input(0).lattice, node.output.lattice
    if not (source and target):
        return []
    first, last = source.real(np.array(source.limits))
    lowest, highest = target.real(np.array(target.limits))
    points = np.linspace(first, last, 2 * intervals + 1)
    points = np.maximum(points, 0) if record.operand(0).positive else points
    function = record.meaning(node, node.exact(points))
    assert isinstance(function, Interval)
    values = np.nan_to_num(function.ideal, posinf=highest, neginf=lowest)
    entries, middles = values[::2], values[1::2]
    correction = np.append(((entries[:-1] + entries[1:]) / 2 - middles) / 2, 0)
    # The top bits of a value are its index, so the last entry is one step past the end.
    places = np.linspace(first, last + source.scale, intervals + 1)

    def interpolated(table: Array) -> Interval:
        table = np.clip(table, lowest, highest)
        ends = np.interp(x.low, places, table), np.interp(x.high, places, table)
        between = x.between(ends[0], np.minimum(*ends), np.maximum(*ends))
        return between.widened(0, _TABLE_ROUNDINGS * node.step)

    return [interpolated(entries), interpolated(entries - correction)]
