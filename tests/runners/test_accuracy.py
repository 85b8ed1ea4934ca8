"""Declared accuracy: a loss passes where it is declared, up to its amount, and nowhere else."""

import sys
from pathlib import Path

import numpy as np
import pytest
from one_operator import Operand, build, constant, result

from helpers import ROOT, in_process, opgrid, run, write
from opgrid import InputError, read_cases
from opgrid.runners.backends.interface import BackendInfo
from opgrid.runners.judge import Terms
from opgrid.runners.support.accuracy import Accuracy, read_accuracy, shipped_names

LOSSY = ROOT / "tests/data/lossy.py"
TANH, ABS, RSQRT = (
    "kernel_tanh/float/random/",
    "kernel_abs/float/random/",
    "kernel_rsqrt/16x8/random/",
)
EPS = float(np.finfo(np.float32).eps)


def declared(*losses):
    return Accuracy.model_validate({"losses": list(losses)}).at


def ends(built, *losses):
    right = built.meaning(losses=declared(*losses))[0]["y0"]
    return right.low.ravel().tolist(), right.high.ravel().tolist()


@pytest.mark.parametrize(
    ("amount", "room"), [({"ulps": 8}, 16 * EPS), ({"relative": 0.25}, 0.5), ({"absolute": 1}, 1)]
)
def test_a_float_loss_widens_by_just_its_amount(amount, room):
    built = build("ABS", [Operand(np.float32([-2]))], [result()])
    assert ends(built, {"operators": "abs", "types": "FLOAT32"} | amount) == (
        [2 - room],
        [2 + room],
    )
    assert ends(built, {"operators": "NEG", "types": "float32"} | amount) == ([2], [2])
    assert ends(built, {"operators": "ABS", "types": "int8"} | amount) == ([2], [2])
    only_matrices = {"operators": "ABS", "types": "float32", "when": {"rank": 2}}
    assert ends(built, only_matrices | amount) == ([2], [2])


def test_steps_count_in_the_outputs_lattice_and_still_saturate():
    built = build("ABS", [Operand(np.int8([10, 127]), scale=0.5)], [result("int8", 0.5)])
    assert ends(built, {"operators": "ABS", "types": "int8", "steps": 2}) == ([8, 125], [12, 127])
    plain = build("ABS", [Operand(np.int32([10, 2**31 - 1]))], [result("int32")])
    loss = {"operators": "ABS", "types": "int32", "steps": 1}
    assert ends(plain, loss) == ([9, 2**31 - 2], [11, 2**31 - 1])


def test_a_loss_comes_before_the_fused_activation():
    operands = [Operand(np.float32([-3, 1])), constant([1, 1], "float32")]
    built = build("ADD", operands, [result()], "AddOptions", fusedActivationFunction=1)
    assert ends(built, {"operators": "ADD", "types": "float32", "absolute": 1}) == ([0, 1], [0, 3])


def test_a_loss_of_operands_passes_through_the_function():
    built = build("SQUARE", [Operand(np.float32([10]))], [result()])
    loss = {"operators": "SQUARE", "types": "float32", "absolute": 1, "of": "operands"}
    assert ends(built, loss) == ([81], [121])


def test_a_table_is_coarse_only_where_the_function_bends():
    built = build("LOG", [Operand(np.int16([40, 30000]), scale=1e-3)], [result("int16", 3e-4)])
    budget = np.subtract(*ends(built)[::-1])
    table = np.subtract(*ends(built, {"operators": "LOG", "types": "int16", "table": 512})[::-1])
    assert budget.max() <= 4
    assert table[0] > 1000
    assert table[1] <= 8


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("losses: [{operators: TANHH, types: int8, steps: 1}]", "line 1.*TANH"),
        ("losses:\n- {operators: TANH, steps: 1}", "line 2: field 'types': is missing"),
        ("losses: [{operators: TANH, types: int8}]", "state the loss"),
        ("losses: [{operators: TANH, types: int8, steps: -1}]", "field 'steps'"),
        ("losses: [{operators: TANH, types: int8, steps: .inf}]", "field 'steps'"),
        ("extends: litert", "litert-builtin"),
        ("version: 2", "version 2"),
        ("- TANH", "a list under 'losses:'"),
    ],
)
def test_a_bad_declaration_names_its_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_accuracy(write(tmp_path / "npu.yaml", text))


def test_each_shipped_loss_gives_its_reason():
    losses = [each for name in shipped_names() for each in read_accuracy(Path(name)).every_loss]
    assert losses
    assert all(each.reason for each in losses)


def test_a_delegate_inherits_only_for_what_it_left_to_the_cpu():
    terms = Terms(BackendInfo("litert-builtin+npu.so"))
    assert not terms.accuracy("whole").touches(["RSQRT"])
    assert terms.accuracy("part").touches(["RSQRT"])


@pytest.fixture(scope="module")
def suite(made_once):
    return made_once(generate_lossy_cases)


def generate_lossy_cases(out):
    cases = TANH, ABS, RSQRT
    sets, only = (case.partition("/")[0] for case in cases), (f"--only={case}" for case in cases)
    assert in_process("generate", *sets, *only, "--out", out).returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("relative", "outcome"), [(0.9e-4, "mismatch"), (1.1e-4, "pass"), (10, "skipped")]
)
def test_a_file_makes_a_pass_of_what_it_declares(suite, tmp_path, relative, outcome):
    loss = f"{{operators: TANH, types: float32, relative: {relative:.6f}}}"
    file = write(tmp_path / "npu.yaml", f"losses: [{loss}]")
    arguments = "--backend", f"{LOSSY}:Lossy", "--accuracy", file, "--report", tmp_path / "report"
    done = run(tmp_path, suite, *arguments)
    assert done.outcomes == {TANH: outcome, ABS: "mismatch", RSQRT: "pass"}
    assert done.lines[TANH].get("by_accuracy", False) == (outcome == "pass")
    assert ("need its declared accuracy: 1" in done.stdout) == (outcome == "pass")
    page = (tmp_path / "report/index.html").read_text()
    assert ("1 of the passes need" in page) == (outcome == "pass")
    assert f"--accuracy {file}" in done.lines[ABS]["repeat"]


@pytest.mark.slow
@pytest.mark.parametrize("where", [[], ["--python", sys.executable]])
def test_a_back_end_declares_it_itself(suite, tmp_path, where):
    honest = ["--backend", f"{LOSSY}:Honest", *where, "--only", TANH]
    assert run(tmp_path, suite, *honest).outcomes == {TANH: "pass"}
    bare = write(tmp_path / "none.yaml", "losses:")
    assert run(tmp_path, suite, *honest, "--accuracy", bare).outcomes == {TANH: "mismatch"}


@pytest.mark.slow
def test_literts_table_is_its_own_loss_and_nobody_elses(suite, tmp_path):
    (case,) = read_cases(suite / "kernel_rsqrt.zip")
    assert (case.info.outcome, case.info.by_accuracy) == ("ok", True)
    own = run(tmp_path, suite, "--backend", "litert-reference")
    assert (own.returncode, own.lines[RSQRT]["by_accuracy"]) == (0, True)
    copycat = ["--backend", f"{LOSSY}:Copycat", "--only", RSQRT]
    copied = run(tmp_path, suite, *copycat)
    assert (copied.returncode, copied.lines[RSQRT]["blame"]) == (1, "backend")
    assert "run with --accuracy litert-reference" in copied.stdout
    assert run(tmp_path, suite, *copycat, "--accuracy", "litert-reference").returncode == 0
    assert run(tmp_path, suite, *copycat, "--profile", "exact").returncode == 0
    explained = [RSQRT, "--suite", suite, *copycat[:2]]
    assert opgrid("explain", *explained).returncode == 1
    assert opgrid("explain", *explained, "--accuracy", "litert-reference").returncode == 0


@pytest.mark.slow
def test_support_proposes_small_losses_and_no_bug(suite, tmp_path):
    lossy = suite, "--backend", f"{LOSSY}:Lossy"
    run(tmp_path, *lossy)
    proposed = opgrid("support", tmp_path / "results.jsonl")
    assert "a matter of accuracy: ABS on float32" in proposed.stdout
    file = tmp_path / "results.accuracy.yaml"
    (loss,) = read_accuracy(file).losses
    assert (loss.operators, 800 < loss.ulps < 1700) == (["TANH"], True)
    again = run(tmp_path, *lossy, "--accuracy", file)
    assert again.outcomes == {TANH: "pass", ABS: "mismatch", RSQRT: "pass"}
