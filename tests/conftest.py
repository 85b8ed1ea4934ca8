import pytest
from forking import start_server
from hypothesis import settings

from helpers import ROOT, SAMPLE, in_process, op_file, opgrid

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _fork_server():
    start_server()


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """A folder of zips with a dozen varied cases. Tests must not change it."""
    out = tmp_path_factory.mktemp("sample")
    sets = {case_id.partition("/")[0] for case_id in SAMPLE}
    result = in_process("generate", *sets, *(f"--only={each}" for each in SAMPLE), "--out", out)
    assert result.returncode == 0, result.stdout
    return out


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


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    """A folder with `zips`, `results.jsonl` and `report`, and what the run printed."""
    folder = tmp_path_factory.mktemp("planted")
    ops = op_file(folder, OPS)
    made = in_process("generate", "window", "softplus", "--ops", ops, "--out", folder / "zips")
    assert made.returncode == 0, made.stdout
    (folder / "planted.py").write_bytes(PLANTED.read_bytes())
    backends = [f"--backend=planted:{name}" for name in FAULTS]
    outputs = ["--results", "results.jsonl", "--report", "report"]
    ran = opgrid("run", "zips", *backends, *outputs, cwd=folder)
    assert ran.returncode == 1, ran.stderr
    return folder, ran.stdout
