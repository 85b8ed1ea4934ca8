"""A runtime that runs each operator alone on the reference kernels, so that one can be replaced."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import interpreter
from ai_edge_litert import schema_py_generated as schema

from opgrid.flatmodel.arrays import DTYPES, Array, Feed, dtype_name, to_bytes
from opgrid.flatmodel.model import Model, Operator, Tensor, read_model
from opgrid.flatmodel.signature import SIGNATURE
from opgrid.runners.backends.litert_private import InterpreterSession

Inputs = Sequence[Array | None]


def can_simulate(model: Model) -> bool:
    """Control flow, resources, state and blockwise scales tie operators and tensors together."""
    main = model.main
    known = {*main.inputs, *(t for op in main.operators for t in op.outputs)}
    operands = [t for op in main.operators for t in op.inputs if t]
    return (
        len(model.graphs) == 1
        and not any(op.custom for op in main.operators)
        and all(t.dtype in DTYPES or _is_int4_weight(t) for t in main.tensors)
        and not any(t.lattice and t.lattice.block for t in main.tensors)
        and all(t in known or t.constant is not None or 0 in t.shape for t in operands)
    )


def _is_int4_weight(tensor: Tensor) -> bool:
    return tensor.dtype == "int4" and tensor.constant is not None and tensor.lattice is not None


@dataclass(frozen=True)
class Call:
    """One operator with its inputs, constants too."""

    op: Operator
    inputs: Inputs
    root: Any  # the schema's model
    position: int

    def run(self, inputs: Inputs | None = None, **options: Any) -> list[Array]:
        """The reference kernel's outputs, with other inputs or options if they are given."""
        if self.op.name == "DENSIFY":  # reading the model has done that
            return list(self.inputs)
        if self.op.name == "SQRT" and self.op.outputs[0].lattice:  # the reference kernel truncates
            return self.saturated(np.rint(self.position_of_output()))
        return self._run(inputs or self.inputs, options, as_float=False)

    def real_inputs(self) -> list[Any]:
        pairs = zip(self.op.inputs, self.inputs, strict=True)
        return [t.lattice.real(x).astype("f4") if t and t.lattice else x for t, x in pairs]

    def position_of_output(self, real_inputs: Inputs | None = None) -> Array:
        """A quantized operator's output in steps, from its float kernel: not rounded or clamped."""
        (real,) = self._run(real_inputs or self.real_inputs(), {}, as_float=True)
        lattice = self.op.outputs[0].lattice
        return real / lattice.scale + lattice.zero_point

    def saturated(self, steps: Array) -> list[Array]:
        output = self.op.outputs[0]
        return [np.asarray(np.clip(steps, *output.lattice.limits)).astype(output.dtype)]

    def _run(self, inputs: Inputs, options: dict[str, Any], as_float: bool) -> list[Array]:
        source = self.root.subgraphs[0]
        root, graph = copy.copy(self.root), schema.SubGraphT()
        node = copy.copy(source.operators[self.position])
        node.builtinOptions = copy.copy(node.builtinOptions)
        for name, value in options.items():
            setattr(node.builtinOptions, name, value)
        root.operatorCodes, node.opcodeIndex = [root.operatorCodes[node.opcodeIndex]], 0
        root.buffers, root.metadata, root.subgraphs = [schema.BufferT()], None, [graph]
        graph.tensors, graph.operators, feed = [], [node], {}

        def added(tensor: Any, value: Array | None) -> int:
            new = copy.copy(source.tensors[tensor.index])
            new.buffer, new.sparsity = 0, None  # the values were made dense
            if as_float and tensor.lattice:
                new.type, new.quantization = schema.TensorType.FLOAT32, None
            if value is not None:
                new.shape = list(value.shape)
                if new.type == schema.TensorType.INT4:  # the values were unpacked
                    new.type = schema.TensorType.INT8
                if tensor.constant is None or value.size == 0:
                    feed[str(len(graph.tensors))] = value
                else:
                    new.buffer = len(root.buffers)
                    root.buffers.append(schema.BufferT(np.frombuffer(to_bytes(value), np.uint8)))
            graph.tensors.append(new)
            return len(graph.tensors) - 1

        pairs = zip(self.op.inputs, inputs, strict=True)
        node.inputs = [added(t, np.asarray(x)) if t else -1 for t, x in pairs]
        graph.inputs = list(map(int, feed))
        graph.outputs = node.outputs = [added(t, None) for t in self.op.outputs]
        ports = [
            [schema.TensorMapT(str(i), i) for i in end] for end in (graph.inputs, graph.outputs)
        ]
        root.signatureDefs = [schema.SignatureDefT(*ports, SIGNATURE)]
        builder = flatbuffers.Builder(1024)
        builder.Finish(root.Pack(builder), b"TFL3")
        session = InterpreterSession.load(interpreter, bytes(builder.Output()), "BUILTIN_REF")
        outputs = session.invoke(feed)
        return [outputs[str(i)] for i in graph.outputs]


@dataclass(frozen=True)
class Change:
    """Replaces the kernel of those of `builtins` for which `when` is true."""

    name: str
    builtins: frozenset[str]
    when: Callable[[Operator], object]
    kernel: Callable[[Call], Sequence[Any]]

    def applies(self, op: Operator) -> bool:
        return op.name in self.builtins and bool(self.when(op))


class Simulation:
    """A back end's session."""

    def __init__(self, flatbuffer: bytes, change: Change, only_builtin: str = "") -> None:
        self._model, self._change, self._only = read_model(flatbuffer), change, only_builtin
        self._root = schema.ModelT.InitFromPackedBuf(flatbuffer, 0)

    def invoke(self, inputs: Feed) -> Feed:
        model = self._model
        values = {t: t.constant for t in model.main.tensors if t.constant is not None}
        values |= {t: np.zeros(t.shape, t.dtype) for t in model.main.tensors if 0 in t.shape}
        values |= {model.inputs[name]: value for name, value in inputs.items()}
        for position, op in enumerate(model.main.operators):
            call = Call(op, [values.get(t) for t in op.inputs], self._root, position)
            changed = self._change.applies(op) and self._only in ("", op.name)
            with np.errstate(all="ignore"):
                outputs = self._change.kernel(call) if changed else call.run()
            for tensor, value in zip(op.outputs, map(np.asanyarray, outputs), strict=True):
                same = dtype_name(value) == tensor.dtype
                values[tensor] = value if same else value.astype(tensor.dtype)
        return {name: values[tensor] for name, tensor in model.outputs.items()}
