"""Random ops are judged by their distribution and their independence, not only by two moments."""

from types import SimpleNamespace

import numpy as np
import pytest
from one_operator import REFERENCE, Operand, build, constant, result

from helpers import make
from opgrid.runners.backends.interface import BackendInfo, BackendSpec
from opgrid.runners.backends.registry import open_local
from opgrid.runners.judge import Terms, judge
from opgrid.semantics.comparison.accepted import checked_share
from opgrid.semantics.comparison.compare import compare, repetition

COUNT = 1021
LOGITS = np.float32(np.linspace(0, 1, 5) * [[1], [2], [3]])


def sampler(name, count=COUNT):
    if name == "MULTINOMIAL":
        operands, output = [Operand(LOGITS), constant(count)], result("int64", shape=(3, count))
    else:
        operands, output = [constant([count])], result(shape=(count,))
    return build(name, operands, [output], "RandomOptions", seed=1, seed2=2)


def right_of(name, count=COUNT):
    return sampler(name, count).meaning()[0]["y0"]


def classes(uniform):
    shares = np.cumsum(np.exp(LOGITS), 1)
    return np.array([np.searchsorted(s, u * s[-1]) for s, u in zip(shares, uniform, strict=True)])


DRAW = {
    "RANDOM_UNIFORM": lambda rng: rng.random(COUNT, np.float32),
    "RANDOM_STANDARD_NORMAL": lambda rng: rng.standard_normal(COUNT, np.float32),
    "MULTINOMIAL": lambda rng: classes(rng.random((3, COUNT))),
}


@pytest.mark.parametrize("name", DRAW)
def test_any_sound_generator_passes(name):
    right = right_of(name)
    first, second = (outputs["y0"] for outputs in sampler(name).run(REFERENCE, 2))
    for got in (right.ideal, first, *(DRAW[name](np.random.default_rng(i)) for i in range(300))):
        assert compare(got, right) is None
    assert repetition(second, first, right) is None
    assert repetition(first, first, right).check == "repetition"


@pytest.mark.parametrize("name", DRAW)
@pytest.mark.parametrize(
    "change",
    [np.sort, lambda x: x[..., np.arange(COUNT) % 500], lambda x: x[..., np.arange(COUNT) // 2]],
    ids=["sorted", "periodic", "doubled"],
)
def test_dependent_draws_fail(name, change):
    got = change(DRAW[name](np.random.default_rng(0)))
    assert compare(got, right_of(name)).check == "correlation"


def test_the_right_moments_are_not_enough():
    signs = np.float32((-1) ** np.arange(COUNT))
    assert compare(signs, right_of("RANDOM_STANDARD_NORMAL")).check == "distribution"
    flat = np.float32(np.random.default_rng(0).uniform(-(3**0.5), 3**0.5, 32749))
    assert compare(flat, right_of("RANDOM_STANDARD_NORMAL", flat.size)).check == "distribution"


def test_each_row_of_a_multinomial_has_its_own_distribution_and_draws():
    right, uniform = right_of("MULTINOMIAL"), np.random.default_rng(0).random((3, COUNT))
    assert compare(classes(uniform)[::-1], right).check == "distribution"
    assert compare(classes(uniform[[0, 0, 0]]), right).check == "correlation"


def test_a_few_draws_may_repeat_by_chance_and_check_nothing():
    right = right_of("MULTINOMIAL", 2)
    assert repetition(right.ideal, right.ideal, right) is None
    assert checked_share(right) == 0
    assert checked_share(right_of("MULTINOMIAL")) == 1


@pytest.mark.slow
def test_a_runtime_that_repeats_its_draws_fails_unless_it_keeps_no_state():
    cases = (packed.unpacked() for packed in make("random_uniform/*shape=1021*").values())
    case = next(each for each in cases if len(each.invocations) > 1)

    def outcome(name, reloads, stateless=False):
        def session(_):
            return open_local(BackendSpec(name)).load(case.model)

        def reloading(_):
            return SimpleNamespace(invoke=lambda feed: session(case).invoke(feed))

        terms = Terms(BackendInfo(name, stateless=stateless))
        return judge(case, reloading if reloads else session, terms)

    assert outcome("litert-reference", reloads=False).outcome == "pass"
    assert outcome("opgrid-semantics", reloads=False).outcome == "pass"
    assert outcome("litert-reference", reloads=True).mismatches[0].check == "repetition"
    assert outcome("litert-reference", reloads=True, stateless=True).outcome != "mismatch"
