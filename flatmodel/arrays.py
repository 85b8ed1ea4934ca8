"""Tensors as NumPy arrays, and their exact binary form. Needs nothing but NumPy."""

import functools
import math
import struct
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]
Feed = dict[str, Array]
Shape = tuple[int, ...]

FLOATS = ("float16", "bfloat16", "float32", "float64")
COMPLEXES = ("complex64", "complex128")
INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
DTYPES = (*FLOATS, *COMPLEXES, *INTEGERS, "bool", "string")
# These exist only inside models: no runtime's API feeds or returns them.
FLOAT8S = ("float8_e4m3fn", "float8_e5m2")
PACKED_BITS = {"int2": 2, "int4": 4, "uint4": 4}  # several values to a byte, the lowest first
_OF_ML_DTYPES = ("bfloat16", *FLOAT8S)


def dtype_name(array: Array) -> str:
    return "string" if array.dtype.kind in "OSU" else _name(array.dtype)


@functools.cache
def _name(dtype: np.dtype[Any]) -> str:
    return dtype.name  # NumPy works it out anew each time


@functools.cache
def numpy_dtype(name: str) -> np.dtype[Any]:
    if name in _OF_ML_DTYPES:
        import ml_dtypes

        return np.dtype(getattr(ml_dtypes, name))
    if name not in DTYPES:
        raise ValueError(f"unknown dtype {name!r}")
    return np.dtype(object if name == "string" else name)


def unpacked(dtype: str) -> str:
    """Return the type of the array that holds a tensor's values."""
    return "int8" if dtype in PACKED_BITS else dtype


@functools.cache
def integer_limits(dtype: str) -> tuple[int, int]:
    bits = PACKED_BITS.get(dtype) or 8 * np.dtype(dtype).itemsize
    low = 0 if dtype.startswith("u") else -(1 << bits - 1)
    return low, low + (1 << bits) - 1


def is_inexact(dtype: str) -> bool:
    return dtype in FLOATS or dtype in COMPLEXES or dtype in FLOAT8S


@functools.cache
def float_info(dtype: str) -> Any:
    """Return `np.finfo`, for bfloat16 and float8 too."""
    if dtype not in _OF_ML_DTYPES:
        return np.finfo(numpy_dtype(dtype))
    import ml_dtypes  # takes most of a second

    return ml_dtypes.finfo(numpy_dtype(dtype))


def widen(array: Array) -> Array:
    """Return the values as float64, or as complex128 if they are complex."""
    with np.errstate(invalid="ignore"):  # signalling NaNs
        return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def all_finite(feeds: Iterable[Feed]) -> bool:
    """Whether no tensor holds a NaN or an infinity."""
    tensors = (value for feed in feeds for value in feed.values())
    return all(np.isfinite(value).all() for value in tensors if is_inexact(dtype_name(value)))


def strings(items: Sequence[bytes | str], shape: Sequence[int]) -> Array:
    """Make a string tensor: an object array of bytes, since dtype `S` drops trailing NULs."""
    array = np.empty(len(items), object)
    if set(map(type, items)) != {bytes}:
        items = [x.encode() if isinstance(x, str) else bytes(memoryview(x)) for x in items]
    array[:] = items
    return array.reshape(shape)


def blank(dtype: str, shape: Sequence[int]) -> Array:
    """Return a tensor of zeros, or of empty strings."""
    return np.full(shape, b"" if dtype == "string" else 0, numpy_dtype(dtype))


def as_tensor(value: Any) -> Array:
    """Convert what a runtime returned to an array. Strings become an object array of bytes."""
    if isinstance(value, bytes):
        return strings([value], ())
    array = np.asarray(value)
    return strings(array.ravel().tolist(), array.shape) if array.dtype.kind in "OSU" else array


def to_bytes(array: Array) -> bytes:
    """Return row-major, little-endian bytes. Strings use TFLite's string buffer."""
    if dtype_name(array) != "string":
        return array.tobytes()
    items = as_tensor(array).ravel().tolist()
    offsets = accumulate(map(len, items), initial=4 * (len(items) + 2))
    return struct.pack(f"<{len(items) + 2}i", len(items), *offsets) + b"".join(items)


def bytes_view(array: Array) -> memoryview:
    """As `to_bytes`, but without a copy where the array's own memory has that form."""
    if dtype_name(array) == "string":
        return memoryview(to_bytes(array))
    return array.ravel().view(np.uint8).data


def from_bytes(
    data: bytes | memoryview, dtype: str, shape: Sequence[int], copy: bool = True
) -> Array:
    """Undo `to_bytes`. Raise ValueError if the bytes do not fit the type and shape."""
    count = math.prod(shape)
    is_shape, target = min(shape, default=0) >= 0, numpy_dtype(dtype)
    if is_shape and dtype != "string" and len(data) == count * target.itemsize:
        array = np.frombuffer(data, target).reshape(shape)
        return array.copy() if copy else array
    misfit = ValueError(f"{len(data)} bytes do not hold a {dtype} tensor of shape {list(shape)}")
    if not is_shape or dtype != "string" or len(data) < 4 * (count + 2):
        raise misfit
    stated, *offsets = struct.unpack_from(f"<{count + 2}i", data)
    if stated != count or offsets != sorted(offsets) or offsets[0] < 0 or offsets[-1] > len(data):
        raise misfit
    return strings([bytes(data[start:end]) for start, end in pairwise(offsets)], shape)
