"""Models whose faults lie outside any one kernel: in memory plans, shapes and partitions."""

from functools import partial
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


@op_set(source="direct", modes=KERNEL_MODES, values=RANDOM)
@grid(inputs=["abc", "bca", "cba"], outputs=["xyz", "zxy", "yxz"])
def port_order(b, inputs, outputs):
    """The graph lists its ports in these orders. Only their names tell them apart."""
    given = {name: b.input(name, (17,), _type(b), Domain(typical=(-1, 1))) for name in inputs}
    pairs = {"x": ("a", "b"), "y": ("b", "c"), "z": ("a", "c")}
    made = {name: b.op("SUB", given[p], given[q], to=_type(b)) for name, (p, q) in pairs.items()}
    return {name: made[name] for name in outputs}


@op_set(source="direct", modes=["float", "dynamic", "int8_io"], values=RANDOM)
@grid(rows=[1, 5])
def shared_weights(b, rows):
    """Two signatures read one buffer of weights, as a language model's prefill and decode do."""
    is_float = b.mode == "float"
    weights = b.constant("weights", (8, 32), "float32" if is_float else b.quantized("int8", 2**-7))

    def dense(name: str, rows: int, weights: Any) -> dict[str, Any]:
        x = b.input(name, (rows, 32), _type(b))
        return {f"{name}_out": b.op("FULLY_CONNECTED", x, weights, None)}

    b.invocations = 4
    b.signature("decode", lambda own: dense("token", rows, own), weights)
    return dense("prompt", 5, weights)


@op_set(emits=["VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE"], source="direct", values=RANDOM)
@grid(dtype=["float32", "int32"], signatures=[2, 3])
def shared_state(b, dtype, signatures):
    """The default signature sets a variable. Each of the others adds to it, and gives the sum."""

    def variable() -> Any:
        return b.op("VAR_HANDLE", to="resource", shared_name="total", container="")

    def add(name):
        handle, x = variable(), b.input(name, (17,), dtype, Domain(-100, 100))
        total = b.op("ADD", b.op("READ_VARIABLE", handle, to=dtype, shape=(17,)), x)
        b.op("ASSIGN_VARIABLE", handle, total, to=[], shape=[])
        return {f"{name}_total": total}

    b.invocations = 2 * signatures
    for number in range(1, signatures):
        b.signature(f"add{number}", partial(add, f"addend{number}"))
    handle, start = variable(), b.input("start", (17,), dtype, Domain(-100, 100))
    b.op("ASSIGN_VARIABLE", handle, start, to=[], shape=[])
    return b.op("NEG", b.op("READ_VARIABLE", handle, to=dtype, shape=(17,)))
