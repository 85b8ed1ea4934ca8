"""Propose the next points: a cost model, a search over its predictions, and a diverse pick."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from opgrid.generators.declare.sets import CaseSpec
from opgrid.search.submodular import pick
from opgrid.suite.ids import CaseId, plain
from .cost_model import CostModel, Features, features_of
from .spaces import Space

Point = tuple[int, int]  # a space's number, and an index in it

_RANDOM_SHARE = 0.25
_POPULATION, _GENERATIONS, _PARENTS = 250, 3, 24
_MOST_LEARNED = 3000  # trials; past that, the best and the latest
_DIVERSITY = 0.25
_FUTILE_DRAWS = 2000


class Sampler:
    """Proposes random points, never the same twice. It is the baseline for `Guide`."""

    def __init__(self, spaces: Sequence[Space], seed: Sequence[int]) -> None:
        self._spaces, self._rng = spaces, np.random.default_rng(seed)
        self.visited: set[str] = set()

    def learn(
        self, case_id: str, params: Mapping[str, Any], reward: float, at: Point | None
    ) -> None:
        pass

    def propose(self, count: int) -> dict[Point, CaseSpec]:
        """Return `count` new points, or fewer once the spaces are exhausted."""
        return self._take(self._random(count))

    def _take(self, points: dict[Point, CaseSpec]) -> dict[Point, CaseSpec]:
        self.visited.update(str(case.id) for case in points.values())
        return points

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


class Guide(Sampler):
    """Proposes points where a model fitted to all trials predicts a high or uncertain reward."""

    def __init__(self, spaces: Sequence[Space], seed: Sequence[int]) -> None:
        super().__init__(spaces, seed)
        self._model = CostModel()
        self._learned: list[tuple[float, Features, Point | None]] = []

    def learn(
        self, case_id: str, params: Mapping[str, Any], reward: float, at: Point | None
    ) -> None:
        self._learned.append((reward, features_of(CaseId.parse(case_id), params), at))

    def propose(self, count: int) -> dict[Point, CaseSpec]:
        if len({reward for reward, _, _ in self._learned}) < 2:  # nothing to go by
            return super().propose(count)
        chosen = self._take(self._random(round(count * _RANDOM_SHARE)))
        best = sorted(self._learned, key=lambda each: -each[0])
        training = best[: _MOST_LEARNED // 3] + self._learned[-2 * _MOST_LEARNED // 3 :]
        training = training if len(best) > _MOST_LEARNED else best
        rewards, features, _ = zip(*training, strict=True)
        self._model.fit(features, rewards)
        pool = self._evolve([at for _, _, at in best if at][:_PARENTS])
        points = list(pool)
        hopes = np.array([pool[point][0] for point in points])
        ranks = hopes.argsort().argsort() / max(len(points), 1)
        covers = [_buckets(pool[point][2]) for point in points]
        weights = defaultdict[Hashable, float](lambda: _DIVERSITY / max(map(len, covers)))
        picked = pick(covers, weights, ranks.tolist(), count - len(chosen))
        return chosen | self._take({points[i]: pool[points[i]][1] for i in picked})

    def _evolve(self, parents: list[Point]) -> dict[Point, tuple[float, CaseSpec, Features]]:
        """Evolve candidates: each generation mutates the points with the best predictions."""
        pool = self._rated(self._random(_POPULATION))
        for _ in range(_GENERATIONS):
            parents += sorted(pool, key=lambda point: -pool[point][0])[:_PARENTS]
            if not parents:
                break
            drawn = (parents[i] for i in self._rng.integers(len(parents), size=2 * _POPULATION))
            children = ((n, self._spaces[n].near(index, self._rng)) for n, index in drawn)
            pool |= self._rated(self._unvisited(children, _POPULATION))
            parents = []
        return {p: pool[p] for p in {str(each[1].id): p for p, each in pool.items()}.values()}

    def _rated(self, cases: dict[Point, CaseSpec]) -> dict[Point, tuple[float, CaseSpec, Features]]:
        if not cases:
            return {}
        features = [
            features_of(c.id, {k: plain(v) for k, v in c.params.items()}) for c in cases.values()
        ]
        hopes = self._model.hopes(features)
        return dict(
            zip(cases, zip(hopes.tolist(), cases.values(), features, strict=True), strict=True)
        )


def _buckets(features: Features) -> Collection[Hashable]:
    return [(name, round(3 * value)) for name, value in features.items()]
