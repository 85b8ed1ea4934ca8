"""What a bound rule for one builtin consists of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from opgrid.flatmodel.arrays import Array
from opgrid.semantics.bound import Amount


@dataclass(frozen=True)
class Node:
    """One operator with the real values that went through it, as float64.

    An omitted input, or one that holds no numbers, is a scalar zero.
    """

    inputs: Sequence[Array]
    output: Array
    options: Any

    def size(self, position: int) -> Array:
        """Absolute values of an input. NaN and infinities match exactly, so they count as zero."""
        return finite_size(self.inputs[position]) if position < len(self.inputs) else np.zeros(())


@dataclass(frozen=True)
class Rounding:
    """An operator's own error in float arithmetic: `epsilon * (ulps * |output| + magnitude)`.

    It covers two implementations, the reference and the one under test.
    """

    ulps: float = 0
    magnitude: Amount = 0
    terms: int = 1


Spread = Callable[[Node, Sequence[Array]], Amount]


@dataclass(frozen=True)
class ErrorModel:
    """`spread` maps an error on each input to the error that they cause in the output.

    `rounding` is the operator's own error. Without it the operator only moves or picks values.
    `exact` is its unrounded output, before any fused activation. 8-bit kernels need it to settle.
    """

    spread: Spread
    rounding: Callable[[Node], Rounding] | None = None
    exact: Callable[[Node], Array] | None = None


def finite_size(values: Array) -> Array:
    size = np.abs(values)
    return np.where(np.isfinite(size), size, 0)
