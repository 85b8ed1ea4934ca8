"""The `odml.*` composites and custom ops that exporters of language models write."""

from typing import Any

import numpy as np

from opgrid import Builder, Domain, grid, op_set
from opgrid.ops.common import BOTH
from opgrid.ops.modes import RANDOM

ATTENTION = "odml.scaled_dot_product_attention"
# Batch, queries, keys, heads, heads of the keys, and the size of a head.
HEADS = [(1, 1, 9, 4, 4, 8), (1, 5, 9, 4, 1, 16), (2, 3, 7, 2, 2, 12), (1, 4, 17, 6, 2, 8)]
SMALL = Domain(typical=(-1.5, 1.5))


def _composite(b: Builder, name: str, decomposition, operands, attributes, to=None):
    options: dict[str, Any] = {"name": name, "composite_attributes": attributes, "to": to}
    return b.op(
        "STABLEHLO_COMPOSITE", *operands, decomposition_subgraph_index=decomposition, **options
    )


def _floats(b: Builder, name: str, value):
    return b.given(name, value, "constant", "float32")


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

    attributes = {"scale": scale} if scale else {}
    return _composite(b, ATTENTION, decomposition, _attention_operands(b, sizes), attributes)


@op_set(emits="STABLEHLO_COMPOSITE", source="direct", values=RANDOM)
@grid(shape=[(1, 1, 64), (1, 5, 67), (2, 3, 256)], epsilon=[1e-6, 0.01])
def odml_rms_norm(b: Builder, shape, epsilon):
    def decomposition(x, gain):
        mean = b.op("MEAN", b.op("MUL", x, x), b.given("axis", [2], "constant"), keep_dims=True)
        root = b.op("RSQRT", b.op("ADD", mean, b.given("epsilon", epsilon, "constant", "float32")))
        return b.op("MUL", b.op("MUL", x, root), gain)

    operands = b.input("x", shape), b.constant("gain", shape[-1:])
    return _composite(b, "odml.rms_norm", decomposition, operands, {"epsilon": epsilon})


@op_set(emits="STABLEHLO_COMPOSITE", source="direct", values=RANDOM)
@grid(shape=[(1, 64), (2, 3, 67), (1, 2, 3, 8)])
def odml_l2_norm(b: Builder, shape):
    """Each row over its length. The epsilon is too small for its place in the formula to matter."""
    axis, epsilon = len(shape) - 1, 1e-12

    def decomposition(x):
        total = b.op("SUM", b.op("MUL", x, x), b.given("axis", [axis], "constant"), keep_dims=True)
        return b.op("MUL", x, b.op("RSQRT", b.op("ADD", total, _floats(b, "epsilon", epsilon))))

    attributes = {"axis": axis, "epsilon": epsilon}
    return _composite(b, "odml.l2_norm", decomposition, [b.input("x", shape)], attributes)


@op_set(emits="STABLEHLO_COMPOSITE", source="direct", values=RANDOM)
@grid(shape=[(1, 3, 5, 8), (2, 2, 3, 24)], groups=[None, 1, 4], epsilon=[1e-5, 0.1])
def odml_group_norm(b: Builder, shape, groups, epsilon):
    """Standardize each group of channels over the image. Without groups it is a layer norm."""
    batch, height, width, channels = shape
    pixels = height * width
    grouped = (batch, pixels, groups, -1) if groups else (batch * pixels, 1, 1, channels)

    def decomposition(x, gain, offset):
        axes = b.given("axes", [1, 3], "constant")
        x = b.op("RESHAPE", x, b.given("grouped", grouped, "constant"))
        x = b.op("SUB", x, b.op("MEAN", x, axes, keep_dims=True))
        variance = b.op("MEAN", b.op("MUL", x, x), axes, keep_dims=True)
        x = b.op("MUL", x, b.op("RSQRT", b.op("ADD", variance, _floats(b, "epsilon", epsilon))))
        x = b.op("RESHAPE", x, b.given("shape", shape, "constant"))
        return b.op("ADD", b.op("MUL", x, gain), offset)

    attributes = {"sub_type": int(not groups), "epsilon": epsilon, "channel_axis": 3}
    attributes |= {"num_groups": groups} if groups else {}
    weights = (b.constant(name, (channels,), domain=SMALL) for name in ("gain", "offset"))
    operands = b.input("x", shape, domain=SMALL), *weights
    return _composite(b, "odml.group_norm", decomposition, operands, attributes)


@op_set(emits="STABLEHLO_COMPOSITE", source="direct", values=RANDOM)
@grid(shape=[(1, 1, 1, 8), (1, 3, 5, 32)], start=[1, 500], base=[1e4, 1e6])
def odml_rope(b: Builder, shape, start, base):
    """Rotate each pair of features, half a head apart, by its position over a power of the base.

    The decomposition takes that power itself, so that a kernel may do so too.
    """
    count, half = shape[2], shape[3] // 2

    def decomposition(x, positions):
        scales = b.op("POW", _floats(b, "base", base), _floats(b, "powers", np.arange(half) / half))
        angles = b.op("DIV", b.op("CAST", positions, to="float32"), scales)
        cos, sin = b.op("COS", angles), b.op("SIN", angles)
        u, v = b.op("SPLIT", b.given("axis", 3, "constant"), x, num_splits=2, to=["float32"] * 2)
        first = b.op("SUB", b.op("MUL", u, cos), b.op("MUL", v, sin))
        second = b.op("ADD", b.op("MUL", v, cos), b.op("MUL", u, sin))
        return b.op("CONCATENATION", first, second, axis=3)

    positions = b.given("positions", start + np.arange(count).reshape(1, 1, count, 1))
    attributes = {"min_timescale": 1.0, "max_timescale": base}
    return _composite(b, "odml.rope", decomposition, [b.input("x", shape), positions], attributes)


def _tokens(b: Builder, start: int, end: int, cache: int):
    """Where the new tokens start and end, and how far into the cache a kernel must read."""
    return b.given("tokens", np.reshape([start, end, cache, end - start, 0, 0, 0], (1, 1, 1, 7)))


@op_set(emits="STABLEHLO_COMPOSITE", source="direct", values=RANDOM)
@grid(cache=[(1, 8, 4), (3, 32, 12)], span=[(0, 1), (2, 5), (5, 8)])
def odml_cache_update(b: Builder, cache, span):
    """Write new tokens into a cache of keys, and a transposed one of values."""
    (heads, length, size), (start, end) = cache, span

    def decomposition(k, v, tokens, keys, values, key_place, value_place):
        v = b.op("TRANSPOSE", v, b.given("order", (0, 1, 3, 2), "constant"))
        return [
            b.op("DYNAMIC_UPDATE_SLICE", *each)
            for each in ((keys, k, key_place), (values, v, value_place))
        ]

    operands = [
        *(b.input(name, (1, heads, end - start, size)) for name in "kv"),
        _tokens(b, start, end, length),
        b.input("keys", (1, heads, length, size)),
        b.input("values", (1, heads, size, length)),
        b.given("key_place", (0, 0, start, 0)),
        b.given("value_place", (0, 0, 0, start)),
    ]
    attributes = {"kv_cache_batch_size": heads, "cache_size": length, "head_size": size}
    return _composite(b, "odml.cache_update", decomposition, operands, attributes, [None] * 2)


# Batch, heads, queries, the length of the cache, and the size of a head.
CACHED = [(1, 1, 1, 32, 8), (1, 3, 5, 32, 12), (2, 2, 3, 64, 16)]


@op_set(emits="STABLEHLO_COMPOSITE", source="direct", values=RANDOM)
@grid(sizes=CACHED, sums_tokens=BOTH)
def odml_runtime_bmm(b: Builder, sizes, sums_tokens):
    """A product with a transposed cache. It is full, since a kernel may skip what is not in use."""
    *batch, queries, length, size = sizes
    columns, depth = (size, length) if sums_tokens else (length, size)

    def decomposition(x, cache, tokens):
        return b.op("BATCH_MATMUL", x, cache, adj_y=True)

    x, cache = b.input("x", (*batch, queries, depth)), b.input("cache", (*batch, columns, depth))
    operands = x, cache, _tokens(b, length - queries, length, length)
    attributes = {"is_global": True, "is_src": sums_tokens}
    return _composite(b, "odml.runtime_bmm", decomposition, operands, attributes)


@op_set(emits="STABLEHLO_COMPOSITE", source="direct", values=RANDOM)
@grid(sizes=CACHED, mask=["float32", "bool"])
def odml_sdpa_transposed(b: Builder, sizes, mask):
    """Causal attention on a full cache, whose values are transposed. The queries come scaled."""
    *batch, queries, length, size = sizes

    def decomposition(q, k, v, seen, tokens):
        scores = b.op("BATCH_MATMUL", q, k, adj_y=True)
        if mask == "bool":
            scores = b.op("SELECT_V2", seen, scores, _floats(b, "hidden", -1e4))
        else:
            scores = b.op("ADD", scores, seen)
        return b.op("BATCH_MATMUL", b.op("SOFTMAX", scores), v, adj_y=True)

    shapes = {"q": (queries, size), "k": (length, size), "v": (size, length)}
    causal = np.tri(queries, length, length - queries, bool)[None, None]
    operands = [
        *(b.input(name, (*batch, *shape), domain=SMALL) for name, shape in shapes.items()),
        b.given("mask", causal if mask == "bool" else np.where(causal, 0, -1e4), dtype=mask),
        _tokens(b, length - queries, length, length),
    ]
    return _composite(b, "odml.sdpa_transposed", decomposition, operands, {})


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
