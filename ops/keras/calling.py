"""Call a Keras layer in a set's graph, with the case's own constants as its weights."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from opgrid import Domain, Tensors
from opgrid.generators.converter.keras_private import forget_layers

SIGNALS = Domain(low=-2, high=2)
_WEIGHTS, _POSITIVE = Domain(typical=(-0.5, 0.5)), Domain(typical=(0.5, 2))
MODES = ["float", "fp16", "dynamic", "int8_io", "16x8"]


def called(t: Tensors, make: Callable[[Any], Any], *inputs: Any, **arguments: Any) -> Any:
    """`make` gets the module `keras.layers`, whose import takes seconds, and returns a layer."""
    import keras

    forget_layers()
    # Keras's own weights stay in another graph: they would be drawn otherwise in float64, and
    # leave each bias at zero.
    with tf.Graph().as_default():
        layer = make(keras.layers)
        layer(*_symbolic(keras, inputs), **_symbolic(keras, arguments))
    values = [(each, _value(t, each, number)) for number, each in enumerate(layer.weights)]
    states = tf.nest.flatten(layer.states) if getattr(layer, "stateful", False) else []
    kept = [t.variable(f"state{i}", each.shape, domain=_WEIGHTS) for i, each in enumerate(states)]
    values += [(each, own.read_value()) for each, own in zip(states, kept, strict=True)]
    with keras.StatelessScope(values, initialize_variables=False) as scope:
        outputs = layer(*inputs, **arguments)
    with tf.control_dependencies(tf.nest.flatten(outputs)):
        pairs = zip(states, kept, strict=True)
        updates = [own.assign(scope.get_current_value(each)) for each, own in pairs]
    with tf.control_dependencies(updates):
        return tf.nest.map_structure(tf.identity, outputs)


def _symbolic(keras: Any, arguments: Any) -> Any:
    def like(x: Any) -> Any:
        return keras.KerasTensor(x.shape, x.dtype.name) if tf.is_tensor(x) else x

    return tf.nest.map_structure(like, arguments)


def _value(t: Tensors, variable: Any, number: int) -> Any:
    is_positive = variable.name in ("gamma", "scale") or "variance" in variable.name
    return t.constant(f"w{number}", variable.shape, domain=_POSITIVE if is_positive else _WEIGHTS)
