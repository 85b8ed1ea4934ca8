"""The common functions of `jax.numpy` that are more than one function of `jax.lax`."""

from opgrid import Domain
from opgrid.ops.common import below
from .table import NONZERO, NUMBERS, POSITIVE, along, binary, called, unary

ELEMENTWISE = [
    *unary("numpy", "isnan isinf signbit sinc trunc nan_to_num deg2rad"),
    *unary("numpy", "log2 log10", POSITIVE),
    *binary("numpy", "floor_divide remainder fmod true_divide", second=NONZERO, dtypes=NUMBERS),
    *binary("numpy", "copysign hypot logaddexp fmax isclose heaviside"),
    *binary("numpy", "logical_and logical_or logical_xor", dtypes=["bool"]),
]
REDUCTIONS = [
    *along("numpy", "sum max min argmax argmin", (None, 0, -1), dtypes=NUMBERS),
    *along("numpy", "prod mean var std median ptp linalg.norm count_nonzero"),
    *along("numpy", "any all", domain=Domain(ties=True), dtypes=["bool"]),
    *along("numpy", "sort argsort", dtypes=NUMBERS),
    *along("numpy", "cumsum diff flip"),
]
ROWS = Domain(low=-3, high=2)
MOVES = called(
    "numpy",
    {
        "clip": [lambda f, x, t: f(x, 0, 6), lambda f, x, t: f(x, -1.5)],
        "concatenate": [lambda f, x, t: f([x, t.input("other", (3, 4, 2))], -1)],
        "convolve": [lambda f, x, t: f(x.ravel(), t.constant("w", (3,)), "same")],
        "cross": [lambda f, x, t: f(x[..., :3], x[..., 2:])],
        "diagonal": [lambda f, x, t: f(x, 1, 1, 2)],
        "einsum": [
            lambda f, x, t: f("bij,bkj->bik", x, t.input("other", (3, 2, 5))),
            lambda f, x, t: f("bij,jk->kb", x, t.constant("w", (5, 2))),
        ],
        "fft.rfft": [lambda f, x, t: abs(f(x, axis=1))],
        "interp": [lambda f, x, t: f(x, t.given("at", (-2, 0, 3), dtype="float32"), x[:, 0, 0])],
        "matmul": [lambda f, x, t: f(x, t.input("other", (5, 2))), lambda f, x, t: f(x, x.mT)],
        "moveaxis": [lambda f, x, t: f(x, 0, -1)],
        "outer": [lambda f, x, t: f(x[0, 0], x[1])],
        "pad": [
            lambda f, x, t: f(x, 1),
            lambda f, x, t: f(x, 2, "reflect"),
            lambda f, x, t: f(x, 1, "edge"),
            lambda f, x, t: f(x, 1, "wrap"),
        ],
        "repeat": [lambda f, x, t: f(x, 2, 1)],
        "roll": [lambda f, x, t: f(x, 2, -1), lambda f, x, t: f(x, t.given("by", -1), 0)],
        "split": [lambda f, x, t: f(x, [1, 3], -1)],
        "stack": [lambda f, x, t: f([x, -x], 1)],
        "take": [
            lambda f, x, t: f(x, t.input("rows", (4,), "int32", ROWS), 0),
            lambda f, x, t: f(x, t.given("past", (1, 7, -9)), 1, mode="clip"),
        ],
        "take_along_axis": [lambda f, x, t: f(x, t.input("at", (3, 2, 5), "int32", below(4)), 1)],
        "tensordot": [lambda f, x, t: f(x, t.input("other", (4, 5, 2)))],
        "tile": [lambda f, x, t: f(x, (2, 1, 3))],
        "trace": [lambda f, x, t: f(x)],
        "tril": [lambda f, x, t: f(x, -1)],
        "triu": [lambda f, x, t: f(x, 1)],
        "where": [lambda f, x, t: f(x > 0, x, 0.1 * x[0])],
    },
)
