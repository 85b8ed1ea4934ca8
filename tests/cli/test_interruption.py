"""Ctrl-C, a kill and a full disk leave whole zips and nothing else."""

import os
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest
from forking import Forked

from helpers import ABS_EDGES, COMMAND, eventually, index, op_file, opgrid
from opgrid.report.pages import ZipReport
from opgrid.suite.zips.packing import Header
from opgrid.suite.zips.writer import write_zip

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

OPS = """
    import ctypes, os, pathlib

    @op_set()
    @grid(n=range(1, 17))  # fills a batch
    def first(t, n):
        return tf.abs(t.input("x", [n]))

    @op_set()
    def second(t):
        pathlib.Path(__file__).with_name("stuck").touch()
        ctypes.PyDLL(None).sleep(1000)  # holds the GIL, as a stuck converter may
"""


def living(session):
    def alive_in_session(stat):
        try:
            state, _, _, its_session = stat.read_text().rpartition(")")[2].split()[:4]
        except OSError:
            return False
        return state != "Z" and int(its_session) == session

    return [stat for stat in Path("/proc").glob("[0-9]*/stat") if alive_in_session(stat)]


@contextmanager
def pressing_ctrl_c(arguments, environment):
    """In a new Python, since Ctrl-C also reaches the helper processes that a fork would share."""
    process = subprocess.Popen(
        [*COMMAND, *arguments],
        env=environment,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    yield process
    os.killpg(process.pid, signal.SIGINT)
    assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 128 + signal.SIGINT


@contextmanager
def sending(how, arguments, environment):
    with Forked(*arguments, env=environment, preexec_fn=os.setsid) as process:
        yield process
        os.kill(process.pid, how)
        process.finish(timeout=60)
        eventually(lambda: not living(process.pid))  # its workers might still print
        result = process.finish()
    assert "Traceback" not in result.stderr
    assert result.returncode == (-how if how == signal.SIGKILL else 128 + how)


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run(tmp_path, how):
    out, temporary = tmp_path / "out", tmp_path / ("a long name " * 9)
    temporary.mkdir()
    arguments = ["--ops", op_file(tmp_path, OPS), "--out", out, "--jobs", "1"]
    environment = os.environ | {"TMPDIR": str(temporary)}
    start = pressing_ctrl_c if how == signal.SIGINT else partial(sending, how)
    with start(["generate", "first", "second", *arguments], environment) as process:
        eventually(lambda: (tmp_path / "stuck").exists() and list(out.glob(".second.zip*")))
    eventually(lambda: not living(process.pid))
    assert len(index(out / "first.zip")) == 48
    if how == signal.SIGKILL:
        assert opgrid("generate", "first", *arguments, env=environment).returncode == 0
    assert {path.name for path in out.iterdir()} - {
        "index.html",
        "cases.html",
        ".stamps",
        "sets",
        "operators",
    } == {"first.zip"}
    assert not list(temporary.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize(("only", "what"), [(ABS_EDGES, "{}/abs.zip"), ("*", "temporary files")])
def test_a_full_disk_keeps_the_earlier_zip(tmp_path, only, what):
    limit_file_size = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (7000, 7000))
    write_zip(tmp_path / "abs.zip", Header(2, "abs"), [], ZipReport)
    earlier = (tmp_path / "abs.zip").read_bytes()
    arguments = ["generate", "abs", "--only", only, "--out", tmp_path]
    result = opgrid(*arguments, preexec_fn=limit_file_size)
    assert result.returncode == 2
    assert f"cannot write {what.format(tmp_path)}" in result.stderr
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"abs.zip": earlier}
