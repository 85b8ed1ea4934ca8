"""Match the failure of a case that was just made to a known-bug rule."""

from dataclasses import replace

from opgrid.generators.pipeline import GeneratedCase
from opgrid.suite.blame import Blame, Evidence, blame_for
from opgrid.suite.cases import CaseInfo
from opgrid.suite.matching import RuleMatcher
from opgrid.suite.outcomes import Outcome


def with_known_bug(made: GeneratedCase, rules: RuleMatcher) -> CaseInfo:
    """Return the case's info, with the name of the rule that explains its failure."""
    info = made.packed.info
    if info.known_bug:  # a rule had it skipped
        rules.note_not_run(info)
        return info
    name = rules.note(info, made.failures)
    if not info.outcome.needs_rule:
        return info
    if not name:
        return replace(info, resembles=rules.resembled(info, made.failures[0]))
    rule = rules.named(name)
    if info.outcome is not Outcome.DISPUTED and rule and rule.blame:
        info = replace(info, blame=blame_for(Evidence(info.outcome, rule_blames=rule.blame)))
    # Where the converter is wrong, the reference kernels may be wrong too, by a bug of their own.
    of_kernels = [each for each in made.failures if each.blame is Blame.REFERENCE]
    if of_kernels and info.blame is not Blame.REFERENCE:
        info = replace(info, reference_bug=rules.note(info, of_kernels))
    return replace(info, known_bug=name)
