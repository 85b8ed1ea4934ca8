from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from one_operator import (
    OPTIMIZED,
    REFERENCE,
    XNNPACK,
    build,
    floats,
    integers,
    quantized_layer,
    result,
)

from opgrid.semantics.comparison.accepted import outside
from opgrid.semantics.comparison.requantization import (
    SCHEMES,
    matching_schemes,
    outputs_by_scheme,
    telling_inputs,
)

SEEDS = st.integers(0, 2**32 - 1).map(np.random.default_rng)
LAYERS = st.sampled_from(["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"])


@pytest.mark.parametrize(
    ("scheme", "wanted"),
    [  # of -2.5, -1.5, 0.375, 0.5, 1.5 and 2.5
        ("single", [-2, -1, 0, 1, 2, 3]),
        ("double", [-3, -2, 1, 1, 2, 3]),
        ("double-up", [-2, -1, 1, 1, 2, 3]),
        ("float-even", [-2, -2, 0, 0, 2, 2]),
        ("float-away", [-3, -2, 0, 1, 2, 3]),
    ],
)
def test_each_scheme_treats_ties_its_own_way(scheme, wanted):
    sums = np.array([-20, -12, 3, 4, 12, 20])
    assert SCHEMES[scheme].rescale(sums, np.array(1 / 8)).tolist() == wanted


@given(st.integers(-(2**20), 2**20), st.floats(2**-14, 4), st.sampled_from([1, -1]))
def test_a_single_rounding_is_to_the_nearest(total, multiplier, sign):
    got = SCHEMES["single"].rescale(np.array(total), np.array(sign * multiplier))
    assert abs(int(got) - total * sign * Fraction(multiplier)) <= 0.502


@settings(max_examples=10)
@given(SEEDS, LAYERS, st.booleans(), st.integers(0, 3))
def test_the_meaning_accepts_every_scheme(rng, builtin, powers_of_two, activation):
    built = quantized_layer(rng, builtin, "int8", powers_of_two, fusedActivationFunction=activation)
    right = built.meaning()[0]["y0"]
    for outputs in outputs_by_scheme(built.model, built.feed)[1].values():
        assert not outside(outputs["y0"], right).any()


@pytest.mark.parametrize(
    ("builtin", "kernels", "scheme"),
    [
        ("CONV_2D", REFERENCE, "double"),
        ("DEPTHWISE_CONV_2D", REFERENCE, "double"),
        ("FULLY_CONNECTED", REFERENCE, "float-away"),
        ("CONV_2D", XNNPACK, "float-even"),
    ],
)
def test_telling_inputs_name_one_scheme(builtin, kernels, scheme):
    built = quantized_layer(np.random.default_rng(0), builtin, powers_of_two=True, size=4)
    built.feed = telling_inputs(built.model, built.feed)
    _, outputs = outputs_by_scheme(built.model, built.feed)
    assert all((a["y0"] != b["y0"]).any() for a, b in combinations(outputs.values(), 2))
    assert matching_schemes(built.model, built.feed, built.run(kernels)[0]) == (builtin, {scheme})


@settings(max_examples=10)
@given(
    SEEDS, st.sampled_from(["MUL", "QUANTIZE", "LEAKY_RELU", "RELU"]), st.floats(-1, 1, width=32)
)
def test_the_elementwise_kernels_round_twice(rng, builtin, alpha):
    x, y = (integers(rng, (99,), rng.uniform(0.01, 0.02), 5) for _ in range(2))
    options = {"options_type": "LeakyReluOptions", "alpha": alpha} if "LEAKY" in builtin else {}
    operands = [x, y] if builtin == "MUL" else [x]
    built = build(builtin, operands, [result("int8", 0.07, -9, (99,))], **options)
    for kernels in (REFERENCE, OPTIMIZED)[: 1 + (builtin != "QUANTIZE")]:
        assert "double" in matching_schemes(built.model, built.feed, built.run(kernels)[0])[1]


def test_a_wrong_output_matches_no_scheme():
    built = quantized_layer(np.random.default_rng(0), "CONV_2D")
    wrong = {"y0": built.run(REFERENCE)[0]["y0"] // 2}
    assert matching_schemes(built.model, built.feed, wrong) == ("CONV_2D", frozenset())


def test_the_search_depends_on_its_seed_alone():
    built = quantized_layer(np.random.default_rng(0), "FULLY_CONNECTED", size=2)
    first, second = (telling_inputs(built.model, built.feed, 7, rounds=20) for _ in range(2))
    assert np.array_equal(first["x0"], second["x0"])


def test_other_models_have_no_schemes():
    rng = np.random.default_rng(0)
    for built in (
        build("MUL", [floats(rng, (3,)), floats(rng, (3,))], [result()]),
        quantized_layer(rng, "CONV_2D", "int16"),
    ):
        assert outputs_by_scheme(built.model, built.feed) is None
        assert telling_inputs(built.model, built.feed) is None
