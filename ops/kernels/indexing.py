"""Operators that pick elements, or put them in place, by indices or by a condition."""

from typing import Any

from opgrid import Builder, Domain, grid, op_set
from opgrid.ops.common import INDEX_TYPES, KINDS, below
from opgrid.ops.modes import RANDOM
from opgrid.semantics.records.builtin import FLOAT, INT32, QINT4, QINT8
from .movement import BLOCK, INDICES
from .shared import MAIN, USUAL, ZERO_POINTS, KernelBuilder, kernels, large, over, stamps

FIVE = (2, 3, 2, 3, 5)
SHORT_INDICES = over("index types", FLOAT | QINT8, index=["int16", "int64"])


@kernels(
    "SLICE",
    over("ranks", MAIN | QINT4, shape=[(17,), FIVE]),
    INDICES,
    large(shape=[(2, 113, 113, 67)]),
)
def slice_(k: KernelBuilder, shape=BLOCK, kind="constant", index="int32"):
    begin = [(len(shape) - axis) % 2 for axis in range(len(shape))]
    size = [-1] * (len(shape) - 1) + [shape[-1] - 2]
    return k.op(
        k.data("x", shape), k.ints("begin", begin, kind, index), k.ints("size", size, kind, index)
    )


# Begin, end, strides and options.
CUTS: dict[str, Any] = {
    "plain": ((0, 1, 2), (2, 3, 15), (1, 1, 1), {}),
    "strided": ((1, 0, 16), (-3, 3, 0), (-1, 2, -3), {}),
    "masked": ((1, 1, 5), (1, 1, 9), (1, 1, 1), {"begin_mask": 1, "end_mask": 3}),
    "shrunk": ((1, 0, 0), (2, 3, 17), (1, 1, 2), {"shrink_axis_mask": 1}),
    "ellipsis": ((0, 3), (0, 9), (1, 1), {"ellipsis_mask": 1}),
    "new_axis": ((0, 0, 1), (1, 2, 3), (1, 1, 1), {"new_axis_mask": 1}),
    "offset": ((1, 1, 5), (1, 2, 7), (1, 1, 1), {"offset": True}),
    "four": ((1, 1, 1, 1), (3, 4, 3, 6), (1, 2, 1, 2), {}),
    "five": ((0, 1, 0, 0, 1), (2, 3, 1, 3, 5), (1, 1, 1, 2, 2), {}),
}


@kernels("STRIDED_SLICE", over("cuts", MAIN | INT32, cut=list(CUTS), kind=KINDS))
def strided_slice(k: KernelBuilder, cut="plain", kind="constant"):
    *vectors, options = CUTS[cut]
    names = ("begin", "end", "strides")
    operands = (k.ints(name, each, kind) for name, each in zip(names, vectors, strict=True))
    return k.op(
        k.data("x", {"four": (3, 4, 4, 6), "five": FIVE}.get(cut, BLOCK)), *operands, **options
    )


@kernels(
    "DYNAMIC_UPDATE_SLICE",
    over("starts", MAIN | QINT4, start=[(0, 0, 0), (1, 2, 16), (-1, 9, 3)]),
    INDICES,
    large(shape=[(1, 2051, 259)], start=[(0, 2049, 100)]),  # a cache of keys
)
def dynamic_update_slice(
    k: KernelBuilder, shape=BLOCK, start=(1, 1, 5), kind="runtime", index="int32"
):
    return k.op(
        k.data("x", shape), k.data("update", (1, 2, 7)), k.ints("start", start, kind, index)
    )


@kernels(
    "GATHER",
    over("axes", MAIN | QINT4, axis=[0, 2], kind=KINDS),
    over("constant tables", MAIN | INT32 | QINT4, table=["constant"], axis=[0]),
    over("batches", shared=[1], axis=[1, 2]),
    SHORT_INDICES,
    stamps(USUAL, table=["constant"]),
    stamps(kind=["constant"]),
    large(shape=[(30011, 3, 35)], axis=[0], table=["constant"]),
)
def gather(
    k: KernelBuilder,
    shape=(2, 3, 18),
    axis=1,
    shared=0,
    kind="runtime",
    table="runtime",
    index="int32",
):
    shape, axis = (shape[-1:], 0) if k.dtype == "string" else (shape, axis)  # only rows of them
    x, indices = (
        k.data("x", shape, kind=table),
        k.b.operand("at", (2, 5), kind, index, below(shape[axis])),
    )
    return k.op(x, indices, axis=axis, batch_dims=shared)


PLACES = [(1, 2), (0, 0), (1, 0), (0, 2)]


@kernels(
    "GATHER_ND",
    SHORT_INDICES,
    over("constant indices", kind=["constant"]),
    over("single elements", elements=[True]),
)
def gather_nd(k: KernelBuilder, kind="runtime", index="int32", elements=False):
    places = [(*place, n + 1) for n, place in enumerate(PLACES)] if elements else PLACES
    return k.op(k.data("x", BLOCK), k.ints("at", places, kind, index))


@kernels("SCATTER_ND", over("operands", kind=KINDS))
def scatter_nd(k: KernelBuilder, kind="runtime"):
    return k.op(k.ints("at", PLACES, kind), k.data("updates", (4, 17)), k.ints("to", BLOCK, kind))


@kernels("SPARSE_TO_DENSE", over("index types", FLOAT, index=INDEX_TYPES))
def sparse_to_dense(k: KernelBuilder, index="int32"):
    at, to = k.ints("at", sorted(PLACES), "runtime", index), k.ints("to", (2, 3), dtype=index)
    return k.op(at, to, k.data("values", (4,)), k.data("filler", ()))


@kernels("ONE_HOT", over("axes", axis=[0, 1]), over("index types", FLOAT, index=["int64"]))
def one_hot(k: KernelBuilder, axis=-1, index="int32"):
    at = k.b.input("at", (3, 5), index, Domain(low=-1, high=7))
    return k.op(at, k.ints("depth", 7), k.data("on", ()), k.data("off", ()), axis=axis)


def _select(k: KernelBuilder, shapes=(BLOCK, BLOCK, BLOCK)):
    condition = k.b.input("condition", shapes[0], "bool")
    return k.op(condition, k.data("x", shapes[1]), k.data("y", shapes[2]))


select = kernels(
    "SELECT",
    over("shapes", shapes=[((2,), BLOCK, BLOCK), (FIVE,) * 3, ((), BLOCK, BLOCK)]),
    ZERO_POINTS,
)(_select)
select_v2 = kernels(
    "SELECT_V2", over("broadcasts", shapes=[((3, 1), BLOCK, ()), ((5,), FIVE, (3, 1))])
)(_select)


@op_set(emits=lambda builtin: builtin.upper(), source="direct", values=RANDOM)
@grid(builtin=["select", "select_v2"], condition=[(), (1,)], declared=[(), (1, 1)])
def kernel_select_single(b: Builder, builtin, condition, declared):
    """Single values of different ranks keep the shape that the model declares."""
    x, y = b.input("x", (1, 1)), b.input("y", (1, 1))
    return b.op(builtin.upper(), b.input("condition", condition, "bool"), x, y, shape=declared)


@op_set(emits="TOPK_V2", source="direct", values=RANDOM)
@grid(count=[0, -1], kind=KINDS)
def kernel_topk_v2_none(b: Builder, count, kind):
    """A k below 1 gives empty rows."""
    x, k = b.input("x", (3, 5)), b.given("k", count, kind)
    return b.op("TOPK_V2", x, k, to=["float32", "int32"])


@kernels("WHERE")
def where(k: KernelBuilder):
    x = k.data("x", BLOCK, Domain(draw=lambda rng, shape: rng.integers(0, 2, shape)))
    return k.op(x, to="int64", shape=(None, 3))


@kernels("RANGE", over("directions", None, delta=[-2]))
def range_(k: KernelBuilder, delta=3):
    bounds = {"start": -delta * 4, "limit": delta * 13 + 1, "delta": delta}
    return k.op(*(k.b.given(name, value, dtype=k.dtype) for name, value in bounds.items()))
