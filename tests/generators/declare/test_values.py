import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opgrid import Domain
from opgrid.flatmodel.arrays import DTYPES, FLOATS, INTEGERS, dtype_name
from opgrid.generators.declare.values import edge_values, nonfinite_values, random_values, rng_for

DRAWS = [random_values, edge_values, nonfinite_values]


@pytest.mark.parametrize("draw", DRAWS)
@pytest.mark.parametrize("shape", [(), (0, 2), (3, 4)])
def test_every_dtype_and_shape(draw, shape):
    for dtype in DTYPES:
        values = draw(rng_for(0), shape, dtype, Domain())
        assert (dtype_name(values), values.shape) == (dtype, shape)


@given(
    st.sampled_from(DRAWS),
    st.sampled_from([*FLOATS, *INTEGERS]),
    st.integers(-120, 100),
    st.integers(101, 120),
    st.booleans(),
)
def test_finite_values_keep_to_the_domain(draw, dtype, low, high, nonzero):
    values = draw(rng_for(low), (99,), dtype, Domain(low, high, nonzero=nonzero)).astype(float)
    values = values[np.isfinite(values)]
    assert low <= values.min() <= values.max() <= high
    assert not nonzero or values.all()


@given(st.sampled_from(["int16", "int32", "int64"]), st.integers(1, 500), st.integers(1, 3))
def test_sums_of_products_cannot_overflow(dtype, terms, factors):
    values = edge_values(rng_for(0), (99,), dtype, Domain(terms=terms, factors=factors))
    assert terms * int(values.max()) ** factors <= np.iinfo(dtype).max


def test_edges_hold_what_breaks_kernels():
    integers = edge_values(rng_for(0), (67,), "int64", Domain()).tolist()
    assert {0, 2**24 + 1, 2**32 + 1, 2**63 - 1, -(2**63)} <= set(integers)
    x = edge_values(rng_for(0), (67,), "float32", Domain())
    assert set(np.float32([0, 0.5, 2.5, 90, 1e-30, 1e30, np.finfo("f").max])) <= set(x)
    y = edge_values(rng_for(1), (67,), "float32", Domain(), partner=x)
    assert np.sum((y == -x) & (x != 0)) >= 4


def test_nonfinite_values_are_few():
    values = nonfinite_values(rng_for(0), (67,), "float32", Domain())
    assert sorted(map(str, values[~np.isfinite(values)])) == ["-inf", "inf", "nan"]


@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_operands_of_comparisons_are_often_equal_or_next_to_each_other(dtype):
    domain = Domain(ties=True)
    x, y = (random_values(rng_for(seed), (67,), dtype, domain) for seed in (0, 1))
    assert min(np.sum(x == y), np.sum(x < y), np.sum(x > y)) >= 5
    x = edge_values(rng_for(0), (67,), dtype, domain)
    y = edge_values(rng_for(1), (67,), dtype, domain, partner=x)
    assert np.sum(np.abs(x.view(f"i{x.itemsize}") - y.view(f"i{x.itemsize}")) == 1) >= 5
