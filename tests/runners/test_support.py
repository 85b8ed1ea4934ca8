"""Declared support, and what `opgrid support` infers."""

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
    row = f"| rank up to 4; static shapes; not with dilation_h_factor = 2 | {passed} | 0 |"
    assert row in file.with_suffix(".md").read_text()
    second = run(tmp_path, *arguments, "--support", file).outcomes
    assert second == {c: "skipped" if o == "unsupported" else o for c, o in first.items()}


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
