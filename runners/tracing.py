"""Get the values that a back end computes for a model, without judging them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from opgrid.base.workers import in_worker
from opgrid.base.workers.executor import Job, Local
from opgrid.base.workers.pool import Death
from opgrid.flatmodel.arrays import Feed
from opgrid.runners.backends.interface import Session
from opgrid.runners.backends.sessions import checked_outputs, delegation_of
from opgrid.suite.cases import Case, CaseInfo, Invocation
from opgrid.suite.outcomes import Outcome, RunOutcome, Stage
from opgrid.suite.results import Result
from .judge import judge
from .worker import Judge, open_backend


@dataclass(frozen=True, eq=False)
class Trace:
    """What a back end did with one model."""

    result: Result  # says whether it ran, crashed or declined; never a mismatch
    outputs: Sequence[Feed] = ()  # of the invocations that it finished


def trace(
    target: Judge, models: Sequence[bytes], feeds: Sequence[Feed], timeout: float
) -> list[Trace]:
    """Run each model on the same invocations, in a worker, where a crash is only a result."""
    invocations = tuple(Invocation(feed, {}) for feed in feeds)
    info = CaseInfo("model/float/random/", Outcome.OK)
    job = Job(partial(_trace_all, target), partial(_died, target), timeout, preload=[__name__])
    with Local().start(job) as workers:
        return list(workers.map([Case(info, model, invocations)] for model in models))


@dataclass
class _Recording:
    """A session that keeps the outputs of another."""

    session: Session
    outputs: list[Feed]

    def invoke(self, inputs: Feed) -> Feed:
        outputs = checked_outputs(self.session.invoke(inputs))
        self.outputs.append({name: value.copy() for name, value in outputs.items()})
        return outputs

    def delegation(self) -> str | None:
        return delegation_of(self.session) or None


def _trace_all(target: Judge, cases: Sequence[Case]) -> list[Trace]:
    backend = open_backend(target.spec)

    def one(position: int, case: Case) -> Trace:
        def load(case: Case) -> Session:
            return _Recording(backend.load(case.model), outputs)

        outputs: list[Feed] = []
        in_worker.begin(position)
        return Trace(judge(case, load, target.terms), outputs)

    return [one(position, case) for position, case in enumerate(cases)]


def _died(target: Judge, case: Case, death: Death) -> Trace:
    result = target.terms.result(case.info, RunOutcome(death.outcome))
    return Trace(replace(result, message=death.message, stage=Stage(death.stage), log=death.stderr))
