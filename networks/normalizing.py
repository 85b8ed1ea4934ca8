"""Bring a user's model to the form of ours: one signature, on the first subgraph."""

import re
from collections.abc import Sequence
from typing import Any

from ai_edge_litert import schema_py_generated as schema

from opgrid.base.errors import InputError, unknown
from opgrid.flatmodel.cutting import MIN_RUNTIME_VERSION, drop_unread_buffers, subgraph_fields
from opgrid.flatmodel.signature import SIGNATURE


def normalized(root: Any, signature: str | None) -> Any:
    """Rewrite the unpacked model in place. Without a signature, ports take tensors' names."""
    known = {(s.signatureKey or b"").decode(errors="replace"): s for s in root.signatureDefs or ()}
    if signature and signature not in known:
        raise unknown("signature", signature, known)
    chosen = known.get(signature or SIGNATURE) or next(iter(known.values()), None)
    _empty_first_buffer(root)
    if chosen and chosen.subgraphIndex:
        _start_at(root, chosen.subgraphIndex)
    graph = root.subgraphs[0]
    inputs, outputs = (
        [(p.name, p.tensorIndex) for p in getattr(chosen, end) or ()]
        if chosen
        else [
            (graph.tensors[i].name, i) for i in dict.fromkeys(getattr(graph, end) or ()) if i >= 0
        ]
        for end in ("inputs", "outputs")
    )
    if not outputs:
        raise InputError("the model has no output, so there is nothing to judge")
    for _, index in inputs:
        if not 0 <= index < len(graph.tensors or ()):
            raise InputError(f"the signature names the tensor {index}, which the model lacks")
        if _holds_data(root.buffers[graph.tensors[index].buffer]):  # it would be read-only
            graph.tensors[index].buffer = 0
    graph.outputs = list(dict.fromkeys([*(graph.outputs or ()), *(i for _, i in outputs)]))
    root.signatureDefs = [schema.SignatureDefT(_ports(inputs), _ports(outputs), SIGNATURE)]
    return root


def _holds_data(buffer: Any) -> bool:
    return buffer.data is not None and len(buffer.data) > 0


def _empty_first_buffer(root: Any) -> None:
    """Move any data out of buffer 0. Tensors take it as empty, but metadata may point to it."""
    first, *others = root.buffers or [schema.BufferT()]
    root.buffers = [schema.BufferT(), *others]
    if _holds_data(first):
        for entry in root.metadata or ():
            entry.buffer = entry.buffer or len(root.buffers)
        root.buffers.append(first)


def _start_at(root: Any, first: int) -> None:
    """Keep only this subgraph, as the first, and those that it calls."""
    order = [first]

    def renumbered(index: int) -> int:
        if not 0 <= index < len(root.subgraphs):
            return index
        if index not in order:
            order.append(index)
        return order.index(index)

    for index in order:  # it grows on the way
        for op in root.subgraphs[index].operators or ():
            options = op.builtinOptions or op.builtinOptions2
            for name in subgraph_fields(options):
                if isinstance(old := getattr(options, name), int):
                    setattr(options, name, renumbered(old))
                elif old is not None:
                    setattr(options, name, [renumbered(int(each)) for each in old])
    root.subgraphs = [root.subgraphs[index] for index in order]
    # Other metadata may go by subgraph, as control dependencies do.
    root.metadata = [entry for entry in root.metadata or () if entry.name == MIN_RUNTIME_VERSION]
    drop_unread_buffers(root)


def _ports(named: Sequence[tuple[bytes | None, int]]) -> list[Any]:
    """Make signature entries with unique, plain names, which upstream's text files can hold."""
    ports: dict[bytes, int] = {}
    for given, index in named:
        name = re.sub(rb"[^\w:./-]", b"_", given or b"") or b"tensor"
        ports[name + b"_%d" % index if name in ports else name] = index
    return [schema.TensorMapT(name, index) for name, index in ports.items()]
