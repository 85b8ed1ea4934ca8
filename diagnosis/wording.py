"""Say a cause in words: a sentence for its title, who is at fault, and its counts."""

import re
from collections import Counter
from collections.abc import Sequence

from opgrid.suite.blame import Blame
from opgrid.suite.cases import tested_kernels
from opgrid.suite.outcomes import Outcome, RunOutcome, Stage
from .causes import Cause
from .conditions import Term

_RELATIONS = {"=": "is", "!=": "is not", ">": "is above", "<": "is below"}
_MEASURES = {
    "value": "{name} {test}",
    "rank": "the rank of {name} {test}",
    "last": "the last size in {name} {test}",
    "first": "the first size in {name} {test}",
    "any": "the largest size in {name} {test}",
    "largest": "the largest size in {name} {test}",
    "smallest": "the smallest size in {name} {test}",
    "size": "the number of elements in {name} {test}",
}
_QUALITIES = {  # if true, and if false
    "dynamic": ("{name} is dynamic", "{name} is static"),
    "empty": ("{name} is empty", "{name} is not empty"),
    "uneven": ("the parts of {name} differ", "the parts of {name} are equal"),
    "ragged": tuple(f"the last size in {{name}} is {a} multiple of 8" for a in ("no", "a")),
    "tail": tuple(f"{{name}} holds {a} multiple of 8 elements" for a in ("no", "a")),
}
_FAULTS = 3  # in a title, where the cases cannot tell several apart
_QUANTIZABLE = {"int8", "uint8", "int16"}
_ADJECTIVES = (
    "dynamic",
    "empty",
    "quantized",
    "constant",
    "sparse",
    "repeated",
    "all zeros",
    "without a bias",
)
_DEEDS: dict[str, str] = {
    Outcome.CONVERTER_ERROR: "does not convert",
    Outcome.REFERENCE_ERROR: "converts, but does not run",
    Outcome.TF_ERROR: "fails in its framework",
    Outcome.ILLEGAL_MODEL: "is an illegal model",
    Outcome.SET_ERROR: "cannot be built",
    Outcome.OPGRID_ERROR: "cannot be made",
    Outcome.TIMEOUT: "hangs",
    RunOutcome.PARTLY: "now compiles only in part",
}


def title(cause: Cause) -> str:
    """Return a sentence with the operator, its types, and its fault or symptom and condition."""
    kernels = {k for e in cause.direct or cause.failures for k in tested_kernels(e.info.operators)}
    own = [k for k in kernels if k.name in cause.operators or not cause.operators]
    types = sorted({kernel.dtype for kernel in own} - {""})
    # A term that names the one type is said with the operator.
    terms = [t for t in cause.condition.terms if [t.value] != types or t.relation != "="]
    if cause.is_refusal:
        return f"{_subject(cause)} seems to be refused: {cause.smallest.refusal_words}"
    if not all(each.builtins for each in cause.failures):
        types = []
    on = f" on {listed(types, 'or', 'other types')}" if types else ""
    if cause.as_if:
        return f"{_subject(cause)}{on} behaves as if {', or as if '.join(cause.as_if[:_FAULTS])}"
    if types and set(types) <= _QUANTIZABLE:
        quantized = {each.info.case_id.mode.is_integer for each in cause.direct or cause.failures}
        if quantized == {True}:
            terms = [term for term in terms if not _says_quantized(term)]
        if len(quantized) == 1 and cause.operators != ("DEQUANTIZE",):
            on = on.replace(" on ", " on quantized " if quantized.pop() else " on unquantized ")
    known = cause.condition.terms[: cause.condition.tested]
    tested = listed([_clause(term) for term in terms if term in known], most=4)
    guessed = listed([_clause(term) for term in terms if term not in known], most=4)
    clauses = f"{tested}, and perhaps {guessed}" if tested and guessed else tested or guessed
    most = 2 * cause.counts.failing_inside > cause.counts.inside
    share = "" if cause.is_clean else f" in {'most' if most else 'some'} cases"
    when = f" {'where' if share else 'when'} {clauses}" if clauses else ""
    doubt = " (a guess)" if guessed and not tested else ""
    return f"{_subject(cause)}{on} {_deed(cause)}{share}{when}{doubt}"


def _says_quantized(term: Term) -> bool:
    return term.feature.kind == "family" or term.feature.name == "quantized"


def at_fault(cause: Cause) -> str:
    """Name the back end by its column's label, which tells two runs of one back end apart."""
    blamed = next(each for each in cause.failures if each.blame is cause.blame)
    return cause.backend if blamed.culprit == blamed.backend else blamed.culprit


def verdict(cause: Cause) -> str:
    """Return the condition, with counts over every case of the sets that were compared."""
    counts, condition, sentences = cause.counts, str(cause.condition), []
    if cause.operators and cause.direct and not all(each.lone_builtin for each in cause.direct):
        scope = f"with {listed(cause.operators)}"
        condition = f"{scope}, {condition}" if cause.condition.terms else f"every model {scope}"
    elif cause.operators and not cause.condition.terms and counts.outside:
        condition = f"every lone {cause.operators[0]}"
    if cause.is_refusal:
        return f"{len(cause.failures):,} cases end in this error"
    if cause.condition.tested:
        terms, count = cause.condition.terms, cause.condition.tested
        tested, guessed = (listed(list(map(str, part))) for part in (terms[:count], terms[count:]))
        condition = f"Tested by experiment: {tested}" + f"; and perhaps {guessed}" * bool(guessed)
        condition += "" if cause.is_nearly_clean else ", which is needed but not enough"
    elif not cause.is_nearly_clean:
        condition = "No clean condition" + f"; the nearest is {condition}" * bool(
            cause.condition.terms
        )
    if cause.direct:
        inside = f"{counts.failing_inside:,} of {counts.inside:,} fail{_remarks(cause)}"
        others = f", {counts.failing_outside:,} of {counts.outside:,} others" * bool(counts.outside)
        sentences.append(f"{condition}: {inside}{others}")
    if larger := len(cause.in_larger_models):
        sentences.append(f"{larger:,} in larger models that hold such an operator")
    if cause.elsewhere:
        sentences.append(f"{cause.elsewhere:,} more in other sets")
    return "; ".join(sentences)


def details(cause: Cause) -> list[str]:
    """Return the lines that follow a cause's title in plain text."""
    smallest, sets = cause.smallest, listed(cause.sets, rest="more sets")
    lines = [verdict(cause), f"At fault: {at_fault(cause)}. Seen in {sets}"]
    lines += [f"Known bug: {smallest.known_bug}"] * bool(smallest.known_bug)
    lines.append(f"Smallest: {smallest.info.id}")
    if smallest.result:
        lines += [f"  {line}" for line in smallest.result.explanation()]
    else:
        lines.append(f"  {smallest.outcome} ({smallest.info.stage}): {smallest.message}")
        lines += [f"  It looks like the known bug {cause.resembles}."] * bool(cause.resembles)
    if cause.neighbour and "shows" not in cause.neighbour.params:  # witnesses differ in all
        lines.append(f"It passes with {cause.difference}")
    return lines


def listed(words: Sequence[str], joint: str = "and", rest: str = "more", most: int = 3) -> str:
    if len(words) > most + 1:
        words = [*words[:most], f"{len(words) - most} {rest}"]
    return f"{', '.join(words[:-1])} {joint} {words[-1]}" if len(words) > 1 else "".join(words)


def _remarks(cause: Cause) -> str:
    counts, remarks = cause.counts, []
    if other_causes := counts.failing_inside - len(cause.direct):
        remarks.append(f"{other_causes:,} under another cause")
    if counts.weak_inside:
        remarks.append(f"{counts.weak_inside:,} too weak to show it")
    return f" ({'; '.join(remarks)})" if remarks else ""


def _subject(cause: Cause) -> str:
    if cause.operators:
        alone = cause.direct and all(each.lone_builtin for each in cause.direct)
        return f"{'' if alone else 'A model with '}{listed(cause.operators)}"
    counts = Counter(name for each in cause.failures for name in sorted(each.builtins))
    if all(each.builtins for each in cause.failures):  # one that did not convert has none
        return f"A model with {listed([name for name, _ in counts.most_common()], 'or', 'others')}"
    return f"A case of {listed(cause.sets, 'or', 'other sets')}"


def _deed(cause: Cause) -> str:
    first = cause.smallest
    stage = (first.result or first.info).stage
    if first.outcome in (RunOutcome.MISMATCH, Outcome.DISPUTED):
        return _wrong_answer(cause)
    if first.outcome == Outcome.CONVERTER_ERROR and first.is_illegal:
        return "converts to an illegal model"
    if first.outcome == RunOutcome.CRASH and "Sanitizer: " in first.message:
        return f"is stopped by {first.message}"
    if first.outcome == RunOutcome.CRASH:
        victim = {Stage.CONVERTER: " the converter", Stage.TENSORFLOW: " its framework"}.get(
            stage, ""
        )
        return f"crashes{victim}" + f" with {first.signal}" * bool(first.signal)
    if first.outcome == RunOutcome.ERROR:
        return {Stage.LOAD: "fails to load", Stage.INVOKE: "fails to run"}.get(stage, "fails")
    if first.outcome == Outcome.REFERENCE_ERROR and cause.blame is not Blame.CONVERTER:
        return "fails to run"
    return _DEEDS.get(first.outcome, f"is now {first.outcome.replace('_', ' ')}")


def _wrong_answer(cause: Cause) -> str:
    if cause.smallest.symptom != "wrong values":
        return f"gives the {cause.smallest.symptom}"
    if cause.blame is Blame.CONVERTER:
        return "differs from its graph"
    results = (each.result for each in cause.direct or cause.failures)
    worst = [result.mismatches[0] for result in results if result and result.mismatches]
    got, units = {each.got for each in worst}, {each.unit for each in worst}
    if len(got) == 1 and (len(worst) > 2 or worst[0].error is None):
        return f"wrongly gives {got.pop()}"
    if units in ({"steps"}, {"ULP"}) and all(each.error and each.error < 1e4 for each in worst):
        error = f"{max(each.error or 0 for each in worst):,.1f}".removesuffix(".0")
        return f"is off by up to {error} {units.pop().removesuffix('s' * (error == '1'))}"
    return "gives wrong values"


def _clause(term: Term) -> str:
    kind, name, aspect = term.feature
    test = f"{_RELATIONS[term.relation]} {term.spelled}"
    if kind == "family":
        return f"the mode is {'' if term.value else 'not '}{name.replace(' mode', ' one')}"
    if kind in ("mode", "values"):
        return f"the {'mode' if kind == 'mode' else 'kind of values'} {test}"
    if kind == "operator":
        return f"the model holds {name}"
    if kind == "trait":
        owner, name = _trait(name)
        if name in _ADJECTIVES and isinstance(term.value, bool):
            return f"{owner or 'it'} is {'' if term.value else 'not '}{name}"
        if name == "runtime sizes":
            return f"{'an' if term.value else 'no'} axis or size is given at run time"
        if name == "broadcasts":
            return "it broadcasts" if term.value else "its operands have one shape"
        name = owner if name == "shape" else f"the {name} of {owner}" if owner else f"its {name}"
    if aspect in _QUALITIES:
        return _QUALITIES[aspect][not term.value].format(name=name)
    if aspect == "any" and term.relation == ">":
        return f"{name} {test} on some axis"
    return _MEASURES[aspect].format(name=name, test=test)


def _trait(name: str) -> tuple[str, str]:
    """Split a trait's name into the tensor that it is about, if any, and the rest."""
    match = re.fullmatch(r"input(\d)_(.+)|output_(shape|type.*)", name)
    if not match:
        return "", name.replace("_", " ")
    return (
        (f"input {match[1]}", match[2].replace("_", " "))
        if match[1]
        else ("the output", match[3].replace("_", " "))
    )
