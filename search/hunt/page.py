"""The page of a hunt."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from opgrid.report.curves import chart
from opgrid.report.pages import INDEX
from opgrid.report.rendering import bugs_of, write_page
from .findings import Finding
from .loop import Hunt
from .trials import is_unexpected


def write_hunt_page(hunt: Hunt, findings: Sequence[Finding], failure: str, out: Path) -> None:
    """`failure` says why the hunt fails, if it does."""
    trials = hunt.study.trials
    new = (trial for trial in trials if "known_bug" not in trial.details)
    points = [(t.number, t.score, is_unexpected(t)) for t in new if t.score is not None]
    best, steps = 0.0, []
    for number, score, _ in points:
        if score > best or number in (points[0][0], points[-1][0]):
            steps += [(number, best), (number, best := max(best, score))]
    write_page(
        out / INDEX,
        "hunt.html",
        backend=hunt.tester.target.name if hunt.tester.target else "",
        sets=list(hunt.tester.sets),
        outcomes=Counter(trial.outcome for trial in trials).most_common(),
        trials=len(trials),
        judged=sum(trial.score is not None for trial in trials),
        known=sum("known_bug" in trial.details for trial in trials),
        refusals=Counter(filter(None, (t.details.get("refusal") for t in trials))).most_common(10),
        findings=findings,
        failure=failure,
        vanished=hunt.vanished,
        bugs=bugs_of(hunt.tester.generation.rules),
        curve=chart(points, steps[1:], 1, logarithmic=(1e-4, 1e3)),
    )
