import os
import shutil
from dataclasses import replace

import pytest

from helpers import ROOT, index, op_file, opgrid, with_path, write
from opgrid.compat.adapter import set_loader
from opgrid.generators.driver import stamps
from opgrid.generators.driver.loading import load_sets

SOFTPLUS = ["softplus", "--mode", "float"]
OPS = """
    import pathlib, helper

    @op_set(values="random")
    def toy(t):
        import late
        size = int(pathlib.Path(__file__).with_name("size.txt").read_text())
        return tf.abs(t.input("x", [helper.ROWS, late.COLUMNS, size]))
"""


def generated(*arguments):
    result = opgrid("generate", *arguments)
    assert result.returncode == 0, result.stdout
    return result.stdout


@pytest.mark.slow
def test_a_users_set_is_made_again_whatever_it_reads(tmp_path):
    write(tmp_path / "helper.py", "ROWS = 2")
    write(tmp_path / "late.py", "COLUMNS = 3")
    write(tmp_path / "size.txt", "4")
    out = tmp_path / "out"
    arguments = ["toy", *SOFTPLUS, "--ops", op_file(tmp_path, OPS), "--out", out]

    def shape_after(name, text):
        times = os.stat(tmp_path / name)  # noqa: PTH116
        os.utime(write(tmp_path / name, text), ns=(times.st_atime_ns, times.st_mtime_ns))
        assert "1 set unchanged" in generated(*arguments)
        (line,) = index(out / "toy.zip").values()
        return line["invocations"][0]["inputs"]["x"]["shape"]

    first = generated(*arguments).splitlines()
    again = generated(*arguments).splitlines()
    assert again[1:] == [*first[1:3], "  1 set unchanged, and skipped", *first[3:]]
    assert shape_after("helper.py", "ROWS = 5") == [5, 3, 4]
    assert shape_after("late.py", "COLUMNS = 6") == [5, 6, 4]
    assert shape_after("size.txt", "7") == [5, 6, 7]


@pytest.fixture(scope="module")
def request_(tmp_path_factory):
    out = tmp_path_factory.mktemp("incremental")
    generated(*SOFTPLUS, "--out", out)
    return [*SOFTPLUS, "--out", out], out / "softplus.zip"


def test_a_repeated_run_needs_no_tensorflow(request_, tmp_path):
    write(tmp_path / "tensorflow.py", "raise ImportError")
    result = opgrid("generate", *request_[0], env=with_path(tmp_path))
    assert "1 set unchanged" in result.stdout
    assert opgrid("generate", *request_[0], "--known-bugs-are-errors").returncode == 1


def test_damage_options_and_force_make_a_set_again(request_):
    arguments, path = request_
    whole = path.read_bytes()
    path.write_bytes(whole[:-1])
    assert "unchanged" not in generated(*arguments)
    assert path.read_bytes() == whole
    assert "unchanged" not in generated(*arguments, "--force")
    generated(*arguments, "--seed", 1)
    assert path.read_bytes() != whole


@pytest.mark.parametrize(
    ("changed", "counts"),
    [
        ("convolution/conv2d.py", True),
        ("common.py", True),
        ("weights.py", True),
        ("spaces.py", True),  # by `from opgrid.ops import spaces`
        ("convolution/conv3d.py", False),
        ("control/flow.py", False),
    ],
)
def test_a_familys_key_follows_the_files_that_it_imports(tmp_path, monkeypatch, changed, counts):
    conv = load_sets(set_loader())["conv"]
    conv = replace(conv, home=tmp_path / conv.home.relative_to(stamps.PACKAGE))
    shutil.copytree(ROOT / "ops", tmp_path / "ops", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(stamps, "PACKAGE", tmp_path)
    before = stamps.set_key(conv, (), [])
    file = tmp_path / "ops" / changed
    file.write_text(file.read_text() + "# an edit\n")
    stamps._catalogue_source.cache_clear()
    assert (stamps.set_key(conv, (), []) != before) == counts
