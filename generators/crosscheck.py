"""Compare the reference kernels and TensorFlow with the model's meaning, and so find who is wrong.

the reference kernels against the meaning -> the kernels
TensorFlow against the meaning            -> the converter
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from opgrid.flatmodel.arrays import Array, Feed, all_finite, is_inexact, widen
from opgrid.flatmodel.model import Model
from opgrid.semantics.arithmetic.interval import Interval, NoMeaning, hull
from opgrid.semantics.bounds.bound import Bound, lattice_bound, tolerance
from opgrid.semantics.bounds.compare import compare_within
from opgrid.semantics.bounds.formula import stated_bound
from opgrid.semantics.comparison.accepted import Accepted, accepted, with_open_answers_of
from opgrid.semantics.comparison.compare import compare
from opgrid.semantics.comparison.difference import Difference, kinds_of
from opgrid.semantics.comparison.profiles import Profile
from opgrid.semantics.evaluation.evaluate import evaluate
from opgrid.suite.blame import Blame
from opgrid.suite.expected import Expected
from opgrid.suite.known_bugs import Failure, failures_of
from opgrid.suite.modes import Mode
from opgrid.suite.outcomes import Outcome
from opgrid.suite.results import Mismatch
from .source import Draft

# A lowered function that loses more than this many ULP has lost ten of its bits.
_LOWERING_ULPS = 1024

Outputs = dict[str, Expected]
Meaning = list[dict[str, Accepted]]  # for each invocation


def meaning_of(draft: Draft, against_graph: bool = False) -> Meaning:
    """Return what is accepted for each output. Raises NoMeaning."""
    model, meaning = draft.model, []
    folding = draft.opinion.folding_error if draft.opinion and against_graph else 0
    for number, outputs in enumerate(
        evaluate(model, draft.inputs, "declared", against_graph, folding)
    ):
        own = {name: _as_the_set_allows(draft, number, name, x) for name, x in outputs.items()}
        meaning.append({name: accepted(x, model.outputs[name].dtype) for name, x in own.items()})
    return meaning


def cross_check(
    draft: Draft, meaning: Meaning, reference: Sequence[Feed] | None, mode: Mode
) -> tuple[list[Outputs], list[Failure]]:
    """Return each invocation's expected outputs and all disputes, the converter's first."""
    outputs, disputes = list[Outputs](), list[Failure]()
    bounds = {name: _lattice_of(draft.model, name, mode) for name in draft.model.outputs}
    wrong = _converter_errors(draft, meaning, bounds)
    for number, right in enumerate(meaning):
        outputs.append({})
        for name, bound in bounds.items():
            if draft.opinion and not all_finite(draft.inputs):
                right[name] = with_open_answers_of(right[name], draft.opinion.outputs[number][name])
            value = reference[number][name] if reference else right[name].ideal
            differs = compare(value, right[name], bound.scale)
            disputes += _failures(draft, number, name, differs, Blame.REFERENCE)
            second = (
                draft.opinion.outputs[number][name]
                if (number, name) in wrong and draft.opinion
                else None
            )
            outputs[-1][name] = Expected(value, bound, second, right[name])
    theirs = [f for key in wrong for f in _failures(draft, *key, wrong[key], Blame.CONVERTER)]
    theirs.sort(key=_error_of, reverse=True)  # the first one names the case's bug
    return outputs, theirs + disputes


def cross_check_by_bounds(
    draft: Draft, reference: Sequence[Feed] | None, mode: Mode, flat: bool
) -> tuple[list[Outputs], list[Failure]]:
    """Compare the two answers with each other, for a case that is not judged by its meaning.

    `flat` uses upstream's tolerance, and ships TensorFlow's answer where the two agree.
    """
    answers = [each for each in (reference, draft.opinion and draft.opinion.outputs) if each]
    profile = Profile.UPSTREAM if flat else Profile.STRICT
    outputs, disputes = list[Outputs](), list[Failure]()
    for number, (values, opinions) in enumerate(zip(answers[0], answers[-1], strict=True)):
        outputs.append({})
        for name, opinion in opinions.items():
            value, bound = values[name], _lattice_of(draft.model, name, mode)
            bound = draft.bounds[name] if draft.bounds else _stated(draft, number, name) or bound
            differs = None if value is opinion else compare_within(value, opinion, bound, profile)
            if differs:
                blame = _blame_by_meaning(draft, number, name, value)
                disputes += _failures(draft, number, name, differs, blame)
            value = opinion if flat and not differs else value
            outputs[-1][name] = Expected(value, bound, opinion if differs else None)
    return outputs, disputes


def _converter_errors(
    draft: Draft, meaning: Meaning, bounds: Mapping[str, Bound]
) -> dict[tuple[int, str], Difference]:
    """By invocation and output. `got` is what the model means, and `want` TensorFlow's answer."""
    if draft.opinion is None:
        return {}
    answers = draft.opinion.outputs

    def against(meaning: Meaning, answers: Sequence[Feed]) -> dict[tuple[int, str], Difference]:
        found = {
            (number, name): compare(answers[number][name], right, bounds[name].scale)
            for number, outputs in enumerate(meaning)
            for name, right in outputs.items()
        }
        return {key: _turned(difference) for key, difference in found.items() if difference}

    if wrong := against(meaning, answers):  # perhaps only by what the mode and folding have rounded
        try:
            meaning = meaning_of(draft, against_graph=True)
            wrong = against(meaning, answers)
        except NoMeaning:  # with that rounding, a shape or a branch could be another
            wrong = {}
    if wrong and draft.opinion.in_own_types:  # constants are folded in those, and may cancel
        still = against(meaning, draft.opinion.in_own_types())
        wrong = {key: difference for key, difference in wrong.items() if key in still}
    if not wrong and draft.opinion.is_one_function and len(draft.model.main.operators) > 1:
        return _lowering_errors(draft, answers)
    return wrong


def _lowering_errors(draft: Draft, answers: Sequence[Feed]) -> dict[tuple[int, str], Difference]:
    """Find where the operators that replace one function overflow or cancel, however well run."""
    wrong = {}
    plain = not any(tensor.lattice or tensor.dtype == "float16" for tensor in draft.model.tensors())
    rounded = evaluate(draft.model, draft.inputs, "rounded") if plain else ()
    for number, outputs in enumerate(rounded):
        for name, x in outputs.items():
            if (want := answers[number][name]).dtype == np.float32:
                got = np.where(np.isfinite(want), accepted(x, "float32").ideal, want)
                if difference := compare_within(got, want, Bound(ulps=_LOWERING_ULPS)):
                    wrong[number, name] = difference
    return wrong


def _error_of(failure: Failure) -> float:
    return (failure.extent and failure.extent.error[1]) or math.inf


def _turned(difference: Difference) -> Difference:
    return replace(
        difference,
        got=difference.want,
        want=difference.got,
        others=tuple(map(_turned, difference.others)),
        extents=tuple(replace(each, got=each.want, want=each.got) for each in difference.extents),
    )


def _failures(
    draft: Draft, number: int, name: str, difference: Difference | None, blame: Blame
) -> list[Failure]:
    who = "the model differs from TensorFlow" if blame is Blame.CONVERTER else "reference kernels"
    wrong = (Mismatch.of(each, name, number, len(draft.inputs)) for each in kinds_of(difference))
    return [
        replace(failure, text=f"{failure.text} ({who})")
        for mismatch in wrong
        for failure in failures_of(Outcome.DISPUTED, mismatch, blame)
    ]


def _blame_by_meaning(draft: Draft, number: int, name: str, value: Array) -> Blame:
    with suppress(NoMeaning):
        if compare(value, meaning_of(draft)[number][name]) is None:
            return Blame.CONVERTER
    return Blame.REFERENCE


def _lattice_of(model: Model, name: str, mode: Mode) -> Bound:
    return lattice_bound(model.output_lattice(model.outputs[name]), fully_quantized=mode.is_integer)


def _stated(draft: Draft, number: int, name: str) -> Bound | None:
    """Return the set's own bound for a float output of a model that is not quantized."""
    opinion, is_float = draft.opinion, is_inexact(draft.model.outputs[name].dtype)
    if not (draft.formula and opinion and is_float) or draft.model.is_quantized:
        return None
    return stated_bound(draft.formula, name, opinion.exact[number][name], opinion.operands[number])


def _as_the_set_allows(draft: Draft, number: int, name: str, x: Interval) -> Interval:
    """Widen an output by its set's `bound` or `allowance`."""
    if bound := _stated(draft, number, name):
        ideal = accepted(x, draft.model.outputs[name].dtype).ideal
        room = tolerance(ideal, bound, Profile.STRICT)
        return hull(replace(x, typical=None), Interval.exact(x.ideal, x.precision).widened(0, room))
    lattice = draft.model.output_lattice(draft.model.outputs[name]) if draft.allowance else None
    if not (lattice and (allowed := draft.allowance.get(lattice.dtype.removeprefix("u")))):
        return x
    if x.is_real:
        return x.widened(0, allowed[0] * lattice.scale)
    steps = math.floor(allowed[0])
    low, high = (
        np.clip(widen(end) + shift, *lattice.limits)
        for end, shift in ((x.low, -steps), (x.high, steps))
    )
    return x.between(x.ideal, low.astype(x.ideal.dtype), high.astype(x.ideal.dtype))
