"""An entry of the table of operators. docs/guides/graphs.md says how to add one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from .values import BOOL, INTEGER, REAL, Value

REALS, NUMBERS, ANY_TYPE = (REAL,), (REAL, INTEGER), (REAL, INTEGER, BOOL)
Planned = tuple[Value, Sequence[Any]]
Lowering = Callable[..., Any]


@dataclass(frozen=True)
class Entry:
    """`plan(*operands, **options)` returns the result and further arguments, or raises Unfit.

    Each lowering gets `tf` or a `DirectGraph`, then the operands, then those arguments.
    """

    name: str
    family: str
    plan: Callable[..., Planned]
    tensorflow: Lowering
    direct: Lowering
    types: Sequence[str]  # of the operands, which all have the same
    arity: int
    options: Mapping[str, Sequence[str]]  # the plainest choice is first
    selects: bool  # its first operand is a condition


ENTRIES: dict[str, Entry] = {}


def entry(
    family: str,
    tensorflow: str | Lowering,
    direct: str | Lowering,
    types: Sequence[str] = REALS,
    arity: int = 1,
    name: str = "",
    selects: bool = False,
    **options: str,
) -> Callable[[Callable[..., Planned]], None]:
    """Declare an operator by its plan. A lowering may be just a function's or a builtin's name."""

    def call(tf: Any, *arguments: Any) -> Any:
        return attrgetter(str(tensorflow))(tf)(*arguments)

    def write(g: Any, *arguments: Any) -> Any:
        return g.op(direct, *arguments)

    def declare(plan: Callable[..., Planned]) -> None:
        own = name or plan.__name__.removesuffix("_")
        lowerings = (
            tensorflow if callable(tensorflow) else call,
            direct if callable(direct) else write,
        )
        choices = {option: words.split() for option, words in options.items()}
        ENTRIES[own] = Entry(own, family, plan, *lowerings, types, arity, choices, selects)

    return declare
