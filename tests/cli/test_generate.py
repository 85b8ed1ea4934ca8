import json
import re
import subprocess
import sys
import zipfile

import pytest

from helpers import ROOT, SHARED, in_process, index, members, needs_shared, op_file, opgrid, write

SETS = ["softplus", "variable", "while"]
CORRELATED = "add/int8_io/random/calibration=correlated,shapes=67_67"


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    """Made by a new Python, so with the imports' noise and with a hash seed of its own."""
    out = tmp_path_factory.mktemp("suite")
    result = opgrid("generate", *SETS, "--out", out, "--jobs", 2, fresh=True)
    assert result.returncode == 0, result.stdout
    return out, result


def test_it_is_quiet_and_writes_zips_and_an_index(suite):
    out, result = suite
    assert sorted(path.name for path in out.iterdir()) == [
        ".stamps",
        "cases.html",
        "index.html",
        "operators",
        "sets",
        *(f"{s}.zip" for s in SETS),
    ]
    assert len(result.stdout.splitlines()) <= 5
    assert all(re.match(r"\d+/\d+ ", line) for line in result.stderr.splitlines())
    for page in (
        (out / "sets/softplus.html").read_bytes(),
        members(out / "softplus.zip")["report.html"],
    ):
        assert all(case_id.encode() in page for case_id in index(out / "softplus.zip"))


def test_list_prints_the_ids_that_generate_makes(suite):
    listed = opgrid("list", *SETS, "--cases").stdout.split()
    assert listed == [case_id for name in SETS for case_id in index(suite[0] / f"{name}.zip")]


def test_one_worker_gives_the_same_bytes(suite, tmp_path):
    opgrid("generate", *reversed(SETS), "--out", tmp_path, "--jobs", 1)
    for path in suite[0].glob("[!.]*.*"):
        assert (tmp_path / path.name).read_bytes() == path.read_bytes()


def test_a_case_alone_has_the_same_files(suite, tmp_path):
    only = [list(index(suite[0] / f"{name}.zip"))[-2] for name in SETS]
    in_process(
        "generate", *(f"--only={each}" for each in only), "--save-graphdefs", "--out", tmp_path
    )
    for name, case_id in zip(SETS, only, strict=True):
        alone, whole = tmp_path / f"{name}.zip", suite[0] / f"{name}.zip"
        assert index(alone) == {case_id: index(whole)[case_id]}
        stem = index(alone)[case_id]["model"].removesuffix(".bin")
        files = {n: data for n, data in members(alone).items() if n.startswith(stem)}
        assert b'op: "Placeholder"' in files.pop(f"{stem}.pbtxt")
        assert files == {n: data for n, data in members(whole).items() if n.startswith(stem)}


def test_zips_hold_no_time_or_path(suite):
    for path in suite[0].glob("*.zip"):
        with zipfile.ZipFile(path) as archive:
            assert {info.date_time[0] for info in archive.infolist()} == {1980}
        content = b"".join(members(path).values())
        assert b"opgrid-scratch" not in content
        assert bytes(ROOT) not in content


@needs_shared
def test_an_independent_reader_of_upstreams_format_passes_every_case(suite):
    command = [sys.executable, SHARED / "tools/check_zip.py", suite[0]]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
    assert int(re.search(r"pass=(\d+)", result.stdout)[1]) > 50


def test_a_kernel_that_aborts_costs_one_case_and_can_count_as_an_error(tmp_path):
    only = ["--only", CORRELATED, "--only", "add/int8_io/random/shapes=67_67"]
    result = in_process("generate", "add", *only, "--out", tmp_path, "--known-bugs-are-errors")
    fine, crashed = index(tmp_path / "add.zip").values()
    assert fine["outcome"] == "ok"
    assert (crashed["outcome"], crashed["signal"], crashed["stage"]) == (
        "crash",
        "SIGABRT",
        "reference",
    )
    assert result.returncode == 1
    assert f"{crashed['known_bug']}: 1 case" in result.stdout


@pytest.mark.slow
def test_failures_need_rules(tmp_path):
    ops = op_file(
        tmp_path,
        """
        import os, time

        @op_set(values="random")
        @grid(fate=["fine", "abort", "hang"])
        def toy(t, fate):
            if fate == "abort":
                os.write(2, b"last words")
                os.abort()
            time.sleep(1000 * (fate == "hang"))
            return tf.abs(t.input("x", [3]))
        """,
    )
    arguments = ["generate", "toy", "--ops", ops, "--out", tmp_path, "--timeout", 5]
    result = in_process(*arguments)
    lines = list(index(tmp_path / "toy.zip").values())
    assert [line["outcome"] for line in lines] == ["ok", "crash", "timeout"]
    assert lines[1]["log"] == "last words"
    assert result.returncode == 1
    assert "2 unexpected outcomes" in result.stdout
    rules = """
        bugs:
          - {name: a, cases: toy/*, outcome: crash, message: last words, cause: It aborts.}
          - {name: b, params: {fate: hang}, outcome: timeout, cause: It hangs.}
    """
    assert (
        in_process(*arguments, "--known-bugs", write(tmp_path / "bugs.yaml", rules)).returncode == 0
    )


def test_a_set_that_ships_nothing_fails(tmp_path):
    ops = op_file(tmp_path, "toy = op_set(name='toy')(lambda t: tf.math.erf(t.input('x', [3])))")
    result = in_process("generate", "toy", "--ops", ops, "--out", tmp_path)
    assert result.returncode == 1
    assert "no case was shipped for toy" in result.stdout


@pytest.mark.parametrize(("sets", "status"), [(["toy"], 1), (["toy", "fine"], 0)])
def test_a_selection_fails_only_if_it_ships_nothing_at_all(tmp_path, sets, status):
    ops = op_file(
        tmp_path,
        "toy = op_set(name='toy')(lambda t: tf.math.erf(t.input('x', [3])))\n"
        "fine = op_set(name='fine')(lambda t: tf.abs(t.input('x', [3])))",
    )
    result = in_process("generate", *sets, "--mode", "float", "--ops", ops, "--out", tmp_path)
    assert result.returncode == status
    assert "no case was shipped for toy" in result.stdout


def test_a_grids_name_is_shown_and_is_no_part_of_ids(tmp_path):
    body = """
        @op_set(values="random")
        @grid("vector tails", n=[17, 33])
        @grid(n=[1])
        def toy(t, n):
            return tf.abs(t.input("x", [n]))
    """
    toy = ["toy", "--ops", op_file(tmp_path, body)]
    assert re.search(r"2 +- vector tails\n +1 +- other\n", in_process("list", *toy).stdout)
    assert in_process("generate", *toy, "--out", tmp_path).returncode == 0
    names = {f"toy/float/random/n={n}": "vector tails" if n > 1 else None for n in (17, 33, 1)}
    assert {key: line.get("grid") for key, line in index(tmp_path / "toy.zip").items()} == names
    data = re.search(r'id="data">(.*?)</script>', (tmp_path / "sets/toy.html").read_text())[1]
    assert {case["id"]: case.get("grid") for case in json.loads(data)["cases"]} == names


@pytest.mark.slow
def test_the_readmes_example_generates(tmp_path):
    example = re.search(r"```python\n(# my_ops.py.*?)```", (ROOT / "README.md").read_text(), re.S)
    ops = write(tmp_path / "my_ops.py", example[1])
    result = in_process("generate", "scaled_tanh", "--ops", ops, "--out", tmp_path)
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sigmod"], "did you mean sigmoid"),
        (["--mode", "int9"], "unknown mode 'int9'"),
        (["abs", "--only", "nothing"], "no case matches"),
        (["--ops", "absent.py"], "cannot read"),
        (["--known-bugs", "absent.yaml"], "cannot read absent.yaml"),
        (["abs", "--out", "/dev/null/zips"], "cannot write to /dev/null/zips"),
    ],
)
def test_wrong_usage(tmp_path, arguments, message):
    result = opgrid("generate", *arguments, cwd=tmp_path)
    assert result.returncode == 2
    assert message in result.stderr
    assert not list(tmp_path.iterdir())
