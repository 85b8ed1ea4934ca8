"""Where a model's named inputs and outputs are, for runtimes that know no signatures.

This reads the few fields that it needs by hand, so that a back end in another environment needs
no schema package.
"""

import struct
from dataclasses import dataclass

SIGNATURE = "serving_default"
PLUMBING = ("QUANTIZE", "DEQUANTIZE")  # the converter puts these around the operators under test
_BFLOAT16 = 18  # in the schema's TensorType


@dataclass(frozen=True)
class Port:
    position: int  # among the main graph's inputs, or its outputs
    tensor_name: str
    shape: tuple[int, ...]


@dataclass(frozen=True)
class _Table:
    data: bytes
    start: int

    def number(self, slot: int) -> int:
        field = self._field(slot)
        return self._int(field) if field else 0

    def byte(self, slot: int) -> int:
        field = self._field(slot)
        return self.data[field] if field else 0

    def numbers(self, slot: int) -> list[int]:
        return [self._int(item) for item in self._vector(slot, 4)]

    def tables(self, slot: int) -> list["_Table"]:
        return [_Table(self.data, item + self._int(item)) for item in self._vector(slot, 4)]

    def text(self, slot: int) -> str:
        items = self._vector(slot, 1)
        return self.data[items.start : items.stop].decode(errors="replace")

    def _vector(self, slot: int, width: int) -> range:
        field = self._field(slot)
        if not field:
            return range(0)
        start = field + self._int(field)
        return range(start + 4, start + 4 + width * self._int(start), width)

    def _field(self, slot: int) -> int:
        vtable = self.start - self._int(self.start)
        if 4 + 2 * slot >= struct.unpack_from("<H", self.data, vtable)[0]:
            return 0
        offset = struct.unpack_from("<H", self.data, vtable + 4 + 2 * slot)[0]
        return offset and self.start + offset

    def _int(self, position: int) -> int:
        return struct.unpack_from("<i", self.data, position)[0]


def holds_bfloat16(model: bytes) -> bool:
    """Return whether a tensor is bfloat16. False if damaged: the runtime should report that."""
    try:
        graph = _root(model).tables(2)[0]
        return any(tensor.byte(1) == _BFLOAT16 for tensor in graph.tables(0))
    except (struct.error, IndexError):
        return False


def _root(model: bytes) -> _Table:
    return _Table(model, struct.unpack_from("<i", model)[0])


def read_ports(model: bytes) -> tuple[dict[str, Port], dict[str, Port]]:
    """Return inputs and outputs by signature name. Slots are the schema's field numbers."""
    root = _root(model)
    graph = root.tables(2)[0]
    tensors = graph.tables(0)
    signature = next((each for each in root.tables(7) if each.text(2) == SIGNATURE), None)
    if signature is None:
        raise ValueError(f"the model has no signature {SIGNATURE}")

    def ports(entries: list[_Table], order: list[int]) -> dict[str, Port]:
        indices = {entry.text(0): entry.number(1) for entry in entries}
        return {
            name: Port(order.index(i), tensors[i].text(3), tuple(tensors[i].numbers(0)))
            for name, i in indices.items()
        }

    inputs, outputs = (ports(signature.tables(end), graph.numbers(end + 1)) for end in (0, 1))
    return inputs, outputs


def port_positions(model: bytes) -> list[dict[str, int]]:
    return [{name: port.position for name, port in ports.items()} for ports in read_ports(model)]
