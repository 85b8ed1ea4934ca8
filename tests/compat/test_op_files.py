import re
import subprocess
import sys

import numpy as np
import pytest
from upstream_style import HEADER, OLD

from helpers import ROOT, SHARED, in_process, index, members, needs_shared, opgrid, run, write
from opgrid import read_cases
from opgrid.compat.adapter import set_loader
from opgrid.flatmodel.model import read_model

FINE = ["dense", "learned", "words", "inspected", "old"]


@pytest.fixture(scope="module")
def suite(ops, tmp_path_factory):
    out = tmp_path_factory.mktemp("zips")
    others = ["softplus", "aborting", "refused", "fickle", "wrapped"]
    result = opgrid("generate", *FINE, *others, "--ops", ops, "--out", out, "--audit")
    assert result.returncode == 0, result.stdout
    return out


def outcomes(path):
    return [(line["outcome"], line.get("known_bug")) for line in index(path).values()]


@needs_shared
def test_an_independent_reader_passes_them(suite):
    command = [sys.executable, SHARED / "tools/check_zip.py", *(suite / f"{n}.zip" for n in FINE)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
    assert int(re.search(r"pass=(\d+)", result.stdout)[1]) == 18


def test_they_are_judged_by_upstreams_tolerance(suite, tmp_path):
    lines = run(
        tmp_path, suite / "dense.zip", suite / "learned.zip", "--backend=litert-builtin"
    ).lines
    assert {(line["outcome"], line["profile"]) for line in lines.values()} == {("pass", "upstream")}
    assert {case_id.split("/")[1] for case_id in lines} == {"float", "dynamic", "int8", "16x8"}


def test_labels_names_and_values_are_upstreams(suite):
    manifest = members(suite / "words.zip")["manifest.txt"].decode()
    assert " ./words_dtype=tf.string,shape=[2,3]/" in manifest
    plain, extra = read_cases(suite / "learned.zip")
    assert list(plain.invocations[0].outputs) == ["split", "split:1"]
    assert set(extra.invocations[0].inputs) == {"x", "extra"}
    first = np.random.RandomState(342).random_sample([2, 3]) * 200 - 100
    assert np.array_equal(plain.invocations[0].inputs["x"], first.astype("f4"))


def test_layers_tables_and_pythons_random_build_the_same_model_twice(suite):
    """The audit has built each of them again."""
    assert outcomes(suite / "fickle.zip") == [("ok", None)] * 2


def test_a_wrapped_converter_calibrates_as_the_plain_one(suite):
    plain, wrapped = (read_model(case.model) for case in read_cases(suite / "wrapped.zip"))
    scales = [
        sorted(t.lattice.scale.item() for t in model.tensors() if t.lattice)
        for model in (plain, wrapped)
    ]
    assert scales[0] == scales[1] != []


def test_failures_that_the_file_foresees(suite):
    assert outcomes(suite / "words.zip").count(("tf_error", "invalid-point")) == 3
    assert outcomes(suite / "inspected.zip") == [("ok", None), ("converter_error", "two-operators")]
    assert outcomes(suite / "old.zip") == [("ok", None), ("unverified", None)]


def test_tensorflows_outputs_ship_whatever_the_reference_kernels_do(suite):
    (line,) = index(suite / "softplus.zip").values()  # it has replaced the built-in set
    files = members(suite / "softplus.zip")
    stem = line["model"].removesuffix(".bin")
    assert line["outcome"] == "disputed"
    assert stem.encode() in files["manifest.txt"]
    assert b'key: "Softplus"\n    value: "200"' in files[f"{stem}_tests.txt"]
    # Each has a second case that ships, since a set that ships nothing fails the run.
    line, fine = index(suite / "aborting.zip").values()
    assert fine["outcome"] == "ok"
    assert (line["outcome"], "SIGABRT" in line["message"]) == ("crash", True)
    assert outcomes(suite / "refused.zip") == [
        ("reference_error", "reference-kernels-fail"),
        ("ok", None),
    ]


def test_they_repeat_and_a_broken_file_spares_the_others(ops, suite, tmp_path):
    for file in ops.glob("*.py"):
        write(tmp_path / file.name, file.read_text())
    write(tmp_path / "broken.py", HEADER + "\nimport absent\ndef make_abs_tests(): pass")
    arguments = ["learned", "old", "abs", "--ops", tmp_path, "--out", tmp_path / "out"]
    result = opgrid("generate", *arguments, fresh=True)  # with another hash seed
    assert result.returncode == 1
    assert re.search(r"broken.py, line \d+: ModuleNotFoundError", result.stdout)
    zips = {path.name: path.read_bytes() for path in (tmp_path / "out").glob("*.zip")}
    assert zips == {name: (suite / name).read_bytes() for name in ("learned.zip", "old.zip")}


def test_loading_lists_no_points_and_installs_nothing_under_upstreams_names(ops, monkeypatch):
    from opgrid.generators.driver.loading import load_sets

    monkeypatch.delattr("opgrid.compat.adapter.points_of")
    assert "old" in load_sets(set_loader(paths=(ops,)))
    assert not [name for name in sys.modules if re.match(r"tflite\b|.*lite\.testing\.zip", name)]


@pytest.mark.slow
def test_a_script_can_call_the_api(tmp_path):
    script = OLD.replace(
        "from tensorflow.lite.testing import zip", "from opgrid import compat as zip"
    )
    script = script.replace("tensorflow.lite.testing.zip_test_utils", "opgrid.compat")
    script += """
if __name__ == "__main__":
    options = zip_test_utils.Options()
    options.output_path, options.zip_to_output = "out", "old.zip"
    make_old_tests(options)
"""
    subprocess.run([sys.executable, write(tmp_path / "mine.py", script)], cwd=tmp_path, check=True)
    assert len(index(tmp_path / "out/old.zip")) == 2


@pytest.mark.slow
def test_both_examples_of_the_docs_generate(tmp_path):
    examples = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/guides/switching.md").read_text(), re.S
    )
    for name, text in zip(("before", "after"), examples, strict=True):
        write(tmp_path / f"{name}.py", text.replace("cube", name))
    assert (
        in_process("generate", "before", "after", "--ops", tmp_path, "--out", tmp_path).returncode
        == 0
    )
