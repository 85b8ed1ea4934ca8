"""Cut a part out of a model, as a model of its own."""

import copy
from collections.abc import Mapping
from typing import Any

from ai_edge_litert import schema_py_generated as schema

from .model import operator_name
from .signature import SIGNATURE

MIN_RUNTIME_VERSION = b"min_runtime_version"

Ports = Mapping[str, int]  # tensor indices of the main graph, by signature name


class CannotCut(Exception):
    """The model's operators are linked by more than their tensors, such as by subgraphs."""


class Cutter:
    """Cuts parts from the main graph of an unpacked model.

    A part's order and names come from its structure alone, so equal parts have equal bytes
    whatever they were cut from.
    """

    def __init__(self, root: Any, subgraphs_allowed: bool = False) -> None:
        """With `subgraphs_allowed`, the caller must ensure that no part calls a subgraph."""
        if len(root.subgraphs) != 1 and not subgraphs_allowed:
            raise CannotCut("the model has control flow or several subgraphs")
        self._root, self._graph = root, root.subgraphs[0]
        self._operators = self._graph.operators or []
        self._producers = {t: i for i, op in enumerate(self._operators) for t in op.outputs or ()}
        self.unused = set(range(len(self._operators)))  # operators that no part has taken yet

    def cut(self, inputs: Ports, outputs: Ports) -> Any:
        """Return a model that computes `outputs` from `inputs`. Operators keep their versions."""
        inputs, outputs = dict(sorted(inputs.items())), dict(sorted(outputs.items()))
        names = {index: f"{SIGNATURE}_{name}:0" for name, index in inputs.items()}
        positions = self._needed(set(names), list(outputs.values()))
        self.unused.difference_update(positions)
        operators = [self._operators[position] for position in positions]
        for number, op in enumerate(operators):
            label = f"{operator_name(self._root.operatorCodes[op.opcodeIndex]).lower()}_{number}"
            for role, indices in _tensors_of(op).items():
                for slot, index in enumerate(indices):
                    names.setdefault(index, f"{label}:{role}{slot}")
        for name, index in outputs.items():
            names.setdefault(index, f"{name}:0")
        names.pop(-1, None)  # an operand that is left out
        for index, name in list(names.items()):
            for field, other in _scale_tensors(self._graph.tensors[index]).items():
                names.setdefault(other, f"{name}:{field}")

        new = {index: number for number, index in enumerate(names)} | {-1: -1}
        codes = list(dict.fromkeys(op.opcodeIndex for op in operators))
        part = schema.ModelT(version=self._root.version, description=self._root.description)
        part.operatorCodes = [copy.copy(self._root.operatorCodes[code]) for code in codes]
        part.buffers = [schema.BufferT()]
        graph = schema.SubGraphT(name=self._graph.name)
        graph.tensors = [self._tensor(index, name, part, new) for index, name in names.items()]
        graph.operators = [_renumbered(op, new, codes) for op in operators]
        graph.inputs, graph.outputs = ([new[i] for i in end.values()] for end in (inputs, outputs))
        ends = (
            [schema.TensorMapT(name.encode(), new[index]) for name, index in end.items()]
            for end in (inputs, outputs)
        )
        part.subgraphs, part.signatureDefs = [graph], [schema.SignatureDefT(*ends, SIGNATURE)]
        for entry in self._root.metadata or ():
            if entry.name == MIN_RUNTIME_VERSION:
                part.metadata = [schema.MetadataT(entry.name, len(part.buffers))]
                part.buffers.append(self._root.buffers[entry.buffer])
        return part

    def _needed(self, given: set[int], wanted: list[int]) -> list[int]:
        """Return the positions of the operators that `wanted` needs, in depth-first order."""
        done: dict[int, None] = {}
        entered = set()
        pending = [(index, False) for index in reversed(wanted)]
        while pending:
            index, ready = pending.pop()
            position = None if index in given else self._producers.get(index)
            if position is None:
                continue
            if ready:
                done[position] = None
            elif position not in entered:
                entered.add(position)
                pending.append((index, True))
                pending += ((i, False) for i in reversed(self._operators[position].inputs or ()))
        return list(done)

    def _tensor(self, index: int, name: str, part: Any, new: Mapping[int, int]) -> Any:
        tensor = copy.copy(self._graph.tensors[index])
        buffer = self._root.buffers[tensor.buffer]
        if scales := _scale_tensors(tensor):
            tensor.quantization = copy.deepcopy(tensor.quantization)
            vars(tensor.quantization.details).update({f: new[i] for f, i in scales.items()})
        tensor.name, tensor.buffer = name.encode(), len(part.buffers)
        part.buffers.append(buffer)
        return tensor


def signature_of(root: Any) -> tuple[dict[str, int], dict[str, int]]:
    """Return the tensor indices of an unpacked model's inputs and outputs, by name."""
    if len(root.signatureDefs or ()) != 1:
        raise CannotCut("the model does not have one signature")
    ends = root.signatureDefs[0].inputs, root.signatureDefs[0].outputs
    inputs, outputs = ({port.name.decode(): port.tensorIndex for port in e or ()} for e in ends)
    return inputs, outputs


def add_outputs(root: Any, ports: Ports) -> None:
    """Make tensors of an unpacked model's main graph outputs too, under these signature names."""
    signatures = [s for s in root.signatureDefs or () if s.signatureKey == SIGNATURE.encode()]
    if not signatures or signatures[0].subgraphIndex:
        raise CannotCut(f"the model's main graph does not have the signature {SIGNATURE}")
    added = [schema.TensorMapT(name.encode(), index) for name, index in ports.items()]
    signatures[0].outputs = [*(signatures[0].outputs or ()), *added]
    graph = root.subgraphs[0]
    own = list(graph.outputs or ())
    graph.outputs = own + [index for index in dict.fromkeys(ports.values()) if index not in own]


def drop_unread_buffers(root: Any) -> bool:
    """Empty the buffers that no tensor or metadata names. Return whether any held data."""
    owners = [t for graph in root.subgraphs for t in graph.tensors or ()] + (root.metadata or [])
    unread = set(range(len(root.buffers))) - {owner.buffer for owner in owners}
    unread.difference_update(root.metadataBuffer or ())
    had_data = any(root.buffers[index].data is not None for index in unread)
    root.buffers = [schema.BufferT() if i in unread else b for i, b in enumerate(root.buffers)]
    return had_data


def _scale_tensors(tensor: Any) -> dict[str, int]:
    """Return the tensors that hold blockwise scales and zero points. No operator reads them."""
    details = tensor.quantization and tensor.quantization.details
    found = {field: getattr(details, field, -1) for field in ("scales", "zeroPoints")}
    return {field: index for field, index in found.items() if index >= 0}


def _tensors_of(op: Any) -> dict[str, list[int]]:
    return {"operand": op.inputs or [], "inner": op.intermediates or [], "": op.outputs or []}


def _renumbered(op: Any, new: Mapping[int, int], codes: list[int]) -> Any:
    op = copy.copy(op)
    op.opcodeIndex = codes.index(op.opcodeIndex)
    op.inputs, inner, op.outputs = ([new[i] for i in each] for each in _tensors_of(op).values())
    op.intermediates = inner or None
    op.debugMetadataIndex = -1
    return op
