"""What a runtime's maker states about one run of an edition, and what follows from that."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from opgrid.base.errors import InputError
from opgrid.base.versions import VERSION
from opgrid.semantics.comparison.profiles import Profile
from opgrid.suite.editions import CHECKSUMS, checksum_of
from opgrid.suite.outcomes import RunOutcome
from opgrid.suite.results import Result
from opgrid.suite.selection import CaseFilter
from .run import Run
from .support.accuracy import Accuracy
from .support.declaration import OUTSIDE, Support

STATEMENT_VERSION = 1
HOLDS, LEFT_TO_THE_CPU = "pass", "left to the CPU"


@dataclass(frozen=True)
class Stated:
    """What came of one case."""

    id: str
    outcome: RunOutcome
    delegation: str = ""
    message: str = ""
    waiver: str = ""  # the rule that excused or skipped it, or "baseline"
    by_accuracy: bool = False

    @classmethod
    def of(cls, result: Result) -> "Stated":
        waiver = "baseline" if result.excuse == "baseline" else result.known_bug
        return cls(
            id=result.id,
            outcome=result.outcome,
            delegation="none" if result.fails_on_host else result.delegation,
            message=result.message,
            waiver=waiver,
            by_accuracy=result.by_accuracy,
        )

    @property
    def standing(self) -> str:
        """HOLDS, OUTSIDE, or what keeps the case from counting."""
        if self.outcome is RunOutcome.SKIPPED and self.message.startswith(OUTSIDE):
            return OUTSIDE
        ran = self.outcome in (RunOutcome.PASS, RunOutcome.NOT_DELEGATED)
        return LEFT_TO_THE_CPU if ran and self.delegation in ("part", "none") else str(self.outcome)


@dataclass(frozen=True, kw_only=True)
class Statement:
    format: int = STATEMENT_VERSION
    opgrid: str = VERSION
    edition: str
    checksum: str
    backend: str
    product: str = ""  # the vendor's name for it
    versions: dict[str, str]
    settings: dict[str, str]
    code: str  # the fingerprint of a back end that is not built in
    profile: Profile
    support: Support | None
    accuracy: Accuracy
    causes: dict[str, str] = field(default_factory=dict)  # of each waiver
    cases: Sequence[Stated]

    @property
    def standings(self) -> Counter[str]:
        return Counter(case.standing for case in self.cases)

    @property
    def conforms(self) -> bool:
        standings = self.standings
        return bool(standings[HOLDS]) and standings.keys() <= {HOLDS, OUTSIDE}

    @property
    def verdict(self) -> str:
        standings, subject = self.standings, self.product or self.backend
        passed, outside = standings.pop(HOLDS, 0), standings.pop(OUTSIDE, 0)
        inside = len(self.cases) - outside
        scope = f"{inside:,} cases"
        if outside:
            scope += " inside its declared support"
        terms = self.edition + f" under the profile {self.profile}" * (
            self.profile != Profile.STRICT
        )
        rest = f" {outside:,} more cases are outside that support." * bool(outside)
        if self.conforms:
            lossy = sum(case.by_accuracy for case in self.cases)
            by_accuracy = f" Its declared accuracy is needed for {lossy:,} of them." * bool(lossy)
            return f"{subject} conforms to {terms}: it passed all {scope}.{by_accuracy}{rest}"
        missing = ", ".join(f"{count:,} {kind}" for kind, count in standings.most_common())
        return (
            f"{subject} does not conform to {terms}: it passed {passed:,} of the {scope}. "
            f"Missing: {missing or 'any case inside that support'}.{rest}"
        )


def check_can_be_stated(run: Run) -> None:
    """Raise InputError unless the run judges one back end on all of an edition."""
    name, options = run.cases.edition, run.options
    if name not in CHECKSUMS:
        raise InputError(
            "--statement needs an edition alone; `opgrid generate --edition` makes one"
        )
    if run.cases.filter != CaseFilter():
        raise InputError("a statement is about a whole edition, so no case may be selected")
    if len(run.targets) > 1:
        raise InputError("a statement is about one back end")
    if options.compile_only or options.profile.flat:
        raise InputError("a statement needs outputs that are judged by their meaning")
    cases = (entry.suite.fetch(entry.info).parse() for entry in run.cases)
    held = ((case.id, case.model, [each.inputs for each in case.invocations]) for case in cases)
    if checksum_of(held) != CHECKSUMS[name]:
        raise InputError(f"this suite does not have the checksum of {name}; generate it again")


def statement_of(run: Run, cases: Sequence[Stated], product: str) -> Statement:
    (target,), name = run.targets, run.cases.edition
    rules = {rule.name: rule.cause for rule in target.policy.every_rule.rules}
    waivers = sorted({case.waiver for case in cases} - {""})
    return Statement(
        edition=name,
        checksum=CHECKSUMS[name],
        backend=target.name,
        product=product,
        versions=target.backend.versions,
        settings=target.backend.settings,
        code=target.backend.code,
        profile=run.options.profile,
        support=target.judge.support,
        accuracy=Accuracy(losses=target.judge.terms.accuracy().every_loss),
        causes={each: _cause_of(each, rules) for each in waivers},
        cases=cases,
    )


def _cause_of(waiver: str, causes: Mapping[str, str]) -> str:
    """A rule's cause may only point to another rule, which a customer does not have."""
    cause = causes.get(waiver, "It failed in the baseline too.")
    other = re.match(r"As ([\w-]+)", cause)
    return f"{cause} That is: {causes[other[1]]}" if other and other[1] in causes else cause
