"""Where a model's named inputs and outputs are, for runtimes that know no signatures.

This reads the few fields that it needs by hand, so that a back end in another environment needs
no schema package.
"""

import struct
from dataclasses import dataclass
from typing import Any

SIGNATURE = "serving_default"
PLUMBING = ("QUANTIZE", "DEQUANTIZE")  # the converter puts these around the operators under test
# In the order of the schema's TensorType, as far as a port can have one.
_TYPES = """
    float32 float16 int32 uint8 int64 string bool int16 complex64 int8 float64 complex128 uint64
    resource variant uint32 uint16 int4 bfloat16
""".split()  # noqa: SIM905


@dataclass(frozen=True)
class Port:
    """One input or output of a model. A quantized one stands for `scale * (x - zero_point)`."""

    position: int  # among the main graph's inputs, or its outputs
    tensor_name: str
    shape: tuple[int, ...]  # as the model stores it; a case may give an input another
    dtype: str
    scale: tuple[float, ...] = ()  # none, one, or one for each channel along `axis`
    zero_point: tuple[int, ...] = ()
    axis: int = 0

    @property
    def one_scale(self) -> tuple[float, int]:
        """Its scale and zero point, or zeros if it has none or several."""
        return (self.scale[0], sum(self.zero_point)) if len(self.scale) == 1 else (0, 0)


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

    def numbers(self, slot: int, code: str = "<i") -> list[Any]:
        items = self._vector(slot, struct.calcsize(code))
        return [struct.unpack_from(code, self.data, item)[0] for item in items]

    def table(self, slot: int) -> "_Table | None":
        field = self._field(slot)
        return _Table(self.data, field + self._int(field)) if field else None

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
        return any(_dtype(tensor) == "bfloat16" for tensor in graph.tables(0))
    except (struct.error, IndexError):
        return False


def _dtype(tensor: _Table) -> str:
    return _TYPES[code] if (code := tensor.byte(1)) < len(_TYPES) else "unknown"


def _port(position: int, tensor: _Table) -> Port:
    plain = position, tensor.text(3), tuple(tensor.numbers(0)), _dtype(tensor)
    if not (lattice := tensor.table(4)):
        return Port(*plain)
    scale, zero_point = lattice.numbers(2, "<f"), lattice.numbers(3, "<q")
    return Port(*plain, tuple(scale), tuple(zero_point), lattice.number(6))


def _root(model: bytes) -> _Table:
    return _Table(model, struct.unpack_from("<i", model)[0])


def read_ports(model: bytes) -> tuple[dict[str, Port], dict[str, Port]]:
    """Return a model's inputs and its outputs, each by its name in the signature."""
    root = _root(model)  # slots are the schema's field numbers
    graph = root.tables(2)[0]
    tensors = graph.tables(0)
    signature = next((each for each in root.tables(7) if each.text(2) == SIGNATURE), None)
    if signature is None:
        raise ValueError(f"the model has no signature {SIGNATURE}")

    def ports(entries: list[_Table], order: list[int]) -> dict[str, Port]:
        indices = {entry.text(0): entry.number(1) for entry in entries}
        return {name: _port(order.index(i), tensors[i]) for name, i in indices.items()}

    inputs, outputs = (ports(signature.tables(end), graph.numbers(end + 1)) for end in (0, 1))
    return inputs, outputs


def port_positions(model: bytes) -> list[dict[str, int]]:
    return [{name: port.position for name, port in ports.items()} for ports in read_ports(model)]
