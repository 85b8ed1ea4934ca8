"""The catalogue has upstream's sets, and shows the bugs that others have reported."""

import csv

import pytest

from helpers import SHARED, in_process, index, needs_shared, run

# Each case, and the rule that explains it on the reference kernels. A sound twin needs none.
REPORTED = {
    "softplus/float/edges/shape=67": "softplus-overflows",
    "expm1/float/edges/shape=67": "expm1-cancels",
    "arg_min_max/float/nonfinite/arg=max,axis=1,pattern=walking_nan,shape=5x5": (
        "argmax-is-misled-by-nan"
    ),
    "div/float/random/second=zeros,shapes=67_67": "division-by-constant-zero-is-finite",
    "l2norm/float/edges/axis=none,shape=2x2": "l2-normalize-fuses-several-axes",
    "fuse_single_values/float/random/bias=1,op=add,operand=1,shape=1x2,units=1": (
        "one-element-addend-is-folded-into-matmul"
    ),
    "add/int8_io/random/calibration=correlated,shapes=67_67": (
        "quantized-add-aborts-when-operands-cancel"
    ),
    "squared_difference/16x8/random/shapes=67_67": "int16-squared-difference-has-no-kernel",
    "loop_in_every_mode/int8/random/body=plain,loop=fixed": "calibrating-a-loop-crashes",
    "loop_in_every_mode/int8/random/body=plain,loop=unrolled": None,
    "aware_join/int8/random/join=concat,last=false,ranges=inside": (
        "joined-tensors-take-the-first-range"
    ),
    "aware_join/int8/random/join=concat,last=false,ranges=same": None,
    "aware_activations_joined/int8/random/bits=16,last=6": (
        "converter-rejects-its-16-bit-concatenation"
    ),
    "aware_activations_joined/int8/random/bits=8,last=6": None,
    "aware_layers/int8/random/layer=dense,weights=lopsided": "aware-weights-keep-their-zero-point",
    "aware_layers/int8/random/layer=dense,weights=narrow": None,
    "pool_after_fill/int8/random/by=pad,fill=lowest,pool=max": "huge-constant-ruins-a-scale",
    "pool_after_fill/int8/random/by=pad,fill=moderate,pool=max": None,
    "keras_rnn/float/random/cell=GRU,state=kept": None,
}
ON_XNNPACK = {
    "exp/float/nonfinite/shape=67": "xnnpack-exp-of-nan",
    "fully_connected/float/random/shape=2x1x2x1x2x3x5,units=9": "xnnpack-claims-rank-7-matmul",
    "kernel_tanh/16x8/random/fixed=all": "optimized-q3-12-gates-lose-two-bits",
    "kernel_logistic/16x8/random/fixed=all": "optimized-q3-12-gates-lose-two-bits",
}
# The kernels pass over a NaN, as they may. TensorFlow gives NaN.
DROP_NAN = ["reduce_max/float/nonfinite/axis=0,shape=3x67", "minimum/float/nonfinite/shapes=67_67"]
INT64_K = "topk/float/random/k=3,k_type=int64,shape=4x17"
ROUNDING = "conv/int8_io/random/channels=32,shape=1x16x16x8"


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    out = tmp_path_factory.mktemp("reported")
    only = [
        f"--only={case_id}" for case_id in (*REPORTED, *ON_XNNPACK, *DROP_NAN, INT64_K, ROUNDING)
    ]
    assert in_process("generate", *only, "--out", out).returncode == 0
    return out


def test_the_generator_shows_the_reported_bugs(suite):
    lines = {k: line for path in suite.glob("*.zip") for k, line in index(path).items()}
    assert {case_id: lines[case_id].get("known_bug") for case_id in REPORTED} == REPORTED
    assert lines[INT64_K]["outcome"] == "unconvertible"


def test_xnnpack_shows_its_own_and_rounds_within_the_bound(suite, tmp_path):
    lines = run(tmp_path, suite, "--backend", "litert-xnnpack").lines
    assert {case_id: lines[case_id].get("known_bug") for case_id in ON_XNNPACK} == ON_XNNPACK
    assert lines[ROUNDING]["outcome"] == "pass"


@needs_shared
def test_every_set_of_upstream_has_a_namesake():
    with (SHARED / "upstream/sets.tsv").open() as file:
        names = {row["set"] for row in csv.DictReader(file, delimiter="\t")}
    assert len(names) == 186
    assert names <= {line.split()[0] for line in in_process("list").stdout.splitlines()}


def test_a_usual_answer_for_nan_fails_only_where_tensorflows_is_demanded(suite, tmp_path):
    arguments = [suite, "--backend", "litert-reference", *(f"--only={each}" for each in DROP_NAN)]
    assert set(run(tmp_path, *arguments).outcomes.values()) == {"pass"}
    baseline = tmp_path / "baseline.jsonl"
    run(tmp_path, *arguments, "--nonfinite-are-errors", "--write-baseline", baseline)
    strict = run(tmp_path, *arguments, "--nonfinite-are-errors", "--baseline", baseline)
    assert [line["mismatches"][0]["want"] for line in strict.lines.values()] == ["nan"] * 2
    assert all(line["unexpected"] for line in strict.lines.values())
