"""The way of a case, from a point of a grid to the files that ship. It needs no TensorFlow.

point -> source -> draft -> reference outputs, meaning -> cross-check and blame -> packed files
and then, in the parent process: known-bug rules -> zip (driver/generate.py)
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np

from opgrid.base.workers import in_worker
from opgrid.base.workers.lockstep import Steps, at_once, in_lockstep
from opgrid.flatmodel.arrays import blank, dtype_name, is_inexact
from opgrid.flatmodel.signature import PLUMBING
from opgrid.generators.declare.sets import CaseSpec, OpSet
from opgrid.semantics.arithmetic.interval import Misfit, NoMeaning
from opgrid.semantics.comparison.accepted import checked
from opgrid.semantics.evaluation.legality import illegal_rescaling, illegal_type
from opgrid.suite.blame import Blame, Evidence, blame_for
from opgrid.suite.cases import Case, Invocation, Record
from opgrid.suite.expected import Expected
from opgrid.suite.known_bugs import Failure, RuleMatcher
from opgrid.suite.modes import Mode
from opgrid.suite.outcomes import Outcome, Stage
from opgrid.suite.zips.packing import Packed, pack
from .crosscheck import cross_check, cross_check_by_bounds, meaning_of
from .failure import CaseFailure, in_stage
from .reads import files_read, watched
from .reference import reference_outputs
from .settings import Settings
from .source import Attempt, Draft, Source, Task


@dataclass(frozen=True)
class GeneratedCase:
    """One case's files, and what known-bug rules must match if the case failed."""

    packed: Packed
    failures: tuple[Failure, ...] = ()
    audit: str | None = None
    files_read: Mapping[str, str] = field(default_factory=dict)  # by a user's code, with digests


def make_cases(
    sets: Callable[[], Mapping[str, OpSet]],
    sources: Callable[[str], Source],
    settings: Settings,
    cases: Sequence[CaseSpec],
) -> list[GeneratedCase]:
    """Make a worker's batch of cases, and return one result for each."""
    tasks, position = [], 0
    for _, group in groupby(cases, lambda case: case.id.model_key):
        tasks.append(Task(sets()[cases[position].id.set], list(group), position))
        position += len(tasks[-1].cases)
    by_source: dict[str, list[Task]] = {}  # so that the converter gets all its tasks at once
    for task in tasks:
        by_source.setdefault(task.op_set.source_of(task.cases[0]), []).append(task)
    made: dict[int, GeneratedCase] = {}
    for source, own in by_source.items():
        places = [task.position + number for task in own for number in range(len(task.cases))]
        finishing = (
            (place, watched(_finish_attempt(attempt), not sets()[cases[place].id.set].built_in))
            for place, attempt in zip(places, sources(source)(own, settings), strict=True)
        )
        made |= zip(places, in_lockstep(finishing), strict=True)
    for place, case in enumerate(cases):
        if not (sets()[case.id.set].built_in or in_worker.is_remote()):
            made[place] = replace(made[place], files_read=files_read())
    return [made[place] for place in range(len(cases))]


def finish(record: Record, draft: Draft) -> GeneratedCase:
    """Give a draft its expected outputs, bounds and outcome. Raise CaseFailure if it fails."""
    return at_once(_finish(record, draft))


def _finish(record: Record, draft: Draft) -> Steps[GeneratedCase]:
    reference, remark = reference_outputs(draft)
    yield Stage.BOUND
    values, mode, meaning = reference.outputs if reference else None, record.case_id.mode, None
    with in_stage(Stage.BOUND, draft.place):
        try:
            # Where there is a graph, it shows what the converter meant by such a model.
            if not draft.opinion and (problem := illegal_rescaling(draft.model)):
                raise NoMeaning(problem)
            meaning = meaning_of(draft) if draft.bounds is None else None
        except NoMeaning as error:
            remark = "; ".join(filter(None, [remark, f"the model has no known meaning: {error}"]))
            record = replace(
                record, upstream_tolerance=draft.formula is None or draft.model.is_quantized
            )
    yield Stage.BOUND
    with in_stage(Stage.BOUND, draft.place):
        if meaning:
            outputs, disputes = cross_check(draft, meaning, values, mode)
        else:
            outputs, disputes = cross_check_by_bounds(
                draft, values, mode, record.upstream_tolerance
            )

    if disputes:
        first, *others = dict.fromkeys(dispute.text for dispute in disputes)
        record = replace(record, outcome=Outcome.DISPUTED, stage=Stage.CROSS_CHECK)
        record = replace(record, blame=disputes[0].blame, message=first, log="\n".join(others))
    elif reason := _nothing_to_test(draft, mode):
        return GeneratedCase(Packed(replace(record, outcome=Outcome.NOT_EMITTED, message=reason)))
    else:
        outcome = Outcome.OK if reference else Outcome.UNVERIFIED
        record = replace(record, outcome=outcome, message=remark, known_bug=draft.skipped_by)
    yield Stage.BOUND
    rewritten = not set(draft.emits or ()) <= {kernel.name for kernel in record.operators}
    expected = [each for own in outputs for each in own.values()]
    optimized = bool(reference and reference.optimized)
    record = replace(record, optimized=optimized, rewritten=rewritten, stateful=draft.stateful)
    record = replace(record, weak=_is_weak(expected), checked=_checked_share(expected))
    yield Stage.BOUND
    invocations = tuple(map(Invocation, draft.inputs, outputs))
    packed = pack(
        Case(record, draft.flatbuffer, invocations), as_text_too=_is_for_the_driver(draft)
    )
    return GeneratedCase(packed, tuple(disputes))


def failed(
    record: Record, failure: CaseFailure, signal: str = "", draft: Draft | None = None
) -> GeneratedCase:
    log = "" if failure.log == failure.message else failure.log
    record = replace(record, outcome=failure.outcome, stage=failure.stage, signal=signal)
    evidence = Evidence(failure.outcome, failure.stage)
    if draft and blame_for(evidence) is Blame.REFERENCE:
        evidence = replace(
            evidence, converted=bool(draft.opinion), model_is_wrong=_is_illegal(draft)
        )
    record = replace(record, blame=blame_for(evidence))
    packed = Packed(replace(record, message=failure.message, log=log))
    return GeneratedCase(packed, (Failure(failure.outcome, f"{failure.message}\n{log}", signal),))


def with_known_bug(made: GeneratedCase, rules: RuleMatcher) -> Record:
    """Return the case's record, with the name of the rule that explains its failure."""
    record = made.packed.record
    if record.known_bug:  # a rule had it skipped
        rules.note_not_run(record)
        return record
    name = rules.note(record, made.failures)
    if not record.outcome.needs_rule:
        return record
    if not name:
        return replace(record, resembles=rules.resembled(record, made.failures[0]))
    rule = rules.named(name)
    if record.outcome is not Outcome.DISPUTED and rule and rule.blame:
        record = replace(record, blame=blame_for(Evidence(record.outcome, rule_blames=rule.blame)))
    theirs = [each for each in made.failures if each.blame is Blame.REFERENCE is not record.blame]
    return replace(
        record, known_bug=name, reference_bug=rules.note(record, theirs) if theirs else ""
    )


def _finish_attempt(attempt: Attempt) -> Steps[GeneratedCase]:
    record, draft = attempt.record, attempt.draft
    try:
        if isinstance(draft, Draft):
            made = yield from _finish(record, draft)
        else:
            made = failed(record, draft)
    except CaseFailure as failure:
        made = failed(record, failure, draft=draft if isinstance(draft, Draft) else None)
    packed = replace(made.packed, files={**made.packed.files, **attempt.files})
    return replace(made, packed=packed, audit=attempt.audit)


def _is_illegal(draft: Draft) -> bool:
    """Whether no kernel could run the model: a type, a shape or an index does not fit."""
    try:
        meaning_of(draft)
    except Misfit:
        return True
    except NoMeaning:
        pass
    return bool(illegal_type(draft.model))


def _nothing_to_test(draft: Draft, mode: Mode) -> str:
    if draft.emits is None:
        return ""
    model, plumbing = draft.model, set(PLUMBING) - set(draft.emits)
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
    masks = [checked(each.accepted) for each in outputs if each.accepted]
    total = sum(mask.size for mask in masks)
    return math.floor(1000 * sum(map(np.sum, masks)) / total) / 1000 if total else None
