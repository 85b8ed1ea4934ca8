"""A digest of a user's back end, so that results of one build are never taken for another's.

Like the agent, this needs only Python 3.10.
"""

import hashlib
import os
import re
import shutil
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from opgrid.base.user_code import local_imports
from opgrid.base.versions import JUDGING_CODE, PACKAGE, file_digest
from .interface import BackendSpec
from .registry import BUILT_IN

# Other files that a command or an option names may be logs, which change with every run.
_CODE_AND_SETTINGS = re.compile(r"\.(py|sh|m?js|jar|wasm|so[.\d]*|json|ya?ml|toml|ini|cfg)$")
_LARGE = 4 << 20


def loaded_files() -> set[Path]:
    """Return the files of this process's modules and shared libraries."""
    names = [getattr(module, "__dict__", {}).get("__file__") for module in sys.modules.values()]
    with suppress(OSError):
        names += re.findall(r" r-xp .*? (/.*)", Path("/proc/self/maps").read_text(errors="replace"))
    return {Path(name) for name in names if isinstance(name, str)}


def fingerprint(spec: BackendSpec, before: set[Path], remote: str = "") -> str:
    """Hash an open back end's code. `before` is what was loaded before it was opened.

    Return "" for a built-in back end, whose versions identify it.
    """
    if spec.name in BUILT_IN and not (spec.delegate or spec.command or spec.outputs):
        return ""
    files = {file for file in loaded_files() - before if not _is_ours_or_pythons(file)}
    files |= {*_named_files(spec), *local_imports(spec.source())}
    parts = sorted({_content(file) for file in files if file.is_file()})
    if spec.outputs:  # too many to read
        paths = Path(spec.outputs), *sorted(Path(spec.outputs).glob("*/*"))
        states = ((path, path.stat()) for path in paths if path.is_file())
        parts += (f"{path} {state.st_size} {state.st_mtime_ns}" for path, state in states)
    return hashlib.sha256(repr((parts, remote)).encode()).hexdigest()[:16]


def _named_files(spec: BackendSpec) -> Iterator[Path]:
    values = [value for _, value in (*spec.options, *spec.delegate_options)]
    for word in (*values, *re.split(r"""[\s;&|='"]+""", spec.command)):
        if program := shutil.which(word):
            yield Path(program)
        elif _CODE_AND_SETTINGS.search(word) and os.access(word, os.R_OK):
            yield Path(word)


def _is_ours_or_pythons(file: Path) -> bool:
    standard = file.is_relative_to(sysconfig.get_path("stdlib")) and not _is_installed(file)
    return standard or any(file.is_relative_to(PACKAGE / each) for each in JUDGING_CODE)


def _is_installed(file: Path) -> bool:
    return "site-packages" in file.parts


def _content(file: Path) -> str:
    """Return a digest, or only the size of a large installed library, which nobody edits."""
    size = file.stat().st_size
    return f"{file.name} {size}" if size > _LARGE and _is_installed(file) else file_digest(file)
