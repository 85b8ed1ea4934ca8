"""Join, split and repeat tensors."""

import tensorflow as tf

from opgrid.ops.common import CALIBRATIONS, KERNEL_MODES, KINDS, WEIGHTLESS, Tensors, grid, op_set
from .shared import ASSORTED, CORE, INDEX_TYPES, NUMBERS, RANKS, WRAPPED, has_axis, ranged, resized

JOINED = [*NUMBERS, "float16", "uint32", "bool"]
SPLIT = ["float32", "int8", "uint8", "int16", "int32"]
UNPACKED = [*SPLIT, "float16", "bfloat16", "bool"]
TILED = [*CORE, "uint8", "bool", "string"]
BROADCAST = [*NUMBERS, "uint32", "bool", "complex64"]


def operands(t: Tensors, shapes, dtype: str, last: str, ranges: str) -> list[tf.Tensor]:
    kinds = ["runtime"] * (len(shapes) - 1) + [last]
    return [t.operand(f"x{i}", s, kinds[i], dtype, ranged(i, ranges)) for i, s in enumerate(shapes)]


@op_set(emits="CONCATENATION", modes=KERNEL_MODES)
@grid(shape=[(2, 3, 5)], axis=[0, 1, -1], sizes=[(1, 2), (3, 1, 2), (2, 0)])
@grid(shape=[(2, 17), (None, 5)], axis=[1], sizes=[(17, 3)], modes=WEIGHTLESS)
@grid(shape=[(2, 17)], axis=[0], sizes=[(1, 2)], dtype=ASSORTED)
@grid(shape=RANKS, axis=[0, 1, -1], sizes=[(3, 1, 2)], dtype=JOINED, where=has_axis)
@grid(shape=[(2, 3)], axis=[1], sizes=[(33, 17), (1, 2, 3, 4, 5), (1,) * 11], dtype=JOINED)
@grid(shape=RANKS[2:5], axis=[-3, -2, 2], sizes=[(1, 2), (2, 1, 1, 3)], ranges=["unequal"])
@grid(shape=[(0, 3), (2, None, 3)], axis=[-1], sizes=[(2, 3)], dtype=CORE)
@grid(shape=[(0, 3), (2, None, 3)], axis=[-1], sizes=[(0, 1, 4)], dtype=CORE, modes="float")
@grid(shape=[(3, 17)], axis=[0, 1], sizes=[(4, 3)], last=["constant"], dtype=JOINED)
@grid(shape=[(3, 5)], axis=[1], sizes=[(17, 17)], calibration=CALIBRATIONS)
def concat(t: Tensors, shape, axis, sizes, dtype="float32", last="runtime", ranges="equal"):
    shapes = [resized(shape, axis, size) for size in sizes]
    return tf.concat(operands(t, shapes, dtype, last, ranges), axis)


@op_set(emits=lambda count: "PACK" if count > 1 else "RESHAPE", modes=KERNEL_MODES)
@grid(
    shape=[(), (33,), (2, 17), (2, 3, 4), (2, 3, 1, 2, 3)],
    axis=[0, 1, -1],
    count=[3],
    dtype=JOINED,
    where=lambda shape, axis: len(shape) > abs(axis) or axis == 0,
)
@grid(shape=[(3, 4, 5), (2, 3, 2, 3)], axis=[0, 2, 3, -3], count=[2, 5], ranges=["unequal"])
@grid(shape=[(None, 5), (0, 3), RANKS[6]], axis=[0, -1], count=[2], dtype=CORE)
@grid(shape=[(3, 5)], axis=[1], count=[1, 2, 9], modes=WEIGHTLESS)
@grid(shape=[(17,)], axis=[-1], count=[4], last=["constant"], dtype=JOINED)
def pack(t: Tensors, shape, axis, count, dtype="float32", last="runtime", ranges="equal"):
    return tf.stack(operands(t, [shape] * count, dtype, last, ranges), axis)


@op_set(emits="UNPACK", modes=KERNEL_MODES)
@grid(shape=[(5,), (2, 67), (4, 33)], axis=[0], dtype=UNPACKED)
@grid(shape=RANKS[2:6], axis=[0, 1, -1], dtype=UNPACKED)
@grid(shape=[(17, 3, 2), (2, 1, 33), (None, 3, 2), (0, 3, 2), RANKS[6]], axis=[-2, 2])
@grid(shape=[(17, 4)], axis=[1], modes=WRAPPED)
def unpack(t: Tensors, shape, axis, dtype="float32"):
    return tf.unstack(t.input("x", shape, dtype), axis=axis)


@op_set(emits="SPLIT", modes=KERNEL_MODES)
@grid(shape=RANKS[:6], axis=[0, 1, -1], parts=[(3, 2)], dtype=SPLIT, where=has_axis)
@grid(shape=[(2, 3)], axis=[0, 1], parts=[(2, 33), (5, 1)], dtype=SPLIT, axis_kind=KINDS)
@grid(shape=[(None, 1, 3), (0, 1, 3), RANKS[6]], axis=[-2, 2], parts=[(2, 2)])
@grid(shape=[(2, 3)], axis=[1], parts=[(1, 5), (4, 17)], modes=WRAPPED)
def split(t: Tensors, shape, axis, parts, dtype="float32", axis_kind="constant"):
    count, size = parts
    x = t.input("x", resized(shape, axis, count * size), dtype)
    return tf.split(x, count, t.given("axis", axis, axis_kind))


@op_set(emits="SPLIT_V", modes=KERNEL_MODES)
@grid(shape=RANKS[:5], axis=[0, -1], sizes=[(3, -1, 1)], dtype=NUMBERS)
@grid(shape=[(2, 3, 2)], axis=[1], sizes=[(17, 1), (-1, 5), (2, 0, 3)], dtype=NUMBERS, kind=KINDS)
@grid(shape=[(None, 1, 3), (0, 1, 3), RANKS[6]], axis=[-2, 2], sizes=[(1, 2, 1, -1)])
@grid(shape=[(2, 3)], axis=[1], sizes=[(33, 2)], modes=WRAPPED)
@grid(shape=[(2, 3)], axis=[1], sizes=[(33, 2)], index_dtype=INDEX_TYPES, kind=KINDS, modes="float")
def splitv(t: Tensors, shape, axis, sizes, dtype="float32", kind="constant", index_dtype="int32"):
    x = t.input("x", resized(shape, axis, sum(2 if n < 0 else n for n in sizes)), dtype)
    given = t.given("sizes", sizes, kind, index_dtype)
    return tf.split(x, given, t.given("axis", axis, kind), num=len(sizes))


@op_set(emits="TILE", modes=KERNEL_MODES)
@grid(
    repeat=[
        ((17,), (4,)),
        ((2, 33), (2, 1)),
        ((3, 2), (2, 5)),
        ((2, 1, 3), (3, 4, 2)),
        ((2, 3, 1, 2), (1, 2, 3, 2)),
        ((2, 1, 2, 1, 3, 2), (1, 2, 2, 3, 1, 1)),
    ],
    kind=KINDS,
    dtype=TILED,
)
@grid(
    repeat=[((None, 5), (2, 3)), ((0, 3), (2, 2)), ((2, 3), (2, 0))], kind=["runtime"], dtype=TILED
)
@grid(repeat=[((3, 5), (2, 3)), ((1, 1), (3, 17))], kind=KINDS, index_dtype=["int64"], dtype=TILED)
@grid(repeat=[((3, 5), (3, 2))], kind=["constant"], modes=WRAPPED)
def tile(t: Tensors, repeat, kind, dtype="float32", index_dtype="int32"):
    shape, multiples = repeat
    return tf.tile(t.input("x", shape, dtype), t.given("multiples", multiples, kind, index_dtype))


# With a constant shape the converter may multiply by ones instead.
@op_set(emits="BROADCAST_TO", modes=KERNEL_MODES)
@grid(
    shapes=[
        ((), (67,)),
        ((17,), (4, 17)),
        ((3, 1), (2, 3, 17)),
        ((2, 1, 3, 1), (2, 4, 3, 5)),
        ((3, 1, 1, 2), (2, 1, 3, 2, 3, 2)),
    ],
    kind=KINDS,
    dtype=BROADCAST,
)
@grid(
    shapes=[((1, 3), (0, 3)), ((2, 5), (1, 2, 5)), ((2, 1), (2, 1, 1, 2, 1, 3, 2, 3))],
    kind=["runtime"],
    index_dtype=INDEX_TYPES,
    dtype=CORE,
)
@grid(shapes=[((2, 1), (2, 33))], kind=KINDS, index_dtype=["int64"], modes=WEIGHTLESS)
def broadcast_to(t: Tensors, shapes, kind, dtype="float32", index_dtype="int32"):
    x = t.input("x", shapes[0], dtype)
    return tf.broadcast_to(x, t.given("shape", shapes[1], kind, index_dtype))


@op_set(emits="BROADCAST_ARGS", values="random")
@grid(
    a=[(), (17,), (3, 1), (2, 1, 3, 17), (5, 1, 1, 2, 4, 1, 1)],
    b=[(1,), (3, 17), (4, 1, 1)],
    dtype=INDEX_TYPES,
)
@grid(a=[(0, 1), (1, 2**24 + 1)], b=[(1, 1)], dtype=INDEX_TYPES, kind=KINDS)
@grid(a=[(2**32 + 1, 1)], b=[(3,)], dtype=["int64"])
def broadcast_args(t: Tensors, a, b, dtype, kind="runtime"):
    return tf.broadcast_dynamic_shape(t.given("a", a, dtype=dtype), t.given("b", b, kind, dtype))


@op_set(emits="RESHAPE", modes=KERNEL_MODES)
@grid(shape=[(1, 3, 5, 2), (2, 2, 3, 3)], scale=[2, 3], axes=[(1,), (1, 2), (3,)], dtype=CORE)
@grid(
    shape=[(1, 3, 5, 2)],
    scale=[2],
    axes=[(1, 2)],
    dtype=["float32", "int32"],
    copies=["times_ones"],
    modes="float",
)
def nearest_upsample(t: Tensors, shape, scale, axes, dtype, copies="stack"):
    """Upsampling as detection models write it: stack copies, then merge the new axis."""
    x = t.input("x", shape, dtype)
    for axis in axes:
        merged = resized(x.shape, axis, x.shape[axis] * scale)
        if copies == "stack":
            x = tf.stack([x] * scale, axis + 1)
        else:
            x = tf.expand_dims(x, axis + 1) * tf.ones([scale, *[1] * (3 - axis)], dtype)
        x = tf.reshape(x, merged)
    return x
