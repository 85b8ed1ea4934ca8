"""Wrong answers must fail: custom ops, composites, sort, and the integer LSTM's variants."""

import functools
from dataclasses import replace

import numpy as np
import pytest
from flatbuffers import flexbuffers

from opgrid.flatmodel.model import read_model
from opgrid.flatmodel.writer import write_model
from opgrid.generators.direct.builder import Builder
from opgrid.ops.kernels.catalogue import direct_sets
from opgrid.semantics.comparison.accepted import accepted, outside
from opgrid.semantics.evaluation.evaluate import evaluate

DETECTION = "TFLite_Detection_PostProcess"


def built(function, mode="float", **params):
    b = Builder(0, "test", mode)
    return read_model(write_model(b._model(function(b, **params))))


@functools.cache
def of_set(name, mode="float", **params):
    """A set's model, and a feed for it."""
    b = Builder(0, "test", mode)
    [op_set] = [each for each in direct_sets() if each.name == name]
    model = b._model(op_set.build(b, **params))
    feed = {}
    for key, tensor in model.inputs.items():
        real = b._main.samples[tensor][0]
        feed[key] = tensor.lattice.nearest(real) if tensor.lattice else real.astype(tensor.dtype)
    return model, feed


def meaning(model, **feed):
    outputs = evaluate(model, [feed])[0]
    return [accepted(x, model.outputs[name].dtype) for name, x in outputs.items()]


def fails(values, right):
    return bool(
        outside(np.reshape(values, right.ideal.shape).astype(right.ideal.dtype), right).any()
    )


def tells_apart(model, feed, **changes):
    """Whether the ideal answer of the operator with these changes fails the model."""
    graph = replace(model.main, operators=(replace(model.main.operators[0], **changes),))
    wrong = meaning(replace(model, graphs=[graph, *model.graphs[1:]]), **feed)
    return any(
        fails(x.ideal, right) for x, right in zip(wrong, meaning(model, **feed), strict=True)
    )


SPECTROGRAM = "audio_spectrogram", {"window": 24, "squared": False}
MFCC = "mfcc", {"coefficients": 13}
FAST = "detection_postprocess", {"regular": False, "overlap": 0.3}
REGULAR = "detection_postprocess", {"regular": True, "overlap": 0.3}


@pytest.mark.parametrize(
    ("case", "wrong"),
    [
        (SPECTROGRAM, {"magnitude_squared": True}),
        (SPECTROGRAM, {"window_size": 23}),
        (MFCC, {"lower_frequency_limit": 21}),
        (MFCC, {"upper_frequency_limit": 3999}),
        (MFCC, {"filterbank_channel_count": 21}),
        (FAST, {"use_regular_nms": True}),
        (FAST, {"nms_iou_threshold": 1.0}),
        (REGULAR, {"y_scale": 10.01}),
        (REGULAR, {"w_scale": 5.005}),
        (REGULAR, {"num_classes": 4}),
        (REGULAR, {"detections_per_class": 1}),
        (REGULAR, {"nms_score_threshold": 0.74}),
    ],
)
def test_a_custom_op_with_a_wrong_option_fails(case, wrong):
    model, feed = of_set(case[0], **case[1])
    options = flexbuffers.Loads(model.main.operators[0].custom_options)
    assert not tells_apart(model, feed, custom_options=bytes(flexbuffers.Dumps(options)))
    assert tells_apart(model, feed, custom_options=bytes(flexbuffers.Dumps(options | wrong)))


@pytest.mark.parametrize(
    "case",
    [
        SPECTROGRAM,
        MFCC,
        FAST,
        ("odml_update_kv_cache", {"head": (2, 4), "count": 3}),
        ("odml_l2_norm", {"shape": (2, 67)}),
        ("odml_group_norm", {"shape": (1, 3, 5, 8), "groups": 4, "epsilon": 0.1}),
        ("odml_rope", {"shape": (1, 3, 5, 32), "start": 500, "base": 1e4}),
        ("odml_cache_update", {"cache": (1, 8, 4), "span": (2, 5)}),
        ("odml_runtime_bmm", {"sizes": (1, 3, 5, 32, 12), "sums_tokens": True}),
        ("odml_sdpa_transposed", {"sizes": (1, 3, 5, 32, 12), "mask": "bool"}),
    ],
    ids=lambda case: case[0],
)
def test_a_gain_of_a_ten_thousandth_fails(case):
    model, feed = of_set(case[0], **case[1])
    right = meaning(model, **feed)[0]
    assert not fails(right.ideal, right)
    assert fails(right.ideal * 1.0001, right)


def test_a_constant_signal_has_the_spectrum_of_the_periodic_window():
    model = built(lambda b: b.op("AudioSpectrogram", b.input("x", (8, 1)), window_size=8, stride=1))
    [right] = meaning(model, x=np.ones((8, 1), "float32"))
    assert not fails([4, 2, 0, 0, 0], right)
    assert fails(np.abs(np.fft.rfft(np.hanning(8))), right)


def test_a_spectrogram_in_float32_passes():
    model, feed = of_set("audio_spectrogram", window=64, squared=True)
    angles = np.float32(2 * np.pi / 64) * np.arange(64, dtype="float32")
    spectrum = np.fft.rfft(feed["x"].T * (0.5 - 0.5 * np.cos(angles))).astype("complex64")
    assert not fails(np.abs(spectrum) ** 2, meaning(model, **feed)[0])


def test_silence_has_the_floor_in_each_band():
    model, feed = of_set("mfcc", coefficients=5)
    [right] = meaning(model, **feed | {"x": 0 * feed["x"]})
    assert not fails([[np.sqrt(40) * np.log(1e-12), 0, 0, 0, 0]] * 3, right)
    assert fails([[np.sqrt(20) * np.log(1e-12), 0, 0, 0, 0]] * 3, right)


def detected(scores, regular):
    """Of two unit boxes that do not overlap."""

    def function(b):
        anchors = b.given("anchors", [[0, 0, 1, 1], [5, 5, 1, 1]], "constant", "float32")
        codes = b.given("codes", np.zeros((1, 2, 4)), "constant", "float32")
        options = {f"{name}_scale": 1.0 for name in "yxhw"} | {"use_regular_nms": regular}
        options |= {"max_detections": 2, "max_classes_per_detection": 1, "num_classes": 1}
        options |= {"nms_score_threshold": 0.5, "nms_iou_threshold": 0.5}
        return b.op(DETECTION, codes, b.input("x", (1, 2, 1)), anchors, to=[None] * 4, **options)

    return meaning(built(function), x=np.float32(scores).reshape(1, 2, 1))


@pytest.mark.parametrize("regular", [False, True])
def test_a_score_at_the_threshold_counts_and_only_regular_suppression_pads(regular):
    boxes, _, scores, count = detected([0.25, 0.5], regular)
    assert not fails([4.5, 4.5, 5.5, 5.5, 0, 0, 0, 0], boxes)
    assert (fails([1], count), fails([0], count), fails([2], count)) == (False, True, True)
    assert fails([0.5, 7], scores) == regular


def test_tied_detections_come_in_either_order():
    near, far = [-0.5, -0.5, 0.5, 0.5], [4.5, 4.5, 5.5, 5.5]
    tied, apart = detected([0.75, 0.75], True)[0], detected([0.75, 0.7], True)[0]
    assert not fails([near, far], tied)
    assert not fails([far, near], tied)
    assert fails([far, near], apart)


def test_a_full_cache_drops_its_oldest_entries():
    model, _ = of_set("odml_update_kv_cache", head=(1, 1), count=3)
    feeds = []
    for start in (0, 3, 6):
        entries = np.arange(start, start + 3, dtype="float32").reshape(1, 3, 1, 1)
        feeds.append({"positions": start + np.arange(3), "keys": entries, "values": -entries})
    keys, values = evaluate(model, feeds)[-1].values()
    assert keys.certain().ravel().tolist() == (-values.certain()).ravel().tolist() == [*range(1, 9)]


def sorted_payload(keys, stable, direction="LT"):
    model, _ = of_set(
        "stablehlo_sort", shape=(4,), axis=0, direction=direction, stable=stable, payload=True
    )
    return meaning(model, keys=np.float32(keys), payload=np.arange(4, dtype="int32"))[1]


@pytest.mark.parametrize("stable", [False, True])
def test_only_a_stable_sort_must_keep_the_order_of_ties(stable):
    right = sorted_payload([5, 2, 2, 1], stable)
    assert not fails([3, 1, 2, 0], right)
    assert fails([3, 2, 1, 0], right) == stable
    assert fails([0, 1, 2, 3], right)
    assert not fails([0, 1, 2, 3], sorted_payload([5, 2, 2, 1], stable, "GT"))


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_a_sort_gives_what_numpy_does(axis):
    model, feed = of_set("stablehlo_sort", shape=(3, 4, 5), axis=axis)
    [right] = meaning(model, **feed)
    assert right.low.tolist() == right.high.tolist() == np.sort(feed["keys"], axis).tolist()


def test_nan_leaves_a_sort_open():
    assert not fails([0, 1, 2, 3], sorted_payload([5, np.nan, 2, 1], True))


@pytest.mark.parametrize(
    ("direction", "function"),
    [
        *(("EQ", np.equal), ("NE", np.not_equal), ("GE", np.greater_equal)),
        *(("GT", np.greater), ("LE", np.less_equal), ("LT", np.less)),
    ],
)
def test_each_direction_of_a_comparison(direction, function):
    model, feed = of_set("stablehlo_compare", direction=direction, dtype="float32")
    x, y = np.where(np.eye(3, 17), np.float32("nan"), feed["x"]), feed["y"]
    [right] = meaning(model, x=x, y=y)
    assert right.low.tolist() == right.high.tolist() == function(x, y).tolist()


@pytest.mark.parametrize("fused", [False, True])
def test_only_a_composite_may_skip_the_rounding_between_its_operators(fused):
    def function(b):
        def decomposition(x):
            return b.op("DEQUANTIZE", b.op("QUANTIZE", x, to=b.quantized("int8", 1.0)))

        x = b.input("x", (1,))
        if not fused:
            return decomposition(x)
        return b.op("STABLEHLO_COMPOSITE", x, name="it", decomposition_subgraph_index=decomposition)

    [right] = meaning(built(function), x=np.float32([3.125]))
    assert [fails([y], right) for y in (3, 3.125, 3.25)] == [False, not fused, True]


def integer_cell(*features):
    sizes = {"sizes": (3, 17, 19), "sequence": False}
    return of_set("kernel_lstm_integer_variants", "int8_io", features=features, **sizes)


@pytest.mark.parametrize(
    ("feature", "position"),
    [
        ("peephole", 11),
        ("projection", 16),
        ("projection", 17),
        ("norm", 14),
        ("norm", 20),
        ("norm", 22),
        ("norm", 23),
    ],
)
def test_an_integer_cell_with_an_operand_of_the_wrong_size_fails(feature, position):
    model, feed = integer_cell(feature)
    inputs = list(model.main.operators[0].inputs)
    smaller = inputs[position].constant // 4 * 3
    inputs[position] = replace(inputs[position], constant=smaller)
    assert tells_apart(model, feed, inputs=tuple(inputs))


@pytest.mark.parametrize("features", [("peephole",), ("projection",), ("cifg", "norm")])
def test_an_integer_cells_first_step_is_known_to_two_steps(features):
    model, feed = integer_cell(*features)
    [right] = meaning(model, **feed)
    assert np.mean(right.high.astype(int) - right.low) < 2
    assert fails(right.ideal + 1, right)
