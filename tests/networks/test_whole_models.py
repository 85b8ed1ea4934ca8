"""Faults that no layer shows alone, and the models that people ship today."""

import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from helpers import in_process, index, opgrid, run, write
from opgrid import Builder, Domain, judge, read_cases
from opgrid.flatmodel.writer import write_model
from opgrid.suite.modes import Mode

pytestmark = pytest.mark.slow

BACKENDS = """
    import opgrid
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    def running(spoils):
        def run(model, inputs):
            kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
            interpreter = Interpreter(model_content=model, experimental_op_resolver_type=kernels)
            operators = interpreter._get_ops_details()
            shown = {each["index"] for each in interpreter.get_output_details()}
            outputs = opgrid.wrap_interpreter(interpreter).invoke(inputs)
            return {n: y * 1.5 if spoils(operators, shown) else y for n, y in outputs.items()}
        return run

    def has_a_fused_pair(operators, shown):
        names = [op["op_name"] for op in operators]
        hidden = [op["outputs"][0] not in shown for op in operators]
        return ("MUL", "TANH", True) in zip(names, names[1:], hidden)

    bad_fusion = running(has_a_fused_pair)
    bad_with_many_layers = running(lambda operators, shown: len(operators) > 1)
"""


def saved(path, build):
    b = Builder(0, "", Mode.FLOAT)
    path.write_bytes(write_model(b._model(build(b))))
    return path


def dense(b, x, name, dtype="float32", to=None):
    weights = b.constant(name, (16, x.shape[-1]), dtype, Domain(-0.4, 0.4))
    return b.op("FULLY_CONNECTED", x, weights, None, to=to)


def network(b):
    x = dense(b, b.op("ABS", dense(b, b.input("x", (1, 16)), "w0")), "w1")
    x = b.op("TANH", b.op("MUL", x, b.constant("gain", (16,), domain=Domain(-1, 1))))
    return dense(b, b.op("NEG", dense(b, x, "w2")), "w3")


def extracted(tmp_path, build, *flags):
    made = in_process(
        "extract", saved(tmp_path / "m.tflite", build), "--out", tmp_path / "cut", *flags
    )
    assert made.returncode == 0, made.stderr
    return tmp_path / "cut"


def failing(ran):
    return {i.rpartition("/")[2] for i, outcome in ran.outcomes.items() if outcome != "pass"}


def test_a_back_end_that_ruins_only_the_whole_fails(tmp_path):
    backend = f"--backend={write(tmp_path / 'mine.py', BACKENDS)}:bad_with_many_layers"
    ran = run(tmp_path, extracted(tmp_path, network), backend)
    assert (ran.returncode, failing(ran)) == (1, {"layer=all", "layer=unchanged"})


def test_a_fusion_bug_shrinks_to_its_two_operators(tmp_path):
    backend = f"--backend={write(tmp_path / 'mine.py', BACKENDS)}:bad_fusion"
    ran = run(tmp_path, extracted(tmp_path, network), backend)
    assert failing(ran) == {"layer=unchanged"}
    (hint,) = (line.split() for line in ran.stdout.splitlines() if "opgrid shrink" in line)
    shrunk = opgrid(*hint[1:], "--out", tmp_path / "small")
    assert "These layers fail alike: 3 MUL, 4 TANH\n" in shrunk.stdout
    script = subprocess.run([sys.executable, tmp_path / "small/repro.py"], capture_output=True)
    assert b"16 of 16 elements are wrong" in script.stdout


def test_a_mask_meets_a_known_bug_and_raises_no_alarm(tmp_path):
    def masked(b):
        lowest = b.given("mask", [0, 0, -3.4e38, -3.4e38], "constant", "float32")
        return b.op(
            "SOFTMAX", b.op("ADD", b.op("ADD", b.input("x", (2, 4)), lowest), lowest), beta=1.0
        )

    ran = run(tmp_path, extracted(tmp_path, masked), "--backend=litert-builtin")
    assert ran.returncode == 0, ran.stdout
    assert ran.lines["m/float/random/layer=1,op=ADD"]["known_bug"] == "infinity-is-clamped"


def test_a_users_layer_that_passes_makes_no_shipped_rule_stale(tmp_path):
    cut = extracted(tmp_path, lambda b: b.op("LOGISTIC", b.input("x", (2, 4))))
    ran = run(tmp_path, cut, "--backend=litert-xnnpack", "--stale-rules-are-errors")
    assert ran.returncode == 0, ran.stdout


def test_a_composite_gets_a_case_and_a_loop_is_said_to_lack_one(tmp_path):
    def model(b):
        square = {
            "name": "odml.square",
            "decomposition_subgraph_index": lambda x: b.op("SQUARE", x),
        }
        x = b.op("STABLEHLO_COMPOSITE", b.input("x", (2, 4)), **square, composite_attributes={})
        branches = dict.fromkeys(
            ["then_subgraph_index", "else_subgraph_index"], lambda x: b.op("NEG", x)
        )
        return b.op("IF", b.given("yes", True, "constant", "bool"), x, to="float32", **branches)

    ran = run(tmp_path, extracted(tmp_path, model), "--backend=litert-builtin")
    assert ran.outcomes["m/float/random/layer=0,op=odml_square"] == "pass"
    assert "were not judged alone: 1 IF" in ran.stdout


def wide(b):
    """Its weights take 1.3 MB, so the cases share them."""
    x = b.input("x", (1, 400))
    for name in ("w0", "w1"):
        x = b.op("FULLY_CONNECTED", x, b.constant(name, (400, 400), domain=Domain(-0.1, 0.1)), None)
    return x


def test_a_large_models_weights_are_stored_once(tmp_path):
    cut = extracted(tmp_path, wide)
    with zipfile.ZipFile(cut / "m.zip") as archive:
        members = [
            each for each in archive.filelist if each.filename.endswith((".weights", ".rest"))
        ]
    assert 1 < sum(each.file_size for each in members) / (2 * 400 * 400 * 4) < 1.01
    ran = run(tmp_path, cut, "--backend=litert-builtin", "--report", tmp_path / "pages")
    assert list(ran.outcomes.values()) == ["pass"] * 4
    assert in_process("select", cut, "--budget", 4, "--out", tmp_path / "few").returncode == 0
    models = {case.id: case.model for case in read_cases(cut)}
    assert {case.id: case.model for case in read_cases(tmp_path / "few")}.items() <= models.items()


def test_other_weights_in_their_place_are_refused(tmp_path):
    with zipfile.ZipFile(extracted(tmp_path, wide) / "m.zip") as archive:
        archive.extractall(tmp_path / "suite")
    one, other = (tmp_path / "suite").glob("*.weights")
    one.write_bytes(other.read_bytes())
    ran = run(tmp_path, tmp_path / "suite", "--backend=litert-builtin")
    assert ran.returncode == 2
    assert "does not match its digest" in ran.stderr


def test_a_layer_with_a_saturated_bias_is_judged_in_its_other_channels(tmp_path):
    def model(b):
        x = b.input("x", (8, 4), b.quantized("int8", 0.01), Domain(-1, 1))
        w = b.given("w", [[90, -50, 20, 70]] * 2, "constant", b.quantized("int8", 0.01))
        bias = b.given("bias", [-(2**31), 100], "constant", b.quantized("int32", 1e-4))
        return b.op("FULLY_CONNECTED", x, w, bias, to=b.quantized("int8", 0.02))

    layer, *wholes = read_cases(extracted(tmp_path, model))
    assert len(wholes) == 2
    assert "the int32 sum can overflow" in layer.info.message
    right = [{"y0": each.outputs["y0"].value} for each in layer.invocations]
    assert judge(layer, right).outcome == "pass"
    spoiled = [{"y0": each["y0"] ^ np.int8([0, 8])} for each in right]
    assert judge(layer, spoiled).outcome == "mismatch"


def test_each_signature_is_extracted(tmp_path):
    def model(b):
        b.signature("decode", lambda: {"next": b.op("EXP", b.input("token", (1, 4)))})
        return b.op("ABS", b.input("prompt", (5, 4)))

    cut = extracted(tmp_path, model)
    assert "m/float/random/layer=0,op=ABS" in index(cut / "m.zip")
    assert "m_decode/float/random/layer=0,op=EXP" in index(cut / "m_decode.zip")


def test_node_data_gives_each_layer_by_its_tensor(tmp_path):
    cut = extracted(tmp_path, network)
    run(tmp_path, cut, "--backend=litert-xnnpack")
    flags = "--out", tmp_path / "pages", "--node-data", tmp_path / "nodes"
    assert in_process("report", cut, tmp_path / "results.jsonl", *flags).returncode == 0
    errors, shares = (
        json.loads((tmp_path / f"nodes/m.litert-xnnpack.{kind}.json").read_text())["results"]
        for kind in ("error", "delegation")
    )
    assert len(errors) == len(shares) == 8
    assert 0 <= errors["fully_connected:2"]["value"] <= 1
    assert shares["fully_connected:2"]["value"] == "whole"


def test_the_layer_and_the_scale_that_lose_the_accuracy_are_named(tmp_path):
    def chain(steps):
        def build(b):
            x = b.input(
                "x", (4, 16), b.quantized("int8", 0.01) if steps else "float32", Domain(-1, 1)
            )
            for step, name in zip(steps or [0] * 3, ("ABS", "ADD", "MUL"), strict=True):
                operands = [x] * (1 if name == "ABS" else 2)
                x = b.op(name, *operands, to=b.quantized("int8", step) if step else None)
            return x

        return build

    original = saved(tmp_path / "float.tflite", chain(None))
    good, bad = (
        in_process(
            "explain", saved(tmp_path / "q.tflite", chain([0.01, step, 0.04])), "--float", original
        ).stdout
        for step in (0.02, 1.0)
    )
    assert "Most is lost at layer 1 (ADD)" in bad
    assert "layer 1: the output of ADD has a step of 1 " in bad
    assert "do not suit" not in good
    cosines = [float(each.partition("a cosine of ")[2].split()[0]) for each in (good, bad)]
    assert np.isclose(cosines[0], 1, atol=1e-3) and cosines[1] < 0.97
