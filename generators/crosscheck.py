"""Compare the reference kernels' outputs with the second opinion."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from opgrid.flatmodel.arrays import blank, dtype_name, widen
from opgrid.semantics.bound import tolerance
from opgrid.semantics.compare import compare
from opgrid.semantics.profiles import Profile
from opgrid.suite.cases import Expected
from opgrid.suite.known_bugs import Failure
from opgrid.suite.outcomes import Outcome
from .bounds import Bounds
from .reference import ReferenceRun
from .source import Draft

Outputs = dict[str, Expected]


def cross_check(
    draft: Draft, reference: ReferenceRun | None, bounds: Bounds, as_upstream: bool
) -> tuple[list[Outputs], list[Failure]]:
    """Return each invocation's expected outputs, and the ways in which the two answers differ.

    `as_upstream` uses upstream's tolerance, and ships the opinion where the two agree.
    """
    answers = [each.outputs for each in (reference, draft.opinion) if each]
    profile = Profile.UPSTREAM if as_upstream else Profile.STRICT
    allowances = draft.opinion.allowance if draft.opinion else {}
    outputs, disputes = list[Outputs](), list[Failure]()
    for values, opinions, shipped, checks in zip(answers[0], answers[-1], *bounds, strict=True):
        outputs.append({})
        for name, opinion in opinions.items():
            value, check = values[name], checks[name]
            differs = None if value is opinion else compare(value, opinion, check, profile)
            value = opinion if as_upstream and not differs else value
            outputs[-1][name] = Expected(value, shipped[name], opinion if differs else None)
            lattice = differs and draft.model.output_lattice(draft.model.outputs[name])
            if lattice and (allowed := allowances.get(lattice.dtype.removeprefix("u"))):
                differs = compare(value, opinion, replace(check, steps=check.steps + allowed[0]))
            disputes += (
                Failure(Outcome.DISPUTED, f"{name}: {d}", "", d.error, name, d.check, d.got, d.want)
                for d in ((differs, *differs.others) if differs else ())
            )
    return outputs, disputes


def is_weak(outputs: Sequence[dict[str, Expected]]) -> bool:
    """Return whether a kernel that writes only zeros would pass."""

    def is_plainly_large(expected: Expected) -> bool:  # spares nearly every comparison
        value, bound = expected.value, expected.bound
        if value.dtype.kind not in "fiub" or bound.distribution is not None:
            return False
        return bool(np.any(np.abs(widen(value)) > tolerance(value, bound, Profile.STRICT)))

    expected = [e for each in outputs for e in each.values()]
    wrong = (compare(blank(dtype_name(e.value), e.value.shape), e.value, e.bound) for e in expected)
    return not (any(map(is_plainly_large, expected)) or any(wrong))
