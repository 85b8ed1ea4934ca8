"""int8 operators whose outputs show how a kernel rounds when it requantizes.

Ways of rounding differ mostly at exact ties, which need scales that are powers of two. Calibration
never gives those, so these models are written directly.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from opgrid import Domain, Tensors, grid, op_set
from opgrid.generators.direct.operator import Quantized, quantized, write_as
from opgrid.semantics.requantization import BUILTINS

CHANNELS = 19  # a vector loop and its tail
WEIGHT_SCALE = 2.0**-3
# Even, so that ties go to the same even number whether it is added before rounding or after.
OUTPUT_ZERO_POINT = -6
VALID = {"padding": 1, "strideH": 1, "strideW": 1}


@dataclass(frozen=True)
class Operation:
    """The operator to write, and TensorFlow's result for it."""

    result: Any
    operands: list[Any]
    step: float  # of the integers that are rescaled
    version: int
    options_type: str = ""
    options: dict[str, Any] | None = None


@op_set(emits=lambda builtin: builtin.upper(), modes="int8_io", values="random")
@grid(builtin=[name.lower() for name in BUILTINS], shift=[2, 4])
def requantization(t: Tensors, builtin, shift):
    """Inputs that tell the known roundings apart. `shift` is the number of bits that are lost."""
    name = builtin.upper()
    op = _LAYERS[name](t) if name in _LAYERS else _activation(t, name)
    results = [quantized(op.result, op.step * 2**shift, OUTPUT_ZERO_POINT)]
    write_as(t, name, op.operands, op.options_type, op.version, results, **op.options or {})
    return op.result


def _data(
    t: Tensors, shape: tuple[int, ...], scale: float = 2.0**-4, steps: int = 124
) -> Quantized:
    domain = Domain(typical=(-steps * scale, steps * scale), telling=True)
    return quantized(t.input("x", shape, domain=domain), scale, zero_point=3)


def _weights(t: Tensors, shape: tuple[int, ...], axis: int | None = None) -> Quantized:
    """Small ones, so that few sums saturate. With an `axis`, each channel stores the scale."""
    small = Domain(draw=lambda rng, shape: rng.choice([-3, -2, -1, 1, 2, 3], shape) * WEIGHT_SCALE)
    scales = () if axis is None else [size if i == axis else 1 for i, size in enumerate(shape)]
    return quantized(t.constant("w", shape, domain=small), np.full(scales, WEIGHT_SCALE))


def _step(x: Quantized) -> float:
    return float(x.lattice.scale) * WEIGHT_SCALE


def _bias(t: Tensors, x: Quantized, per_channel: bool = True) -> Quantized:
    small = Domain(draw=lambda rng, shape: rng.integers(-20, 20, shape) * _step(x))
    scale = np.full(CHANNELS if per_channel else (), _step(x))
    return quantized(t.constant("b", (CHANNELS,), domain=small), scale, dtype="int32")


def _conv_2d(t: Tensors) -> Operation:
    x, w = _data(t, (1, 5, 5, 2), steps=40), _weights(t, (CHANNELS, 2, 2, 2), axis=0)
    b = _bias(t, x)
    y = tf.nn.conv2d(x.tensor, tf.transpose(w.tensor, (1, 2, 3, 0)), 1, "VALID") + b.tensor
    return Operation(y, [x, w, b], _step(x), 3, "Conv2DOptions", VALID)


def _depthwise_conv_2d(t: Tensors) -> Operation:
    x, w = _data(t, (1, 5, 5, CHANNELS), steps=40), _weights(t, (1, 2, 2, CHANNELS), axis=3)
    b, filters = _bias(t, x), tf.transpose(w.tensor, (1, 2, 3, 0))
    y = tf.nn.depthwise_conv2d(x.tensor, filters, (1, 1, 1, 1), "VALID") + b.tensor
    options = VALID | {"depthMultiplier": 1}
    return Operation(y, [x, w, b], _step(x), 3, "DepthwiseConv2DOptions", options)


def _transpose_conv(t: Tensors) -> Operation:
    x, w = _data(t, (1, 3, 3, 2), steps=40), _weights(t, (CHANNELS, 2, 2, 2), axis=0)
    b, shape = _bias(t, x), t.given("shape", (1, 4, 4, CHANNELS), "constant")
    filters = tf.transpose(w.tensor, (1, 2, 0, 3))
    y = tf.nn.conv2d_transpose(x.tensor, filters, shape, 1, "VALID") + b.tensor
    return Operation(y, [shape, w, x, b], _step(x), 3, "TransposeConvOptions", VALID)


def _fully_connected(t: Tensors) -> Operation:
    x, w = _data(t, (16, 8), steps=40), _weights(t, (CHANNELS, 8))
    b = _bias(t, x, per_channel=False)
    y = tf.matmul(x.tensor, w.tensor, transpose_b=True) + b.tensor
    return Operation(y, [x, w, b], _step(x), 4, "FullyConnectedOptions")


def _batch_matmul(t: Tensors) -> Operation:
    x, w = _data(t, (2, 8, 8), steps=40), _weights(t, (2, 8, CHANNELS))
    return Operation(tf.matmul(x.tensor, w.tensor), [x, w], _step(x), 2, "BatchMatMulOptions")


def _mul(t: Tensors) -> Operation:
    x, w = _data(t, (16, CHANNELS)), _weights(t, (16, CHANNELS))
    return Operation(x.tensor * w.tensor, [x, w], _step(x), 2, "MulOptions")


def _activation(t: Tensors, name: str) -> Operation:
    function, version, scale = _ACTIVATIONS[name]
    x = _data(t, (16, CHANNELS), scale)
    options = ("LeakyReluOptions", {"alpha": 0.5}) if name == "LEAKY_RELU" else ()
    return Operation(function(x.tensor), [x], scale, version, *options)


_LAYERS = {
    "CONV_2D": _conv_2d,
    "DEPTHWISE_CONV_2D": _depthwise_conv_2d,
    "TRANSPOSE_CONV": _transpose_conv,
    "FULLY_CONNECTED": _fully_connected,
    "BATCH_MATMUL": _batch_matmul,
    "MUL": _mul,
}
# The function, the builtin's version, and a scale at which the clamp spares most inputs.
_ACTIVATIONS = {
    "QUANTIZE": (tf.identity, 1, 2.0**-4),
    "LEAKY_RELU": (lambda x: tf.nn.leaky_relu(x, 0.5), 1, 2.0**-4),
    "RELU": (tf.nn.relu, 2, 2.0**-4),
    "RELU6": (tf.nn.relu6, 2, 2.0**-4),
    "RELU_N1_TO_1": (lambda x: tf.clip_by_value(x, -1, 1), 1, 2.0**-6),
}
