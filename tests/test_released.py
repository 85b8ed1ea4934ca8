"""What was written against a release keeps working, and what it stored still opens."""

import inspect
import json
import lzma
import shutil
import sys
from contextlib import chdir
from functools import reduce
from importlib import import_module
from pathlib import Path

import pytest
import typer

import opgrid
from helpers import ROOT, in_process, index
from opgrid.base.trials import read_history
from opgrid.cli.app import app
from opgrid.runners import pytest_plugin

RELEASES = sorted(path for path in (ROOT / "tests/released").iterdir() if path.is_dir())


@pytest.fixture(autouse=True, params=RELEASES, ids=lambda path: path.name)
def _in_a_copy(request, tmp_path):
    with chdir(shutil.copytree(request.param, tmp_path / "release")):
        yield


def status(command):
    return in_process(*command.split()).returncode


def rows(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def outcomes(path):
    return {row["id"]: row["outcome"] for row in rows(path)}


def words_of(name):
    """The flags of a command, or the parameters of a public name."""
    if name == "pytest":
        return [f"--opgrid-{option}" for option, _ in pytest_plugin._OPTIONS]
    if " " in name:
        command = typer.main.get_command(app).commands[name.split()[1]]
        return [flag for parameter in command.params for flag in parameter.opts]
    module = "opgrid.compat" if name.startswith("opgrid.compat.") else "opgrid"
    value = reduce(getattr, name.removeprefix(f"{module}.").split("."), import_module(module))
    plain = not callable(value) or (inspect.isclass(value) and issubclass(value, Exception))
    return [] if plain else list(inspect.signature(value).parameters)


def test_names_and_flags_remain_and_parameters_keep_their_order():
    for name, words in json.loads(Path("surface.json").read_text()).items():
        now = words_of(name)
        assert set(words) <= set(now), name
        assert "." not in name or [word for word in now if word in words] == words, name


@pytest.mark.slow
def test_case_ids_remain():
    released = set(lzma.decompress(Path("ids.txt.xz").read_bytes()).decode().split())
    # These told the converter to replace the infinity that is_inf compares with.
    wrong = {f"is_inf/float/{kind}/infinities=false,shape=67" for kind in ("edges", "nonfinite")}
    assert released - set(in_process("list", "--cases").stdout.split()) <= wrong


def test_zips_get_the_same_verdicts():
    assert status("run selection --backend litert-reference --results now.jsonl") == 0
    assert outcomes("now.jsonl") == outcomes("results.jsonl")
    assert [case.id for case in opgrid.read_cases("selection")] == list(outcomes("results.jsonl"))


def test_results_open():
    assert status("report selection results.jsonl --out pages") == 0
    assert "Unfinished" not in Path("pages/index.html").read_text()
    assert status("diff results.jsonl results.jsonl") == 0


@pytest.mark.slow
def test_an_op_file_gives_the_same_cases():
    names = [path.stem for path in Path("mine").glob("*.zip")]
    assert status(f"generate {' '.join(names)} --ops my_ops.py --out again") == 0
    for name in names:
        old, new = (index(f"{folder}/{name}.zip").values() for folder in ("mine", "again"))
        assert [(c["id"], c["outcome"]) for c in new] == [(c["id"], c["outcome"]) for c in old]


@pytest.mark.slow
def test_a_class_and_the_agent_run():
    backend = f"{Path.cwd()}/my_backends.py:Backend --backend-option a=b"
    assert status(f"run mine --backend {backend} --results now.jsonl") == 0
    assert outcomes("now.jsonl") == outcomes("mine.jsonl")
    agent = f"{sys.executable} -m opgrid.runners.agent --backend litert-reference"
    assert in_process("run", "mine", "--command", agent).returncode == 0


@pytest.mark.slow
def test_rules_and_baselines_still_excuse():
    wrong = "run mine --backend my_backends.py:wrong --only scaled_tanh/float/random/*"
    excuses = ("", "--known-bugs rules.yaml", "--baseline baseline.jsonl")
    assert [status(f"{wrong} {excuse}") for excuse in excuses] == [1, 0, 0]


each_search = pytest.mark.parametrize(
    ("command", "folder"),
    [
        ("hunt row_sums --ops my_ops.py --backend litert-builtin", "hunt"),
        ("tune net.tflite --data data.npz --relative 0.5", "tuned"),
    ],
)


@pytest.mark.slow
@each_search
def test_a_search_goes_on(command, folder):
    before = rows(f"{folder}/trials.jsonl")
    result = in_process(*command.split(), "--trials", len(before) + 2, "--out", folder)
    assert result.returncode == 0, result.stderr
    *earlier, _, _ = rows(f"{folder}/trials.jsonl")
    assert [row | {"format": 1, "study": 0} for row in earlier] == [
        r | {"study": 0} for r in before
    ]


@pytest.mark.slow
@each_search
def test_a_database_is_a_history_before_and_after_its_migration(command, folder):
    keys, database = [row["key"] for row in rows(f"{folder}/trials.jsonl")], "history.sqlite"
    Path(folder, "trials.jsonl").unlink()  # the database alone must do
    kind, paths = command.split()[0], [Path(folder), Path(folder, database)]
    for stage in ("before", "after"):
        assert Path(folder, database).exists() == (stage == "before")
        for path in paths:
            assert [trial.key for trial in read_history(path, kind)] == keys
        both = " ".join(f"--history {path}" for path in paths)
        assert status(f"{command} {both} --trials 1 --out {stage}") == 0
        if stage == "before":
            assert Path(folder, database).exists()  # learning from it changes nothing
            assert status(f"{command} --trials {len(keys)} --out {folder}") == 0


def test_a_tune_config_applies():
    assert status("tune net.tflite --apply tuned/config.yaml --out applied") == 0
    old, new = (Path(folder, "model.tflite").stat().st_size for folder in ("tuned", "applied"))
    assert new == pytest.approx(old, rel=0.02)
