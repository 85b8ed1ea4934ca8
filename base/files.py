"""Atomic file writes, output folders, and a scratch folder that is removed after each run.

A process locks its unfinished files. The kernel drops the lock however that process ends,
so the next run can tell leftovers from the files of a run that is still going.
"""

import fcntl
import functools
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.util import Finalize
from pathlib import Path
from typing import IO

from .errors import InputError
from .versions import PACKAGE

_PARTIAL = ".opgrid-partial"
_SCRATCH = "opgrid-scratch-"


def cannot(verb: str, path: Path | str, error: OSError) -> InputError:
    return InputError(f"cannot {verb} {path}: {error.strerror or error}")


def prepare_folder(folder: Path) -> None:
    """Create an output folder, prove that it can be written, and clear a killed run's files."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except FileExistsError:
        raise InputError(f"cannot write to {folder}: it is a file, not a folder") from None
    except OSError as error:
        raise cannot("write to", folder, error) from error
    _remove_abandoned(folder.glob(f".*{_PARTIAL}"))


def prepare_output_folder(folder: Path) -> None:
    """Prepare a folder, but refuse opgrid's own source, such as `suite` in a checkout."""
    if folder.resolve().is_relative_to(PACKAGE.resolve()) and (folder / "__init__.py").exists():
        raise InputError(f"{folder} holds opgrid's own source; choose another folder")
    prepare_folder(folder)


@contextmanager
def whole_file(path: Path, durable: bool = True) -> Iterator[IO[bytes]]:
    """Open a file that replaces `path` only if the block ends without an error.

    `durable` waits for the disk, which is too slow for thousands of small files.
    """
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}{_PARTIAL}")
    try:
        with partial.open("xb") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield file
            file.flush()
            if durable:
                os.fsync(file.fileno())
            partial.replace(path)
    except OSError as error:
        raise cannot("write", path, error) from error
    finally:
        with suppress(OSError):
            partial.unlink()


@contextmanager
def locked(folder: Path, activity: str, wait: bool = False) -> Iterator[None]:
    """Lock the folder while the block runs. If another process has it, wait or raise InputError."""
    with ExitStack() as stack:
        stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            raise InputError(f"{folder} is locked by another {activity}") from None
        yield


@functools.cache
def scratch_folder() -> Path:
    """Return this process's temporary folder. It is removed at exit, or by the next run."""
    try:
        _remove_abandoned(Path(tempfile.gettempdir()).glob(f"{_SCRATCH}*"))
        while True:
            folder = Path(tempfile.mkdtemp(prefix=_SCRATCH))
            # A run that starts at this moment may sweep the folder away before it is locked.
            with suppress(FileNotFoundError):
                fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX)
                if folder.exists():
                    break
    except OSError as error:
        raise cannot("create", "a temporary folder (set TMPDIR to choose where)", error) from error
    # Runs at exit, after multiprocessing has removed its own files from the folder.
    Finalize(None, shutil.rmtree, (folder, True), exitpriority=-1000)
    return folder


def _remove_abandoned(paths: Iterable[Path]) -> None:
    for path in paths:
        with suppress(OSError):  # locked, gone, or another user's
            descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if path.is_dir():
                    shutil.rmtree(path)
                else:
                    path.unlink()
            finally:
                os.close(descriptor)
