"""Group the failures of a graph hunt by cause, so that few of them need shrinking."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from opgrid.flatmodel.signature import PLUMBING
from opgrid.generators.graphs.description import Graph, operators, parse
from opgrid.search.shrinking.graphs import cut_out
from opgrid.search.tester import TestedCase
from opgrid.suite.blame import Blame
from opgrid.suite.modes import Mode
from opgrid.suite.outcomes import Outcome, RunOutcome
from .traits import Trait, traits_of

_ERRORS = (Outcome.CONVERTER_ERROR, Outcome.REFERENCE_ERROR, RunOutcome.ERROR)


def graph_of(tested: TestedCase) -> Graph:
    return parse(tested.case.params["graph"])


@dataclass(frozen=True)
class Pattern:
    """What a failure kept when it was shrunk. Another with all that is taken for the same bug."""

    shrunk: TestedCase
    origin: TestedCase

    @cached_property
    def traits(self) -> set[Trait]:
        return _all_traits(self.shrunk) & _all_traits(self.origin)

    def explains(self, failure: TestedCase) -> bool:
        kinds = self.shrunk.failure_kind, self.origin.failure_kind
        return failure.failure_kind in kinds and self.is_in(failure)

    def is_in(self, failure: TestedCase) -> bool:
        modes = self.shrunk.case.id.mode, self.origin.case.id.mode
        return (
            self.origin.case.id.set == failure.case.id.set
            and (Mode.FLOAT in modes or _kernels(failure.case.id.mode) in map(_kernels, modes))
            and bool(self.traits)
            and self.traits <= _all_traits(failure)
        )

    def rest_of(self, failure: TestedCase) -> Graph:
        """Return the graph without this pattern's operators, which may hide another bug."""
        names = {name for name, _ in self.traits}
        graph = graph_of(failure)
        return cut_out(graph, [number for number, node in enumerate(graph) if node.name in names])


@dataclass
class GraphCause:
    patterns: list[Pattern] = field(default_factory=list)
    failures: int = 0

    @property
    def smallest(self) -> TestedCase:
        return min((each.shrunk for each in self.patterns), key=_size)


@dataclass
class Causes:
    by_signature: dict[object, GraphCause] = field(default_factory=dict)

    def explaining(self, failure: TestedCase) -> Pattern | None:
        patterns = (each for cause in self.by_signature.values() for each in cause.patterns)
        return next((each for each in patterns if each.explains(failure)), None)

    def like(self, part: TestedCase) -> TestedCase | None:
        """Return the smallest case of the cause that this part would join if it were shrunk."""
        cause = self.by_signature.get(_signature(part))
        fits = cause and operators(graph_of(cause.smallest)) == operators(graph_of(part))
        return cause.smallest if cause and fits else None

    def add(self, shrunk: TestedCase, origin: TestedCase) -> Pattern:
        cause = self.by_signature.setdefault(_signature(shrunk), GraphCause())
        cause.patterns.append(Pattern(shrunk, origin))
        return cause.patterns[-1]

    def merged(self) -> list[GraphCause]:
        """Join a cause to a smaller one that it holds: one bug has many symptoms downstream."""
        causes: list[GraphCause] = []
        for cause in sorted(self.by_signature.values(), key=lambda each: _size(each.smallest)):
            root = next((each for each in causes if _follows_from(cause, each)), None)
            if root:
                root.failures += cause.failures
            else:
                causes.append(GraphCause(list(cause.patterns), cause.failures))
        return causes

    def of(self, pattern: Pattern) -> GraphCause:
        return self.by_signature[_signature(pattern.shrunk)]


def _size(tested: TestedCase) -> tuple[int, int]:
    return len(operators(graph_of(tested))), len(str(tested.case.id))


def _follows_from(cause: GraphCause, root: GraphCause) -> bool:
    own, other = cause.smallest.verdict, root.smallest.verdict
    assert own and other
    return (own.blame, own.known_bug) == (other.blame, other.known_bug) and any(
        pattern.is_in(cause.smallest) for pattern in root.patterns
    )


def _all_traits(tested: TestedCase) -> set[Trait]:
    return _traits_in(tested.case.params["graph"])


@lru_cache(1024)
def _traits_in(graph: str) -> set[Trait]:
    return set().union(*traits_of(parse(graph)))


def _kernels(mode: Mode) -> tuple[str, str]:
    return mode.weights, mode.activations


def _signature(shrunk: TestedCase) -> object:
    """Shrunk cases share a cause if they share a rule, an error's text, or their operators."""
    verdict, record = shrunk.verdict, shrunk.packed.record
    assert verdict
    if verdict.known_bug or verdict.outcome in _ERRORS:
        return verdict.known_bug or shrunk.failure_kind
    # A kernel's bug is in the builtins that ran, whichever operators were lowered to them.
    builtins = {kernel.name for kernel in record.operators} - set(PLUMBING)
    if record.blame is Blame.CONVERTER or not builtins:
        builtins = set(operators(graph_of(shrunk)))
    return shrunk.failure_kind, record.case_id.mode.activations, frozenset(builtins)
