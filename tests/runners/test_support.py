"""Declared support, and what `opgrid support` infers."""

import re

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import helpers as h
from helpers import ROOT, opgrid, run, write
from opgrid.base.errors import InputError
from opgrid.runners.support.declaration import meets, read_support, support_text

PICKY = ROOT / "tests/data/picky.py"


@pytest.mark.slow
def test_cases_outside_are_not_sent(sample, tmp_path):
    text = "version: 1\nstatic_shapes: true\noperators:\n  abs: {types: float32, max_rank: 1}\n"
    file = write(tmp_path / "npu.yaml", text)
    result = run(tmp_path, sample, "--backend", "litert-builtin", "--support", file)
    assert {c for c in h.SAMPLE if result.outcomes[c] != "skipped"} == {h.ABS_EDGES, h.ABS_NAN}
    assert result.lines[h.ABS]["message"].endswith("ABS with rank 2")
    assert result.lines[h.RESIZED]["message"].endswith("ABS with a dynamic shape")
    assert result.lines[h.ABS_INT]["message"].endswith("ABS with the type int32")


@pytest.mark.slow
def test_a_refusal_inside_is_a_failure(planted, tmp_path):
    result = run(tmp_path, planted[0] / "zips", "--backend", f"{PICKY}:Boastful")
    assert result.returncode == 1
    for case, outcome in result.outcomes.items():
        inside = case.startswith("window/float")
        assert outcome == ("skipped" if not inside else "error" if "=2x1,k" in case else "pass")


@pytest.mark.slow
def test_inferred_support_is_the_back_ends_own(planted, tmp_path):
    arguments = planted[0] / "zips", "--backend", f"{PICKY}:Picky"
    first = run(tmp_path, *arguments).outcomes
    assert opgrid("support", tmp_path / "results.jsonl").returncode == 0
    file = tmp_path / "results.support.yaml"
    limits = {"max_rank": 4, "static_shapes": True, "except": [{"dilation_h_factor": 2}]}
    operators = yaml.safe_load(file.read_text())["operators"]
    assert operators == {"CONV_2D": [{"types": ["float32", "int8"], **limits}]}
    passed = list(first.values()).count("pass")
    limited = "rank up to 4; static shapes only; not with dilation_h_factor 2"
    refused = sum("dilation=2x1" in case_id and "/16x8/" not in case_id for case_id in first)
    row = f"| works | {passed} | 0 | 0 | {limited} | {refused} refused |"
    assert row in file.with_suffix(".md").read_text()
    second = run(tmp_path, *arguments, "--support", file).outcomes
    assert second == {c: "skipped" if o == "unsupported" else o for c, o in first.items()}


def tables_in(path):
    """The rows under each heading, as lists of cells."""
    sections = (each.splitlines() for each in path.read_text().split("\n## ")[1:])
    return {
        lines[0]: [line[2:-2].split(" | ") for line in lines if line.startswith("| ")][2:]
        for lines in sections
    }


@pytest.mark.slow
def test_each_row_of_the_table_is_what_the_results_say(tmp_path):
    pytest.importorskip("tflite_micro")
    opgrid("generate", "mean", "mul", "--only=*/float/*", "--only=*/16x8/random/*", cwd=tmp_path)
    micro = "zips", "--backend=tflite-micro"
    first = run(tmp_path, *micro, cwd=tmp_path).outcomes
    assert "The limits leave out" in opgrid("support", "results.jsonl", cwd=tmp_path).stdout
    # A run under the file shows which cases it really admits.
    second = run(tmp_path, *micro, "--support=results.support.yaml", cwd=tmp_path).outcomes
    inside = {case_id for case_id, outcome in second.items() if outcome != "skipped"}
    kernels = {
        case_id: {(k["name"], k["dtype"]) for k in line["operators"] if "QUANT" not in k["name"]}
        for name in ("mean", "mul")
        for case_id, line in h.index(tmp_path / f"zips/{name}.zip").items()
        if case_id in first and "operators" in line
    }

    def alone(name, types):
        return {c for c, own in kernels.items() if own <= {(name, t) for t in types.split(", ")}}

    tables = tables_in(tmp_path / "results.support.md")
    rated = [row for row in tables["Supported"] if "larger models" not in row[2]]
    for name, types, status, *counts, _, beyond in rated:
        outcomes = [first[case_id] for case_id in alone(name, types) & inside]
        passed, refused = outcomes.count("pass"), outcomes.count("unsupported")
        assert list(map(int, counts)) == [passed, len(outcomes) - passed - refused, refused]
        assert (status == "works") == (passed == len(outcomes) > 0)
        outside = [first[case_id] for case_id in alone(name, types) - inside]
        assert ("failed" in beyond) == bool({"mismatch", "error", "crash"} & set(outside))
    for name, types, why in tables["Not supported"]:
        outcomes = {first[case_id] for case_id in alone(name, types)}
        assert "pass" not in outcomes
        assert "failed" in why or "larger models" in why or outcomes == {"unsupported"}
    assert len(rated) > 3 and tables["Not supported"] and "Not tested" in tables
    assert not [c for c in inside if re.match(r"mean/.*shape=\\w*none|mul/float/.*=int16", c)]
    assert any("only with quantized tensors" in row[6] for row in rated)


@pytest.mark.slow
def test_the_table_of_an_unfinished_run_says_so(planted, tmp_path):
    lines = (planted[0] / "results.jsonl").read_text().splitlines(keepends=True)
    (tmp_path / "cut.jsonl").write_text("".join(lines[:100]))
    made = opgrid("support", tmp_path / "cut.jsonl", cwd=planted[0])
    for text in (made.stdout, (tmp_path / "cut.support.md").read_text()):
        assert "Unfinished: the run stopped after 100 of" in text


@pytest.mark.slow
def test_support_needs_one_back_end_and_its_suite(planted, sample):
    results = planted[0] / "results.jsonl"
    assert "choose one with --backend" in opgrid("support", results).stderr
    one = results, "--backend", "planted:deep"
    assert "--suite" in opgrid("support", *one, cwd="/").stderr
    assert opgrid("support", *one, "--suite", sample).returncode == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version: 2\noperators: [ABS]", "version"),
        ("version: 1\noperators: [CONV2D]", "CONV_2D"),
        ("version: 1\ntypes: [float]", "float32"),
        ("version: 1\noperators:\n  ABS: {except: {strid_h: 2}}", "stride_h"),
        ("version: 1\nexcept: {rank: '> many'}", "needs a number"),
        ("version: 1\nmax_ranks: 4", "max_ranks"),
        ("- ABS", "line 1"),
    ],
)
def test_a_wrong_file_names_its_fault(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_support(write(tmp_path / "npu.yaml", text))


def test_a_file_survives_being_written_again(tmp_path):
    text = "version: 1\noperators:\n  Mfcc:\n  add: [{max_rank: 0, except: {version: '> 2'}}]"
    support = read_support(write(tmp_path / "a.yaml", text))
    assert list(support.operators) == ["Mfcc", "ADD"]
    assert read_support(write(tmp_path / "b.yaml", support_text(support))) == support


@given(st.integers(-9, 9), st.integers(-9, 9))
def test_exactly_one_relation_holds(value, limit):
    held = [meets({"rank": value}, {"rank": test}) for test in (limit, f"> {limit}", f"<{limit}")]
    assert held == [value == limit, value > limit, value < limit]
    assert meets({"rank": value}, {"rank": f"!= {limit}"}) == (value != limit)
