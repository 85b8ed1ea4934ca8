"""A baseline: today's outcome of every case, so that only a change for the worse fails."""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from opgrid.base.errors import InputError, why
from opgrid.base.files import locked, whole_file
from opgrid.base.json_lines import json_lines
from opgrid.runners.backends.interface import spellings
from opgrid.suite.editions import CHECKSUMS
from opgrid.suite.outcomes import RunOutcome
from opgrid.suite.results import Result
from opgrid.suite.selection import SelectedCases
from opgrid.suite.severity import Severity, add, severity, worse_outcome, worsening

BASELINE_VERSION = 3


@dataclass(frozen=True)
class BaselineLine:
    backend: str
    id: str
    outcome: RunOutcome
    severity: Severity | None = None  # of a mismatch; version 1 has none
    varies: bool = False  # the failure was another one when it was repeated
    seed: int | None = None  # of its suite; versions 1 and 2 have none
    gone: bool = False  # its set no longer had the case, so its absence is accepted

    @classmethod
    def of(cls, result: Result) -> "BaselineLine":
        return cls(
            backend=result.backend,
            id=result.id,
            outcome=result.outcome,
            severity=severity(result) or None,
            varies=bool(result.alone) and not result.fails_alone,
        )

    def worse_in(self, result: Result) -> str:
        """Return how a failure is worse than this one, or "" if it is not."""
        if self.varies:
            return ""
        in_size = worsening(self.severity, severity(result)) if self.severity else ""
        return worse_outcome(self.outcome, result.outcome) or in_size


Lines = Mapping[str, BaselineLine]  # of one back end, by case id
Baseline = Mapping[str, Lines]  # by back end
_LINE = TypeAdapter(BaselineLine)


def write_baseline(path: Path, profile: str, new: Baseline, selection: SelectedCases) -> None:
    """Write a sorted line for each case. Every other line of the file is kept."""
    with locked(path.parent, "run that writes a baseline", wait=True):
        _write(path, profile, selection.edition, _merged(path, profile, new, selection))


def _merged(path: Path, profile: str, new: Baseline, selection: SelectedCases) -> Baseline:
    merged = dict(read_baseline(path, profile) if path.is_file() else {})
    for backend, lines in new.items():
        stored_as = _stored_name(backend, merged, others=new.keys() - {backend})
        old = merged.pop(stored_as) if stored_as else {}
        sets = {case_id.partition("/")[0] for case_id in lines}
        kept = {
            case_id: replace(line, gone=True)
            if case_id.partition("/")[0] in sets and selection.would_keep(case_id)
            else line
            for case_id, line in old.items()
        }
        merged[backend] = {**kept, **lines}
    return merged


def _write(path: Path, profile: str, edition: str, merged: Baseline) -> None:
    header = {"format": BASELINE_VERSION, "profile": profile}
    header |= {"edition": edition, "checksum": CHECKSUMS.get(edition, "")} if edition else {}
    with whole_file(path) as file:
        file.write(json.dumps(header).encode() + b"\n")
        for backend in sorted(merged):
            for _, line in sorted(merged[backend].items()):
                fields = _LINE.dump_python(replace(line, backend=backend), exclude_defaults=True)
                file.write(json.dumps(fields).encode() + b"\n")


def read_baseline(path: Path, profile: str) -> Baseline:
    baseline: dict[str, dict[str, BaselineLine]] = {}
    for number, fields in json_lines(path, BASELINE_VERSION, whole=True):
        if "id" not in fields and "profile" in fields:
            if fields["profile"] != profile:
                raise InputError(f"{path} is for the profile {fields['profile']}, not {profile}")
            continue
        try:
            line = _LINE.validate_python(fields)
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {why(error)}") from error
        for checks in (line.severity or {}).values():
            if "nonfinite" in checks:  # version 2 counted these elements apart
                add(checks, "elements", *checks.pop("nonfinite"))
        baseline.setdefault(line.backend, {})[line.id] = line
    return baseline


def check_edition(path: Path, edition: str) -> None:
    """A baseline of an edition says nothing of other cases, though they may have the same ids."""
    header: dict[str, Any] = next(
        (fields for _, fields in json_lines(path, BASELINE_VERSION, whole=True)), {}
    )
    if (stored := header.get("edition", "")) != edition:
        then, now = (f"the edition {name}" if name else "no edition" for name in (stored, edition))
        raise InputError(f"{path} is the baseline of {then}, and this run is of {now}")


def baseline_for(path: Path, profile: str, backends: Collection[str]) -> Baseline:
    """Read the lines of these back ends. Raise InputError if one has none."""
    baseline, found = read_baseline(path, profile), {}
    for backend in backends:
        if not (name := _stored_name(backend, baseline, others=set(backends) - {backend})):
            raise InputError(f"{path} has no case for {backend}, only for: {', '.join(baseline)}")
        found[backend] = baseline[name]
    return found


def _stored_name(backend: str, stored: Collection[str], others: Iterable[str]) -> str:
    """Find a back end by the nearest spelling of its path, which differs between checkouts."""
    free = set(stored) - set(others)
    for spelling in spellings(backend):
        if spelling in free:
            return spelling
        if len(alike := [name for name in free if spelling in spellings(name)]) == 1:
            return alike[0]
    return ""
