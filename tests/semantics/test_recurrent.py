"""The recurrent builtins against LiteRT's kernels, over several invocations."""

import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from one_operator import OPTIMIZED, REFERENCE, Operand, build, floats, integers, result

few = settings(max_examples=8)
SEEDS = st.integers(0, 2**32 - 1).map(np.random.default_rng)
FLAG = st.booleans()
KERNELS = [REFERENCE, OPTIMIZED]
TIME, BATCH, DEPTH, UNITS = 2, 3, 5, 4
TANH = {"fusedActivationFunction": 4}


def weights(rng, shape, hybrid=False):
    if hybrid:
        return integers(rng, shape, 0.3 / 127, kind="constant")
    return floats(rng, shape, "constant", 0.3)


def state(size=UNITS, dtype="float32", scale=None):
    return Operand(np.zeros((BATCH, size), dtype), "state", scale)


def sequence(rng, time_major):
    return floats(rng, (TIME, BATCH, DEPTH) if time_major else (BATCH, TIME, DEPTH))


def gates(rng, shape, coupled=False, hybrid=False):
    return [None if coupled and i == 0 else weights(rng, shape, hybrid) for i in range(4)]


def lstm_weights(rng, coupled=False, peephole=False, projection=False, hybrid=False):
    outputs = 3 if projection else UNITS
    return [
        *gates(rng, (UNITS, DEPTH), coupled, hybrid),
        *gates(rng, (UNITS, outputs), coupled, hybrid),
        *(gates(rng, (UNITS,), coupled, hybrid)[:3] if peephole else [None] * 3),
        *gates(rng, (UNITS,), coupled),
        *([weights(rng, (3, UNITS), hybrid), weights(rng, (3,))] if projection else [None] * 2),
    ]


def assert_narrow(right, hybrid):
    assert np.median(right.high - right.low) < (0.05 if hybrid else 1e-4)


@settings(max_examples=15)
@given(SEEDS, FLAG, FLAG, FLAG, FLAG, st.sampled_from(["float", "norms", "hybrid"]))
def test_lstm(rng, time_major, coupled, peephole, projection, kind):
    hybrid = kind == "hybrid"
    cell = lstm_weights(rng, coupled, peephole, projection, hybrid)
    norms = gates(rng, (UNITS,), coupled) if kind == "norms" else [None] * 4
    operands = [
        sequence(rng, time_major),
        *cell,
        state(3 if projection else UNITS),
        state(),
        *norms,
    ]
    options = TANH | {"timeMajor": time_major, "cellClip": 0.4}
    builtin, table = "UNIDIRECTIONAL_SEQUENCE_LSTM", "UnidirectionalSequenceLSTMOptions"
    right = build(builtin, operands, [result()], table, **options).check(KERNELS, 2)
    assert_narrow(right, kind != "float")


@few
@given(SEEDS, FLAG, st.sampled_from(["none", "both", "backward"]))
def test_bidirectional_lstm(rng, time_major, auxiliary):
    extra = [None if auxiliary == "none" else sequence(rng, time_major), *[None] * 8]
    if auxiliary == "both":
        extra[1:] = gates(rng, (UNITS, DEPTH)) + gates(rng, (UNITS, DEPTH))
    cells = lstm_weights(rng) + lstm_weights(rng)
    operands = [sequence(rng, time_major), *cells, *(state() for _ in range(4)), *extra]
    builtin, table = "BIDIRECTIONAL_SEQUENCE_LSTM", "BidirectionalSequenceLSTMOptions"
    built = build(builtin, operands, [result(), result()], table, timeMajor=time_major, **TANH)
    assert_narrow(built.check(KERNELS), False)


@few
@given(SEEDS, FLAG, FLAG, FLAG, st.sampled_from(["none", "both", "backward"]))
def test_bidirectional_rnn(rng, time_major, merge, hybrid, auxiliary):
    # LiteRT's kernel is wrong for these, or crashes.
    assume(not (hybrid if time_major else auxiliary == "backward"))

    def layer():
        matrices = (weights(rng, (UNITS, size), hybrid) for size in (DEPTH, UNITS))
        return [*matrices, weights(rng, (UNITS,)), state()]

    extra = [None if auxiliary == "none" else sequence(rng, time_major), None, None]
    if auxiliary == "both":
        extra[1:] = (weights(rng, (UNITS, DEPTH), hybrid) for _ in range(2))
    operands = [sequence(rng, time_major), *layer(), *layer(), *extra]
    options = TANH | {"timeMajor": time_major, "mergeOutputs": merge}
    builtin, table = "BIDIRECTIONAL_SEQUENCE_RNN", "BidirectionalSequenceRNNOptions"
    built = build(builtin, operands, [result() for _ in range(2 - merge)], table, **options)
    assert_narrow(built.check(KERNELS, 2), hybrid)


@few
@given(SEEDS, st.integers(1, 2), st.sampled_from(["float", "hybrid", "integer"]))
def test_svdf(rng, rank, kind):
    filters, memory = UNITS * rank, 3
    feature, time = (weights(rng, (filters, size), kind != "float") for size in (DEPTH, memory))
    x, bias, y = floats(rng, (BATCH, DEPTH)), weights(rng, (UNITS,)), result()
    history = state(filters * memory)
    if kind == "integer":
        x, y = integers(rng, (BATCH, DEPTH), 1 / 127, 3), result("int8", 0.002, -128)
        time = integers(rng, (filters, memory), 1e-5, kind="constant", dtype="int16")
        history = state(filters * memory, "int16", 1e-4)
        bias = Operand(rng.integers(0, 10**8, UNITS, "int32"), "constant", 1e-9)
    options = {"rank": rank, "fusedActivationFunction": 1}
    built = build("SVDF", [x, feature, time, bias, history], [y], "SVDFOptions", **options)
    built.check(KERNELS, 4)
