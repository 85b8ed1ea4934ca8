import json
import subprocess
import sys

import pytest

from helpers import in_process, index, op_file, opgrid, run, write

# The reference kernels, but wrong wherever a transpose feeds an addition.
BACKEND = """
    from ai_edge_litert import interpreter as lite
    from opgrid.flatmodel.model import read_model

    def run(model, inputs):
        kernels = lite.OpResolverType.BUILTIN_REF
        interpreter = lite.Interpreter(model_content=model, experimental_op_resolver_type=kernels)
        outputs = interpreter.get_signature_runner()(**inputs)
        operators = read_model(model).main.operators
        moved = {op.outputs[0] for op in operators if op.name in ("TRANSPOSE", "RESHAPE")}
        if any(op.name == "ADD" and moved & set(op.inputs) for op in operators):
            return {name: value + (value.dtype.kind == "f") for name, value in outputs.items()}
        return outputs
"""
RECIPROCAL = "input.4x3.positive+add.t0.one-last+transpose.t1.swap+reciprocal.t2+tanh.t3"


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def script(path):
    return subprocess.run([sys.executable, path], capture_output=True, text=True)


@pytest.mark.slow
def test_a_hunt_finds_a_fault_between_two_operators_and_resumes(tmp_path):
    write(tmp_path / "mine.py", BACKEND)
    hunt = ["hunt", "graphs_direct", "--backend", "mine.py:run", "--mode", "float", "--seed", 2]
    result = opgrid(*hunt, "--trials", 150, cwd=tmp_path)
    out = tmp_path / "hunt"
    findings = [each for each in lines(out / "findings.jsonl") if each["blame"] == "backend"]
    assert (result.returncode, findings[0]["id"] in result.stdout) == (1, True), result.stderr
    for finding in findings:
        assert "ADD" in finding["builtins"]
        assert len(finding["operators"]) <= 2
    assert not (tmp_path / ".hypothesis").exists()
    assert findings[0]["id"] in (out / "index.html").read_text()
    assert "elements are wrong" in (failed := script(out / findings[0]["script"])).stdout
    assert failed.returncode == 1

    pasted = ["--ops", out / findings[0]["op_set"], "--source", "direct", "--out", "pasted"]
    name = "_".join(["found", *findings[0]["operators"]])
    assert opgrid("generate", name, *pasted, cwd=tmp_path).returncode == 0
    again = run(tmp_path, "pasted", "--backend", "mine.py:run", cwd=tmp_path)
    assert set(again.outcomes.values()) == {"mismatch"}

    assert opgrid(*hunt, "--trials", 160, cwd=tmp_path).returncode == 1
    keys = [trial["key"] for trial in lines(out / "trials.jsonl")]
    assert len(keys) == len(set(keys)) == 160
    assert findings[0]["operators"] in [each["operators"] for each in lines(out / "findings.jsonl")]


@pytest.mark.slow
def test_without_a_back_end_a_hunt_blames_the_converter(tmp_path):
    """An earlier hunt's finding is tried first, so one trial is enough."""
    case_id = f"graphs/float/random/graph={RECIPROCAL}"
    details = {"shrunk": case_id, "shrunk_point": {"graph": RECIPROCAL}}
    trial = {"format": 2, "number": 1, "key": case_id, "point": {"graph": RECIPROCAL}}
    trial |= {"outcome": "disputed", "details": details, "study": {"kind": "hunt"}}
    write(tmp_path / "earlier.jsonl", json.dumps(trial) + "\n")
    result = opgrid("hunt", "graphs", "--history", "earlier.jsonl", "--trials", 1, cwd=tmp_path)
    (finding,) = lines(tmp_path / "hunt/findings.jsonl")
    assert result.returncode == 0, result.stderr  # the bug has a rule
    assert (finding["blame"], finding["operators"]) == ("converter", ["transpose", "reciprocal"])
    assert finding["known_bug"] == "transpose-swaps-the-operands"
    assert "input.1x1.positive+" in finding["id"]
    assert "v2 = tf.math.reciprocal(v1)" in (tmp_path / "hunt" / finding["op_set"]).read_text()
    assert in_process("repro", finding["id"], "--out", tmp_path / "again").returncode == 0


@pytest.mark.slow
def test_shrinking_keeps_the_one_element_that_matters(tmp_path):
    op_file(
        tmp_path,
        """
        @op_set(values="random", source="direct")
        @grid(size=[50], where=lambda size: size == 50)
        def toy(b, size):
            return b.op("ABS", b.input("x", (size,)))
        """,
    )
    write(tmp_path / "mine.py", "def run(m, f): return {'y': abs(f['x']) * (f['x'] < 3.2)}")
    arguments = ["--ops", "my_ops.py", "--backend", "mine.py:run"]
    result = opgrid("shrink", "toy/float/random/size=50", *arguments, cwd=tmp_path)
    (case_id,) = index(tmp_path / "shrunk/findings.zip")
    params = dict(pair.split("=") for pair in case_id.rpartition("/")[2].split(","))
    assert params["size"] == "50"
    assert int(params.get("kept_to", 50)) - int(params.get("kept_from", 0)) == 1
    assert int(params["kept_bits"]) <= 3
    assert "1 of 50 (2.0%) elements wrong" in result.stdout


def test_wrong_usage(tmp_path):
    result = opgrid("hunt", "graphs", "abs", "--backend", "litert-builtin", cwd=tmp_path)
    assert (result.returncode, "a hunt of their own" in result.stderr) == (2, True)


@pytest.mark.slow
def test_an_id_that_is_no_graph_says_why(tmp_path):
    result = opgrid("shrink", "graphs_direct/float/random/graph=input.2.real+log.t0", cwd=tmp_path)
    assert (result.returncode, "operands in its domain" in result.stderr) == (2, True)
