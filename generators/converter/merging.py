"""Merge many cases' graphs into one, and cut the converted model apart again."""

import copy
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ai_edge_litert.schema_py_generated import BufferT, TensorType

from opgrid.flatmodel.arrays import Feed
from opgrid.flatmodel.codec import pack_model, unpack_model
from opgrid.flatmodel.cutting import (
    MIN_RUNTIME_VERSION,
    drop_unread_buffers,
    signature_of,
)
from opgrid.flatmodel.model import operator_name
from opgrid.generators.parts import PREFIX, cut_apart, prefix
from opgrid.semantics.facts import keeps_lattice
from opgrid.suite.modes import Mode
from .export import Ports, ports_of
from .graph import BuiltGraph, rename_functions
from .tf_import import tf
from .tf_private import (
    DYNAMIC_UPDATE_SLICE,
    INT32_BIAS,
    LOW_BIT,
    PER_TENSOR,
    TF_QUANTIZATION_MODE,
    Dataset,
    is_stateful,
    version_stamper,
)

# Options for which `--audit` has shown that batched and separate conversions agree.
_AUDITED_OPTIONS = {
    *PER_TENSOR,
    *LOW_BIT,
    *INT32_BIAS,
    *DYNAMIC_UPDATE_SLICE,
    TF_QUANTIZATION_MODE,
    "allow_custom_ops",
    "canonicalizing_inf_as_min_max_float",
    "experimental_new_quantizer",
    "inference_input_type",
    "inference_output_type",
    "unfold_batchmatmul",
}
_STABLEHLO_ONLY = {"supported_ops": [tf.lite.OpsSet.EXPERIMENTAL_STABLEHLO_OPS]}
_CALLS_STABLEHLO = "XlaCallModule"  # it keeps no state, though TensorFlow says so
_LISTS, _XLA = ("TensorList", "EmptyTensorList"), "Xla"
# One op of such a family changes how the converter treats the whole graph.
_FAMILIES = (("FakeQuant", "QuantizeAndDequantize"), _LISTS, _XLA, _CALLS_STABLEHLO)
_VERSION_BYTES = 16


def can_share(built: BuiltGraph, mode: Mode) -> bool:
    """Return whether the graph converts to the same model beside others as alone."""
    functions, options = built.definition.library.function, built.converter_options
    # The quantizers have been audited on none of these.
    needs_float = functions or any(op.startswith((*_LISTS, _XLA)) for op in built.ops)
    return not (
        built.initializers
        or (needs_float and mode is not Mode.FLOAT)
        or any("implements" in name for function in functions for name in function.attr)
        or (options.keys() - _AUDITED_OPTIONS and options != _STABLEHLO_ONLY)
        or options.get(TF_QUANTIZATION_MODE) == "DEFAULT"  # it makes Flex ops
        or any(map(is_stateful, built.ops - {_CALLS_STABLEHLO}))
    )


def kind_of(built: BuiltGraph) -> object:
    """Return a key for graphs that may share a batch."""
    families = tuple(any(op.startswith(family) for op in built.ops) for family in _FAMILIES)
    return repr(built.converter_options), bool(built.definition.library.function), families


def named_in(message: str) -> set[int]:
    """Return the parts whose nodes a converter error names, not those of the whole function."""
    places = " ".join(re.findall(r"error: loc\((.*?)\): ", message))
    return set(map(int, re.findall(rf"\b{PREFIX}(\d+)_", places)))


@dataclass(frozen=True, eq=False)
class Merged:
    definition: Any
    ports: Ports


def merge(graphs: Sequence[BuiltGraph]) -> Merged:
    """Join the graphs as unconnected parts of one, with a prefix on each part's names."""
    definition = type(graphs[0].definition)(versions=graphs[0].definition.versions)
    ports: Ports = {}, {}
    for position, built in enumerate(graphs):
        mark, first = prefix(position), len(definition.node)
        own = _with_marked_functions(built.definition, mark)
        definition.node.extend(own.node)
        definition.library.function.extend(own.library.function)
        for node in definition.node[first:]:
            node.name = mark + node.name
            node.input[:] = [f"^{mark}{n[1:]}" if n[0] == "^" else mark + n for n in node.input]
            if "_class" in node.attr:  # names the nodes that it is placed with
                del node.attr["_class"]
        for merged, end in zip(ports, ports_of(built), strict=True):
            for name, info in end.items():
                info.name = mark + info.name
                merged[mark + name] = info
    return Merged(definition, ports)


def _with_marked_functions(definition: Any, mark: str) -> Any:
    if names := [function.signature.name for function in definition.library.function]:
        definition = copy.deepcopy(definition)
        rename_functions(definition, {name: mark + name for name in names})
    return definition


def merge_samples(sources: Iterable[Iterable[Feed]]) -> list[Feed]:
    """Merge calibration samples. Only minima and maxima count, so short lists may repeat."""
    samples = list(map(list, sources))
    return [
        {
            prefix(position) + name: value
            for position, own in enumerate(samples)
            for name, value in own[number % len(own)].items()
        }
        for number in range(max(map(len, samples)))
    ]


def in_input_order(flatbuffer: bytes, samples: Iterable[Feed]) -> Dataset:
    """Turn samples into lists, which the calibrator takes much faster than dicts."""
    root = unpack_model(flatbuffer)
    names = {index: name for name, index in signature_of(root)[0].items()}
    order = [names[index] for index in root.subgraphs[0].inputs or ()]
    return lambda: ([sample[name] for name in order] for sample in samples)


class Parts:
    """The model of a merged graph, cut back into one model for each case."""

    def __init__(self, flatbuffer: bytes, count: int) -> None:
        self._parts = cut_apart(flatbuffer, count)

    def model(self, position: int) -> bytes:
        """Return one part, with versions recomputed: a batch gives each operator its highest."""
        stamp = version_stamper()
        assert stamp
        return stamp(pack_model(_without_versions(self._parts[position])))

    def has_custom_op(self, position: int) -> bool:
        return any(code.customCode for code in self._parts[position].operatorCodes)

    def entangled(self) -> list[int]:
        """List the parts that have an equal float constant, which the quantizer would merge."""
        constants = [set(_float_constants(part)) for part in self._parts]
        holders = Counter(constant for own in constants for constant in own)
        return [i for i, own in enumerate(constants) if any(holders[c] > 1 for c in own)]

    def reuses_a_constant(self, position: int) -> bool:
        """Check for a constant read twice: its last reader sets its scale, and cuts reorder."""
        reads = _float_constants(self._parts[position])
        return len(set(reads)) < len(reads)

    def has_contested_scale(self, position: int) -> bool:
        """Check for a tensor with two readers, of which one passes its scale on.

        The quantizer settles such scales in the operators' order, which a batch changes.
        """
        part, readers = self._parts[position], defaultdict(list)
        graph = part.subgraphs[0]
        for op in graph.operators:
            for index in set(op.inputs) - {-1}:
                tensor = graph.tensors[index]
                if tensor.type == TensorType.FLOAT32 and part.buffers[tensor.buffer].data is None:
                    readers[index].append(operator_name(part.operatorCodes[op.opcodeIndex]))
        return any(len(names) > 1 and any(map(keeps_lattice, names)) for names in readers.values())


def without_stray_data(flatbuffer: bytes) -> bytes:
    """Drop unread buffers. The quantizer leaves an LSTM's state in one, and that may vary."""
    root = unpack_model(flatbuffer)
    return pack_model(root) if drop_unread_buffers(root) else flatbuffer


def _float_constants(part: Any) -> list[bytes]:
    """List a part's float constants, once for each time that an operator reads one."""
    graph = part.subgraphs[0]
    read = (graph.tensors[i] for op in graph.operators for i in op.inputs if i >= 0)
    buffers = (part.buffers[t.buffer].data for t in read if t.type == TensorType.FLOAT32)
    return [bytes(data) for data in buffers if data is not None]


def _without_versions(part: Any) -> Any:
    for code in part.operatorCodes:
        code.version = 1
    for entry in part.metadata or ():
        if entry.name == MIN_RUNTIME_VERSION:
            part.buffers[entry.buffer] = BufferT(bytes(_VERSION_BYTES))
    return part
