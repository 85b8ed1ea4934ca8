"""Find the suites in whatever the user names: zips, folders and tar files, however repacked."""

import posixpath
import shutil
import tarfile
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from opgrid.base.errors import InputError
from opgrid.base.files import cannot, scratch_folder
from opgrid.suite.cases import Case
from .archives import DAMAGE, MAX_MEMBER_BYTES, MAX_MEMBERS, FolderArchive, ZipArchive, inside
from .packing import HEADER, INDEX, MANIFEST
from .reader import OwnSuite
from .upstream_reader import UpstreamSuite
from .writer import SUITE_ZIP

MAX_FOLDER_DEPTH = 6
MAX_NESTING = 2  # a tar or zip may hold zips, but those hold no more
MAX_UNPACKED_BYTES = 8 << 30

_MARKERS = (INDEX, HEADER, MANIFEST)
_TARS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")

Suite = OwnSuite | UpstreamSuite


@dataclass(frozen=True)
class SuiteLocation:
    """One suite. It is opened only while it is read, so that memory holds one at a time."""

    path: Path  # a zip or a folder
    given: Path  # what to name on a command line to get this suite again
    name: str
    prefix: str = ""

    @contextmanager
    def open(self) -> Iterator[Suite]:
        shown = str(self.given) if self.path == self.given else f"{self.given} ({self.name})"
        archive = (
            FolderArchive(self.path, shown)
            if self.path.is_dir()
            else ZipArchive(self.path, self.prefix, shown)
        )
        with closing(archive):
            ours = archive.has(INDEX) or archive.has(HEADER)
            yield OwnSuite(archive) if ours else UpstreamSuite(archive, self.name)


def find_suites(paths: Iterable[Path]) -> list[SuiteLocation]:
    sources: dict[tuple[Path, str], SuiteLocation] = {}
    for path in paths:
        try:
            found = list(_find(path, None, 0, 0))
        except OSError as error:
            raise cannot("read", error.filename or path, error) from error
        if not found:
            raise InputError(f"{path} holds no suite: no zip, {INDEX} or {MANIFEST}")
        for source in found:
            sources.setdefault((source.path.resolve(), source.prefix), source)
    return list(sources.values())


def read_cases(path: str | PathLike[str]) -> Iterator[Case]:
    """Yield each shipped case in a zip, folder or tar. Raise `InputError` if it is unreadable."""
    for source in find_suites([Path(path)]):
        with source.open() as suite:
            yield from (suite.fetch(r).parse() for r in suite.infos() if r.shipped)


def _find(path: Path, container: Path | None, depth: int, nesting: int) -> Iterator[SuiteLocation]:
    """Yield the suites under `path`. `container` is the user's file that it was unpacked from."""
    given = container or path
    if path.is_dir():
        if any((path / marker).is_file() for marker in _MARKERS):
            yield SuiteLocation(path, given, path.resolve().name)
        elif depth == MAX_FOLDER_DEPTH:
            raise InputError(f"{given}: folders are nested deeper than the limit of {depth}")
        else:
            for child in sorted(path.iterdir()):
                if not _is_hidden(child.name) and (child.is_dir() or _is_archive(child.name)):
                    yield from _find(child, container, depth + 1, nesting)
    elif nesting >= MAX_NESTING:
        raise InputError(f"{given}: archives are nested deeper than the limit of {MAX_NESTING}")
    elif path.name.lower().endswith(_TARS):
        yield from _find(_untar(path, given), given, 0, nesting + 1)
    elif SUITE_ZIP.is_at(path):  # this spares the reading of its directory
        yield SuiteLocation(path, given, path.stem)
    else:
        yield from _in_zip(path, given, nesting)


def _in_zip(path: Path, given: Path, nesting: int) -> Iterator[SuiteLocation]:
    shown = str(given) if path == given else f"{given} ({path.name})"
    with closing(ZipArchive(path, shown_as=shown)) as archive:
        names = [n for n in archive.members if not any(map(_is_hidden, n.split("/")))]
        folders = sorted({posixpath.dirname(n) for n in names if posixpath.basename(n) in _MARKERS})
        for folder in folders:
            yield SuiteLocation(
                path, given, posixpath.basename(folder) or path.stem, folder and f"{folder}/"
            )
        suites = tuple(folder and f"{folder}/" for folder in folders)
        inner = sorted(name for name in names if _is_archive(name) and not name.startswith(suites))
        if not (folders or inner):
            raise InputError(f"{archive} is not a suite: it holds no {INDEX} or {MANIFEST}")
        _check_total(given, sum(archive.size(name) or 0 for name in inner))
        for name in inner:
            target = _new_folder() / posixpath.basename(name)
            archive.copy(name, target)
            yield from _find(target, given, 0, nesting + 1)


def _untar(path: Path, given: Path) -> Path:
    """Unpack a tar into scratch space, because a compressed one has no random access."""
    folder, total = _new_folder() / path.name.partition(".")[0], 0
    folder.mkdir(exist_ok=True)
    path.stat()  # a missing file is no damage
    try:
        with tarfile.open(path) as tar:
            for count, member in enumerate(tar):
                target = folder / inside(member.name, given)
                if member.isdir():
                    continue
                if not member.isfile():
                    raise InputError(f"{given}: {member.name} is a link or device, not a file")
                if member.size > MAX_MEMBER_BYTES or count >= MAX_MEMBERS:
                    limits = f"1 GiB a member and {MAX_MEMBERS:,} members"
                    raise InputError(f"{given}: {member.name} is past the limit of {limits}")
                total += member.size
                _check_total(given, total)
                target.parent.mkdir(parents=True, exist_ok=True)
                with tar.extractfile(member) as source, target.open("wb") as file:  # type: ignore[union-attr]
                    shutil.copyfileobj(source, file)
            # tarfile mistakes a truncation between two members for the end of the archive.
            if len(tar.fileobj.read(tarfile.BLOCKSIZE)) < tarfile.BLOCKSIZE:
                raise tarfile.ReadError("the end marker is missing")
    except (*DAMAGE, tarfile.TarError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"cannot unpack {given}; is it truncated? ({reason})") from error
    return folder


def _check_total(given: Path, size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError(f"{given} unpacks to more than the limit of 8 GiB")


def _new_folder() -> Path:
    return Path(tempfile.mkdtemp(dir=scratch_folder()))


def _is_archive(name: str) -> bool:
    return name.lower().endswith((".zip", *_TARS))


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"
