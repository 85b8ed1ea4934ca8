"""Both ends of some intervals, worked out by hand from the budgets in docs/concepts/meaning.md."""

import numpy as np
import pytest
from one_operator import Operand, build, constant, result

from opgrid.generators.declare.expand import GridFilter, expand
from opgrid.generators.direct.source import direct_source
from opgrid.generators.settings import Settings
from opgrid.generators.source import Task
from opgrid.ops.kernels.catalogue import direct_sets
from opgrid.runners.expectations import under_profile
from opgrid.semantics.comparison.profiles import Profile
from opgrid.semantics.comparison.tolerance import Units
from opgrid.semantics.evaluation.evaluate import evaluate
from opgrid.suite import cases
from opgrid.suite.cases import Case, CaseInfo, Invocation
from opgrid.suite.expected import Expected
from opgrid.suite.outcomes import Outcome

EPS = 2.0**-23
X = np.float32([0.01, 0.3, 0.9, 1.7, 25])
WIDE = X.astype(float)


def interval(built):
    return evaluate(built.model, [built.feed])[0]["y0"]


def assert_room(x, ideal, room):
    np.testing.assert_allclose(x.ideal, ideal, rtol=1e-12)
    np.testing.assert_allclose(x.ideal - x.low, room, rtol=1e-3)
    np.testing.assert_allclose(x.high - x.ideal, room, rtol=1e-3)


def test_a_quotient_has_3_ulp():
    built = build("DIV", [Operand(X), Operand(np.float32([7]))], [result()], "DivOptions")
    assert_room(interval(built), WIDE / 7, 3 * EPS * WIDE / 7)


@pytest.mark.parametrize(
    ("builtin", "ideal", "ulps", "absolute"),
    [
        ("SQRT", np.sqrt(WIDE), 3, 0),
        ("LOG", np.log(WIDE), 4, 0),
        ("SIN", np.sin(WIDE), 4, EPS * np.minimum(WIDE, 1)),
    ],
    ids=["SQRT", "LOG", "SIN"],
)
def test_a_function_has_its_ulp(builtin, ideal, ulps, absolute):
    x = interval(build(builtin, [Operand(X)], [result()]))
    assert_room(x, ideal, ulps * EPS * np.abs(ideal) + absolute)


def test_softmax_has_two_exponentials_a_division_and_an_ulp_for_each_term():
    # With logits of zero, the exponent has no rounding to magnify.
    logits = Operand(np.zeros((1, 5), np.float32))
    built = build("SOFTMAX", [logits], [result()], "SoftmaxOptions", beta=1.0)
    assert_room(interval(built), 0.2, (2 * 4 + 3 + 5) * EPS * 0.2)


def convolution(x, w, bias, y):
    return build("CONV_2D", [x, w, bias], [y], "Conv2DOptions", strideH=1, strideW=1)


def test_a_float_convolution_has_an_epsilon_of_its_absolute_sum_for_each_term():
    w = np.float32([3, -1, 0.5, -2, 0.25])
    operands = Operand(X.reshape(1, 1, 1, 5)), constant(w.reshape(1, 1, 1, 5), "float32")
    x = interval(convolution(*operands, constant([-4], "float32"), result()))
    size, terms = WIDE @ np.abs(w) + 4, 6  # five products and the bias
    assert_room(x, WIDE @ w - 4, terms * EPS * size)
    np.testing.assert_allclose(x.typical, np.sqrt(terms) * EPS * size, rtol=1e-3)


def int8_convolution(sums, multiplier):
    """One weight of 1, so the exact result is each of `sums` times the multiplier."""
    x = Operand(np.int8(sums).reshape(1, 1, -1, 1), scale=1.0)
    w = Operand(np.ones((1, 1, 1, 1), np.int8), "constant", 1.0)
    bias = Operand(np.zeros(1, np.int32), "constant", 1.0)
    return convolution(x, w, bias, result("int8", 1 / multiplier))


def ends(x):
    return list(zip(x.low.ravel().tolist(), x.high.ravel().tolist(), strict=True))


def test_an_int8_convolution_has_an_eighth_of_a_step():
    # From 1.375 to 1.625 steps either neighbour is right, which is from 88 to 104 sixty-fourths.
    x = interval(int8_convolution([87, 89, 103, 105, -87, -89, -103, -105], 1 / 64))
    assert ends(x) == [(1, 1), (1, 2), (1, 2), (2, 2), (-1, -1), (-2, -1), (-2, -1), (-2, -2)]


def test_an_int16_function_has_a_step_and_a_half():
    # With the rounding, that reaches 2 steps. The roots are 99.995, 100.005 and 100.499.
    squares = Operand(np.int16([9999, 10001, 10100]), scale=1.0)
    x = interval(build("SQRT", [squares], [result("int16", 1.0)]))
    assert ends(x) == [(98, 101), (99, 102), (99, 102)]


def accepted_under(profile, built, reference, units):
    expected = Expected(reference, built.meaning()[0]["y0"], units)
    info = CaseInfo("by_hand/float/random/", Outcome.OK)
    case = Case(info, built.flatbuffer, (Invocation(built.feed, {"y0": expected}),))
    return under_profile(case, profile).invocations[0].outputs["y0"]


@pytest.mark.parametrize(
    ("profile", "low", "high"),
    [(Profile.STRICT, 1, 2), (Profile.EXACT, 2, 2), (Profile.UPSTREAM, -2, 6)],
)
def test_the_profiles_of_an_int8_output(profile, low, high):
    built = int8_convolution([89], 1 / 64)
    units = Units.of(built.model.outputs["y0"].lattice, fully_quantized=True)
    expected = accepted_under(profile, built, np.full((1, 1, 1, 1), 2, np.int8), units)
    passing = [n for n in range(-20, 20) if expected.accepts(np.full((1, 1, 1, 1), n, np.int8))]
    assert passing == list(range(low, high + 1))


@pytest.mark.parametrize(
    ("profile", "root", "room"),
    [
        (Profile.EXACT, 1.0, 3 * EPS),
        (Profile.FP16, 1.0, 3 * 2.0**-10),
        (Profile.UPSTREAM, 4.0, 0.04),
        (Profile.UPSTREAM, 2.0**-8, 1e-4),
    ],
)
def test_the_profiles_of_a_float_output(profile, root, room):
    built = build("SQRT", [Operand(np.float32([root**2]))], [result()])
    expected = accepted_under(profile, built, np.float32([root]), Units())
    for side in (-1, 1):
        assert expected.accepts(np.float32([root + 0.95 * side * room]))
        assert not expected.accepts(np.float32([root + 1.25 * side * room]))


@pytest.mark.slow
def test_a_direct_case_of_one_int16_operator_accepts_few_steps():
    sets = [each for each in direct_sets() if not each.large]
    tasks = [Task(s, [case]) for s in sets for case in expand(s, GridFilter(modes=["16x8"]))]
    medians = []
    for attempt in direct_source(tasks, Settings()):
        is_alone = len(cases.tested_builtins(attempt.info.operators)) == 1
        if is_alone and (widths := steps_accepted(attempt.draft)).size:
            medians.append(np.median(widths))
    assert len(medians) > 500
    assert max(medians) <= 256
    assert np.mean(np.array(medians) > 32) < 1 / 200


def steps_accepted(draft):
    widths = [np.zeros(0)]
    for outputs in evaluate(draft.model, draft.inputs):
        for name, x in outputs.items():
            tensor = draft.model.all_outputs[name]
            if lattice := draft.model.output_lattice(tensor):
                step = 1 if tensor.lattice else lattice.scale
                widths.append(np.ravel((x.high.astype(float) - x.low) / step))
    return np.concatenate(widths)
