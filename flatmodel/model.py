"""A `.tflite` flatbuffer as plain dataclasses."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from .arrays import (
    DTYPES,
    FLOAT8S,
    PACKED_BITS,
    Array,
    Shape,
    from_bytes,
    integer_limits,
    numpy_dtype,
    unpacked,
)
from .codec import unpack_model
from .signature import SIGNATURE

BUILTINS = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
TYPE_NAMES = {
    code: name.lower() for name, code in vars(schema.TensorType).items() if name.isupper()
}


@dataclass(frozen=True, eq=False)
class Lattice:
    """The real values that a quantized tensor can hold: `scale * (integer - zero_point)`.

    With one scale for each channel or block, `scale` and `zero_point` broadcast against the tensor.
    """

    dtype: str
    scale: Array
    zero_point: Array
    block: int | Shape = 0  # a size along the last axis, or one for each axis

    @property
    def limits(self) -> tuple[int, int]:
        return integer_limits(self.dtype)

    def block_shape(self, rank: int) -> Shape:
        return _block_shape(self.block, rank)

    def real(self, integers: Array) -> Array:
        return np.asarray(self.scale * (integers.astype(np.float64) - self.zero_point))

    def position(self, real: Array) -> Array:
        """Map real values to the quantized range, clamped but not rounded."""
        return np.asarray(np.clip(real / self.scale + self.zero_point, *self.limits))

    def nearest(self, real: Array) -> Array:
        return np.asarray(np.rint(np.nan_to_num(self.position(real)))).astype(unpacked(self.dtype))


@dataclass(frozen=True, eq=False)
class Tensor:
    index: int
    name: str
    dtype: str
    shape: tuple[int, ...]
    lattice: Lattice | None
    constant: Array | None
    is_state: bool = False
    opaque: bool = False  # its real values are stored in a way that this reader does not know
    dynamic: tuple[int, ...] = ()  # the axes whose size may change
    sparse: Shape = ()  # the shape of the blocks, of which those that are all zeros are not stored


@dataclass(frozen=True, eq=False)
class Operator:
    name: str
    version: int
    custom: bool
    inputs: tuple[Tensor | None, ...]
    outputs: tuple[Tensor, ...]
    options: Any  # the schema's options object, with its camelCase fields
    custom_options: bytes = b""
    intermediates: tuple[Tensor, ...] = ()  # they lend their scales to an integer LSTM


@dataclass(frozen=True, eq=False)
class Graph:
    tensors: tuple[Tensor, ...]
    operators: tuple[Operator, ...]
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]


@dataclass(frozen=True, eq=False)
class Signature:
    """One way into a model: a graph, with names for its inputs and outputs."""

    key: str
    graph: int
    inputs: dict[str, Tensor]
    outputs: dict[str, Tensor]


@dataclass(frozen=True, eq=False)
class Model:
    graphs: Sequence[Graph]
    inputs: dict[str, Tensor]  # by their names in the signature `serving_default`
    outputs: dict[str, Tensor]
    other_signatures: Sequence[Signature] = ()

    @property
    def signatures(self) -> list[Signature]:
        ports = {*self.inputs.values(), *self.outputs.values()}
        graph = next(i for i, each in enumerate(self.graphs) if ports.issubset(each.tensors))
        return [Signature(SIGNATURE, graph, self.inputs, self.outputs), *self.other_signatures]

    def signature_for(self, names: Collection[str]) -> Signature:
        """Return the first signature whose inputs have these names, or else the default one."""
        signatures = self.signatures
        return next((s for s in signatures if s.inputs.keys() == set(names)), signatures[0])

    @property
    def all_outputs(self) -> dict[str, Tensor]:
        """The outputs of every signature. Where two share a name, it is the default one's."""
        others = {name: t for each in self.other_signatures for name, t in each.outputs.items()}
        return others | self.outputs

    @property
    def main(self) -> Graph:
        return self.graphs[0]

    def operators(self) -> Iterator[Operator]:
        return (operator for graph in self.graphs for operator in graph.operators)

    def tensors(self) -> Iterator[Tensor]:
        return (tensor for graph in self.graphs for tensor in graph.tensors)

    def output_lattice(self, tensor: Tensor) -> Lattice | None:
        """Return an output's quantization, also if it is dequantized at the end."""
        for op in self.main.operators:
            source = op.inputs[0] if op.name == "DEQUANTIZE" and tensor in op.outputs else None
            if source and source.constant is None:
                return source.lattice
        return tensor.lattice

    @property
    def has_variable_tensors(self) -> bool:
        return any(tensor.is_state for tensor in self.tensors())

    @property
    def has_state(self) -> bool:
        """Whether a variable tensor, a resource variable or a hash table outlasts an invocation."""
        return self.has_variable_tensors or any(t.dtype == "resource" for t in self.tensors())

    @property
    def is_quantized(self) -> bool:
        return any(tensor.lattice for tensor in self.tensors())


def read_model(data: bytes) -> Model:
    """Parse a flatbuffer. Raise ValueError if it is not a TFLite model."""
    if data[4:8] != b"TFL3":
        raise ValueError("not a TFLite flatbuffer")
    try:
        return _model(unpack_model(data))
    except Exception as error:  # the generated reader checks nothing, so any error can come
        raise ValueError(f"a damaged TFLite flatbuffer ({error})") from error


def operator_name(code: Any) -> str:
    """Return the name of a builtin or of a custom op, from the schema's `OperatorCodeT`."""
    name = BUILTINS.get(_number(code), f"BUILTIN_{_number(code)}")
    return _text(code.customCode) if name == "CUSTOM" else name


def _number(code: Any) -> int:
    return max(code.builtinCode, code.deprecatedBuiltinCode)


def _model(root: Any) -> Model:
    graphs = tuple(_graph(root, graph) for graph in root.subgraphs)
    main = graphs[0]
    signatures = [_signature(graphs, each) for each in root.signatureDefs or ()]
    for default in signatures:
        if default.key == SIGNATURE:
            others = tuple(each for each in signatures if each is not default)
            return Model(graphs, default.inputs, default.outputs, others)
    return Model(graphs, {t.name: t for t in main.inputs}, {t.name: t for t in main.outputs})


def _signature(graphs: Sequence[Graph], signature: Any) -> Signature:
    tensors = graphs[signature.subgraphIndex].tensors
    inputs, outputs = (
        {_text(port.name): tensors[port.tensorIndex] for port in ports or ()}
        for ports in (signature.inputs, signature.outputs)
    )
    return Signature(_text(signature.signatureKey), signature.subgraphIndex, inputs, outputs)


def _graph(root: Any, graph: Any) -> Graph:
    tensors = tuple(_tensor(root, graph, i) for i in range(len(graph.tensors or ())))

    def operator(op: Any) -> Operator:
        code = root.operatorCodes[op.opcodeIndex]
        return Operator(
            name=operator_name(code),
            version=code.version,
            custom=_number(code) == schema.BuiltinOperator.CUSTOM,
            inputs=tuple(tensors[i] if i >= 0 else None for i in _ints(op.inputs)),
            outputs=tuple(tensors[i] for i in _ints(op.outputs) if i >= 0),
            options=op.builtinOptions or op.builtinOptions2,
            custom_options=b"" if op.customOptions is None else bytes(op.customOptions),
            intermediates=tuple(tensors[i] for i in _ints(op.intermediates) if i >= 0),
        )

    return Graph(
        tensors,
        tuple(map(operator, graph.operators or ())),
        tuple(tensors[i] for i in _ints(graph.inputs) if i >= 0),
        tuple(tensors[i] for i in _ints(graph.outputs) if i >= 0),
    )


def _tensor(root: Any, graph: Any, index: int) -> Tensor:
    tensor = graph.tensors[index]
    dtype, shape, quantization = TYPE_NAMES[tensor.type], _ints(tensor.shape), tensor.quantization
    details = quantization and quantization.details
    if isinstance(details, schema.BlockwiseQuantizationT):
        lattice = _block_lattice(root, graph, details, dtype, shape)
    else:
        lattice = _lattice(quantization, dtype, shape)
    constant = _stored(root, tensor)
    unread = constant is None and _data(root, tensor) is not None
    return Tensor(
        index=index,
        name=_text(tensor.name),
        dtype=dtype,
        shape=shape,
        lattice=lattice,
        constant=constant,
        is_state=tensor.isVariable,
        opaque=unread or bool(details and not lattice),
        dynamic=tuple(axis for axis, size in enumerate(tensor.shapeSignature or ()) if size < 0),
        sparse=_sparse_block(tensor.sparsity, len(shape)) if tensor.sparsity else (),
    )


def _sparse_block(sparsity: Any, rank: int) -> Shape:
    inner = (level.denseSize for level in sparsity.dimMetadata[rank:])
    sizes = dict(zip(_ints(sparsity.blockMap), inner, strict=False))
    return tuple(sizes.get(axis, 1) for axis in range(rank))


def _block_shape(block: int | Shape, rank: int) -> Shape:
    return (*[1] * (rank - 1), block) if isinstance(block, int) else block


def _data(root: Any, tensor: Any) -> Array | None:
    """Return a tensor's bytes or None. Buffer 0 means none, whatever it holds or if missing."""
    data = root.buffers[tensor.buffer].data if tensor.buffer else None
    return data if data is not None and len(data) > 0 else None


def _stored(root: Any, tensor: Any) -> Array | None:
    dtype, shape = TYPE_NAMES[tensor.type], _ints(tensor.shape)
    if (data := _data(root, tensor)) is None:
        return None
    if tensor.sparsity is None:
        return _constant(data.tobytes(), dtype, shape)
    return _densified(data.tobytes(), dtype, shape, tensor.sparsity)


def _lattice(quantization: Any, dtype: str, shape: tuple[int, ...]) -> Lattice | None:
    if quantization is None or not any(quantization.scale or ()) or "int" not in dtype:
        return None
    scale = np.asarray(quantization.scale, np.float64)
    zero_point = np.asarray(_ints(quantization.zeroPoint) or 0, np.float64)
    if scale.size == 1:
        return Lattice(dtype, scale.reshape(()), zero_point.ravel()[:1].reshape(()))
    rank = max(len(shape), 1)
    axis = min(quantization.quantizedDimension, rank - 1)
    along = [-1 if i == axis else 1 for i in range(rank)]
    return Lattice(dtype, scale.reshape(along), zero_point.reshape(along))


def _block_lattice(
    root: Any, graph: Any, details: Any, dtype: str, shape: tuple[int, ...]
) -> Lattice | None:
    """Read blockwise scales and zero points. By default, blocks lie along the last axis."""
    stated = _ints(details.blockShape) or details.blockSize
    block = _block_shape(stated, len(shape))
    if len(block) != len(shape) or min(block) < 1 or "int" not in dtype:
        return None
    grid = [-(-size // step) for size, step in zip(shape, block, strict=True)]
    blocks = np.ix_(*(np.arange(size) // step for size, step in zip(shape, block, strict=True)))

    def spread(index: int) -> Array | None:
        values = _stored(root, graph.tensors[index]) if 0 <= index < len(graph.tensors) else None
        if values is None:
            return None
        try:
            values = values.reshape(grid) if values.size == np.prod(grid) else values
            return np.broadcast_to(values.astype(np.float64), grid)[blocks]
        except ValueError:
            return None

    scale, zero_point = spread(details.scales), spread(details.zeroPoints)
    if scale is None:
        return None
    return Lattice(dtype, scale, np.zeros(()) if zero_point is None else zero_point, stated)


def _constant(data: bytes, dtype: str, shape: tuple[int, ...]) -> Array | None:
    if bits := PACKED_BITS.get(dtype):
        packed = np.frombuffer(data, np.uint8 if dtype.startswith("u") else np.int8)
        fields = [(packed << 8 - bits - low) >> 8 - bits for low in range(0, 8, bits)]
        return np.stack(fields, axis=1).ravel()[: int(np.prod(shape))].reshape(shape)
    if dtype not in DTYPES and dtype not in FLOAT8S:
        return None
    if dtype == "string":  # the buffer has its own count, and LiteRT lets the shape differ
        count = int.from_bytes(data[:4], "little")
        return from_bytes(data, dtype, shape if count == np.prod(shape) else (count,))
    size = int(np.prod(shape)) * numpy_dtype(dtype).itemsize  # writers may pad a buffer
    return from_bytes(data[:size], dtype, shape)


def _densified(data: bytes, dtype: str, shape: tuple[int, ...], sparsity: Any) -> Array | None:
    """Expand a sparse tensor. Each level is a dense or compressed axis, of it or its blocks."""
    levels = dict(zip(_ints(sparsity.traversalOrder), sparsity.dimMetadata, strict=True))
    paths: list[dict[int, int]] = [{}]  # for each stored value, its index at each level
    for axis, level in levels.items():
        if level.format == schema.DimensionType.DENSE:
            paths = [path | {axis: i} for path in paths for i in range(level.denseSize)]
        else:
            ends, indices = _ints(level.arraySegments.values), _ints(level.arrayIndices.values)
            spans = zip(paths, ends, ends[1:], strict=False)
            paths = [path | {axis: i} for path, start, end in spans for i in indices[start:end]]
    values = _constant(data, dtype, (len(paths),))
    if values is None:
        return None
    place = [np.array([path[axis] for path in paths], int) for axis in range(len(levels))]
    for inner, axis in enumerate(_ints(sparsity.blockMap), len(shape)):
        place[axis] = place[axis] * levels[inner].denseSize + place[inner]
    dense = np.zeros(shape, values.dtype)
    dense[tuple(place[: len(shape)])] = values
    return dense


def _text(stored: bytes | None) -> str:
    return (stored or b"").decode(errors="replace")


def _ints(vector: Any) -> tuple[int, ...]:
    return () if vector is None else tuple(map(int, vector))


def as_tensor_holds(real: Array, tensor: Tensor) -> Array:
    """Return real values in the tensor's own type, quantized if it is."""
    if tensor.lattice and real.dtype.kind == "f":
        return tensor.lattice.nearest(real)
    return real.astype(np.float32, copy=False) if tensor.dtype == "float32" else real
