"""Functions of indices and segments that the converter lowers to several builtins."""

import numpy as np
import tensorflow as tf

from opgrid import Domain, Tensors, grid, op_set
from opgrid.ops.common import FAR, INDEX_TYPES, KINDS, SUMMANDS, OpSet, below

PERMUTATION = Domain(draw=lambda rng, shape: rng.random(shape).argsort())


def segment_average(name: str) -> OpSet:
    @op_set(name=name, emits="UNSORTED_SEGMENT_SUM")
    @grid("shapes", shape=[(67,), (9, 17), (5, 3, 4)], segments=[1, 7], ids_kind=KINDS)
    @grid("dynamic shapes", shape=[(None, 17)], segments=[4])
    @grid("index ranks", shape=[(5, 3, 4)], segments=[4], ids_rank=[2, 3])
    def build(t: Tensors, shape, segments, ids_kind="runtime", ids_rank=1):
        x = t.input("x", shape, domain=SUMMANDS)
        ids = t.operand("ids", shape[:ids_rank], ids_kind, "int32", below(segments))
        return getattr(tf.math, name)(x, ids, segments)

    return build


averages = [segment_average("unsorted_segment_mean"), segment_average("unsorted_segment_sqrt_n")]


@op_set(emits="SCATTER_ND")
@grid(size=[67, None], classes=[2, 9], weighted=[False, True], dtype=["float32", *INDEX_TYPES])
def confusion_matrix(t: Tensors, size, classes, weighted, dtype):
    labels, predictions = (
        t.input(name, (size,), "int32", below(classes)) for name in ("labels", "predictions")
    )
    w = t.input("w", (size,), dtype, SUMMANDS) if weighted else None
    return tf.math.confusion_matrix(labels, predictions, classes, w, dtype)


@op_set(emits="SCATTER_ND", values="random")
@grid(size=[2, 17, 67, 300], dtype=INDEX_TYPES)
def invert_permutation(t: Tensors, size, dtype):
    return tf.math.invert_permutation(t.input("x", (size,), dtype, PERMUTATION))


@op_set(emits=["WHERE", "SCATTER_ND"], values="random")
@grid(shape=[(1, 17), (4, 33)], dtype=INDEX_TYPES)
@grid(shape=[(3, 17)], dtype=INDEX_TYPES, large=[True])
def collapse_repeated(t: Tensors, shape, dtype, large=False):
    top = np.iinfo(dtype).max
    labels = Domain(low=top - 2) if large else below(3)
    lengths = t.input("lengths", shape[:1], "int32", Domain(low=5, high=shape[1]))
    return tf.nn.collapse_repeated(t.input("labels", shape, dtype, labels), lengths)


POSITIVE = Domain(draw=lambda rng, shape: rng.uniform(0.25, 4, shape))
PLACES = ((0, 0), (0, 1), (0, 2), (1, 0), (2, 0), (2, 1))


# Without weights TensorFlow uses SparseSegmentMean and its like, which do not convert.
@op_set(emits=["GATHER", "SEGMENT_SUM"], values="random")
@grid(width=[1, 33], combiner=["sum", "mean", "sqrtn"], table_kind=KINDS)
@grid(width=[33], combiner=["sum", "mean"], table_kind=["runtime"], octaves=FAR)
def embedding_lookup_sparse(t: Tensors, width, combiner, table_kind):
    ids = t.input("ids", (len(PLACES),), "int32", below(5))
    w = t.input("w", (len(PLACES),), domain=POSITIVE)
    sparse = (tf.SparseTensor(PLACES, values, (3, 3)) for values in (ids, w))
    embeddings = t.operand("embeddings", (5, width), table_kind)
    return tf.nn.embedding_lookup_sparse(embeddings, *sparse, combiner)
