"""Products of matrices. They have the errors of convolutions."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from flatbuffers import flexbuffers

from opgrid.flatmodel.arrays import Array, is_inexact
from opgrid.flatmodel.model import Operator
from opgrid.semantics.arithmetic import contractions
from opgrid.semantics.arithmetic.interval import Interval, NoMeaning, corners
from opgrid.semantics.arithmetic.sums import sum_of_products
from opgrid.semantics.records import additions, roles
from opgrid.semantics.records.builtin import (
    ANY_INT8,
    FLOAT,
    FLOAT16,
    QINT2,
    QINT4,
    QINT8,
    QINT16,
    QUANTIZED,
    QUINT4,
    Accumulation,
    Addition,
    Node,
    builtin,
)
from opgrid.semantics.records.weighted_sums import weighted_sum

_FOUR_BY_TWO_BITS = "cint2_fp32_int4_e8m0_drq"
_INT4_WEIGHTS = additions.operand(1, QINT4, "int4 weights")
_NARROW_WEIGHTS = additions.operand(1, QINT4 | QUINT4 | QINT2, "weights of under 8 bits")


def _quant_spec(op: Operator) -> bytes:
    spec = getattr(op.options, "quantSpec", None)
    return b"" if spec is None else bytes(spec)


@builtin(
    "FULLY_CONNECTED",
    types=FLOAT | QUANTIZED | FLOAT16,
    ranks={1: 2},
    fuses_any=additions.hybrid(),
    versions={
        2: additions.option("weightsFormat", "shuffled weights"),
        3: additions.hybrid(),
        4: QINT8,
        5: additions.option("keepNumDims", "`keepNumDims`"),
        6: Addition("no operand for the bias", lambda op: len(op.inputs) == 2),
        7: QINT16,
        8: Addition("sparse weights", lambda op: op.inputs[1] and op.inputs[1].sparse),
        9: additions.asymmetric(),
        10: _INT4_WEIGHTS,
        11: additions.BIAS_TYPE,
        12: additions.hybrid() & additions.by_channel(1, "a scale for each channel"),
        13: _INT4_WEIGHTS & additions.operand(0, QINT16, "int16 data"),
        14: additions.operand(1, QINT2, "int2 weights"),
        15: Addition("`quantSpec`", _quant_spec),
        16: additions.by_blocks(1),
        17: additions.hybrid() & additions.by_blocks(1),
    },
    slack=0,
    operands=[roles.DATA, roles.weights(channel_axis=0, symmetric=True), roles.BIAS],
    accumulation=Accumulation(contractions.fully_connected),
)
def fully_connected(
    op: Node, x: Interval, w: Interval, bias: Interval | None = None
) -> list[Interval]:
    """Each row of the data times the transposed weights, plus a bias.

    An integer bias counts steps of the data's scale times the weights', whatever scale it stores.
    With float data, uint8 weights hold int8 values. Shuffled weights are stored in blocks of 4 by
    16 with their top bit flipped, and come with a second output for scratch.

    With a `quantSpec`, each 32 values of a row are rounded to 4 bits, in steps that are a power of
    two, and each 2-bit weight stands for half a step more.

    Budget: that of CONV_2D, with one term for each element of a row.
    """
    apply, bias = partial(contractions.fully_connected, op.options), bias and bias.reshape(-1)
    if spec := _quant_spec(op.operator):
        x, w = _four_by_two_bits(op, x, w, flexbuffers.Loads(spec))
        return [sum_of_products(apply, x, w, w.shape[1] + 3, bias)]
    scratch = []
    if op.option("weightsFormat"):
        w, scratch = _unshuffled(op, w), [x.open(np.ones(x.shape, bool))]
    return [weighted_sum(op, apply, 0, x, w, bias, w.shape[1]), *scratch]


def _four_by_two_bits(
    op: Node, x: Interval, w: Interval, spec: Mapping[str, Any]
) -> tuple[Interval, Interval]:
    """The data and the weights as a kernel that follows this `quantSpec` multiplies them."""
    lattice = op.input(1).lattice
    if spec.get("spec") != _FOUR_BY_TWO_BITS or lattice is None:
        raise NoMeaning(f"the only `quantSpec` that is covered is {_FOUR_BY_TWO_BITS}")
    blocks = x.reshape(-1, 32)
    largest = abs(blocks).increasing(lambda v: v.max(-1, keepdims=True))
    needed = largest.increasing(lambda v: v / (7 + spec.get("act_dilation", 0))).rounded()
    scale = needed.increasing(lambda v: 2 ** np.ceil(np.log2(np.fmax(v, op.precision.tiny))))
    rounded = corners(lambda v, s: np.clip(np.rint(v / s), -8, 7) * s, blocks, scale)
    return rounded.reshape(x.shape), w.increasing(lambda v: v + lattice.scale / 2)


def _unshuffled(op: Node, w: Interval) -> Interval:
    lattice, (units, depth) = op.input(1).lattice, w.shape
    if lattice is None:
        raise NoMeaning("shuffled weights must be quantized")
    stored = op.exact(lattice.real(lattice.nearest(w.certain("a weight")) ^ 0x80))
    return stored.reshape(units // 4, depth // 16, 4, 16).transpose(0, 2, 1, 3).reshape(w.shape)


@builtin(
    "BATCH_MATMUL",
    types=FLOAT | ANY_INT8 | QINT16 | FLOAT16,
    versions={
        2: ANY_INT8,
        3: QINT16,
        4: additions.asymmetric(),
        5: _NARROW_WEIGHTS | additions.by_blocks(1),
    },
    slack=0,
    accumulation=Accumulation(contractions.batch_matmul),
)
def batch_matmul(op: Node, x: Interval, y: Interval) -> Interval:
    """The matrix product over the last two axes, either operand transposed; the others broadcast.

    Plain int8 gives the exact int32 sums.

    Budget: that of CONV_2D, with one term for each place along the inner axis.
    """
    apply = partial(contractions.batch_matmul, op.options)
    if not (op.output.lattice or is_inexact(op.output.dtype)):
        left, right = (_integers(op, i, each) for i, each in enumerate((x, y)))
        return op.exact(apply(left, right).astype(np.int64))
    return weighted_sum(op, apply, 0, x, y, None, x.shape[-2 if op.option("adjX") else -1])


def _integers(op: Node, position: int, x: Interval) -> Array:
    """The stored integers less their zero point, as float64."""
    return np.asarray(np.rint(x.certain("an exact product") / (op.input_step(position) or 1.0)))
