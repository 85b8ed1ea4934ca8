"""Propose graphs: random ones, or those with the most that no trial has had."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle, islice

import numpy as np

from opgrid.generators.declare.expand import GridFilter, case_at
from opgrid.generators.declare.sets import CaseSpec, OpSet
from opgrid.generators.graphs.description import parse, text_of
from opgrid.search.hunt.cost_model import CostModel, Features
from opgrid.search.shrinking.choices import keep_caches_out_of_sight
from opgrid.search.submodular import pick
from opgrid.suite.ids import CaseId
from opgrid.suite.modes import Mode
from .strategy import examples, graphs
from .traits import traits_of

# Any other mode has one share. It differs from one of these only in a few tensors' types.
_MODE_SHARES = {Mode.FLOAT: 6, Mode.INT8_IO: 2, Mode.INT16X8: 3, Mode.INT8: 2}
_EDGES_SHARE = 0.25
_FUTILE_DRAWS = 2000
_POOL = 2  # candidates for each graph that is tried
_FIRST_FIT, _REFIT_GROWTH, _MOST_LEARNED = 200, 1.4, 2500


class GraphSampler:
    """Proposes random graphs, never the same twice. It is the baseline for `GraphGuide`."""

    def __init__(self, sets: Sequence[OpSet], selection: GridFilter, seed: Sequence[int]) -> None:
        keep_caches_out_of_sight()
        self.visited: set[str] = set()
        self._selection, self._rng = selection, np.random.default_rng(seed)
        streams = [
            self._cases(op_set, mode)
            for op_set in sets
            for mode in map(Mode, op_set.modes)
            if mode in (selection.modes or [mode])
            for _ in range(_MODE_SHARES.get(mode, 1))
        ]
        self._drawn = map(next, cycle(streams))

    def learn(self, case_id: str, graph: str, reward: float) -> None:
        self.visited.add(case_id)

    def propose(self, count: int) -> list[CaseSpec]:
        """Return `count` new cases, or fewer if the selection keeps hardly any."""
        drawn = filter(None, islice(self._drawn, count + _FUTILE_DRAWS))
        kept = (c for c in drawn if str(c.id) not in self.visited)
        return list({case.id: case for case in islice(kept, count)}.values())

    def _cases(self, op_set: OpSet, mode: Mode) -> Iterator[CaseSpec | None]:
        for graph in examples(graphs(mode, not op_set.needs_tensorflow), self._rng):
            values = "edges" if self._rng.random() < _EDGES_SHARE else "random"
            case = case_at(op_set, mode, values, {"graph": text_of(graph)})
            yield case if case and self._selection.keeps(op_set, case) else None


class GraphGuide(GraphSampler):
    """Picks graphs with rare traits, and those for which the cost model expects a reward."""

    def __init__(self, sets: Sequence[OpSet], selection: GridFilter, seed: Sequence[int]) -> None:
        super().__init__(sets, selection, seed)
        self._model, self._fitted_at = CostModel(), 0
        self._learned: list[tuple[Features, float]] = []
        self._seen = Counter[str]()

    def learn(self, case_id: str, graph: str, reward: float) -> None:
        super().learn(case_id, graph, reward)
        traits = _traits(CaseId.parse(case_id), graph)
        self._seen.update(traits)
        self._learned.append((_features(traits), reward))

    def propose(self, count: int) -> list[CaseSpec]:
        pool = super().propose(_POOL * count)
        covers = [_traits(case.id, case.params["graph"]) for case in pool]
        # Per operator, or the longest graphs would always win.
        rarity = [sum(1 / (1 + self._seen[t]) ** 2 for t in own) / len(own) for own in covers]
        merits = _ranks(rarity) + _ranks(self._hopes(covers))
        unseen: Mapping[object, float] = {
            t: (not self._seen[t]) / 16 for own in covers for t in own
        }
        return [pool[i] for i in sorted(pick(covers, unseen, merits.tolist(), count))]

    def _hopes(self, covers: Sequence[set[str]]) -> Sequence[float]:
        if len(self._learned) >= max(_FIRST_FIT, self._fitted_at * _REFIT_GROWTH):
            telling = [each for each in self._learned if each[1]][-_MOST_LEARNED // 2 :]
            others = [each for each in self._learned if not each[1]][-_MOST_LEARNED // 2 :]
            self._model.fit(*zip(*telling, *others, strict=True))
            self._fitted_at = len(self._learned)
        if not (self._fitted_at and covers):
            return [0] * len(covers)
        return self._model.hopes([_features(own) for own in covers]).tolist()


def _traits(case_id: CaseId, graph: str) -> set[str]:
    """Each trait counts anew for each source and type of kernel."""
    kernels = f"{case_id.set} {case_id.mode.activations}"
    return {f"{kernels} {name} {fact}" for own in traits_of(parse(graph)) for name, fact in own}


def _features(traits: set[str]) -> Features:
    """Pairs of operators are too many for the model to learn, so it gets operators and splats."""
    return {t: 1.0 for t in traits if t.endswith((" ", " zero", " dynamic"))}


def _ranks(scores: Sequence[float]) -> np.ndarray:
    return np.searchsorted(np.sort(scores), scores) / max(len(scores), 1)
