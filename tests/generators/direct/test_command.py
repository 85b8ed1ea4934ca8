"""`opgrid generate --source` and `--large`."""

import re

import pytest

from helpers import ROOT, in_process, index, members, opgrid, run, with_path, write

SMALLEST_LARGE = "large_log_softmax/int8_io/*"


@pytest.mark.slow
def test_the_manuals_set_needs_no_tensorflow_and_gives_the_same_zip(tmp_path):
    manual = (ROOT / "docs/guides/kernel-sets.md").read_text()
    ops = write(tmp_path / "my_kernels.py", re.search(r"```python\n(.*?)```", manual, re.S)[1])
    write(tmp_path / "tensorflow.py", "raise ImportError('it is not installed')")
    sets = "my_conv", "kernel_relu", "--ops", ops
    blocked = with_path(tmp_path)
    made = opgrid("generate", *sets, "--source", "direct", "--out", tmp_path / "a", env=blocked)
    assert made.returncode == 0, made.stdout + made.stderr
    assert {line["outcome"] for line in index(tmp_path / "a/my_conv.zip").values()} == {"ok"}
    assert run(tmp_path, tmp_path / "a", "--backend", "litert-xnnpack").returncode == 0
    assert in_process("generate", *sets, "--out", tmp_path / "b").returncode == 0
    for name in ("my_conv.zip", "kernel_relu.zip"):
        assert members(tmp_path / "a" / name) == members(tmp_path / "b" / name)


def test_each_set_is_listed_under_one_source():
    def listed(*flags):
        return {line.split()[0] for line in in_process("list", *flags).stdout.splitlines()}

    direct, converted = listed("--source", "direct"), listed("--source", "converter")
    assert "kernel_conv_2d" in direct - converted
    assert "conv" in converted - direct
    assert direct | converted == listed()
    added = listed("--large") - listed()
    assert "large_conv_2d" in added
    assert all(name.startswith("large_") for name in added)


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["conv", "--source", "direct"], "--source direct leaves out"),
        (["kernel_abs", "--source", "converter"], "needs --source direct"),
        (["--source", "drect"], "direct"),
    ],
)
def test_a_set_of_the_other_source_is_wrong_usage(tmp_path, arguments, message):
    result = in_process("generate", *arguments, "--out", tmp_path)
    assert (result.returncode, message in result.stderr) == (2, True), result.stderr


def test_a_large_set_is_made_when_named_and_has_no_text_files(tmp_path):
    result = in_process(
        "generate", "large_log_softmax", "--only", SMALLEST_LARGE, "--out", tmp_path
    )
    assert result.returncode == 0, result.stdout
    kinds = {name.rpartition(".")[2] for name in members(tmp_path / "large_log_softmax.zip")}
    assert kinds == {"json", "jsonl", "bin", "tensors", "html"}
