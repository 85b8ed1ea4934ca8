"""Recurrent cells. On tensors they build a graph; on `Ball` intervals they bound its error.

A recurrence has no closed-form bound that is of any use, so each step's worst error is carried
into the next.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from opgrid import Domain, Tensors
from opgrid.generators.converter.graph import STATEFUL_INVOCATIONS
from opgrid.ops.common import ACTIVATIONS

_EPSILON = float(np.finfo(np.float32).eps)
_ROUNDING = _EPSILON / 2
# Monotonic functions, for TensorFlow and for NumPy.
FUNCTIONS: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "none": (tf.identity, np.positive),
    "relu": (tf.nn.relu, lambda x: np.maximum(x, 0)),
    "relu1": (ACTIVATIONS["relu1"], lambda x: np.clip(x, -1, 1)),
    "relu6": (tf.nn.relu6, lambda x: np.clip(x, 0, 6)),
    "tanh": (tf.tanh, np.tanh),
    "sigmoid": (tf.sigmoid, lambda x: (1 + np.tanh(x / 2)) / 2),
}
CLIP = 0.25


@dataclass(frozen=True)
class Ball:
    """An exact value, and how far from it one correct kernel may be."""

    value: Any
    error: Any = 0
    __array_ufunc__ = None

    def __add__(self, other: "Ball") -> "Ball":
        return _rounded(self.value + other.value, self.error + other.error)

    def __sub__(self, other: "Ball") -> "Ball":
        return _rounded(self.value - other.value, self.error + other.error)

    def __mul__(self, other: "Ball") -> "Ball":
        error = self.error * (abs(other.value) + other.error) + other.error * abs(self.value)
        return _rounded(self.value * other.value, error)


def _rounded(value: Any, error: Any) -> Ball:
    return Ball(value, error + _ROUNDING * abs(value))


class InGraph:
    """The arithmetic of a cell, in TensorFlow."""

    one: Any = 1.0

    def affine(self, products: Sequence[tuple[Any, Any]], bias: Any) -> Any:
        return sum((tf.matmul(x, w, transpose_b=True) for x, w in products), bias)

    def apply(self, function: str, x: Any) -> Any:
        return FUNCTIONS[function][0](x)

    def clip(self, x: Any) -> Any:
        return tf.clip_by_value(x, -CLIP, CLIP)


@dataclass(frozen=True)
class AtWorst:
    """The same arithmetic on balls, for a "float", "hybrid" or "integer" kernel."""

    kernel: str
    one = Ball(1.0)

    def affine(self, products: Sequence[tuple[Ball, Ball]], bias: Ball) -> Ball:
        value, size, error, terms = bias.value, abs(bias.value), 0, 2
        for x, w in products:
            noise = np.broadcast_to(x.error, x.value.shape)
            if self.kernel == "hybrid":  # half an 8-bit step of the row's largest value
                noise = noise + (abs(x.value) + noise).max(-1, keepdims=True) / 254
            value = value + x.value @ w.value.T
            size = size + abs(x.value) @ abs(w.value).T
            error = error + noise @ abs(w.value).T
            terms += w.value.shape[1]
        return Ball(value, error + terms * _ROUNDING * size)

    def apply(self, function: str, x: Ball) -> Ball:
        moved = self._monotonic(FUNCTIONS[function][1], x)
        # Approximations of these have an absolute error. In 16 bits, they saturate at 8.
        own = 2**-10 if self.kernel == "integer" else 4 * _EPSILON
        return Ball(moved.value, moved.error + (own if function in ("tanh", "sigmoid") else 0))

    def clip(self, x: Ball) -> Ball:
        return self._monotonic(lambda value: np.clip(value, -CLIP, CLIP), x)

    def _monotonic(self, function: Callable[..., Any], x: Ball) -> Ball:
        low, value, high = (function(x.value + side * x.error) for side in (-1, 0, 1))
        return Ball(value, np.maximum(high - value, value - low))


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

    def step(self, m: Any, w: Mapping[str, Any], x: Any, state: Sequence[Any]) -> tuple[Any, ...]:
        def gate(name: str, function: str, h: Any = state[0], c: Any = None) -> Any:
            products, bias = [(x, w[f"w_{name}"]), (h, w[f"u_{name}"])], w[f"b_{name}"]
            if "diagonal" in self.features:
                bias = bias + h * products.pop()[1]
            total = m.affine(products, bias)
            return m.apply(function, total + c * w[f"p_{name}"] if f"p_{name}" in w else total)

        if self.kind == "rnn":
            return (gate("h", self.activation),)
        if self.kind == "gru":
            update, reset = gate("z", "sigmoid"), gate("r", "sigmoid")
            candidate = gate("h", self.activation, reset * state[0])
            return (update * state[0] + (m.one - update) * candidate,)
        forget = gate("f", "sigmoid", c=state[1])
        admit = m.one - forget if "cifg" in self.features else gate("i", "sigmoid", c=state[1])
        c = forget * state[1] + admit * gate("c", self.activation)
        c = m.clip(c) if "clip" in self.features else c
        h = gate("o", "sigmoid", c=c) * m.apply(self.activation, c)
        if "projection" in self.features:
            h = m.affine([(h, w["w_out"])], w["b_out"])
            h = m.clip(h) if "clip" in self.features else h
        return h, c

    def unrolled(self, w: Mapping[str, Any], x: Any, state: Sequence[Any], axis: int) -> Any:
        """The outputs over time, and the last state."""
        outputs = []
        for each in tf.unstack(x, axis=axis):
            state = self.step(InGraph(), w, each, state)
            outputs.append(state[0])
        return tf.stack(outputs, axis), state


def carried_error(
    x, cell, units, activation="tanh", features=(), time_major=True, kernel="float", **named
):
    """The `magnitude` of a cell's outputs over time, between two correct kernels."""
    recurrence, axis = Cell(cell, activation, features), 0 if time_major else 1
    steps = np.moveaxis(x, axis, 0)[:: -1 if named.get("backwards") else 1]
    weights = {name: Ball(value) for name, value in named.items()}
    state = tuple(
        Ball(named.get(name, np.zeros((steps.shape[1], size))))
        for name, size in recurrence.state_sizes(units).items()
    )
    errors, invocations = [], STATEFUL_INVOCATIONS if named.get("remembers") else 1
    for each in [*steps] * invocations:  # a stateful case has the same input each time
        state = recurrence.step(AtWorst(kernel), weights, Ball(each), state)
        if kernel == "integer":  # half an 8-bit step of a range within -1 to 1
            state = (Ball(state[0].value, state[0].error + 1 / 255), *state[1:])
        errors.append(state[0].error)
    if named.get("lengths") is not None:  # a sequence that has ended repeats an earlier output
        errors = list(np.maximum.accumulate(errors))
    worst = np.reshape(errors, (invocations, len(steps), *errors[0].shape)).max(0)
    return 2 * np.moveaxis(worst, 0, axis) / _EPSILON
