"""One case as the generator or a back end saw it, and whose fault its failure is."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from opgrid.runners.backends.litert import REFERENCE
from opgrid.runners.backends.registry import BUILT_IN
from opgrid.suite.cases import Record, tested_builtins
from opgrid.suite.known_bugs import GENERATOR
from opgrid.suite.modes import Mode
from opgrid.suite.outcomes import Outcome, RunOutcome, Stage
from opgrid.suite.results import Result

_BOILERPLATE = re.compile("|".join({each.boilerplate for each in BUILT_IN.values()} - {""}))
_OUTPUT = re.compile(r"'y\d+:0'")
_NUMBERS = re.compile(r"(?<![A-Za-z_\d])\d+(?:\.\d+)?(?:[x, ]+\d+)*")


@dataclass(frozen=True)
class Observation:
    record: Record
    outcome: str
    failed: bool = False
    message: str = ""
    signal: str = ""
    known_bug: str = ""
    unexpected: bool = False
    blame: str = ""
    result: Result | None = None  # of a back end's failure

    @cached_property
    def builtins(self) -> frozenset[str]:
        return tested_builtins(self.record.operators)

    @cached_property
    def lone_builtin(self) -> str:
        """The model's builtin, if it has just one operator beside QUANTIZE and DEQUANTIZE."""
        names = [kernel.name for kernel in self.record.operators if kernel.name in self.builtins]
        return names[0] if len(names) == 1 else ""

    @property
    def is_evidence(self) -> bool:
        """Whether it passed, and would not have passed with any output."""
        return not (self.failed or self.record.weak)

    @property
    def resembles(self) -> str:
        return (self.result or self.record).resembles

    @property
    def copied_bug(self) -> str:
        """The bug of the reference kernels that a back end repeats, with no rule to excuse it."""
        result = self.result
        return (
            result.reference_bug if result and result.like_reference and result.unexpected else ""
        )

    @property
    def backend(self) -> str:
        return self.result.backend if self.result else GENERATOR

    @property
    def symptom(self) -> str:
        """The message, less what differs between cases that fail alike."""
        if self.outcome in (RunOutcome.MISMATCH, Outcome.DISPUTED):
            form = re.search(r"got (shape|dtype) ", self.message)
            return f"wrong {form[1]}" if form else "wrong values"
        text = _NUMBERS.sub("N", _OUTPUT.sub("'y'", _BOILERPLATE.sub("", self.message)))
        return text if len(text) <= 200 else f"{text[:200].rsplit(' ', 1)[0]} ..."

    @property
    def message_pattern(self) -> str:
        """A regular expression for the start of every message with this symptom."""
        pieces = _NUMBERS.split(self.message[:120].rstrip("0123456789x,. ") or self.message)
        return r"[\d.x, ]+".join(re.escape(piece).replace("\\ ", " ") for piece in pieces)


def generator_observations(
    records: Sequence[Record], others: Sequence[Mapping[str, Result]]
) -> list[Observation]:
    """Blame generator failures. If `others` pass a disputed case, the converter is cleared."""
    fine_in_float = {
        (r.case_id.set, r.case_id.params)
        for r in records
        if r.case_id.mode is Mode.FLOAT and r.outcome == Outcome.OK
    }

    def blame(record: Record) -> str:
        if record.blame:
            return record.blame.words
        case_id = record.case_id  # a zip of format 1 does not say, so the rest is a guess
        if record.outcome == Outcome.OPGRID_ERROR:
            return "opgrid"
        if record.outcome == Outcome.SET_ERROR or not record.stage.in_litert:
            return "the op set"
        if record.stage == Stage.REFERENCE and record.outcome != Outcome.REFERENCE_ERROR:
            return "reference kernel"
        if any(record.id in each and each[record.id].outcome == RunOutcome.PASS for each in others):
            return "reference kernel"
        if case_id.mode is not Mode.FLOAT and (case_id.set, case_id.params) in fine_in_float:
            return "quantization"
        if record.stage == Stage.CONVERTER or record.rewritten:
            return "converter"
        return "converter or reference kernel"

    return [
        Observation(r, r.outcome, True, r.message, r.signal, r.known_bug, r.unexpected, blame(r))
        if r.outcome.failed
        else Observation(r, r.outcome)
        for r in records
        if r.outcome not in (Outcome.UNCONVERTIBLE, Outcome.UNVERIFIED)
    ]


def backend_observations(
    records: Sequence[Record], results: Mapping[str, Result]
) -> list[Observation]:
    """Observe a back end's results, except refusals and failures that it only inherited."""
    observations = []
    for record in records:
        result = results.get(record.id)
        if result is None or (result.outcome.declined and not result.unexpected):
            continue
        observation = Observation(record, result.outcome)
        if result.unexpected or not result.outcome.succeeded:
            if is_inherited(record, result) and not result.unexpected:
                continue
            said = result.message, result.signal, result.known_bug, result.unexpected
            observation = Observation(
                record, result.outcome, True, *said, _backend_blame(result), result
            )
        observations.append(observation)
    return observations


def is_inherited(record: Record, result: Result) -> bool:
    """Whether a failure only repeats a known bug of the converter or the reference kernels."""
    same_bug = bool(result.known_bug) and result.known_bug in (
        record.known_bug,
        record.reference_bug,
    )
    return result.outcome.failed and same_bug


def _backend_blame(result: Result) -> str:
    if result.left_to_host:
        return "the CPU kernels behind the delegate"
    if result.backend == REFERENCE:
        return "reference kernel"
    if result.blame:
        return result.blame.words
    too = result.reference and RunOutcome(result.reference).failed
    return "converter or reference kernel" if too else "this back end"
