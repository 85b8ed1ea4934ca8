"""Argmax, top-k, unique, bucketize and non-max suppression."""

import numpy as np
import tensorflow as tf

from opgrid import Domain, Tensors, grid, op_set
from opgrid.flatmodel.arrays import Array, Shape
from opgrid.generators.declare.values import Random
from opgrid.ops.axes import HIGH_RANKS, fits, ranked
from opgrid.ops.common import INDEX_TYPES, KINDS
from opgrid.ops.modes import KERNEL_MODES, RANGES, WEIGHTLESS

ARGS = ["max", "min"]
ARG_TYPES = ["float32", "int8", "uint8", "int32"]
ORDERED = ["float32", "int8", "uint8", "int16", "int32", "int64"]
PATTERNS = ["negative", "positive", "ties", "neighbours"]
WITH_BOOL = [*ARG_TYPES, "bool"]
WITH_INT8 = ["float", "int8_io"]
NARROW = ["int16", "int32"]
SQUARES = [(5, 5), (17, 17)]
BATCH = (4, 17)
AXES_4D = [0, 1, -2, 3]


def has_sign(dtype, pattern):
    return (dtype, pattern) != ("uint8", "negative")


# The last axis has vectorised kernels of its own, which take 16 elements at a time.
@op_set(emits=lambda arg: f"ARG_{arg.upper()}")
@grid("shapes", arg=ARGS, shape=[(67,), (5, 33), (2, 3, 17)], axis=[0, -1], dtype=WITH_BOOL)
@grid("axes", arg=ARGS, shape=[(2, 3, 4, 5)], axis=AXES_4D, index=INDEX_TYPES, dtype=ARG_TYPES)
@grid("dynamic shapes", arg=ARGS, shape=[(67, 3), (None, 17)], axis=[0, 1], modes=WITH_INT8)
@grid("modes", arg=ARGS, shape=[(9, 17)], axis=[1], modes=WEIGHTLESS)
@grid("ranges", arg=ARGS, shape=[(9, 17)], axis=[1], calibration=RANGES, modes="int8_io")
@grid(
    "index types",
    arg=ARGS,
    shape=[BATCH],
    axis=[-2, 1],
    axis_kind=KINDS,
    axis_type=INDEX_TYPES,
    index=INDEX_TYPES,
)
@grid("ranks", arg=ARGS, shape=[(3, 17), (17, 1), *HIGH_RANKS], axis=[None, 1, -2], where=fits)
@grid("high ranks", arg=ARGS, shape=[(None, 5, 17), *HIGH_RANKS], axis=[-2], dtype=WITH_BOOL[1:])
@grid("empty", arg=ARGS, shape=[(0, 3)], axis=[1], index=INDEX_TYPES)
@grid(
    "orderings",
    arg=ARGS,
    shape=[(7, 35)],
    axis=[0, 1],
    dtype=ARG_TYPES,
    pattern=PATTERNS,
    where=has_sign,
)
@grid("large indices", arg=ARGS, shape=[(8, 523)], axis=[1], dtype=ARG_TYPES)
@grid("nans", arg=ARGS, shape=SQUARES, axis=[0, 1], pattern=["walking_nan"], values="nonfinite")
@grid(
    "nan beside peak",
    arg=ARGS,
    shape=[(5, 5)],
    axis=[0, 1],
    pattern=["nan_beside_peak"],
    values="nonfinite",
)
@grid("int64", arg=["max"], shape=[(3, 17)], axis=[1], dtype=["int64"], values="random")
def arg_min_max(
    t: Tensors,
    arg,
    shape,
    axis,
    index="int64",
    axis_kind="constant",
    axis_type="int32",
    dtype="float32",
    pattern="any",
):
    x = t.input("x", shape, dtype, ranked(pattern, dtype))
    axis = None if axis is None else t.given("axis", axis, axis_kind, axis_type)
    return {"max": tf.argmax, "min": tf.argmin}[arg](x, axis, tf.as_dtype(index))


# TensorFlow does not order NaN.
@op_set(emits="TOPK_V2", modes=["float", "int8_io"])
@grid("counts", shape=[(17,), (3, 17)], k=[1, 5, 17], k_kind=KINDS, modes=KERNEL_MODES)
@grid("dtypes", shape=[(2, 17)], k=[0, 5], dtype=ORDERED, modes=KERNEL_MODES)
@grid("runtime zero count", shape=[(2, 17)], k=[0], k_kind=["runtime"], values="random")
@grid("shapes", shape=[(67,), (2, 3, 33)], k=[2, 32], dtype=ORDERED)
@grid("odd shapes", shape=[(None, 17), (0, 5), (2, 1, 3, 5), *HIGH_RANKS], k=[2], dtype=ORDERED)
@grid("modes", shape=[(3, 33)], k=[20], modes=WEIGHTLESS)
@grid("ranges", shape=[(3, 33)], k=[20], calibration=RANGES)
@grid(
    "orderings",
    shape=[(3, 35)],
    k=[9],
    dtype=ORDERED,
    pattern=PATTERNS,
    modes="float",
    where=has_sign,
)
@grid("large indices", shape=[(2, 523)], k=[40], index=NARROW, dtype=ORDERED, modes="float")
@grid("index types", shape=[BATCH], k=[3], k_kind=KINDS, k_type=NARROW, index=NARROW, modes="float")
# The converter refuses int64 for either: https://github.com/tensorflow/tensorflow/issues/61452
@grid(
    "int64 k", shape=[BATCH], k=[3], k_type=["int64"], k_kind=KINDS, modes="float", values="random"
)
@grid("int64 indices", shape=[BATCH], k=[3], index=["int64"], modes="float", values="random")
def topk(
    t: Tensors,
    shape,
    k,
    k_kind="constant",
    dtype="float32",
    k_type="int32",
    index="int32",
    pattern="finite",
):
    x = t.input("x", shape, dtype, ranked(pattern, dtype))
    k = t.given("k", k, k_kind, k_type)
    values, indices = tf.math.top_k(x, k, index_type=tf.as_dtype(index))
    return {"values": values, "indices": indices}


@op_set(emits="UNIQUE")
@grid("shapes", shape=[(1,), (67,), (None,)], dtype=ORDERED, index=INDEX_TYPES)
@grid("orderings", shape=[(33,)], dtype=ORDERED, pattern=["ties", "neighbours"], values="random")
@grid("odd shapes", shape=[(0,), (523,)], dtype=["float32", "int32"], values="random")
@grid("modes", shape=[(67,)], modes=["int8", "int8_io"])
def unique(t: Tensors, shape, dtype="float32", index="int32", pattern="any"):
    values, indices = tf.unique(t.input("x", shape, dtype, ranked(pattern, dtype)), index)
    return {"values": values, "indices": indices}


BOUNDARIES: dict[str, list[float]] = {
    "none": [],
    "one": [0],
    "few": [-2.5, -1, 0, 0.5, 3],
    "repeated": [-1, 1, 1, 1, 2],
    "many": [step / 4 for step in range(-16, 17)],
    "wide": [-1e30, -7, 1e-9, 2**24, 2**24 + 2, 2**32],
}


@op_set(emits="BUCKETIZE")
@grid(shape=[(67,)], boundaries=list(BOUNDARIES), dtype=["float32", "float64", "int32", "int64"])
@grid(shape=[(), (None, 17), (0, 3), (2, 1, 33), *HIGH_RANKS], dtype=["float32", "int32"])
def bucketize(t: Tensors, shape, boundaries="few", dtype="float32"):
    limits = BOUNDARIES[boundaries]
    on_limits = [limit for limit in limits if abs(limit) < 2**31]
    x = t.input("x", shape, dtype, Domain(typical=(-5, 5), edges=on_limits))
    return tf.raw_ops.Bucketize(input=x, boundaries=limits)


def draw_boxes(rng: Random, shape: Shape) -> Array:
    """Corners in any order. On so coarse a grid, no overlap is within rounding of a threshold."""
    low = np.stack(np.divmod(rng.permutation(81)[: shape[0]], 9), -1) - 4  # no two are equal
    corners = np.stack([low, low + rng.integers(2, 8, low.shape)], 1)
    return rng.permuted(corners, axis=1).reshape(shape) / 2


BOXES = Domain(draw=draw_boxes)
LINES = Domain(draw=lambda rng, shape: draw_boxes(rng, shape) * [0, 1, 0, 1])
SCORES = Domain(draw=lambda rng, shape: (rng.permutation(shape[0]) - 2) / 16)  # no two are equal
SIGMAS = [0.1, 0.5]
OVERLAPS = [0.0, 0.1001, 0.5001, 1.0]


def suppression_operands(
    t: Tensors, boxes: int | None, keep: int, overlap: float, score: float, kind: str, flat: bool
) -> dict[str, object]:
    return {
        "boxes": t.input("boxes", (boxes, 4), domain=LINES if flat else BOXES),
        "scores": t.input("scores", (boxes,), domain=SCORES),
        "max_output_size": t.given("keep", keep, kind),
        "iou_threshold": t.given("overlap", overlap, kind, "float32"),
        "score_threshold": t.given("score", score, kind, "float32"),
        "pad_to_max_output_size": True,  # the converter takes nothing else
    }


SUPPRESSION = grid("counts", boxes=[5, 17, 67], keep=[1, 6, 70], kind=KINDS)
THRESHOLDS = grid("thresholds", boxes=[33], keep=[33], overlap=OVERLAPS, score=[-1.0, 0.5])
FEW = grid("odd shapes", boxes=[None, 0, 1], keep=[0, 4], score=[-1.0])
FLAT = grid("flat boxes", boxes=[9], keep=[4], flat=[True])


@op_set(emits="NON_MAX_SUPPRESSION_V4", values=["random", "edges"])
@SUPPRESSION
@THRESHOLDS
@FEW
@FLAT
def non_max_suppression_v4(
    t: Tensors, boxes, keep, overlap=0.2501, score=0.0, kind="constant", flat=False
):
    operands = suppression_operands(t, boxes, keep, overlap, score, kind, flat)
    return tf.raw_ops.NonMaxSuppressionV4(**operands)._asdict()


@op_set(emits="NON_MAX_SUPPRESSION_V5", values=["random", "edges"])
@SUPPRESSION
@THRESHOLDS
@FEW
@FLAT
@grid("soft", boxes=[9, 33], keep=[5, 35], sigma=SIGMAS, overlap=[1.0], score=[0.125], kind=KINDS)
@grid("soft with threshold", boxes=[33], keep=[35], sigma=[0.5])
def non_max_suppression_v5(
    t: Tensors, boxes, keep, overlap=0.2501, score=0.0, sigma=0.0, kind="constant", flat=False
):
    operands = suppression_operands(t, boxes, keep, overlap, score, kind, flat)
    sigma = t.given("sigma", sigma, kind, "float32")
    return tf.raw_ops.NonMaxSuppressionV5(**operands, soft_nms_sigma=sigma)._asdict()
