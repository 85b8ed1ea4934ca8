"""After a run, learn more of its leading causes while the back end is at hand."""

from collections.abc import Collection, Sequence
from pathlib import Path

from opgrid.diagnosis.causes import Cause
from opgrid.diagnosis.columns import Collector
from opgrid.diagnosis.confirmation import Repeated, repeated_alone, with_repeats
from opgrid.diagnosis.mutants import tried_on_mutants
from opgrid.runners.results_file import ResultsFile
from opgrid.runners.run import Run
from opgrid.search.experiments.testing import tested_by_experiment

_CONFIRMED = 30  # each takes a fresh process, and few are read


def looked_at_again(
    causes: Sequence[Cause],
    collector: Collector,
    run: Run,
    suites: Sequence[Path],
    deadly: Collection[tuple[str, str]],
    log: ResultsFile | None,
) -> list[Cause]:
    """Return the causes as they are now. What is learnt also goes into the stored results."""
    learnt: Repeated = {}
    if not any(target.judge.spec.outputs for target in run.targets):
        learnt = tested_by_experiment(causes, run)
        if any(result.needs_all_of for result in learnt.values()):
            for result in learnt.values():
                collector.update(result)
            causes = collector.unexpected_causes(run.cases.sources)
        learnt |= repeated_alone(causes[:_CONFIRMED], run, suites, deadly)
    learnt |= tried_on_mutants([with_repeats(cause, learnt) for cause in causes], run)
    for result in learnt.values():
        collector.update(result)
    if log:
        log.amend(learnt)
    return [with_repeats(cause, learnt) for cause in causes]
