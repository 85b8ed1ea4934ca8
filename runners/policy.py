"""Which results fail a run: known bugs, the baseline and nonfinite cases excuse the others."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..suite.cases import Record
from ..suite.known_bugs import Failure, Ledger, Rule
from ..suite.results import FAILURES, Result
from .backend import Identity


@dataclass(frozen=True)
class Strictness:
    known_bugs_are_errors: bool = False
    nonfinite_are_errors: bool = False


@dataclass(frozen=True)
class Policy:
    """For one back end."""

    own: Ledger
    host: Ledger  # explains what an external delegate left to the CPU
    strictness: Strictness
    baseline: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        backend: Identity,
        rules: Sequence[Rule],
        strictness: Strictness,
        baseline: Mapping[str, str],
    ) -> "Policy":
        host_rules = rules if backend.host != backend.name else ()
        own = Ledger.of(rules, backend.name, backend.versions)
        return cls(own, Ledger.of(host_rules, backend.host, backend.versions), strictness, baseline)

    def apply(self, record: Record, result: Result) -> Result:
        before = self.baseline.get(result.id)
        lenient = record.case_id.values == "nonfinite" and not self.strictness.nonfinite_are_errors
        forms = tuple(each for each in result.mismatches if each.check in ("shape", "dtype"))
        # Beside a wrong shape, values that would be excused alone need no rule.
        to_explain = replace(result, mismatches=forms) if lenient and forms else result
        known_bug, excuse = self._known_bug(record, to_explain), ""
        if result.outcome == "mismatch" and lenient and not forms:
            excuse = "nonfinite"
        elif result.outcome in FAILURES and before == result.outcome:
            excuse = "baseline"
        elif known_bug and not self.strictness.known_bugs_are_errors and before != "pass":
            excuse = "known_bug"
        regressed = before == "pass" and result.outcome != "pass"
        unexpected = (regressed or result.outcome in FAILURES) and not excuse
        return replace(
            result, known_bug=known_bug, excuse=excuse, regressed=regressed, unexpected=unexpected
        )

    def _known_bug(self, record: Record, result: Result) -> str:
        if result.outcome in ("unsupported", "skipped"):
            self.own.note_not_run(record)
            return result.known_bug
        if result.outcome not in FAILURES:
            return self.own.note(record, ())
        failures = [
            Failure("mismatch", m.text, "", m.error or math.inf, m.output, m.check, m.got, m.want)
            for m in result.mismatches
            if not (m.as_reference and record.known_bug)
        ]
        if result.outcome != "mismatch":
            failures = [Failure(result.outcome, f"{result.message}\n{result.log}", result.signal)]
        if not failures:
            self.own.note_not_run(record)
            return record.known_bug
        own = self.own.note(record, failures)
        return own or (self.host.note(record, failures) if result.delegation == "none" else "")
