"""What one runtime says that it loses at an operator, beyond the budget that holds for all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from opgrid.flatmodel.model import Operator


@dataclass(frozen=True, kw_only=True)
class Loss:
    """docs/guides/accuracy.md describes the fields. The four amounts add up."""

    ulps: float = 0
    steps: float = 0
    relative: float = 0
    absolute: float = 0
    of_operands: bool = False  # the amounts are lost before the operator, and not after it
    table: int = 0  # it interpolates in so many equal intervals over its operand's range
    ratio_bits: int = 0  # a resize holds the ratio of its sizes with so many fractional bits


Losses = Callable[[Operator], Sequence[Loss]]


def no_losses(operator: Operator) -> Sequence[Loss]:
    return ()
