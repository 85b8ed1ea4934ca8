"""Blame goes to whoever is wrong, and never to a runtime that does what the model says."""

import numpy as np
import pytest

from helpers import made_cases, make, make_case, op_file, write
from opgrid.generators import reference
from opgrid.generators.driver.excuses import with_known_bug
from opgrid.semantics.operators import RECORDS
from opgrid.suite.known_bugs import read_rules
from opgrid.suite.matching import RuleMatcher

ONE = np.float32(1)


def passes(case, function):
    """Whether the function of the inputs is a right answer for the model."""
    invocation = case.invocations[0]
    with np.errstate(all="ignore"):
        return invocation.outputs["y"].check(function(**invocation.inputs)) is None


@pytest.mark.parametrize(
    ("name", "lowered", "fused"),
    [
        ("softplus", lambda x: np.log(ONE + np.exp(x)), lambda x: np.logaddexp(x, 0)),
        ("log_sigmoid", lambda x: -np.log(ONE + np.exp(-x)), lambda x: -np.logaddexp(-x, 0)),
        ("expm1", lambda x: np.nextafter(np.exp(x), np.inf) - ONE, lambda x: np.expm1(x)),
        ("log1p", lambda x: np.log(ONE + x), lambda x: np.log1p(x)),
    ],
)
def test_a_poor_lowering_is_only_the_converters_fault(name, lowered, fused):
    case = make_case(f"{name}/float/edges/shape=67")
    assert (case.info.outcome, case.info.blame) == ("disputed", "converter")
    assert passes(case, lowered)
    assert passes(case, fused)
    assert not passes(case, lambda x: np.zeros_like(x))


def test_a_case_with_two_bugs_of_the_converter_is_named_for_the_worse():
    info = make_case("softplus/float/edges/shape=67").info
    assert "got inf, wanted 90.0 (the model differs from TensorFlow)" in info.message
    assert "got 0.0, wanted 2.06" in info.log


def test_a_runtime_must_follow_the_model_where_the_converter_changed_the_meaning():
    case = make_case("mul/float/nonfinite/second=zeros,shapes=67_67")  # x * 0 is folded to 0
    assert (case.info.outcome, case.info.blame) == ("disputed", "converter")
    assert passes(case, lambda **_: np.zeros(67, "f4"))
    assert not passes(case, lambda **_: case.invocations[0].outputs["y"].tensorflow)


def test_a_kernel_that_clamps_infinity_is_the_references_fault():
    case = make_case("add/float/nonfinite/shapes=67_67")
    expected = case.invocations[0].outputs["y"]
    assert (case.info.outcome, case.info.blame) == ("disputed", "reference")
    assert expected.tensorflow is None
    assert passes(case, lambda x, y: x + y)
    difference = expected.check(expected.value)
    assert (difference.want.lstrip("-"), difference.as_reference) == ("inf", True)
    both = expected.check(expected.value + ONE)  # a fault of its own hides no copied one
    assert (both.as_reference, both.others[-1].as_reference) == (False, True)


def test_a_fault_planted_in_the_kernels_does_not_reach_the_right_answer(monkeypatch):
    invoke = reference.InterpreterSession.invoke

    def faulty(session, inputs):
        return {"y": invoke(session, inputs)["y"] * np.float32(1.00001)}

    monkeypatch.setattr(reference.InterpreterSession, "invoke", faulty)
    case = make_case("add/float/random/shapes=67_67")
    assert (case.info.outcome, case.info.blame) == ("disputed", "reference")
    assert passes(case, lambda x, y: x + y)
    assert not passes(case, lambda x, y: (x + y) * np.float32(1.00001))


@pytest.mark.parametrize(
    ("case_id", "right", "wrong"),
    [
        ("log1p/float/edges/shape=67", "converter", "kernel"),
        ("add/float/nonfinite/shapes=67_67", "kernel", "converter"),
    ],
)
def test_a_rule_that_blames_another_does_not_match(tmp_path, case_id, right, wrong):
    (made,) = made_cases([case_id])

    def known_bug(blame):
        rule = f"{{name: it, cases: '*', outcome: disputed, cause: So., blame: {blame}}}"
        rules = read_rules(write(tmp_path / "bugs.yaml", f"version: 2\nbugs: [{rule}]")).bugs
        return with_known_bug(made, RuleMatcher(rules)).known_bug

    assert [known_bug(blame) for blame in (right, wrong, "null")] == ["it", "", "it"]


def test_a_custom_op_falls_back_to_the_reference_outputs_and_says_so(tmp_path, monkeypatch):
    monkeypatch.delitem(RECORDS, "AudioSpectrogram")
    body = """
        @op_set(emits="AudioSpectrogram", float64=False)
        def toy(t):
            t.configure(allow_custom_ops=True)
            x = t.input("x", (32, 1))
            return tf.raw_ops.AudioSpectrogram(input=x, window_size=8, stride=4)
    """
    case = make_case("toy/float/random/", [op_file(tmp_path, body)])
    info, expected = case.info, case.invocations[0].outputs["y"]
    assert (info.outcome, info.checked, expected.has_meaning) == ("ok", None, False)
    assert info.message == "the model has no known meaning: AudioSpectrogram is a custom operator"
    assert passes(case, lambda x: expected.value)
    assert not passes(case, lambda x: expected.value * np.float32(1.1))


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["uint32", "int64"])
def test_any_uniform_bits_pass(dtype):
    point = f"algorithm=PHILOX,dtype={dtype},shape=4x16,words=2"
    case = make_case(f"stablehlo_rng_bit_generator/float/edges/{point}")
    assert case.info.outcome == "ok"
    bits, after = (case.invocations[0].outputs[name] for name in ("bits", "after"))
    info = np.iinfo(dtype)
    drawn = np.random.default_rng(0).integers(info.min, info.max, (4, 16), dtype)
    assert bits.check(drawn) is None
    assert bits.check(0 * drawn) is not None
    assert after.check(np.arange(2, dtype="uint64")) is None


@pytest.mark.parametrize(
    "pattern", ["padv2/float/*/fill=-inf,*", "is_inf/float/*=67", "lgamma/float/nonfinite/*=67"]
)
def test_infinite_constants_are_kept(pattern):
    for packed in make(pattern).values():
        said = packed.info.message + packed.info.log
        assert not any(t in said for t in ("got nan", "wanted -inf", "True")), packed.info.id


@pytest.mark.parametrize(
    "case_id",
    [
        "depthwiseconv/int8_io/random/filter=runtime,shape=1x5x6x3",
        "einsum/int8_io/random/equation=ij_j_i",
        "conv/16x8/random/filter=runtime,shape=1x5x6x3",
    ],
)
def test_weights_that_the_spec_forbids_do_not_ship(case_id):
    info = make(case_id)[case_id].info
    assert (info.outcome, info.shipped) == ("converter_error", False)
