"""What was written against a release keeps working, and what it stored still opens."""

import inspect
import json
import lzma
import re
import shutil
import sys
from contextlib import chdir
from functools import reduce
from importlib import import_module
from pathlib import Path

import pytest
import typer

import opgrid
from helpers import ROOT, in_process, index, write
from opgrid.base.trials import read_history
from opgrid.cli.app import app
from opgrid.runners import pytest_plugin

RELEASES = [ROOT / "tests/released" / commit for commit in ("8714127", "2366406")]  # oldest first
CHANGELOG = ROOT / "CHANGELOG.md"


@pytest.fixture(autouse=True, params=RELEASES, ids=lambda path: path.name)
def _in_a_copy(request, tmp_path):
    with chdir(shutil.copytree(request.param, tmp_path / "release")):
        ops = Path("my_ops.py")  # follow the changelog's upgrade step
        ops.write_text(re.sub(r" *allowance=.*\n", "", ops.read_text()))
        yield


def status(command):
    return in_process(*command.split()).returncode


def only_since(commit):
    """For a test of files that earlier releases did not write."""
    later = RELEASES[[path.name for path in RELEASES].index(commit) :]
    return pytest.mark.parametrize("_in_a_copy", later, ids=lambda path: path.name, indirect=True)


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


def broken(surface, changelog):
    """The names and flags that are gone or out of order, less those that the changelog names."""
    told, found = set(re.findall(r"[\w-]+", changelog)), []
    for name, words in surface.items():
        try:
            now = words_of(name)
        except (AttributeError, KeyError):
            found += [] if re.split("[. ]", name)[-1] in told else [name]
            continue
        found += [f"{name} {word}" for word in words if word not in {*now, *told}]
        kept = [word for word in words if word in now]
        if "." in name and kept != [word for word in now if word in kept]:
            found.append(f"the order of {name}")
    return found


def test_names_and_flags_remain_and_parameters_keep_their_order():
    changelog = CHANGELOG.read_text() if CHANGELOG.exists() else ""
    assert broken(json.loads(Path("surface.json").read_text()), changelog) == []


def test_a_name_may_go_only_if_the_changelog_names_it():
    surface = {"opgrid.gone": [], "opgrid old": [], "opgrid run": ["--only", "--lost"]}
    assert broken(surface, "`--lost-too`") == ["opgrid.gone", "opgrid old", "opgrid run --lost"]
    assert broken(surface, "`opgrid.gone`, `opgrid old` and `--lost` are no more.") == []
    assert broken({"opgrid.Domain": ["high", "low"]}, "high low") == ["the order of opgrid.Domain"]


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
        # The changelog says that a quantizer's bad scale now makes a case disputed.
        new = [c | {"outcome": "ok"} if "badly scaled" in c.get("message", "") else c for c in new]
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
    aside = {"format": 0, "study": 0}
    assert [row | aside for row in earlier] == [row | aside for row in before]


@pytest.mark.slow
@each_search
@pytest.mark.parametrize("_in_a_copy", RELEASES[:1], ids=["8714127"], indirect=True)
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


def test_its_zips_and_results_are_replaced_as_opgrids_own():
    assert status("generate-examples selection --zip_to_output expm1.zip") == 0
    assert status("run mine --backend litert-builtin --only */float/* --results mine.jsonl") == 0
    assert {row["backend"] for row in rows("mine.jsonl")} == {"litert-builtin"}


@pytest.mark.slow
@only_since("2366406")
def test_a_graph_hunt_goes_on_and_renews_its_findings():
    before, script = rows("graph_hunt/trials.jsonl"), Path("graph_hunt/findings/1/repro.py")
    old, notes = script.read_text(), write(script.with_name("notes.txt"), "mine")
    hunt = f"hunt graphs_direct --backend litert-xnnpack --seed 2 --trials {len(before) + 2}"
    assert status(f"{hunt} --out graph_hunt") in (0, 1)
    *earlier, _, _ = rows("graph_hunt/trials.jsonl")
    assert [row["key"] for row in earlier] == [row["key"] for row in before]
    blames = [row["details"]["blame"] for row in earlier if "blame" in row["details"]]
    assert set(blames) == {"backend", "reference"}
    scripts = {Path("graph_hunt", row["script"]) for row in rows("graph_hunt/findings.jsonl")}
    assert scripts == set(Path("graph_hunt").glob("findings/*/repro.py"))
    assert all(path.read_text() != old for path in scripts)
    assert notes.read_text() == "mine"


@pytest.mark.slow
@only_since("2366406")
def test_findings_open():
    assert status("report graph_hunt/findings.zip graph_hunt/results.jsonl --out pages") == 0
    assert status("run graph_hunt/findings.zip --backend litert-builtin") == 0
    _, finding = rows("graph_hunt/findings.jsonl")
    assert status(f"generate found_cos --ops graph_hunt/{finding['op_set']} --out found") == 0
    assert finding["id"] in index("graph_hunt/findings.zip")


@only_since("2366406")
def test_a_support_file_selects_the_same_cases_and_is_written_again():
    backend = "--backend my_backends.py:Backend --support support.yaml"
    assert status(f"run mine {backend} --results now.jsonl") == 0
    inside = {"pass": "pass", "unsupported": "skipped"}
    assert outcomes("now.jsonl") == {i: inside[was] for i, was in outcomes("mine.jsonl").items()}
    assert status("support now.jsonl --out support.yaml") == 0


@only_since("2366406")
def test_a_boards_log_is_judged_and_its_files_are_written_again():
    cases = "mine/scaled_tanh.zip --only scaled_tanh/float/random/*scalar"
    assert status(f"run {cases} --outputs board.log --results now.jsonl --junit junit.xml") == 0
    assert list(outcomes("now.jsonl").values()) == ["pass", "pass"]
    assert status(f"unpack {cases} --format c --out board") == 0
    assert status(f"unpack {cases} --out unpacked") == 0


@only_since("2366406")
def test_a_bug_report_is_written_again():
    case = "scaled_tanh/float/random/gain=2.0,shape=scalar"
    assert status(f"repro {case} --suite mine --backend my_backends.py:wrong") == 0
    assert case in Path("repro/repro.py").read_text()


@only_since("2366406")
@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("support.yaml", "max_rank: 1", "max_rank: 3"),
        ("support.yaml", "version: 1", "version: 1\nmax_rank: 3"),
        ("support.yaml", "version: 1", "# Checked.\nversion: 1"),
        ("support.yaml", ", uint8]", "]"),
        ("support.md", "| TANH", "Checked.\n| TANH"),
        ("board/main.c", "#include", "/* Mine. */\n#include"),
    ],
)
def test_a_file_that_was_edited_since_is_the_users(name, old, new):
    edited = write(Path(name), Path(name).read_text().replace(old, new, 1)).read_text()
    command = "unpack mine --format c --out board"
    assert status(command if "board" in name else "support mine.jsonl --out support.yaml") == 2
    assert Path(name).read_text() == edited
