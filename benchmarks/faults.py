"""Correct variants of kernels for `strength.py`, and faults for `diagnosis.py`.

A fault is here only if no family in `semantics/requirements/` has its mutant.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from simulator import Call, Change

from opgrid.flatmodel.model import Operator
from opgrid.semantics.arithmetic.activations import CLAMPS

FAULTS: list[Change] = []
VARIANTS: list[Change] = []

CONVS = "CONV_2D DEPTHWISE_CONV_2D"
PRODUCTS = f"{CONVS} FULLY_CONNECTED BATCH_MATMUL TRANSPOSE_CONV CONV_3D CONV_3D_TRANSPOSE"
POOLS = "AVERAGE_POOL_2D MAX_POOL_2D"
ARITHMETIC = "ADD SUB MUL DIV SQUARED_DIFFERENCE"
FUNCTIONS = "EXP LOG TANH LOGISTIC SIN COS SQRT RSQRT POW ATAN2 ELU GELU SOFTMAX LOG_SOFTMAX"
REQUANTIZING = (
    f"{CONVS} FULLY_CONNECTED BATCH_MATMUL TRANSPOSE_CONV ADD SUB MUL MEAN AVERAGE_POOL_2D"
)


def change(group: list[Change], builtins: str, *conditions: Callable[[Operator], object]) -> Any:
    def add(kernel: Callable[[Call], Any]) -> Any:
        def when(op: Operator) -> bool:
            return all(condition(op) for condition in conditions)

        group.append(Change(kernel.__name__, frozenset(builtins.split()), when, kernel))
        return kernel

    return add


def fault(builtins: str, *conditions: Callable[[Operator], object]) -> Any:
    return change(FAULTS, builtins, *conditions)


def variant(builtins: str, *conditions: Callable[[Operator], object]) -> Any:
    return change(VARIANTS, builtins, *conditions)


# When a changed kernel is in use.


def data(op: Operator) -> Any:
    return op.inputs[2 if "TRANSPOSE" in op.name and "CONV" in op.name else 0]


def plain(dtype: str) -> Callable[[Operator], bool]:
    return lambda op: data(op).dtype == dtype and not any(t and t.lattice for t in op.inputs)


floats = plain("float32")


def int8(op: Operator) -> bool:
    return data(op).dtype == op.outputs[0].dtype == "int8" and data(op).lattice is not None


def option(name: str, *values: object) -> Callable[[Operator], bool]:
    return lambda op: getattr(op.options, name) in values


def mapped(arrays: Any, dtype: str, function: Callable[[Any], Any]) -> list[Any]:
    return [
        np.asarray(function(x)).astype(dtype) if x is not None and x.dtype == dtype else x
        for x in arrays
    ]


def keep_bits(count: int) -> Callable[[Any], Any]:
    mask = np.uint32(0xFFFFFFFF << (24 - count) & 0xFFFFFFFF)
    return lambda x: np.where(np.isfinite(x), (x.view(np.uint32) & mask).view(np.float32), x)


# Lost precision and range.


@fault(PRODUCTS, floats)
def tf32_products(call):
    return call.run(mapped(call.inputs, "float32", keep_bits(11)))


@fault(f"{FUNCTIONS} DIV", floats)
def approximation_to_17_bits(call):
    return mapped(call.run(), "float32", keep_bits(17))


@fault("ABS NEG MUL DIV SQRT SQUARE TANH SIN LOGISTIC EXP ELU RELU LEAKY_RELU", floats)
def tiny_results_become_zero(call):
    return mapped(call.run(), "float32", lambda y: np.where(np.abs(y) < 1e-7, 0, y))


@fault(f"{PRODUCTS} {POOLS} ADD SUB MUL DIV ABS EXP RELU SUM MEAN", floats)
def results_clamped_to_half_range(call):
    return mapped(call.run(), "float32", lambda y: np.clip(y, -65504, 65504))


@fault("SOFTMAX", floats)
def softmax_without_shift(call):
    powers = np.exp(call.inputs[0] * np.float32(call.op.options.beta))
    return [powers / powers.sum(-1, keepdims=True)]


# Rounding and zero points.


@fault("ROUND", floats)
def ties_round_away_from_zero(call):
    x = call.inputs[0].astype(float)
    return [np.trunc(x + np.copysign(0.5, x))]


@fault("FLOOR_DIV FLOOR_MOD", plain("int32"))
def division_truncates(call):
    x, y = call.inputs
    return [(x - np.fmod(x, y)) // y if call.op.name == "FLOOR_DIV" else np.fmod(x, y)]


@fault("CAST", floats, lambda op: "int" in op.outputs[0].dtype)
def cast_rounds(call):
    return call.run([np.rint(call.inputs[0])])


@fault(f"{REQUANTIZING} LOGISTIC TANH SOFTMAX MAX_POOL_2D RELU ABS CONCATENATION", int8)
def output_zero_point_off_by_one(call):
    return call.saturated(call.run()[0].astype(int) + 1)


@fault("PAD", int8)
def padded_with_0_not_the_zero_point(call):
    return [np.pad(call.inputs[0], call.inputs[1])]


# Padding and geometry.


@fault(f"{CONVS} {POOLS}", option("padding", 0))
def odd_padding_goes_first(call):
    flipped = [np.flip(x, (1, 2)) for x in call.inputs[:2]]
    return [np.flip(call.run([*flipped, *call.inputs[2:]])[0], (1, 2))]


@fault("AVERAGE_POOL_2D", floats, option("padding", 0))
def average_counts_the_padding(call):
    o, x = call.op.options, call.inputs[0]
    shape, widths = call.run()[0].shape, [(0, 0)] * 4
    for axis, window, stride in ((1, o.filterHeight, o.strideH), (2, o.filterWidth, o.strideW)):
        missing = max((shape[axis] - 1) * stride + window - x.shape[axis], 0)
        widths[axis] = (missing // 2, missing - missing // 2)
    return call.run([np.pad(x, widths)], padding=1)


@fault(f"{CONVS} TRANSPOSE_CONV", lambda op: op.inputs[1].shape[1:3] != (1, 1))
def filter_flipped(call):
    return call.run([call.inputs[0], np.flip(call.inputs[1], (1, 2)), *call.inputs[2:]])


@fault("MIRROR_PAD", option("mode", 0))
def reflection_repeats_the_edge(call):
    return call.run(mode=1)


# Wrong logic.


@fault("SUB DIV POW FLOOR_DIV FLOOR_MOD ATAN2 LESS LESS_EQUAL GREATER GREATER_EQUAL", floats)
def operands_swapped(call):
    return call.run(call.inputs[::-1])


@fault("LESS GREATER", floats)
def strict_comparison_admits_equal(call):
    return [call.run()[0] | (call.inputs[0] == call.inputs[1])]


@fault("MAX_POOL_2D REDUCE_MAX", floats)
def maximum_starts_from_zero(call):
    return [np.maximum(call.run()[0], 0)]


@fault("ARG_MAX ARG_MIN")
def last_of_equals_wins(call):
    x, axis = call.inputs
    last = call.run([np.flip(x, axis.item()), axis])[0]
    return [x.shape[axis.item()] - 1 - last]


# Correct variants.


@variant(
    "CONV_2D FULLY_CONNECTED", floats, lambda op: op.inputs[0].shape[-1:] == op.inputs[1].shape[-1:]
)
def products_summed_in_reverse(call):
    return call.run([*(x[..., ::-1] for x in call.inputs[:2]), *call.inputs[2:]])


@variant("SUM MEAN", floats)
def summed_in_reverse(call):
    x, axes = call.inputs
    return call.run([np.flip(x, tuple({a % x.ndim for a in axes.ravel()})) if x.ndim else x, axes])


@variant("FULLY_CONNECTED", floats, option("fusedActivationFunction", 0))
def fused_multiply_add(call):
    x, w, bias = (*call.inputs, None)[:3]
    (like,) = call.run()
    rows = x.reshape(-1, w.shape[1]).astype(float)
    total = np.zeros((len(rows), len(w)), "f4") + (0 if bias is None else bias)
    for k in range(w.shape[1]):
        total = (total + rows[:, k, None] * w[:, k]).astype("f4")
    return [total.reshape(like.shape)]


@variant(f"{PRODUCTS} {ARITHMETIC} {FUNCTIONS} SQUARE SUM MEAN", floats)
def subnormals_flushed(call):
    def flushed(x):
        return np.where(np.abs(x) < np.finfo("f4").tiny, 0 * x, x)

    return mapped(call.run(mapped(call.inputs, "float32", flushed)), "float32", flushed)


@variant("ADD SUB MUL DIV", floats, option("fusedActivationFunction", 0))
def subnormals_kept(call):
    functions = {"ADD": np.add, "SUB": np.subtract, "MUL": np.multiply, "DIV": np.divide}
    return [functions[call.op.name](*call.inputs)]


@variant(REQUANTIZING, int8)
def rounded_once(call):
    return call.saturated(np.rint(call.position_of_output()))


@variant(REQUANTIZING, int8)
def rounded_twice(call):
    """Half up to a quarter of a step, as a fixed-point multiply does, then half away from zero.

    The limits of a fused activation are rounded once, when the model is loaded.
    """
    lattice = call.op.outputs[0].lattice
    quarters = np.floor(4 * (call.position_of_output() - lattice.zero_point) + 0.5) / 4
    steps = np.trunc(quarters + np.copysign(0.5, quarters))
    limits = CLAMPS.get(getattr(call.op.options, "fusedActivationFunction", 0), (-np.inf, np.inf))
    limits = np.rint(np.divide(limits, lattice.scale.max()))
    return call.saturated(lattice.zero_point + np.clip(steps, *limits))
