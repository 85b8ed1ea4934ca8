"""Functions on numbers of every size, and normalizations of odd rows."""

import numpy as np

from opgrid import Builder, grid, op_set

_SIZES = np.array(
    [1e-30, 1e-12, 1e-9, 1e-6, 1e-4, 0.5, 1.5, 2.5, 3.5, 5, 9.5, 12, 17, 30, 60, 85, 1e3, 1e6, 1e12]
)
_EVERY = np.concatenate([-_SIZES[::-1], [0], _SIZES])
_WHOLE_RANGE = """
    ABS CEIL ELU FLOOR GELU HARD_SWISH LOGISTIC NEG RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 ROUND SIGN
    SQUARE TANH
"""
SWEEPS = dict.fromkeys(_WHOLE_RANGE.split(), _EVERY) | {
    "SQRT": _EVERY[_EVERY >= 0],
    "RSQRT": _SIZES,
    "LOG": _SIZES,
    "EXP": _EVERY[_EVERY < 88],
    "SIN": _EVERY[np.abs(_EVERY) < 1e4],
    "COS": _EVERY[np.abs(_EVERY) < 1e4],
}
_RAMP = np.array([1.0, 1.01, 1.03, 1.02, 1.005])
ROWS = np.array([0 * _RAMP, [0, 0, 3, 0, 0], 1e-8 * _RAMP, -120 * _RAMP, 120 * _RAMP])


@op_set(source="direct", values="edges")
@grid(builtin=list(SWEEPS))
def magnitudes(b: Builder, builtin):
    return b.op(builtin, b.given("x", SWEEPS[builtin], dtype="float32"))


@op_set(source="direct", values="edges", modes=["float", "int8_io"])
@grid(builtin=["SOFTMAX", "LOG_SOFTMAX", "L2_NORMALIZATION"])
def odd_rows(b: Builder, builtin):
    if b.mode.is_integer:
        x = b.given("x", ROWS.round().astype(int) - 3, dtype=b.quantized("int8", 0.25, -3))
    else:
        x = b.given("x", ROWS, dtype="float32")
    return b.op(builtin, x, beta=1.0) if builtin == "SOFTMAX" else b.op(builtin, x)
