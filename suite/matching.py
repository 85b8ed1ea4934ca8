"""Match failures to known-bug rules, and learn which rules are stale."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from .cases import CaseInfo
from .known_bugs import Failure, Rule

# A set's name, its rules, and those of them that a model with certain operators may meet.
_RulesOfSet = tuple[str, Sequence[Rule], dict[frozenset[str], Sequence[Rule]]]


@dataclass
class RuleMatcher:
    """Matches the failures of one back end to rules, and notes which rules were needed."""

    rules: Sequence[Rule]
    passed: set[str] = field(default_factory=set)
    not_passed: set[str] = field(default_factory=set)
    _last_set: _RulesOfSet = field(default_factory=lambda: ("", (), {}), repr=False, compare=False)

    @classmethod
    def of(
        cls,
        rules: Iterable[Rule],
        names: Sequence[str],
        versions: Mapping[str, str],
        settings: Mapping[str, str] | None = None,
    ) -> Self:
        """Keep the rules for a back end with any of these names."""
        named = (rule for rule in rules if any(rule.applies_to(n, versions) for n in names))
        return cls([rule for rule in named if rule.holds_with(settings or {})])

    def note(self, info: CaseInfo, failures: Sequence[Failure]) -> str:
        """Return the name of the first failure's rule if every failure has a rule, or else ""."""
        if not failures:
            undecided = (rule for rule in self._near(info) if rule.name not in self.passed)
            if info.is_extracted:  # one model's values say nothing about a rule for every set
                undecided = (rule for rule in undecided if not rule.is_for_every_set)
            self.passed.update([rule.name for rule in undecided if rule.covers(info)])
            return ""
        covering = [rule for rule in self._near(info) if rule.covers(info)]
        self.not_passed.update(rule.name for rule in covering)
        names = [next((r.name for r in covering if r.explains(f)), "") for f in failures]
        return names[0] if all(names) else ""

    def resembled(self, info: CaseInfo, failure: Failure) -> str:
        """Name a rule that would explain the failure in other sets. That excuses nothing."""
        alike = (r for r in self.rules if r.explains(failure) and r.would_cover(info))
        # A broken model that is answered has nothing in common with a legal one that fails.
        alike = (r for r in alike if info.must_refuse or not r.is_about_refusing)
        narrowest = min(alike, key=lambda rule: len(rule.operators), default=None)
        return narrowest.name if narrowest else ""

    def named(self, name: str) -> Rule | None:
        return next((rule for rule in self.rules if rule.name == name), None)

    def skips(self, info: CaseInfo) -> Rule | None:
        """Return the rule that says not to run this case, if there is one."""
        return next((r for r in self._near(info) if r.skip and r.covers(info)), None)

    def note_not_run(self, info: CaseInfo) -> None:
        undecided = (rule for rule in self._near(info) if rule.name not in self.not_passed)
        self.not_passed.update([rule.name for rule in undecided if rule.covers(info)])

    def near(self, set_name: str) -> Sequence[Rule]:
        """Return the rules that may cover a set."""
        return self._of_set(set_name)[1]

    def _of_set(self, name: str) -> _RulesOfSet:
        """Cases come set by set, so the last is kept."""
        if (last := self._last_set)[0] != name:
            last = self._last_set = name, [r for r in self.rules if r.may_cover(name)], {}
        return last

    def _near(self, info: CaseInfo) -> Sequence[Rule]:
        """Leave out the rules about other operators too, which are most."""
        _, rules, by_operators = self._of_set(info.id.partition("/")[0])
        names = frozenset([kernel.name for kernel in info.operators])
        if names not in by_operators:
            by_operators[names] = [
                r for r in rules if not (names and r.operators) or names.intersection(r.operators)
            ]
        return by_operators[names]

    def stale(self) -> list[str]:
        """List the rules whose cases all ran and passed."""
        return sorted(self.passed - self.not_passed)
