"""Arithmetic on tensors that broadcast."""

import tensorflow as tf

from opgrid import Domain, Tensors, grid, op_set
from opgrid.ops.common import FUSED, LONG, SHAPES
from opgrid.ops.modes import INTEGER_KERNELS
from .shared import (
    ALL_SHAPES,
    ANY,
    BOTH_WAYS,
    HALVED,
    INT8,
    ROWS,
    SAME_SHAPE,
    SIZES,
    Domains,
    binary,
    grids,
    operand,
)

INTEGERS = ["int32", "int64"]
NUMBERS, ADDED = ["float32", *INTEGERS], ["float32", "float16", "int16", *INTEGERS]
NONZERO = Domain(nonzero=True)
DYNAMIC_RANK_7 = ((None, 2, 2, 1, 1, 2, 3), (2, 2, 1, 1, 1, 3))
FOLDED = ["twos", "halves", "minus_ones"]
FLOATS = ["float32", "float64"]
HALF = grid("float16", shapes=[SAME_SHAPE], dtype=["float16"], values="random")
ACTIVATED = grids(
    grid("activations", shapes=[SAME_SHAPE, BOTH_WAYS, ((2, 33), ())], activation=FUSED),
    grid("int32 activations", shapes=[SAME_SHAPE, BOTH_WAYS], activation=FUSED, dtype=["int32"]),
)
# Dynamic and above the kernels' highest rank, so that the model computes the broadcast shape.
COMPUTED_SHAPE = grid("computed broadcast", shapes=[DYNAMIC_RANK_7], modes="float", values="random")
# Activations follow these ops as operators of their own.
THEN_RELU = grid("activations", shapes=[ROWS], activation=["relu"], modes="float")
FOLDABLE = grid("foldable constants", shapes=SIZES[:2], second=FOLDED, modes="float")
IDENTITIES = grid("identities", shapes=[SIZES[3]], second=["zeros", "ones"], modes=INTEGER_KERNELS)


def unless_float(integers: Domain, second: Domain | None = None) -> Domains:
    """`integers` is the domain in which the op cannot overflow an integer type."""

    def domains(dtype: str) -> tuple[Domain, Domain]:
        first = ANY if "float" in dtype else integers
        return first, second or first

    return domains


def arithmetic(name: str, function, dtypes: list[str], domains: Domains, *more):
    """A builtin that has integer kernels and a fused activation."""
    more = (ACTIVATED, COMPUTED_SHAPE, *more)
    return binary(name, function, name.upper(), dtypes, domains, INTEGER_KERNELS, more=more)


SUMS = unless_float(HALVED)
UINT32 = grid("uint32", shapes=[SAME_SHAPE, BOTH_WAYS], dtype=["uint32"])
add = arithmetic("add", tf.add, ADDED, SUMS, IDENTITIES, UINT32)
sub = arithmetic("sub", tf.subtract, NUMBERS, SUMS, IDENTITIES, HALF)


def factors(dtype: str) -> tuple[Domain, Domain]:
    # Complex products of infinities differ between C's rules and the plain formula.
    if dtype == "complex64":
        return (Domain(terms=2, factors=2, finite=True),) * 2
    return unless_float(Domain(factors=2))(dtype)


WIDE, LARGER = [*INTEGERS, "uint32"], ["first", "second"]
UNEQUAL = grid("unequal factors", shapes=[SAME_SHAPE], dtype=WIDE, larger=LARGER, values="edges")
MULTIPLIED = [*ADDED, "uint32", "complex64"]
mul = arithmetic("mul", tf.multiply, MULTIPLIED, factors, FOLDABLE, IDENTITIES, UNEQUAL)


def divide(x, y):
    """DIV truncates integers. It has no int16, for which `tf.compat.v1.div` floors."""
    return tf.compat.v1.div(x, y) if x.dtype == tf.int16 else tf.raw_ops.Div(x=x, y=y)


INT16 = grid("int16", shapes=[SAME_SHAPE, ROWS], dtype=["int16"], modes="float")
QUOTIENTS = unless_float(HALVED, NONZERO)
div = arithmetic("div", divide, ["float32", "int32"], QUOTIENTS, FOLDABLE, HALF, INT16)
squared_difference = binary(
    "squared_difference",
    tf.math.squared_difference,
    "SQUARED_DIFFERENCE",
    NUMBERS,
    unless_float(Domain(terms=4, factors=2)),
    INT8,
    more=[THEN_RELU, COMPUTED_SHAPE],
)
maximum = binary(
    "maximum", tf.maximum, "MAXIMUM", ["float32", "float16", *INTEGERS], kernels=INTEGER_KERNELS
)
minimum = binary("minimum", tf.minimum, "MINIMUM", NUMBERS, kernels=INTEGER_KERNELS)


def dividends(rng, shape):
    """Sixteenths, small and large, of which no divisor but a power of two is a factor."""
    count = 105 * rng.integers(-150, 150, shape) * rng.integers(0, 2, shape)
    return (count + rng.choice([1, 2, 8, 13, 16, 32, 64], shape) * rng.choice([-1, 1], shape)) / 16


def divisors(rng, shape):
    return rng.choice([0.25, 0.5, 0.75, 1, 1.25, 1.75, 2, 3], shape) * rng.choice([-1, 1], shape)


def floored(dtype: str) -> tuple[Domain, Domain]:
    """A float quotient is exact, or so far from an integer that its rounding cannot cross one."""
    if dtype == "float32":
        return Domain(draw=dividends), Domain(draw=divisors)
    return HALVED, Domain(nonzero=True, typical=(-12, 12))


def remainders(dtype: str) -> tuple[Domain, Domain]:
    return (Domain(typical=(-20, 20)), NONZERO) if dtype == "float32" else floored(dtype)


FLOORED, FINITE = ["float32", "int8", "int16", "int32"], ["random", "edges"]
floor_div = binary(
    "floor_div", tf.math.floordiv, "FLOOR_DIV", FLOORED, floored, more=[THEN_RELU], values=FINITE
)
floor_mod = binary(
    "floor_mod", tf.math.floormod, "FLOOR_MOD", [*FLOORED, "int64"], remainders, more=[THEN_RELU]
)


def powers(dtype: str) -> tuple[Domain, Domain]:
    if dtype == "int32":  # 7^11 is just below 2^31, and far above 2^24
        return Domain(low=-7, high=7), Domain(low=0, high=11)
    return Domain(low=0, typical=(0.1, 4)), ANY


pow_ = binary("pow", tf.pow, "POW", ["float32", "int32"], powers, more=[THEN_RELU, FOLDABLE])


@op_set(emits="ATAN2")
@grid("shapes", shapes=[(shape, shape) for shape in ALL_SHAPES], dtype=FLOATS)
@grid("constants", shapes=[SAME_SHAPE], dtype=FLOATS, second=["constant", "zeros", "ones"])
@grid("broadcasts", shapes=[ROWS, BOTH_WAYS], values="random")
def atan2(t: Tensors, shapes, dtype="float32", second="runtime"):
    rise = t.input("rise", shapes[0], dtype)
    return tf.atan2(rise, operand(t, "run", shapes[1], second, dtype, ANY))


@op_set(emits="ADD_N")
@grid("shapes", shape=ALL_SHAPES, count=[3], dtype=["float32", "int32"])
@grid("counts", shape=SHAPES[:5], count=[2, 9], dtype=["float32", "int32"])
@grid("constants", shape=[(67,)], count=[5, 17], dtype=["float32", "int32"], constants=[0, 2])
@grid("one input", shape=[(67,)], count=[1], values="random")
@grid("dtypes", shape=[(67,)], count=[3], dtype=["float16", "int16", "int64"])
@grid("modes", shape=[(67,)], count=[3], modes=INTEGER_KERNELS)
def add_n(t: Tensors, shape, count, dtype="float32", constants=0):
    kinds = ["runtime"] * (count - constants) + ["constant"] * constants
    domain = Domain(terms=count)
    return tf.add_n([t.operand(f"x{i}", shape, k, dtype, domain) for i, k in enumerate(kinds)])


@op_set(emits=["MUL", "SUB"])
@grid(shape=ALL_SHAPES)
@grid(shape=[(67,), LONG], modes=INTEGER_KERNELS)
def sigmoid_grad(t: Tensors, shape):
    y = t.input("sigmoid", shape, domain=Domain(low=0, high=1, finite=True))
    return tf.raw_ops.SigmoidGrad(y=y, dy=t.input("dy", shape, domain=Domain(finite=True)))
