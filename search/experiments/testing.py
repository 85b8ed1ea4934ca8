"""Find out by experiment which things the leading causes of a run need."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from opgrid.base.workers.executor import Mapper
from opgrid.diagnosis.causes import Cause
from opgrid.diagnosis.conditions import Term
from opgrid.diagnosis.confirmation import Repeated
from opgrid.diagnosis.features import Feature, case_facts, traits_of
from opgrid.diagnosis.observations import Observation, symptom_of
from opgrid.flatmodel.model import read_model
from opgrid.generators.direct.witness import Witness
from opgrid.runners.run import Run
from opgrid.runners.second_look import fetched
from opgrid.search.requirements.candidates import ILLEGAL
from opgrid.semantics.operators import RECORDS
from opgrid.suite.cases import Case
from opgrid.suite.outcomes import RunOutcome
from opgrid.suite.results import Result
from .changes import Size, Switch, changes_for
from .specimens import as_case, specimen_of

_CAUSES = 12  # a few more than are shown, since some will split and fall behind
_FAILURES, _SPECIMENS = 200, 3  # of each cause, at most: those looked at, and those experimented on
# A case that fails a later one of these has passed the earlier ones.
_CHECKS = ("no answer", "wrong shape", "wrong dtype", "wrong values")
_SECONDS = 30  # for one back end; the causes that are left stay guesses


def tested_by_experiment(causes: Sequence[Cause], run: Run) -> Repeated:
    """Return some small failures of the leading causes, each with what it `needs_all_of`."""
    found: Repeated = {}
    for target in run.targets:
        own = [c for c in causes[:_CAUSES] if c.backend == target.name and _is_worth_testing(c)]
        raws = fetched(run.cases, {e.info.id for cause in own for e in cause.by_size[:_FAILURES]})
        if not raws:
            continue
        deadline = time.monotonic() + _SECONDS
        with run.executor.start(target.job()) as workers:
            for cause in own:
                cases = [(each, raws[each.info.id].parse()) for each in cause.by_size[:_FAILURES]]
                for result in _of_cause(cases, workers, deadline):
                    found[target.name, result.id] = result
    return found


def _is_worth_testing(cause: Cause) -> bool:
    if cause.condition.tested:  # in the run that this one resumes
        return False
    first = cause.smallest
    is_quick = first.outcome in (RunOutcome.MISMATCH, RunOutcome.ERROR, RunOutcome.CRASH)
    is_of_one_builtin = cause.operators == (first.lone_builtin,) and first.lone_builtin in RECORDS
    return is_quick and is_of_one_builtin and not (cause.is_refusal or first.info.must_refuse)


def _of_cause(
    failures: Sequence[tuple[Observation, Case]], workers: Mapper, deadline: float
) -> Iterator[Result]:
    """One cause may hide several bugs, so go on with a failure that the findings do not cover."""
    findings: list[list[Term]] = []
    for failure, case in failures:
        if len(findings) == _SPECIMENS or time.monotonic() > deadline:
            return
        if not (failure.result and failure.lone_builtin):
            continue
        traits = traits_of(read_model(case.model), case.info)[failure.lone_builtin][0]
        facts = dict([*traits, *case_facts(case.info, ())])
        if any(terms and all(term.holds_for(facts) for term in terms) for terms in findings):
            continue
        terms = _Bench(failure, workers).needs(case)
        findings.append([term for term in terms or () if term.holds_for(facts)])
        if terms is not None:
            yield failure.result.but(needs_all_of=tuple(term.stored for term in findings[-1]))
        if terms == []:  # it fails in its plainest form, and so says nothing of the others
            return


@dataclass
class _Bench:
    failure: Observation
    workers: Mapper
    _wrong_at: tuple[int, ...] = ()  # in the latest experiment that failed

    def needs(self, case: Case) -> list[Term] | None:
        """Return the things of which none can go. None if the operator alone does not fail so."""
        wrong = self.failure.result.mismatches if self.failure.result else ()
        found = specimen_of(case, self.failure.lone_builtin, wrong[0].invocation if wrong else 0)
        if not found or (fails := self._fails(found[0])) is None:
            return None
        specimen, operator = found
        if not fails:
            is_dynamic = any(tensor and tensor.dynamic for tensor in operator.inputs)
            return [Term(Feature("trait", "dynamic"), "=", True)] if is_dynamic else None
        terms: dict[Feature, Term] = {}
        for change in changes_for(specimen, case.info.case_id.values, self._worst):
            with suppress(*ILLEGAL):
                for step in change(specimen):
                    specimen, term = self._after(step, specimen)
                    if term:
                        terms.setdefault(term.feature, term)
        return list(terms.values())

    def _after(self, step: Switch | Size, specimen: Witness) -> tuple[Witness, Term | None]:
        """A change that still fails is kept. One that passes shows what the failure needs."""
        if isinstance(step, Switch):
            fails = self._fails(step.changed)
            return (step.changed if fails else specimen), (step.term if fails is False else None)
        passing, failing = 0, step.now
        while failing - passing > 1:
            size = (passing + failing) // 2 if passing else 1
            if (fails := self._fails(smaller := step.cut_to(size))) is None:
                break
            specimen = smaller if fails else specimen
            passing, failing = (passing, size) if fails else (size, failing)
        return specimen, Term(step.feature, ">", passing) if passing else None

    def _worst(self, axis: int) -> int:
        return self._wrong_at[axis] if -len(self._wrong_at) <= axis < len(self._wrong_at) else 0

    @property
    def _check(self) -> str:
        return self.failure.symptom if self.failure.outcome == RunOutcome.MISMATCH else "no answer"

    def _fails(self, specimen: Witness) -> bool | None:
        """None if the experiment shows nothing: it is no sound case, or it ends in another way."""
        if not (raw := as_case(specimen)):
            return None
        (result,) = self.workers.map([[raw]])
        seen = result.outcome, symptom_of(result.outcome, result.message)
        got_further = result.outcome is RunOutcome.MISMATCH and (
            _CHECKS.index(seen[1]) > _CHECKS.index(self._check)
        )
        if result.outcome is RunOutcome.PASS or got_further:
            return False
        if seen != (self.failure.outcome, self.failure.symptom):
            return None
        self._wrong_at = result.mismatches[0].index if result.mismatches else ()
        return True
