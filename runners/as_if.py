"""Hold a back end's answers against the mutants of a case's one operator."""

from collections.abc import Collection, Sequence

import numpy as np

from opgrid.flatmodel.arrays import Array, Feed
from opgrid.flatmodel.model import read_model
from opgrid.semantics.comparison.accepted import outside
from opgrid.semantics.comparison.compare import width
from opgrid.semantics.comparison.difference import distance, form_difference
from opgrid.semantics.operators import RECORDS
from opgrid.semantics.requirements.calls import Mutant
from opgrid.semantics.requirements.faults import faults_of
from opgrid.semantics.requirements.kinds import KernelKind
from opgrid.semantics.requirements.witnessing import Testbed
from opgrid.suite.cases import Case, tested_builtins
from opgrid.suite.expected import Expected
from .calls import Answers
from .judge import Terms, compared

# A mutant must leave no more than this share of the error unexplained. Without that, each error
# of a step or two would be near enough to every other.
_UNEXPLAINED = 1 / 4
_HUGE = 1e200  # stands for the distance to NaN or infinity, so that distances can be summed


def _testbed(case: Case) -> Testbed | None:
    """Return the case's one operator beside QUANTIZE and DEQUANTIZE, if that has a record."""
    model, tested = read_model(case.model), tested_builtins(case.info.operators)
    operators = [each for each in model.operators() if each.name in tested]
    if len(operators) != 1 or operators[0].name not in RECORDS:
        return None
    return Testbed(model, operators[0], [each.inputs for each in case.invocations], case.accepts)


def matching_faults(case: Case, outputs: Sequence[Feed]) -> tuple[str, ...]:
    """Return the faults whose mutants fail this case with these very outputs."""
    testbed = _testbed(case)
    if testbed is None or len(outputs) != len(case.invocations):
        return ()
    return tuple(
        fault
        for fault, mutant in faults_of(testbed).items()
        if (theirs := _outputs(testbed, mutant))
        and not case.accepts(theirs)
        and _are_alike(case, outputs, theirs)
    )


def refuted_faults(
    case: Case, faults: Collection[str], kernels: Collection[KernelKind], terms: Terms
) -> set[str]:
    """Return the faults with which one of these kernels could not have passed this case."""
    testbed = _testbed(case)
    if testbed is None or KernelKind.of(testbed.operator) not in kernels:
        return set()
    return {
        fault
        for fault, mutant in faults_of(testbed).items()
        if fault in faults
        and (theirs := _outputs(testbed, mutant))
        and compared(case, Answers(theirs), terms).outcome.failed
    }


def _outputs(testbed: Testbed, mutant: Mutant) -> list[Feed] | None:
    try:
        return testbed.outputs_with(mutant)
    except Exception:  # a mutant that makes no sense of this model explains nothing
        return None


def _are_alike(case: Case, ours: Sequence[Feed], theirs: Sequence[Feed]) -> bool:
    error = unexplained = 0.0
    for invocation, own, other in zip(case.invocations, ours, theirs, strict=True):
        for name, expected in invocation.outputs.items():
            got, wrong = own[name], other[name]
            if form_difference(got, wrong) or form_difference(got, expected.right):
                return False
            with np.errstate(all="ignore"):
                gap = distance(got, wrong)
                if (gap > _room(expected, wrong)).any():
                    return False
                telling = outside(got, expected.accepted) | outside(wrong, expected.accepted)
                error += np.minimum(distance(got, expected.right), _HUGE)[telling].sum()
                unexplained += gap[telling].sum()
    return bool(unexplained <= _UNEXPLAINED * error)


def _room(expected: Expected, wrong: Array) -> Array:
    """A clamped element has an interval of no width, but a kernel that lacks the clamp rounds."""
    widths = width(expected.accepted)
    usual = np.median(widths[widths > 0]) if widths.any() else 0
    return np.asarray(np.maximum(widths, usual) + expected.rounding_at(wrong))
