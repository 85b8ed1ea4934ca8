"""Changes of type and of quantization."""

from typing import Any

import numpy as np

from opgrid import Builder, Domain, grid, op_set
from opgrid.flatmodel.arrays import FLOAT8S, PACKED_BITS, integer_limits
from opgrid.ops.common import KINDS
from opgrid.ops.modes import FINITE, RANDOM
from opgrid.semantics.records.builtin import (
    FLOAT,
    FLOAT8,
    FLOAT16,
    QINT2,
    QINT8,
    QINT32,
    QUANTIZED,
    QUINT8,
    types,
)
from .shared import (
    BYTES,
    HALVED,
    LIMITS,
    MULTIPLIERS,
    USUAL,
    ZERO_POINTS,
    KernelBuilder,
    kernels,
    large,
    over,
    stamps,
)

SHAPE = (6, 64)
ODD = (5, 13)  # the last byte of packed values is only partly used
PACKED = types(" ".join(PACKED_BITS))
TARGETS = ["float32", "int32", "bool", "int8", "uint8", "int64", "float16", "bfloat16"]
MORE_TARGETS = ["int16", "uint16", "uint32", "float64", "complex64"]


@kernels(
    "CAST",
    over("targets", None, to=TARGETS, where=lambda dtype: not dtype.startswith("complex")),
    over("more targets", FLOAT | types("int32"), to=MORE_TARGETS),
    over("narrow targets", FLOAT, to=[*FLOAT8S, *PACKED_BITS]),
    over("constants", FLOAT8 | FLOAT16, kind=["constant"]),
    stamps(FLOAT | types("int32 uint8 bool int64"), to=["int32", "uint8"]),
)
def cast(k: KernelBuilder, to="float32", kind="runtime"):
    """All values fit the target, for outside it the result is not defined."""
    low, high = integer_limits(to) if "int" in to else (-100, 100)
    domain = Domain(low=max(low, -100), high=min(high, 100))
    x = (
        k.b.constant("x", ODD, k.dtype, domain)
        if k.dtype in PACKED
        else k.data("x", ODD, domain, kind)
    )
    y = k.op(x, to=to)
    return k.b.op("CAST", y, to="float32") if to in PACKED else y


@kernels("BITCAST")
def bitcast(k: KernelBuilder):
    return k.op(k.data("x", (3, 17)), to="int8" if k.dtype == "uint8" else "uint8")


def scaled(dtype: str, shape, scales: str, zero_points: bool = True, size: float = 4):
    """A type that reaches about `size`. `scales` says what shares one.

    That is the whole "tensor", a channel of the "first" or "last" axis, a "block" of 32 along the
    last, or a "tile", which is a block with a shape.
    """
    blocks: dict[str, Any] = {"block": 32, "tile": (2, 16), "strip": (1, 32)}
    block, (low, high) = blocks.get(scales, 0), integer_limits(dtype)
    grid_shape = {"tensor": (), "first": shape[:1], "last": shape[-1:]}.get(scales)
    if grid_shape is None:
        grid_shape = tuple(np.floor_divide(shape, (1, block) if scales == "block" else block))
    places = np.arange(np.prod(grid_shape, dtype=int)).reshape(grid_shape)
    # Few bits, so that a kernel may hold a block's scale in any 16-bit float.
    scale = 2.0 ** np.ceil(np.log2(2 * size / (high - low))) * (16 - places * 5 % 9) / 16
    middle = (low + high + 1) // 2
    moves = zero_points and dtype not in ("int16", "int2")
    zero_point = middle + (places % 3 - 1) * max((high - low) // 24, 1) * moves
    return Builder.quantized(dtype, scale, zero_point, -1 if scales == "last" else 0, block)


NARROW = ["int4", "uint4"]


@kernels(
    "QUANTIZE",
    over("targets", FLOAT, FINITE, to=["uint8", "int16", *NARROW]),
    over("odd sizes", FLOAT, to=NARROW, shape=[ODD]),
    over("channels", FLOAT, FINITE, to=["int8", "uint8", "int16"], scales=["first", "last"]),
    over("requantizations", BYTES, FINITE, to=["uint8"]),
    over("requantizations", QUANTIZED - types("quint8"), FINITE, to=["int16"]),
    over("requantizations", QINT32 | QUINT8, FINITE, to=["int16"]),
    over("old converters", QINT8, to=["int16"], op_version=[2]),
    over("multipliers", QUANTIZED, multiplier=MULTIPLIERS),
    over("zero points at the limits", BYTES, FINITE, zero_point=LIMITS, multiplier=[0.7]),
    stamps(USUAL, to=["uint8"]),
    large(shape=[(1, 320, 320, 3)], to=["int8", "uint8"]),
)
def quantize(k: KernelBuilder, shape=SHAPE, to="int8", scales="tensor"):
    domain = Domain(low=-1e4, high=1e4, typical=(-5, 5))
    if k.dtype in QINT32:
        x = k.b.input("x", shape, k.b.quantized("int32", 2**-16), domain)
    else:
        x = k.data("x", shape, domain)
    return k.op(x, to=scaled(to, shape, scales))


@kernels(
    "DEQUANTIZE",
    over("constants", None, kind=["constant"], shape=[SHAPE, ODD]),
    over("channels", BYTES, FINITE, scales=["first", "last"], kind=KINDS),
    over("narrow channels", types("qint4 qint2"), scales=["first"], kind=["constant"]),
    over("blocks", types("qint8 qint4 qint2 quint4"), scales=["strip", "tile"], kind=["constant"]),
    over("old converters", HALVED, kind=["constant"], op_version=[2]),
    over("float16 weights", HALVED, kind=["constant"]),
    stamps(BYTES, kind=["constant"]),
    ZERO_POINTS,
    large(BYTES, shape=[(1, 2051, 91)]),
    large(HALVED | QINT8, shape=[(1001, 1283)], kind=["constant"]),
    but=QINT2,
)
def dequantize(k: KernelBuilder, shape=SHAPE, scales="tensor", kind="runtime"):
    if k.b.mode == "fp16":
        return k.op(k.b.constant("x", shape, "float16"))
    if scales == "tensor":
        return k.op(k.data("x", shape, kind=kind))
    dtype = scaled(k.integers or k.dtype.removeprefix("q"), shape, scales)
    return k.op(k.b.operand("x", shape, kind, dtype))


@op_set(emits="DEQUANTIZE", source="direct", values=RANDOM, modes="dynamic")
@grid(shape=[SHAPE, ODD], scales=["tensor", "first"])
@grid(shape=[SHAPE], scales=["strip", "tile"])
def kernel_dequantize_int2(b: Builder, shape, scales):
    """No operator makes int2 of floats, so it is always a constant."""
    return b.op("DEQUANTIZE", b.constant("x", shape, scaled("int2", shape, scales)))


RANGES = [(-1, 3), (0, 6), (-6, -0.5), (0.1, 0.3)]


@op_set(emits="FAKE_QUANT", source="direct", values=RANDOM)
@grid("ranges", shape=[(67,), (2, 3, 17)], limits=RANGES, bits=[2, 4, 8])
@grid("narrow range", shape=[(67,)], limits=RANGES[:2], bits=[4, 8], narrow=[True])
def fake_quant(b: Builder, shape, limits, bits, narrow=False):
    low, high = limits
    step = (high - low) / (2**bits - 1 - narrow)

    def clear_of_ties(rng, shape):
        return step * (rng.integers(-(2**bits), 2**bits, shape) + rng.uniform(-0.4, 0.4, shape))

    x = b.input("x", shape, domain=Domain(draw=clear_of_ties))
    # A narrow range is illegal, so the meaning cannot give the shape.
    return b.op("FAKE_QUANT", x, shape=shape, min=low, max=high, num_bits=bits, narrow_range=narrow)


@kernels("DENSIFY", over("blocks", None, block=[(1, 4), (2, 2), (4, 1)]))
def densify(k: KernelBuilder, block=(1, 1)):
    dtype = scaled("int8", SHAPE, "tensor", zero_points=False) if k.integers else k.dtype
    return k.op(k.b.constant("x", (8, 12), dtype, sparse=block))
