"""LiteRT's NPU path, on a small plug-in that can be right, wrong, crash and refuse."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import ai_edge_litert
import pytest

from helpers import ROOT, compiled, in_process, opgrid, run, write

pytestmark = pytest.mark.slow

LITERT = Path(ai_edge_litert.__file__).parent
LINKED = f"-L{LITERT}", f"-Wl,-rpath,{LITERT}", "-lLiteRt"
SETS = """
    from opgrid import grid, op_set

    @op_set(source="direct", modes="float", values="random")
    @grid(ops=["ABS", "NEG", "EXP", "ABS_EXP", "QUANTIZE_RELU_DEQUANTIZE"])
    def chain(b, ops):
        x = b.input("x", (3, 5))
        for name in ops.split("_"):
            x = b.op(name, x, to=b.quantized("int8", 0.05, 3) if name == "QUANTIZE" else None)
        return x
"""
WAYS = pytest.mark.parametrize("way", ["python load", "python ahead", "c load", "c ahead"])


def build_toy_npu(folder):
    plug_in = folder / "libLiteRtCompilerPlugin_Toy.so"
    compiled("tests/data/npu_plugin.c", plug_in, "-shared", "-fPIC", f"-I{ROOT}/runners/c", *LINKED)
    shutil.copy(plug_in, folder / "libLiteRtDispatch_Toy.so")
    compiled("runners/c/runner.c", folder / "runner", ROOT / "runners/c/litert.c", *LINKED, "-ldl")
    ops = write(folder / "sets.py", SETS)
    made = in_process(
        "generate", "chain", "--source=direct", "--ops", ops, "--out", folder / "zips"
    )
    assert made.returncode == 0, made.stdout


@pytest.fixture(scope="module")
def toy(made_once):
    return made_once(build_toy_npu)


def flags(toy, way, **changed):
    language, when = way.split()
    given = {"plugins": toy, "dispatch": toy, "maker": "Toy", "chip": "T1", "compile": when}
    pairs = [f"{name}={value}" for name, value in (given | changed).items()]
    if language == "c":
        tool = f"tool={LITERT}/tools/apply_plugin_main"
        return ["--command", " ".join([f"{toy}/runner", "--npu", tool, *pairs])]
    options = (f"--backend-option={pair}" for pair in ("device=npu", *pairs))
    return ["--backend=litert-compiled", *options]


def on_npu(toy, tmp_path, way, *more, fault="", **changed):
    environment = os.environ | {"NPU_FAULT": fault}
    ran = run(tmp_path, toy / "zips", *flags(toy, way, **changed), *more, env=environment)
    ran.by_ops = {case_id.partition("=")[2]: line for case_id, line in ran.lines.items()}
    return ran


@WAYS
def test_delegation_is_reported_as_for_a_delegate(toy, tmp_path, way):
    ran = on_npu(toy, tmp_path, way)
    assert {ops: (line["outcome"], line["delegation"]) for ops, line in ran.by_ops.items()} == {
        "ABS": ("pass", "whole"),
        "NEG": ("pass", "whole"),
        "ABS_EXP": ("pass", "part"),
        "EXP": ("not_delegated", "none"),
        "QUANTIZE_RELU_DEQUANTIZE": ("not_delegated", "none"),  # it takes only the last
    }


@WAYS
@pytest.mark.parametrize(
    ("fault", "outcome"),
    [("wrong", "mismatch"), ("crash", "crash"), ("abort", "crash"), ("fail", "error")],
)
def test_a_fault_is_never_a_quiet_pass_on_the_cpu(toy, tmp_path, way, fault, outcome):
    ran = on_npu(toy, tmp_path, way, "--only=*=NEG", "--only=*=ABS", fault=fault)
    assert (ran.by_ops["NEG"]["outcome"], ran.by_ops["ABS"]["outcome"]) == (outcome, "pass")
    assert ran.returncode == 1


@WAYS
def test_a_plug_in_that_does_not_load_fails_the_run(toy, tmp_path, way):
    ran = on_npu(toy, tmp_path, way, fault="unloadable")
    assert ran.returncode
    assert set(ran.outcomes.values()) <= {"error"}
    assert "the plug-in did not load" in ran.stdout + ran.stderr


@WAYS
def test_a_refusal_is_offered_its_entry(toy, tmp_path, way):
    ran = on_npu(toy, tmp_path, way, fault="refuse")
    assert ran.by_ops["NEG"]["outcome"] == "error"
    assert "this chip does not support [\\w.]+" in ran.stdout


@pytest.mark.parametrize("way", ["python ahead", "python load", "c load"])
def test_it_can_only_compile(toy, tmp_path, way):
    without_device = {"dispatch": ""} if way == "python ahead" else {}
    ran = on_npu(toy, tmp_path, way, "--compile-only", fault="crash", **without_device)
    outcomes = [ran.by_ops[ops]["outcome"] for ops in ("NEG", "ABS_EXP", "EXP")]
    assert outcomes == ["compiled", "partly", "refused"]


@pytest.mark.parametrize(
    ("changed", "why"),
    [({"plugins": "."}, "no libLiteRtCompilerPlugin"), ({"maker": "Other"}, "of this maker")],
)
def test_bad_options_are_named(toy, tmp_path, changed, why):
    assert why in on_npu(toy, tmp_path, "python ahead", **changed).stderr


@pytest.mark.parametrize("way", ["python load", "python ahead"])
def test_a_script_shows_the_fault(toy, tmp_path, way):
    wrong = os.environ | {"NPU_FAULT": "wrong"}
    arguments = "chain/float/random/ops=NEG", "--suite", toy / "zips", "--out", tmp_path / "r"
    assert opgrid("repro", *arguments, *flags(toy, way), env=wrong).returncode == 0
    script = [sys.executable, tmp_path / "r/repro.py"]
    assert b"elements are wrong" in subprocess.run(script, env=wrong, capture_output=True).stdout
    assert subprocess.run(script, capture_output=True).returncode == 0
