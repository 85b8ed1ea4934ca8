"""The pieces of TensorFlow graphs that several families share."""

import tensorflow as tf

from opgrid import Tensors
from .common import Function

ACTIVATIONS: dict[str, Function] = {
    "none": lambda x: x,
    "relu": tf.nn.relu,
    "relu6": tf.nn.relu6,
    "relu1": lambda x: tf.maximum(tf.minimum(x, 1), -1),
}


def keep_infinities(t: Tensors) -> None:
    """Unless told not to, the converter replaces infinite constants by the largest float."""
    t.configure(canonicalizing_inf_as_min_max_float=False)
