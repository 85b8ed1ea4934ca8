"""The faults that can be named from one case alone, with no suite to lend its forms."""

from dataclasses import replace

from .calls import Mutant
from .catalogue import OF_FORM, OF_VALUES, Survey
from .forms import BuiltinForms
from .witnessing import Testbed


class _EveryAxisFree(BuiltinForms):
    def is_free(self, position: int, axis: int) -> bool:
        return True


def faults_of(testbed: Testbed) -> dict[str, Mutant]:
    """Return the mutants of an operator, by the words that complete "behaves as if ..."."""
    survey = Survey()
    forms = survey.kernels[survey.add(testbed.operator, testbed.model, testbed.feeds, runs=True)]
    forms = replace(forms, of_builtin=_EveryAxisFree(**vars(forms.of_builtin)))
    every = (each for family in (*OF_FORM, *OF_VALUES) for each in family(forms))
    return {each.fault: each.mutant for each in every if each.fault}
