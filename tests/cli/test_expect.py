"""`opgrid explain MODEL --data IN --expect OUT`"""

import numpy as np
import pytest

from helpers import in_process, make_case
from opgrid.flatmodel.model import read_model

pytestmark = pytest.mark.slow

X = np.random.default_rng(0).uniform(-3, 3, (6, 17)).astype(np.float32)


def explain(tmp_path, case_id, wanted, *more):
    (tmp_path / "m.tflite").write_bytes(make_case(case_id).model)
    np.savez(tmp_path / "in.npz", x=X)
    np.savez(tmp_path / "out.npz", **wanted)
    arguments = "m.tflite", "--data", "in.npz", "--expect", "out.npz", *more
    return in_process("explain", *arguments, cwd=tmp_path)


FLOAT, INT8 = (f"tanh/{mode}/random/shape=3x17" for mode in ("float", "int8_io"))


@pytest.mark.parametrize("case_id", [FLOAT, INT8])
def test_the_frameworks_outputs_agree_under_any_name(tmp_path, case_id):
    result = explain(tmp_path, case_id, {"logits": np.tanh(X)})
    assert result.returncode == 0 and "On 6 of 6 samples, the model means" in result.stdout


@pytest.mark.parametrize(("case_id", "error"), [(FLOAT, 1e-4), (INT8, 0.06)])
def test_one_wrong_element_in_the_last_sample_is_found(tmp_path, case_id, error):
    wanted = np.tanh(X)
    wanted[5, 3] += error
    result = explain(tmp_path, case_id, {"y": wanted})
    assert result.returncode == 1 and "differs in 1 of 102; at [5, 3]" in result.stdout


def test_another_layout_differs(tmp_path):
    result = explain(tmp_path, FLOAT, {"y": np.tanh(X).T})
    assert result.returncode == 1 and "[17, 6]" in result.stdout


def test_a_ruined_scale_is_no_agreement(tmp_path):
    case = make_case("pool_after_fill/int8/random/by=pad,fill=lowest,pool=min")
    x = np.random.default_rng(0).uniform(-4, 4, read_model(case.model).inputs["x"].shape)
    (tmp_path / "m.tflite").write_bytes(case.model)
    np.savez(tmp_path / "in.npz", x=x)
    np.savez(tmp_path / "out.npz", y=x.min((1, 2)))
    result = in_process("explain", "m.tflite", "--data=in.npz", "--expect=out.npz", cwd=tmp_path)
    assert result.returncode == 1 and "is in doubt" in result.stdout


@pytest.mark.parametrize(
    ("wanted", "more", "message"),
    [
        ({"a": X, "b": X}, [], "has no array 'y'; it has a, b"),
        ({"y": np.array(["a"])}, [], "only real numbers"),
        ({"y": X}, ["--backend", "litert-builtin"], "no back end"),
    ],
)
def test_bad_input_is_named(tmp_path, wanted, more, message):
    result = explain(tmp_path, FLOAT, wanted, *more)
    assert result.returncode == 2 and message in result.stderr
