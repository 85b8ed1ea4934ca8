import os
import re
import subprocess
import sys

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from one_operator import absolute

from helpers import ROOT, STATEFUL, in_process, write
from opgrid.flatmodel.codec import pack_model, unpack_model

OLD_SUITE = ROOT / "tests/released/8714127/selection"
BACKENDS = """
    import os

    from ai_edge_litert import interpreter

    from opgrid.flatmodel.codec import pack_model, unpack_model
    from opgrid.runners.backends.litert_private import InterpreterSession

    def right(model, inputs):
        return InterpreterSession.load(interpreter, model, "BUILTIN_REF").invoke(inputs)

    def second_is_cos(model, inputs):
        root = unpack_model(model)
        root.operatorCodes[1].builtinCode = root.operatorCodes[1].deprecatedBuiltinCode = 108
        return right(pack_model(root), inputs)

    def fuses(model, inputs):
        outputs = right(model, inputs)
        return {"y": outputs["y"] + 1} if len(outputs) == 1 else outputs

    def hides_its_wrong_second(model, inputs):
        return {"y": second_is_cos(model, inputs)["y"]}

    def widens(model, inputs):
        return {name: value.astype("float64") for name, value in right(model, inputs).items()}

    def crashes(model, inputs):
        os._exit(3)
"""


def chain(folder, *builtins):
    """Write `model.tflite`, in which each operator reads the one before."""
    root = unpack_model(absolute((1, 4)))
    graph, last = root.subgraphs[0], len(builtins)
    graph.tensors = [schema.TensorT(shape=[1, 4], name=f"t{i}") for i in range(last + 1)]
    graph.operators = [schema.OperatorT(i, [i], [i + 1]) for i in range(last)]
    graph.outputs, root.signatureDefs[0].outputs[0].tensorIndex = [last], last
    numbers = (getattr(schema.BuiltinOperator, name, 32) for name in builtins)
    root.operatorCodes = [
        schema.OperatorCodeT(number, name if number == 32 else None, 1, number)
        for number, name in zip(numbers, builtins, strict=True)
    ]
    (folder / "model.tflite").write_bytes(pack_model(root))


@pytest.fixture
def explain(tmp_path):
    chain(tmp_path, "ABS", "SIN", "NEG")
    write(tmp_path / "mine.py", BACKENDS)
    return lambda *words: in_process("explain", *words, cwd=tmp_path)


def mine(folder, name):
    return f"--backend={folder / 'mine.py'}:{name}"


def test_a_right_back_end_stays_within_every_interval(explain, tmp_path):
    np.savez(tmp_path / "data.npz", x=np.full((1, 4), -2, np.float32))
    shown = explain("model.tflite", "--data", "data.npz")
    assert shown.returncode == 0, shown.stdout + shown.stderr
    assert "on litert-reference, fed your data" in shown.stdout
    assert re.search(r"0 +ABS +float32 +1x4 +\[0,0\] +2.0 +2.0 +2.0\.\.2.0\n", shown.stdout)
    assert "No operator leaves its interval (3 of 3 operators judged)" in shown.stdout


def test_only_the_wrong_operator_is_marked(explain, tmp_path):
    shown = explain("model.tflite", mine(tmp_path, "second_is_cos"))
    assert shown.returncode == 1
    assert re.findall(r"(\d) +(\w+) .*<- (\w+)", shown.stdout) == [("1", "SIN", "FIRST")]
    assert "fusion" not in shown.stdout


def test_operators_that_were_not_observed_stay_suspects(explain, tmp_path):
    shown = explain("model.tflite", mine(tmp_path, "hides_its_wrong_second"))
    assert "The fault may also lie in 0 (ABS), 1 (SIN), whose values were not" in shown.stdout


def test_a_wrong_dtype_is_called_that(explain, tmp_path):
    shown = explain("model.tflite", mine(tmp_path, "widens"))
    assert "Operator 0 (ABS) is the first to give a wrong dtype" in shown.stdout
    assert "leave" not in shown.stdout


def test_a_fault_that_goes_when_operators_are_kept_apart_is_a_fusion(explain, tmp_path):
    shown = explain("model.tflite", mine(tmp_path, "fuses"))
    assert shown.returncode == 1
    assert "a fusion of operators is at fault" in shown.stdout and "<-" not in shown.stdout


def test_a_crash_is_a_message_beside_the_intervals(explain, tmp_path):
    shown = explain("model.tflite", mine(tmp_path, "crashes"))
    assert shown.returncode == 1
    assert "fails on the unchanged model:\n  crash" in shown.stdout
    assert shown.stdout.count("not observed") == 3


def test_a_model_without_a_meaning_is_said_to_have_none(explain, tmp_path):
    chain(tmp_path, "ABS", "Mine")
    np.savez(tmp_path / "data.npz", x=np.ones((1, 4), np.float32))
    shown = explain("model.tflite", "--data=data.npz")
    assert shown.returncode == 1
    assert "litert-reference declines the unchanged model" in shown.stdout
    assert "no known meaning at 1 operator:\n  1: Mine is a custom operator" in shown.stdout


def test_elements_that_accept_any_value_are_pointed_out(explain, tmp_path):
    chain(tmp_path, "EXP", "NEG")
    np.savez(tmp_path / "data.npz", x=np.array([[0, 1, 2, 20]], np.float32))
    shown = explain("model.tflite", "--data=data.npz", "--profile=fp16")
    assert shown.returncode == 0, shown.stdout
    assert "25% unchecked" in shown.stdout and "Some elements are unchecked" in shown.stdout


def test_state_is_followed_through_a_case(explain, tmp_path):
    in_process("generate", "variable", "--only", STATEFUL, "--out", tmp_path / "zips", "-j1")
    # The evaluator goes on with more bits than it shows, which is no fault.
    for backend in ("litert-reference", "opgrid-semantics"):
        shown = explain(STATEFUL, "--backend", backend)
        assert shown.returncode == 0, shown.stdout
        assert "The outputs of the unchanged model are accepted" in shown.stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["abs/float/random/shape=1"], "zips"),
        (["abs/float/random/shape=1", "--suite", OLD_SUITE], "--suite names another place"),
        (["mean/float/random/axis=9", "--suite", OLD_SUITE], "did you mean mean/"),
        (["abs.zip"], "is a suite"),
        (["model.tflite", "--data=mine.py"], "starts like neither"),
        (["mean/float/random/*", "--suite", OLD_SUITE], "name one"),
        (["abs/float/random/shape=1", "--data=data.npz"], "its own model and inputs; drop --data"),
        (["model.tflite", "--suite", OLD_SUITE], "needs a case id"),
        (["absent.tflite"], "cannot read"),
        (["model.tflite", "--profile=exact"], "use strict or fp16"),
        (["model.tflite", "--backend=nobody"], "unknown back end"),
    ],
)
def test_wrong_usage_is_refused(explain, words, message):
    shown = explain(*words)
    assert shown.returncode == 2 and message in shown.stderr, shown.stderr


def test_it_needs_no_tensorflow(tmp_path):
    chain(tmp_path, "ABS", "NEG")
    write(tmp_path / "tensorflow.py", "raise SystemExit('TensorFlow was imported')")
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, "-m", "opgrid", "explain", tmp_path / "model.tflite"]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | {"PYTHONPATH": path})
