import os
import re
import subprocess
import sys

import pytest

import helpers as h
from helpers import ROOT, write

BY_INPUT = f"--opgrid-backend={ROOT / 'tests/data/faulty.py'}:by_input"
USERS_FILE = """
    def test_conformance(opgrid_case, opgrid_check):
        opgrid_check(opgrid_case)
"""


def session(tmp_path, *arguments, file=USERS_FILE, floats="right"):
    """A user's pytest run, in which TensorFlow cannot be imported."""
    write(tmp_path / "test_mine.py", file)
    write(tmp_path / "tensorflow.py", "raise SystemError('TensorFlow was imported')")
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-v",
        "-rsx",
        "-pno:hypothesispytest",
        *map(str, arguments),
    ]
    environment = os.environ | {"FLOATS": floats, "COLUMNS": "300"}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    last = "".join(result.stdout.splitlines()[-1:])
    result.counts = {word: int(number) for number, word in re.findall(r"(\d+) ([a-z]+)\b", last)}
    return result


@pytest.mark.slow
@pytest.mark.parametrize("extra", [[], ["-n", "2"]])
def test_every_case_is_a_test(sample, tmp_path, extra):
    result = session(
        tmp_path, "--opgrid-suite", sample, "--opgrid-backend", "litert-builtin", *extra
    )
    assert (result.counts, result.returncode) == ({"passed": 11, "xfailed": 1}, 0)
    assert f"test_conformance[{h.CONV}]" in result.stdout
    assert "logarithm-of-a-clamped-infinity" in result.stdout


@pytest.mark.slow
def test_selection(sample, tmp_path):
    result = session(
        tmp_path, "--opgrid-suite", sample, BY_INPUT, "--opgrid-only=abs/*", "-k", "random"
    )
    assert result.counts == {"passed": 3, "deselected": 2}


@pytest.mark.slow
def test_a_crash_does_not_end_pytest(sample, tmp_path):
    result = session(tmp_path, "--opgrid-suite", sample / "abs.zip", BY_INPUT, floats="abort")
    assert result.counts == {"failed": 4, "passed": 1}
    assert "killed by SIGABRT" in result.stdout


@pytest.mark.slow
def test_unsupported_cases_skip_with_the_reason(sample, tmp_path):
    result = session(tmp_path, "--opgrid-suite", sample / "abs.zip", BY_INPUT, floats="refuse")
    assert (result.counts, result.returncode) == ({"skipped": 4, "passed": 1}, 0)
    assert "unsupported: no reason was given" in result.stdout


@pytest.mark.slow
@pytest.mark.parametrize("extra", [[], ["-n", "2"]])
def test_a_session_that_judged_nothing_fails(sample, tmp_path, extra):
    arguments = ["--opgrid-suite", sample, "--opgrid-only", h.ABS, BY_INPUT, *extra]
    result = session(tmp_path, *arguments, floats="refuse")
    assert (result.returncode, "nothing was judged" in result.stdout) == (1, True)


def test_users_can_run_the_case_themselves(sample, tmp_path):
    file = """
        import pytest

        @pytest.mark.parametrize("function", [abs, lambda x: x])
        def test_mine(opgrid_case, opgrid_check, function):
            assert opgrid_case.model[4:8] == b"TFL3"
            outputs = [{"y": function(each.inputs["x"])} for each in opgrid_case.invocations]
            opgrid_check(opgrid_case, outputs)
    """
    result = session(tmp_path, "--opgrid-suite", sample, "--opgrid-only", h.RESIZED, file=file)
    assert result.counts == {"passed": 1, "failed": 1}


def test_a_bad_suite_is_a_usage_error(tmp_path):
    result = session(tmp_path, "--opgrid-suite=absent.zip", "--opgrid-backend=litert-builtin")
    assert result.returncode == pytest.ExitCode.USAGE_ERROR
    assert "cannot read absent.zip" in result.stderr


def test_other_projects_pay_nothing(tmp_path):
    file = """
        import sys

        def test_modules():
            ours = {m for m in sys.modules if m.startswith(("opgrid", "ai_edge", "pebble"))}
            assert ours == {"opgrid", "opgrid.runners", "opgrid.runners.pytest_plugin"}
    """
    assert session(tmp_path, file=file).counts == {"passed": 1}
