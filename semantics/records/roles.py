"""What each operand of a builtin is for, and what its values must be like."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from opgrid.flatmodel.arrays import Shape
from opgrid.flatmodel.model import Operator


class Role(Enum):
    DATA = auto()  # values that are computed with, or moved
    WEIGHTS = auto()  # what a layer multiplies its data by
    BIAS = auto()  # what a layer adds to its sums
    INDEX = auto()  # places in another tensor
    SHAPE = auto()  # sizes, counts, strides or paddings, which decide the output's shape
    AXIS = auto()  # numbers of axes
    CONDITION = auto()  # it chooses between operands, or between subgraphs
    STATE = auto()  # a variable tensor or a resource, which outlasts the invocation


@dataclass(frozen=True)
class Indices:
    """Any indices below these sizes. With several sizes, the operand's last axis runs over them."""

    sizes: int | Shape


# Works out values for an operand that suit the operator's shapes. `fitting.py` has the usual ones.
# A sequence is repeated or cut to fill the operand.
Fitting = Callable[[Operator], Sequence[int] | Indices]


@dataclass(frozen=True)
class Operand:
    role: Role
    fitting: Fitting | None = None
    clamped: bool = False  # of an index: one beyond either end of its axis stands for that end
    positive: bool = False  # positive values are sure to give a finite result, and others are not
    channel_axis: int | None = None  # of weights: the axis that may have a scale for each output
    symmetric: bool = False  # as int8, it must have a zero point of 0
    at_most_8_bits: bool = False  # if it is quantized


DATA = Operand(Role.DATA)
POSITIVE_DATA = Operand(Role.DATA, positive=True)
SLOPES = Operand(Role.DATA, at_most_8_bits=True)
WEIGHTS = Operand(Role.WEIGHTS)
BIAS = Operand(Role.BIAS)
CONDITION = Operand(Role.CONDITION)
STATE = Operand(Role.STATE)


def weights(channel_axis: int, *, symmetric: bool = False, at_most_8_bits: bool = False) -> Operand:
    return Operand(
        Role.WEIGHTS, channel_axis=channel_axis, symmetric=symmetric, at_most_8_bits=at_most_8_bits
    )


def index(fitting: Fitting | None = None, *, clamped: bool = False) -> Operand:
    return Operand(Role.INDEX, fitting, clamped=clamped)


def shape(fitting: Fitting | None = None) -> Operand:
    return Operand(Role.SHAPE, fitting)


def axis(fitting: Fitting | None = None) -> Operand:
    return Operand(Role.AXIS, fitting)
