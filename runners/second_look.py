"""Run failures again, because a runtime may go bad after one case, or give other garbage."""

import time
from collections import deque
from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace

from opgrid.base.workers.executor import Executor, Mapper
from opgrid.suite.results import Result
from opgrid.suite.selection import SelectedCases
from opgrid.suite.severity import severity
from opgrid.suite.zips.reader import RawCase
from .baseline import Lines
from .run import BackendUnderTest

_MOST_EARLIER_CASES = 4096  # among which the one that spoils a back end is looked for
_SEARCH_SECONDS = 60  # for that search, on one back end
_BATCH_CASES = 32


@dataclass
class SecondLook:
    """Repeats one back end's failures, each time in fresh processes."""

    target: BackendUnderTest
    cases: SelectedCases
    executor: Executor
    deadly: Container[str] = ()  # the cases that crash or hang by themselves
    _culprits: list[RawCase] = field(default_factory=list)  # found so far
    _seconds: float = 0

    def alone(self, failures: Sequence[Result]) -> list[Result]:
        """Return the failures with their outcome alone, and any earlier case that they need."""
        raws = fetched(self.cases, {failure.id for failure in failures})
        job = replace(self.target.job(), fresh=True)
        with self.executor.start(job) as workers:
            again = list(workers.map([raws[failure.id]] for failure in failures))
            found = [f.but(alone=a.outcome) for f, a in zip(failures, again, strict=True)]
            return [
                each
                if each.fails_alone
                else each.but(needs=self._needed(workers, each, raws[each.id]))
                for each in found
            ]

    def for_baseline(self, lines: Lines) -> Lines:
        """Complete a run's lines with their seeds, and mark the failures that vary."""
        varying, seeds = self._varying(lines), self.cases.seeds
        return {
            case_id: replace(
                line,
                varies=line.varies or case_id in varying,
                seed=seeds.get(case_id.partition("/")[0]),
            )
            for case_id, line in lines.items()
        }

    def _varying(self, lines: Lines) -> set[str]:
        """Return the failures that are not the same after other cases, or on other memory."""
        failures = {case_id for case_id, line in lines.items() if line.outcome.failed}
        raws, found = list(fetched(self.cases, failures).values()), set()
        for fill, order in ((0x5A, raws), (0xA5, raws[::-1]), (0, raws[::2] + raws[1::2])):
            judge = replace(self.target.judge, fresh_memory=fill)
            steady = [raw for raw in order if raw.info.id not in found]
            batches = (steady[i : i + _BATCH_CASES] for i in range(0, len(steady), _BATCH_CASES))
            with self.executor.start(judge.job(self.target.options.timeout)) as workers:
                for result in workers.map(batches):
                    line = lines[result.id]
                    if (result.outcome, severity(result) or None) != (line.outcome, line.severity):
                        found.add(result.id)
        return found

    def _needed(self, workers: Mapper, failure: Result, raw: RawCase) -> str:
        """Find the earlier case after which a failure comes back: the likeliest, or by halving."""
        started = time.monotonic()

        def recurs_after(earlier: Sequence[RawCase]) -> bool:
            if self._seconds + time.monotonic() - started > _SEARCH_SECONDS:
                return False
            *_, last = workers.map([[*earlier, raw]])
            return last.outcome is failure.outcome

        def culprit() -> RawCase | None:
            if known := next((each for each in self._culprits if recurs_after([each])), None):
                return known
            suspects = self._before(failure.id)
            previous = [each for each in suspects if each.info.id == failure.after]
            suspects = next(filter(recurs_after, filter(None, (previous, suspects))), [])
            while len(suspects) > 1:
                halves = suspects[len(suspects) // 2 :], suspects[: len(suspects) // 2]
                suspects = next(filter(recurs_after, halves), [])
            self._culprits += suspects
            return suspects[0] if suspects else None

        found = culprit() if self._seconds < _SEARCH_SECONDS else None
        self._seconds += time.monotonic() - started
        return found.info.id if found else ""

    def _before(self, case_id: str) -> list[RawCase]:
        ids: deque[str] = deque(maxlen=_MOST_EARLIER_CASES)
        for entry in self.cases:
            if entry.info.id == case_id:
                break
            if entry.info.id not in self.deadly:
                ids.append(entry.info.id)
        return list(fetched(self.cases, set(ids)).values())


def fetched(cases: SelectedCases, ids: set[str]) -> dict[str, RawCase]:
    """Read some of the cases, in the run's order."""
    entries = cases if ids else ()
    return {e.info.id: e.suite.fetch(e.info) for e in entries if e.info.id in ids}
