"""The `odml.*` composites and custom ops that exporters of language models write."""

from typing import Any

import numpy as np

from opgrid import Builder, Domain, grid, op_set
from opgrid.ops.modes import RANDOM

ATTENTION = "odml.scaled_dot_product_attention"
# Batch, queries, keys, heads, heads of the keys, and the size of a head.
HEADS = [(1, 1, 9, 4, 4, 8), (1, 5, 9, 4, 1, 16), (2, 3, 7, 2, 2, 12), (1, 4, 17, 6, 2, 8)]
SMALL = Domain(typical=(-1.5, 1.5))


def _attention_operands(b: Builder, sizes):
    batch, queries, keys, heads, shared, size = sizes
    q = b.input("q", (batch, queries, heads, size), domain=SMALL)
    k, v = (b.input(name, (batch, keys, shared, size), domain=SMALL) for name in "kv")
    causal = np.triu(np.full((queries, keys), -1e9), keys - queries + 1)
    return q, k, v, b.given("mask", causal[None, None], dtype="float32")


@op_set(emits="STABLEHLO_COMPOSITE", source="direct", values=RANDOM)
@grid(sizes=HEADS, scale=[None, 0.25])
def odml_attention(b: Builder, sizes, scale):
    """Grouped attention as a composite. A runtime may run its decomposition, or its own kernel."""
    heads, shared, size = sizes[3:]

    def by_head(x, name: str, repeats: int = 1):
        if repeats > 1:
            at = b.given(f"{name}_heads", np.arange(heads) // repeats, "constant")
            x = b.op("GATHER", x, at, axis=2)
        return b.op("TRANSPOSE", x, b.given(f"{name}_order", (0, 2, 1, 3), "constant"))

    def decomposition(q, k, v, mask):
        q = b.op("MUL", q, b.given("scale", scale or size**-0.5, "constant", "float32"))
        k, v = by_head(k, "k", heads // shared), by_head(v, "v", heads // shared)
        scores = b.op("ADD", b.op("BATCH_MATMUL", by_head(q, "q"), k, adj_y=True), mask)
        return by_head(b.op("BATCH_MATMUL", b.op("SOFTMAX", scores), v), "y")

    options: dict[str, Any] = {
        "name": ATTENTION,
        "composite_attributes": {"scale": scale} if scale else {},
    }
    operands = _attention_operands(b, sizes)
    return b.op(
        "STABLEHLO_COMPOSITE", *operands, decomposition_subgraph_index=decomposition, **options
    )


@op_set(emits="STABLEHLO_COMPOSITE", source="direct", values=RANDOM)
@grid(shape=[(1, 1, 64), (1, 5, 67), (2, 3, 256)], epsilon=[1e-6, 0.01])
def odml_rms_norm(b: Builder, shape, epsilon):
    def decomposition(x, gain):
        mean = b.op("MEAN", b.op("MUL", x, x), b.given("axis", [2], "constant"), keep_dims=True)
        root = b.op("RSQRT", b.op("ADD", mean, b.given("epsilon", epsilon, "constant", "float32")))
        return b.op("MUL", b.op("MUL", x, root), gain)

    options: dict[str, Any] = {
        "name": "odml.rms_norm",
        "composite_attributes": {"epsilon": epsilon},
    }
    operands = b.input("x", shape), b.constant("gain", shape[-1:])
    return b.op(
        "STABLEHLO_COMPOSITE", *operands, decomposition_subgraph_index=decomposition, **options
    )


@op_set(emits=ATTENTION, source="direct", values=RANDOM)
@grid(sizes=HEADS, scale=[None, 0.25])
def odml_attention_custom(b: Builder, sizes, scale):
    """Without a scale, it is one over the root of the head's size."""
    return b.op(ATTENTION, *_attention_operands(b, sizes), **({"scale": scale} if scale else {}))


@op_set(emits="odml.update_external_kv_cache", source="direct", values=RANDOM)
@grid(cache=[(1, 8, 2, 4), (1, 17, 1, 9)], positions=[(0,), (3, 4, 5)])
def odml_update_external_kv_cache(b: Builder, cache, positions):
    caches = [b.input(name, cache) for name in ("keys", "values")]
    new = [b.input(name, (1, len(positions), *cache[2:])) for name in ("new_keys", "new_values")]
    operands = *caches, b.given("positions", positions), *new
    return b.op("odml.update_external_kv_cache", *operands, to=[None] * 2)


@op_set(emits="odml.update_kv_cache", source="direct", values=RANDOM)
@grid(head=[(2, 4), (1, 9)], count=[1, 3])
@grid("later", head=[(2, 4)], count=[3], start=[2, 5, 7])
def odml_update_kv_cache(b: Builder, head, count, start=0):
    """The cache is the operator's own, and starts as zeros."""
    new = [b.input(name, (1, count, *head)) for name in ("keys", "values")]
    positions = b.given("positions", start + np.arange(count), dtype="int64")
    options: dict[str, Any] = {"kv_cache_max": 8, "num_layers": 1, "layer_index": 0}
    outputs: dict[str, Any] = {"to": ["float32"] * 2, "shape": [(1, 8, *head)] * 2}
    return b.op("odml.update_kv_cache", positions, *new, **outputs, **options)


@op_set(emits="aeq.hadamard_rotation", source="direct", values=RANDOM)
@grid(shape=[(3, 64), (2, 3, 32)], size=[2, 16, 32])
def hadamard_rotation(b: Builder, shape, size):
    """The rotation that spreads outliers before weights are quantized to 4 bits."""
    options: dict[str, Any] = {"hadamard_size": size, "random_binary_vector": [1] * size}
    return b.op("aeq.hadamard_rotation", b.input("x", shape), **options)
