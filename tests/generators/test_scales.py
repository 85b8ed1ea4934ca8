"""A quantizer's bugs are flagged in anyone's sets, and their sound twins are not."""

import re
import subprocess
import sys

import pytest

from helpers import make, op_file, opgrid
from opgrid.generators.converter.convert import conversion_failure

pytestmark = pytest.mark.slow

OPS = """
    import numpy as np

    def fq(x, low, high, bits=8):
        return tf.quantization.fake_quant_with_min_max_args(x, low, high, bits)

    @op_set(modes=["int8", "int8_io"], values="random")
    @grid(fill=[-4.0, -1e5, -3.4e38])
    def padded(t, fill):
        edges = [[0, 0], [1, 1], [1, 1], [0, 0]]
        x = tf.pad(t.input("x", (1, 4, 4, 1)), edges, constant_values=fill)
        return tf.nn.max_pool2d(x, 3, 1, "VALID")

    @op_set(modes="int8", values="random")
    @grid(high=[1, 6])
    def joined(t, high):
        a, b = t.given("a", [0.25, 0.5], dtype="float32"), t.given("b", [-5, 3], dtype="float32")
        return tf.concat([fq(a, -6 * (high == 6), high), fq(b, -6, 6)], 0)

    @op_set(modes="int8", values="random")
    @grid(bits=[8, 16])
    def branches(t, bits):
        a, b = (fq(tf.nn.relu(t.input(n, (2, 9))), -r, r, bits) for n, r in (("a", 4), ("b", 5)))
        return fq(tf.concat([a, b], 1), -6, 6, bits)

    @op_set(modes=["int8_io", "16x8"], values="random")
    @grid(function=["reciprocal", "rsqrt", "exp"], size=[1, 67], reseed=range(4))
    def steep(t, function, size):
        x = t.input("x", (size,), domain=Domain(low=0.01, typical=(0.01, 8)))
        return tf.tanh(getattr(tf.math, function)(x) * 0.1)

    @op_set(modes="int8", values="random")
    def wide_by_nature(t):
        return tf.concat([t.input("x", (17,)), 1e6 * t.input("huge", (17,))], 0)
"""


@pytest.fixture(scope="module")
def ops(tmp_path_factory):
    return op_file(tmp_path_factory.mktemp("scales"), OPS)


def infos(pattern, ops):
    return {case_id: packed.info for case_id, packed in make(pattern, [ops]).items()}


def test_a_huge_fill_ruins_a_scale_and_a_moderate_one_does_not(ops):
    for case_id, info in infos("padded/*", ops).items():
        if case_id.endswith("-4.0"):
            assert info.outcome == "ok"
        else:
            assert (info.outcome, info.blame) == ("disputed", "converter")
            assert "badly scaled" in info.message and "has a step of" in info.message


@pytest.mark.parametrize("seed", [88211, 20270101])  # at the second it saturates only a little
def test_the_culprit_is_a_tensor_on_the_way_to_the_wrong_output(seed):
    """Another input is coarse too, but only the other output reads it."""
    case_id = (
        "graphs/uint8_io/random/graph=input.4x1x5x2.real+input.4x1x5x2.real+matmul.t0.t1.second.shown"
        "+input.4x1x5x5.real+input.4x1x5x5.bool+where.t4.t2.t3"
    )
    message = make(case_id, seed=seed)[case_id].info.message
    assert re.search(r"y0 .*badly scaled: the output of BATCH_MATMUL holds .* of SELECT", message)


def test_weights_that_gave_way_to_a_bias_are_named():
    case_id = "fully_connected/16x8/random/calibration=tiny,shape=4x67,units=17"
    assert "weights of FULLY_CONNECTED have coarse" in make(case_id, seed=5)[case_id].info.message


def test_an_input_beyond_the_calibration_may_saturate_at_an_idle_limit():
    # At this seed one input is below every calibration sample.
    (packed,) = make("idle_limit/16x8/random/fill=billions,limit=clip", seed=1).values()
    assert packed.info.outcome == "ok"


def test_a_fake_quantized_graph_saturates_only_where_it_asks_to(ops):
    wrong, sound = infos("joined/*", ops).values()
    assert (wrong.outcome, wrong.blame, sound.outcome) == ("disputed", "converter", "ok")


def test_a_converter_that_rejects_its_own_result_has_failed(ops):
    sound, wrong = infos("branches/*", ops).values()
    assert (wrong.outcome, wrong.blame, sound.outcome) == ("converter_error", "converter", "ok")


@pytest.mark.parametrize(
    ("got", "outcome"),
    [
        ("tensor<2xf64>", "unconvertible"),
        ("tensor<2x3xf32>", "converter_error"),
        ("tensor<2x!quant.uniform<i16:f32, 0.5>>", "converter_error"),
    ],
)
def test_only_a_type_of_the_graphs_own_is_unconvertible(got, outcome):
    text = f"error: 'tfl.add' op operand #0 must be a tensor of some types, but got '{got}'"
    assert conversion_failure(text).outcome == outcome


@pytest.mark.parametrize("name", ["steep", "wide_by_nature"])
def test_what_any_scales_would_lose_is_no_fault(ops, name):
    found = infos(f"{name}/*", ops).values()
    assert any(info.shipped for info in found)
    assert [info.id for info in found if "badly scaled" in info.message] == []


def test_the_script_for_a_bad_scale_fails_and_passes_with_a_good_one(ops, tmp_path):
    def script_of(fill):
        folder = tmp_path / fill
        case_id = f"padded/int8_io/random/fill={fill}"
        assert opgrid("repro", case_id, "--ops", ops, "--out", folder).returncode == 0
        return folder

    def run(folder):
        return subprocess.run([sys.executable, folder / "repro.py"], capture_output=True, text=True)

    folder = script_of("-100000.0")
    assert (ran := run(folder)).returncode == 1 and "elements are wrong" in ran.stdout
    # Left in float, the same graph gives the real values that the script wants.
    lines = (folder / "repro.py").read_text().splitlines(keepends=True)
    (folder / "repro.py").write_text("".join(x for x in lines if not x.startswith("converter.")))
    assert run(folder).returncode == 0


def test_a_model_with_state_is_invoked_again_in_every_case():
    pattern = "unidirectional_sequence_lstm/float/*/shape=1x1x1,time_major=true,units=4"
    found = [packed.info for packed in make(pattern).values()]
    assert len(found) == 2
    assert all(info.stateful and info.outcome == "disputed" for info in found)
