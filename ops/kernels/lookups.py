"""Text and lookup builtins that the converter cannot emit."""

from opgrid import Builder, Domain, grid, op_set
from opgrid.ops.common import BOTH, below
from opgrid.ops.modes import RANDOM


@op_set(emits="HASHTABLE_LOOKUP", source="direct")
@grid(row=[(), (17,), (2, 3)], lookups=[1, 9], dtype=["float32", "int32", "int64", "uint8"])
@grid(row=[()], lookups=[9], dtype=["string"])
def hashtable_lookup(b: Builder, row, lookups, dtype):
    """Rows looked up by key. A key that is absent gives zeros."""
    near_the_keys = Domain(draw=lambda rng, shape: rng.choice([-7, -1, 0, 3, 4, 2**24 + 1], shape))
    wanted = b.input("wanted", (lookups,), "int32", near_the_keys)
    keys = b.given("keys", [-7, 0, 3, 2**24, 2**24 + 1], "constant")
    values = b.input("values", (5, *row), dtype)
    found, hits = b.op("HASHTABLE_LOOKUP", wanted, keys, values, to=[dtype, "uint8"])
    return {"found": found, "hits": hits}


@op_set(emits="EMBEDDING_LOOKUP_SPARSE", source="direct", values=RANDOM)
@grid(
    row=[(3,), (17,), (2, 5)],
    bags=[(1, 2), (5, 1, 3), (2, 0, 1)],
    combiner=["sum", "mean", "sqrtn"],
)
def embedding_lookup_sparse_builtin(b: Builder, row, bags, combiner):
    places = [(bag, i) for bag, size in enumerate(bags) for i in range(size)]
    ids = b.input("ids", (len(places),), "int32", below(6))
    sparse = [b.given("places", places), b.given("dense_shape", (len(bags), max(bags)))]
    weights = b.input("weights", (len(places),), domain=Domain(typical=(0.5, 2)))
    table = b.input("table", (6, *row))
    return b.op("EMBEDDING_LOOKUP_SPARSE", ids, *sparse, weights, table, combiner=combiner)


@op_set(emits="LSH_PROJECTION", source="direct", values=RANDOM)
@grid(hashes=[(1, 3), (5, 7)], items=[(3,), (9, 2)], dense=BOTH, weighted=BOTH)
def lsh_projection(b: Builder, hashes, items, dense, weighted):
    """Locality-sensitive hashing: each bit is the sign of a sum of seeded fingerprints."""
    operands = [b.constant("seeds", hashes), b.input("x", items, "int32")]
    operands += [b.input("weights", items[:1])] if weighted else []
    return b.op("LSH_PROJECTION", *operands, to="int32", type="DENSE" if dense else "SPARSE")


@op_set(emits="SKIP_GRAM", source="direct", values=RANDOM)
@grid(size=[1, 2, 3], skip=[0, 2], shorter_too=BOTH)
def skip_gram(b: Builder, size, skip, shorter_too):
    sentence = b.given("sentence", ["the  quick\tbrown fox jumps "], dtype="string")
    options = {"ngram_size": size, "max_skip_size": skip, "include_all_ngrams": shorter_too}
    return b.op("SKIP_GRAM", sentence, **options)
