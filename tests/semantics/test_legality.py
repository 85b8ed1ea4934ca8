"""Which models are illegal, who is blamed for them, and the corners of legal ones."""

import json
import zipfile

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from one_operator import OPTIMIZED, REFERENCE, Built, Operand, build, constant, result

from helpers import in_process
from opgrid.flatmodel.codec import pack_model, unpack_model
from opgrid.semantics.arithmetic.activations import FUSED
from opgrid.semantics.arithmetic.interval import Misfit, NoMeaning
from opgrid.semantics.evaluation.legality import why_illegal

CPU = [REFERENCE, OPTIMIZED]
STRIDES = {"strideH": 1, "strideW": 1}
ROW = np.int8([1, 2, 3])


def tensor(values, dtype, kind="input", scale=None, zero_point=0):
    return Operand(np.asarray(values, dtype), kind, scale, zero_point)


def maximum(scale):
    operands = [Operand(ROW, scale=0.5), Operand(ROW, scale=scale)]
    return build("MAXIMUM", operands, [result("int8", 0.5, shape=3)])


def dense(bias=0, zero_point=0, weights=((2, -3),)):
    x, w = tensor([[1, 1]], "int8", scale=1), tensor(weights, "int8", "constant", 1, zero_point)
    operands = [x, w, tensor([bias], "int32", "constant", 1)]
    y = result("int8", 1, shape=(1, 1))
    return build("FULLY_CONNECTED", operands, [y], "FullyConnectedOptions")


def hybrid(weight, dtype):
    operands = [tensor([[1, 1]], "float32"), tensor([[2, weight]], dtype, "constant", 1)]
    return build("FULLY_CONNECTED", operands, [result(shape=(1, 1))], "FullyConnectedOptions")


def add(activation):
    x = tensor([2], "float32")
    return build("ADD", [x, x], [result(shape=1)], "AddOptions", fusedActivationFunction=activation)


def unary(builtin, scale, to, zero_point=0):
    return build(builtin, [Operand(ROW, scale=scale)], [result("int8", to, zero_point, 3)])


def joined(dtype):
    parts = [tensor([1], dtype, scale=scale) for scale in (1, 2)]
    return build("CONCATENATION", parts, [result(dtype, 1, shape=2)], "ConcatenationOptions")


# The sum of `dense` lies between 2 * -128 - 3 * 127 and 2 * 127 + 3 * 128.
HIGHEST_BIAS, LOWEST_BIAS = 2**31 - 1 - 638, -(2**31) + 637


@pytest.mark.parametrize(
    ("legal", "illegal", "name", "problem"),
    [
        (maximum(0.5001), maximum(0.25), "x1", "MAXIMUM must keep its data's scale"),
        (joined("uint8"), joined("int8"), "x1", "CONCATENATION must keep"),
        (dense(HIGHEST_BIAS), dense(HIGHEST_BIAS + 1), "x2", "the int32 sum can overflow"),
        (dense(LOWEST_BIAS), dense(LOWEST_BIAS - 1), "x2", "the int32 sum can overflow"),
        (dense(), dense(zero_point=1), "x1", "a zero point other than 0"),
        (hybrid(-127, "int8"), hybrid(-128, "int8"), "x1", "hold the int8 value -128"),
        (hybrid(129, "uint8"), hybrid(128, "uint8"), "x1", "hold the int8 value -128"),
        (dense(), dense(weights=[[[2, 3]]]), "x1", "has 3 axes, not 2"),
        (add(FUSED.RELU6), add(FUSED.TANH), "y0", "cannot fuse the activation TANH"),
        (unary("RELU", 1, 1), unary("RELU", None, None), "x0", "not defined for int8"),
        (unary("RELU", 1, 1e-37), unary("RELU", 1, 1e-39), "y0", "subnormal scale"),
        (unary("LOGISTIC", 1, 2**-8, -128), unary("LOGISTIC", 1, 2**-8), "y0", "-128), not"),
    ],
)
def test_each_rule_tells_a_legal_model_from_its_illegal_twin(legal, illegal, name, problem):
    assert why_illegal(legal.model) == []
    (violation,) = why_illegal(illegal.model)
    assert violation.tensor.name == name
    assert problem in str(violation)
    assert repr(name) in str(violation)


def lookup(keys, rows=3):
    operands = [tensor([4, 5], "int32"), constant(keys), tensor(np.arange(rows), "float32")]
    return build("HASHTABLE_LOOKUP", operands, [result(shape=2), result("uint8", shape=2)])


def counted(dtype):
    return build("RANGE", [tensor(n, "int32") for n in (0, 3, 1)], [result(dtype, shape=3)])


def shifted(counts):
    operands = [tensor([1, 2], "int32"), tensor(counts, "int32")]
    return build("STABLEHLO_SHIFT_LEFT", operands, [result("int32", shape=2)])


def with_diagonals(shape):
    operands = [tensor(np.zeros((2, 2, 3)), "float32"), tensor(np.ones(shape), "float32")]
    return build("MATRIX_SET_DIAG", operands, [result(shape=(2, 2, 3))])


def window_sums(dilation):
    geometry = [constant([n], "int64") for n in (2, 3, dilation)]
    operands = [tensor([1, 2, 3], "float32"), constant(0, "float32"), *geometry]
    options = {"reduceFunction": schema.ReduceWindowFunction.ADD}
    return build("REDUCE_WINDOW", operands, [result(shape=1)], "ReduceWindowOptions", **options)


def slice_of_two(size):
    operands = [tensor(np.arange(size), "float32"), tensor([0], "int32")]
    options = {"offsetDims": [0], "startIndexMap": [0], "sliceSizes": [2]}
    options["collapsedSliceDims"] = []
    y = result(shape=2)
    return build("STABLEHLO_GATHER", operands, [y], "StablehloGatherOptions", **options)


@pytest.mark.parametrize(
    ("fitting", "misfit", "problem"),
    [
        (lookup([1, 4, 6]), lookup([4, 1, 6]), "keys do not ascend"),
        (lookup([1, 4, 6]), lookup([1, 4, 4]), "keys do not ascend"),
        (lookup([1, 4], rows=2), lookup([1, 4]), "a row for each key"),
        (counted("int32"), counted("float32"), "differ in type"),
        (shifted([3, 4]), shifted([3]), "differ in shape"),
        (with_diagonals((2, 2)), with_diagonals((2,)), "diagonals do not fit"),
        (window_sums(1), window_sums(0), "below 1"),
        (window_sums(2), window_sums(-1), "below 1"),
        (slice_of_two(2), slice_of_two(1), "larger than its operand"),
    ],
)
def test_operands_that_do_not_fit_have_no_meaning(fitting, misfit, problem):
    fitting.check(CPU)
    with pytest.raises(Misfit, match=problem):
        misfit.meaning()


def test_explain_and_extract_name_the_tensor_and_blame_no_back_end(tmp_path):
    (path := tmp_path / "m.tflite").write_bytes(maximum(0.25).flatbuffer)
    explained = in_process("explain", path)
    assert explained.returncode == 1
    assert "The model is illegal" in explained.stdout
    assert "'x1'" in explained.stdout
    assert "FIRST" not in explained.stdout
    assert "are wrong" not in explained.stdout
    extracted = in_process("extract", path, "--out", tmp_path / "out")
    assert "layer 0 (MAXIMUM) has no case: the model is illegal" in extracted.stdout
    assert "'x1'" in extracted.stdout


def test_a_direct_set_that_writes_an_illegal_model_ships_nothing(tmp_path):
    (path := tmp_path / "toy.py").write_text(
        "from opgrid import grid, op_set\n"
        "@op_set(source='direct', modes='int8_io', values='random')\n"
        "@grid(scale=[0.25])\n"
        "def toy(b, scale):\n"
        "    x, y = (b.input(n, (9,), b.quantized('int8', s)) for n, s in zip('xy', (1, scale)))\n"
        "    return b.op('MAXIMUM', x, y)\n"
    )
    made = in_process("generate", "toy", "--source=direct", "--ops", path, "--out", tmp_path / "z")
    assert made.returncode == 1
    line = json.loads(zipfile.ZipFile(tmp_path / "z" / "toy.zip").read("cases.jsonl"))
    assert (line["outcome"], line["blame"], line.get("model")) == ("illegal_model", "model", None)


def test_a_hybrid_kernel_reads_uint8_weights_as_int8():
    operands = [tensor([[1, 1]], "float32"), tensor([[255, 2]], "uint8", "constant", 1), None]
    built = build("FULLY_CONNECTED", operands, [result(shape=(1, 1))], "FullyConnectedOptions")
    assert built.check(CPU).ideal.tolist() == [[1]]


def test_a_uint8_table_of_floats_holds_int8():
    operands = [tensor([0], "int32"), tensor([[255, 2]], "uint8", "constant", 0.5)]
    built = build("EMBEDDING_LOOKUP", operands, [result(shape=(1, 2))])
    assert built.check(CPU).ideal.tolist() == [[-0.5, 1]]


@pytest.mark.parametrize("stored", [None, 0.25, 1.0])
def test_a_bias_has_the_scale_of_the_sum_whatever_it_stores(stored):
    x, w = (tensor([[[[4]]]], "int8", kind, 0.5) for kind in ("input", "constant"))
    operands, y = [x, w, tensor([8], "int32", "constant", stored)], result("int8", 2, 0, (1,) * 4)
    built = build("CONV_2D", operands, [y], "Conv2DOptions", **STRIDES)
    assert built.check(CPU).ideal.item() == 3


def test_kernels_ignore_a_fused_tanh():
    assert add(FUSED.TANH).check(CPU).ideal.tolist() == [4]


def test_integer_svdf_does_not_apply_its_relu():
    operands = [
        tensor([[-3]], "int8", scale=1),
        tensor([[1]], "int8", "constant", 1),
        tensor([[1, 2]], "int16", "constant", 1),
        tensor([1], "int32", "constant", 1),
        tensor([[0, 0]], "int16", "state", 1),
    ]
    options = {"rank": 1, "fusedActivationFunction": FUSED.RELU}
    built = build("SVDF", operands, [result("int8", 1, shape=(1, 1))], "SVDFOptions", **options)
    assert built.check(CPU).ideal.item() == -5


def test_rows_of_depth_0_keep_their_number():
    operands = [tensor(np.zeros((rows, 0)), "float32") for rows in (2, 3)]
    built = build("FULLY_CONNECTED", [*operands, None], [result()], "FullyConnectedOptions")
    assert built.check(CPU).ideal.tolist() == [[0] * 3] * 2


@pytest.mark.parametrize("builtin", ["SELECT", "SELECT_V2"])
def test_single_values_of_mixed_ranks_keep_the_declared_shape(builtin):
    operands = [tensor(False, "bool"), tensor([1], "int32"), tensor([5], "int32")]
    assert build(builtin, operands, [result("int32")]).check(CPU).ideal.tolist() == 5


def test_a_negative_k_gives_empty_rows():
    operands = [tensor([[1, 2, 3]], "float32"), constant(-1)]
    assert build("TOPK_V2", operands, [result(), result("int32")]).check(CPU).ideal.shape == (1, 0)


def test_an_input_with_multi_axis_quantization_is_not_read_as_plain_integers():
    built = build("DEQUANTIZE", [Operand(ROW, scale=1)], [result(shape=3)])
    root = unpack_model(built.flatbuffer)
    root.subgraphs[0].tensors[0].quantization = schema.QuantizationParametersT(
        detailsType=schema.QuantizationDetails.MultiAxisQuantization,
        details=schema.MultiAxisQuantizationT(quantizedDimensions=[0]),
    )
    with pytest.raises(NoMeaning, match="x0 is stored in an unknown way"):
        Built(pack_model(root), built.feed).meaning()


@pytest.mark.parametrize("accumulator", ["int32", "int64"])
def test_a_sum_that_overflows_the_type_of_the_bias_has_no_answer(accumulator):
    """With 127 as each weight, 600 of the largest int16 pass 2^31. With 100, they do not."""
    x = tensor(np.full((1, 1, 1, 600), 32767), "int16", scale=1)
    w = tensor(np.repeat([127, 100], 600).reshape(2, 1, 1, 600), "int8", "constant", 1)
    operands = [x, w, tensor([0, 0], accumulator, "constant", 1)]
    options = STRIDES | {"quantizedBiasType": getattr(schema.TensorType, accumulator.upper())}
    y = result("int16", 2**17, shape=(1, 1, 1, 2))
    right = build("CONV_2D", operands, [y], "Conv2DOptions", **options).check([REFERENCE])
    large, small = (right.high.astype(int) - right.low).ravel()
    assert small <= 2
    assert large == 2**16 - 1 if accumulator == "int32" else large <= 2
