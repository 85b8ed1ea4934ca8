"""Remember what each zip was made from, so that a run can skip the sets that have not changed.

Stamps are a cache: one that is missing or unreadable only makes its set run again.
"""

import ast
import functools
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import resolve_name
from pathlib import Path

from pydantic import TypeAdapter

from opgrid.base.files import prepare_folder, whole_file
from opgrid.base.ownership import starting_with
from opgrid.base.versions import GENERATING_CODE, PACKAGE, environment, file_digest
from opgrid.generators.declare.sets import OpSet
from opgrid.generators.declare.sources import SOURCES
from opgrid.suite.known_bugs import Rule
from .summary import Summary

_LAST_RUN = "last-run"
_STAMP_FILE = starting_with(rb'\{"key":"', "a stamp")


@dataclass(frozen=True)
class _Stamp:
    key: str
    product: str  # the digest of the file that was made
    summary: Summary


_STAMP = TypeAdapter(_Stamp)


def _key(*ingredients: object) -> str:
    libraries = [name for origin in SOURCES.values() for name in origin.all_libraries]
    tools = environment((*libraries, "ml-dtypes", "jinja2"), GENERATING_CODE)
    return hashlib.sha256(repr((tools, ingredients)).encode()).hexdigest()


def set_key(op_set: OpSet, options: object, rules: Sequence[Rule]) -> str:
    """Hash what decides the zip of one of the catalogue's sets. Grids may come from data files."""
    grids = [(grid.axes, grid.modes, grid.values) for grid in op_set.grids]
    return _key(op_set.name, _catalogue_source(op_set.home), grids, options, rules)


def folder_key(out: Path, *ingredients: object) -> str:
    states = ((path.name, path.stat()) for path in sorted(out.glob("*.zip")) if path.is_file())
    return _key([(name, state.st_size, state.st_mtime_ns) for name, state in states], ingredients)


def recall_run(out: Path, request: object) -> Summary | None:
    """Return the summary of an identical last run of built-in sets, without TensorFlow."""
    return recall(out / "index.html", _run_key(out, request), _LAST_RUN)


def remember_run(out: Path, request: object, summary: Summary) -> None:
    remember(out / "index.html", _run_key(out, request), summary, _LAST_RUN)


def recall(product: Path, key: str, name: str = "") -> Summary | None:
    """Return the summary of the run that made this file, if a run now would make the same."""
    try:
        stamp = _STAMP.validate_json(_stamp_path(product, name).read_bytes())
    except (OSError, ValueError):
        return None
    fresh = stamp.key == key and file_digest(product) == stamp.product
    return stamp.summary if fresh else None


def remember(product: Path, key: str, summary: Summary, name: str = "") -> None:
    if summary.unexpected or summary.audit_differences or summary.problems:
        return  # the machine may have been at fault
    summary = replace(summary, audited=0, unchanged_sets=len(summary.sets))
    place = _stamp_path(product, name)
    prepare_folder(place.parent)
    _STAMP_FILE.check_replaceable(place)
    with whole_file(place, durable=False) as file:
        file.write(_STAMP.dump_json(_Stamp(key, file_digest(product), summary)))


def _stamp_path(product: Path, name: str) -> Path:
    return product.parent / ".stamps" / f"{name or product.name}.json"


def _run_key(out: Path, request: object) -> str:
    return folder_key(out, request, environment((), ["ops"]))


@functools.cache
def _catalogue_source(home: Path) -> list[str]:
    """Return the digests of an op file, and of the catalogue's files that it imports."""
    found = [home]
    for file in found:
        package = ".".join(["opgrid", *file.parent.relative_to(PACKAGE).parts])
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                start = "." * getattr(node, "level", 0) + (getattr(node, "module", "") or "")
                start = resolve_name(start, package)
                for name in (start, *(f"{start}.{alias.name}".strip(".") for alias in node.names)):
                    path = PACKAGE.joinpath(*name.split(".")[1:]).with_suffix(".py")
                    if name.startswith("opgrid.ops.") and path.is_file() and path not in found:
                        found.append(path)
    return [file_digest(file) for file in found]
