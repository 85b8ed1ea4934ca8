"""Read-only access to the files of a suite, in a zip or in a folder, within stated limits."""

import io
import lzma
import posixpath
import re
import shutil
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from opgrid.base.errors import InputError
from opgrid.base.json_lines import MAX_LINE_BYTES
from .zipfile_private import inflated

MAX_MEMBER_BYTES = 1 << 30
MAX_MEMBERS = 2_000_000
_READ_WHOLE_BYTES = 1 << 24
_PLAIN_NAME = re.compile(r"\w[\w.-]*", re.ASCII)  # as nearly all are

DAMAGE = (OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, RuntimeError)


def inside(name: str, archive: object) -> str:
    """Normalize a member's name. Refuse a name that points out of the archive."""
    if _PLAIN_NAME.fullmatch(name):
        return name
    normal = posixpath.normpath(name.replace("\\", "/"))
    if normal.startswith("/") or normal.split("/")[0] == ".." or re.match("[A-Za-z]:/", normal):
        raise InputError(f"{archive}: the member {name!r} points outside the suite")
    return normal


class Archive(ABC):
    def __init__(self, shown_as: str) -> None:
        self._shown_as = shown_as

    def __str__(self) -> str:
        return self._shown_as

    @abstractmethod
    def size(self, name: str) -> int | None:
        """Return the member's size in bytes, or None if there is no such member."""

    @abstractmethod
    def _open(self, name: str) -> IO[bytes]: ...

    @abstractmethod
    def close(self) -> None: ...

    def has(self, name: str) -> bool:
        return self.size(name) is not None

    def require(self, name: str) -> None:
        size = self.size(name)
        if size is None:
            raise InputError(f"{self}: the member {name} is missing")
        if size > MAX_MEMBER_BYTES:
            raise InputError(f"{self}: {name} holds {size:,} bytes; the limit is 1 GiB")

    def read(self, name: str) -> bytes:
        with self._reading(name) as member:
            content = io.BytesIO()
            shutil.copyfileobj(member, content)  # at once, zipfile holds three copies
            return content.getvalue()

    def copy(self, name: str, target: Path) -> None:
        with self._reading(name) as member, target.open("wb") as file:
            shutil.copyfileobj(member, file)

    def lines(self, name: str) -> Iterator[tuple[int, bytes]]:
        """Yield numbered lines, without blank ones, line ends or a byte order mark."""
        with self._reading(name) as member:
            text = io.BufferedReader(member, 1 << 16)  # type: ignore[type-var]  # zipfile's is slow
            for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_BYTES), b""), 1):
                if len(line) >= MAX_LINE_BYTES:
                    raise InputError(f"{self}: {name}, line {number}: the limit is 16 MiB a line")
                if line := line.removeprefix(b"\xef\xbb\xbf").strip():
                    yield number, line

    @contextmanager
    def _reading(self, name: str) -> Iterator[IO[bytes]]:
        self.require(name)
        try:
            with self._open(name) as member:
                yield member
        except DAMAGE as error:
            raise InputError(f"{self}: cannot read {name}: {error}") from error


class ZipArchive(Archive):
    """The members under `prefix`: a repacked zip often has a folder on top."""

    def __init__(self, path: Path, prefix: str = "", shown_as: str = "") -> None:
        super().__init__(shown_as or str(path))
        try:
            # Reading a member from a file takes several system calls, and members are small.
            is_small = path.is_file() and path.stat().st_size < _READ_WHOLE_BYTES
            self._whole = path.read_bytes() if is_small else b""
            self._zip = zipfile.ZipFile(io.BytesIO(self._whole) if is_small else path)
        except OSError as error:
            raise InputError(f"cannot read {self}: {error.strerror or error}") from error
        except (*DAMAGE, ValueError) as error:
            raise InputError(f"{self} is not a whole zip file; is it truncated?") from error
        if len(self._zip.filelist) > MAX_MEMBERS:
            raise InputError(f"{self} holds more than the limit of {MAX_MEMBERS:,} members")
        named = ((inside(info.filename, self), info) for info in self._zip.filelist)
        self.members = {n.removeprefix(prefix): info for n, info in named if n.startswith(prefix)}

    def size(self, name: str) -> int | None:
        info = self.members.get(name) or self.members.get(inside(name, self))
        return info.file_size if info else None

    def read(self, name: str) -> bytes:
        entry = self.members.get(name)
        if entry and entry.file_size < _READ_WHOLE_BYTES and (data := inflated(self._whole, entry)):
            return data
        return super().read(name)

    def _open(self, name: str) -> IO[bytes]:
        return self._zip.open(self.members.get(name) or self.members[inside(name, self)])

    def close(self) -> None:
        self._zip.close()


class FolderArchive(Archive):
    def __init__(self, folder: Path, shown_as: str = "") -> None:
        super().__init__(shown_as or str(folder))
        self._folder = folder.resolve()

    def size(self, name: str) -> int | None:
        try:
            path = self._path(name)
            return path.stat().st_size if path.is_file() else None
        except (OSError, ValueError, RuntimeError):  # a name that no file can have
            return None

    def _open(self, name: str) -> IO[bytes]:
        return self._path(name).open("rb")

    def _path(self, name: str) -> Path:
        path = (self._folder / inside(name, self)).resolve()
        if not path.is_relative_to(self._folder):
            raise InputError(f"{self}: the link {name!r} points outside the suite")
        return path

    def close(self) -> None:
        """Do nothing: a folder holds nothing open."""
