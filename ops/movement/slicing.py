"""Plain and strided slices."""

import tensorflow as tf

from opgrid import Tensors, grid, op_set
from opgrid.ops import spaces
from opgrid.ops.common import INDEX_TYPES, KINDS, RUNTIME
from opgrid.ops.modes import KERNEL_MODES
from .shared import ASSORTED, BYTES, INT64, NUMBERS, RANKS, WRAPPED

SLICED = [*BYTES, "float16", "uint32", "bool", "string"]
STRIDED = [*SLICED, "int16"]

# Shape, begin and size.
BOXES = [
    ((70,), (2,), (67,)),
    ((4, 35), (1, 1), (2, 33)),
    ((5, 17), (1, 0), (-1, -1)),
    ((4, 5, 7), (1, 0, 2), (3, 4, -1)),
    ((3, 4, 3, 5), (0, 1, 1, 1), (3, -1, 2, 4)),
    ((2, 3, 3, 2, 5), (1, 0, 1, 0, 2), (1, 2, -1, 2, 3)),
]
ODD_BOXES = [
    ((3, 4), (1, 2), (0, 1)),
    ((3, 4), (3, 0), (-1, 2)),
    ((3, 4), (2, 3), (1, 1)),
    ((None, 7), (1, 2), (-1, 4)),
    ((0, 7), (0, 2), (-1, 4)),
]
BEGINS = [(0, 1), (-1, -2)]


@op_set(emits="SLICE", modes=KERNEL_MODES)
@grid("shapes", box=BOXES, kind=KINDS, dtype=SLICED)
@grid("index types", box=BOXES[1:4], kind=KINDS, index_dtype=INT64, dtype=SLICED)
@grid("odd shapes", box=ODD_BOXES, kind=KINDS, dtype=["float32", "int64", "string"])
@grid("high ranks", box=[(RANKS[5], (1, 0, 0, 0, 1, 0), (1, 2, 1, 2, 2, 2))], kind=KINDS)
@grid("converted io", box=BOXES[1:2], kind=["constant"], modes=WRAPPED)
@spaces.SLICE
def slice_(t: Tensors, box, kind, dtype="float32", index_dtype="int32"):
    shape, begin, size = box
    x = t.input("x", shape, dtype)
    start = t.given("begin", begin, kind, index_dtype)
    return tf.slice(x, start, t.given("size", size, kind, index_dtype))


@op_set(emits="STRIDED_SLICE", modes=KERNEL_MODES)
@grid("strides", begin=BEGINS, end=[(4, 9), (1, 0)], strides=[(1, 2), (-1, -3)], indices=KINDS)
@grid(
    "shrunk axes",
    begin=[(1, 2)],
    end=[(3, 8)],
    strides=[(2, 2)],
    begin_mask=[0, 2],
    shrink_mask=[0, 1],
)
@grid("dtypes", begin=[(0, 1)], end=[(4, 9)], strides=[(1, 2)], dtype=ASSORTED)
@grid(
    "masks",
    shape=[(3, 4, 17)],
    begin=[(1, -1, 2)],
    end=[(2, 1, -3)],
    strides=[(1, -1, 2)],
    begin_mask=[0, 1, 6],
    end_mask=[0, 3, 4],
    shrink_mask=[0, 1],
    dtype=["float32", "int64", "string"],
    where=lambda begin_mask, end_mask, shrink_mask: not shrink_mask & (begin_mask | end_mask),
)
@grid(
    "ranks",
    shape=[(3, 67), (4, 5, 6), (3, 5, 2, 5), (3, 4, 2, 3, 2)],
    begin=[(-1, 1)],
    end=[(-99, 99)],
    strides=[(-1, 2)],
    indices=KINDS,
    dtype=STRIDED,
)
@grid(
    "new axes",
    shape=[(3, 4, 5), (3, 2, 4, 5)],
    begin=[(1, 0, 1)],
    end=[(3, 4, 4)],
    strides=[(1, 1, 2)],
    ellipsis_mask=[0, 1, 2],
    new_axis_mask=[0, 2, 4],
    indices=KINDS,
    where=lambda ellipsis_mask, new_axis_mask: not ellipsis_mask & new_axis_mask,
)
@grid(
    "odd shapes",
    shape=[(None, 35), (0, 9), RANKS[5]],
    begin=[(0, 1)],
    end=[(9, 34)],
    strides=[(1, 1), (2, 3)],
    index_dtype=INDEX_TYPES,
)
@grid(
    "unit strides",
    begin=[(1, 2), (0, 0)],
    end=[(3, 8)],
    strides=[(1, 1)],
    end_mask=[0, 2],
    dtype=["float32", "int32"],
    shrink_mask=[0, 1],
)
@grid("converted io", begin=[(3, 0)], end=[(0, 9)], strides=[(-1, 1)], modes=WRAPPED)
@grid("int64", begin=[(0, 1)], end=[(4, 9)], strides=[(1, 3)], indices=RUNTIME, index_dtype=INT64)
@spaces.STRIDED_SLICE
def strided_slice(
    t: Tensors,
    begin,
    end,
    strides,
    shape=(4, 9),
    begin_mask=0,
    end_mask=0,
    ellipsis_mask=0,
    new_axis_mask=0,
    shrink_mask=0,
    indices="constant",
    dtype="float32",
    index_dtype="int32",
):
    x = t.input("x", shape, dtype)
    named = {"begin": begin, "end": end, "step": strides}
    bounds = [t.given(name, value, indices, index_dtype) for name, value in named.items()]
    return tf.strided_slice(
        x, *bounds, begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_mask
    )


ENDS = [-6, -5, -2, 0, 1, 4, 5, 6]


@op_set(emits="STRIDED_SLICE", values="random")
@grid(begin=[None, *ENDS], stride=[1, 2, -1, -3], size=[5], dtype=NUMBERS[:4])
@grid(begin=[None, 1, -2], stride=[3, -2], size=[1, 2, 7], kind=KINDS)
def strided_slice_1d_exhaustive(t: Tensors, begin, stride, size, dtype="float32", kind="runtime"):
    """Every end of a 1-D slice, one output each, and a shrunk axis. None sets the mask bit."""
    x = t.input("x", (size,), dtype)
    start, step = t.given("begin", [begin or 0], kind), t.given("step", [stride], kind)
    outputs = [
        tf.strided_slice(x, start, [end or 0], step, int(begin is None), int(end is None))
        for end in [None, *ENDS]
    ]
    if begin is not None and -size <= begin < size:
        outputs.append(tf.strided_slice(x, start, start + 1, [1], shrink_axis_mask=1))
    return outputs


NEW = tf.newaxis
INDICES = {
    "last": (..., -1),
    "first": (1, ...),
    "middle": (slice(None), 2),
    "mirrored": (..., slice(None, None, -1)),
    "both_ends": (slice(1, None), ..., slice(None, -1, 2)),
    "new_first": (NEW, ..., slice(1, 4)),
    "new_last": (slice(None, None, 2), ..., NEW),
    "new_and_shrink": (-1, NEW, slice(3, 0, -2)),
    "new_after_ellipsis": (..., NEW, 1),
    "two_new": (NEW, slice(1, 3), NEW, ..., 0),
    "only_new": (slice(None), NEW),
}


@op_set(emits="STRIDED_SLICE", modes=KERNEL_MODES)
@grid(shape=[(4, 17), (3, 4, 2, 5)], index=list(INDICES), dtype=["float32", "int64", "bool"])
@grid(shape=[(None, 4, 5)], index=list(INDICES), dtype=["float32", "string"], modes="float")
def strided_slice_np_style(t: Tensors, shape, index, dtype):
    return t.input("x", shape, dtype)[INDICES[index]]
