"""Run a model by its ideal values, with one operator in the hands of a mutant."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from opgrid.flatmodel.arrays import DTYPES, Array, Feed, blank, dtype_name, numpy_dtype
from opgrid.flatmodel.model import Lattice, Model, Operator, Tensor
from opgrid.semantics.arithmetic.interval import Interval
from opgrid.semantics.evaluation.evaluate import Evaluator, as_stored
from opgrid.semantics.operators import RECORDS
from opgrid.semantics.records.builtin import Builtin

Operands = Sequence[Array | None]  # as the tensors store them: integers, if they are quantized
Results = list[Array]


@dataclass(frozen=True, eq=False)
class KernelCall:
    """One run of an operator. A mutant gets it, and returns what a wrong kernel would give."""

    operator: Operator
    operands: Operands
    earlier: "KernelCall | None"  # the same operator's run before this one
    compute: Callable[[Operator, Operands, bool], Results]

    @property
    def record(self) -> Builtin:
        return RECORDS[self.operator.name]

    @cached_property
    def right(self) -> Results:
        return self.compute(self.operator, self.operands, True)

    def tensor(self, position: int) -> Tensor | None:
        return self.operator.inputs[position] if position < len(self.operands) else None

    def operand(self, position: int) -> Array | None:
        return self.operands[position] if position < len(self.operands) else None

    def option(self, name: str) -> Any:
        return getattr(self.operator.options, name, None)

    def with_operands(self, changed: Mapping[int, Array]) -> Results | None:
        if all(
            np.array_equal(x, np.asarray(self.operands[position]))
            for position, x in changed.items()
        ):
            return None
        return self._changed(
            self.operator, [changed.get(i, x) for i, x in enumerate(self.operands)]
        )

    def with_options(self, **changed: Any) -> Results | None:
        if not self.operator.options or all(self.option(n) == v for n, v in changed.items()):
            return None
        options = copy.copy(self.operator.options)
        vars(options).update(changed)
        return self._changed(replace(self.operator, options=options), self.operands)

    def with_lattice(self, tensor: Tensor, lattice: Lattice) -> Results:
        """The same integers, read or written with another scale or zero point."""
        other = replace(tensor, dtype=lattice.dtype, lattice=lattice)
        inputs = tuple(other if each is tensor else each for each in self.operator.inputs)
        outputs = tuple(other if each is tensor else each for each in self.operator.outputs)
        return self._changed(replace(self.operator, inputs=inputs, outputs=outputs), self.operands)

    def without_state(self) -> Results:
        return self.compute(self.operator, self.operands, False)

    def _changed(self, operator: Operator, operands: Operands) -> Results:
        right = self.right  # first, so that the state which remains is the mutant's
        results = self.compute(operator, operands, True)
        return [_in_shape_of(own, wrong) for own, wrong in zip(right, results, strict=False)]


def _in_shape_of(right: Array, wrong: Array) -> Array:
    """Many runtimes take an output's shape from the model, so only its values can betray them."""
    if wrong.shape == right.shape or wrong.ndim != right.ndim:
        return wrong
    both = tuple(slice(min(sizes)) for sizes in zip(right.shape, wrong.shape, strict=True))
    fitted = blank(dtype_name(right), right.shape).copy()
    fitted[both] = wrong[both]
    return fitted


# It returns None where it would do just what a right kernel does.
Mutant = Callable[[KernelCall], Results | None]


# By the number of an operator's call: its right results, and the variable tensors after it.
RightSteps = dict[int, tuple[Results, dict[Any, Any]]]


def outputs_with(
    mutant: Mutant,
    operator: Operator,
    model: Model,
    feeds: Sequence[Feed],
    known: RightSteps | None = None,
) -> list[Feed]:
    """Return each invocation's outputs. Raise NoMeaning if the mutant's work makes no sense.

    Mutants of one operator on the same feeds may share `known`, and spare each other work.
    """
    runs = _MutatedEvaluator(model, target=operator, mutant=mutant, known=known).outputs(feeds)
    return [{n: _in_own_type(x, model.outputs[n]) for n, x in own.items()} for own in runs]


@dataclass(eq=False, kw_only=True)
class _MutatedEvaluator(Evaluator):
    target: Operator
    mutant: Mutant
    known: RightSteps | None  # None from the moment that the mutant has changed anything
    last_call: KernelCall | None = field(default=None)
    calls: int = 0

    def run(self, operator: Operator, values: dict[Tensor, Interval]) -> None:
        if operator is not self.target:
            return super().run(operator, values)
        operands = [
            _in_own_type(as_stored(self.read(t, values), t), t) if t else None
            for t in operator.inputs
        ]
        before, known, number = dict(self.resources), self.known, self.calls
        self.calls += 1

        def compute(changed: Operator, given: Operands, with_state: bool) -> Results:
            if not (is_right := changed is operator and given is operands and with_state):
                self.known = None
            if known is None or not is_right:
                return evaluated(changed, given, with_state)
            if number not in known:
                known[number] = evaluated(changed, given, with_state), dict(self.resources)
            self.resources = dict(known[number][1])
            return known[number][0]

        def evaluated(changed: Operator, given: Operands, with_state: bool) -> Results:
            self.resources = dict(before) if with_state else {}
            own = {
                tensor: self.loaded(x, tensor)
                for tensor, x in zip(changed.inputs, given, strict=True)
                if tensor and x is not None and not tensor.is_state
            }
            Evaluator.run(self, changed, own)
            return [_in_own_type(as_stored(own[t], t), t) for t in changed.outputs]

        call = self.last_call = KernelCall(operator, operands, self.last_call, compute)
        if wrong := self.mutant(call):
            self.known = None
        for tensor, result in zip(operator.outputs, wrong or call.right, strict=False):
            values[tensor] = self.loaded(result, tensor)
        return None


def _in_own_type(x: Interval, tensor: Tensor) -> Array:
    return x.ideal.astype(numpy_dtype(tensor.dtype)) if tensor.dtype in DTYPES else x.ideal
