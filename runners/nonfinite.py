"""Find the output elements that a NaN or an infinity touches. Runtimes may differ on those.

An element is touched if it should be non-finite, or if it depends on a non-finite input: the
model means another value for it when that input is replaced.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np

from opgrid.flatmodel.arrays import Array, Feed, dtype_name, is_inexact, widen
from opgrid.flatmodel.model import Model, read_model
from opgrid.semantics.evaluate import evaluate
from opgrid.semantics.interval import NoMeaning
from opgrid.suite.cases import Case
from opgrid.suite.expected import Expected


def expected_nonfinite(expected: Expected, shape: tuple[int, ...]) -> Array:
    """Where either of an output's answers is NaN or infinite."""
    answers = (a for a in (expected.value, expected.right) if a is not None)
    masks = [_nonfinite(answer) for answer in answers if answer.shape == shape]
    return np.logical_or.reduce([np.zeros(shape, bool), *masks])


def dependent_elements(case: Case) -> list[Feed]:
    """A mask for each output of each invocation. Without a meaning there are no masks."""
    model = read_model(case.model)
    masks: list[Feed] = [{} for _ in case.invocations]
    # Also with the other elements zeroed: a maximum or a clamp may hide a dependence.
    opposite = [dict.fromkeys(case.invocations[0].inputs, value) for value in (1, -1)]
    for others, replacements in ((None, _replacements(case)), (0, opposite)):
        given = _outputs(case, model, {}, others)
        for fills in replacements if given else ():
            changed = _outputs(case, model, fills, others)
            for own, before, after in zip(masks, given, changed, strict=False):
                for name, value in before.items():
                    own[name] = own.get(name, False) | _differs(value, after[name])
    return masks


def _replacements(case: Case) -> Iterator[Mapping[str, float]]:
    """Yield replacements for each input's non-finite values. Opposite ones flip a comparison."""
    names = list(case.invocations[0].inputs)
    for value in (np.nan, np.inf, -np.inf, 0, 1):
        yield dict.fromkeys(names, value)
    for name in names if len(names) > 1 else ():
        for sign in (1, -1):
            yield dict.fromkeys(names, -sign * np.inf) | {name: sign * np.inf}


def _outputs(
    case: Case,
    model: Model,
    fills: Mapping[str, float],
    others: float | None,
) -> list[Feed]:
    """Run with non-finite values set to `fills`, and the rest of such inputs to `others`."""

    def filled(name: str, value: Array) -> Array:
        value = value.copy()
        if (places := _nonfinite(value)).any():
            value[...] = value if others is None else others
            value[places] = fills.get(name, value[places])
        return value

    feeds = [{n: filled(n, v) for n, v in each.inputs.items()} for each in case.invocations]
    with suppress(NoMeaning):
        return [{name: x.ideal for name, x in each.items()} for each in evaluate(model, feeds)]
    return []


def _nonfinite(array: Array) -> Array:
    inexact = is_inexact(dtype_name(array))
    return np.asarray(~np.isfinite(widen(array))) if inexact else np.zeros(array.shape, bool)


def _differs(before: Array, after: Array) -> Array:
    if before.shape != after.shape:
        return np.ones(before.shape, bool)
    return np.asarray(before != after)
