"""Comparisons, and logic on booleans and bits."""

import numpy as np
import tensorflow as tf

from opgrid import Domain, grid
from opgrid.ops.common import Function, OpSet
from opgrid.ops.modes import RANGES
from .shared import INT8, SAME_SHAPE, binary

# Quantized, the two have different zero points, and scales whose ratio of 2 keeps ties exact.
TIED = Domain(typical=(-2, 2), ties=True), Domain(typical=(-2, 6), ties=True)
BITS = ["int32", "int8", "int16", "uint8", "uint16", "uint32"]


def comparison(name: str, function: Function, *dtypes: str, **options) -> OpSet:
    types = ["float32", "int32", "int64", *dtypes]
    return binary(name, function, name.upper(), types, lambda dtype: TIED, INT8, RANGES, **options)


BYTES = grid("uint8", shapes=[SAME_SHAPE], dtype=["uint8"], values="random")
equal = comparison("equal", tf.equal, "int16", "bool", "string", more=[BYTES])
not_equal = comparison("not_equal", tf.not_equal, "bool", "string")
less = comparison("less", tf.less, "int16")
less_equal = comparison("less_equal", tf.less_equal)
greater = comparison("greater", tf.greater)
greater_equal = comparison("greater_equal", tf.greater_equal, "int16")

logical_and = binary("logical_and", tf.logical_and, "LOGICAL_AND", ["bool"], values="random")
logical_or = binary("logical_or", tf.logical_or, "LOGICAL_OR", ["bool"], values="random")
LOWERED_XOR = ["LOGICAL_AND", "LOGICAL_NOT", "LOGICAL_OR"]
logical_xor = binary("logical_xor", tf.math.logical_xor, LOWERED_XOR, ["bool"], values="random")


def every_bit(dtype: str) -> Domain:
    return Domain(typical=(np.iinfo(dtype).min, np.iinfo(dtype).max))


def shifts(dtype: str) -> tuple[Domain, Domain]:
    """TensorFlow leaves a shift by a negative count, or by the type's width, undefined."""
    return every_bit(dtype), Domain(low=0, high=np.iinfo(dtype).bits - 1)


bitwise_xor = binary(
    "bitwise_xor", tf.bitwise.bitwise_xor, "BITWISE_XOR", BITS, lambda d: (every_bit(d),) * 2
)
right_shift = binary("right_shift", tf.bitwise.right_shift, "RIGHT_SHIFT", BITS, shifts)
