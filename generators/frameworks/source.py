"""Turn points into drafts: call each set's function, convert, quantize and ask the framework."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial

from opgrid.base.workers import in_worker
from opgrid.flatmodel.arrays import Array, Feed, numpy_dtype
from opgrid.flatmodel.model import Model, Tensor, as_tensor_holds, read_model
from opgrid.generators.audit import audited
from opgrid.generators.declare.calibration import calibration_samples
from opgrid.generators.declare.inputs import case_inputs, unsnapped_inputs
from opgrid.generators.declare.sets import CaseSpec
from opgrid.generators.failure import CaseFailure, Converted, in_stage
from opgrid.generators.parts import as_if_cut
from opgrid.generators.settings import Settings
from opgrid.generators.source import Attempt, Draft, Opinion, Task, Unsnapped, as_model_gives
from opgrid.generators.stages import for_each
from opgrid.semantics.evaluation.against_graph import GraphFacts
from opgrid.suite.cases import kernels_of
from opgrid.suite.modes import Mode
from opgrid.suite.outcomes import Outcome, Stage
from .batching import convert_in_batches
from .program import FrameworkTensors, Program, program_of
from .quantizing import quantized

# The converter's ways of saying that an op or a type has no lowering.
_UNSUPPORTED = re.compile(
    r"Lowering not found: \S+"
    r"|failed to legalize operation '[\w.]+'"
    r"|'[\w.]+' op is not part of the vhlo support yet"
    r"|(?<=NotImplementedError: )[^\n]+"
    r"|RuntimeError: (torch\.complex\d+|Unsupported ir element type: \S+)"
)
# Without being asked to keep them, the converter narrows these.
_NARROWED = {"int64": "int32", "uint64": "uint32", "float64": "float32", "complex128": "complex64"}


@dataclass(frozen=True)
class Framework:
    name: str
    tensors: type[FrameworkTensors]
    convert: Callable[[Program], bytes]
    # The model of several programs, whose ports have `parts.prefix` before their names.
    convert_together: Callable[[Sequence[Program]], bytes] | None = None
    in_float64: Callable[[], AbstractContextManager[object]] = nullcontext
    is_one_function: Callable[[Program], bool] = lambda _: False


@dataclass(frozen=True, eq=False)
class _Made:
    """One task's program and model."""

    task: Task
    program: Program
    flatbuffer: bytes
    model: Model


def framework_source(
    framework: Framework, tasks: Sequence[Task], settings: Settings
) -> Iterator[Attempt]:
    by_position = {task.position: task for task in tasks}
    programs = for_each(partial(traced, framework, settings.seed), by_position)
    ready = {at: each for at, each in programs.items() if isinstance(each, Program)}
    together: dict[int, bytes] = {}
    if settings.batch and framework.convert_together:
        likely = {
            at: each for at, each in ready.items() if not by_position[at].cases[0].may_not_convert
        }
        names = {at: by_position[at].op_set.name for at in likely}
        together = convert_in_batches(framework.convert_together, likely, names)
    for at, task in by_position.items():
        in_worker.begin(at)
        program = programs[at]
        if isinstance(program, CaseFailure):
            yield from _attempts(framework, task, program, None, settings.seed)
            continue
        alone = partial(_converted_alone, framework, program)
        converted, audit = together.get(at) or alone(), None
        if settings.audit:
            converted, audit = audited(converted, alone)
        made = _finished(task, program, converted, settings.seed)
        yield from _attempts(framework, task, made, audit, settings.seed)


def traced(framework: Framework, seed: int, task: Task) -> Program:
    with in_stage(Stage.GRAPH, task.op_set.place):
        return program_of(task.op_set, task.cases[0], seed, framework.tensors)


def calibration_of(program: Program, case: CaseSpec, seed: int) -> list[Feed]:
    """One sample. The quantizer averages the ranges of several, which says nothing of any."""
    return calibration_samples(program.inputs, case, seed)[:1]


def _converted_alone(framework: Framework, program: Program) -> Converted:
    in_worker.renew()
    in_worker.announce(Stage.CONVERTER)
    try:
        flatbuffer = framework.convert(program)
    except Exception as error:  # the function has run already, so the fault is not the set's
        # The native part prints its reasons.
        printed = (line for line in in_worker.printed().splitlines() if "error: " in line)
        return _conversion_failure("\n".join([f"{type(error).__name__}: {error}", *printed]))
    return as_if_cut(flatbuffer)


def _conversion_failure(text: str) -> CaseFailure:
    if unsupported := _UNSUPPORTED.search(text):
        return CaseFailure(Stage.CONVERTER, unsupported[0], text, Outcome.UNCONVERTIBLE)
    diagnostic = re.search(r"error: (?:(?:loc\(|\").*?\): )?(.+)", text)
    return CaseFailure(Stage.CONVERTER, diagnostic[1] if diagnostic else text, text)


def _finished(task: Task, program: Program, converted: Converted, seed: int) -> _Made | CaseFailure:
    if isinstance(converted, CaseFailure):
        return converted
    case = task.cases[0]
    try:
        with in_stage(Stage.CONVERTER):
            if case.id.mode is not Mode.FLOAT:
                floats = read_model(converted)
                samples = [_as_fed(each, floats) for each in calibration_of(program, case, seed)]
                converted = quantized(converted, case.id.mode, samples)
            model = read_model(converted)
    except CaseFailure as failure:
        return failure
    if set(model.outputs) != set(program.dtypes) or not set(model.inputs) <= set(program.inputs):
        ports = f"{sorted(model.inputs)} -> {sorted(model.outputs)}"
        return CaseFailure(Stage.CONVERTER, f"the signature has {ports}")
    return _Made(task, program, converted, model)


def _attempts(
    framework: Framework, task: Task, made: _Made | CaseFailure, audit: str | None, seed: int
) -> Iterator[Attempt]:
    cases = task.cases_by_position
    drafts: Mapping[int, Draft | CaseFailure]
    kernels = () if isinstance(made, CaseFailure) else kernels_of(made.model)
    if isinstance(made, CaseFailure):
        drafts = dict.fromkeys(cases, made)
    else:
        drafts = for_each(partial(_draft, framework, made, seed), cases)
    for position, case in cases.items():
        info = replace(case.as_info(), operators=kernels)
        yield Attempt(
            position, info, drafts[position], audit=audit if position == task.position else None
        )


def _draft(framework: Framework, made: _Made, seed: int, case: CaseSpec) -> Draft:
    program, model, op_set = made.program, made.model, made.task.op_set

    def exactly(feeds: Sequence[Feed]) -> list[Feed]:
        if op_set.float64:
            # Not every op has a kernel for float64, and some mix it with a type of their own.
            with suppress(RuntimeError, TypeError, ValueError), framework.in_float64():
                return [program.run(feed, wide=True) for feed in feeds]
        return list(map(program.run, feeds))

    def as_given(outputs: Sequence[Feed]) -> list[Feed]:
        dtypes = {name: _NARROWED.get(dtype, dtype) for name, dtype in program.dtypes.items()}
        return [{n: as_model_gives(own[n], dtypes[n], n, model) for n in dtypes} for own in outputs]

    with in_stage(Stage.TENSORFLOW, op_set.place):
        inputs = [_narrowed(feed) for feed in case_inputs(program.inputs, 1, case, seed, model)]
        exact, drawn = exactly(inputs), unsnapped_inputs(program.inputs, 1, case, seed, model)
        calibration = partial(calibration_of, program, case, seed)
        opinion = Opinion(
            as_given(exact),
            author=framework.name,
            exact=exact,
            operands=[{**case.params, **program.constants, **feed} for feed in inputs],
            graph=GraphFacts(works_out_tables=True),
            is_one_function=framework.is_one_function(program),
            in_own_types=lambda: as_given(list(map(program.run, inputs))),
            unsnapped=Unsnapped(drawn, exactly(drawn), calibration) if drawn else None,
        )
    return Draft(
        made.flatbuffer,
        model,
        [_as_fed(feed, model) for feed in inputs],
        mode=case.id.mode,
        opinion=opinion,
        formula=op_set.bound,
        emits=op_set.emitted_by(case),
        skipped_by=case.skipped_by,
        place=op_set.place,
    )


def _narrowed(feed: Feed) -> Feed:
    """The model cannot be given an integer past 32 bits, so the framework must not get one."""
    return {
        name: x.astype(_NARROWED[x.dtype.name]) if x.dtype.name in ("int64", "uint64") else x
        for name, x in feed.items()
    }


def _as_fed(feed: Feed, model: Model) -> Feed:
    def held(real: Array, tensor: Tensor) -> Array:
        return as_tensor_holds(real, tensor).astype(numpy_dtype(tensor.dtype))

    return {name: held(feed[name], tensor) for name, tensor in model.inputs.items()}
