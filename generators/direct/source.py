"""Turn points into drafts: let each set's function build its model, and draw the inputs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle

from opgrid.base.user_code import call_by_name
from opgrid.base.workers import in_worker
from opgrid.flatmodel.model import as_tensor_holds, read_model
from opgrid.flatmodel.writer import write_model
from opgrid.generators.declare.inputs import case_inputs
from opgrid.generators.failure import CaseFailure, in_stage
from opgrid.generators.settings import Settings
from opgrid.generators.source import Attempt, Draft, Task
from opgrid.suite.cases import kernels_of
from opgrid.suite.outcomes import Stage
from .builder import Builder


def direct_source(tasks: Sequence[Task], settings: Settings) -> Iterator[Attempt]:
    for task in tasks:
        in_worker.begin(task.position)
        try:
            with in_stage(Stage.GRAPH, task.op_set.place):
                drafts = _drafts(task, settings.seed)
        except CaseFailure as failure:
            for position, case in task.cases_by_position.items():
                yield Attempt(position, case.as_info(), failure)
            continue
        kernels = kernels_of(drafts[0].model)
        for (position, case), draft in zip(task.cases_by_position.items(), drafts, strict=True):
            yield Attempt(position, replace(case.as_info(), operators=kernels), draft)


def _drafts(task: Task, seed: int) -> list[Draft]:
    op_set, first = task.op_set, task.cases[0]
    builder = Builder(seed, first.id.model_key, first.id.mode)
    flatbuffer = write_model(builder._model(call_by_name(op_set.build, first.params, builder)))
    model, specs = read_model(flatbuffer), builder._inputs  # the meaning is that of the file
    count = max(
        builder.invocations, len(model.signatures), *(len(spec.shapes) for spec in specs.values())
    )
    remembers = model.has_state
    drafts = []
    for case in task.cases:
        real = case_inputs(specs, count, case, seed, model)
        drafts.append(
            Draft(
                flatbuffer,
                model,
                [
                    {n: as_tensor_holds(feed[n], t) for n, t in signature.inputs.items()}
                    for feed, signature in zip(real, cycle(model.signatures))
                ],
                mode=case.id.mode,
                emits=op_set.emitted_by(case) or None,
                stateful=remembers and len(real) > 1,
                large=op_set.large,
                must_refuse=op_set.must_refuse,
                skipped_by=case.skipped_by,
                place=op_set.place,
            )
        )
    return drafts
