"""One thing that a kernel must get right."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto

from .calls import Mutant
from .forms import KernelForms


class Needs(Enum):
    """What a search should vary to find a witness."""

    FORM = auto()  # shapes, options, and the values of axes and indices
    WINDOW = auto()  # the sizes, strides and dilations of a window, all at once
    VALUES = auto()  # values and scales
    LENGTH = auto()  # a long axis, with values at their limit
    AXES = auto()  # which axes a list names
    COUNT = auto()  # the number of operands


@dataclass(frozen=True)
class Size:
    """A size of one axis of one operand with which a search is likely to succeed.

    Axes count from the end, and missing ones are added. The axis 0 stands for all of them.
    """

    position: int
    axis: int
    size: int


@dataclass(frozen=True)
class Requirement:
    text: str  # it completes "The kernel ...", and names the requirement within its kernel
    mutant: Mutant  # a case is a witness if this one's answer fails it
    fault: str = ""  # it completes "behaves as if ...". Empty if no real kernel errs just so
    needs: Needs = Needs.FORM
    size: Size | None = None


Family = Callable[[KernelForms], Iterator[Requirement]]
