"""Give a CompiledModel its buffers, and run it.

A repro script holds this file's text, so it imports nothing of opgrid's.
"""

import math
import mmap
from collections.abc import Collection
from typing import Any

import numpy as np
from ai_edge_litert.tensor_buffer import TensorBuffer

ROOM_TO_GROW = 16 << 20  # bytes; pages that are never written cost nothing
DIRT = 0x55  # fills the outputs before a run, so that what a kernel leaves unwritten shows
HOST_MEMORY = 1  # LiteRT's number for this kind of buffer


def run_signature(
    compiled: Any, key: str, inputs: dict[str, Any], growing: Collection[str]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the outputs, and what the other buffers hold after the run, by their inputs' names.

    `growing` names the outputs that may turn out larger than LiteRT says before the run.
    """
    # Resize first: asking for the outputs prepares the operators, for the sizes of that moment.
    for name, port in compiled.get_input_tensor_details(key).items():
        if list(inputs[name].shape) != port["shape"]:
            compiled.resize_input_tensor_by_name(key, name, inputs[name].shape, strict=False)
    sources = compiled.get_input_tensor_details(key)
    results = compiled.get_output_tensor_details(key)

    given = {name: compiled.create_input_buffer_by_name(key, name) for name in sources}
    for name, buffer in given.items():
        buffer.write(np.asarray(inputs[name], sources[name]["dtype"]))
    # A tensor keeps only the last buffer that it is given, so its ports must share one.
    by_tensor = {port["index"]: given[name] for name, port in sources.items()}
    filled = {
        name: by_tensor.get(port["index"]) or output_buffer(compiled, key, name, port, growing)
        for name, port in results.items()
    }
    for name, port in results.items():
        if port["index"] not in by_tensor and min(port["shape"], default=1) > 0:
            size = math.prod(port["shape"]) * np.dtype(port["dtype"]).itemsize
            filled[name].write(np.full(size, DIRT, np.uint8).view(port["dtype"]))
    compiled.run_by_name(key, given, filled)

    # Some shapes are known only now. This also fails if a kernel moved an output out of its buffer.
    results = compiled.get_output_tensor_details(key)
    outputs = {name: read_buffer(filled[name], port) for name, port in results.items()}
    only_read = [name for name, buffer in given.items() if buffer not in filled.values()]
    return outputs, {name: read_buffer(given[name], sources[name]) for name in only_read}


def output_buffer(
    compiled: Any, key: str, name: str, port: dict[str, Any], growing: Collection[str]
) -> Any:
    if name in growing:
        position = compiled.get_signature_list()[key]["outputs"].index(name)
        needs = compiled.get_output_buffer_requirements(position, compiled.get_signature_index(key))
        if HOST_MEMORY in needs["supported_types"]:
            memory = mmap.mmap(-1, needs["buffer_size"] + ROOM_TO_GROW)
            return TensorBuffer.create_from_host_memory(np.frombuffer(memory, port["dtype"]))
    return compiled.create_output_buffer_by_name(key, name)


def read_buffer(buffer: Any, port: dict[str, Any]) -> Any:
    return buffer.read(math.prod(port["shape"]), port["dtype"]).reshape(port["shape"])
