"""Put a margin around a tensor."""

import tensorflow as tf

from opgrid.ops import spaces
from opgrid.ops.common import (
    CALIBRATIONS,
    KERNEL_MODES,
    KINDS,
    Tensors,
    grid,
    keep_infinities,
    op_set,
)
from .shared import BYTES, CORE, INDEX_TYPES, RANKS, WRAPPED

# A shape and its margins. Kernels have a fast path for images padded in height and width only.
MARGINS = [
    ((67,), ((3, 1),)),
    ((3, 17), ((2, 0), (1, 3))),
    ((2, 3, 5), ((0, 1), (2, 1), (0, 0))),
    ((2, 3, 4, 3), ((0, 0), (1, 2), (2, 0), (0, 0))),
    ((1, 2, 2, 17), ((0, 0), (0, 1), (1, 0), (0, 0))),
    ((2, 2, 3, 2), ((1, 0), (0, 1), (0, 0), (1, 1))),
    ((2, 1, 2, 2, 3), ((0, 1), (0, 0), (1, 0), (0, 0), (2, 1))),
]
ODD_MARGINS = [
    ((None, 5), ((1, 0), (2, 3))),
    ((0, 3), ((0, 0), (1, 2))),
    ((3, 4), ((0, 0), (0, 0))),
    (RANKS[5], ((1, 0), (0, 0), (0, 0), (0, 1), (0, 0), (0, 0))),
]
# Mirroring cannot add more than there is.
WIDE_MARGINS = [((0, 3), ((1, 2), (0, 1))), ((1, 1), ((2, 0), (17, 33)))]


@op_set(emits="PAD", modes=KERNEL_MODES)
@grid(layout=MARGINS, kind=KINDS, index_dtype=INDEX_TYPES, dtype=[*CORE, "bool"])
@grid(layout=ODD_MARGINS + WIDE_MARGINS, kind=KINDS)
@grid(
    layout=MARGINS[3:4],
    kind=["constant"],
    calibration=CALIBRATIONS[:4],
    modes=(*KERNEL_MODES, *WRAPPED),
)
@spaces.PAD
def pad(t: Tensors, layout, kind, index_dtype="int32", dtype="float32"):
    shape, margins = layout
    return tf.pad(t.input("x", shape, dtype), t.given("paddings", margins, kind, index_dtype))


@op_set(emits=lambda fill: "PAD" if fill == "default" else "PADV2", modes=KERNEL_MODES)
@grid(layout=MARGINS, kind=KINDS, fill=["runtime"], dtype=[*CORE, "uint8", "bool"])
@grid(layout=ODD_MARGINS + WIDE_MARGINS, kind=["constant"], fill=[-1.5])
@grid(layout=MARGINS[1:4:2], kind=["constant"], fill=[0, 2], index_dtype=["int64"], dtype=CORE)
# Outside the input's range, and values that a test for zero may mistake.
@grid(layout=MARGINS[3:4], kind=["constant"], fill=[9.0, -20.0], modes=(*KERNEL_MODES, *WRAPPED))
@grid(layout=MARGINS[3:4], kind=["constant"], fill=[1e-30, float("-inf")], modes="float")
@grid(layout=[*MARGINS[1:4:2], ((3, 5), ((1, 0), (2, 0)))], kind=KINDS, fill=["default"])
def padv2(t: Tensors, layout, kind, fill, index_dtype="int32", dtype="float32"):
    shape, margins = layout
    x = t.input("x", shape, dtype)
    if fill == "default":
        return tf.pad(x, t.given("paddings", margins, kind, index_dtype))
    if fill == float("-inf"):
        keep_infinities(t)
    value = t.input("fill", (), dtype) if fill == "runtime" else tf.constant(fill, dtype)
    paddings = t.given("paddings", margins, kind, index_dtype)
    return tf.raw_ops.PadV2(input=x, paddings=paddings, constant_values=value)


MIRRORS = ["REFLECT", "SYMMETRIC"]


@op_set(emits="MIRROR_PAD", modes=KERNEL_MODES)
@grid(layout=MARGINS, mirror=MIRRORS, dtype=BYTES)
@grid(layout=MARGINS[1:4], mirror=MIRRORS, kind=["runtime"], index_dtype=INDEX_TYPES)
@grid(layout=ODD_MARGINS[:3], mirror=MIRRORS[1:])
@grid(layout=[((2, 3), ((2, 2), (3, 1)))], mirror=MIRRORS[1:], modes=(*KERNEL_MODES, *WRAPPED))
def mirror_pad(t: Tensors, layout, mirror, kind="constant", index_dtype="int32", dtype="float32"):
    shape, margins = layout
    x = t.input("x", shape, dtype)
    return tf.pad(x, t.given("paddings", margins, kind, index_dtype), mirror)
