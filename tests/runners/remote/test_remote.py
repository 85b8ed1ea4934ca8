"""Runtimes in other processes, and outputs that were computed offline."""

import io
import json
import os
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import helpers as h
from helpers import ROOT, eventually, opgrid, run
from opgrid.runners.remote.protocol import ProtocolError, Wire

AGENT = f"{shlex.quote(sys.executable)} -m opgrid.runners.agent --backend"
BY_INPUT = f"{AGENT} {shlex.quote(str(ROOT / 'tests/data/faulty.py'))}:by_input"
TWO = ["--only", h.ABS, "--only", h.ABS_INT]


@given(
    st.text(min_size=1, max_size=9).filter(lambda t: "\0" not in t),
    arrays("i2", array_shapes(min_dims=0, min_side=0)),
)
def test_tensors_cross_the_wire(name, array):
    stream = io.BytesIO()
    Wire(stream, stream).send_tensors({name: array})
    stream.seek(0)
    np.testing.assert_array_equal(
        Wire(stream, stream).receive_tensors("1")[name], array, strict=True
    )


@given(st.lists(st.sampled_from(["tensor", "y", "int8", "string", "0", "1", "-1", "9" * 12, "\n"])))
def test_noise_on_the_wire_is_an_error_of_the_protocol(words):
    stream = io.BytesIO(" ".join(["tensor", *words]).encode())
    with pytest.raises((ProtocolError, EOFError)):
        Wire(stream, stream).receive_tensors("99")


@pytest.mark.slow
def test_the_agent_gives_what_the_back_end_gives(sample, tmp_path):
    local = run(tmp_path, sample, "--backend", "litert-xnnpack").lines
    remote = run(tmp_path, sample, "--command", f"{AGENT} litert-xnnpack").lines
    for line in (*local.values(), *remote.values()):
        line["repeat"] = line["key"]["code"] = None
        line["seconds"] = line["load_seconds"] = line["invoke_seconds"] = None
    assert remote == local


@pytest.mark.slow
def test_a_crash_costs_one_case(sample, tmp_path):
    result = run(
        tmp_path, sample, *TWO, "--command", BY_INPUT, env=os.environ | {"FLOATS": "abort"}
    )
    assert result.outcomes == {h.ABS: "crash", h.ABS_INT: "pass"}
    assert result.lines[h.ABS]["signal"] == "SIGABRT"
    assert "last words" in result.lines[h.ABS]["log"]


@pytest.mark.slow
def test_a_hang_costs_one_case_and_leaves_no_process(sample, tmp_path):
    environment = os.environ | {"FLOATS": "hang", "PID_FILE": str(tmp_path / "pid")}
    result = run(
        tmp_path, sample, *TWO, "--command", f"{BY_INPUT} | cat", "--timeout", 2, env=environment
    )
    assert result.outcomes == {h.ABS: "timeout", h.ABS_INT: "pass"}
    command_line = Path("/proc", (tmp_path / "pid").read_text(), "cmdline")
    eventually(lambda: not command_line.exists() or not command_line.read_bytes())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("echo opgrid 2 later", "protocol version 2, not 1"),
        ("echo Welcome to the board", "expected 'opgrid'"),
        ("echo no route >&2; exit 7", "exited with status 7 before the handshake\nno route"),
        (f"{AGENT} nothing", "unknown back end"),
    ],
)
def test_a_failed_handshake_is_refused(sample, tmp_path, command, message):
    result = run(tmp_path, sample, "--command", command)
    assert result.returncode == 2
    assert message in result.stderr


@pytest.mark.slow
def test_outputs_computed_offline(sample, tmp_path):
    suite, out = sample / "abs.zip", tmp_path / "board"
    assert opgrid("unpack", suite, "--out", out).returncode == 0
    for folder in out.iterdir():
        case = json.loads((folder / "case.json").read_text())
        for invocation in case["invocations"]:
            given_x, target = invocation["inputs"]["x"], folder / invocation["outputs"]["y"]["file"]
            x = np.fromfile(folder / given_x["file"], given_x["dtype"]).reshape(given_x["shape"])
            if case["id"] == h.RESIZED:
                np.abs(x).tofile(target)
            elif case["id"] in (h.ABS, h.ABS_EDGES):
                np.save(target.with_suffix(".npy"), np.abs(x) if case["id"] == h.ABS else x)
            elif case["id"] == h.ABS_INT:
                (folder / "unsupported.txt").write_text("no integers")
    assert run(tmp_path, suite, "--outputs", out).outcomes == {
        h.ABS: "pass",
        h.RESIZED: "pass",
        h.ABS_EDGES: "mismatch",
        h.ABS_INT: "unsupported",
        h.ABS_NAN: "error",
    }
