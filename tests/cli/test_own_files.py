"""No command replaces or removes a file that opgrid did not write."""

import json
import os
import shutil
from contextlib import chdir
from pathlib import Path

import pytest
from forking import Forked

from helpers import ABS, ROOT, eventually, in_process, members, opgrid, rezip, write
from opgrid.suite.ids import CaseId

FAULTY = ROOT / "tests/data/faulty.py"
RELEASE = ROOT / "tests/released/2366406"
RUN = "run abs.zip --backend litert-builtin"
REPRO = f"repro {ABS} --suite abs.zip --backend {FAULTY}:zeros --out out"
TUNE = f"tune {RELEASE}/net.tflite --data {RELEASE}/data.npz --trials 1 --relative 9 --out out"
HUNT = "hunt graphs_direct --trials 1 --strategy random --out out"
CASE = f"out/{CaseId.parse(ABS).stem}"


@pytest.fixture(autouse=True)
def _beside_a_suite(sample, tmp_path):
    shutil.copy(sample / "abs.zip", tmp_path)
    with chdir(tmp_path):
        yield


def command(text):
    return in_process(*text.split())


def users(name, text="mine"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    return write(Path(name), text)


def pages(folder):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*.html"))


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("unpack abs.zip --format c --out out", "out/main.c"),
        ("unpack abs.zip --format c --out out", "out/cases.c"),
        ("unpack abs.zip --out out", f"{CASE}/model.tflite"),
        ("unpack abs.zip --out out", f"{CASE}/case.json"),
        ("generate abs --out out", "out/abs.zip"),
        ("generate abs --out out", "out/index.html"),
        ("generate abs --out out", "out/sets/abs.html"),
        ("generate abs --combine all.zip --out out", "out/all.zip"),
        ("generate-examples out --zip_to_output abs.zip", "out/abs.zip"),
        ("select abs.zip --budget 1 --out out", "out/abs.zip"),
        ("select abs.zip --budget 1 --out out", "out/index.html"),
        ("select abs.zip --budget 1 --out out", "out/sets/abs.html"),
        ("report abs.zip --out out", "out/operators/ABS.html"),
        (f"{RUN} --report out", "out/index.html"),
        (f"{RUN} --report out", "out/cases.html"),
        (f"{RUN} --write-baseline out/a.jsonl", "out/a.jsonl"),
    ],
)
def test_a_file_in_the_way_is_named_and_kept(text, name):
    path = users(name)
    result = command(text)
    assert (result.returncode, path.read_text()) == (2, "mine")
    assert path.name in result.stderr


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("unpack abs.zip --format c --out out", "out/litert.c"),
        ("unpack abs.zip --out out", f"{CASE}/model.tflite"),
        (REPRO, "out/repro.py"),
        pytest.param(TUNE, "out/config.yaml", marks=pytest.mark.slow),
        pytest.param(TUNE, "out/index.html", marks=pytest.mark.slow),
        pytest.param(HUNT, "out/findings.jsonl", marks=pytest.mark.slow),
    ],
)
def test_opgrids_own_file_is_replaced_until_the_user_changes_it(text, name):
    assert [command(text).returncode for _ in range(2)] == [0, 0]
    path = users(name)
    assert (command(text).returncode, path.read_text()) == (2, "mine")


@pytest.mark.parametrize("name", ["npu.md", "npu.yaml"])
def test_support_keeps_the_users_table_and_declaration(name):
    support, text = "support a.jsonl --out npu.yaml", "version: 1\n"
    command(f"{RUN} --results a.jsonl")
    path = users(name, text)
    assert (command(support).returncode, path.read_text()) == (2, text)
    assert list(Path().glob("npu.*")) == [path]
    path.unlink()
    assert command(support).returncode == 0
    path.unlink()  # the other is known without it
    assert command(support).returncode == 0
    edited = users(name, f"{path.read_text()}# Checked.\n").read_text()
    assert (command(support).returncode, path.read_text()) == (2, edited)


@pytest.mark.parametrize(
    ("flag", "text"),
    [
        ("--junit", '<?xml version="1.0"?><testsuites><testsuite name="pytest" tests="1"/>'),
        ("--results", '{"format": 1, "id": "mine"}\n'),
    ],
)
def test_another_programs_file_of_the_same_sort_is_kept(flag, text):
    path = users("theirs", text)
    assert (command(f"{RUN} {flag} theirs").returncode, path.read_text()) == (2, text)


def test_a_suite_that_the_user_packed_again_is_kept():
    rezip("abs.zip", members("abs.zip") | {"notes.txt": "mine"})
    assert command("generate abs --out .").returncode == 2
    assert "notes.txt" in members("abs.zip")


@pytest.mark.parametrize("make", [os.mkfifo, lambda name: Path(name).symlink_to("elsewhere")])
def test_a_pipe_or_a_link_is_not_replaced(make):
    make("junit.xml")
    before = os.lstat("junit.xml")
    assert command(f"{RUN} --junit junit.xml").returncode == 2
    after = os.lstat("junit.xml")
    assert (after.st_ino, after.st_mode) == (before.st_ino, before.st_mode)


def test_results_are_written_and_resumed_through_a_link():
    Path("latest").symlink_to("today.jsonl")
    assert command(f"{RUN} --results latest").returncode == 0
    assert "Reused 5 of 5" in command(f"{RUN} --results latest --resume").stdout
    assert Path("latest").is_symlink()


@pytest.mark.slow
def test_a_hunt_keeps_what_the_user_put_among_its_findings():
    assert command(HUNT).returncode == 0
    names = "findings/1/notes.txt report/notes.txt results.jsonl findings.zip history.sqlite"
    paths = [users(f"out/{name}") for name in names.split()]
    assert command(HUNT).returncode == 0
    assert {path.read_text() for path in paths} == {"mine"}


def test_a_bug_report_removes_its_own_former_files_only():
    assert command(REPRO).returncode == 0
    notes = users("out/notes.txt")
    users("wrong/__init__.py", "def run(model, inputs): return {'y': inputs['x']}")
    assert opgrid(*REPRO.replace(f"{FAULTY}:zeros", "wrong:run").split()).returncode == 0
    assert (Path("out/backend.py").exists(), notes.read_text()) == (False, "mine")


@pytest.mark.parametrize("text", ["report {} --out out", "select {} --budget 99 --out out"])
def test_a_smaller_report_leaves_only_its_own_pages_and_the_users(sample, text):
    assert command(text.format(sample)).returncode == 0
    users("out/sets/notes.html")
    shutil.copy("out/sets/conv.html", "out/sets/conv-before.html")
    assert command(text.format("abs.zip")).returncode == 0
    own = ["cases.html", "index.html", "operators/ABS.html", "sets/abs.html"]
    assert pages("out") == [*own, "sets/conv-before.html", "sets/notes.html"]


@pytest.mark.slow
@pytest.mark.parametrize("first", [[], ["--resume"]])
def test_a_second_run_with_the_same_results_is_refused(first):
    results, hanging = Path("a.jsonl"), Path("hanging")
    arguments = f"{RUN} --backend {FAULTY}:by_input --results {results}".split()
    with Forked(*arguments, *first, env=os.environ | {"FLOATS": "hang", "PID_FILE": str(hanging)}):
        eventually(hanging.exists)
        before = results.read_text()
        for second in ([], ["--resume"]):
            refused = opgrid(*arguments, *second, env=os.environ | {"FLOATS": "right"})
            assert (refused.returncode, "locked by another run" in refused.stderr) == (2, True)
        assert results.read_text().startswith(before)
    assert command(f"{RUN} --results {results}").returncode == 0  # a kill frees the file
    assert len([json.loads(line) for line in results.read_text().splitlines()]) == 5
