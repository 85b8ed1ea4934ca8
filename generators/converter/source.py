"""Turn points into drafts: build their graphs, convert them together, and ask TensorFlow."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from opgrid.base.workers import in_worker
from opgrid.flatmodel.arrays import Array, Feed, is_inexact, numpy_dtype
from opgrid.flatmodel.model import Model, as_tensor_holds, read_model
from opgrid.generators.declare.inputs import case_inputs
from opgrid.generators.declare.sets import CaseSpec
from opgrid.generators.failure import CaseFailure, in_stage
from opgrid.generators.reads import watching
from opgrid.generators.settings import Settings
from opgrid.generators.source import Attempt, Draft, Opinion, Task
from opgrid.semantics.legality import illegal_weights
from opgrid.suite.cases import kernels_of
from opgrid.suite.outcomes import Stage
from .audit import audited
from .calibration import calibration_samples
from .convert import Converted, Request, convert, convert_publicly
from .evaluate import Evaluators
from .export import export
from .flags import flag_options, horizon
from .graph import BuiltGraph, build_graph


@dataclass(frozen=True, eq=False)
class Prepared:
    """A task whose graph is built."""

    model: Request
    graphdef: Any
    attempts: Callable[[Converted], Iterator[Attempt]]


@dataclass(frozen=True)
class Shared:
    """What the tasks of one batch have in common."""

    # The graphs that serve every mode, by set and parameters.
    graphs: dict[tuple[str, str], BuiltGraph] = field(default_factory=dict)
    evaluators: Evaluators = field(default_factory=Evaluators)


def prepare(task: Task, settings: Settings, shared: Shared) -> Prepared:
    if task.op_set.script:
        return task.op_set.script.prepare(task, settings)
    case, seed = task.cases[0], settings.seed
    key = case.id.set, case.id.params
    built = shared.graphs.get(key) or build_graph(task.op_set, case, seed)
    # Only constants depend on the mode, and only an export of state changes the graph.
    if not (built.constants or built.initializers):
        shared.graphs[key] = built
    if options := flag_options(settings.flags, case.id.mode):
        built = replace(built, converter_options=options | dict(built.converter_options))
    samples = calibration_samples(built, case, seed)
    write = partial(export, built, case.own("export"))
    model = Request(built, case.id.mode, samples, write, task.position)
    return Prepared(
        model, built.definition, partial(_attempts, task, built, seed, shared.evaluators)
    )


def converter_source(tasks: Sequence[Task], settings: Settings) -> Iterator[Attempt]:
    shared = Shared()
    with closing(shared.evaluators):
        yield from _attempts_of_all(tasks, settings, shared)


def _attempts_of_all(
    tasks: Sequence[Task], settings: Settings, shared: Shared
) -> Iterator[Attempt]:
    prepared = [_try_prepare(task, settings, shared) for task in tasks]
    models = [each.model for each in prepared if isinstance(each, Prepared)]
    converted = iter(convert(models, settings.batch))
    for task, each in zip(tasks, prepared, strict=True):
        if isinstance(each, CaseFailure):
            yield from (Attempt(case.as_record(), each) for case in task.cases)
            continue
        model, audit = next(converted), None
        if settings.audit:
            rebuilt = _try_prepare(task, settings, Shared())
            alone = rebuilt if isinstance(rebuilt, CaseFailure) else convert_publicly(rebuilt.model)
            model, audit = audited(model, alone)
        in_worker.begin(task.position)
        with watching(not task.op_set.built_in):
            for attempt in each.attempts(model):
                name = f"{attempt.record.case_id.stem}.pbtxt"
                files = {name: str(each.graphdef).encode()} if settings.save_graphdefs else {}
                yield replace(attempt, files=files, audit=audit)
                audit = None


def checked_model(flatbuffer: bytes, built: BuiltGraph) -> Model:
    with in_stage(Stage.CONVERTER):
        model = read_model(flatbuffer)
    if set(model.outputs) != set(built.outputs) or not set(model.inputs) <= set(built.inputs):
        ports = f"{sorted(model.inputs)} -> {sorted(model.outputs)}"
        raise CaseFailure(Stage.CONVERTER, f"the signature has {ports}")
    return model


def _try_prepare(task: Task, settings: Settings, shared: Shared) -> Prepared | CaseFailure:
    op_set = task.op_set
    in_worker.begin(task.position)
    try:
        with (
            in_stage(Stage.GRAPH, op_set.place),
            watching(not op_set.built_in),
            horizon(settings.flags),
        ):
            return prepare(task, settings, shared)
    except CaseFailure as failure:
        return failure


def _attempts(
    task: Task, built: BuiltGraph, seed: int, evaluators: Evaluators, converted: Converted
) -> Iterator[Attempt]:
    op_set = task.op_set
    in_worker.announce(Stage.TENSORFLOW)
    evaluator = evaluators.of(built, op_set.float64)
    try:
        if isinstance(converted, CaseFailure):
            # The converter is to blame only for a graph that TensorFlow itself can run.
            with in_stage(Stage.TENSORFLOW):
                evaluator.run(
                    case_inputs(built.inputs, built.invocations, task.cases[0], seed, None)
                )
            raise converted
        model = checked_model(converted, built)
        with in_stage(Stage.CONVERTER):
            if problem := illegal_weights(model):
                raise CaseFailure(Stage.CONVERTER, problem)
    except CaseFailure as failure:
        yield from (Attempt(case.as_record(), failure) for case in task.cases)
        return

    def as_outputs(feeds: Sequence[Feed]) -> list[Feed]:
        return [{n: _as_output(f[n], n, built, model) for n in model.outputs} for f in feeds]

    def draft(case: CaseSpec) -> Draft:
        real = case_inputs(built.inputs, built.invocations, case, seed, model)
        exact = evaluator.run(real)
        opinion = Opinion(
            as_outputs(exact),
            exact,
            [{**case.params, **built.constants, **feed} for feed in real],
            built.folding_error,
            built.is_one_function,
            lambda: as_outputs(evaluator.run_in_own_types(real)),
        )
        inputs = [{n: as_tensor_holds(f[n], t) for n, t in model.inputs.items()} for f in real]
        about = (
            op_set.bound,
            op_set.allowance,
            op_set.emitted_by(case),
            built.stateful,
            case.skipped_by,
            op_set.place,
        )
        return Draft(converted, model, inputs, opinion, None, *about)

    for position, case in enumerate(task.cases, task.position):
        in_worker.begin(position)
        try:
            with in_stage(Stage.TENSORFLOW):
                made: Draft | CaseFailure = draft(case)
        except CaseFailure as failure:
            made = failure
        yield Attempt(replace(case.as_record(), operators=kernels_of(model)), made)


def _as_output(exact: Array, name: str, built: BuiltGraph, model: Model) -> Array:
    """Return TensorFlow's answer as the model would give it: rounded, and clamped to its range."""
    tensor, dtype = model.outputs[name], built.outputs[name].dtype.name
    if is_inexact(dtype) and (lattice := model.output_lattice(tensor)):
        integers = lattice.nearest(exact)
        return integers if tensor.lattice else lattice.real(integers).astype(dtype)
    with np.errstate(over="ignore", invalid="ignore"):
        return exact.astype(numpy_dtype(dtype))
