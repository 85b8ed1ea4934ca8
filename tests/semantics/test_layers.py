"""The meanings of layers, reductions and rankings, against LiteRT's kernels."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from hypothesis import given, settings
from hypothesis import strategies as st
from one_operator import (
    OPTIMIZED,
    REFERENCE,
    XNNPACK,
    Built,
    Operand,
    build,
    constant,
    floats,
    integers,
    quantization,
    quantized_layer,
    result,
)

from opgrid.flatmodel.codec import pack_model, unpack_model
from opgrid.semantics.comparison.accepted import outside, rms_ratio

few = settings(max_examples=10)
SEEDS = st.integers(0, 2**32 - 1).map(np.random.default_rng)
SMALL = st.integers(1, 3)
SLIDING = {"padding": st.integers(0, 1), "strideH": SMALL, "strideW": SMALL}
PLAIN = st.fixed_dictionaries(SLIDING)
DILATED = st.fixed_dictionaries(SLIDING | {"dilationHFactor": SMALL, "dilationWFactor": SMALL})


@few
@given(SEEDS, DILATED, SMALL, st.integers(0, 3))
def test_float_convolution(rng, geometry, groups, activation):
    x, w = floats(rng, (2, 8, 7, 2 * groups)), floats(rng, (3 * groups, 3, 2, 2), "constant")
    operands = [x, w, floats(rng, (3 * groups,), "constant")]
    options = geometry | {"fusedActivationFunction": activation}
    build("CONV_2D", operands, [result(shape=(1,) * 4)], "Conv2DOptions", **options).check()


@few
@given(SEEDS, PLAIN, st.integers(4, 9))
def test_transposed_convolution(rng, geometry, size):
    counts = [(size - 1 - 2 * geometry["padding"]) // geometry[f"stride{a}"] + 1 for a in "HW"]
    shape = (1, size, size, 2)
    operands = [
        constant(shape),
        floats(rng, (2, 3, 3, 4), "constant"),
        floats(rng, (1, *counts, 4)),
    ]
    built = build(
        "TRANSPOSE_CONV", operands, [result(shape=shape)], "TransposeConvOptions", **geometry
    )
    built.check([REFERENCE, OPTIMIZED])


@few
@given(
    SEEDS,
    st.sampled_from(["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"]),
    st.sampled_from(["int8", "uint8", "int16"]),
)
def test_quantized_layers(rng, builtin, dtype):
    built = quantized_layer(rng, builtin, dtype)
    right = built.check([REFERENCE, OPTIMIZED])
    assert (right.high.astype(int) - right.low <= (3 if dtype == "int16" else 1)).all()
    if dtype != "int16":  # a first rounding to a quarter step moves a value by up to an eighth
        from_tie = np.abs(in_steps(built) % 1 - 0.5)
        assert (right.low == right.high)[from_tie > 0.14].all()


def in_steps(built):
    """The output before it is rounded, to 1/128 of a step."""
    root = unpack_model(built.flatbuffer)
    y = root.subgraphs[0].tensors[-1]
    y.type, y.quantization = schema.TensorType.INT16, quantization(y.quantization.scale[0] / 128)
    return Built(pack_model(root), built.feed).meaning()[0]["y0"].ideal / 128


@few
@given(SEEDS, st.booleans(), st.integers(1, 200))
def test_hybrid_fully_connected(rng, asymmetric, depth):
    operands = [floats(rng, (3, depth)), integers(rng, (9, depth), 0.01, kind="constant"), None]
    options = {"asymmetricQuantizeInputs": asymmetric}
    build(
        "FULLY_CONNECTED", operands, [result(shape=(3, 9))], "FullyConnectedOptions", **options
    ).check()


@few
@given(SEEDS)
def test_weights_quantized_by_blocks(rng):
    packed = integers(rng, (8, 32), None, kind="constant")
    scales = constant(rng.uniform(0.01, 0.1, (8, 2)), "float16")
    operands = [floats(rng, (3, 64)), packed, scales]
    built = build("FULLY_CONNECTED", operands, [result(shape=(3, 8))], "FullyConnectedOptions")
    root = unpack_model(built.flatbuffer)
    graph, blocks = root.subgraphs[0], schema.BlockwiseQuantizationT()
    graph.operators[0].inputs, weights = [0, 1, -1], graph.tensors[1]
    weights.type, weights.shape, weights.shapeSignature = schema.TensorType.INT4, [8, 64], [8, 64]
    blocks.scales, blocks.zeroPoints, blocks.blockSize = 2, -1, 32
    weights.quantization = schema.QuantizationParametersT()
    weights.quantization.details = blocks
    weights.quantization.detailsType = schema.QuantizationDetails.BlockwiseQuantization
    built.flatbuffer = pack_model(root)
    built.check([OPTIMIZED, XNNPACK])


def test_a_long_sum_in_half_precision_fails_the_typical_error():
    rng = np.random.default_rng(0)
    x, w = floats(rng, (4, 4096)), floats(rng, (16, 4096), "constant")
    built = build("FULLY_CONNECTED", [x, w, None], [result(shape=(4, 16))], "FullyConnectedOptions")
    right = built.check()
    coarse = (x.value.astype(np.float16) @ w.value.astype(np.float16).T).astype(np.float32) + 0.01
    assert not outside(coarse, right).any()
    assert rms_ratio(coarse, right) > 1


@few
@given(SEEDS, st.sampled_from(["AVERAGE", "MAX", "L2"]), PLAIN, SMALL, st.booleans())
def test_pools(rng, kind, geometry, height, quantized):
    x, y = floats(rng, (2, 6, 5, 3)), result()
    if quantized and kind != "L2":
        x, y = integers(rng, (2, 6, 5, 3), 0.1, 3), result("int8", 0.1, 3)
    options = geometry | {"filterHeight": height, "filterWidth": 2}
    build(f"{kind}_POOL_2D", [x], [y], "Pool2DOptions", **options).check([REFERENCE, OPTIMIZED])


@settings(max_examples=30)
@given(
    SEEDS,
    st.sampled_from(["SUM", "MEAN", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN"]),
    st.lists(st.integers(-3, 2), min_size=1, max_size=3),
    st.booleans(),
    st.booleans(),
)
def test_reductions(rng, builtin, axes, keep, quantized):
    x, y = floats(rng, (3, 4, 5), size=2), result()
    if quantized and builtin != "REDUCE_PROD":
        scale = 0.1 if "REDUCE" in builtin else rng.uniform(0.05, 0.9)
        x, y = integers(rng, (3, 4, 5), 0.1, 3), result("int8", scale, 3)
    built = build(builtin, [x, constant(axes)], [y], "ReducerOptions", keepDims=keep)
    built.check([REFERENCE, OPTIMIZED])


@settings(max_examples=30)
@given(
    SEEDS,
    st.sampled_from(["SOFTMAX", "LOG_SOFTMAX", "L2_NORMALIZATION"]),
    st.sampled_from(["float32", "int8", "int16"]),
    st.integers(1, 70),
    st.floats(0.5, 30),
)
def test_normalizations(rng, builtin, dtype, width, size):
    lattice, options = {
        "SOFTMAX": ((1 / 256, -128), {"options_type": "SoftmaxOptions", "beta": 0.7}),
        "LOG_SOFTMAX": ((1 / 16, 127), {}),
        "L2_NORMALIZATION": ((1 / 128, 0), {"options_type": "L2NormOptions"}),
    }[builtin]
    x, y = floats(rng, (5, width), size=size), result()
    if dtype == "int8":
        x, y = integers(rng, (5, width), size / 127, 3), result(dtype, *lattice)
    elif dtype == "int16" and builtin == "SOFTMAX":
        x, y = integers(rng, (5, width), size / 2**15, dtype=dtype), result(dtype, 2**-15)
    build(builtin, [x], [y], **options).check([REFERENCE, OPTIMIZED])


@settings(max_examples=30)
@given(
    SEEDS,
    st.sampled_from(["ResizeBilinear", "ResizeNearestNeighbor"]),
    st.sampled_from([{}, {"alignCorners": True}, {"halfPixelCenters": True}]),
    st.lists(st.integers(1, 30), min_size=4, max_size=4),
    st.sampled_from(["float32", "int8", "int16"]),
)
def test_resizing(rng, kind, options, sizes, dtype):
    shape = (1, *sizes[:2], 2)
    x, y = floats(rng, shape), result()
    if dtype != "float32":
        x, y = integers(rng, shape, 0.1, dtype=dtype), result(dtype, 0.1)
    builtin = "RESIZE_BILINEAR" if "Bilinear" in kind else "RESIZE_NEAREST_NEIGHBOR"
    built = build(builtin, [x, constant(sizes[2:])], [y], f"{kind}Options", **options)
    built.check([REFERENCE, OPTIMIZED])


@few
@given(SEEDS, st.integers(1, 9))
def test_ties_go_to_the_lower_index(rng, k):
    x = Operand(rng.integers(-2, 3, (4, 9)).astype(np.float32))
    for built in (
        build("TOPK_V2", [x, constant(k)], [result(), result("int32")]),
        build("ARG_MAX", [x, constant(1)], [result("int32")], "ArgMaxOptions", outputType=2),
    ):
        built.check([REFERENCE, OPTIMIZED])
        assert all((each.low == each.high).all() for each in built.meaning()[0].values())


@pytest.mark.parametrize(("builtin", "sign"), [("ARG_MIN", 1), ("ARG_MAX", -1)])
def test_nan_may_win_or_lose_against_an_infinity(builtin, sign):
    rows = [[np.nan, np.inf, np.inf], [0, -np.inf, np.nan], [np.inf, np.inf, np.inf]]
    operands = [Operand(sign * np.float32(rows)), constant(1)]
    options = builtin.title().replace("_", "") + "Options"
    built = build(builtin, operands, [result("int32")], options, outputType=2)
    (indices,) = built.meaning()[0].values()
    assert (indices.low.tolist(), indices.high.tolist()) == ([0, 1, 0], [1, 2, 0])


@few
@given(SEEDS, st.sampled_from([0, 0.5]))
def test_suppression(rng, sigma):
    limits = [constant(each, "float32") for each in (1 if sigma else 0.3, 0.1, sigma)]
    operands = [floats(rng, (20, 4)), floats(rng, (20,)), constant(12), *limits]
    results = [result("int32"), result(), result("int32")]
    right = build("NON_MAX_SUPPRESSION_V5", operands, results).check([REFERENCE])
    assert (right.low == right.high).all()


@pytest.mark.parametrize(
    ("terms", "right", "wrong"),
    [
        ([np.inf, 1], [np.inf], [3e38, np.nan]),
        ([np.inf, -np.inf], [np.nan], [0, np.inf]),
        ([3e38, 3e38, -3e38], [3e38, np.inf], [0, np.nan]),
        ([3e38, 3e38, -3e38, -3e38], [0, np.inf, -np.inf, np.nan], []),
        ([1e-40, 1e-40], [0, 2e-40], [1e-36]),
    ],
)
def test_sums_at_the_limits(terms, right, wrong):
    built = build("SUM", [Operand(np.float32(terms)), constant([0])], [result()], "ReducerOptions")
    meant = built.meaning()[0]["y0"]
    assert [each for each in right + wrong if not outside(np.float32(each), meant)] == right
