import csv
import json
import re

import numpy as np
import pytest
import yaml
from ai_edge_litert import schema_py_generated as schema
from forking import Forked

from helpers import eventually, opgrid, write
from opgrid import Builder
from opgrid.flatmodel.codec import pack_model, unpack_model
from opgrid.flatmodel.model import read_model
from opgrid.flatmodel.writer import write_model
from opgrid.generators.reference import run_reference
from opgrid.networks.loading import load_network
from opgrid.networks.model_file import ModelFile
from opgrid.networks.tuning.calibration import calibrate, layers_of, with_unique_names
from opgrid.networks.tuning.correction import corrected
from opgrid.networks.tuning.quantizing import quantize, quantized_anyway
from opgrid.networks.tuning.recipe import Recipe
from opgrid.suite.modes import Mode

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
    keys = [json.loads(line)["key"] for line in log.read_text().splitlines()]
    assert (keys[: len(before)], len(set(keys))) == (before, len(before) + 20)
    lead = result.stdout.splitlines()[1]
    assert re.search("on 20 held out samples: .* (meets|misses) the budget", lead)
    assert ("misses" in lead) == ("FAILED" in result.stdout) == (result.returncode == 1)

    model = (out / "model.tflite").read_bytes()
    rows = list(csv.DictReader((out / "trials.csv").read_text().splitlines()))
    sizes = [int(row["size"]) for row in rows if row["meets"] == "True"]
    assert len(model) in sizes
    assert 0.6 * len(model) <= min(sizes)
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


def tuned(files, tmp_path, *flags, model="net.tflite", data="data.npz"):
    result = opgrid("tune", model, "--data", data, "--out", tmp_path / "out", *flags, cwd=files)
    path = tmp_path / "out/model.tflite"
    return result, read_model(path.read_bytes()) if path.exists() else None


def test_a_model_from_pytorch_is_really_quantized_and_may_be_all_integer(files, tmp_path):
    root = unpack_model((files / "net.tflite").read_bytes())
    root.metadata.append(schema.MetadataT("keep_stablehlo_constant", len(root.buffers)))
    root.buffers.append(schema.BufferT(b"true"))
    (tmp_path / "torch.tflite").write_bytes(pack_model(root))
    flags = "--integer", "--at-least=0.8", "--trials=2"
    result, model = tuned(files, tmp_path, *flags, model=tmp_path / "torch.tflite")
    assert result.returncode == 0, result.stdout + result.stderr
    assert "the budget of at least 0.8" in result.stdout
    assert "float32" not in {tensor.dtype for tensor in model.tensors()}
    assert 'id="chosen"' in (tmp_path / "out/index.html").read_text()


def test_labels_that_the_float_model_never_gives_are_refused(files, tmp_path):
    data = np.load(files / "data.npz")
    np.savez(tmp_path / "wrong.npz", x=data["x"], y=(data["y"] + 1) % 5)
    result, _ = tuned(files, tmp_path, data=tmp_path / "wrong.npz")
    assert (result.returncode, "no better than chance" in result.stderr) == (2, True)


def test_a_miss_on_the_held_out_samples_fails(files, tmp_path):
    text = "def few(outputs, labels): return float(len(labels) > 20)"
    flags = "--metric", f"{write(tmp_path / 'mine.py', text)}:few", "--at-least=1", "--trials=1"
    result, _ = tuned(files, tmp_path, *flags)
    assert (result.returncode, "only on the samples that it was tuned on" in result.stdout) == (
        1,
        True,
    )
    assert '<p id="verdict"><b class="bad">' in (tmp_path / "out/index.html").read_text()


@pytest.mark.parametrize(("cosine", "weights"), [(0.98, "int4"), (0.9995, "int8")])
def test_an_embedding_behind_a_composite_gets_the_fewest_bits_that_do(
    files, tmp_path, cosine, weights
):
    b = Builder(0, "", Mode.FLOAT)
    inner = {"name": "odml.tanh", "decomposition_subgraph_index": lambda x: b.op("TANH", x)}
    x = b.op("STABLEHLO_COMPOSITE", b.input("x", (1, 256)), **inner, composite_attributes={})
    y = b.op("FULLY_CONNECTED", x, b.constant("w", (128, 256)), None)
    (tmp_path / "m.tflite").write_bytes(write_model(b._model(y)))
    np.savez(tmp_path / "x.npz", x=np.random.default_rng(0).normal(size=(40, 256)))
    flags = f"--at-least={cosine}", "--trials=8"
    result, model = tuned(
        files, tmp_path, *flags, model=tmp_path / "m.tflite", data=tmp_path / "x.npz"
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "cosine on 10 held out samples" in result.stdout
    (layer,) = (op for op in model.main.operators if op.name == "FULLY_CONNECTED")
    assert layer.inputs[1].dtype == weights
