"""The C runner and the checker for boards, compiled and run."""

import os
import re
import subprocess

import pytest
from c_builds import C99, LITERT, build_runner
from hypothesis import given
from hypothesis import strategies as st

import helpers as h
from helpers import ROOT, compiled, op_file, opgrid, run
from opgrid.runners.remote import c_source

pytestmark = pytest.mark.slow

FLOATS = [h.ABS, h.ABS_EDGES, h.ABS_NAN, h.RESIZED]


@pytest.fixture(scope="module")
def runner(made_once):
    return made_once(build_runner) / "runner"


@pytest.fixture(scope="module")
def board(made_once, sample):
    def build_board(out):
        assert opgrid("unpack", sample / "abs.zip", "--format", "c", "--out", out).returncode == 0
        checker(out, ROOT / "tests/data/abs_board.c", "-lm")

    return made_once(build_board)


def checker(folder, *runtime):
    sources = folder / "check.c", folder / "cases.c"
    return compiled(folder / "main.c", folder / "check", *sources, f"-I{folder}", *C99, *runtime)


def printed(board, *arguments, fault=""):
    command, environment = [board / "check", *arguments], os.environ | {"FAULT": fault}
    return subprocess.run(command, capture_output=True, text=True, env=environment).stdout


def judged(tmp_path, suite, log, *flags):
    (tmp_path / "board.log").write_text(log)
    return run(tmp_path, suite, "--outputs", tmp_path / "board.log", *flags)


def failed_on_board(log):
    return set(re.findall(r"^opgrid end \d+ fail (.*)", log, re.MULTILINE))


def test_the_runner_serves_litert(sample, runner, tmp_path):
    result = run(tmp_path, sample, "--command", runner)
    assert result.returncode == 0, result.stdout
    plain = [*FLOATS, h.ABS_INT, h.CONV, h.CONV_INT8, h.DIV, h.TOPK, h.STATEFUL]
    assert {result.outcomes[case] for case in plain} == {"pass"}
    assert result.outcomes[h.STRINGS] == "unsupported"
    line = result.lines[h.CONV]
    assert line["backend"] == "litert-c"
    assert 0 < line["invoke_seconds"] + line["load_seconds"] < line["seconds"]


@pytest.mark.parametrize(
    ("option", "outcome"), [("", "pass"), ("fault=wrong", "mismatch"), ("fault=abort", "crash")]
)
def test_the_runner_loads_a_delegate(sample, runner, tmp_path, option, outcome):
    command = f"{runner} {runner.parent}/abs.so {option}"
    result = run(tmp_path, sample, "--only", h.ABS, "--only", h.CONV, "--command", command)
    assert result.outcomes == {h.ABS: outcome, h.CONV: "not_delegated"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("none.so", "cannot load the delegate"), ("./abs.so a=b", "unknown option")],
)
def test_a_delegate_that_cannot_start_is_refused(sample, runner, tmp_path, arguments, message):
    result = run(tmp_path, sample, "--command", f"cd {runner.parent} && ./runner {arguments}")
    assert result.returncode == 2
    assert message in result.stderr


def test_the_checker_and_the_host_agree_on_litert(sample, tmp_path):
    out = tmp_path / "board"
    assert opgrid("unpack", sample, "--format", "c", "--out", out).returncode == 0
    checker(out, out / "litert.c", *LITERT)
    log = printed(out)
    outcomes = judged(tmp_path, sample, log).outcomes
    assert failed_on_board(log) == {case for case in outcomes if outcomes[case] == "mismatch"}
    assert {outcomes[case] for case in [h.RESIZED, h.CONV_INT8, h.TOPK, h.STATEFUL]} == {"pass"}
    assert f"opgrid done {list(outcomes.values()).count('pass')} pass" in log


@pytest.mark.parametrize(
    ("fault", "wrong"),
    [("", []), ("one_ulp", [h.ABS]), ("no_nan", [h.ABS_NAN]), ("flat", [h.ABS, h.RESIZED])],
)
def test_a_board_finds_its_own_faults(sample, board, tmp_path, fault, wrong):
    log = printed(board, fault=fault)
    outcomes = judged(tmp_path, sample / "abs.zip", log).outcomes
    assert outcomes[h.ABS_INT] == "unsupported"
    assert failed_on_board(log) == {case for case in outcomes if outcomes[case] == "mismatch"}
    assert failed_on_board(log) >= set(wrong)
    assert bool(failed_on_board(log)) == bool(wrong)


def test_a_terminal_may_add_times_and_other_lines(sample, board, tmp_path):
    lines = printed(board).splitlines()
    log = "boot\r\n" + "".join(f"[12:00:01] {line} \r\nwatchdog: fed\r\n" for line in lines)
    outcomes = judged(tmp_path, sample / "abs.zip", log).outcomes
    assert {outcomes[case] for case in FLOATS} == {"pass"}


def test_a_damaged_line_is_no_verdict(sample, board, tmp_path):
    log = re.sub("opgrid data .", "opgrid data ", printed(board), count=1)
    lines = judged(tmp_path, sample / "abs.zip", log).lines.values()
    (error,) = (line for line in lines if line["outcome"] in ("error", "mismatch"))
    assert "damaged" in error["message"]


def test_a_board_that_stops_is_a_crash_and_can_go_on(sample, board, tmp_path):
    log = printed(board, fault="hang_up")
    lines = judged(tmp_path, sample / "abs.zip", log).lines
    (crash,) = (line for line in lines.values() if line["outcome"] == "crash")
    assert any("does not hold this case" in line.get("message", "") for line in lines.values())
    log += printed(board, crash["message"].split()[-1])
    outcomes = judged(tmp_path, sample / "abs.zip", log).outcomes
    assert [case for case in FLOATS if outcomes[case] != "pass"] == [crash["id"]]


@pytest.mark.parametrize(
    ("log", "message"), [("hello\n", "holds no line"), (f"opgrid 2 case 0 {'a' * 16}\n", "2")]
)
def test_other_logs_are_refused(sample, tmp_path, log, message):
    result = judged(tmp_path, sample, log)
    assert result.returncode == 2
    assert message in result.stderr


def test_every_kind_of_element_is_checked_on_the_board(tmp_path):
    ops = op_file(
        tmp_path,
        """
        @op_set(modes=["float"], values=["edges", "nonfinite"])
        @grid(dtype=["float16", "float64", "int64", "uint8", "bool", "complex64", "string"])
        def moved(t, dtype):
            return tf.reshape(t.input("x", (2, 9), dtype), [-1])
        """,
    )
    suite, out = tmp_path / "zips", tmp_path / "board"
    assert opgrid("generate", "moved", "--ops", ops, "--out", suite).returncode == 0
    assert opgrid("unpack", suite, "--format", "c", "--out", out).returncode == 0
    source = (ROOT / "tests/data/abs_board.c").read_text()
    copying = """enum opgrid_status opgrid_invoke(const struct opgrid_tensor *in, int count) {
      result = *in, result.rank = count, result.shape[0] = 18;
      result.data = memcpy(values, in->data, in->size);
      for (size_t i = 0; has_fault("wrong") && i < in->size; i++) ((char *)values)[i] ^= 1;
      return OPGRID_OK;
    }
    """
    start, end = (source.index(f"enum opgrid_status opgrid_{f}") for f in ("invoke", "output"))
    (out / "copy.c").write_text(source[:start] + copying + source[end:])
    checker(out, out / "copy.c")
    outcomes = judged(tmp_path, suite, printed(out)).outcomes
    assert set(outcomes.values()) == {"pass"}
    assert not failed_on_board(printed(out))
    assert failed_on_board(printed(out, fault="wrong")) == set(outcomes)


@given(st.text())
def test_text_stays_text_in_c(text):
    literal = c_source._string(text)
    assert re.fullmatch(r'"([\w .,=:/-]|\\[0-3][0-7]{2})*"', literal, re.ASCII)
    assert literal[1:-1].encode().decode("unicode_escape").encode("latin-1") == text.encode()
