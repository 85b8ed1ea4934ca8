"""The custom ops of published detection and speech models, which LiteRT's wheel runs."""

from typing import Any

from opgrid import Builder, Domain, grid, op_set
from opgrid.ops.common import BOTH
from opgrid.ops.modes import RANDOM

DETECTION = "TFLite_Detection_PostProcess"
BOXES, CLASSES, KEPT = 24, 3, 5
# Equal scores could be ordered either way.
DISTINCT = Domain(draw=lambda rng, shape: (1 + rng.permutation(BOXES * 4).reshape(shape)) / 128)


@op_set(emits=DETECTION, source="direct", modes=["float", "uint8_io"], values=RANDOM)
@grid(regular=BOTH, overlap=[0.3, 0.6])
def detection_postprocess(b: Builder, regular, overlap):
    """Decode boxes against anchors, and suppress those that overlap a better one."""

    def typed(scale: float, zero_point: int = 0):
        return "float32" if b.mode == "float" else b.quantized("uint8", scale, zero_point)

    boxes = b.input("boxes", (1, BOXES, 4), typed(1 / 64, 128), Domain(typical=(-2, 2)))
    scores = b.input("scores", (1, BOXES, CLASSES + 1), typed(1 / 256), DISTINCT)
    anchors = b.constant("anchors", (BOXES, 4), typed(1 / 256), Domain(typical=(0.2, 0.8)))
    shapes = [(1, KEPT, 4), (1, KEPT), (1, KEPT), (1,)]
    options: dict[str, Any] = {
        "max_detections": KEPT,
        "max_classes_per_detection": 1,
        "num_classes": CLASSES,
    }
    options |= {
        "use_regular_nms": regular,
        "nms_score_threshold": 0.0,
        "nms_iou_threshold": overlap,
    }
    options |= {"y_scale": 10.0, "x_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0}
    return b.op(DETECTION, boxes, scores, anchors, to=["float32"] * 4, shape=shapes, **options)


@op_set(emits="AudioSpectrogram", source="direct", values=RANDOM)
@grid(window=[16, 24], squared=BOTH)
def audio_spectrogram(b: Builder, window, squared):
    x, bins = b.input("x", (64, 2)), 9 if window == 16 else 17
    options = {"window_size": window, "stride": 8, "magnitude_squared": squared}
    return b.op("AudioSpectrogram", x, shape=(2, (64 - window) // 8 + 1, bins), **options)


@op_set(emits="Mfcc", source="direct", values=RANDOM)
@grid(coefficients=[5, 13])
def mfcc(b: Builder, coefficients):
    x, rate = b.input("x", (1, 3, 257), domain=Domain(typical=(0.1, 9))), b.given("rate", [16000])
    options: dict[str, Any] = {"upper_frequency_limit": 4000, "lower_frequency_limit": 20}
    options |= {"filterbank_channel_count": 20, "dct_coefficient_count": coefficients}
    return b.op("Mfcc", x, rate, shape=(1, 3, coefficients), **options)
