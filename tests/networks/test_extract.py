import os

import numpy as np
import pytest

from helpers import ROOT, SHARED, in_process, index, members, needs_shared, opgrid, run, with_path
from opgrid import InputError, read_cases
from opgrid.networks.data import Sizes, load_data
from opgrid.networks.loading import load_network
from opgrid.networks.model_file import ModelFile

KERNEL_SETS = [f"--backend=litert-{name}" for name in ("reference", "builtin", "xnnpack")]
WHOLE, UNCHANGED = "net/float/random/layer=all", "net/float/random/layer=unchanged"
WRONG = ["--backend", f"{ROOT / 'tests/data/wrong_layer.py'}:run"]


def test_each_layer_is_fed_what_the_one_before_gave(files):
    *layers, whole, unchanged = read_cases(files / "cut")
    assert [case.params["op"] for case in layers][:2] == ["CONV_2D", "CONV_2D"]
    first, second = (case.invocations[3] for case in layers[:2])
    assert np.array_equal(first.inputs["x0"][0], np.load(files / "data.npz")["x"][3].astype("f4"))
    assert np.array_equal(second.inputs["x0"], first.outputs["y0"].value)
    assert whole.id == "net/float/random/layer=all"
    assert unchanged.invocations[0].outputs.keys() == {"scores"}
    assert not [name for name in members(files / "cut/net.zip") if name.endswith(".txt")]


def test_a_wrong_layer_is_named_alone_and_in_the_whole(files, tmp_path):
    environment = os.environ | {"DEPTH": "16"}
    result = run(tmp_path, files / "cut", *WRONG, "--report", tmp_path / "report", env=environment)
    wrong = "net/float/random/layer=1,op=CONV_2D"
    others = {case_id: outcome for case_id, outcome in result.outcomes.items() if outcome != "pass"}
    assert others == {wrong: "mismatch", WHOLE: "mismatch", UNCHANGED: "mismatch"}
    assert {each["output"] for each in result.lines[WHOLE]["mismatches"]} == {"opgrid_layer_1"}
    assert f":run: {wrong}" in result.stdout
    figures = result.lines["net/float/random/layer=all"]["figures"]
    assert figures["error of opgrid_layer_0"] == 0 < figures["error of opgrid_layer_1"]
    assert figures["top-1 agreement"] < 1
    page = (tmp_path / "report/index.html").read_text()
    assert wrong in page.partition("wrong by itself")[2].partition("</p>")[0]

    opgrid("extract", files / "net.tflite", "--tolerance", 0.01, "--out", tmp_path / "strict")
    strict = run(tmp_path, tmp_path / "strict", *WRONG, env=environment)
    assert strict.outcomes["net/float/random/layer=all"] == "mismatch"


@pytest.mark.parametrize(
    "arguments",
    [
        ["saved", "--batch-size", 3],
        ["frozen.pb", "--input=image", "--output=scores:0"],
        ["net.keras"],
    ],
)
def test_other_formats(files, tmp_path, arguments):
    assert in_process("extract", *arguments, "--out", tmp_path / "cut", cwd=files).returncode == 0
    outcomes = run(tmp_path, tmp_path / "cut", "--backend=litert-builtin").outcomes
    assert set(outcomes.values()) == {"pass"}
    (value,) = next(read_cases(tmp_path / "cut")).invocations[0].inputs.values()
    assert len(value) == (3 if "saved" in arguments else 1)


def test_a_tflite_file_needs_no_tensorflow(files, tmp_path):
    (tmp_path / "tensorflow.py").write_text("raise ImportError")
    blocked = with_path(tmp_path)
    opgrid("extract", files / "net.tflite", "--out", tmp_path / "cut", env=blocked)
    assert index(tmp_path / "cut/net.zip").keys() == index(files / "cut/net.zip").keys()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["frozen.pb", "--input=imag", "--output=scores"], "did you mean image"),
        (["data.npz"], "is no model that opgrid knows"),
        (["absent.tflite"], "cannot read absent.tflite"),
        (["net.tflite", "--shape", "image=2x7x6x3"], "does not fit image, which is ?x6x6x3"),
        (["net.tflite", "--out", "saved"], "did not write"),
    ],
)
def test_wrong_usage(files, tmp_path, arguments, message):
    result = opgrid("extract", "--out", tmp_path / "cut", *arguments, cwd=files)
    assert (result.returncode, message in result.stderr) == (2, True), result.stderr
    assert not (tmp_path / "cut").exists()


def loaded(files, path):
    return load_data(path, load_network(ModelFile(files / "net.tflite")), Sizes(2, {}), 0, 0)


def test_a_folder_of_samples_with_or_without_a_batch_axis(files, tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((6, 6, 3)))
    np.savez(tmp_path / "b.npz", image=np.ones((2, 1, 6, 6, 3), "f2"))
    feeds = list(loaded(files, tmp_path).feeds())
    assert [feed["image"].mean(axis=(1, 2, 3)).tolist() for feed in feeds] == [[0, 1], [1, 0]]
    assert feeds[0]["image"].dtype == np.float32


def test_labels_under_another_key_are_not_dropped_in_silence(files, tmp_path, capsys):
    np.savez(tmp_path / "data.npz", x=np.zeros((2, 6, 6, 3)), labels=[0, 1])
    assert loaded(files, tmp_path / "data.npz").labels is None
    assert "no input takes the data's labels; labels go in 'y'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"picture": np.zeros((6, 6, 3))}, "no array 'image' or 'x'; it has picture"),
        ({"x": np.zeros((4, 3, 6, 6))}, "the shape 4x3x6x6, not Nx6x6x3"),
        ({"x": np.zeros((6, 6, 3), int)}, "the dtype int64, and the model takes float32"),
        ({"x": np.zeros((2, 6, 6, 3)), "y": np.zeros(3)}, "2 for image, 3 for the labels"),
        ({"x": np.zeros((0, 6, 6, 3))}, "0 for image"),
        ({"x": np.array([{}])}, "would have to be unpickled"),
    ],
)
def test_wrong_data_is_named(files, tmp_path, arrays, message):
    np.savez(tmp_path / "data.npz", **arrays)
    with pytest.raises(InputError, match=message):
        loaded(files, tmp_path / "data.npz")


@pytest.mark.slow
@needs_shared
def test_real_models_pass_layer_by_layer(tmp_path):
    models = SHARED / "models"
    samples = ["--data", models / "kws/samples.npz"]
    given = [["resnet8_float.tflite"], ["resnet8_int8.tflite"], ["kws/kws_int8.tflite", *samples]]
    for name, *more in [*given, ["kws/saved_model", *samples]]:
        assert opgrid("extract", models / name, *more, "--out", tmp_path / "cut").returncode == 0
    assert "OK: 198 results" in opgrid("run", tmp_path / "cut", *KERNEL_SETS).stdout
    wrong = opgrid("run", tmp_path / "cut", *WRONG, env=os.environ | {"DEPTH": "64"}).stdout
    for first in ("resnet8_int8/int8_io/random/layer=9", "resnet8_float/float/random/layer=9"):
        assert f":run: {first},op=CONV_2D" in wrong
    assert ":run: kws_int8/int8_io/random/layer=2,op=CONV_2D" in wrong
