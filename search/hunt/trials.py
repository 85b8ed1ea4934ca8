"""What a hunt stores in a trial, and reads back. docs/guides/hunting.md describes the details."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from opgrid.base.trials import Study, Trial
from opgrid.diagnosis.observations import Observation
from opgrid.generators.declare.sources import DIRECT
from opgrid.generators.graphs.sets import NAMES
from opgrid.search.tester import TestedCase
from opgrid.suite.blame import Blame, stored_blame
from opgrid.suite.cases import CaseInfo, Kernel
from opgrid.suite.ids import CaseId
from opgrid.suite.outcomes import Outcome
from .causes import is_graph

INVALID, DROPPED = "invalid", "dropped"  # the outcomes of graphs that can show nothing
ENOUGH_EXAMPLES = 6  # of one symptom
_FEWEST_CHECKED = 0.25  # of a graph's output elements


@dataclass(frozen=True)
class StoredCase:
    id: str
    point: dict[str, Any]


def needs_cause(tested: TestedCase) -> bool:
    """Rules describe small graphs, so a graph's rule counts only once the graph is shrunk."""
    verdict = tested.verdict
    if not (verdict and verdict.failed) or _unusable(tested):
        return False
    return is_graph(tested) or not verdict.known_bug


def add_trial(
    study: Study, tested: TestedCase, shrunk: TestedCase | None = None, first: bool = False
) -> Trial:
    """`shrunk` shows the cause of a failure, and `first` says that this cause is new."""
    info, result, verdict = tested.packed.info, tested.result, tested.verdict
    outcome: str = (verdict or result or info).outcome
    score, details = tested.score, dict[str, Any]()
    if not is_graph(tested):  # for the guide, and for the conditions of a finding
        details["mean"] = result and result.figures.get("mean")
        details |= {"weak": info.weak, "builtins": sorted(info.builtins)}
    if unusable := _unusable(tested):
        outcome, score, details = unusable, None, {"message": info.message}
    elif verdict and verdict.failed:
        details |= {"message": verdict.message, "blame": verdict.blame}
        details["known_bug"] = verdict.known_bug
    elif result and result.is_refusal:
        details["refusal"] = result.message
    if shrunk and shrunk.verdict:
        details |= {"known_bug": shrunk.verdict.known_bug, "first": first}
        details |= {"shrunk": shrunk.packed.info.id, "shrunk_point": shrunk.packed.info.params}
    details = {name: value for name, value in details.items() if value}
    return study.add(info.id, info.params, outcome, score, **details)


def _unusable(tested: TestedCase) -> str:
    """Return INVALID or DROPPED for a graph that can show nothing, and else an empty string."""
    if not is_graph(tested):
        return ""
    info = tested.packed.info
    # No converter stands behind a direct model, so a kernel that refuses it may well be right.
    refused = info.outcome is Outcome.REFERENCE_ERROR and info.case_id.set == NAMES[DIRECT]
    if info.outcome.invalid or refused:
        return INVALID
    if tested.failure_kind:
        return ""
    hardly_checked = info.checked is not None and info.checked < _FEWEST_CHECKED
    return DROPPED if not info.shipped or info.weak or hardly_checked else ""


def with_current_blame(trial: Trial) -> Trial:
    """Before format 3, a trial held the blame in the words that pages showed."""
    if "blame" not in trial.details:
        return trial
    return replace(trial, details=trial.details | {"blame": stored_blame(trial.details["blame"])})


def is_unexpected(trial: Trial) -> bool:
    """Whether it failed, and no rule explains that."""
    return "blame" in trial.details and "known_bug" not in trial.details


def example_of(trial: Trial) -> StoredCase | None:
    """Return the case that shows the cause of this trial's failure, if it has a cause."""
    if "shrunk" in trial.details:
        return StoredCase(trial.details["shrunk"], trial.details.get("shrunk_point", {}))
    return StoredCase(trial.key, trial.point) if is_unexpected(trial) else None


def worth_retrying(history: Sequence[Trial]) -> Iterator[StoredCase]:
    """Yield the shrunk cases, then some as they were found: a bug's threshold may have moved."""
    yield from filter(None, (example_of(each) for each in history if "shrunk" in each.details))
    seen = Counter[str]()
    for trial in filter(is_unexpected, history):
        seen[symptom_of(trial)] += 1
        if seen[symptom_of(trial)] <= ENOUGH_EXAMPLES:
            yield StoredCase(trial.key, trial.point)


def symptom_of(trial: Trial) -> str:
    case_id = CaseId.parse(trial.key)
    return f"{case_id.set} {case_id.mode} {trial.outcome} {as_observation(trial).symptom}"


def as_observation(trial: Trial) -> Observation:
    details, failed = trial.details, is_unexpected(trial)
    kernels = tuple(Kernel(name, 0, "") for name in details.get("builtins", ()))
    info = CaseInfo(trial.key, Outcome.OK, trial.point, operators=kernels, weak="weak" in details)
    message, blame = details.get("message", ""), Blame(details.get("blame", ""))
    return Observation(info, trial.outcome, failed, message, unexpected=failed, blame=blame)
