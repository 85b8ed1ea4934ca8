"""The points of upstream's grids, with their labels and our ids."""

import functools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from opgrid.generators.declare.decorators import MAX_POINTS
from opgrid.generators.declare.sets import CaseSpec
from opgrid.suite.ids import CaseId, spell_params
from opgrid.suite.modes import Mode
from opgrid.suite.zips.upstream_reader import label_value
from .converting import mode_of
from .registry import Call

_Grid = Mapping[str, Sequence[Any]]
_label_value = functools.cache(label_value)  # a few values make many points


@dataclass(frozen=True)
class Points:
    cases: list[CaseSpec]
    attempted: int  # the combinations that the flags keep, with repeats


def declared_size(calls: Sequence[Call]) -> int:
    """Count all combinations, as upstream's limit does. Raise if the grids are unusable."""
    grids = [grid for call in calls for grid in call.test_parameters]
    if not all(isinstance(name, str) for grid in grids for name in grid):
        raise ValueError("a parameter's name must be a string")
    declared = sum(map(_size, grids))
    if declared > MAX_POINTS:
        raise ValueError(f"the grids have {declared:,} points; the limit is {MAX_POINTS:,}")
    return declared


def points_of(set_name: str, calls: Sequence[Call]) -> Points:
    """Expand the grids. A case's `place` is its call, its grid and its index on each axis."""
    cases: dict[str, CaseSpec] = {}
    labels, attempted = set(), 0
    for place, call, params in _kept(calls):
        attempted += 1
        texts = {name: "".join(repr(params[name]).split()) for name in sorted(params)}
        if str(texts) in labels:
            continue
        labels.add(str(texts))
        texts = {name: re.sub(r"at0x[0-9a-f]+>", ">", text) for name, text in texts.items()}
        values = {re.sub(r"\W", "_", name): _label_value(text) for name, text in texts.items()}
        mode = mode_of(call.options, params)
        case_id = CaseId(set_name, mode, "random", spell_params(values))
        if str(case_id) in cases:  # such as a list and an equal tuple
            values["repeat"] = len(cases)
            case_id = CaseId(set_name, mode, "random", spell_params(values))
        label = f"{set_name}_" + ",".join(f"{name}={text}" for name, text in texts.items())
        cases[str(case_id)] = CaseSpec(case_id, values, label=label, place=place)
    return Points(list(cases.values()), attempted)


def parameters_at(call: Call, place: Sequence[int]) -> dict[str, Any]:
    grid = _grids(call)[place[1]]
    return {name: list(grid[name])[i] for name, i in zip(grid, place[2:], strict=True)}


def _kept(calls: Sequence[Call]) -> Iterator[tuple[tuple[int, ...], Call, dict[str, Any]]]:
    for call_number, call in enumerate(calls):
        for grid_number, grid in enumerate(_grids(call)):
            for point in product(*map(enumerate, grid.values())):
                params = {name: value for name, (_, value) in zip(grid, point, strict=True)}
                mode = mode_of(call.options, params)
                if mode is Mode.UINT8_IO or not call.options.make_edgetpu_tests:
                    yield (call_number, grid_number, *(i for i, _ in point)), call, params


def _grids(call: Call) -> Sequence[_Grid]:
    if not call.options.make_tf_ptq_tests:
        return call.test_parameters
    both_ways: _Grid = {"fully_quantize": [True, False], "tf_ptq": [True], "quant_16x8": [False]}
    quantized = (grid for grid in call.test_parameters if True in grid.get("fully_quantize", ()))
    return [{**grid, **both_ways} for grid in quantized]


def _size(grid: _Grid) -> int:
    return math.prod(map(len, grid.values()))
