"""Constant and mirror padding."""

import tensorflow as tf

from opgrid import Tensors, grid, op_set
from opgrid.ops import spaces
from opgrid.ops.common import INDEX_TYPES, KINDS, RUNTIME
from opgrid.ops.graphs import keep_infinities
from opgrid.ops.modes import CALIBRATIONS, KERNEL_MODES
from .shared import BYTES, CONSTANT, CORE, INT64, RANKS, WRAPPED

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
# Margins wider than the input, which mirror padding does not allow.
WIDE_MARGINS = [((0, 3), ((1, 2), (0, 1))), ((1, 1), ((2, 0), (17, 33)))]
EVERY_MODE = (*KERNEL_MODES, *WRAPPED)
IMAGE = MARGINS[3:4]
USUAL = MARGINS[1:4:2]


@op_set(emits="PAD", modes=KERNEL_MODES)
@grid("margins", layout=MARGINS, kind=KINDS, index_dtype=INDEX_TYPES, dtype=[*CORE, "bool"])
@grid("odd shapes", layout=ODD_MARGINS + WIDE_MARGINS, kind=KINDS)
@grid("ranges", layout=IMAGE, kind=CONSTANT, calibration=CALIBRATIONS[:4], modes=EVERY_MODE)
@spaces.PAD
def pad(t: Tensors, layout, kind, index_dtype="int32", dtype="float32"):
    shape, margins = layout
    return tf.pad(t.input("x", shape, dtype), t.given("paddings", margins, kind, index_dtype))


@op_set(emits=lambda fill: "PAD" if fill == "default" else "PADV2", modes=KERNEL_MODES)
@grid("margins", layout=MARGINS, kind=KINDS, fill=RUNTIME, dtype=[*CORE, "uint8", "bool"])
@grid("odd shapes", layout=ODD_MARGINS + WIDE_MARGINS, kind=CONSTANT, fill=[-1.5])
@grid("index types", layout=USUAL, kind=CONSTANT, fill=[0, 2], index_dtype=INT64, dtype=CORE)
# Outside the input's range, and values that a test for zero may mistake.
@grid("modes", layout=IMAGE, kind=CONSTANT, fill=[9.0, -20.0], modes=EVERY_MODE)
@grid("special fills", layout=IMAGE, kind=CONSTANT, fill=[1e-30, float("-inf")], modes="float")
@grid("default fill", layout=[*USUAL, ((3, 5), ((1, 0), (2, 0)))], kind=KINDS, fill=["default"])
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
@grid("margins", layout=MARGINS, mirror=MIRRORS, dtype=BYTES)
@grid("runtime margins", layout=MARGINS[1:4], mirror=MIRRORS, kind=RUNTIME, index_dtype=INDEX_TYPES)
@grid("odd shapes", layout=ODD_MARGINS[:3], mirror=MIRRORS[1:])
@grid("modes", layout=[((2, 3), ((2, 2), (3, 1)))], mirror=MIRRORS[1:], modes=EVERY_MODE)
def mirror_pad(t: Tensors, layout, mirror, kind="constant", index_dtype="int32", dtype="float32"):
    shape, margins = layout
    x = t.input("x", shape, dtype)
    return tf.pad(x, t.given("paddings", margins, kind, index_dtype), mirror)
