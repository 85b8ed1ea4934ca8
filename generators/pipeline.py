"""The way of a case, from a point of a grid to the files that ship. It needs no TensorFlow.

point -> source -> draft -> reference outputs -> bounds -> cross-check -> packed files
and then, in the parent process: known-bug rules -> zip (driver/generate.py)
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from opgrid.base.workers import in_worker
from opgrid.flatmodel.arrays import is_inexact
from opgrid.flatmodel.signature import PLUMBING
from opgrid.generators.declare.sets import CaseSpec, OpSet
from opgrid.semantics.bounds.formula import within
from opgrid.suite.cases import Case, Invocation, Record
from opgrid.suite.known_bugs import Failure, RuleMatcher
from opgrid.suite.modes import Mode
from opgrid.suite.outcomes import Outcome, Stage
from opgrid.suite.zips.packing import Packed, pack
from .bounds import bounds_of
from .crosscheck import cross_check, is_weak
from .failure import CaseFailure, in_stage
from .reads import files_read
from .reference import reference_outputs
from .settings import Settings
from .source import Attempt, Draft, Task


@dataclass(frozen=True)
class GeneratedCase:
    """One case's files, and what known-bug rules must match if the case failed."""

    packed: Packed
    failures: tuple[Failure, ...] = ()
    audit: str | None = None
    files_read: Mapping[str, str] = field(default_factory=dict)  # by a user's code, with digests


def make_cases(
    sets: Callable[[], Mapping[str, OpSet]], settings: Settings, cases: Sequence[CaseSpec]
) -> list[GeneratedCase]:
    """Make a worker's batch of cases, and return one result for each."""
    tasks, position = [], 0
    for _, group in groupby(cases, lambda case: case.id.model_key):
        tasks.append(Task(sets()[cases[position].id.set], list(group), position))
        position += len(tasks[-1].cases)
    made = []
    for source, own in groupby(tasks, lambda task: task.op_set.source):
        assert source
        for attempt in source(list(own), settings):
            skip_reads = sets()[attempt.record.case_id.set].built_in or in_worker.is_remote()
            made.append(
                replace(_finish_attempt(attempt), files_read={} if skip_reads else files_read())
            )
    return made


def finish(record: Record, draft: Draft) -> GeneratedCase:
    """Give a draft its expected outputs, bounds and outcome. Raise CaseFailure if it fails."""
    reference, remark = reference_outputs(draft)
    # A flag may let in a Flex or custom op that the set did not foresee, and gave no bound for.
    custom = {op.name for op in draft.model.operators() if op.custom}
    if custom - set(draft.emits or ()) and not (reference or draft.formula):
        record, draft = replace(record, upstream_tolerance=True), replace(draft, formula=within())
    with in_stage(Stage.BOUND, draft.place):
        bounds = bounds_of(draft, reference, record.case_id.mode)
        outputs, disputes = cross_check(draft, reference, bounds, record.upstream_tolerance)

    if disputes:
        first, *others = (dispute.text for dispute in disputes)
        record = replace(record, outcome=Outcome.DISPUTED, stage=Stage.CROSS_CHECK)
        record = replace(record, message=first, log="\n".join(others))
    elif reason := _nothing_to_test(draft, record.case_id.mode):
        return GeneratedCase(Packed(replace(record, outcome=Outcome.NOT_EMITTED, message=reason)))
    else:
        outcome = Outcome.OK if reference else Outcome.UNVERIFIED
        record = replace(record, outcome=outcome, message=remark, known_bug=draft.skipped_by)
    rewritten = not set(draft.emits or ()) <= {kernel.name for kernel in record.operators}
    record = replace(record, rewritten=rewritten, weak=is_weak(outputs), stateful=draft.stateful)
    invocations = tuple(map(Invocation, draft.inputs, outputs))
    return GeneratedCase(pack(Case(record, draft.flatbuffer, invocations)), tuple(disputes))


def failed(record: Record, failure: CaseFailure, signal: str = "") -> GeneratedCase:
    log = "" if failure.log == failure.message else failure.log
    record = replace(record, outcome=failure.outcome, stage=failure.stage, signal=signal)
    packed = Packed(replace(record, message=failure.message, log=log))
    return GeneratedCase(packed, (Failure(failure.outcome, f"{failure.message}\n{log}", signal),))


def with_known_bug(made: GeneratedCase, rules: RuleMatcher) -> Record:
    """Return the case's record, with the name of the rule that explains its failure."""
    record = made.packed.record
    if record.known_bug:  # a rule had it skipped
        rules.note_not_run(record)
        return record
    name = rules.note(record, made.failures)
    return replace(record, known_bug=name) if name and record.outcome.needs_rule else record


def _finish_attempt(attempt: Attempt) -> GeneratedCase:
    record, draft = attempt.record, attempt.draft
    try:
        made = finish(record, draft) if isinstance(draft, Draft) else failed(record, draft)
    except CaseFailure as failure:
        made = failed(record, failure)
    packed = replace(made.packed, files={**made.packed.files, **attempt.files})
    return replace(made, packed=packed, audit=attempt.audit)


def _nothing_to_test(draft: Draft, mode: Mode) -> str:
    if draft.emits is None:
        return ""
    model, plumbing = draft.model, set(PLUMBING) - set(draft.emits)
    if all(op.name in plumbing for op in model.operators()):
        return "no operator is left"
    stored = any(t.dtype == mode.weights and t.constant is not None for t in model.tensors())
    changed = stored if is_inexact(mode.weights) else model.is_quantized
    return "" if changed or mode is Mode.FLOAT else "the mode changed nothing"
