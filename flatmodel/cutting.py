"""Cut a part out of a model, as a model of its own."""

import copy
import re
from collections.abc import Mapping
from typing import Any

from ai_edge_litert import schema_py_generated as schema

from .model import operator_name
from .signature import SIGNATURE

MIN_RUNTIME_VERSION = b"min_runtime_version"
_KEPT_METADATA = (MIN_RUNTIME_VERSION, b"keep_stablehlo_constant")
_SUBGRAPH_FIELD = re.compile("[sS]ubgraph|calledComputations")

Ports = Mapping[str, int]  # tensor indices of the main graph, by signature name


class CannotCut(Exception):
    """The model's operators are linked by more than their tensors, such as by state."""


class Cutter:
    """Cuts parts from the main graph of an unpacked model, with the subgraphs that they call.

    A part's order and names come from its structure alone, so equal parts have equal bytes
    whatever they were cut from.
    """

    def __init__(self, root: Any) -> None:
        self._root, self._main = root, _Wiring(root.subgraphs[0])
        self.unused = set(range(len(self._main.operators)))  # operators that no part has taken yet

    def cut(self, inputs: Ports, outputs: Ports) -> Any:
        """Return a model that computes `outputs` from `inputs`. Operators keep their versions."""
        inputs, outputs = dict(sorted(inputs.items())), dict(sorted(outputs.items()))
        positions = self._main.needed(set(inputs.values()), list(outputs.values()))
        self.unused.difference_update(positions)
        part, source = _Part(self._root), self._root.subgraphs[0]
        given = {f"{SIGNATURE}_{name}": index for name, index in inputs.items()}
        graph = part.add_graph(source, source.name, positions, given, outputs)
        ends = (
            [schema.TensorMapT(name.encode(), index) for name, index in zip(*end, strict=True)]
            for end in ((inputs, graph.inputs), (outputs, graph.outputs))
        )
        model = part.model
        model.signatureDefs = [schema.SignatureDefT(*ends, SIGNATURE)]
        for entry in self._root.metadata or ():
            if entry.name in _KEPT_METADATA:
                kept = schema.MetadataT(entry.name, len(model.buffers))
                model.metadata = [*(model.metadata or ()), kept]
                model.buffers.append(self._root.buffers[entry.buffer])
        return model


class _Wiring:
    def __init__(self, graph: Any) -> None:
        self.operators = graph.operators or []
        self._producers = {t: i for i, op in enumerate(self.operators) for t in op.outputs or ()}

    def needed(self, given: set[int], wanted: list[int]) -> list[int]:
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
                pending += ((i, False) for i in reversed(self.operators[position].inputs or ()))
        return list(done)


class _Part:
    """A new model, to which graphs of another are copied."""

    def __init__(self, root: Any) -> None:
        self._root = root
        self.model = model = schema.ModelT(version=root.version, description=root.description)
        model.operatorCodes, model.subgraphs, model.buffers = [], [], [schema.BufferT()]
        # The new indices, by the old.
        self._codes: dict[int, int] = {}
        self._graphs: dict[int, int] = {}

    def add_graph(
        self, source: Any, name: bytes, positions: list[int], inputs: Ports, outputs: Ports
    ) -> Any:
        operators = [source.operators[position] for position in positions]
        labels = [
            f"{operator_name(self._root.operatorCodes[op.opcodeIndex]).lower()}_{number}"
            for number, op in enumerate(operators)
        ]
        names = {index: f"{port}:0" for port, index in inputs.items()}
        for label, op in zip(labels, operators, strict=True):
            for role, indices in _tensors_of(op).items():
                for slot, index in enumerate(indices):
                    names.setdefault(index, f"{label}:{role}{slot}")
        for port, index in outputs.items():
            names.setdefault(index, f"{port}:0")
        names.pop(-1, None)  # an operand that is left out
        for index, owner in list(names.items()):
            for field, other in _scale_tensors(source.tensors[index]).items():
                names.setdefault(other, f"{owner}:{field}")

        new = {index: number for number, index in enumerate(names)} | {-1: -1}
        self.model.subgraphs.append(graph := schema.SubGraphT(name=name))
        graph.tensors = [self._tensor(source.tensors[i], own, new) for i, own in names.items()]
        graph.inputs, graph.outputs = ([new[i] for i in end.values()] for end in (inputs, outputs))
        graph.operators = [self._operator(op, new) for op in operators]
        for label, op in zip(labels, graph.operators, strict=True):
            self._add_callees(op, b"/".join([name or b"main", label.encode()]))
        return graph

    def _tensor(self, source: Any, name: str, new: Mapping[int, int]) -> Any:
        tensor, buffers = copy.copy(source), self.model.buffers
        if scales := _scale_tensors(tensor):
            tensor.quantization = copy.deepcopy(tensor.quantization)
            vars(tensor.quantization.details).update({f: new[i] for f, i in scales.items()})
        tensor.name, tensor.buffer = name.encode(), len(buffers)
        buffers.append(self._root.buffers[source.buffer])
        return tensor

    def _operator(self, source: Any, new: Mapping[int, int]) -> Any:
        if source.opcodeIndex not in self._codes:
            self._codes[source.opcodeIndex] = len(self._codes)
            self.model.operatorCodes.append(copy.copy(self._root.operatorCodes[source.opcodeIndex]))
        op = copy.copy(source)
        op.opcodeIndex, op.debugMetadataIndex = self._codes[source.opcodeIndex], -1
        op.inputs, inner, op.outputs = ([new[i] for i in each] for each in _tensors_of(op).values())
        op.intermediates = inner or None
        return op

    def _add_callees(self, op: Any, name: bytes) -> None:
        for slot in ("builtinOptions", "builtinOptions2"):
            options = getattr(op, slot)
            for field in subgraph_fields(options):
                setattr(op, slot, options := copy.copy(options))
                own = b"/".join([name, _SUBGRAPH_FIELD.split(field)[0].encode()])
                called = getattr(options, field)
                if isinstance(called, int):
                    setattr(options, field, self._callee(called, own))
                elif called is not None:
                    branches = [self._callee(g, own + b"%d" % n) for n, g in enumerate(called)]
                    setattr(options, field, branches)

    def _callee(self, index: int, name: bytes) -> int:
        if index not in self._graphs:
            self._graphs[index], source = len(self.model.subgraphs), self._root.subgraphs[index]
            inputs, outputs = (
                {f"{end}{number}": tensor for number, tensor in enumerate(tensors or ())}
                for end, tensors in (("input", source.inputs), ("output", source.outputs))
            )
            positions = _Wiring(source).needed(set(inputs.values()), list(outputs.values()))
            if len(positions) < len(source.operators or ()):
                raise CannotCut("an operator of a subgraph leads to no output")
            self.add_graph(source, name, positions, inputs, outputs)
        return self._graphs[index]


def subgraph_fields(options: Any) -> list[str]:
    """Name the fields of an operator's options that hold subgraph indices."""
    return [name for name in vars(options) if _SUBGRAPH_FIELD.search(name)] if options else []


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
