"""Put a tensor's elements in another order."""

from itertools import permutations

import tensorflow as tf

from opgrid import Domain, Tensors, grid, op_set
from opgrid.ops.common import INDEX_TYPES, KINDS
from opgrid.ops.modes import KERNEL_MODES
from .shared import BYTES, CORE, INT64, RANKS, WITHOUT_16X8, WRAPPED

TRANSPOSED = [*BYTES, "float16", "bfloat16", "bool"]
REVERSED = [*CORE, "int16", "uint8", "bool"]
HIGH_ORDERS = [(4, 2, 0, 3, 1), (0, 3, 4, 1, 2), (5, 3, 1, 0, 4, 2), (6, 0, 5, 2, 4, 3, 1)]
SEQUENCES = [(7, 9), (4, 5, 1, 2, 3), (4, 5, None)]


@op_set(emits="TRANSPOSE", modes=KERNEL_MODES)
@grid("permutations", perm=[*permutations(range(3))][1:] + HIGH_ORDERS[:3], dtype=TRANSPOSED)
@grid("rank four", perm=[*permutations(range(4))][1:], dtype=["float32", "int64"])
# Kernels transpose in blocks. These sizes are below, at and past a multiple of the block.
@grid("matrices", shape=[(4, 17), (33, 5), (8, 16), (2, 3)], perm=[(1, 0)], dtype=TRANSPOSED)
@grid("runtime perm", perm=[(0,), (1, 0), (-1, 0, -2), (0, 3, 1, 2)], kind=["runtime"], dtype=BYTES)
@grid("odd shapes", shape=[(None, 3, 5), (0, 3, 2), (1, 17, 4), (3, 1, 1)], perm=[None, (1, 2, 0)])
@grid("high ranks", perm=HIGH_ORDERS[3:], kind=KINDS)
@grid("index types", perm=[(2, 0, 1)], kind=KINDS, index_dtype=INT64, modes="float")
@grid("converted io", perm=[(2, 0, 1)], modes=WRAPPED)
def transpose(t: Tensors, perm, shape=None, kind="constant", dtype="float32", index_dtype="int32"):
    x = t.input("x", shape or RANKS[len(perm) - 1], dtype)
    return tf.transpose(x, perm and t.given("perm", perm, kind, index_dtype))


@op_set(emits="REVERSE_V2", modes=KERNEL_MODES)
@grid("ranks", shape=RANKS, axes=[(-1,)], dtype=REVERSED)
@grid("axes", shape=[(3, 33), (5, 3, 4), (3, 4, 2, 3)], axes=[(0,), (0, 1)], dtype=REVERSED)
@grid("odd shapes", shape=[(2, 5, 7), (None, 3, 5), (0, 3, 2)], axes=[(1,), (2, -2)], kind=KINDS)
@grid("odd axes", shape=[(4, 3, 5)], axes=[(), (0, 2), (0, 1, 2)], kind=KINDS, modes="float")
@grid("index types", shape=[(4, 3, 5)], axes=[(1,)], kind=KINDS, index_dtype=INT64, modes="float")
@grid("converted io", shape=[(4, 3, 5)], axes=[(1,)], modes=WRAPPED)
def reverse_v2(t: Tensors, shape, axes, kind="constant", dtype="float32", index_dtype="int32"):
    return tf.reverse(t.input("x", shape, dtype), t.given("axes", axes, kind, index_dtype))


@op_set(emits="REVERSE_SEQUENCE")
@grid(
    "axes",
    shape=[(5, 17), (5, 4, 6), (3, 4, 3, 5)],
    axes=[(0, 1), (1, 0), (0, 2), (2, 1), (3, 0)],
    dtype=CORE,
    index_dtype=INDEX_TYPES,
    where=lambda shape, axes: max(axes) < len(shape),
)
@grid("constants", shape=SEQUENCES, axes=[(0, 1)], kind=KINDS, dtype=CORE)
@grid("odd shapes", shape=[(None, 17), (0, 5)], axes=[(0, 1)], dtype=CORE)
@grid("modes", shape=[(7, 9)], axes=[(0, 1)], modes=KERNEL_MODES)
def reverse_sequence(t: Tensors, shape, axes, kind="runtime", dtype="float32", index_dtype="int32"):
    batch, sequence = axes
    x = t.input("x", shape, dtype)
    domain = Domain(low=0, high=shape[sequence])
    lengths = t.operand("lengths", (shape[batch],), kind, index_dtype, domain)
    return tf.reverse_sequence(x, lengths, sequence, batch)


@op_set(emits=("SLICE", "CONCATENATION"), modes=KERNEL_MODES)
@grid("shifts", shape=[(67,), (5, 17)], shift=[1, -3, 69], axis=[0], dtype=BYTES)
@grid("axes", shape=[(3, 4, 5), (2, 3, 4, 3)], shift=[2, -7], axis=[1, -1])
@grid("several axes", shape=[(3, 4, 5)], shift=[(1, 2), (0, -1)], axis=[(0, 2), (1, 1)], dtype=CORE)
def roll_with_constant(t: Tensors, shape, shift, axis, dtype="float32"):
    return tf.roll(t.input("x", shape, dtype), shift, axis)


# Batch, height and width in blocks, and the channels of one pixel.
DEPTHS = [(1, 2, 3, 3), (2, 3, 1, 2), (1, 1, 2, 17)]


@op_set(emits="DEPTH_TO_SPACE", modes=WITHOUT_16X8)
@grid("blocks", shape=DEPTHS, block=[2, 3], dtype=BYTES)
@grid("odd shapes", shape=[(None, 2, 3, 1), (0, 1, 2, 1), (1, None, None, 1)], block=[2, 4])
@grid("converted io", shape=DEPTHS[:1], block=[2], modes=WRAPPED)
def depth_to_space(t: Tensors, shape, block, dtype="float32"):
    return tf.nn.depth_to_space(t.input("x", (*shape[:3], shape[3] * block**2), dtype), block)


@op_set(emits="SPACE_TO_DEPTH", modes=WITHOUT_16X8)
@grid("blocks", shape=DEPTHS, block=[2, 3], dtype=CORE)
@grid("odd shapes", shape=[(None, 2, 3, 1), (0, 1, 2, 1), (1, 3, 2, 1)], block=[2, 4])
@grid("converted io", shape=DEPTHS[:1], block=[2], modes=WRAPPED)
def space_to_depth(t: Tensors, shape, block, dtype="float32"):
    batch, height, width, depth = shape
    x = t.input("x", (batch, height * block, width * block, depth), dtype)
    return tf.nn.space_to_depth(x, block)


# The image's shape, the block, and the padding that makes the image a multiple of the block.
BLOCKS = [
    ((1, 4, 6, 3), (2, 3), ((0, 0), (0, 0))),
    ((2, 5, 3, 2), (3, 2), ((1, 0), (2, 1))),
    ((1, 2, 3, 17), (1, 4), ((0, 1), (0, 1))),
    ((1, 3, 7, 3), (2, 2), ((3, 2), (1, 0))),
    ((2, 7, 5), (3,), ((2, 3),)),
    ((1, 2, 33), (2,), ((0, 0),)),
]
ODD_BLOCKS = [
    ((None, 3, 4, 2), (2, 2), ((0, 1), (2, 0))),
    ((0, 3, 4, 2), (2, 2), ((0, 1), (2, 0))),
    ((1, 2, 3, 4, 2), (2, 1, 2), ((0, 0), (1, 0), (0, 2))),
    ((2, 4, 3, 2), (2,), ((1, 1),)),
]


@op_set(emits="SPACE_TO_BATCH_ND", modes=KERNEL_MODES)
@grid("blocks", layout=BLOCKS, kind=KINDS, dtype=CORE)
@grid("odd shapes", layout=ODD_BLOCKS, kind=["constant"])
@grid("ranges", layout=BLOCKS[1:2], kind=["constant"], calibration=["one_sided", "tiny"])
@grid("converted io", layout=BLOCKS[1:2], kind=["constant"], modes=WRAPPED)
@grid("index types", layout=BLOCKS[1:2], kind=KINDS, index_dtype=INT64, modes="float")
def space_to_batch_nd(t: Tensors, layout, kind, dtype="float32", index_dtype="int32"):
    shape, block, margins = layout
    return tf.space_to_batch(
        t.input("x", shape, dtype),
        t.given("block", block, kind, index_dtype),
        t.given("paddings", margins, kind, index_dtype),
    )


@op_set(emits="BATCH_TO_SPACE_ND", modes=KERNEL_MODES)
@grid("blocks", layout=BLOCKS, kind=KINDS, dtype=[*CORE, "uint8"])
@grid("dtypes", layout=BLOCKS, kind=["constant"], dtype=["int8", "float16"])
@grid("ranks", layout=ODD_BLOCKS[2:], kind=["constant"], modes="float")
@grid("odd shapes", layout=BLOCKS[1:2], kind=["constant"], depth=[None, 0])
@grid("converted io", layout=BLOCKS[1:2], kind=["constant"], modes=WRAPPED)
@grid("index types", layout=BLOCKS[1:2], kind=KINDS, index_dtype=INT64, modes="float")
def batch_to_space_nd(t: Tensors, layout, kind, dtype="float32", index_dtype="int32", depth="same"):
    shape, block, margins = layout
    with tf.Graph().as_default():
        batched = tuple(tf.space_to_batch(tf.zeros(shape), block, margins).shape)
    return tf.batch_to_space(
        t.input("x", batched if depth == "same" else (*batched[:-1], depth), dtype),
        t.given("block", block, kind, index_dtype),
        t.given("crops", margins, kind, index_dtype),
    )
