"""Propose random graphs to a hunt."""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice

import numpy as np

from opgrid.base.trials import Trial
from opgrid.generators.declare.expand import GridFilter, case_at
from opgrid.generators.declare.sets import CaseSpec, OpSet
from opgrid.generators.graphs.description import text_of
from opgrid.search.shrinking.choices import keep_caches_out_of_sight
from opgrid.suite.modes import Mode
from .strategy import examples, graphs

# Any other mode has one share. It differs from one of these only in a few tensors' types.
_MODE_SHARES = {Mode.FLOAT: 6, Mode.INT8_IO: 2, Mode.INT16X8: 3, Mode.INT8: 2}
_EDGES_SHARE = 0.25
_FUTILE_DRAWS = 2000


class GraphSampler:
    """Proposes random graphs, never the same twice."""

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

    def learn(self, trial: Trial) -> None:
        """Graphs are drawn at random, whatever came of the earlier ones."""

    def propose(self, count: int) -> list[CaseSpec]:
        """Return `count` new cases, or fewer if the selection keeps hardly any."""
        drawn = filter(None, islice(self._drawn, count + _FUTILE_DRAWS))
        kept = (c for c in drawn if str(c.id) not in self.visited)
        cases = {str(case.id): case for case in islice(kept, count)}
        self.visited.update(cases)
        # Neighbours of one set and mode convert together.
        return sorted(cases.values(), key=lambda case: (case.id.set, case.id.mode))

    def _cases(self, op_set: OpSet, mode: Mode) -> Iterator[CaseSpec | None]:
        for graph in examples(graphs(mode, not op_set.origin.converts), self._rng):
            values = "edges" if self._rng.random() < _EDGES_SHARE else "random"
            case = case_at(op_set, mode, values, {"graph": text_of(graph)})
            yield case if case and self._selection.keeps(op_set, case) else None
