"""The way of a case through a worker, from its parameters to the files that ship."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, field, replace
from itertools import accumulate, groupby
from typing import Any

from opgrid.base.workers import in_worker
from opgrid.flatmodel.arrays import Feed
from opgrid.flatmodel.model import Model, read_model
from opgrid.generators.converter.audit import audited
from opgrid.generators.converter.convert import Request, convert, convert_publicly
from opgrid.generators.converter.evaluate import GraphEvaluator
from opgrid.generators.converter.flags import flag_options, horizon
from opgrid.generators.converter.fp16_probe import half_drift
from opgrid.generators.converter.graph import BuiltGraph, build_graph
from opgrid.generators.converter.weights import StoredWeights, stored_weights
from opgrid.generators.declare.expand import CaseSpec
from opgrid.generators.declare.inputs import as_model_takes, calibration_samples, case_inputs
from opgrid.generators.declare.sets import OpSet, call_by_name, names
from opgrid.generators.driver.loading import load_sets
from opgrid.semantics.bounds.formula import within
from opgrid.suite.cases import Case, Invocation, Kernel, Outcome, Record
from opgrid.suite.ids import INTEGER_MODES, plain
from opgrid.suite.known_bugs import Failure
from opgrid.suite.zips.packing import Packed, pack
from .crosscheck import Evidence, cross_check, is_weak
from .failure import CaseFailure, failing_as
from .reads import files_read, watching
from .recorded import recorded_case, reference_or_reason
from .settings import Settings


@dataclass(frozen=True)
class GeneratedCase:
    """One case's files, and what known-bug rules must match if the case failed."""

    packed: Packed
    failures: tuple[Failure, ...] = ()
    audit: str | None = None  # on a model's first case: how its two conversions differ, or ""
    files_read: Mapping[str, str] = field(default_factory=dict)  # by a user's code, with digests


@dataclass(frozen=True, eq=False)
class _Converted:
    """What the cases of one model share."""

    op_set: OpSet
    built: BuiltGraph
    flatbuffer: bytes
    model: Model
    oracle: GraphEvaluator
    weights: StoredWeights


def make_cases(settings: Settings, cases: Sequence[CaseSpec]) -> list[GeneratedCase]:
    """One result for each case. Neighbours that differ only in values share a conversion."""
    sets = load_sets(settings.sources)
    groups = [list(group) for _, group in groupby(cases, lambda case: case.id.model_key)]
    starts = list(accumulate(map(len, groups[:-1]), initial=0))
    graphs: dict[tuple[str, str], BuiltGraph] = {}
    requests = [
        request_for(sets[group[0].id.set], group[0], settings, start, graphs)
        for group, start in zip(groups, starts, strict=True)
    ]
    built = [request for request in requests if isinstance(request, Request)]
    flatbuffers = dict(zip(built, convert(built, settings.batch), strict=True))
    results: list[GeneratedCase] = []
    for group, request in zip(groups, requests, strict=True):
        if isinstance(request, CaseFailure):
            results += (failed(case, request) for case in group)
            continue
        flatbuffer, audit = flatbuffers[request], None
        op_set = sets[group[0].id.set]
        if settings.audit:
            anew = request_for(op_set, group[0], settings, request.position, {})
            alone = anew if isinstance(anew, CaseFailure) else convert_publicly(anew)
            flatbuffer, audit = audited(flatbuffer, alone)
        with _watched(op_set):
            if request.built.recording:
                made = [_finish_recorded(group[0], request, flatbuffer)]
            else:
                made = list(_finish(op_set, group, request, flatbuffer, settings.seed))
        read = {} if op_set.built_in or in_worker.is_remote() else files_read()
        made[0] = replace(made[0], audit=audit, files_read=read)
        results += (
            _with_graphdef(m, request.built) if settings.save_graphdefs else m for m in made
        )
    return results


def failed(case: CaseSpec, failure: CaseFailure, signal: str = "", **known: Any) -> GeneratedCase:
    log = "" if failure.log == failure.message else failure.log
    details = {"message": failure.message, "stage": failure.stage, "signal": signal, "log": log}
    record = _record(case, failure.outcome, **details, **known)
    return GeneratedCase(
        Packed(record), (Failure(failure.outcome, f"{failure.message}\n{log}", signal),)
    )


def _record(case: CaseSpec, outcome: Outcome, **fields: Any) -> Record:
    params = {name: plain(case.params[name]) for name in sorted(case.params)}
    return Record(str(case.id), outcome, params, label=case.label, **fields)


def _watched(op_set: OpSet) -> AbstractContextManager[None]:
    return nullcontext() if op_set.built_in else watching()


def request_for(
    op_set: OpSet,
    case: CaseSpec,
    settings: Settings,
    position: int,
    graphs: dict[tuple[str, str], BuiltGraph],
) -> Request | CaseFailure:
    in_worker.begin(position)
    seed, flags = settings.seed, settings.sources.flags
    try:
        with failing_as("tf_error", "graph", op_set.place), _watched(op_set), horizon(flags):
            key = case.id.set, case.id.params
            built = graphs.get(key) or build_graph(op_set, case, seed)
            # Only constants depend on the mode, and only an export of state changes the graph.
            if not (built.constants or built.recording or built.initializers):
                graphs[key] = built
            recording = built.recording
            samples = recording.calibration if recording else calibration_samples(built, case, seed)
    except CaseFailure as failure:
        return failure
    if options := flag_options(flags, case.id.mode):
        built = replace(built, converter_options=options | dict(built.converter_options))
    return Request(built, case.id.mode, "" if recording else case.own("export"), samples, position)


def _finish(
    op_set: OpSet,
    cases: Sequence[CaseSpec],
    request: Request,
    flatbuffer: bytes | CaseFailure,
    seed: int,
) -> Iterator[GeneratedCase]:
    built = request.built
    in_worker.begin(request.position)
    in_worker.announce("tensorflow")
    with closing(GraphEvaluator(built, op_set.float64)) as oracle:
        try:
            if isinstance(flatbuffer, CaseFailure):
                # The converter is to blame only for a graph that TensorFlow itself can run.
                with failing_as("tf_error", "tensorflow"):
                    oracle.run(case_inputs(built, cases[0], seed, None), {})
                raise flatbuffer
            with failing_as("converter_error", "converter"):
                model = _checked_model(flatbuffer, built)
                weights = stored_weights(model, oracle.constants)
        except CaseFailure as failure:
            yield from (failed(case, failure) for case in cases)
            return
        converted = _Converted(op_set, built, flatbuffer, model, oracle, weights)
        for position, case in enumerate(cases, request.position):
            in_worker.begin(position)
            try:
                yield _judge(converted, case, seed)
            except CaseFailure as failure:
                yield failed(case, failure, operators=_kernels(model))


def _finish_recorded(
    case: CaseSpec, request: Request, flatbuffer: bytes | CaseFailure
) -> GeneratedCase:
    in_worker.begin(request.position)
    recording = request.built.recording
    assert recording
    try:
        if isinstance(flatbuffer, CaseFailure):
            raise flatbuffer
        with failing_as("converter_error", "converter"):
            model = _checked_model(flatbuffer, request.built)
        record = _record(case, "ok", operators=_kernels(model))
        made = recorded_case(record, recording, flatbuffer, model, case.skipped_by)
    except CaseFailure as failure:
        return failed(case, failure)
    return GeneratedCase(
        pack(
            replace(made, record=replace(made.record, weak=is_weak([made.invocations[0].outputs])))
        )
    )


def _checked_model(flatbuffer: bytes, built: BuiltGraph) -> Model:
    model = read_model(flatbuffer)
    if set(model.outputs) != set(built.outputs) or not set(model.inputs) <= set(built.inputs):
        ports = f"{sorted(model.inputs)} -> {sorted(model.outputs)}"
        raise CaseFailure("converter_error", "converter", f"the signature has {ports}")
    return model


def _judge(converted: _Converted, case: CaseSpec, seed: int) -> GeneratedCase:
    op_set, built, model = converted.op_set, converted.built, converted.model
    oracle, weights = converted.oracle, converted.weights
    with failing_as("tf_error", "tensorflow"):
        emits = names(_emits(op_set, case))
        real_inputs = case_inputs(built, case, seed, model)
        exact = oracle.run(real_inputs, weights.replaced)
        drift: list[Feed] = [{} for _ in exact]
        if not (case.id.mode in INTEGER_MODES and model.is_quantized):
            drift = half_drift(oracle, real_inputs, weights.replaced, exact)
        inputs = [as_model_takes(feed, model) for feed in real_inputs]
    reference, no_kernel = reference_or_reason(converted.flatbuffer, model, inputs, case.skipped_by)
    # A flag may let in a Flex or custom op that the set did not foresee, and gave no bound for.
    foreign = any(op.custom and op.name not in emits for op in model.operators())
    if unbounded := foreign and not (reference or op_set.bound):
        op_set = replace(op_set, bound=within())
    with failing_as("tf_error", "bound", op_set.place):
        verdict = cross_check(
            Evidence(op_set, case, built, model, weights, real_inputs, exact, drift, reference)
        )
    kernels = _kernels(model)
    record = _record(case, "ok", operators=kernels, upstream_tolerance=unbounded)
    failures: tuple[Failure, ...] = ()
    if verdict.disputes:
        lines = [f"{name}: {difference}" for name, difference in verdict.disputes]
        log = "\n".join(lines[1:])
        record = replace(record, outcome="disputed", stage="cross-check", message=lines[0], log=log)
        failures = tuple(
            Failure("disputed", line, "", d.error, name, d.check, d.got, d.want)
            for line, (name, d) in zip(lines, verdict.disputes, strict=True)
        )
    elif nothing := _nothing_to_test(model, case.id.mode, emits):
        return GeneratedCase(Packed(replace(record, outcome="not_emitted", message=nothing)))
    elif reference is None:
        record = replace(record, outcome="unverified", message=no_kernel, known_bug=case.skipped_by)
    record = replace(
        record,
        rewritten=not set(emits) <= {kernel.name for kernel in kernels},
        weak=is_weak(verdict.outputs),
        stateful=built.stateful,
    )
    invocations = tuple(map(Invocation, inputs, verdict.outputs))
    return GeneratedCase(pack(Case(record, converted.flatbuffer, invocations)), failures)


def _emits(op_set: OpSet, case: CaseSpec) -> Any:
    if not callable(op_set.emits):
        return op_set.emits
    return call_by_name(op_set.emits, {**case.params, "mode": case.id.mode})


def _kernels(model: Model) -> tuple[Kernel, ...]:
    return tuple(map(Kernel.of, model.operators()))


def _nothing_to_test(model: Model, mode: str, emits: Sequence[str]) -> str:
    plumbing = {"QUANTIZE", "DEQUANTIZE"} - set(emits)
    if all(op.name in plumbing for op in model.operators()):
        return "no operator is left"
    halved = any(t.dtype == "float16" and t.constant is not None for t in model.tensors())
    if mode != "float" and not (halved if mode == "fp16" else model.is_quantized):
        return "the mode changed nothing"
    return ""


def _with_graphdef(made: GeneratedCase, built: BuiltGraph) -> GeneratedCase:
    saved = built.recording and built.recording.graphdef
    graphdef = {f"{made.packed.record.case_id.stem}.pbtxt": str(saved or built.definition).encode()}
    return replace(made, packed=replace(made.packed, files=made.packed.files | graphdef))
