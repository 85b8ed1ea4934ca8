"""Graphs on which a correct converter was once blamed, or the wrong part of LiteRT."""

import pytest

from opgrid.cli.options import chosen_loader
from opgrid.generators.declare.expand import case_named
from opgrid.generators.driver.loading import load_sets
from opgrid.generators.pipeline import make_cases
from opgrid.generators.settings import Settings

pytestmark = pytest.mark.slow


def made(case_id, seed=0):
    sets = load_sets(chosen_loader(None, None, None))
    case = case_named(sets[case_id.partition("/")[0]], case_id)
    return make_cases(lambda: sets, Settings(seed), [case])[0].packed.info


@pytest.mark.parametrize(
    ("case_id", "seed"),
    [
        # The exponent is known only to within its rounding, and the base is negative.
        ("graphs/fp16/random/graph=input.1.real+tensordot.t0.2.shown"
         "+expand_dims.t1.back+pow.t2.two-row", 0),
        # The clip's limit saturates at the calibrated range, and an edge value goes past that.
        ("graphs/int8/edges/graph=input.2x4.positive+softmax.t0.back+clip.t1+batch_norm.t2"
         ",kept_bits=1,kept_from=4,kept_to=6", 11),
        # A sum behind a cast of its axis cancels, in float64 too.
        ("sum/float/edges/axis=1,axis_kind=runtime,axis_type=int64,shape=3x17", 4),
    ],
)  # fmt: skip
def test_a_correct_conversion_is_not_disputed(case_id, seed):
    assert made(case_id, seed).outcome == "ok"


def test_a_model_whose_shapes_do_not_fit_is_the_converters_fault():
    graph = "input.3x1.real+broadcast_to.t0.wider+reduce_sum.t1.inner.drop"
    info = made(f"graphs/float/random/graph={graph}")
    assert (info.outcome, info.blame) == ("reference_error", "converter")
