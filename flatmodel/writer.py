"""Write the dataclasses of `model.py` as a `.tflite` flatbuffer. `read_model` undoes it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from .arrays import PACKED_BITS, Array, Shape, to_bytes
from .codec import pack_model
from .model import Graph, Lattice, Model, Operator, Tensor
from .signature import SIGNATURE

_Codes = dict[tuple[str, bool, int], int]  # the place of each name, whether custom, and version


def write_model(model: Model) -> bytes:
    """Each tensor's `index` must be its place in its graph."""
    buffers, codes = [schema.BufferT()], _Codes()
    graphs = [_graph(graph, buffers, codes) for graph in model.graphs]
    graphs[0].name = "main"
    signatures = [schema.SignatureDefT(_ports(model.inputs), _ports(model.outputs), SIGNATURE)]
    for each in model.other_signatures:
        graphs[each.graph].name = each.key
        ports = _ports(each.inputs), _ports(each.outputs)
        signatures.append(schema.SignatureDefT(*ports, each.key, subgraphIndex=each.graph))
        _share_buffers(model.main, graphs[0], model.graphs[each.graph], graphs[each.graph], buffers)
    return _packed([_code(*key) for key in codes], graphs, buffers, signatures)


def _share_buffers(
    main: Graph, main_made: Any, other: Graph, other_made: Any, buffers: list[Any]
) -> None:
    """Store a constant once if both graphs hold the very same array."""
    stored = {id(t.constant): main_made.tensors[t.index].buffer for t in main.tensors}
    for tensor in other.tensors:
        if tensor.constant is not None and id(tensor.constant) in stored:
            made = other_made.tensors[tensor.index]
            buffers[made.buffer].data, made.buffer = None, stored[id(tensor.constant)]


def write_declaration(builtin: str, version: int) -> bytes:
    """Write a model that declares an operator but never runs it, to test kernel lookup."""
    graph = schema.SubGraphT(tensors=[], operators=[], inputs=[], outputs=[])
    return _packed([_code(builtin, False, version)], [graph], [schema.BufferT()], [])


def _packed(codes: list[Any], graphs: list[Any], buffers: list[Any], signatures: Any) -> bytes:
    root = schema.ModelT(3, codes, graphs, buffers=buffers, signatureDefs=signatures)
    return pack_model(root)


def _ports(tensors: Mapping[str, Tensor]) -> list[Any]:
    return [schema.TensorMapT(name, tensor.index) for name, tensor in tensors.items()]


def _code(name: str, custom: bool, version: int) -> Any:
    number = getattr(schema.BuiltinOperator, "CUSTOM" if custom else name)
    return schema.OperatorCodeT(min(number, 127), name if custom else None, version, number)


def _graph(graph: Graph, buffers: list[Any], codes: _Codes) -> Any:
    tensors = [_tensor(tensor, buffers) for tensor in graph.tensors]
    for tensor in graph.tensors:
        if tensor.lattice and tensor.lattice.block:
            tensors[tensor.index].quantization = _by_blocks(tensor, tensors, buffers)
    operators = [_operator(operator, codes) for operator in graph.operators]
    return schema.SubGraphT(tensors, _indices(graph.inputs), _indices(graph.outputs), operators)


def _indices(tensors: Sequence[Tensor | None]) -> list[int]:
    return [tensor.index if tensor else -1 for tensor in tensors]


def _operator(operator: Operator, codes: _Codes) -> Any:
    code = codes.setdefault((operator.name, operator.custom, operator.version), len(codes))
    made = schema.OperatorT(code, _indices(operator.inputs), _indices(operator.outputs))
    made.customOptions = operator.custom_options or None
    made.intermediates = _indices(operator.intermediates) or None
    if operator.options is not None:
        table = type(operator.options).__name__.removesuffix("T")
        # The schema's first union is full, and newer options are in a second.
        suffix = "" if hasattr(schema.BuiltinOptions, table) else "2"
        union = getattr(schema, f"BuiltinOptions{suffix}")
        setattr(made, f"builtinOptions{suffix}Type", getattr(union, table))
        setattr(made, f"builtinOptions{suffix}", operator.options)
    return made


def _tensor(tensor: Tensor, buffers: list[Any]) -> Any:
    made = schema.TensorT(list(tensor.shape), getattr(schema.TensorType, tensor.dtype.upper()))
    made.name, made.isVariable, made.hasRank = tensor.name, tensor.is_state, True
    if tensor.dynamic:
        made.shapeSignature = [-1 if i in tensor.dynamic else n for i, n in enumerate(tensor.shape)]
    if tensor.lattice and not tensor.lattice.block:
        made.quantization = _quantization(tensor.lattice)
    values = tensor.constant
    if values is not None and tensor.sparse:
        values, made.sparsity = _compressed(values, tensor.sparse)
    if not tensor.is_state:
        made.buffer = len(buffers)
        buffers.append(schema.BufferT(None if values is None else _bytes(values, tensor.dtype)))
    return made


def _bytes(values: Array, dtype: str) -> bytes:
    if not (bits := PACKED_BITS.get(dtype)):
        return to_bytes(values)
    fields = values.ravel().astype(np.uint8) & (1 << bits) - 1
    rows = np.pad(fields, (0, -fields.size % (8 // bits))).reshape(-1, 8 // bits)
    return bytes(np.bitwise_or.reduce(rows << np.arange(0, 8, bits, dtype=np.uint8), axis=1))


def _quantization(lattice: Lattice) -> Any:
    scale, zero_point = lattice.scale, lattice.zero_point
    if scale.shape != zero_point.shape:
        scale, zero_point = np.broadcast_arrays(scale, zero_point)
    return schema.QuantizationParametersT(
        scale=scale.ravel().tolist(),
        zeroPoint=[int(each) for each in zero_point.flat],
        quantizedDimension=scale.shape.index(scale.size) if scale.size > 1 else 0,
    )


def _by_blocks(tensor: Tensor, tensors: list[Any], buffers: list[Any]) -> Any:
    """Blockwise scales and zero points are constant tensors, which this adds to the graph."""
    lattice = tensor.lattice
    assert lattice
    corners = tuple(slice(None, None, size) for size in lattice.block_shape(len(tensor.shape)))

    def added(kind: str, values: Array, dtype: str) -> int:
        values = np.broadcast_to(values, tensor.shape)[corners].astype(dtype)
        name = f"{tensor.name}:{kind}"
        tensors.append(_tensor(Tensor(0, name, dtype, values.shape, None, values), buffers))
        return len(tensors) - 1

    details = schema.BlockwiseQuantizationT(added("scales", lattice.scale, "float16"), -1)
    if lattice.zero_point.any():
        details.zeroPoints = added("zero_points", lattice.zero_point, "int32")
    if isinstance(lattice.block, int):
        details.blockSize = lattice.block
    else:
        details.blockShape = list(lattice.block)
    kind = schema.QuantizationDetails.BlockwiseQuantization
    return schema.QuantizationParametersT(detailsType=kind, details=details)


def _compressed(values: Array, block: Shape) -> tuple[Array, Any]:
    """Keep the blocks that are not all zeros, with the last axis of blocks in CSR form."""
    rank, grid = len(block), [n // size for n, size in zip(values.shape, block, strict=True)]
    split = values.reshape([n for pair in zip(grid, block, strict=True) for n in pair])
    blocks = split.transpose([*range(0, 2 * rank, 2), *range(1, 2 * rank, 2)])
    blocks = blocks.reshape(-1, grid[-1], math.prod(block))
    kept = (blocks != 0).any(-1)
    last = schema.DimensionMetadataT(schema.DimensionType.SPARSE_CSR)
    last.arraySegmentsType = last.arrayIndicesType = schema.SparseIndexVector.Int32Vector
    last.arraySegments = schema.Int32VectorT([0, *kept.sum(1).cumsum().tolist()])
    last.arrayIndices = schema.Int32VectorT(kept.nonzero()[1].tolist())
    blocked = [axis for axis, size in enumerate(block) if size > 1]
    outer, inner = (
        [schema.DimensionMetadataT(denseSize=size) for size in sizes]
        for sizes in (grid[:-1], [block[axis] for axis in blocked])
    )
    levels = [*outer, last, *inner]
    return blocks[kept], schema.SparsityParametersT(list(range(len(levels))), blocked, levels)
