"""Functions of `tf.linalg` that the converter lowers to matrix products."""

import numpy as np
import tensorflow as tf

from opgrid import ALL_MODES, Domain, Tensors, grid, op_set
from opgrid.ops.common import FACTORS, FAR, KINDS, WEIGHTS, Function
from opgrid.ops.modes import KERNEL_MODES
from .indexing import PERMUTATION

BATCHES = [((), ()), ((2,), (2,)), ((2, 1), (3,)), ((), (4,))]


@op_set()
@grid("broadcasts", batches=BATCHES, transpose=[False, True], constant=["none", "matrix", "vector"])
@grid("dynamic shapes", batches=[((None,), ())], constant=["none", "vector"])
@grid("modes", batches=[((), ())], size=[(17, 67)], constant=["matrix"], modes=ALL_MODES)
@grid("batched modes", batches=[((2,), (2,))], constant=["none"], modes=KERNEL_MODES)
def matvec(t: Tensors, batches, constant, transpose=False, size=(9, 17)):
    def operand(name: str, shape, domain: Domain):
        return t.operand(name, shape, "constant" if name == constant else "runtime", domain=domain)

    matrix = operand("matrix", (*batches[0], *(size[::-1] if transpose else size)), WEIGHTS)
    return tf.linalg.matvec(matrix, operand("vector", (*batches[1], size[1]), FACTORS), transpose)


CONTRACTIONS = {
    "outer": ((3, 2), (17,), 0),
    "inner": ((67,), (67,), 1),
    "last": ((2, 3, 17), (17, 5, 2), 1),
    "last_two": ((4, 3, 5), (3, 5, 17), 2),
    "first": ((17, 3, 2), (17, 5), [[0], [0]]),
    "negative": ((3, 17, 2), (5, 17), [[-2], [-1]]),
    "crossed": ((3, 4, 5), (5, 7, 3), [[0, 2], [2, 0]]),
    "all": ((3, 11), (11, 3), [[0, 1], [1, 0]]),
    "dynamic": ((None, 2, 17), (17, 5), 1),
    "high_rank": ((2, 1, 3, 1, 2, 5), (5, 2, 1, 3), 1),
    "large": ((2, 2, 67), (67, 3, 6), 1),
}


@op_set()
@grid("contractions", contraction=list(CONTRACTIONS), second=KINDS)
@grid("crossed axes", contraction=["crossed"], second=KINDS, modes=KERNEL_MODES)
@grid("modes", contraction=["large"], second=["constant"], modes=ALL_MODES)
def tensordot(t: Tensors, contraction, second):
    a, b, axes = CONTRACTIONS[contraction]
    x = t.input("a", a, domain=FACTORS)
    return tf.tensordot(x, t.operand("b", b, second, domain=WEIGHTS), axes)


@op_set(emits="BATCH_MATMUL", values="random")
@grid(size=[2, 9, 17], order_kind=KINDS)
@grid(size=[9], order_kind=["constant"], octaves=FAR)
def lu_reconstruct(t: Tensors, size, order_kind):
    order = t.operand("order", (size,), order_kind, "int32", PERMUTATION)
    return tf.linalg.lu_reconstruct(t.input("lu", (size, size)), order)


# The number of bisections depends on the type.
@op_set(emits="WHILE", values="random", float64=False)
@grid(size=[2, 5], select=[None, (0, 1)])
def eigh_tridiagonal(t: Tensors, size, select):
    alpha, beta = t.input("alpha", (size,)), t.input("beta", (size - 1,))
    return tf.linalg.eigh_tridiagonal(alpha, beta, True, "i" if select else "a", select)


def _well_conditioned(rng, shape):
    noise = rng.uniform(-1, 1, shape) / shape[-1]
    return 4 * np.eye(shape[-1]) + noise + noise.mT


@op_set(emits="WHILE", values="random")
@grid(size=[5, 17], steps=[1, 3])
def conjugate_gradient(t: Tensors, size, steps):
    matrix = t.input("matrix", (size, size), domain=Domain(draw=_well_conditioned))
    operator = tf.linalg.LinearOperatorFullMatrix(
        matrix, is_self_adjoint=True, is_positive_definite=True
    )
    solve = tf.linalg.experimental.conjugate_gradient
    return solve(operator, t.input("b", (size,)), tol=0, max_iter=steps).x


def _full(t: Tensors, name, shape):
    return tf.linalg.LinearOperatorFullMatrix(t.input(name, shape, domain=WEIGHTS))


# Each is 6 by 6, and made of entries of at most 1.
OPERATORS: dict[str, Function] = {
    "Diag": lambda t: [t.input("a", (6,), domain=WEIGHTS)],
    "ScaledIdentity": lambda t: [6, t.input("a", (), domain=WEIGHTS)],
    "LowerTriangular": lambda t: [t.input("a", (6, 6), domain=WEIGHTS)],
    "Householder": lambda t: [t.input("a", (6,), domain=WEIGHTS)],
    "Permutation": lambda t: [t.input("a", (6,), "int32", PERMUTATION)],
    "Adjoint": lambda t: [_full(t, "a", (6, 6))],
    "Composition": lambda t: [[_full(t, "a", (6, 2)), _full(t, "b", (2, 6))]],
    "Kronecker": lambda t: [[_full(t, "a", (2, 3)), _full(t, "b", (3, 2))]],
    "BlockDiag": lambda t: [[_full(t, "a", (2, 2)), _full(t, "b", (4, 4))]],
    "BlockLowerTriangular": lambda t: [
        [[_full(t, "a", (2, 2))], [_full(t, "b", (4, 2)), _full(t, "c", (4, 4))]]
    ],
    "LowRankUpdate": lambda t: [_full(t, "a", (6, 6)), t.input("b", (6, 2), domain=WEIGHTS)],
}


@op_set(values="random")
@grid(operator=list(OPERATORS), shape=[(6, 17), (2, 6, 5)], adjoint=[False, True])
@grid(operator=["Diag", "Adjoint"], shape=[(6, 17)], adjoint=[False], size=[1e-9, 1e6])
def linear_operator(t: Tensors, operator, shape, adjoint, size=4):
    """`matmul` of the `LinearOperator` classes that convert."""
    built = getattr(tf.linalg, f"LinearOperator{operator}")(*OPERATORS[operator](t))
    return built.matmul(t.input("x", shape, domain=Domain(typical=(-size, size))), adjoint)
