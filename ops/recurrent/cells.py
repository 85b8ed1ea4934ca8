"""Recurrent cells, as TensorFlow graphs."""

from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from opgrid.ops.common import Function
from opgrid.ops.graphs import ACTIVATIONS
from opgrid.ops.kernels.cells import CLIP, CellLayout

FUNCTIONS: dict[str, Function] = {
    **ACTIVATIONS,
    "none": tf.identity,
    "tanh": tf.tanh,
    "sigmoid": tf.sigmoid,
}


def _affine(products: Sequence[tuple[Any, Any]], bias: Any) -> Any:
    return sum((tf.matmul(x, w, transpose_b=True) for x, w in products), bias)


class Cell(CellLayout):
    def _clipped(self, x: Any) -> Any:
        return tf.clip_by_value(x, -CLIP, CLIP) if "clip" in self.features else x

    def step(self, w: Mapping[str, Any], x: Any, state: Sequence[Any]) -> tuple[Any, ...]:
        def gate(name: str, function: str, h: Any = state[0], c: Any = None) -> Any:
            products, bias = [(x, w[f"w_{name}"]), (h, w[f"u_{name}"])], w[f"b_{name}"]
            if "diagonal" in self.features:
                bias = bias + h * products.pop()[1]
            total = _affine(products, bias)
            return FUNCTIONS[function](total + c * w[f"p_{name}"] if f"p_{name}" in w else total)

        if self.kind == "rnn":
            return (gate("h", self.activation),)
        if self.kind == "gru":
            update, reset = gate("z", "sigmoid"), gate("r", "sigmoid")
            candidate = gate("h", self.activation, reset * state[0])
            return (update * state[0] + (1.0 - update) * candidate,)
        forget = gate("f", "sigmoid", c=state[1])
        admit = 1.0 - forget if "cifg" in self.features else gate("i", "sigmoid", c=state[1])
        c = forget * state[1] + admit * gate("c", self.activation)
        c = self._clipped(c)
        h = gate("o", "sigmoid", c=c) * FUNCTIONS[self.activation](c)
        if "projection" in self.features:
            h = _affine([(h, w["w_out"])], w["b_out"])
            h = self._clipped(h)
        return h, c

    def unrolled(self, w: Mapping[str, Any], x: Any, state: Sequence[Any], axis: int) -> Any:
        """The outputs over time, and the last state."""
        outputs = []
        for each in tf.unstack(x, axis=axis):
            state = self.step(w, each, state)
            outputs.append(state[0])
        return tf.stack(outputs, axis), state
