"""Of a model that must be refused, an error is a pass and all else is a failure."""

import subprocess
import sys

import pytest

from helpers import in_process, index, opgrid, run, write

pytestmark = pytest.mark.slow

BACKENDS = """
    import os
    import numpy as np

    def refuses(model, inputs):
        raise ValueError("this model is broken")

    def answers(model, inputs):
        return {"output": np.zeros(3)}

    def crashes(model, inputs):
        os.abort()
"""


def generate_refusals(folder):
    made = in_process("generate", "--must-refuse", "refuse_gather", "--out", folder)
    assert made.returncode == 0, made.stdout


@pytest.fixture(scope="module")
def refusals(made_once):
    return made_once(generate_refusals)


def test_the_tier_is_off_by_default():
    assert "refuse_gather" not in in_process("list", "--source=direct").stdout
    assert "refuse_gather" in in_process("list", "--must-refuse").stdout


def test_explain_says_that_such_a_case_is_wrong_on_purpose(refusals):
    case_id = next(
        k for k, line in index(refusals / "refuse_gather.zip").items() if "model" in line
    )
    assert "wrong on purpose" in opgrid("explain", case_id, "--suite", refusals).stdout


def test_each_case_says_what_is_wrong_with_it(refusals):
    shipped = [line for line in index(refusals / "refuse_gather.zip").values() if "model" in line]
    assert {"too_high", "axis_option"} <= {line["params"]["breaks"] for line in shipped}
    assert all(line["must_refuse"] and line["message"] for line in shipped)


@pytest.mark.parametrize(
    ("function", "outcome", "word"),
    [
        ("refuses", "pass", "refused"),
        ("answers", "mismatch", "answered"),
        ("crashes", "crash", "crash"),
    ],
)
def test_only_an_error_passes(refusals, tmp_path, function, outcome, word):
    mine = write(tmp_path / "mine.py", BACKENDS)
    flags = f"--backend={mine}:{function}", "--report", tmp_path / "pages"
    ran = run(tmp_path, refusals, *flags)
    assert set(ran.outcomes.values()) == {outcome}
    assert ran.returncode == (outcome != "pass")
    assert f"must refuse: {len(ran.outcomes)} {word}" in ran.stdout


def test_they_are_counted_apart(refusals, sample, tmp_path):
    flags = "--backend=litert-builtin", "--only=abs/*", "--only=refuse_*"
    both, alone = (
        opgrid("run", *suites, *flags[:n])
        for suites, n in (((sample, refusals), 3), ((sample,), 2))
    )
    assert "must refuse" in both.stdout
    assert both.stdout.splitlines()[:2] == alone.stdout.splitlines()[:2]


def test_an_error_from_another_process_is_a_refusal_too(refusals, tmp_path):
    mine = write(tmp_path / "mine.py", BACKENDS)
    ran = run(tmp_path, refusals, f"--backend={mine}:refuses", "--python", sys.executable)
    assert set(ran.outcomes.values()) == {"pass"}


def test_a_script_fails_until_the_runtime_refuses(refusals, tmp_path):
    mine = write(tmp_path / "mine.py", BACKENDS)
    case = "refuse_gather/float/edges/breaks=too_high,operand=1"
    opgrid("repro", case, "--suite", refusals, f"--backend={mine}:answers", "--out", tmp_path / "r")
    script = [sys.executable, tmp_path / "r/repro.py"]
    assert subprocess.run(script, capture_output=True).returncode == 1
    with (tmp_path / "r/backend.py").open("a") as file:
        file.write("answers = refuses\n")
    assert subprocess.run(script, capture_output=True).returncode == 0


@pytest.mark.parametrize(("operator", "outcome"), [("GATHER", "mismatch"), ("ADD", "skipped")])
def test_a_support_leaves_out_only_other_operators(refusals, tmp_path, operator, outcome):
    mine = write(tmp_path / "mine.py", BACKENDS)
    support = write(tmp_path / "s.yaml", f"static_shapes: true\noperators: [{operator}]")
    ran = run(tmp_path, refusals, f"--backend={mine}:answers", "--support", support)
    assert set(ran.outcomes.values()) == {outcome}
