"""Propose a known-bug rule for a cause, ready to paste."""

import copy
import math
import re
from collections.abc import Sequence
from typing import Any

import yaml

from opgrid.suite.cases import CaseInfo
from opgrid.suite.ids import spell_loosely
from opgrid.suite.known_bugs import RULE_OUTCOMES, CaseMatch
from opgrid.suite.outcomes import RunOutcome
from .causes import Cause

_MOST_IDS, _MOST_VALUES = 12, 3


def proposed_rule(cause: Cause) -> str:
    """Return the rule as YAML, or "" if none is needed or none can excuse the failure."""
    first = cause.smallest
    if first.known_bug or first.outcome not in RULE_OUTCOMES:
        return ""
    name = re.sub(r"[^a-z0-9]+", "-", f"{cause.backend} {cause.sets[0]} {cause.condition}".lower())
    name = f"{name[:60].strip('-')}-{first.info.case_id.stem[-4:]}"
    rule: dict[str, Any] = {"backend": first.backend, "outcome": str(first.outcome)}
    if first.signal:
        rule["signal"] = sorted({each.signal for each in cause.failures})
    elif first.outcome.endswith("error") or first.outcome == RunOutcome.CRASH:
        rule["message"] = first.message_pattern
    elif first.outcome == RunOutcome.MISMATCH:
        rule |= _limit(cause)
    rule["cause"] = "Say here what is wrong."
    rules = []
    if direct := [each.info for each in cause.direct]:
        rules.append({"name": name} | _without_passes(cause, _selection(cause), direct) | rule)
    if larger := [each.info for each in cause.in_larger_models]:
        selection = _without_passes(cause, _by_pattern(cause, larger), larger)
        rules.append({"name": f"{name}-in-larger-models"} | selection | copy.deepcopy(rule))
    text = yaml.safe_dump(rules, sort_keys=False, default_flow_style=None, width=90)
    return "".join(f"  {line}\n" for line in text.splitlines())


def proposed_refusal(cause: Cause) -> str:
    """Return the `unsupported:` entry for a cause that reads like a refusal, as YAML."""
    first = cause.smallest
    stages = {str(each.result.stage) for each in cause.failures if each.result}
    entry = {"stage": stages.pop()} if len(stages) == 1 else {}
    entry["message"] = first.refusal_pattern
    return "  " + yaml.safe_dump([entry], sort_keys=False, default_flow_style=None, width=math.inf)


def _limit(cause: Cause) -> dict[str, Any]:
    """Return the fields that keep the rule narrow: the wrong values if few, or else a cap."""
    results = (each.result for each in cause.failures if each.result)
    wrong = [each for result in results for each in result.mismatches]
    extents = [extent for mismatch in wrong for extent in mismatch.every_extent]
    checks, values = sorted({m.check for m in wrong}), sorted({v for e in extents for v in e.got})
    errors = [extent.error[1] for extent in extents if extent.error[1]]
    measured = bool(wrong) and len(errors) == len(extents)
    # A value that comes only once says nothing about the next seed.
    recurring = len(wrong) >= 2 * len(values) or not measured
    are_all = all(extent.got[0] == extent.got[1] for extent in extents)
    if checks == ["elements"] and are_all and len(values) <= _MOST_VALUES and recurring:
        return {"got": values}
    if measured:
        return {"max_error": 2.0 ** (math.floor(math.log2(max(errors))) + 1)}
    return {"check": checks} if checks else {}


def _without_passes(
    cause: Cause, selection: dict[str, Any], failures: Sequence[CaseInfo]
) -> dict[str, Any]:
    """List the failures' ids if a selection also covers a case that passed, and could hide it."""
    covers = CaseMatch.model_validate(selection).covers
    others = (each for name in cause.sets for each in cause.neighbours.get(name, ()))
    if any(covers(each.info) for each in others if not each.failed):
        return {"cases": [info.id for info in failures]}
    return selection


def _selection(cause: Cause) -> dict[str, Any]:
    """Return the fields that select cases. Rules have no `>`, so failing values are listed."""
    infos = [each.info for each in cause.direct]
    features = [term.feature for term in cause.condition.terms]
    kinds = {feature.kind for feature in features}
    if (not cause.is_clean and len(infos) <= _MOST_IDS) or "trait" in kinds:
        return _by_pattern(cause, infos)  # a rule cannot test an operator's traits
    held = [f.name.rpartition(" ")[2] for f in features if f.kind == "operator"]
    by_mode = bool(kinds & {"mode", "family", "operator"})
    patterns = {
        f"{i.set}/{i.mode if by_mode else '*'}/{i.values if 'values' in kinds else '*'}/*"
        for i in (info.case_id for info in infos)
    }
    params = {
        feature.name: sorted({spell_loosely(info.params[feature.name]) for info in infos})
        for feature in features
        if feature.kind == "param"
    }
    operators = [*held, *cause.operators][:1]
    selection = {"cases": sorted(patterns), "params": params, "operators": operators}
    return {field: value for field, value in selection.items() if value}


def _by_pattern(cause: Cause, infos: Sequence[CaseInfo]) -> dict[str, Any]:
    """List the cases if they are few, and else their sets, modes and kinds of values."""
    if len(infos) <= _MOST_IDS:
        return {"cases": [info.id for info in infos]}
    patterns = sorted({"/".join([*info.id.split("/")[:3], "*"]) for info in infos})
    return {"cases": patterns} | ({"operators": cause.operators[0]} if cause.operators else {})
