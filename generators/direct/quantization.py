"""The quantized types that a set asks for, and the lattices that they give to tensors."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opgrid.base.errors import unknown
from opgrid.flatmodel.arrays import PACKED_BITS, Array, Shape, integer_limits
from opgrid.flatmodel.model import Lattice
from opgrid.generators.declare.values import Domain

_DTYPES = (*PACKED_BITS, "int8", "uint8", "int16", "int32", "int64")
_BIAS_STEPS = 1 << 12  # int32 and int64 hold biases, which must leave room for their sums


@dataclass(frozen=True, eq=False)
class Quantized:
    """See `Builder.quantized`."""

    dtype: str
    scale: Any = None
    zero_point: Any = 0
    axis: int = 0
    block: int | Shape = 0

    def __post_init__(self) -> None:
        if self.dtype not in _DTYPES:
            raise unknown("quantized type", str(self.dtype), _DTYPES)

    def lattice(self, shape: Shape) -> Lattice:
        """Round the scales as the model will store them, and align them with the tensor."""
        if self.scale is None:
            raise ValueError("only an operator's output can leave its scale open")
        with np.errstate(over="ignore"):
            scale = np.asarray(self.scale, "float16" if self.block else "float32").astype(float)
        zero_point, (low, high) = np.asarray(self.zero_point, float), integer_limits(self.dtype)
        if not 0 < scale.min() <= scale.max() < np.inf:
            stored = "float16" if self.block else "float32"
            raise ValueError(f"a scale must be positive and finite in {stored}")
        if not low <= zero_point.min() <= zero_point.max() <= high or (zero_point % 1).any():
            raise ValueError(f"a zero point of {self.dtype} is an integer from {low} to {high}")
        block = self.block if isinstance(self.block, int) else tuple(self.block)
        lattice = Lattice(self.dtype, scale, zero_point, block)
        if not (block or scale.ndim or zero_point.ndim):
            return lattice
        spread = _over_blocks if block else self._over_channels
        scale, zero_point = (spread(each, lattice, shape) for each in (scale, zero_point))
        return replace(lattice, scale=scale, zero_point=zero_point)

    def covering(self, values: Array) -> Lattice:
        """Return the lattice that just holds these values and zero, as calibration would."""
        finite, (first, last) = values[np.isfinite(values)], integer_limits(self.dtype)
        low, high = float(finite.min(initial=0)), float(finite.max(initial=0))
        if last > 255:  # wider types are symmetric
            return replace(self, scale=(max(-low, high) or 1) / last, zero_point=0).lattice(())
        scale = (high - low or 1) / (last - first)
        return replace(self, scale=scale, zero_point=round(first - low / scale)).lattice(())

    def _over_channels(self, values: Array, lattice: Lattice, shape: Shape) -> Array:
        if not -len(shape) <= self.axis < len(shape):
            raise ValueError(f"a tensor of shape {list(shape)} has no axis {self.axis}")
        count = shape[self.axis]
        if values.shape not in ((), (count,)):
            raise ValueError(f"axis {self.axis} has {count} channels, and there are {values.size}")
        along = [count if axis == self.axis % len(shape) else 1 for axis in range(len(shape))]
        return np.broadcast_to(values, count).reshape(along)


def _over_blocks(values: Array, lattice: Lattice, shape: Shape) -> Array:
    block = lattice.block_shape(len(shape))
    if len(block) != len(shape) or min(block) < 1:
        raise ValueError(f"blocks of {lattice.block} do not fit the shape {list(shape)}")
    grid = tuple(-(-size // step) for size, step in zip(shape, block, strict=True))
    if values.shape not in ((), grid):
        raise ValueError(f"there are {list(grid)} blocks, and {list(values.shape)} scales")
    blocks = np.ix_(*(np.arange(size) // step for size, step in zip(shape, block, strict=True)))
    return np.broadcast_to(values, grid)[blocks]


def filling(domain: Domain, lattice: Lattice) -> Domain:
    """Unless the domain says otherwise, let random values take every step, in every channel."""
    if domain.typical or domain.draw:
        return domain
    low, high = (-_BIAS_STEPS, _BIAS_STEPS) if lattice.limits[1] > 1 << 16 else lattice.limits
    if low < -2 and not lattice.zero_point.any():  # the spec keeps weights symmetric
        low = -high
    if not lattice.scale.ndim:
        first, last = lattice.real(np.array([low - 0.49, high + 0.49])).tolist()
        return replace(domain, typical=(first, last))

    def draw(rng: np.random.Generator, shape: Shape) -> Array:
        values = lattice.real(rng.integers(low, high, shape, endpoint=True))
        return np.clip(values, domain.low, domain.high)

    return replace(domain, draw=draw)
