import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from opgrid.flatmodel.arrays import strings
from opgrid.semantics.comparison.accepted import coarse
from opgrid.semantics.comparison.compare import compare
from opgrid.semantics.comparison.profiles import Profile
from opgrid.semantics.comparison.tolerance import Tolerance, Units, around
from opgrid.suite.zips.format_1 import FirstTolerance

EPS = float(np.finfo(np.float32).eps)


def compare_within(got, want, tolerance, profile=Profile.STRICT):
    return compare(got, tolerance.accepted(want, profile), tolerance.units.scale)


def f32(*values):
    return np.array(values, np.float32)


@given(
    arrays(st.sampled_from(["f2", "f4", "f8", "c8", "i1", "i8", "u8", "?"]), st.integers(0, 9)),
    st.sampled_from(Profile),
)
def test_every_tensor_matches_itself(array, profile):
    assert compare_within(array.copy(), array, Tolerance(), profile) is None


def test_shape_and_dtype_come_first():
    loose = Tolerance(floor=1e9)
    assert str(compare_within(f32(1), f32(1, 1), loose)) == "got shape [1], wanted [2]"
    assert str(compare_within(np.ones(1), f32(1), loose)) == (
        "got dtype float64, wanted float32; after a cast its values are right"
    )


@pytest.mark.parametrize(
    ("got", "want", "passes"),
    [
        (np.nan, np.nan, True),
        (-0.0, 0.0, True),
        (np.inf, np.inf, True),
        (-np.inf, np.inf, False),
        (3.4e38, np.inf, False),
        (np.inf, 1e38, False),
        (0, np.nan, False),
        (np.nan, 0, False),
        (0, 1e-40, True),  # a flushed subnormal
        (0, 1e-30, False),
    ],
)
def test_special_values(got, want, passes):
    assert (compare_within(f32(got), f32(want), Tolerance(ulps=4)) is None) == passes


def test_large_integers_are_compared_exactly():
    want = np.array([2**62, -(2**63)])
    assert compare_within(want + np.array([1, 0]), want, Tolerance()).index == (0,)
    assert compare_within(np.array([2**62, 2**63 - 1]), want, Tolerance()).error == 2.0**64


def test_strings_are_compared_byte_by_byte():
    assert compare_within(strings([b"a\0"], (1,)), strings([b"a"], (1,)), Tolerance()).wrong == 1


def test_a_difference_names_the_worst_element():
    got = f32(1 + 4 * EPS, 1, 1 + 16 * EPS, 1).reshape(2, 2)
    assert str(compare_within(got, np.ones((2, 2), np.float32), Tolerance(ulps=2))) == (
        "2 of 4 (50.0%) elements wrong; at [1, 0] got 1.0000019, wanted 1.0: "
        "off by 16 ULP against a bound of 2"
    )


def test_each_kind_of_wrong_element_is_reported():
    found = compare_within(
        f32(np.finfo("f").max, 2, 0, 0), f32(np.inf, 1, np.nan, np.nan), Tolerance()
    )
    kinds = [(each.got, each.want, each.wrong) for each in (found, *found.others)]
    assert kinds == [("2.0", "1.0", 1), ("0.0", "nan", 2), ("3.4028235e+38", "inf", 1)]


def test_the_rms_check_sees_what_the_worst_case_hides():
    want, bound = np.ones(64, np.float32), FirstTolerance(magnitude=1e4, terms=10_000)
    assert compare_within(want + np.float32(100 * EPS), want, bound) is None
    assert compare_within(want + np.float32(1000 * EPS), want, bound).check == "rms"


def test_one_step_is_allowed_but_not_everywhere():
    want = np.arange(100, dtype=np.int8)
    bound = FirstTolerance(steps=1, units=Units(0.1), settled=want % 2 == 0)
    assert compare_within(want + (want % 2), want, bound) is None
    assert compare_within(want + (want < 5).astype(np.int8), want, bound) is None
    assert compare_within(want + 1, want, bound).check == "rms"
    assert compare_within(want + 2 * (want == 7).astype(np.int8), want, bound).error == 2


def test_profiles():
    want = f32(100)
    verdicts = [
        [p for p in Profile if compare_within(f32(got), want, Tolerance(ulps=1), p) is None]
        for got in (100.00001, 100.1, 100.9, 102)
    ]
    assert verdicts == [list(Profile), ["fp16", "upstream"], ["upstream"], []]


@given(arrays(np.float64, 5, elements=st.floats(0, 1e300, allow_subnormal=False)))
def test_coarsening_never_tightens_and_barely_widens(amount):
    assert np.all((amount <= coarse(amount)) & (coarse(amount) <= amount * (1 + 1 / 16)))


@pytest.mark.parametrize(
    ("change", "check"),
    [
        (lambda x: x, None),
        (lambda x: 2 * x - 1, "range"),
        (lambda x: x * x, "mean"),
        (lambda x: 0 * x + 0.5, "deviation"),
    ],
)
def test_random_values_are_judged_by_range_and_moments(change, check):
    got, want = np.random.default_rng(0).random((2, 1000), np.float32)
    difference = compare_within(
        change(got), want, FirstTolerance(distribution=np.array([0, 1, 0.5, 12**-0.5]))
    )
    assert (difference and difference.check) == check


@pytest.mark.parametrize("dtype", ["f4", "c8"])
def test_upstream_takes_anything_but_nan_for_an_infinity(dtype):
    want = np.array([np.inf, -np.inf, np.inf], dtype)
    assert (
        compare_within(np.array([0, np.inf, 3e38], dtype), want, Tolerance(), Profile.UPSTREAM)
        is None
    )
    assert (
        compare_within(np.array([0, np.nan, 0], dtype), want, Tolerance(), Profile.UPSTREAM)
        is not None
    )
    assert compare_within(np.zeros(3, dtype), want, Tolerance()) is not None


def test_a_peak_that_overflows_allows_only_the_infinity_of_that_sign():
    want, bound = f32(90, 20), FirstTolerance(peak=np.exp([90.0, 20.0]))
    assert compare_within(f32(np.inf, 20), want, bound) is None
    assert compare_within(f32(np.inf, np.inf), want, bound, Profile.FP16) is None
    for got in (f32(-np.inf, 20), f32(0, 20), f32(np.nan, 20), f32(90, np.inf)):
        assert compare_within(got, want, bound) is not None


@given(arrays(st.sampled_from(["i1", "u1", "i8", "u8"]), 3), st.integers(0, 2**52))
def test_a_tolerance_around_integers_ends_exactly_and_never_wraps(want, steps):
    right, limits = around(want, np.full(3, float(steps))), np.iinfo(want.dtype)
    assert right.low.tolist() == [max(x - steps, limits.min) for x in want.tolist()]
    assert right.high.tolist() == [min(x + steps, limits.max) for x in want.tolist()]


@given(arrays("f4", 3, elements=st.floats(-1e6, 1e6, width=32)), st.floats(0, 1e3))
def test_a_tolerance_around_floats_ends_at_the_last_float_inside(want, allowed):
    right, wide = around(want, np.full(3, allowed)), want.astype(float)
    assert np.all((wide - allowed <= right.low) & (right.high <= wide + allowed))
    assert np.all(np.nextafter(right.low, np.float32(-np.inf)) < wide - allowed)
    assert np.all(np.nextafter(right.high, np.float32(np.inf)) > wide + allowed)


def test_either_of_two_stored_answers_is_right_for_each_element():
    both = FirstTolerance(also=f32(3, 1))
    assert compare_within(f32(3, 1), f32(np.nan, 1), both) is None
    assert compare_within(f32(np.nan, 1), f32(np.nan, 1), both) is None
    assert compare_within(f32(4, np.nan), f32(np.nan, 1), both).wrong == 1
