"""Write a `.tflite` model that holds one operator."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from .arrays import Array, to_bytes
from .codec import pack_model
from .model import Lattice
from .signature import SIGNATURE


@dataclass(frozen=True, eq=False)
class TensorSpec:
    """A tensor to write. An operand that is neither constant nor state is a model input."""

    name: str
    dtype: str
    shape: tuple[int | None, ...]
    constant: Array | None = None
    is_state: bool = False
    lattice: Lattice | None = None  # with one scale, or one for each index of one axis


def write_operator(
    builtin: str,
    version: int,
    operands: Sequence[TensorSpec | None],
    results: Sequence[TensorSpec],
    options_type: str,
    options: Mapping[str, Any],
) -> bytes:
    specs = [*filter(None, operands), *results]
    inputs = [spec for spec in operands if spec and spec.constant is None and not spec.is_state]

    def indices(some: Sequence[TensorSpec | None]) -> list[int]:
        return [specs.index(spec) if spec else -1 for spec in some]

    def ports(some: Sequence[TensorSpec]) -> list[Any]:
        return [_new("TensorMap", name=spec.name, tensorIndex=specs.index(spec)) for spec in some]

    operator = _new("Operator", inputs=indices(operands), outputs=indices(results))
    if options_type:  # the schema's first union is full, and newer options are in a second
        suffix = "" if hasattr(schema.BuiltinOptions, options_type) else "2"
        union = getattr(schema, f"BuiltinOptions{suffix}")
        setattr(operator, f"builtinOptions{suffix}Type", getattr(union, options_type))
        setattr(operator, f"builtinOptions{suffix}", _new(options_type, **options))
    tensors = [_tensor(spec, buffer) for buffer, spec in enumerate(specs, 1)]
    for index in indices(results):  # some runtimes go by name, and an input may have this one
        tensors[index].name += ":0"
    graph = _new("SubGraph", name="main", tensors=tensors, operators=[operator])
    graph.inputs, graph.outputs = indices(inputs), indices(results)
    signature = _new("SignatureDef", inputs=ports(inputs), outputs=ports(results))
    signature.signatureKey = SIGNATURE
    return _packed(builtin, version, graph, list(map(_buffer, specs)), [signature])


def write_declaration(builtin: str, version: int) -> bytes:
    """Write a model that declares an operator but never runs it, to test kernel lookup."""
    graph = _new("SubGraph", tensors=[], operators=[], inputs=[], outputs=[])
    return _packed(builtin, version, graph, [], [])


def _packed(builtin: str, version: int, graph: Any, buffers: list[Any], signatures: Any) -> bytes:
    number = getattr(schema.BuiltinOperator, builtin)
    code = _new("OperatorCode", builtinCode=number, deprecatedBuiltinCode=min(number, 127))
    code.version = version
    model = _new("Model", version=3, operatorCodes=[code], subgraphs=[graph])
    model.buffers, model.signatureDefs = [_new("Buffer"), *buffers], signatures
    return pack_model(model)


def _tensor(spec: TensorSpec, buffer: int) -> Any:
    return _new(
        "Tensor",
        name=spec.name,
        type=getattr(schema.TensorType, spec.dtype.upper()),
        shape=[1 if size is None else size for size in spec.shape],
        shapeSignature=[-1 if size is None else size for size in spec.shape],
        buffer=0 if spec.is_state else buffer,
        isVariable=spec.is_state,
        hasRank=True,
        quantization=spec.lattice and _quantization(spec.lattice),
    )


def _quantization(lattice: Lattice) -> Any:
    scale, zero_point = np.broadcast_arrays(lattice.scale, lattice.zero_point)
    return _new(
        "QuantizationParameters",
        scale=scale.ravel().tolist(),
        zeroPoint=zero_point.ravel().astype(int).tolist(),
        quantizedDimension=int(np.argmax(scale.shape or 0)),
    )


def _buffer(spec: TensorSpec) -> Any:
    return _new("Buffer", data=None if spec.constant is None else to_bytes(spec.constant))


def _new(table: str, **fields: Any) -> Any:
    made = getattr(schema, f"{table}T")()
    for name, value in fields.items():
        if not hasattr(made, name):
            raise ValueError(f"{table} has no field {name!r}")
        setattr(made, name, value)
    return made
