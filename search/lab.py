"""Make cases and run them on a back end, a round at a time."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from ..generators.expand import CaseSpec
from ..generators.generate import Generation, marked, with_known_bug
from ..report.trials import Trial, backend_trials, generator_trials
from ..runners.executor import Executor, Mapper
from ..runners.run import Lane
from ..suite.cases import NO_VALID_CASE
from ..suite.known_bugs import Ledger
from ..suite.packing import Packed
from ..suite.reader import RawCase
from ..suite.results import Result


@dataclass(frozen=True)
class Examined:
    case: CaseSpec
    packed: Packed
    result: Result | None  # None if the case did not ship, or there is no back end

    @property
    def verdict(self) -> Trial | None:
        """The generator's failure if there is one, else the back end's answer if it gave one."""
        record = self.packed.record
        if record.outcome in NO_VALID_CASE:
            return None
        made = generator_trials([record], [{record.id: self.result}] if self.result else [])
        ran = backend_trials([record], {record.id: self.result}) if self.result else []
        for trial in (*made, *ran):
            if trial.failed and not trial.known_bug:
                return trial
        return next((trial for trial in (*ran, *made) if trial.failed), ran[0] if ran else None)


@dataclass(frozen=True)
class Lab:
    generation: Generation
    lane: Lane | None
    suite: Path  # what the command that repeats a failure names
    _slots: int
    _makers: Mapper
    _judges: Mapper | None

    def examine(self, cases: Sequence[CaseSpec]) -> list[Examined]:
        ledger = Ledger(self.generation.generator_rules)
        made = self._makers.map(self._dealt(list(marked(cases, ledger.rules))))
        packed = [replace(m.packed, record=with_known_bug(m, ledger)) for m in made]
        results: dict[str, Result] = {}
        if self.lane and self._judges:
            raw = [_raw(each) for each in packed if each.record.shipped]
            for each, result in zip(raw, self._judges.map(self._dealt(raw)), strict=True):
                results[result.id] = self.lane.finish(self.suite, each.record, result)
        return [
            Examined(c, p, results.get(p.record.id)) for c, p in zip(cases, packed, strict=True)
        ]

    def _dealt(self, items: Sequence[object]) -> list[Sequence[object]]:
        size = -(-len(items) // self._slots) or 1
        return [items[start : start + size] for start in range(0, len(items), size)]


@contextmanager
def open_lab(
    generation: Generation, lane: Lane | None, executor: Executor, suite: Path
) -> Iterator[Lab]:
    with ExitStack() as stack:
        makers = stack.enter_context(executor.start(generation.job()))
        judging = lane.judging.job(generation.timeout) if lane else None
        judges = stack.enter_context(executor.start(judging)) if judging else None
        yield Lab(generation, lane, suite, executor.slots, makers, judges)


def _raw(packed: Packed) -> RawCase:
    record, files = replace(packed.record, measure=True), packed.files
    return RawCase(record, files[record.model], files[record.tensors], "the search")
