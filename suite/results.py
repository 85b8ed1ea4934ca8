"""The result of one case on one back end, and the JSONL file that holds results."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter

from opgrid.base.errors import InputError, check_version, why
from opgrid.base.files import cannot
from opgrid.semantics.compare import CloseUp
from opgrid.suite.zips.archives import MAX_LINE_BYTES

RESULTS_VERSION = 1

RunOutcome = Literal[
    "pass", "mismatch", "unsupported", "not_delegated", "error", "crash", "timeout", "skipped"
]
FAILURES = ("mismatch", "error", "crash", "timeout")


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
    profile: str
    message: str = ""
    stage: str = ""
    signal: str = ""
    log: str = ""
    delegation: str = ""
    mismatches: tuple[Mismatch, ...] = ()
    reference: str = ""
    known_bug: str = ""
    excuse: str = ""
    regressed: bool = False
    worse: str = ""
    unexpected: bool = False
    repeat: str = ""
    seconds: float = 0
    versions: dict[str, str] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)
    cases: str = ""
    planned: int = 0
    key: dict[str, str] = field(default_factory=dict)
    figures: dict[str, float] = field(default_factory=dict)

    @property
    def judged(self) -> bool:
        """Whether the back end's own kernels gave outputs, or ran into a known bug."""
        loaded = (self.outcome, self.stage) != ("error", "load")
        known = self.outcome in FAILURES and bool(self.known_bug) and loaded
        return (self.outcome in ("pass", "mismatch") or known) and self.delegation != "none"

    @property
    def like_reference(self) -> bool:
        """Whether it is wrong just as the reference kernels are, beyond NaN and infinities."""
        counted = [mismatch for mismatch in self.mismatches if not mismatch.nonfinite]
        return bool(counted) and all(mismatch.as_reference for mismatch in counted)

    def explanation(self) -> list[str]:
        lines = [f"{self.outcome}{f' in {self.stage}' if self.stage else ''}: {self.message}"]
        lines += [f"and {mismatch.text}" for mismatch in self.mismatches[1:5]]
        lines += [f"| {line}" for line in self.log.splitlines()[-5:] if line not in self.message]
        if self.delegation == "none" and self.outcome in FAILURES:
            lines.append("The delegate took no part: this ran on the CPU kernels.")
        if self.reference == "pass":
            lines.append("The reference kernels pass it.")
        elif self.reference:
            lines.append(f"The reference kernels fail it too ({self.reference}).")
        if self.regressed:
            lines.append("It passed in the baseline.")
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


def json_lines(path: Path, newest: int, whole: bool) -> Iterator[tuple[int, dict[str, Any]]]:
    """Unless the file must be `whole`, a last line that a kill cut short is left out."""
    try:
        with path.open("rb") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), b""), 1):
                if not (text := line.removeprefix(b"\xef\xbb\xbf").strip()):
                    continue
                try:
                    content = json.loads(text)
                except (ValueError, RecursionError) as error:
                    cut = text.startswith(b"{") and not line.endswith(b"\n") and not file.read(1)
                    if cut and not whole:
                        return
                    raise InputError(f"{path}, line {number}: not valid JSON") from error
                if not isinstance(content, dict):
                    raise InputError(f"{path}, line {number}: not a JSON object")
                check_version(path, content.get("format"), newest)
                yield number, content
    except OSError as error:
        raise cannot("read", path, error) from error
