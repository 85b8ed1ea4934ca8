"""Make cases and run them on a back end, a round at a time."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from opgrid.base.workers.executor import Executor, Mapper
from opgrid.diagnosis.observations import Observation, backend_observations, generator_observations
from opgrid.generators.declare.sets import CaseSpec, OpSet
from opgrid.generators.driver.excuses import with_known_bug
from opgrid.generators.driver.generate import Generation, with_skips
from opgrid.runners.run import BackendUnderTest
from opgrid.suite.matching import RuleMatcher
from opgrid.suite.outcomes import Outcome, RunOutcome
from opgrid.suite.results import Result
from opgrid.suite.zips.packing import Packed
from opgrid.suite.zips.reader import RawCase

_LARGEST_BATCH = 24  # a search meets many errors and crashes, and each costs its batch
_CRASH_SCORE = 1e9
_WORST_ERROR = 1e6  # an infinite error scores this


@dataclass(frozen=True)
class TestedCase:
    op_set: OpSet
    case: CaseSpec
    packed: Packed
    result: Result | None  # None if the case did not ship, or there is no back end

    @cached_property
    def verdict(self) -> Observation | None:
        """The generator's failure if there is one, else the back end's answer if it gave one."""
        info = self.packed.info
        if info.outcome.invalid:
            return None
        made = generator_observations([info])
        ran = backend_observations([info], {info.id: self.result}) if self.result else []
        for each in (*made, *ran):
            if each.failed and not each.known_bug:
                return each
        return next(
            (each for each in (*ran, *made) if each.failed),
            ran[0] if ran else None,
        )

    @property
    def failure_kind(self) -> tuple[str, str, str] | None:
        """What cases that fail alike have in common: the outcome, the symptom and the blame."""
        verdict = self.verdict
        return (
            (verdict.outcome, verdict.symptom, verdict.blame)
            if verdict and verdict.failed
            else None
        )

    @property
    def score(self) -> float | None:
        """Error divided by bound, or None if nothing judged the case."""
        verdict, result = self.verdict, self.result
        if verdict is None:
            return None
        if verdict.outcome not in (RunOutcome.PASS, RunOutcome.MISMATCH, Outcome.DISPUTED):
            died = verdict.outcome in (RunOutcome.CRASH, RunOutcome.TIMEOUT)
            return _CRASH_SCORE if died else _WORST_ERROR
        score = min(result.figures.get("score", 0), _WORST_ERROR) if result else 0
        return max(score, 1.01) if verdict.failed else score  # it may fail by its mean square


@dataclass(frozen=True)
class CaseTester:
    generation: Generation
    target: BackendUnderTest | None
    suite: Path  # what the command that repeats a failure names
    slots: int
    _makers: Mapper
    _judges: Mapper | None

    def test(self, cases: Sequence[CaseSpec]) -> list[TestedCase]:
        matcher = RuleMatcher(self.generation.generator_rules)
        made = self._makers.map(self._batches(list(with_skips(cases, matcher.rules))))
        packed = [replace(m.packed, info=with_known_bug(m, matcher)) for m in made]
        results: dict[str, Result] = {}
        if self.target and self._judges:
            raw = [_raw(each) for each in packed if each.info.shipped]
            for each, result in zip(raw, self._judges.map(self._batches(raw)), strict=True):
                results[result.id] = self.target.finish(self.suite, each, result)
        return [
            TestedCase(self.sets[case.id.set], case, each, results.get(each.info.id))
            for case, each in zip(cases, packed, strict=True)
        ]

    @property
    def sets(self) -> dict[str, OpSet]:
        return {op_set.name: op_set for op_set in self.generation.sets}

    def _batches(self, items: Sequence[object]) -> list[Sequence[object]]:
        size = min(-(-len(items) // self.slots), _LARGEST_BATCH) or 1
        return [items[start : start + size] for start in range(0, len(items), size)]


@contextmanager
def open_tester(
    generation: Generation, target: BackendUnderTest | None, executor: Executor, suite: Path
) -> Iterator[CaseTester]:
    with ExitStack() as stack:
        makers = stack.enter_context(executor.start(generation.job()))
        judge = target.job() if target else None
        judges = stack.enter_context(executor.start(judge)) if judge else None
        yield CaseTester(generation, target, suite, executor.slots, makers, judges)


def _raw(packed: Packed) -> RawCase:
    info, files = replace(packed.info, measure=True), packed.files
    return RawCase(info, files[info.model], files[info.tensors], "the search")
