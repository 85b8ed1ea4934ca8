"""Unpack and pack the schema's Python objects, several times faster than its generated code.

Slots, types and defaults are all asked of the generated code, so no field is named here. Options
and other small tables that hold more than scalars are left to that code.
"""

import functools
import struct
from dataclasses import dataclass
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

_TEXT, _BYTES, _NUMBERS, _TABLE, _TABLES, _UNION, _GENERATED, _SCALAR = range(8)
# The tables that make up the bulk of a model. Their vectors unpack as lists, and bytes as arrays.
_OWN_TABLES = {
    *("Model", "OperatorCode", "SubGraph", "Tensor", "QuantizationParameters", "Operator"),
    *("Buffer", "Metadata", "SignatureDef", "TensorMap"),
}
_SCALARS = "Bool Int8 Uint8 Int16 Uint16 Int32 Uint32 Int64 Uint64 Float32 Float64"
_CODES = dict(zip(_SCALARS.split(), "?bBhHiIqQfd", strict=True))  # as `struct` spells them
_BUFFER_ALIGNMENT = 16  # kernels may assume it
_int_at, _short_at = struct.Struct("<i").unpack_from, struct.Struct("<H").unpack_from
_put_int = struct.Struct("<i").pack_into


@dataclass(frozen=True, eq=False, slots=True)
class _Field:
    name: str
    slot: int
    format: struct.Struct
    default: Any
    kind: int
    target: str


def unpack_model(data: bytes) -> Any:
    """Return a `ModelT` that holds all its data. A damaged file may raise any error."""
    model = _read(data, _int_at(data)[0], "Model")
    # A large model keeps data behind its flatbuffer, by offsets that packing would make wrong.
    # An offset of 1 is a placeholder.
    for buffer in model.buffers or ():
        if buffer.offset > 1:
            buffer.data = np.frombuffer(data, np.uint8, buffer.size, buffer.offset)
            buffer.offset = buffer.size = 0
    for op in (op for graph in model.subgraphs or () for op in graph.operators or ()):
        if (offset := op.largeCustomOptionsOffset) > 1:
            op.customOptions = np.frombuffer(data, np.uint8, op.largeCustomOptionsSize, offset)
            op.largeCustomOptionsOffset = op.largeCustomOptionsSize = 0
    return model


def pack_model(model: Any) -> bytes:
    out = bytearray(b"\0\0\0\0TFL3")
    _put_int(out, 0, _write(out, model, {}))
    return bytes(out)


class _FakeBuilder:
    """Notes the type, slot and default with which generated code adds a field."""

    def __getattr__(self, method: str) -> Any:
        def note(slot: int, _: Any, default: Any) -> None:
            self.added = method.removeprefix("Prepend").removesuffix("Slot"), slot, default

        return note


def _offset_field_type(table: str, name: str) -> tuple[int, str]:
    """Return the kind of a non-scalar field, and the type of what it holds."""
    getter = name[0].upper() + name[1:]
    reader = _reader_of_empty_field(table, getter)
    if hasattr(reader, f"{getter}Type"):
        # The schema has a `<Union>Creator` for each union, and names the field after the union.
        (creator,) = (each for each in vars(schema) if each.endswith(f"{getter}Creator"))
        return _UNION, creator.removesuffix("Creator")
    if hasattr(reader, f"{getter}AsNumpy"):
        code = _CODES[getattr(reader, f"{getter}AsNumpy")().dtype.name.capitalize()]
        return (_BYTES, "") if code == "B" else (_NUMBERS, code)
    if hasattr(reader, f"{getter}Length"):
        item = getattr(reader, getter)(0)
        return (_GENERATED, "") if isinstance(item, bytes) else (_TABLES, type(item).__name__)
    value = getattr(reader, getter)()
    return (_TEXT, "") if isinstance(value, bytes) else (_TABLE, type(value).__name__)


def _reader_of_empty_field(table: str, field: str) -> Any:
    """Store a table whose one field points at zeros, which read as an empty value of any type."""
    builder = flatbuffers.Builder(64)
    zeros = builder.CreateString("")
    getattr(schema, f"{table}Start")(builder)
    getattr(schema, f"{table}Add{field}")(builder, zeros)
    builder.Finish(getattr(schema, f"{table}End")(builder))
    return getattr(schema, table).GetRootAs(bytes(builder.Output()))


@functools.cache
def _fields(table: str) -> dict[int, _Field]:
    """Return a table's fields by slot, widest first, so that packing in order aligns them."""
    fields = []
    for name in vars(getattr(schema, f"{table}T")()):
        builder = _FakeBuilder()
        getattr(schema, f"{table}Add{name[0].upper()}{name[1:]}")(builder, 0)
        stored_as, slot, default = builder.added
        if stored_as in _CODES:
            code, kind, target = _CODES[stored_as], _SCALAR, ""
        elif table in _OWN_TABLES:
            code, (kind, target) = "i", _offset_field_type(table, name)
        else:
            code, kind, target = "i", _GENERATED, ""
        if (table, name) == ("OperatorCode", "version"):
            default = None  # always stored, so that it can be changed in place
        fields.append(_Field(name, slot, struct.Struct(f"<{code}"), default, kind, target))
    return {field.slot: field for field in sorted(fields, key=lambda f: -f.format.size)}


@functools.lru_cache(maxsize=4096)
def _stored_fields(table: str, vtable: bytes) -> list[tuple[_Field, int]] | None:
    offsets = struct.unpack_from(f"<{len(vtable) // 2}H", vtable)[2:]
    fields = _fields(table)
    stored = [(fields[slot], at) for slot, at in enumerate(offsets) if at and slot in fields]
    return None if any(field.kind == _GENERATED for field, _ in stored) else stored


@functools.cache
def _members(union: str) -> dict[int, str]:
    return {code: name for name, code in vars(getattr(schema, union)).items() if name[0] != "_"}


def _read(data: bytes, start: int, table: str) -> Any:
    vtable = start - _int_at(data, start)[0]
    stored = _stored_fields(table, data[vtable : vtable + _short_at(data, vtable)[0]])
    made = getattr(schema, f"{table}T")
    if stored is None:
        return made.InitFromBuf(data, start)
    made = made()
    for field, offset in stored:
        kind, value = field.kind, field.format.unpack_from(data, start + offset)[0]
        if kind != _SCALAR:
            at = start + offset + value
            if kind == _TABLE:
                value = _read(data, at, field.target)
            elif kind == _UNION:
                member = _members(field.target).get(getattr(made, f"{field.name}Type"), "NONE")
                value = None if member == "NONE" else _read(data, at, member)
            else:
                value = _read_vector(data, at + 4, _int_at(data, at)[0], field)
        setattr(made, field.name, value)
    return made


def _read_vector(data: bytes, start: int, count: int, field: _Field) -> Any:
    if field.kind == _TEXT:
        return data[start : start + count]
    if field.kind == _BYTES:
        return np.frombuffer(data, np.uint8, count, start)
    if field.kind == _NUMBERS:
        return list(struct.unpack_from(f"<{count}{field.target}", data, start))
    offsets = enumerate(struct.unpack_from(f"<{count}i", data, start))
    return [_read(data, start + 4 * i + offset, field.target) for i, offset in offsets]


@functools.cache
def _layout(fields: tuple[_Field, ...]) -> tuple[bytes, struct.Struct]:
    """Return the vtable of a table that stores these fields, and the table's own format."""
    offsets, size = {}, 4
    for field in fields:
        offsets[field.slot], size = size, size + field.format.size
    slots = [offsets.get(slot, 0) for slot in range(max(offsets, default=-1) + 1)]
    vtable = struct.pack(f"<{len(slots) + 2}H", 2 * len(slots) + 4, size, *slots)
    return vtable, struct.Struct("<i" + "".join(field.format.format[1] for field in fields))


def _write(out: bytearray, table: Any, vtables: dict[bytes, int]) -> int:
    """Append a table, then all that it points to. Return where the table starts."""
    values = vars(table)
    fields = tuple(
        field
        for field in _fields(type(table).__name__[:-1]).values()
        if (value := values[field.name]) is not None
        and (field.kind != _SCALAR or value != field.default)
    )
    if any(field.kind == _GENERATED for field in fields):
        return _write_by_generated_code(out, table)
    vtable, body = _layout(fields)
    if vtable not in vtables:
        vtables[vtable] = _align(out, 2)
        out += vtable
    start = _align(out, 8 if fields and fields[0].format.size == 8 else 4, after=4)
    scalars = (values[field.name] if field.kind == _SCALAR else 0 for field in fields)
    out += body.pack(start - vtables[vtable], *scalars)
    at = start + 4
    for field in fields:
        if field.kind in (_TABLE, _UNION):
            _put_int(out, at, _write(out, values[field.name], vtables) - at)
        elif field.kind != _SCALAR:
            _put_int(out, at, _write_vector(out, values[field.name], field, vtables) - at)
        at += field.format.size
    return start


def _write_vector(out: bytearray, items: Any, field: _Field, vtables: dict[bytes, int]) -> int:
    if field.kind == _NUMBERS:
        start = _align(out, max(struct.calcsize(field.target), 4), after=4)
        out += struct.pack(f"<i{len(items)}{field.target}", len(items), *items)
    elif field.kind == _TABLES:
        start = _align(out, 4)
        out += struct.pack("<i", len(items)) + bytes(4 * len(items))
        for at, item in zip(range(start + 4, len(out), 4), items, strict=True):
            _put_int(out, at, _write(out, item, vtables) - at)
    else:
        data = items.encode() if isinstance(items, str) else bytes(items)
        start = _align(out, 4 if field.kind == _TEXT else _BUFFER_ALIGNMENT, after=4)
        out += struct.pack("<i", len(data)) + data + b"\0" * (field.kind == _TEXT)
    return start


def _write_by_generated_code(out: bytearray, table: Any) -> int:
    """Pack a table as its own flatbuffer and embed it. This works as offsets are relative."""
    builder = flatbuffers.Builder(256)
    builder.Finish(table.Pack(builder))
    start = _align(out, _BUFFER_ALIGNMENT)
    out += builder.Output()
    return start + _int_at(out, start)[0]


def _align(out: bytearray, size: int, after: int = 0) -> int:
    """Pad so that `after` more bytes end on a multiple of `size`. Return the new length."""
    out += bytes(-(len(out) + after) % size)
    return len(out)
