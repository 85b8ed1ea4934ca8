"""Hypothesis strategies for valid graphs, which lean toward what rewriters match."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from opgrid.generators.graphs.description import (
    CONSTANT,
    INPUT,
    SHOWN,
    UNUSED,
    Constant,
    Graph,
    Leaf,
    Node,
    Operation,
    operators,
    outputs,
    sources,
)
from opgrid.generators.graphs.entry import Entry
from opgrid.generators.graphs.plan import step_of
from opgrid.generators.graphs.table import ENTRIES, NOT_IN_16X8
from opgrid.generators.graphs.values import BOOL, CONSTANTS, FORMS, INTEGER, Unfit, Value
from opgrid.suite.modes import Mode

T = TypeVar("T")


def _weighted(weights: Mapping[T, int]) -> st.SearchStrategy[T]:
    return st.sampled_from([each for each, weight in weights.items() for _ in range(weight)])


_LENGTHS = _weighted({2: 3, 3: 5, 4: 5, 5: 4, 6: 3, 7: 2, 8: 2, 9: 1, 10: 1, 11: 1, 12: 1})
_RANKS = _weighted({0: 1, 1: 3, 2: 8, 3: 6, 4: 12, 5: 2})
_SIZES = _weighted({1: 4, 2: 4, 3: 3, 4: 3, 5: 1, 9: 1})
_DEPTHS = _weighted({1: 3, 2: 3, 3: 3, 4: 3, 5: 1, 8: 1, 17: 2})
_INPUTS = _weighted({"real": 22, "positive": 8, "wide": 2})
_KINDS = _weighted(dict.fromkeys(CONSTANTS, 1) | {"random": 4, "positive": 2, "one": 2, "zero": 3})
_FORMS = _weighted(dict.fromkeys(FORMS, 1) | {"scalar": 4, "last": 4, "full": 2, "raised": 2})
_OTHER_OPERAND = _weighted({"constant": 8, "same": 1, "earlier": 3, "input": 3, "folded": 1})
_CHANCE = st.integers(0, 15)
_FAMILIES = {
    "arithmetic": 12,
    "activation": 7,
    "view": 8,
    "function": 6,
    "movement": 7,
    "layer": 6,
    "reduction": 4,
    "image_layer": 6,
    "image": 4,
    "binary": 3,
    "normalization": 3,
    "join": 3,
    "comparison": 2,
    "cast": 3,
    "logic": 3,
    "select": 3,
    "product": 3,
}
_FAMILY = _weighted(_FAMILIES)
_MEMBERS = {
    family: st.sampled_from([each for each in ENTRIES.values() if each.family == family])
    for family in _FAMILIES
}
_ATTEMPTS = 8  # for each operator


@dataclass
class _Growing:
    draw: Callable[[st.SearchStrategy[Any]], Any]
    barred: Collection[str]
    nodes: list[Node] = field(default_factory=list)
    values: list[Value] = field(default_factory=list)

    def pick(self, choices: Sequence[T]) -> T:
        return choices[self.draw(st.integers(0, len(choices) - 1))]

    def happens(self, sixteenths: int) -> bool:
        return self.draw(_CHANCE) < sixteenths

    def add(self, node: Node) -> int:
        self.values.append(step_of(node, self.values).result)
        self.nodes.append(node)
        return len(self.nodes) - 1

    def try_operator(self, entry: Entry, **fixed: str) -> None:
        """Append the operator and any leaves that it needs, or else nothing."""
        count = len(self.nodes)
        if entry.name in self.barred:
            return
        try:
            options = [fixed.get(name) or self.pick(words) for name, words in entry.options.items()]
            self.add(Operation(entry.name, self._operands(entry), tuple(options)))
        except Unfit:
            del self.nodes[count:], self.values[count:]

    def _operands(self, entry: Entry) -> tuple[int | Constant, ...]:
        first = self._recent(entry.types)
        data: list[int | Constant] = [first]
        if entry.arity > 1:
            data.insert(0 if self.happens(4) else 1, self._beside(first))
        if not entry.selects:
            return tuple(data)
        has_condition = any(each.dtype == BOOL for each in self.values)
        if has_condition:
            return self._recent([BOOL]), *data
        return self.add(Leaf(INPUT, self.values[first].shape, "bool")), *data

    def _recent(self, types: Sequence[str]) -> int:
        fitting = [number for number, each in enumerate(self.values) if each.dtype in types]
        if not fitting:
            raise Unfit
        return fitting[-1] if self.happens(13) else self.pick(fitting)

    def _beside(self, first: int) -> int | Constant:
        x, how = self.values[first], self.draw(_OTHER_OPERAND)
        if how == "constant":
            return Constant(self.draw(_KINDS), self.draw(_FORMS))
        if how in ("same", "earlier"):
            alike = [number for number, each in enumerate(self.values) if each.dtype == x.dtype]
            return first if how == "same" else self.pick(alike)
        shape = x.shape if self.happens(10) else FORMS[self.draw(_FORMS)](x.shape)
        if how == "input":
            kinds = {BOOL: ["bool"], INTEGER: ["integer", "count"]}.get(
                x.dtype, ["real", "positive"]
            )
            return self.add(Leaf(INPUT, shape, self.pick(kinds)))
        self.add(Leaf(CONSTANT, shape, self.draw(_KINDS)))
        self.try_operator(self.draw(_MEMBERS[self.draw(_FAMILY)]))  # for the constant folder
        return len(self.nodes) - 1

    def next_entry(self) -> Entry:
        """Often repeat an operator, as in two transposes that cancel."""
        earlier = operators(tuple(self.nodes))
        if earlier and self.happens(2):
            return ENTRIES[self.pick(earlier[-2:])]
        return self.draw(_MEMBERS[self.draw(_FAMILY)])


@st.composite
def graphs(draw: st.DrawFn, mode: Mode, direct: bool = False) -> Graph:
    """Draw a graph of 2 to 12 operators. Only a direct model can have tensors that nothing uses."""
    barred = NOT_IN_16X8 if mode is Mode.INT16X8 and not direct else ()
    g, length = _Growing(draw, barred), draw(_LENGTHS)
    # These modes change nothing in a graph without weights.
    needs_weights = mode.weights != mode.activations and not mode.is_integer
    rank = max(draw(_RANKS), 2 * needs_weights)
    shape: list[Any] = [draw(_SIZES) for _ in range(rank - 1)] + [draw(_DEPTHS)][:rank]
    if mode is Mode.DYNAMIC:
        shape = [*(min(size, 3) for size in shape[:-1]), g.pick([8, 17, 32])]
    if rank and g.happens(3):
        shape[0 if g.happens(12) else g.pick(range(rank))] = None
    try:
        g.add(Leaf(INPUT, tuple(shape), draw(_INPUTS)))
    except Unfit:
        g.add(Leaf(INPUT, tuple(shape[-2:]), "real"))
    weights_at = g.pick(range(min(length, 3))) if needs_weights else length
    for _ in range(_ATTEMPTS * length):
        count = len(operators(tuple(g.nodes)))
        if count >= length:
            break
        if count >= weights_at:
            many = "many" if mode is Mode.DYNAMIC else ""
            g.try_operator(
                ENTRIES[g.pick(["dense", "tensordot", "conv"])], units=many, filters=many
            )
            weights_at = length if len(operators(tuple(g.nodes))) > count else weights_at
        else:
            g.try_operator(g.next_entry())
    return _marked(g, direct)


def _marked(g: _Growing, direct: bool) -> Graph:
    nodes = g.nodes
    inner = sorted({n for node in nodes for n in sources(node) if isinstance(nodes[n], Operation)})
    if inner and g.happens(4):  # an output in the middle forbids a fusion
        number = g.pick(inner)
        nodes[number] = replace(nodes[number], mark=SHOWN)
    for number in outputs(tuple(nodes)):
        if isinstance(nodes[number], Leaf):  # marked, or an edit would drop it as unread
            nodes[number] = replace(nodes[number], mark=SHOWN)
    ends = [number for number in outputs(tuple(nodes))[:-1] if not nodes[number].mark]
    if direct and ends and g.happens(6):
        nodes[ends[0]] = replace(nodes[ends[0]], mark=UNUSED)
    return tuple(nodes)


def examples(strategy: st.SearchStrategy[Graph], rng: np.random.Generator) -> Iterator[Graph]:
    """Yield endless graphs. Random bytes drive the strategy, so a seed gives the same ones."""
    drawn: list[Graph] = []

    @settings(database=None, deadline=None)
    @given(strategy)
    def keep(graph: Graph) -> None:
        drawn.append(graph)

    while True:
        keep.hypothesis.fuzz_one_input(rng.bytes(4096))  # type: ignore[attr-defined]
        with suppress(IndexError):
            if 2 <= len(operators(graph := drawn.pop())) <= 12:
                yield graph
