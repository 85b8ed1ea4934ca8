"""Adapt a case's expected outputs to a profile."""

from dataclasses import replace

import numpy as np

from opgrid.flatmodel.arrays import dtype_name, is_inexact, widen
from opgrid.flatmodel.model import read_model
from opgrid.semantics.arithmetic.interval import Interval, hull
from opgrid.semantics.comparison.accepted import Accepted, accepted, outside
from opgrid.semantics.comparison.difference import form_difference
from opgrid.semantics.comparison.profiles import Profile
from opgrid.semantics.comparison.tolerance import Tolerance
from opgrid.semantics.evaluation.evaluate import evaluate
from opgrid.suite.cases import Case, Invocation
from opgrid.suite.expected import Expected
from opgrid.suite.outcomes import Outcome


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
        outputs = [{name: _as_reference(each) for name, each in own.items()} for own in outputs]
    elif profile.flat:
        outputs = [{name: _by_upstream(each) for name, each in own.items()} for own in outputs]
    pairs = zip(case.invocations, outputs, strict=True)
    return replace(case, invocations=tuple(Invocation(each.inputs, own) for each, own in pairs))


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


def _as_reference(expected: Expected) -> Expected:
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
    if inexact:  # dequantizing rounds too, but never by more than the meaning allows
        room = value.dtype.type(scale / 4)
        low, high = np.maximum(value - room, own.low), np.minimum(value + room, own.high)
    wrong = outside(value, own)
    pairs = (own.ideal, value), (own.low, low), (own.high, high)
    ideal, low, high = (np.where(wrong, a, b) for a, b in pairs)
    return replace(expected, accepted=Accepted(ideal, low, high))


def _by_upstream(expected: Expected) -> Expected:
    """Put the tolerance around the reference kernels' answer, unless that is wrong."""
    if expected.accepted.moments:
        return expected
    instead = None if expected.accepts(expected.value) else expected.right
    return Expected.within(Tolerance(units=expected.units, upstream=True), expected.value, instead)


def _tolerated(expected: Expected, profile: Profile) -> Expected:
    assert expected.tolerance
    return Expected.within(expected.tolerance, expected.value, expected.tensorflow, profile)
