"""What `opgrid explain` prints."""

import math
from collections.abc import Iterator, Sequence

from opgrid.diagnosis.explanation import Explanation, JudgedRun
from opgrid.flatmodel.arrays import DTYPES
from opgrid.runners.operators import JudgedOutput
from opgrid.semantics.comparison.accepted import checked_share
from opgrid.semantics.records.builtin import type_name
from opgrid.suite.cases import CaseInfo
from opgrid.suite.outcomes import Outcome, RunOutcome
from .progress import counted

_COLUMNS = ("#", "operator", "type", "shape", "worst at", "got", "ideal", "low..high", "")
_WIDEST_VALUE, _LINES_SHOWN = 32, 5
_OF_FORM = ("shape", "dtype")
_OPENED = "once its intermediates are outputs"


def print_explanation(found: Explanation, info: CaseInfo | None) -> None:
    rows = [_COLUMNS, *(_row(step, found) for step in found.steps)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    print("", *_legality(found), *_operators(found), *_outputs(found), *_gaps(found), sep="\n")
    if info and info.must_refuse:
        print("This case is wrong on purpose. In `opgrid run`, a back end passes by refusing it.")
    if info and info.outcome is Outcome.DISPUTED:
        known = f" (known bug: {info.known_bug})" if info.known_bug else ""
        print(f"The generator disputed this case{known}:\n  {info.message}")


def _row(step: JudgedOutput, found: Explanation) -> tuple[str, ...]:
    worst, values = step.worst, ("", "", "", "")
    if worst:
        when = f"{step.invocation}:" if len(found.subject.feeds) > 1 else ""
        got, ideal, low, high = map(_short, (worst.got or "-", worst.ideal, worst.low, worst.high))
        values = f"{when}{list(worst.index)}".replace(" ", ""), got, ideal, f"{low}..{high}"
    shape = "" if step.shape is None else "x".join(map(str, step.shape)) or "scalar"
    dtype = type_name(step.tensor) if step.tensor else ""
    return str(step.position), step.operator.name, dtype, shape, *values, _remark(step, found)


def _short(value: str) -> str:
    return value if len(value) <= _WIDEST_VALUE else f"{value[: _WIDEST_VALUE - 3]}..."


def _remark(step: JudgedOutput, found: Explanation) -> str:
    if step.difference and (form := step.difference.check) in _OF_FORM:
        return f"<- FIRST: wrong {form}" if step is found.first_wrong else f"<- wrong {form}"
    if step.difference:
        return "<- FIRST to leave its interval" if step is found.first_wrong else "<- leaves it too"
    if any(each.operator is step.operator for each in found.violations):
        return "<- ILLEGAL"
    if step.no_meaning:
        return "no meaning"
    if not (step.tensor and step.tensor.dtype in DTYPES):
        return "gives no values"
    if not step.judged:
        return "not observed"
    return f"{_unchecked(step.checked)} unchecked" if step.checked < 1 else ""


def _unchecked(checked: float) -> str:
    return f"{math.ceil(round(1000 * (1 - checked), 6)) / 10:g}%"  # never rounded down to 0


def _legality(found: Explanation) -> Iterator[str]:
    if found.violations:
        yield "The model is illegal. That is the fault of whoever wrote it, and of no back end:"
        yield from (f"  {each}" for each in found.violations[:_LINES_SHOWN])
    if len(found.violations) > _LINES_SHOWN:
        yield f"  and {len(found.violations) - _LINES_SHOWN:,} more"


def _operators(found: Explanation) -> Iterator[str]:
    if first := found.first_wrong:
        when = f", in invocation {first.invocation}" if len(found.subject.feeds) > 1 else ""
        check = first.difference and first.difference.check
        fault = f"give a wrong {check}" if check in _OF_FORM else "leave its interval"
        yield f"Operator {_named([first])} is the first to {fault}{when}:"
        yield f"  {first.difference}"
        if unseen := found.unseen_sources:
            yield f"The fault may also lie in {_named(unseen)}, whose values were not observed."
    elif judged := {step.position for step in found.steps if step.judged}:
        total = counted(found.steps[-1].position + 1, "operator")
        yield f"No operator leaves its interval ({len(judged):,} of {total} judged)."
    else:
        yield "No operator was judged."


def _outputs(found: Explanation) -> Iterator[str]:
    unchanged, opened = found.unchanged, found.opened
    if not unchanged.ran:
        yield from _trouble(unchanged, "the unchanged model")
    if unchanged.wrong:
        yield "The outputs of the unchanged model are wrong:"
        yield from (f"  {line}" for line in unchanged.wrong[:_LINES_SHOWN])
    elif unchanged.ran and found.subject.outputs:
        yield "The outputs of the unchanged model are accepted."
    elif unchanged.ran:
        reason = "is illegal" if found.violations else "has no meaning"
        yield f"The outputs of the unchanged model are not judged, because it {reason}."
    if not opened.ran and opened.result.message != unchanged.result.message:
        yield from _trouble(opened, f"the model {_OPENED}")
    if unchanged.failed and opened.ran and not found.first_wrong:
        if opened.wrong:
            yield "No operator explains that: the fault is in one that was not judged in full."
        elif opened is not unchanged:
            yield f"Nothing is wrong {_OPENED}, which keeps operators apart."
            yield "So a fusion of operators is at fault, or the reuse of memory between them."
    before, after = unchanged.result.delegation, opened.result.delegation
    if before or after:
        changed = f"; {_OPENED}: {after}" if after and after != before else ""
        yield f"Delegated: {before or 'unknown'}{changed}."
    if after == "none":
        yield "The delegate took no part: these values are the CPU kernels'."


def _trouble(run: JudgedRun, what: str) -> Iterator[str]:
    result = run.result
    verb = "declines" if result.outcome is RunOutcome.UNSUPPORTED else "fails on"
    yield f"{result.backend} {verb} {what}:"
    yield from (f"  {line}" for line in result.explanation())


def _gaps(found: Explanation) -> Iterator[str]:
    if open_steps := [step for step in found.steps if step.checked < 1]:
        yield f"Some elements are unchecked, as they accept any value, in {_named(open_steps)}."
    rights = (e.accepted for own in found.subject.outputs for e in own.values() if e.has_meaning)
    if (share := min(map(checked_share, rights), default=1)) < 1:
        yield f"Of an output of the unchanged model, up to {_unchecked(share)} is unchecked."
    if reasons := {s.position: s.no_meaning for s in found.steps if s.no_meaning}:
        yield f"The model has no known meaning at {counted(len(reasons), 'operator')}:"
        yield from [f"  {number}: {reason}" for number, reason in reasons.items()][:_LINES_SHOWN]


def _named(steps: Sequence[JudgedOutput]) -> str:
    names = list(dict.fromkeys(f"{step.position} ({step.operator.name})" for step in steps))
    more = f" and {len(names) - _LINES_SHOWN:,} more" if len(names) > _LINES_SHOWN else ""
    return ", ".join(names[:_LINES_SHOWN]) + more
