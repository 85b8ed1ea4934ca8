"""Hash tables, embeddings and text."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from opgrid.flatmodel.arrays import Array, is_inexact, strings
from opgrid.semantics.arithmetic import predicates
from opgrid.semantics.arithmetic.activations import RECIPROCAL_ULPS
from opgrid.semantics.arithmetic.farmhash import fingerprint64
from opgrid.semantics.arithmetic.interval import (
    DOUBLE,
    Interval,
    Misfit,
    chosen,
    corners,
    moved,
    quotient,
)
from opgrid.semantics.records import additions, roles
from opgrid.semantics.records.builtin import (
    BOOL,
    COMPLEX,
    FLOAT,
    INT64,
    NUMBER,
    QINT2,
    QINT4,
    QUANTIZED,
    STRING,
    Node,
    builtin,
    types,
)
from opgrid.semantics.records.fitting import in_shape
from opgrid.semantics.records.roles import Indices
from opgrid.semantics.records.weighted_sums import as_signed
from .indexing import looked_up
from .shapes import sizes

_KEYS = INT64 | STRING
_INT4_OR_BY_ROW = additions.operand(1, QINT4, "qint4") | additions.by_channel(
    1, "a scale for each row"
)


@builtin("HASHTABLE", types=types("resource"), typed_by=None)
def hashtable(op: Node) -> Interval:
    """The table with this `tableId`, which all subgraphs share."""
    return op.exact(strings([f"table {op.option('tableId')}"], ()))


@builtin("HASHTABLE_IMPORT", types=_KEYS, typed_by=1, moves=True, operands=[roles.STATE])
def hashtable_import(op: Node, table: Interval, keys: Interval, values: Interval) -> list[Interval]:
    """Fills a table. Only the first import counts, and in it the first of equal keys."""
    pairs = zip(keys.certain("a key").flat, values.certain("a value").flat, strict=True)
    op.machine.resources.setdefault(table.ideal.item(), dict(reversed(list(pairs))))
    return []


@builtin("HASHTABLE_FIND", types=_KEYS, typed_by=1, moves=True, operands=[roles.STATE])
def hashtable_find(op: Node, table: Interval, keys: Interval, default: Interval) -> Interval:
    """The value of each key, or the default."""
    entries, absent = op.machine.resources.get(table.ideal.item(), {}), default.certain().flat[0]
    found = [entries.get(key, absent) for key in keys.certain("a key").flat]
    return op.exact(np.array(found, default.ideal.dtype).reshape(keys.shape))


@builtin("HASHTABLE_SIZE", types=types("resource"), operands=[roles.STATE])
def hashtable_size(op: Node, table: Interval) -> Interval:
    """The number of keys, in the shape [1]."""
    return op.exact(np.array([len(op.machine.resources.get(table.ideal.item(), {}))]))


@builtin("HASHTABLE_LOOKUP", types=NUMBER | STRING, typed_by=2, moves=True)
def hashtable_lookup(op: Node, wanted: Interval, keys: Interval, rows: Interval) -> list[Interval]:
    """The row of each wanted key, and whether it is there. An absent key gives zeros.

    The keys must ascend, since a kernel may search them by halves.
    """
    if len(wanted.shape) != 1 or keys.shape != rows.shape[:1] or not keys.shape:
        raise Misfit("it needs two lists of keys, and a row for each key of the second")
    if any(later <= earlier for earlier, later in pairwise(sizes(keys))):
        raise Misfit("its keys do not ascend")
    places = {key: place for place, key in enumerate(sizes(keys))}
    found = np.array([places.get(key, -1) for key in sizes(wanted)], int)
    blank = np.full(
        (1, *rows.shape[1:]), b"" if rows.ideal.dtype.kind == "O" else 0, rows.ideal.dtype
    )
    picked = moved(lambda *v: np.concatenate(v)[found], rows, op.exact(blank))
    return [picked, op.exact(found >= 0)]


@builtin(
    "EMBEDDING_LOOKUP",
    types=NUMBER | QINT4 | QINT2 | BOOL | COMPLEX,
    versions={
        2: additions.UNKNOWN,
        3: additions.hybrid(),
        4: _INT4_OR_BY_ROW,
        5: QINT2,
        6: additions.by_blocks(1),
    },
    typed_by=1,
    moves=True,
    operands=[roles.index(lambda op: Indices(in_shape(op, 1)[0])), roles.DATA],
)
def embedding_lookup(op: Node, ids: Interval, rows: Interval) -> Interval:
    """The rows with these numbers. Dequantizing a row to float rounds once.

    A uint8 table that is looked up as floats holds int8 values.
    """
    if is_inexact(op.output.dtype):
        rows = as_signed(rows, op.input(1))
    picked = looked_up(lambda index: rows[index], ids, rows.shape[0])
    return picked.rounded() if op.input(1).lattice and not op.output.lattice else picked


@builtin(
    "EMBEDDING_LOOKUP_SPARSE",
    types=FLOAT,
    typed_by=4,
    operands=[roles.index(), roles.index(), roles.shape(), roles.WEIGHTS, roles.DATA],
)
def embedding_lookup_sparse(
    op: Node,
    ids: Interval,
    places: Interval,
    dense_shape: Interval,
    weights: Interval,
    rows: Interval,
) -> Interval:
    """The weighted sum of each bag's rows. A bag is a place but for its last index.

    MEAN divides by the sum of the weights, and SQRTN by the root of the sum of their squares. An
    empty bag gives zeros.

    Budget: that of sums in any order, and 3 ULP each for a division and a root.
    """
    bags = sizes(dense_shape)[:-1]
    bag = np.ravel_multi_index(tuple(places.certain()[:, :-1].T), bags)
    counts = np.bincount(bag, minlength=math.prod(bags))[:, None]

    def total(values: Array) -> Array:
        result = np.zeros((len(counts), values.shape[1]))
        np.add.at(result, bag, values)
        return result

    def summed(terms: Interval) -> Interval:
        error = counts * op.precision.eps / 2 * total(terms.magnitude)
        return terms.increasing(total).widened(absolute=error)

    picked = looked_up(lambda index: rows.reshape(rows.shape[0], -1)[index], ids, rows.shape[0])
    weight = weights[:, None]
    result = summed(picked * weight)
    if (combiner := op.option("combiner")) != schema.CombinerType.SUM:
        mean = combiner == schema.CombinerType.MEAN
        divisor = summed(weight) if mean else summed(weight * weight).increasing(np.sqrt, start=0)
        divisor = chosen(op.exact(counts > 0), divisor, op.exact(1.0))
        result = quotient(result, divisor).widened(RECIPROCAL_ULPS * (1 if mean else 2))
    return result.reshape(*bags, *rows.shape[1:])


@builtin("SKIP_GRAM", types=STRING)
def skip_gram(op: Node, sentence: Interval) -> Interval:
    """Each choice of `ngramSize` words with at most `maxSkipSize` words between neighbours.

    `includeAllNgrams` adds the shorter ones, each after those that it starts. A sentence of fewer
    words than `ngramSize` gives none.
    """
    words, size = sentence.ideal.flat[0].split(), op.option("ngramSize")

    def grams(chosen: tuple[int, ...]) -> Iterator[bytes]:
        reach = chosen[-1] + op.option("maxSkipSize") + 2 if chosen else len(words)
        if len(chosen) < size:
            for word in range(chosen[-1] + 1 if chosen else 0, min(reach, len(words))):
                yield from grams((*chosen, word))
        if chosen and (len(chosen) == size or op.option("includeAllNgrams")):
            yield b" ".join(words[word] for word in chosen)

    found = list(grams(())) if len(words) >= size else []
    return op.exact(strings(found, [len(found)]))


@builtin("LSH_PROJECTION", types=NUMBER - QUANTIZED, typed_by=1, moves=True)
def lsh_projection(
    op: Node, seeds: Interval, x: Interval, weights: Interval | None = None
) -> Interval:
    """A bit for each seed: whether the weighted sum of its fingerprints with the rows is positive.

    DENSE gives the bits. SPARSE gives each row of bits as a number, with the row's own number above
    them.

    Budget: the sum may be taken in float32.
    """
    items = [row.tobytes() for row in x.certain("a hashed value").astype(op.input(1).dtype)]
    if (seeds.radius > 2 * op.precision.tiny).any():  # less is only the flushing of a subnormal
        seeds.certain("a hash's seed")
    keys = [seed.tobytes() for seed in seeds.ideal.astype(np.float32).flat]  # bits, not amounts
    prints = np.array([[fingerprint64(key + item) for item in items] for key in keys], np.float64)
    terms = corners(np.multiply, op.exact(prints), weights or op.exact(1.0))
    error = len(items) * op.precision.eps * terms.magnitude.sum(axis=1)
    scores = terms.increasing(lambda v: v.sum(axis=1)).computed_in(DOUBLE).widened(absolute=error)
    bits = predicates.less(op.exact(0.0), scores)
    if op.option("type") == schema.LSHProjectionType.DENSE:
        return bits
    count, width = seeds.shape
    powers, offsets = 2 ** np.arange(width)[::-1], np.arange(count) << width
    return bits.increasing(lambda v: v.reshape(count, width) @ powers + offsets)
