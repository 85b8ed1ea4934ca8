"""Take many items through their steps together: each item's first step, then each one's second.

A step runs up to twice as fast in a row as between other steps, because TensorFlow, LiteRT and
NumPy push each other's code out of the CPU's caches. The work for one item still reads as one
function: a generator that yields the name of its next stage wherever others may take a turn.
"""

from collections.abc import Generator, Iterable, Iterator
from itertools import islice
from typing import TypeVar

from . import in_worker

Result = TypeVar("Result")
Steps = Generator[str, None, Result]

_TOGETHER = 64  # all of them are in memory at once


def in_lockstep(items: Iterable[tuple[int, Steps[Result]]]) -> Iterator[Result]:
    """Yield the items' results in order. Each comes with its position in the worker's batch."""
    waiting = iter(items)
    while group := list(islice(waiting, _TOGETHER)):
        results: dict[int, Result] = {}
        stages = dict.fromkeys(range(len(group)), "")
        while stages:
            for number, stage in list(stages.items()):
                position, steps = group[number]
                in_worker.begin(position)
                in_worker.announce(stage)
                try:
                    stages[number] = next(steps)
                except StopIteration as end:
                    results[number] = end.value
                    del stages[number]
        yield from (results[number] for number in range(len(group)))


def at_once(steps: Steps[Result]) -> Result:
    """Take one item through all its steps."""
    while True:
        try:
            next(steps)
        except StopIteration as end:
            return end.value


def no_steps(result: Result) -> Steps[Result]:
    """Return an item whose result is known already."""
    yield from ()
    return result
