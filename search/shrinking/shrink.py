"""Shrink a failing case: first its graph or its parameters, then the elements of its inputs."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from opgrid.generators.declare.expand import case_at
from opgrid.generators.declare.sets import CaseSpec, OpSet
from opgrid.generators.graphs.description import Graph, operators, parse, text_of
from opgrid.generators.graphs.plan import is_valid
from opgrid.generators.graphs.sets import is_graph_set
from opgrid.search.tester import CaseTester, TestedCase
from opgrid.suite.ids import ALL_VALUES, CaseId
from opgrid.suite.modes import MODE_NAMES
from .choices import Choose, Enough, minimal, up_to
from .graphs import connected_parts, simpler_graph
from .points import conditions, meets, simpler_point

_MOST_TRIED = 600
_MOST_GRAPHS = 70  # a graph has few sizes, and a hunt has many graphs to shrink
_ASKS_PER_CASE = 5
_LARGEST_PART = 3
_FLOAT32_BITS = 24

Edit = Callable[[CaseSpec, Choose], CaseSpec | None]


def shrink(tester: CaseTester, op_set: OpSet, start: TestedCase) -> TestedCase:
    if op_set.script:
        return start
    part = smallest_part(tester, op_set, start) if is_graph_set(op_set) else start
    return with_fewest_elements(tester, op_set, simplest_case(tester, op_set, part))


def smallest_part(
    tester: CaseTester, op_set: OpSet, start: TestedCase, in_any_way: bool = False
) -> TestedCase:
    """Most failures need few of a graph's operators, and a batch of parts converts quickly.

    With `in_any_way` a part may fail differently: a wrong shape makes the next operator refuse it.
    """
    shrinker, graph = _Shrinker(tester, op_set, start), parse(start.case.params["graph"])
    for size in range(1, min(_LARGEST_PART + 1, len(operators(graph)))):
        cases = list(filter(None, map(shrinker.with_graph, connected_parts(graph, size))))
        shrinker.test(cases)
        found = [shrinker.tried[case.id] for case in cases if shrinker.fails(case)]
        if in_any_way:
            found += [each for case in cases if (each := shrinker.tried[case.id]).failure_kind]
        if found:  # a part with a known bug must not stand in for one with a new bug
            return min(found, key=lambda each: bool(each.verdict and each.verdict.known_bug))
    return start


def simplest_case(tester: CaseTester, op_set: OpSet, start: TestedCase) -> TestedCase:
    shrinker = _Shrinker(tester, op_set, start)
    return shrinker.repeat(shrinker.simpler_case)


def with_fewest_elements(tester: CaseTester, op_set: OpSet, start: TestedCase) -> TestedCase:
    """A failure that needs no value at all keeps its shorter id."""
    shrinker = _Shrinker(tester, op_set, start)
    if not start.packed.info.shipped or shrinker.fails(shrinker.at({"kept_to": 0})):
        return start
    return shrinker.repeat(shrinker.fewer_elements)


@dataclass
class _Shrinker:
    tester: CaseTester
    op_set: OpSet
    best: TestedCase
    tried: dict[CaseId, TestedCase] = field(default_factory=dict)
    _asked: int = 0

    def __post_init__(self) -> None:
        self.tried[self.best.case.id] = self.best
        self._conditions = conditions(self.op_set, self.best.case)

    def repeat(self, edit: Edit) -> TestedCase:
        """An edit only goes down from the present case, so a smaller case has other edits."""
        visited = set()
        while (case := self.best.case).id not in visited:
            visited.add(case.id)
            smaller = minimal(partial(edit, case), self._fails_within_budget)
            if smaller and smaller.id in self.tried and self.fails(smaller):
                self.best = self.tried[smaller.id]
        return self.best

    def fails(self, case: CaseSpec | None) -> bool:
        self.test([case] if case else [])
        tested = case and self.tried.get(case.id)
        return bool(tested and self._kind(tested) == self._kind(self.best))

    def at(self, changes: Mapping[str, Any], mode: str = "", values: str = "") -> CaseSpec | None:
        old = self.best.case
        point = {**old.params, **changes}
        case = case_at(self.op_set, mode or old.id.mode, values or old.id.values, point)
        return case if case and all(meets(self.op_set, case, w) for w in self._conditions) else None

    def simpler_case(self, case: CaseSpec, choose: Choose) -> CaseSpec | None:
        op_set = self.op_set
        modes = {case.id.mode, *(m for grid in op_set.grids for m in grid.modes or op_set.modes)}
        mode = choose(up_to((each for each in MODE_NAMES if each in modes), case.id.mode))
        kinds = (each for each in ALL_VALUES if each in (case.id.values, *op_set.values))
        values = choose(up_to(kinds, case.id.values))
        if is_graph_set(op_set):
            return self.with_graph(simpler_graph(parse(case.params["graph"]), choose), mode, values)
        return self.at(simpler_point(op_set, case, choose), mode, values)

    def fewer_elements(self, case: CaseSpec, choose: Choose) -> CaseSpec | None:
        invocations = self.best.packed.unpacked().invocations
        size = max((x.size for each in invocations for x in each.inputs.values()), default=0)
        start, end, bits = (case.own(f"kept_{each}") for each in ("from", "to", "bits"))
        ends = [*range(start + 1, min(end, size)), end]
        return self.at(
            {
                "kept_to": choose(ends),
                "kept_from": choose(range(max(min(end, size) - 1, start), start - 1, -1)),
                "kept_bits": choose([*range(1, min(bits, _FLOAT32_BITS)), bits]),
            }
        )

    def with_graph(self, graph: Graph, mode: str = "", values: str = "") -> CaseSpec | None:
        return self.at({"graph": text_of(graph)}, mode, values) if is_valid(graph) else None

    def test(self, cases: Iterable[CaseSpec]) -> None:
        new = {case.id: case for case in cases if case.id not in self.tried}
        if new:
            self.tried.update(zip(new, self.tester.test(list(new.values())), strict=True))

    def _fails_within_budget(self, case: CaseSpec | None) -> bool:
        """Many choices give a case that is invalid or was tried, and they take time too."""
        self._asked += 1
        most = _MOST_GRAPHS if is_graph_set(self.op_set) else _MOST_TRIED
        if len(self.tried) > most or self._asked > _ASKS_PER_CASE * most:
            raise Enough
        return self.fails(case)

    def _kind(self, tested: TestedCase) -> object:
        """Rules describe small graphs, so a large one may meet its rule only when it is shrunk."""
        verdict = tested.verdict
        known_bug = verdict and not is_graph_set(self.op_set) and verdict.known_bug
        return tested.failure_kind, known_bug
