"""Versions and source digests, which must match for two processes to make the same files."""

import functools
import hashlib
import sys
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

VERSION = "0.2.0"
PACKAGE = Path(__file__).parent.parent
# The folders whose code decides a result, and those whose code decides a zip.
JUDGING_CODE = ("base", "flatmodel", "semantics", "suite", "runners")
GENERATING_CODE = (*JUDGING_CODE, "diagnosis", "report", "generators", "compat")
_DISTRIBUTIONS = {"tensorflow": ("tensorflow", "tensorflow-cpu", "tf-nightly", "tf-nightly-cpu")}


def tool_versions(*libraries: str) -> dict[str, str]:
    """Return the versions of opgrid and of these libraries, without importing them."""
    return {"opgrid": VERSION} | {name: _installed(name) for name in libraries}


def environment(libraries: Iterable[str], folders: Iterable[str]) -> dict[str, str]:
    """Return the tools' versions, and digests of these source folders, which may be edited."""
    python = "{}.{}".format(*sys.version_info)
    source = {f"opgrid's {folder}/": _source_digest(folder) for folder in folders}
    return tool_versions(*libraries) | {"python": python} | source


@functools.cache
def _installed(library: str) -> str:
    for name in _DISTRIBUTIONS.get(library, (library,)):
        try:
            return metadata.version(name)
        except metadata.PackageNotFoundError:
            continue
    return "none"


@functools.cache
def _source_digest(folder: str) -> str:
    digest = hashlib.sha256()
    for path in sorted((PACKAGE / folder).rglob("*")):
        if path.suffix in (".py", ".html", ".css", ".js", ".txt", ".jsonl", ".yaml"):
            digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:12]


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def file_digest(path: str | Path) -> str:
    """Return the file's digest, or "" if it is missing, so that creating it is a change."""
    try:
        return digest_of(Path(path).read_bytes())
    except OSError:
        return ""
