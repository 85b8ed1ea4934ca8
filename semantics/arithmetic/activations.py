"""The activations that an operator may fuse, and the functions that several builtins share."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from opgrid.flatmodel.arrays import Array
from .interval import Interval, NoMeaning
from .nans import clamped

# Division and roots may multiply by a reciprocal or refine an estimate: two or three roundings.
RECIPROCAL_ULPS = 3
# Vectorised maths libraries promise 3.5 ULP at the worst.
LIBRARY_ULPS = 4

FUSED = schema.ActivationFunctionType
CLAMPS = {FUSED.RELU: (0, np.inf), FUSED.RELU_N1_TO_1: (-1, 1), FUSED.RELU6: (0, 6)}


def activated(x: Interval, code: int) -> Interval:
    """Apply one of the schema's `ActivationFunctionType`."""
    if code == FUSED.NONE:
        return x
    if code == FUSED.TANH:
        return tanh(x)
    if code not in CLAMPS:
        raise NoMeaning(f"fused activation {code} is not covered")
    low, high = CLAMPS[code]
    if x.is_real:
        return clamped(x, low, high)
    limits = np.iinfo(x.ideal.dtype)
    return x.clipped(max(low, limits.min), min(high, limits.max))


def finite_exp(values: Array) -> Array:
    """e^x, but never 0 or infinite for a finite x, though float64 cannot hold the result.

    A tiny result may be any subnormal, and a huge one must stay finite for a later logarithm.
    """
    return np.asarray(np.exp(np.where(np.isinf(values), values, np.clip(values, -700, 700))))


def exp(x: Interval) -> Interval:
    """e^x is 2^(x log2 e), and that exponent's rounding is a relative error of the result."""
    result = x.increasing(finite_exp)
    return result.widened(LIBRARY_ULPS + np.fmin(x.magnitude, np.log(x.precision.largest)))


def tanh(x: Interval) -> Interval:
    """A quotient of two approximations."""
    return x.increasing(np.tanh).widened(2 * LIBRARY_ULPS)


def logistic(x: Interval) -> Interval:
    """A quotient of two approximations."""
    return x.increasing(lambda v: 1 / (1 + finite_exp(-v))).widened(2 * LIBRARY_ULPS)
