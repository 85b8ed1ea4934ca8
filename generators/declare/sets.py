"""The decorators that declare an op set. docs/writing-ops.md is their manual."""

import functools
import inspect
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from opgrid.base.errors import unknown
from opgrid.flatmodel.model import BUILTINS
from opgrid.semantics.bounds.formula import Formula
from opgrid.suite.cases import Record
from opgrid.suite.ids import ALL_MODES, ALL_VALUES, SET_NAME
from .values import CALIBRATIONS

if TYPE_CHECKING:
    from opgrid.generators.converter.graph import BuiltGraph
    from opgrid.generators.driver.summary import Summary
    from .expand import CaseSpec

MAX_POINTS = 100_000  # in all grids of one set, before `where` and before modes and values
EXPORTS = ("saved_model", "frozen")

# Axes that the generator itself reads. A graph function need not take them.
# The first choice is the default.
OWN_AXES: dict[str, Sequence[Any]] = {
    "calibration": CALIBRATIONS,
    "export": EXPORTS,
    "octaves": (0, *range(-60, 0), *range(1, 61)),  # random inputs are scaled by 2 to this power
    "reseed": range(1 << 31),  # only changes the id, and so every random value
}

Names = str | Sequence[str]


@dataclass(frozen=True)
class Dims:
    axes: tuple[Sequence[Any], ...]


@dataclass(frozen=True)
class Grid:
    axes: Mapping[str, Any]  # sequences; in a space, Dims too
    where: Callable[..., object] | None
    modes: tuple[str, ...] | None
    values: tuple[str, ...] | None
    params: Callable[..., dict[str, Any]] | None = None

    @property
    def size(self) -> int:
        return math.prod(map(len, self.axes.values()))


@dataclass(frozen=True)
class _Gridded:
    build: Callable[..., Any]
    grids: tuple[Grid, ...] = ()
    spaces: tuple[Grid, ...] = ()


class Script(Protocol):
    """Stands in for the grids and the graph function of a set that makes its own data."""

    def cases(self) -> Sequence["CaseSpec"]: ...

    def build(self, case: "CaseSpec", seed: int) -> "BuiltGraph": ...

    def excuse(self, record: Record) -> str:
        """The name under which the set itself accepts a failure, or an empty string."""

    def review(self, summary: "Summary") -> str:
        """What is wrong with the whole set's outcomes, or an empty string."""


@dataclass(frozen=True)
class OpSet:
    name: str
    build: Callable[..., Any]
    grids: tuple[Grid, ...] = ()
    emits: Names | Callable[..., Names] = ()
    modes: tuple[str, ...] = ()
    values: tuple[str, ...] = ()
    bound: Formula | None = None
    allowance: Mapping[str, tuple[float, str]] = field(default_factory=dict)
    float64: bool = True
    spaces: tuple[Grid, ...] = ()
    script: Script | None = None
    size: int = 0  # the script's number of points
    home: Path = field(default_factory=Path)  # the file in which loading found it
    built_in: bool = False

    @property
    def points(self) -> int:
        """Before `where`, modes and values."""
        return self.size + sum(grid.size for grid in self.grids)

    @property
    def defaults(self) -> dict[str, Any]:
        """Ids omit a parameter that has its default, so an axis can be added without new ids."""
        parameters = list(_parameters(self.build).values())[1:]
        return {p.name: p.default for p in parameters if p.default is not p.empty}

    @property
    def place(self) -> str:
        code = getattr(self.build, "__code__", None)
        return f"{code.co_filename}, line {code.co_firstlineno}" if code else repr(self.build)

    @property
    def summary(self) -> str:
        return (inspect.getdoc(self.build) or "").partition("\n")[0]


def grid(
    *,
    where: Callable[..., object] | None = None,
    modes: Names | None = None,
    values: Names | None = None,
    **axes: Sequence[Any],
) -> Callable[[Any], _Gridded]:
    """Add the cartesian product of `axes` to a set.

    `where` removes points; its arguments are filled by name from the point, `mode` and `values`.
    `modes` and `values` replace the set's for this grid.
    """
    new = _checked_grid(axes, where, modes, values)
    return lambda target: replace(_below(target), grids=(new, *_below(target).grids))


def space(
    *,
    where: Callable[..., object] | None = None,
    modes: Names | None = None,
    values: Names | None = None,
    params: Callable[..., dict[str, Any]] | None = None,
    **axes: Sequence[Any] | Dims,
) -> Callable[[Any], _Gridded]:
    """Give `opgrid hunt` a wider product than the grids. It is never expanded.

    `params` turns a point into the function's parameters, where they are not the axes themselves.
    """
    new = replace(_checked_grid(axes, where, modes, values, wide=True), params=params)
    return lambda target: replace(_below(target), spaces=(new, *_below(target).spaces))


def dims(*axes: Sequence[Any]) -> Dims:
    """An axis of a space whose values are tuples, with one item from each of these."""
    return Dims(axes)


def _checked_grid(
    axes: Mapping[str, Any],
    where: Any,
    modes: Names | None,
    values: Names | None,
    wide: bool = False,
) -> Grid:
    for name, axis in axes.items():
        if name == "mode":
            raise ValueError("'mode' cannot be an axis; use modes=..., or another name")
        for each in axis.axes if wide and isinstance(axis, Dims) else [axis]:
            if isinstance(each, str) or not isinstance(each, Sequence) or not each:
                raise ValueError(
                    f"the axis {name!r} must be a list, tuple or range with some values"
                )
        if name in OWN_AXES:
            _checked(name, axis, OWN_AXES[name])
    return Grid(
        axes,
        where,
        None if modes is None else _checked("mode", modes, ALL_MODES),
        None if values is None else _checked("kind of values", values, ALL_VALUES),
    )


def _below(target: Any) -> _Gridded:
    if isinstance(target, OpSet):
        raise ValueError("@grid goes below @op_set, and so does @space")
    return target if isinstance(target, _Gridded) else _Gridded(target)


def op_set(
    *misused: object,
    emits: Names | Callable[..., Names] = (),
    name: str | None = None,
    modes: Names = "float",
    values: Names = ALL_VALUES,
    bound: Formula | None = None,
    allowance: Mapping[str, tuple[float, str]] | None = None,
    float64: bool = True,
) -> Callable[[Any], OpSet]:
    """Declare a set from a function `(t: Tensors, **parameters) -> outputs` and its grids.

    emits: the operators that the model should hold, or a function of the parameters.
    bound: replaces the bound that the model's operators would give its float outputs.
    allowance: for "int8" or "int16", the `(steps, reason)` by which that reference kernel may
        miss TensorFlow. It serves the cross-check only.
    float64: False keeps TensorFlow in the graph's own types, where they are part of the meaning.
    """
    if misused:
        raise ValueError("write @op_set(...) with parentheses, and its arguments by name")
    for builtin in () if callable(emits) else names(emits):
        if builtin.isupper() and builtin not in BUILTINS.values():
            raise unknown("builtin", builtin, BUILTINS.values())
    if bound is not None and not isinstance(bound, Formula):
        raise ValueError("bound must be made by within(...)")
    allowed = dict(allowance or {})
    for kernel, entry in allowed.items():
        if kernel not in ("int8", "int16") or not (isinstance(entry, tuple) and len(entry) == 2):
            raise ValueError('allowance must be like {"int16": (steps, reason)}')
    set_modes = _checked("mode", modes, ALL_MODES)
    set_values = _checked("kind of values", values, ALL_VALUES)

    def declare(target: Any) -> OpSet:
        gridded = _below(target) if _below(target).grids else grid()(target)
        # A trailing underscore lets a set be called `abs` or `while`.
        set_name = name or gridded.build.__name__.removesuffix("_")
        if not SET_NAME.fullmatch(set_name):
            raise ValueError(f"the set name {set_name!r} must be 1 to 80 of A-Za-z0-9_")
        _check_grids(set_name, gridded)
        options = set_modes, set_values, bound, allowed, float64
        return OpSet(set_name, gridded.build, gridded.grids, emits, *options, gridded.spaces)

    return declare


def names(value: Names) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value)


def call_by_name(function: Callable[..., Any], available: Mapping[str, Any], *first: Any) -> Any:
    """Call a function with those of the available values that it names."""
    parameters = _parameters(function)
    if _takes_any(function):
        return function(*first, **available)
    for name, parameter in islice(parameters.items(), len(first), None):
        needed = parameter.default is parameter.empty and parameter.kind != parameter.VAR_POSITIONAL
        if needed and name not in available:
            raise unknown("parameter", name, available)
    return function(*first, **{name: available[name] for name in parameters if name in available})


@functools.cache
def _parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(function).parameters


def _takes_any(function: Callable[..., Any]) -> bool:
    return any(p.kind is p.VAR_KEYWORD for p in _parameters(function).values())


def _checked(kind: str, given: Names, known: Collection[str]) -> tuple[str, ...]:
    for name in names(given):
        if name not in known:
            raise unknown(kind, str(name), map(str, islice(known, 200)))
    return names(given)


def _check_grids(name: str, gridded: _Gridded) -> None:
    points = sum(each.size for each in gridded.grids)
    if points > MAX_POINTS:
        raise ValueError(f"the grids of {name} have {points:,} points; the limit is {MAX_POINTS:,}")
    parameters = list(_parameters(gridded.build).values())
    if not parameters:
        raise ValueError(f"{name} must take the Tensors object as its first argument")
    taken = {p.name for p in parameters[1:]}
    required = {p.name for p in parameters[1:] if p.default is p.empty and p.kind != p.VAR_KEYWORD}
    for each in gridded.grids:
        if missing := required - set(each.axes):
            axes = ", ".join(sorted(missing))
            raise ValueError(f"{name} has no axis for {axes} in each @grid below its @op_set")
        if (extra := set(each.axes) - taken - set(OWN_AXES)) and not _takes_any(gridded.build):
            raise ValueError(f"{name} takes no parameter {', '.join(sorted(extra))}")
