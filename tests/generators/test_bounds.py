"""Derived bounds admit every correct implementation, and little else."""

import functools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import make_case, op_file
from opgrid.flatmodel.model import read_model
from opgrid.generators.converter.tf_import import tf
from opgrid.semantics.compare import compare
from opgrid.semantics.profiles import Profile


@functools.cache
def dense(mode, values="random"):
    case = make_case(f"fully_connected/{mode}/{values}/shape=1x512,units=17")
    (operator,) = read_model(case.model).operators()
    (invocation,) = case.invocations
    return invocation.inputs["x"], operator, invocation.outputs["y"]


@given(st.integers(0, 2**32), st.sampled_from(["random", "edges"]))
def test_any_order_of_summation_passes(seed, values):
    x, operator, expected = dense("float", values)
    _, weights, bias = (tensor.constant for tensor in operator.inputs)
    terms = np.random.default_rng(seed).permutation(np.c_[x * weights, bias], axis=1)
    got = np.cumsum(terms, axis=1, dtype=np.float32)[None, :, -1]
    assert compare(got, expected.value, expected.bound) is None


def test_half_precision_fails_strictly_and_passes_as_fp16():
    x, operator, expected = dense("float")
    _, weights, bias = (tensor.constant for tensor in operator.inputs)
    got = (x.astype("f2") @ weights.T.astype("f2") + bias.astype("f2")).astype("f4")
    assert compare(got, expected.value, expected.bound) is not None
    assert compare(got, expected.value, expected.bound, Profile.FP16) is None


@pytest.mark.parametrize(
    ("rounding", "passes"),
    [(np.rint, True), (lambda y: np.floor(y + 0.5), True), (lambda y: np.rint(y) + 1, False)],
)
def test_requantization(rounding, passes):
    x, operator, expected = dense("int8_io")
    data, weights, bias = operator.inputs
    real = data.lattice.real(x) @ weights.lattice.real(weights.constant).T
    position = operator.outputs[0].lattice.position(real + bias.lattice.real(bias.constant))
    got = np.clip(rounding(position), -128, 127).astype(np.int8)
    assert (compare(got, expected.value, expected.bound) is None) == passes


@pytest.mark.slow
@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize(
    "call",
    [
        "tf.nn.conv2d(x, w, (2, 3), {!r})",
        "tf.nn.conv2d(x, w, 1, {!r}, dilations=(2, 1))",
        "tf.nn.depthwise_conv2d(x, w, (1, 2, 2, 1), {!r})",
        "tf.nn.avg_pool2d(x, (3, 2), 2, {!r})",
    ],
)
def test_the_magnitude_is_the_op_on_absolute_values(tmp_path, call, padding):
    call = call.format(padding)
    body = f"""
        @op_set()
        def toy(t):
            x, w = t.input("x", (2, 7, 6, 3)), t.input("w", (3, 2, 3, 4))
            return {call}
    """
    (invocation,) = make_case("toy/float/random/", [op_file(tmp_path, body)]).invocations
    bound = invocation.outputs["y"].bound
    absolute = eval(call, {"tf": tf, **{k: np.abs(v) for k, v in invocation.inputs.items()}})
    ratio = bound.magnitude / (bound.terms * absolute.numpy())
    assert 0.999 < ratio.min() <= ratio.max() < 1.07


def test_data_movement_is_exact_even_when_quantized():
    for mode in ("float", "int8_io"):
        case = make_case(f"gather/{mode}/random/axis=1,indices=5")
        bound = case.invocations[0].outputs["y"].bound
        assert (bound.ulps, bound.magnitude, bound.floor, bound.steps) == (0, 0, 0, 0)


@pytest.mark.parametrize(
    "call",
    [
        "tf.batch_to_space(x * y, (2, 3), ((1, 0), (2, 1)))",
        "tf.stack([x * y, y * y], 2)",
        "tf.concat([x * y, y * y], -1)",
    ],
)
def test_an_error_moves_with_its_element(tmp_path, call):
    body = f"""
        @op_set()
        def toy(t):
            x, y = (t.input(name, (12, 3, 2, 5)) for name in "xy")
            return {call}
    """
    expected = make_case("toy/float/random/", [op_file(tmp_path, body)]).invocations[0].outputs["y"]
    np.testing.assert_allclose(expected.bound.magnitude, np.abs(expected.value), rtol=0.07)


@pytest.mark.parametrize(
    ("first", "second", "passes"),
    [
        (np.rint, lambda y: np.floor(y + 0.5), True),
        (lambda y: np.floor(np.floor(4 * y + 0.5) / 4 + 0.5), np.rint, True),
        (np.rint, np.floor, False),
        (lambda y: np.rint(y) + 1, np.rint, False),
    ],
)
def test_rounding_is_judged_along_a_chain(tmp_path, first, second, passes):
    body = """
        @op_set(modes="int8_io")
        def toy(t):
            x, y, z = (t.input(name, (1000,)) for name in "xyz")
            return x * y - z
    """
    case = make_case("toy/int8_io/random/", [op_file(tmp_path, body)])
    model, (invocation,) = read_model(case.model), case.invocations
    x, y, z = (model.inputs[name].lattice.real(invocation.inputs[name]) for name in "xyz")
    middle, end = (operator.outputs[0].lattice for operator in model.operators())
    product = middle.real(first(middle.position(x * y)))
    got = np.clip(second(end.position(product - z)), -128, 127).astype(np.int8)
    expected = invocation.outputs["y"]
    difference = compare(got, expected.value, expected.bound)
    assert (difference and difference.check) == (None if passes else "rounding")


def test_a_clamp_that_is_truncated_fails(tmp_path):
    body = """
        @op_set(modes="int8_io")
        def toy(t):
            x = t.input("x", (1, 4, 4, 3), domain=Domain(draw=lambda _, shape: ramp.reshape(shape)))
            return tf.nn.relu6(tf.nn.avg_pool2d(x, 1, 1, "VALID"))

        ramp = tf.linspace(0.0, 15.0, 48).numpy()  # puts 6 on a step
    """
    expected = (
        make_case("toy/int8_io/random/", [op_file(tmp_path, body)]).invocations[0].outputs["y"]
    )
    got = np.minimum(expected.value, expected.value.max() - 1)
    assert compare(got, expected.value, expected.bound).check == "rounding"


def test_errors_compose_along_a_chain(tmp_path):
    body = """
        @op_set(modes=ALL_MODES)
        def toy(t):
            x, y = (t.input(name, (64,)) for name in "xy")
            return x * y - t.input("z", (64,))
    """
    ops = [op_file(tmp_path, body)]
    (invocation,) = make_case("toy/float/random/", ops).invocations
    product = np.abs(invocation.inputs["x"] * invocation.inputs["y"])
    np.testing.assert_allclose(invocation.outputs["y"].bound.magnitude, product, rtol=0.07)
    assert make_case("toy/int8_io/random/", ops).invocations[0].outputs["y"].bound.steps == 2
