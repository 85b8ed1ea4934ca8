"""Operators that compare elements, and tell where they are."""

import numpy as np
import tensorflow as tf

from opgrid.flatmodel.arrays import Array, Shape
from opgrid.generators.declare.values import Random
from opgrid.ops.axes import HIGH_RANKS, RANGES, fits, ranked
from opgrid.ops.common import KERNEL_MODES, KINDS, WEIGHTLESS, Domain, Tensors, grid, op_set

INDEX_TYPES = ["int32", "int64"]
ARGS = ["max", "min"]
ARG_TYPES = ["float32", "int8", "uint8", "int32"]
ORDERED = ["float32", "int8", "uint8", "int16", "int32", "int64"]
PATTERNS = ["negative", "positive", "ties", "neighbours"]


def signed_if_negative(dtype, pattern):
    return (dtype, pattern) != ("uint8", "negative")


# The last axis has vectorised kernels of its own, which take 16 elements at a time.
@op_set(emits=lambda arg: f"ARG_{arg.upper()}")
@grid(arg=ARGS, shape=[(67,), (5, 33), (2, 3, 17)], axis=[0, -1], dtype=[*ARG_TYPES, "bool"])
@grid(arg=ARGS, shape=[(2, 3, 4, 5)], axis=[0, 1, -2, 3], index=INDEX_TYPES, dtype=ARG_TYPES)
@grid(arg=ARGS, shape=[(67, 3), (None, 17)], axis=[0, 1], modes=["float", "int8_io"])
@grid(arg=ARGS, shape=[(9, 17)], axis=[1], modes=WEIGHTLESS)
@grid(arg=ARGS, shape=[(9, 17)], axis=[1], calibration=RANGES, modes="int8_io")
@grid(
    arg=ARGS,
    shape=[(4, 17)],
    axis=[-2, 1],
    axis_kind=KINDS,
    axis_type=INDEX_TYPES,
    index=INDEX_TYPES,
)
@grid(arg=ARGS, shape=[(3, 17), (17, 1), *HIGH_RANKS], axis=[None, 1, -2], where=fits)
@grid(arg=ARGS, shape=[(None, 5, 17), *HIGH_RANKS], axis=[-2], dtype=[*ARG_TYPES[1:], "bool"])
@grid(arg=ARGS, shape=[(0, 3)], axis=[1], index=INDEX_TYPES)
@grid(
    arg=ARGS,
    shape=[(7, 35)],
    axis=[0, 1],
    dtype=ARG_TYPES,
    pattern=PATTERNS,
    where=signed_if_negative,
)
@grid(arg=ARGS, shape=[(8, 523)], axis=[1], dtype=ARG_TYPES)  # indices past 8 bits
@grid(arg=ARGS, shape=[(5, 5), (17, 17)], axis=[0, 1], pattern=["walking_nan"], values="nonfinite")
@grid(arg=ARGS, shape=[(5, 5)], axis=[0, 1], pattern=["nan_beside_peak"], values="nonfinite")
@grid(arg=["max"], shape=[(3, 17)], axis=[1], dtype=["int64"], values="random")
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
@grid(shape=[(17,), (3, 17)], k=[1, 5, 17], k_kind=KINDS, modes=KERNEL_MODES)
@grid(shape=[(2, 17)], k=[0, 5], dtype=ORDERED, modes=KERNEL_MODES)
@grid(shape=[(2, 17)], k=[0], k_kind=["runtime"], values="random")
@grid(shape=[(67,), (2, 3, 33)], k=[2, 32], dtype=ORDERED)
@grid(shape=[(None, 17), (0, 5), (2, 1, 3, 5), *HIGH_RANKS], k=[2], dtype=ORDERED)
@grid(shape=[(3, 33)], k=[20], modes=WEIGHTLESS)
@grid(shape=[(3, 33)], k=[20], calibration=RANGES)
@grid(
    shape=[(3, 35)], k=[9], dtype=ORDERED, pattern=PATTERNS, modes="float", where=signed_if_negative
)
@grid(shape=[(2, 523)], k=[40], index=["int16", "int32"], dtype=ORDERED, modes="float")
@grid(
    shape=[(4, 17)],
    k=[3],
    k_kind=KINDS,
    k_type=["int16", "int32"],
    index=["int16", "int32"],
    modes="float",
)
# The converter refuses int64 for either: https://github.com/tensorflow/tensorflow/issues/61452
@grid(shape=[(4, 17)], k=[3], k_type=["int64"], k_kind=KINDS, modes="float", values="random")
@grid(shape=[(4, 17)], k=[3], index=["int64"], modes="float", values="random")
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
    values, indices = tf.math.top_k(
        x, t.given("k", k, k_kind, k_type), index_type=tf.as_dtype(index)
    )
    return {"values": values, "indices": indices}


@op_set(emits="UNIQUE")
@grid(shape=[(1,), (67,), (None,)], dtype=ORDERED, index=INDEX_TYPES)
@grid(shape=[(33,)], dtype=ORDERED, pattern=["ties", "neighbours"], values="random")
@grid(shape=[(0,), (523,)], dtype=["float32", "int32"], values="random")
@grid(shape=[(67,)], modes=["int8", "int8_io"])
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


SUPPRESSION = grid(boxes=[5, 17, 67], keep=[1, 6, 70], kind=KINDS)
THRESHOLDS = grid(boxes=[33], keep=[33], overlap=[0.0, 0.1001, 0.5001, 1.0], score=[-1.0, 0.5])
FEW = grid(boxes=[None, 0, 1], keep=[0, 4], score=[-1.0])
FLAT = grid(boxes=[9], keep=[4], flat=[True])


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
@grid(boxes=[9, 33], keep=[5, 35], sigma=[0.1, 0.5], overlap=[1.0], score=[0.125], kind=KINDS)
@grid(boxes=[33], keep=[35], sigma=[0.5])
def non_max_suppression_v5(
    t: Tensors, boxes, keep, overlap=0.2501, score=0.0, sigma=0.0, kind="constant", flat=False
):
    operands = suppression_operands(t, boxes, keep, overlap, score, kind, flat)
    sigma = t.given("sigma", sigma, kind, "float32")
    return tf.raw_ops.NonMaxSuppressionV5(**operands, soft_nms_sigma=sigma)._asdict()
