"""Compare the reference kernels and TensorFlow with the model's meaning, and so find who is wrong.

the reference kernels against the meaning -> the kernels
TensorFlow against the meaning            -> the converter
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from opgrid.flatmodel.arrays import Feed, all_finite, is_inexact
from opgrid.runners.backends.litert import OPTIMIZED, REFERENCE
from opgrid.runners.support.accuracy import shipped_accuracy
from opgrid.semantics.arithmetic.interval import Interval, NoMeaning, hull
from opgrid.semantics.comparison.accepted import Accepted, accepted, with_open_answers_of
from opgrid.semantics.comparison.compare import compare, is_accepted
from opgrid.semantics.comparison.difference import Difference, kinds_of
from opgrid.semantics.comparison.tolerance import Tolerance, Units
from opgrid.semantics.evaluation.against_graph import evaluate_against_graph
from opgrid.semantics.evaluation.evaluate import evaluate
from opgrid.semantics.slices import accepted_in_slices, is_sliced
from opgrid.suite.blame import Evidence, blame_for
from opgrid.suite.expected import Expected
from opgrid.suite.known_bugs import Failure, failures_of
from opgrid.suite.outcomes import Outcome, Stage
from opgrid.suite.results import Mismatch
from .reference import ReferenceRun
from .scales import culprit, scale_errors
from .source import Draft

# A lowered function that loses more than this many ULP has lost ten of its bits.
_LOWERING_ULPS = 1024

Outputs = dict[str, Expected]
Meaning = list[dict[str, Accepted]]  # for each invocation


def meaning_of(draft: Draft) -> Meaning:
    """Return what is accepted for each output. Raises NoMeaning."""
    if not draft.formula and all(is_sliced(draft.model, feed) for feed in draft.inputs):
        return [accepted_in_slices(draft.model, feed) for feed in draft.inputs]
    return _accepted(draft, evaluate(draft.model, draft.inputs))


def _accepted(draft: Draft, invocations: Sequence[Mapping[str, Interval]]) -> Meaning:
    def of(number: int, name: str, x: Interval) -> Accepted:
        return accepted(
            _as_the_set_allows(draft, number, name, x), draft.model.all_outputs[name].dtype
        )

    return [
        {name: of(number, name, x) for name, x in outputs.items()}
        for number, outputs in enumerate(invocations)
    ]


def _meaning_for_reference(draft: Draft, meaning: Meaning, reference: ReferenceRun) -> Meaning:
    """Add the losses that these kernels declare, if they need any."""
    pairs = zip(reference.outputs, meaning, strict=True)
    if all(is_accepted(got[name], right) for got, own in pairs for name, right in own.items()):
        return meaning
    accuracy = shipped_accuracy([OPTIMIZED if reference.optimized else REFERENCE])
    if any(map(accuracy.at, draft.model.operators())):
        with suppress(NoMeaning):  # with a loss, a shape or a branch could be another
            return _accepted(draft, evaluate(draft.model, draft.inputs, losses=accuracy.at))
    return meaning


def cross_check(
    draft: Draft, meaning: Meaning, reference: ReferenceRun | None
) -> tuple[list[Outputs], list[Failure]]:
    """Return each invocation's expected outputs and all disputes, the converter's first."""
    units = {name: _units_of(draft, name) for name in draft.model.all_outputs}
    unlike_graph = _converter_errors(draft, meaning, units)
    of_converter = [
        failure
        for (number, name), difference in unlike_graph.items()
        for failure in _disputes(draft, number, name, difference, model_is_wrong=True)
    ]
    if not of_converter:  # a model that means something else says nothing of its scales
        for (number, name), loss in scale_errors(draft, meaning).items():
            of_converter += _disputes(draft, number, name, loss, True, culprit(draft, name))
    of_converter.sort(key=_error_of, reverse=True)  # the first one names the case's bug
    lenient = _meaning_for_reference(draft, meaning, reference) if reference else meaning
    outputs, of_kernels = list[Outputs](), list[Failure]()
    for number, own in enumerate(meaning):
        outputs.append({})
        for name, right in own.items():
            opinion = draft.opinion.outputs[number][name] if draft.opinion else None
            if opinion is not None and not all_finite(draft.inputs):
                right = with_open_answers_of(right, opinion)
            value = reference.outputs[number][name] if reference else right.ideal
            for_kernels = replace(lenient[number][name], ideal=right.ideal)
            difference = compare(value, for_kernels, units[name].scale)
            of_kernels += _disputes(draft, number, name, difference, model_is_wrong=False)
            second = opinion if (number, name) in unlike_graph else None
            outputs[-1][name] = Expected(value, right, units[name], second)
    return outputs, of_converter + of_kernels


def cross_check_without_meaning(
    draft: Draft, reference: ReferenceRun | None
) -> tuple[list[Outputs], list[Failure]]:
    """Compare the two answers with each other. If there is only one, it stands for both."""
    answers = [each.outputs for each in (reference, draft.opinion) if each]
    outputs, disputes = list[Outputs](), list[Failure]()
    for number, (values, opinions) in enumerate(zip(answers[0], answers[-1], strict=True)):
        outputs.append({})
        for name, opinion in opinions.items():
            value, tolerance = values[name], _tolerance_of(draft, number, name)
            if difference := compare(value, tolerance.accepted(opinion), tolerance.units.scale):
                follows_model = bool(reference and _follows_meaning(draft, reference, number, name))
                disputes += _disputes(draft, number, name, difference, model_is_wrong=follows_model)
                outputs[-1][name] = Expected.within(tolerance, value, opinion)
            else:  # upstream ships TensorFlow's answer
                outputs[-1][name] = Expected.within(
                    tolerance, opinion if tolerance.upstream else value
                )
    return outputs, disputes


def _converter_errors(
    draft: Draft, meaning: Meaning, units: Mapping[str, Units]
) -> dict[tuple[int, str], Difference]:
    """By invocation and output. `got` is what the model means, and `want` TensorFlow's answer."""
    if draft.opinion is None:
        return {}
    answers = draft.opinion.outputs

    def against(meaning: Meaning, answers: Sequence[Feed]) -> dict[tuple[int, str], Difference]:
        found = {
            (number, name): compare(answers[number][name], right, units[name].scale)
            for number, outputs in enumerate(meaning)
            for name, right in outputs.items()
        }
        # How TensorFlow's draws depend on each other says nothing of the converter. Its threads
        # share draws between the rows of a Multinomial.
        return {key: _turned(d) for key, d in found.items() if d and d.check != "correlation"}

    if wrong := against(meaning, answers):  # perhaps only by what the mode and folding have rounded
        try:
            meaning = _accepted(
                draft,
                evaluate_against_graph(draft.model, draft.inputs, draft.opinion.graph),
            )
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
                if difference := compare(got, Tolerance(ulps=_LOWERING_ULPS).accepted(want)):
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


def _disputes(
    draft: Draft,
    number: int,
    name: str,
    difference: Difference | None,
    model_is_wrong: bool,
    remark: str = "",
) -> list[Failure]:
    if difference is None:
        return []
    blame = blame_for(
        Evidence(Outcome.DISPUTED, Stage.CROSS_CHECK, converted=True, model_is_wrong=model_is_wrong)
    )
    author = draft.opinion.author if draft.opinion else ""
    who = f"the model differs from {author}" if model_is_wrong else "reference kernels"
    wrong = (Mismatch.of(each, name, number, len(draft.inputs)) for each in kinds_of(difference))
    return [
        replace(failure, text=f"{failure.text} ({remark or who})")
        for mismatch in wrong
        for failure in failures_of(Outcome.DISPUTED, mismatch, blame)
    ]


def _follows_meaning(draft: Draft, reference: ReferenceRun, number: int, name: str) -> bool:
    """A case with fixed tolerances is not judged by its meaning, but may still have one."""
    try:
        meaning = _meaning_for_reference(draft, meaning_of(draft), reference)
    except NoMeaning:
        return False
    return is_accepted(reference.outputs[number][name], meaning[number][name])


def _units_of(draft: Draft, name: str) -> Units:
    lattice = draft.model.output_lattice(draft.model.all_outputs[name])
    return Units.of(lattice, fully_quantized=draft.mode.is_integer)


def _tolerance_of(draft: Draft, number: int, name: str) -> Tolerance:
    if draft.tolerances:
        return draft.tolerances[name]
    upstream = draft.formula is None or draft.model.is_quantized
    return _stated(draft, number, name) or Tolerance(
        units=_units_of(draft, name), upstream=upstream
    )


def _stated(draft: Draft, number: int, name: str) -> Tolerance | None:
    """Return the set's own bound for a float output of a model that is not quantized."""
    opinion, is_float = draft.opinion, is_inexact(draft.model.all_outputs[name].dtype)
    if not (draft.formula and opinion and is_float) or draft.model.is_quantized:
        return None
    return draft.formula.tolerance(name, opinion.exact[number][name], opinion.operands[number])


def _as_the_set_allows(draft: Draft, number: int, name: str, x: Interval) -> Interval:
    """Widen an output by its set's `bound`."""
    if not (tolerance := _stated(draft, number, name)):
        return x
    room = tolerance.allowed(accepted(x, draft.model.all_outputs[name].dtype).ideal)
    return hull(replace(x, typical=None), Interval.exact(x.ideal, x.precision).widened(0, room))
