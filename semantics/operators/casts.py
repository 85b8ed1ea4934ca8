"""Changes of type, and of how a tensor is stored."""

import functools
import math

import numpy as np

from opgrid.flatmodel.arrays import integer_limits, is_inexact, numpy_dtype, widen
from opgrid.flatmodel.model import Operator
from opgrid.semantics.arithmetic import predicates
from opgrid.semantics.arithmetic.interval import (
    Interval,
    Misfit,
    NoMeaning,
    hull,
    precision_of,
    rectangle,
)
from opgrid.semantics.records import additions
from opgrid.semantics.records.builtin import (
    BFLOAT16,
    BOOL,
    COMPLEX,
    COMPLEX64,
    FLOAT,
    FLOAT8,
    FLOAT16,
    FLOAT64,
    INT2,
    INT4,
    INT8,
    NUMBER,
    QINT2,
    QINT4,
    QINT8,
    QINT16,
    QINT32,
    QUANTIZED,
    QUINT4,
    QUINT8,
    UINT4,
    UINT16,
    UINT32,
    UINT64,
    Accumulation,
    Addition,
    Node,
    builtin,
)
from opgrid.semantics.records.rescaling import rescaling_slack

_PACKED = INT4 | INT2 | UINT4


def _not_to_float32(op: Operator) -> bool:
    return op.outputs[0].dtype not in FLOAT | _PACKED


def _to_float(x: Interval, dtype: str) -> Interval:
    """To the nearest, directly or by way of float32."""

    def nearest(*route: str) -> Interval:
        steps = [numpy_dtype(each) for each in route]
        return x.increasing(lambda v: widen(functools.reduce(np.ndarray.astype, steps, v)))

    result = nearest(dtype)
    if numpy_dtype(dtype).itemsize == 2:
        result = hull(result, nearest("float32", dtype))
    if dtype in FLOAT8:  # past its range, some saturate, and others give NaN or infinity
        beyond = x.increasing(widen).magnitude > precision_of(dtype).largest
        result = result.open(beyond).nan_too(beyond)
    # A runtime may also skip a rounding that a later cast widens again.
    return hull(result, x.increasing(widen)).flushed()


def _to_integer(x: Interval, dtype: str) -> Interval:
    if dtype in _PACKED:  # kernels differ on whether these wrap or saturate
        (low, high), whole = integer_limits(dtype), _to_integer(x, "int64")
        inside = whole.clipped(low, high).increasing(lambda v: v.astype(np.int8))
        beyond = (whole.low < low) | (whole.high > high)
        return inside.including(low, beyond).including(high, beyond)
    limits = np.iinfo(dtype)
    if not x.is_real:
        wrapped = x.increasing(lambda v: v.astype(dtype))
        if x.is_exact or x.ideal.dtype.kind == "b":
            return wrapped
        return wrapped.open(((x.low < limits.min) | (x.high > limits.max)) & (x.low != x.high))
    whole = x.increasing(np.trunc)
    fits = (whole.low >= limits.min) & (whole.high < limits.max + 1) & ~x.may_be_nan
    inside = whole.clipped(limits.min, np.nextafter(float(limits.max + 1), 0))
    return inside.increasing(lambda v: np.nan_to_num(v).astype(dtype)).open(~fits)


@builtin(
    "CAST",
    types=NUMBER - QUANTIZED - UINT64 | BOOL | COMPLEX64 | FLOAT8 | _PACKED,
    versions={
        2: additions.from_or_to(UINT32),
        3: additions.from_or_to(INT8),
        4: additions.from_or_to(UINT16),
        5: additions.from_or_to(FLOAT16 | FLOAT64),
        6: additions.operand(0, INT4, "from int4"),
        7: additions.from_or_to(BFLOAT16),
        8: additions.from_or_to(INT2 | UINT4),
        9: additions.from_or_to(FLOAT8),
        10: additions.operand(0, _PACKED, "from under 8 bits")
        & Addition("any wider result", _not_to_float32),
    },
    keeps_values=True,
    elementwise=True,
)
def cast(op: Node, x: Interval) -> Interval:
    """The same number in the output's type, as C++ converts it.

    Floats round to the nearest float, and towards zero to an integer; one that the integer type
    cannot hold has no defined result. Integers wrap around. A complex number loses its imaginary
    part, and anything but zero is true.
    """
    dtype = op.output.dtype
    if op.input(0).lattice or op.output.lattice:
        raise NoMeaning("a cast of a quantized tensor is not covered")
    if dtype.startswith("complex"):
        part = "float32" if dtype == "complex64" else "float64"
        imag = x.imag if x.is_complex else op.exact(np.zeros(x.shape))
        return rectangle(_to_float(x.real, part), _to_float(imag, part))
    x = x.real
    if dtype == "bool":
        return predicates.nonzero(x)
    return _to_float(x, dtype) if is_inexact(dtype) else _to_integer(x, dtype)


@builtin("BITCAST", types=NUMBER - QUANTIZED | FLOAT8 | BOOL | COMPLEX, moves=True, reads_bits=True)
def bitcast(op: Node, x: Interval) -> Interval:
    """The same bytes in the output's type. A last axis holds the parts of the wider type."""
    source, target = numpy_dtype(op.input(0).dtype), numpy_dtype(op.output.dtype)
    shape = x.shape[:-1] if source.itemsize < target.itemsize else x.shape
    shape += (source.itemsize // target.itemsize,) * (source.itemsize > target.itemsize)
    values = x.ideal.astype(source).ravel().view(target).reshape(shape)
    result = op.exact(widen(values) if is_inexact(op.output.dtype) else values)
    # Intervals do not keep a NaN's payload.
    by_byte = np.repeat((x.low != x.high) | x.may_be_nan, source.itemsize)
    unknown = np.asarray(by_byte.reshape(*shape, target.itemsize).any(axis=-1))
    return result.open(unknown).nan_too(unknown & result.is_real)


@builtin(
    "QUANTIZE",
    types=FLOAT | FLOAT16 | QUANTIZED | QINT32,
    versions={
        2: additions.from_or_to(QINT16),
        3: additions.by_channel(-1, "a scale for each channel"),
        4: additions.from_or_to(QINT4),
        5: additions.from_or_to(QUINT4),
        6: additions.operand(0, QINT8 | QUINT8, "from 8 bits") & additions.from_or_to(QINT16),
    },
    slack=rescaling_slack,
    keeps_values=True,
    accumulation=Accumulation(),
    elementwise=True,
)
def quantize(op: Node, x: Interval) -> Interval:
    """The nearest point of the output's lattice, saturating. Ties go either way."""
    return x


@builtin(
    "DEQUANTIZE",
    types=QUANTIZED | QINT4 | QINT2 | QUINT4 | FLOAT16 | FLOAT8,
    versions={
        2: QINT8,
        3: QINT16 | FLOAT16,
        4: additions.UNKNOWN,
        5: additions.by_channel(0, "a scale for each channel"),
        6: QINT4,
        7: QINT2,
        8: QUINT4,
        9: FLOAT8,
        10: additions.by_blocks(0),
    },
    keeps_values=True,
    unpacks=True,
    elementwise=True,
)
def dequantize(op: Node, x: Interval) -> Interval:
    """scale * (q - zero_point), or a float16 or float8 as it is.

    Budget: multiplying before subtracting rounds at the size of both products. Zero stays exact.
    """
    lattice = op.input(0).lattice
    if lattice is None:
        return x
    if not lattice.zero_point.any():
        return x.rounded()
    offset = np.abs(lattice.scale * lattice.zero_point)
    return x.widened(1, op.precision.eps * offset * (x.magnitude > 0))


@builtin("DENSIFY", types=FLOAT | FLOAT16 | QINT8 | INT8, moves=True, unpacks=True)
def densify(op: Node, x: Interval) -> Interval:
    """A sparse constant, with zeros where it stores nothing."""
    return x


@builtin(
    "FAKE_QUANT",
    types=FLOAT,
    versions={2: additions.option("narrowRange", "`narrowRange`")},
    elementwise=True,
)
def fake_quant(op: Node, x: Interval) -> Interval:
    """The nearest of 2^numBits levels from `min` to `max`, shifted so that zero is one of them.

    `narrowRange` is illegal: it is for weights, which a converter quantizes itself.

    Budget: a level may be formed as the lowest one plus some steps, which rounds at the size of the
    range.
    """
    if op.options.narrowRange:
        raise Misfit("FAKE_QUANT may not have a narrow range")
    low, high = op.options.min, op.options.max
    steps = 2**op.options.numBits - 1
    scale, eps = (high - low) / steps, op.precision.eps
    zero = min(max(math.floor(0.5 - low / scale), 0), steps)
    position = x.increasing(lambda v: np.clip(v / scale + zero, 0, steps))
    level = position.widened(absolute=2 * eps * steps).increasing(np.rint)
    result = level.increasing(lambda v: (v - zero) * scale)
    return result.widened(2, eps * (high - low))
