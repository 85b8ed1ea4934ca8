"""Turn many failures into a few causes.

Failures are grouped by symptom and blame, and then by operator. A builtin that fails alone in a
model is the first suspect in the larger models that hold it.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from opgrid.flatmodel.signature import PLUMBING
from .causes import Cause, most_pressing
from .conditions import Condition
from .features import case_facts
from .observations import WRONG_DTYPE, Observation
from .separation import Separation, TraitsOf

# An error or a wrong dtype that so many builtins share is the runtime's, and not theirs.
_MANY_BUILTINS = 10

Failures = Sequence[Observation]


def find_causes(
    backend: str,
    observations: Sequence[Observation],
    traits: TraitsOf = lambda _: {},
    only: Container[str] | None = None,
) -> list[Cause]:
    """With `only`, explain just the failures with these ids. The others still count as failures."""
    by_set, groups, homes = defaultdict(list), defaultdict(list), defaultdict(set)
    for each in observations:
        by_set[each.info.case_id.set].append(each)
        homes[each.lone_builtin].add(each.info.case_id.set)
        if each.failed and (only is None or each.info.id in only):
            groups[each.kind].append(each)
    run = _Run(backend, by_set, homes, traits)
    causes = (cause for failures in groups.values() for cause in run.causes(failures))
    return most_pressing(replace(cause, neighbours=by_set) for cause in causes)


@dataclass(frozen=True)
class _Run:
    backend: str
    by_set: dict[str, list[Observation]]
    homes: dict[str, set[str]]  # for each builtin, the sets in which it stands alone
    traits: TraitsOf

    def causes(self, failures: Failures) -> Iterator[Cause]:
        """Explain failures that have one symptom."""
        alone = {each.lone_builtin for each in failures} - {""}
        is_error = failures[0].outcome.endswith("error")
        first = failures[0]
        is_general = (is_error or first.symptom == WRONG_DTYPE) and len(alone) >= _MANY_BUILTINS
        if first.known_bug or first.copied_bug or first.is_refusal or is_general:
            search = self._among_neighbours(failures)
            yield search.cause(search.failing)
            return
        # QUANTIZE and DEQUANTIZE first: they are also in the models where another stands alone.
        for builtin in sorted(alone, key=lambda name: (name not in PLUMBING, name)):
            if own := [each for each in failures if each.lone_builtin == builtin]:
                failures = [each for each in failures if each.lone_builtin != builtin]
                for cause, of_operator in self._of_builtin(builtin, own):
                    larger = self._holding_such(cause, of_operator, failures) if of_operator else []
                    taken = {each.info.id for each in larger}
                    failures = [each for each in failures if each.info.id not in taken]
                    yield replace(cause, in_larger_models=larger)
        for group in self._by_operators(failures, is_error):
            search = self._among_neighbours(group)
            yield from (cause for _, cause in _split(search))

    def _of_builtin(
        self, builtin: str, failures: Failures
    ) -> Iterator[tuple[Cause, Condition | None]]:
        """One set's own parameters say it best. Across sets, only the operator's traits can."""
        scope = self._cases(sets := _sets(failures))
        if len(sets) > 1 or not any(e.is_evidence and e.lone_builtin == builtin for e in scope):
            scope = self._cases(self.homes[builtin])
        search = Separation(self.backend, frozenset([builtin]), failures, scope, self.traits)
        return ((cause, search.of_the_operator(part)) for part, cause in _split(search))

    def _holding_such(self, cause: Cause, condition: Condition, failures: Failures) -> Failures:
        """Return the failures that hold such an operator, in sets where most such cases fail."""
        (name,) = cause.operators
        kernels = {k for each in cause.direct for k in each.info.operators if k.name == name}
        types = {kernel.dtype for kernel in kernels}

        def holds(each: Observation) -> bool:
            return any(k.name == name and k.dtype in types for k in each.info.operators) and any(
                all(
                    term.holds_for(dict([*facts, *case_facts(each.info, ())]))
                    for term in condition.terms
                )
                for facts in self.traits(each.info).get(name, ())
            )

        suspects = list(filter(holds, failures))
        counts = Counter(each.info.case_id.set for each in suspects)
        passes = Counter(
            each.info.case_id.set
            for each in self._cases(counts)
            if each.is_evidence and holds(each)
        )
        return [e for e in suspects if passes[e.info.case_id.set] <= counts[e.info.case_id.set]]

    def _by_operators(self, failures: Failures, is_error: bool) -> Iterable[Failures]:
        """Group each set's failures by the builtins that they share, and join like groups."""
        groups = defaultdict[object, list[Observation]](list)
        for name in sorted(_sets(failures)):
            left = [each for each in failures if each.info.case_id.set == name]
            passes = Counter(b for e in self.by_set[name] if e.is_evidence for b in e.builtins)
            while fails := Counter(builtin for each in left for builtin in each.builtins):
                scores = {b: count**2 / (count + passes[b]) for b, count in sorted(fails.items())}
                likeliest = max(scores, key=scores.__getitem__)
                own = [each for each in left if likeliest in each.builtins]
                left = [each for each in left if likeliest not in each.builtins]
                groups[_shared(own)] += own
            # These have no model. Only a message shows that they belong with another set's.
            groups[None if is_error else name] += left
        return filter(None, groups.values())

    def _among_neighbours(self, failures: Failures) -> Separation:
        return Separation(self.backend, _shared(failures), failures, self._cases(_sets(failures)))

    def _cases(self, sets: Iterable[str]) -> list[Observation]:
        return [each for name in sorted(sets) for each in self.by_set[name]]


def _split(search: Separation) -> list[tuple[int, Cause]]:
    tested = [(part, search.cause(part, terms)) for part, terms in search.tested_parts()]
    if not (rest := search.failing - sum(part for part, _ in tested)):
        return tested
    whole = search.cause(rest)
    parts = [] if whole.is_nearly_clean else search.clean_parts(rest)
    return tested + ([(part, search.cause(part)) for part in parts] or [(rest, whole)])


def _sets(failures: Failures) -> set[str]:
    return {each.info.case_id.set for each in failures}


def _shared(failures: Failures) -> frozenset[str]:
    return frozenset.intersection(*(each.builtins for each in failures))
