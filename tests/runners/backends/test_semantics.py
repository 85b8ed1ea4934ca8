import numpy as np
import pytest
from one_operator import build, floats, result

from helpers import STATEFUL, make_case
from opgrid.base.errors import InputError
from opgrid.flatmodel.codec import pack_model, unpack_model
from opgrid.runners.backends.interface import BackendInfo, BackendSpec, Unsupported
from opgrid.runners.backends.registry import open_local
from opgrid.runners.judge import Terms, judge

NAME = "opgrid-semantics"


def load(model):
    return open_local(BackendSpec(NAME)).load(model)


def test_it_gives_the_ideal_values_in_the_type_of_the_output():
    built = build("EXP", [floats(np.random.default_rng(0), (9,))], [result()])
    got = load(built.flatbuffer).invoke(built.feed)["y0"]
    assert got.dtype == np.float32
    assert np.array_equal(got, np.exp(built.feed["x0"].astype(float)).astype(np.float32))


def test_state_lasts_until_the_model_is_loaded_again():
    case = make_case(STATEFUL)
    session, feed = load(case.model), case.invocations[0].inputs
    first, second, anew = (each.invoke(feed) for each in (session, session, load(case.model)))
    assert all(np.array_equal(first[name], anew[name]) for name in first)
    assert not all(np.array_equal(first[name], second[name]) for name in first)
    judged = judge(case, lambda case: load(case.model), Terms(BackendInfo(NAME)))
    assert judged.outcome == "pass"


def test_it_declines_a_model_without_a_meaning():
    built = build("CUSTOM", [floats(np.random.default_rng(0), (3,))], [result()])
    root = unpack_model(built.flatbuffer)
    root.operatorCodes[0].customCode = "Mine"
    with pytest.raises(Unsupported, match="no known meaning: Mine is a custom operator"):
        load(pack_model(root)).invoke(built.feed)


def test_it_has_no_options():
    with pytest.raises(InputError, match="unknown back end option"):
        open_local(BackendSpec(NAME, (("threads", "2"),)))
