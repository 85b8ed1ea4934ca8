"""Models whose faults lie outside any one kernel: in memory plans, shapes and partitions."""

from typing import Any

from opgrid import Builder, Domain, grid, op_set
from opgrid.ops.modes import INTEGER_KERNELS, KERNEL_MODES, RANDOM

_TYPES = {"int8_io": ("int8", 2**-5), "16x8": ("int16", 2**-13)}


def _type(b: Builder) -> Any:
    return b.quantized(*_TYPES[b.mode]) if b.mode in _TYPES else "float32"


@op_set(source="direct", modes=KERNEL_MODES, values=RANDOM)
@grid(outputs=["constant", "input", "both"])
def no_operator(b, outputs):
    """A model whose outputs are constants, or its own input."""
    x, constant = b.input("x", (2, 3), _type(b)), b.constant("c", (2, 3), _type(b))
    return {"constant": constant, "input": x, "both": (constant, x)}[outputs]


@op_set(source="direct", values=RANDOM)
@grid(view=["RESHAPE", "EXPAND_DIMS"], writer=["ADD", "MUL", "SUB", "TANH"], shifted=[False, True])
def shared_view(b, view, writer, shifted):
    """An operator may write over its operand, but not while another view of it is still read."""
    x = b.op("ABS", b.input("x", (17,)))
    x = b.op("ADD", x, b.constant("shift", (17,))) if shifted else x
    viewed = b.op(view, x, b.given("to", [17, 1] if view == "RESHAPE" else -1, "constant"))
    operands = [] if writer == "TANH" else [b.constant("c", (1,))]
    return b.op("NEG", b.op(writer, viewed, *operands)), b.op("NEG", x)


@op_set(source="direct", modes=INTEGER_KERNELS, values=RANDOM)
@grid(builtin=["REDUCE_PROD", "SUM", "MEAN"])
def reduction_of_one(b, builtin):
    """Over an axis of one element nothing is combined, but the scale still changes."""
    x = b.input("x", (17, 1), _type(b), Domain(typical=(-1, 2)))
    return b.op(builtin, x, b.given("axes", [1], "constant"), keep_dims=True)


@op_set(source="direct", modes="16x8", values=RANDOM)
@grid(builtin=["AVERAGE_POOL_2D", "MEAN", "SUM"], side=[256, 300])
def long_int16_sum(b, builtin, side):
    """More than 2^16 large int16 values add up to more than 32 bits hold."""
    x = b.input("x", (1, side, side, 1), _type(b), Domain(typical=(3.4, 3.6)))
    if builtin == "AVERAGE_POOL_2D":
        return b.op(builtin, x, filter_height=side, filter_width=side, padding="VALID")
    scale = x.lattice.scale * (side * side if builtin == "SUM" else 1)
    return b.op(builtin, x, b.given("axes", [1, 2], "constant"), to=b.quantized("int16", scale))
