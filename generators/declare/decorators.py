"""The decorators that declare an op set. docs/guides/writing-ops.md is their manual."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from opgrid.base.errors import unknown
from opgrid.base.user_code import parameters_of, takes_any_name
from opgrid.flatmodel.model import BUILTINS
from opgrid.suite.ids import ALL_VALUES, SET_NAME
from opgrid.suite.modes import ALL_MODES, MODE_NAMES
from .formula import Formula
from .sets import OWN_AXES, Dims, Grid, Names, OpSet, names
from .sources import CONVERTER, Origin, origin_named

MAX_POINTS = 100_000  # in all grids of one set, before `where` and before modes and values


@dataclass(frozen=True)
class _Gridded:
    build: Callable[..., Any]
    grids: tuple[Grid, ...] = ()
    spaces: tuple[Grid, ...] = ()


def grid(
    name: str = "",
    /,
    *,
    where: Callable[..., object] | None = None,
    modes: Names | None = None,
    values: Names | None = None,
    **axes: Sequence[Any],
) -> Callable[[Any], _Gridded]:
    """Add the cartesian product of `axes` to a set.

    `name` says what the cases are for. `opgrid list` and the report show it; ids leave it out.
    `where` removes points; its arguments are filled by name from the point, `mode` and `values`.
    `modes` and `values` replace the set's for this grid.
    """
    new = _checked_grid(name, axes, where, modes, values)
    return lambda target: replace(_as_gridded(target), grids=(new, *_as_gridded(target).grids))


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
    new = replace(_checked_grid("", axes, where, modes, values, wide=True), params=params)
    return lambda target: replace(_as_gridded(target), spaces=(new, *_as_gridded(target).spaces))


def dims(*axes: Sequence[Any]) -> Dims:
    """Make an axis of a space whose values are tuples, with one item from each of `axes`."""
    return Dims(axes)


def op_set(
    *misused: object,
    emits: Names | Callable[..., Names] = (),
    name: str | None = None,
    modes: Names = "float",
    values: Names = ALL_VALUES,
    bound: Formula | None = None,
    float64: bool = True,
    source: str | Callable[..., str] = CONVERTER,
    large: bool = False,
    must_refuse: bool = False,
) -> Callable[[Any], OpSet]:
    """Declare a set from a function `(t: Tensors, **parameters) -> outputs` and its grids.

    emits: the operators that the model should hold, or a function of the parameters.
    bound: float outputs within it are accepted too, beside those that the model's meaning allows.
    float64: False keeps TensorFlow in the graph's own types, where they are part of the meaning.
    source: with "direct" the function gets a `Builder`, and writes the model without TensorFlow.
        A function of the parameters may choose between that and "converter" for each point.
        With "torch" or "jax" the function computes with that framework's tensors.
    large: the set is made only if it is named, or with `--large`.
    must_refuse: a direct set whose models are illegal or get an index, axis or size out of range,
        so that a runtime must answer with an error. It is made if named, or with `--must-refuse`.
    """
    if misused:
        raise ValueError("write @op_set(...) with parentheses, and its arguments by name")
    for builtin in () if callable(emits) else names(emits):
        if builtin.isupper() and builtin not in BUILTINS.values():
            raise unknown("builtin", builtin, BUILTINS.values())
    if bound is not None and not isinstance(bound, Formula):
        raise ValueError("bound must be made by within(...)")
    origin = origin_named(None if callable(source) else source)
    if must_refuse and origin.converts:
        raise ValueError('must_refuse needs source="direct", since a converter writes legal models')
    set_modes = _modes_of(origin, _checked("mode", modes, MODE_NAMES))
    set_values = _checked("kind of values", values, ALL_VALUES)

    def declare(target: Any) -> OpSet:
        gridded = _as_gridded(target) if _as_gridded(target).grids else grid()(target)
        # A trailing underscore lets a set be called `abs` or `while`.
        set_name = name or gridded.build.__name__.removesuffix("_")
        if not SET_NAME.fullmatch(set_name):
            raise ValueError(f"the set name {set_name!r} must be 1 to 80 of A-Za-z0-9_")
        _check_grids(set_name, gridded)
        grids, spaces = (
            tuple(replace(g, modes=g.modes and _modes_of(origin, g.modes)) for g in each)
            for each in (gridded.grids, gridded.spaces)
        )
        return OpSet(
            name=set_name,
            build=gridded.build,
            grids=grids,
            emits=emits,
            modes=set_modes,
            values=set_values,
            bound=bound,
            float64=float64,
            spaces=spaces,
            source=source,
            large=large,
            must_refuse=must_refuse,
        )

    return declare


def _checked_grid(
    title: str,
    axes: Mapping[str, Any],
    where: Any,
    modes: Names | None,
    values: Names | None,
    wide: bool = False,
) -> Grid:
    if not isinstance(title, str):
        raise ValueError("write @grid(...) with parentheses: a name in quotes, and axes by name")
    for name, axis in axes.items():
        if name == "mode":
            raise ValueError("'mode' cannot be an axis; use modes=..., or another name")
        for each in axis.axes if wide and isinstance(axis, Dims) else [axis]:
            if isinstance(each, str) or not isinstance(each, Sequence) or not each:
                raise ValueError(f"the axis {name!r} must be a list, tuple or range with values")
        if name in OWN_AXES:
            _checked(name, axis, OWN_AXES[name])
    return Grid(
        title,
        axes,
        where,
        None if modes is None else _checked("mode", modes, MODE_NAMES),
        None if values is None else _checked("kind of values", values, ALL_VALUES),
    )


def _modes_of(origin: Origin, modes: tuple[str, ...]) -> tuple[str, ...]:
    """`ALL_MODES` stands for all that the set's source can make."""
    if modes == ALL_MODES:
        return tuple(map(str, origin.modes))
    if lacking := [mode for mode in modes if mode not in origin.modes]:
        has = ", ".join(origin.modes)
        raise ValueError(f"the source {origin.name} has no mode {lacking[0]}; it has {has}")
    return modes


def _as_gridded(target: Any) -> _Gridded:
    if isinstance(target, OpSet):
        raise ValueError("@grid goes below @op_set, and so does @space")
    return target if isinstance(target, _Gridded) else _Gridded(target)


def _checked(kind: str, given: Names, known: Collection[str]) -> tuple[str, ...]:
    for name in names(given):
        if name not in known:
            raise unknown(kind, str(name), map(str, islice(known, 200)))
    return names(given)


def _check_grids(name: str, gridded: _Gridded) -> None:
    points = sum(each.size for each in gridded.grids)
    if points > MAX_POINTS:
        raise ValueError(f"the grids of {name} have {points:,} points; the limit is {MAX_POINTS:,}")
    parameters = list(parameters_of(gridded.build).values())
    if not parameters:
        raise ValueError(f"{name} must take the Tensors or the Builder as its first argument")
    taken = {p.name for p in parameters[1:]}
    required = {p.name for p in parameters[1:] if p.default is p.empty and p.kind != p.VAR_KEYWORD}
    for each in gridded.grids:
        if missing := required - set(each.axes):
            axes = ", ".join(sorted(missing))
            raise ValueError(f"{name} has no axis for {axes} in each @grid below its @op_set")
        if (extra := set(each.axes) - taken - set(OWN_AXES)) and not takes_any_name(gridded.build):
            raise ValueError(f"{name} takes no parameter {', '.join(sorted(extra))}")
