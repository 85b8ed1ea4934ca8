"""Join, split and repeat tensors."""

import tensorflow as tf

from opgrid import Tensors, grid, op_set
from opgrid.ops.common import INDEX_TYPES, KINDS
from opgrid.ops.modes import CALIBRATIONS, KERNEL_MODES, WEIGHTLESS
from .shared import ASSORTED, CORE, NUMBERS, RANKS, WRAPPED, has_axis, ranged, resized

JOINED = [*NUMBERS, "float16", "uint32", "bool"]
SPLIT = ["float32", "int8", "uint8", "int16", "int32"]
UNPACKED = [*SPLIT, "float16", "bfloat16", "bool"]
TILED = [*CORE, "uint8", "bool", "string"]
BROADCAST = [*NUMBERS, "uint32", "bool", "complex64"]
MANY_SIZES = [(33, 17), (1, 2, 3, 4, 5), (1,) * 11]
ODD_SHAPES = [(0, 3), (2, None, 3)]
PARTS = [(2, 33), (5, 1)]
SPLIT_SIZES = [(17, 1), (-1, 5), (2, 0, 3)]
# A shape, and how often each axis is repeated.
REPEATS = [((17,), (4,)), ((2, 33), (2, 1)), ((3, 2), (2, 5)), ((2, 1, 3), (3, 4, 2))]
REPEATS += [((2, 3, 1, 2), (1, 2, 3, 2)), ((2, 1, 2, 1, 3, 2), (1, 2, 2, 3, 1, 1))]
ODD_REPEATS = [((None, 5), (2, 3)), ((0, 3), (2, 2)), ((2, 3), (2, 0))]
MATRIX_REPEATS = [((3, 5), (2, 3)), ((1, 1), (3, 17))]
OPERAND_SHAPES = [(), (17,), (3, 1), (2, 1, 3, 17), (5, 1, 1, 2, 4, 1, 1)]
# A shape, and the one that it is broadcast to.
TARGETS = [((), (67,)), ((17,), (4, 17)), ((3, 1), (2, 3, 17)), ((2, 1, 3, 1), (2, 4, 3, 5))]
TARGETS += [((3, 1, 1, 2), (2, 1, 3, 2, 3, 2))]
ODD_BROADCASTS = [((1, 3), (0, 3)), ((2, 5), (1, 2, 5)), ((2, 1), (2, 1, 1, 2, 1, 3, 2, 3))]
UNEVEN = [(1, 2), (2, 1, 1, 3)]
PACKED = [(3, 4, 5), (2, 3, 2, 3)]


def operands(t: Tensors, shapes, dtype: str, last: str, ranges: str) -> list[tf.Tensor]:
    kinds = ["runtime"] * (len(shapes) - 1) + [last]
    return [t.operand(f"x{i}", s, kinds[i], dtype, ranged(i, ranges)) for i, s in enumerate(shapes)]


@op_set(emits="CONCATENATION", modes=KERNEL_MODES)
@grid("axes", shape=[(2, 3, 5)], axis=[0, 1, -1], sizes=[(1, 2), (3, 1, 2), (2, 0)])
@grid("modes", shape=[(2, 17), (None, 5)], axis=[1], sizes=[(17, 3)], modes=WEIGHTLESS)
@grid("dtypes", shape=[(2, 17)], axis=[0], sizes=[(1, 2)], dtype=ASSORTED)
@grid("ranks", shape=RANKS, axis=[0, 1, -1], sizes=[(3, 1, 2)], dtype=JOINED, where=has_axis)
@grid("counts", shape=[(2, 3)], axis=[1], sizes=MANY_SIZES, dtype=JOINED)
@grid("rescaling", shape=RANKS[2:5], axis=[-3, -2, 2], sizes=UNEVEN, ranges=["unequal"])
@grid("odd shapes", shape=ODD_SHAPES, axis=[-1], sizes=[(2, 3)], dtype=CORE)
@grid("empty", shape=ODD_SHAPES, axis=[-1], sizes=[(0, 1, 4)], dtype=CORE, modes="float")
@grid("constants", shape=[(3, 17)], axis=[0, 1], sizes=[(4, 3)], last=["constant"], dtype=JOINED)
@grid("ranges", shape=[(3, 5)], axis=[1], sizes=[(17, 17)], calibration=CALIBRATIONS)
def concat(t: Tensors, shape, axis, sizes, dtype="float32", last="runtime", ranges="equal"):
    shapes = [resized(shape, axis, size) for size in sizes]
    return tf.concat(operands(t, shapes, dtype, last, ranges), axis)


@op_set(emits=lambda count: "PACK" if count > 1 else "RESHAPE", modes=KERNEL_MODES)
@grid(
    "axes",
    shape=[(), (33,), (2, 17), (2, 3, 4), (2, 3, 1, 2, 3)],
    axis=[0, 1, -1],
    count=[3],
    dtype=JOINED,
    where=lambda shape, axis: len(shape) > abs(axis) or axis == 0,
)
@grid("rescaling", shape=PACKED, axis=[0, 2, 3, -3], count=[2, 5], ranges=["unequal"])
@grid("odd shapes", shape=[(None, 5), (0, 3), RANKS[6]], axis=[0, -1], count=[2], dtype=CORE)
@grid("modes", shape=[(3, 5)], axis=[1], count=[1, 2, 9], modes=WEIGHTLESS)
@grid("constants", shape=[(17,)], axis=[-1], count=[4], last=["constant"], dtype=JOINED)
def pack(t: Tensors, shape, axis, count, dtype="float32", last="runtime", ranges="equal"):
    return tf.stack(operands(t, [shape] * count, dtype, last, ranges), axis)


@op_set(emits="UNPACK", modes=KERNEL_MODES)
@grid("shapes", shape=[(5,), (2, 67), (4, 33)], axis=[0], dtype=UNPACKED)
@grid("ranks", shape=RANKS[2:6], axis=[0, 1, -1], dtype=UNPACKED)
@grid("odd shapes", shape=[(17, 3, 2), (2, 1, 33), (None, 3, 2), (0, 3, 2), RANKS[6]], axis=[-2, 2])
@grid("converted io", shape=[(17, 4)], axis=[1], modes=WRAPPED)
def unpack(t: Tensors, shape, axis, dtype="float32"):
    return tf.unstack(t.input("x", shape, dtype), axis=axis)


@op_set(emits="SPLIT", modes=KERNEL_MODES)
@grid("ranks", shape=RANKS[:6], axis=[0, 1, -1], parts=[(3, 2)], dtype=SPLIT, where=has_axis)
@grid("runtime axis", shape=[(2, 3)], axis=[0, 1], parts=PARTS, dtype=SPLIT, axis_kind=KINDS)
@grid("odd shapes", shape=[(None, 1, 3), (0, 1, 3), RANKS[6]], axis=[-2, 2], parts=[(2, 2)])
@grid("converted io", shape=[(2, 3)], axis=[1], parts=[(1, 5), (4, 17)], modes=WRAPPED)
def split(t: Tensors, shape, axis, parts, dtype="float32", axis_kind="constant"):
    count, size = parts
    x = t.input("x", resized(shape, axis, count * size), dtype)
    return tf.split(x, count, t.given("axis", axis, axis_kind))


@op_set(emits="SPLIT_V", modes=KERNEL_MODES)
@grid("ranks", shape=RANKS[:5], axis=[0, -1], sizes=[(3, -1, 1)], dtype=NUMBERS)
@grid("sizes", shape=[(2, 3, 2)], axis=[1], sizes=SPLIT_SIZES, dtype=NUMBERS, kind=KINDS)
@grid("odd shapes", shape=[(None, 1, 3), (0, 1, 3), RANKS[6]], axis=[-2, 2], sizes=[(1, 2, 1, -1)])
@grid("converted io", shape=[(2, 3)], axis=[1], sizes=[(33, 2)], modes=WRAPPED)
@grid(
    "index types",
    shape=[(2, 3)],
    axis=[1],
    sizes=[(33, 2)],
    index_dtype=INDEX_TYPES,
    kind=KINDS,
    modes="float",
)
def splitv(t: Tensors, shape, axis, sizes, dtype="float32", kind="constant", index_dtype="int32"):
    x = t.input("x", resized(shape, axis, sum(2 if n < 0 else n for n in sizes)), dtype)
    given = t.given("sizes", sizes, kind, index_dtype)
    return tf.split(x, given, t.given("axis", axis, kind), num=len(sizes))


@op_set(emits="TILE", modes=KERNEL_MODES)
@grid("shapes", repeat=REPEATS, kind=KINDS, dtype=TILED)
@grid("odd shapes", repeat=ODD_REPEATS, kind=["runtime"], dtype=TILED)
@grid("index types", repeat=MATRIX_REPEATS, kind=KINDS, index_dtype=["int64"], dtype=TILED)
@grid("converted io", repeat=[((3, 5), (3, 2))], kind=["constant"], modes=WRAPPED)
def tile(t: Tensors, repeat, kind, dtype="float32", index_dtype="int32"):
    shape, multiples = repeat
    return tf.tile(t.input("x", shape, dtype), t.given("multiples", multiples, kind, index_dtype))


# With a constant shape the converter may multiply by ones instead.
@op_set(emits="BROADCAST_TO", modes=KERNEL_MODES)
@grid("shapes", shapes=TARGETS, kind=KINDS, dtype=BROADCAST)
@grid("odd shapes", shapes=ODD_BROADCASTS, kind=["runtime"], index_dtype=INDEX_TYPES, dtype=CORE)
@grid("modes", shapes=[((2, 1), (2, 33))], kind=KINDS, index_dtype=["int64"], modes=WEIGHTLESS)
def broadcast_to(t: Tensors, shapes, kind, dtype="float32", index_dtype="int32"):
    x = t.input("x", shapes[0], dtype)
    return tf.broadcast_to(x, t.given("shape", shapes[1], kind, index_dtype))


@op_set(emits="BROADCAST_ARGS", values="random")
@grid("shapes", a=OPERAND_SHAPES, b=[(1,), (3, 17), (4, 1, 1)], dtype=INDEX_TYPES)
@grid("odd sizes", a=[(0, 1), (1, 2**24 + 1)], b=[(1, 1)], dtype=INDEX_TYPES, kind=KINDS)
@grid("int64", a=[(2**32 + 1, 1)], b=[(3,)], dtype=["int64"])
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
