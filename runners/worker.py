"""Judge cases in worker processes, where a kernel may crash or hang without harm."""

import functools
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from opgrid.base.errors import InputError
from opgrid.base.workers import in_worker
from opgrid.base.workers.executor import Executor, Job, Local
from opgrid.base.workers.lockstep import Steps, in_lockstep, timed
from opgrid.base.workers.pool import Death
from opgrid.flatmodel.arrays import Feed
from opgrid.flatmodel.model import read_model
from opgrid.runners.backends.fingerprint import fingerprint, loaded_files
from opgrid.runners.backends.interface import BackendInfo, BackendSpec, Session, identify
from opgrid.runners.backends.litert import REFERENCE
from opgrid.runners.backends.registry import open_local
from opgrid.runners.remote.board_log import BoardLog
from opgrid.runners.remote.client import Remote, agent
from opgrid.runners.remote.offline import Offline
from opgrid.semantics.profiles import Profile
from opgrid.suite.cases import Case
from opgrid.suite.known_bugs import Refusal, RuleMatcher
from opgrid.suite.outcomes import Blame, Outcome, RunOutcome, Stage
from opgrid.suite.results import Result
from opgrid.suite.zips.reader import RawCase
from .judge import blank_result, judge, judge_compiling, judge_in_steps
from .support.declaration import Support


@dataclass(frozen=True)
class Procedure:
    """How each case is put to a back end."""

    repeat: int = 1
    compile_only: bool = False
    support_file: Path | None = None  # it replaces what the back end itself declares

    def arguments(self) -> list[str]:
        words = ["--repeat", str(self.repeat)] * (self.repeat > 1)
        words += ["--compile-only"] * self.compile_only
        return words + (["--support", str(self.support_file)] if self.support_file else [])


@dataclass(frozen=True)
class Judge:
    spec: BackendSpec
    backend: BackendInfo
    profile: Profile
    refusals: Sequence[Refusal]
    skipping: RuleMatcher
    procedure: Procedure = Procedure()
    support: Support | None = None

    def job(self, timeout: float) -> Job[RawCase, Result]:
        files = self.spec.files()
        return Job(self._judge_all, self._died, timeout, preload=[__name__], files=files)

    def _judge_all(self, cases: Sequence[RawCase]) -> list[Result]:
        backend = open_backend(self.spec)
        if in_worker.is_remote() and (own := identify(backend, self.spec)) != self.backend:
            raise InputError(f"a worker is refused: it has {own}, and another has {self.backend}")
        steps = (self._judge_one(backend, raw) for raw in cases)
        return list(in_lockstep(enumerate(steps)))

    def _judge_one(self, backend: Any, raw: RawCase) -> Steps[Result]:
        if rule := self.skipping.skips(raw.record):
            return replace(self._skipped(raw, rule.cause), known_bug=rule.name)
        in_worker.allow_start_up()
        case = raw.parse()
        if self.support and (why := self.support.excludes_model(read_model(case.model))):
            return self._skipped(raw, f"outside the declared support: {why}")
        yield Stage.LOAD
        if isinstance(backend, Remote):  # the case before may have ended it
            in_worker.allow_start_up()
            backend.connect()
            in_worker.renew()
        how = _loader(backend), self.backend, self.profile, self.refusals
        if self.procedure.compile_only:
            started = time.perf_counter()
            result, seconds = judge_compiling(case, *how), time.perf_counter() - started
        else:
            result, seconds = yield from timed(judge_in_steps(case, *how, self.procedure.repeat))
        result = result.but(seconds=round(seconds, 5))
        if self.support and result.is_refusal and not result.outcome.failed:
            return _broken_promise(result)
        if result.outcome.failed:
            return _blamed(result, self._on_reference(case, result))
        return result

    def _skipped(self, raw: RawCase, why: str) -> Result:
        result = blank_result(raw.record, self.backend.name, RunOutcome.SKIPPED, self.profile)
        return result.but(message=why)

    def _on_reference(self, case: Case, result: Result) -> str:
        """The case's outcome on the reference kernels."""
        if self.spec == BackendSpec(REFERENCE):
            return result.outcome
        if result.mismatches and all(each.as_reference for each in result.mismatches):
            return RunOutcome.MISMATCH
        if case.record.checked is not None and case.record.outcome is not Outcome.DISPUTED:
            return RunOutcome.PASS if case.record.outcome is Outcome.OK else ""  # the generator saw
        # Of a disputed case with a meaning, the zip holds what the reference kernels gave.
        stored = case.record.checked is not None and not case.record.optimized
        kernels, load = BackendInfo(REFERENCE), _StoredAnswers if stored else load_reference
        try:
            theirs = judge(case, load, kernels, self.profile, self.refusals)
        except InputError:  # they are not to be had, which is no fault of this case
            return ""
        excused = theirs.only_nonfinite and not result.only_nonfinite
        return RunOutcome.PASS if excused else theirs.outcome

    def _died(self, raw: RawCase, death: Death) -> Result:
        result = blank_result(
            raw.record, self.backend.name, RunOutcome(death.outcome), self.profile
        )
        record, reference = raw.record, ""
        if record.has_bounds and record.outcome is not Outcome.UNVERIFIED:  # the generator ran it
            right = record.outcome is Outcome.OK or (
                record.blame is Blame.CONVERTER and not record.reference_bug
            )
            reference = RunOutcome.PASS if right else RunOutcome.MISMATCH
        result = _blamed(result, reference)
        result = result.but(message=death.message, stage=Stage(death.stage), log=death.stderr)
        return result.but(signal=death.signal, seconds=death.seconds)


def _broken_promise(result: Result) -> Result:
    why = result.message or "some of it fell back to the CPU"
    message = f"refused, though it is inside the declared support: {why}"
    failed = result.but(outcome=RunOutcome.ERROR, message=message, blame=Blame.BACKEND)
    return failed.but(stage=result.stage or Stage.LOAD, delegation="")


def _blamed(result: Result, reference: str) -> Result:
    """`reference` is the case's outcome on the reference kernels, if that is known."""
    as_reference = bool(result.mismatches) and result.mismatches[0].as_reference
    theirs = (
        result.backend == REFERENCE
        or as_reference
        or (reference == result.outcome and not result.mismatches)
    )
    return result.but(reference=reference, blame=Blame.REFERENCE if theirs else Blame.BACKEND)


class _StoredAnswers:
    def __init__(self, case: Case) -> None:
        self._invocations = iter(case.invocations)

    def invoke(self, inputs: Feed) -> Feed:
        return {name: each.value for name, each in next(self._invocations).outputs.items()}


def load_reference(case: Case) -> Session:
    """Load the case on the reference kernels, in a process where they can do no harm."""
    if case.record.outcome == Outcome.UNVERIFIED and case.record.known_bug:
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
