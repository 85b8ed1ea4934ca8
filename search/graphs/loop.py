"""The loop of a graph hunt: propose graphs, test them, and trace each failure to its cause."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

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
_FIRST_ROUND, _LARGEST_ROUND = 16, 256  # for each worker; a batch of graphs converts as one
_REWARDS = {"new": 1, "again": -1, INVALID: -0.5, DROPPED: -0.5}


@dataclass(frozen=True)
class GraphHunt:
    tester: CaseTester
    study: Study
    sampler: GraphSampler
    causes: Causes = field(default_factory=Causes)

    def run(self, budget: Budget, earlier: Sequence[Trial] = ()) -> None:
        """Hunt until the budget ends. The findings in `earlier` trials are tried first."""
        self._resume(earlier)
        waiting = [c for c in self._findings_of(earlier) if str(c.id) not in self.sampler.visited]
        while room := budget.room(len(self.study.trials), self._round_size()):
            cases, waiting = waiting[:room], waiting[room:]
            cases += self.sampler.propose(room - len(cases))
            if not cases:
                return
            failures = []
            for tested in self.tester.test(sorted(cases, key=lambda case: case.id.mode)):
                if tested.failure_kind and not _unusable(tested):
                    failures.append(tested)
                else:
                    self._store(tested)
            for failure, pattern, was_shrunk in self._traced(failures):
                self._store(failure, pattern)
                rest = pattern.rest_of(failure)
                if not was_shrunk and operators(rest) and is_valid(rest):
                    waiting += self._cases(str(failure.case.id), {"graph": text_of(rest)})
            waiting = [c for c in waiting if str(c.id) not in self.sampler.visited]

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

    def _traced(self, failures: list[TestedCase]) -> Iterator[tuple[TestedCase, Pattern, bool]]:
        """Give each failure its pattern. Those without one are shrunk, one on each worker."""
        failures = sorted(failures, key=lambda each: len(graph_of(each)))
        with ThreadPoolExecutor(self.tester.slots) as threads:
            while failures:
                unknown = []
                for failure in failures:
                    if pattern := self.causes.explaining(failure):
                        yield failure, pattern, False
                    else:
                        unknown.append(failure)
                now, failures = unknown[: self.tester.slots], unknown[self.tester.slots :]
                for failure, shrunk in zip(now, threads.map(self._shrunk, now), strict=True):
                    yield failure, self.causes.add(shrunk, failure), True

    def _shrunk(self, failure: TestedCase) -> TestedCase:
        """Elements are left for the end, when each cause has one smallest case."""
        op_set = self.set_of(failure)
        part = smallest_part(self.tester, op_set, failure)
        return self.causes.like(part) or simplest_case(self.tester, op_set, part)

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

    def _round_size(self) -> int:
        each = len(self.study.trials) // (2 * self.tester.slots)
        return self.tester.slots * min(max(each, _FIRST_ROUND), _LARGEST_ROUND)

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
