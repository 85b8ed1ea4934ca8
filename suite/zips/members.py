"""Put members into a zip. opgrid's private uses of `zipfile` are all here."""

import zipfile
import zlib
from collections.abc import Iterable
from typing import Any, NamedTuple

_LEVEL = 3  # twice as fast as the default, for a few percent in size
_PIECE_BYTES = 1 << 20


class Deflated(NamedTuple):
    """A member that a worker has compressed, so that the process with the zip need not."""

    name: str
    data: bytes
    size: int  # before that
    checksum: int


def deflate(name: str, data: bytes) -> Deflated:
    return Deflated(name, zlib.compress(data, _LEVEL, -zlib.MAX_WBITS), len(data), zlib.crc32(data))


def add(archive: zipfile.ZipFile, name: str, pieces: Iterable[bytes]) -> None:
    with archive.open(_entry(name), "w") as member:
        for piece in pieces:
            for start in range(0, len(piece), _PIECE_BYTES):  # to bound the compressed copy
                member.write(piece[start : start + _PIECE_BYTES])


def add_deflated(archive: Any, member: Deflated) -> None:
    """Write what `add` would. `zipfile` has no call for data that is compressed already."""
    entry = _entry(member.name)
    entry.CRC, entry.file_size, entry.compress_size = member.checksum, member.size, len(member.data)
    entry.header_offset = archive.start_dir
    archive.start_dir += archive.fp.write(entry.FileHeader()) + archive.fp.write(member.data)
    archive.filelist.append(entry)


def _entry(name: str) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name)  # dated 1980, whatever the clock says
    entry.compress_type = zipfile.ZIP_DEFLATED
    entry._compresslevel = _LEVEL  # type: ignore[attr-defined]  # public from Python 3.13
    entry.external_attr = 0o100644 << 16
    return entry
