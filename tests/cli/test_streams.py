"""What commands print: output that nobody reads costs no file, and hints can be pasted."""

import shlex
import subprocess
from functools import partial

import pytest
from forking import into_an_unread_pipe, onto_a_full_disk

from helpers import ABS, COMMAND, ROOT, in_process, opgrid

FAULTY = ROOT / "tests/data/faulty.py"
RELEASE = ROOT / "tests/released/2366406"
LOSSES = {
    "head": partial(into_an_unread_pipe, 1),
    "head of both": partial(into_an_unread_pipe, 1, 2),
    "full": onto_a_full_disk,
}


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("backend", "status"), [("right", 0), ("zeros", 1)])
def test_a_run_writes_its_files_and_keeps_its_status(sample, tmp_path, loss, backend, status):
    files = {"--junit": "junit.xml", "--report": "report", "--results": "results.jsonl"}
    files |= {} if status else {"--write-baseline": "baseline.jsonl"}
    arguments = ["run", sample, "--only", ABS, "--only", "none", f"--backend={FAULTY}:{backend}"]
    arguments += [f"{flag}={name}" for flag, name in files.items()]
    result = opgrid(*arguments, cwd=tmp_path, preexec_fn=LOSSES[loss])
    assert result.returncode == (status or 2 * (loss == "full"))
    assert ("cannot write standard output: No space" in result.stderr) == (loss == "full")
    assert all((tmp_path / name).exists() for name in (*files.values(), "report/index.html"))


@pytest.mark.parametrize(("loss", "status"), [("head", 0), ("full", 2)])
@pytest.mark.parametrize(
    "command", ["--help", "--version", "list --cases abs", "coverage {}", "diff {0} {0}"]
)
def test_other_commands(sample, command, loss, status):
    arguments = command.format(sample / "abs.zip").split()
    assert opgrid(*arguments, preexec_fn=LOSSES[loss]).returncode == status


@pytest.mark.slow
@pytest.mark.parametrize("closing", [">&-", "<&- >&- 2>&-"])
def test_a_run_with_closed_streams(sample, tmp_path, closing):
    arguments = (
        f"run {sample} --only {ABS} --backend litert-builtin --junit j.xml --results r.jsonl"
    )
    shell = f"{shlex.join(COMMAND)} {arguments} {closing}"
    result = subprocess.run(shell, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert 'tests="1" failures="0" errors="0"' in (tmp_path / "j.xml").read_text()
    assert (tmp_path / "r.jsonl").read_text().count("\n") == 1


@pytest.mark.parametrize(
    ("command", "hint"),
    [
        ("unpack {abs} --out", "run --outputs 'a $b.zip'"),
        ("explain", "--suite 'a $b.zip'"),
        ("run {abs} --backend litert-builtin --write-baseline", "--baseline 'a $b.zip'"),
        (f"repro {ABS} --suite {{abs}} --backend {FAULTY}:zeros --out", "'a $b.zip/repro.py'"),
        (f"generate abs --only {ABS} --out", "opgrid run 'a $b.zip' "),
        (f"extract {RELEASE}/net.tflite --out", "opgrid run 'a $b.zip' "),
    ],
)
def test_a_hint_quotes_its_path(sample, tmp_path, command, hint):
    result = in_process(*command.format(abs=sample / "abs.zip").split(), "a $b.zip", cwd=tmp_path)
    assert hint in result.stdout + result.stderr


@pytest.mark.slow
def test_a_hunts_hints_quote_their_paths(tmp_path):
    hunt = ["hunt", "graphs_direct", "--only", "*/float/*", "--trials", 1, "--out", "a b"]
    found = in_process(*hunt, "--backend", f"{FAULTY}:zeros", cwd=tmp_path)
    assert "Repeat: python 'a b/findings/1/repro.py'" in found.stdout
    assert "--history 'a b' " in in_process(*hunt, cwd=tmp_path).stderr
