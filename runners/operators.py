"""Judge each operator of a model on the operands that a back end itself computed for it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from opgrid.flatmodel.arrays import Array, Feed
from opgrid.flatmodel.model import Model, Operator, Tensor
from opgrid.semantics.arithmetic.interval import Interval, NoMeaning
from opgrid.semantics.comparison.accepted import accepted, checked_share
from opgrid.semantics.comparison.difference import Difference, distance, worst_index
from opgrid.semantics.comparison.profiles import Profile
from opgrid.semantics.comparison.tolerance import Units
from opgrid.semantics.evaluation.evaluate import Arithmetic, LoadedModel
from opgrid.semantics.records.losses import Losses, no_losses
from opgrid.suite.expected import Expected
from .expectations import or_in_float16

Observed = Mapping[int, Array]  # a back end's tensors after one invocation, by index


@dataclass(frozen=True)
class Element:
    """The element that is furthest off for its interval, as text."""

    index: tuple[int, ...]
    got: str  # "" if the back end gave no value for it
    ideal: str
    low: str
    high: str


@dataclass(frozen=True, eq=False)
class JudgedOutput:
    """One output of one operator, in the invocation where it is worst."""

    position: int  # of the operator in the main graph
    operator: Operator
    tensor: Tensor | None = None  # None if it has no output that holds values
    invocation: int = 0
    shape: tuple[int, ...] | None = None
    worst: Element | None = None
    difference: Difference | None = None  # how it leaves its interval
    severity: float = 0  # the worst element's error over what its interval allows
    checked: float = 1  # the share of elements that a wrong value could fail
    judged: bool = False  # it has both an interval and the back end's values
    no_meaning: str = ""


def judge_operators(
    model: Model,
    feeds: Sequence[Feed],
    observed: Sequence[Observed],
    profile: Profile,
    losses: Losses = no_losses,
) -> list[JudgedOutput]:
    """Return a step for each output of each operator of the main graph, in order."""
    arithmetics: list[Arithmetic] = ["declared", "float16"]
    loaded = [
        LoadedModel(model, each, losses) for each in arithmetics[: 1 + profile.half_precision]
    ]
    invocations = []
    for number, (feed, got) in enumerate(zip(feeds, observed, strict=True)):
        meanings = zip(*(each.follow(feed, got) for each in loaded), strict=True)
        invocations.append(
            [
                replace(step, invocation=number)
                for position, meant in enumerate(meanings)
                for step in _steps(model, position, meant, got)
            ]
        )
    return [_worst_of(steps) for steps in zip(*invocations, strict=True)]


def expected_of(
    model: Model, tensor: Tensor, meant: Interval, in_half: Interval | None = None
) -> Expected:
    """Return what a tensor should be, by its interval and perhaps its interval in float16."""
    right = accepted(meant, tensor.dtype)
    expected = Expected(right.ideal, right, Units.of(model.output_lattice(tensor)))
    return expected if in_half is None else or_in_float16(expected, in_half)


def _steps(
    model: Model, position: int, meant: Sequence[Mapping[int, Interval] | NoMeaning], got: Observed
) -> Iterator[JudgedOutput]:
    blank = JudgedOutput(position, model.main.operators[position])
    known = [each for each in meant if not isinstance(each, NoMeaning)]
    reason = next((str(each) for each in meant if isinstance(each, NoMeaning)), "")
    if not blank.operator.outputs:
        yield replace(blank, no_meaning=reason)
    for tensor in blank.operator.outputs:
        step, value = replace(blank, tensor=tensor, no_meaning=reason), got.get(tensor.index)
        if reason or tensor.index not in known[0]:
            yield replace(step, shape=None if value is None else value.shape)
        else:
            intervals = (each[tensor.index] for each in known)
            yield _judged(step, expected_of(model, tensor, *intervals), value)


def _judged(step: JudgedOutput, expected: Expected, got: Array | None) -> JudgedOutput:
    right = expected.accepted
    difference = None if got is None else expected.check(got)
    step = replace(step, shape=right.ideal.shape, difference=difference, judged=got is not None)
    step = replace(step, checked=checked_share(right))
    if not right.ideal.size:
        return step
    if got is not None and (errors := expected.errors(got)):
        error, _, ratio = errors
        index = worst_index(np.where(ratio == ratio.max(), error, -1))
        step = replace(step, severity=float(ratio.max()))
    else:  # show the widest interval
        with np.errstate(all="ignore"):
            index = worst_index(distance(right.high, right.low))
    if difference and difference.wrong:
        index = difference.index
    shown = str(got[index]) if got is not None and got.shape == right.ideal.shape else ""
    ends = (str(each[index]) for each in (right.ideal, right.low, right.high))
    return replace(step, worst=Element(index, shown, *ends))


def _worst_of(invocations: Sequence[JudgedOutput]) -> JudgedOutput:
    """The first that is wrong, for state may taint the later ones; else the least sure."""
    wrong = next((step for step in invocations if step.difference), None)
    worst = wrong or max(invocations, key=lambda s: (bool(s.no_meaning), s.judged, s.severity))
    return replace(worst, checked=min(step.checked for step in invocations))
