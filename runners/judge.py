"""Judge one case on a back end, for the command line and for pytest.

There are three stages: `prepared` adapts what is expected, `calls.call` runs the back end, and
`compared` holds its answers against that. Rules and baselines come later, in `policy.py`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from opgrid.base.logs import sanitizer_report, scrub
from opgrid.flatmodel.arrays import Feed, all_finite
from opgrid.runners.backends.interface import BackendInfo, Unsupported
from opgrid.runners.backends.registry import BUILT_IN, is_refusal
from opgrid.runners.backends.sessions import BackendError, RemoteCrash, error_text
from opgrid.semantics.arithmetic.interval import NoMeaning
from opgrid.semantics.comparison.accepted import checked_count, without_open_answers
from opgrid.semantics.comparison.compare import repetition
from opgrid.semantics.comparison.difference import Difference, kinds_of
from opgrid.semantics.comparison.profiles import Profile
from opgrid.suite.blame import Blame
from opgrid.suite.cases import LAYER, WHOLE, Case, CaseInfo
from opgrid.suite.expected import Expected
from opgrid.suite.known_bugs import Refusal
from opgrid.suite.outcomes import Outcome, RunOutcome, Stage
from opgrid.suite.results import Mismatch, Result
from .calls import Answers, Loader, call, typical_seconds
from .expectations import under_profile, with_accuracy
from .figures import figures_of
from .rounding import matched_schemes, tells_rounding
from .support.accuracy import Accuracy, shipped_accuracy
from .whole_models import wrong_layers

BROKEN_PROMISE = "refused, though it is inside the declared support"
_CLOSE_UPS = 3  # for each result


@dataclass(frozen=True)
class Terms:
    """Who is judged, and by what standard."""

    backend: BackendInfo
    profile: Profile = Profile.STRICT
    refusals: Sequence[Refusal] = ()
    repeat: int = 1
    compile_only: bool = False
    nonfinite_are_errors: bool = False  # of the usual answers for NaN, only TensorFlow's is right
    declared: Accuracy | None = None  # it replaces the accuracy that ships for this back end

    def accuracy(self, delegation: str = "whole") -> Accuracy:
        """What a delegate leaves to the CPU may lose what those kernels declare."""
        own = self.declared or shipped_accuracy(self.backend.names)
        if delegation == "whole" or self.backend.host == self.backend.name:
            return own
        return own.plus(shipped_accuracy([self.backend.host]))

    @property
    def refused(self) -> RunOutcome:
        return RunOutcome.REFUSED if self.compile_only else RunOutcome.UNSUPPORTED

    def entry_for(self, stage: str, error: str, printed: str) -> str:
        """Return the text of the `unsupported:` entry that knows this error, if one does."""
        names = *self.backend.names, self.backend.host
        found = (r for r in self.refusals for n in names if r.recognises(n, stage, error, printed))
        return next((each.message for each in found), "")

    def profile_for(self, info: CaseInfo) -> Profile:
        return self.profile if info.has_bounds else Profile.UPSTREAM

    def result(self, info: CaseInfo, outcome: RunOutcome, message: str = "") -> Result:
        profile = self.profile_for(info)
        name, apart = self.backend.name, info.must_refuse
        return Result(info.id, name, outcome, info.digest, profile, message, must_refuse=apart)


def judge(case: Case, load: Loader, terms: Terms) -> Result:
    ready = prepared(case, terms)
    if isinstance(ready, Result):
        return ready
    return compared(ready, call(ready, load, terms.repeat, terms.compile_only), terms)


def prepared(case: Case, terms: Terms) -> Case | Result:
    """Return the case as the profile sees it, or else the result that says why it is skipped."""
    info = case.info
    if info.signatures and not terms.backend.signatures:
        return terms.result(info, RunOutcome.SKIPPED, "the back end calls only one signature")
    if info.must_refuse and terms.compile_only:
        return terms.result(info, RunOutcome.SKIPPED, "a runtime may refuse it as late as it runs")
    if terms.compile_only or info.must_refuse:
        return case
    if terms.backend.stateless and info.stateful:
        return terms.result(info, RunOutcome.SKIPPED, "the back end keeps no state")
    try:
        return under_profile(case, terms.profile_for(info))
    except NoMeaning as error:
        return terms.result(info, RunOutcome.SKIPPED, f"in float16, {error}")


def compared(case: Case, answers: Answers, terms: Terms) -> Result:
    info = case.info
    if info.must_refuse:
        return _as_refusal(info, answers, terms)
    wrong, by_budget, by_accuracy = _mismatches(case, answers, terms), case, False
    if wrong:  # only now is the model evaluated again, with the back end's declared losses
        case = with_accuracy(case, terms.profile_for(info), terms.accuracy(answers.delegation))
        wrong = _mismatches(case, answers, terms)
        by_accuracy = not wrong
    is_whole = info.is_extracted and info.params[LAYER] == WHOLE and not terms.compile_only
    if is_whole and not (wrong or answers.error):
        accuracy = terms.accuracy(answers.delegation)
        wrong = wrong_layers(case, answers.outputs, terms.profile_for(info), accuracy)
    if answers.error:
        failed = _failed(info, answers, terms)
        if failed.outcome is not RunOutcome.UNSUPPORTED:
            # A rule for the error must not excuse what an earlier invocation got wrong.
            return failed.but(mismatches=tuple(each for each in wrong if not each.as_reference))
        if not wrong:  # no refusal undoes a wrong answer
            return failed
    result = terms.result(info, RunOutcome.PASS).but(
        delegation=answers.delegation,
        load_seconds=typical_seconds(answers.load_seconds),
        invoke_seconds=typical_seconds(answers.run_seconds),
        unstable=tuple(answers.unstable),
    )
    if terms.compile_only:
        return _compiled(result, answers)
    if info.measure:
        result = result.but(figures=figures_of(case, answers.outputs))
    elif tells_rounding(info) and result.delegation != "none":  # else it is the CPU kernels'
        result = result.but(schemes=matched_schemes(case, answers.outputs))
    if wrong:
        return result.but(outcome=RunOutcome.MISMATCH, message=wrong[0].text, mismatches=wrong)
    if result.delegation == "none":
        return result.but(outcome=RunOutcome.NOT_DELEGATED, message="it fell back to the CPU")
    if by_accuracy and _checked_elements(case) < _checked_elements(by_budget) / 2:
        why = "it ran, but its declared accuracy leaves too few values to judge"
        return result.but(outcome=RunOutcome.SKIPPED, message=why)
    if _checks_nothing(case, result.profile):
        where = "in float16 " if result.profile.half_precision else ""
        why = f"it ran, but {where}its intervals are too wide to judge any value"
        return result.but(outcome=RunOutcome.SKIPPED, message=why)
    return result.but(by_accuracy=True) if by_accuracy else result


def _as_refusal(info: CaseInfo, answers: Answers, terms: Terms) -> Result:
    """Any error of the runtime's own is a pass. A plain BackendError is our own complaint."""
    if answers.error and type(answers.error) is not BackendError and not answers.outputs:
        failed = _failed(info, answers, terms)
        if failed.outcome is RunOutcome.CRASH:
            return failed
        return terms.result(info, RunOutcome.PASS, failed.message).but(stage=failed.stage)
    wrong = Mismatch.of(Difference("refusal", "an answer", info.message), "the model", 0, 1)
    answered = terms.result(info, RunOutcome.MISMATCH, wrong.text)
    return answered.but(mismatches=(wrong,), delegation=answers.delegation)


def under_todays_entries(stored: Result, terms: Terms) -> Result:
    """Tell errors from refusals anew, since the `unsupported:` entries may have changed."""
    is_open = stored.refused_by or (stored.outcome is RunOutcome.ERROR and not stored.mismatches)
    if not is_open or stored.message.startswith(BROKEN_PROMISE):
        return stored
    if entry := terms.entry_for(stored.stage, stored.message, stored.log):
        return stored.but(outcome=terms.refused, refused_by=entry, blame=Blame.NOBODY, repeat="")
    return stored.but(outcome=RunOutcome.ERROR, refused_by="", blame=stored.blame or Blame.BACKEND)


def _compiled(result: Result, answers: Answers) -> Result:
    """Nothing was computed, so it can never pass."""
    if result.delegation not in ("part", "none"):
        return result.but(outcome=RunOutcome.COMPILED)
    outcome = RunOutcome.PARTLY if result.delegation == "part" else RunOutcome.REFUSED
    left = "some of it" if result.delegation == "part" else "it"
    return result.but(
        outcome=outcome, message=f"{left} is left to the CPU", log=scrub(answers.printed)
    )


def _checks_nothing(case: Case, profile: Profile) -> bool:
    if profile is Profile.STRICT or not _has_meaning(case):
        return case.info.checked == 0 and not profile.flat
    has_elements = any(e.value.size for each in case.invocations for e in each.outputs.values())
    return has_elements and not _checked_elements(case)


def _checked_elements(case: Case) -> int:
    outputs = (e for each in case.invocations for e in each.outputs.values())
    return sum(checked_count(each.accepted) for each in outputs)


def _has_meaning(case: Case) -> bool:
    return all(e.has_meaning for each in case.invocations for e in each.outputs.values())


def _mismatches(case: Case, answers: Answers, terms: Terms) -> tuple[Mismatch, ...]:
    """Return each kind of wrong element in each output. What counts most comes first."""
    wrong: list[Mismatch] = []
    for number, outputs in enumerate(answers.outputs):
        found = _in_invocation(case, number, outputs, terms)
        if not found and number in answers.wrong_repeats:
            found = _in_invocation(case, number, answers.wrong_repeats[number], terms)
        if not found and number and not terms.backend.stateless:
            found = _repetitions(case, number, answers.outputs)
        wrong += found
    if case.info.outcome is not Outcome.DISPUTED:  # the reference kernels' losses are no bugs
        wrong = [replace(each, as_reference=False) for each in wrong]
    wrong.sort(key=lambda each: (each.nonfinite, each.as_reference))
    return (*wrong[:_CLOSE_UPS], *(replace(each, close_up=None) for each in wrong[_CLOSE_UPS:]))


def _repetitions(case: Case, number: int, outputs: Sequence[Feed]) -> list[Mismatch]:
    """Find random outputs that came twice. A resize may start a seeded generator afresh."""
    before, now = case.invocations[number - 1 : number + 1]
    if any(np.shape(before.inputs.get(name, ())) != x.shape for name, x in now.inputs.items()):
        return []
    return [
        Mismatch.of(difference, name, number, len(case.invocations))
        for name, expected in now.outputs.items()
        if (earlier := outputs[number - 1].get(name)) is not None
        and (difference := repetition(outputs[number][name], earlier, expected.accepted))
    ]


def _in_invocation(case: Case, number: int, outputs: Feed, terms: Terms) -> list[Mismatch]:
    def differences(name: str, expected: Expected) -> list[Mismatch]:
        if expected.accepts(outputs[name]):
            return []
        kinds = kinds_of(expected.check(outputs[name]))
        first, *others = (Mismatch.of(k, name, number, len(case.invocations)) for k in kinds)
        return [replace(first, close_up=expected.close_up(outputs[name])), *others]

    demands_more = terms.nonfinite_are_errors and not all_finite(i.inputs for i in case.invocations)
    wrong = []
    for name, expected in case.invocations[number].outputs.items():
        found = differences(name, expected)
        if demands_more and expected.has_meaning:
            narrow = replace(expected, accepted=without_open_answers(expected.accepted))
            more = differences(name, narrow)
            if sum(each.wrong for each in more) > sum(each.wrong for each in found):
                found += [replace(each, nonfinite=True, as_reference=False) for each in more]
        wrong += found
    return wrong


def _failed(info: CaseInfo, answers: Answers, terms: Terms) -> Result:
    """Tell an error from a refusal, and from the crash of another process."""
    error, stage = answers.error, answers.stage
    assert error
    text, printed = scrub(error_text(error)), scrub(answers.printed)
    # Any back end may be built on one of ours, and print as that does.
    reasons = {runtime.reason(printed) for runtime in BUILT_IN.values()}
    message = " ".join(" ".join([text, *sorted(reasons)]).split())
    log = f"{text}\n{printed}".strip() if len(message) > 500 else printed
    result = terms.result(info, RunOutcome.ERROR, message[:500]).but(stage=stage, log=log)
    if isinstance(error, RemoteCrash):
        message = sanitizer_report(answers.printed) or str(error)
        return result.but(outcome=RunOutcome.CRASH, message=message, signal=error.signal)
    names = *terms.backend.names, terms.backend.host
    by_us = any(is_refusal(name, text, printed, stage is Stage.LOAD) for name in set(names))
    if isinstance(error, Unsupported) or by_us:
        return result.but(outcome=terms.refused)
    if entry := terms.entry_for(stage, text, printed):
        return result.but(outcome=terms.refused, refused_by=entry)
    return result.but(delegation=answers.delegation)
