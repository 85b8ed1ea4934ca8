"""One case as the generator or a back end saw it, and whose fault its failure is."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from opgrid.suite.cases import NEEDS_A_RULE, NO_VALID_CASE, Record
from opgrid.suite.known_bugs import GENERATOR
from opgrid.suite.results import FAILURES, Result

REFERENCE = "litert-reference"
_NUMBERS = re.compile(r"(?<![A-Za-z_\d])\d+(?:\.\d+)?(?:[x, ]+\d+)*")
_RETHROWS = re.compile(r"Exception from \S+:\d+: ")  # OpenVINO's, which would crowd out the cause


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

    @property
    def backend(self) -> str:
        return self.result.backend if self.result else GENERATOR

    @property
    def symptom(self) -> str:
        """The message, less what differs between cases that fail alike."""
        if self.outcome in ("mismatch", "disputed"):
            form = re.search(r"got (shape|dtype) ", self.message)
            return f"wrong {form[1]}" if form else "wrong values"
        text = _NUMBERS.sub("N", _RETHROWS.sub("", self.message))
        return text if len(text) <= 200 else f"{text[:200].rsplit(' ', 1)[0]} ..."

    @property
    def message_pattern(self) -> str:
        """A regular expression for the start of every message with this symptom."""
        pieces = _NUMBERS.split(self.message[:120].rstrip("0123456789x,. ") or self.message)
        return r"[\d.x, ]+".join(re.escape(piece).replace("\\ ", " ") for piece in pieces)


def generator_observations(
    records: Sequence[Record], others: Sequence[Mapping[str, Result]]
) -> list[Observation]:
    """`others` are back ends' results. One that gets a disputed case right clears the converter."""
    fine_in_float = {
        (r.case_id.set, r.case_id.params)
        for r in records
        if r.case_id.mode == "float" and r.outcome == "ok"
    }

    def blame(record: Record) -> str:
        case_id = record.case_id
        if record.outcome == "opgrid_error":
            return "opgrid"
        reached_litert = record.stage in ("converter", "reference", "cross-check")
        if record.outcome == "set_error" or not reached_litert:
            return "the op set"
        if record.stage == "reference" and record.outcome != "reference_error":
            return "reference kernel"
        if any(record.id in each and each[record.id].outcome == "pass" for each in others):
            return "reference kernel"
        if case_id.mode != "float" and (case_id.set, case_id.params) in fine_in_float:
            return "quantization"
        if record.stage == "converter" or record.rewritten:
            return "converter"
        return "converter or reference kernel"

    return [
        Observation(r, r.outcome, True, r.message, r.signal, r.known_bug, r.unexpected, blame(r))
        if r.outcome in (*NEEDS_A_RULE, *NO_VALID_CASE)
        else Observation(r, r.outcome)
        for r in records
        if r.outcome not in ("unconvertible", "unverified")
    ]


def backend_observations(
    records: Sequence[Record], results: Mapping[str, Result]
) -> list[Observation]:
    """Those that say something of the back end: it neither declined nor repeated a known bug."""
    observations = []
    for record in records:
        result = results.get(record.id)
        if result is None or not (result.outcome in ("pass", *FAILURES) or result.unexpected):
            continue
        observation = Observation(record, result.outcome)
        if result.outcome != "pass":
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
    same_bug = bool(record.known_bug) and result.known_bug == record.known_bug
    return result.outcome in FAILURES and same_bug


def _backend_blame(result: Result) -> str:
    if result.backend == REFERENCE or (result.mismatches and result.mismatches[0].as_reference):
        return "reference kernel"
    if result.delegation == "none":
        return "the CPU kernels behind the delegate"
    return "converter or reference kernel" if result.reference in FAILURES else "this back end"
