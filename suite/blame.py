"""Whose fault a failure is. docs/concepts/meaning.md explains the comparisons that tell."""

from dataclasses import dataclass
from enum import StrEnum, auto

from .outcomes import Outcome, RunOutcome, Stage


class Blame(StrEnum):
    """The same words stand in zips, results, rules, trials and findings."""

    NOBODY = ""  # nothing failed, or a zip of format 1 does not tell who did
    CONVERTER = auto()
    MODEL = auto()  # whoever wrote an illegal model without the converter
    REFERENCE = auto()  # LiteRT's own kernels
    BACKEND = auto()
    SET = auto()
    OPGRID = auto()


@dataclass(frozen=True)
class Evidence:
    """What is known of one failure."""

    outcome: Outcome | RunOutcome
    stage: Stage = Stage.NONE
    converted: bool = False  # the model was made from a graph
    model_is_wrong: bool = False  # it is illegal, or it means something else than its graph
    litert_fails_alike: bool = False  # of a back end: LiteRT's own kernels fail in this way too
    rule_blames: Blame = Blame.NOBODY  # the word of a known-bug rule that explains the failure


def blame_for(seen: Evidence) -> Blame:
    outcome, stage = seen.outcome, seen.stage
    if not outcome.failed:
        return Blame.NOBODY
    if isinstance(outcome, RunOutcome):
        return Blame.REFERENCE if seen.litert_fails_alike else Blame.BACKEND
    # Where there were no outputs to compare, a rule knows better than the stage does.
    if seen.rule_blames and outcome is not Outcome.DISPUTED:
        return seen.rule_blames
    if outcome is Outcome.OPGRID_ERROR or (stage is Stage.MEANING and not outcome.invalid):
        return Blame.OPGRID
    if outcome.invalid:
        return Blame.SET
    if seen.model_is_wrong:
        return Blame.CONVERTER if seen.converted else Blame.MODEL
    if stage in (Stage.REFERENCE, Stage.CROSS_CHECK):
        return Blame.REFERENCE
    # A worker that dies before it names a stage was converting a batch.
    return Blame.CONVERTER if stage in (Stage.CONVERTER, Stage.NONE) else Blame.SET


# Trials and findings before their versions 3 and 2 held the words that pages showed.
_STORED_WORDS = {
    "this back end": Blame.BACKEND,
    "reference kernel": Blame.REFERENCE,
    "the CPU kernels behind the delegate": Blame.REFERENCE,
    "quantization": Blame.CONVERTER,
    "converter or reference kernel": Blame.NOBODY,
    "the op set": Blame.SET,
}


def stored_blame(word: str) -> Blame:
    """Read a blame from a file of any version. Raise ValueError for an unknown word."""
    return _STORED_WORDS[word] if word in _STORED_WORDS else Blame(word)
