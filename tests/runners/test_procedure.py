"""Repeats, times, compiling only, and picking cases by mode and operator."""

import pytest

import helpers as h
from helpers import ROOT, opgrid, run

pytestmark = pytest.mark.slow

PICKY = ROOT / "tests/data/picky.py"
BUILTIN = ["--backend", "litert-builtin"]


def test_a_wrapped_interpreter_is_a_whole_back_end(sample, tmp_path):
    wrapped = run(tmp_path, sample, "--backend", f"{PICKY}:Plain").outcomes
    assert wrapped == run(tmp_path, sample, *BUILTIN).outcomes


def test_repeats_start_state_anew(sample, tmp_path):
    result = run(tmp_path, sample, *BUILTIN, "--repeat", 4)
    assert result.returncode == 0, result.stdout
    assert result.outcomes[h.STATEFUL] == "pass"
    assert not any("unstable" in line for line in result.lines.values())
    assert all(result.lines[h.CONV][f"{step}_seconds"] > 0 for step in ("load", "invoke"))


def test_repeats_find_an_output_that_changes(sample, tmp_path):
    only = "--only", h.CONV, "--only", h.ABS
    result = run(tmp_path, sample, *only, "--backend", f"{PICKY}:Drifting", "--repeat", 3)
    assert result.outcomes == {h.ABS: "mismatch", h.CONV: "pass"}  # ABS allows no ULP
    assert result.lines[h.CONV]["unstable"] == ["y"]
    assert "--repeat 3" in result.lines[h.CONV]["repeat"]


def test_the_report_compares_speeds(sample, tmp_path):
    run(tmp_path, sample, *BUILTIN, "--backend", "litert-reference", "--report", tmp_path / "pages")
    assert "Speed" in (tmp_path / "pages/index.html").read_text()


def test_compiling_never_passes(sample, tmp_path):
    result = run(tmp_path, sample, "--backend", "litert-xnnpack", "--compile-only")
    assert (result.outcomes[h.CONV], result.outcomes[h.STRINGS]) == ("compiled", "refused")
    assert set(result.outcomes.values()) <= {"compiled", "partly", "refused"}
    assert run(tmp_path, sample, *BUILTIN, "--compile-only", "--repeat", 2).returncode == 2


@pytest.mark.parametrize(
    ("flags", "cases"),
    [
        (["--operator", "conv_2d"], {h.CONV, h.CONV_INT8}),
        (["--operator", "CONV_2D,DIV", "--mode", "float"], {h.CONV, h.DIV}),
        (["--mode", "int8_io"], {h.CONV_INT8}),
    ],
)
def test_modes_and_operators_pick_cases(sample, tmp_path, flags, cases):
    assert set(run(tmp_path, sample, *BUILTIN, *flags).outcomes) == cases
    assert opgrid("unpack", sample, *flags, "--out", tmp_path / "out").returncode == 0
    assert len(list((tmp_path / "out").iterdir())) == len(cases)


def test_an_unknown_operator_is_named(sample, tmp_path):
    result = run(tmp_path, sample, *BUILTIN, "--operator", "CONV2D")
    assert result.returncode == 2
    assert "CONV_2D" in result.stderr
