"""Make tensors of repeated values, ranges, diagonals and bands."""

import tensorflow as tf

from opgrid import Domain, Tensors, grid, op_set
from opgrid.ops.common import INDEX_TYPES, KINDS
from opgrid.ops.modes import KERNEL_MODES
from .shared import CORE, NUMBERS, WITHOUT_16X8

FILLED = [*NUMBERS, "float16", "complex64", "uint32", "bool", "string"]


@op_set(emits="FILL", modes=KERNEL_MODES)
@grid("shapes", dims=[(), (67,), (2, 3, 1, 2, 1, 5)], index_dtype=INDEX_TYPES, dtype=FILLED)
@grid("empty", dims=[(3, 0)], dtype=FILLED)
@grid("constant shape", dims=[(3, 17)], kind=["constant"], dtype=FILLED)
@grid("constant value", dims=[(3, 17)], value=["constant"], dtype=CORE, modes="float")
def fill(t: Tensors, dims, kind="runtime", value="runtime", index_dtype="int32", dtype="float32"):
    return tf.fill(t.given("dims", dims, kind, index_dtype), t.operand("value", (), value, dtype))


@op_set(emits="FILL", modes=("float", "fp16"), values="random")
@grid(dims=[(17,), (3, 2, 11)], index_dtype=INDEX_TYPES, dtype=["float16", "float32"])
def fill_16(t: Tensors, dims, index_dtype, dtype):
    """FILL with a constant value that is stored in half precision."""
    return tf.fill(t.given("dims", dims, dtype=index_dtype), t.constant("value", (), dtype))


# Start, limit and step. A float limit is exact, or clear of the last value.
SPANS = [(0, 67, 1), (-5, 12, 3), (9, -8, -2), (3, 9, 3), (2, 3, 7), (4, 4, 1)]
FRACTIONS = [(0.1, 6.75, 0.1), (1.0, -1.1, -0.3), (-2.0, 2.0, 0.25), (1e6, 1e6 + 20, 0.7)]
LARGE_SPANS = [(2**24 + 1, 2**24 + 20, 1), (0, 2**24 + 1, 2**22), (-(2**30), 2**30 - 1, 2**27 + 1)]
LONG_SPANS = [(2**53 + 1, 2**53 + 35, 2), (5, -(2**40), -(2**36) - 1)]
# Which of the three is fed at run time.
FED = ["all", "start", "limit", "delta"]


@op_set(emits="RANGE", values="random")
@grid("spans", span=SPANS, fed=["all"], dtype=CORE)
@grid("constants", span=SPANS[1:3], fed=FED, dtype=CORE)
@grid("fractions", span=FRACTIONS, fed=FED[:2], dtype=["float32"])
@grid("large values", span=LARGE_SPANS, fed=["all"], dtype=INDEX_TYPES)
@grid("int64", span=LONG_SPANS, fed=["all"], dtype=["int64"])
@grid("computed limit", span=SPANS[1:3], fed=["length"], dtype=["float32", "int32"])
def range_(t: Tensors, span, fed, dtype):
    if fed == "length":
        start = t.given("start", span[0], dtype=dtype)
        return tf.range(start, start + (span[1] - span[0]), span[2])
    named = zip(FED[1:], span, strict=True)
    kinds = {name: "runtime" if fed in ("all", name) else "constant" for name in FED}
    return tf.range(*(t.given(name, value, kinds[name], dtype) for name, value in named))


@op_set(emits="MATRIX_DIAG", modes=WITHOUT_16X8)
@grid("shapes", shape=[(9,), (2, 7), (2, 3, 4), (2, 1, 3, 2, 3), (5, 1)], dtype=NUMBERS)
@grid("odd shapes", shape=[(None, 3), (2, None), (0, 3)])
@grid("ranges", shape=[(2, 7)], calibration=["one_sided"])
def matrix_diag(t: Tensors, shape, dtype="float32"):
    return tf.linalg.diag(t.input("x", shape, dtype))


@op_set(emits="MATRIX_SET_DIAG", modes=WITHOUT_16X8)
@grid(shape=[(8, 8), (4, 17), (2, 7, 5), (2, 3, 2, 5), (2, 1, 2, 4, 3)], dtype=NUMBERS)
@grid(shape=[(None, 3, 4), (0, 4, 3), (5, 1)])
def matrix_set_diag(t: Tensors, shape, dtype="float32"):
    diagonal = (*shape[:-2], min(shape[-2:]))
    return tf.linalg.set_diag(t.input("x", shape, dtype), t.input("diagonal", diagonal, dtype))


@op_set(emits=lambda columns: "MATRIX_SET_DIAG" if columns else "MATRIX_DIAG", values="random")
@grid(rows=[7], columns=[None, 9], batch=[(), (2,), (2, 1)], dtype=[*CORE, "int8", "uint8"])
@grid(rows=[1, 9], columns=[4], batch=[()], dtype=["float32"])
def eye(t: Tensors, rows, columns, batch, dtype):
    columns = columns and t.given("columns", columns)
    return tf.eye(t.given("rows", rows), columns, batch or None, dtype)


BAND = Domain(typical=(1, 9))  # never zero, so that the band's edge always shows
BANDED = [*CORE, "int8", "int16", "bool"]


@op_set(emits="SELECT_V2")
@grid("dtypes", shape=[(4, 17), (2, 7, 5)], band=[(1, 2)], kind=KINDS, dtype=BANDED)
@grid("bands", shape=[(6, 5)], band=[(0, -1), (-1, 0), (0, 0)], kind=KINDS, index_dtype=INDEX_TYPES)
@grid("odd shapes", shape=[(None, 3, 4), (None, 5), (2, 1, 2, 3, 4)], band=[(1, 0)], kind=KINDS)
@grid("modes", shape=[(4, 17)], band=[(1, 2)], kind=["constant"], modes=KERNEL_MODES)
def matrix_band_part(t: Tensors, shape, band, kind, index_dtype="int32", dtype="float32"):
    x = t.input("x", shape, dtype, BAND)
    lower = t.given("lower", band[0], kind, index_dtype)
    return tf.linalg.band_part(x, lower, t.given("upper", band[1], kind, index_dtype))
