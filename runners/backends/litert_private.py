"""Drive a LiteRT or tflite-runtime interpreter. Their private calls are made only here."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from opgrid.flatmodel.arrays import Array, Feed, as_tensor, dtype_name
from opgrid.flatmodel.signature import PLUMBING, SIGNATURE
from .interface import Delegation, Session
from .sessions import BackendError, check_unchanged

DIRT = 0x55  # as a float32, four of these bytes are 1.5e13
# The first two may be folded, and the output of the third is its kernel's own cache. The nodes
# that a delegate replaced are still listed, so its own adds nothing.
_NOT_DIRTIED = ("SHAPE", "RANK", "odml.update_kv_cache", "DELEGATE")


def has_genai_ops(model: bytes) -> bool:
    """Whether it may hold the custom ops for language models, which the wheel has on request."""
    return b"odml." in model


def wrap_interpreter(interpreter: Any, *, delegated: bool = False) -> Session:
    """Return a session for a LiteRT `Interpreter`, for a back end's `load` to return.

    The session names, resizes and copies the tensors. With `delegated`, it also reports how much
    of the model the interpreter's delegates took. Make the interpreter without default delegates
    then, or XNNPACK's work counts as theirs.
    """
    return (DelegatedSession if delegated else InterpreterSession)(interpreter)


class InterpreterSession:
    """One loaded model."""

    @classmethod
    def load(
        cls, module: Any, model: bytes, kernels: str, threads: int = 1, **options: Any
    ) -> "InterpreterSession":
        """`module` is `ai_edge_litert.interpreter` or its older namesake."""
        interpreter = module.Interpreter
        if has_genai_ops(model) and module.__package__ == "ai_edge_litert":
            from ai_edge_litert.pywrap_genai_ops import GenAIOpsRegisterer

            interpreter = module.InterpreterWithCustomOps
            options["custom_op_registerers"] = [GenAIOpsRegisterer]
        options["experimental_op_resolver_type"] = getattr(module.OpResolverType, kernels)
        return cls(interpreter(model_content=model, num_threads=threads, **options))

    def __init__(self, interpreter: Any) -> None:
        self._interpreter = interpreter
        # The signature runner demands unread inputs and cannot return an empty tensor, so we
        # take only its names. It must be gone before tensors are allocated.
        runner = self._interpreter.get_signature_runner(SIGNATURE)
        inputs = runner.get_input_details()
        self._inputs = {name: d["index"] for name, d in inputs.items()}
        outputs = runner.get_output_details()
        self._outputs = {name: d["index"] for name, d in outputs.items()}
        self._strings = {d["index"] for d in outputs.values() if d["dtype"] is np.bytes_}
        self._shapes = {name: tuple(d["shape"]) for name, d in inputs.items()}
        signatures = interpreter.get_signature_list().items()
        self._other_signatures = {frozenset(ports["inputs"]): key for key, ports in signatures}
        self._other_signatures.pop(frozenset(inputs), None)

    def compile(self) -> None:
        """LiteRT prepares kernels, and applies its default delegate, only when it allocates."""
        self._interpreter.allocate_tensors()

    def _prepare(self, inputs: Feed) -> None:
        for name, value in inputs.items():
            if value.shape != self._shapes[name]:
                self._interpreter.resize_tensor_input(self._inputs[name], value.shape)
                self._shapes[name] = value.shape
        self._interpreter.allocate_tensors()

    def invoke(self, inputs: Feed) -> Feed:
        if key := self._other_signatures.get(frozenset(inputs)):
            return dict(self._interpreter.get_signature_runner(key)(**inputs))
        self._prepare(inputs)
        self._dirty_the_outputs()
        for name, value in inputs.items():
            if value.dtype == object and value.ndim == 0:
                # The binding would send a rank-0 object array's pointer instead of its string.
                value = np.ndarray((), f"S{len(value.item())}", value.item())
            if value.size or dtype_name(value) == "string":
                self._interpreter.set_tensor(self._inputs[name], value)
        self._interpreter.invoke()
        return {name: self.tensor(index) for name, index in self._outputs.items()}

    def _dirty_the_outputs(self) -> None:
        """Fresh memory is often zeros, which hides a kernel that writes part of an output."""
        for index in self._computed_outputs:
            with suppress(ValueError):  # an empty tensor, or one that its kernel allocates
                self._interpreter.tensor(index)().reshape(-1).view(np.uint8).fill(DIRT)

    @cached_property
    def _computed_outputs(self) -> set[int]:
        """Leave out what follows from constants and shapes: LiteRT may write that only once."""
        native, inputs = self._interpreter._interpreter, set(self._inputs.values())
        varying = set(inputs)
        for node in range(native.NumNodes()):
            is_read = not varying.isdisjoint(native.NodeInputs(node).tolist())
            if is_read and native.NodeName(node) not in _NOT_DIRTIED:
                varying.update(native.NodeOutputs(node).tolist())
        return (varying - inputs - self._strings).intersection(self._outputs.values())

    def tensor(self, index: int) -> Array:
        try:
            return as_tensor(self._interpreter.get_tensor(index))
        except ValueError:
            # The binding raises for an empty tensor, though it knows the shape.
            details = self._interpreter._get_tensor_details(index, 0)
            if 0 not in details["shape"]:
                raise
            return as_tensor(np.zeros(details["shape"], details["dtype"]))


class DelegatedSession(InterpreterSession):
    def invoke(self, inputs: Feed) -> Feed:
        """A delegate sees the interpreter's copies of the inputs, so those are checked."""
        outputs = super().invoke(inputs)
        own = {name: x for name, x in inputs.items() if name in self._inputs}
        numbers = {name: x for name, x in own.items() if x.size and x.dtype != object}
        try:
            check_unchanged(numbers, {name: self.tensor(self._inputs[name]) for name in numbers})
        except BackendError:
            if self.delegation() != "none":  # LiteRT's basic LSTM keeps its state there on purpose
                raise
        return outputs

    def delegation(self) -> Delegation:
        """Return how much of the main graph was delegated. Only (DE)QUANTIZE counts as none."""
        native = self._interpreter._interpreter
        names = [native.NodeName(node) for node in range(native.NumNodes())]
        # Replaced nodes stay in the list, and DELEGATE nodes are appended.
        before = self._needed([node for node, name in enumerate(names) if name != "DELEGATE"])
        after = self._needed(range(len(names)))
        tested = {node for node in before if names[node] not in PLUMBING} or before
        if tested <= after:
            return "none"
        return "part" if before & after else "whole"

    def _needed(self, nodes: Sequence[int]) -> set[int]:
        """Return the nodes that the outputs depend on. A later producer replaces an earlier."""
        native = self._interpreter._interpreter
        producers = {int(t): node for node in nodes for t in native.NodeOutputs(node)}
        needed, tensors = set(), list(self._outputs.values())
        while tensors:
            node = producers.get(int(tensors.pop()))
            if node is not None and node not in needed:
                needed.add(node)
                tensors.extend(native.NodeInputs(node))
        return needed
