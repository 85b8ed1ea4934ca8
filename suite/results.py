"""The result of one case on one back end, and the JSONL file that holds results."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from opgrid.base.errors import InputError, why
from opgrid.base.json_lines import json_lines
from opgrid.semantics.difference import CloseUp
from opgrid.semantics.profiles import Profile
from .outcomes import Blame, RunOutcome, Stage

RESULTS_VERSION = 1


@dataclass(frozen=True)
class Mismatch:
    """One kind of wrong element in one output. `error` and `bound` are in `unit`."""

    text: str
    output: str
    invocation: int
    check: str
    got: str
    want: str
    index: tuple[int, ...]
    wrong: int
    size: int
    error: float | None  # None where it is not finite
    bound: float
    unit: str
    as_reference: bool = False  # it is the reference kernels' disputed answer
    nonfinite: bool = False  # a NaN or an infinity touches these elements
    close_up: CloseUp | None = None  # on the first few of a result


@dataclass(frozen=True)
class Result:
    """One line of a results file. docs/running.md describes the fields."""

    id: str
    backend: str
    outcome: RunOutcome
    digest: str
    profile: Profile
    message: str = ""
    stage: Stage = Stage.NONE
    signal: str = ""
    log: str = ""
    delegation: str = ""
    mismatches: tuple[Mismatch, ...] = ()
    reference: str = ""
    blame: Blame = Blame.NOBODY
    known_bug: str = ""
    resembles: str = ""
    excuse: str = ""
    regressed: bool = False
    worse: str = ""
    unexpected: bool = False
    repeat: str = ""
    suite: str = ""  # as it was named on the command line
    seconds: float = 0
    load_seconds: float = 0
    invoke_seconds: float = 0  # of all its invocations; with --repeat, the median
    unstable: tuple[str, ...] = ()  # the outputs that changed between repeats
    versions: dict[str, str] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)
    cases: str = ""
    planned: int = 0
    key: dict[str, str] = field(default_factory=dict)
    figures: dict[str, float] = field(default_factory=dict)
    schemes: dict[str, tuple[str, ...]] = field(default_factory=dict)  # that it matches, by builtin

    def but(self, **fields: Any) -> "Result":
        """As `dataclasses.replace`, which is slow with so many fields."""
        changed = object.__new__(Result)
        vars(changed).update(vars(self), **fields)
        assert len(vars(changed)) == len(vars(self)), f"no such field among {list(fields)}"
        return changed

    @property
    def judged(self) -> bool:
        """Whether the back end's own kernels gave outputs, compiled, or ran into a known bug."""
        loaded = (self.outcome, self.stage) != (RunOutcome.ERROR, Stage.LOAD)
        known = self.outcome.failed and bool(self.known_bug) and loaded
        answered = self.outcome.succeeded or self.outcome == RunOutcome.MISMATCH
        return (answered or known) and self.delegation != "none"

    @property
    def is_refusal(self) -> bool:
        """Whether the back end itself declined the model, or any part of it."""
        said = self.outcome in (RunOutcome.UNSUPPORTED, RunOutcome.REFUSED)
        return said or self.delegation in ("part", "none")

    @property
    def only_nonfinite(self) -> bool:
        return bool(self.mismatches) and all(mismatch.nonfinite for mismatch in self.mismatches)

    @property
    def like_reference(self) -> bool:
        """Whether it is wrong just as the reference kernels are, beyond NaN and infinities."""
        counted = [mismatch for mismatch in self.mismatches if not mismatch.nonfinite]
        return bool(counted) and all(mismatch.as_reference for mismatch in counted)

    def explanation(self) -> list[str]:
        lines = [f"{self.outcome}{f' in {self.stage}' if self.stage else ''}: {self.message}"]
        lines += [f"and {mismatch.text}" for mismatch in self.mismatches[1:5]]
        lines += [f"| {line}" for line in self.log.splitlines()[-5:] if line not in self.message]
        if self.delegation == "none" and self.outcome.failed:
            lines.append("The delegate took no part: this ran on the CPU kernels.")
        if self.reference == RunOutcome.PASS:
            lines.append("The reference kernels pass it.")
        elif self.reference:
            lines.append(f"The reference kernels fail it too ({self.reference}).")
        if self.resembles:
            lines.append(f"It looks like the known bug {self.resembles}.")
        if self.unstable:
            lines.append(f"These outputs changed between runs: {', '.join(self.unstable)}.")
        if self.regressed:
            compiled = self.outcome in (RunOutcome.PARTLY, RunOutcome.REFUSED)
            lines.append(f"It {'did better' if compiled else 'passed'} in the baseline.")
        if self.worse:
            lines.append(f"It is worse than in the baseline: {self.worse}.")
        return lines + ([f"Repeat: {self.repeat}"] if self.repeat else [])


_RESULT = TypeAdapter(Result)


def result_line(result: Result) -> bytes:
    line = {"format": RESULTS_VERSION} | _RESULT.dump_python(result, exclude_defaults=True)
    return json.dumps(line, separators=(",", ":"), allow_nan=False).encode() + b"\n"


def read_results(path: Path) -> Iterator[Result]:
    for number, content in json_lines(path, RESULTS_VERSION, whole=False):
        try:
            yield _RESULT.validate_python(content)
        except ValueError as error:
            raise InputError(f"{path}, line {number}: not a result: {why(error)}") from error
