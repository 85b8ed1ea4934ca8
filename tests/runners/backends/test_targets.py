"""A sample on each of the targets that `make targets` installs."""

import importlib.util
import os
import re

import pytest

import helpers as h
from helpers import ROOT, in_process, require, run

pytestmark = pytest.mark.slow

GPU = ["--backend", "litert-compiled", "--backend-option", "device=gpu"]
HALF = [*GPU, "--backend-option", "precision=fp16"]
ARM_PYTHON = ROOT / ".venv-arm/python"
JS = ROOT / "examples/litert_js"

BROADCAST = "add/int8_io/random/shapes=2x3x17_17"
TABLE = "exp/int8_io/random/shape=259"
ON_CPU = "kernel_bucketize/float/random/"
RUNTIME_SIZE = "fill/float/edges/dims=67"
EMPTY = "abs/float/edges/shape=0x3"
DYNAMIC_ONCE_RESIZED = "while/float/edges/dtype=int32,iterations=0,shape=nonex3"


@pytest.fixture(scope="module")
def more(made_once):
    return made_once(generate_for_targets)


def generate_for_targets(out):
    cases = [BROADCAST, TABLE, ON_CPU, RUNTIME_SIZE, DYNAMIC_ONCE_RESIZED, EMPTY]
    sets = [case.partition("/")[0] for case in cases]
    result = in_process("generate", *sets, *(f"--only={case}" for case in cases), "--out", out)
    assert result.returncode == 0, result.stdout


@pytest.fixture
def gpu():
    activate = ROOT / ".venv-gpu/activate"
    require(activate.exists(), "run `make targets`")
    variables = dict(re.findall(r'export (\w+)="(.*)"', activate.read_text()))
    return {"env": os.environ | variables, "fresh": True}


def test_compiled_model_on_the_cpu(sample, more, tmp_path):
    result = run(tmp_path, sample, more, "--backend", "litert-compiled")
    assert result.returncode == 0, result.stdout
    plain = [h.ABS, h.RESIZED, h.CONV_INT8, h.TOPK, h.STATEFUL, BROADCAST]
    assert {result.outcomes[case] for case in plain} == {"pass"}
    assert {result.outcomes[case] for case in (h.STRINGS, RUNTIME_SIZE)} == {"unsupported"}


def test_the_gpu(sample, more, tmp_path, gpu):
    result = run(tmp_path, sample, more, *GPU, **gpu)
    assert {result.outcomes[case] for case in (h.ABS, h.CONV, h.CONV_INT8, TABLE)} == {"pass"}
    assert result.lines[h.CONV]["delegation"] == "whole"
    assert "llvmpipe" in result.lines[h.CONV]["versions"]["gpu"]
    assert result.lines[h.STATEFUL]["delegation"] == "part"
    assert result.outcomes[ON_CPU] == "not_delegated"
    assert result.outcomes[RUNTIME_SIZE] == result.outcomes[DYNAMIC_ONCE_RESIZED] == "unsupported"
    assert result.outcomes[BROADCAST] == "mismatch"  # a bug of the accelerator's


def test_half_precision_needs_its_profile_and_hides_no_bug(sample, more, tmp_path, gpu):
    only = [f"--only={case}" for case in (h.CONV, TABLE, BROADCAST)]
    strict = run(tmp_path, sample, more, *only, *HALF, **gpu).outcomes
    assert set(strict.values()) == {"mismatch"}
    half = run(tmp_path, sample, more, *only, *HALF, "--profile", "fp16", **gpu).outcomes
    assert half == {h.CONV: "pass", TABLE: "pass", BROADCAST: "mismatch"}


def test_without_a_gpu_nothing_runs(sample, tmp_path):
    environment = os.environ | {"VK_ICD_FILENAMES": str(tmp_path / "none.json")}
    result = run(tmp_path, sample, *GPU, env=environment, fresh=True)
    assert result.returncode == 2
    assert "finds no GPU" in result.stderr


def test_arm(sample, tmp_path):
    require(ARM_PYTHON.exists(), "run `make targets`")
    result = run(tmp_path, sample, "--backend", "litert-xnnpack", "--python", ARM_PYTHON)
    assert result.returncode == 0, result.stdout
    assert {result.outcomes[case] for case in (h.ABS, h.CONV, h.CONV_INT8)} == {"pass"}
    assert result.lines[h.CONV]["settings"].get("machine", os.uname().machine) == "aarch64"


def test_litert_js(sample, more, tmp_path):
    require((JS / "node_modules").exists(), "run `make targets`")
    result = run(tmp_path, sample, more, "--command", f"node {JS}/server.mjs")
    assert {result.outcomes[case] for case in (h.ABS, h.ABS_INT, h.CONV, h.TOPK)} == {"pass"}
    assert {result.outcomes[case] for case in (h.CONV_INT8, h.RESIZED, EMPTY)} == {"unsupported"}


def test_vela_compiles_and_never_passes(sample, tmp_path):
    require(importlib.util.find_spec("ethosu"), "run `make targets`")
    assert "--compile-only" in run(tmp_path, sample, "--backend", "vela").stderr
    outcomes = run(tmp_path, sample, "--backend", "vela", "--compile-only").outcomes
    assert (outcomes[h.CONV_INT8], outcomes[h.CONV]) == ("compiled", "refused")
    assert "pass" not in outcomes.values()
