"""How far a quantized model could be from its graph, if its scales were well chosen.

The model is evaluated on real values, and none of its own scales is used. Calibration samples give
each quantized tensor a range. A well-chosen scale spreads the type's steps over that range, so it
loses half of such a step, and what lies outside the range.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import permutations

import numpy as np

from opgrid.flatmodel.arrays import Array, Feed, widen
from opgrid.flatmodel.model import Lattice, Model, Operator, Tensor
from opgrid.semantics.arithmetic.interval import Amount, Interval, hull
from opgrid.semantics.operators import RECORDS
from opgrid.semantics.records.builtin import type_name
from opgrid.semantics.records.roles import Role
from .against_graph import GraphEvaluator, GraphFacts

# Values that are so many times larger than all others are a mask's, or a fill for padding.
_GAP = 128
# Such a value does its job if it saturates at so many times the others.
_HEADROOM = 4


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    trimmed: bool = False  # huge values lie outside it

    @property
    def size(self) -> float:
        return max(-self.low, self.high)


def allowed_loss(
    model: Model, invocations: Sequence[Feed], calibration: Sequence[Feed], graph: GraphFacts
) -> list[dict[str, Array]]:
    """Return how far each output element may be from the graph's. Raises NoMeaning.

    All feeds hold real values.
    """

    def widths(ranges: Mapping[Tensor, Range], exact_ends: bool = False) -> list[dict[str, Array]]:
        evaluator = _WellScaled(model, graph=graph, ranges=ranges, exact_ends=exact_ends)
        outputs = evaluator.real_outputs(invocations)
        return [{name: _width(x) for name, x in own.items()} for own in outputs]

    seen = calibrated_values(model, calibration)
    allowed = widths({tensor: whole_range(values) for tensor, values in seen.items()})
    trimmed = {tensor: without_huge_values(values) for tensor, values in seen.items()}
    if not any(each.trimmed for each in trimmed.values()):
        return allowed
    # Those scales are better only if no element pays for them, and so the worst one counts.
    return [
        {name: np.minimum(own[name], others[name].max(initial=0)) for name in own}
        for own, others in zip(allowed, widths(trimmed, exact_ends=True), strict=True)
    ]


def calibrated_values(model: Model, calibration: Sequence[Feed]) -> dict[Tensor, Array]:
    """Return the finite values that each quantized tensor would have, if nothing were rounded."""
    calibrator = _Calibrator(model)
    calibrator.real_outputs(calibration)
    return {tensor: np.concatenate(values) for tensor, values in calibrator.seen.items()}


def well_chosen_step(values: Array, lattice: Lattice) -> float:
    """The step of a symmetric range that holds these values."""
    return _step(whole_range(values[np.isfinite(values)]), lattice)


@dataclass(eq=False)
class _OnRealValues(GraphEvaluator):
    """Leaves to `stored` what happens to the values of a quantized tensor."""

    def __post_init__(self) -> None:
        self._written_lattices = {t.lattice for op in self.model.operators() for t in op.outputs}

    def stored(self, x: Interval, tensor: Tensor, writer: Operator | None) -> Interval:
        raise NotImplementedError

    def loaded(self, stored: Array, tensor: Tensor) -> Interval:
        if not tensor.lattice:
            return super().loaded(stored, tensor)
        real = widen(stored) if tensor.constant is None else tensor.lattice.real(stored)
        return self.stored(Interval.exact(real), tensor, None)

    def constant(self, stored: Array, tensor: Tensor) -> Interval:
        return self.loaded(stored, tensor) if tensor.lattice else super().constant(stored, tensor)

    def requantized(self, x: Interval, lattice: Lattice, slack: Amount) -> Interval:
        """The scales inside an operator, such as an integer LSTM's, are taken as they are."""
        return x if lattice in self._written_lattices else super().requantized(x, lattice, slack)

    def run(self, operator: Operator, values: dict[Tensor, Interval]) -> None:
        super().run(operator, values)
        if operator.name == "DEQUANTIZE" and (source := operator.inputs[0]) and source.lattice:
            # Its float error grows with the scale, and so would excuse a huge one.
            values[operator.outputs[0]] = self.read(source, values).widened(2)
        for tensor in operator.outputs:
            if tensor.lattice:
                values[tensor] = self.stored(values[tensor], tensor, operator)


@dataclass(eq=False)
class _Calibrator(_OnRealValues):
    seen: dict[Tensor, list[Array]] = field(default_factory=dict)

    def stored(self, x: Interval, tensor: Tensor, writer: Operator | None) -> Interval:
        self.seen.setdefault(tensor, []).append(x.ideal[np.isfinite(x.ideal)])
        return Interval.exact(x.ideal, x.precision)


@dataclass(eq=False)
class _WellScaled(_OnRealValues):
    ranges: Mapping[Tensor, Range] = field(default_factory=dict)
    exact_ends: bool = False  # scales are chosen with such care that a mask's values lose nothing
    _steps: dict[Tensor, float] = field(default_factory=dict)

    def run(self, operator: Operator, values: dict[Tensor, Interval]) -> None:
        super().run(operator, values)
        if data := self._data_within_its_limit(operator):
            # The graph's limit may lie further out, and have saturated at the end of the range.
            result, unlimited = operator.outputs[0], self.read(data, values)
            if unlimited.shape == values[result].shape:
                values[result] = hull(values[result], unlimited)

    def _data_within_its_limit(self, operator: Operator) -> Tensor | None:
        """The operand of a MAXIMUM or MINIMUM whose calibrated range a constant does not cut."""
        if operator.name not in ("MAXIMUM", "MINIMUM"):
            return None
        for data, limit in permutations(filter(None, operator.inputs)):
            if limit.constant is None or not limit.lattice or data not in self._steps:
                continue
            at, span = limit.lattice.real(limit.constant), self.ranges[data]
            cut = at - span.low if operator.name == "MAXIMUM" else span.high - at
            if (cut <= self._steps[data]).all():
                return data
        return None

    def stored(self, x: Interval, tensor: Tensor, writer: Operator | None) -> Interval:
        lattice = tensor.lattice
        assert lattice
        if self.skipped_rounding and tensor.constant is None:
            x = x.widened(0, self.skipped_rounding)
        own_step = float(lattice.scale.max())
        ends = lattice.real(np.array(lattice.limits[0])), lattice.real(np.array(lattice.limits[1]))
        saturated = x.clipped(float(ends[0].min()), float(ends[1].max()))
        if self.graph.asks_for(lattice):
            # The graph rounds and saturates too. If it does so elsewhere, the outputs show that.
            return saturated.widened(0, own_step / 2)
        record = RECORDS.get(writer.name) if writer else None
        if (record and tensor.dtype in record.fixed_lattices) or tensor not in self.ranges:
            return hull(x, saturated).widened(0, own_step / 2)
        span, step = self.ranges[tensor], _step(self.ranges[tensor], lattice)
        if record and writer and record.must_keep_lattice(type_name(tensor)):
            data = [t for t in record.tensors(writer, Role.DATA) if t.constant is None]
            step = max([step, *(self._steps.get(t, 0) for t in data)])
        self._steps[tensor] = step
        # Every lattice holds zero, but a constant that is zero may have been rounded to it.
        on_a_step = (x.magnitude == 0) & (tensor.constant is None)
        if self.exact_ends:
            on_a_step = (x.low == x.high) & np.isin(x.magnitude, (0, span.size))
        return hull(x, x.clipped(span.low, span.high)).widened(0, np.where(on_a_step, 0, step / 2))


def _step(span: Range, lattice: Lattice) -> float:
    first, last = lattice.limits
    return span.size / ((last - first) // 2)


def whole_range(values: Array) -> Range:
    return Range(float(values.min(initial=0)), float(values.max(initial=0)))


def without_huge_values(values: Array) -> Range:
    sizes = np.sort(np.abs(values[values != 0]))
    # A gap with few values below it only says that those are near zero by chance.
    gaps = [
        i for i in np.flatnonzero(sizes[1:] > _GAP * sizes[:-1]) if i >= max(sizes.size / 16, 3)
    ]
    if not gaps:
        return whole_range(values)
    size = _HEADROOM * float(sizes[gaps[0]])
    return Range(-size, size, trimmed=True)


def _width(x: Interval) -> Array:
    """Both the graph's value and a well-scaled model's lie in the interval."""
    if x.ideal.dtype.kind in "Oc" or x.random:
        return np.full(x.shape, np.inf)
    with np.errstate(all="ignore"):
        width = x.high.astype(float) - x.low.astype(float)
    return np.asarray(np.where(np.isnan(width) | x.may_be_nan, np.inf, width))
