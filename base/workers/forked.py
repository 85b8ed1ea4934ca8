"""Work in copies of this process, which need nothing to be sent to them."""

import gc
import multiprocessing
import os
import pickle
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from .pool import default_jobs, follow_the_parent

_Returned = TypeVar("_Returned")

_SECONDS = 2  # of CPU
_MOST_COPIES = 4  # each comes to take much of this process's memory
_tasks: Sequence[Callable[[], None]] = ()


def in_a_fork(function: Callable[[], _Returned], if_it_dies: _Returned) -> _Returned:
    """Call a short function where a crash costs milliseconds.

    Only for a worker that has started no thread, and never with TensorFlow.
    """
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            signal.setitimer(signal.ITIMER_PROF, _SECONDS)
            with os.fdopen(writing, "wb") as pipe:
                pickle.dump(function(), pipe)
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        answer = pipe.read()
    _, status = os.waitpid(child, 0)
    return pickle.loads(answer) if answer and not status else if_it_dies


@contextmanager
def side_by_side(tasks: Sequence[Callable[[], None]], worth_it: bool) -> Iterator[None]:
    """Do tasks of plain Python that only write files, while the block runs here."""
    global _tasks
    if not worth_it or default_jobs() == 1 or multiprocessing.current_process().daemon:
        yield
        for task in tasks:
            task()
        return
    _tasks, copies = tasks, min(default_jobs(), len(tasks), _MOST_COPIES)
    pool = ProcessPoolExecutor(copies, multiprocessing.get_context("fork"), _start_a_copy)
    try:
        done = pool.map(_do, range(len(tasks)))
        yield
        list(done)
    finally:
        pool.shutdown(cancel_futures=True)
        _tasks = ()


def _start_a_copy() -> None:
    gc.freeze()  # a collection would touch, and so copy, all of the parent's objects
    follow_the_parent()


def _do(number: int) -> None:
    _tasks[number]()
