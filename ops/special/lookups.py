"""Text and lookup builtins that the converter cannot emit, with equivalent graphs."""

import math
from itertools import combinations
from typing import Any

import numpy as np
import tensorflow as tf

from opgrid import Domain, Tensors, grid, op_set
from opgrid.generators.direct.operator import write_as
from opgrid.ops.common import below


@op_set(emits="HASHTABLE_LOOKUP")
@grid(row=[(), (17,), (2, 3)], lookups=[1, 9], dtype=["float32", "int32", "int64", "uint8"])
@grid(row=[()], lookups=[9], dtype=["string"])
def hashtable_lookup(t: Tensors, row, lookups, dtype):
    """Rows looked up by key. A key that is absent gives zeros."""
    near_the_keys = Domain(draw=lambda rng, shape: rng.choice([-7, -1, 0, 3, 4, 2**24 + 1], shape))
    wanted = t.input("wanted", (lookups,), "int32", near_the_keys)
    keys = t.given("keys", [-7, 0, 3, 2**24, 2**24 + 1], "constant")
    values = t.input("values", (5, *row), dtype)
    write_as(t, "HASHTABLE_LOOKUP", [wanted, keys, values])
    matches = tf.equal(wanted[:, None], keys)
    hits = tf.reduce_any(matches, 1)
    rows = tf.concat([values, tf.zeros_like(values[:1])], 0)
    found = tf.gather(rows, tf.where(hits, tf.argmax(matches, 1), 5))
    return {"found": found, "hits": tf.cast(hits, tf.uint8)}


COMBINERS = ["sum", "mean", "sqrtn"]


@op_set(emits="EMBEDDING_LOOKUP_SPARSE", values="random")
@grid(row=[(3,), (17,), (2, 5)], bags=[(1, 2), (5, 1, 3), (2, 0, 1)], combiner=COMBINERS)
def embedding_lookup_sparse_builtin(t: Tensors, row, bags, combiner):
    places = [(bag, i) for bag, size in enumerate(bags) for i in range(size)]
    ids = t.input("ids", (len(places),), "int32", below(6))
    weights = t.input("weights", (len(places),), domain=Domain(typical=(0.5, 2)))
    table = t.input("table", (6, *row))
    sparse = [t.given("places", places), t.given("dense_shape", (len(bags), max(bags)))]
    options = {"combiner": COMBINERS.index(combiner)}
    operands = [ids, *sparse, weights, table]
    write_as(t, "EMBEDDING_LOOKUP_SPARSE", operands, "EmbeddingLookupSparseOptions", **options)

    def per_bag(values: Any) -> Any:
        return tf.math.unsorted_segment_sum(values, [bag for bag, _ in places], len(bags))

    w = tf.reshape(weights, [-1] + [1] * len(row))
    divisor = {"sum": 1.0, "mean": per_bag(w), "sqrtn": tf.sqrt(per_bag(w * w))}[combiner]
    return tf.math.divide_no_nan(per_bag(w * tf.gather(table, ids)), divisor)


@op_set(emits="LSH_PROJECTION", values="random", float64=False)
@grid(hashes=[(1, 3), (5, 7)], items=[(3,), (9, 2)], dense=[False, True], weighted=[False, True])
def lsh_projection(t: Tensors, hashes, items, dense, weighted):
    """Locality-sensitive hashing: each bit is the sign of a sum of seeded fingerprints."""
    seeds, x = t.constant("seeds", hashes), t.input("x", items, "int32")
    weights = t.input("weights", items[:1]) if weighted else None
    operands = [seeds, x, weights] if weighted else [seeds, x]
    write_as(t, "LSH_PROJECTION", operands, "LSHProjectionOptions", type=2 if dense else 1)
    count, rows = math.prod(hashes), tf.reshape(x, (items[0], -1))
    prefixes = tf.repeat(tf.reshape(tf.bitcast(seeds, tf.int32), (-1, 1)), items[0], 0)
    prints = tf.bitcast(
        tf.fingerprint(tf.concat([prefixes, tf.tile(rows, (count, 1))], 1)), tf.int64
    )
    scores = tf.cast(tf.reshape(prints, (*hashes, items[0])), tf.float64)
    scores *= tf.cast(weights, tf.float64) if weighted else 1
    bits = tf.cast(tf.reduce_sum(scores, -1) > 0, tf.int32)
    if dense:
        return tf.reshape(bits, [-1])
    numbers = tf.reduce_sum(bits * 2 ** np.arange(hashes[1])[::-1], -1)
    return numbers + np.arange(hashes[0]) * 2 ** hashes[1]


def grams(words: int, size: int, skip: int, shorter_too: bool) -> list[tuple[int, ...]]:
    """Word positions, in depth-first order, with at most `skip` words between neighbours."""
    sizes = range(1, size + 1) if shorter_too else [size]
    chosen = (gram for n in sizes for gram in combinations(range(words), n))
    near = [gram for gram in chosen if np.all(np.diff(gram) <= skip + 1)]
    return sorted(near, key=lambda gram: (*gram, words))


@op_set(emits="SKIP_GRAM", values="random")
@grid(size=[1, 2, 3], skip=[0, 2], shorter_too=[False, True])
def skip_gram(t: Tensors, size, skip, shorter_too):
    sentence = t.given("sentence", ["the  quick\tbrown fox jumps "], dtype="string")
    options = {"ngramSize": size, "maxSkipSize": skip, "includeAllNgrams": shorter_too}
    write_as(t, "SKIP_GRAM", [sentence], "SkipGramOptions", **options)
    words = tf.strings.split(sentence[0])
    chosen = (tf.gather(words, gram) for gram in grams(5, size, skip, shorter_too))
    return tf.stack([tf.strings.reduce_join(gram, separator=" ") for gram in chosen])
