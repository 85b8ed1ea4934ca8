"""Branches, loops and variables."""

from typing import Any

from opgrid.ops.common import BOTH
from opgrid.semantics.records.builtin import FLOAT, QINT4, types
from .shared import KernelBuilder, kernels, over

SHAPE = (3, 17)
_NOT_PASSED = QINT4 | types("resource")


def _flat_and_back(k: KernelBuilder, x):
    """Work that any type allows."""
    flat = k.b.op("RESHAPE", x, new_shape=(-1,))
    return k.b.op("RESHAPE", flat, new_shape=SHAPE)


@kernels("IF", over("conditions", None, condition=BOTH), but=_NOT_PASSED)
def if_(k: KernelBuilder, condition=True):
    x, y = k.data("x", SHAPE), k.data("y", SHAPE)
    branches: dict[str, Any] = {
        "then_subgraph_index": lambda x, y: _flat_and_back(k, x),
        "else_subgraph_index": lambda x, y: _flat_and_back(k, y),
    }
    dtype = k.b.quantized(x.dtype, x.lattice.scale, x.lattice.zero_point) if x.lattice else x.dtype
    return k.op(k.b.given("condition", condition, dtype="bool"), x, y, to=dtype, **branches)


@kernels("WHILE", over("counts", FLOAT, count=[0, 1, 4]), but=_NOT_PASSED)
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
