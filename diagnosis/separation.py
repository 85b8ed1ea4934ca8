"""Tell one group of failures from the passing cases around it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from opgrid.suite.cases import CaseInfo
from .causes import Cause, Counts
from .conditions import Condition, Term, Universe
from .features import OUTPUT_SIZE, Fact, Feature, Traits, case_facts
from .observations import Observation

# If no one condition fits, failures split into this many groups, of a few cases or more.
_MOST_PARTS, _FEWEST_IN_A_PART, _SPLITS_TRIED = 3, 2, 12
_FEWEST_FOR_A_GUESS = 8  # that is added to a tested condition
_NAMES = {"shows"}  # this parameter only names a witness
_LUCKY_SHARE = 1 / 9  # of the failures
_TINY, _MOST_TINY_PASSES = 3, 4  # an output of so few elements may be right by chance

TraitsOf = Callable[[CaseInfo], Traits]


class Separation:
    """`scope` is all cases of some sets. With `traits`, evidence must hold just one operator."""

    def __init__(
        self,
        backend: str,
        operators: frozenset[str],
        failures: Sequence[Observation],
        scope: Sequence[Observation],
        traits: TraitsOf | None = None,
    ) -> None:
        self._backend, self._operators, self._scope = backend, operators, scope
        ids = {each.info.id for each in failures}
        self.failing = self._where(lambda each: each.info.id in ids)
        self._holding = self._where(
            lambda each: each.lone_builtin in operators if traits else each.builtins >= operators
        )
        self._evidence = self._holding & self._where(lambda each: each.is_evidence)
        self._failed = self._where(lambda each: each.failed)
        self._weak = self._where(lambda each: not (each.failed or each.is_evidence))
        self._sets = defaultdict[str, int](int)
        for position, each in enumerate(scope):
            self._sets[each.info.case_id.set] |= 1 << position
        # A case without a parameter is no evidence about it.
        params = set.intersection(*map(set, {tuple(each.info.params) for each in scope}))
        params -= _NAMES

        def facts(each: Observation) -> Iterator[Fact]:
            if each.builtins >= operators:
                yield from case_facts(each.info, params)
            if traits and each.lone_builtin in operators:
                yield from next(iter(traits(each.info).get(each.lone_builtin, ())), ())

        self._universe = Universe.of([facts(each) for each in scope])
        by_size = self._universe.features.get(OUTPUT_SIZE, {})
        self._tiny = sum(cases for size, cases in by_size.items() if size <= _TINY)

    def cause(self, failing: int, tested: Sequence[Term] = ()) -> Cause:
        condition = self._extended(tested, failing) if tested else self._condition(failing)
        inside = condition.cases & self._holding
        return Cause(
            self._backend,
            tuple(sorted(self._operators)),
            condition,
            (inside & self._evidence).bit_count(),
            self._members(failing),
            [each.info for each in self._members(self._evidence)],
            {
                name: self._counts(cases & inside, cases & ~inside)
                for name, cases in self._sets.items()
            },
        )

    def tested_parts(self) -> list[tuple[int, list[Term]]]:
        """For each failure that was experimented on: the failures that have all that it needs."""
        results = (each.result for each in self._members(self.failing) if each.result)
        findings = dict.fromkeys(each.needs_all_of for each in results if each.needs_all_of)
        left, parts = self.failing, []
        for finding in sorted(findings, key=len, reverse=True):  # the narrowest first
            terms = [Term(Feature(*each[:3]), *each[3:]) for each in finding]  # type: ignore[arg-type]
            if part := left & self._universe.meeting(terms):
                left &= ~part
                parts.append((part, terms))
        return parts

    def clean_parts(self, failing: int) -> list[int]:
        """Split the failures into a few parts that each have a clean condition, or return []."""
        left, parts = failing, list[int]()
        while left and len(parts) < _MOST_PARTS:
            tried = [left] * bool(parts) + list(islice(self._universe.splits(left), _SPLITS_TRIED))
            part = next(filter(self._is_clean, tried), 0)
            if not part:
                return []
            left, parts = left & ~part, [*parts, part]
        return [] if left else parts

    def of_the_operator(self, failing: int) -> Condition | None:
        """Return a condition that any model can meet, and under which most cases fail."""
        for kinds in (("trait",), ("trait", "values")):
            condition = self._universe.only(*kinds).narrowest(failing, self._evidence)
            if (condition.cases & self._evidence).bit_count() <= failing.bit_count():
                return condition
        return None

    def _extended(self, tested: Sequence[Term], failing: int) -> Condition:
        """An experiment shows what is needed. What else tells the passes apart is a guess."""
        inside = self._universe.meeting(tested)
        guess = self._universe.narrowest(failing, self._evidence & inside, 2, exclusions=False)
        if failing.bit_count() < _FEWEST_FOR_A_GUESS or guess.cases & inside & self._evidence:
            return Condition(tuple(tested), inside, len(tested))
        return Condition((*tested, *guess.terms), inside & guess.cases, len(tested))

    def _condition(self, failing: int) -> Condition:
        """A few passes may be luck, so no clause is added just to list them or their size."""
        exact = best = self._universe.narrowest(failing, self._evidence)
        few = _LUCKY_SHARE * failing.bit_count()
        for ignored, most in ((0, few), (self._tiny, min(few, _MOST_TINY_PASSES))):
            if exact.terms and most >= 1:
                rough = self._universe.narrowest(
                    failing, self._evidence & ~ignored, exclusions=False
                )
                if 0 < (rough.cases & ~exact.cases & self._evidence).bit_count() <= most:
                    best = rough
        return best

    def _is_clean(self, part: int) -> bool:
        if part.bit_count() < _FEWEST_IN_A_PART:
            return False
        return not self._universe.narrowest(part, self._evidence, 3).cases & self._evidence

    def _counts(self, inside: int, outside: int) -> Counts:
        groups = inside, inside & self._failed, inside & self._weak, outside, outside & self._failed
        return Counts(*(cases.bit_count() for cases in groups))

    def _where(self, test: Callable[[Observation], bool]) -> int:
        return _bits(map(test, reversed(self._scope)))

    def _members(self, cases: int) -> list[Observation]:
        return [self._scope[position] for position in self._universe.members(cases)]


def _bits(highest_first: Iterable[bool]) -> int:
    return int("".join("01"[bit] for bit in highest_first), 2)
