"""Work for the pool's tests. Workers must be able to import it."""

import os
import signal
import sys
import time
from pathlib import Path

from opgrid.base.errors import InputError
from opgrid.base.workers import in_worker
from opgrid.generators.stages import for_each


class SlowToRead:
    def __reduce__(self):
        return time.sleep, (2,)


class DeadlyToRead:
    def __reduce__(self):
        return os._exit, (7,)


class Picky(Exception):
    def __init__(self, *, why):
        super().__init__(why)


def numbers(items):
    """Each item is a number and some ballast."""
    for position, _ in enumerate(items):
        in_worker.begin(position)
        in_worker.announce("work")
        time.sleep(0.001)
    return [number for number, _ in items]


def act(items):
    return [_act(position, item) for position, item in enumerate(items)]


def _act(position, item):
    in_worker.begin(None if item == "anonymous abort" else position)
    in_worker.announce(str(item))
    if str(item).endswith("abort") or (item == "abort in company" and position):
        os.write(2, b"last words")
        os.abort()
    if isinstance(item, Path):
        with item.open("a") as file:
            file.write("done\n")
    if str(item).startswith("exit"):
        os._exit(int(item.split()[1]))
    if item == "sys.exit":
        sys.exit(0)
    if item == "bad input":
        raise InputError("no such thing")
    if item == "picky":
        raise Picky(why="it cannot be unpickled")
    if item == "stop":
        os.kill(os.getpid(), signal.SIGSTOP)
    if item == "fork and die":
        if not os.fork():
            time.sleep(10)
        os._exit(5)
    if item == "own work":
        in_worker.begin_untimed(position)
    time.sleep({"slow": 0.3, "own work": 0.5, "hang": 1000}.get(item, 0))
    return {"pid": os.getpid(), "slow to read": SlowToRead()}.get(item, item)


def in_stages(items):
    def second(item):
        in_worker.announce("second")
        if item == "abort":
            os.abort()
        time.sleep(60 * (item == "hang"))
        return item

    return list(for_each(second, for_each(str, dict(enumerate(items)))).values())
