"""Infer what a back end supports from what it took and what it refused."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

from opgrid.flatmodel.model import Model, Operator
from opgrid.runners.support.declaration import Limits, Support, meets
from opgrid.runners.support.facts import facts_of
from opgrid.suite.outcomes import RunOutcome
from opgrid.suite.results import Result
from .conditions import Condition, Term, Universe
from .features import Feature

# A longer condition, or more of them, would describe the suite rather than the back end.
_MOST_TERMS, _MOST_EXCEPTIONS = 2, 12
_SPLITS_TRIED = 60

NameAndType = tuple[str, str]  # of an operator


@dataclass(frozen=True)
class Use:
    """An operator as one model uses it."""

    name: str
    facts: tuple[tuple[str, Any], ...]

    @property
    def kernel(self) -> NameAndType:
        return self.name, dict(self.facts)["type"]


@dataclass(frozen=True)
class Refusal:
    case_id: str
    uses: frozenset[Use]
    port_types: frozenset[str]


@dataclass
class Evidence:
    taken: set[Use] = field(default_factory=set)
    port_types: set[str] = field(default_factory=set)
    refusals: list[Refusal] = field(default_factory=list)
    succeeded: Counter[NameAndType] = field(default_factory=Counter)  # cases that hold each kernel
    failed: Counter[NameAndType] = field(default_factory=Counter)

    def add(self, result: Result, model: Model) -> None:
        """An error or a crash shows neither that a model is supported, nor that it is not."""
        uses = frozenset(Use(op.name, _limiting_facts(op)) for op in model.operators())
        ports = frozenset(t.dtype for t in (*model.inputs.values(), *model.outputs.values()))
        if result.is_refusal:
            self.refusals.append(Refusal(result.id, uses, ports))
            return
        if result.outcome.succeeded or result.outcome == RunOutcome.MISMATCH:
            self.taken |= uses
            self.port_types |= ports
        if result.outcome.succeeded or result.outcome.failed:
            counts = self.failed if result.outcome.failed else self.succeeded
            counts.update({use.kernel for use in uses})


@dataclass(frozen=True)
class Inferred:
    support: Support
    unexplained: list[str]  # the cases that were refused, though they are inside


def infer_support(evidence: Evidence) -> Inferred:
    """A kernel is listed only if a case with it passed, and only up to the rank that it took."""
    taken = _by_kernel(use for use in evidence.taken if evidence.succeeded[use.kernel])
    limits = {kernel: _limits(uses) for kernel, uses in taken.items()}
    inside = [each for each in evidence.refusals if _is_inside(each, limits)]
    with_other_ports = [each for each in inside if not each.port_types <= evidence.port_types]
    inside = [each for each in inside if each.port_types <= evidence.port_types]
    # Blame an operator only where all others in the model were taken elsewhere.
    suspects = (each.uses - evidence.taken for each in inside)
    guilty = _by_kernel(use for uses in suspects if len(uses) == 1 for use in uses)
    for kernel, refused in guilty.items():
        exceptions = list(islice(_exceptions(refused, taken[kernel]), _MOST_EXCEPTIONS))
        limits[kernel] = limits[kernel].model_copy(update={"exceptions": exceptions})
    port_types = sorted(evidence.port_types) if with_other_ports else None
    support = Support(port_types=port_types, operators=_entries(limits))
    return Inferred(support, [each.case_id for each in inside if _is_inside(each, limits)])


def _by_kernel(uses: Iterable[Use]) -> dict[NameAndType, list[Use]]:
    groups = defaultdict(list)
    for use in sorted(set(uses), key=repr):
        groups[use.kernel].append(use)
    return groups


def _limits(taken: Sequence[Use]) -> Limits:
    facts = [dict(use.facts) for use in taken]
    static = not any(each["dynamic"] or each["runtime_sizes"] for each in facts)
    return Limits(max_rank=max(each["rank"] for each in facts), static_shapes=static)


def _is_inside(refusal: Refusal, limits: dict[NameAndType, Limits]) -> bool:
    return all(
        use.kernel in limits and not limits[use.kernel].excludes(dict(use.facts))
        for use in refusal.uses
    )


def _exceptions(refused: Sequence[Use], taken: Sequence[Use]) -> Iterator[dict[str, Any]]:
    """Yield conditions that refused uses meet and no taken one does, the widest first."""
    facts = [[(Feature("param", name), v) for name, v in use.facts] for use in (*refused, *taken)]
    universe = Universe.of(facts)
    left = (1 << len(refused)) - 1
    passing = ((1 << len(taken)) - 1) << len(refused)
    while left:
        parts = chain([left], islice(universe.splits(left), _SPLITS_TRIED), [left & -left])
        found = (universe.narrowest(part, passing, _MOST_TERMS) for part in parts)
        condition = next((each for each in found if _is_clean(each, passing)), None)
        if condition is None:
            left &= left - 1  # give up on the first
            continue
        yield (tests := {term.feature.name: _test(term) for term in condition.terms})
        covered = sum(meets(dict(use.facts), tests) << i for i, use in enumerate(refused))
        left &= ~(covered | condition.cases)


def _is_clean(condition: Condition, passing: int) -> bool:
    names = {term.feature.name for term in condition.terms}
    return not condition.cases & passing and len(names) == len(condition.terms)


def _test(term: Term) -> Any:
    return term.value if term.relation == "=" else f"{term.relation} {term.value}"


def _entries(limits: dict[NameAndType, Limits]) -> dict[str, list[Limits]]:
    """Give the types that have the same limits one entry."""
    entries = defaultdict[str, list[Limits]](list)
    for (name, dtype), own in sorted(limits.items()):
        twin = next((e for e in entries[name] if e.model_copy(update={"types": None}) == own), None)
        if twin and twin.types:
            twin.types.append(dtype)
        else:
            entries[name].append(own.model_copy(update={"types": [dtype]}))
    return dict(entries)


def _limiting_facts(operator: Operator) -> tuple[tuple[str, Any], ...]:
    """Depths take so many values that one of them would explain any refusal by chance."""
    return tuple(fact for fact in facts_of(operator).items() if fact[0] != "depth")
