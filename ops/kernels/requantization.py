"""int8 operators whose outputs show how a kernel rounds when it requantizes.

Ways of rounding differ mostly at exact ties, which need scales that are powers of two. Calibration
never gives those.
"""

from typing import Any

from opgrid import Builder, Domain, grid, op_set

BUILTINS = [
    *("conv_2d", "depthwise_conv_2d", "fully_connected", "batch_matmul", "transpose_conv"),
    *("mul", "quantize", "leaky_relu", "relu", "relu_n1_to_1", "relu6"),
]
CHANNELS = 19  # a vector loop and its tail
DATA_SCALE, WEIGHT_SCALE = 2.0**-4, 2.0**-3
# Even, so that ties go to the same even number whether it is added before rounding or after.
OUTPUT_ZERO_POINT = -6
# The shapes of the data and of the weights, and the axis along which each channel stores the scale.
LAYERS = {
    "CONV_2D": ((1, 5, 5, 2), (CHANNELS, 2, 2, 2), 0),
    "DEPTHWISE_CONV_2D": ((1, 5, 5, CHANNELS), (1, 2, 2, CHANNELS), 3),
    "TRANSPOSE_CONV": ((1, 3, 3, 2), (CHANNELS, 2, 2, 2), 0),
    "FULLY_CONNECTED": ((16, 8), (CHANNELS, 8), None),
    "BATCH_MATMUL": ((2, 8, 8), (2, 8, CHANNELS), None),
    "MUL": ((16, CHANNELS), (16, CHANNELS), None),
}
OPTIONS: dict[str, Any] = {
    "CONV_2D": {"padding": "VALID"},
    "DEPTHWISE_CONV_2D": {"padding": "VALID", "depth_multiplier": 1},
    "TRANSPOSE_CONV": {"padding": "VALID"},
    "LEAKY_RELU": {"alpha": 0.5},
}


@op_set(emits=lambda builtin: builtin.upper(), source="direct", modes="int8_io", values="random")
@grid(builtin=BUILTINS, shift=[2, 4])
def requantization(b: Builder, builtin, shift):
    """Inputs that tell the known roundings apart. `shift` is the number of bits that are lost."""
    name = builtin.upper()
    if name in LAYERS:
        operands, step = _layer(b, name), DATA_SCALE * WEIGHT_SCALE
    else:
        step = DATA_SCALE / 4 if name == "RELU_N1_TO_1" else DATA_SCALE  # so that few are clamped
        operands = [_data(b, (16, CHANNELS), step, 124)]
    output = b.quantized("int8", step * 2**shift, OUTPUT_ZERO_POINT)
    return b.op(name, *operands, to=output, **OPTIONS.get(name, {}))


def _data(b: Builder, shape, scale: float, steps: int):
    domain = Domain(typical=(-steps * scale, steps * scale), telling=True)
    return b.input("x", shape, b.quantized("int8", scale, 3), domain)


def _layer(b: Builder, name: str):
    """Weights and biases are small, so that few sums saturate."""
    shape, filter, axis = LAYERS[name]
    x, step = _data(b, shape, DATA_SCALE, 124 if name == "MUL" else 40), DATA_SCALE * WEIGHT_SCALE
    count = 1 if axis is None else CHANNELS
    scales = [WEIGHT_SCALE if axis is None else [WEIGHT_SCALE] * count, [step] * count]
    small = Domain(draw=lambda rng, shape: rng.choice([-3, -2, -1, 1, 2, 3], shape) * WEIGHT_SCALE)
    w = b.constant("w", filter, b.quantized("int8", scales[0], axis=axis or 0), small)
    if name in ("BATCH_MATMUL", "MUL"):
        return [x, w]
    small = Domain(draw=lambda rng, shape: rng.integers(-20, 20, shape) * step)
    bias = b.constant(
        "b", (CHANNELS,), b.quantized("int32", step if axis is None else scales[1]), small
    )
    if name == "TRANSPOSE_CONV":
        return [b.given("shape", (1, 4, 4, CHANNELS), "constant"), w, x, bias]
    return [x, w, bias]
