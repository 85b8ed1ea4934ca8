"""A cause names its fault if, and only if, a mutant behaves as the back end does."""

import re

import pytest

from helpers import ROOT, in_process, opgrid, run, write

MISTAKEN = ROOT / "tests/data/mistaken.py"
OPS = """
    from opgrid import grid, op_set

    @op_set(source="direct", modes="int8_io", values="random")
    @grid(activation=["NONE", "RELU", "RELU6"], strides=[(1, 1), (2, 3)], depth=[3, 16])
    def layer(b, activation, strides, depth):
        x = b.input("x", (1, 7, 11, depth), b.quantized("int8", 0.1, 9))
        w = b.constant("w", (3, 2, 2, depth), b.quantized("int8", [0.002, 0.001, 0.003]))
        bias = b.constant("bias", (3,), b.quantized("int32", [0.0002, 0.0001, 0.0003]))
        options = {"padding": "VALID", "fused_activation_function": activation}
        options["stride_h"], options["stride_w"] = strides
        return b.op("CONV_2D", x, w, bias, to=b.quantized("int8", 0.15, 4), **options)
"""


@pytest.fixture(scope="module")
def layers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("layers")
    ops = write(folder / "layers.py", OPS)
    made = in_process("generate", "layer", "--source=direct", "--ops", ops, "--out", folder / "z")
    assert made.returncode == 0, made.stdout + made.stderr
    return folder / "z"


def ran(tmp_path, layers, backend):
    result = run(tmp_path, layers, "--backend", f"{MISTAKEN}:{backend}", "--jobs", 1)
    return result, re.findall(r"^Cause \d+ of .*?: (CONV_2D.*)", result.stdout, re.MULTILINE)


def test_a_right_back_end_meets_no_mutant(tmp_path, layers):
    result, _ = ran(tmp_path, layers, "right")
    assert result.returncode == 0, result.stdout
    assert not any("as_if" in line for line in result.lines.values())


@pytest.mark.parametrize(
    ("backend", "fault"),
    [
        ("relu6_as_relu", "RELU6 were RELU"),
        ("no_activation", "the fused activation were ignored"),
        ("no_zero_point", "the zero point of operand 0 were 0"),
        ("one_stride", "stride_w were stride_h"),
        ("short_accumulator", "its accumulator had 16 bits"),
    ],
)
def test_a_mistake_is_named_by_the_run_and_by_a_later_report(tmp_path, layers, backend, fault):
    result, titles = ran(tmp_path, layers, backend)
    assert set(titles) == {f"CONV_2D on int8 behaves as if {fault}"}, result.stdout
    opgrid("report", layers, tmp_path / "results.jsonl", "--out", tmp_path / "pages")
    for page in ("index.html", "sets/layer.html"):
        assert f"<b>{titles[0]}</b>" in (tmp_path / "pages" / page).read_text()


@pytest.mark.parametrize("backend", ["offset", "noisy", "strided_relu6_as_relu"])
def test_no_fault_is_named_if_the_outputs_differ_or_a_pass_refutes_it(tmp_path, layers, backend):
    result, titles = ran(tmp_path, layers, backend)
    assert titles
    assert "behaves as if" not in result.stdout
    assert [] in [line.get("as_if") for line in result.lines.values()]
