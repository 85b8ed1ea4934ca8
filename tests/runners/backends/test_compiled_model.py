"""The two adapters of LiteRT's CompiledModel, in Python and in C, must not fail a right answer."""

import numpy as np
import pytest
from ai_edge_litert import compiled_model
from c_builds import build_runner

import helpers as h
from helpers import in_process, op_file, run
from opgrid import read_cases
from opgrid.flatmodel.model import read_model
from opgrid.runners.backends.compiled import RUNTIME, CompiledSession
from opgrid.runners.backends.interface import BackendInfo, BackendSpec
from opgrid.runners.backends.sessions import BackendError

pytestmark = pytest.mark.slow

CONSTANT = "no_operator/float/random/outputs=constant"
INPUT = "no_operator/float/random/outputs=input"
CARRIED = "while_carry/float/edges/dtype=int8,iterations=0,shape=scalar"
GROWS = "unique/int8/edges/shape=67"
GROWS_UNCHECKED = "einsum/float/edges/equation=nmhk_hkl_nml"
UNKNOWN_RANK = "expand_dims/int8/edges/axis=1,kind=runtime,shape=3x17"
LEAVES_ITS_BUFFER = "kernel_reshape/float/random/kind=runtime,to=102"
FAILS_TO_PREPARE = "softmax/float/edges/shape=2x3x1x2x1x3x2"
STATE_IN_INPUTS = "kernel_lstm_basic/float/edges/sizes=1x3x4"
FOLDED = "counted/float/random/"
NEEDS_ITS_SIZE = "products/float/random/"
MEGABYTES, TOO_LARGE = (f"repeated/float/random/times={times}" for times in (140, 2100))
OPS = """
    @op_set(modes=["float"], values="random")
    def counted(t):
        return tf.range(tf.shape(t.input("x", (None, 3)))[0])

    @op_set(modes=["float"], values="random")
    def products(t):
        return tf.nn.conv1d(t.input("x", (1, None, 2)), t.constant("w", (2, 2, 3)), 1, "VALID")

    @op_set(modes=["float"], values="random")
    @grid(times=[140, 2100])
    def repeated(t, times):
        x = t.input("x", (1000,))
        at_run_time = times + tf.cast(x[:1] > 1e30, tf.int32)
        return tf.cast(tf.tile(x, at_run_time), tf.int64)
"""


@pytest.fixture(scope="module")
def awkward(made_once):
    return made_once(generate_awkward_outputs) / "zips"


def generate_awkward_outputs(out):
    cases = [
        *(CONSTANT, INPUT, CARRIED, GROWS, GROWS_UNCHECKED, UNKNOWN_RANK, LEAVES_ITS_BUFFER),
        *(FAILS_TO_PREPARE, FOLDED, NEEDS_ITS_SIZE, MEGABYTES, TOO_LARGE, STATE_IN_INPUTS),
    ]
    sets, only = {case.partition("/")[0] for case in cases}, [f"--only={case}" for case in cases]
    result = in_process("generate", *sets, *only, "--ops", op_file(out, OPS), "--out", out / "zips")
    assert result.returncode == 0, result.stdout


@pytest.fixture(params=["python", "c"])
def result_of(request, made_once, awkward, tmp_path):
    """Each case gets a process of its own: in a grown heap, a read past a constant goes unseen."""
    adapter = ["--backend", "litert-compiled"]
    if request.param == "c":
        adapter = ["--command", made_once(build_runner) / "runner"]
    return lambda case: run(tmp_path, awkward, "--only", case, *adapter).lines[case]


@pytest.mark.parametrize(
    "case",
    [
        *(CONSTANT, FOLDED, INPUT, CARRIED, NEEDS_ITS_SIZE),
        *(GROWS, GROWS_UNCHECKED, UNKNOWN_RANK, MEGABYTES, STATE_IN_INPUTS),
    ],
)
def test_each_output_gets_a_buffer_that_suits_it(result_of, case):
    assert result_of(case)["outcome"] == "pass"


@pytest.mark.parametrize(
    ("case", "message"),
    [(TOO_LARGE, "grew past its buffer"), (LEAVES_ITS_BUFFER, "a kernel allocates at run time")],
)
def test_an_output_that_is_not_in_its_buffer_is_not_judged(result_of, case, message):
    result = result_of(case)
    assert result["outcome"] == "unsupported"
    assert message in result["message"]


def test_a_failure_keeps_the_reason_that_was_printed_while_loading(result_of):
    assert result_of(FAILS_TO_PREPARE)["known_bug"] == "xnnpack-claims-rank-7-reductions"


@pytest.mark.parametrize("case", [CARRIED, GROWS])
def test_a_repro_script_binds_buffers_in_the_same_way(awkward, case):
    (found,) = read_cases(awkward / f"{case.partition('/')[0]}.zip")
    (invocation,) = found.invocations
    info = BackendInfo("litert-compiled", settings={"device": "cpu"})
    script = {"model": found.model, "np": np}
    exec(RUNTIME.repro(BackendSpec(info.name), info, found.model), script)
    outputs = script["run"](invocation.inputs)
    for name, expected in invocation.outputs.items():
        np.testing.assert_allclose(outputs[name], expected.value, rtol=1e-6)


@pytest.mark.parametrize(
    ("fault", "case", "outcome", "message"),
    [
        ("static", GROWS, "unsupported", "takes no graph with tensors that are sized at run time"),
        ("refuse", GROWS, "error", "LiteRtCreateCompiledModel failed"),
        ("overwrite", h.ABS, "error", "the runtime wrote into the input x"),
        ("overwrite", STATE_IN_INPUTS, "not_delegated", "it fell back"),
    ],
)
def test_a_delegate_in_the_c_runner_answers_only_for_its_own_faults(
    made_once, sample, awkward, tmp_path, fault, case, outcome, message
):
    folder = made_once(build_runner)
    command = f"{folder}/runner {folder}/abs.so fault={fault}"
    result = run(tmp_path, sample, awkward, "--only", case, "--command", command).lines[case]
    assert result["outcome"] == outcome
    assert message in result["message"]


def test_an_accelerator_may_not_write_into_an_input_buffer():
    class Overwriting(compiled_model.CompiledModel):
        def run_by_name(self, key, given, filled):
            super().run_by_name(key, given, filled)
            given["x"].write(np.float32([7]))

    case = h.make_case("kernel_abs/float/random/")
    model, inputs = read_model(case.model), case.invocations[0].inputs
    right, wrong = (
        CompiledSession(kind.from_buffer(case.model), model, "whole")
        for kind in (compiled_model.CompiledModel, Overwriting)
    )
    np.testing.assert_array_equal(right.invoke(inputs)["y"], abs(inputs["x"]))
    with pytest.raises(BackendError, match="wrote into the input 'x'"):
        wrong.invoke(inputs)
