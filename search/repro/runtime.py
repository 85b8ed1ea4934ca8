"""A folder for a bug report: the model, the data, and a script that needs nothing of opgrid's."""

import io
import string
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from opgrid.base.errors import InputError
from opgrid.base.user_code import local_imports
from opgrid.flatmodel.arrays import Array, Feed, dtype_name, widen
from opgrid.flatmodel.signature import read_ports
from opgrid.runners.backends.interface import BackendInfo, BackendSpec
from opgrid.runners.backends.litert import REFERENCE
from opgrid.runners.backends.registry import runtime_of
from opgrid.runners.expectations import under_profile, with_accuracy
from opgrid.runners.judge import Terms
from opgrid.runners.support.accuracy import shipped_accuracy
from opgrid.semantics.comparison.accepted import Accepted
from opgrid.semantics.comparison.compare import width
from opgrid.semantics.comparison.profiles import Profile
from opgrid.suite.cases import Case
from opgrid.suite.results import Result
from opgrid.suite.zips.packing import Packed
from .issue import issue_text

SCRIPT, MODEL, DATA, ISSUE = "repro.py", "model.tflite", "data.npz", "issue.md"
_RANDOM = "a random op has no one right answer, so no script can compare it"
Files = dict[str, bytes]


def runtime_repro(case: Case, spec: BackendSpec, terms: Terms, result: Result) -> Files:
    """Return the files of a bug report for a case that a back end fails."""
    if case.info.signatures:
        raise InputError(f"{case.id} calls several signatures, and a script calls only one")
    backend = terms.backend
    runner = runner_of(spec, backend, case.model)
    files = _with_helpers(spec.source()) if ":" in spec.name and spec.source().is_file() else {}
    if (library := Path(spec.delegate)).is_file():
        files[library.name] = library.read_bytes()
    seen = f"{result.outcome}: {result.message}"
    text = script(case.id, seen, backend.versions, runner, must_refuse=case.info.must_refuse)
    checks = {mismatch.check for mismatch in result.mismatches}
    case = with_accuracy(
        under_profile(case, result.profile), result.profile, terms.accuracy(result.delegation)
    )
    return files | {
        SCRIPT: text,
        ISSUE: issue_text(case, result, backend.versions),
        MODEL: case.model,
        DATA: data_of(case, checks),
    }


def runner_of(spec: BackendSpec, backend: BackendInfo, model: bytes) -> str:
    """Return the source that loads the model on a back end, and defines `run(inputs)`."""
    runtime = runtime_of(spec.name)
    if spec.command or spec.outputs:
        raise InputError("a script cannot stand for --command or --outputs; use `opgrid unpack`")
    if not (runtime and runtime.repro):
        raise InputError(f"there is no script for {spec.name}; use `opgrid unpack`")
    return f'model = (HERE / "{MODEL}").read_bytes()' + runtime.repro(spec, backend, model)


def generator_data(packed: Packed, inputs: Callable[[], Sequence[Feed]]) -> bytes:
    """Return the data for a generator's failure. A case that did not ship has only inputs."""
    if packed.info.shipped:
        checks = {"rms"} if "root-mean-square" in packed.info.message else set()
        case = with_accuracy(packed.unpacked(), Profile.STRICT, shipped_accuracy([REFERENCE]))
        return data_of(case, checks, by_tensorflow=True)
    return npz({f"{i}|input|{k}": x for i, feed in enumerate(inputs()) for k, x in feed.items()})


def script(
    case_id: str,
    seen: str,
    versions: Mapping[str, str],
    runner: str,
    data: bool = True,
    must_refuse: bool = False,
) -> bytes:
    """Return the text of repro.py. `runner` is the source that defines `run(inputs)`."""
    notes = [case_id, seen, ", ".join(f"{name} {version}" for name, version in versions.items())]
    # The template's first line names its encoding, or Python would look for one in these.
    comments = "\n".join(_comment(note) for note in notes if note)
    template = string.Template(Path(__file__).with_name("script.txt").read_text())
    steps = f'load("{DATA}")' if data else "[]"
    return template.substitute(
        comments=comments, runner=runner.strip(), steps=steps, must_refuse=must_refuse
    ).encode()


def _comment(text: str) -> str:
    """Return one line of comment. Characters that source cannot hold, such as NUL, are escaped."""
    return "# " + "".join(c if c.isprintable() else ascii(c)[1:-1] for c in " ".join(text.split()))


def data_of(case: Case, checks: set[Any], by_tensorflow: bool = False) -> bytes:
    arrays: dict[str, Array] = {}
    # Upstream's zips need not state every output. The script takes any of the others.
    ports = () if case.info.layout else read_ports(case.model)[1]
    for number, invocation in enumerate(case.invocations):
        arrays |= {f"{number}|dtype|{name}": np.array("any") for name in ports}
        arrays |= {f"{number}|input|{name}": value for name, value in invocation.inputs.items()}
        for name, expected in invocation.outputs.items():
            expected = expected.by_tensorflow() if by_tensorflow else expected
            wanted = expected.right
            arrays[f"{number}|wanted|{name}"] = wanted
            arrays[f"{number}|dtype|{name}"] = np.array(dtype_name(wanted))  # npz has no bfloat16
            if dtype_name(wanted) != "string":
                ends = _ends(expected.accepted, checks) | _leaning(expected.accepted)
                arrays |= {f"{number}|{kind}|{name}": end for kind, end in ends.items()}
    return npz(arrays)


def npz(arrays: Mapping[str, Array]) -> bytes:
    """Return an `.npz` file that can be read without pickle or ml_dtypes."""

    def plain(value: Array) -> Array:
        if dtype_name(value) == "string":
            return value.astype(np.bytes_)
        return widen(value) if dtype_name(value) == "bfloat16" else value

    file = io.BytesIO()
    named: Any = {name: plain(value) for name, value in arrays.items()}
    np.savez_compressed(file, **named)
    return file.getvalue()


def _ends(right: Accepted, checks: set[Any]) -> Feed:
    """The script has no RMS check, so that becomes a tighter bound on each element."""
    if right.moments:
        raise InputError(_RANDOM)
    if "rms" in checks and right.typical is not None:
        return {"allowed": np.where(right.typical > 0, right.typical, width(right))}
    if right.ideal.dtype.kind == "c":
        return {"allowed": width(right)}
    return {"low": right.low, "high": right.high} | (
        {} if right.or_nan is None else {"nan": right.or_nan}
    )


def _leaning(right: Accepted) -> Feed:
    limits = {"typical": right.typical} | asdict(right.leaning) if right.leaning else {}
    return {kind: np.asarray(limit) for kind, limit in limits.items()}


def _with_helpers(source: Path) -> Files:
    """Return a back end's file, and what it imports from its own folder."""
    helpers = local_imports(source) - {source}
    files = {str(file.relative_to(source.parent)): file.read_bytes() for file in helpers}
    return files | {"backend.py": source.read_bytes()}
