"""A folder for a bug report: the model, the data, and a script that needs nothing of opgrid's."""

import io
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from opgrid.base.errors import InputError
from opgrid.flatmodel.arrays import Array, dtype_name, is_inexact, widen
from opgrid.flatmodel.signature import read_ports
from opgrid.runners.backends.fingerprint import local_imports
from opgrid.runners.backends.interface import BackendInfo, BackendSpec
from opgrid.semantics.bound import Profile, tolerance
from opgrid.suite.cases import Case, Expected
from opgrid.suite.results import Result

SCRIPT, MODEL, DATA = "repro.py", "model.tflite", "data.npz"
Files = dict[str, bytes]

_RESOLVERS = {
    "reference": "BUILTIN_REF",
    "builtin": "BUILTIN_WITHOUT_DEFAULT_DELEGATES",
    "xnnpack": "AUTO",
}


def runtime_repro(case: Case, choice: BackendSpec, backend: BackendInfo, result: Result) -> Files:
    """For a case that a back end fails."""
    runner, files = _runner(choice, backend)
    inputs, outputs = read_ports(case.model)
    checks = {mismatch.check for mismatch in result.mismatches}
    profile: Any = result.profile
    values = {"backend": backend, "choice": choice, "inputs": inputs, "outputs": outputs}
    values["resolver"] = _RESOLVERS.get(backend.settings.get("kernels", ""), "")
    text = script(
        case.id, f"{result.outcome}: {result.message}", backend.versions, runner, **values
    )
    return files | {SCRIPT: text, MODEL: case.model, DATA: data_of(case, profile, checks)}


def script(
    case_id: str, seen: str, versions: Mapping[str, str], runner: str, **values: Any
) -> bytes:
    folder = Path(__file__).parent / "templates"
    loader = jinja2.FileSystemLoader(folder)
    environment = jinja2.Environment(loader=loader, trim_blocks=True, keep_trailing_newline=True)
    environment.filters["literal"] = repr
    notes = [case_id, seen, ", ".join(f"{name} {version}" for name, version in versions.items())]
    comments = [" ".join(note.split()) for note in notes if note]
    template = environment.get_template("repro.py.jinja")
    return template.render(comments=comments, runner=runner, **values).encode()


def data_of(case: Case, profile: Profile, checks: set[Any]) -> bytes:
    arrays: dict[str, Array] = {}
    for number, invocation in enumerate(case.invocations):
        arrays |= {f"{number}|input|{name}": value for name, value in invocation.inputs.items()}
        for name, expected in invocation.outputs.items():
            wanted = expected.right
            arrays[f"{number}|wanted|{name}"] = wanted
            if dtype_name(wanted) != "string" and wanted.shape == expected.value.shape:
                arrays[f"{number}|allowed|{name}"] = _allowed(wanted, expected, profile, checks)
    return npz(arrays)


def npz(arrays: Mapping[str, Array]) -> bytes:
    """Readable without pickle or ml_dtypes."""

    def plain(value: Array) -> Array:
        if dtype_name(value) == "string":
            return value.astype(np.bytes_)
        return widen(value) if dtype_name(value) == "bfloat16" else value

    file = io.BytesIO()
    named: Any = {name: plain(value) for name, value in arrays.items()}
    np.savez_compressed(file, **named)
    return file.getvalue()


def _allowed(wanted: Array, expected: Expected, profile: Profile, checks: set[Any]) -> Array:
    """The script only compares elements, so a check of their mean becomes a tighter bound."""
    bound = expected.bound
    if bound.distribution is not None:
        raise InputError("a random op has no one right answer, so no script can compare it")
    share = 2 / math.sqrt(bound.terms) if "rms" in checks and is_inexact(dtype_name(wanted)) else 1
    allowed = tolerance(wanted, bound, profile, min(share, 1))
    if "rounding" in checks and bound.settled is not None:
        return np.where(bound.settled, allowed / 4, allowed)
    return allowed


def _runner(choice: BackendSpec, backend: BackendInfo) -> tuple[str, Files]:
    source, _, _ = choice.name.rpartition(":")
    if choice.command or choice.outputs:
        raise InputError("a script cannot stand for --command or --outputs; use `opgrid unpack`")
    if source:
        own = choice.source()
        return "function", _with_helpers(own) if own.is_file() else {}
    if "kernels" in backend.settings:
        library = Path(choice.delegate)
        return "interpreter", {library.name: library.read_bytes()} if library.is_file() else {}
    if choice.name in ("tflite-micro", "openvino"):
        return choice.name, {}
    raise InputError(f"there is no script for the plug-in {choice.name}; use `opgrid unpack`")


def _with_helpers(source: Path) -> Files:
    """A back end's file, and what it imports from its own folder."""
    helpers = local_imports(source) - {source}
    files = {str(file.relative_to(source.parent)): file.read_bytes() for file in helpers}
    return files | {"backend.py": source.read_bytes()}
