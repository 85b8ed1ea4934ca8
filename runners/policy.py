"""Decide which results fail a run. Only a back end's own rules, or the baseline, excuse it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

from opgrid.runners.backends.interface import BackendInfo
from opgrid.runners.backends.litert import REFERENCE
from opgrid.suite.blame import Blame, Evidence, blame_for
from opgrid.suite.cases import CaseInfo
from opgrid.suite.known_bugs import Failure, Rule, failures_of
from opgrid.suite.matching import RuleMatcher
from opgrid.suite.outcomes import RunOutcome
from opgrid.suite.results import Result
from .baseline import Lines


@dataclass(frozen=True)
class Strictness:
    """What the user will not have excused, neither by a rule nor by the baseline."""

    known_bugs_are_errors: bool = False
    nonfinite_are_errors: bool = False
    reference_bugs_are_errors: bool = False

    def arguments(self) -> list[str]:
        given = (field.name for field in fields(self) if getattr(self, field.name))
        return [f"--{name.replace('_', '-')}" for name in given]

    def allows_no_excuse(self, result: Result) -> bool:
        return (
            (self.known_bugs_are_errors and bool(result.known_bug or result.reference_bug))
            or (self.reference_bugs_are_errors and any(m.as_reference for m in result.mismatches))
            or any(mismatch.nonfinite for mismatch in result.mismatches)
        )


@dataclass(frozen=True)
class Policy:
    """The rules and the baseline that may excuse one back end's failures."""

    backend: BackendInfo
    every_rule: RuleMatcher
    own: RuleMatcher
    host: RuleMatcher  # explains what a delegate left to the CPU
    strictness: Strictness
    baseline: Lines

    @classmethod
    def of(
        cls, backend: BackendInfo, rules: Sequence[Rule], strictness: Strictness, baseline: Lines
    ) -> "Policy":
        host_rules = rules if backend.host != backend.name else ()
        return cls(
            backend=backend,
            every_rule=RuleMatcher(rules),
            own=RuleMatcher.of(rules, backend.names, backend.versions, backend.settings),
            host=RuleMatcher.of(host_rules, [backend.host], backend.versions, backend.settings),
            strictness=strictness,
            baseline=baseline,
        )

    def verdict(self, info: CaseInfo, result: Result) -> Result:
        """Return the result with the fields that say whether it fails the run, and why."""
        if result.outcome.failed and result.known_bug:  # it is stored, and other rules judged it
            result = result.but(known_bug="")
        result, before = self._with_rules(info, result), self.baseline.get(result.id)
        failed = result.outcome.failed
        regressed = bool(
            before and before.outcome.succeeded and result.outcome.rank < before.outcome.rank
        )
        failed_before = bool(failed and before and before.outcome.failed)
        worse = before.worse_in(result) if before and failed_before else ""
        if not failed or self.strictness.allows_no_excuse(result):
            excuse = ""
        elif (failed_before and not worse) or self._is_a_known_victim(result):
            excuse, regressed, worse = "baseline", False, ""
        else:
            excuse = "known_bug" if result.known_bug and not (regressed or worse) else ""
        unexpected = (regressed or failed) and not excuse
        return result.but(excuse=excuse, regressed=regressed, worse=worse, unexpected=unexpected)

    def _is_a_known_victim(self, result: Result) -> bool:
        """A runtime that damages its memory crashes in another case each time.

        That is no worse if the baseline saw such crashes, and the case alone is as it was.
        """
        before = self.baseline.get(result.id)
        is_victim = result.outcome is RunOutcome.CRASH and before and result.alone == before.outcome
        return bool(is_victim) and self._crashes_at_random

    @cached_property
    def _crashes_at_random(self) -> bool:
        return any(b.varies and b.outcome is RunOutcome.CRASH for b in self.baseline.values())

    def _with_rules(self, info: CaseInfo, result: Result) -> Result:
        """Name the rule that explains a failure, or else one that it resembles.

        The matchers also note each case that they see, and so learn which rules are stale.
        """
        if not result.outcome.failed:
            if result.outcome.computed:
                self.own.note(info, ())
            else:
                self.own.note_not_run(info)
            return result
        # The generator has already matched the reference kernels' wrong values to a rule.
        repeats_reference = any(mismatch.as_reference for mismatch in result.mismatches)
        their_bug = (info.reference_bug or info.known_bug) if repeats_reference else ""
        theirs_is_excused = bool(their_bug) and self._shares(their_bug, info, result)
        unexplained = _failures(result, with_copies=not theirs_is_excused)
        if not unexplained:
            self.own.note_not_run(info)
            return _as_literts(result).but(known_bug=their_bug, reference_bug=their_bug)
        own_bug = self.own.note(info, unexplained)
        if result.left_to_host:
            own_bug = own_bug or self.host.note(info, unexplained)
            result = _as_literts(result)
        if own_bug or their_bug:
            return result.but(known_bug=own_bug, reference_bug=their_bug)
        resembles = (
            info.resembles if repeats_reference else self.own.resembled(info, unexplained[0])
        )
        return result.but(known_bug="", resembles=resembles)

    def _shares(self, bug: str, info: CaseInfo, result: Result) -> bool:
        """Whether a bug that the generator met is this back end's excuse for the same answer."""
        rule = self.every_rule.named(bug)
        # Without a meaning, a runtime that follows a wrong model gives the reference's answer.
        by_converter = info.blame is Blame.CONVERTER or bool(rule and rule.blame is Blame.CONVERTER)
        return (
            (by_converter and not info.reference_bug)
            or REFERENCE in self.backend.names
            or self.own.named(bug) is not None
            or (result.left_to_host and self.host.named(bug) is not None)
        )


def _as_literts(result: Result) -> Result:
    return result.but(blame=blame_for(Evidence(result.outcome, litert_fails_alike=True)))


def _failures(result: Result, with_copies: bool) -> list[Failure]:
    """List what rules must explain. Copies are the wrong values that the reference gives too."""
    wrong = (each for each in result.mismatches if with_copies or not each.as_reference)
    failures = [failure for each in wrong for failure in failures_of(RunOutcome.MISMATCH, each)]
    if result.outcome is RunOutcome.MISMATCH:
        return failures
    return [Failure(result.outcome, f"{result.message}\n{result.log}", result.signal), *failures]
