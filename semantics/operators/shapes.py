"""Operators that describe a shape, change one, or fill one."""

import math

import numpy as np

from opgrid.semantics.arithmetic.interval import Interval, Misfit, corners, moved
from opgrid.semantics.records import fitting, roles
from opgrid.semantics.records.builtin import (
    ANY,
    ANY_INT8,
    ANY_INT16,
    BOOL,
    FLOAT,
    FLOAT8,
    FLOAT16,
    INDEX,
    INT64,
    QINT4,
    STRING,
    UP_TO_8_BYTES,
    Node,
    builtin,
)
from opgrid.semantics.records.fitting import out_shape


def sizes(x: Interval) -> list[int]:
    """An operand that holds a shape or axes."""
    return [int(size) for size in x.certain().ravel().tolist()]


@builtin("SHAPE", types=ANY, moves=True, reads_values=False)
def shape(op: Node, x: Interval) -> Interval:
    """The size of each axis."""
    return op.exact(np.array(x.shape, np.int64))


@builtin("RANK", types=ANY, moves=True, reads_values=False)
def rank(op: Node, x: Interval) -> Interval:
    """The number of axes."""
    return op.exact(len(x.shape))


@builtin("BROADCAST_ARGS", types=INDEX, operands=[roles.shape(), roles.shape()])
def broadcast_args(op: Node, first: Interval, second: Interval) -> Interval:
    """The shape to which two shapes broadcast."""
    a, b = sizes(first), sizes(second)
    pairs = list(zip([1] * (len(b) - len(a)) + a, [1] * (len(a) - len(b)) + b, strict=True))
    if any(m != n and 1 not in (m, n) for m, n in pairs):
        raise Misfit(f"the shapes {a} and {b} do not broadcast")
    return op.exact(np.array([n if m == 1 else m for m, n in pairs], np.int64))


@builtin(
    "RESHAPE",
    types=ANY,
    moves=True,
    operands=[roles.DATA, roles.shape(fitting.new_shape)],
    keeps_values=True,
)
def reshape(op: Node, x: Interval, new: Interval | None = None) -> Interval:
    """The same elements in a shape that a vector gives, or else the options. One size may be -1."""
    if new is not None and len(new.shape) == 1:
        wanted = sizes(new)
    else:
        stated = op.option("newShape", None)
        wanted = [] if stated is None else [int(size) for size in stated]
        wanted = [] if wanted == [0] and x.ideal.size else wanted  # how old models wrote a scalar
    if -1 in wanted and 0 in wanted:  # as in TensorFlow, the empty axes are left out of the count
        rest = math.prod(filter(None, x.shape)) // -math.prod(filter(None, wanted))
        wanted[wanted.index(-1)] = rest
    return x.reshape(wanted)


@builtin(
    "EXPAND_DIMS",
    types=ANY,
    moves=True,
    operands=[roles.DATA, roles.axis(fitting.changed_axis(0))],
    keeps_values=True,
)
def expand_dims(op: Node, x: Interval, axis: Interval) -> Interval:
    """A new axis of size 1."""
    return moved(lambda v: np.expand_dims(v, sizes(axis)[0]), x)


@builtin("SQUEEZE", types=ANY, versions={2: STRING}, moves=True, keeps_values=True)
def squeeze(op: Node, x: Interval) -> Interval:
    """Without the listed axes of size 1, or without all such axes if none is listed."""
    listed = op.option("squeezeDims", None)
    axes = () if listed is None else tuple({int(axis) % len(x.shape) for axis in listed})
    return moved(lambda v: v.squeeze(axes or None), x)


@builtin(
    "BROADCAST_TO",
    types=ANY - STRING - QINT4 | FLOAT8,
    first_version=2,
    versions={3: ANY_INT8 | ANY_INT16, 4: FLOAT8, 5: FLOAT16},
    moves=True,
    operands=[roles.DATA, roles.shape(fitting.output_shape(1))],
)
def broadcast_to(op: Node, x: Interval, new: Interval) -> Interval:
    """x, repeated along its axes of size 1 and along new leading ones."""
    return moved(lambda v: np.broadcast_to(v, sizes(new)), x)


@builtin(
    "FILL",
    types=UP_TO_8_BYTES | FLOAT8 | STRING,
    versions={2: BOOL | STRING, 3: ANY_INT8 | ANY_INT16, 4: FLOAT16, 5: FLOAT8},
    typed_by=1,
    moves=True,
    operands=[roles.shape(fitting.output_shape(0))],
)
def fill(op: Node, new: Interval, value: Interval) -> Interval:
    """A tensor of this shape that holds one value."""
    return broadcast_to(op, value, new)


@builtin("ZEROS_LIKE", types=FLOAT | INDEX, moves=True, reads_values=False)
def zeros_like(op: Node, x: Interval) -> Interval:
    """Zeros in the shape of x."""
    return op.exact(np.zeros_like(x.ideal))


@builtin(
    "RANGE",
    types=FLOAT | INDEX,
    versions={2: INT64},
    operands=[
        roles.shape(fitting.zeros),
        roles.shape(lambda op: out_shape(op) or [4]),
        roles.shape(fitting.ones),
    ],
)
def range_(op: Node, start: Interval, limit: Interval, delta: Interval) -> Interval:
    """start + i * delta, up to but without `limit`. The result has the operands' type.

    Budget: adding delta i times rounds i times.
    """
    if any(op.input(position).dtype != op.output.dtype for position in range(3)):
        raise Misfit("its operands and its result differ in type")
    if not start.is_real:
        first, last, step = (sizes(each)[0] for each in (start, limit, delta))
        return op.exact(np.array(range(first, last, step), start.ideal.dtype))
    # TensorFlow counts the elements in float32.
    count = corners(
        lambda a, b, d: np.ceil(np.abs(np.float32(b - a) / np.float32(d))), start, limit, delta
    )
    places = np.arange(int(op.machine.size(count, "its length")))
    result = corners(lambda a, d: a + places * d, start, delta)
    largest = np.maximum(result.magnitude, start.magnitude)
    return result.widened(absolute=np.where(places, places + 2, 0) * op.precision.eps / 2 * largest)
