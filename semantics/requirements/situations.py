"""The situations in which kernels take another path, and in each of which they must be right.

Here the mutant is right everywhere else, and wrong in one element where the situation holds.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial

from opgrid.flatmodel.arrays import blank, dtype_name
from .calls import KernelCall, Results
from .forms import KernelForms
from .of_operands import with_last_element_wrong
from .requirement import Needs, Requirement, Size


class Demanded(Enum):
    ALWAYS = auto()
    IF_SEEN_IN_BUILTIN = auto()  # in any of its types
    IF_SEEN_IN_KERNEL = auto()  # so that each size and type need not meet each other
    IF_FOUND = auto()  # likewise, but the search tries for it, since few kernels can meet it


@dataclass(frozen=True)
class Situation:
    text: str
    holds: Callable[[KernelCall], object]  # it may read the operands, but compute nothing
    demanded: Demanded = Demanded.ALWAYS
    needs: Needs = Needs.FORM
    size: Size | None = None
    of_nothing: bool = False  # an empty result shows it, which shows no other situation


Situations = Callable[[KernelForms], Iterator[Situation]]


def as_requirements(situations: Situations, forms: KernelForms) -> Iterator[Requirement]:
    for situation in situations(forms) if forms.stands_alone else ():
        seen = {
            Demanded.ALWAYS: {situation.text},
            Demanded.IF_SEEN_IN_BUILTIN: forms.of_builtin.seen,
            Demanded.IF_SEEN_IN_KERNEL: forms.seen,
            Demanded.IF_FOUND: forms.seen,
        }
        if situation.text in seen[situation.demanded]:
            yield requirement_in(situation)


def requirement_in(situation: Situation) -> Requirement:
    mutant = partial(_wrong_where, situation)
    text = f"is right where {situation.text}"
    return Requirement(text, mutant, needs=situation.needs, size=situation.size)


def _wrong_where(situation: Situation, call: KernelCall) -> Results | None:
    if not situation.holds(call):
        return None
    first, *others = call.right
    if situation.of_nothing and not first.size:
        return [blank(dtype_name(first), (1,)), *others]
    return with_last_element_wrong(0, call)
