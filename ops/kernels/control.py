"""Branches, loops and variables."""

from typing import Any

from opgrid import Builder, Domain, grid, op_set
from opgrid.ops.common import BOTH
from opgrid.ops.modes import RANDOM
from opgrid.semantics.records.builtin import FLOAT, QINT4, types
from .shared import KernelBuilder, kernels, over

SHAPE = (3, 17)
_NOT_PASSED = QINT4 | types("resource")


def _flat_and_back(k: KernelBuilder, x):
    """Work that any type allows."""
    flat = k.b.op("RESHAPE", x, new_shape=(-1,))
    return k.b.op("RESHAPE", flat, new_shape=SHAPE)


@kernels(
    "IF",
    over("conditions", None, condition=BOTH),
    over("the other branch next time", condition=BOTH, turns=[True]),
    but=_NOT_PASSED,
)
def if_(k: KernelBuilder, condition=True, turns=False):
    x, y = k.data("x", SHAPE), k.data("y", SHAPE)
    branches: dict[str, Any] = {
        "then_subgraph_index": lambda x, y: _flat_and_back(k, x),
        "else_subgraph_index": lambda x, y: _flat_and_back(k, y),
    }
    dtype = k.b.quantized(x.dtype, x.lattice.scale, x.lattice.zero_point) if x.lattice else x.dtype
    taken = k.b.given("condition", condition, dtype="bool", then=not condition if turns else None)
    return k.op(taken, x, y, to=dtype, **branches)


@kernels("WHILE", over("counts", FLOAT, count=[0, 1, 4, 259]), but=_NOT_PASSED)
def while_(k: KernelBuilder, count=3):
    """The body swaps two tensors."""
    b = k.b

    def goes_on(x, y, i):
        return b.op("LESS", i, k.ints("limit", count))

    def body(x, y, i):
        return _flat_and_back(k, y), _flat_and_back(k, x), b.op("ADD", i, k.ints("one", 1))

    carried = k.data("x", SHAPE), k.data("y", SHAPE), k.ints("start", 0, "runtime")
    return k.op(
        *carried, to=[None, None, "int32"], cond_subgraph_index=goes_on, body_subgraph_index=body
    )


@op_set(
    emits=["CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE"],
    source="direct",
    values=RANDOM,
)
@grid(dtype=["float32", "int32"], variables=[1, 2])
def running_totals(b: Builder, dtype, variables):
    """Each variable gets its start once, and each invocation adds an input to it."""
    small = Domain(-100, 100)

    def variable(number) -> Any:
        return b.op("VAR_HANDLE", to="resource", shared_name=f"total{number}", container="")

    def start():
        for n in range(variables):
            first = b.constant(f"start{n}", SHAPE, dtype, small)
            b.op("ASSIGN_VARIABLE", variable(n), first, to=[], shape=[])

    def added(n):
        handle, x = variable(n), b.input(f"x{n}", SHAPE, dtype, small)
        total = b.op("ADD", b.op("READ_VARIABLE", handle, to=dtype, shape=SHAPE), x)
        b.op("ASSIGN_VARIABLE", handle, total, to=[], shape=[])
        return total

    b.invocations = 3
    b.op("CALL_ONCE", to=[], shape=[], init_subgraph_index=start)
    return [added(n) for n in range(variables)]
