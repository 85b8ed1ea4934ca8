"""Write and read a zip's members, faster than the public calls of `zipfile` allow."""

import struct
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

_LEVEL = 3  # twice as fast as the default, for a few percent in size
_PIECE_BYTES = 1 << 20
_LOCAL_HEADER = struct.Struct("<4s22xHH")  # its mark, and the sizes of the name and the extras


class Deflated(NamedTuple):
    """A member that a worker has compressed, so that the process with the zip need not."""

    name: str
    pieces: list[bytes]
    size: int  # before that
    checksum: int


def deflate(name: str, data: bytes) -> Deflated:
    compressor = zlib.compressobj(_LEVEL, wbits=-zlib.MAX_WBITS)
    pieces = [*map(compressor.compress, _pieces(data)), compressor.flush()]
    return Deflated(name, pieces, len(data), zlib.crc32(data))


def add(archive: zipfile.ZipFile, name: str, parts: Iterable[bytes]) -> None:
    with archive.open(_entry(name), "w") as member:
        for part in parts:
            member.writelines(_pieces(part))


def add_deflated(archive: Any, member: Deflated) -> None:
    """Write what `add` would. `zipfile` has no call for data that is compressed already."""
    entry = _entry(member.name)
    entry.CRC, entry.file_size = member.checksum, member.size
    entry.header_offset, entry.compress_size = archive.start_dir, sum(map(len, member.pieces))
    archive.start_dir += sum(map(archive.fp.write, [entry.FileHeader(), *member.pieces]))
    archive.filelist.append(entry)


def inflated(whole_zip: bytes, entry: zipfile.ZipInfo) -> bytes | None:
    """Return a member, or None if anything about it is unusual. `zipfile` then says what."""
    if entry.compress_type != zipfile.ZIP_DEFLATED or entry.flag_bits:
        return None
    try:
        mark, *sizes = _LOCAL_HEADER.unpack_from(whole_zip, entry.header_offset)
        start = entry.header_offset + _LOCAL_HEADER.size + sum(sizes)
        stored = whole_zip[start : start + entry.compress_size]
        data = zlib.decompressobj(-zlib.MAX_WBITS).decompress(stored, entry.file_size + 1)
    except (struct.error, zlib.error, OverflowError):
        return None
    found = mark, len(data), zlib.crc32(data)
    return data if found == (b"PK\x03\x04", entry.file_size, entry.CRC) else None


def _pieces(data: bytes) -> Iterator[bytes]:
    """Compressing a large member at once would hold the result twice."""
    return (data[start : start + _PIECE_BYTES] for start in range(0, len(data), _PIECE_BYTES))


def _entry(name: str) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name)  # dated 1980, whatever the clock says
    entry.compress_type = zipfile.ZIP_DEFLATED
    entry._compresslevel = _LEVEL  # type: ignore[attr-defined]  # public from Python 3.13
    entry.external_attr = 0o100644 << 16
    return entry
