"""Decide which results fail a run. Known bugs, the baseline and non-finite values excuse."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from opgrid.runners.backends.interface import BackendInfo
from opgrid.suite.cases import Record
from opgrid.suite.known_bugs import Failure, Rule, RuleMatcher
from opgrid.suite.outcomes import RunOutcome
from opgrid.suite.results import Result
from opgrid.suite.severity import severity, worsening
from .baseline import BaselineEntry


@dataclass(frozen=True)
class Strictness:
    known_bugs_are_errors: bool = False
    nonfinite_are_errors: bool = False
    reference_bugs_are_errors: bool = False


@dataclass(frozen=True)
class Policy:
    """The rules and the baseline that may excuse one back end's failures."""

    own: RuleMatcher
    host: RuleMatcher  # explains what an external delegate left to the CPU
    strictness: Strictness
    baseline: Mapping[str, BaselineEntry] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        backend: BackendInfo,
        rules: Sequence[Rule],
        strictness: Strictness,
        baseline: Mapping[str, BaselineEntry],
    ) -> "Policy":
        host_rules = rules if backend.host != backend.name else ()
        own = RuleMatcher.of(rules, backend.names, backend.versions)
        return cls(
            own, RuleMatcher.of(host_rules, [backend.host], backend.versions), strictness, baseline
        )

    def verdict(self, record: Record, result: Result) -> dict[str, Any]:
        """Return the fields of the result that say whether it fails the run, and why."""
        strictness, before = self.strictness, self.baseline.get(result.id)
        counted = tuple(
            m for m in result.mismatches if strictness.nonfinite_are_errors or not m.nonfinite
        )
        # Beside other wrong elements, those that would be excused alone need no rule.
        to_explain = result.but(mismatches=counted) if counted else result
        known_bug, resembles = self._known_bug(record, to_explain)
        was = before.outcome if before else None
        regressed = was is not None and was.succeeded and result.outcome.rank < was.rank
        as_before = was is result.outcome
        worse = ""
        if as_before and before and before.severity and counted:
            worse = worsening(before.severity, severity(to_explain))
        refused = strictness.known_bugs_are_errors or (
            strictness.reference_bugs_are_errors and any(m.as_reference for m in counted)
        )
        excuse = ""
        if result.mismatches and not counted:
            excuse = "nonfinite"
        elif result.outcome.failed and as_before and not worse:
            excuse = "baseline"
        elif known_bug and not (refused or regressed or worse):
            excuse = "known_bug"
        return {
            "known_bug": known_bug,
            "resembles": resembles,
            "excuse": excuse,
            "regressed": regressed,
            "worse": worse,
            "unexpected": (regressed or result.outcome.failed) and not excuse,
        }

    def _known_bug(self, record: Record, result: Result) -> tuple[str, str]:
        """Return the rule that explains a failure, or else one that it resembles."""
        if not (result.outcome.failed or result.outcome.computed):
            self.own.note_not_run(record)
            return result.known_bug, ""
        if not result.outcome.failed:
            return self.own.note(record, ()), ""
        failures = [
            Failure(
                result.outcome, m.text, "", m.error or math.inf, m.output, m.check, m.got, m.want
            )
            for m in result.mismatches
            if not (m.as_reference and record.known_bug)
        ]
        if result.outcome != RunOutcome.MISMATCH:
            failures = [Failure(result.outcome, f"{result.message}\n{result.log}", result.signal)]
        if not failures:
            self.own.note_not_run(record)
            return record.reference_bug or record.known_bug, ""
        own = self.own.note(record, failures)
        if own := own or (self.host.note(record, failures) if result.delegation == "none" else ""):
            return own, ""
        as_reference = any(each.as_reference for each in result.mismatches)
        return "", record.resembles if as_reference else self.own.resembled(record, failures[0])
