"""The result of one case on one back end, and the JSONL file that holds results."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from opgrid.base.errors import InputError, why
from opgrid.base.json_lines import json_lines
from opgrid.semantics.comparison.difference import CloseUp, Difference, Extent, finite_or_none
from opgrid.semantics.comparison.profiles import Profile
from .blame import Blame, Evidence, blame_for
from .outcomes import AS_THE_REFERENCE, KNOWN_BUG, UNEXPECTED, RunOutcome, Stage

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
    nonfinite: bool = False  # it is a usual answer for NaN, but not TensorFlow's
    close_up: CloseUp | None = None  # on the first few of a result
    extents: tuple[Extent, ...] = ()

    @classmethod
    def of(cls, found: Difference, output: str, invocation: int, invocations: int) -> "Mismatch":
        when = f" in invocation {invocation}" if invocations > 1 else ""
        return cls(
            text=f"{output}{when}: {found}",
            output=output,
            invocation=invocation,
            check=found.check,
            got=found.got,
            want=found.want,
            index=found.index,
            wrong=found.wrong,
            size=found.size,
            error=finite_or_none(found.error),
            bound=finite_or_none(found.allowed) or 0,
            unit=found.unit,
            as_reference=found.as_reference,
            extents=found.extents,
        )

    @property
    def every_extent(self) -> tuple[Extent, ...]:
        """Its extents. A wrong shape or dtype has none, and is its own."""
        alone = Extent((self.got, self.got), (self.want, self.want), (self.error, self.error))
        return self.extents or (alone,)


@dataclass(frozen=True)
class Result:
    """One line of a results file. docs/reference/results-file.md describes the fields."""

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
    must_refuse: bool = False  # an error is its pass, and it is counted apart
    by_accuracy: bool = False  # it passes only by the back end's declared accuracy
    reference: str = ""
    reference_by_accuracy: bool = False  # the reference kernels pass only by theirs
    blame: Blame = Blame.NOBODY
    known_bug: str = ""
    reference_bug: str = ""  # the bug of the reference kernels that it repeats
    resembles: str = ""
    fails_on_host: bool = False  # the CPU kernels fail alike, without the delegate
    after: str = ""  # the case that the same process ran just before a failure
    alone: str = ""  # its outcome when it was repeated in a fresh process
    needs: str = ""  # the earlier case after which it fails again, if not alone
    as_if: tuple[str, ...] | None = None  # the faults that give its outputs; None if not tried
    # What experiments showed it to need: each a kind, name and aspect, a relation and a value.
    needs_all_of: tuple[tuple[str, str, str, str, bool | int | float | str], ...] = ()
    refused_by: str = ""  # the `unsupported:` entry that made a refusal of its error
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
    selection: str = ""  # the options that chose the run's cases
    key: dict[str, str] = field(default_factory=dict)
    figures: dict[str, float] = field(default_factory=dict)
    schemes: dict[str, tuple[str, ...]] = field(default_factory=dict)  # that it matches, by builtin
    outputs: bytes = b""  # of a pass, for a statement; no results file holds them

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
        return (answered or known) and not self.left_to_host

    @property
    def left_to_host(self) -> bool:
        """Whether the outcome is that of the CPU kernels behind a delegate."""
        return self.delegation == "none" or self.fails_on_host

    @property
    def is_refusal(self) -> bool:
        """Whether the back end itself declined the model, or any part of it."""
        said = self.outcome in (RunOutcome.UNSUPPORTED, RunOutcome.REFUSED)
        return said or self.delegation in ("part", "none")

    @property
    def like_reference(self) -> bool:
        """Whether it is wrong just as the reference kernels are."""
        return bool(self.mismatches) and all(each.as_reference for each in self.mismatches)

    @property
    def standing(self) -> str:
        """Whether it is unexpected, or else what excuses it. Failures are counted by this."""
        if self.unexpected or not self.excuse:
            return UNEXPECTED * self.unexpected
        if self.excuse == "known_bug":
            return AS_THE_REFERENCE if self.like_reference else KNOWN_BUG
        return self.excuse

    def explanation(self) -> list[str]:
        lines = [f"{self.outcome}{f' in {self.stage}' if self.stage else ''}: {self.message}"]
        lines += [f"and {mismatch.text}" for mismatch in self.mismatches[1:5]]
        lines += [f"| {line}" for line in self.log.splitlines()[-5:] if line not in self.message]
        if self.delegation == "none" and self.outcome.failed:
            lines.append("The delegate took no part: this ran on the CPU kernels.")
        if self.fails_on_host:
            lines.append("The CPU kernels fail in the same way without the delegate.")
        lines += self._when_repeated()
        if self.reference_bug:
            lines.append(f"It repeats a bug of LiteRT's reference kernels: {self.reference_bug}.")
        elif self.reference_by_accuracy:
            lines.append("The reference kernels pass it only by their declared accuracy.")
            lines.append("If your kernels are theirs, run with --accuracy litert-reference.")
        elif self.reference == RunOutcome.PASS:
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

    @property
    def fails_alone(self) -> bool:
        return self.alone == self.outcome

    def _when_repeated(self) -> list[str]:
        if not self.alone or self.fails_alone:
            return []
        alone = f"Alone in a fresh process, its outcome is {self.alone}."
        if self.needs:
            return [f"{alone} It fails again after {self.needs}: look there first."]
        such_as = f", such as {self.after}" if self.after else ""
        return [f"{alone} An earlier case may be the cause{such_as}."]


_RESULT = TypeAdapter(Result)


def result_line(result: Result) -> bytes:
    result = result.but(outputs=b"") if result.outputs else result
    line = {"format": RESULTS_VERSION} | _RESULT.dump_python(result, exclude_defaults=True)
    return json.dumps(line, separators=(",", ":"), allow_nan=False).encode() + b"\n"


def read_results(path: Path) -> Iterator[Result]:
    for number, content in json_lines(path, RESULTS_VERSION, whole=False, parse=_parsed):
        try:
            result = _RESULT.validate_python(content)
        except ValueError as error:
            raise InputError(f"{path}, line {number}: not a result: {why(error)}") from error
        yield _with_blame(result) if result.outcome.failed and not result.blame else result


def _parsed(line: bytes) -> Any:
    """A line as opgrid writes it is read twice as fast without the dict between."""
    if line.startswith(b'{"format":%d,' % RESULTS_VERSION):
        with suppress(ValueError):
            return _RESULT.validate_json(line)
    return json.loads(line)


def _with_blame(result: Result) -> Result:
    """The first release stored no blame, but the outcome on the reference kernels."""
    alike = result.left_to_host or result.reference == result.outcome
    return result.but(blame=blame_for(Evidence(result.outcome, litert_fails_alike=alike)))
