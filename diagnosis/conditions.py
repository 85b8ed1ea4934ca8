"""Find the shortest condition on a case's parameters that tells failing from passing cases.

A group of cases is an integer with one bit for each, so that a condition is a few ANDs.
"""

import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, Literal

from .features import Fact, Feature

MAX_TERMS = 4
_MAX_CANDIDATES, _FEW_VALUES = 40, 6
# What a term about each aspect of a parameter says. The order is that of preference.
_ASPECTS = {
    "value": "{name} {test}",
    "any": "{name} {test}",  # of a window's few numbers
    "rank": "rank of {name} {test}",
    "dynamic": "{name} is dynamic",
    "empty": "{name} is empty",
    "last": "last of {name} {test}",
    "first": "first of {name} {test}",
    "largest": "largest of {name} {test}",
    "smallest": "smallest of {name} {test}",
    "uneven": "{name} is uneven",
    "ragged": "last of {name} is no multiple of 8",
    "size": "size of {name} {test}",
    "tail": "size of {name} is no multiple of 8",
}
_RELATIONS = {"=": operator.eq, "!=": operator.ne, ">": operator.gt, "<": operator.lt}


@dataclass(frozen=True)
class Term:
    feature: Feature
    relation: Literal["=", "!=", ">", "<"]
    value: Any

    def __str__(self) -> str:
        kind, name, aspect = self.feature.kind, self.feature.name, self.feature.aspect
        if kind == "family":
            return name if self.value else f"not {name}"
        if kind == "operator":
            return f"holds {name}"
        if "{test}" not in _ASPECTS[aspect] and not self.value:
            return f"not ({_ASPECTS[aspect].format(name=name)})"
        named = f"largest of {name}" if aspect == "any" and self.relation != ">" else name
        return _ASPECTS[aspect].format(name=named, test=f"{self.relation} {self.spelled}")

    @property
    def stored(self) -> tuple[Any, ...]:
        """As a result holds it."""
        return *self.feature, self.relation, self.value

    @property
    def spelled(self) -> str:
        if isinstance(self.value, bool):
            return str(self.value).lower()
        return f"{self.value:g}" if isinstance(self.value, float) else str(self.value)

    def holds_for(self, facts: Mapping[Feature, Any]) -> bool:
        value = facts.get(self.feature)
        comparable = self.relation in ("=", "!=") or type(value) in (int, float)
        return value is not None and comparable and _RELATIONS[self.relation](value, self.value)

    @cached_property
    def oddness(self) -> float:
        """How complex the term is. Of two that fit, the simpler is the likelier cause."""
        aspect = list(_ASPECTS).index(self.feature.aspect)
        negative = self.relation == "!=" or self.value is False
        # One exact shape explains less than a trait that it shares with other shapes.
        exact = self.feature.aspect == "value" and str(self.value)[:1].isdigit()
        shaped = min(str(self.value).count("x"), 2) ** 2 * 1.75 if exact else 0
        aspect += self.feature.aspect == "any" and self.relation != ">"
        # A set's own parameters are the words that its author knows.
        remote = {"trait": 5, "operator": 7}.get(self.feature.kind, 0)
        remote += self.feature.kind == "trait" and self.feature.name.startswith(("input", "output"))
        remote += self.feature.name.endswith("_family")
        return aspect + 6 * negative + shaped + remote


@dataclass(frozen=True)
class Condition:
    terms: tuple[Term, ...]
    cases: int  # those that meet it
    tested: int = 0  # so many of the first terms come from experiments, and the others are guesses

    def __str__(self) -> str:
        *others, last = [str(term) for term in self.terms] or ["every case"]
        return f"{', '.join(others)} and {last}" if others else last


@dataclass(frozen=True)
class Universe:
    """The cases among which a condition is sought."""

    size: int
    features: dict[Feature, dict[Any, int]]  # for each value of each, the cases that have it

    @classmethod
    def of(cls, cases: Sequence[Iterable[Fact]]) -> "Universe":
        bits: dict[Fact, bytearray] = defaultdict(lambda: bytearray(len(cases) // 8 + 1))
        for position, facts in enumerate(cases):
            for fact in facts:
                bits[fact][position >> 3] |= 1 << (position & 7)
        found: dict[Feature, dict[Any, int]] = defaultdict(dict)
        for (feature, value), array in bits.items():
            found[feature][value] = int.from_bytes(array, "little")
        return cls(len(cases), dict(sorted(found.items())))

    def members(self, cases: int) -> list[int]:
        return [i for i, bit in enumerate(reversed(f"{cases:b}")) if bit == "1"]

    def narrowest(
        self, failing: int, passing: int, most_terms: int = MAX_TERMS, exclusions: bool = True
    ) -> Condition:
        """Find the shortest condition that all failing and the fewest passing cases meet.

        Each term has evidence: a passing case that meets all the others, and not this one.
        Without `exclusions`, no term is a `!=`.
        """
        by_effect: dict[int, tuple[Term, int]] = {}
        for term, cases in sorted(self._common_terms(failing, passing), key=lambda t: t[0].oddness):
            if passing & ~cases and (exclusions or term.relation != "!="):
                by_effect.setdefault(passing & cases, (term, cases))
        ranked = sorted(by_effect.items(), key=lambda entry: entry[0].bit_count())
        candidates = [candidate for _, candidate in ranked[:_MAX_CANDIDATES]]
        unavoidable = _cases_meeting(candidates, passing)
        best: Sequence[tuple[Term, int]] = ()
        for count in range(1, most_terms + 1):
            left = _cases_meeting(best, passing).bit_count()
            if left == unavoidable.bit_count():
                break
            pool = candidates[: _MAX_CANDIDATES // 2] if count > 3 else candidates
            longer = min(combinations(pool, count), key=lambda c: _cost(c, passing), default=best)
            # A further term must remove a quarter of the passes, or it would fit noise.
            shorter = (combinations(longer, len(longer) - 1)) if longer else ()
            fewest = _cases_meeting(longer, passing).bit_count()
            needed = all(_cases_meeting(each, passing).bit_count() > fewest for each in shorter)
            if needed and fewest <= left * 0.75:
                best = longer
        terms = sorted((term for term, _ in best), key=lambda term: term.feature)
        return Condition(tuple(terms), _cases_meeting(best, (1 << self.size) - 1))

    def meeting(self, terms: Iterable[Term]) -> int:
        cases = (1 << self.size) - 1
        for term in terms:
            by_value = self.features.get(term.feature, {}).items()
            cases &= sum(own for value, own in by_value if term.holds_for({term.feature: value}))
        return cases

    def only(self, *kinds: str) -> "Universe":
        return Universe(self.size, {f: v for f, v in self.features.items() if f.kind in kinds})

    def splits(self, failing: int) -> Iterator[int]:
        """Yield subsets of the failing cases that share a value, the largest first."""
        parts = {failing & cases for each in self.features.values() for cases in each.values()}
        yield from sorted(parts - {0, failing}, key=lambda part: (-part.bit_count(), part))

    def _common_terms(self, failing: int, passing: int) -> Iterator[tuple[Term, int]]:
        """Yield each term that every failing case meets, with all the cases that meet it."""
        for feature, by_value in self.features.items():
            present = sum(by_value.values())
            if failing & ~present:
                continue
            taken = [value for value, cases in by_value.items() if cases & failing]
            others = [v for v, cases in by_value.items() if cases & passing and v not in taken]
            if len(taken) == 1:
                yield Term(feature, "=", taken[0]), by_value[taken[0]]
            elif feature.aspect in ("value", "rank") and not _is_one_of_many(feature, by_value):
                yield from ((Term(feature, "!=", v), present & ~by_value[v]) for v in others)
            numbers = {v: cases for v, cases in by_value.items() if type(v) in (int, float)}
            if numbers.keys() >= set(taken) and (len(taken) > 1 or feature.aspect != "value"):
                rest = [value for value in others if value in numbers]
                if below := [value for value in rest if value < min(taken)]:
                    cases = sum(c for v, c in numbers.items() if v > max(below))
                    yield Term(feature, ">", max(below)), cases
                if above := [value for value in rest if value > max(taken)]:
                    cases = sum(c for v, c in numbers.items() if v < min(above))
                    yield Term(feature, "<", min(above)), cases


def _is_one_of_many(feature: Feature, by_value: Mapping[Any, int]) -> bool:
    """To exclude one of an operator's many depths or axes is only to list a case that passed."""
    most = 2 if all(type(value) is int for value in by_value) else _FEW_VALUES
    return feature.kind == "trait" and len(by_value) > most


def _cases_meeting(terms: Sequence[tuple[Term, int]], cases: int) -> int:
    for _, meeting in terms:
        cases &= meeting
    return cases


def _cost(terms: Sequence[tuple[Term, int]], passing: int) -> tuple[int, float]:
    return _cases_meeting(terms, passing).bit_count(), sum(term.oddness for term, _ in terms)
