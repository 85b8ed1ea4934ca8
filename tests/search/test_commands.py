import json
import subprocess
import sys

import pytest
from forking import Forked

from helpers import (
    ABS,
    DISPUTED,
    ROOT,
    eventually,
    in_process,
    index,
    members,
    op_file,
    opgrid,
    require,
    run,
    write,
)

OPS = """
    from opgrid import dims, space

    @op_set(values="random")
    @grid(shape=[(2, 3)])
    @space(shape=dims(range(1, 9), range(1, 100)), negated=[False, True])
    def toy(t, shape, negated=False):
        x = t.input("x", shape)
        return tf.abs(-x if negated else x)
"""
BACKEND = """
    import numpy as np
    from tile import WIDTH

    def run(model, inputs):
        x = inputs["x"]
        return {"y": np.abs(x) + np.float32(x.ndim > 1 and x.shape[0] > 2 and x.shape[1] > WIDTH)}

    def note(trial):
        with open("seen.txt", "a") as file:
            print(trial.key, file=file)
"""
SMALLEST = "toy/float/random/shape=3x71"
# Nothing of opgrid's can be imported.
ALONE = "import runpy, sys; sys.modules['opgrid'] = None; runpy.run_path('repro.py')"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    op_file(folder, OPS)
    write(folder / "mine.py", BACKEND)
    write(folder / "tile.py", "WIDTH = 70")
    return folder


def toy(command, *arguments):
    return [command, *map(str, arguments), "--ops", "my_ops.py", "--backend", "mine.py:run"]


def trials(out):
    return [json.loads(line) for line in (out / "trials.jsonl").read_text().splitlines()]


def findings(out):
    return [json.loads(line) for line in (out / "findings.jsonl").read_text().splitlines()]


def script(out, python=sys.executable):
    ran = subprocess.run([python, "-E", "-c", ALONE], cwd=out, capture_output=True, text=True)
    assert not ran.stderr or ran.returncode < 0 or "Traceback" in ran.stderr, "it is not quiet"
    return ran


@pytest.mark.slow
def test_a_killed_hunt_goes_on_finds_shrinks_and_teaches_another(folder):
    arguments = toy("hunt", "toy", "--out", "first", "--callback", "mine.py:note", "--jobs", 2)
    with Forked(*arguments, "--trials", 9999, cwd=folder) as process:
        eventually((folder / "seen.txt").exists)
        process.kill()
    before = (folder / "seen.txt").read_text().split()
    wanted = len(before) + 96
    result = opgrid(*arguments, "--trials", wanted, cwd=folder)
    keys = [trial["key"] for trial in trials(folder / "first")]
    assert (len(keys), len(set(keys)), keys[: len(before)]) == (wanted, wanted, before)
    assert result.returncode == 1
    assert list(index(folder / "first/findings.zip")) == [SMALLEST]
    assert SMALLEST in result.stdout
    (finding,) = findings(folder / "first")
    assert (finding["format"], finding["id"], finding["blame"]) == (2, SMALLEST, "backend")
    assert (finding["operators"], finding["op_set"]) == (["ABS"], None)
    assert finding["failures"] == sum(t["outcome"] == "mismatch" for t in trials(folder / "first"))
    assert (
        "213 of 213 elements are wrong"
        in script((folder / "first" / finding["script"]).parent).stdout
    )
    assert "gives wrong values when" in result.stdout  # the sentence with its condition
    assert 'class="trend"' in (folder / "first/index.html").read_text()
    again = run(folder, "first/findings.zip", "--backend", "mine.py:run", cwd=folder)
    assert again.outcomes == {SMALLEST: "mismatch"}

    rule = "bugs: [{name: a, cases: toy/*, outcome: mismatch, cause: It is known.}]"
    more = ["--history", "first", "--known-bugs", write(folder / "bugs.yaml", rule), "--trials", 3]
    assert opgrid(*toy("hunt", "toy", "--out", "second", *more), cwd=folder).returncode == 0
    assert [trial["details"]["known_bug"] for trial in trials(folder / "second")] == ["a"] * 3
    assert not (folder / "second/findings.zip").exists()


TWO_OPTIONS = """
    from opgrid import space

    @op_set(values="random", modes="float", source="direct")
    @grid(size=[2])
    @space(size=range(1, 9), wide=[False, True], tall=[False, True])
    def toy(b, size, wide=False, tall=False):
        return b.op("ABS", b.input("x", (9 if tall else 1, size, 9 if wide else 1)))
"""
TWO_FAULTS = "def run(m, f): return {'y': abs(f['x']) + (9 in f['x'].shape)}"


@pytest.mark.slow
def test_faults_that_need_different_options_are_two_findings_also_from_old_trials(tmp_path):
    op_file(tmp_path, TWO_OPTIONS)
    write(tmp_path / "mine.py", TWO_FAULTS)
    hunt, out = toy("hunt", "toy", "--trials", 24, "--strategy", "random"), tmp_path / "hunt"
    wanted = {f"toy/float/random/size=0,{option}=true" for option in ("tall", "wide")}
    assert opgrid(*hunt, cwd=tmp_path).returncode == 1
    assert {each["id"] for each in findings(out)} == wanted

    old = trials(out)
    for trial in old:
        trial["format"] = 2
        if "blame" in trial["details"]:
            trial["details"] = {"blame": "this back end", "message": trial["details"]["message"]}
    write(out / "trials.jsonl", "".join(json.dumps(trial) + "\n" for trial in old))
    assert opgrid(*hunt, cwd=tmp_path).returncode == 1
    assert {each["id"] for each in findings(out)} == wanted
    stored = {(trial["format"], trial["details"].get("blame")) for trial in trials(out)}
    assert stored == {(3, None), (3, "backend")}

    damaged = (out / "trials.jsonl").read_text().replace('"blame": "backend"', '"blame": "fate"')
    write(out / "trials.jsonl", damaged)
    result = opgrid(*hunt, cwd=tmp_path)
    assert (result.returncode, "'fate'" in result.stderr) == (2, True), result.stderr


@pytest.mark.slow
def test_a_stored_failure_that_does_not_recur_still_fails_the_hunt(tmp_path):
    op_file(tmp_path, TWO_OPTIONS)
    write(
        tmp_path / "mine.py",
        "import os\n" + TWO_FAULTS.replace("9 in f['x'].shape", "os.path.exists('on')"),
    )
    switch, hunt = write(tmp_path / "on", ""), toy("hunt", "toy", "--trials", 2)
    assert "1 finding without a rule" in opgrid(*hunt, cwd=tmp_path).stdout
    switch.unlink()
    result = opgrid(*hunt, cwd=tmp_path)
    assert (result.returncode, "2 failures that did not recur" in result.stdout) == (1, True)


@pytest.mark.slow
def test_shrink_and_repro(folder):
    large = "toy/float/random/negated=true,octaves=3,shape=8x99"
    assert opgrid(*toy("shrink", large), cwd=folder).returncode == 0
    assert list(index(folder / "shrunk/findings.zip")) == [SMALLEST]
    arguments = toy("repro", SMALLEST, "--suite", "shrunk/findings.zip")
    assert opgrid(*arguments, cwd=folder).returncode == 0
    assert {path.stem for path in folder.glob("repro/*.py")} == {"repro", "backend", "tile"}
    failed = script(folder / "repro")
    assert (failed.returncode, "213 of 213 elements are wrong" in failed.stdout) == (1, True)
    write(folder / "repro/backend.py", "def run(model, inputs): return {'y': abs(inputs['x'])}")
    assert script(folder / "repro").returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "backend", ["litert-xnnpack", "tflite-micro", "openvino", "tflite-runtime"]
)
def test_a_script_for_each_runtime(sample, tmp_path, tmp_path_factory, backend):
    python, more = sys.executable, []
    if backend == "tflite-runtime":
        python = ROOT / ".venv-tflite-runtime/bin/python"
        more = ["--python", python]
    usable = opgrid("run", sample, "--only", ABS, "--backend", backend, *more).returncode != 2
    require(usable, f"{backend} is not installed")
    arguments = ["--suite", sample, "--backend", backend, *more, "--out", tmp_path]
    # XNNPACK follows the softplus model on some CPUs, and loses a NaN in exp on all.
    case_id = DISPUTED
    if backend == "litert-xnnpack":
        case_id, arguments[1] = "exp/float/nonfinite/shape=67", tmp_path_factory.mktemp("zips")
        in_process("generate", "exp", "--only", case_id, "--out", arguments[1])
    assert opgrid("repro", case_id, *arguments).returncode == 0
    failed = script(tmp_path, python)
    assert (failed.returncode, ", wanted " in failed.stdout) == (1, True), failed.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case_id", "sign"),
    [
        (DISPUTED, "got 88.72"),
        ("depthwiseconv/16x8/random/filter=per_tensor,shape=1x3x4x131", "Quantized dimension"),
    ],
)
def test_a_converter_bug_needs_only_tensorflow_and_litert(tmp_path, case_id, sign):
    assert in_process("repro", case_id, "--out", tmp_path).returncode == 0
    failed = script(tmp_path)
    assert (failed.returncode, sign in failed.stdout + failed.stderr) == (1, True), failed.stderr


@pytest.mark.slow
def test_wrong_usage(folder, sample):
    for arguments, message in [
        (["hunt", "abs", "--backend", "x", "--time", "soon"], "write a duration"),
        (["shrink", "abs"], "is not <set>/"),
        (["repro", ABS, "--suite", sample, "--backend", "litert-builtin"], "does not fail on"),
        (
            ["repro", DISPUTED, "--suite", sample, "--backend", "litert-builtin", "--out", "."],
            "did not write",
        ),
        (["select", sample, "--budget", 1, "--out", sample], "that is selected from"),
    ]:
        result = opgrid(*arguments, cwd=folder)
        assert (result.returncode, message in result.stderr) == (2, True), result.stderr


def test_select_keeps_builtins_first_and_says_what_is_lost(sample, tmp_path):
    def selected(budget):
        result = opgrid("select", sample, "--budget", budget, "--out", tmp_path)
        return result.stdout, {
            k: v for path in tmp_path.glob("*.zip") for k, v in index(path).items()
        }

    whole = {k: v for path in sample.glob("*.zip") for k, v in index(path).items()}
    builtins = {op["name"] for line in whole.values() for op in line["operators"]}
    _, seven = selected(7)
    assert len(seven) == 7
    assert {op["name"] for line in seven.values() for op in line["operators"]} == builtins
    assert all(line == whole[case_id] for case_id, line in seven.items())
    text, two = selected(2)
    assert len(two) == 2
    assert "builtins; lost: ABS, CONV_2D" in text


@pytest.mark.slow
def test_a_second_search_in_a_folder_is_refused(folder, tmp_path):
    arguments, log = toy("hunt", "toy", "--out", tmp_path), tmp_path / "trials.jsonl"
    with Forked(*arguments, "--trials", 9999, cwd=folder):
        eventually(log.exists)
        second = opgrid(*arguments, "--trials", 1, cwd=folder)
    assert (second.returncode, "locked by another search" in second.stderr) == (2, True)


@pytest.mark.slow
def test_select_lists_for_upstreams_driver_just_what_generate_lists(tmp_path):
    body = """
        @op_set(source="direct", modes="float", values="random", large=True)
        def big(b):
            return b.op("ABS", b.input("x", (3,)))

        @op_set(source="direct", modes="float", values="random")
        def small(b):
            return b.op("ABS", b.input("x", (3,)))
    """
    ops = op_file(tmp_path, body)
    in_process("generate", "big", "small", "--ops", ops, "--out", "all", cwd=tmp_path)
    in_process("select", "all", "--budget", 2, "--out", "few", cwd=tmp_path)
    for name, listed in (("big", False), ("small", True)):
        whole, selected = (members(tmp_path / each / f"{name}.zip") for each in ("all", "few"))
        assert ("manifest.txt" in selected, selected.keys()) == (listed, whole.keys())
