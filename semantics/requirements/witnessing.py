"""Ask whether a case is a witness: whether a mutant's answer would fail it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from opgrid.flatmodel.arrays import Feed
from opgrid.flatmodel.model import Model, Operator
from opgrid.semantics.arithmetic.interval import NoMeaning
from .calls import KernelCall, Mutant, RightSteps, outputs_with


@dataclass(frozen=True, eq=False)
class Testbed:
    """One operator of a case, on which mutants can be tried."""

    model: Model
    operator: Operator
    feeds: Sequence[Feed]
    passes: Callable[[Sequence[Feed]], bool]  # given the outputs of each invocation

    def catches(self, mutant: Mutant) -> bool:
        """A mutant that cannot even compute, as with a size that no longer fits, is caught."""
        if self._calls is None:
            return False
        try:
            outputs = self.outputs_with(mutant)
        except NoMeaning:
            return True
        except MemoryError:  # it has made a size huge, and so shows nothing
            return False
        return outputs is not None and not self.passes(outputs)

    def outputs_with(self, mutant: Mutant) -> list[Feed] | None:
        """Return the model's outputs, or None if the mutant changes nothing here."""
        calls, model = self._calls or [], self.model
        if model.has_state or len(calls) != len(self.feeds):
            return outputs_with(mutant, self.operator, model, self.feeds, self._right_steps)
        with np.errstate(all="ignore"):
            results = [mutant(call) for call in calls]
        if not any(results):
            return None
        if not set(model.outputs.values()) <= set(self.operator.outputs):
            answers = iter(results)
            return outputs_with(lambda call: next(answers), self.operator, model, self.feeds)
        places = {name: self.operator.outputs.index(t) for name, t in model.outputs.items()}
        return [
            {name: (wrong or call.right)[place] for name, place in places.items()}
            for call, wrong in zip(calls, results, strict=True)
        ]

    @cached_property
    def _right_steps(self) -> RightSteps | None:
        """Other state than a variable tensor, such as a table, may be changed in place."""
        return {} if self.model.has_variable_tensors and len(self.model.graphs) == 1 else None

    @cached_property
    def _calls(self) -> list[KernelCall] | None:
        """The operator's right calls. None if even those do not pass, and so prove nothing."""
        calls: list[KernelCall] = []
        try:
            outputs = outputs_with(calls.append, self.operator, self.model, self.feeds)
        except NoMeaning:
            return None
        return calls if self.passes(outputs) else None
