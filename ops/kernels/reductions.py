"""Reductions, rankings, normalizations and resizing."""

import numpy as np

from opgrid import Builder, Domain, grid, op_set
from opgrid.ops.common import BOTH, INDEX_TYPES, KINDS
from opgrid.ops.modes import FINITE
from opgrid.semantics.records.builtin import FLOAT, INT32, QINT8, QUANTIZED, UINT8
from .shared import (
    ANY,
    BYTES,
    LIMITS,
    MODERATE,
    USUAL,
    ZERO_POINTS,
    KernelBuilder,
    kernels,
    large,
    over,
    stamps,
)

IMAGE = (2, 3, 4, 17)
AXES = over("axes", axis=[(0,), (-1,), (1, 2), (0, 1, 2, 3)], keepdims=BOTH)
RUNTIME_AXES = over("runtime axes", kind=["runtime"])
_DOMAINS = {
    "REDUCE_PROD": Domain(low=-3, high=3, typical=(-2, 2), nonzero=True),
    "REDUCE_ALL": Domain(draw=lambda rng, shape: rng.random(shape) < 0.8),
    "REDUCE_ANY": Domain(draw=lambda rng, shape: rng.random(shape) < 0.2),
    **dict.fromkeys(["REDUCE_MAX", "REDUCE_MIN"], ANY),
}


def _reduce(k: KernelBuilder, shape=IMAGE, axis=(1,), keepdims=False, kind="constant"):
    x = k.data("x", shape, _DOMAINS.get(k.builtin, MODERATE))
    return k.op(x, k.ints("axis", axis, kind), keep_dims=keepdims)


sums = kernels(
    "SUM MEAN",
    AXES,
    RUNTIME_AXES,
    over("multipliers", QUANTIZED, multiplier=[0.02, 0.5, 1.0, 1.5], axis=[(1,), (1, 2)]),
    over("zero points at the limits", BYTES, FINITE, zero_point=LIMITS, multiplier=[0.25]),
    large(shape=[(1, 7, 7, 2051), (1, 112, 112, 96)], axis=[(1, 2)], keepdims=BOTH),
    large(shape=[(1, 384, 2051)], axis=[(-1,)]),
    but=UINT8,  # the set `mean` has it
)(_reduce)
extremes = kernels("REDUCE_MAX REDUCE_MIN", AXES, RUNTIME_AXES, ZERO_POINTS)(_reduce)
others = kernels(
    "REDUCE_PROD REDUCE_ALL REDUCE_ANY", over("axes", None, axis=[(0,)], keepdims=BOTH)
)(_reduce)


@op_set(emits=lambda extreme: f"REDUCE_{extreme.upper()}", source="direct")
@grid(extreme=["max", "min"], axis=[0, -1, (0, 2)], keepdims=BOTH, dtype=["uint8", "int8", "int16"])
def reduce_narrow(b: Builder, extreme, axis, keepdims, dtype):
    """Extremes of unquantized 8- and 16-bit integers, which only the converter refuses."""
    x, axes = b.input("x", (3, 4, 17), dtype), b.given("axis", axis, "constant")
    return b.op(f"REDUCE_{extreme.upper()}", x, axes, keep_dims=keepdims)


# The schema's name, and the initial value.
REDUCTIONS = {"add": ("ADD", 0), "mul": ("MUL", 1), "min": ("MINIMUM", 100), "max": ("MAXIMUM", 0)}
# Window, strides and dilations.
WINDOWS = [((2, 2), (1, 1), (1, 1)), ((1, 3), (2, 3), (1, 2)), ((2, 1), (1, 2), (3, 1))]
REDUCIBLE = ["float32", "float64", "int8", "int16", "int32", "int64", "uint8"]


@op_set(emits="REDUCE_WINDOW", source="direct", values=FINITE)
@grid(window=WINDOWS, function=list(REDUCTIONS), dtype=REDUCIBLE)
def reduce_window(b: Builder, window, function, dtype):
    name, start = REDUCTIONS[function]
    domain = {"add": Domain(terms=4), "mul": Domain(factors=4)}.get(function, ANY)
    if function == "mul" and "float" in dtype:  # no partial product may underflow
        domain = Domain(draw=lambda rng, shape: rng.normal(size=shape))
    x, first = b.input("x", (5, 17), dtype, domain), b.given("start", start, "constant", dtype)
    geometry = [b.given(f"size{i}", value, "constant", "int64") for i, value in enumerate(window)]
    return b.op("REDUCE_WINDOW", x, first, *geometry, reduce_function=name)


@kernels("CUMSUM", over("directions", None, axis=[0, -1], exclusive=BOTH, reverse=BOTH))
def cumsum(k: KernelBuilder, axis=1, exclusive=False, reverse=False):
    return k.op(
        k.data("x", IMAGE, MODERATE), k.ints("axis", axis), exclusive=exclusive, reverse=reverse
    )


@kernels("SEGMENT_SUM " + " ".join(f"UNSORTED_SEGMENT_{n}" for n in ("SUM", "PROD", "MAX", "MIN")))
def segments(k: KernelBuilder):
    x = k.data("x", (6, 17), Domain(low=-100, high=100, nonzero=True))
    if k.builtin == "SEGMENT_SUM":
        return k.op(x, k.ints("ids", (0, 0, 1, 2, 2, 2), "runtime"))
    return k.op(x, k.ints("ids", (2, 0, 2, -1, 1, 2), "runtime"), k.ints("count", 3))


@kernels(
    "ARG_MAX ARG_MIN",
    over("axes", axis=[0, 2], out=INDEX_TYPES, kind=KINDS),
    large(shape=[(1, 257, 257, 21), (1, 1, 3, 70001)], out=["int64"]),
)
def arg_extremes(k: KernelBuilder, shape=IMAGE, axis=-1, out="int32", kind="constant"):
    return k.op(k.data("x", shape), k.ints("axis", axis, kind), to=out, output_type=out)


@kernels("TOPK_V2", over("counts", count=[1, 17], kind=KINDS), over("int16", index=["int16"]))
def topk(k: KernelBuilder, count=5, kind="constant", index="int32"):
    return k.op(k.data("x", (3, 17)), k.ints("k", count, kind, index), to=[None, index])


@kernels("UNIQUE", over("index types", FLOAT | INT32, index=["int64"]))
def unique(k: KernelBuilder, index="int32"):
    x = k.data("x", (67,), Domain(ties=True))
    return k.op(x, to=[None, index], shape=[(None,), (67,)], idx_out_type=index)


ROWS = over("rows", shape=[(1,), (2, 3, 4, 5), (2, 1001)])


@kernels(
    "SOFTMAX",
    ROWS,
    over("betas", beta=[0.25, 2.0]),
    ZERO_POINTS,
    large(shape=[(1, 12, 197, 197), (1, 32003)]),
)
def softmax(k: KernelBuilder, shape=(5, 17), beta=1.0):
    return k.op(k.data("x", shape, MODERATE), beta=beta)


@kernels("LOG_SOFTMAX L2_NORMALIZATION", ROWS, ZERO_POINTS, large(shape=[(35, 2051)]))
def rows(k: KernelBuilder, shape=(5, 17)):
    return k.op(k.data("x", shape, Domain(low=-1e4, high=1e4, nonzero=True)))


@kernels("LOCAL_RESPONSE_NORMALIZATION")
def local_response_normalization(k: KernelBuilder):
    """The window spans every channel. Narrower ones are in the set local_response_norm."""
    return k.op(k.data("x", IMAGE, MODERATE), radius=17, bias=1.0, alpha=0.1, beta=0.75)


@kernels("RFFT2D", over("lengths", lengths=[(1, 16), (8, 4)]))
def rfft2d(k: KernelBuilder, lengths=(4, 8)):
    return k.op(k.data("x", (2, 5, 7), MODERATE), k.ints("lengths", lengths), to="complex64")


CENTERS = ["legacy", "corners", "half_pixel"]


@kernels(
    "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR",
    over("sizes", size=[(6, 8), (7, 9), (2, 3), (1, 5), (5, 1)], centers=CENTERS),
    over("runtime size", kind=["runtime"]),
    over("old converters", FLOAT | QINT8, centers=["half_pixel"], op_version=[1, 2]),
    stamps(USUAL, kind=["runtime"]),
    large(shape=[(1, 33, 33, 21)], size=[(257, 257)], centers=CENTERS[1:]),
    large(shape=[(1, 8, 8, 515)], size=[(16, 16)]),
)
def resize(k: KernelBuilder, shape=(1, 3, 4, 5), size=(6, 8), centers="legacy", kind="constant"):
    # Doubling an image of multiples of 16 needs no rounding, which plain integers leave open.
    plain = Domain(draw=lambda rng, shape: 16 * rng.integers(0, 16, shape))
    x = k.data("x", shape, plain if np.dtype(k.dtype).kind == "u" else MODERATE)
    options = {"align_corners": centers == "corners", "half_pixel_centers": centers == "half_pixel"}
    return k.op(x, k.ints("size", size, kind), **options)
