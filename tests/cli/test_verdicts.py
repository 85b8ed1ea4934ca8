"""Ways in which a run could say OK to a wrong runtime, or blame a right one."""

import json
import shutil
import sys
import zipfile

import pytest

import helpers as h
from helpers import ROOT, in_process, write

FAULTY = ROOT / "tests/data/faulty.py"
BUILTIN = ["--backend", "litert-builtin"]
CLASS = """
    import numpy as np

    class Backend:
        def __init__(self, options): pass
        def load(self, model): return self
        def invoke(self, inputs):
            from gains import GAIN
            return {"y": np.abs(inputs["x"]) * GAIN}
"""


def fated(tmp_path, fate):
    """A back end for the abs set, whose float cases meet this fate."""
    text = f"import os, runpy\nos.environ['FLOATS'] = {fate!r}\n"
    write(tmp_path / "fated.py", f"{text}run = runpy.run_path({str(FAULTY)!r})['by_input']")
    # Python takes an edit within a second that keeps the size for no edit.
    shutil.rmtree(tmp_path / "__pycache__", ignore_errors=True)
    return ["--backend", f"{tmp_path}/fated.py:run", "--jobs", 1]


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("way", "file", "reason"),
    [
        ([], "mine.py", "another build"),
        ([], "gains.py", "another build"),
        (["--python", sys.executable], "gains.py", "another build"),
        ([], "bugs.yaml", "other rules that skip"),
    ],
)
def test_resuming_after_an_edit_is_refused(sample, tmp_path, way, file, reason):
    write(tmp_path / "mine.py", CLASS)
    write(tmp_path / "gains.py", "GAIN = 1\n")
    rules = write(
        tmp_path / "bugs.yaml",
        "bugs:\n- {name: a, cases: x, outcome: timeout, skip: true, cause: a}",
    )
    arguments = ["run", sample / "abs.zip", "--backend", f"{tmp_path}/mine.py:Backend", *way]
    arguments += ["--known-bugs", rules, "--results", tmp_path / "r.jsonl", "--resume", "-j1"]
    assert "Reused 0 of 5" in in_process(*arguments).stdout
    assert "Reused 5 of 5" in in_process(*arguments).stdout
    write(tmp_path / file, (tmp_path / file).read_text().replace("cases: x", "cases: y") + " #")
    refused = in_process(*arguments)
    assert (refused.returncode, reason in refused.stderr) == (2, True)


@pytest.mark.slow
def test_resuming_needs_the_same_command_opgrid_and_timeout(sample, tmp_path):
    agent = f"exec {sys.executable} -m opgrid.runners.agent --backend litert-builtin\n"
    script, results = write(tmp_path / "serve.sh", agent), tmp_path / "r.jsonl"
    arguments = ["run", sample / "abs.zip", "--command", f"sh {script}", "--results", results]
    assert in_process(*arguments).returncode == 0
    assert "another --timeout" in in_process(*arguments, "--resume", "--timeout", 9).stderr
    write(script, f"true\n{agent}")
    assert "another build" in in_process(*arguments, "--resume").stderr
    write(results, results.read_text().replace('"opgrid":"', '"opgrid":"0'))
    assert "another version of opgrid" in in_process(*arguments, "--resume").stderr


@pytest.mark.slow
def test_a_finite_answer_to_nan_or_infinity_is_judged_like_any_other(tmp_path):
    body = """
        @op_set(values="nonfinite")
        def toy(t):
            x, y = t.input("x", (9, 7)), t.input("y", (9, 7))
            return tf.greater(x, y), tf.argmax(x, 1), tf.math.is_finite(y)
    """
    in_process("generate", "toy", "--ops", h.op_file(tmp_path, body), "--out", tmp_path / "zips")
    for backend in ("finite_inputs", "zeros"):
        result = h.run(tmp_path, tmp_path / "zips", "--backend", f"{FAULTY}:{backend}")
        assert (result.returncode, list(result.outcomes.values())) == (1, ["mismatch"])


@pytest.mark.slow
def test_a_nan_in_an_interval_without_an_end_is_a_result(tmp_path):
    body = """
        @op_set(values="random")
        def toy(t):
            return tf.exp(t.given("x", [88.722836], dtype="float32"))
    """
    in_process("generate", "toy", "--ops", h.op_file(tmp_path, body), "--out", tmp_path / "zips")
    write(tmp_path / "nans.py", "def run(model, inputs): return {'y': inputs['x'] * float('nan')}")
    result = h.run(tmp_path, tmp_path / "zips", "--backend", f"{tmp_path}/nans.py:run")
    assert list(result.outcomes.values()) == ["mismatch"]


@pytest.mark.slow
def test_a_baseline_does_not_excuse_a_failure_that_got_worse(sample, tmp_path):
    def run(fate, flag):
        arguments = [flag, tmp_path / "baseline.jsonl", "--results", tmp_path / f"{fate}.jsonl"]
        return in_process("run", sample, "--only", h.ABS, *fated(tmp_path, fate), *arguments)

    assert run("64_ulp", "--write-baseline").returncode == 0
    assert run("32_ulp", "--baseline").returncode == 0
    assert run("32_ulp", "--write-baseline").returncode == 0
    worse = {"double": "its dtype", "flat": "its shape", "64_ulp": "y grew from"}
    for fate, words in (worse | {"abort": "its outcome was mismatch"}).items():
        result = run(fate, "--baseline")
        assert (result.returncode, words in result.stdout) == (1, True)
        found = in_process("diff", tmp_path / "32_ulp.jsonl", tmp_path / f"{fate}.jsonl")
        assert (found.returncode, found.stdout.startswith("1 compared: 1 worse")) == (1, True)
    assert run("flat", "--write-baseline").returncode == 0
    assert run("wrong", "--baseline").returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize(("kept", "first_release"), [(3, False), (12, False), (3, True)])
def test_an_unfinished_run_says_so_first(sample, tmp_path, kept, first_release):
    whole, cut = tmp_path / "whole.jsonl", tmp_path / "cut.jsonl"
    in_process("run", sample, *BUILTIN, "--backend", "litert-reference", "--results", whole)
    results = [line | {"planned": 0} if first_release else line for line in lines(whole)]
    for path, own in ((whole, results), (cut, results[:kept])):
        path.write_text("".join(json.dumps(line) + "\n" for line in own))
    said = f"the run stopped after {kept} of {'its' if first_release else 24} results"
    for path in (whole, cut):
        in_process("report", sample, path, "--out", tmp_path / path.stem)
        for page in ("index.html", "sets/abs.html"):
            text = (tmp_path / path.stem / page).read_text().partition("</h1>")[2]
            assert (said in text.partition("</p>")[0]) == (path == cut)
            assert path == whole or not ("Nothing failed" in text or "100.0%" in text)
    found = in_process("diff", whole, cut)
    assert (found.returncode, said in found.stdout.splitlines()[0]) == (1, True)


def test_the_terminal_says_first_that_a_run_stopped(sample, tmp_path):
    result = in_process("run", sample / "abs.zip", *fated(tmp_path, "wrong"), "--fail-fast")
    assert result.stdout.startswith("UNFINISHED: the run stopped after 1 of 5 results")


@pytest.mark.slow
def test_diff_leads_with_added_cases_that_fail(sample, tmp_path):
    for name, only in (("old", h.ABS_INT), ("new", "abs/*/random/*")):
        arguments = [*fated(tmp_path, "wrong"), "--results", tmp_path / f"{name}.jsonl"]
        in_process("run", sample, "--only", only, *arguments)
    found = in_process("diff", tmp_path / "old.jsonl", tmp_path / "new.jsonl")
    assert (found.returncode, " compared: 2 added and failing" in found.stdout) == (1, True)
    assert "Cause 1 of 1: ABS" in found.stdout


@pytest.mark.parametrize("wrong", [["--backend=none"], ["--jobs=0"], ["--no-such"], ["no.zip"]])
def test_status_2_leaves_no_former_junit_file(sample, tmp_path, wrong):
    junit = write(tmp_path / "junit.xml", '<testsuites><testsuite name="opgrid" tests="1"/>')
    assert in_process("run", sample, *BUILTIN, *wrong, "--junit", junit).returncode == 2
    assert not junit.exists()


def test_a_run_that_declined_most_says_so_and_can_fail_on_it(sample, tmp_path):
    arguments = ["run", sample / "abs.zip", *fated(tmp_path, "refuse")]
    result = in_process(*arguments, "--require", "20%")
    assert result.returncode == 0
    assert "only 1 of 5 cases (20%) were judged" in result.stdout.splitlines()[-1]
    assert [in_process(*arguments, "--require", s).returncode for s in ("0.21", "80")] == [1, 2]


@pytest.mark.slow
@pytest.mark.parametrize("member", [".tensors", "cases.jsonl"])
def test_a_changed_case_in_a_folder_is_refused(sample, tmp_path, member):
    zipfile.ZipFile(sample / "div.zip").extractall(tmp_path)
    (path,) = tmp_path.glob(f"*{member}")
    data = path.read_bytes()
    path.write_bytes(data.replace(b'"low":', b'"typical":') if b'"low":' in data else data[::-1])
    result = in_process("run", tmp_path, *BUILTIN)
    assert (result.returncode, "does not match its digest" in result.stderr) == (2, True)


@pytest.mark.slow
def test_copying_a_bug_of_the_reference_is_counted_apart(sample):
    arguments = ["run", sample / "softplus.zip", *BUILTIN]
    result = in_process(*arguments)
    assert result.returncode == 0
    assert "1 wrong in the same way as the reference" in result.stdout.splitlines()[-1]
    assert in_process(*arguments, "--reference-bugs-are-errors").returncode == 1


@pytest.mark.parametrize(
    ("backend", "blame"), [("litert-builtin", "reference"), (f"{FAULTY}:zeros", "backend")]
)
def test_only_errors_unlike_the_references_are_the_back_ends(sample, tmp_path, backend, blame):
    line = h.run(tmp_path, sample / "softplus.zip", "--backend", backend).lines[h.DISPUTED]
    assert (line["outcome"], line["reference"], line["blame"]) == ("mismatch", "mismatch", blame)


@pytest.mark.parametrize("command", ["report", "unpack", "select --budget 1"])
def test_no_output_goes_into_a_source_package(sample, tmp_path, monkeypatch, command):
    shutil.copytree(ROOT / "report", tmp_path / "report")
    monkeypatch.setattr("opgrid.base.files.PACKAGE", tmp_path)
    result = in_process(*command.split(), sample, "--out", tmp_path / "report")
    assert (result.returncode, "opgrid's own source" in result.stderr) == (2, True)
