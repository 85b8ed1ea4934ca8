"""Group the failures of a hunt by cause, so that few of them need shrinking."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from opgrid.base.trials import Trial
from opgrid.flatmodel.signature import PLUMBING
from opgrid.generators.declare.sets import OWN_DEFAULTS
from opgrid.generators.graphs.description import operators, parse, text_of
from opgrid.generators.graphs.plan import is_valid
from opgrid.generators.graphs.sets import is_graph_set
from opgrid.search.graphs.traits import Trait, traits_of
from opgrid.search.shrinking.graphs import cut_out
from opgrid.search.tester import TestedCase
from opgrid.suite.blame import Blame
from opgrid.suite.cases import tested_builtins
from opgrid.suite.ids import spell
from opgrid.suite.modes import Mode
from opgrid.suite.outcomes import Outcome, RunOutcome

_ERRORS = (Outcome.CONVERTER_ERROR, Outcome.REFERENCE_ERROR, RunOutcome.ERROR)


def is_graph(tested: TestedCase) -> bool:
    return is_graph_set(tested.op_set)


def operators_of(tested: TestedCase) -> list[str]:
    """Return the operators of a graph, or the builtins that a set's case tests."""
    if is_graph(tested):
        return operators(parse(tested.case.params["graph"]))
    return sorted(tested_builtins(tested.packed.info.operators))


def size_of(tested: TestedCase) -> tuple[int, int]:
    return len(operators_of(tested)), len(str(tested.case.id))


@dataclass(frozen=True)
class Pattern:
    """What a failure kept when it was shrunk. Another with all that is taken for the same bug."""

    shrunk: TestedCase
    origin: TestedCase

    @cached_property
    def traits(self) -> set[Trait]:
        return _traits(self.shrunk) & _traits(self.origin)

    def explains(self, failure: TestedCase) -> bool:
        kinds = self.shrunk.failure_kind, self.origin.failure_kind
        return failure.failure_kind in kinds and self.is_in(failure)

    def is_in(self, failure: TestedCase) -> bool:
        modes = self.shrunk.case.id.mode, self.origin.case.id.mode
        return (
            self.origin.case.id.set == failure.case.id.set
            and (Mode.FLOAT in modes or _kernels(failure.case.id.mode) in map(_kernels, modes))
            and bool(self.traits)
            and self.traits <= _traits(failure)
        )

    def rest_of(self, failure: TestedCase) -> str | None:
        """Return a failing graph without this pattern's operators, which may hide another bug."""
        if not (is_graph(failure) and self.traits):
            return None
        names, graph = {name for name, _ in self.traits}, parse(failure.case.params["graph"])
        rest = cut_out(graph, [number for number, node in enumerate(graph) if node.name in names])
        return text_of(rest) if operators(rest) and is_valid(rest) else None


@dataclass
class FoundCause:
    patterns: list[Pattern] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)  # those that failed by it

    @property
    def smallest(self) -> TestedCase:
        return min((each.shrunk for each in self.patterns), key=size_of)


@dataclass(frozen=True)
class _Signature:
    """Shrunk cases share a cause if they share a rule, an error's text, or their operators."""

    failure: object
    options: frozenset[str] = frozenset()  # of a set's case, those that the failure needs


@dataclass
class Causes:
    _by_signature: dict[_Signature, FoundCause] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self._by_signature)

    def explaining(self, failure: TestedCase) -> Pattern | None:
        patterns = (each for cause in self._by_signature.values() for each in cause.patterns)
        return next((each for each in patterns if each.explains(failure)), None)

    def like(self, failure: TestedCase) -> TestedCase | None:
        """Return the smallest case of a cause that has the same operators, and fails alike."""
        own = _signature(failure)
        # A copy, because shrinking threads call this while causes are added.
        for signature, cause in self._by_signature.copy().items():
            alike = signature.failure == own.failure
            if alike and operators_of(cause.smallest) == operators_of(failure):
                return cause.smallest
        return None

    def add(self, shrunk: TestedCase, origin: TestedCase) -> Pattern:
        pattern, signature = Pattern(shrunk, origin), _signature(shrunk)
        if signature in self._by_signature:
            self._by_signature[signature].patterns.append(pattern)
        else:
            self._by_signature[signature] = FoundCause([pattern])
        return pattern

    def of(self, pattern: Pattern) -> FoundCause:
        return self._by_signature[_signature(pattern.shrunk)]

    def merged(self) -> list[FoundCause]:
        """Join a cause to a smaller one that it holds: one bug has many symptoms downstream."""
        causes: list[FoundCause] = []
        for cause in sorted(self._by_signature.values(), key=lambda each: size_of(each.smallest)):
            if root := next((each for each in causes if _follows_from(cause, each)), None):
                root.trials += cause.trials
            else:
                causes.append(FoundCause(list(cause.patterns), list(cause.trials)))
        return causes


def _follows_from(cause: FoundCause, root: FoundCause) -> bool:
    own, other = cause.smallest.verdict, root.smallest.verdict
    assert own and other
    if not is_graph(cause.smallest):  # nothing is downstream, so another symptom is another bug
        return any(pattern.explains(cause.smallest) for pattern in root.patterns)
    return (own.blame, own.known_bug) == (other.blame, other.known_bug) and any(
        pattern.is_in(cause.smallest) for pattern in root.patterns
    )


def _traits(tested: TestedCase) -> set[Trait]:
    if is_graph(tested):
        return _graph_traits(tested.case.params["graph"])
    return {(tested.case.id.set, fact) for fact in ("", *operators_of(tested), *_options(tested))}


@lru_cache(1024)
def _graph_traits(graph: str) -> set[Trait]:
    return set().union(*traits_of(parse(graph)))


def _options(tested: TestedCase) -> frozenset[str]:
    """Name the parameters that are off their defaults. Shrinking resets those that it can."""
    params = tested.case.params
    return frozenset(
        name
        for name, default in tested.op_set.defaults.items()
        if name not in OWN_DEFAULTS and spell(params.get(name, default)) != spell(default)
    )


def _kernels(mode: Mode) -> tuple[str, str]:
    return mode.weights, mode.activations


def _signature(shrunk: TestedCase) -> _Signature:
    verdict, info = shrunk.verdict, shrunk.packed.info
    assert verdict
    if verdict.known_bug or verdict.outcome in _ERRORS:
        return _Signature(verdict.known_bug or shrunk.failure_kind)
    # A kernel's bug is in the builtins that ran, whichever operators were lowered to them.
    builtins = {kernel.name for kernel in info.operators} - set(PLUMBING)
    if info.blame is Blame.CONVERTER or not builtins:
        builtins = set(operators_of(shrunk))
    failure = shrunk.failure_kind, info.case_id.mode.activations, frozenset(builtins)
    return _Signature(failure, _options(shrunk))
