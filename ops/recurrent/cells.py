"""Recurrent cells, as TensorFlow graphs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from opgrid import Domain, Tensors
from opgrid.ops.common import ACTIVATIONS, Function

FUNCTIONS: dict[str, Function] = {
    **ACTIVATIONS,
    "none": tf.identity,
    "tanh": tf.tanh,
    "sigmoid": tf.sigmoid,
}
CLIP = 0.25


def _affine(products: Sequence[tuple[Any, Any]], bias: Any) -> Any:
    return sum((tf.matmul(x, w, transpose_b=True) for x, w in products), bias)


@dataclass(frozen=True)
class Cell:
    """`kind` is "rnn", "gru" or "lstm". A state is a tuple that starts with the output."""

    kind: str
    activation: str = "tanh"
    features: Sequence[str] = ()  # of an LSTM: cifg, peephole, projection, clip, diagonal

    @property
    def gates(self) -> str:
        gates = {"rnn": "h", "gru": "zrh", "lstm": "ifco"}[self.kind]
        return gates[1:] if "cifg" in self.features else gates

    def state_sizes(self, units: int) -> dict[str, int]:
        outputs = units - 2 if "projection" in self.features else units
        return {"h0": outputs, "c0": units} if self.kind == "lstm" else {"h0": outputs}

    def weights(
        self, t: Tensors, depth: int, units: int, prefix: str = "", power: float = 0.5
    ) -> dict[str, Any]:
        """Scaled so that gates seldom saturate, and errors do not grow from step to step."""
        outputs = self.state_sizes(units)["h0"]
        recurrent = (units,) if "diagonal" in self.features else (units, outputs)
        shapes: dict[str, tuple[int, ...]] = {}
        for gate in self.gates:
            shapes |= {f"w_{gate}": (units, depth), f"u_{gate}": recurrent, f"b_{gate}": (units,)}
            if "peephole" in self.features and gate != "c":
                shapes[f"p_{gate}"] = (units,)
        if "projection" in self.features:
            shapes |= {"w_out": (outputs, units), "b_out": (outputs,)}
        made = {}
        for name, shape in shapes.items():
            limit = shape[1] ** -power if len(shape) == 2 else 1
            made[name] = t.constant(prefix + name, shape, domain=Domain(typical=(-limit, limit)))
        return made

    def operands(self, weights: Mapping[str, Any]) -> list[Any]:
        """The weights in the order of the fused builtins, with None for those it lacks."""
        lstm = "w_i w_f w_c w_o u_i u_f u_c u_o p_i p_f p_o b_i b_f b_c b_o w_out b_out"
        return [
            weights.get(name) for name in (lstm if self.kind == "lstm" else "w_h u_h b_h").split()
        ]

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
