"""Turn points into drafts: build their graphs, convert them together, and ask TensorFlow."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from opgrid.base.workers import in_worker
from opgrid.base.workers.lockstep import Steps, in_lockstep, no_steps
from opgrid.flatmodel.arrays import Array, Feed, is_inexact, numpy_dtype
from opgrid.flatmodel.model import Model, as_tensor_holds, read_model
from opgrid.generators.declare.inputs import case_inputs
from opgrid.generators.declare.sets import CaseSpec
from opgrid.generators.failure import CaseFailure, in_stage
from opgrid.generators.reads import watched, watching
from opgrid.generators.settings import Settings
from opgrid.generators.source import Attempt, Draft, Opinion, Task
from opgrid.semantics.evaluation.legality import illegal_scale, illegal_weights
from opgrid.suite.cases import kernels_of
from opgrid.suite.outcomes import Stage
from .audit import audited
from .calibration import calibration_samples
from .convert import Converted, Request, convert, convert_publicly
from .evaluate import Evaluators, GraphEvaluator
from .export import export
from .flags import flag_options, horizon
from .graph import BuiltGraph, build_graph


@dataclass(frozen=True, eq=False)
class Prepared:
    """A task whose graph is built."""

    model: Request
    graphdef: Any
    attempts: Callable[[Converted], Sequence[Steps[Attempt]]]  # one for each case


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
    model = Request(
        built, case.id.mode, samples, write, task.position, may_fail=case.may_not_convert
    )
    return Prepared(
        model, built.definition, partial(_attempts, task, built, seed, shared.evaluators)
    )


def converter_source(tasks: Sequence[Task], settings: Settings) -> Iterator[Attempt]:
    shared = Shared()
    with closing(shared.evaluators):
        yield from in_lockstep(_attempts_of_all(tasks, settings, shared))


def _attempts_of_all(
    tasks: Sequence[Task], settings: Settings, shared: Shared
) -> Iterator[tuple[int, Steps[Attempt]]]:
    prepared = [_try_prepare(task, settings, shared) for task in tasks]
    models = [each.model for each in prepared if isinstance(each, Prepared)]
    converted = iter(convert(models, settings.batch))
    for task, each in zip(tasks, prepared, strict=True):
        if isinstance(each, CaseFailure):
            yield from enumerate(all_failed(task.cases, each), task.position)
            continue
        model, audit = next(converted), None
        if settings.audit:
            model, audit = audited(model, partial(_converted_afresh, task, settings))
        in_worker.begin(task.position)
        text = str(each.graphdef).encode() if settings.save_graphdefs else None
        with watching(is_users := not task.op_set.built_in):
            attempts = [watched(steps, is_users) for steps in each.attempts(model)]
        for number, steps in enumerate(attempts):
            yield task.position + number, _with_extras(steps, text, None if number else audit)


def _converted_afresh(task: Task, settings: Settings) -> Converted:
    rebuilt = _try_prepare(task, settings, Shared())
    return rebuilt if isinstance(rebuilt, CaseFailure) else convert_publicly(rebuilt.model)


def _with_extras(
    steps: Steps[Attempt], graphdef: bytes | None, audit: str | None
) -> Steps[Attempt]:
    attempt = yield from steps
    files = {} if graphdef is None else {f"{attempt.record.case_id.stem}.pbtxt": graphdef}
    return replace(attempt, files=files, audit=audit)


def all_failed(cases: Sequence[CaseSpec], failure: CaseFailure) -> list[Steps[Attempt]]:
    return [no_steps(Attempt(case.as_record(), failure)) for case in cases]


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
) -> list[Steps[Attempt]]:
    op_set = task.op_set
    try:
        if isinstance(converted, CaseFailure):
            # The converter is to blame only for a graph that TensorFlow itself can run.
            with in_stage(Stage.TENSORFLOW):
                real = case_inputs(built.inputs, built.invocations, task.cases[0], seed, None)
                evaluators.of(built, op_set.float64).run(real)
            raise converted
        model = checked_model(converted, built)
        with in_stage(Stage.CONVERTER):
            if problem := illegal_weights(model) or illegal_scale(model):
                raise CaseFailure(Stage.CONVERTER, problem)
    except CaseFailure as failure:
        return all_failed(task.cases, failure)

    def as_outputs(feeds: Sequence[Feed]) -> list[Feed]:
        return [{n: _as_output(f[n], n, built, model) for n in model.outputs} for f in feeds]

    def in_own_types(real: Sequence[Feed]) -> list[Feed]:
        with closing(GraphEvaluator(built, float64=False)) as evaluator:
            return as_outputs(evaluator.run(real))

    def draft(case: CaseSpec, real: Sequence[Feed], exact: Sequence[Feed]) -> Draft:
        opinion = Opinion(
            as_outputs(exact),
            exact,
            [{**case.params, **built.constants, **feed} for feed in real],
            built.folding_error,
            built.is_one_function,
            partial(in_own_types, real),
        )
        inputs = [{n: as_tensor_holds(f[n], t) for n, t in model.inputs.items()} for f in real]
        about = (
            op_set.bound,
            op_set.allowance,
            op_set.emitted_by(case),
            built.stateful or (len(real) > 1 and any(t.is_state for t in model.tensors())),
            case.skipped_by,
            op_set.place,
        )
        return Draft(converted, model, inputs, opinion, None, *about)

    def attempt(case: CaseSpec) -> Steps[Attempt]:
        record = replace(case.as_record(), operators=kernels_of(model))
        try:
            with in_stage(Stage.TENSORFLOW):
                real = case_inputs(built.inputs, built.invocations, case, seed, model)
            yield Stage.TENSORFLOW
            with in_stage(Stage.TENSORFLOW):
                exact = evaluators.of(built, op_set.float64).run(real)
            yield Stage.TENSORFLOW
            with in_stage(Stage.TENSORFLOW):
                return Attempt(record, draft(case, real, exact))
        except CaseFailure as failure:
            return Attempt(record, failure)

    return list(map(attempt, task.cases))


def _as_output(exact: Array, name: str, built: BuiltGraph, model: Model) -> Array:
    """Return TensorFlow's answer as the model would give it: rounded, and clamped to its range."""
    tensor, dtype = model.outputs[name], built.outputs[name].dtype.name
    if is_inexact(dtype) and (lattice := model.output_lattice(tensor)):
        integers = lattice.nearest(exact)
        return integers if tensor.lattice else lattice.real(integers).astype(dtype)
    with np.errstate(over="ignore", invalid="ignore"):
        return exact.astype(numpy_dtype(dtype))
