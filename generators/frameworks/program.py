"""A set's function at one point, as a framework can call it again and again.

These frameworks have no placeholders. So the function is first called on sample values, which shows
its inputs and constants. After that it gets whatever the framework hands in under those names.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from opgrid.base.errors import InputError
from opgrid.base.user_code import call_by_name
from opgrid.flatmodel.arrays import Array, Feed, dtype_name, is_inexact, numpy_dtype, widen
from opgrid.generators.declare.sets import CaseSpec, OpSet
from opgrid.generators.declare.tensors import GraphTensors, InputSpec, named_outputs
from opgrid.generators.declare.values import random_values, rng_for

Values = Mapping[str, Any]  # a framework's tensors, by name


class FrameworkTensors(GraphTensors):
    """A subclass says how its framework holds an array."""

    def __init__(self, seed: int, model_key: str, values: Values | None = None) -> None:
        super().__init__(seed, model_key)
        self._values, self._samples = values, Feed()
        self._kept: dict[str, Any] = {}  # what the first call made for the later ones

    @staticmethod
    def tensor(values: Array) -> Any:
        raise NotImplementedError

    @staticmethod
    def array(tensor: Any) -> Array:
        raise NotImplementedError

    def _fed(self, name: str, declared: Sequence[int | None]) -> Any:
        spec = self._inputs[name]
        if len(spec.shapes) > 1:
            raise ValueError(f"{name!r} needs a fixed shape without a 0 in this source")
        if self._values is not None:
            return self._values[name]
        rng = rng_for(self._seed, self._model_key, name)
        self._samples[name] = random_values(rng, spec.largest_shape, spec.dtype, spec.domain)
        return self.tensor(self._samples[name])

    def _stored(self, name: str, dtype: str) -> Any:
        return self.tensor(self._constants[name]) if self._values is None else self._values[name]


@dataclass(frozen=True, eq=False)
class Program:
    call: Callable[[Values], dict[str, Any]]  # takes the inputs and the constants
    tensors: type[FrameworkTensors]
    inputs: dict[str, InputSpec]
    samples: Feed  # a value for each input
    constants: Feed
    dtypes: dict[str, str] = field(default_factory=dict)  # of the outputs

    def run(self, feed: Feed, wide: bool = False) -> Feed:
        """Compute the outputs of real inputs, in float64 if `wide`."""

        def held(values: Array, dtype: str) -> Any:
            with np.errstate(over="ignore", invalid="ignore"):
                is_wide = wide and is_inexact(dtype)
                return self.tensors.tensor(
                    widen(values) if is_wide else values.astype(numpy_dtype(dtype))
                )

        values = {name: held(feed[name], spec.dtype) for name, spec in self.inputs.items()}
        values |= {name: held(x, dtype_name(x)) for name, x in self.constants.items()}
        return {name: self.tensors.array(y) for name, y in self.call(values).items()}


def program_of(
    op_set: OpSet, case: CaseSpec, seed: int, tensors: type[FrameworkTensors]
) -> Program:
    def outputs(t: FrameworkTensors) -> dict[str, Any]:
        return named_outputs(call_by_name(op_set.build, case.params, t))

    def call(values: Values) -> dict[str, Any]:
        t = tensors(seed, case.id.model_key, values)
        t._kept = first._kept
        return outputs(t)

    first = tensors(seed, case.id.model_key)
    once = {name: tensors.array(y) for name, y in outputs(first).items()}
    dtypes = {name: dtype_name(y) for name, y in once.items()}
    program = Program(call, tensors, first._inputs, first._samples, first._constants, dtypes)
    if any(y.tobytes() != once[name].tobytes() for name, y in program.run(first._samples).items()):
        raise InputError("the function gives other outputs each time; take its weights from `t`")
    return program
