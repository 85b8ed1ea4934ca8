"""Functions of each element of one tensor, or of several that broadcast."""

import math
from typing import Any

import numpy as np

from opgrid import Domain
from opgrid.ops.common import BOTH, FUSED
from opgrid.ops.geometry import FUSED_NAMES
from opgrid.ops.modes import FINITE
from opgrid.semantics.records.builtin import FLOAT, INT32, QINT8, QINT16, QUANTIZED
from .shared import (
    ANY,
    BYTES,
    HALVED,
    LIMITS,
    MAIN,
    MODERATE,
    RESCALINGS,
    ZERO_POINTS,
    KernelBuilder,
    kernels,
    large,
    over,
    stamps,
    step,
)

ROW = (259,)  # enough for most of an 8-bit table, with a tail past every vector width
SHAPES = over("shapes", shape=[(2, 3, 5, 17), (None, 23)])
FEATURE_MAP = (1, 112, 112, 96)
REAL_SIZE = large(shape=[(1, 57, 57, 33), (1, 3, 3, 2051)])
POSITIVE = Domain(low=2**-10, high=1e4, typical=(0.05, 4))
_DOMAINS = {
    **dict.fromkeys(["SQRT", "RSQRT", "LOG"], POSITIVE),
    **dict.fromkeys(["SIN", "COS"], Domain(low=-6.5, high=6.5)),
    **dict.fromkeys(["ABS", "NEG"], Domain(terms=2)),  # the lowest integer has no opposite
    **dict.fromkeys(["LOGISTIC", "TANH", "RELU6", "HARD_SWISH"], Domain(-1e4, 1e4, (-7, 7.5))),
    "EXP": Domain(low=-10, high=10, typical=(-4, 2)),
    "SQUARE": Domain(factors=2),
}


def _unary(k: KernelBuilder, shape=ROW):
    return k.op(k.data("x", shape, _DOMAINS.get(k.builtin, MODERATE)))


plain = kernels("NEG SIGN FLOOR CEIL ROUND SIN COS SQUARE LOGICAL_NOT ZEROS_LIKE", SHAPES)(_unary)
roots = kernels("SQRT RSQRT LOG", SHAPES)(_unary)
tabulated = kernels("ELU EXP", SHAPES, ZERO_POINTS)(_unary)
hard_swish = kernels("HARD_SWISH", SHAPES, ZERO_POINTS, REAL_SIZE)(_unary)
clamps = kernels("ABS RELU_N1_TO_1 RELU_0_TO_1", SHAPES, *RESCALINGS)(_unary)
relus = kernels("RELU RELU6", SHAPES, *RESCALINGS, REAL_SIZE, large(QINT8, shape=[FEATURE_MAP]))(
    _unary
)


EVERY_Q3_12 = Domain(draw=lambda rng, shape: np.arange(-(2**15), 2**15) / 2**12)
Q3_12 = (over("Q3.12", QINT16, fixed=[True]), over("all of Q3.12", QINT16, fixed=["all"]))


@kernels("LOGISTIC TANH", SHAPES, ZERO_POINTS, *Q3_12, REAL_SIZE)
def gates(k: KernelBuilder, shape=ROW, fixed=False):
    """`fixed` gives the data the format of an LSTM's gates, which has a kernel of its own."""
    if fixed == "all":
        return k.op(k.b.input("x", (2**16,), k.typed(2**-12, 0), EVERY_Q3_12))
    return k.op(k.b.input("x", shape, k.typed(2**-12, 0))) if fixed else _unary(k, shape)


@kernels("REAL IMAG COMPLEX_ABS")
def parts(k: KernelBuilder):
    return k.op(k.data("x", ROW, MODERATE), to="float32" if k.dtype == "complex64" else "float64")


@kernels("GELU", over("formulas", None, approximate=BOTH), ZERO_POINTS, REAL_SIZE)
def gelu(k: KernelBuilder, shape=ROW, approximate=False):
    return k.op(k.data("x", shape, MODERATE), approximate=approximate)


@kernels("LEAKY_RELU", over("slopes", alpha=[0.0, 0.01, 1.5, -0.25]), *RESCALINGS, REAL_SIZE)
def leaky_relu(k: KernelBuilder, shape=ROW, alpha=0.2):
    return k.op(k.data("x", shape, MODERATE), alpha=alpha)


def _second(k: KernelBuilder, shape, domain: Domain, kind: str, stretch: float, steps=None):
    """`kind` may also be "dequantized": a float16 constant, as in models with halved weights."""
    if kind == "dequantized":
        return k.b.op("DEQUANTIZE", k.b.constant("y", shape, "float16", domain))
    return k.data("y", shape, domain, kind, stretch, steps)


@kernels(
    "PRELU",
    over("slopes", slopes=[(), (1, 1, 17), (3, 1, 1), (3, 5, 17)], kind=["constant", "runtime"]),
    over("float16 slopes", HALVED, kind=["dequantized"]),
    *RESCALINGS,
    large(shape=[(1, 96, 96, 17)]),
)
def prelu(k: KernelBuilder, shape=(2, 3, 5, 17), slopes=(17,), kind="constant"):
    x, domain = k.data("x", shape, MODERATE), Domain(low=-2, high=2, typical=(-0.5, 1))
    if k.integers == "int16":  # its slopes have 8 bits
        return k.op(x, k.b.operand("y", slopes, kind, k.b.quantized("int8", 2**-7)))
    return k.op(x, _second(k, slopes, domain, kind, 1 / 8 if k.multiplier else 1))


SAME = ((3, 67), (3, 67))
BROADCASTS = over(
    "broadcasts",
    None,
    shapes=[((2, 33), ()), ((2, 3, 17), (17,)), ((2, 1, 3, 1, 2), (1, 2, 1, 5, 2))],
)
CHANNELS = ((1, 3, 4, 17), (17,))
CONSTANTS = (
    over("constants", MAIN | INT32, shapes=[SAME, CHANNELS], kind=["constant"]),
    over("constant first", MAIN | INT32, shapes=[CHANNELS[::-1]], first=["constant"]),
    over("float16 constants", HALVED, shapes=[CHANNELS], kind=["dequantized"]),
    stamps(kind=["constant"]),
)
ACTIVATIONS = over("activations", MAIN | INT32, activation=FUSED)
REAL_SIZES = (
    large(shapes=[(FEATURE_MAP, FEATURE_MAP), ((1, 7, 7, 2051), (1, 1, 1, 2051))]),
    large(QINT8, shapes=[((4099, 1), (1, 4111))]),  # past 2^24 elements
)


@kernels(
    "ADD SUB",
    BROADCASTS,
    *CONSTANTS,
    ACTIVATIONS,
    *RESCALINGS,
    over("unequal scales", QUANTIZED, FINITE, stretch=[0.01, 30.0]),
    over("powers of two", QINT16, FINITE, multiplier=[0.5], stretch=[1.0, 2.0], powers=[True]),
    over(
        "powers of two, broadcast",
        QINT16,
        FINITE,
        shapes=[CHANNELS],
        multiplier=[0.5],
        stretch=[1.0],
        powers=[True],
    ),
    *REAL_SIZES,
)
def sums(
    k: KernelBuilder,
    shapes=SAME,
    first="runtime",
    kind="runtime",
    activation="none",
    stretch=0.7,
    powers=False,
):
    """`powers` picks the old int16 kernel, which only shifts."""
    domain = Domain(terms=2, typical=(-7, 8) if k.dtype == "int32" else None)
    x = k.data("x", shapes[0], domain, first, stretch=2 if powers else 1)
    y = _second(k, shapes[1], domain, kind, stretch)
    options: dict[str, Any] = {"fused_activation_function": FUSED_NAMES[activation]}
    if powers and k.multiplier:
        return k.op(x, y, unit=step(x) * k.multiplier, **options)
    return k.op(x, y, pot_scale_int16=k.integers != "int16", **options)


@kernels(
    "MUL",
    BROADCASTS,
    *CONSTANTS,
    ACTIVATIONS,
    *RESCALINGS,
    over("multipliers", QUANTIZED, multiplier=[2**-14]),
    *REAL_SIZES,
)
def mul(k: KernelBuilder, shapes=SAME, first="runtime", kind="runtime", activation="none"):
    domain = Domain(factors=2, terms=2, typical=None if k.dtype[0] in "fc" else (-3, 4))
    room = 2**15 if k.integers == "int16" else 2**7
    steps = k.multiplier and math.sqrt(1.5 * room / k.multiplier)
    x = k.data("x", shapes[0], domain, first, steps=steps)
    y = _second(k, shapes[1], domain, kind, 0.5, steps)
    return k.op(x, y, unit=step(x) * step(y), fused_activation_function=FUSED_NAMES[activation])


DIVIDENDS = Domain(low=-1e4, high=1e4, nonzero=True)
DIVISORS = Domain(low=0.5, high=100, typical=(0.5, 7))


@kernels("DIV", BROADCASTS, *CONSTANTS, ACTIVATIONS)
def div(k: KernelBuilder, shapes=SAME, first="runtime", kind="runtime", activation="none"):
    x, y = k.data("x", shapes[0], DIVIDENDS, first), _second(k, shapes[1], DIVISORS, kind, 1)
    return k.op(x, y, fused_activation_function=FUSED_NAMES[activation])


TIED = Domain(ties=True)
_PAIRS = {
    **dict.fromkeys(["FLOOR_DIV", "FLOOR_MOD"], (Domain(terms=2, low=-1e4, high=1e4), DIVISORS)),
    **dict.fromkeys(["RIGHT_SHIFT", "STABLEHLO_SHIFT_LEFT"], (ANY, Domain(low=0, high=7))),
    "POW": (Domain(low=0.1, high=6), Domain(low=0, high=5)),
    "SQUARED_DIFFERENCE": (MODERATE, MODERATE),
    "STABLEHLO_ADD": (Domain(terms=2),) * 2,
    "STABLEHLO_MULTIPLY": (Domain(factors=2),) * 2,
    "ATAN2": (DIVIDENDS, DIVIDENDS),
}


def _binary(k: KernelBuilder, shapes=SAME, first="runtime", kind="runtime", stretch=1.0):
    domains = _PAIRS.get(k.builtin, (ANY, ANY))
    x = k.data("x", shapes[0], domains[0], first)
    return k.op(x, _second(k, shapes[1], domains[1], kind, stretch))


others = kernels(
    "FLOOR_DIV FLOOR_MOD POW LOGICAL_AND LOGICAL_OR BITWISE_XOR RIGHT_SHIFT",
    BROADCASTS,
    CONSTANTS[0],
)(_binary)
extremes = kernels("MAXIMUM MINIMUM", BROADCASTS, *CONSTANTS, ZERO_POINTS)(_binary)
squared_difference = kernels(
    "SQUARED_DIFFERENCE", BROADCASTS, *CONSTANTS, ZERO_POINTS, over("scales", QINT8, stretch=[0.3])
)(_binary)
of_one_shape = kernels(
    "ATAN2 STABLEHLO_ADD STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM STABLEHLO_MINIMUM STABLEHLO_AND "
    "STABLEHLO_SHIFT_LEFT"
)(_binary)


@kernels(
    "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL",
    over("broadcasts", None, shapes=[((2, 33), ()), ((2, 3, 17), (17,))]),
    over("constants", MAIN | INT32, kind=["constant"]),
    over("unequal scales", QUANTIZED, stretch=[0.6]),
    over("zero points at the limits", BYTES, zero_point=LIMITS),
)
def comparisons(k: KernelBuilder, shapes=SAME, kind="runtime", stretch=1.0):
    return k.op(k.data("x", shapes[0], TIED), k.data("y", shapes[1], TIED, kind, stretch))


@kernels("ADD_N", over("counts", FLOAT | INT32, count=[2, 9]))
def add_n(k: KernelBuilder, count=3):
    return k.op(*(k.data(f"x{i}", (3, 17), Domain(terms=count)) for i in range(count)))


@kernels("BUCKETIZE")
def bucketize(k: KernelBuilder):
    boundaries = [-2.0, -0.5, 0.0, 1.0, 2.5, 90.0]
    return k.op(k.data("x", ROW, MODERATE), to="int32", boundaries=boundaries)
