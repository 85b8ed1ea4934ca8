"""Propose the points of sets: at random, or where a cost model expects a large error."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from opgrid.base.trials import Trial
from opgrid.generators.declare.sets import CaseSpec
from opgrid.search.submodular import pick
from opgrid.suite.ids import CaseId, plain
from .cost_model import CostModel, Features, features_of
from .spaces import Space
from .trials import ENOUGH_EXAMPLES, is_unexpected, symptom_of

Point = tuple[int, int]  # a space's number, and an index in it

_RANDOM_SHARE = 0.25
_POPULATION, _GENERATIONS, _PARENTS = 250, 3, 24
_MOST_LEARNED = 3000  # trials; past that, the best and the latest
_DIVERSITY = 0.25
_FUTILE_DRAWS = 2000
_LEAST_SCORE, _FAILURE_SCORE = 1e-4, 10


class PointSampler:
    """Proposes random points, never the same twice. It is the baseline for `Guide`."""

    def __init__(self, spaces: Sequence[Space], seed: Sequence[int]) -> None:
        self._spaces, self._rng = spaces, np.random.default_rng(seed)
        self._proposed: dict[str, Point] = {}
        self.visited: set[str] = set()

    def learn(self, trial: Trial) -> None:
        """Points are drawn at random, whatever came of the earlier ones."""

    def propose(self, count: int) -> list[CaseSpec]:
        """Return `count` new cases, or fewer once the spaces are exhausted."""
        return self._take(self._random(count))

    def _take(self, points: dict[Point, CaseSpec]) -> list[CaseSpec]:
        self._proposed |= {str(case.id): point for point, case in points.items()}
        self.visited.update(str(case.id) for case in points.values())
        return list(points.values())

    def _random(self, count: int) -> dict[Point, CaseSpec]:
        def draws() -> Iterator[Point]:
            for number in self._rng.integers(
                len(self._spaces), size=count + _FUTILE_DRAWS
            ).tolist():
                yield number, self._spaces[number].sample(self._rng)

        return self._unvisited(draws(), count)

    def _unvisited(self, points: Iterator[Point], count: int) -> dict[Point, CaseSpec]:
        found: dict[str, tuple[Point, CaseSpec]] = {}
        while len(found) < count and (point := next(points, None)):
            case = self._spaces[point[0]][point[1]]
            if case and str(case.id) not in self.visited:
                found[str(case.id)] = point, case
        return dict(found.values())


@dataclass(frozen=True)
class _Lesson:
    features: Features
    reward: float
    point: Point | None  # None if an earlier run proposed it


@dataclass(frozen=True)
class _Candidate:
    case: CaseSpec
    features: Features
    hope: float  # the reward that the model predicts, plus its doubt


class Guide(PointSampler):
    """Proposes points where a model fitted to all trials predicts a high or uncertain reward."""

    def __init__(
        self, spaces: Sequence[Space], seed: Sequence[int], history: Sequence[Trial] = ()
    ) -> None:
        super().__init__(spaces, seed)
        self._model = CostModel()
        self._lessons: list[_Lesson] = []
        self._examples = Counter[str]()  # by symptom
        for trial in history:
            self.learn(trial)
        self._examples.clear()  # what another hunt found is still news in this one

    def learn(self, trial: Trial) -> None:
        """Neither a known bug nor a symptom with enough examples earns a reward."""
        score = min(trial.score or 0, _FAILURE_SCORE)
        if is_unexpected(trial):
            self._examples[symptom_of(trial)] += 1
            score = _FAILURE_SCORE if self._examples[symptom_of(trial)] <= ENOUGH_EXAMPLES else 0
        elif "known_bug" in trial.details:
            score = 0
        # Integer errors are 0 or 1 step, so the mean error counts too.
        typical = math.sqrt(score * min(trial.details.get("mean", score), score))
        features = features_of(CaseId.parse(trial.key), trial.point)
        reward = math.log10(typical + _LEAST_SCORE)
        self._lessons.append(_Lesson(features, reward, self._proposed.get(trial.key)))

    def propose(self, count: int) -> list[CaseSpec]:
        if len({each.reward for each in self._lessons}) < 2:  # nothing to go by
            return super().propose(count)
        chosen = self._take(self._random(round(count * _RANDOM_SHARE)))
        training = best = sorted(self._lessons, key=lambda each: -each.reward)
        if len(best) > _MOST_LEARNED:
            training = best[: _MOST_LEARNED // 3] + self._lessons[-2 * _MOST_LEARNED // 3 :]
        self._model.fit([each.features for each in training], [each.reward for each in training])
        pool = self._evolve([each.point for each in best if each.point][:_PARENTS])
        points = list(pool)
        hopes = np.array([pool[point].hope for point in points])
        ranks = hopes.argsort().argsort() / max(len(points), 1)
        covers = [_buckets(pool[point].features) for point in points]
        weights = defaultdict[Hashable, float](lambda: _DIVERSITY / max(map(len, covers)))
        picked = pick(covers, weights, ranks.tolist(), count - len(chosen))
        return chosen + self._take({points[i]: pool[points[i]].case for i in picked})

    def _evolve(self, parents: list[Point]) -> dict[Point, _Candidate]:
        """Evolve candidates: each generation mutates the points with the best predictions."""
        pool = self._rated(self._random(_POPULATION))
        for _ in range(_GENERATIONS):
            parents += sorted(pool, key=lambda point: -pool[point].hope)[:_PARENTS]
            if not parents:
                break
            drawn = (parents[i] for i in self._rng.integers(len(parents), size=2 * _POPULATION))
            children = ((n, self._spaces[n].near(index, self._rng)) for n, index in drawn)
            pool |= self._rated(self._unvisited(children, _POPULATION))
            parents = []
        one_for_each_case = {str(each.case.id): point for point, each in pool.items()}
        return {point: pool[point] for point in one_for_each_case.values()}

    def _rated(self, cases: dict[Point, CaseSpec]) -> dict[Point, _Candidate]:
        if not cases:
            return {}
        features = [
            features_of(c.id, {k: plain(v) for k, v in c.params.items()}) for c in cases.values()
        ]
        hopes = self._model.hopes(features).tolist()
        return dict(zip(cases, map(_Candidate, cases.values(), features, hopes), strict=True))


def _buckets(features: Features) -> Collection[Hashable]:
    return [(name, round(3 * value)) for name, value in features.items()]
