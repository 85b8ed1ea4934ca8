"""`--source torch` and `--source jax`, in the environment that `make frameworks` sets up."""

import os
import subprocess

import pytest

from helpers import ROOT, index, opgrid, require, run, write
from opgrid.generators.declare.sources import SOURCES

pytestmark = pytest.mark.slow

ENVIRONMENT = ROOT / ".venv-frameworks"
OPS = {
    "torch": """
        import torch
        from opgrid import ALL_MODES, grid, op_set

        @op_set(source="torch", modes=ALL_MODES, values="random", emits="FULLY_CONNECTED")
        def dense(t):
            return t.module("layer", lambda: torch.nn.Linear(32, 8))(t.input("x", (3, 32))).relu()

        @op_set(source="torch", values="random")
        @grid(width=[3, 4])
        def mine(t, width):
            return torch.nn.functional.interpolate(t.input("x", (1, 1, 1, 2)), size=(1, width))

        @op_set(source="torch", values="random")
        def careless(t):
            return torch.nn.Linear(2, 2)(t.input("x", (2,)))
    """,
    "jax": """
        import jax
        from opgrid import ALL_MODES, Domain, grid, op_set

        @op_set(source="jax", modes=ALL_MODES, values="random", emits="FULLY_CONNECTED")
        def dense(t):
            return jax.nn.relu(t.input("x", (3, 32)) @ t.constant("w", (32, 8)))

        @op_set(source="jax", values="random")
        @grid(width=[3, 4])
        def mine(t, width):
            x = t.input("x", (17,), domain=Domain(low=0) if width == 4 else Domain())
            return jax.lax.rem(x, 1.5)

        @op_set(source="jax", values="random")
        def careless(t):
            return t.input("x", (None, 2))
    """,
}
# A sample of each catalogue, with the rule that explains each case.
SAMPLES = {
    "torch": {
        "torch_addmm/float/random/sample=0": None,
        "torch_addmm/float/random/sample=1": None,
        "torch_layer_resize/float/random/how=nearest,sizes=2x3": "torch-nearest-rounds-its-places",
        "torch_layer_resize/float/random/how=nearest,sizes=3x6": None,
    },
    "jax": {
        "jax_lax_rem/float/random/dtype=float32": "rem-takes-the-divisors-sign",
        "jax_numpy_remainder/float/random/dtype=float32": None,
        "jax_numpy_sort/float/random/axis=0,dtype=float32": "lowered-operators-have-no-kernel",
        "jax_nn_softmax/float/random/axis=-1,dtype=float32": None,
    },
}


@pytest.fixture(scope="module", params=list(OPS))
def made(request, made_once):
    """The source's name, and a folder with its user's sets and the sample in `zips`."""
    require((ENVIRONMENT / "installed").exists(), "`make frameworks` has not run")
    source = request.param

    def fill(folder):
        write(folder / "my_ops.py", OPS[source])
        patterns = ["dense/*", "mine/*", "careless/*", *SAMPLES[source]]
        sets = dict.fromkeys(each.partition("/")[0] for each in patterns)
        arguments = *sets, *(f"--only={each}" for each in patterns), "--ops=my_ops.py", "--audit"
        result = opgrid("generate", *arguments, "--source", source, "-j1", cwd=folder, fresh=True)
        (folder / "stdout.txt").write_text(result.stdout)

    fill.__name__ = f"made_with_{source}"
    return source, made_once(fill)


def cases_of(folder):
    return {k: line for path in folder.glob("zips/*.zip") for k, line in index(path).items()}


def test_the_sample_of_the_catalogue_shows_its_bugs(made):
    source, folder = made
    lines = cases_of(folder)
    assert {k: lines[k].get("known_bug") for k in SAMPLES[source]} == SAMPLES[source]
    assert all(lines[k]["outcome"] == "ok" for k, bug in SAMPLES[source].items() if not bug)
    assert " 0 differ" in (folder / "stdout.txt").read_text()


def test_a_users_layer_is_quantized_in_each_mode_and_runs(made, tmp_path):
    lines = {k.split("/")[1]: v for k, v in index(made[1] / "zips/dense.zip").items()}
    types = {
        mode: next(op["dtype"] for op in line["operators"] if op["name"] == "FULLY_CONNECTED")
        for mode, line in lines.items()
    }
    floats = dict.fromkeys(["float", "dynamic", "int4"], "float32")
    assert types == floats | {"int8": "int8", "int8_io": "int8", "16x8": "int16"}
    assert len({line["model_sha256"] for line in lines.values()}) == 6
    ran = run(tmp_path, made[1] / "zips/dense.zip", "--backend", "litert-builtin")
    assert list(ran.outcomes.values()) == ["pass"] * 6


def test_a_careless_set_is_blamed_itself(made):
    (line,) = index(made[1] / "zips/careless.zip").values()
    assert (line["outcome"], line["blame"]) == ("set_error", "set")


def test_a_wrong_conversion_is_flagged_and_a_script_shows_it_without_opgrid(made, tmp_path):
    source, folder = made
    (case_id, wrong), (_, sound) = index(folder / "zips/mine.zip").items()
    assert (wrong["outcome"], wrong["blame"], sound["outcome"]) == ("disputed", "converter", "ok")
    arguments = case_id, "--ops=my_ops.py", "--source", source, "--out", tmp_path
    assert opgrid("repro", *arguments, cwd=folder, fresh=True).returncode == 0
    assert "import opgrid" not in (tmp_path / "repro.py").read_text()
    command = [ENVIRONMENT / "bin/python", tmp_path / "repro.py"]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.returncode == 1 and "elements are wrong" in ran.stdout


def test_a_missing_environment_is_named(tmp_path):
    environment = os.environ | {"OPGRID_FRAMEWORKS": str(tmp_path)}
    result = opgrid("generate", "--source=jax", cwd=tmp_path, env=environment)
    assert result.returncode == 2 and "make frameworks" in result.stderr


def test_an_op_file_without_its_source_is_told_so(tmp_path):
    ops = write(tmp_path / "my_ops.py", OPS["torch"])
    result = opgrid("generate", "dense", "--ops", ops, cwd=tmp_path)
    assert result.returncode == 2 and "--source torch" in result.stderr


@pytest.mark.parametrize("origin", [each for each in SOURCES.values() if not each.apart])
def test_a_sources_record_names_code_that_exists(origin):
    assert all(callable(origin.load(part)) for part in ("loader", "drafts", "repro"))
