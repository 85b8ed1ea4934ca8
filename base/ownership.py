"""Tell the files that opgrid wrote from the user's, which it never replaces or removes.

Every writer asks a `Kind` first. A zip, a page or a results file says in its first bytes that it is
opgrid's: see `starting_with`. A model cannot, and a script may have been edited since. Those are
written through a `FileList`, which keeps their digests in a hidden file beside them.
"""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from .errors import InputError, check_version, why
from .files import cannot, prepare_folder, prepare_output_folder, whole_file
from .versions import digest_of, file_digest

LIST_VERSION = 1
_LIST = ".opgrid-made-by-"
_START_BYTES = 1 << 14
_DIGESTS = TypeAdapter(dict[str, list[str]])


@dataclass(frozen=True)
class Kind:
    """One kind of file that opgrid writes."""

    name: str  # completes "PATH is not ..."
    recognises: Callable[[Path], bool]

    def is_at(self, path: Path) -> bool:
        """Whether the path holds such a file. opgrid makes no links, so a link is the user's."""
        try:
            return path.is_file() and not path.is_symlink() and self.recognises(path)
        except OSError as error:
            raise cannot("read", path, error) from error

    def check_replaceable(self, path: Path) -> None:
        """Raise InputError unless the path holds such a file, an empty file, or nothing."""
        try:
            if path.is_dir():
                raise InputError(f"cannot write {path}: it is a folder")
            if path.is_symlink() or (path.exists() and not path.is_file()):
                raise InputError(f"{path} is a link, pipe or device, so it is not overwritten")
            holds_data = path.exists() and path.stat().st_size > 0
        except OSError as error:
            raise cannot("write", path, error) from error
        if holds_data and not self.is_at(path):
            advice = "move it, or write elsewhere"
            raise InputError(f"{path} is not {self.name}, so it is not overwritten; {advice}")

    def remove(self, path: Path) -> None:
        """Remove such a file, and leave any other."""
        try:
            if self.is_at(path):
                path.unlink(missing_ok=True)
        except OSError as error:
            raise cannot("remove", path, error) from error


def starting_with(pattern: bytes, name: str) -> Kind:
    """Return the kind of the files whose first bytes match a regular expression."""
    return Kind(
        f"{name} that opgrid wrote", lambda path: bool(re.match(pattern, start_of(path), re.DOTALL))
    )


def start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_START_BYTES).removeprefix(b"\xef\xbb\xbf")


@dataclass(frozen=True)
class FileList:
    """The files that one command wrote in a folder, by their paths from there."""

    folder: Path
    command: str
    # Recognises a file that the list does not name, such as one from a release that kept no list.
    unlisted: Callable[[Path], bool] = lambda _: False

    @property
    def path(self) -> Path:
        return self.folder / f"{_LIST}{self.command}"

    def claim(self, formerly: Sequence[str] = ()) -> None:
        """Prepare the folder for this command alone. It must be new, empty or this command's.

        In opgrid 0.1 the list was empty, or held only names. `formerly` has patterns for the
        files that the command wrote then and did not name.
        """
        prepare_output_folder(self.folder)
        if not self.path.exists() and any(self.folder.iterdir()):
            whose = f"that `opgrid {self.command}` did not write"
            raise InputError(f"{self.folder} holds files {whose}; choose another --out")
        if not (text := self._text()).startswith("{"):
            found = [self.folder / name for name in text.splitlines()]
            found += [path for pattern in formerly for path in self.folder.glob(pattern)]
            self._store({self._name(path): [file_digest(path)] for path in found if path.is_file()})
        self.check(self._digests())  # now, and not after an hour's search

    def check(self, names: Iterable[str]) -> None:
        """Raise InputError if a file of the user's has one of these names."""
        kind = self._kind(self._digests())
        for name in names:
            kind.check_replaceable(self.folder / name)

    def write(self, files: Mapping[str, bytes], durable: bool = True) -> None:
        """Write all these files, or none if one would replace a file of the user's."""
        self.check(files)
        digests = self._digests()
        # The list comes first and keeps the old digest too, so it is right wherever a kill falls.
        for name, content in files.items():
            both = file_digest(self.folder / name), digest_of(content)
            digests[name] = sorted(set(filter(None, both)))
        for folder in {self.folder, *((self.folder / name).parent for name in files)}:
            prepare_folder(folder)
        self._store(digests, durable)
        for name, content in files.items():
            with whole_file(self.folder / name, durable) as file:
                file.write(content)

    def keep_only(self, names: Iterable[str]) -> None:
        """Remove the list's other files, unless they were edited, and the folders left empty."""
        digests, kept = self._digests(), set(names)
        kind, inside = self._kind(digests), self.folder.resolve()
        for name in digests.keys() - kept:
            if (path := self.folder / name).resolve().is_relative_to(inside):
                kind.remove(path)
                with suppress(OSError):  # it is not empty
                    for parent in Path(name).parents[:-1]:
                        (self.folder / parent).rmdir()
        self._store({name: digests[name] for name in digests.keys() & kept})

    def _kind(self, digests: Mapping[str, Sequence[str]]) -> Kind:
        def is_unchanged(path: Path) -> bool:
            listed = digests.get(self._name(path))
            return file_digest(path) in listed if listed else self.unlisted(path)

        return Kind(f"a file as `opgrid {self.command}` wrote it", is_unchanged)

    def _name(self, path: Path) -> str:
        return str(path.relative_to(self.folder) if path.is_relative_to(self.folder) else path)

    def _text(self) -> str:
        try:
            return self.path.read_text(errors="replace")
        except (FileNotFoundError, NotADirectoryError):
            return ""
        except OSError as error:
            raise cannot("read", self.path, error) from error

    def _digests(self) -> dict[str, list[str]]:
        if not (text := self._text()):
            return {}
        try:
            content = json.loads(text)
            check_version(self.path, content["format"], LIST_VERSION)
            return _DIGESTS.validate_python(content["files"])
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise InputError(f"{self.path} is damaged: {why(error)}") from error

    def _store(self, digests: Mapping[str, Sequence[str]], durable: bool = True) -> None:
        content = {"format": LIST_VERSION, "files": dict(sorted(digests.items()))}
        with whole_file(self.path, durable) as file:
            file.write(json.dumps(content).encode() + b"\n")
