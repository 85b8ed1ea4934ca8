"""Read and write elements by index."""

import math

import numpy as np
import tensorflow as tf

from opgrid import Domain, Tensors, grid, op_set
from opgrid.ops.common import INDEX_TYPES, KINDS, RUNTIME, below
from opgrid.ops.modes import FINITE, KERNEL_MODES, WEIGHTLESS
from .shared import ASSORTED, BYTES, CORE, NUMBERS, RANKS, WRAPPED

GATHERED = [*NUMBERS, "bool"]
# Up to eight updates may hit one element, each with a copy of its old value.
UPDATES = Domain(terms=16)
# The shapes of a tensor and of its indices.
GATHERS = [((67,), (9, 1)), ((5, 17), (4, 1)), ((5, 7), (67, 2)), ((3, 4, 5), (2, 3, 2))]
GATHERS += [((3, 4, 5), (3,)), ((2, 3, 2, 3, 4), (2, 1, 2, 3))]
ODD_GATHERS = [((4, 5), (None, 1)), ((4, 5), (0, 2)), ((4, None), (3, 1)), (RANKS[6], (4, 6))]
STORED = ["x", "index"]
ODD_TABLES = [(None, 3, 5), (0, 3, 5), RANKS[6]]
LARGE = (300, 4)  # needs indices past 8 bits, and is large enough to be quantized
FLOAT_IO = ("float", "fp16", "dynamic")


def coordinates(sizes, repeats: bool = True) -> Domain:
    """Indices whose last axis runs over axes of these sizes."""

    def draw(rng, shape):
        flat = rng.choice(math.prod(sizes), shape[:-1] or 1, replace=repeats)
        return np.stack(np.unravel_index(flat, sizes), -1).reshape(shape)

    return Domain(draw=draw)


def has_rows(shape, axis):
    return shape[axis]


@op_set(emits="GATHER", modes=KERNEL_MODES)
@grid("axes", axis=[0, 1, -1], indices=[(), (5,), (2, 3), (0,)], index_dtype=INDEX_TYPES)
@grid("modes", axis=[1, 2], indices=[(3, 2)], batch_dims=[1], modes=WEIGHTLESS)
@grid("dtypes", axis=[0], indices=[(5,), (None,)], dtype=ASSORTED)
@grid("ranks", shape=[*RANKS[:2], *RANKS[3:6]], axis=[0, -1], indices=[(2, 2)], dtype=GATHERED)
@grid(
    "index types",
    shape=[(5, 33)],
    axis=[0, 1],
    indices=[(3,)],
    index_dtype=["int16", "int64"],
    dtype=GATHERED,
)
@grid(
    "batch dims",
    axis=[2],
    indices=[(3,), (3, 4), (3, 4, 7)],
    batch_dims=[1, 2, -1],
    dtype=CORE,
    where=lambda indices, batch_dims: len(indices) >= max(batch_dims, 1 - batch_dims),
)
@grid("constants", shape=[(7, 17)], axis=[0, 1], indices=[(4,)], stored=STORED, dtype=GATHERED)
@grid("odd shapes", shape=ODD_TABLES, axis=[-1, -3], indices=[(3,)], where=has_rows)
@grid("large table", shape=[LARGE], axis=[0], indices=[(17,)], stored=["x"], modes=FLOAT_IO)
@grid("strings", shape=[(67,)], axis=[0], indices=[(5,), (2, 3)], dtype=["string"])
def gather(
    t: Tensors,
    axis,
    indices,
    shape=(3, 4, 5),
    batch_dims=0,
    stored="none",
    index_dtype="int32",
    dtype="float32",
):
    kinds = {"x": "runtime", "index": "runtime", stored: "constant"}
    x = t.operand("x", shape, kinds["x"], dtype)
    anywhere = Domain(low=0, high=shape[axis] - 1, typical=(0, shape[axis]))
    index = t.operand("index", indices, kinds["index"], index_dtype, anywhere)
    return tf.gather(x, index, axis=axis, batch_dims=batch_dims)


@op_set(emits="GATHER_ND", modes=KERNEL_MODES)
@grid("shapes", shapes=GATHERS, index_dtype=INDEX_TYPES, dtype=[*GATHERED, "string"])
@grid("constants", shapes=[((4, 3, 7), (5, 2))], kind=["constant"], dtype=[*GATHERED, "string"])
@grid("index types", shapes=[((4, 3, 7), (5, 2))], index_dtype=["int16"], dtype=CORE)
@grid("odd shapes", shapes=ODD_GATHERS)
@grid("converted io", shapes=[((5, 17), (4, 1))], modes=WRAPPED)
def gather_nd(t: Tensors, shapes, kind="runtime", index_dtype="int32", dtype="float32"):
    shape, indices = shapes
    x = t.input("x", shape, dtype)
    domain = coordinates(shape[: indices[-1]])
    return tf.gather_nd(x, t.operand("index", indices, kind, index_dtype, domain))


@op_set(emits="EQUAL", values="random")
@grid(shape=[(17,), (5, 3), (4, 2, 3)], axis=[0, -1], dtype=["int32", "float32"])
def gather_with_constant(t: Tensors, shape, axis, dtype):
    """A gather of constants, which the converter must fold."""
    base = 2**30 if dtype == "int32" else 2**23  # a narrower type cannot tell the two values apart
    bits = Domain(draw=lambda rng, shape: base + rng.integers(2, size=shape))
    index = t.constant("index", (3, 5), "int32", below(shape[axis]))
    folded = tf.gather(t.constant("table", shape, dtype, bits), index, axis=axis)
    return tf.equal(t.input("x", folded.shape, dtype, bits), folded)


TABLE_MODES = (*FLOAT_IO, "int8_io", "16x8")
TABLES = [(10, 17), (5, 3, 4)]


@op_set(emits=lambda form: "GATHER" if form == "lookup" else "EMBEDDING_LOOKUP")
@grid("lookup", table=TABLES, ids=[(4,), (2, 3)], form=["lookup"], index_dtype=INDEX_TYPES)
@grid("one hot", table=[(10, 17), (3, 67), (5, 1)], ids=[(4,), (2, 3), (None,)], form=["one_hot"])
@grid("modes", table=[(67, 17)], ids=[(5,)], form=["lookup", "one_hot"], modes=TABLE_MODES)
@grid("runtime", table=[(10, 17)], ids=[(4,)], form=["one_hot"], kind=RUNTIME, modes=KERNEL_MODES)
def embedding_lookup(t: Tensors, table, ids, form, kind="constant", index_dtype="int32"):
    # Finite, because the product would spread a NaN that the lookup skips.
    rows = t.operand("table", table, kind, domain=Domain(finite=True))
    index = t.input("ids", ids, index_dtype, below(table[0]))
    if form == "lookup":
        return tf.nn.embedding_lookup(rows, index)
    return tf.matmul(tf.one_hot(index, table[0]), rows)


# The shapes of the output and of the indices.
SCATTERS = [
    ((67,), (33, 1)),
    ((5, 17), (3, 1)),
    ((4, 7), (2, 4, 2)),
    ((3, 4, 5), (5, 2)),
    ((2, 3, 2, 3, 2), (4, 3)),
]
WITH_BOOL = [*BYTES, "bool"]
DENSE = [(67,), (4, 17), (3, 4, 5), (2, 3, 4, 3)]
ODD_SHAPES = [(), (None, 3), (0, 3), RANKS[5]]
LOW_RANKS = ["scalar", "vector"]
REPEATED = [((3, 17), (7, 1)), ((2, 3), (2, 4, 2))]


def scattered(t: Tensors, shapes, repeats: bool, dtype: str, kind: str, domain: Domain):
    shape, indices = shapes
    depth = indices[-1]
    index = t.operand("index", indices, kind, "int32", coordinates(shape[:depth], repeats))
    return index, t.input("updates", (*indices[:-1], *shape[depth:]), dtype, domain)


@op_set(emits="SCATTER_ND")
@grid("shapes", shapes=SCATTERS, kind=KINDS, dtype=WITH_BOOL)
@grid("repeats", shapes=REPEATED, repeats=[True], dtype=WITH_BOOL)
@grid("odd shapes", shapes=[((5, 3), (None, 1)), ((5, 3), (0, 2))], dtype=CORE)
@grid("modes", shapes=SCATTERS[1:2], modes=KERNEL_MODES)
def scatter_nd(t: Tensors, shapes, kind="constant", repeats=False, dtype="float32"):
    operands = scattered(t, shapes, repeats, dtype, "runtime", UPDATES if repeats else Domain())
    return tf.scatter_nd(*operands, t.given("shape", shapes[0], kind))


@op_set(emits="SCATTER_ND")
@grid(shapes=SCATTERS, kind=KINDS, dtype=[*CORE, "bool"])
def tensor_scatter_update(t: Tensors, shapes, kind, dtype):
    x = t.input("x", shapes[0], dtype)
    return tf.tensor_scatter_nd_update(x, *scattered(t, shapes, False, dtype, kind, Domain()))


@op_set(emits="SCATTER_ND")
@grid(shapes=SCATTERS, kind=KINDS, dtype=CORE)
# Finite: the lowering clamps an infinity to the largest float, and a sum of those overflows.
@grid(shapes=REPEATED[:1], kind=RUNTIME, repeats=[True], dtype=CORE, values=FINITE)
def tensor_scatter_add(t: Tensors, shapes, kind, dtype, repeats=False):
    index, updates = scattered(t, shapes, repeats, dtype, kind, UPDATES)
    return tf.tensor_scatter_nd_add(t.input("x", shapes[0], dtype, UPDATES), index, updates)


@op_set(emits="SPARSE_TO_DENSE")
@grid("shapes", shape=DENSE, value=["each", "one"], index_dtype=INDEX_TYPES, dtype=BYTES)
@grid("index ranks", shape=[(17,)], indices=LOW_RANKS, value=["one"], kind=KINDS, dtype=BYTES)
@grid("counts", shape=[(3, 5)], count=[1, 15, None, 0], value=["each"], kind=KINDS)
@grid("high ranks", shape=[RANKS[4]], value=["each"])
@grid("modes", shape=[(4, 17)], value=["each"], modes=KERNEL_MODES)
def sparse_to_dense(
    t: Tensors,
    shape,
    value,
    indices="matrix",
    count=11,
    kind="constant",
    index_dtype="int32",
    dtype="float32",
):
    index_shape = {"scalar": (), "vector": (count,), "matrix": (count, len(shape))}[indices]

    def in_order(rng, drawn):
        flat = np.sort(rng.choice(math.prod(shape), drawn[0] if drawn else 1, replace=False))
        return np.stack(np.unravel_index(flat, shape), -1).reshape(drawn)

    return tf.raw_ops.SparseToDense(
        sparse_indices=t.input("index", index_shape, index_dtype, Domain(draw=in_order)),
        output_shape=t.given("shape", shape, kind, index_dtype),
        sparse_values=t.input("values", (count,) if value == "each" else (), dtype),
        default_value=t.input("default", (), dtype),
    )


@op_set(emits="ONE_HOT")
@grid(
    "axes",
    shape=[(17,), (3, 5), (2, 3, 4)],
    axis=[0, 1, -1],
    index_dtype=INDEX_TYPES,
    dtype=WITH_BOOL,
    where=lambda shape, axis: len(shape) > 1 or axis < 1,
)
@grid("odd shapes", shape=ODD_SHAPES, axis=[0, -1], depth=[1, 3], kind=KINDS, on_off=[False])
@grid("defaults", shape=[(4,)], axis=[-1], depth=[33], kind=KINDS, on_off=[False], dtype=BYTES)
@grid("modes", shape=[(3, 5)], axis=[1], modes=KERNEL_MODES)
def one_hot(
    t: Tensors,
    shape,
    axis,
    depth=4,
    kind="constant",
    on_off=True,
    index_dtype="int32",
    dtype="float32",
):
    # An index out of range turns nothing on, even if its low bits are in range.
    domain = Domain(typical=(-1, depth) if shape else (0, depth - 1), edges=range(depth))
    index = t.input("index", shape, index_dtype, domain)
    levels = [t.input(name, (), dtype) if on_off else None for name in ("on", "off")]
    return tf.one_hot(index, t.given("depth", depth, kind), *levels, axis, dtype)
