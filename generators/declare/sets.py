"""What describes an op set: its grids, and the cases that they expand to."""

import inspect
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from opgrid.base.user_code import call_by_name, parameters_of
from opgrid.suite.cases import CaseInfo
from opgrid.suite.ids import CaseId, plain
from opgrid.suite.outcomes import Outcome
from .formula import Formula
from .sources import CONVERTER, Origin, origin_named
from .values import CALIBRATIONS

EXPORTS = ("saved_model", "frozen")

# Shrinking sets these. Inputs keep only the elements in this range, rounded to so many bits.
KEPT_AXES: dict[str, Sequence[Any]] = {
    "kept_from": range(1 << 25),
    "kept_to": range(1 << 25, -1, -1),
    "kept_bits": range(64, 0, -1),
}
# Axes that the generator itself reads. A graph function need not take them.
# The first choice is the default.
OWN_AXES: dict[str, Sequence[Any]] = {
    "calibration": CALIBRATIONS,
    "export": EXPORTS,
    "octaves": (0, *range(-60, 0), *range(1, 61)),  # random inputs are scaled by 2 to this power
    "reseed": range(1 << 31),  # only changes the id, and so every random value
    **KEPT_AXES,
}

OWN_DEFAULTS = {name: choices[0] for name, choices in OWN_AXES.items()}

Names = str | Sequence[str]


@dataclass(frozen=True)
class Dims:
    axes: tuple[Sequence[Any], ...]


@dataclass(frozen=True)
class Grid:
    name: str  # says what its cases are for; ids leave it out
    axes: Mapping[str, Any]  # sequences; in a space, Dims too
    where: Callable[..., object] | None
    modes: tuple[str, ...] | None
    values: tuple[str, ...] | None
    params: Callable[..., dict[str, Any]] | None = None

    @property
    def size(self) -> int:
        return math.prod(map(len, self.axes.values()))


@dataclass(frozen=True)
class CaseSpec:
    """All that a worker needs to make a case. `params` includes those left at their default."""

    id: CaseId
    params: Mapping[str, Any]
    skipped_by: str = ""  # the rule or the crash that keeps it from the reference kernels
    label: str = ""  # upstream's name for a case of a script
    place: tuple[int, ...] = ()  # by which the script finds its point again
    grid: str = ""
    may_not_convert: bool = False  # a rule says that the converter fails on such cases
    invokes_again: bool = False  # its last invocation has the shapes of the one before

    def as_info(self) -> CaseInfo:
        params = {name: plain(self.params[name]) for name in sorted(self.params)}
        return CaseInfo(str(self.id), Outcome.OK, params, label=self.label, grid=self.grid)

    def own(self, axis: str) -> Any:
        return self.params.get(axis, OWN_DEFAULTS[axis])


class Script(Protocol):
    """Stands in for the grids and the graph function of a set that makes its own data."""

    def cases(self) -> Sequence[CaseSpec]: ...

    def prepare(self, task: Any, settings: Any) -> Any:
        """Build a case's graph and data, as the converter's source does for other sets."""

    def excuse(self, info: CaseInfo) -> str:
        """Return the name under which the set itself accepts a failure, or ""."""

    def review(self, outcomes: Counter[str]) -> str:
        """Return what is wrong with the outcomes of the whole set, or ""."""


@dataclass(frozen=True)
class OpSet:
    name: str
    build: Callable[..., Any]
    grids: tuple[Grid, ...] = ()
    emits: Names | Callable[..., Names] = ()
    modes: tuple[str, ...] = ()
    values: tuple[str, ...] = ()
    bound: Formula | None = None
    float64: bool = True
    spaces: tuple[Grid, ...] = ()
    script: Script | None = None
    size: int = 0  # the script's number of points
    source: str | Callable[..., str] = CONVERTER  # or a function of the parameters
    large: bool = False
    must_refuse: bool = False
    home: Path = field(default_factory=Path)  # the file in which loading found it
    built_in: bool = False

    @property
    def origin(self) -> Origin:
        """The source that can make all of its cases. Only the converter's sets mix sources."""
        return origin_named(None if callable(self.source) else self.source)

    def origin_of(self, case: CaseSpec) -> Origin:
        return origin_named(_at(self.source, case))

    def emitted_by(self, case: CaseSpec) -> tuple[str, ...]:
        return names(_at(self.emits, case))

    @property
    def points(self) -> int:
        """The number of points, before `where` and before modes and values multiply them."""
        return self.size + sum(grid.size for grid in self.grids)

    @property
    def defaults(self) -> dict[str, Any]:
        """The parameters' defaults. Ids omit these, so a new axis need not change any id."""
        parameters = list(parameters_of(self.build).values())[1:]
        return {p.name: p.default for p in parameters if p.default is not p.empty}

    @property
    def place(self) -> str:
        code = getattr(inspect.unwrap(self.build), "__code__", None)
        return f"{code.co_filename}, line {code.co_firstlineno}" if code else repr(self.build)

    @property
    def summary(self) -> str:
        return (inspect.getdoc(self.build) or "").partition("\n")[0]


def _at(value: Any, case: CaseSpec) -> Any:
    """Return a fixed value, or what a function makes of the case's parameters and mode."""
    if not callable(value):
        return value
    return call_by_name(value, {**case.params, "mode": str(case.id.mode)})


def names(value: Names) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value)
