"""Make sure of each cause's smallest case, by running it alone in a fresh process."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from opgrid.runners.run import Run
from opgrid.runners.second_look import SecondLook
from opgrid.suite.results import Result
from .causes import Cause
from .observations import Observation

_TRIES = 3  # for each cause, to find a case that fails by itself

Repeated = dict[tuple[str, str], Result]  # by back end and case id


def repeated_alone(
    causes: Sequence[Cause], run: Run, suites: Sequence[Path], deadly: Collection[tuple[str, str]]
) -> Repeated:
    """Return the results that were repeated. `deadly` names those that crashed or hung."""
    repeated: Repeated = {}
    for target in run.targets:
        own_deadly = {case_id for backend, case_id in deadly if backend == target.name}
        look = SecondLook(target, run.cases, run.executor, own_deadly)
        waiting = [cause.by_size[:_TRIES] for cause in causes if cause.backend == target.name]
        while waiting:
            results = look.alone([each[0].result for each in waiting if each[0].result])
            for result in results:
                if result.needs:
                    result = result.but(repeat=target.command(suites, [result.needs, result.id]))
                repeated[target.name, result.id] = result
            pairs = zip(waiting, results, strict=True)
            waiting = [rest for (_, *rest), result in pairs if rest and not result.fails_alone]
    return repeated


def with_repeats(cause: Cause, repeated: Repeated) -> Cause:
    def updated(failures: Sequence[Observation]) -> list[Observation]:
        found = (repeated.get((cause.backend, each.info.id)) for each in failures)
        return [f._replace(result=r) if r else f for f, r in zip(failures, found, strict=True)]

    return replace(
        cause, direct=updated(cause.direct), in_larger_models=updated(cause.in_larger_models)
    )
