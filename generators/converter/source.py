"""Turn points into drafts: build their graphs, convert them together, and ask TensorFlow."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial

from opgrid.base.workers import in_worker
from opgrid.generators.audit import audited
from opgrid.generators.declare.calibration import calibration_samples
from opgrid.generators.failure import CaseFailure, Converted, in_stage
from opgrid.generators.settings import Settings
from opgrid.generators.source import Attempt, Draft, Task
from opgrid.generators.stages import for_each, in_groups
from opgrid.suite.cases import Kernel, kernels_of
from opgrid.suite.outcomes import Stage
from .convert import Request, convert, convert_publicly
from .declared import DeclaredGraph
from .evaluate import Evaluators
from .export import export
from .flags import flag_options, horizon
from .graph import BuiltGraph, build_graph
from .prepared import ConvertedCase, Prepared


@dataclass(frozen=True)
class Shared:
    """What the tasks of one batch have in common."""

    # The graphs that serve every mode, by set and parameters.
    graphs: dict[tuple[str, str], BuiltGraph] = field(default_factory=dict)
    evaluators: Evaluators = field(default_factory=Evaluators)


@dataclass(frozen=True, eq=False)
class _Conversion:
    """What came of one task's graph."""

    cases: Mapping[int, ConvertedCase | CaseFailure]  # by position
    kernels: tuple[Kernel, ...] = ()
    graphdef: bytes | None = None  # as text, if the user asked for it
    audit: str | None = None


def converter_source(tasks: Sequence[Task], settings: Settings) -> Iterator[Attempt]:
    shared = Shared()
    with closing(shared.evaluators):
        conversions = _convert_all(tasks, settings, shared)
        places = ((task, position) for task in tasks for position in task.cases_by_position)
        for group in in_groups(places):
            cases = {at: conversions[task.position].cases[at] for task, at in group}
            fed = for_each(_with_inputs, cases)
            evaluated = for_each(_with_outputs, fed)
            drafts = for_each(_as_draft, evaluated)
            for task, position in group:
                yield _attempt(task, position, conversions[task.position], drafts[position])


def prepare(task: Task, settings: Settings, shared: Shared) -> Prepared:
    if task.op_set.script:
        return task.op_set.script.prepare(task, settings)
    case, seed = task.cases[0], settings.seed
    key = case.id.set, case.id.params
    built = shared.graphs.get(key) or build_graph(task.op_set, case, seed)
    # Only drawn constants depend on the mode, and only an export of state changes the graph.
    if not (built.has_drawn_constants or built.initializers):
        shared.graphs[key] = built
    if options := flag_options(settings.flags, case.id.mode):
        built = replace(built, converter_options=options | dict(built.converter_options))
    samples = calibration_samples(built.inputs, case, seed) if case.id.mode.is_integer else []
    write = partial(export, built, case.own("export"))
    request = Request(
        built, case.id.mode, samples, write, task.position, may_fail=case.may_not_convert
    )
    return DeclaredGraph(task, request, seed, shared.evaluators)


def _convert_all(
    tasks: Sequence[Task], settings: Settings, shared: Shared
) -> dict[int, _Conversion]:
    graphs = for_each(partial(_build, settings, shared), {task.position: task for task in tasks})
    requests = [each.request for each in graphs.values() if not isinstance(each, CaseFailure)]
    converted = iter(convert(requests, settings.batch))
    return {
        task.position: _Conversion(dict.fromkeys(task.cases_by_position, graph))
        if isinstance(graph, CaseFailure)
        else _conversion(task, graph, next(converted), settings)
        for task, graph in zip(tasks, graphs.values(), strict=True)
    }


def _build(settings: Settings, shared: Shared, task: Task) -> Prepared:
    with in_stage(Stage.GRAPH, task.op_set.place), horizon(settings.flags):
        return prepare(task, settings, shared)


def _conversion(
    task: Task, graph: Prepared, converted: Converted, settings: Settings
) -> _Conversion:
    audit = None
    if settings.audit:
        converted, audit = audited(converted, partial(_converted_afresh, task, settings))
    in_worker.begin(task.position)
    graphdef = str(graph.graphdef).encode() if settings.save_graphdefs else None
    try:
        model = graph.checked_model(converted)
    except CaseFailure as failure:
        return _Conversion(dict.fromkeys(task.cases_by_position, failure), (), graphdef, audit)
    assert isinstance(converted, bytes)
    cases = {
        position: ConvertedCase(spec, graph, converted, model)
        for position, spec in task.cases_by_position.items()
    }
    return _Conversion(cases, kernels_of(model), graphdef, audit)


def _converted_afresh(task: Task, settings: Settings) -> Converted:
    in_worker.begin(task.position)
    try:
        return convert_publicly(_build(settings, Shared(), task).request)
    except CaseFailure as failure:
        return failure


def _with_inputs(case: ConvertedCase) -> ConvertedCase:
    with in_stage(Stage.TENSORFLOW):
        return replace(case, inputs=case.graph.inputs(case))


def _with_outputs(case: ConvertedCase) -> ConvertedCase:
    with in_stage(Stage.TENSORFLOW):
        return replace(case, outputs=case.graph.outputs(case), unsnapped=case.graph.unsnapped(case))


def _as_draft(case: ConvertedCase) -> Draft:
    with in_stage(Stage.TENSORFLOW):
        return case.graph.draft(case)


def _attempt(
    task: Task, position: int, conversion: _Conversion, draft: Draft | CaseFailure
) -> Attempt:
    case, graphdef = task.cases[position - task.position], conversion.graphdef
    return Attempt(
        position,
        replace(case.as_info(), operators=conversion.kernels),
        draft,
        files={} if graphdef is None else {f"{case.id.stem}.pbtxt": graphdef},
        audit=conversion.audit if position == task.position else None,
    )
