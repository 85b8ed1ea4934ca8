"""Operators that only move values: reshaping, joining, splitting, padding and rearranging."""

import math
from typing import Any

from opgrid import Builder, grid, op_set
from opgrid.ops.common import BOTH, FUSED, INDEX_TYPES, KINDS
from opgrid.ops.geometry import FUSED_NAMES
from opgrid.semantics.records.builtin import FLOAT, INT32, QINT4, QINT8, QUINT8
from .shared import MAIN, USUAL, ZERO_POINTS, KernelBuilder, kernels, large, over, stamps

BLOCK, IMAGE = (2, 3, 17), (1, 4, 6, 8)
FEATURE_MAP = (1, 112, 112, 96)
OPERAND_KINDS = over("runtime operands", kind=["runtime"])
INDICES = over("index types", FLOAT | QINT8, kind=KINDS, index=INDEX_TYPES)


@kernels(
    "RESHAPE",
    over(
        "where the shape is",
        MAIN | INT32,
        kind=["runtime", "options", "both"],
        to=[(-1, 6), (102,)],
    ),
    large(shape=[FEATURE_MAP, (1, 3, 2, 2051)], to=[(-1, 6), (6, -1)]),
    but=QINT4,
)
def reshape(k: KernelBuilder, shape=BLOCK, to=(17, -1), kind="constant"):
    """Old converters put the shape in the options: alone, or beside the operand."""
    options = {"new_shape": to} if kind in ("options", "both") else {}
    operands = [] if kind == "options" else [k.ints("to", to, kind.replace("both", "constant"))]
    return k.op(k.data("x", shape), *operands, **options)


@kernels("EXPAND_DIMS", over("axes", axis=[0, -1], kind=KINDS), but=QINT4)
def expand_dims(k: KernelBuilder, axis=1, kind="constant"):
    return k.op(k.data("x", BLOCK), k.ints("axis", axis, kind))


@kernels("SQUEEZE", over("axes", axes=[(), (0,), (-2, 0)]), but=QINT4)
def squeeze(k: KernelBuilder, axes=(2,)):
    return k.op(k.data("x", (1, 3, 1, 17)), squeeze_dims=axes)


@kernels("SHAPE", over("output types", out=["int64"]))
def shape_(k: KernelBuilder, out="int32"):
    return k.op(k.data("x", (None, 3, 17)), to=out, out_type=out)


@kernels("RANK")
def rank(k: KernelBuilder):
    return k.op(k.data("x", BLOCK), to="int32")


@kernels("BROADCAST_TO", INDICES, over("nothing to do", to=[(3, 1, 5)]))
def broadcast_to(k: KernelBuilder, kind="constant", index="int32", to=(2, 3, 4, 5)):
    return k.op(k.data("x", (3, 1, 5)), k.ints("to", to, kind, index))


@kernels("BROADCAST_ARGS")
def broadcast_args(k: KernelBuilder):
    return k.op(
        k.b.given("a", (3, 1, 5), dtype=k.dtype), k.b.given("b", (2, 1, 4, 1), dtype=k.dtype)
    )


@kernels("FILL", INDICES)
def fill(k: KernelBuilder, kind="constant", index="int32"):
    return k.op(k.ints("to", (3, 17), kind, index), k.data("value", ()))


@kernels("TILE", INDICES)
def tile(k: KernelBuilder, kind="constant", index="int32"):
    return k.op(k.data("x", (2, 3, 5)), k.ints("counts", (2, 1, 3), kind, index))


ORDERS = [(1, 0), (0, 3, 1, 2), (4, 2, 0, 3, 1), (5, 1, 3, 0, 4, 2), (0, 6, 2, 4, 1, 5, 3)]


@kernels(
    "TRANSPOSE",
    over("orders", MAIN | QINT4, order=ORDERS),
    OPERAND_KINDS,
    large(order=[(0, 3, 1, 2)], shape=[FEATURE_MAP]),
    large(QINT8, order=[(1, 0)], shape=[(4099, 4111)]),  # past 2^24 elements
)
def transpose(k: KernelBuilder, order=(2, 0, 1), shape=None, kind="constant"):
    x = k.data("x", shape or (2, 3, 2, 1, 2, 3, 5)[-len(order) :])
    return k.op(x, k.ints("order", order, kind))


@kernels("REVERSE_V2", over("axes", axes=[(0,), (1, 2)], kind=KINDS))
def reverse(k: KernelBuilder, axes=(-1,), kind="constant"):
    return k.op(k.data("x", BLOCK), k.ints("axes", axes, kind))


@kernels("REVERSE_SEQUENCE", over("index types", index=INDEX_TYPES))
def reverse_sequence(k: KernelBuilder, index="int32"):
    lengths = k.ints("lengths", (17, 4), "runtime", index)
    return k.op(k.data("x", BLOCK), lengths, seq_dim=2, batch_dim=0)


@kernels(
    "CONCATENATION",
    over("axes", MAIN | QINT4, axis=[0, -1], count=[2, 5]),
    over("constants", MAIN | INT32, last=["constant"]),
    over("activations", FLOAT | QINT8, activation=FUSED),
    over("unequal scales", QUINT8, stretch=[0.3, 0.9]),
    large(shape=[(1, 56, 56, 131), (1, 7, 7, 1031)], axis=[-1]),
)
def concatenation(
    k: KernelBuilder, shape=BLOCK, axis=1, count=3, last="runtime", activation="none", stretch=1.0
):
    parts = [k.data(f"x{i}", shape) for i in range(count - 1)]
    parts.append(k.data("last", shape, kind=last, stretch=stretch))
    if activation == "none":
        return k.op(*parts, axis=axis)
    # An activation is illegal, so the meaning cannot give the shape.
    joined = [size * count if i == axis else size for i, size in enumerate(shape)]
    fused = FUSED_NAMES[activation]
    return k.op(*parts, axis=axis, shape=joined, fused_activation_function=fused)


@kernels("PACK", over("axes", axis=[0, -1]), over("constants", MAIN | INT32, last=["constant"]))
def pack(k: KernelBuilder, axis=1, last="runtime"):
    parts = [k.data("x0", (3, 17)), k.data("x1", (3, 17)), k.data("x2", (3, 17), kind=last)]
    return k.op(*parts, axis=axis, values_count=3)


@kernels("UNPACK", over("axes", axis=[0, -1]))
def unpack(k: KernelBuilder, axis=1):
    shape = (2, 3, 4)
    return k.op(k.data("x", shape), to=[None] * shape[axis], axis=axis, num=shape[axis])


@kernels("SPLIT", over("axes", axis=[0, -1], kind=KINDS))
def split(k: KernelBuilder, axis=1, kind="constant"):
    return k.op(k.ints("axis", axis, kind), k.data("x", (2, 4, 34)), to=[None] * 2, num_splits=2)


@kernels("SPLIT_V", INDICES)
def split_v(k: KernelBuilder, kind="constant", index="int32"):
    x, lengths = k.data("x", BLOCK), k.ints("lengths", (5, -1, 3), kind, index)
    return k.op(x, lengths, k.ints("axis", 2), to=[None] * 3, num_splits=3)


WIDTHS = ((1, 0), (0, 0), (2, 1), (0, 2), (1, 1))


@kernels(
    "PAD PADV2",
    over("ranks", rank=[1, 2, 5]),
    INDICES,
    ZERO_POINTS,
    large(shape=[(1, 112, 112, 35), (1, 3, 3, 1031)]),
)
def pad(k: KernelBuilder, rank=4, shape=None, kind="constant", index="int32"):
    x, widths = k.data("x", shape or (2, 1, 3, 4, 5)[-rank:]), WIDTHS[-rank:]
    filler = [k.data("filler", (), kind=kind)] if k.builtin == "PADV2" else []
    return k.op(x, k.ints("widths", widths, kind, index), *filler)


@kernels("MIRROR_PAD", over("modes", symmetric=BOTH, kind=KINDS), INDICES)
def mirror_pad(k: KernelBuilder, symmetric=False, kind="constant", index="int32"):
    x, widths = k.data("x", IMAGE), k.ints("widths", WIDTHS[1:], kind, index)
    return k.op(x, widths, mode="SYMMETRIC" if symmetric else "REFLECT")


@kernels(
    "SPACE_TO_DEPTH DEPTH_TO_SPACE", over("blocks", block=[1, 3]), large(shape=[(1, 96, 96, 12)])
)
def depth_and_space(k: KernelBuilder, block=2, shape=(2, 6, 6, 36)):
    return k.op(k.data("x", shape), block_size=block)


@kernels(
    "SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND",
    over("blocks", block=[(3,), (1, 3)], kind=KINDS),
    over("margins", margins=[((3, 0), (1, 2))]),
    ZERO_POINTS,
    stamps(USUAL, kind=["runtime"]),
)
def batch_and_space(k: KernelBuilder, block=(2, 3), kind="constant", margins=((1, 0), (1, 2))):
    batch = math.prod(block) if k.builtin == "BATCH_TO_SPACE_ND" else 2
    x, margins = k.data("x", (batch, *(5, 3)[-len(block) :], 3)), margins[-len(block) :]
    return k.op(x, k.ints("block", block, kind), k.ints("margins", margins, kind))


@kernels("MATRIX_DIAG")
def matrix_diag(k: KernelBuilder):
    return k.op(k.data("x", (2, 5)))


@kernels("MATRIX_SET_DIAG")
def matrix_set_diag(k: KernelBuilder):
    return k.op(k.data("x", (2, 5, 7)), k.data("diagonal", (2, 5)))


@kernels("STABLEHLO_PAD")
def stablehlo_pad(k: KernelBuilder):
    edges: dict[str, Any] = {
        "edge_padding_low": (1, -1),
        "edge_padding_high": (0, 2),
        "interior_padding": (1, 0),
    }
    return k.op(k.data("x", (3, 17)), k.data("filler", ()), **edges)


DILATED = ["float32", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]


@op_set(emits="DILATE", source="direct")
@grid(shapes=[((17,), (3,)), ((3, 5), (2, 3)), ((2, 3, 4), (1, 2, 1))], dtype=DILATED)
@grid(shapes=[((2, 1, 2, 3, 2), (2, 3, 1, 2, 2))], dtype=["float32"], kind=KINDS)
def dilate(b: Builder, shapes, dtype, kind="constant"):
    x, filler = b.input("x", shapes[0], dtype), b.operand("filler", (), kind, dtype)
    return b.op("DILATE", x, b.given("factors", shapes[1], kind), filler)
