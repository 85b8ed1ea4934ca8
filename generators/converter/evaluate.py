"""Run a graph in TensorFlow, to get the second opinion on the reference kernels' outputs."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from opgrid.flatmodel.arrays import (
    COMPLEXES,
    Array,
    Feed,
    as_tensor,
    is_inexact,
    numpy_dtype,
    widen,
)
from .graph import BuiltGraph, nodes, session_config
from .op_by_op import NeedsSession, OpByOp, forget_kernels
from .tf_import import tf
from .tf_private import BareSession

_NO_KERNEL = "No OpKernel was registered"
_NARROW = ("float16", "bfloat16", "float32")
_WIDER = {tf.as_dtype(name).as_datatype_enum: tf.float64.as_datatype_enum for name in _NARROW}
_WIDER[tf.complex64.as_datatype_enum] = tf.complex128.as_datatype_enum


class _GraphRunner:
    """Runs a GraphDef op by op if it may and can, and else in a session."""

    def __init__(self, definition: Any, may_flush: bool) -> None:
        self._definition = definition
        self._op_by_op: OpByOp | None = None
        if may_flush:
            with suppress(NeedsSession):
                self._op_by_op = OpByOp(definition)

    @cached_property
    def session(self) -> BareSession:
        return BareSession(self._definition, session_config())

    @property
    def has_session(self) -> bool:
        return "session" in vars(self)

    def run(self, fetches: Sequence[str], feed: Feed) -> list[Array]:
        if self._op_by_op:
            with suppress(NeedsSession):
                return self._op_by_op.run(fetches, feed)
        return self.session.run(fetches, feed)

    def close(self) -> None:
        if self.has_session:
            self.session.close()


class GraphEvaluator:
    """Evaluates in float64 where TensorFlow has the kernels, and else in the graph's own types."""

    def __init__(self, built: BuiltGraph, float64: bool) -> None:
        self._built = built
        self._fetches = [tensor.name for tensor in built.outputs.values()]
        # A subnormal float32 on the way can decide a result, as in LRN.
        self._native = _GraphRunner(built.definition, may_flush=False)
        self._wide: _GraphRunner | None = None
        if float64:
            with suppress(ValueError, TypeError):
                self._wide = _GraphRunner(_widened(built.definition), may_flush=True)

    def close(self) -> None:
        for runner in filter(None, (self._wide, self._native)):
            runner.close()

    def run(self, invocations: Sequence[Feed]) -> list[Feed]:
        """Return the outputs of each invocation, starting from fresh state."""
        if self._wide:
            try:
                return self._run(self._wide, invocations, wide=True)
            except (ValueError, TypeError, tf.errors.OpError) as error:
                # A graph that does not load, or that lacks a kernel, fails for any input.
                if not self._wide.has_session or _NO_KERNEL in str(error):
                    self._wide.close()
                    self._wide = None
        return self._run(self._native, invocations, wide=False)

    def _run(self, runner: _GraphRunner, invocations: Sequence[Feed], wide: bool) -> list[Feed]:
        def fed(value: Array, dtype: str) -> Array:
            if wide and is_inexact(dtype):
                dtype = "complex128" if dtype in COMPLEXES else "float64"
            return np.asarray(value, numpy_dtype(dtype), order="C")

        if initializers := self._built.initializers:
            runner.session.run([], {}, initializers)
        results, specs = [], self._built.inputs
        for inputs in invocations:
            with np.errstate(over="ignore", invalid="ignore"):
                feed = {specs[n].tensor: fed(value, specs[n].dtype) for n, value in inputs.items()}
            outputs = map(as_tensor, runner.run(self._fetches, feed))
            results.append(dict(zip(self._built.outputs, outputs, strict=True)))
        return results


class Evaluators:
    """Keeps the last graph's evaluator, as a point's modes follow each other and may share it."""

    def __init__(self) -> None:
        self._last: tuple[BuiltGraph, GraphEvaluator] | None = None

    def of(self, built: BuiltGraph, float64: bool) -> GraphEvaluator:
        if not (self._last and self._last[0].definition is built.definition):
            self._close_last()
            self._last = built, GraphEvaluator(built, float64)
        return self._last[1]

    def close(self) -> None:
        self._close_last()
        forget_kernels()

    def _close_last(self) -> None:
        last, self._last = self._last, None
        if last:
            last[1].close()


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
