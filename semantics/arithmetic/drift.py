"""How far the errors of a long sum's outputs can lean one way together.

A gain or a bias is a weighted total of the outputs' errors. Errors that are independent mostly
cancel in it, so it has a much tighter limit than any one output has.
"""

import functools
import math
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from opgrid.flatmodel.arrays import Array

# The chance that a right answer fails one statistical check.
FALSE_ALARMS = 1e-9
# A normal error, and by Hoeffding's inequality a sum of bounded ones, is that rarely beyond this.
_DEVIATIONS = math.sqrt(2 * math.log(2 / FALSE_ALARMS))
# A deviation that is estimated from 64 samples needs Student's quantile in place of the normal one.
_SAMPLES, _STUDENT = 64, 7.2

Limit = Callable[[Array], float]  # from a weight for each output, to a limit on the weighted error


@dataclass(frozen=True, eq=False)
class Drift:
    """The limit is a function, because it is costly and only a model's outputs need it."""

    limit: Limit
    clamped: Array  # where a clamp may cut the error off on one side, so that it does not cancel

    def plus(self, systematic: Callable[[], Array]) -> "Drift":
        """Add an error of each output that may have the same sign in all of them."""

        def limit(weights: Array) -> float:
            return self.limit(weights) + float(np.nansum(np.abs(weights) * systematic()))

        return replace(self, limit=limit)


def of_independent_errors(values: Array, deviation: Array) -> Drift:
    """Outputs round independently, but equal ones may be the same sum, with the same error."""

    def limit(weights: Array) -> float:
        groups = np.unique(np.abs(values).ravel(), return_inverse=True)[1]
        together = np.bincount(groups, np.abs(weights * deviation).ravel())
        return _DEVIATIONS * float(np.linalg.norm(together))

    return Drift(limit, np.zeros(values.shape, bool))


def with_rounded_data(own: Drift, layer: Callable[[Array], Array], x: Array) -> Drift:
    """Add the rounding of `x` to 8 bits before the linear `layer`.

    Outputs share the rounded values, so their errors are not independent. Passing sample errors
    through the layer finds the deviation of the weighted total, whatever the weights have in
    common. Some data also rounds one way: values under half a step, close together, or on a grid.
    Rounding the data in each usual way finds that part.
    """

    def limit(weights: Array) -> float:
        def totals(errors: Iterator[Array]) -> Array:
            return np.array([np.vdot(weights, layer(error)) for error in errors])

        deviation = np.sqrt(np.mean(totals(_sample_errors(x)) ** 2))
        one_way = np.abs(totals(_usual_errors(x))).max()
        return own.limit(weights) + float(one_way + _STUDENT * deviation)

    return replace(own, limit=limit)


def one_way_error(layer: Callable[[Array], Array], x: Array) -> Array:
    """The largest error of each output under those usual roundings of `x` that lean one way."""
    # Most data has none, which saves passing each rounding through the layer.
    leaning = (e for e in _usual_errors(x) if abs(e.sum()) > 2.5 * np.linalg.norm(e))
    return functools.reduce(np.maximum, (np.abs(layer(e)) for e in leaning), np.zeros(()))


def _sample_errors(x: Array) -> Iterator[Array]:
    """Normal errors as large as those of the coarsest step. Equal values also share one."""
    rng = np.random.default_rng(zlib.crc32(b"drift"))  # a small seed may have made `x` too
    deviation = np.minimum(np.abs(x).max() / 254 / math.sqrt(3), np.abs(x))
    _, groups, counts = np.unique(x.ravel(), return_inverse=True, return_counts=True)
    for _ in range(_SAMPLES):
        shared = rng.standard_normal(counts.size) * (counts > 1)
        yield deviation * (rng.standard_normal(x.size) + shared[groups]).reshape(x.shape)


def _usual_errors(x: Array) -> Iterator[Array]:
    """With a symmetric or an asymmetric range, of the tensor, of each batch, row or column."""
    axes = tuple(range(x.ndim))
    for axis in {axes, axes[1:], axes[-1:], axes[-2:-1]} - {()}:
        low, high = x.min(axis, keepdims=True, initial=0), x.max(axis, keepdims=True, initial=0)
        largest = np.maximum(high, -low)
        for step in (largest / 127, largest / 127.5, (high - low) / 255):
            yield np.rint(x / np.where(step > 0, step, 1)) * step - x
