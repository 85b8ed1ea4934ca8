"""Infer what a back end supports from what it got right, and what it refused or got wrong."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from opgrid.flatmodel.model import Model, Operator
from opgrid.runners.support.declaration import Limits, Support, meets
from opgrid.runners.support.facts import facts_of
from opgrid.suite.cases import CaseInfo, kernels_of, tested_builtins
from opgrid.suite.results import Result
from .conditions import Condition, Term, Universe
from .features import Feature

# A longer condition, or more of them, would describe the suite rather than the back end.
_MOST_TERMS, _MOST_EXCEPTIONS = 2, 12
_SPLITS_TRIED = 60
_FEWEST_FAILURES = 3  # fewer are a bug to mend, and no limit
_PLAIN_CONDITIONS = [
    {"quantized": False},
    *({name: True} for name in ("quantized", "dynamic", "runtime_sizes", "empty", "broadcasts")),
]

PASSED, FAILED, REFUSED = "passed", "failed", "refused"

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
class Tried:
    """One case that the back end was given."""

    case_id: str
    verdict: str  # passed, failed or refused
    uses: frozenset[Use]
    port_types: frozenset[str]
    is_weak: bool  # zeros would pass, so its pass shows nothing
    tested: frozenset[str]  # its builtins, less a QUANTIZE or DEQUANTIZE beside others
    is_extreme: bool  # NaN or infinity is among its inputs, or in each wrong value

    @classmethod
    def of(cls, info: CaseInfo, result: Result, model: Model) -> "Tried | None":
        """Return None for a case that was skipped, should be refused, or fails on the CPU too."""
        verdict = PASSED if result.outcome.succeeded else FAILED * result.outcome.failed
        if result.must_refuse or result.fails_on_host or not (verdict or result.is_refusal):
            return None
        return cls(
            info.id,
            REFUSED if result.is_refusal else verdict,
            frozenset(Use(op.name, _limiting_facts(op)) for op in model.operators()),
            frozenset(t.dtype for t in (*model.inputs.values(), *model.outputs.values())),
            info.weak and result.outcome.computed,
            tested_builtins(info.operators or kernels_of(model)),
            info.case_id.values == "nonfinite" or _is_only_nonfinite(result),
        )

    def is_inside(self, support: Support) -> bool:
        has_its_ports = support.port_types is None or self.port_types <= set(support.port_types)
        excluded = (support.excludes_operator(use.name, dict(use.facts)) for use in self.uses)
        return has_its_ports and not any(excluded)


def _is_only_nonfinite(result: Result) -> bool:
    extents = [extent for each in result.mismatches for extent in each.every_extent]
    values = ({*extent.got, *extent.want} for extent in extents)
    return bool(extents) and all(own & {"nan", "inf", "-inf"} for own in values)


def infer_support(cases: Sequence[Tried]) -> Support:
    """A kernel is listed only if a case with it passed, and only up to the rank that passed."""
    passes = [each for each in cases if each.verdict == PASSED]
    shown = {use for each in passes if not each.is_weak for use in each.uses}
    port_types = {dtype for each in passes for dtype in each.port_types}
    right = _by_kernel(shown)
    limits = {kernel: _limits(uses) for kernel, uses in right.items()}
    inside = [each for each in cases if each.verdict != PASSED and _is_inside(each, limits)]
    has_other_ports = any(e.verdict == REFUSED and e.port_types - port_types for e in inside)
    # Blame an operator only where all others in the model passed elsewhere.
    weights = Counter[Use]()
    for each in inside:
        suspects = each.uses - shown
        if len(suspects) == 1 and (each.port_types <= port_types or not has_other_ports):
            weights[next(iter(suspects))] += _FEWEST_FAILURES if each.verdict == REFUSED else 1
    for kernel, guilty in _by_kernel(weights).items():
        exceptions = (
            tests
            for tests in _exceptions(guilty, right[kernel])
            if sum(weights[use] for use in guilty if meets(dict(use.facts), tests))
            >= _FEWEST_FAILURES
        )
        update = {"exceptions": list(islice(exceptions, _MOST_EXCEPTIONS))}
        limits[kernel] = limits[kernel].model_copy(update=update)
    ports = sorted(port_types) if has_other_ports else None
    return Support(port_types=ports, operators=_entries(limits))


def _by_kernel(uses: Iterable[Use]) -> dict[NameAndType, list[Use]]:
    groups = defaultdict(list)
    for use in sorted(set(uses), key=repr):
        groups[use.kernel].append(use)
    return groups


def _limits(taken: Sequence[Use]) -> Limits:
    facts = [dict(use.facts) for use in taken]
    static = not any(each["dynamic"] or each["runtime_sizes"] for each in facts)
    return Limits(max_rank=max(each["rank"] for each in facts), static_shapes=static)


def _is_inside(case: Tried, limits: dict[NameAndType, Limits]) -> bool:
    return all(
        use.kernel in limits and not limits[use.kernel].excludes(dict(use.facts))
        for use in case.uses
    )


def _exceptions(guilty: Sequence[Use], right: Sequence[Use]) -> Iterator[dict[str, Any]]:
    """Yield conditions that guilty uses meet and no right one does, the widest first."""
    facts = [[(Feature("param", name), v) for name, v in use.facts] for use in (*guilty, *right)]
    universe = Universe.of(facts)
    left = (1 << len(guilty)) - 1
    passing = ((1 << len(right)) - 1) << len(guilty)
    # These say most to a customer, so they go before an option or a version that tells the same.
    for tests in _PLAIN_CONDITIONS:
        covered = sum(meets(dict(use.facts), tests) << i for i, use in enumerate(guilty))
        if covered & left and not any(meets(dict(use.facts), tests) for use in right):
            left &= ~covered
            yield dict(tests)
    while left:
        parts = chain([left], islice(universe.splits(left), _SPLITS_TRIED), [left & -left])
        found = (universe.narrowest(part, passing, _MOST_TERMS) for part in parts)
        condition = next((each for each in found if _is_clean(each, passing)), None)
        if condition is None:
            left &= left - 1  # give up on the first
            continue
        yield (tests := {term.feature.name: _test(term) for term in condition.terms})
        covered = sum(meets(dict(use.facts), tests) << i for i, use in enumerate(guilty))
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
