"""Find the smallest and plainest case that fails in the same way as a given one.

Each step tries a few dozen simpler cases as one batch, and goes on from the simplest that fails.
"""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from opgrid.generators.declare.expand import case_at
from opgrid.generators.declare.sets import OWN_AXES, CaseSpec, Dims, OpSet
from opgrid.suite.ids import ALL_VALUES, plain
from opgrid.suite.modes import ALL_MODES
from .tester import CaseTester, TestedCase

_AT_ONCE, _MOST_TRIED = 40, 1500


def shrink(tester: CaseTester, op_set: OpSet, start: TestedCase) -> TestedCase:
    def failure_kind(tested: TestedCase) -> object:
        verdict = tested.verdict
        failed = verdict and verdict.failed
        return verdict and failed and (verdict.outcome, verdict.symptom, verdict.known_bug)

    best, tried = start, {start.case.id}
    while len(tried) < _MOST_TRIED and not op_set.script:
        simpler = {c.id: c for c in _simpler(op_set, best.case) if c.id not in tried}
        batch = sorted(simpler.values(), key=lambda case: _complexity(op_set, case))[:_AT_ONCE]
        if not batch:
            break
        tried.update(case.id for case in batch)
        failing = (each for each in tester.test(batch) if failure_kind(each) == failure_kind(start))
        best = next(failing, best)
    return best


def _simpler(op_set: OpSet, case: CaseSpec) -> Iterator[CaseSpec]:
    mode, values, params = case.id.mode, case.id.values, dict(case.params)
    changes: list[tuple[str, str, Mapping[str, Any]]] = [(m, values, {}) for m in _modes(op_set)]
    changes += [(mode, kind, {}) for kind in op_set.values]
    for name, value in params.items():
        plainest = [op_set.defaults[name]] if name in op_set.defaults else []
        plainest += OWN_AXES.get(name, ())[:1]
        others = [*plainest, *_smaller(value), *_declared(op_set, name)]
        changes += [(mode, values, {name: other}) for other in others]
    # Sizes that must agree, as those of two operands do, can only change together.
    for size in set(_numbers(list(params.values()))):
        for smaller in _lower(size):
            changes.append(
                (mode, values, {k: _swapped(v, size, smaller) for k, v in params.items()})
            )
    for new_mode, new_values, changed in changes:
        other = case_at(op_set, new_mode, new_values, params | dict(changed))
        if other and _complexity(op_set, other) < _complexity(op_set, case):
            yield other


def _complexity(op_set: OpSet, case: CaseSpec) -> tuple[float, int, int, int]:
    own = {name: plain(value) for name, value in case.params.items()}
    size = sum(math.log2(1 + abs(n)) + 1e-3 for n in _numbers(list(own.values())))
    unusual = case.id.params.count("=")  # ids leave out what is at its default
    return round(size, 6), unusual, ALL_MODES.index(case.id.mode), ALL_VALUES.index(case.id.values)


def _modes(op_set: OpSet) -> set[str]:
    return {mode for grid in op_set.grids for mode in grid.modes or op_set.modes}


def _declared(op_set: OpSet, name: str) -> list[Any]:
    """Return a few of the grids' values, which reach where small steps cannot."""
    axes = (grid.axes.get(name, ()) for grid in op_set.grids)
    return [value for axis in axes if not isinstance(axis, Dims) for value in axis[:2]][:12]


def _smaller(value: Any) -> Iterator[Any]:
    if type(value) is int:
        yield from (0, *_lower(value))
    elif isinstance(value, tuple | list):
        items = tuple(value)
        for i, item in enumerate(items):
            yield *items[:i], *items[i + 1 :]
            for other in [1] if item is None else _smaller(item):
                if other != 0 or 0 in items:  # in a shape, 0 makes another kind of case
                    yield *items[:i], other, *items[i + 1 :]


def _lower(number: int) -> list[int]:
    """List smaller numbers. Halving finds a threshold; vector-width steps keep a remainder."""
    size, sign = abs(number), 1 if number > 0 else -1
    steps = (1, 2, 4, 8, 16, 32, size // 8, size // 4, size // 2, size - 2, size - 1)
    return sorted({sign * (size - step) for step in steps if 0 < step < size})


def _numbers(value: Any) -> Iterator[int]:
    if isinstance(value, tuple | list):
        yield from (number for item in value for number in _numbers(item))
    elif value is None or type(value) is int:
        yield 3 if value is None else value


def _swapped(value: Any, old: int, new: int) -> Any:
    if isinstance(value, tuple | list):
        return tuple(_swapped(item, old, new) for item in value)
    return new if type(value) is int and value == old else value
