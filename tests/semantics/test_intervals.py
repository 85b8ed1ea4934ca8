"""An interval holds what any of its members gives, and the comparison holds answers to it."""

import operator as python

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from plain_models import operator, tensor

from opgrid.flatmodel.arrays import strings
from opgrid.semantics.arithmetic.interval import SINGLE, Interval, hull, moved
from opgrid.semantics.comparison.accepted import accepted, checked_share, outside, rms_ratio
from opgrid.semantics.evaluation.evaluate import Evaluator
from opgrid.semantics.operators import RECORDS
from opgrid.semantics.records.builtin import Node

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

UNARY = """ABS NEG SIGN FLOOR CEIL ROUND SQUARE SQRT RSQRT EXP LOG SIN COS RELU RELU6 RELU_N1_TO_1
    RELU_0_TO_1 LEAKY_RELU ELU LOGISTIC TANH HARD_SWISH GELU"""
BINARY = """ADD SUB MUL DIV ADD_N FLOOR_DIV FLOOR_MOD SQUARED_DIFFERENCE POW MAXIMUM MINIMUM ATAN2
    PRELU EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL"""
ON_INTEGERS = "ADD SUB MUL DIV FLOOR_DIV FLOOR_MOD SQUARED_DIFFERENCE BITWISE_XOR RIGHT_SHIFT"
SEEDS = st.integers(0, 2**32 - 1)
SIZE = 400


def real_range(rng):
    """An interval, often around a pole or a turning point, and a member of it."""
    centre = rng.normal(size=SIZE) * 10.0 ** rng.integers(-2, 2, SIZE)
    centre = np.where(rng.random(SIZE) < 0.3, np.rint(centre), centre) + 0.0
    reach = rng.random((2, SIZE)) * rng.choice([0, 1e-6, 0.1, 4], SIZE)
    low, high = centre - reach[0], centre + reach[1]
    member = np.clip(low + rng.uniform(-0.2, 1.2, SIZE) * (high - low), low, high)
    return Interval(centre, low, high), member


def integer_range(rng):
    ends = np.sort(
        np.clip(rng.integers(-128, 128, SIZE) + rng.integers(-3, 4, (4, SIZE)), -128, 127), 0
    )
    low, ideal, member, high = ends.astype(np.int8)
    return Interval(ideal, low, high), member


def assert_holds_members(name, ranges, dtype):
    op = operator(name, [tensor(dtype) for _ in ranges], [tensor(dtype)], alpha=-0.5)
    node = Node(op, SINGLE, Evaluator(None))
    meaning = RECORDS[name].meaning
    whole = meaning(node, *(interval for interval, _ in ranges))
    one = meaning(node, *(Interval.exact(member) for _, member in ranges)).ideal
    for values in (one, whole.ideal):
        assert np.all(whole.holds(values) | (whole.may_be_nan & (values != values)))


@pytest.mark.parametrize("name", (UNARY + " " + BINARY).split())
@settings(max_examples=6)
@given(seed=SEEDS)
def test_a_record_holds_the_result_of_any_member(name, seed):
    rng = np.random.default_rng(seed)
    count = 1 if name in UNARY.split() else 2
    assert_holds_members(name, [real_range(rng) for _ in range(count)], "float32")


@pytest.mark.parametrize("name", ON_INTEGERS.split())
@settings(max_examples=6)
@given(seed=SEEDS)
def test_integers_that_wrap_stay_inside(name, seed):
    rng = np.random.default_rng(seed)
    assert_holds_members(name, [integer_range(rng), integer_range(rng)], "int8")


@given(
    values=st.lists(st.floats(width=32), min_size=3, max_size=3),
    steps=st.lists(
        st.sampled_from([python.add, python.sub, python.mul, python.truediv]),
        min_size=2,
        max_size=2,
    ),
)
@settings(max_examples=300)
def test_two_steps_hold_narrow_and_wide_arithmetic(values, steps):
    def formula(a, b, c):
        return steps[1](steps[0](a, b), c)

    right = accepted(formula(*map(Interval.exact, values)), "float32")
    for dtype in (np.float32, np.float64):
        assert not outside(np.asarray(formula(*map(dtype, values)), np.float32), right)


def test_a_result_that_fits_stays_exact():
    assert (Interval.exact([1.5, 0.0]) * 2 + 1).is_exact


def test_a_subnormal_result_may_be_flushed():
    right = accepted(Interval.exact([1e-20] * 3) * 1e-20, "float32")
    assert outside(np.float32([0, 1e-40, 2e-40]), right).tolist() == [False, False, True]


def test_special_values_match_their_like():
    right = accepted(Interval.exact([np.inf, np.nan, 0.0]).widened(4), "float32")
    assert not outside(np.float32([np.inf, np.nan, -0.0]), right).any()
    assert outside(np.float32([3.4028235e38, 1, np.nan]), right).all()


def test_a_move_keeps_track_of_what_may_be_nan():
    x = hull(Interval.exact([1.0, 2.0]), Interval.exact([np.nan, 2.0]))
    right = accepted(moved(np.flip, x), "float32")
    assert outside(np.float32([np.nan, np.nan]), right).tolist() == [True, False]


def test_large_integers_and_strings_are_exact():
    right = accepted(Interval.exact(np.uint64([2**64 - 1])), "uint64")
    assert outside(np.uint64([2**64 - 2]), right).all()
    text = accepted(Interval.exact(strings([b"a\0", b"b"], [2]))[0], "string")
    assert not outside(strings([b"a\0"], ()), text)
    assert outside(strings([b"a"], ()), text)


def test_each_part_of_a_complex_value_is_judged():
    right = accepted(Interval.exact([1 + 2j] * 2) * Interval.exact(0.1 + 0j), "complex64")
    assert outside(np.complex64([0.1 + 0.2j, 0.1 + 0.2001j]), right).tolist() == [False, True]


def test_an_open_element_does_not_count_as_checked():
    x = Interval.exact(np.int8([1, 2, 3, 4])).open(np.array([True, False, False, False]))
    assert checked_share(accepted(x, "int8")) == 0.75


def test_the_ideal_value_of_an_open_integer_makes_no_interval_narrow():
    ideal = np.int32([2**31 - 1, 10, 20, 30])
    x = Interval(ideal, ideal - [0, 9, 9, 9], ideal).open(ideal > 99)
    assert checked_share(accepted(x, "int32")) == 0


def test_an_infinite_ideal_value_makes_no_interval_narrow():
    x = Interval(np.array([np.inf, np.inf]), np.array([0, np.inf]), np.array([np.inf, np.inf]))
    assert checked_share(accepted(x, "float32")) == 0.5


@pytest.mark.parametrize(("sums", "reach", "share"), [(16, 9, 1), (4, 9, 0), (16, np.inf, 0)])
def test_a_typical_error_counts_only_where_the_rms_check_binds(sums, reach, share):
    ideal, typical = np.ones(16), np.where(np.arange(16) < sums, 1e-3, 0)
    x = Interval(ideal, ideal - reach, ideal + reach, typical=typical)
    assert checked_share(accepted(x, "float32")) == share


def test_the_typical_error_survives_a_move_and_an_activation():
    ones = np.ones(16)
    total = Interval(ones, ones - 0.1, ones + 0.1, typical=ones / 100)
    right = accepted(total.reshape(4, 4).clipped(0, 6), "float32")
    assert rms_ratio(right.ideal + 0.005, right) < 1 < rms_ratio(right.ideal + 0.05, right)
