"""Keras's recurrent layers, with masks and with state."""

import numpy as np

from opgrid import grid, op_set
from opgrid.ops.common import below
from opgrid.ops.modes import KERNEL_MODES, RANDOM
from .calling import MODES, SIGNALS, called

CELLS = ["SimpleRNN", "GRU", "LSTM"]
SHAPE, UNITS = (2, 3, 4), 2
MASKS = {
    "end": [[1, 1, 0], [1, 0, 0]],
    "gaps": [[0, 1, 0], [0, 0, 0]],
}


@op_set(values=RANDOM)
@grid("cells", cell=CELLS, unroll=[False, True])
@grid("modes", cell=["GRU"], unroll=[False, True], modes=[*MODES[:2], *MODES[3:]])
@grid("hybrid", cell=["LSTM"], units=[17], modes="dynamic")
@grid("directions", cell=CELLS, direction=["backwards", "both"])
@grid("masks", cell=CELLS, mask=list(MASKS))
@grid("masks both ways", cell=["LSTM"], mask=list(MASKS), direction=["both"])
@grid("unrolled masks", cell=["LSTM"], mask=["end"], unroll=[True], modes=["float", "int8_io"])
@grid("state", cell=CELLS, state=["given", "kept"])
@grid("unrolled state", cell=["GRU"], state=["kept"], unroll=[True], modes=KERNEL_MODES)
def keras_rnn(t, cell, unroll=False, direction="forwards", mask=None, state=None, units=UNITS):
    def make(layers):
        layer = getattr(layers, cell)(
            units,
            return_sequences=True,
            return_state=state == "given",
            go_backwards=direction == "backwards",
            stateful=state == "kept",
            unroll=unroll,
        )
        return layers.Bidirectional(layer) if direction == "both" else layer

    arguments = {"mask": t.given("mask", MASKS[mask], dtype="bool")} if mask else {}
    if state == "given":
        names = "hc" if cell == "LSTM" else "h"
        arguments["initial_state"] = [t.input(n, (SHAPE[0], units), domain=SIGNALS) for n in names]
    return called(t, make, t.input("x", SHAPE, domain=SIGNALS), **arguments)


@op_set(values=RANDOM, modes=["float", "dynamic"])
@grid(reader=["LSTM", "GlobalAveragePooling1D"])
def keras_padded_tokens(t, reader):
    """The embedding marks token 0 as padding, and the next layer leaves that out."""

    def make(layers):
        last = layers.LSTM(UNITS) if reader == "LSTM" else layers.GlobalAveragePooling1D()
        return layers.Pipeline([layers.Embedding(67, 17, mask_zero=True), last])

    tokens = t.input("tokens", (2, 5), "int32", below(66)) + 1
    return called(t, make, tokens * np.array([[1, 1, 1, 0, 0], [1, 1, 1, 1, 1]], np.int32))


@op_set(values=RANDOM)
@grid(padding=["same", "valid"], sequences=[False, True])
def keras_conv_lstm(t, padding, sequences):
    def make(layers):
        return layers.ConvLSTM2D(2, 2, padding=padding, return_sequences=sequences)

    return called(t, make, t.input("x", (1, 2, 3, 4, 2), domain=SIGNALS))
