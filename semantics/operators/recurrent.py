"""Recurrent layers. Their state lies in variable tensors, and outlasts the invocation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from opgrid.flatmodel.arrays import Array
from opgrid.flatmodel.model import Lattice, Tensor
from opgrid.semantics.arithmetic.activations import RECIPROCAL_ULPS, activated, logistic, tanh
from opgrid.semantics.arithmetic.interval import Interval, NoMeaning, hull, moved, quotient
from opgrid.semantics.arithmetic.lattices import requantized
from opgrid.semantics.arithmetic.sums import divided, quantized_on_the_fly, sum_of, sum_of_products
from opgrid.semantics.records import additions, roles
from opgrid.semantics.records.builtin import (
    DOUBLE_ROUNDING,
    FLOAT,
    QINT8,
    QINT16,
    Node,
    builtin,
)
from opgrid.semantics.records.weighted_sums import (
    INTEGER_ROUNDINGS,
    SHORT_MULTIPLIER,
    counted_in,
    rescaled,
    roundings_of,
)

Operands = Sequence[Interval | None]
State = tuple[Interval, ...]  # starts with the output
CellStep = Callable[[Interval, State], State]

_HYBRID = {2: additions.hybrid(), 3: additions.asymmetric()}
# An LSTM need not have an input gate, so the forget gate's weights tell.
_HYBRID_LSTM = {2: additions.hybrid(2), 3: additions.asymmetric(2)}
_TANH = 4  # the schema's code
_FIRST_NORM = 20  # the position of the input gate's layer norm among an LSTM's operands
_INTERMEDIATES = 5  # of an integer LSTM: one for each gate, and `h` before its projection
_NORMALIZED_STEP = 2.0**-10  # a gate's bias has its layer norm's scale times this
_LEAST_VARIANCE = 1e-8

_RNN_CELL = [roles.WEIGHTS, roles.WEIGHTS, roles.BIAS, roles.STATE]
# Eight matrices and three peepholes, the gates' biases, and the projection.
_LSTM_CELL = [*[roles.WEIGHTS] * 11, *[roles.BIAS] * 4, roles.WEIGHTS, roles.BIAS]
# The last four are the layer norms. LSTM's basic kernel has five operands in an order of its own.
_LONE_LSTM = [roles.DATA, *_LSTM_CELL, roles.STATE, roles.STATE, *[roles.WEIGHTS] * 4]

# The spec fixes an integer LSTM's gates to the format Q3.12, whose last two steps are noise.
Q3_12_STEP = 2.0**-12
Q3_12_ERROR = 2 * Q3_12_STEP


@builtin(
    "RNN", types=FLOAT, versions=_HYBRID, operands=[roles.DATA, *_RNN_CELL], own_activation=True
)
def rnn(op: Node, x: Interval, *operands: Interval) -> Interval:
    """One step of `h = activation(W x + R h + bias)`.

    Budget: each step has the errors of its sums and activations, and passes on those of the steps
    before. A hybrid kernel may round each vector to 8 bits first.
    """
    return _run(op, _rnn_step(op, operands[:3], 1), {op.input(4): operands[3]}, x[None], True)[0]


@builtin(
    "UNIDIRECTIONAL_SEQUENCE_RNN",
    types=FLOAT,
    versions=_HYBRID,
    operands=[roles.DATA, *_RNN_CELL],
    own_activation=True,
)
def unidirectional_sequence_rnn(op: Node, x: Interval, *operands: Interval) -> Interval:
    """RNN at each time of a sequence.

    Budget: that of RNN.
    """
    state = {op.input(4): operands[3]}
    return _run(op, _rnn_step(op, operands[:3], 1), state, x, op.option("timeMajor"))


@builtin(
    "BIDIRECTIONAL_SEQUENCE_RNN",
    types=FLOAT,
    versions=_HYBRID,
    operands=[roles.DATA, *_RNN_CELL * 2, roles.DATA, roles.WEIGHTS, roles.WEIGHTS],
    own_activation=True,
)
def bidirectional_sequence_rnn(op: Node, x: Interval, *operands: Interval) -> list[Interval]:
    """One RNN forwards and one backwards in time, their outputs apart or joined.

    An auxiliary input with weights feeds both. One without is the backward layer's input.

    Budget: that of RNN.
    """
    auxiliary, *extra = _padded(operands[8:], 3)
    layers = [
        (_rnn_step(op, operands[i : i + 3], i + 1, more), {op.input(i + 4): operands[i + 3]})
        for i, more in zip((0, 4), extra, strict=True)
    ]
    return _both_ways(op, layers, x, auxiliary, extra[0] is not None)


@builtin(
    "LSTM",
    types=FLOAT | QINT8 | QINT16,
    versions={
        2: additions.option("kernelType", "the basic kernel"),
        3: additions.hybrid(2),
        4: additions.asymmetric(2),
        5: QINT16,
    },
    operands=_LONE_LSTM,
    own_activation=True,
)
def lstm(op: Node, x: Interval, *operands: Interval) -> Interval | list[Interval]:
    """One step of `c = f c + i g` and `h = o activation(c)`, where each gate is an RNN step.

    Without an input gate, `i = 1 - f`. Peepholes add `c` to the gates, layer normalization comes
    before their biases, and a projection follows; `c` and the projection may be clipped.

    The basic kernel has one matrix for the gates i, g, f and o. It takes `h` and `c` as operands,
    and gives them as outputs, before two for scratch.

    Budget: the errors of its sums and activations. An integer kernel holds the gates and `c` in 16
    bits, and rounds each part of a gate's sum: to Q3.12, or before a normalization to the steps of
    that gate's intermediate tensor. It holds the variance in whole steps, and the normalized value
    with the 10 fractional bits that the bias's scale implies. It rounds `h` to the output's steps,
    and before a projection it may round `h` to those of the fifth intermediate tensor. Each bias
    counts in the unit of its sum, whatever scale it stores.
    """
    if op.option("kernelType"):
        return _basic_lstm(op, x, *operands)
    return _run(op, *_lone_lstm(op, operands), x[None], time_major=True)[0]


@builtin(
    "UNIDIRECTIONAL_SEQUENCE_LSTM",
    types=FLOAT | QINT8 | QINT16,
    versions={
        **_HYBRID_LSTM,
        4: additions.option("diagonalRecurrentTensors", "diagonal recurrent weights"),
        5: QINT16,
    },
    operands=_LONE_LSTM,
    own_activation=True,
)
def unidirectional_sequence_lstm(op: Node, x: Interval, *operands: Interval) -> Interval:
    """LSTM at each time of a sequence.

    Budget: that of LSTM.
    """
    return _run(op, *_lone_lstm(op, operands), x, op.option("timeMajor"))


@builtin(
    "BIDIRECTIONAL_SEQUENCE_LSTM",
    types=FLOAT,
    versions=_HYBRID_LSTM,
    operands=[roles.DATA, *_LSTM_CELL * 2, *[roles.STATE] * 4, roles.DATA, *[roles.WEIGHTS] * 8],
    own_activation=True,
)
def bidirectional_sequence_lstm(op: Node, x: Interval, *operands: Interval) -> list[Interval]:
    """One LSTM forwards and one backwards in time, as in BIDIRECTIONAL_SEQUENCE_RNN.

    Budget: that of LSTM.
    """
    auxiliary, *extra = _padded(operands[38:], 9)
    layers = []
    for side in (0, 1):
        first, held = 17 * side, 34 + 2 * side
        cell = _Lstm.of(op, operands[first : first + 17], first + 1, extra[4 * side :][:4], ())
        layers.append((cell.step, {op.input(i + 1): operands[i] for i in (held, held + 1)}))
    return _both_ways(op, layers, x, auxiliary, extra[1] is not None)


@builtin(
    "SVDF",
    types=FLOAT | QINT8,
    versions={2: additions.hybrid(), 3: QINT8, 4: additions.asymmetric()},
    slack=0,
    operands=[roles.DATA, roles.WEIGHTS, roles.WEIGHTS, roles.BIAS, roles.STATE],
    own_activation=True,
)
def svdf(
    op: Node, x: Interval, feature: Interval, time: Interval, bias: Interval | None, state: Interval
) -> Interval:
    """Each filter remembers its last products with the input, and weighs them by their age.

    A unit sums `rank` filters and a bias. An integer kernel rounds each product to the state's
    steps, and applies no activation, although LiteRT's demands that the option says RELU.

    Budget: the errors of the two sums, and those that the state brings along.
    """
    (filters, memory), rank, batch = time.shape, op.options.rank, x.shape[0]
    newest = _affine([_data(op, x, 1)], feature, None, exact=bool(op.step))
    if lattice := op.input(4).lattice:
        newest = requantized(newest, lattice, DOUBLE_ROUNDING)
    history = _joined([state.reshape(batch, filters, memory)[..., 1:], newest[..., None]])
    op.machine.assign(op.input(4), history.reshape(state.shape))

    def weighed(values: Array, weights: Array) -> Array:
        return np.asarray((values * weights).reshape(batch, filters // rank, rank * memory).sum(-1))

    roundings = roundings_of(op, rank * memory + 2)
    unit = op.input_step(2) * op.input_step(4)
    if bias and op.step:
        bias = counted_in(bias, op.input(3), unit)
    total = sum_of_products(weighed, history, time, roundings, bias)
    if op.step:
        return rescaled(op, total, unit)
    return activated(total, op.option("fusedActivationFunction"))


def _run(
    op: Node, step: CellStep, start: dict[Tensor, Interval], x: Interval, time_major: bool
) -> Interval:
    sequence = x if time_major else x.transpose(1, 0, 2)
    state, outputs = tuple(each.reshape(sequence.shape[1], -1) for each in start.values()), []
    for time in range(sequence.shape[0]):
        state = step(sequence[time], state)
        outputs.append(state[0])
    for (tensor, first), last in zip(start.items(), state, strict=True):
        op.machine.assign(tensor, last.reshape(first.shape))
    return moved(lambda *each: np.stack(each, 0 if time_major else 1), *outputs)


def _both_ways(
    op: Node,
    layers: Sequence[tuple[CellStep, dict[Tensor, Interval]]],
    x: Interval,
    auxiliary: Interval | None,
    feeds_both: bool,
) -> list[Interval]:
    time_major = op.option("timeMajor")
    backwards = np.s_[::-1] if time_major else np.s_[:, ::-1]
    if auxiliary and feeds_both:
        x, auxiliary = _joined([x, auxiliary]), None
    forward = _run(op, *layers[0], x, time_major)
    backward = _run(op, *layers[1], (auxiliary or x)[backwards], time_major)[backwards]
    return [_joined([forward, backward])] if op.option("mergeOutputs") else [forward, backward]


def _rnn_step(
    op: Node, operands: Sequence[Interval], first: int, auxiliary: Interval | None = None
) -> CellStep:
    """`first` is the position of the input weights among the operator's operands."""
    w, r, bias = operands
    weights = _joined([w, auxiliary, r])

    def step(x: Interval, state: State) -> State:
        total = _affine([_data(op, x, first), _data(op, state[0], first)], weights, bias)
        return (activated(total, op.option("fusedActivationFunction")),)

    return step


def _basic_lstm(
    op: Node, x: Interval, h: Interval, weights: Interval, bias: Interval, c: Interval
) -> list[Interval]:
    if op.step:
        raise NoMeaning("the basic kernel is covered only for floats")
    sums, units = _affine([x, h], weights, bias), c.shape[-1]
    i, g, f, o = (sums[..., start : start + units] for start in range(0, 4 * units, units))
    c = _sigmoid(f) * c + _sigmoid(i) * tanh(g)
    h = _sigmoid(o) * tanh(c)
    for position, value in ((1, h), (4, c)):
        if op.input(position).is_state:
            op.machine.assign(op.input(position), value)
    return [h, c, *(each.open(np.ones(each.shape, bool)) for each in (_joined([x, h]), sums))]


def _lone_lstm(op: Node, operands: Sequence[Interval]) -> tuple[CellStep, dict[Tensor, Interval]]:
    operands = _with_counted_biases(op, operands) if op.step else operands
    cell = _Lstm.of(op, operands[:17], 1, (), operands[19:])
    state = {op.input(i + 1): operands[i] for i in (17, 18)}
    return cell.integer_step if op.step else cell.step, state


def _with_counted_biases(op: Node, operands: Sequence[Interval]) -> list[Interval]:
    """An integer kernel adds a bias in the unit of its sum, whatever scale the bias stores."""
    given, lent = [None, *_padded(operands, 23)], op.operator.intermediates
    units = {}
    for gate in range(4):
        if given[_FIRST_NORM + gate]:
            units[12 + gate] = op.input_step(_FIRST_NORM + gate) * _NORMALIZED_STEP
        elif given[1 + gate]:
            units[12 + gate] = op.input_step(0) * op.input_step(1 + gate)
    if given[16] and len(lent) == _INTERMEDIATES and (hidden := lent[4].lattice):
        units[17] = float(hidden.scale) * op.input_step(16)
    return [
        counted_in(x, op.input(position), units[position]) if x and position in units else x
        for position, x in enumerate(operands, 1)
    ]


@dataclass(frozen=True, eq=False)
class _Lstm:
    """The gates' weights are stacked in the order input (if it has one), forget, cell, output."""

    op: Node
    first: int  # the position of its first weights among the operator's operands
    weights: Interval  # of the input, the auxiliary input and the last output, side by side
    bias: Interval
    peepholes: Operands  # this and `norms` have four places
    norms: Operands
    projection: Interval | None
    projection_bias: Interval | None

    @staticmethod
    def of(op: Node, operands: Operands, first: int, extra: Operands, norms: Operands) -> "_Lstm":
        recurrent = [r and (moved(np.diag, r) if len(r.shape) == 1 else r) for r in operands[4:8]]
        parts = [_joined(gates, 0) for gates in (operands[:4], extra, recurrent) if any(gates)]
        peepholes = [*operands[8:10], None, operands[10]]
        bias = _joined(operands[11:15])
        return _Lstm(op, first, _joined(parts), bias, peepholes, _padded(norms, 4), *operands[15:])

    def step(self, x: Interval, state: State) -> State:
        (h, c), data = state, partial(_data, self.op, position=self.first + 1)
        activation = self.op.option("fusedActivationFunction")
        bias = None if any(self.norms) else self.bias
        sums = _affine([data(x), data(h)], self.weights, bias)

        def gate(number: int, c: Interval) -> Interval:
            total = self._part(sums, number, c)
            if peephole := self.peepholes[number]:
                # The product may be the first term of the sum as well as the last.
                term = peephole * c
                total = (total + term).widened(0, self._reordering(term))
            if norm := self.norms[number]:
                total = _standardized(total) * norm + self._part(self.bias, number, c)
            return total

        forget = _sigmoid(gate(1, c))
        admit = _sigmoid(gate(0, c)) if self._has_input_gate(c) else 1.0 - forget
        c = self._clipped(forget * c + admit * activated(gate(2, c), activation), "cellClip")
        h = _sigmoid(gate(3, c)) * activated(c, activation)
        if self.projection:
            h = self._clipped(_affine([data(h)], self.projection, self.projection_bias), "projClip")
        return h, c

    def integer_step(self, x: Interval, state: State) -> State:
        (h, c), depth, machine = state, x.shape[-1], self.op.machine
        output, cell = (self.op.input(position).lattice for position in (18, 19))
        if not (output and cell) or self.op.option("fusedActivationFunction") != _TANH:
            raise NoMeaning("an integer cell needs quantized state and tanh")
        if len(self.op.operator.intermediates) > _INTERMEDIATES:
            raise NoMeaning("an integer cell whose gates have 8 bits is not covered")
        bias = None if any(self.norms) else self.bias
        fed = _affine([x], self.weights[:, :depth], bias, exact=True)
        kept = _affine([h], self.weights[:, depth:], None, exact=True)

        def gate(number: int, c: Interval) -> Interval:
            terms = [self._part(each, number, c) for each in (fed, kept)]
            if peephole := self.peepholes[number]:
                terms.append(peephole * c)
            if norm := self.norms[number]:
                step = float(self._intermediate(number).scale)
                scaled = _standardized_steps(_sum_in_16_bits(terms, step), step) * norm
                total = scaled + self._part(self.bias, number, c)
                # The bias's 10 further bits may be rounded away before the sum is rescaled.
                terms = [total.widened(0, self.op.input_step(_FIRST_NORM + number) / 2)]
            activation = tanh if number == 2 else logistic
            return activation(_sum_in_16_bits(terms, Q3_12_STEP)).widened(0, Q3_12_ERROR)

        forget = gate(1, c)
        admit = gate(0, c) if self._has_input_gate(c) else 1.0 - forget
        # Each of the two products is rounded to the cell's steps, and so is the limit.
        c = self._clipped(forget * c + admit * gate(2, c), "cellClip")
        c = machine.requantized(c, cell, 0.5 + 2 * DOUBLE_ROUNDING)
        h = gate(3, c) * tanh(c).widened(0, Q3_12_ERROR)
        if self.projection:
            lattice = self._intermediate(4)
            h = h.clipped(*lattice.real(np.array(lattice.limits)))
            hidden = hull(machine.requantized(h, lattice, DOUBLE_ROUNDING), h)
            h = _affine([hidden], self.projection, self.projection_bias, exact=True)
            if (limit := self.op.option("projClip")) > 0:
                inner = limit // self.op.step * self.op.step  # the limit may be rounded inwards
                h = hull(h.clipped(-limit, limit), h.clipped(-inner, inner))
        return machine.requantized(h, output, DOUBLE_ROUNDING), c

    def _intermediate(self, number: int) -> Lattice:
        lent = self.op.operator.intermediates
        if number >= len(lent) or not (lattice := lent[number].lattice):
            raise NoMeaning(f"it lacks the scale of intermediate tensor {number}")
        return lattice

    def _has_input_gate(self, c: Interval) -> bool:
        return self.bias.shape[0] == 4 * c.shape[-1]

    def _part(self, stacked: Interval, number: int, c: Interval) -> Interval:
        start = (number - (not self._has_input_gate(c))) * c.shape[-1]
        return stacked[..., start : start + c.shape[-1]]

    def _reordering(self, term: Interval) -> Array:
        return np.asarray(self.weights.shape[1] * self.op.precision.eps * term.magnitude)

    def _clipped(self, x: Interval, option: str) -> Interval:
        limit = self.op.option(option)
        return x.clipped(-limit, limit) if limit > 0 else x


def _sigmoid(x: Interval) -> Interval:
    """A cell may take it as `(1 + tanh(x / 2)) / 2`, whose error is absolute."""
    return logistic(x).widened(0, x.precision.eps)


def _sum_in_16_bits(terms: Sequence[Interval], step: float) -> Interval:
    """Each term is rounded to these steps. It may saturate, and so may each partial sum."""

    def saturating(x: Interval) -> Interval:
        return hull(x, x.clipped(-(2**15) * step, (2**15 - 1) * step))

    first, *others = (saturating(x.widened(0, (0.5 + DOUBLE_ROUNDING) * step)) for x in terms)
    return reduce(lambda total, term: saturating(total + term), others, first)


def _standardized_steps(x: Interval, step: float) -> Interval:
    """In integers, where the variance may come from the mean square by a short reciprocal."""

    def mean(values: Interval) -> Interval:
        return values.increasing(lambda each: each.mean(-1, keepdims=True))

    # Moving the values changes their deviation by no more than the root mean square of the moves.
    moves = np.sqrt(np.mean(x.radius**2, -1, keepdims=True))
    deviation = Interval.exact(x.ideal.std(-1, keepdims=True), x.precision).widened(0, moves)
    lost = step**2 + SHORT_MULTIPLIER * mean(abs(x).increasing(np.square)).high
    variance = abs(deviation).increasing(np.square).widened(0, lost).clipped(0, np.inf)
    centered = (x - mean(x)).widened(0, step / 2)
    most = np.sqrt(x.shape[-1])  # no value lies more deviations from the mean
    root = (variance + _LEAST_VARIANCE).increasing(np.sqrt).off_by(SHORT_MULTIPLIER)
    normalized = quotient(centered, root).clipped(-most, most)
    return normalized.widened(0, (0.5 + DOUBLE_ROUNDING) * _NORMALIZED_STEP)


def _standardized(x: Interval) -> Interval:
    def mean(values: Interval) -> Interval:
        return divided(sum_of(lambda v: v.sum(-1, keepdims=True), values, x.shape[-1]), x.shape[-1])

    centered = x - mean(x)
    variance = mean(abs(centered).increasing(np.square).rounded()).clipped(0, np.inf)
    deviation = (variance + _LEAST_VARIANCE).increasing(np.sqrt).widened(RECIPROCAL_ULPS)
    return quotient(centered, deviation).widened(RECIPROCAL_ULPS)


def _data(op: Node, x: Interval, position: int) -> Interval:
    """A vector as the weights at this position meet it."""
    return quantized_on_the_fly(x, -1) if op.input(position).lattice and not op.step else x


def _affine(
    vectors: Sequence[Interval], weights: Interval, bias: Interval | None, exact: bool = False
) -> Interval:
    roundings = INTEGER_ROUNDINGS if exact else weights.shape[1] + 1
    return sum_of_products(lambda x, w: x @ w.T, _joined(vectors), weights, roundings, bias)


def _joined(parts: Operands, axis: int = -1) -> Interval:
    return moved(lambda *each: np.concatenate(each, axis), *filter(None, parts))


def _padded(operands: Operands, count: int) -> list[Interval | None]:
    return [*operands, *[None] * (count - len(operands))]
