import csv
import json
import re

import numpy as np
import pytest
import yaml
from forking import Forked

from helpers import eventually, opgrid, write
from opgrid.flatmodel.model import read_model
from opgrid.generators.reference import run_reference
from opgrid.networks.loading import load_network
from opgrid.networks.model_file import ModelFile
from opgrid.networks.tuning.calibration import calibrate, layers_of, with_unique_names
from opgrid.networks.tuning.correction import corrected
from opgrid.networks.tuning.quantizing import quantize, quantized_anyway
from opgrid.networks.tuning.recipe import Recipe

TUNE = ["tune", "net.tflite", "--data", "data.npz"]


def convolutions(model):
    return [op for op in read_model(model).main.operators if op.name == "CONV_2D"]


def test_each_option_changes_the_model(files):
    model = with_unique_names(load_network(ModelFile(files / "net.tflite")))
    feeds = [{"image": x[None].astype("f4")} for x in np.load(files / "data.npz")["x"]]
    levels = dict.fromkeys(layers_of(model), "quantized")
    plain = Recipe(layers=levels, statistics=calibrate(model, feeds))

    def first(**changes):
        return convolutions(quantize(model, plain.model_copy(update=changes)))[0]

    (x, w, _), original = first().inputs, convolutions(model)[0].inputs[1].constant
    assert (x.dtype, w.lattice.scale.size) == ("int8", 16)
    assert first(layers=levels | {next(iter(levels)): "float"}).inputs[1].dtype == "float32"
    mixed = plain.model_copy(update={"layers": levels | {"Relu_1": "float"}})
    assert [quantized_anyway(quantize(model, r), mixed) for r in (mixed, plain)] == [[], ["Relu_1"]]
    wide = first(activations="16x8").inputs[0]
    assert (wide.dtype, wide.lattice.zero_point) == ("int16", 0)

    def error(built):
        got, wanted = (run_reference(m, read_model(m), feeds).outputs for m in (built, model))
        return np.mean([abs(a["scores"] - b["scores"]) for a, b in zip(got, wanted, strict=True)])

    in_16_bits = quantize(model, plain.model_copy(update={"activations": "16x8"}))
    assert error(in_16_bits) < error(quantize(model, plain)) < 0.02
    assert first(weights="per_tensor").inputs[1].lattice.scale.size == 1
    assert first(ranges="clipped").inputs[0].lattice.scale < x.lattice.scale

    def drift(tensor, measure):
        held = tensor.lattice.real(tensor.constant)
        return np.abs(measure(held, axis=(1, 2, 3)) - measure(original, axis=(1, 2, 3))).mean()

    mended = first(weight_correction=True).inputs[1]
    assert drift(mended, np.std) < drift(w, np.std) / 20
    assert drift(mended, np.mean) < drift(w, np.mean) / 2


def test_correction_leaves_flat_channels_alone():
    weights = np.array([[0.0, 0, 0], [2, 2, 2]])
    assert np.allclose(corrected(weights, 0, per_channel=True), weights)


def test_a_killed_search_goes_on_and_its_configuration_rebuilds_the_model(files, tmp_path):
    out, log = tmp_path / "out", tmp_path / "out/trials.jsonl"
    arguments = [
        *TUNE,
        "--out",
        out,
        "--metric",
        "error",
        "--absolute",
        "0.02",
        "--keep",
        "activations",
    ]
    with Forked(*arguments, "--trials", 999, cwd=files) as process:
        eventually(lambda: log.exists() and log.read_text().count("\n") > 2)
        process.kill()
    before = [json.loads(line)["key"] for line in log.read_text().splitlines()]
    assert read_model((out / "model.tflite").read_bytes()).is_quantized
    result = opgrid(*arguments, "--trials", len(before) + 20, cwd=files)
    assert result.returncode == 0, result.stdout
    keys = [json.loads(line)["key"] for line in log.read_text().splitlines()]
    assert (keys[: len(before)], len(set(keys))) == (before, len(before) + 20)
    lead = result.stdout.splitlines()[1]
    assert re.search("on 20 held out samples: .* (meets|misses) the budget", lead)
    assert ("misses" in lead) == ("WARNING" in result.stdout)

    model = (out / "model.tflite").read_bytes()
    rows = list(csv.DictReader((out / "trials.csv").read_text().splitlines()))
    assert len(model) == min(int(row["size"]) for row in rows if row["meets"] == "True")
    assert "Sensitivity" in (out / "index.html").read_text()
    assert opgrid("run", out / "conformance.zip", "--backend", "litert-builtin").returncode == 0

    applying = ["tune", "net.tflite", "--apply", out / "config.yaml", "--out", tmp_path / "again"]
    assert "accuracy was not measured" in opgrid(*applying, cwd=files).stdout
    measuring = [*arguments[: arguments.index("--out")], *arguments[arguments.index("--out") + 2 :]]
    assert lead in opgrid(*measuring, *applying[2:], cwd=files).stdout
    assert (tmp_path / "again/model.tflite").read_bytes() == model
    config = yaml.safe_load((out / "config.yaml").read_text())
    config["layers"] = dict.fromkeys(config["layers"], "float")
    (out / "config.yaml").write_text(yaml.safe_dump(config))
    opgrid(*applying, cwd=files)
    assert not read_model((tmp_path / "again/model.tflite").read_bytes()).is_quantized

    warm = [*TUNE, "--out", tmp_path / "warm", "--history", out, "--trials", 3]
    opgrid(*warm, "--objective", "latency", cwd=files)
    warmed = [
        json.loads(line) for line in (tmp_path / "warm/trials.jsonl").read_text().splitlines()
    ]
    assert {trial["key"] for trial in warmed} <= set(keys)
    assert all(trial["score"] == trial["details"]["latency"] for trial in warmed)


def test_a_criterion_that_cannot_be_met_still_leaves_a_model(files, tmp_path):
    text = (
        "def exact(outputs, labels): return -abs(outputs['scores'].sum(1) - 1).max() * len(labels)"
    )
    metric = ["--metric", f"{write(tmp_path / 'mine.py', text)}:exact", "--absolute", 0]
    result = opgrid(*TUNE, *metric, "--trials", 2, "--out", tmp_path / "out", cwd=files)
    assert (result.returncode, "no model kept the loss within 0" in result.stdout) == (1, True)
    assert (tmp_path / "out/model.tflite").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--relative", 0.1, "--absolute", 0.1], "one finite criterion"),
        (["--metric", "top2"], "did you mean top1"),
        (["--keep", "range"], "did you mean ranges"),
        (["--apply", "data.npz"], "data.npz"),
    ],
)
def test_wrong_usage(files, tmp_path, arguments, message):
    result = opgrid(*TUNE, "--out", tmp_path / "out", *arguments, cwd=files)
    assert (result.returncode, message in result.stderr) == (2, True), result.stderr
