"""Make plainer points from a point of a set's grid or space."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from opgrid.generators.declare.expand import case_at
from opgrid.generators.declare.sets import KEPT_AXES, OWN_DEFAULTS, CaseSpec, Dims, Grid, OpSet
from opgrid.suite.ids import spell
from .choices import Choose, smaller_size


def simpler_point(op_set: OpSet, case: CaseSpec, choose: Choose) -> dict[str, Any]:
    """Return the case's parameters as the choices edit them."""
    params = {name: value for name, value in case.params.items() if name not in KEPT_AXES}
    numbers = [number for number in _integers(list(params.values())) if number > 1]
    # Sizes that must agree, as those of two operands do, can only change together.
    shared = {n: smaller_size(n, choose) for n in sorted(set(numbers)) if numbers.count(n) > 1}
    point = dict(case.params)
    for name, value in params.items():
        others = _plainer_values(op_set, name, value)
        replaced, edited = choose(range(len(others) + 1)), _smaller(value, shared, choose)
        point[name] = [*others, edited][replaced]
    return point


def conditions(op_set: OpSet, case: CaseSpec) -> list[Any]:
    """Return the `where` of the grids that hold the case. Off the grids, each that it meets."""
    met = [each for each in (*op_set.grids, *op_set.spaces) if meets(op_set, case, each.where)]
    own = [each for each in met if each in op_set.grids and _holds(op_set, each, case)]
    return [each.where for each in own or met if each.where]


def meets(op_set: OpSet, case: CaseSpec, where: Any) -> bool:
    with suppress(Exception):  # a user's condition need not expect a point of another rank
        return bool(case_at(op_set, case.id.mode, case.id.values, case.params, where))
    return False


def _holds(op_set: OpSet, grid: Grid, case: CaseSpec) -> bool:
    defaults = OWN_DEFAULTS | op_set.defaults
    return all(
        spell(value) in map(spell, grid.axes.get(name, [defaults.get(name)]))
        for name, value in case.params.items()
    )


def _plainer_values(op_set: OpSet, name: str, value: Any) -> list[Any]:
    """Return the default, and small values of the grids, which reach where small steps cannot."""
    defaults = OWN_DEFAULTS | op_set.defaults
    default = [defaults[name]] if name in defaults else []
    if default and spell(value) == spell(default[0]):
        return []
    axes = (grid.axes.get(name, ()) for grid in op_set.grids)
    declared = {
        spell(each): each for axis in axes if not isinstance(axis, Dims) for each in axis[:2]
    }
    return default + sorted((x for x in declared.values() if _size(x) < _size(value)), key=_size)


def _smaller(value: Any, shared: Mapping[int, int], choose: Choose, least: int = 0) -> Any:
    if type(value) is int:
        size = smaller_size(abs(value), choose, min(least, abs(value)))
        return min(size, shared.get(value, size)) if value >= 0 else -size
    if not isinstance(value, tuple | list):
        return value
    least = int(0 not in value)  # in a shape, 0 makes another kind of case
    kept = [choose([False, True]) for _ in value]
    items = [choose([1, None]) if x is None else _smaller(x, shared, choose, least) for x in value]
    return tuple(item for item, stays in zip(items, kept, strict=True) if stays)


def _size(value: Any) -> int:
    size = 1
    for number in _integers(value):
        size *= 2 + abs(number)
    return size


def _integers(value: Any) -> Iterator[int]:
    if isinstance(value, tuple | list):
        yield from (number for item in value for number in _integers(item))
    elif value is None or type(value) is int:
        yield 2 if value is None else value
