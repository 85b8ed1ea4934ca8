"""Work out what a model means: for each element, the values that a correct runtime may give.

The records in `operators/` speak of real values. All that is common to them happens here:

- Before an operator: quantized tensors are dequantized, and subnormal operands may be flushed,
  unless the operator only moves them.
- After it: the fused activation, if its options have one and its record does not say
  `own_activation`; then the rounding to the output's lattice, with saturation.
- A runtime's declared losses widen that one operator, before its activation.
- Variable tensors start at zero and, like resource variables, keep their values from one
  invocation to the next.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from opgrid.flatmodel.arrays import DTYPES, Array, Feed, dtype_name, is_inexact, numpy_dtype, widen
from opgrid.flatmodel.model import Lattice, Model, Operator, Tensor
from opgrid.semantics.arithmetic.activations import FUSED, activated
from opgrid.semantics.arithmetic.interval import (
    HALF,
    SINGLE,
    Amount,
    Draws,
    Interval,
    Misfit,
    NoMeaning,
    Precision,
    hull,
    precision_of,
)
from opgrid.semantics.arithmetic.lattices import (
    held_in_half,
    integers,
    requantized,
    requantized_in_half,
)
from opgrid.semantics.operators import RECORDS
from opgrid.semantics.records.builtin import Builtin, Node
from opgrid.semantics.records.losses import Losses, no_losses
from opgrid.semantics.records.weighted_sums import as_hybrid_kernels_read
from .half import check_fits_half, past_overflow
from .lossy import lossy_operands, lossy_result

__all__ = ["Arithmetic", "Evaluator", "LoadedModel", "NoMeaning", "evaluate", "evaluate_tensors"]

# "declared": each tensor's own type. "float16": float32 and quantized tensors may be held and
# computed in it.
# "rounded": one answer only, with the ideal result of each operator rounded to its type.
Arithmetic = Literal["declared", "float16", "rounded"]

_MAX_CALL_DEPTH = 64
# The operators with which converters give random draws another range, shape or type.
_KEEP_DRAWS = ("ADD", "SUB", "MUL", "DIV", "RESHAPE", "CAST", "GREATER_EQUAL")


def evaluate(
    model: Model,
    invocations: Sequence[Feed],
    arithmetic: Arithmetic = "declared",
    losses: Losses = no_losses,
) -> list[dict[str, Interval]]:
    """The outputs of each invocation by signature name, as integers where they are quantized.

    Raises `NoMeaning` if the records do not cover the model, or these inputs are not legal.
    """
    return Evaluator(model, arithmetic, losses).outputs(invocations)


def evaluate_tensors(
    model: Model, invocations: Sequence[Feed], arithmetic: Arithmetic = "declared"
) -> list[dict[int, Interval]]:
    """As `evaluate`, but every input and computed tensor of the main graph, by index."""
    machine = Evaluator(model, arithmetic)
    with np.errstate(all="ignore"):
        return [
            {t.index: as_stored(x, t) for t, x in values.items() if t.dtype in DTYPES or t.lattice}
            for values in machine.invoke(invocations)
        ]


class LoadedModel:
    """A model that is evaluated one invocation at a time, and keeps its state between them."""

    def __init__(
        self, model: Model, arithmetic: Arithmetic = "declared", losses: Losses = no_losses
    ) -> None:
        self._machine = Evaluator(model, arithmetic, losses)

    def invoke(self, feed: Feed) -> dict[str, Interval]:
        """Return the outputs, as `evaluate` does for one invocation."""
        return self._machine.outputs([feed])[0]

    def ideal_results(self, operator: Operator, operands: Sequence[Array | None]) -> list[Array]:
        """Return what an operator gives for real values, before it is rounded to its outputs."""
        node = Node(operator, SINGLE, self._machine)
        given = [None if x is None else Interval.exact(x) for x in operands]
        with np.errstate(all="ignore"), _explained(operator):
            return [x.ideal for x in self._machine.meant(RECORDS[operator.name], node, given)]

    def follow(
        self, feed: Feed, observed: Mapping[int, Array]
    ) -> list[dict[int, Interval] | NoMeaning]:
        """Return each operator's outputs by tensor index, or else why it has no meaning.

        `observed` holds a runtime's tensors of the main graph. Operators read those in place of
        the intervals before them, so neither errors nor widths build up along the graph.
        """
        with np.errstate(all="ignore"):
            return list(self._machine.follow(feed, observed))


@dataclass(eq=False)
class Evaluator:
    """One loaded model. It is the `Machine` that the records see."""

    model: Model
    arithmetic: Arithmetic = "declared"
    losses: Losses = no_losses
    resources: dict[Any, Any] = field(default_factory=dict)  # variable tensors too
    constants: dict[Tensor, Interval] = field(default_factory=dict)
    depth: int = 0
    fused: set[Tensor] = field(default_factory=set)  # those that a runtime need never hold
    seeds: int = 0  # how many were handed out

    def outputs(self, invocations: Sequence[Feed]) -> list[dict[str, Interval]]:
        with np.errstate(all="ignore"):
            ports = (self.model.signature_for(feed).outputs for feed in invocations)
            return [
                {name: as_stored(self.read(t, values), t) for name, t in outputs.items()}
                for outputs, values in zip(ports, self.invoke(invocations), strict=True)
            ]

    def invoke(self, invocations: Sequence[Feed]) -> Iterator[dict[Tensor, Interval]]:
        for feed in invocations:
            signature = self.model.signature_for(feed)
            if missing := signature.inputs.keys() - feed.keys():
                raise NoMeaning(f"no value is given for the input {min(missing)}")
            values = {t: self.loaded(feed[name], t) for name, t in signature.inputs.items()}
            for operator in self.model.graphs[signature.graph].operators:
                self.run(operator, values)
            yield values

    def follow(
        self, feed: Feed, observed: Mapping[int, Array]
    ) -> Iterator[dict[int, Interval] | NoMeaning]:
        values = {t: self.loaded(feed[n], t) for n, t in self.model.inputs.items() if n in feed}
        for operator in self.model.main.operators:
            try:
                self.run(operator, values)
                yield {
                    t.index: as_stored(values[t], t) for t in operator.outputs if t.dtype in DTYPES
                }
            except NoMeaning as error:
                self.depth = 0  # it may have been raised in a subgraph
                yield error
            for tensor in operator.outputs:
                got = observed.get(tensor.index)
                if got is not None and dtype_name(got) == tensor.dtype:
                    values[tensor] = _as_observed(
                        self.loaded(got, tensor), values.get(tensor), tensor
                    )

    def call(self, subgraph: int, operands: Sequence[Interval]) -> list[Interval]:
        if self.depth == _MAX_CALL_DEPTH:
            raise NoMeaning(f"subgraphs call each other more than {_MAX_CALL_DEPTH} deep")
        graph = self.model.graphs[subgraph]
        values = dict(zip(graph.inputs, operands, strict=True))
        self.depth += 1
        for operator in graph.operators:
            self.run(operator, values)
        self.depth -= 1
        return [self.read(tensor, values) for tensor in graph.outputs]

    def call_fused(self, subgraph: int, operands: Sequence[Interval]) -> list[Interval]:
        graph = self.model.graphs[subgraph]
        if self.arithmetic != "rounded":
            self.fused |= set(graph.tensors).difference(graph.outputs)
        return self.call(subgraph, operands)

    def assign(self, tensor: Tensor, value: Interval) -> None:
        self.resources[tensor] = self._written(value, tensor, 0)

    def requantized(self, x: Interval, lattice: Lattice, slack: Amount) -> Interval:
        return requantized(x, lattice, slack)

    def next_seed(self) -> int:
        self.seeds += 1
        return self.seeds

    def size(self, x: Interval, what: str) -> Array:
        return x.certain(what)

    def constant(self, stored: Array, tensor: Tensor) -> Interval:
        return self.loaded(stored, tensor)

    def meant(
        self, record: Builtin, node: Node, operands: Sequence[Interval | None]
    ) -> Sequence[Interval]:
        """The record's results, after the fused activation."""
        operands = as_hybrid_kernels_read(record, node.operator, operands)
        meant = record.meaning(node, *(lossy_operands(node, operands) if node.losses else operands))
        results = [meant] if isinstance(meant, Interval) else meant
        if node.losses:
            first, pairs = (
                next(iter(operands), None),
                zip(results, node.operator.outputs, strict=True),
            )
            results = [lossy_result(record, node, first, x, tensor) for x, tensor in pairs]
        activation = node.option("fusedActivationFunction")
        if not activation or record.own_activation:
            return results
        # Such a model is illegal, and yet kernels run it, as if it had no activation.
        if activation == FUSED.TANH and not record.may_fuse(node.operator, activation):
            return results
        return [activated(result, activation) for result in results]

    def read(self, tensor: Tensor, values: dict[Tensor, Interval]) -> Interval:
        for known in (values, self.resources, self.constants):
            if tensor in known:
                return known[tensor]
        if tensor.opaque:
            raise NoMeaning(f"the tensor {tensor.name} is stored in an unknown way")
        if tensor.constant is not None:
            value = self.constant(tensor.constant, tensor)
        elif tensor.is_state or 0 in tensor.shape:
            zeros = np.zeros(tensor.shape, float if tensor.lattice else numpy_dtype(tensor.dtype))
            value = Interval.exact(widen(zeros) if is_inexact(tensor.dtype) else zeros)
        else:
            raise NoMeaning(f"the tensor {tensor.name} is read before it is written")
        self.constants[tensor] = value
        return value

    def run(self, operator: Operator, values: dict[Tensor, Interval]) -> None:
        record = None if operator.custom and operator.name.isupper() else RECORDS.get(operator.name)
        if record is None:
            kind = "a custom operator" if operator.custom else "a builtin without a record"
            raise NoMeaning(f"{operator.name} is {kind}")
        for tensor in (*operator.inputs, *operator.outputs):
            if tensor and tensor.opaque:
                raise NoMeaning(f"the tensor {tensor.name} is stored in an unknown way")
        operands = [self.read(tensor, values) if tensor else None for tensor in operator.inputs]
        with _explained(operator):
            results = self._results(record, operator, operands)
        values.update(zip(operator.outputs, results, strict=True))

    def _results(
        self, record: Builtin, operator: Operator, operands: list[Interval | None]
    ) -> list[Interval]:
        node = Node(operator, self._precision(operator), self, self.losses(operator))
        given = [x for x in operands if x is not None]
        prepared = [
            x and _prepared(x, tensor, node.precision, record.moves)
            for x, tensor in zip(operands, operator.inputs, strict=True)
        ]
        activation = node.option("fusedActivationFunction")
        meant, results = self.meant(record, node, prepared), []
        if any(
            tensor and self._is_halved(tensor) for tensor in (*operator.inputs, *operator.outputs)
        ):
            check_fits_half(record, operator)
            if not record.moves:
                meant = [past_overflow(record, operator, prepared, x) for x in meant]
        for result, tensor in zip(meant, operator.outputs, strict=True):
            if not record.moves and result.or_nan is None and is_inexact(tensor.dtype):
                # A record that works on the ends alone has lost track of which may be NaN.
                result = result.nan_too(np.array(any(np.any(x.or_nan) for x in given)))
            if not (record.moves and not activation and _keeps_lattice(operator, tensor)):
                slack = record.slack if tensor.lattice else 0
                result = self._written(result, tensor, slack(node) if callable(slack) else slack)
            if any(x.random for x in given) and _keeps_moments(result, given, record.moves):
                result = replace(result, random=True, draws=_kept_draws(operator, given))
            results.append(result)
        return results

    def _precision(self, operator: Operator) -> Precision:
        """That of its first float output, or else input. Integer kernels may use float32."""
        for tensor in (*operator.outputs, *operator.inputs):
            if tensor and is_inexact(tensor.dtype):
                return HALF if self._is_halved(tensor) else precision_of(tensor.dtype)
        tensors = (tensor for tensor in (*operator.outputs, *operator.inputs) if tensor)
        return HALF if any(map(self._is_halved, tensors)) else SINGLE

    def _is_halved(self, tensor: Tensor) -> bool:
        if self.arithmetic != "float16":
            return False
        return self._fits_half if tensor.lattice else tensor.dtype in ("float32", "complex64")

    @cached_property
    def _fits_half(self) -> bool:
        """Float16 has 11 bits, so no correct runtime holds a 16-bit quantized model in it."""
        return not any(t.lattice and t.dtype == "int16" for t in self.model.tensors())

    def loaded(self, stored: Array, tensor: Tensor) -> Interval:
        if tensor.lattice:
            point = Interval.exact(tensor.lattice.real(stored))
            return held_in_half(point, tensor.lattice) if self._is_halved(tensor) else point
        if not is_inexact(tensor.dtype):
            return Interval.exact(stored)
        if self._is_halved(tensor):
            return Interval.exact(widen(stored), HALF).rounded()
        return Interval.exact(widen(stored), precision_of(tensor.dtype))

    def _written(self, x: Interval, tensor: Tensor, slack: Amount) -> Interval:
        if tensor.lattice:
            x = x if x.is_real else x.increasing(widen)
            requantize = requantized_in_half if self._is_halved(tensor) else self.requantized
            result = requantize(x, tensor.lattice, slack)
            result = hull(result, x) if tensor in self.fused else result
            return replace(result, random=True) if x.random else result
        if is_inexact(tensor.dtype) and self.arithmetic == "rounded":
            return Interval.exact(widen(x.ideal.astype(numpy_dtype(tensor.dtype))), x.precision)
        if is_inexact(tensor.dtype):
            return x.computed_in(HALF).rounded() if self._is_halved(tensor) and not x.random else x
        if tensor.dtype in DTYPES and x.ideal.dtype != (dtype := numpy_dtype(tensor.dtype)):
            cast = x.increasing(lambda each: each.astype(dtype))
            return replace(cast, random=x.random, draws=x.draws)
        return x


@contextmanager
def _explained(operator: Operator) -> Iterator[None]:
    try:
        yield
    except NoMeaning as error:
        raise type(error)(f"{operator.name}: {error}") from None
    except (ValueError, IndexError, TypeError, AttributeError, ArithmeticError) as error:
        # A model can hold any shapes and options, and NumPy is what finds most misfits.
        raise Misfit(f"{operator.name}: its operands or options do not fit ({error})") from error


def _as_observed(got: Interval, meant: Interval | None, tensor: Tensor) -> Interval:
    """A runtime may go on with more bits than it shows, so widen floats by their rounding."""
    if not is_inexact(tensor.dtype):
        return got
    if meant is None or meant.shape != got.shape:
        return got.widened(0.5)
    unsure = (meant.low != got.ideal) | (meant.high != got.ideal)
    return got.widened(0.5 * unsure) if unsure.any() else got


def _prepared(x: Interval, tensor: Tensor | None, precision: Precision, moves: bool) -> Interval:
    if not moves and tensor and is_inexact(tensor.dtype):
        own = x.precision if x.precision is HALF else precision_of(tensor.dtype)
        x = x.computed_in(own).flushed()
    return x.computed_in(precision)


def _keeps_lattice(operator: Operator, output: Tensor) -> bool:
    """Whether there are quantized operands, all with the output's scale and zero point."""
    lattices = [tensor.lattice for tensor in operator.inputs if tensor and tensor.lattice]
    if not (lattices and (own := output.lattice)) or any(
        each.scale.ndim for each in (own, *lattices)
    ):
        return False
    key = own.dtype, own.scale, own.zero_point
    return all((each.dtype, each.scale, each.zero_point) == key for each in lattices)


def _keeps_moments(result: Interval, operands: Sequence[Interval], moves: bool) -> bool:
    """Whether the result is one whole random sample, rearranged or mapped element by element."""
    sample, *others = sorted(operands, key=lambda x: not x.random)
    alone = not any(x.random or (x.ideal.size > 1 and not moves) for x in others)
    return alone and not result.is_exact and result.ideal.size == sample.ideal.size


def _kept_draws(operator: Operator, operands: Sequence[Interval]) -> Draws | None:
    """Independent draws stay so if each is mapped alone, by a function that is surely known."""
    sample, *others = sorted(operands, key=lambda x: not x.random)
    sure = all(x.is_exact for x in others) and not operator.outputs[0].lattice
    return sample.draws if sure and operator.name in _KEEP_DRAWS else None


def as_stored(x: Interval, tensor: Tensor) -> Interval:
    if not tensor.lattice:
        return x
    stored = integers(x, tensor.lattice)
    if x.or_nan is not None:
        stored = replace(stored, or_nan=None)
    return replace(stored, random=True) if x.random else stored
