"""Judge cases in worker processes, where a kernel may crash or hang without harm."""

import ctypes
import functools
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from opgrid.base.errors import InputError
from opgrid.base.workers import in_worker
from opgrid.base.workers.executor import Executor, Job, Local
from opgrid.base.workers.pool import Death
from opgrid.flatmodel.arrays import Feed
from opgrid.runners.backends.fingerprint import fingerprint, loaded_files
from opgrid.runners.backends.interface import BackendInfo, BackendSpec, Session, identify
from opgrid.runners.backends.litert import REFERENCE
from opgrid.runners.backends.registry import open_local
from opgrid.runners.remote.board_log import BoardLog
from opgrid.runners.remote.client import Remote, agent
from opgrid.runners.remote.offline import Offline
from opgrid.runners.remote.protocol import encode_feeds
from opgrid.suite.blame import Blame, Evidence, blame_for
from opgrid.suite.cases import Case
from opgrid.suite.matching import RuleMatcher
from opgrid.suite.outcomes import Outcome, RunOutcome, Stage
from opgrid.suite.results import Result
from opgrid.suite.zips.reader import RawCase
from .as_if import matching_faults
from .calls import Answers, call
from .judge import BROKEN_PROMISE, Terms, compared, prepared
from .support.declaration import OUTSIDE, Support

_M_PERTURB = -6  # from the C library's malloc.h
# The id of the last case that this process gave to a back end.
_last_case = ""


@dataclass(frozen=True)
class Judge:
    """All that a worker needs to judge cases on one back end."""

    spec: BackendSpec
    terms: Terms
    skipping: RuleMatcher
    support: Support | None = None
    fresh_memory: int = 0  # a byte that fills newly allocated memory, to show who reads it
    keeps_outputs: bool = False  # of each pass
    tries_mutants: bool = False  # to give each mismatch its `as_if`

    def job(self, timeout: float) -> Job[RawCase, Result]:
        files = self.spec.files()
        return Job(self._judge_all, self._died, timeout, preload=[__name__], files=files)

    def _judge_all(self, batch: Sequence[RawCase]) -> list[Result]:
        """Each stage is done for the whole batch, which keeps its code in the CPU's caches."""
        backend, wanted = open_backend(self.spec), self.terms.backend
        if in_worker.is_remote() and (own := identify(backend, self.spec)) != wanted:
            raise InputError(f"a worker is refused: it has {own}, and another has {wanted}")
        if self.fresh_memory:
            ctypes.CDLL(None).mallopt(_M_PERTURB, self.fresh_memory)
        in_worker.begin_untimed()
        ready = list(map(self._prepared, batch))
        cases = {position: case for position, case in enumerate(ready) if isinstance(case, Case)}
        turns = {position: self._turn(position, case, backend) for position, case in cases.items()}
        in_worker.begin_untimed()
        return [
            self._result(position, case, turns[position]) if isinstance(case, Case) else case
            for position, case in enumerate(ready)
        ]

    def _prepared(self, raw: RawCase) -> Case | Result:
        if rule := self.skipping.skips(raw.info):
            skipped = self.terms.result(raw.info, RunOutcome.SKIPPED, rule.cause)
            return skipped.but(known_bug=rule.name)
        case = raw.parse()
        if self.support and (why := self.support.excludes_case(case)):
            why = f"{OUTSIDE}: {why}"
            return self.terms.result(raw.info, RunOutcome.SKIPPED, why)
        return prepared(case, self.terms)

    def _turn(self, position: int, case: Case, backend: Any) -> "_Turn":
        """Let the back end work. Only this counts against the timeout."""
        global _last_case
        in_worker.begin(position)
        if isinstance(backend, Remote):  # the case before may have ended it
            in_worker.allow_start_up()
            backend.connect()
            in_worker.renew()
        started, after, _last_case = time.perf_counter(), _last_case, case.id
        answers = call(case, _loader(backend), self.terms.repeat, self.terms.compile_only)
        return _Turn(answers, time.perf_counter() - started, after)

    def _result(self, position: int, case: Case, turn: "_Turn") -> Result:
        result = compared(case, turn.answers, self.terms).but(seconds=round(turn.seconds, 5))
        if self.tries_mutants and result.outcome is RunOutcome.MISMATCH and not result.must_refuse:
            result = result.but(as_if=matching_faults(case, turn.answers.outputs))
        if result.outcome.failed:
            in_worker.begin_untimed(position)  # the reference kernels may have to run it
            lossy = case.info.by_accuracy and bool(result.mismatches)
            result = result.but(after=turn.after, reference_by_accuracy=lossy)
            reference = self._on_reference(case, result)
            in_worker.begin_untimed()
            return _blamed(result, reference)
        if self.support and self.support.promises_operators and result.is_refusal:
            return _broken_promise(result)
        if self.keeps_outputs and result.outcome is RunOutcome.PASS:
            return result.but(outputs=encode_feeds(turn.answers.outputs))
        return result

    def _on_reference(self, case: Case, result: Result) -> str:
        """The case's outcome on the reference kernels."""
        if self.spec == BackendSpec(REFERENCE):
            return result.outcome
        if result.like_reference:
            return RunOutcome.MISMATCH
        if case.info.optimized or case.info.must_refuse:
            return ""  # they refuse the model, or must not see it
        stored = case.info.checked is not None  # then the zip holds what they gave
        if stored and case.info.outcome is not Outcome.DISPUTED:
            return RunOutcome.PASS if case.info.outcome is Outcome.OK else ""
        terms = Terms(BackendInfo(REFERENCE), self.terms.profile, self.terms.refusals)
        try:
            answers = call(case, _StoredAnswers if stored else load_reference)
        except InputError:  # they are not to be had, which is no fault of this case
            return ""
        outcome = compared(case, answers, terms).outcome
        return "" if outcome is RunOutcome.SKIPPED else outcome

    def _died(self, raw: RawCase, death: Death) -> Result:
        info, reference = raw.info, ""
        they_ran_it = info.outcome is not Outcome.UNVERIFIED and not (
            info.optimized or info.must_refuse
        )
        if info.has_bounds and they_ran_it:
            right = info.outcome is Outcome.OK or (
                info.blame is Blame.CONVERTER and not info.reference_bug
            )
            reference = RunOutcome.PASS if right else RunOutcome.MISMATCH
        message = death.message + ", but not when run alone" * bool(death.alone)
        result = self.terms.result(info, RunOutcome(death.outcome), message).but(
            stage=Stage(death.stage),
            log=death.stderr,
            signal=death.signal,
            seconds=death.seconds,
            after=death.previous.info.id if death.previous else "",
            alone=death.alone.outcome if death.alone else "",
        )
        return _blamed(result, reference)


@dataclass(frozen=True)
class _Turn:
    answers: Answers
    seconds: float
    after: str  # the case before it in this process


def _broken_promise(result: Result) -> Result:
    why = result.message or "some of it fell back to the CPU"
    message = f"{BROKEN_PROMISE}: {why}"
    failed = result.but(
        outcome=RunOutcome.ERROR, message=message, blame=blame_for(Evidence(RunOutcome.ERROR))
    )
    return failed.but(stage=result.stage or Stage.LOAD, delegation="")


def _blamed(result: Result, reference: str) -> Result:
    """`reference` is the case's outcome on the reference kernels, if that is known."""
    theirs = result.backend == REFERENCE or (reference == result.outcome and not result.mismatches)
    evidence = Evidence(result.outcome, litert_fails_alike=theirs)
    return result.but(reference=reference, blame=blame_for(evidence))


class _StoredAnswers:
    def __init__(self, case: Case) -> None:
        self._invocations = iter(case.invocations)

    def invoke(self, inputs: Feed) -> Feed:
        return {name: each.value for name, each in next(self._invocations).outputs.items()}


def load_reference(case: Case) -> Session:
    """Load the case on the reference kernels, in a process where they can do no harm."""
    if case.info.outcome == Outcome.UNVERIFIED and case.info.known_bug:
        raise InputError("the reference kernels might hang")
    in_worker.allow_start_up()
    return open_backend(BackendSpec(REFERENCE), in_agent=True).load(case.model)


def probe(spec: BackendSpec, executor: Executor | None = None) -> BackendInfo:
    """Open the back end once, in a worker. Raise InputError if it cannot be used."""
    job = Job(_identify_all, _cannot_open, 60, preload=[__name__], files=spec.files())
    with (executor or Local()).start(job) as workers:
        return next(workers.map([[spec]]))


def _identify_all(specs: Sequence[BackendSpec]) -> list[BackendInfo]:
    (spec,), before = specs, loaded_files()
    backend = open_backend(spec)
    own = spec.moved(in_worker.here) if in_worker.is_remote() else spec
    code = fingerprint(own, before, backend.code if isinstance(backend, Remote) else "")
    return [replace(identify(backend, spec), code=code)]


def _cannot_open(spec: BackendSpec, death: Death) -> BackendInfo:
    asked = " ".join(spec.arguments())
    raise InputError(f"{asked} did not start: {death.message}\n{death.stderr}".strip())


@functools.cache
def open_backend(spec: BackendSpec, in_agent: bool = False) -> Any:
    if in_worker.is_remote():
        spec = spec.moved(in_worker.here)
    if spec.outputs:
        return BoardLog(spec.outputs) if Path(spec.outputs).is_file() else Offline(spec.outputs)
    if spec.command:
        return Remote(["sh", "-c", spec.command], spec.command)
    if spec.python:
        return agent(spec, spec.python)
    return agent(spec) if in_agent else open_local(spec)


def _loader(backend: Any) -> Callable[[Case], Session]:
    if isinstance(backend, Offline | BoardLog):
        return backend.load_case
    return lambda case: backend.load(case.model)
