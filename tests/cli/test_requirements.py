"""`opgrid coverage --requirements`, and what `opgrid select` makes of the witnesses."""

import re

import pytest

from helpers import in_process, index

TOTALS = r"(\d+) requirements of \d+ kernels?: (\d+) witnessed, (\d+) with a reason.*, (\d+) hole"
UPPER_LIMIT = "clamps at the upper limit of RELU6"


def covered(suite, *arguments):
    return in_process("coverage", suite, "--requirements", *arguments)


def totals(result):
    return tuple(map(int, re.search(TOTALS, result.stdout).groups()))


def test_a_users_suite_has_holes_and_lacks_kernels(own_sums):
    result = covered(own_sums, "--only", "*dtype=float32*")
    total, witnessed, reasons, holes = totals(result)
    assert result.returncode == 1
    assert 0 < holes == total - witnessed - reasons < total
    assert re.search(rf"\nADD +1 +{total} +{witnessed} +\S+ +{holes}\n", result.stdout)
    assert "ADD of float32, float32 clamps at the lower limit of RELU_N1_TO_1." in result.stdout
    assert UPPER_LIMIT not in result.stdout
    assert re.search(r"builtins: ABS, ADD_N, .* more\n  types: ADD \S*qint8", result.stdout)


def test_a_requirement_becomes_a_hole_without_its_witness(own_sums):
    listed = covered(own_sums, "--operator", "ADD").stdout
    assert re.search(rf"It {UPPER_LIMIT}\.  sums/\S*activation=RELU6", listed)
    listed = covered(own_sums, "--operator", "ADD", "--only", "*activation=NONE*").stdout
    assert f"It {UPPER_LIMIT}.  HOLE" in listed


def test_stated_reasons_close_the_holes(own_sums, monkeypatch):
    from opgrid.search.requirements import coverage
    from opgrid.suite.ledger import LedgerLine

    kernel = "ADD of float32, float32"
    lines = [LedgerLine("ADD", kernel, "adds", witness="sums/x")] * 3
    lines.append(LedgerLine("ADD", kernel, "rounds", reason="the sum is exact"))
    monkeypatch.setattr(coverage, "ledger_of", lambda *_: lines)
    result = covered(own_sums, "--operator", "ADD")
    assert result.returncode == 0
    assert "It rounds.  No witness: the sum is exact" in result.stdout
    assert re.search(r"3 witnessed, 1 with a reason \(25(\.0)?%\), 0 holes", result.stdout)


def test_a_suite_with_nothing_to_judge_fails(own_sums):
    result = covered(own_sums, "--only", "*/nonfinite/*")
    assert result.returncode == 1
    assert "no kernel can be judged" in result.stdout


@pytest.mark.parametrize("flag", ["--report", "--jobs"])
def test_its_options_need_the_flag(own_sums, tmp_path, flag):
    result = in_process("coverage", own_sums, flag, 1, cwd=tmp_path)
    assert result.returncode == 2
    assert f"{flag} needs --requirements" in result.stderr


def test_select_keeps_the_witnesses_first_and_the_main_types_before_others(own_sums, tmp_path):
    listed = covered(own_sums, "--operator", "ADD").stdout
    witnesses = re.findall(r"\.  (sums/\S+)", listed)
    in_floats = [each for each in witnesses if "float32" in each]
    assert set(in_floats) < set(witnesses)
    for wanted, others in ((in_floats, 0), (witnesses, len(witnesses) - len(in_floats))):
        result = in_process("select", own_sums, "--budget", len(set(wanted)), "--out", tmp_path)
        assert index(tmp_path / "sums.zip").keys() == set(wanted)
        main = len(in_floats)
        assert re.search(rf" {main} of +{main} requirements in the main types", result.stdout)
        assert re.search(rf" {others} of +\d+ requirements in other types", result.stdout)
    assert totals(covered(tmp_path))[1] == len(witnesses)
