"""Take many cases through one stage together, and only then through the next.

A stage runs faster in a row than between other stages, because TensorFlow, LiteRT and
NumPy push each other's code out of the CPU's caches.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import TypeVar

from opgrid.base.workers import in_worker
from .failure import CaseFailure

_Before = TypeVar("_Before")
_After = TypeVar("_After")

_TOGETHER = 64  # all of them are in memory at once


def for_each(
    stage: Callable[[_Before], _After], items: Mapping[int, _Before | CaseFailure]
) -> dict[int, _After | CaseFailure]:
    """Apply a stage to each item that has not failed yet. A failure takes its item's place.

    The keys are positions in the worker's batch. They tell the pool whose crash or hang it saw.
    """
    results: dict[int, _After | CaseFailure] = {}
    for position, item in items.items():
        in_worker.begin(position)
        try:
            results[position] = item if isinstance(item, CaseFailure) else stage(item)
        except CaseFailure as failure:
            results[position] = failure
    return results


def in_groups(items: Iterable[_Before]) -> Iterator[list[_Before]]:
    waiting = iter(items)
    while group := list(islice(waiting, _TOGETHER)):
        yield group
