"""The loop of a hunt: propose points, test them, store the trials, and learn from them."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from opgrid.base.trials import Budget, Study, Trial
from opgrid.diagnosis.causes import Cause
from opgrid.diagnosis.grouping import find_causes
from opgrid.diagnosis.observations import Observation
from opgrid.generators.declare.expand import case_at
from opgrid.generators.declare.sets import CaseSpec
from opgrid.search.tester import CaseTester, TestedCase
from opgrid.suite.blame import stored_blame
from opgrid.suite.cases import Kernel, Record, tested_builtins
from opgrid.suite.ids import CaseId, typed
from opgrid.suite.outcomes import Outcome, RunOutcome
from .guide import Point, Sampler

# Rounds grow with the trials so far: at first, each new trial teaches the cost model much.
_FIRST_ROUND, _LARGEST_ROUND = 8, 32
# After so many examples of one symptom, more of them earn nothing, and the search moves on.
_ENOUGH_EXAMPLES = 6
_FLOOR = 1e-4


@dataclass(frozen=True)
class Hunt:
    tester: CaseTester
    study: Study
    sampler: Sampler

    def run(
        self,
        budget: Budget,
        earlier: Sequence[Trial] = (),
        enough: Callable[[Trial], bool] = lambda trial: False,
    ) -> None:
        """Hunt until the budget ends. The findings in `earlier` trials are tried first."""
        self.sampler.visited.update(trial.key for trial in self.study.trials)
        for trials in (earlier, self.study.trials):
            seen = Counter[str]()
            for trial in trials:
                at = trial.details.get("at") if trials is not earlier else None
                self._learn(trial, seen, at and (at[0], int(at[1])))
        retries = [c for c in self._findings_of(earlier) if str(c.id) not in self.sampler.visited]
        self.sampler.visited.update(str(case.id) for case in retries)
        while room := budget.room(len(self.study.trials), self._round_size()):
            points: list[tuple[Point | None, CaseSpec]] = [(None, case) for case in retries[:room]]
            del retries[:room]
            points += self.sampler.propose(room - len(points)).items()
            if not points:
                return
            tested = self.tester.test([case for _, case in points])
            trials = [self._record(at, each) for (at, _), each in zip(points, tested, strict=True)]
            for (at, _), trial in zip(points, trials, strict=True):
                self._learn(trial, seen, at)
            if any(map(enough, trials)):
                return

    def causes(self) -> list[Cause]:
        """Group the failures that no rule explains into causes."""
        judged = [t for t in self.study.trials if is_finding(t) or t.outcome == RunOutcome.PASS]
        backend = self.tester.target.name if self.tester.target else ""
        return find_causes(backend, list(map(_as_observation, judged)))

    def case_of(self, case_id: str, params: dict[str, object]) -> CaseSpec | None:
        parsed = CaseId.parse(case_id)
        op_set = next((s for s in self.tester.generation.sets if s.name == parsed.set), None)
        given = {name: typed(value) for name, value in params.items()}
        return case_at(op_set, parsed.mode, parsed.values, given) if op_set else None

    def _round_size(self) -> int:
        return min(max(len(self.study.trials) // 4, _FIRST_ROUND), _LARGEST_ROUND)

    def _findings_of(self, trials: Sequence[Trial]) -> Iterator[CaseSpec]:
        seen = Counter[str]()
        for trial in filter(is_finding, trials):
            seen[_symptom_key(trial)] += 1
            if seen[_symptom_key(trial)] <= _ENOUGH_EXAMPLES and (
                case := self.case_of(trial.key, trial.point)
            ):
                yield case

    def _record(self, at: Point | None, tested: TestedCase) -> Trial:
        record, result, verdict = tested.packed.record, tested.result, tested.verdict
        outcome = verdict.outcome if verdict else (result or record).outcome
        details: dict[str, object] = {
            "at": at and [at[0], str(at[1])],
            "mean": result and result.figures.get("mean"),
        }
        details |= {"weak": record.weak, "builtins": sorted(tested_builtins(record.operators))}
        if verdict and verdict.failed:
            details |= {name: getattr(verdict, name) for name in ("message", "known_bug", "blame")}
        details = {name: value for name, value in details.items() if value}
        return self.study.add(record.id, record.params, outcome, tested.score, **details)

    def _learn(self, trial: Trial, seen: Counter[str], at: Point | None) -> None:
        """Reward the sampler. Integer errors are 0 or 1 step, so the mean error counts too."""
        score = min(trial.score or 0, 10)
        if is_finding(trial):
            seen[_symptom_key(trial)] += 1
            score = 10 * (seen[_symptom_key(trial)] <= _ENOUGH_EXAMPLES)
        elif "known_bug" in trial.details:
            score = 0
        typical = math.sqrt(score * min(trial.details.get("mean", score), score))
        self.sampler.learn(trial.key, trial.point, math.log10(typical + _FLOOR), at)


def is_finding(trial: Trial) -> bool:
    return "blame" in trial.details and "known_bug" not in trial.details


def _as_observation(trial: Trial) -> Observation:
    kernels = tuple(Kernel(name, 0, "") for name in trial.details.get("builtins", ()))
    weak, found = "weak" in trial.details, is_finding(trial)
    record = Record(trial.key, Outcome.OK, trial.point, operators=kernels, weak=weak)
    message, blame = trial.details.get("message", ""), stored_blame(trial.details.get("blame", ""))
    return Observation(record, trial.outcome, found, message, unexpected=found, blame=blame)


def _symptom_key(trial: Trial) -> str:
    case_id = CaseId.parse(trial.key)
    return f"{case_id.set} {case_id.mode} {trial.outcome} {_as_observation(trial).symptom}"
