"""Turn a case into the members of a zip, and back."""

import hashlib
import io
from dataclasses import dataclass, field, replace
from itertools import starmap
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from opgrid.flatmodel.arrays import Array, bytes_view, dtype_name, from_bytes
from opgrid.suite.cases import (
    INVOCATIONS,
    Case,
    CaseInfo,
    Invocation,
    Stored,
    StoredInvocation,
    StoredOutput,
)
from opgrid.suite.expected import Expected
from . import upstream_writer as upstream_export
from .index import compact
from .outputs import amounts_of, expected_from
from .zipfile_private import Deflated, deflate

FORMAT_VERSION = 2
# Only a zip whose models share weights needs this version, so readers of version 2 read all others.
WITH_SHARED_WEIGHTS = 3
HEADER = "suite.json"
INDEX = "cases.jsonl"
MANIFEST = "manifest.txt"
# Among a header's flags: the names of a user's op files, joined by slashes, and the source that
# they need; and marks of a zip that `select` wrote, or a hunt or a shrink.
OP_FILES, SOURCE, SELECTED, FOUND = "ops", "source", "selected", "found"

_LARGE_BYTES = 1 << 16
_HUGE_BYTES = 1 << 24  # such a tensor is a read-only view of its file, since a copy would cost much
_STORED = TypeAdapter(Stored)


@dataclass(frozen=True)
class Header:
    """The content of `suite.json`."""

    format: int
    set: str = ""
    seed: int = 0
    tools: dict[str, str] = field(default_factory=dict)
    flags: dict[str, str] = field(default_factory=dict)
    edition: str = ""  # the name of the edition that it is, and that edition's checksum
    checksum: str = ""


@dataclass(frozen=True)
class Packed:
    """A case ready to be written: its index line, its files, and its line in the manifest."""

    info: CaseInfo
    files: dict[str, bytes] = field(default_factory=dict)
    manifest_line: str = ""
    drawing: Any = None  # what the zip's page shows of it, if a worker has drawn that already
    deflated: tuple[Deflated, ...] = ()  # in place of `files`, if a worker has compressed those

    def compressed(self) -> "Packed":
        return replace(self, files={}, deflated=tuple(starmap(deflate, self.files.items())))

    def unpacked(self) -> Case:
        return unpack(self.info, self.files[self.info.model], self.files[self.info.tensors])


def pack(case: Case, as_text_too: bool = True) -> Packed:
    """The text is for upstream's driver. It is several times the size of the tensors."""
    blob, offsets = io.BytesIO(), dict[bytes, int]()

    def store(array: Array) -> Stored:
        data = bytes_view(array)
        key = bytes(data) if len(data) < _LARGE_BYTES else hashlib.sha256(data).digest()
        if key not in offsets:
            blob.write(bytes(-blob.tell() % 8))  # aligned, for readers that cast a pointer
            offsets[key] = blob.tell()
            blob.write(data)
        return Stored(dtype_name(array), array.shape, offsets[key], len(data))

    def store_output(expected: Expected) -> StoredOutput:
        value, bound = store(expected.value), dict[str, Any]()
        for name, amount in amounts_of(expected).items():
            if isinstance(amount, np.ndarray):
                amount = _STORED.dump_python(store(amount), mode="json")
            bound[name] = amount
        second = None if expected.tensorflow is None else store(expected.tensorflow)
        return StoredOutput(value, bound, second)

    invocations = tuple(
        StoredInvocation(
            {name: store(array) for name, array in invocation.inputs.items()},
            {name: store_output(expected) for name, expected in invocation.outputs.items()},
        )
        for invocation in case.invocations
    )
    stem, tensors = case.info.case_id.stem, blob.getvalue()
    info = case.info.but(
        model=f"{stem}.bin",
        model_sha256=hashlib.sha256(case.model).hexdigest(),
        weights=(),
        tensors=f"{stem}.tensors",
        digest=_case_digest(case.model, tensors, invocations),
        layout=compact(INVOCATIONS.dump_python(invocations, mode="json", exclude_defaults=True)),
    )
    files = {info.model: case.model, info.tensors: tensors}
    if not (as_text_too and upstream_export.belongs_in_manifest(case)):
        return Packed(info, files)
    return Packed(info, files | upstream_export.files(case), upstream_export.manifest_line(case))


def unpack(info: CaseInfo, model: bytes, blob: bytes) -> Case:
    """Parse a case's files. Raise ValueError if they are not those that `info` describes."""
    if info.model_sha256 and hashlib.sha256(model).hexdigest() != info.model_sha256:
        raise ValueError(f"{info.model} does not match its digest")

    layout, view = info.invocations, memoryview(blob)

    def load(stored: Stored, copy: bool = True) -> Array:
        data = view[stored.offset : stored.offset + stored.size]
        return from_bytes(data, stored.dtype, stored.shape, copy and len(data) < _HUGE_BYTES)

    def load_amount(amount: Any) -> Any:
        if isinstance(amount, dict):
            return load(_STORED.validate_python(amount), copy=False)  # nobody writes to a bound
        if not isinstance(amount, int | float):
            raise ValueError(f"{amount!r} is no amount for a bound")
        return amount

    def load_output(stored: StoredOutput) -> Expected:
        amounts = {name: load_amount(amount) for name, amount in stored.bound.items()}
        second = load(stored.tensorflow) if stored.tensorflow else None
        return expected_from(amounts, load(stored.value), second, info)

    invocations = tuple(
        Invocation(
            {name: load(stored) for name, stored in invocation.inputs.items()},
            {name: load_output(stored) for name, stored in invocation.outputs.items()},
        )
        for invocation in layout
    )
    if not (info.must_refuse or any(invocation.outputs for invocation in invocations)):
        raise ValueError("the case has no expected output")
    # A zip has checksums, but a folder has none, and neither protects the index from an edit.
    if info.digest != _case_digest(model, blob, layout):
        raise ValueError(f"{info.tensors}, or its line in {INDEX}, does not match its digest")
    return Case(info, model, invocations)


def _case_digest(model: bytes, blob: bytes, invocations: tuple[StoredInvocation, ...]) -> str:
    return digest(model, blob, INVOCATIONS.dump_json(invocations))


def digest(*parts: bytes | bytearray) -> str:
    """Hash a case's content. Results carry it, so they cannot be matched to another case."""
    return hashlib.sha256(b"".join(hashlib.sha256(p).digest() for p in parts)).hexdigest()[:32]
