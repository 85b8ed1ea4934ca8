"""Adapt a case's expected outputs to a profile, and to a runtime's declared accuracy."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from opgrid.flatmodel.arrays import dtype_name, is_inexact, widen
from opgrid.flatmodel.model import read_model
from opgrid.semantics.arithmetic.interval import Interval, NoMeaning, hull
from opgrid.semantics.comparison.accepted import Accepted, accepted, outside
from opgrid.semantics.comparison.difference import form_difference
from opgrid.semantics.comparison.profiles import Profile
from opgrid.semantics.comparison.tolerance import Tolerance
from opgrid.semantics.evaluation.evaluate import evaluate
from opgrid.suite.cases import Case, Invocation
from opgrid.suite.expected import Expected
from opgrid.suite.outcomes import Outcome
from .support.accuracy import Accuracy


def under_profile(case: Case, profile: Profile) -> Case:
    """Raises NoMeaning if float16 leaves even the shapes or the control flow open."""
    outputs = [each.outputs for each in case.invocations]
    if profile is Profile.STRICT:
        return case
    if not all(each.has_meaning for own in outputs for each in own.values()):
        outputs = [
            {name: _tolerated(each, profile) for name, each in own.items()} for own in outputs
        ]
    elif profile.half_precision:
        inputs = [each.inputs for each in case.invocations]
        halves = evaluate(read_model(case.model), inputs, "float16")
        outputs = [
            {name: or_in_float16(each, half[name]) for name, each in own.items()}
            for own, half in zip(outputs, halves, strict=True)
        ]
    elif profile.bit_exact and case.info.outcome is not Outcome.UNVERIFIED:
        outputs = [
            {name: _as_reference(each, case) for name, each in own.items()} for own in outputs
        ]
    elif profile.flat:
        outputs = [
            {name: _by_upstream(each, case) for name, each in own.items()} for own in outputs
        ]
    return _with_outputs(case, outputs)


def with_accuracy(case: Case, profile: Profile, accuracy: Accuracy) -> Case:
    """Widen a case that is under its profile. Return the same case if no loss applies to it."""
    names, outputs = (
        (each.name for each in case.info.operators),
        [e.outputs for e in case.invocations],
    )
    if not (
        accuracy.touches(names) and all(e.has_meaning for own in outputs for e in own.values())
    ):
        return case
    model, inputs = read_model(case.model), [each.inputs for each in case.invocations]
    if not any(map(accuracy.at, model.operators())):
        return case
    try:
        lossy = evaluate(
            model, inputs, "float16" if profile.half_precision else "declared", accuracy.at
        )
    except NoMeaning:  # with the loss, a shape or a branch could be another
        return case

    def widened(expected: Expected, x: Interval) -> Expected:
        in_integers = expected.units.scale or not is_inexact(dtype_name(expected.right))
        if profile.bit_exact and in_integers:
            return expected
        return or_in_float16(expected, x) if profile.half_precision else or_lossy(expected, x)

    pairs = zip(outputs, lossy, strict=True)
    return _with_outputs(case, [{n: widened(e, x[n]) for n, e in own.items()} for own, x in pairs])


def _with_outputs(case: Case, outputs: Sequence[dict[str, Expected]]) -> Case:
    pairs = zip(case.invocations, outputs, strict=True)
    return replace(case, invocations=tuple(Invocation(each.inputs, own) for each, own in pairs))


def or_lossy(expected: Expected, lossy: Interval) -> Expected:
    """The stored intervals stay accepted: a set's own bound may have widened them."""
    own = expected.accepted
    wider = accepted(lossy, dtype_name(own.ideal))
    if wider.ideal.shape != own.ideal.shape:
        return expected
    if own.ideal.dtype.kind not in "cO":
        with np.errstate(invalid="ignore"):
            low, high = np.fmin(wider.low, own.low), np.fmax(wider.high, own.high)
        wider = replace(wider, ideal=own.ideal, low=low, high=high)
    if own.typical is None:
        wider = replace(wider, typical=None, leaning=None)
    return replace(expected, accepted=wider)


def or_in_float16(expected: Expected, half: Interval) -> Expected:
    """Elements that may overflow float16 are not judged: some devices saturate instead."""
    own = expected.accepted
    if own.ideal.dtype.kind not in "cO":
        with np.errstate(all="ignore"):
            exact = own.ideal if not half.is_real else widen(own.ideal)
            ends = (end.astype(exact.dtype) for end in (own.low, own.high))
            half = hull(half, half.between(exact, *ends)) if not half.random else half
            overflows = (
                np.isinf(half.magnitude) & np.isfinite(half.ideal)
                if half.is_real
                else np.array(False)
            )
            half = half.open(overflows).nan_too(overflows)
    return replace(expected, accepted=accepted(half, dtype_name(own.ideal)))


def _as_reference(expected: Expected, case: Case) -> Expected:
    """Accept only the reference kernels' integers, but the meaning's where those are wrong."""
    own, value, scale = expected.accepted, expected.value, expected.units.scale
    inexact = is_inexact(dtype_name(value))
    if (
        (inexact and not scale)
        or own.moments
        or own.low is own.high
        or form_difference(value, own.ideal)
    ):
        return expected
    low = high = value
    beyond = outside(value, own)
    if inexact:  # dequantizing rounds too, but never by more than the meaning allows
        room = value.dtype.type(scale / 4)
        low = np.where(beyond, value - room, np.maximum(value - room, own.low))
        high = np.where(beyond, value + room, np.minimum(value + room, own.high))
    wrong = beyond & (case.info.outcome is Outcome.DISPUTED)  # else it is their declared loss
    pairs = (own.ideal, value), (own.low, low), (own.high, high)
    ideal, low, high = (np.where(wrong, a, b) for a, b in pairs)
    return replace(expected, accepted=Accepted(ideal, low, high))


def _by_upstream(expected: Expected, case: Case) -> Expected:
    """Put the tolerance around the reference kernels' answer, unless that is wrong."""
    if expected.accepted.moments:
        return expected
    is_wrong = case.info.outcome is Outcome.DISPUTED and not expected.accepts(expected.value)
    instead = expected.right if is_wrong else None
    return Expected.within(Tolerance(units=expected.units, upstream=True), expected.value, instead)


def _tolerated(expected: Expected, profile: Profile) -> Expected:
    assert expected.tolerance
    return Expected.within(expected.tolerance, expected.value, expected.tensorflow, profile)
