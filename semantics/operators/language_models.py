"""The custom ops that exporters of language models write, and LiteRT's wheel runs."""

import numpy as np

from opgrid.flatmodel.arrays import Array
from opgrid.semantics.arithmetic.interval import Interval, NoMeaning, moved
from opgrid.semantics.arithmetic.sums import sum_of_products
from opgrid.semantics.records import roles
from opgrid.semantics.records.builtin import FLOAT, Node, builtin
from .normalizations import shares_of


@builtin("odml.scaled_dot_product_attention", types=FLOAT)
def attention(op: Node, q: Interval, k: Interval, v: Interval, mask: Interval) -> Interval:
    """softmax(scale * q k + mask) v for each head.

    The axes are batch, position, head and feature. Neighbouring heads of `q` share one of `k` and
    `v`. Without a `scale`, it is one over the root of the number of features.

    Budget: that of two matrix products and a softmax.
    """
    options, (heads, size) = op.custom_options, q.shape[2:]
    if options.keys() - {"scale"} or options.get("scale") == 0:
        raise NoMeaning("only a positive scale is covered")
    scale = op.exact(options.get("scale", size**-0.5)).widened(2)
    q, k, v = (
        moved(lambda x: x.repeat(heads // x.shape[2], 2).transpose(0, 2, 1, 3), each)
        for each in (q, k, v)
    )
    scores = sum_of_products(np.matmul, q * scale, k.transpose(0, 1, 3, 2), size + 1, mask)
    return sum_of_products(np.matmul, shares_of(scores), v, k.shape[2] + 1).transpose(0, 2, 1, 3)


@builtin(
    "odml.update_external_kv_cache",
    types=FLOAT,
    moves=True,
    operands=[roles.DATA, roles.DATA, roles.index()],
)
def update_external_kv_cache(
    op: Node, keys: Interval, values: Interval, positions: Interval, *new: Interval
) -> list[Interval]:
    """The caches of keys and values, with new entries at these positions of axis 1."""
    places = positions.certain("a position")

    def updated(cache: Array, entries: Array) -> Array:
        cache = cache.copy()
        cache[:, places] = entries
        return cache

    return [moved(updated, *pair) for pair in zip((keys, values), new, strict=True)]


@builtin("odml.update_kv_cache", types=FLOAT, typed_by=1, moves=True, operands=[roles.index()])
def update_kv_cache(op: Node, positions: Interval, *new: Interval) -> list[Interval]:
    """A layer's own caches of keys and values, with new entries from the first position on.

    Each holds `kv_cache_max` consecutive positions along axis 1, and starts as zeros at position 0.
    Where the new entries would pass its end, it drops as many of the oldest as it must.

    Budget: none, since it only copies.
    """
    options, count = op.custom_options, new[0].shape[1]
    size, key = options.get("kv_cache_max", 0), ("kv cache", options.get("layer_index", 0))
    empty = [op.exact(np.zeros((1, size, *each.shape[2:]))) for each in new]
    oldest, caches = op.machine.resources.get(key, (0, empty))
    start = int(positions.certain("a position")[0]) - oldest
    dropped = max(start + count - size, 0)
    if not dropped <= start <= size or dropped >= size:
        raise NoMeaning("only entries that fit the cache, and lie in it or next to it, are covered")

    def updated(cache: Array, entries: Array) -> Array:
        return np.concatenate([cache[:, dropped:start], entries, cache[:, start + count :]], 1)

    caches = [moved(updated, *pair) for pair in zip(caches, new, strict=True)]
    op.machine.resources[key] = oldest + dropped, caches
    return caches


@builtin("aeq.hadamard_rotation", types=FLOAT)
def hadamard_rotation(op: Node, x: Interval) -> Interval:
    """Each run of `hadamard_size` values times Sylvester's Hadamard matrix, made orthonormal.

    Budget: that of a sum over the run.
    """
    options = op.custom_options
    matrix: Array = np.ones((1, 1))
    size = options.get("hadamard_size", 0)
    if size > min(x.ideal.size, 1 << 12) or set(options.get("random_binary_vector", ())) - {1}:
        raise NoMeaning("only runs of up to 4,096 values without random signs are covered")
    while len(matrix) < size:
        matrix = np.kron([[1, 1], [1, -1]], matrix)
    rotation = op.exact(matrix / np.sqrt(size))
    return sum_of_products(np.matmul, x.reshape(-1, size), rotation, size + 2).reshape(x.shape)
