"""Builtins that resize an image or take a signal's spectrum."""

from dataclasses import dataclass, replace

import numpy as np

from opgrid.flatmodel.arrays import Array
from opgrid.flatmodel.model import Operator
from opgrid.semantics.arithmetic.interval import Interval, Misfit, hull, rectangle
from opgrid.semantics.records import additions, fitting, roles
from opgrid.semantics.records.builtin import (
    COMPLEX64,
    FLOAT,
    FLOAT64,
    INT8,
    INT16,
    INT64,
    QINT8,
    QINT16,
    QUANTIZED,
    UINT8,
    UINT64,
    UP_TO_8_BYTES,
    Addition,
    Node,
    builtin,
)

# Two weights, their complements and products, and a sum of four terms, each half an ULP.
_INTERPOLATION_ULPS = 4
# A coordinate is a quotient, a product and a difference.
_COORDINATE_ULPS = 2
# A complex product with a rounded sine and cosine, along each of two axes.
_TWIDDLE_ULPS = 8


def _is_aligned(op: Operator) -> bool:
    return bool(op.options and (op.options.halfPixelCenters or op.options.alignCorners))


@builtin(
    "RESIZE_BILINEAR",
    types=FLOAT | UINT8 | QUANTIZED | INT8 | INT16,
    ranks={0: 4},
    versions={2: QINT8, 3: additions.option("halfPixelCenters", "`halfPixelCenters`"), 4: QINT16},
    slack=0,
    operands=[roles.DATA, roles.shape(fitting.output_size)],
    keeps_lattice=True,
)
def resize_bilinear(op: Node, x: Interval, size: Interval) -> Interval:
    """Interpolate linearly between the four pixels around each output's place in the input.

    Budget: a few ULP of those pixels, and the slope between them times the error of the place. An
    integer kernel may round its weights to 10 bits, or to 16 for 16-bit data.
    """
    real = x if x.is_real else x.increasing(np.float64)
    rows, columns = (
        _samples(op, x.shape[axis], count, fixed_point=bool(op.step) or not x.is_real)
        for axis, count in enumerate(size.certain().ravel().tolist(), 1)
    )
    result = real.between(real.ideal, real.low, real.high).increasing(
        lambda v: columns.interpolate(rows.interpolate(v, 1), 2)
    )

    def mixed(down: Array, values: Array, across: Array) -> Array:
        return np.asarray((down @ values.transpose(0, 3, 1, 2) @ across.T).transpose(0, 2, 3, 1))

    finite = np.isfinite(real.magnitude) & ~real.may_be_nan
    ideal, sizes, radii = (
        np.where(finite, v, 0) for v in (real.ideal, real.magnitude, real.radius)
    )
    own = _INTERPOLATION_ULPS * op.precision.eps * sizes + op.precision.tiny * (sizes > 0)
    own += 2 * (rows.drift.max(initial=0) + columns.drift.max(initial=0)) * radii
    error = mixed(rows.nearby, own, columns.nearby)
    error += mixed(rows.drift, np.abs(np.diff(ideal, axis=1)), columns.weights)
    error += mixed(rows.weights, np.abs(np.diff(ideal, axis=2)), columns.drift)
    result = result.widened(absolute=error)
    if not x.is_real:
        ends = np.ceil(result.low - 0.5), np.floor(result.high + 0.5)
        limits = np.iinfo(x.ideal.dtype)
        return result.between(np.rint(result.ideal), *ends).clipped(limits.min, limits.max)
    # A kernel may skip a pixel whose weight is zero, and may take the difference of two pixels.
    unsure = mixed(rows.nearby, ~finite | (sizes > op.precision.largest / 2), columns.nearby) > 0
    return result.open(unsure).nan_too(unsure)


@builtin(
    "RESIZE_NEAREST_NEIGHBOR",
    types=UP_TO_8_BYTES - FLOAT64 - INT64 - UINT64 - COMPLEX64,
    ranks={0: 4},
    versions={
        2: QINT8,
        3: Addition("`halfPixelCenters` or `alignCorners`", _is_aligned),
        4: QINT16,
    },
    moves=True,
    operands=[roles.DATA, roles.shape(fitting.output_size)],
)
def resize_nearest_neighbor(op: Node, x: Interval, size: Interval) -> Interval:
    """Copy the pixel in which each output's place lies; with `align_corners`, the nearest one.

    A place on the border of two pixels belongs to the later one.

    Budget: the ratio of the sizes may be rounded to float32, which can put such a place in the
    earlier pixel.
    """
    for axis, count in enumerate(size.certain().ravel().tolist(), 1):
        above, below = _ratio(op, x.shape[axis], count)
        centers = np.arange(count) + 0.5 * op.option("halfPixelCenters")
        rounded = centers.astype(np.float32) * (np.float32(above) / np.float32(below))
        exact, in_float = (
            np.minimum(places + 0.5 * op.option("alignCorners"), x.shape[axis] - 1).astype(int)
            for places in (centers * above / below, rounded.astype(float))
        )
        before = (slice(None),) * axis
        picked = x[*before, exact]
        x = picked if (exact == in_float).all() else hull(picked, x[*before, in_float])
    return x


@builtin("RFFT2D", types=FLOAT, operands=[roles.DATA, roles.shape()])
def rfft2d(op: Node, x: Interval, lengths: Interval) -> Interval:
    """The Fourier transform over the last two axes, cropped or padded with zeros to `lengths`.

    The lengths must be powers of two.

    Budget: that of a direct sum over the frame, which is as correct as a fast transform.
    """
    height, width = lengths.certain().tolist()
    if any(length < 1 or length.bit_count() > 1 for length in (height, width)):
        raise Misfit(f"the lengths of RFFT2D must be powers of two, not {height} and {width}")
    frame = x[..., :height, :width]
    spectrum = np.fft.rfft2(frame.ideal, (height, width))
    size, spread = (v.sum((-2, -1), keepdims=True) for v in (frame.magnitude, frame.radius))
    terms, unit = height * width, op.precision.eps * size + op.precision.tiny * (size > 0)
    unsure = np.broadcast_to(~(size < op.precision.largest / 2), spectrum.shape)
    real, imag = (
        op.exact(part).widened(absolute=spread + (terms + _TWIDDLE_ULPS) * unit).open(unsure)
        for part in (spectrum.real, spectrum.imag)
    )
    typical = np.broadcast_to(2 * spread + (np.sqrt(terms) + _TWIDDLE_ULPS) * unit, spectrum.shape)
    return replace(rectangle(real, imag), typical=typical).nan_too(unsure)


@dataclass(frozen=True, eq=False)
class _Samples:
    """Where the outputs lie along one axis of the input. The matrices have a row for each."""

    places: Array
    weights: Array  # the most that each pixel may weigh
    nearby: Array  # 1 for each pixel that a kernel may read
    drift: Array  # how far the place may move within each gap between two pixels

    def interpolate(self, values: Array, axis: int) -> Array:
        first, last = np.floor(self.places).astype(int), np.ceil(self.places).astype(int)
        share = (self.places - first).reshape(-1, *[1] * (values.ndim - 1 - axis))
        return np.asarray(values.take(first, axis) * (1 - share) + values.take(last, axis) * share)


def _ratio(op: Node, size: int, count: int) -> tuple[int, int]:
    return (size - 1, count - 1) if op.option("alignCorners") and count > 1 else (size, count)


def _samples(op: Node, size: int, count: int, fixed_point: bool) -> _Samples:
    above, below = _ratio(op, size, count)
    offset = 0.5 * op.option("halfPixelCenters")
    centers = np.arange(count) + offset
    places = centers * above / below - offset
    error = _COORDINATE_ULPS * op.precision.eps * (places + 1)
    if fixed_point:
        unit = 2.0 ** -(16 if op.output.dtype == "int16" else 10)
        error = error + unit / 2 * (places % unit != 0)
    for loss in op.losses:
        if loss.ratio_bits:  # the ratio's rounding grows with the place
            ratio = above * 2**loss.ratio_bits / below
            inexact = ratio % 2 != 0 if offset else ratio % 1 != 0
            error = error + (centers * abs(ratio - round(ratio)) + inexact / 2) / 2**loss.ratio_bits
    pixels, places, error = np.arange(size), places[:, None], error[:, None]
    inside = np.clip(places, 0, size - 1)
    distance = np.abs(inside - pixels)
    low, middle, high = (np.clip(places + e - pixels[:-1], 0, 1) for e in (-error, 0, error))
    return _Samples(
        places=inside[:, 0],
        weights=np.clip(1 + error - distance, 0, 1),
        nearby=1.0 * (distance <= 1 + error),
        drift=np.maximum(high - middle, middle - low),
    )
