"""A runtime fails if it gets wrong what lies around its kernels."""

import sys

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from one_operator import absolute

from helpers import make
from opgrid import Builder, wrap_interpreter
from opgrid.flatmodel.codec import pack_model, unpack_model
from opgrid.flatmodel.signature import read_ports
from opgrid.runners.backends.compiled_buffers import run_signature
from opgrid.runners.backends.interface import BackendInfo, BackendSpec, identify
from opgrid.runners.backends.registry import open_local
from opgrid.runners.judge import Terms, judge
from opgrid.runners.remote.client import agent
from opgrid.suite.known_bugs import load_rules
from opgrid.suite.matching import RuleMatcher
from opgrid.suite.modes import Mode

SPEC = BackendSpec("litert-builtin")
ABLE = BackendInfo("mine", signatures=True)


class Calling:
    def __init__(self, invoke):
        self.invoke = invoke


def cases(pattern):
    return [packed.unpacked() for packed in make(pattern).values()]


def outcomes(pattern, load, backend=ABLE):
    terms = Terms(backend)
    return {judge(case, lambda c: load(c.model), terms).outcome for case in cases(pattern)}


def litert(model):
    return open_local(SPEC).load(model)


@pytest.mark.parametrize("name", ["port_order", "shared_weights", "shared_state"])
def test_litert_passes(name):
    assert outcomes(f"{name}/*", litert) == {"pass"}


@pytest.mark.parametrize("end", [0, 1], ids=["inputs", "outputs"])
def test_a_runtime_that_takes_ports_in_the_order_of_their_names_fails(end):
    def load(model):
        ports, session = read_ports(model)[end], litert(model)
        by_position = sorted(ports, key=lambda name: ports[name].position)
        pairs = list(zip(by_position, sorted(ports), strict=True))
        if end == 0:
            return Calling(lambda x: session.invoke({own: x[other] for own, other in pairs}))
        return Calling(lambda x: {other: session.invoke(x)[own] for own, other in pairs})

    assert outcomes("port_order/float/*", load) == {"pass", "mismatch"}


def test_a_runtime_with_a_state_for_each_signature_fails():
    def load(model):
        sessions = {}

        def invoke(inputs):
            (name,) = inputs
            if name not in sessions:
                sessions[name] = litert(model)
                sessions[name].invoke({"start": np.zeros_like(inputs[name])})
            return sessions[name].invoke(inputs)

        return Calling(invoke)

    assert outcomes("shared_state/*", load) == {"mismatch"}


def test_a_runtime_that_repacks_shared_weights_for_one_signature_fails():
    def load(model):
        root = unpack_model(model)
        first, second = ([t for t in g.tensors if t.name == b"weights"] for g in root.subgraphs)
        assert first[0].buffer == second[0].buffer
        buffer = root.buffers[first[0].buffer]
        buffer.data = np.asarray(buffer.data).reshape(8, -1)[::-1].tobytes()
        whole, repacked = litert(model), litert(pack_model(root))
        return Calling(lambda x: (whole if "prompt" in x else repacked).invoke(x))

    assert outcomes("shared_weights/*", load) == {"mismatch"}


def test_a_back_end_with_one_signature_skips_those_cases():
    assert outcomes("shared_state/*", litert, BackendInfo("mine")) == {"skipped"}


def test_the_agent_offers_signatures_if_its_back_end_has_them():
    for name, is_able in ("litert-builtin", True), ("litert-compiled", False):
        remote = agent(BackendSpec(name), sys.executable)
        info = identify(remote, BackendSpec(name))
        assert outcomes("shared_state/*", remote.load, info) == {"pass" if is_able else "skipped"}
        remote._close()


def test_a_case_names_the_signature_of_each_invocation():
    (case,) = cases("shared_weights/float/random/rows=1")
    assert case.info.signatures == ("serving_default", "decode") * 2


def test_signatures_share_only_constants_and_no_names():
    b = Builder(0, "model", Mode.FLOAT)
    x = b.input("x", (2,))
    with pytest.raises(ValueError, match="share only constants"):
        b.signature("other", lambda own: own, x)
    b.signature("other", lambda: b.input("z", (2,)))
    with pytest.raises(ValueError, match="two signatures have the output 'y'"):
        b._model(x)


class TrustsItsOutput(Interpreter):
    """An ABS that writes no zeros, since it takes its output to be cleared."""

    def allocate_tensors(self):
        super().allocate_tensors()
        self.tensor(1)().fill(0)

    def invoke(self):
        x = self.get_tensor(0)
        self.tensor(1)()[x != 0] = np.abs(x[x != 0])


def test_what_an_interpreter_leaves_unwritten_is_not_zero():
    session = wrap_interpreter(TrustsItsOutput(model_content=absolute((3,))))
    y = session.invoke({"x": np.float32([-1, 0, 2])})["y"]
    assert (y[0], y[2]) == (1, 2)
    assert y[1] > 1e13


def test_what_a_compiled_model_leaves_unwritten_is_not_zero(monkeypatch):
    compiled = open_local(BackendSpec("litert-compiled")).load(absolute((3,))).compiled
    monkeypatch.setattr(compiled, "run_by_name", lambda *arguments: None)
    outputs, _ = run_signature(compiled, "serving_default", {"x": np.zeros(3, np.float32)}, ())
    assert (outputs["y"] > 1e13).all()


@pytest.mark.parametrize(("threads", "outcome"), [("1", "pass"), ("3", "mismatch"), ("4", "pass")])
def test_three_threads_skip_a_class_and_only_they_are_excused(threads, outcome):
    spec = BackendSpec("litert-builtin", (("threads", threads),))
    backend = open_local(spec)
    info = identify(backend, spec)
    pattern = "detection_postprocess/float/random/classes=4,overlap=0.5,regular=true"
    assert outcomes(pattern, backend.load, info) == {outcome}
    rules = RuleMatcher.of(load_rules().bugs, info.names, info.versions, info.settings)
    assert bool(rules.named("three-threads-skip-the-fourth-class")) == (threads == "3")
