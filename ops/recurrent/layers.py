"""Recurrent layers: unrolled, as loops, and as the LSTM that the converter fuses."""

from typing import Any

import numpy as np
import tensorflow as tf

from opgrid import Domain, Tensors, grid, op_set
from opgrid.ops.common import OpSet
from opgrid.ops.kernels.recurrent import SEQUENCES, SIGNALS
from opgrid.ops.modes import FINITE
from .cells import Cell

STATES = Domain(low=-1, high=1, typical=(-1, 1))
BOTH = [True, False]
MODES = ["fp16", "dynamic", "int8", "int8_io", "16x8"]


def layer(t: Tensors, cell: Cell, shape, units):
    """A time-major input, weights, and an initial state that is fed."""
    x = t.input("x", shape, domain=SIGNALS)
    sizes = cell.state_sizes(units).items()
    state = tuple(t.input(name, (shape[1], size), domain=STATES) for name, size in sizes)
    return x, cell.weights(t, shape[2], units), state


def unrolled(name: str, kind: str, variants: list[tuple[str, ...]]) -> OpSet:
    @op_set(name=name, emits=["FULLY_CONNECTED", "LOGISTIC", "TANH"], values=FINITE)
    @grid("shapes", shape=[*SEQUENCES, (2, None, 3)], units=[4, 17], features=variants)
    @grid("modes", shape=[(1, 2, 33)], units=[33], modes=MODES)
    def build(t: Tensors, shape, units, features=(), cell=kind):
        recurrence = Cell(cell, features=features)
        x, weights, state = layer(t, recurrence, shape, units)
        return recurrence.unrolled(weights, x, state, 0)[0]

    return build


lstm = unrolled("lstm", "lstm", [(), ("cifg", "peephole"), ("projection", "clip")])
unfused_gru = unrolled("unfused_gru", "gru", [()])


@op_set(emits="WHILE", values=FINITE)
@grid(cell=["rnn", "gru", "lstm"], shape=[*SEQUENCES, (None, 2, 3)], units=[4, 17])
def dynamic_rnn(t: Tensors, cell, shape, units):
    x, weights, state = layer(t, Cell(cell), shape, units)
    steps = tf.shape(x)[0]
    outputs = tf.TensorArray(x.dtype, steps, element_shape=state[0].shape)

    def body(i, state, outputs):
        state = Cell(cell).step(weights, tf.gather(x, i), state)
        return i + 1, state, outputs.write(i, state[0])

    return tf.while_loop(lambda i, *_: i < steps, body, [0, state, outputs])[2].stack()


@op_set(emits=lambda ends: "IF" if ends else "TANH", values=FINITE)
@grid(cell=["rnn", "lstm"], shape=[(3, 2, 17)], units=[4, 17], ends=[None, (1, 2), (3, 0)])
@grid(cell=["rnn", "gru"], shape=[(2, 5, 3)], units=[7], ends=[None, (2, 0, 1, 2, 1)])
def static_rnn_with_control_flow_v2(t: Tensors, cell, shape, units, ends):
    """A sequence that has ended keeps its state, and a step that none needs is skipped."""
    recurrence = Cell(cell)
    x, weights, state = layer(t, recurrence, shape, units)
    if ends is None:
        return recurrence.unrolled(weights, x, state, 0)[0]
    lengths = t.given("lengths", np.reshape(ends, (-1, 1)))

    def advance(i, old) -> Any:
        def step():
            new = recurrence.step(weights, x[i], old)
            return [tf.where(i < lengths, *pair) for pair in zip(new, old, strict=True)]

        return tf.cond(i < tf.reduce_max(lengths), step, lambda: list(old))

    outputs = []
    for i in range(shape[0]):
        state = advance(i, state)
        outputs.append(state[0])
    return tf.stack(outputs)


def from_rest(t: Tensors, cell: Cell, shape, units, time_major, domain: Domain):
    """A fused op keeps its state in variable tensors, which start at zero."""
    time, batch, depth = shape
    x = t.input("x", shape if time_major else (batch, time, depth), domain=domain)
    state = [tf.zeros((batch, size)) for size in cell.state_sizes(units).values()]
    return x, cell.weights(t, depth, units), state


# A fixed input: the same in every invocation, and never outside the calibrated range.
CHIRP = Domain(draw=lambda rng, shape: 2 * np.sin(np.arange(np.prod(shape)) ** 2).reshape(shape))


@op_set(emits="UNIDIRECTIONAL_SEQUENCE_LSTM", values=FINITE)
@grid("shapes", shape=SEQUENCES, units=[4, 17], time_major=BOTH, backwards=BOTH)
@grid("fp16", shape=[(3, 2, 17)], units=[5], time_major=BOTH, modes="fp16")
@grid("hybrid", shape=[(2, 3, 33)], units=[33], time_major=BOTH, kernel=["hybrid"], modes="dynamic")
@grid(
    "int8",
    shape=SEQUENCES[1:],
    units=[4, 17],
    time_major=BOTH,
    kernel=["integer"],
    modes="int8",
    values="random",
)
def unidirectional_sequence_lstm(
    t: Tensors, shape, units, time_major, backwards=False, kernel="float", cell="lstm"
):
    """The converter fuses a function that has the attributes and signature of Keras 2's LSTM."""
    recurrence, axis = Cell(cell), 0 if time_major else 1
    domain = CHIRP if kernel == "integer" else SIGNALS
    x, weights, state = from_rest(t, recurrence, shape, units, time_major, domain)
    if kernel == "integer":
        # One unit fills its cell. If all stayed small, as on some seeds, the cell's scale would be
        # one that LiteRT gets wrong. kernel_lstm_integer_variants has a case for that.
        for name in ("b_i", "b_c"):
            weights[name] += np.float32(4) * (np.arange(units) == 0)
    attributes = {"api_implements": "lstm_1", "time_major": time_major, "go_backwards": backwards}

    @tf.function(autograph=False, experimental_attributes=attributes)
    def fused(x, h, c, *joined):
        parts = {
            f"{kind}_{gate}": tf.transpose(part)
            for kind, whole in zip("wub", joined, strict=True)
            for gate, part in zip("ifco", tf.split(whole, 4, -1), strict=True)
        }
        y, _ = recurrence.unrolled(parts, tf.reverse(x, [axis]) if backwards else x, (h, c), axis)
        # Only the sequence is used: the converter does not keep the last states.
        return tf.gather(y, shape[0] - 1, axis=axis), y, h, c, tf.constant(0.0)

    joined = [tf.concat([tf.transpose(weights[f"{k}_{g}"]) for g in "ifco"], -1) for k in "wub"]
    return fused(x, *state, *joined)[1]
