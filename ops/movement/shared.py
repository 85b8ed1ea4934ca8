"""Dtypes, shapes and helpers for the operators that move or pick elements.

Each op set lists the dtypes that the converter accepts. Quantized modes apply to float32 only.
"""

from collections.abc import Sequence
from typing import Any

from opgrid import Domain

CORE = ["float32", "int32", "int64"]
BYTES = [*CORE, "int8", "uint8"]
NUMBERS = [*BYTES, "int16"]
# The converter refuses some of these for some operators.
ASSORTED = [*NUMBERS, "float16", "bool", "string", "complex64"]
INDEX_TYPES, INT64 = ["int32", "int64"], ["int64"]
CONSTANT, RUNTIME = ["constant"], ["runtime"]
# The modes that wrap an int8 kernel in conversions.
WRAPPED = ("int8", "uint8_io")
# For operators that the 16x8 quantizer refuses.
WITHOUT_16X8 = ("float", "int8_io")

# One shape for each rank from 1. Neighbouring sizes differ, so that swapped axes show.
RANKS = [(67,), (4, 17), (3, 4, 5), (2, 3, 4, 5), (2, 3, 2, 3, 4)]
RANKS += [(2, 3, 1, 2, 3, 2), (2, 1, 3, 2, 1, 2, 3)]


def has_axis(shape: Sequence[Any], axis: int) -> bool:
    return -len(shape) <= axis < len(shape)


def resized(shape: Sequence[Any], axis: int, size: int | None) -> tuple[Any, ...]:
    sizes = list(shape)
    sizes[axis] = size
    return tuple(sizes)


def ranged(position: int, ranges: str) -> Domain:
    """Operands with "unequal" ranges calibrate to different scales and zero points."""
    return Domain(typical=(-1 - position, 1 + 7 * position)) if ranges == "unequal" else Domain()
