"""The layers of a small language model at their real sizes, for one token and for a prompt."""

from typing import Any

from opgrid import grid, op_set
from opgrid.ops.common import OpSet
from opgrid.ops.modes import RANDOM
from . import elementwise, language_models, matrix_products, reductions

HIDDEN, WIDE, WORDS, CACHE = 640, 2048, 32003, 1280
TOKENS = [(1, 1, HIDDEN), (1, 32, HIDDEN)]


def _at_real_size(name: str, small: Any, modes: Any = "float", **axes: Any) -> OpSet:
    """`small` is a set, or a builtin's list of sets, whose function takes these axes."""
    base = small[0] if isinstance(small, list) else small
    declare = op_set(
        name=f"large_llm_{name}",
        emits=base.emits,
        modes=modes,
        values=RANDOM,
        source="direct",
        large=True,
    )
    return declare(grid("real sizes", **axes)(base.build))


_DENSE = {"keep_dims": [True], "bias": ["none"]}
SETS = [
    _at_real_size(
        "up",
        matrix_products.fully_connected,
        "dynamic",
        shape=TOKENS,
        units=[WIDE],
        weights=["usual", "int4", "int4.block"],
        **_DENSE,
    ),
    _at_real_size(
        "down",
        matrix_products.fully_connected,
        ["float", "int8_io", "16x8"],
        shape=[(1, 1, WIDE), (1, 32, WIDE)],
        units=[HIDDEN],
        **_DENSE,
    ),
    _at_real_size(
        "scores",
        matrix_products.batch_matmul,
        ["float", "16x8"],
        sizes=[(1, 64, CACHE), (16, CACHE, 64)],
        batches=[((4,), (4,))],
        adj_y=[True],
    ),
    _at_real_size("words", matrix_products.embedding_lookup, "int8_io", rows=[WORDS], row=[(128,)]),
    _at_real_size("softmax", reductions.softmax, shape=[(1, WORDS), (4, 8, CACHE)]),
    _at_real_size("gelu", elementwise.gelu, shape=[(1, 8, WIDE)], approximate=[True]),
    _at_real_size("rms_norm", language_models.odml_rms_norm, shape=TOKENS, epsilon=[1e-6]),
    _at_real_size(
        "rope", language_models.odml_rope, shape=[(1, 4, 32, 64)], start=[1000], base=[1e6]
    ),
    _at_real_size(
        "attention",
        language_models.odml_attention,
        sizes=[(1, 1, CACHE, 4, 1, 64), (1, 16, CACHE, 4, 2, 64)],
        scale=[None],
    ),
    _at_real_size(
        "cached_attention",
        language_models.odml_sdpa_transposed,
        sizes=[(1, 2, 1, CACHE, 64), (1, 2, 16, CACHE, 64)],
        mask=["bool"],
    ),
    _at_real_size(
        "cache_update",
        language_models.odml_cache_update,
        cache=[(1, CACHE, 64)],
        span=[(999, 1031)],
    ),
]
