"""The functions of `jax.lax`."""

import jax.numpy as jnp
from jax import lax

from opgrid import Domain
from opgrid.ops.common import below
from .table import (
    INSIDE_ONE,
    INTEGERS,
    NONZERO,
    NUMBERS,
    POSITIVE,
    along,
    binary,
    called,
    function_set,
    unary,
)

TIES, SHIFTS = Domain(ties=True), Domain(low=0, high=31)
HALVES = Domain(draw=lambda rng, shape: rng.integers(-9, 10, shape) / 2)
SMALL = Domain(typical=(-1e-4, 1e-4))

ELEMENTWISE = [
    *unary("lax", "abs neg sign square", dtypes=NUMBERS),
    *unary(
        "lax", "atan asinh cbrt cos cosh erf erfc exp exp2 logistic sin sinh tan tanh is_finite"
    ),
    *unary("lax", "ceil floor round", HALVES),
    *unary("lax", "log sqrt rsqrt reciprocal lgamma digamma", POSITIVE),
    *unary("lax", "asin acos atanh erf_inv", INSIDE_ONE),
    *unary("lax", "expm1 log1p", SMALL),
    *unary("lax", "bitwise_not population_count clz", dtypes=INTEGERS),
    *binary("lax", "add sub mul max min", dtypes=NUMBERS),
    *binary("lax", "eq ne lt le gt ge", TIES, TIES, NUMBERS),
    *binary("lax", "div rem", second=NONZERO, dtypes=NUMBERS),
    *binary("lax", "atan2 nextafter"),
    *binary("lax", "pow", POSITIVE),
    *binary("lax", "bitwise_and bitwise_or bitwise_xor", dtypes=["int32", "bool"]),
    *binary(
        "lax",
        "shift_left shift_right_logical shift_right_arithmetic",
        second=SHIFTS,
        dtypes=INTEGERS,
    ),
    *along("lax", "cumsum cumprod cummax cummin cumlogsumexp", axes=(0, 2)),
]

INDEX = below(3)
MOVES = called(
    "lax",
    {
        "argmax": [lambda f, x, t: f(x, 1, jnp.int32)],
        "argmin": [lambda f, x, t: f(x, 1, jnp.int32)],
        "bitcast_convert_type": [lambda f, x, t: f(x, jnp.int32)],
        "broadcast_in_dim": [lambda f, x, t: f(x, (3, 2, 4, 5), (0, 2, 3))],
        "clamp": [lambda f, x, t: f(-1.0, x, 2.5), lambda f, x, t: f(-abs(x[::-1]), x, 1.0)],
        "concatenate": [lambda f, x, t: f([x, -x], 1)],
        "cond": [lambda f, x, t: f(x[0, 0, 0] > 0, jnp.tanh, jnp.negative, x)],
        "convert_element_type": [lambda f, x, t: f(x, jnp.int32), lambda f, x, t: f(x, bool)],
        "dot_general": [
            lambda f, x, t: f(x, t.input("w", (3, 5, 2)), (((2,), (1,)), ((0,), (0,)))),
            lambda f, x, t: f(x, t.constant("w", (4, 3)), (((0, 1), (1, 0)), ((), ()))),
        ],
        "dynamic_slice": [
            lambda f, x, t: f(x, t.given("at", (1, 0, 2)), (2, 2, 3)),
            lambda f, x, t: f(x, t.given("past", (2, -1, 9)), (2, 2, 3)),
        ],
        "dynamic_update_slice": [
            lambda f, x, t: f(x, t.input("new", (1, 2, 3)), t.given("at", (1, 0, 2))),
            lambda f, x, t: f(x, t.input("new", (1, 2, 3)), t.given("past", (5, -1, 4))),
        ],
        "fori_loop": [lambda f, x, t: f(0, t.given("count", 3), lambda i, y: y * 0.5 + i, x)],
        "integer_pow": [lambda f, x, t: f(x, 3), lambda f, x, t: f(x, -2)],
        "pad": [
            lambda f, x, t: f(x, 1.5, [(1, 0, 0), (0, 2, 0), (0, 0, 0)]),
            lambda f, x, t: f(x, 1.5, [(0, 0, 1), (0, 0, 0), (-1, 2, 0)]),
        ],
        "reshape": [lambda f, x, t: f(x, (6, 10)), lambda f, x, t: f(x, (6, 10), (2, 0, 1))],
        "rev": [lambda f, x, t: f(x, (1,)), lambda f, x, t: f(x, (0, 2))],
        "scan": [lambda f, x, t: f(lambda h, row: (jnp.tanh(h + row),) * 2, x[0], x)],
        "select": [lambda f, x, t: f(x > 0, x, t.input("other", x.shape))],
        "select_n": [lambda f, x, t: f(t.input("which", x.shape, "int32", INDEX), x, -x, x * x)],
        "slice": [lambda f, x, t: f(x, (0, 1, 0), (3, 4, 5), (2, 1, 3))],
        "sort": [lambda f, x, t: f(x)],
        "squeeze": [lambda f, x, t: f(x[:, :1], (1,))],
        "switch": [
            lambda f, x, t: f(t.input("which", (), "int32", INDEX), [jnp.sin, abs, jnp.exp], x)
        ],
        "top_k": [lambda f, x, t: f(x, 2)],
        "transpose": [lambda f, x, t: f(x, (2, 0, 1))],
        "while_loop": [
            lambda f, x, t: f(lambda s: s[0] < 3, lambda s: (s[0] + 1, s[1] * 2), (0, x))
        ],
    },
)

NHWC, PADDINGS = ("NHWC", "HWIO", "NHWC"), ["SAME", "VALID"]


def _conv(function, t, padding, stride, dilation, groups):
    x, w = t.input("x", (1, 6, 7, 4)), t.constant("w", (3, 2, 4 // groups, 8))
    return function(x, w, (stride,) * 2, padding, None, (dilation,) * 2, NHWC, groups)


def _conv_transpose(function, t, padding, stride):
    return function(
        t.input("x", (1, 3, 4, 2)), t.constant("w", (3, 2, 2, 5)), (stride,) * 2, padding
    )


def _reduce_window(function, t, by, padding, stride):
    start = {"max": -jnp.inf, "min": jnp.inf, "add": 0.0}[by]
    x, steps = t.input("x", (1, 5, 6, 2)), (1, stride, stride, 1)
    return function(x, start, getattr(lax, by), (1, 3, 2, 1), steps, padding)


WINDOWS = [
    function_set(
        "lax.conv_general_dilated",
        _conv,
        padding=PADDINGS,
        stride=[1, 2],
        dilation=[1, 2],
        groups=[1, 2, 4],
    ),
    function_set("lax.conv_transpose", _conv_transpose, padding=PADDINGS, stride=[1, 2]),
    function_set(
        "lax.reduce_window",
        _reduce_window,
        by=["max", "min", "add"],
        padding=PADDINGS,
        stride=[1, 2],
    ),
]
