"""What convolutions and matrix products share: weights and biases."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from opgrid import Domain, Tensors
from opgrid.generators.converter.tf_private import INT32_BIAS, LOW_BIT, PER_TENSOR
from .common import WEIGHTS
from .graphs import ACTIVATIONS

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
