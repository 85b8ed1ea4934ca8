"""A bug report's script fails where `opgrid run` does, whatever text the failure has."""

import ast
import os
import subprocess
import sys

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from helpers import ABS, ROOT, in_process, op_file, opgrid, write
from opgrid.search.repro.runtime import script

FAULTY = ROOT / "tests/data/faulty.py"


def ran(folder, **variables):
    command, environment = [sys.executable, folder / "repro.py"], os.environ | variables
    return subprocess.run(command, capture_output=True, text=True, env=environment)


@pytest.mark.slow
def test_a_wrong_dtype_an_extra_output_or_a_changed_input_fails_it(sample, tmp_path):
    arguments = ["--suite", sample, "--backend", f"{FAULTY}:by_input", "--out", tmp_path]
    assert opgrid("repro", ABS, *arguments, env=os.environ | {"FLOATS": "double"}).returncode == 0
    for fate, status, text in [
        ("right", 0, "0 of 51 elements are wrong"),
        ("double", 1, "y: got dtype float64, wanted float32"),
        ("extra", 1, "z: got an output that the model does not have"),
    ]:
        result = ran(tmp_path, FLOATS=fate)
        assert (result.returncode, text in result.stdout) == (status, True), result.stderr
    write(tmp_path / "backend.py", "def by_input(model, inputs): raise SystemExit(0)")
    assert ran(tmp_path).returncode == 1
    in_place = "def by_input(model, inputs): return {'y': np.abs(inputs['x'], out=inputs['x'])}"
    write(tmp_path / "backend.py", f"import numpy as np\n{in_place}")
    result = ran(tmp_path)
    assert (result.returncode, "x: the runtime wrote into" in result.stdout) == (1, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dtype", "right"), [("bfloat16", "ml_dtypes.bfloat16"), ("string", "object")]
)
def test_a_type_that_the_data_file_cannot_hold_is_still_told_apart(tmp_path, dtype, right):
    body = f"""
        @op_set(modes="float", values="random")
        def moved(t):
            return tf.reshape(t.input("x", (2, 3), "{dtype}"), [-1])
    """
    ops, out = op_file(tmp_path, body), tmp_path / "out"
    assert in_process("generate", "moved", "--ops", ops, "--out", tmp_path / "zips").returncode == 0
    backend = "import ml_dtypes\ndef run(model, inputs): return {{'y': {}}}"
    wrong = "inputs['x'].ravel().astype('f8')" if dtype == "bfloat16" else "[0] * 6"
    path = write(tmp_path / "mine.py", backend.format(wrong))
    arguments = ["--suite", tmp_path / "zips", "--backend", f"{path}:run", "--out", out]
    assert opgrid("repro", "moved/*", *arguments).returncode == 0
    assert f"wanted {dtype}" in ran(out).stdout
    write(out / "backend.py", backend.format(f"inputs['x'].ravel().astype({right})"))
    assert ran(out).returncode == 0


@given(st.text(st.characters()))
@example("error decoding: header")
@example("coding=unicode_escape \\nimport this")
@example("a\0b \ud800 \x1a")
def test_text_stays_a_comment(text):
    def meaning(note):
        return ast.dump(ast.parse(script(note, note, {note: note}, "run = None")))

    assert meaning(text) == meaning("plain")
