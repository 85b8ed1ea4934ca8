"""Keras's attention layers."""

from opgrid import grid, op_set
from opgrid.ops.modes import RANDOM
from .calling import MODES, SIGNALS, called

LAYERS = {
    "multi_head": lambda layers: layers.MultiHeadAttention(2, 3),
    "grouped_query": lambda layers: layers.GroupQueryAttention(3, 4, 2),
    "dot": lambda layers: layers.Attention(use_scale=True),
    "additive": lambda layers: layers.AdditiveAttention(),
}
PADDED = [[1, 1, 1, 0], [1, 1, 1, 1]]


@op_set(values=RANDOM, modes=["float", "int8_io"])
@grid("masks", layer=list(LAYERS), mask=["none", "causal", "padding"])
@grid("16 bits", layer=list(LAYERS), mask=["none"], modes="16x8")
@grid("modes", layer=["multi_head"], mask=["causal"], depth=[176], modes=MODES[1:3])
def keras_attention(t, layer, mask, depth=5):
    query, value = (t.input(name, (2, 4, depth), domain=SIGNALS) for name in ("query", "value"))
    takes_a_list = layer in ("dot", "additive")
    arguments = {"use_causal_mask": mask == "causal"}
    if mask == "padding":
        keep = t.given("keep", PADDED, dtype="bool")
        arguments |= {"mask": [None, keep]} if takes_a_list else {"value_mask": keep}
    inputs = [[query, value]] if takes_a_list else [query, value]
    return called(t, LAYERS[layer], *inputs, **arguments)
