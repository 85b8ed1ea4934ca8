"""A baseline: today's outcome of every case, so that only a change for the worse fails."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from opgrid.base.errors import InputError, why
from opgrid.base.files import whole_file
from opgrid.base.json_lines import json_lines
from opgrid.suite.outcomes import RunOutcome
from opgrid.suite.results import Result
from opgrid.suite.selection import SelectedCases
from opgrid.suite.severity import Severity, severity

BASELINE_VERSION = 2


@dataclass(frozen=True)
class BaselineEntry:
    """One line of a baseline."""

    backend: str
    id: str
    outcome: RunOutcome
    severity: Severity | None = None  # of a mismatch; version 1 has none

    @classmethod
    def of(cls, result: Result) -> "BaselineEntry":
        return cls(result.backend, result.id, result.outcome, severity(result) or None)


Baseline = Mapping[str, Mapping[str, BaselineEntry]]  # by back end, then by case id
_ACCEPTED = TypeAdapter(BaselineEntry)


def write_baseline(path: Path, profile: str, new: Baseline, selection: SelectedCases) -> None:
    """Write a sorted line for each case. Keep the file's lines for other back ends and cases."""
    old = read_baseline(path, profile, ()) if path.is_file() else {}
    merged = dict(old)
    for backend, cases in new.items():
        kept = {i: line for i, line in old.get(backend, {}).items() if not selection.would_keep(i)}
        merged[backend] = {**kept, **cases}
    header = {"format": BASELINE_VERSION, "profile": profile}
    with whole_file(path) as file:
        file.write(json.dumps(header).encode() + b"\n")
        for backend in sorted(merged):
            for _, accepted in sorted(merged[backend].items()):
                line = _ACCEPTED.dump_python(accepted, exclude_defaults=True)
                file.write(json.dumps(line).encode() + b"\n")


def read_baseline(path: Path, profile: str, backends: Iterable[str]) -> Baseline:
    baseline: dict[str, dict[str, BaselineEntry]] = {}
    for number, line in json_lines(path, BASELINE_VERSION, whole=True):
        if "id" not in line and "profile" in line:
            if line["profile"] != profile:
                raise InputError(f"{path} is for the profile {line['profile']}, not {profile}")
            continue
        try:
            accepted = _ACCEPTED.validate_python(line)
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {why(error)}") from error
        baseline.setdefault(accepted.backend, {})[accepted.id] = accepted
    for backend in backends:
        if backend not in baseline:
            raise InputError(f"{path} has no case for {backend}, only for: {', '.join(baseline)}")
    return baseline
