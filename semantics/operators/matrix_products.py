"""Products of matrices. They have the errors of convolutions."""

from functools import partial

import numpy as np

from opgrid.flatmodel.arrays import Array, is_inexact
from opgrid.semantics import contractions
from opgrid.semantics.interval import Interval, NoMeaning
from opgrid.semantics.records import FLOAT, INT8, QINT8, QINT16, QUANTIZED, Node, builtin
from opgrid.semantics.sums import weighted_sum


@builtin(
    "FULLY_CONNECTED",
    types=FLOAT | QUANTIZED,
    versions={
        2: "shuffled weights",
        3: "hybrid",
        4: QINT8,
        5: "keep_num_dims",
        6: "no operand for the bias",
        7: QINT16,
        8: "sparse weights",
        9: "hybrid with asymmetric data",
        10: "int4 weights",
        11: "a choice of the bias's type",
        12: "hybrid with a scale for each channel",
        13: "int4 weights with int16 data",
        14: "int2 weights",
    },
    slack=0,
)
def fully_connected(op: Node, x: Interval, w: Interval, bias: Interval | None = None) -> Interval:
    """Each row of the data times the transposed weights, plus a bias.

    It has the error of a sum with one term for each element of a row.
    """
    if op.option("weightsFormat"):
        raise NoMeaning("shuffled weights are not covered")
    apply = partial(contractions.fully_connected, op.options)
    return weighted_sum(op, apply, 0, x, w, bias and bias.reshape(-1), w.shape[1])


@builtin(
    "BATCH_MATMUL",
    types=FLOAT | INT8 | QINT8 | QINT16,
    versions={2: INT8 | QINT8, 3: QINT16, 4: "hybrid with asymmetric data"},
    slack=0,
)
def batch_matmul(op: Node, x: Interval, y: Interval) -> Interval:
    """The matrix product over the last two axes, either operand transposed; the others broadcast.

    It has the error of a sum along the inner axis. Plain int8 gives the exact int32 sums.
    """
    apply = partial(contractions.batch_matmul, op.options)
    if not (op.output.lattice or is_inexact(op.output.dtype)):
        left, right = (_integers(op, i, each) for i, each in enumerate((x, y)))
        return op.exact(apply(left, right).astype(np.int64))
    return weighted_sum(op, apply, 0, x, y, None, x.shape[-2 if op.option("adjX") else -1])


def _integers(op: Node, position: int, x: Interval) -> Array:
    """The stored integers less their zero point, as float64."""
    return np.asarray(np.rint(x.certain("an exact product") / (op.input_step(position) or 1.0)))
