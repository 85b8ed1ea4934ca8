import fcntl
import os
import shutil

import pytest
from forking import start_server
from hypothesis import settings

from helpers import ROOT, SAMPLE, in_process, op_file, opgrid

# Each new Python would start threads for NumPy that spin, and the tests keep all cores busy anyway.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


# A test that needs one of these is slow without a mark of its own.
SLOW_FIXTURES = {"files", "local", "past_micros_limits", "planted", "request_", "suite"}


def pytest_itemcollected(item):
    if SLOW_FIXTURES.intersection(item.fixturenames):
        item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def _fork_server():
    start_server()


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """Gives the folder that `fill(folder)` has filled, in whichever xdist worker asked first."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def folder_of(fill):
        folder = base / fill.__name__
        with folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.with_suffix(".done").exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                fill(folder)
                folder.with_suffix(".done").touch()
        return folder

    return folder_of


@pytest.fixture(scope="session")
def sample(made_once):
    """A folder of zips with a dozen varied cases. Tests must not change it."""
    return made_once(generate_sample)


def generate_sample(out):
    sets = {case_id.partition("/")[0] for case_id in SAMPLE}
    result = in_process("generate", *sets, *(f"--only={each}" for each in SAMPLE), "--out", out)
    assert result.returncode == 0, result.stdout


PLANTED = ROOT / "tests/data/planted.py"
FAULTS = ["strided", "relu6_in_16x8", "dilated_int8", "deep", "pointwise", "two_bugs", "erratic"]
OPS = """
    @op_set(modes=["float", "int8_io", "16x8"], values="random")
    @grid(
        shape=[(1, 7, 7, depth) for depth in (2, 8, 9, 17)],
        kernel=[(1, 1), (2, 2)],
        stride=[(1, 1), (2, 2), (1, 2)],
        dilation=[(1, 1), (2, 1), (1, 3)],
        padding=["SAME", "VALID"],
        activation=["none", "relu6"],
        where=lambda kernel, stride, dilation: dilation == (1, 1) or stride == (1, 1) < kernel,
    )
    def window(t, shape, kernel, stride, dilation, padding, activation):
        w = t.constant("w", (*kernel, shape[-1], 2))
        y = tf.nn.conv2d(t.input("x", shape), w, stride, padding, dilations=dilation)
        return tf.nn.relu6(y) if activation == "relu6" else y
"""
# The planted back ends are built on LiteRT's kernels, and share this bug of theirs.
INHERITED = """
bugs:
- {name: logarithm-of-a-clamped-infinity, cases: softplus/*, outcome: disputed, cause: Inherited.}
"""


@pytest.fixture(scope="session")
def planted(made_once):
    """A folder with `zips`, `results.jsonl` and `report`, and what the run printed."""
    folder = made_once(run_planted)
    return folder, (folder / "stdout.txt").read_text()


def run_planted(folder):
    ops = op_file(folder, OPS)
    made = in_process("generate", "window", "softplus", "--ops", ops, "--out", folder / "zips")
    assert made.returncode == 0, made.stdout
    (folder / "planted.py").write_bytes(PLANTED.read_bytes())
    backends = [f"--backend=planted:{name}" for name in FAULTS]
    (folder / "inherited.yaml").write_text(INHERITED)
    outputs = ["--results", "results.jsonl", "--report", "report", "--known-bugs", "inherited.yaml"]
    outputs.append("--accuracy=litert-reference")
    ran = opgrid("run", "zips", *backends, *outputs, "--jobs", 2, cwd=folder)
    assert ran.returncode == 1, ran.stderr
    (folder / "stdout.txt").write_text(ran.stdout)


SUMS = """
from opgrid import grid, op_set

@op_set(source="direct", modes="float", values=["random", "edges", "nonfinite"])
@grid(dtype=["float32", "int64"], activation=["NONE", "RELU6"], size=[5, 67])
def sums(b, dtype, activation, size):
    x, y = (b.input(name, (2, size), dtype) for name in "xy")
    return b.op("ADD", x, y, fused_activation_function=activation)
"""


@pytest.fixture(scope="session")
def own_sums(made_once):
    """A user's small suite, which shows some of ADD's requirements and leaves others open."""
    return made_once(generate_sums) / "zips"


def generate_sums(folder):
    (folder / "sums.py").write_text(SUMS)
    arguments = "sums", "--source=direct", "--ops=sums.py", "--out=zips"
    made = in_process("generate", *arguments, cwd=folder)
    assert made.returncode == 0, made.stdout + made.stderr
