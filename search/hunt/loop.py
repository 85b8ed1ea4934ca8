"""The loop of a hunt: propose cases, test them, trace each failure to its cause, store trials."""

import math
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from opgrid.base.trials import Budget, Study, Trial
from opgrid.generators.declare.expand import case_at
from opgrid.generators.declare.sets import CaseSpec
from opgrid.search.shrinking.shrink import simplest_case, smallest_part
from opgrid.search.tester import CaseTester, TestedCase
from opgrid.suite.ids import CaseId, typed
from .causes import Causes, Pattern, is_graph, size_of
from .trials import StoredCase, add_trial, example_of, needs_cause, worth_retrying


class Sampler(Protocol):
    """Where a hunt's cases come from: the points of some sets, or random graphs."""

    visited: set[str]  # the ids that it must not propose

    def propose(self, count: int) -> list[CaseSpec]:
        """Return `count` new cases and mark them as visited, or fewer if there are no more."""

    def learn(self, trial: Trial) -> None: ...


@dataclass(frozen=True)
class Pace:
    # A round is the cases that are proposed together. It grows with the trials so far.
    first_round: int
    largest_round: int
    batch: int  # the cases that are tested together
    most_shrunk: float  # causes; later ones keep the case in which they first showed
    overlaps: bool  # whether several batches and shrinks run at once, each on one worker


# The guide learns from each round before it proposes the next. At first each trial teaches much.
OF_POINTS = Pace(first_round=8, largest_round=32, batch=32, most_shrunk=12, overlaps=False)
# A batch of graphs converts as one, so an error or a crash costs all of it.
OF_GRAPHS = Pace(first_round=48, largest_round=240, batch=24, most_shrunk=math.inf, overlaps=True)


@dataclass
class Hunt:
    tester: CaseTester
    study: Study
    sampler: Sampler
    pace: Pace
    causes: Causes = field(default_factory=Causes)
    vanished: list[str] = field(default_factory=list)  # stored failures that pass on resuming
    _waiting: list[CaseSpec] = field(default_factory=list)  # to be tested
    _unexplained: list[TestedCase] = field(default_factory=list)  # to be shrunk
    _started: int = 0  # trials, with those that are not stored yet

    def run(self, budget: Budget, history: Sequence[Trial] = ()) -> None:
        """Hunt until the budget ends. What failed in `history` is tried first.

        Threads only wait for the workers. All that changes the hunt happens in this one.
        """
        self._resume()
        self._queue(worth_retrying(history))
        lanes = self.tester.slots if self.pace.overlaps else 1
        most_running = 2 * lanes if self.pace.overlaps else 1
        tester = replace(self.tester, slots=self.tester.slots // lanes)
        testing: set[Future[Any]] = set()
        shrinking: dict[Future[Any], TestedCase] = {}
        with ThreadPoolExecutor(lanes) as threads:
            while True:
                running = [*testing, *shrinking]
                # Few shrinks at once, since one's result often explains the next failure.
                if self._unexplained and len(shrinking) < lanes:
                    self._unexplained.sort(key=size_of)
                    failure = self._unexplained.pop(0)
                    shrinking[threads.submit(self._shrink, tester, failure)] = failure
                elif len(running) < most_running and (batch := self._next_batch(budget)):
                    testing.add(threads.submit(tester.test, batch))
                elif running:
                    since = time.monotonic()
                    done = wait(running, return_when=FIRST_COMPLETED).done.pop()
                    if done in testing:
                        testing.remove(done)
                        self._take_batch(done.result())
                    else:
                        if not self.pace.overlaps:  # the search stood still meanwhile
                            budget.extend(time.monotonic() - since)
                        self._take_shrunk(done.result(), origin=shrinking.pop(done))
                else:
                    return

    def _next_batch(self, budget: Budget) -> list[CaseSpec]:
        room = budget.room(self._started, self.pace.batch)
        if room and not self._waiting:
            size = min(max(self._started // 4, self.pace.first_round), self.pace.largest_round)
            self._waiting = self.sampler.propose(budget.room(self._started, size))
        batch, self._waiting = self._waiting[:room], self._waiting[room:]
        self._started += len(batch)
        return batch

    def _take_batch(self, batch: Sequence[TestedCase]) -> None:
        for tested in batch:
            if needs_cause(tested):
                self._trace(tested)
            else:
                self.sampler.learn(add_trial(self.study, tested))

    def _take_shrunk(self, shrunk: TestedCase, origin: TestedCase) -> None:
        self._store_failure(origin, self.causes.add(shrunk, origin))
        others, self._unexplained = self._unexplained, []
        for failure in others:
            self._trace(failure)

    def _trace(self, failure: TestedCase) -> None:
        """Store the failure if its cause can be told now. Otherwise it waits to be shrunk."""
        if pattern := self._without_shrinking(failure):
            self._store_failure(failure, pattern)
        else:
            self._unexplained.append(failure)

    def _without_shrinking(self, failure: TestedCase) -> Pattern | None:
        pattern = self.causes.explaining(failure)
        if pattern is None and len(self.causes) >= self.pace.most_shrunk:
            return self.causes.add(self.causes.like(failure) or failure, failure)
        return pattern

    def _shrink(self, tester: CaseTester, failure: TestedCase) -> TestedCase:
        """Elements are left for the end, when each cause has one smallest case."""
        op_set = failure.op_set
        if not is_graph(failure):
            return simplest_case(tester, op_set, failure)
        part = smallest_part(tester, op_set, failure, in_any_way=op_set.origin.converts)
        return self.causes.like(part) or simplest_case(tester, op_set, part)

    def _store_failure(self, failure: TestedCase, pattern: Pattern) -> None:
        trials = self.causes.of(pattern).trials
        trials.append(add_trial(self.study, failure, pattern.shrunk, first=not trials))
        self.sampler.learn(trials[-1])
        if rest := pattern.rest_of(failure):
            self._queue([StoredCase(str(failure.case.id), {"graph": rest})])

    def _resume(self) -> None:
        """Find the causes of the stored trials again, by testing the case that shows each."""
        trials = self.study.trials
        self._started = len(trials)
        for trial in trials:
            self.sampler.visited.add(trial.key)
            self.sampler.learn(trial)
        failed = [(trial, example) for trial in trials if (example := example_of(trial))]
        cases = {example.id: case for _, example in failed if (case := self._case_of(example))}
        tested = dict(zip(cases, self.tester.test(list(cases.values())), strict=True))
        patterns: dict[str, Pattern] = {}
        for trial, example in failed:
            again = tested.get(example.id)
            if not (again and again.failure_kind):
                if again and "known_bug" not in trial.details:
                    self.vanished.append(trial.key)
                continue
            if example.id not in patterns:
                patterns[example.id] = self._pattern_of(again, "shrunk" in trial.details)
            self.causes.of(patterns[example.id]).trials.append(trial)

    def _pattern_of(self, example: TestedCase, is_shrunk: bool) -> Pattern:
        """Before format 3, the trials of a set did not hold their shrunk cases."""
        if is_shrunk:
            return self.causes.add(example, example)
        pattern = self._without_shrinking(example)
        return pattern or self.causes.add(self._shrink(self.tester, example), example)

    def _queue(self, stored: Iterable[StoredCase]) -> None:
        for case in filter(None, map(self._case_of, stored)):
            if str(case.id) not in self.sampler.visited:
                self.sampler.visited.add(str(case.id))
                self._waiting.append(case)

    def _case_of(self, stored: StoredCase) -> CaseSpec | None:
        """Return the case at that point in that id's set and mode, if this hunt has the set."""
        case_id = CaseId.parse(stored.id)
        op_set = self.tester.sets.get(case_id.set)
        point = {name: typed(value) for name, value in stored.point.items()}
        return case_at(op_set, case_id.mode, case_id.values, point) if op_set else None
