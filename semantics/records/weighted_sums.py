"""The sums of a layer, in float, integer and hybrid kernels, and what each kind may lose."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from opgrid.flatmodel.arrays import Array, is_inexact
from opgrid.flatmodel.model import Operator, Tensor
from opgrid.semantics.arithmetic.drift import Drift, one_way_error, with_rounded_data
from opgrid.semantics.arithmetic.interval import HALF, SINGLE, Amount, Interval
from opgrid.semantics.arithmetic.sums import (
    MOST_REPEATS,
    Bilinear,
    quantized_on_the_fly,
    sum_of_products,
)
from .builtin import Builtin, Node, double_rounding
from .roles import Role

# Integers add up exactly. This leaves room for scales that were multiplied in float32.
INTEGER_ROUNDINGS = 2
# A multiplier may be cut to 15 bits and a sign, as it is for 64-bit accumulators.
SHORT_MULTIPLIER = 2.0**-15


def roundings_of(op: Node, terms: int) -> int:
    """How often a sum of so many terms rounds. A GPU adds up even quantized values in float16."""
    return INTEGER_ROUNDINGS if op.step and op.precision is not HALF else terms


def rescaled(op: Node, x: Interval, unit: Amount) -> Interval:
    """Add the error of rescaling an integer that counts `unit`s to the output's steps.

    That is a short multiplier, and the first of two roundings. A record that uses this needs no
    `slack`.
    """
    return x.off_by(SHORT_MULTIPLIER, op.step * double_rounding(unit / op.step))


def as_signed(w: Interval, tensor: Tensor | None) -> Interval:
    """Weights as a hybrid kernel reads them: uint8 bytes are int8, without a zero point.

    Hybrid kernels are older than the schema's int8, and old models still label their weights so.
    """
    if not (tensor and tensor.dtype == "uint8" and (lattice := tensor.lattice)):
        return w
    shift = lattice.scale * (lattice.zero_point - 256 * (lattice.nearest(w.ideal) > 127))
    return w.increasing(lambda values: values + shift)


def as_hybrid_kernels_read(
    record: Builtin, op: Operator, operands: Sequence[Interval | None]
) -> Sequence[Interval | None]:
    """The operands, with the weights of an operator on float data read by `as_signed`."""
    if not ((data := record.typed_tensor(op)) and is_inexact(data.dtype)):
        return operands
    return [
        as_signed(x, tensor) if x and record.operand(position).role is Role.WEIGHTS else x
        for position, (x, tensor) in enumerate(zip(operands, op.inputs, strict=True))
    ]


def counted_in(bias: Interval, tensor: Tensor, unit: Amount) -> Interval:
    """A bias as an integer kernel adds it: in the sum's `unit`, whatever scale is stored."""
    if is_inexact(tensor.dtype):
        return bias
    lattice = tensor.lattice
    scale, zero_point = (lattice.scale.ravel(), lattice.zero_point.ravel()) if lattice else (1, 0)
    # The stored scale is usually the unit, rounded to float32. A kernel may use either.
    if lattice and not np.any(zero_point) and np.allclose(scale, unit, SINGLE.eps, 0):
        return bias
    return bias.increasing(lambda values: (values / scale + zero_point) * unit)


def weighted_sum(
    op: Node,
    apply: Bilinear,
    data: int,
    x: Interval,
    w: Interval,
    bias: Interval | None,
    terms: int,
) -> Interval:
    """A layer's `apply(x, w) + bias`. `x` is operand number `data`, and `w` is operand 1."""
    weights, roundings = op.input(1).lattice, terms + (bias is not None)
    if weights is None:
        return sum_of_products(apply, x, w, roundings, bias)
    if op.output.lattice:
        by_channel = sum(size > 1 for size in weights.scale.shape) == 1
        unit = op.input_step(data) * (weights.scale.ravel() if by_channel else weights.scale.max())
        bias_tensor = op.input(max(data, 1) + 1) if bias else None  # it follows data and weights
        if bias and bias_tensor:
            bias = counted_in(bias, bias_tensor, unit)
        total = sum_of_products(apply, x, w, roundings_of(op, roundings), bias)
        result = rescaled(op, total, unit)
        if bias_tensor and bias_tensor.dtype == "int32":
            # The accumulator has the bias's type, so a larger sum has no answer.
            return result.open(np.abs(total.ideal) > 2**31 * unit)
        return result
    return _hybrid_sum(apply, x, w, bias, roundings + 3)  # and three for the scales


def _hybrid_sum(
    apply: Bilinear, x: Interval, w: Interval, bias: Interval | None, roundings: int
) -> Interval:
    """A sum whose float data may be rounded to 8 bits first."""
    coarse = quantized_on_the_fly(x)
    result = sum_of_products(apply, coarse, w, roundings, bias)
    if result.typical is None or np.unique(x.ideal).size < MOST_REPEATS:
        return result
    plain = sum_of_products(apply, x, w, roundings, bias)
    if (own := plain.typical) is None:
        return result

    def layer(error: Array) -> Array:
        return apply(error, w.ideal)

    if roundings >= MOST_REPEATS and np.isfinite(result.magnitude).all():
        # The float roundings are far smaller than the data's, so they may all count as one way.
        drift = Drift(
            lambda weights: float(np.vdot(np.abs(weights), own)), np.zeros(own.shape, bool)
        )
        drift = with_rounded_data(drift, layer, x.ideal)
        result = replace(result, drift=drift)
    if not x.is_exact:
        return result
    # Many different values round independently. Their deviation is a radius over the root of 3.
    noise = 2 * np.sqrt(apply(coarse.radius**2, w.magnitude**2))
    # Saturated or clustered values do not, and weights of one sign add their errors up.
    return replace(result, typical=own + np.fmax(noise, 2 * one_way_error(layer, x.ideal)))
