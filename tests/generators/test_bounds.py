"""The accepted values of converted models admit every correct implementation, and little else."""

import functools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import make_case, op_file
from opgrid.flatmodel.model import read_model
from opgrid.generators.converter.tf_import import tf
from opgrid.runners.expectations import under_profile
from opgrid.semantics.comparison.compare import width
from opgrid.semantics.comparison.profiles import Profile

EPS = np.finfo(np.float32).eps


def failed_check(expected, got):
    difference = expected.check(got)
    return difference and difference.check


def neighbours(exact):
    """The float32 values on either side; the same twice where the value fits."""
    nearest = exact.astype("f4")
    below = np.where(nearest > exact, np.nextafter(nearest, -np.inf), nearest)
    return below, np.where(nearest < exact, np.nextafter(nearest, np.inf), nearest)


@functools.cache
def dense(mode, values="random", profile=Profile.STRICT):
    case = make_case(f"fully_connected/{mode}/{values}/shape=1x512,units=17")
    (operator,) = read_model(case.model).operators()
    invocation = under_profile(case, profile).invocations[0]
    return invocation.inputs["x"], operator, invocation.outputs["y"]


@given(st.integers(0, 2**32), st.sampled_from(["random", "edges"]))
def test_any_order_of_summation_passes(seed, values):
    x, operator, expected = dense("float", values)
    _, weights, bias = (tensor.constant for tensor in operator.inputs)
    terms = np.random.default_rng(seed).permutation(np.c_[x * weights, bias], axis=1)
    got = np.cumsum(terms, axis=1, dtype=np.float32)[None, :, -1]
    assert failed_check(expected, got) is None


def test_half_precision_fails_strictly_and_passes_as_fp16():
    x, operator, expected = dense("float")
    _, weights, bias = (tensor.constant for tensor in operator.inputs)
    got = (x.astype("f2") @ weights.T.astype("f2") + bias.astype("f2")).astype("f4")
    assert failed_check(expected, got) is not None
    assert failed_check(dense("float", profile=Profile.FP16)[2], got) is None


@pytest.mark.parametrize(
    ("rounding", "passes"),
    [
        (np.rint, True),
        (lambda y: np.floor(y + 0.5), True),
        (lambda y: np.rint(y) + 1, False),
        (np.floor, False),
    ],
)
def test_requantization(rounding, passes):
    x, operator, expected = dense("int8_io")
    data, weights, bias = operator.inputs
    real = data.lattice.real(x) @ weights.lattice.real(weights.constant).T
    position = operator.outputs[0].lattice.position(real + bias.lattice.real(bias.constant))
    got = np.clip(rounding(position), -128, 127).astype(np.int8)
    assert (failed_check(expected, got) is None) == passes


def test_only_the_exact_profile_refuses_the_other_side_of_a_tie():
    case = make_case("conv/int8_io/random/channels=32,shape=1x16x16x8")
    strict, exact = (
        under_profile(case, profile).invocations[0].outputs["y"]
        for profile in (Profile.STRICT, Profile.EXACT)
    )
    other = np.where(strict.value == strict.accepted.low, strict.accepted.high, strict.accepted.low)
    assert failed_check(strict, other) is failed_check(exact, strict.value) is None
    assert exact.check(other).wrong == np.sum(other != strict.value) > 0


@pytest.mark.slow
@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize(
    ("call", "roundings"),  # one for each term, and one for the bias or the division
    [
        ("tf.nn.conv2d(x, w, (2, 3), {!r})", 19),
        ("tf.nn.conv2d(x, w, 1, {!r}, dilations=(2, 1))", 19),
        ("tf.nn.depthwise_conv2d(x, w, (1, 2, 2, 1), {!r})", 7),
        ("tf.nn.avg_pool2d(x, (3, 2), 2, {!r})", 7),
    ],
)
def test_the_width_follows_the_op_on_absolute_values(tmp_path, call, roundings, padding):
    call = call.format(padding)
    body = f"""
        @op_set()
        def toy(t):
            x, w = t.input("x", (2, 7, 6, 3)), t.input("w", (3, 2, 3, 4))
            return {call}
    """
    invocation = make_case("toy/float/random/", [op_file(tmp_path, body)]).invocations[0]
    radius = width(invocation.outputs["y"].accepted) / 2
    absolute = eval(call, {"tf": tf, **{k: np.abs(v) for k, v in invocation.inputs.items()}})
    ratio = radius / (EPS * absolute.numpy())
    assert roundings - 1.5 < ratio.min() <= ratio.max() < roundings + 0.5


def test_data_movement_is_exact_even_when_quantized():
    for mode in ("float", "int8_io"):
        case = make_case(f"gather/{mode}/random/axis=1,indices=5")
        expected = case.invocations[0].outputs["y"]
        np.testing.assert_array_equal(expected.accepted.low, expected.value)
        np.testing.assert_array_equal(expected.accepted.high, expected.value)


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
    invocation = make_case("toy/float/random/", [op_file(tmp_path, body)]).invocations[0]
    exact = eval(call, {"tf": tf, **{k: v.astype(float) for k, v in invocation.inputs.items()}})
    right = invocation.outputs["y"].accepted
    np.testing.assert_array_equal((right.low, right.high), neighbours(exact.numpy()))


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
    model, invocation = read_model(case.model), case.invocations[0]
    x, y, z = (model.inputs[name].lattice.real(invocation.inputs[name]) for name in "xyz")
    middle, end = (operator.outputs[0].lattice for operator in model.operators())
    product = middle.real(first(middle.position(x * y)))
    got = np.clip(second(end.position(product - z)), -128, 127).astype(np.int8)
    assert failed_check(invocation.outputs["y"], got) == (None if passes else "elements")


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
    assert failed_check(expected, got) == "elements"


def test_errors_compose_along_a_chain(tmp_path):
    body = """
        @op_set(modes=ALL_MODES)
        def toy(t):
            x, y = (t.input(name, (64,)) for name in "xy")
            return x * y - t.input("z", (64,))
    """
    ops = [op_file(tmp_path, body)]
    invocation = make_case("toy/float/random/", ops).invocations[0]
    x, y, z = (invocation.inputs[name].astype(float) for name in "xyz")
    right, (below, above) = invocation.outputs["y"].accepted, neighbours(x * y)
    np.testing.assert_array_equal(right.low, neighbours(below - z)[0])
    np.testing.assert_array_equal(right.high, neighbours(above - z)[1])
    quantized = make_case("toy/int8_io/random/", ops).invocations[0].outputs["y"]
    assert set(width(quantized.accepted)) == {0, 1, 2}  # a step for each rounding


def test_a_comparison_accepts_both_answers_only_where_its_operand_may_round_either_way(tmp_path):
    body = """
        @op_set(modes="int8_io")
        def toy(t):
            x, y, z = (t.input(name, (4000,)) for name in "xyz")
            return tf.greater(x * y, z)
    """
    case = make_case("toy/int8_io/random/", [op_file(tmp_path, body)])
    model, invocation = read_model(case.model), case.invocations[0]
    x, y, z = (model.inputs[name].lattice.real(invocation.inputs[name]) for name in "xyz")
    middle, expected = next(iter(model.operators())).outputs[0].lattice, invocation.outputs["y"]

    def rounded(rounding):
        return middle.real(np.clip(rounding(middle.position(x * y)), -128, 127)) > z

    assert case.info.outcome == "ok"
    assert (rounded(np.rint) != (x * y > z)).any()  # so TensorFlow's answer is another
    assert failed_check(expected, rounded(np.rint)) is None
    assert failed_check(expected, rounded(np.floor)) == "elements"
    either = expected.accepted.low != expected.accepted.high
    assert failed_check(expected, expected.value ^ either) is None
    assert 0.99 < case.info.checked < 1
    assert case.info.checked == pytest.approx(1 - either.mean(), abs=0.001)


def test_a_floor_accepts_both_sides_only_near_a_whole_number(tmp_path):
    body = "toy = op_set(name='toy')(lambda t: tf.floor(tf.exp(t.input('x', [2000])) * 1e5))"
    case = make_case("toy/float/random/", [op_file(tmp_path, body)])
    invocation = case.invocations[0]
    x, expected = invocation.inputs["x"], invocation.outputs["y"]
    narrow, wide = np.exp(x) * np.float32(1e5), np.exp(x.astype(float)) * 1e5
    assert case.info.outcome == "ok"
    assert (np.floor(narrow) != np.floor(wide)).any()
    for product in (narrow, wide):
        assert failed_check(expected, np.floor(product).astype("f4")) is None
    assert failed_check(expected, np.rint(narrow)) == "elements"
    one_off = expected.value + (x == x[(x < 0) & (abs(wide % 1 - 0.5) < 0.3)][0])
    assert expected.check(one_off).wrong == 1


def test_every_element_of_a_plain_sum_is_checked():
    assert make_case("add/float/random/shapes=67_67").info.checked == 1


def test_a_sum_that_overflows_in_some_order_accepts_infinity(tmp_path):
    body = """
        @op_set()
        def toy(t):
            x = t.given("x", [[3e38, -3e38, 3e38], [1, 2, 3]], dtype="float32")
            return tf.reduce_sum(x, 1)
    """
    case = make_case("toy/float/random/", [op_file(tmp_path, body)])
    answers = [3e38, 6], [np.inf, 6], [1e38, 6], [3e38, np.inf]
    checks = [failed_check(case.invocations[0].outputs["y"], np.float32(y)) for y in answers]
    assert (case.info.outcome, checks) == ("ok", [None, None, "elements", "elements"])


def test_a_stated_bound_widens_and_never_narrows(tmp_path):
    body = """
        def exp(t):
            return tf.exp(t.given("x", [-2, 0.3, 5], dtype="float32"))

        plain = op_set(name="plain")(exp)
        tight = op_set(name="tight", bound=within(ulps=1))(exp)
        loose = op_set(name="loose", bound=within(ulps=100))(exp)
    """
    ops = [op_file(tmp_path, body)]
    plain, tight, loose = (
        make_case(f"{name}/float/random/", ops).invocations[0].outputs["y"]
        for name in ("plain", "tight", "loose")
    )
    np.testing.assert_array_equal(width(tight.accepted), width(plain.accepted))
    near, far = (plain.value * np.float32(1 + ulps * EPS) for ulps in (40, 200))
    assert failed_check(plain, near) == failed_check(loose, far) == "elements"
    assert failed_check(loose, near) is None
