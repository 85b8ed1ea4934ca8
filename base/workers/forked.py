"""Call a short function in a copy of this process, where a crash costs milliseconds."""

import os
import pickle
import signal
from collections.abc import Callable
from typing import TypeVar

_Returned = TypeVar("_Returned")

_SECONDS = 2  # of CPU


def in_a_fork(function: Callable[[], _Returned], if_it_dies: _Returned) -> _Returned:
    """Only for a worker that has started no thread, and never with TensorFlow."""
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
