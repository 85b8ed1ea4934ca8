"""Store the weights that several models of a zip hold only once."""

import hashlib
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from opgrid.flatmodel.codec import unpack_model
from opgrid.suite.cases import CaseInfo
from .archives import MAX_MEMBER_BYTES

_SMALLEST = 4096  # bytes; a member of its own would save little on less


def cut_out(info: CaseInfo, model: bytes) -> tuple[CaseInfo, dict[str, bytes]]:
    """Return the model's members: each large buffer, named by its content, and the rest."""
    members, places, rest, end = dict[str, bytes](), list[tuple[int, str]](), list[bytes](), 0
    for start, size in _large_buffers(model):
        data = model[start : start + size]
        name = f"{hashlib.sha256(data).hexdigest()[:24]}.weights"
        members[name] = data
        places.append((start, name))
        rest.append(model[end:start])
        end = start + size
    if not places:
        return info, {info.model: model}
    # It is not called .bin, so that no reader takes the rest for a whole model.
    info = replace(info, model=f"{info.case_id.stem}.rest", weights=tuple(places))
    return info, members | {info.model: b"".join([*rest, model[end:]])}


def whole_model(info: CaseInfo, read: Callable[[str], bytes]) -> bytes:
    """Put a case's model together. Its digest shows later whether that is the right one."""
    rest, pieces, taken, size = read(info.model), list[bytes](), 0, 0
    for start, name in info.weights:
        between = rest[taken : taken + start - size]
        pieces += between, read(name)
        taken, size = taken + len(between), size + len(between) + len(pieces[-1])
        if size > MAX_MEMBER_BYTES:
            raise ValueError("its model is past the limit of 1 GiB")
    return b"".join([*pieces, rest[taken:]])


def _large_buffers(model: bytes) -> list[tuple[int, int]]:
    """Return their starts and sizes, in order. An unpacked buffer is a view of the model."""
    first = np.frombuffer(model, np.uint8).ctypes.data
    stored = (buffer.data for buffer in unpack_model(model).buffers or ())
    large = (data for data in stored if data is not None and data.size >= _SMALLEST)
    return sorted({(data.ctypes.data - first, data.size) for data in large})
