from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opgrid.base.trials import Trial
from opgrid.compat.adapter import set_loader
from opgrid.generators.declare.expand import GridFilter, case_named
from opgrid.generators.driver.loading import load_sets
from opgrid.search.hunt.guide import Guide, PointSampler
from opgrid.search.hunt.spaces import Space, spaces_of
from opgrid.search.submodular import pick
from opgrid.suite.ids import plain

WIDE = [
    *("conv", "depthwiseconv", "transpose_conv", "fully_connected", "batchmatmul", "avg_pool"),
    *("mean", "add", "resize_bilinear", "pad", "slice", "strided_slice"),
]


def spaces(name, selection=None):
    return spaces_of(load_sets(set_loader())[name], selection or GridFilter())


@pytest.mark.slow
@pytest.mark.parametrize("name", WIDE)
def test_a_wide_space_has_millions_of_points_whose_ids_read_back(name):
    (space,) = spaces(name)
    assert space.size > 5_000_000
    for case in PointSampler([space], [0]).propose(3):
        again = case_named(load_sets(set_loader())[name], str(case.id))
        assert again.id == case.id
        assert plain(list(again.params.values())) == plain([case.params[k] for k in again.params])


def test_a_set_without_a_space_is_searched_over_seeds():
    cases = PointSampler(spaces("abs"), [0]).propose(50)
    assert len({case.id for case in cases}) == 50
    assert all("reseed" in case.params for case in cases)


@given(st.lists(st.integers(1, 5), min_size=1, max_size=4), st.integers(0, 99))
def test_every_index_is_another_point(sizes, seed):
    space = Space([range(size) for size in sizes], tuple)
    assert len({space[index] for index in range(space.size)}) == space.size
    rng = np.random.default_rng(seed)
    assert 0 <= space.near(space.sample(rng), rng) < space.size


@given(st.lists(st.sets(st.integers(0, 9)), min_size=3, max_size=7))
def test_the_pick_is_near_the_best(covers):
    def covered(chosen):
        return len(set().union(*(covers[i] for i in chosen)))

    chosen = pick(covers, dict.fromkeys(range(10), 1), [0] * len(covers), 3)
    assert len(set(chosen)) == 3
    assert covered(chosen) >= 0.63 * max(map(covered, combinations(range(len(covers)), 3)))


@pytest.mark.slow
def test_the_guide_climbs_and_repeats_nothing():
    def mean_units(kind):
        sampler, seen = kind(spaces("fully_connected"), [1]), []
        for _ in range(4):
            for case in sampler.propose(32):
                seen.append(case)
                params = {name: plain(value) for name, value in case.params.items()}
                score = 10 ** (case.params["units"] / 100 - 2)
                sampler.learn(Trial(len(seen), str(case.id), params, "pass", score))
        assert len({case.id for case in seen}) == 128
        return np.mean([case.params["units"] for case in seen[-24:]])

    assert mean_units(Guide) > 110 > mean_units(PointSampler)
