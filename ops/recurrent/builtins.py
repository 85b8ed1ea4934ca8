"""Recurrent builtins that the converter cannot emit, with equivalent graphs."""

from typing import Any

import tensorflow as tf

from opgrid import Domain, Tensors, grid, op_set
from opgrid.generators.direct.operator import write_as
from opgrid.ops.modes import FINITE
from .cells import CLIP, FUNCTIONS, Cell
from .layers import BOTH, FUSED_CODES, LSTM_FEATURES, over_time

STEPS = 3
DATA = Domain(low=-4, high=4)
SIZES = [(1, 3, 4), (2, 17, 5), (3, 5, 17)]  # batch, depth, units
FEATURES = [(), *(each for each in LSTM_FEATURES if "diagonal" not in each)]


def at_rest(t: Tensors, cell: Cell, sizes: Any, prefix: str = "") -> tuple[Any, list[Any]]:
    """Weights whose rows sum to at most 1, so that no step magnifies an error; and the state."""
    batch, depth, units = sizes
    state = [tf.Variable(tf.zeros((batch, size))) for size in cell.state_sizes(units).values()]
    return cell.weights(t, depth, units, prefix, power=1), state


def cell_options(cell: Cell) -> dict[str, Any]:
    clip = CLIP * ("clip" in cell.features)
    clips = {"cellClip": clip, "projClip": clip} if cell.kind == "lstm" else {}
    return {"fusedActivationFunction": FUSED_CODES[cell.activation], **clips}


def one_step(t: Tensors, cell: Cell, sizes: Any) -> Any:
    x, (weights, state) = t.input("x", sizes[:2], domain=DATA), at_rest(t, cell, sizes)
    builtin, operands = cell.kind.upper(), [x, *cell.operands(weights), *state]
    write_as(t, builtin, operands, f"{builtin}Options", **cell_options(cell))
    return over_time(cell, weights, x[None], state, True, True)[0]


def both_ways(t: Tensors, cell: Cell, sizes: Any, time_major: bool, merge: bool) -> Any:
    shape, time = ((STEPS, sizes[0]), [0]) if time_major else ((sizes[0], STEPS), [1])
    x = t.input("x", (*shape, sizes[1]), domain=DATA)
    (w0, state0), (w1, state1) = (at_rest(t, cell, sizes, prefix) for prefix in ("fw_", "bw_"))
    if cell.kind == "rnn":  # the auxiliary input and its weights are left out
        operands = [*cell.operands(w0), *state0, *cell.operands(w1), *state1, *[None] * 3]
    else:
        operands = [*cell.operands(w0), *cell.operands(w1), *state0, *state1, *[None] * 9]
    kind, options = cell.kind.upper(), cell_options(cell)
    options |= {"timeMajor": time_major, "mergeOutputs": merge}
    builtin, options_type = f"BIDIRECTIONAL_SEQUENCE_{kind}", f"BidirectionalSequence{kind}Options"
    write_as(t, builtin, [x, *operands], options_type, **options)
    forward = over_time(cell, w0, x, state0, time_major, True)
    backward = tf.reverse(over_time(cell, w1, tf.reverse(x, time), state1, time_major, True), time)
    return tf.concat([forward, backward], -1) if merge else [forward, backward]


@op_set(emits="RNN", values=FINITE)
@grid(sizes=SIZES, activation=list(FUSED_CODES))
def rnn_cell(t: Tensors, sizes, activation):
    return one_step(t, Cell("rnn", activation), sizes)


@op_set(emits="LSTM", values=FINITE)
@grid(sizes=SIZES, features=FEATURES)
def lstm_cell(t: Tensors, sizes, features=()):
    return one_step(t, Cell("lstm", features=features), sizes)


@op_set(emits="BIDIRECTIONAL_SEQUENCE_RNN", values=FINITE)
@grid(sizes=SIZES[:2], activation=["relu", "tanh"], time_major=BOTH, merge=BOTH)
def bidirectional_sequence_rnn(t: Tensors, sizes, activation, time_major, merge):
    return both_ways(t, Cell("rnn", activation), sizes, time_major, merge)


@op_set(emits="BIDIRECTIONAL_SEQUENCE_LSTM", values=FINITE)
@grid(sizes=SIZES[1:2], features=FEATURES, time_major=[True], merge=[False])
# With 2 x 8 units the states lie back to back, so a kernel that overruns one does so repeatably.
@grid(sizes=[(1, 3, 4), (2, 17, 8)], time_major=BOTH, merge=BOTH)
def bidirectional_sequence_lstm(t: Tensors, sizes, time_major, merge, features=()):
    return both_ways(t, Cell("lstm", features=features), sizes, time_major, merge)


@op_set(emits="SVDF", values=FINITE)
@grid(sizes=SIZES, rank=[1, 2], memory=[2, 5], activation=["none", "relu"])
def svdf(t: Tensors, sizes, rank, memory, activation):
    batch, depth, units = sizes
    x, bias = t.input("x", (batch, depth), domain=DATA), t.constant("bias", (units,))
    feature, time = (
        t.constant(name, (units * rank, size), domain=Domain(typical=(-1 / size, 1 / size)))
        for name, size in (("feature", depth), ("time", memory))
    )
    history = tf.Variable(tf.zeros((batch, units * rank * memory)))
    options = {"rank": rank, "fusedActivationFunction": FUSED_CODES[activation]}
    write_as(t, "SVDF", [x, feature, time, bias, history], "SVDFOptions", **options)
    older = tf.reshape(history.read_value(), (batch, -1, memory))[..., 1:]
    window = tf.concat([older, tf.matmul(x, feature, transpose_b=True)[..., None]], -1)
    total = tf.reduce_sum(tf.reshape(window * time, (batch, units, -1)), -1) + bias
    with tf.control_dependencies([history.assign(tf.reshape(window, (batch, -1)))]):
        return tf.identity(FUNCTIONS[activation](total))
