"""Operators that combine the rows that share a segment id."""

import numpy as np
import tensorflow as tf

from opgrid import Domain, Tensors, grid, op_set
from opgrid.ops.axes import HIGH_RANKS
from opgrid.ops.common import KINDS, Function, OpSet

DTYPES = ["float32", "int32"]
ROWS = [(), (17,), (2, 33)]

SORTED = {
    "one": [0, 0, 0, 0, 0],
    "each": [0, 1, 2, 3],
    "uneven": [0, 0, 0, 1, 2, 2],
    "long": [0] * 33 + [1] * 34,
    "gap": [0, 0, 3],
    "late": [2, 2, 3],
}
MORE_ROWS = [(67,), (None,), (0,), (2, 1, 3), *HIGH_RANKS[:2]]


@op_set(emits="SEGMENT_SUM")
@grid("segments", ids=["one", "each", "uneven"], row=ROWS, kind=KINDS, dtype=DTYPES)
@grid("odd shapes", ids=["uneven"], row=MORE_ROWS, dtype=DTYPES)
@grid("long sums", ids=["long"], row=[(), (5,)], dtype=DTYPES)
@grid("empty segments", ids=["gap", "late"], kind=KINDS, values="random")
@grid("index types", ids=["uneven"], id_type=["int64"], kind=KINDS)
@grid("int8", ids=["uneven"], modes=["int8_io"])
def segment_sum(t: Tensors, ids, row=(17,), kind="constant", dtype="float32", id_type="int32"):
    ids = SORTED[ids]
    x = t.input("x", (len(ids), *row), dtype, Domain(terms=len(ids)))
    return tf.math.segment_sum(x, t.given("ids", ids, kind, id_type))


# Ids, and the number of segments.
UNSORTED = {
    "shuffled": ([2, 0, 1, 0, 2, 2], 3),
    "gaps": ([3, 1, 3, 1], 6),
    "dropped": ([1, -1, 0, 1, -3], 2),
    "matrix": ([[0, 2, 1], [2, 2, 0]], 3),
    "one": ([0, 0, 0], 1),
    "scalar": (1, 2),
    "many": ([index * 7 % 33 for index in range(67)], 33),
}
ODD_ROWS = [(67,), (None,), (0,), *HIGH_RANKS[:2]]


def unsorted(name: str, function: Function, domain: Domain, float64: bool = True) -> OpSet:
    @op_set(name=name, emits=name.upper(), float64=float64)
    @grid("segments", ids=["shuffled", "gaps", "dropped", "matrix"], row=ROWS, dtype=DTYPES)
    @grid("runtime operands", ids=list(UNSORTED), row=[(3,)], kind=KINDS, count_kind=KINDS)
    @grid("odd shapes", ids=["shuffled"], row=ODD_ROWS, kind=["runtime"], dtype=DTYPES)
    @grid("index types", ids=["shuffled"], id_type=["int64"], kind=KINDS)
    @grid("two nodes", ids=["shuffled"], twice=[True], dtype=DTYPES)
    @grid("int8", ids=["shuffled"], modes=["int8_io"])
    def build(
        t: Tensors,
        ids,
        row=(17,),
        kind="constant",
        count_kind="constant",
        dtype="float32",
        id_type="int32",
        twice=False,
    ):
        ids, count = UNSORTED[ids]
        x = t.input("x", (*np.shape(ids), *row), dtype, domain)
        segments = t.given("ids", ids, kind, id_type)
        y = function(x, segments, t.given("count", count, count_kind))
        # Two nodes with different output sizes must not share state.
        return (y, function(x, segments, count + 2)) if twice else y

    return build


unsorted_segments = [
    unsorted("unsorted_segment_sum", tf.math.unsorted_segment_sum, Domain(terms=3)),
    unsorted("unsorted_segment_prod", tf.math.unsorted_segment_prod, Domain(factors=3)),
    # An empty segment gives the limit of the graph's own type.
    unsorted("unsorted_segment_max", tf.math.unsorted_segment_max, Domain(), float64=False),
    unsorted("unsorted_segment_min", tf.math.unsorted_segment_min, Domain(), float64=False),
]
