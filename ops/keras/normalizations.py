"""Keras's normalization layers."""

from opgrid import grid, op_set
from opgrid.ops.modes import KERNEL_MODES, RANDOM
from .calling import SIGNALS, called

LAYERS = {
    "batch": lambda layers, axis: layers.BatchNormalization(axis),
    "layer": lambda layers, axis: layers.LayerNormalization(axis),
    "group": lambda layers, axis: layers.GroupNormalization(2, axis),
    "instance": lambda layers, axis: layers.GroupNormalization(-1, axis),
    "rms": lambda layers, axis: layers.RMSNormalization(axis),
    "unit": lambda layers, axis: layers.UnitNormalization(axis),
}


# Keras itself cannot take the root mean square along another axis than the last.
@op_set(values=RANDOM)
@grid("modes", layer=list(LAYERS), shape=[(2, 4, 3, 6)], modes=KERNEL_MODES)
@grid(
    "axes",
    layer=list(LAYERS),
    shape=[(2, 4, 6), (None, 4, 3, 6)],
    axis=[1, -1],
    where=lambda layer, axis: (layer, axis) != ("rms", 1),
)
def keras_normalization(t, layer, shape, axis=-1):
    x = t.input("x", shape, domain=SIGNALS)
    return called(t, lambda layers: LAYERS[layer](layers, axis), x)
