"""Valid values for an operator's operand: a range, or the exact values that shapes imply."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import combinations

import numpy as np

from opgrid.flatmodel.arrays import Shape
from opgrid.flatmodel.model import Graph, Operator, Tensor
from opgrid.generators.declare.values import Domain

Demand = Domain | Sequence[int]  # values are repeated or cut to fill the operand

POSITIVE = Domain(typical=(0.25, 2))
# These pass their first operand's values through, so their readers' demands apply to it.
_MOVES = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "CAST", "QUANTIZE", "DEQUANTIZE")


def demand_on(tensor: Tensor, graph: Graph) -> Demand | None:
    """Return what the first operator that constrains this tensor requires of its values."""
    pending, seen = [tensor], {tensor}
    for each in pending:
        for op in graph.operators:
            for slot in (slot for slot, operand in enumerate(op.inputs) if operand is each):
                if rule := _RULES.get((op.name, slot)):
                    with suppress(IndexError, ValueError, ZeroDivisionError):  # shapes may be unset
                        return rule(op)
                elif op.name in _MOVES and slot == 0:
                    pending += set(op.outputs) - seen
                    seen.update(op.outputs)
    return None


def _in_shape(op: Operator, slot: int = 0) -> Shape:
    tensor = op.inputs[slot]
    return tensor.shape if tensor else ()


def _out_shape(op: Operator) -> Shape:
    return op.outputs[0].shape


def _count(op: Operator, slot: int) -> int:
    return math.prod(_in_shape(op, slot))


def _indices(sizes: int | Shape) -> Domain:
    """Return a domain of indices. With several sizes, the last axis runs over them."""
    if np.min(sizes) < 1:
        raise ValueError("no index fits")
    return Domain(draw=lambda rng, shape: rng.integers(0, sizes, shape))


def _output_shape(slot: int) -> Callable[[Operator], Demand]:
    return lambda op: _out_shape(op) if len(_out_shape(op)) == _count(op, slot) else [2]


def _new_shape(op: Operator) -> Demand:
    rank, size = _count(op, 1), _count(op, 0)
    fits = len(_out_shape(op)) == rank and math.prod(_out_shape(op)) == size
    return _out_shape(op) if fits else [size, *[1] * (rank - 1)]


def _multiples(op: Operator) -> Demand:
    if len(_out_shape(op)) != len(_in_shape(op)):
        return [2]
    return [
        max(after // before, 1) for before, after in zip(_in_shape(op), _out_shape(op), strict=True)
    ]


def _paddings(op: Operator) -> Demand:
    added = (
        max(after - before, 0) for before, after in zip(_in_shape(op), _out_shape(op), strict=True)
    )
    return [side for total in added for side in (total // 2, total - total // 2)]


def _permutation(op: Operator) -> Demand:
    free = list(reversed(range(len(_in_shape(op)))))
    if sorted(_in_shape(op)) != sorted(_out_shape(op)):
        return free
    return [free.pop([_in_shape(op)[axis] for axis in free].index(size)) for size in _out_shape(op)]


def _reduced_axes(op: Operator) -> Demand:
    shape = _in_shape(op)
    for axes in combinations(range(len(shape)), min(_count(op, 1), len(shape))):
        kept = tuple(1 if axis in axes else size for axis, size in enumerate(shape))
        if _out_shape(op) in (
            kept,
            tuple(size for axis, size in enumerate(shape) if axis not in axes),
        ):
            return axes
    return [0]


def _changed_axis(before: Shape, after: Shape) -> list[int]:
    pairs = enumerate(zip(before, after, strict=False))
    return [next((axis for axis, (a, b) in pairs if a != b), max(len(after) - 1, 0))]


def _split_sizes(op: Operator) -> Demand:
    axis = op.inputs[2].constant if op.inputs[2] else None
    found = _changed_axis(_in_shape(op), _out_shape(op))[0] if axis is None else axis.flat[0]
    return [output.shape[found] for output in op.outputs]


def _sizes_of_slice(op: Operator) -> Demand:
    return _out_shape(op) if len(_out_shape(op)) == len(_in_shape(op)) else [1]


_REDUCTIONS = "SUM MEAN REDUCE_MAX REDUCE_MIN REDUCE_PROD REDUCE_ANY REDUCE_ALL ARG_MAX ARG_MIN"
_SEGMENTS = " ".join(f"UNSORTED_SEGMENT_{name}" for name in ("SUM", "PROD", "MAX", "MIN"))
_TABLE: list[tuple[str, int, Callable[[Operator], Demand]]] = [
    ("LOG SQRT RSQRT POW STABLEHLO_LOG STABLEHLO_RSQRT STABLEHLO_POWER", 0, lambda op: POSITIVE),
    ("DIV FLOOR_DIV FLOOR_MOD STABLEHLO_DIVIDE STABLEHLO_REMAINDER", 1, lambda op: POSITIVE),
    # Indices
    ("GATHER", 1, lambda op: _indices(_in_shape(op)[op.options.axis if op.options else 0])),
    ("GATHER_ND", 1, lambda op: _indices(_in_shape(op)[: _in_shape(op, 1)[-1]])),
    ("SCATTER_ND", 0, lambda op: _indices(_out_shape(op)[: _in_shape(op)[-1]])),
    ("EMBEDDING_LOOKUP", 0, lambda op: _indices(_in_shape(op, 1)[0])),
    ("SPARSE_TO_DENSE", 0, lambda op: _indices(_out_shape(op))),
    (
        "SEGMENT_SUM",
        1,
        lambda op: [i * _out_shape(op)[0] // _count(op, 1) for i in range(_count(op, 1))],
    ),
    (_SEGMENTS, 1, lambda op: _indices(_out_shape(op)[0])),
    ("REVERSE_SEQUENCE", 1, lambda op: _indices(_in_shape(op)[op.options.seqDim] + 1)),
    ("SLICE STRIDED_SLICE", 1, lambda op: [0]),
    # Shapes and sizes
    ("FILL TRANSPOSE_CONV CONV_3D_TRANSPOSE", 0, _output_shape(0)),
    ("RANDOM_UNIFORM RANDOM_STANDARD_NORMAL", 0, _output_shape(0)),
    ("BROADCAST_TO SPARSE_TO_DENSE", 1, _output_shape(1)),
    ("SCATTER_ND", 2, _output_shape(2)),
    ("RESHAPE", 1, _new_shape),
    ("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", 1, lambda op: _out_shape(op)[1:3] or [2]),
    ("TILE", 1, _multiples),
    ("PAD PADV2 MIRROR_PAD", 1, _paddings),
    ("SLICE STRIDED_SLICE", 2, _sizes_of_slice),
    ("STRIDED_SLICE", 3, lambda op: [1]),
    ("SPLIT_V", 1, _split_sizes),
    ("TOPK_V2", 1, lambda op: _out_shape(op)[-1:] or [1]),
    ("ONE_HOT", 1, lambda op: [_out_shape(op)[op.options.axis]]),
    (_SEGMENTS, 2, lambda op: _out_shape(op)[:1] or [2]),
    ("RANGE", 0, lambda op: [0]),
    ("RANGE", 1, lambda op: _out_shape(op) or [4]),
    ("RANGE", 2, lambda op: [1]),
    ("SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND", 1, lambda op: [1]),
    ("SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND", 2, lambda op: [0]),
    # Axes
    (_REDUCTIONS, 1, _reduced_axes),
    ("TRANSPOSE", 1, _permutation),
    ("EXPAND_DIMS", 1, lambda op: _changed_axis(_in_shape(op), _out_shape(op))),
    ("SPLIT", 0, lambda op: _changed_axis(_in_shape(op, 1), _out_shape(op))),
    ("SPLIT_V", 2, lambda op: _changed_axis(_in_shape(op), _out_shape(op))),
    ("CUMSUM REVERSE_V2", 1, lambda op: range(_count(op, 1))),
]
_RULES = {(name, slot): rule for names, slot, rule in _TABLE for name in names.split()}
