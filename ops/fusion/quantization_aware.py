"""Graphs from quantization-aware training, whose fake quantizations say which scales to use."""

import numpy as np
import tensorflow as tf

from opgrid import Domain, grid, op_set
from opgrid.ops.modes import RANDOM

# Without calibration, the converter has only the graph's own ranges to go by. The 16x8 quantizer
# takes no such graph, so a graph asks for 16 bits itself.
MODES = ["float", "dynamic", "int8", "int8_io"]
BITS = [8, 16]
RANGES = {"same": ((-6, 6), (-6, 6)), "inside": ((0, 1), (-6, 6)), "around": ((-6, 6), (0, 1))}
JOINS = {
    "concat": lambda a, b: tf.concat([a, b], -1),
    "stack": lambda a, b: tf.stack([a, b]),
    "add": tf.add,
    "mul": tf.multiply,
    "maximum": tf.maximum,
    "select": lambda a, b: tf.where(np.arange(17) % 2 == 0, a, b),
}
MOVES = {
    "reshape": lambda x: tf.reshape(x, (1, -1)),
    "slice": lambda x: x[:, 1:],
    "pad": lambda x: tf.pad(x, [[0, 0], [1, 0], [0, 0], [0, 0]]),
    "max_pool": lambda x: tf.nn.max_pool2d(x, 2, 2, "VALID"),
    "avg_pool": lambda x: tf.nn.avg_pool2d(x, 2, 2, "VALID"),
    "relu": tf.nn.relu,
}
WEIGHT_RANGES = {"narrow": (-1, 1), "full": (-1, 1), "lopsided": (-0.5, 2)}
LAYERS = {
    "dense": ((3, 17), (17, 5), tf.matmul),
    "conv": ((1, 5, 5, 3), (3, 3, 3, 3), lambda x, w: tf.nn.conv2d(x, w, 1, "SAME")),
    "depthwise": (
        (1, 5, 5, 3),
        (3, 3, 3, 1),
        lambda x, w: tf.nn.depthwise_conv2d(x, w, [1] * 4, "SAME"),
    ),
}


def faked(x, limits, bits=8, narrow=False):
    return tf.quantization.fake_quant_with_min_max_args(x, *limits, bits, narrow)


def faked_input(t, name, shape, limits, bits):
    low, high = limits
    return faked(t.input(name, shape, domain=Domain(low, high, typical=limits)), limits, bits)


@op_set(modes=MODES, values=RANDOM)
@grid(
    "ranges", join=list(JOINS), ranges=list(RANGES), last=[False, True], modes=["dynamic", "int8"]
)
@grid("modes", join=["concat", "add"], ranges=["same", "inside"], last=[True], bits=BITS)
def aware_join(t, join, ranges, last, bits=8):
    """Two tensors with ranges of their own meet. `last` gives the result a range too."""
    a, b = (faked_input(t, n, (2, 17), r, bits) for n, r in zip("ab", RANGES[ranges], strict=True))
    y = JOINS[join](a, b)
    return faked(y, (-12, 12), bits) if last else y


@op_set(modes=MODES, values=RANDOM)
@grid(bits=BITS, last=[5, 6])
def aware_activations_joined(t, bits, last):
    """Two branches end in a ReLU, each with its range, and their concatenation has a third."""
    a, b = (faked(tf.nn.relu(t.input(n, (2, 17))), (-r, r), bits) for n, r in (("a", 4), ("b", 5)))
    return faked(tf.concat([a, b], -1), (-last, last), bits)


@op_set(modes=["dynamic", "int8_io"], values=RANDOM)
@grid(move=list(MOVES), ranges=list(RANGES))
def aware_move(t, move, ranges):
    """An operator that keeps its scale stands between two ranges."""
    before, after = RANGES[ranges]
    return faked(MOVES[move](faked_input(t, "x", (1, 4, 6, 3), before, 8)), after)


@op_set(modes=MODES, values=RANDOM)
@grid("weights", layer=list(LAYERS), weights=list(WEIGHT_RANGES))
@grid("two layers", layer=["conv", "depthwise"], weights=["narrow"], depth=[2], bits=BITS)
def aware_layers(t, layer, weights, depth=1, bits=8):
    """Layers whose data, weights and results are all fake-quantized. Weights keep 8 bits."""
    shape, filter_shape, apply = LAYERS[layer]
    x, limits = faked_input(t, "x", shape, (-1, 3), bits), WEIGHT_RANGES[weights]
    for i in range(depth):
        w = t.constant(f"w{i}", filter_shape, domain=Domain(typical=limits))
        y = apply(x, faked(w, limits, narrow=weights == "narrow"))
        x = faked(tf.nn.relu6(y + t.constant(f"b{i}", y.shape[-1:])), (0, 6), bits)
    return x
