"""What `opgrid.Builder` writes, and what it refuses."""

import numpy as np
import pytest
from ai_edge_litert import interpreter
from hypothesis import given
from hypothesis import strategies as st

from opgrid import Builder, InputError
from opgrid.flatmodel.model import read_model
from opgrid.flatmodel.writer import write_model
from opgrid.runners.backends.litert_kernels import registered_versions
from opgrid.runners.backends.litert_private import InterpreterSession
from opgrid.semantics.operators import RECORDS
from opgrid.suite.modes import Mode

Q = Builder.quantized


def written(function, seed=0):
    builder = Builder(seed, "test", Mode.FLOAT)
    return write_model(builder._model(function(builder)))


def last_operator(function):
    return read_model(written(function)).main.operators[-1]


def test_an_int8_convolution_has_the_chosen_multipliers_and_zero_point():
    def convolution(b):
        x = b.input("x", (1, 1, 2, 1), Q("int8", 0.5, -7))
        w = b.given("w", [[[[3]]], [[[-2]]]], "constant", Q("int8", [0.25, 0.125]))
        bias = b.given("bias", [4, 0], "constant", Q("int32", [0.125, 0.0625]))
        return b.op("CONV_2D", x, w, bias, to=Q("int8", 0.125, 100), padding="valid")

    session = InterpreterSession.load(interpreter, written(convolution), "BUILTIN_REF")
    y = session.invoke({"x": np.int8([-5, 13]).reshape(1, 1, 2, 1)})["y"]
    # The data is 2 and 20 steps. The multipliers are 1 and a half, and 164 saturates.
    assert y.tolist() == [[[[110, 98], [127, 80]]]]


@pytest.mark.parametrize(
    "dtype, weights, options, version",
    [
        ("float32", "float32", {}, 1),
        (Q("uint8", 0.1, 128), Q("uint8", 0.1, 128), {}, 1),
        ("float32", Q("int8", 0.1), {}, 3),
        (Q("int8", 0.1), Q("int8", 0.1), {}, 4),
        ("float32", "float32", {"keep_num_dims": True}, 5),
        (Q("int16", 0.1), Q("int8", 0.1), {}, 7),
        (Q("int8", 0.1), Q("int4", 0.1), {}, 10),
        ("float32", Q("int8", [0.1, 0.2]), {}, 12),
        ("float32", "float32", {"op_version": 9}, 9),
    ],
)
def test_the_version_is_the_lowest_that_has_what_is_used(dtype, weights, options, version):
    def dense(b):
        x, w = b.input("x", (3, 4), dtype), b.constant("w", (2, 4), weights)
        return b.op("FULLY_CONNECTED", x, w, None, **options)

    assert last_operator(dense).version == version


def test_the_records_list_the_versions_that_litert_registers():
    registered = {(name, v) for name, versions in registered_versions().items() for v in versions}
    listed = {(name, v) for name, _ in registered for v in RECORDS[name].versions}
    # The converter writes these for int16, though LiteRT does not register them.
    assert listed ^ registered == {("LSTM", 5), ("UNIDIRECTIONAL_SEQUENCE_LSTM", 5)}


def test_shapes_follow_from_the_meaning_and_stay_dynamic():
    def graph(b):
        doubled = b.op("CONCATENATION", *[b.input("x", (None, 3))] * 2, axis=1)
        return b.op("ARG_MAX", doubled, b.given("axis", 1, "constant"), output_type="int32")

    operator = last_operator(graph)
    x, y = operator.inputs[0], operator.outputs[0]
    assert (x.shape[1:], x.dynamic, y.dynamic, y.dtype) == ((6,), (0,), (0,), "int32")


def test_an_output_gets_the_scale_that_the_spec_fixes_or_else_its_range():
    def lattice(builtin):
        operator = last_operator(lambda b: b.op(builtin, b.input("x", (999,), Q("int8", 2**-5))))
        return operator.outputs[0].lattice

    assert (lattice("LOGISTIC").scale, lattice("LOGISTIC").zero_point) == (2**-8, -128)
    assert lattice("RELU").real(np.array([-128, 127])) == pytest.approx([0, 127 / 32])


@given(
    st.sampled_from(["int2", "int4", "uint4", "int8", "uint8", "int16"]),
    st.sampled_from(["tensor", "channels", "blocks", "tiles"]),
    st.integers(1, 3),
    st.integers(1, 5),
    st.booleans(),
)
def test_a_constant_reads_back_as_it_was_made(dtype, scales, rows, blocks, sparse):
    shape, steps = (2 * rows, 3 * blocks), 2.0 ** -np.arange(1, 99)
    quantized = {
        "tensor": Q(dtype, 0.5),
        "channels": Q(dtype, steps[: shape[1]], 1, axis=-1),
        "blocks": Q(dtype, np.resize(steps[:7], (2 * rows, blocks)), block=3),
        "tiles": Q(dtype, np.resize(steps[:7], (rows, blocks)), 1, block=(2, 3)),
    }[scales]
    made = []

    def graph(b):
        made.append(b.constant("w", shape, quantized, sparse=(1, 3) * sparse))
        return b.op("DEQUANTIZE", made[0])

    read = last_operator(graph).inputs[0]
    assert (read.dtype, read.sparse) == (dtype, made[0].sparse)
    assert (read.lattice.real(read.constant) == made[0].lattice.real(made[0].constant)).all()


def test_values_depend_on_the_seed_alone():
    def graph(b):
        return b.op("ADD", b.input("x", (9,)), b.constant("w", (9,)))

    assert written(graph) == written(graph) != written(graph, seed=1)


@pytest.mark.parametrize(
    "function, message",
    [
        (lambda b, x: b.op("CONV2D", x), "CONV_2D"),
        (lambda b, x: b.op("SOFTMAX", x, betta=1), "beta"),
        (lambda b, x: b.op("ADD", x, x, fused_activation_function="relu7"), "RELU6"),
        (lambda b, x: b.op("ADD", x, 1.0), "make a tensor with `given`"),
        (lambda b, x: b.op("ADD", x, b.input("y", (3,))), "ADD: its operands or options do not"),
        (lambda b, x: b.op("MyOp", x), "give its `shape`"),
        (lambda b, x: b.op("TOPK_V2", x, b.given("k", 1)), "has 2 outputs"),
        (lambda b, x: b.input("x", (2,)), "'x'"),
        (lambda b, x: b.input("y", (2,), "float31"), "float32"),
        (lambda b, x: b.input("y", (2,), Q("int4", 1)), "go through QUANTIZE"),
        (lambda b, x: b.input("y", (2,), Q("int8")), "only an operator's output"),
        (lambda b, x: b.input("y", (2,), Q("int8", 0)), "positive and finite"),
        (lambda b, x: b.input("y", (2,), Q("int8", 1, 128)), "from -128 to 127"),
        (lambda b, x: b.constant("w", (2, 3), Q("int8", [1, 1, 1])), "axis 0 has 2 channels"),
        (lambda b, x: b.constant("w", (2, 3), sparse=(1, 2)), "do not tile"),
        (lambda b, x: b.given("w", [0.5], dtype=Q("int8", 1)), "must hold integers"),
        (lambda b, x: b.input("y", (1 << 13, 1 << 13)), "33,554,432"),
    ],
)
def test_a_mistake_is_named(function, message):
    with pytest.raises((ValueError, InputError), match=message):
        written(lambda b: function(b, b.input("x", (2,))))
