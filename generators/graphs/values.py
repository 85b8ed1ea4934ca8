"""What is known of a tensor before its graph is built, and the kinds of inputs and constants."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from opgrid.flatmodel.arrays import Shape
from opgrid.generators.declare.values import Domain

REAL, INTEGER, BOOL = "float32", "int32", "bool"


class Unfit(ValueError):
    """An operator does not apply to these shapes, types or values."""


def need(condition: object, what: str) -> None:
    if not condition:
        raise Unfit(f"it needs {what}")


@dataclass(frozen=True)
class Value:
    """A tensor's type, and limits on its elements. As an operand, a constant within them."""

    shape: tuple[Any, ...]  # None is a dynamic size
    dtype: str
    low: float
    high: float

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def peak(self) -> float:
        return max(-self.low, self.high)

    @property
    def domain(self) -> Domain:
        return Domain(self.low, self.high, (self.low, self.high))

    def shaped(self, shape: Sequence[Any]) -> "Value":
        return replace(self, shape=tuple(shape))

    def within(self, *ends: float) -> "Value":
        return replace(self, low=min(ends), high=max(ends))

    def joined(self, *others: "Value") -> "Value":
        """Widen the limits to hold the elements of the others too."""
        return self.within(*(end for x in (self, *others) for end in (x.low, x.high)))


# In each table the plainest entry is first, because shrinking moves towards it.
INPUTS = {
    "real": Value((), REAL, -4, 4),
    "positive": Value((), REAL, 0.5, 4),
    "wide": Value((), REAL, -100, 100),
    "integer": Value((), INTEGER, -8, 8),
    "count": Value((), INTEGER, 1, 8),
    "bool": Value((), BOOL, 0, 1),
}
# Rewriters match the splats.
CONSTANTS: dict[str, tuple[float, float]] = {
    "random": (-2, 2),
    "positive": (0.5, 2),
    "two": (2, 2),
    "one": (1, 1),
    "zero": (0, 0),
    "minus": (-1, -1),
    "half": (0.5, 0.5),
    "three": (3, 3),
    "six": (6, 6),
}
# A constant's shape, given that of the operand beside it. The last two enlarge the result.
FORMS: dict[str, Callable[[Shape], Shape]] = {
    "scalar": lambda shape: (),
    "single": lambda shape: (1,),
    "last": lambda shape: shape[-1:],
    "full": lambda shape: shape,
    "column": lambda shape: (*shape[:-1], 1),
    "row": lambda shape: (*[1] * (len(shape) - 1), *shape[-1:]),
    "raised": lambda shape: (1,) * (len(shape) + 1),
    "wider": lambda shape: (2, *shape),
}


def constant(kind: str, shape: Sequence[int], dtype: str = REAL) -> Value:
    low, high = CONSTANTS[kind]
    need(dtype == REAL or kind != "half", "float operands")
    need(dtype != BOOL or kind in ("random", "one", "zero"), "numbers")
    if dtype == BOOL:
        low, high = max(low, 0), min(high, 1)
    return Value(tuple(shape), dtype, low if dtype == REAL else -(-low // 1), high)


def splat(number: float, dtype: str = REAL) -> Value:
    return Value((), dtype, number, number)
