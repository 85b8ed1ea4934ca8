"""What convolutions, matrix products and pools share: weights, biases and window geometry."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from opgrid import Domain, Tensors
from opgrid.generators.converter.tf_private import INT32_BIAS, LOW_BIT, PER_TENSOR
from .common import ACTIVATIONS, WEIGHTS

OTHER_FLOATS = ["float16", "bfloat16", "float64"]

_OPTIONS: dict[str, dict[str, Any]] = {"per_tensor": PER_TENSOR, "int32_bias": INT32_BIAS}
_SPECIAL = {
    # Without cancellation, sums outgrow a narrow accumulator.
    "positive": Domain(typical=(0.5, 1)),
    # Channels differ in scale, and the first is all zeros.
    "uneven": Domain(
        draw=lambda rng, shape: rng.uniform(-1, 1, shape) * np.linspace(0, 1, shape[-1]) ** 2
    ),
    "zeros": Domain(draw=lambda rng, shape: 0),
    "ones": Domain(draw=lambda rng, shape: 1),
}
SPECIAL_WEIGHTS = list(_SPECIAL)
# Whole steps of 1/127, and 1 in every channel: they quantize to int8 without error.
_SPECIAL["lossless"] = Domain(
    draw=lambda rng, shape: np.insert(
        rng.integers(-127, 128, (*shape[:-2], shape[-2] - 1, shape[-1])) / 127, 0, 1, -2
    )
)


def weights(
    t: Tensors, shape: Sequence[int], kind: str = "constant", dtype: str = "float32"
) -> Any:
    """`kind` is a kind of operand, a pattern of values, or a way to quantize a constant."""
    if kind.startswith("int4"):
        return _four_bits(t, shape, per_channel=kind == "int4")
    t.configure(**_OPTIONS.get(kind, {}))
    operand = "constant" if kind in _OPTIONS or kind in _SPECIAL else kind
    return t.operand("w", shape, operand, dtype, _SPECIAL.get(kind, WEIGHTS))


def _four_bits(t: Tensors, shape: Sequence[int], per_channel: bool) -> Any:
    """The converter makes int4 only of weights that pass through a 4-bit fake_quant."""
    t.configure(**LOW_BIT)
    step = (1 + np.arange(shape[-1]) % 3) / 16 if per_channel else np.array(1 / 8)
    on_lattice = Domain(draw=lambda rng, shape: rng.integers(-7, 8, shape) * step)
    quantize = tf.quantization.fake_quant_with_min_max_vars
    if per_channel:
        quantize = tf.quantization.fake_quant_with_min_max_vars_per_channel
    w = t.constant("w", shape, domain=on_lattice)
    return quantize(w, -7 * step, 7 * step, num_bits=4, narrow_range=True)


def convertible(filter, mode):
    """The 16x8 quantizer takes no int4 weights."""
    return not (filter.startswith("int4") and mode == "16x8")


def finish(t: Tensors, y: Any, bias: bool = True, activation: str = "none") -> Any:
    return ACTIVATIONS[activation](y + t.constant("bias", y.shape[-1:], y.dtype) if bias else y)


def fits(shape, kernel, padding, dilation=(1, 1, 1)) -> bool:
    """Whether the window leaves an output."""
    axes = zip(shape[1:-1], kernel, dilation, strict=False)
    return padding != "VALID" or all((width - 1) * gap < size for size, width, gap in axes)


def plain_window(shape, kernel, stride, dilation, padding):
    """A window that fits, and is dilated only if it is unstrided and larger than 1x1."""
    dilated = max(dilation) > 1
    sensible = not dilated or (np.max(stride) == 1 and max(kernel) > 1)
    return sensible and fits(shape, kernel, padding, dilation)


def window_options(
    stride: Sequence[int], padding: str, activation: str, dilation: Sequence[int] = ()
) -> dict[str, int]:
    """The schema's options for a sliding window, for models that are written directly."""
    axes = "DHW"[-len(stride) :]
    return {
        "padding": ["SAME", "VALID"].index(padding),
        "fusedActivationFunction": ["none", "relu", "relu1", "relu6"].index(activation),
        **{f"stride{axis}": step for axis, step in zip(axes, stride, strict=True)},
        **{f"dilation{axis}Factor": gap for axis, gap in zip(axes, dilation, strict=False)},
    }
