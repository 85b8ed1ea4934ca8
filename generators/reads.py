"""Track the files that users' op code reads, so that a change to one makes its zips stale."""

import functools
import os
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from opgrid.base.versions import GENERATING_CODE, PACKAGE, file_digest
from opgrid.base.workers.lockstep import Result, Steps

_PACKAGES = sysconfig.get_path("purelib")
# Files here are not tracked, because the tools' versions cover them.
_TOOLS = (
    *(f"{_PACKAGES}/{name}/" for name in ("tensorflow", "numpy", "keras", "google")),
    *(f"{PACKAGE}/{name}/" for name in GENERATING_CODE),
    *("/proc/", "/sys/", "/dev/"),
)

_digests: dict[str, str] = {}
_watching = False


def files_read() -> dict[str, str]:
    """Map each path to the digest that the file had when this process first read it."""
    return _digests


def note_read(path: str | Path) -> None:
    name = os.path.abspath(path)  # noqa: PTH100  (resolving a link would miss its change)
    if (cached := Path(name)).parent.name == "__pycache__":
        name = str(cached.parent.parent / f"{cached.name.partition('.')[0]}.py")
    standard = name.startswith(sysconfig.get_path("stdlib")) and "site-packages" not in name
    if not (name in _digests or standard or name.startswith(_TOOLS)):
        _digests[name] = ""  # first, because taking the digest opens the file too
        _digests[name] = file_digest(name) if Path(name).is_file() else ""


@contextmanager
def watching(wanted: bool = True) -> Iterator[None]:
    """Note the files that are read inside this block."""
    global _watching
    # Python trusts a .pyc if the source's size and mtime match, as after a quick edit.
    before = _watching, sys.dont_write_bytecode
    if wanted:
        _install_hook()
        _watching = sys.dont_write_bytecode = True
    try:
        yield
    finally:
        _watching, sys.dont_write_bytecode = before


def watched(steps: Steps[Result], wanted: bool) -> Steps[Result]:
    """Note the files that are read in these steps, and not those of the items between them."""
    while wanted:
        with watching():
            try:
                stage = next(steps)
            except StopIteration as end:
                return end.value
        yield stage
    return (yield from steps)


@functools.cache
def _install_hook() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if _watching and event == "open" and not isinstance(arguments[0], int):
            path, _, flags = arguments
            if flags & os.O_ACCMODE == os.O_RDONLY:
                note_read(os.fsdecode(path))

    sys.addaudithook(hook)
