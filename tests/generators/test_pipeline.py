"""Single cases through the real converter and the real reference kernels."""

import numpy as np
import pytest

from helpers import make, make_case, op_file
from opgrid import op_set
from opgrid.flatmodel.model import read_model
from opgrid.generators.converter import convert
from opgrid.generators.converter.tf_import import tf
from opgrid.generators.declare.expand import GridFilter, expand

CONV = "conv/{}/random/shape=1x3x4x17"


def outcome(tmp_path, body, pattern="toy/float/random/"):
    (packed,) = make(pattern, [op_file(tmp_path, body)]).values()
    return packed.info


@pytest.mark.parametrize(
    ("mode", "ports", "activations", "weights"),
    [
        ("float", "float32", "float32", "float32"),
        ("fp16", "float32", "float32", "float16"),
        ("dynamic", "float32", "float32", "int8"),
        ("int8", "float32", "int8", "int8"),
        ("int8_io", "int8", "int8", "int8"),
        ("uint8_io", "uint8", "int8", "int8"),
        ("16x8", "int16", "int16", "int8"),
    ],
)
def test_each_mode_has_its_types(mode, ports, activations, weights):
    case = make_case(CONV.format(mode))
    model = read_model(case.model)
    (conv,) = (op for op in model.operators() if op.name == "CONV_2D")
    stored = max(
        (t for t in model.tensors() if t.constant is not None), key=lambda t: t.constant.size
    )
    assert case.info.outcome == "ok"
    assert (conv.inputs[0].dtype, stored.dtype) == (activations, weights)
    assert case.invocations[0].inputs["x"].dtype == model.outputs["y"].dtype == ports
    assert (case.invocations[0].outputs["y"].units.scale > 0) == (activations != "float32")


def test_cases_that_differ_in_values_share_a_model_and_the_seed_changes_it():
    made = make("conv/float/*/shape=1x3x4x17")
    assert len(made) == 3
    assert len({packed.info.model_sha256 for packed in made.values()}) == 1
    assert len({packed.info.digest for packed in made.values()}) == 3
    other = make(CONV.format("float"), seed=1)[CONV.format("float")]
    assert other.info.model_sha256 != made[CONV.format("float")].info.model_sha256


def test_a_model_with_functions_has_the_same_bytes_each_time():
    pattern = "while/float/random/dtype=int32,iterations=5,shape=3x17"
    assert make(pattern)[pattern].files == make(pattern)[pattern].files


def test_integer_edges_are_the_lattices():
    case = make_case("abs/int8_io/edges/shape=67")
    zero_point = int(read_model(case.model).inputs["x"].lattice.zero_point)
    assert {-128, zero_point, 127} <= set(case.invocations[0].inputs["x"].tolist())


@pytest.mark.parametrize(("shape", "sizes"), [("nonex17", [3, 2, 2]), ("0x3", [0, 3, 3])])
def test_a_dynamic_dimension_is_run_at_two_sizes(shape, sizes):
    case = make_case(f"abs/float/random/shape={shape}")
    assert [len(each.outputs["y"].value) for each in case.invocations] == sizes


def test_state_lives_across_invocations():
    case = make_case("variable/float/random/dtype=int32,shape=3x17,use=accumulate")
    first, second, _ = case.invocations
    assert case.info.stateful
    total = first.outputs["after"].value + second.inputs["x"]
    np.testing.assert_array_equal(second.outputs["after"].value, total)


def test_both_exports_give_the_same_operators():
    made = make("variable/int8/random/*use=weights")
    assert sorted("export=frozen" in case_id for case_id in made) == [False, True]
    assert {packed.info.outcome for packed in made.values()} == {"ok"}
    assert len({packed.info.operators for packed in made.values()}) == 1


def test_a_disputed_case_ships_both_answers():
    case = make_case("softplus/float/edges/shape=67")
    invocation = case.invocations[0]
    at_90 = invocation.inputs["x"] == 90
    assert case.info.outcome == "disputed"
    assert invocation.outputs["y"].tensorflow[at_90][0] == 90
    assert invocation.outputs["y"].value[at_90][0] == pytest.approx(88.72, abs=0.01)


def test_the_error_of_a_table_is_accepted_only_where_the_table_has_it():
    case = make_case("exp/16x8/edges/shape=67")
    output = case.invocations[0].outputs["y"]
    error = np.abs(output.value - output.accepted.ideal).max()
    assert (case.info.outcome, error > 1) == ("ok", True)
    assert np.median(output.accepted.high - output.accepted.low) < error


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["float", "fp16", "dynamic", "int8_io"])
def test_a_converter_that_damages_weights_is_caught(monkeypatch, mode):
    def damaging(requests, together):
        (model,) = convert.convert(requests)
        weights = max(
            (t.constant for t in read_model(model).tensors() if t.constant is not None), key=np.size
        )
        return [model.replace(weights.tobytes(), np.roll(weights, 1).tobytes())]

    monkeypatch.setattr("opgrid.generators.converter.source.convert", damaging)
    info = make_case(CONV.format(mode)).info
    assert (info.outcome, info.blame) == ("disputed", "converter")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("expression", "mode", "expected", "message"),
    [
        ("tf.math.erf(x)", "float", "unconvertible", "'tf.Erf' op is neither"),
        ("x * 1", "float", "not_emitted", "no operator is left"),
        ("tf.exp(x)", "dynamic", "not_emitted", "the mode changed nothing"),
        ("x + tf.ones(5)", "float", "tf_error", "my_ops.py, line 6: ValueError"),
        ("tf.gather(x, t.given('i', 9))", "float", "tf_error", "is not in [0, 4)"),
        ("None", "float", "set_error", "must return a tensor"),
        ("x + undefined", "float", "set_error", "my_ops.py, line 6: NameError"),
        ("t.input('x', 4)", "float", "set_error", "must be a tuple"),
        (
            "x + t.input('y', [4], domain=Domain(draw=lambda r, s: [1, 2]))",
            "float",
            "set_error",
            "`draw`",
        ),
        (
            "x + t.input('y', [4], domain=Domain(draw=lambda r, s: 1 / 0))",
            "int8",
            "set_error",
            "ZeroDiv",
        ),
        (
            "t.configure(inference_input_type=tf.int8) or -x",
            "float",
            "set_error",
            "rejects the options",
        ),
        ("t.configure(no_such=1) or -x", "float", "set_error", "has no option"),
    ],
)
def test_outcomes_that_ship_nothing(tmp_path, expression, mode, expected, message):
    body = f"""
        @op_set(modes=ALL_MODES)
        def toy(t):
            x = t.input("x", (4,))
            return {expression}
    """
    info = outcome(tmp_path, body, f"toy/{mode}/random/")
    assert (info.outcome, info.shipped) == (expected, False)
    assert message in info.message


@pytest.mark.parametrize(
    "step",
    [
        "pipeline.why_illegal",
        "converter.declared.case_inputs",
        "pipeline.cross_check",
        "converter.convert.configure",
        "pipeline.meaning_of",
        "reference._run",
    ],
)
def test_a_fault_of_opgrid_is_nobody_elses(monkeypatch, step):
    monkeypatch.setattr(f"opgrid.generators.{step}", None)
    (packed,) = make("abs/float/random/shape=67").values()
    assert (packed.info.outcome, packed.info.unexpected) == ("opgrid_error", True)
    assert "not callable" in packed.info.message


def test_tensorflows_answer_is_computed_in_float64():
    """In float32 the sum would lose x."""
    from opgrid.generators.converter.evaluate import GraphEvaluator
    from opgrid.generators.converter.graph import build_graph

    def toy(t):
        return tf.debugging.check_numerics(t.input("x", ()) + 1e5, "") - 1e5

    declared = op_set()(toy)
    oracle = GraphEvaluator(
        build_graph(declared, next(expand(declared, GridFilter())), 0), float64=True
    )
    assert oracle.run([{"x": np.array(2**-10, np.float32)}])[0]["y"] == 2**-10


def test_a_rewritten_case_ships_with_what_it_holds(tmp_path):
    info = outcome(
        tmp_path, "toy = op_set(name='toy', emits='DIV')(lambda t: t.input('x', [4]) / 3)"
    )
    assert (info.outcome, info.rewritten) == ("ok", True)
    assert [kernel.name for kernel in info.operators] == ["MUL"]


def test_a_custom_op_ships_tensorflows_answer(tmp_path):
    body = """
        @op_set(emits="Erf", bound=within(ulps=4))
        def toy(t):
            t.configure(allow_custom_ops=True)
            return tf.math.erf(t.given("x", [0.5], dtype="float32"))
    """
    (packed,) = make("toy/float/random/", [op_file(tmp_path, body)]).values()
    assert (packed.info.outcome, packed.manifest_line) == ("unverified", "")
    assert packed.unpacked().invocations[0].outputs["y"].value == pytest.approx(0.5204999)


def test_a_case_that_zeros_would_pass_is_weak(tmp_path):
    body = (
        "toy = op_set(name='toy')(lambda t: tf.nn.relu(t.input('x', [4], domain=Domain(high=0))))"
    )
    assert outcome(tmp_path, body).weak
    assert not make_case("abs/float/random/shape=67").info.weak


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(), (9,)])
def test_strings_reach_the_model_unchanged(tmp_path, shape):
    body = (
        f"toy = op_set(name='toy')(lambda t: tf.reshape(t.input('x', {shape}, 'string'), [1, -1]))"
    )
    ops = [op_file(tmp_path, body)]
    for seed in range(12 if shape == () else 1):
        (packed,) = make("toy/float/edges/", ops, seed).values()
        assert packed.info.outcome == "ok", packed.info.message


def test_inputs_off_the_lattice_may_round_either_way_only_at_ties(tmp_path):
    body = """
        @op_set(modes="int8")
        def toy(t):
            return tf.reshape(t.input("x", [64], domain=Domain(off_lattice=True)), [2, 32])
    """
    case = make_case("toy/int8/random/", [op_file(tmp_path, body)])
    invocation = case.invocations[0]
    output = invocation.outputs["y"]
    moved = np.abs(output.value.ravel() - invocation.inputs["x"]) / output.units.scale
    assert case.info.outcome == "ok"
    assert np.sum((moved > 0.1) & (moved < 0.5)) > 20
    assert moved.max() > 1  # saturated


def test_a_written_model_names_no_two_tensors_alike():
    case = make_case("add/float/random/activation=relu,dtype=int32,shapes=67_67")
    model = read_model(case.model)
    assert model.inputs.keys() & model.outputs.keys() == {"y"}
    assert len({tensor.name for tensor in model.main.tensors}) == 3


@pytest.mark.parametrize(
    ("case_id", "listed"),
    [
        ("kernel_quantize/float/random/scales=first", False),  # the driver knows one scale
        ("kernel_sum/uint8_io/random/kind=runtime", False),  # it allows no step beside a raw 0
        ("kernel_fully_connected/dynamic/random/asymmetric=true,weights=int4", False),
        ("abs/float/random/shape=67", True),
    ],
)
def test_the_manifest_lists_no_case_in_which_the_driver_could_fail_a_right_answer(case_id, listed):
    packed = make(case_id)[case_id]
    assert (packed.info.outcome, bool(packed.manifest_line)) == ("ok", listed)


LARGE = """
    @op_set(source="direct", modes="float", values="random")
    @grid(size=[1000, 200_000])
    def long_row(b, size):
        return b.op("ABS", b.input("x", (size,)))
"""


def test_a_large_case_gets_no_text_and_one_past_the_limit_is_refused(tmp_path, monkeypatch):
    ops = [op_file(tmp_path, LARGE)]
    small, large = make("long_row/*", ops).values()
    assert (len(small.files), len(large.files), large.manifest_line) == (4, 2, "")
    monkeypatch.setattr("opgrid.generators.pipeline.MAX_MEMBER_BYTES", 1 << 20)
    small, large = (each.info for each in make("long_row/*", ops).values())
    assert (small.outcome, large.outcome) == ("ok", "set_error")
    assert "past the limit of 1 GiB" in large.message
