"""Expand a set's grids into cases, lazily and without building a graph."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any

from opgrid.base.errors import InputError
from opgrid.base.user_code import call_by_name
from opgrid.flatmodel.arrays import is_inexact
from opgrid.generators.user_errors import describe
from opgrid.suite.ids import ALL_VALUES, CaseId, plain, selected, spell, spell_params, unspell
from opgrid.suite.modes import MODE_NAMES, Mode
from .sets import OWN_DEFAULTS, CaseSpec, Grid, OpSet

NO_MATCH = "no case matches the selection; `opgrid list --cases` shows the ids"


@dataclass(frozen=True)
class GridFilter:
    only: Sequence[str] = ()
    modes: Sequence[str] = ()
    operators: Sequence[str] = ()  # in capitals; no model is made yet, so `emits` stands for it

    def __bool__(self) -> bool:
        return bool(self.only or self.modes or self.operators)

    def keeps(self, op_set: OpSet, case: CaseSpec) -> bool:
        return (
            case.id.mode in (self.modes or MODE_NAMES)
            and selected(self.only, str(case.id))
            and (
                not self.operators
                or any(name.upper() in self.operators for name in op_set.emitted_by(case))
            )
        )


@dataclass(frozen=True)
class Plan:
    """The selected cases. They are expanded once to be counted, and again to be made."""

    sets: Sequence[OpSet]
    selection: GridFilter
    sizes: Sequence[int]

    @classmethod
    def of(cls, sets: Sequence[OpSet], selection: GridFilter) -> "Plan":
        sizes = [sum(1 for _ in expand(op_set, selection)) for op_set in sets]
        kept = [(s, size) for s, size in zip(sets, sizes, strict=True) if size or not selection]
        return cls([s for s, _ in kept], selection, [size for _, size in kept])

    def cases(self) -> Iterator[CaseSpec]:
        return (case for op_set in self.sets for case in expand(op_set, self.selection))


def shard_of(sets: Sequence[OpSet], index: int, count: int) -> list[OpSet]:
    """Return a shard of whole sets, so zips stay the same. Large sets go to light shards."""
    loads, own = [0] * min(count, len(sets)), set()
    for op_set in sorted(sets, key=lambda each: (-_weight(each), each.name)):
        lightest = loads.index(min(loads))
        loads[lightest] += _weight(op_set)
        if lightest == index - 1:
            own.add(op_set.name)
    return [op_set for op_set in sets if op_set.name in own]


def _weight(op_set: OpSet) -> int:
    return op_set.size + sum(grid.size * len(grid.modes or op_set.modes) for grid in op_set.grids)


def expand(op_set: OpSet, selection: GridFilter) -> Iterator[CaseSpec]:
    """Yield the set's cases in a fixed order. Those that share a model are adjacent."""
    if op_set.script:
        yield from (case for case in op_set.script.cases() if selection.keeps(op_set, case))
    seen: dict[CaseId, Mapping[str, Any]] = {}
    try:
        for grid in op_set.grids:
            for case in _cases(op_set, grid):
                earlier = seen.setdefault(case.id, case.params)
                if earlier is case.params:
                    if selection.keeps(op_set, case):
                        yield case
                elif _typed(earlier) != _typed(case.params):
                    raise ValueError(f"two different points have the id {case.id}")
    except Exception as error:
        raise InputError(f"in the grid of {op_set.name}: {describe(error)}") from error


def case_at(
    op_set: OpSet, mode: str, values: str, point: Mapping[str, Any], where: Any = None
) -> CaseSpec | None:
    """Return the case at any point, on a grid or not. None if the mode or `where` forbids it."""
    return next(_cases_at(op_set, point, [mode], [values], where), None)


def case_named(op_set: OpSet, text: str) -> CaseSpec:
    """Return the case with this id. Off the grids, their values serve as examples to parse it."""
    for case in expand(op_set, GridFilter()):
        if str(case.id) == text:
            return case
    with suppress(ValueError, KeyError):
        case_id, point = CaseId.parse(text), {}
        for name, spelled in (pair.split("=") for pair in case_id.params.split(",") if pair):
            examples = [value for grid in op_set.grids for value in grid.axes.get(name, ())]
            examples += [op_set.defaults[name]] if name in op_set.defaults else []
            point[name] = unspell(spelled, examples or [OWN_DEFAULTS[name]])
        known = case_id.values in ALL_VALUES
        if known and (found := case_at(op_set, case_id.mode, case_id.values, point)):
            return found
    raise InputError(f"{op_set.name} has no case {text}; `opgrid list --cases` shows the ids")


def _cases(op_set: OpSet, grid: Grid) -> Iterator[CaseSpec]:
    modes, values = grid.modes or op_set.modes, grid.values or op_set.values
    for each in product(*grid.axes.values()):
        point = dict(zip(grid.axes, each, strict=True))
        yield from _cases_at(op_set, point, modes, values, grid.where, grid.name)


def _cases_at(
    op_set: OpSet,
    point: Mapping[str, Any],
    modes: Sequence[str],
    kinds: Sequence[str],
    where: Any,
    grid_name: str = "",
) -> Iterator[CaseSpec]:
    omitted = OWN_DEFAULTS | op_set.defaults
    given = {k: v for k, v in point.items() if k not in omitted or spell(v) != spell(omitted[k])}
    params, spelled = op_set.defaults | given, spell_params(given)

    def exists(mode: str, values: str) -> object:
        facts = OWN_DEFAULTS | params | {"mode": mode, "values": values}
        return _applies(facts) and (not where or call_by_name(where, facts))

    for mode in dict.fromkeys(modes):
        own = [values for values in dict.fromkeys(kinds) if exists(mode, values)]
        for values in own:
            # One case of each model is enough to catch what is right only the first time.
            again = values == ("random" if "random" in own else own[0])
            case_id = CaseId(op_set.name, Mode(mode), values, spelled)
            yield CaseSpec(case_id, dict(params), grid=grid_name, invokes_again=again)


def _applies(facts: Mapping[str, Any]) -> bool:
    mode, dtype = Mode(facts["mode"]), spell(facts.get("dtype", "float32"))
    if mode is not Mode.FLOAT and dtype != "float32":
        return False
    if facts["calibration"] != OWN_DEFAULTS["calibration"] and not mode.is_integer:
        return False
    # Dynamic-range kernels round their input to integers, which has no meaning for NaN.
    return facts["values"] != "nonfinite" or (is_inexact(mode.weights) and is_inexact(dtype))


def _typed(params: Mapping[str, Any]) -> dict[str, Any]:
    return {name: plain(value) for name, value in (OWN_DEFAULTS | dict(params)).items()}
