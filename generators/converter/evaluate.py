"""Run a graph in TensorFlow, to get the second opinion on the reference kernels' outputs."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from opgrid.flatmodel.arrays import (
    COMPLEXES,
    Array,
    Feed,
    as_tensor,
    dtype_name,
    is_inexact,
    numpy_dtype,
    widen,
)
from .graph import BuiltGraph, nodes, session_config
from .tf_import import tf
from .tf_private import BareSession

_NARROW = ("float16", "bfloat16", "float32")
_WIDER = {tf.as_dtype(name).as_datatype_enum: tf.float64.as_datatype_enum for name in _NARROW}
_WIDER[tf.complex64.as_datatype_enum] = tf.complex128.as_datatype_enum


class GraphEvaluator:
    """Evaluates in float64 where TensorFlow has the kernels, and else in the graph's own types."""

    def __init__(self, built: BuiltGraph, float64: bool) -> None:
        self._built = built
        self._native: BareSession | None = None
        self._wide: BareSession | None = None
        self._used_float64 = False
        self._initializers = built.initializers
        self._fetches = [tensor.name for tensor in built.outputs.values()]
        if float64:
            with suppress(ValueError, TypeError, tf.errors.OpError):
                self._wide = BareSession(_widened(built.definition), session_config())

    def close(self) -> None:
        for session in filter(None, (self._wide, self._native)):
            session.close()

    @cached_property
    def constants(self) -> Feed:
        """The graph's float constants, by tensor name."""
        return {
            f"{node.name}:0": tf.make_ndarray(node.attr["value"].tensor)
            for node in self._built.definition.node
            if node.op == "Const" and tf.as_dtype(node.attr["dtype"].type).is_floating
        }

    def run(self, invocations: Sequence[Feed], constants: Mapping[str, Array]) -> list[Feed]:
        """Return each invocation's outputs, from fresh state, with some constants replaced."""
        if self._wide:
            self._used_float64 = True
            with suppress(tf.errors.OpError):
                return self.run_again(invocations, constants)
        self._used_float64 = False
        return self.run_again(invocations, constants)

    def run_again(self, invocations: Sequence[Feed], constants: Mapping[str, Array]) -> list[Feed]:
        """Run in the precision of the last `run`, so that the two can be compared."""
        if self._wide and self._used_float64:
            return self._run(self._wide, invocations, constants, wide=True)
        self._native = self._native or BareSession(self._built.definition, session_config())
        return self._run(self._native, invocations, constants, wide=False)

    def _run(
        self,
        session: BareSession,
        invocations: Sequence[Feed],
        constants: Mapping[str, Array],
        wide: bool,
    ) -> list[Feed]:
        def fed(value: Array, dtype: str) -> Array:
            if wide and is_inexact(dtype):
                dtype = "complex128" if dtype in COMPLEXES else "float64"
            with np.errstate(over="ignore", invalid="ignore"):
                return np.asarray(value, numpy_dtype(dtype), order="C")

        # Every constant is fed, because a session prepares anew for each set of fed tensors.
        fixed = {
            name: fed(constants.get(name, value), dtype_name(value))
            for name, value in self.constants.items()
        }
        if self._initializers:
            session.run([], fixed, self._initializers)
        results = []
        for inputs in invocations:
            specs = self._built.inputs
            feed = {specs[n].tensor: fed(value, specs[n].dtype) for n, value in inputs.items()}
            outputs = map(as_tensor, session.run(self._fetches, fixed | feed))
            results.append(dict(zip(self._built.outputs, outputs, strict=True)))
        return results


def _widened(definition: Any) -> Any:
    """Return a copy in which every float type is float64. Constants keep their values."""
    wide = type(definition)()
    wide.CopyFrom(definition)
    for function in wide.library.function:
        for argument in (*function.signature.input_arg, *function.signature.output_arg):
            argument.type = _WIDER.get(argument.type, argument.type)
            argument.ClearField("handle_data")
            argument.ClearField("experimental_full_type")
    for node in nodes(wide):
        node.ClearField("experimental_type")
        for attribute in node.attr.values():
            if attribute.type in _WIDER:
                attribute.type = _WIDER[attribute.type]
            elif attribute.list.type:
                attribute.list.type[:] = [_WIDER.get(t, t) for t in attribute.list.type]
            elif attribute.tensor.dtype in _WIDER:
                values = widen(tf.make_ndarray(attribute.tensor))
                attribute.tensor.CopyFrom(tf.make_tensor_proto(values))
    return wide
