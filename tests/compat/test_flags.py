"""Each flag of `generate-examples`, and its namesake in `generate`, shows in the zip."""

import json

import pytest

from helpers import in_process, index, members
from opgrid import read_cases
from opgrid.compat.options import Options, flags_of, options_of


@pytest.fixture
def examples(ops, tmp_path):
    def generate(name, *flags):
        result = in_process(
            "generate-examples", tmp_path, "--zip_to_output", name, "--ops", ops, *flags
        )
        result.path = tmp_path / name
        result.lines = list(index(result.path).values()) if result.path.exists() else None
        return result

    return generate


def operators(lines):
    return {operator["name"] for line in lines for operator in line.get("operators", ())}


def flags(path):
    stated = json.loads(members(path)["suite.json"])["flags"]
    return {name: value for name, value in stated.items() if name != "ops"}


@pytest.mark.slow
def test_several_sets_graphdefs_flex_the_future_and_an_option_that_files_read(examples):
    sets = "erf_with-flex,future_forward-compat,learned,dense,rank"
    chosen = ["--save_graphdefs", "--run_with_flex", "--make_forward_compat_test"]
    result = examples("all.zip", "--test_sets", sets, *chosen, "--skip_high_dimension_inputs")
    assert result.returncode == 0, result.stdout
    files = members(result.path)
    assert {"report_erf.html", "report_rank.html"} < files.keys()
    assert all(f"{name}_".encode() in files["manifest.txt"] for name in ("erf", "future", "dense"))
    assert "FlexErf" in operators(result.lines)
    assert operators(line for line in result.lines if "future/" in line["id"]) == {"ABS"}
    assert not any("1x1x1x2x40" in line["id"] for line in result.lines)
    frozen = next(data for name, data in files.items() if "learned" in name and "pbtxt" in name)
    assert b"Placeholder" in frozen
    assert b"VarHandleOp" not in frozen


@pytest.mark.slow
def test_without_those_flags(examples):
    result = examples("plain.zip", "--test_sets", "erf,future,dense")
    assert (result.returncode, "unconvertible (converter)" in result.stdout) == (1, True)
    assert operators(line for line in result.lines if "future/" in line["id"]) == {"NEG"}
    assert any("1x1x1x2x40" in line["id"] for line in result.lines)
    assert not any(name.endswith(".pbtxt") for name in members(result.path))


@pytest.mark.slow
def test_converter_errors(examples):
    assert examples("erf_xnnpack.zip", "--ignore_converter_errors").returncode == 0
    assert examples("inspected.zip").returncode == 0
    assert examples("inspected.zip", "--known_bugs_are_errors").returncode == 1


def test_tensorflows_failures_are_counted(examples):
    result = examples("both.zip", "--test_sets", "miscounted,useless")
    assert result.returncode == 1
    assert "miscounted: TensorFlow fails 1 times, and 0 were expected" in result.stdout
    assert "useless: TensorFlow fails in 6 of 7 cases, which is over 80%" in result.stdout


@pytest.mark.slow
def test_the_limit(examples):
    refused = examples("many.zip")
    assert (refused.returncode, refused.lines) == (1, None)
    assert "501 combinations" in refused.stdout
    assert len(examples("many.zip", "--no_tests_limit").lines) == 501


def test_edge_tpu(examples):
    result = examples("a_edgetpu.zip", "--test_sets", "dense,relu6", "--make_edgetpu_tests")
    assert result.returncode == 0, result.stdout
    assert {line["id"].split("/")[1] for line in result.lines} == {"uint8_io"}
    cases = [case for case in read_cases(result.path) if case.id.startswith("dense")]
    (first,), _ = (case.invocations for case in cases)
    assert first.inputs["x"].max() > 200 > 50 > first.inputs["x"].min()
    assert [each.value.dtype.name for each in first.outputs.values()] == ["uint8"]


@pytest.mark.slow
@pytest.mark.parametrize("more", [[], ["--hlo_aware_conversion"]])
def test_tf_ptq_is_in_the_mode_for_hlo_with_or_without_its_flag(examples, more):
    result = examples("dense.zip", "--make_tf_ptq_tests", *more)
    assert flags(result.path) == {"tf_ptq": "DEFAULT"}
    assert "TensorFlow 2.22" in result.stderr
    # These hold the warning to the truth.
    assert any(name.startswith("Flex") for name in operators(result.lines))
    assert "converter_error" in {line["outcome"] for line in result.lines}
    assert {(x["params"]["tf_ptq"], x["params"]["fully_quantize"]) for x in result.lines} == {
        (True, True),
        (True, False),
    }


@pytest.mark.slow
def test_the_quantizer_switch(examples):
    def int8_models(*more):
        lines = examples("dense_mlir-quant.zip", *more).lines
        return {line["model_sha256"] for line in lines if "/int8/" in line["id"]}

    old, new = int8_models(), int8_models("--mlir_quantizer")
    assert len(old) == len(new) == 2
    assert old.isdisjoint(new)


@pytest.mark.slow
def test_generate_has_the_useful_ones(tmp_path):
    def generated(*more):
        only = [
            "--only=topk/float/random/k=3,k_type=int64,shape=4x17",
            "--only=conv/int8/random/shape=1x3x4x17",
        ]
        in_process(
            "generate", "topk", "conv", *only, "--combine", "one.zip", "--out", tmp_path, *more
        )
        return list(index(tmp_path / "one.zip").values())

    flex, conv = generated("--flex", "--forward-compat")
    assert (operators([flex]), flex["outcome"]) == ({"FlexTopKV2"}, "unverified")
    assert flags(tmp_path / "one.zip") == {"flex": "True", "forward_compat": "True"}
    custom, old_conv = generated("--custom-ops", "--old-quantizer")
    assert operators([custom]) == {"TopKV2"}
    assert old_conv["outcome"] == "ok"
    assert old_conv["model_sha256"] != conv["model_sha256"]


def test_wrong_usage(examples):
    assert "did you mean dense" in examples("dens.zip").stderr
    assert "ends in .zip" in examples("dense").stderr


@pytest.mark.parametrize(
    ("asked", "seen"),
    [
        (Options(), True),
        (Options(make_tf_ptq_tests=True), True),
        (Options(make_tf_ptq_tests=True, hlo_aware_conversion=False), False),
    ],
)
def test_an_op_file_sees_hlo_aware_conversion_unless_a_script_turns_it_off(asked, seen):
    assert options_of(flags_of(asked), "dense").hlo_aware_conversion is seen
