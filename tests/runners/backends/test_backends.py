"""Each back end against its real runtime."""

import importlib.util
import subprocess
import sys

import pytest

import helpers as h
from helpers import ROOT, compiled, in_process, op_file, opgrid, require, run, with_path, write
from opgrid import read_cases

FAULTY = ROOT / "tests/data/faulty.py"
OLD_PYTHON = ROOT / ".venv-tflite-runtime/bin/python"
PLAIN = [h.ABS, h.ABS_EDGES, h.CONV, h.DIV]


def installed(module):
    require(importlib.util.find_spec(module), f"{module} is not installed; run `make runtimes`")


@pytest.mark.parametrize("kernels", ["reference", "builtin"])
def test_litert(sample, tmp_path, kernels):
    result = run(tmp_path, sample, "--backend", f"litert-{kernels}")
    assert result.outcomes == dict.fromkeys(h.SAMPLE, "pass") | {h.DISPUTED: "mismatch"}
    assert result.lines[h.DISPUTED]["known_bug"] == "logarithm-of-a-clamped-infinity"
    assert result.lines[h.ABS]["settings"] == {"kernels": kernels, "threads": "1"}
    assert "ai-edge-litert" in result.lines[h.ABS]["versions"]
    assert result.returncode == 0


@pytest.mark.slow
def test_xnnpack_tells_what_it_took(sample, tmp_path):
    result = run(tmp_path, sample, "--backend", "litert-xnnpack")
    assert (result.outcomes[h.CONV], result.lines[h.CONV]["delegation"]) == ("pass", "whole")
    assert result.outcomes[h.STRINGS] == "not_delegated"
    assert result.returncode == 0


@pytest.mark.slow
def test_tflite_runtime_beside_numpy_2(sample, tmp_path):
    require(OLD_PYTHON.exists(), "run `make runtimes`")
    result = run(tmp_path, sample, "--backend", "tflite-runtime", "--python", OLD_PYTHON)
    assert {result.outcomes[case] for case in [*PLAIN, h.STRINGS, h.RESIZED, h.STATEFUL]} == {
        "pass"
    }
    assert result.lines[h.ABS]["versions"]["tflite-runtime"] == "2.14.0"
    assert result.returncode == 0


@pytest.mark.slow
def test_tflite_micro(sample, tmp_path):
    installed("tflite_micro")
    result = run(tmp_path, sample, "--backend", "tflite-micro")
    assert {result.outcomes[case] for case in [*PLAIN, h.CONV_INT8]} == {"pass"}
    assert {result.outcomes[case] for case in (h.RESIZED, h.TOPK, h.ABS_INT)} == {"unsupported"}
    assert "TOPK_V2" in result.lines[h.TOPK]["log"]
    assert "ABS: " in result.lines[h.ABS_INT]["message"]


MICRO_REFUSES = [
    "gather/float/edges/axis=0,dtype=string,*",
    "cast/float/random/dtype=uint16,to=float32",
    "cond/float/edges/branches=resize,pred=true,shape=67",
    "l2norm/float/nonfinite/shape=2x3x1x2x3",
    "mirror_pad/16x8/edges/layout=67_3x1,mirror=REFLECT",
    "pad/float/nonfinite/kind=constant,layout=nonex5_1x0_2x3",
    "unidirectional_sequence_lstm_variants/float/random/features=cifg,shape=3x5x3,*,units=4",
]
# It reads int64 paddings as int32, and fails the check that a dynamic shape fails too.
MICRO_FAULT = "padv2/float/nonfinite/fill=0,index_dtype=int64,kind=constant,layout=3x17_2x0_1x3"


@pytest.fixture(scope="module")
def past_micros_limits(tmp_path_factory):
    out, cases = tmp_path_factory.mktemp("micro"), [*MICRO_REFUSES, MICRO_FAULT]
    sets = [case.partition("/")[0] for case in cases]
    in_process("generate", *sets, *(f"--only={case}" for case in cases), "--out", out)
    assert {case.info.id.partition("/")[0] for case in read_cases(out)} == set(sets)
    return out


@pytest.mark.parametrize("where", [[], ["--python", sys.executable]], ids=["worker", "agent"])
def test_tflite_micros_refusals_are_told_from_its_faults(past_micros_limits, tmp_path, where):
    installed("tflite_micro")
    outcomes = run(tmp_path, past_micros_limits, "--backend", "tflite-micro", *where).outcomes
    assert {case: each for case, each in outcomes.items() if each != "unsupported"} == {
        MICRO_FAULT: "error"
    }


def test_tflite_micro_gives_no_outputs_after_a_bad_status(sample, monkeypatch):
    installed("tflite_micro")
    from tflite_micro.python.tflite_micro import runtime

    from opgrid.runners.backends import micro

    (case,) = [case for case in read_cases(sample) if case.info.id == h.ABS]
    monkeypatch.setattr(runtime.Interpreter, "invoke", lambda _: 8)  # kTfLiteCancelled
    with pytest.raises(RuntimeError, match="status 8"):
        micro.MicroSession(case.model, 1 << 20).invoke(case.invocations[0].inputs)


@pytest.mark.slow
def test_openvino(sample, tmp_path):
    installed("openvino")
    result = run(tmp_path, sample, "--backend", "openvino")
    assert {result.outcomes[case] for case in [*PLAIN, h.RESIZED, h.TOPK]} == {"pass"}
    assert result.lines[h.ABS]["settings"]["precision"] == "f32"


@pytest.mark.slow
def test_openvinos_telemetry_is_never_imported(sample, tmp_path):
    installed("openvino")
    write(
        tmp_path / "openvino_telemetry.py", "open(__file__ + '.imported', 'w'); raise ImportError"
    )
    environment = with_path(tmp_path)
    run(tmp_path, sample, "--backend", "openvino", "--only", h.ABS, env=environment)
    assert not (tmp_path / "openvino_telemetry.py.imported").exists()
    subprocess.run([sys.executable, "-c", "import openvino"], env=environment, check=True)
    assert (tmp_path / "openvino_telemetry.py.imported").exists()


@pytest.fixture(scope="module")
def delegate(tmp_path_factory):
    target = tmp_path_factory.mktemp("delegate") / "libabs.so"
    return compiled("tests/data/abs_delegate.c", target, "-shared", "-fPIC")


@pytest.mark.slow
def test_a_delegate_is_not_blamed_for_what_the_cpu_kernels_do(tmp_path, delegate):
    crash = "kernel_depthwise_conv_2d/float/random/bias=absent"
    after_abs = "norm/float/nonfinite/axis=1,order=inf,shape=67x5"  # REDUCE_MAX is wrong
    only = [f"--only={each}" for each in (crash, after_abs, h.ABS)]
    h.in_process("generate", *only, "--out", tmp_path / "zips")
    result = run(tmp_path, tmp_path / "zips", "--delegate", delegate)
    assert result.outcomes == {h.ABS: "pass", crash: "crash", after_abs: "mismatch"}
    assert [result.lines[each]["fails_on_host"] for each in (crash, after_abs)] == [True, True]
    assert (result.returncode, "only 1 of 3 cases" in result.stdout) == (0, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "outcome", "status"),
    [
        ("none", "pass", 0),
        ("wrong", "mismatch", 1),
        ("abort", "crash", 1),
        ("overwrite", "error", 1),
    ],
)
def test_an_external_delegate(sample, tmp_path, delegate, fault, outcome, status):
    result = run(tmp_path, sample, "--delegate", delegate, "--delegate-option", f"fault={fault}")
    line = result.lines[h.ABS]
    assert (line["outcome"], result.returncode) == (outcome, status)
    assert (line["backend"], line["settings"]["delegate.fault"]) == (
        "litert-builtin+libabs.so",
        fault,
    )
    assert result.outcomes[h.CONV] == result.outcomes[h.ABS_INT] == "not_delegated"
    # What fell back is still checked, and the CPU's bugs are not the delegate's.
    assert (result.outcomes[h.DISPUTED], result.lines[h.DISPUTED]["delegation"]) == (
        "mismatch",
        "none",
    )
    if fault == "abort":
        assert (line["signal"], line["log"]) == ("SIGABRT", "the delegate gives up")


@pytest.mark.slow
def test_a_delegate_that_takes_part_of_a_model(tmp_path, delegate):
    body = "toy = op_set(name='toy')(lambda t: tf.sin(tf.abs(t.input('x', [9]))))"
    in_process("generate", "toy", "--ops", op_file(tmp_path, body), "--out", tmp_path)
    line = run(tmp_path, tmp_path / "toy.zip", "--delegate", delegate).lines["toy/float/random/"]
    assert (line["outcome"], line["delegation"]) == ("pass", "part")


def test_a_delegate_that_takes_nothing_fails_the_run(sample, tmp_path, delegate):
    result = run(tmp_path, sample / "conv.zip", "--delegate", delegate)
    assert result.returncode == 1
    assert "nothing was judged" in result.stdout


@pytest.mark.slow
def test_users_can_teach_a_refusal(sample, tmp_path, delegate):
    refusing = [
        sample,
        "--only",
        h.ABS,
        "--delegate",
        delegate,
        "--delegate-option",
        "fault=refuse",
    ]
    assert run(tmp_path, *refusing).outcomes == {h.ABS: "error"}
    rules = write(tmp_path / "bugs.yaml", "unsupported: [{stage: load, message: no such layer}]")
    assert run(tmp_path, *refusing, "--known-bugs", rules).outcomes == {h.ABS: "unsupported"}


@pytest.mark.slow
def test_a_function_skips_state_and_a_class_runs_it(sample, tmp_path):
    cases = [sample, "--only", h.STATEFUL, "--only", h.RESIZED]
    function = run(tmp_path, *cases, "--backend", "faulty:right", cwd=FAULTY.parent)
    assert function.outcomes == {h.RESIZED: "pass", h.STATEFUL: "skipped"}
    assert set(run(tmp_path, *cases, "--backend", f"{FAULTY}:Whole").outcomes.values()) == {"pass"}


@pytest.mark.slow
def test_a_plug_in(sample, tmp_path):
    (info := tmp_path / "npu-1.0.dist-info").mkdir()
    write(info / "METADATA", "Metadata-Version: 2.1\nName: npu\nVersion: 1.0\n")
    write(info / "entry_points.txt", "[opgrid.backends]\nmy-npu = faulty:Whole\n")
    environment = with_path(tmp_path, FAULTY.parent)
    listing = [line.split()[:2] for line in opgrid("backends", env=environment).stdout.splitlines()]
    assert ["my-npu", "usable"] in listing
    assert ["tflite-runtime", "missing"] in listing
    arguments = [sample, "--only", h.ABS, "--backend", "my-npu", "--backend-option", "cores=4"]
    line = run(tmp_path, *arguments, env=environment).lines[h.ABS]
    assert (line["outcome"], line["versions"], line["settings"]) == (
        "pass",
        {"whole": "1.0"},
        {"cores": "4"},
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name a back end"),
        (["--backend", "litert-xnpack"], "did you mean litert-xnnpack"),
        (["--backend", "tflite-runtime"], "--python"),
        (["--backend", f"{FAULTY}:rigth"], "did you mean right"),
        (["--backend", "absent.py:f"], "cannot load absent.py"),
        (["--backend", "litert-builtin", "--backend-option", "thread=2"], "did you mean threads"),
        (["--delegate", "absent.so"], "cannot load the delegate absent.so"),
        (["--backend", "litert-builtin", "--python", "/absent"], "cannot start /absent"),
    ],
)
def test_an_unusable_back_end_is_refused(sample, tmp_path, arguments, message):
    result = run(tmp_path, sample, *arguments)
    assert (result.returncode, result.lines) == (2, {})
    assert message in result.stderr
