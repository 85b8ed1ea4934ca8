"""A set's search space: a few knobs, whose product is indexed and never expanded."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from opgrid.base.errors import InputError
from opgrid.base.user_code import call_by_name
from opgrid.generators.declare.expand import GridFilter, case_at, expand
from opgrid.generators.declare.sets import CaseSpec, Dims, Grid, OpSet
from opgrid.generators.user_errors import describe

# Inputs are scaled by 2 to this power. Half of all points keep the usual range.
_OCTAVES = (*range(-12, 0), *[0] * 24, *range(1, 13))
_RESEEDS = range(1000)


@dataclass(frozen=True, eq=False)
class Space:
    knobs: Sequence[Sequence[Any]]
    case_of: Callable[[Sequence[Any]], CaseSpec | None]  # None for an invalid point

    @property
    def size(self) -> int:
        return math.prod(map(len, self.knobs))

    def __getitem__(self, index: int) -> CaseSpec | None:
        return self.case_of([k[i] for k, i in zip(self.knobs, self._digits(index), strict=True)])

    def sample(self, rng: np.random.Generator) -> int:
        return self._index(rng.integers([len(knob) for knob in self.knobs]).tolist())

    def near(self, index: int, rng: np.random.Generator) -> int:
        """Return a nearby point: one or two knobs move a little, or to a random value."""
        digits = self._digits(index)
        for knob in rng.integers(len(digits), size=rng.geometric(0.45)):
            size = len(self.knobs[knob])
            step = round(rng.normal(0, 1 + size / 5))
            moved = digits[knob] + step if rng.random() < 0.6 else rng.integers(size)
            digits[knob] = int(min(max(moved, 0), size - 1))
        return self._index(digits)

    def _digits(self, index: int) -> list[int]:
        digits = []
        for knob in self.knobs:
            index, digit = divmod(index, len(knob))
            digits.append(digit)
        return digits

    def _index(self, digits: Sequence[int]) -> int:
        index = 0
        for knob, digit in reversed(list(zip(self.knobs, digits, strict=True))):
            index = index * len(knob) + digit
        return index


def spaces_of(op_set: OpSet, selection: GridFilter) -> list[Space]:
    """Return the set's declared spaces, or else its grids under other seeds and magnitudes."""
    if op_set.script:
        raise InputError(f"{op_set.name} makes its own data, so it cannot be searched")
    spaces = [_declared_space(op_set, grid, selection) for grid in op_set.spaces]
    return [space for space in spaces or [_reseeded_space(op_set, selection)] if space.size]


def _declared_space(op_set: OpSet, grid: Grid, selection: GridFilter) -> Space:
    modes = [m for m in grid.modes or op_set.modes if m in (selection.modes or [m])]
    kinds = [kind for kind in grid.values or op_set.values if kind != "nonfinite"]
    axes = [axis.axes if isinstance(axis, Dims) else [axis] for axis in grid.axes.values()]

    def case_of(settings: Sequence[Any]) -> CaseSpec | None:
        mode, values, octaves, *rest = settings
        each = iter(rest)
        point = {
            name: tuple(next(each) for _ in axis.axes) if isinstance(axis, Dims) else next(each)
            for name, axis in grid.axes.items()
        }
        try:
            params = call_by_name(grid.params, point) if grid.params else point
            octaves *= values == "random"  # edges have their own magnitudes
            case = case_at(op_set, mode, values, {"octaves": octaves} | params, grid.where)
        except Exception as error:
            raise InputError(f"in the space of {op_set.name}: {describe(error)}") from error
        return case if case and selection.keeps(op_set, case) else None

    return Space([modes, kinds, _OCTAVES, *(knob for axis in axes for knob in axis)], case_of)


def _reseeded_space(op_set: OpSet, selection: GridFilter) -> Space:
    def case_of(settings: Sequence[Any]) -> CaseSpec | None:
        case, octaves, reseed = settings
        own = {"octaves": octaves * (case.id.values == "random"), "reseed": reseed}
        return case_at(op_set, case.id.mode, case.id.values, dict(case.params) | own)

    cases = [case for case in expand(op_set, selection) if case.id.values != "nonfinite"]
    return Space([cases, _OCTAVES, _RESEEDS], case_of)
