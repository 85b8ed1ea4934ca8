"""Operators on single elements. A NumPy function gives each one's domain and range."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from opgrid.flatmodel.arrays import Array
from opgrid.generators.graphs.entry import ANY_TYPE, NUMBERS, REALS, Lowering, Planned, entry
from opgrid.generators.graphs.values import BOOL, INTEGER, REAL, Unfit, Value, need, splat

_GRID = np.linspace(0, 1, 17)


def broadcast(*operands: Value) -> Value:
    try:
        return operands[-1].shaped(np.broadcast_shapes(*(x.shape for x in operands)))
    except ValueError:
        raise Unfit("its operands do not broadcast") from None


def _points(x: Value) -> Array:
    """Sample the limits with a margin, since quantizing may round a small value to zero."""
    margin = x.peak / 64 if x.dtype == REAL and x.low < x.high else 0
    low, high = max(x.low - margin, 0) if x.low >= 0 else x.low - margin, x.high + margin
    return np.append(low + (high - low) * _GRID, np.clip(0, low, high))


def each(
    name: str,
    family: str,
    numpy: Callable[..., Any],
    tensorflow: str | Lowering,
    direct: str | Lowering,
    types: Sequence[str] = REALS,
    arity: int = 1,
    to: str = "",
) -> None:
    @entry(family, tensorflow, direct, types, arity, name)
    def plan(*operands: Value) -> Planned:
        with np.errstate(all="ignore"):
            results = np.asarray(numpy(*np.ix_(*map(_points, operands))), float)
        need(np.isfinite(results).all(), "operands in its domain")
        result = broadcast(*operands).within(float(results.min()), float(results.max()))
        result = replace(result, dtype=to or result.dtype)
        return result.within(0, 1) if result.dtype == BOOL else result, ()


def function(name: str, *about: Any, **more: Any) -> None:
    each(name, "function", *about, **more)


def activation(name: str, *about: Any) -> None:
    each(name, "activation", *about)


def arithmetic(name: str, *about: Any, family: str = "arithmetic") -> None:
    partial(each, arity=2)(name, family, *about)


def _sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def _ramp(x: Array) -> Array:
    """Bounds the activations that dip below zero and then follow x."""
    return np.where(x < 0, -0.4, x)


def _clipping(name: str, low: float, high: float, builtin: str = "") -> None:
    def direct(g: Any, x: Any) -> Any:
        if builtin:
            return g.op(builtin, x)
        return g.op("MAXIMUM", g.op("MINIMUM", x, splat(high)), splat(low))

    activation(
        name, lambda x: x.clip(low, high), lambda tf, x: tf.clip_by_value(x, low, high), direct
    )


function("abs", np.abs, "abs", "ABS", NUMBERS)
function("neg", np.negative, "negative", "NEG", NUMBERS)
function("square", np.square, "square", "SQUARE")
function("sign", np.sign, "sign", "SIGN")
function("exp", np.exp, "exp", "EXP")
function("log", np.log, "math.log", "LOG")
function("sqrt", np.sqrt, "sqrt", "SQRT")
function("rsqrt", lambda x: x**-0.5, "math.rsqrt", "RSQRT")
function("reciprocal", np.reciprocal, "math.reciprocal", lambda g, x: g.op("DIV", splat(1), x))
function("sin", lambda x: [-1, 1], "sin", "SIN")
function("cos", lambda x: [-1, 1], "cos", "COS")
function("floor", np.floor, "floor", "FLOOR")
function("ceil", np.ceil, "math.ceil", "CEIL")
function("round", np.round, "round", "ROUND")

activation("relu", lambda x: x.clip(0), "nn.relu", "RELU")
activation("relu6", lambda x: x.clip(0, 6), "nn.relu6", "RELU6")
_clipping("relu1", -1.0, 1.0, "RELU_N1_TO_1")
_clipping("relu_0_to_1", 0.0, 1.0, "RELU_0_TO_1")
_clipping("clip", -0.5, 2.0)
activation("tanh", np.tanh, "tanh", "TANH")
activation("sigmoid", _sigmoid, "sigmoid", "LOGISTIC")
activation("elu", lambda x: x.clip(-1), "nn.elu", "ELU")
activation("gelu", _ramp, "nn.gelu", "GELU")
activation(
    "gelu_by_tanh",
    _ramp,
    lambda tf, x: tf.nn.gelu(x, approximate=True),
    lambda g, x: g.op("GELU", x, approximate=True),
)
activation(
    "leaky_relu",
    lambda x: np.maximum(x, x / 5),
    "nn.leaky_relu",
    lambda g, x: g.op("LEAKY_RELU", x, alpha=0.2),
)
activation(
    "hard_swish",
    _ramp,
    lambda tf, x: tf.multiply(tf.multiply(x, tf.nn.relu6(tf.add(x, 3.0))), 1 / 6),
    "HARD_SWISH",
)
activation(
    "swish",
    _ramp,
    lambda tf, x: tf.multiply(x, tf.sigmoid(x)),
    lambda g, x: g.op("MUL", x, g.op("LOGISTIC", x)),
)

arithmetic("add", np.add, "add", "ADD", NUMBERS)
arithmetic("sub", np.subtract, "subtract", "SUB", NUMBERS)
arithmetic("mul", np.multiply, "multiply", "MUL", NUMBERS)
arithmetic("div", np.divide, "realdiv", "DIV")
arithmetic("maximum", np.maximum, "maximum", "MAXIMUM", NUMBERS)
arithmetic("minimum", np.minimum, "minimum", "MINIMUM", NUMBERS)


def binary(name: str, *about: Any) -> None:
    arithmetic(name, *about, family="binary")


def _power(x: Array, y: Array) -> Array:
    return np.where((x > 0) | (y.min() == y.max()), x**y, np.nan)


binary("pow", _power, "pow", "POW")
binary("floor_div", lambda x, y: np.floor(x / y), "math.floordiv", "FLOOR_DIV", NUMBERS)
binary("floor_mod", lambda x, y: [0 / y, y], "math.floormod", "FLOOR_MOD", NUMBERS)
binary(
    "squared_difference",
    lambda x, y: [(x - y) ** 2, 0 * x * y],
    "math.squared_difference",
    "SQUARED_DIFFERENCE",
)

for _name in ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal"):
    each(_name, "comparison", np.less, _name, _name.upper(), NUMBERS, 2, BOOL)
for _name, _arity in (("logical_and", 2), ("logical_or", 2), ("logical_not", 1)):
    each(_name, "logic", lambda *_: 0, _name, _name.upper(), [BOOL], _arity)


def _cast(name: str, to: str, numpy: Callable[..., Any]) -> None:
    others = [dtype for dtype in ANY_TYPE if dtype != to]
    each(
        name,
        "cast",
        numpy,
        lambda tf, x: tf.cast(x, to),
        lambda g, x: g.op("CAST", x, to=to),
        others,
        to=to,
    )


_cast("to_float", REAL, np.positive)
_cast("to_int", INTEGER, np.trunc)
_cast("to_bool", BOOL, np.sign)


@entry("select", "where", "SELECT_V2", NUMBERS, arity=3, selects=True)
def where(condition: Value, x: Value, y: Value) -> Planned:
    return broadcast(condition, x, y).joined(x), ()


@entry(
    "binary", lambda tf, x, y: tf.add_n([x, y, x]), lambda g, x, y: g.op("ADD_N", x, y, x), arity=2
)
def add_n(x: Value, y: Value) -> Planned:
    need(x.shape == y.shape, "operands of one shape")
    return x.within(2 * x.low + y.low, 2 * x.high + y.high), ()


@entry("binary", "atan2", "ATAN2", arity=2)
def atan2(y: Value, x: Value) -> Planned:
    need(x.shape == y.shape and x.low > 0, "operands of one shape, away from the cut")
    return x.within(-2, 2), ()


def _prelu(tf: Any, x: Any, slopes: Any) -> Any:
    return tf.add(tf.nn.relu(x), tf.multiply(tf.negative(slopes), tf.nn.relu(tf.negative(x))))


@entry("binary", _prelu, "PRELU", arity=2)
def prelu(x: Value, slopes: Value) -> Planned:
    need(broadcast(x, slopes).shape == x.shape, "slopes that are no larger than the data")
    reach = x.peak * max(slopes.peak, 1)
    return x.within(-reach, reach), ()


@entry("binary", "nn.bias_add", "ADD", arity=2)
def bias_add(x: Value, bias: Value) -> Planned:
    need(x.rank > 1 and bias.shape == x.shape[-1:], "a bias for each channel")
    return x.within(x.low + bias.low, x.high + bias.high), ()
