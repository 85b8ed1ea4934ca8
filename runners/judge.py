"""Run one case on a back end and judge its outputs, for the command line and for pytest."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from opgrid.base.errors import InputError
from opgrid.base.logs import scrub
from opgrid.base.workers import in_worker
from opgrid.base.workers.lockstep import Steps, at_once
from opgrid.flatmodel.arrays import Feed, dtype_name
from opgrid.flatmodel.signature import read_ports
from opgrid.runners.backends.interface import BackendInfo, Session, Unsupported
from opgrid.runners.backends.litert_private import DelegatedSession
from opgrid.runners.backends.registry import BUILT_IN, is_refusal
from opgrid.runners.backends.sessions import BackendError, delegation_of, error_text
from opgrid.runners.remote.client import RemoteCrash
from opgrid.semantics.accepted import checked
from opgrid.semantics.bounds.bound import tolerance
from opgrid.semantics.difference import Difference
from opgrid.semantics.interval import NoMeaning
from opgrid.semantics.profiles import Profile
from opgrid.suite.cases import Case, Record
from opgrid.suite.expected import Expected
from opgrid.suite.known_bugs import Refusal
from opgrid.suite.outcomes import Outcome, RunOutcome, Stage
from opgrid.suite.results import Mismatch, Result
from .calls import Calls
from .expectations import under_profile
from .figures import figures_of
from .nonfinite import dependent_elements, expected_nonfinite
from .rounding import matched_schemes, tells_rounding

_CLOSE_UPS = 3


def blank_result(record: Record, backend: str, outcome: RunOutcome, profile: Profile) -> Result:
    return Result(record.id, backend, outcome, record.digest, _profile_for(record, profile))


def judge(
    case: Case,
    load: Callable[[Case], Session],
    backend: BackendInfo,
    profile: Profile,
    refusals: Sequence[Refusal] = (),
    repeat: int = 1,
) -> Result:
    return at_once(judge_in_steps(case, load, backend, profile, refusals, repeat))


def judge_in_steps(
    case: Case,
    load: Callable[[Case], Session],
    backend: BackendInfo,
    profile: Profile,
    refusals: Sequence[Refusal],
    repeat: int,
) -> Steps[Result]:
    """The back end does all its work in the first step, so it never holds two models."""
    result = blank_result(case.record, backend.name, RunOutcome.PASS, profile)
    profile = _profile_for(case.record, profile)
    if backend.stateless and case.record.stateful:
        return result.but(outcome=RunOutcome.SKIPPED, message="the back end keeps no state")
    try:
        case = under_profile(case, profile)
    except NoMeaning as error:
        return result.but(outcome=RunOutcome.SKIPPED, message=f"in float16, {error}")
    if profile.half_precision and _overflows_fp16(case):
        return result.but(
            outcome=RunOutcome.SKIPPED, message="float16 can hold none of its outputs"
        )
    calls, answers, failed = Calls(case, load), _Answers(case, profile), None
    try:
        for number, outputs in calls.outputs(repeat):
            answers.add(number, outputs)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        failed = _failed(result, calls.stage, error, backend, refusals)
        failed = failed.but(delegation=_delegation_after_error(calls.session, failed))
    calls.session = None
    yield calls.stage
    wrong = answers.wrong()
    if failed and not (wrong and failed.outcome == RunOutcome.UNSUPPORTED):
        return failed  # but a refusal undoes no wrong answer
    measured = answers.first
    result = calls.noted_in(result)
    if measured and case.record.measure:
        result = result.but(figures=figures_of(case, measured, profile))
    elif measured and tells_rounding(case.record) and result.delegation != "none":
        # Without the delegate, the rounding would be the CPU kernels'.
        result = result.but(schemes=matched_schemes(case, measured))
    if wrong:
        wrong.sort(key=lambda m: (m.nonfinite, m.as_reference))  # what counts most comes first
        return result.but(
            outcome=RunOutcome.MISMATCH, message=wrong[0].text, mismatches=tuple(wrong)
        )
    if result.delegation == "none":
        return result.but(outcome=RunOutcome.NOT_DELEGATED, message="it fell back to the CPU")
    return result


class _Answers:
    """A back end's outputs for one case. Those of its first run are compared only when asked."""

    def __init__(self, case: Case, profile: Profile) -> None:
        self.first: list[Feed] = []  # for each invocation
        self._case, self._profile, self._compared = case, profile, 0
        self._wrong: list[Mismatch] = []
        self._dependent: list[Feed] | None = None

    def add(self, number: int, outputs: Feed) -> None:
        _check_names(self._case, number, outputs)
        if number == len(self.first):
            self.first.append(outputs)
        elif not any(mismatch.invocation == number for mismatch in self.wrong()):
            self._compare(number, outputs)  # at once, since repeats may be many

    def wrong(self) -> list[Mismatch]:
        for number in range(self._compared, len(self.first)):
            self._compare(number, self.first[number])
        self._compared = len(self.first)
        return self._wrong

    def _compare(self, number: int, outputs: Feed) -> None:
        self._wrong += _wrong_outputs(self._case, number, outputs, self._profile, self._depending)

    def _depending(self) -> list[Feed]:
        self._dependent = self._dependent or dependent_elements(self._case)
        return self._dependent


def judge_compiling(
    case: Case,
    load: Callable[[Case], Session],
    backend: BackendInfo,
    profile: Profile,
    refusals: Sequence[Refusal],
) -> Result:
    """Only load the case. Nothing is computed, so it can never pass."""
    result = blank_result(case.record, backend.name, RunOutcome.COMPILED, profile)
    calls = Calls(case, load)
    try:
        calls.compile()
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        failed = _failed(result, calls.stage, error, backend, refusals)
        return failed if failed.outcome.failed else failed.but(outcome=RunOutcome.REFUSED)
    result = calls.noted_in(result)
    if result.delegation not in ("part", "none"):
        return result
    outcome = RunOutcome.PARTLY if result.delegation == "part" else RunOutcome.REFUSED
    left = "some of it" if result.delegation == "part" else "it"
    why = scrub(in_worker.printed())
    return result.but(outcome=outcome, message=f"{left} is left to the CPU", log=why)


def _delegation_after_error(session: Session | None, failed: Result) -> str:
    """Ask for the delegation only of our own sessions, which stay reliable after an error."""
    own = isinstance(session, DelegatedSession) and failed.outcome == RunOutcome.ERROR
    return delegation_of(session) if own else ""


def _profile_for(record: Record, profile: Profile) -> Profile:
    return profile if record.has_bounds else Profile.UPSTREAM


def _overflows_fp16(case: Case) -> bool:
    outputs = [e for each in case.invocations for e in each.outputs.values() if e.value.size]
    return bool(outputs) and all(map(_is_unjudged_in_half, outputs))


def _is_unjudged_in_half(expected: Expected) -> bool:
    if expected.accepted:
        return not checked(expected.accepted).any()
    value = expected.value
    return dtype_name(value) != "string" and bool(
        np.isinf(tolerance(value, expected.bound, Profile.FP16)).all()
    )


def _wrong_outputs(
    case: Case, number: int, outputs: Feed, profile: Profile, dependent: Callable[[], list[Feed]]
) -> list[Mismatch]:
    wrong: list[Mismatch] = []
    disputed = case.record.outcome == Outcome.DISPUTED
    for name, expected in case.invocations[number].outputs.items():
        got, right = outputs[name], expected.right
        if expected.accepts(got, profile, disputed):
            continue
        parts = [(got, False)]
        alike = (got.shape, got.dtype) == (right.shape, right.dtype)
        if alike and case.record.case_id.values == "nonfinite":
            touched = expected_nonfinite(expected, got.shape)
            # Evaluating the model is slow, and mostly needless.
            if not expected.accepts(np.where(touched, right, got), profile, disputed):
                more = dependent()[number].get(name, touched)
                touched = touched | more if more.shape == got.shape else touched
            parts = [(np.where(touched, right, got), False), (np.where(touched, got, right), True)]
        for part, nonfinite in parts:
            difference, as_reference = expected.check(part, profile, disputed)
            for found in (difference, *difference.others) if difference else ():
                mismatch = _mismatch(case, number, name, found, as_reference, nonfinite)
                if found is difference and len(wrong) < _CLOSE_UPS:
                    view = expected.close_up(part, profile)
                    mismatch = replace(mismatch, close_up=view)
                wrong.append(mismatch)
    return wrong


def _check_names(case: Case, number: int, outputs: Feed) -> None:
    wanted = case.invocations[number].outputs
    if missing := [name for name in wanted if name not in outputs]:
        raise BackendError(f"no output is named {missing[0]!r}; got {list(outputs)}")
    # Upstream's zips need not state every output, so check extra names against the model.
    if len(outputs) > len(wanted) and (extra := outputs.keys() - read_ports(case.model)[1].keys()):
        raise BackendError(f"the model has no output named {min(extra, key=str)!r}")


def _mismatch(
    case: Case, number: int, name: str, found: Difference, as_reference: bool, nonfinite: bool
) -> Mismatch:
    when = f" in invocation {number}" if len(case.invocations) > 1 else ""
    return Mismatch(
        text=f"{name}{when}: {found}",
        output=name,
        invocation=number,
        check=found.check,
        got=found.got,
        want=found.want,
        index=found.index,
        wrong=found.wrong,
        size=found.size,
        error=found.error if math.isfinite(found.error) else None,
        bound=found.allowed if math.isfinite(found.allowed) else 0,  # JSON has no infinity
        unit=found.unit,
        as_reference=as_reference,
        nonfinite=nonfinite,
    )


def _failed(
    result: Result,
    stage: Stage,
    error: BaseException,
    backend: BackendInfo,
    refusals: Sequence[Refusal],
) -> Result:
    text, printed = scrub(error_text(error)), scrub(in_worker.printed())
    # Any back end may be built on one of ours, and print as that does.
    reasons = {runtime.reason(printed) for runtime in BUILT_IN.values()}
    message = " ".join(" ".join([text, *sorted(reasons)]).split())
    result = result.but(stage=stage, message=message[:500])
    result = result.but(log=f"{text}\n{printed}".strip() if len(message) > 500 else printed)
    if isinstance(error, RemoteCrash):
        return result.but(outcome=RunOutcome.CRASH, message=str(error), signal=error.signal)
    names = *backend.names, backend.host
    users = (r.recognises(n, stage, text, printed) for r in refusals for n in names)
    ours = any(is_refusal(name, text, printed, stage is Stage.LOAD) for name in set(names))
    refused = isinstance(error, Unsupported) or ours or any(users)
    return result.but(outcome=RunOutcome.UNSUPPORTED if refused else RunOutcome.ERROR)
