"""A new runtime's first run leads to its real bugs, and to a report that can be filed."""

import importlib.util
import subprocess
import sys

import numpy as np
import pytest

import opgrid as library
from helpers import ABS, CONV_INT8, ROOT, compiled, in_process, opgrid, require, run, write
from opgrid.flatmodel.model import read_model

pytestmark = pytest.mark.slow

OPENCV, MNN = f"{ROOT}/examples/opencv.py:OpenCV", f"{ROOT}/examples/mnn.py:Mnn"
SETS = "witness_conv_2d", "witness_depthwise_conv_2d", "kernel_reduce_min", "kernel_equal"
WITHOUT_OPGRID = """
import runpy, sys
sys.modules["opgrid"] = None
sys.path.insert(0, sys.argv[1])
runpy.run_path(sys.argv[1] + "/repro.py")
"""


def generate_layers(folder):
    made = in_process("generate", *SETS, "--source=direct", "--mode=float", "--out", folder)
    assert made.returncode == 0, made.stdout


@pytest.fixture(scope="module")
def layers(made_once):
    return made_once(generate_layers)


def needs(module):
    require(importlib.util.find_spec(module), "run `make runtimes`")


def titles(ran):
    return [line.split(": ", 1)[1] for line in ran.stdout.splitlines() if line.startswith("Cause ")]


@pytest.mark.parametrize("name", ["opencv", "mnn"])
def test_an_example_is_short(name):
    assert len((ROOT / f"examples/{name}.py").read_text().splitlines()) < 50


def test_opencv_from_first_run_to_filed_bug(layers, tmp_path):
    needs("cv2")
    ran = run(tmp_path, layers, "--backend", OPENCV)
    dilated = "CONV_2D on float32 gives wrong values when its largest dilation is above 1 and its"
    assert f"{dilated} padding is SAME" in titles(ran)[:4]

    # One entry stands for both operators that it lacks, and applies with no second run.
    entries = ran.stdout[ran.stdout.index("version: 3") :].partition("\n\n")[0]
    assert entries.count("Unsupported operator type") == 1
    rules = write(tmp_path / "bugs.yaml", entries)
    lacking = [case for case in ran.outcomes if case.startswith(SETS[2:])]
    again = run(tmp_path, layers, "--backend", OPENCV, "--resume", "--known-bugs", rules)
    assert f"Reused {len(ran.outcomes)} of" in again.stdout
    assert {again.outcomes[case] for case in lacking} == {"unsupported"}
    assert run(tmp_path, layers, "--backend", OPENCV, "--resume").outcomes == ran.outcomes

    assert any(line.get("needs_all_of") for line in ran.lines.values())
    after = ran.stdout.partition(f": {dilated}")[2]
    smallest = after.partition("Smallest: ")[2].split()[0]
    opgrid("repro", smallest, "--suite", layers, "--backend", OPENCV, "--out", tmp_path / "r")
    issue = (tmp_path / "r/issue.md").read_text()
    assert issue.startswith("# CONV_2D: wrong result")
    assert "padding=SAME" in issue
    script = [sys.executable, "-c", WITHOUT_OPGRID, tmp_path / "r"]
    assert "elements are wrong" in subprocess.run(script, capture_output=True, text=True).stdout


def test_mnn_shows_its_depth_multiplier(layers, tmp_path):
    needs("MNN")
    ran = run(tmp_path, layers, "--backend", MNN, "--operator=DEPTHWISE_CONV_2D")
    assert any(
        title.endswith("its depth multiplier is above 1 and its depth is above 1")
        for title in titles(ran)
    )
    assert any(title.endswith("when it is without a bias") for title in titles(ran))


def test_the_mnn_example_loads_no_telemetry():
    needs("MNN")
    source = f"import runpy, sys; runpy.run_path({MNN[:-4]!r}); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", source], text=True)
    assert "_tools" in loaded.split()
    assert "MNN.tools" not in loaded


def test_a_report_applies_a_new_rule_to_stored_results(sample, tmp_path):
    mine = write(
        tmp_path / "mine.py", "def run(model, inputs): raise OSError('ABS is unsupported')"
    )
    run(tmp_path, sample, f"--backend={mine}:run", "--only=abs/*")
    rules = write(tmp_path / "bugs.yaml", "unsupported: [{message: is unsupported}]")
    for flags, is_a_cause in (((), True), (("--known-bugs", rules), False)):
        opgrid("report", sample, tmp_path / "results.jsonl", "--out", tmp_path / "pages", *flags)
        assert ("seems to be refused" in (tmp_path / "pages/index.html").read_text()) == is_a_cause


def case_of(sample, case_id):
    cases = library.read_cases(sample / f"{case_id.partition('/')[0]}.zip")
    return next(case for case in cases if case.id == case_id)


def test_ports_say_what_the_model_says(sample):
    model = case_of(sample, CONV_INT8).model
    parsed = read_model(model)
    for ports, tensors in zip(
        library.read_ports(model), (parsed.inputs, parsed.outputs), strict=True
    ):
        ((name, port),) = ports.items()
        tensor = tensors[name]
        assert (port.position, port.tensor_name, port.dtype) == (0, tensor.name, "int8")
        assert port.shape == tensor.shape
        assert port.one_scale == (tensor.lattice.scale.item(), tensor.lattice.zero_point.item())


@pytest.mark.parametrize(
    ("change", "outcome", "words"),
    [
        (lambda y: y, "pass", ""),
        (lambda y: y + 1, "mismatch", "elements wrong"),
        (lambda y: y.astype(float), "mismatch", "after a cast its values are right"),
        (lambda y: y.astype(float) + 1, "mismatch", "after a cast its values are wrong too"),
    ],
)
def test_outputs_are_judged_outside_pytest(sample, change, outcome, words):
    case = case_of(sample, ABS)
    outputs = [{"y": change(np.abs(each.inputs["x"]))} for each in case.invocations]
    result = library.judge(case, outputs)
    assert result.outcome == outcome
    assert words in result.message


def test_a_c_runtime_gets_ports_and_its_sanitizer_names_the_crash(sample, tmp_path):
    sources = ROOT / "tests/data/overreading.c", f"-I{ROOT}/runners/c"
    runner = compiled("runners/c/runner.c", tmp_path / "r", *sources, "-g", "-fsanitize=address")
    ran = run(tmp_path, sample, "--command", runner, "--only", ABS, "--only", CONV_INT8)
    (port,) = library.read_ports(case_of(sample, CONV_INT8).model)[0].values()
    scale, zero_point = port.one_scale
    assert ran.lines[CONV_INT8]["message"] == f"0 {port.tensor_name} {scale:g} {zero_point}"
    assert ran.outcomes[ABS] == "crash"
    assert "AddressSanitizer: heap-buffer-overflow overreading.c:" in titles(ran)[0]
    assert titles(ran)[0].count("in opgrid_invoke") == 1


BETA_IGNORED = """
    import numpy as np
    import opgrid

    def run(model, inputs):
        ((x,), (name,)) = inputs.values(), opgrid.read_ports(model)[1]
        assert x.ndim < 5
        y = np.exp(x.astype(float) - x.max(-1, keepdims=True))
        return {name: (y / y.sum(-1, keepdims=True)).astype(x.dtype)}
"""
BETAS = """
    from opgrid import grid, op_set

    @op_set(source="direct", modes="float", values="random")
    @grid(beta=[1.0, 2.0], shape=[(2, 9), (1, 1, 1, 2, 9)])
    def betas(b, beta, shape):
        return b.op("SOFTMAX", b.input("x", shape), beta=beta)
"""


def test_an_ignored_option_is_named_and_so_is_a_bare_assert(tmp_path):
    ops, mine = write(tmp_path / "ops.py", BETAS), write(tmp_path / "mine.py", BETA_IGNORED)
    in_process("generate", "betas", "--source=direct", "--ops", ops, "--out", tmp_path / "zips")
    ran = run(tmp_path, tmp_path / "zips", f"--backend={mine}:run")
    assert "Tested by experiment: beta != 1:" in ran.stdout
    assert "AssertionError: in run: assert x.ndim < 5" in ran.stdout
