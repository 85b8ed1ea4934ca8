"""Runtimes with a memory or a mood: whom a run blames, and what a baseline holds them to."""

import json
import os
import shlex
import shutil
import signal
import sys
import time

import pytest
from forking import Forked

import helpers as h
from helpers import ROOT, eventually, in_process, opgrid, run

pytestmark = pytest.mark.slow

MOODY, FAULTY = ROOT / "tests/data/moody.py", ROOT / "tests/data/faulty.py"


def test_a_runtime_that_is_right_only_the_first_time_fails_each_model(sample, tmp_path):
    outcomes = run(tmp_path, sample, "--backend", f"{MOODY}:Caching").outcomes
    random = (h.ABS, h.ABS_INT, h.RESIZED, h.CONV, h.CONV_INT8, h.DIV, h.TOPK)
    assert {outcomes[each] for each in random} == {"mismatch"}


@pytest.mark.parametrize("way", [[], ["--python", sys.executable]])
def test_a_runtime_that_writes_into_its_inputs_fails(sample, tmp_path, way):
    line = run(tmp_path, sample / "abs.zip", "--backend", f"{MOODY}:Scribbling", *way).lines[h.ABS]
    assert (line["outcome"], line["unexpected"]) == ("error", True)
    assert "wrote into the input 'x'" in line["message"]


def test_fp16_does_not_accept_quantized_sums_that_are_a_fifth_too_small(tmp_path):
    only = ["avg_pool/int8_io/random/shape=1x5x6x3", "mean/int8_io/random/axis=1,*", h.CONV_INT8]
    in_process("generate", *(f"--only={each}" for each in only), "--out", tmp_path / "zips")
    result = run(tmp_path, tmp_path / "zips", "--backend", f"{MOODY}:Low", "--profile", "fp16")
    assert list(result.outcomes.values()).count("mismatch") > 3
    assert "pass" not in result.outcomes.values()


def test_a_copied_bug_fails_and_is_named_unless_a_rule_names_the_back_end(sample, tmp_path):
    arguments = [sample / "softplus.zip", "--backend", f"{MOODY}:Caching"]
    result = run(tmp_path, *arguments, "--junit", tmp_path / "junit.xml")
    line = result.lines[h.DISPUTED]
    assert (result.returncode, line["blame"]) == (1, "backend")
    assert (
        f"It repeats a bug of LiteRT's reference kernels: {line['reference_bug']}" in result.stdout
    )
    assert 'failures="1"' in (tmp_path / "junit.xml").read_text()
    rule = "bugs: [{name: a, cases: '*', backend: moody.py:Caching, outcome: mismatch, cause: b}]"
    arguments += ["--known-bugs", h.write(tmp_path / "rules.yaml", rule)]
    assert run(tmp_path, *arguments).returncode == 0
    assert run(tmp_path, *arguments, "--reference-bugs-are-errors").returncode == 1


@pytest.mark.parametrize("flag", ["--known-bugs-are-errors", "--reference-bugs-are-errors"])
def test_a_flag_outranks_the_baseline_and_is_repeated(sample, tmp_path, flag):
    arguments = [sample / "softplus.zip", "--backend", "litert-builtin"]
    run(tmp_path, *arguments, "--write-baseline", tmp_path / "baseline.jsonl")
    result = run(tmp_path, *arguments, "--baseline", tmp_path / "baseline.jsonl", flag)
    assert result.returncode == 1
    assert opgrid(*shlex.split(result.lines[h.DISPUTED]["repeat"])[1:]).returncode == 1


def test_a_case_that_no_wrong_value_can_fail_is_not_judged(tmp_path):
    body = """
        @op_set(values="random")
        def undefined(t):
            return tf.cast(t.input("x", (9,), domain=Domain(typical=(1e20, 1e21))), tf.int32)
    """
    in_process("generate", "undefined", "--ops", h.op_file(tmp_path, body), "--out", tmp_path / "z")
    result = run(tmp_path, tmp_path / "z", "--backend", f"{FAULTY}:zeros")
    assert (list(result.outcomes.values()), result.returncode) == (["skipped"], 1)
    assert "nothing was judged" in result.stdout


@pytest.mark.parametrize("fate", ["abort", "wrong"])
def test_a_failure_that_needs_an_earlier_case_names_it(sample, tmp_path, fate):
    environment = os.environ | {"FATE": fate}
    result = run(tmp_path, sample / "abs.zip", "--backend", f"{MOODY}:spoiled", env=environment)
    line = result.lines[h.ABS]
    assert (line["alone"], line["needs"], result.returncode) == ("pass", h.ABS_INT, 1)
    assert f"It fails again after {h.ABS_INT}" in result.stdout
    assert opgrid(*shlex.split(line["repeat"])[1:], env=environment).returncode == 1


def test_a_baseline_marks_what_varies_and_holds_the_rest_to_no_worse(sample, tmp_path):
    def status(flag, gain=2, name="moody.py"):
        arguments = ["--backend", f"{name}:garbage", flag, "baseline.jsonl"]
        options = {"cwd": tmp_path, "env": os.environ | {"GAIN": str(gain)}}
        return opgrid("run", sample / "abs.zip", *arguments, **options).returncode

    shutil.copy(MOODY, tmp_path)
    assert status("--write-baseline") == 0
    _, *lines = map(json.loads, (tmp_path / "baseline.jsonl").read_text().splitlines())
    assert [line["id"] for line in lines if line.get("varies")] == [h.ABS_INT]
    assert [status("--baseline") for _ in range(3)] == [0] * 3
    assert status("--baseline", name=tmp_path / "moody.py") == 0
    assert status("--baseline", gain=2.1) == 1


def test_a_baseline_keeps_the_lines_of_other_sets_and_names_another_seed(sample, tmp_path):
    baseline, builtin = tmp_path / "baseline.jsonl", ["--backend", "litert-builtin"]
    in_process("run", sample, *builtin, "--write-baseline", baseline)
    whole = baseline.read_text()
    in_process("run", sample / "abs.zip", *builtin, "--write-baseline", baseline)
    assert baseline.read_text() == whole
    in_process("generate", "abs", "--only", h.ABS, "--seed", 5, "--out", tmp_path / "other")
    arguments = ["run", tmp_path / "other", "--only", "abs/*", *builtin]
    result = in_process(*arguments, "--baseline", baseline)
    assert "written at seed 0, and these cases have seed 5" in result.stdout
    assert (result.returncode, "absent, though passed" in result.stdout) == (1, True)
    in_process(*arguments, "--write-baseline", baseline)
    assert in_process(*arguments, "--baseline", baseline).returncode == 0
    assert len(baseline.read_text().splitlines()) == len(whole.splitlines())


def test_a_suspended_run_reports_no_hang(sample, tmp_path):
    arguments = ["run", sample, "--only", h.ABS, "--backend", f"{MOODY}:dozing", "--timeout", 2]
    with Forked(*arguments, cwd=tmp_path, preexec_fn=os.setsid) as process:
        eventually((tmp_path / "started").exists)
        os.killpg(process.pid, signal.SIGSTOP)
        time.sleep(2.5)
        os.killpg(process.pid, signal.SIGCONT)
        assert process.finish().returncode == 0
