"""The loop of a graph hunt: propose graphs, test them, and trace each failure to its cause."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from typing import Any

from opgrid.base.trials import Budget, Study, Trial
from opgrid.generators.declare.expand import case_at
from opgrid.generators.declare.sets import DIRECT, CaseSpec, OpSet
from opgrid.generators.graphs.description import operators, text_of
from opgrid.generators.graphs.plan import is_valid
from opgrid.generators.graphs.sets import NAMES
from opgrid.search.shrinking.shrink import simplest_case, smallest_part
from opgrid.search.tester import CaseTester, TestedCase
from opgrid.suite.ids import CaseId
from opgrid.suite.outcomes import Outcome
from .causes import Causes, Pattern, graph_of
from .guide import GraphSampler

INVALID, DROPPED = "invalid", "dropped"
_FEWEST_CHECKED = 0.25  # of a graph's output elements
_BATCH = 24  # graphs that convert as one; an error or a crash costs its batch
_FIRST_ROUND, _LARGEST_ROUND = 2 * _BATCH, 10 * _BATCH  # graphs that are proposed together
_REWARDS = {"new": 1, "again": -1, INVALID: -0.5, DROPPED: -0.5}


@dataclass
class GraphHunt:
    tester: CaseTester
    study: Study
    sampler: GraphSampler
    causes: Causes = field(default_factory=Causes)
    _waiting: list[CaseSpec] = field(default_factory=list)
    _untraced: list[TestedCase] = field(default_factory=list)
    _started: int = 0  # trials, with those that are not stored yet

    def run(self, budget: Budget, earlier: Sequence[Trial] = ()) -> None:
        """Hunt until the budget ends. The findings in `earlier` trials are tried first.

        Each thread keeps one worker busy, with a batch of graphs or with shrinking a failure.
        """
        self._resume(earlier)
        self._started, slots = len(self.study.trials), self.tester.slots
        self._wait_for(self._findings_of(earlier))
        alone = replace(self.tester, slots=1)
        running: dict[Future[Any], TestedCase | None] = {}
        with ThreadPoolExecutor(slots) as threads:
            while True:
                self._trace()
                # Few at once, since one's result often explains the next.
                if self._untraced and sum(map(bool, running.values())) < slots:
                    failure = self._untraced.pop(0)
                    running[threads.submit(self._shrunk, alone, failure)] = failure
                elif len(running) < 2 * slots and (batch := self._next_batch(budget)):
                    running[threads.submit(alone.test, batch)] = None
                elif running:
                    for future in wait(running, return_when=FIRST_COMPLETED).done:
                        self._take(future.result(), running.pop(future))
                else:
                    return

    def _next_batch(self, budget: Budget) -> list[CaseSpec]:
        room = budget.room(self._started, _BATCH)
        if room and not self._waiting:
            size = min(max(self._started // 4, _FIRST_ROUND), _LARGEST_ROUND)
            proposed = self.sampler.propose(budget.room(self._started, size))
            self._wait_for(sorted(proposed, key=lambda case: (case.id.set, case.id.mode)))
        batch, self._waiting = self._waiting[:room], self._waiting[room:]
        self._started += len(batch)
        return batch

    def _wait_for(self, cases: Iterable[CaseSpec]) -> None:
        for case in cases:
            if str(case.id) not in self.sampler.visited:
                self.sampler.visited.add(str(case.id))
                self._waiting.append(case)

    def _take(self, result: Any, shrunk_from: TestedCase | None) -> None:
        if shrunk_from:
            self._explain(shrunk_from, self.causes.add(result, shrunk_from))
            return
        for tested in result:
            if tested.failure_kind and not _unusable(tested):
                self._untraced.append(tested)
            else:
                self._store(tested)

    def _trace(self) -> None:
        failures, self._untraced = self._untraced, []
        for failure in sorted(failures, key=lambda each: len(graph_of(each))):
            if pattern := self.causes.explaining(failure):
                self._explain(failure, pattern)
            else:
                self._untraced.append(failure)

    def _explain(self, failure: TestedCase, pattern: Pattern) -> None:
        """Store the failure, and have the rest of its graph tried."""
        self._store(failure, pattern)
        if pattern.traits and operators(rest := pattern.rest_of(failure)) and is_valid(rest):
            self._wait_for(self._cases(str(failure.case.id), {"graph": text_of(rest)}))

    def _resume(self, earlier: Sequence[Trial]) -> None:
        for trial in earlier:
            if trial.key.partition("/")[0] in self._sets:
                self._learn(trial)
        self.sampler.visited.clear()
        for trial in self.study.trials:
            self._learn(trial)
        tested = self.tester.test(list(self._findings_of(self.study.trials)))
        patterns = {str(t.case.id): self.causes.add(t, t) for t in tested if t.failure_kind}
        for trial in self.study.trials:
            if pattern := patterns.get(trial.details.get("shrunk", "")):
                self.causes.of(pattern).failures += 1

    def _shrunk(self, tester: CaseTester, failure: TestedCase) -> TestedCase:
        """Elements are left for the end, when each cause has one smallest case."""
        op_set = self.set_of(failure)
        part = smallest_part(tester, op_set, failure, in_any_way=op_set.needs_tensorflow)
        return self.causes.like(part) or simplest_case(tester, op_set, part)

    def set_of(self, tested: TestedCase) -> OpSet:
        return self._sets[tested.case.id.set]

    def _store(self, tested: TestedCase, pattern: Pattern | None = None) -> None:
        record, verdict = tested.packed.record, tested.verdict
        outcome, details = (verdict or tested.result or record).outcome, dict[str, object]()
        if verdict and pattern and (shrunk := pattern.shrunk.verdict):
            cause = self.causes.of(pattern)
            cause.failures += 1
            details = {"message": verdict.message, "blame": verdict.blame}
            details |= {"known_bug": shrunk.known_bug, "first": cause.failures == 1}
            details |= {"shrunk": shrunk.record.id, "shrunk_point": shrunk.record.params}
        elif unusable := _unusable(tested):
            outcome, details = unusable, {"message": record.message}
        details = {name: value for name, value in details.items() if value}
        score = None if outcome in (INVALID, DROPPED) else tested.score
        self._learn(self.study.add(record.id, record.params, outcome, score, **details))

    def _learn(self, trial: Trial) -> None:
        found = "shrunk" in trial.details and ("new" if "first" in trial.details else "again")
        self.sampler.learn(trial.key, trial.point["graph"], _REWARDS.get(found or trial.outcome, 0))

    def _findings_of(self, trials: Sequence[Trial]) -> Iterator[CaseSpec]:
        shrunk = {t.details.get("shrunk"): t.details.get("shrunk_point") for t in trials}
        for case_id, point in shrunk.items():
            yield from self._cases(case_id, point) if case_id and point else ()

    def _cases(self, case_id: str, point: dict[str, object]) -> list[CaseSpec]:
        """Return the case at this point in that id's set and mode, if this hunt has the set."""
        like = CaseId.parse(case_id)
        op_set = self._sets.get(like.set)
        case = op_set and case_at(op_set, like.mode, like.values, point)
        return [case] if case else []

    @property
    def _sets(self) -> dict[str, OpSet]:
        return {op_set.name: op_set for op_set in self.tester.generation.sets}


def _unusable(tested: TestedCase) -> str:
    """Return INVALID or DROPPED for a graph that can show nothing, and else an empty string."""
    record = tested.packed.record
    # No converter stands behind a direct model, so a kernel that refuses it may well be right.
    refused = record.outcome is Outcome.REFERENCE_ERROR and record.case_id.set == NAMES[DIRECT]
    if record.outcome.invalid or refused:
        return INVALID
    if tested.failure_kind:
        return ""
    hardly_checked = record.checked is not None and record.checked < _FEWEST_CHECKED
    return DROPPED if not record.shipped or record.weak or hardly_checked else ""
