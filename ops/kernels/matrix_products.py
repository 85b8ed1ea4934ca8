"""Products of matrices, and lookups in them, with the weights of today's language models."""

from dataclasses import replace

import numpy as np

from opgrid import Builder, Domain, grid, op_set
from opgrid.ops.common import BOTH, KINDS, below
from opgrid.ops.geometry import FUSED_NAMES
from opgrid.ops.modes import FINITE, RANDOM
from opgrid.semantics.records.builtin import FLOAT, INT8, QINT2, QINT4, QINT8, QINT16, QUANTIZED
from .casts import scaled
from .layers import NO_BIAS, QUANTIZATION_EDGES, STORAGE, UINT8_HYBRID, WEIGHTED, layer
from .shared import (
    BYTES,
    HALVED,
    HYBRID,
    LIMITS,
    MODERATE,
    MULTIPLIERS,
    USUAL,
    KernelBuilder,
    kernels,
    large,
    over,
    stamps,
)

NARROW = ["int4", "int4.tensor", "int2", "int2.tensor"]
BLOCKS = [f"{dtype}.{scales}" for dtype in ("int8", "int4", "int2") for scales in ("strip", "tile")]


@kernels(
    "FULLY_CONNECTED",
    *STORAGE,
    *QUANTIZATION_EDGES,
    over("shapes", WEIGHTED, shape=[(1, 1), (1, 67), (2, 3, 17)], units=[1, 33], keep_dims=BOTH),
    *NO_BIAS,
    UINT8_HYBRID,
    over("other activations", HYBRID, activation=["tanh"]),
    over("narrow weights", QINT8 | QINT16 | HYBRID, FINITE, weights=NARROW),
    over("narrow weights of odd sizes", QINT8 | HYBRID, weights=NARROW, shape=[(3, 13)], units=[5]),
    over("int16 weights", QINT16, weights=["int16.tensor"]),
    over("bias types", QINT16, FINITE, bias=["int32", "int64"]),
    over(
        "asymmetric data",
        HYBRID,
        FINITE,
        weights=["usual", "int8.tensor", "int4"],
        asymmetric=[True],
    ),
    over("blocks", HYBRID, FINITE, weights=["int4.block", *BLOCKS], bias=["constant", "none"]),
    over("blocks", QINT8, weights=BLOCKS, bias=["none"]),
    over(
        "as ai-edge-quantizer writes it",
        HYBRID,
        weights=["usual", "int4.block"],
        shape=[(2, 3, 64)],
        keep_dims=[True],
        bias=["constant", "none"],
        op_version=[5],
    ),
    over(
        "as ai-edge-quantizer writes it",
        QINT8 | QINT16,
        shape=[(2, 3, 64)],
        keep_dims=[True],
        bias=["constant", "none"],
        op_version=[5],
    ),
    over("sparse weights", FLOAT, weights=["usual.usual.sparse1", "usual.usual.sparse4"]),
    over("sparse weights", QINT8 | HYBRID, weights=["int8.tensor.sparse16"]),
    stamps(USUAL | HYBRID, bias=["none"]),
    stamps(QINT8 | HYBRID, bias=["none"], weights=["int8.tensor"]),
    stamps(HALVED, bias=["none"], weights=["float16"]),
    large(WEIGHTED, shape=[(1, 2051)], units=[1001]),
    large(shape=[(384, 515)], units=[3075]),
    large(HYBRID, shape=[(3, 4096)], units=[1028], weights=["int4", "int4.block", "int2"]),
    large(BYTES, shape=[(2, 32771)], units=[5], weights=["usual.usual.extreme"], values=FINITE),
)
def fully_connected(
    k: KernelBuilder,
    shape=(5, 64),
    units=20,
    keep_dims=False,
    activation="none",
    weights="usual",
    bias="constant",
    asymmetric=False,
):
    made = layer(k, shape, (units, shape[-1]), 0, weights, bias, shape[-1])
    options = {"keep_num_dims": keep_dims, "asymmetric_quantize_inputs": asymmetric}
    options |= {"fused_activation_function": FUSED_NAMES[activation], **made.options}
    return k.op(made.x, made.w, *made.bias, **options)


@op_set(emits="FULLY_CONNECTED", source="direct", modes="uint8_io", values=FINITE)
@grid(rows=[1, 4], depth=[16, 48], units=[4, 20])
def kernel_fully_connected_shuffled(b: Builder, rows, depth, units):
    """The kernel of TOCO's quantized LSTM cells: uint8 around 128, summed into int16."""
    data, weights = b.quantized("uint8", 2**-7, 128), b.quantized("uint8", 0.004, 128)
    x = b.input("x", (rows, depth), data)
    # The stored integers are weights with their top bit flipped, and no weight is -128.
    stored = Domain(draw=lambda rng, shape: 0.004 * ((rng.integers(1, 256, shape) ^ 128) - 128))
    w = b.constant("w", (units, depth), weights, stored)
    bias = b.constant("bias", (units,), b.quantized("int32", 0.004 * 2**-7))
    outputs = [b.quantized("int16", 2**-12), data]
    return b.op("FULLY_CONNECTED", x, w, bias, to=outputs, weights_format="SHUFFLED4x16INT8")[0]


@op_set(emits="FULLY_CONNECTED", source="direct", modes="dynamic", values=FINITE)
@grid(shape=[(1, 32), (5, 96)], units=[3, 20], dilation=[0.0, 1.5])
def kernel_fully_connected_a4w2(b: Builder, shape, units, dilation):
    """2-bit weights, and data that the kernel rounds to 4 bits in blocks."""
    x, filter = b.input("x", shape, domain=MODERATE), (units, shape[1])
    w = b.constant("w", filter, scaled("int2", filter, "first", size=0.25))
    spec = {"spec": "cint2_fp32_int4_e8m0_drq", "act_dilation": dilation}
    return b.op("FULLY_CONNECTED", x, w, b.constant("bias", (units,)), quant_spec=spec)


@op_set(emits="FULLY_CONNECTED", source="direct", values=RANDOM)
@grid(rows=[(2,), (2, 3)], keep_dims=BOTH, biased=BOTH)
def kernel_fully_connected_empty(b: Builder, rows, keep_dims, biased):
    """Rows of depth 0, whose sums have no terms."""
    x, w = (
        b.given(name, np.zeros((*shape, 0)), dtype="float32")
        for name, shape in (("x", rows), ("w", (4,)))
    )
    bias = b.constant("bias", (4,)) if biased else None
    return b.op("FULLY_CONNECTED", x, w, bias, keep_num_dims=keep_dims)


@kernels(
    "BATCH_MATMUL",
    over("transposes", WEIGHTED, adj_x=BOTH, adj_y=BOTH),
    over("constants", second=["constant"], adj_y=BOTH, batches=[((2,), ()), ((2, 1), (1, 3))]),
    over("asymmetric data", HYBRID, FINITE, asymmetric=BOTH, second=KINDS),
    over("blocks", QINT8, weights=BLOCKS, second=["constant"], batches=[((), ())], adj_y=[True]),
    over("multipliers", QUANTIZED, multiplier=[2**-10, *MULTIPLIERS]),
    over("zero points at the limits", BYTES, FINITE, zero_point=LIMITS, multiplier=[0.002]),
    large(USUAL, sizes=[(197, 64, 197)], batches=[((12,), (12,))]),
    large(USUAL, sizes=[(5, 4099, 1031)]),
)
def batch_matmul(
    k: KernelBuilder,
    sizes=(5, 64, 6),
    batches=((2,), (2,)),
    adj_x=False,
    adj_y=False,
    second="runtime",
    weights="int8.tensor",
    asymmetric=False,
):
    """`sizes` are the rows, the length of the sums, and the columns."""
    rows, inner, columns = sizes
    left = (*batches[0], *((inner, rows) if adj_x else (rows, inner)))
    right = (*batches[1], *((columns, inner) if adj_y else (inner, columns)))
    options = {"adj_x": adj_x, "adj_y": adj_y, "asymmetric_quantize_inputs": asymmetric}
    if k.dtype in INT8:
        return k.op(k.data("x", left), k.data("w", right), to="int32", **options)
    weights = weights.replace("int8", "int16") if k.integers == "int16" else weights
    made = layer(k, left, right, 0, f"{weights}.{second}", "absent", inner)
    return k.op(made.x, made.w, **made.options, **options)


@kernels(
    "EMBEDDING_LOOKUP",
    over("tables", FLOAT | QINT8, kind=KINDS, row=[(17,), (2, 3)]),
    large(FLOAT | QINT8, rows=[30011], row=[(67,)]),
    but=QINT4 | QINT2,
)
def embedding_lookup(k: KernelBuilder, rows=7, row=(17,), kind="constant"):
    return k.op(
        k.b.input("ids", (9,), "int32", below(rows)), k.data("table", (rows, *row), kind=kind)
    )


@op_set(emits="EMBEDDING_LOOKUP", source="direct", modes="dynamic", values=RANDOM)
@grid("rows", table=["int8", "int4", "int2"], scales=["tensor", "first"], width=[64, 20, 13])
@grid("old models", table=["uint8"], scales=["tensor"], width=[20])
@grid("blocks", table=["int4", "int2"], scales=["block"], width=[64])
@grid("blocks", table=["int8", "int4", "int2"], scales=["strip", "tile"], width=[64])
def kernel_embedding_lookup_hybrid(b: Builder, table, scales, width):
    """Rows of integers, looked up as floats."""
    shape = (6, width)
    ids = b.input(
        "ids", (9,), "int32", Domain(draw=lambda rng, s: np.resize(rng.permutation(6), s))
    )
    dtype = scaled(table, shape, scales, zero_points=False)
    rows = b.constant("table", shape, replace(dtype, zero_point=0) if table == "uint8" else dtype)
    return b.op("EMBEDDING_LOOKUP", ids, rows, to="float32")
