"""Let code in a worker tell the pool which item and stage it is at.

This, and all that the worker prints, goes to a file that remains if the worker dies.
Outside a worker these functions do nothing.
"""

import math
import os
import struct
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

_Item = TypeVar("_Item")
_Returned = TypeVar("_Returned")

_CLOCK = struct.Struct("dd")  # when the item was begun, and how many seconds it may take
_HEADER_BYTES = 128  # the clock; then position, where the stage's output starts, and stage
FINISHED = "finished"
_TAIL_BYTES = 1 << 16
# Imports and connections are not the first case's fault.
START_UP_SECONDS = 60


@dataclass(frozen=True)
class Progress:
    position: int | None = None  # in the batch; None while the work is for several items
    stage: str = ""
    printed: str = ""
    started: float = 0.0  # by `time.monotonic`; 0 if the worker never began the batch
    allowed: float = START_UP_SECONDS


_log: Path | None = None
_header = -1  # a descriptor of the log that does not append
_timeout = 0.0
_position: int | None = None
_mirror: Path | None = None


def use_mirror(folder: Path) -> None:
    """Tell `here` the folder to which the user's files were copied on this cluster worker."""
    global _mirror
    _mirror = folder


def is_worker() -> bool:
    return _log is not None


def is_remote() -> bool:
    return _mirror is not None


def here(path: Path) -> Path:
    """Map an absolute path on the user's machine to this worker's copy of the file."""
    return _mirror / os.path.normpath(path).lstrip("/") if _mirror else path


def start_batch(log: Path, timeout: float) -> None:
    global _log, _header, _timeout, _position
    _flush()
    if _log:
        os.close(_header)
    _header = os.open(log, os.O_WRONLY | os.O_CREAT)
    os.write(_header, (bytes(_CLOCK.size) + b"None %d" % _HEADER_BYTES).ljust(_HEADER_BYTES))
    descriptor = os.open(log, os.O_WRONLY | os.O_APPEND)
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    os.close(descriptor)
    _log, _timeout, _position = log, timeout, None
    allow_start_up()


def end_batch() -> None:
    begin(None)
    announce(FINISHED)


def allow_start_up() -> None:
    if _log:
        _start_clock(max(_timeout, START_UP_SECONDS))


def begin(position: int | None, at_most: float = math.inf) -> None:
    """Start an item and its timeout, which the parent watches."""
    global _position
    if _log:
        _position = position
        _start_clock(min(_timeout, at_most))


def for_each(function: Callable[[_Item], _Returned], batch: Sequence[_Item]) -> list[_Returned]:
    """Work on a batch whose items have nothing in common, each under its own timeout."""
    results = []
    for position, item in enumerate(batch):
        begin(position)
        results.append(function(item))
    return results


def begin_untimed(position: int | None = None) -> None:
    """Start work that is opgrid's own, and so cannot make an item time out."""
    global _position
    if _log:
        _position = position
        _start_clock(math.inf)
        announce("")


def renew() -> None:
    """Give the current item its whole timeout again."""
    begin(_position)


def announce(stage: str) -> None:
    """Start a stage: forget what was printed before, and name the stage for a crash report."""
    if _log:
        _flush()
        header = f"{_position} {os.lseek(_header, 0, os.SEEK_END)} {stage}"
        os.pwrite(_header, header.encode().ljust(_HEADER_BYTES - _CLOCK.size), _CLOCK.size)


def printed() -> str:
    """Return what this worker has printed in its current stage."""
    _flush()
    return read_progress(_log).printed if _log else ""


def read_progress(log: Path) -> Progress:
    try:
        with log.open("rb") as file:
            started, allowed = _CLOCK.unpack(file.read(_CLOCK.size))
            position, start, *stage = file.read(_HEADER_BYTES - _CLOCK.size).decode().split()
            file.seek(max(int(start), file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            tail = file.read().decode(errors="replace")
    except (FileNotFoundError, ValueError, struct.error):  # it died before it began
        return Progress()
    at = int(position) if position.isdigit() else None
    return Progress(at, " ".join(stage), tail, started, allowed) if started else Progress()


def _start_clock(seconds: float) -> None:
    os.pwrite(_header, _CLOCK.pack(time.monotonic(), seconds), 0)


def _flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
