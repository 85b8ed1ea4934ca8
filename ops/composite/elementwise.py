"""Elementwise functions that have no builtin, and that the converter lowers to several."""

import numpy as np
import tensorflow as tf

from opgrid import Domain, Tensors, grid, op_set
from opgrid.ops.common import KINDS, LONG, NEAR, SHAPES, OpSet
from opgrid.ops.graphs import keep_infinities
from opgrid.ops.modes import KERNEL_MODES

ANY = Domain()
PAIRS = [
    ((), ()),
    ((67,), (67,)),
    ((3, 17), ()),
    ((), (3, 17)),
    ((3, 1), (2, 1, 17)),
    ((2, 1, 3, 1, 2), (1, 2, 1, 5, 2)),
    ((None, 17), (17,)),
    ((0, 3), (3,)),
]
FLOAT = ("float",)
NO_INT16 = ("float", "int8_io")  # where the 16x8 quantizer lacks one of the operators
OFF_ZERO = Domain(typical=(-8, 8), nonzero=True)
ALL_SHAPES = [*SHAPES, (2, 1, 2, 1, 3, 5)]
SAME_SHAPES = [((3, 17), (3, 17)), (LONG, LONG)]
ROWS = [((3, 17), (17,))]


def is_int8(mode: str) -> bool:
    return mode == "int8_io"


def unary(
    name: str,
    emits: str,
    domain: Domain = ANY,
    clear: Domain | None = None,
    modes: tuple[str, ...] = NO_INT16,
    dtypes: tuple[str, ...] = (),
    holds_infinity: bool = False,
) -> OpSet:
    """`clear` avoids the inputs at which the lowering fails, so most cases test the kernels."""
    function = getattr(tf.math, name, None) or getattr(tf.nn, name)
    spans = ["clear" if clear else "whole"]

    @op_set(name=name, emits=emits.split())
    @grid("modes", shape=[(67,), (2, 3, 17)], modes=modes)
    @grid("int8", shape=[LONG], octaves=NEAR, modes=modes, values="random", where=is_int8)
    @grid("shapes", shape=ALL_SHAPES, span=spans, values="random" if clear else None)
    @grid("dtypes", shape=[(67,)], dtype=["float32", *dtypes])
    def build(t: Tensors, shape, span="whole", dtype="float32"):
        if holds_infinity:
            keep_infinities(t)
        return function(t.input("x", shape, dtype, clear if clear and span == "clear" else domain))

    return build


def predicate(name: str, emits: str) -> OpSet:
    @op_set(name=name, emits=emits.split(), values="nonfinite")
    @grid("shapes", shape=ALL_SHAPES)
    @grid(
        "infinities",
        shape=[(67,)],
        infinities=[False, True],
        values=["edges", "nonfinite"],
        # With its infinite constant replaced, is_inf means something else.
        where=lambda infinities: infinities or name != "is_inf",
    )
    def build(t: Tensors, shape, infinities=True):
        if infinities:
            keep_infinities(t)
        return getattr(tf.math, name)(t.input("x", shape))

    return build


predicates = [
    predicate("is_finite", "SUB EQUAL"),
    predicate("is_inf", "ABS EQUAL"),
    predicate("is_nan", "NOT_EQUAL"),
]
unaries = [
    unary("angle", "LESS SELECT_V2", modes=FLOAT),
    unary("reciprocal", "DIV", Domain(nonzero=True), dtypes=("float16", "float64")),
    unary("reciprocal_no_nan", "DIV SELECT_V2", modes=FLOAT),
    unary("softsign", "ABS ADD DIV"),
    # Near zero, the lowerings of these three lose digits in exp(x) - 1 or 1 + x.
    unary("expm1", "EXP SUB", clear=OFF_ZERO, modes=KERNEL_MODES, dtypes=("float16",)),
    unary(
        "log1p",
        "ADD LOG",
        Domain(low=-1, typical=(-0.9, 4)),
        clear=Domain(typical=(1, 20)),
        modes=KERNEL_MODES,
    ),
    unary("selu", "EXP SELECT", clear=OFF_ZERO),
    unary("log_sigmoid", "NEG EXP LOG"),
    unary("silu", "LOGISTIC MUL", modes=KERNEL_MODES),
    # The lowering adds logarithms as large as 8, which cancel where the result is near zero.
    unary(
        "lgamma",
        "LOG SIN",
        holds_infinity=True,
        clear=Domain(typical=(12, 100)),
        dtypes=("float16",),
        modes=FLOAT,
    ),
]


@op_set(emits=["NEG", "CONCATENATION", "RELU"])
@grid("shapes", shape=[(67,), (2, 3, 17), (None, 17), (0, 3)], axis=[0, -1])
@grid("modes", shape=[(2, 3, 17)], axis=[1, -1], modes=NO_INT16)
@grid("dtypes", shape=[(3, 17)], axis=[-1], dtype=["int32", "int64"])
def crelu(t: Tensors, shape, axis, dtype="float32"):
    # The most negative integer cannot be negated.
    x = t.input("x", shape, dtype, Domain(terms=1 if dtype == "float32" else 2))
    return tf.nn.crelu(x, axis)


def _with_zeros(rng, shape):
    return rng.uniform(1, 4, shape) * (rng.random(shape) < 0.6)


def guarded(name: str, emits: str, second: Domain, clear: Domain | None = None) -> OpSet:
    """A product or quotient that is zero where one operand is, whatever the other holds."""
    zeros = Domain(draw=_with_zeros)

    @op_set(name=name, emits=emits.split())
    @grid("broadcasts", shapes=PAIRS, span=["zeros"], values="random")
    @grid("constants", shapes=ROWS, span=["zeros"], constant=["x", "y"], values="random")
    @grid("full range", shapes=[((67,), (67,))])
    @grid("int8", shapes=SAME_SHAPES, span=["zeros"], modes="int8_io", values="random")
    def build(t: Tensors, shapes, span="whole", constant="none"):
        domains = (zeros, clear or zeros) if span == "zeros" else (ANY, second)
        x, y = (
            t.operand(name, shape, "constant" if name == constant else "runtime", domain=domain)
            for name, shape, domain in zip("xy", shapes, domains, strict=True)
        )
        return getattr(tf.math, name)(x, y)

    return build


LARGE = Domain(typical=(2, 20))
OTHER_DTYPES = ["int32", "int64", "float16"]
CONSTANT = ["constant"]
guarded_products = [
    guarded("divide_no_nan", "DIV SELECT_V2", ANY),
    guarded("multiply_no_nan", "MUL SELECT_V2", ANY),
    guarded("xdivy", "DIV", ANY, LARGE),
    guarded("xlogy", "LOG MUL", Domain(low=0), LARGE),
    guarded("xlog1py", "ADD LOG MUL", Domain(low=-1), LARGE),
]


@op_set(emits=["MUL", "ADD"])
@grid("shapes", shape=[(), (67,), (2, 3, 17), (None, 17)], degree=[1, 4], coefficients=KINDS)
@grid("modes", shape=[(3, 17)], degree=[2], coefficients=KINDS, modes=KERNEL_MODES)
@grid("fp16", shape=[(3, 17)], degree=[2], coefficients=CONSTANT, modes="fp16")
@grid("int8", shape=[(61, 17)], degree=[2], coefficients=CONSTANT, modes="int8_io", values="random")
@grid("dtypes", shape=[(3, 17)], degree=[2], coefficients=["runtime"], dtype=OTHER_DTYPES)
def polyval(t: Tensors, shape, degree, coefficients, dtype="float32"):
    domain = Domain(terms=degree + 1, factors=degree + 1)
    terms = [t.operand(f"c{i}", shape[-1:], coefficients, dtype, domain) for i in range(degree + 1)]
    return tf.math.polyval(terms[::-1], t.input("x", shape, dtype, domain))


@op_set(emits="RANDOM_UNIFORM", values="random", float64=False)
@grid(shape=[(1031,), (4, 17, 15)], rate=[0.25, 0.5, 0.75])
def dropout(t: Tensors, shape, rate):
    return tf.nn.dropout(t.given("x", np.ones(shape), dtype="float32"), rate, seed=7)
