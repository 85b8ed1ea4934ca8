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
@grid("few", regular=[True], overlap=[0.3], least=[94 / 128, 0.9])
@grid("few", regular=[True], overlap=[0.6], per_class=[1])
@grid("classes", regular=[False], overlap=[0.3], rows_each=[2, 3])
@grid("no background", regular=BOTH, overlap=[0.5], classes=[4])
@grid("keypoints after each box", regular=BOTH, overlap=[0.3], numbers=[6])
@grid("small boxes, some apart", regular=BOTH, overlap=[0.02], anchors_in=[(0.02, 0.5)])
def detection_postprocess(
    b: Builder,
    regular,
    overlap,
    least=0.0,
    per_class=None,
    rows_each=1,
    classes=CLASSES,
    numbers=4,
    anchors_in=(0.2, 0.8),
):
    """Decode boxes against anchors, and suppress those that overlap a better one."""

    def typed(scale: float, zero_point: int = 0):
        return "float32" if b.mode == "float" else b.quantized("uint8", scale, zero_point)

    boxes = b.input("boxes", (1, BOXES, numbers), typed(1 / 64, 128), Domain(typical=(-2, 2)))
    scores = b.input("scores", (1, BOXES, CLASSES + 1), typed(1 / 256), DISTINCT)
    anchors = b.constant("anchors", (BOXES, 4), typed(1 / 256), Domain(typical=anchors_in))
    options: dict[str, Any] = {
        "max_detections": KEPT,
        "max_classes_per_detection": rows_each,
        "num_classes": classes,
        "use_regular_nms": regular,
        "nms_score_threshold": least,
        "nms_iou_threshold": overlap,
    }
    scales = (10.0, 10.0, 5.0, 5.0) if classes == CLASSES else (8.0, 11.0, 4.0, 6.0)
    options |= {f"{name}_scale": scale for name, scale in zip("yxhw", scales, strict=True)}
    options |= {"detections_per_class": per_class} if per_class else {}
    return b.op(DETECTION, boxes, scores, anchors, to=["float32"] * 4, **options)


@op_set(emits="AudioSpectrogram", source="direct", values=RANDOM)
@grid(window=[16, 24], squared=BOTH)
@grid("frames", window=[2, 17, 64], squared=[False], stride=[1, 23])
@grid("speech", window=[480], squared=BOTH, stride=[160], samples=[1000])
def audio_spectrogram(b: Builder, window, squared, stride=8, samples=64):
    options = {"window_size": window, "stride": stride, "magnitude_squared": squared}
    return b.op("AudioSpectrogram", b.input("x", (samples, 2)), **options)


@op_set(emits="Mfcc", source="direct", values=RANDOM)
@grid(coefficients=[5, 13])
@grid("bands", coefficients=[1, 10], bands=[10, 40], limits=[(0, 8000), (300, 3400)])
@grid("rates", coefficients=[13], rate=[8000, 44100], channels=[2])
def mfcc(b: Builder, coefficients, bands=20, limits=(20, 4000), rate=16000, channels=1):
    x = b.input("x", (channels, 3, 257), domain=Domain(typical=(0.1, 9)))
    options: dict[str, Any] = {
        "upper_frequency_limit": limits[1],
        "lower_frequency_limit": limits[0],
    }
    options |= {"filterbank_channel_count": bands, "dct_coefficient_count": coefficients}
    return b.op("Mfcc", x, b.given("rate", [rate]), **options)
