"""Match the failure of a case that was just made to a known-bug rule."""

from dataclasses import replace

from opgrid.generators.pipeline import GeneratedCase
from opgrid.suite.blame import Blame, Evidence, blame_for
from opgrid.suite.cases import Record
from opgrid.suite.known_bugs import RuleMatcher
from opgrid.suite.outcomes import Outcome


def with_known_bug(made: GeneratedCase, rules: RuleMatcher) -> Record:
    """Return the case's record, with the name of the rule that explains its failure."""
    record = made.packed.record
    if record.known_bug:  # a rule had it skipped
        rules.note_not_run(record)
        return record
    name = rules.note(record, made.failures)
    if not record.outcome.needs_rule:
        return record
    if not name:
        return replace(record, resembles=rules.resembled(record, made.failures[0]))
    rule = rules.named(name)
    if record.outcome is not Outcome.DISPUTED and rule and rule.blame:
        record = replace(record, blame=blame_for(Evidence(record.outcome, rule_blames=rule.blame)))
    # Where the converter is wrong, the reference kernels may be wrong too, by a bug of their own.
    of_kernels = [each for each in made.failures if each.blame is Blame.REFERENCE]
    if of_kernels and record.blame is not Blame.REFERENCE:
        record = replace(record, reference_bug=rules.note(record, of_kernels))
    return replace(record, known_bug=name)
