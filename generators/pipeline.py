"""The way of a case, from a point of a grid to the files that ship. It needs no TensorFlow.

point -> source -> draft -> reference outputs, meaning -> cross-check and blame -> packed files
and then, in the parent process: known-bug rules (driver/excuses.py) -> zip (driver/generate.py)
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from opgrid.base.workers import in_worker
from opgrid.flatmodel.arrays import blank, dtype_name, is_inexact
from opgrid.flatmodel.signature import PLUMBING, SIGNATURE
from opgrid.generators.declare.sets import CaseSpec, OpSet
from opgrid.generators.declare.sources import Origin
from opgrid.semantics.arithmetic.interval import Misfit, NoMeaning
from opgrid.semantics.comparison.accepted import checked_count
from opgrid.semantics.evaluation.legality import Violation, why_illegal
from opgrid.suite.blame import Evidence, blame_for
from opgrid.suite.cases import Case, CaseInfo, Invocation
from opgrid.suite.expected import Expected
from opgrid.suite.known_bugs import Failure
from opgrid.suite.modes import Mode
from opgrid.suite.outcomes import Outcome, Stage
from opgrid.suite.zips.archives import MAX_MEMBER_BYTES
from opgrid.suite.zips.packing import Packed, pack
from .crosscheck import Meaning, Outputs, cross_check, cross_check_without_meaning, meaning_of
from .failure import CaseFailure, in_stage
from .reference import ReferenceRun, reference_outputs
from .refusals import packed_refusal
from .settings import Settings
from .source import Attempt, Draft, Source, Task
from .stages import for_each, in_groups


@dataclass(frozen=True)
class GeneratedCase:
    """One case's files, and what known-bug rules must match if the case failed."""

    packed: Packed
    failures: tuple[Failure, ...] = ()
    audit: str | None = None


@dataclass(frozen=True, eq=False)
class _Ran:
    draft: Draft
    reference: ReferenceRun | None  # None if those kernels lack a custom op, or must not see it
    remark: str


@dataclass(frozen=True, eq=False)
class _Evaluated:
    ran: _Ran
    meaning: Meaning | None
    remark: str  # why there is none


@dataclass(frozen=True, eq=False)
class _Checked:
    evaluated: _Evaluated
    outputs: list[Outputs]  # for each invocation
    disputes: list[Failure]


def make_cases(
    sets: Callable[[], Mapping[str, OpSet]],
    settings: Settings,
    cases: Sequence[CaseSpec],
) -> list[GeneratedCase]:
    """Make a worker's batch of cases, and return one result for each."""
    made: dict[int, GeneratedCase] = {}
    for origin, tasks in _tasks_by_source(sets(), cases).items():
        source: Source = origin.load("drafts")
        for attempts in in_groups(source(tasks, settings)):
            made |= _results_of(attempts)
    return [made[position] for position in range(len(cases))]


def _results_of(attempts: Sequence[Attempt]) -> dict[int, GeneratedCase]:
    refusals = {
        each.position: GeneratedCase(packed_refusal(each.info, each.draft))
        for each in attempts
        if isinstance(each.draft, Draft) and each.draft.must_refuse
    }
    others = [each for each in attempts if each.position not in refusals]
    ran = for_each(_run_on_reference, {each.position: each.draft for each in others})
    checked = for_each(_cross_check, for_each(_evaluate, ran))
    return refusals | {each.position: _result_of(each, checked[each.position]) for each in others}


def finish(info: CaseInfo, draft: Draft) -> GeneratedCase:
    """Take one draft through the same stages. Raise CaseFailure if it fails."""
    return _pack(info, _cross_check(_evaluate(_run_on_reference(draft))))


def _tasks_by_source(
    sets: Mapping[str, OpSet], cases: Sequence[CaseSpec]
) -> dict[Origin, list[Task]]:
    """The converter gets all its tasks at once, so that it can convert them as one graph."""
    tasks, position = defaultdict(list), 0
    for _, group in groupby(cases, lambda case: case.id.model_key):
        task = Task(sets[cases[position].id.set], list(group), position)
        tasks[task.op_set.origin_of(task.cases[0])].append(task)
        position += len(task.cases)
    return tasks


def _run_on_reference(draft: Draft) -> _Ran:
    """An illegal model fails here. Where the kernels refuse it, their own words are kept."""
    with in_stage(Stage.MEANING, draft.place):
        violations = why_illegal(draft.model)
    # An op file in upstream's style gives the cases that upstream's generator would.
    fatal = [] if draft.opinion and draft.tolerances else violations
    borne = [each for each in fatal if each.by_data and draft.is_users]
    fatal = [each for each in fatal if each not in borne]
    if unsafe := [each for each in fatal if each.unsafe]:
        raise illegal(unsafe[0], converted=bool(draft.opinion))
    try:
        ran = _Ran(draft, *reference_outputs(draft))
    except CaseFailure as failure:
        with in_stage(Stage.MEANING, draft.place):
            failure.illegal_model = not failure.outcome.invalid and bool(
                violations or _misfits(draft)
            )
        raise
    if fatal:
        raise illegal(fatal[0], converted=bool(draft.opinion))
    if borne:
        flaw = f"{borne[0].problem}; where it does, any value passes"
        return replace(ran, remark="; ".join(filter(None, [ran.remark, flaw])))
    return ran


def illegal(violation: Violation, converted: bool = False) -> CaseFailure:
    text = f"the model is illegal: {violation}"
    failure = (
        CaseFailure(Stage.CONVERTER, text)
        if converted
        else CaseFailure(Stage.GRAPH, text, outcome=Outcome.ILLEGAL_MODEL)
    )
    failure.illegal_model = True
    return failure


def _evaluate(ran: _Ran) -> _Evaluated:
    draft = ran.draft
    with in_stage(Stage.MEANING, draft.place):
        try:
            return _Evaluated(ran, None if draft.tolerances else meaning_of(draft), "")
        except NoMeaning as error:
            return _Evaluated(ran, None, f"the model has no known meaning: {error}")


def _cross_check(evaluated: _Evaluated) -> _Checked:
    draft, reference = evaluated.ran.draft, evaluated.ran.reference
    with in_stage(Stage.MEANING, draft.place):
        if evaluated.meaning:
            return _Checked(evaluated, *cross_check(draft, evaluated.meaning, reference))
        if not (reference or draft.opinion):
            nothing = f"nothing says what it should give: {evaluated.ran.remark}"
            raise CaseFailure(Stage.NONE, nothing, outcome=Outcome.NOT_EMITTED)
        return _Checked(evaluated, *cross_check_without_meaning(draft, reference))


def _result_of(attempt: Attempt, checked: _Checked | CaseFailure) -> GeneratedCase:
    in_worker.begin(attempt.position)
    in_worker.announce(Stage.MEANING)
    if isinstance(checked, CaseFailure):
        converted = isinstance(attempt.draft, Draft) and attempt.draft.opinion is not None
        made = failed(attempt.info, checked, converted=converted)
    else:
        try:
            with in_stage(Stage.MEANING, checked.evaluated.ran.draft.place):
                made = _pack(attempt.info, checked)
        except CaseFailure as failure:
            made = failed(attempt.info, failure)
    packed = replace(made.packed, files={**made.packed.files, **attempt.files})
    return replace(made, packed=packed, audit=attempt.audit)


def _pack(info: CaseInfo, checked: _Checked) -> GeneratedCase:
    draft, reference = checked.evaluated.ran.draft, checked.evaluated.ran.reference
    expected = [each for own in checked.outputs for each in own.values()]
    by_upstream = any(each.tolerance and each.tolerance.upstream for each in expected)
    info = _with_outcome(replace(info, upstream_tolerance=by_upstream), checked)
    if not info.outcome.ships:
        return GeneratedCase(Packed(info))
    info = replace(
        info,
        optimized=bool(reference and reference.optimized),
        by_accuracy=not (checked.disputes or all(each.accepts(each.value) for each in expected)),
        rewritten=not set(draft.emits or ()) <= {kernel.name for kernel in info.operators},
        stateful=draft.stateful,
        signatures=_signatures_called(draft),
        weak=_is_weak(expected),
        checked=_checked_share(expected),
    )
    case = Case(info, draft.flatbuffer, tuple(map(Invocation, draft.inputs, checked.outputs)))
    packed = pack(case, as_text_too=_is_for_the_driver(draft))
    if (size := max(map(len, packed.files.values()))) > MAX_MEMBER_BYTES:
        text = f"its tensors and intervals take {size:,} bytes, past the limit of 1 GiB for a case"
        raise CaseFailure(Stage.GRAPH, text, outcome=Outcome.SET_ERROR)
    return GeneratedCase(packed, tuple(checked.disputes))


def _signatures_called(draft: Draft) -> tuple[str, ...]:
    keys = tuple(draft.model.signature_for(feed).key for feed in draft.inputs)
    return keys if set(keys) - {SIGNATURE} else ()


def _with_outcome(info: CaseInfo, checked: _Checked) -> CaseInfo:
    ran = checked.evaluated.ran
    if checked.disputes:
        first, *others = dict.fromkeys(dispute.text for dispute in checked.disputes)
        return replace(
            info,
            outcome=Outcome.DISPUTED,
            stage=Stage.CROSS_CHECK,
            blame=checked.disputes[0].blame,
            message=first,
            log="\n".join(others),
        )
    if reason := _nothing_to_test(ran.draft):
        return replace(info, outcome=Outcome.NOT_EMITTED, message=reason)
    return replace(
        info,
        outcome=Outcome.OK if ran.reference else Outcome.UNVERIFIED,
        message="; ".join(filter(None, [ran.remark, checked.evaluated.remark])),
        known_bug=ran.draft.skipped_by,
    )


def failed(
    info: CaseInfo, failure: CaseFailure, signal: str = "", converted: bool = False
) -> GeneratedCase:
    log = "" if failure.log == failure.message else failure.log
    evidence = Evidence(
        failure.outcome, failure.stage, converted=converted, model_is_wrong=failure.illegal_model
    )
    info = replace(
        info,
        outcome=failure.outcome,
        stage=failure.stage,
        signal=signal,
        blame=blame_for(evidence),
        message=failure.message,
        log=log,
    )
    for_rules = Failure(failure.outcome, f"{failure.message}\n{log}", signal)
    return GeneratedCase(Packed(info), (for_rules,))


def _misfits(draft: Draft) -> bool:
    """Whether no kernel could run the model, because a shape or an index does not fit."""
    try:
        meaning_of(draft)
    except Misfit:
        return True
    except NoMeaning:
        pass
    return False


def _nothing_to_test(draft: Draft) -> str:
    if draft.emits is None:
        return ""
    model, mode, plumbing = draft.model, draft.mode, set(PLUMBING) - set(draft.emits)
    if all(op.name in plumbing for op in model.operators()):
        return "no operator is left"
    stored = any(t.dtype == mode.weights and t.constant is not None for t in model.tensors())
    changed = stored if is_inexact(mode.weights) else model.is_quantized
    return "" if changed or mode is Mode.FLOAT else "the mode changed nothing"


def _is_for_the_driver(draft: Draft) -> bool:
    """Upstream's driver knows one scale for an output, and its text is too long for large ones."""
    lattices = (tensor.lattice for tensor in draft.model.outputs.values())
    return not (draft.large or any(each and each.scale.size > 1 for each in lattices))


def _is_weak(outputs: Sequence[Expected]) -> bool:
    """Whether a kernel that writes only zeros would pass."""
    return all(each.accepts(blank(dtype_name(each.right), each.right.shape)) for each in outputs)


def _checked_share(outputs: Sequence[Expected]) -> float | None:
    rights = [each.accepted for each in outputs if each.has_meaning]
    total = sum(right.ideal.size for right in rights)
    return math.floor(1000 * sum(map(checked_count, rights)) / total) / 1000 if total else None
