"""The grids that all functions of one or two tensors share, and the factories that apply them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opgrid import ALL_MODES, Builder, Domain, Tensors, grid, op_set
from opgrid.ops import spaces
from opgrid.ops.common import FUSED, SHAPES, Function, OpSet, by_direct
from opgrid.ops.geometry import FUSED_NAMES
from opgrid.ops.graphs import ACTIVATIONS
from opgrid.ops.modes import CALIBRATIONS, INTEGER_KERNELS, RANGES

ANY = Domain()
# The most negative integer cannot be negated, and a sum of two may overflow.
HALVED = Domain(terms=2)
INT8 = ("int8_io",)
FLOAT_ENDS = ("int8", "uint8_io")

# These test indexing, which random values show best. 259 values reach most of an 8-bit table.
MORE_SHAPES = [(1,), (259,), (33, 2), (2, None, 11), (2, 3, 1, 2, 7), (2, 1, 2, 1, 3, 2, 3)]
ALL_SHAPES = [*SHAPES, *MORE_SHAPES]

SAME_SHAPE = ((67,), (67,))
ROWS = ((3, 17), (17,))
BOTH_WAYS = ((3, 1), (2, 1, 17))
PAIRS = [
    ((), ()),
    SAME_SHAPE,
    ((3, 17), ()),
    ((), (3, 17)),
    ((2, 3, 17), (17,)),
    BOTH_WAYS,
    ((2, 1, 3, 1, 2), (1, 2, 1, 5, 2)),
    ((None, 17), (17,)),
    ((0, 3), (3,)),
]
MORE_PAIRS = [
    ((2, 3, 1, 2, 7), (2, 3, 1, 2, 7)),
    ((33,), (2, 33)),
    ((2, 33), (2, 1)),
    # Optimized kernels have a path for one run of broadcast axes, and another for several.
    ((2, 1, 1, 17), (2, 3, 2, 17)),
    ((2, 1, 3, 1), (1, 4, 1, 5)),
    # Kernels broadcast four, five or six dimensions; past that the converter adds BROADCAST_TO.
    ((2, 1, 2, 2, 3, 1), (3, 1, 1, 3, 2)),
    ((2, 1, 1, 2, 2, 1, 3), (2, 2, 1, 1, 2, 3)),
    ((None, 1), (1, None)),
    ((None, 1, 3, 1, 2), (2, 1, 5, 1)),
]
PAST_EVERY_LIMIT = ((2, 1, 2, 1, 1, 2, 1, 1, 3), (2, 1, 1, 1, 1, 1, 2, 3))
# The second operand is smaller, as large, and larger. Rewrites must keep the broadcast.
SIZES = [((2, 33), ()), ROWS, SAME_SHAPE, ((17,), (2, 2, 17))]
SWAPPED = [pair[::-1] for pair in SIZES[::3]]
SPECIAL = {"zeros": 0, "ones": 1, "twos": 2, "halves": 0.5, "minus_ones": -1}

# Factors of unequal size, whose product still fits an integer type.
LOPSIDED = {"first": (Domain(terms=8), Domain(low=-7, high=7))}
LOPSIDED["second"] = LOPSIDED["first"][::-1]

Domains = Callable[[str], tuple[Domain, Domain]]


def grids(*decorators: Function) -> Function:
    """Several grids as one."""

    def apply(target: Any) -> Any:
        for decorator in reversed(decorators):
            target = decorator(target)
        return target

    return apply


def quantized(kernels: Sequence[str], ranges: Sequence[str], **point: Any) -> Function:
    """One point in each integer mode, with a kernel or not, and in each calibration range."""
    axes: dict[str, Any] = {name: [value] for name, value in point.items()}
    return grids(
        grid("modes", **axes, modes=INTEGER_KERNELS),
        *[
            grid("converted io", **axes, modes=FLOAT_ENDS),
            grid("ranges", **axes, calibration=ranges, modes=kernels),
        ]
        * bool(kernels),
    )


def unary(
    name: str,
    function: Function,
    emits: str | Sequence[str],
    domain: Domain = ANY,
    dtypes: Sequence[str] = ("float32",),
    kernels: Sequence[str] = (),
    ranges: Sequence[str] = RANGES,
    integers: Domain = HALVED,
    more: Sequence[Function] = (),
    **options: Any,
) -> OpSet:
    """`kernels` are the integer modes with a kernel; `integers` is the non-float types' domain."""

    @op_set(name=name, emits=emits, modes=("float", *kernels), **options)
    @grid("shapes", shape=SHAPES, dtype=dtypes)
    @grid("more shapes", shape=MORE_SHAPES, dtype=dtypes, values="random")
    @grids(*[quantized(kernels, ranges, shape=(67,))] * ("float32" in dtypes), *more)
    def build(t: Tensors, shape, dtype="float32"):
        return function(t.input("x", shape, dtype, domain if "float" in dtype else integers))

    return build


def operand(t: Tensors, name: str, shape: Any, kind: str, dtype: str, domain: Domain) -> Any:
    """Like `t.operand`, but `kind` may also name a special constant."""
    if kind in SPECIAL:
        return t.given(name, np.full(shape, SPECIAL[kind]), "constant", dtype)
    return t.operand(name, shape, kind, dtype, domain)


def _source(activation, dtype) -> str:
    """The converter fuses an activation only into float ops."""
    return by_direct(activation in FUSED and dtype == "int32")


def binary(
    name: str,
    function: Function,
    emits: str | Sequence[str],
    dtypes: Sequence[str],
    domains: Domains = lambda dtype: (ANY, ANY),
    kernels: Sequence[str] = (),
    ranges: Sequence[str] = CALIBRATIONS,
    more: Sequence[Function] = (),
    **options: Any,
) -> OpSet:
    """`domains` maps a dtype to both operands' domains. Most constants have the first dtype."""
    main = [dtypes[0]]
    constants = ["constant", "zeros", "ones"]
    stored = ALL_MODES if kernels else "fp16"
    in_all_modes = [
        quantized(kernels, ranges, shapes=SAME_SHAPE),
        grid("constant modes", shapes=[ROWS], second=["constant"], modes=stored),
        grid("constant first modes", shapes=[ROWS], first=["constant"]),
        spaces.BINARY,
    ]

    @op_set(name=name, emits=emits, modes=("float", *kernels), source=_source, **options)
    @grid("broadcasts", shapes=PAIRS, dtype=dtypes)
    @grid("more broadcasts", shapes=MORE_PAIRS, dtype=dtypes, values="random")
    @grid("high ranks", shapes=[PAST_EVERY_LIMIT], dtype=main, modes="float", values="random")
    @grid("constants", shapes=SIZES, dtype=main, second=constants, modes="float", values="random")
    @grid(
        "constant first",
        shapes=SWAPPED,
        dtype=main,
        first=constants,
        modes="float",
        values="random",
    )
    @grid("constant edge values", shapes=[SAME_SHAPE], dtype=main, second=constants, modes="float")
    @grid("constant dtypes", shapes=[ROWS], dtype=dtypes, second=["constant"], modes="float")
    @grids(*in_all_modes * (main == ["float32"]), *more)
    def build(
        t,
        shapes,
        dtype="float32",
        first="runtime",
        second="runtime",
        activation="none",
        larger="neither",
    ):
        spans = LOPSIDED.get(larger) or domains(dtype)
        x = operand(t, "x", shapes[0], first, dtype, spans[0])
        y = operand(t, "y", shapes[1], second, dtype, spans[1])
        if isinstance(t, Builder):
            return t.op(name.upper(), x, y, fused_activation_function=FUSED_NAMES[activation])
        return ACTIVATIONS[activation](function(x, y))

    return build
