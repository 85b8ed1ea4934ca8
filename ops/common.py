"""Axes, domains and helpers that several families share. Nothing here imports TensorFlow."""

from collections.abc import Callable
from typing import Any

from opgrid import Domain
from opgrid.generators.declare.sets import OpSet

__all__ = ["OpSet"]  # beside what is defined here

Function = Callable[..., Any]


# The last sizes are no multiple of any SIMD width. The larger shapes fit every edge value.
SHAPES = [(), (67,), (3, 17), (2, 1, 33), (1, 2, 3, 17), (None, 17), (0, 3)]
# After several 8-bit kernels, few outputs have only one correct rounding. Checking it takes many.
LONG = (1031,)
# Input scales, as powers of 2. After adding a constant, the scale decides whether all outputs or
# none have only one correct rounding.
NEAR = [0, -1, -2]
# Input scales, as powers of 2, far below and far above the range of float16.
FAR = [-30, 20]
BOTH = [False, True]
RUNTIME = ["runtime"]
INDEX_TYPES = ["int32", "int64"]
KINDS = ["constant", "runtime"]
PADDINGS = ["SAME", "VALID"]

SUMMANDS = Domain(terms=1024)
FACTORS = Domain(terms=2048, factors=2)
# Finite, because a kernel may skip the padding or multiply it: 0 times infinity is NaN.
WEIGHTS = Domain(typical=(-1, 1), terms=2048, factors=2, finite=True)

FUSED = ["relu", "relu6", "relu1"]


def by_direct(direct: bool) -> str:
    """The source of a set whose parameter `direct` says that a point needs no converter."""
    return "direct" if direct else "converter"


def below(limit: int) -> Domain:
    """Indices into an axis of this size."""
    return Domain(low=0, high=limit - 1)
