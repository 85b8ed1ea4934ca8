"""Group cases into batches for workers. A batch has many models, which share a conversion."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, TypeVar

from opgrid.generators.declare.sets import CaseSpec
from opgrid.suite.ids import CaseId
from opgrid.suite.known_bugs import Rule
from opgrid.suite.matching import RuleMatcher
from opgrid.suite.outcomes import Outcome

_Made = TypeVar("_Made")

_FEWEST_CASES, _MOST_CASES, _MOST_ELEMENTS = 48, 2560, 4 << 20


def batches(
    cases: Iterable[CaseSpec], count: int, slots: int, rules: Sequence[Rule]
) -> Iterator[list[CaseSpec]]:
    """Yield batches, smaller towards the end of `count` cases, so workers finish together."""
    fatal_rules = [r.model_copy(update={"operators": []}) for r in rules if _kills_the_worker(r)]
    fatal = RuleMatcher([rule for rule in fatal_rules if rule.cases or rule.params])
    refused = RuleMatcher([rule for rule in rules if _fails_to_convert(rule)])
    batch: list[CaseSpec] = []
    elements = 0
    for _, same_model in groupby(cases, lambda case: case.id.model_key):
        group = list(same_model)
        count -= len(group)
        # A death costs its whole batch's work, so these go alone, ahead of the batch.
        if any(rule.covers(group[0].as_info()) for rule in fatal.near(group[0].id.set)):
            yield group
            continue
        if any(rule.covers(group[0].as_info()) for rule in refused.near(group[0].id.set)):
            group = [replace(case, may_not_convert=True) for case in group]
        batch += group
        elements += len(group) * _elements(tuple(group[0].params.values()))
        most = min(max((count + len(batch)) // (2 * slots), _FEWEST_CASES), _MOST_CASES)
        if len(batch) >= most or elements > _MOST_ELEMENTS:
            yield batch
            batch, elements = [], 0
    if batch:
        yield batch


def in_order(
    cases: Iterable[CaseSpec],
    deal: Callable[[Iterable[CaseSpec]], Iterable[list[CaseSpec]]],
    make: Callable[[Iterable[list[CaseSpec]]], Iterable[_Made]],
) -> Iterator[_Made]:
    """Yield what `make` gives for each case in the cases' order, though `deal` changes that."""
    wanted, dealt = deque[CaseId](), deque[CaseId]()
    early: dict[CaseId, _Made] = {}

    def noted(own: Iterable[CaseSpec], ids: deque[CaseId]) -> Iterator[CaseSpec]:
        for case in own:
            ids.append(case.id)
            yield case

    for made in make(list(noted(batch, dealt)) for batch in deal(noted(cases, wanted))):
        early[dealt.popleft()] = made
        while wanted and wanted[0] in early:
            yield early.pop(wanted.popleft())


def _kills_the_worker(rule: Rule) -> bool:
    return not rule.skip and (Outcome.CRASH in rule.outcome or Outcome.TIMEOUT in rule.outcome)


def _fails_to_convert(rule: Rule) -> bool:
    """A rule for any set may cover thousands of cases, of which nearly all convert."""
    for_any_set = not rule.cases or any(pattern.startswith("*") for pattern in rule.cases)
    return Outcome.CONVERTER_ERROR in rule.outcome and not for_any_set


def _elements(value: Any) -> int:
    """Estimate a case's size from the parameters that look like shapes."""
    if not isinstance(value, tuple | list):
        return 0
    own = math.prod(size for size in value if isinstance(size, int) and 0 < size <= 1 << 24)
    return max([own, *map(_elements, value)])
