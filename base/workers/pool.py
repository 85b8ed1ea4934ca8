"""The worker pool. Native code that aborts or hangs costs one item, never the run.

Workers share nothing. Each has its own socket to one thread of the parent, which never waits
without a deadline. So a worker's death, at whatever moment, cannot block the others.
"""

import errno
import fcntl
import functools
import gc
import multiprocessing
import multiprocessing.forkserver
import multiprocessing.resource_tracker
import os
import pickle
import signal
import socket
import sys
import tempfile
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count, islice
from multiprocessing.connection import wait
from multiprocessing.util import Finalize
from pathlib import Path
from queue import PriorityQueue
from types import SimpleNamespace
from typing import Any, BinaryIO, Generic, Literal, Self, TypeVar

from opgrid.base.errors import InputError
from opgrid.base.files import cannot, scratch_folder
from opgrid.base.logs import sanitizer_report, scrub
from . import in_worker
from .exits import describe_exit

Item = TypeVar("Item")
Returned = TypeVar("Returned")

# Batches in flight for each worker: enough to ride out a slow one, few enough to bound memory.
WINDOW = 16
_MAX_STARTS = 8  # for one batch
_TIMED_OUT = 1 << 16  # in place of an exit status
_POLL_SECONDS = 0.1  # between two looks at a silent worker
_LONGEST_POLL_SECONDS = 0.5  # a longer gap means that the whole run was suspended
_GRACE_SECONDS = 3  # for a worker to end by itself
# Starting a process polls all others, and only one thread can read an exit status.
_exit_status_lock = threading.Lock()
# Starting the fork server changes `tempfile.tempdir` for a moment, which all threads share.
_starting = threading.Lock()


@dataclass(frozen=True)
class Death:
    """How a worker ended while it was working on one item."""

    outcome: Literal["crash", "timeout"]
    message: str
    signal: str
    stage: str  # the last one that the worker announced
    stderr: str
    seconds: float = 0.0  # spent on the item
    previous: Any = None  # the item that the same process had before, if any
    alone: Any = None  # the item's result in a fresh process, if the crash did not recur there


def default_jobs() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def start_fork_server(preload: Sequence[str] = ()) -> None:
    """Start the process that workers are forked from, so that its imports overlap the caller's.

    It only imports: forking a process in which a TensorFlow op has run would hang.
    """
    with _starting:
        multiprocessing.resource_tracker.ensure_running()  # first: it resets the signal mask
        previous, tempfile.tempdir = tempfile.tempdir, _socket_folder()
        # Ctrl-C reaches the whole process group, and only the parent should act on it.
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            multiprocessing.forkserver.set_forkserver_preload([__name__, *preload])
            multiprocessing.forkserver.ensure_running()
        finally:
            tempfile.tempdir = previous
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)


@functools.cache
def _socket_folder() -> str:
    """Return a path to the scratch folder that fits the 100 bytes of a socket's path."""
    short = Path(f"/proc/self/fd/{os.open(scratch_folder(), os.O_RDONLY)}")
    return str(short if short.is_dir() else scratch_folder())


@dataclass(frozen=True)
class _Task(Generic[Item]):
    items: Sequence[Item]
    log: Path
    earlier_death: Death | None = None  # after other items, before this retry of the item alone
    # None if the results are in their file; else a death, and the position that the worker was at.
    ending: Future[tuple[Death, int | None] | None] = field(default_factory=Future)


class Workers(Generic[Item, Returned]):
    """Applies `work` to batches of items in other processes.

    `work` returns one result for each item, and calls `in_worker.begin` as it goes. A batch
    whose worker dies or runs out of time is split until the guilty item stands alone, and
    `on_death` makes that item's result. A crash that does not recur when its item runs alone is
    still a crash, unless the pool is `forgiving`. With `fresh`, each batch gets a new process.
    """

    def __init__(
        self,
        work: Callable[[Sequence[Item]], list[Returned]],
        on_death: Callable[[Item, Death], Returned],
        jobs: int,
        timeout: float,
        forgiving: bool = False,
        window: int = WINDOW,
        fresh: bool = False,
    ) -> None:
        self._work, self._on_death, self._timeout = pickle.dumps(work), on_death, timeout
        self._forgiving, self._most, self._fresh = forgiving, window * jobs, fresh
        start_fork_server()
        self._folder, self._numbers = Path(tempfile.mkdtemp(dir=scratch_folder())), count()
        # Retries go first, since all later results wait for them.
        self._queue: PriorityQueue[tuple[bool, int, _Task[Item] | None]] = PriorityQueue()
        self._closed = threading.Event()
        self._threads = [threading.Thread(target=self._dispatch, daemon=True) for _ in range(jobs)]
        # At exit, multiprocessing would wait for the workers of a pool that is still open.
        self._at_exit = Finalize(None, self.close, exitpriority=0)
        for thread in self._threads:
            thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closed.set()
        for _ in self._threads:
            self._queue.put((True, next(self._numbers), None))
        for thread in filter(threading.Thread.is_alive, self._threads):
            thread.join()
        self._at_exit.cancel()

    def map(self, batches: Iterable[Sequence[Item]]) -> Iterator[Returned]:
        """Yield the results in the items' order, whichever worker finishes first."""
        waiting = iter(batches)
        running: deque[_Task[Item]] = deque()
        while True:
            running.extend(map(self._submit, islice(waiting, max(self._most - len(running), 0))))
            if not running:
                return
            task = running.popleft()
            try:
                ending = task.ending.result()
                results = [] if ending else _read_results(task.log)
            except OSError as error:
                raise cannot("write", f"temporary files in {scratch_folder()}", error) from error
            finally:
                task.log.unlink(missing_ok=True)
                _results_file(task.log).unlink(missing_ok=True)
            if ending and (len(task.items) > 1 or _deserves_a_retry(task, ending[0])):
                running.extendleft(reversed(self._retries(task.items, *ending)))
                continue
            if ending:
                results = [self._on_death(task.items[0], ending[0])]
            elif task.earlier_death and not self._forgiving:
                results = [
                    self._on_death(task.items[0], replace(task.earlier_death, alone=results[0]))
                ]
            yield from results

    def _task(self, items: Sequence[Item], earlier_death: Death | None = None) -> _Task[Item]:
        return _Task(items, self._folder / f"{next(self._numbers)}.log", earlier_death)

    def _submit(
        self, items: Sequence[Item], earlier_death: Death | None = None, is_new: bool = True
    ) -> _Task[Item]:
        task = self._task(items, earlier_death)
        self._queue.put((is_new, next(self._numbers), task))
        if self._closed.is_set():  # no thread may be left to take it
            raise CancelledError("the pool is closed")
        return task

    def _retries(self, items: Sequence[Item], death: Death, at: int | None) -> list[_Task[Item]]:
        retry = functools.partial(self._submit, is_new=False)
        if at is None and len(items) > 1:
            return [retry(items[: len(items) // 2]), retry(items[len(items) // 2 :])]
        at = at or 0
        before, suspect, after = items[:at], items[at], items[at + 1 :]
        if death.outcome == "timeout":
            alone = self._task([suspect])
            alone.ending.set_result((death, 0))
        else:  # an earlier item may have damaged the heap, so this one is retried alone
            alone = retry([suspect], death)
        others = [[retry(part)] if part else [] for part in (before, after)]
        return [*others[0], alone, *others[1]]

    def _dispatch(self) -> None:
        """Keep one worker busy, whatever the reader of the results is doing."""
        worker = _Worker(self._folder, self._closed)
        while task := self._queue.get()[2]:
            try:
                task.ending.set_result(self._attempt(worker, task))
            except Exception as error:
                task.ending.set_exception(error)
        worker.end()

    def _attempt(self, worker: "_Worker", task: _Task[Item]) -> tuple[Death, int | None] | None:
        request = [pickle.dumps((self._work, task.log, self._timeout))]
        # In pieces, of which a large one is the item's own bytes and no copy.
        pickle.dump(task.items, SimpleNamespace(write=request.append))
        # A forgiving pool blames nobody, and so can spare the start of a process.
        if self._fresh or (task.earlier_death and not self._forgiving):
            worker.end()
        for _ in range(_MAX_STARTS):
            previous = worker.last_item
            if (status := worker.ask(request, task.log)) is None:
                worker.last_item = task.items[-1]
                return None
            progress = in_worker.read_progress(task.log)
            if progress.stage == in_worker.FINISHED:
                return None
            if progress.started:  # otherwise it died idle, which is no fault of this batch
                previous = task.items[progress.position - 1] if progress.position else previous
                return self._death(status, progress, previous), progress.position
            reason = "no answer" if status == _TIMED_OUT else describe_exit(status)[0]
        raise InputError(f"worker processes keep dying before they start ({reason})")

    def _death(self, status: int, progress: in_worker.Progress, previous: Item | None) -> Death:
        timed_out = status == _TIMED_OUT
        message, signal_name = describe_exit(status)
        message = sanitizer_report(progress.printed) or message
        return Death(
            outcome="timeout" if timed_out else "crash",
            message=f"no answer in {self._timeout:g} s" if timed_out else message,
            signal="" if timed_out else signal_name,
            stage=progress.stage,
            stderr=scrub(progress.printed),
            seconds=round(time.monotonic() - progress.started, 5),
            previous=previous,
        )


def _deserves_a_retry(task: _Task[Any], death: Death) -> bool:
    """Whether an item crashed a process that an earlier batch may have damaged."""
    return death.outcome == "crash" and death.previous is not None and not task.earlier_death


@dataclass
class _Stopwatch:
    """Times a worker's current step. It leaves out the time for which this process stood still."""

    step: float = 0.0  # the step's start, which identifies it
    seconds: float = 0.0
    looked: float = field(default_factory=time.monotonic)

    def is_overdue(self, progress: in_worker.Progress) -> bool:
        now = time.monotonic()
        self.seconds += min(now - self.looked, _LONGEST_POLL_SECONDS)
        if progress.started != self.step:
            self.step, self.seconds = progress.started, 0.0
        self.looked = now
        return self.seconds > progress.allowed


class _Worker:
    """One process at a time, started when it is needed. Only one thread may use this."""

    def __init__(self, folder: Path, closed: threading.Event) -> None:
        self._folder, self._closed = folder, closed
        self._process: Any = None
        self.last_item: Any = None  # of this process

    def ask(self, request: Sequence[bytes], log: Path) -> int | None:
        """Send a request. Return None when it is done, or the exit status if the worker dies."""
        unsent, stopwatch = deque(memoryview(part) for part in request), _Stopwatch()
        with suppress(ConnectionError, EOFError):
            while not self._closed.is_set():
                if not self._process:
                    self._start()
                try:
                    while unsent:
                        unsent[0] = unsent[0][self._socket.send(unsent[0]) :]
                        if not unsent[0]:
                            unsent.popleft()
                    if not (answer := self._socket.recv(1)):
                        break
                    if answer[0]:
                        raise OSError(answer[0], os.strerror(answer[0]))
                    return None
                except TimeoutError:
                    if wait([self._process.sentinel], 0):  # a child of its own holds the socket
                        break
                    if stopwatch.is_overdue(in_worker.read_progress(log)):
                        self.end()
                        return _TIMED_OUT
        if self._closed.is_set():
            raise CancelledError("the pool is closed")
        return self.end(patience=_GRACE_SECONDS)

    def end(self, patience: float = 0) -> int:
        """Wait up to `patience` seconds, then kill the process. Return its exit status."""
        process, self._process, self.last_item = self._process, None, None
        if process is None:
            return -signal.SIGKILL
        if not wait([process.sentinel], patience):
            process.kill()
            wait([process.sentinel], _GRACE_SECONDS)
        self._socket.close()
        with _exit_status_lock:
            if (status := process.exitcode) is None:
                return -signal.SIGKILL
            process.close()  # this ends it even if the fork server died first
        return status

    def _start(self) -> None:
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(_POLL_SECONDS)
        context = multiprocessing.get_context("forkserver")
        process = context.Process(target=_serve, args=(theirs, self._folder))
        with theirs, _exit_status_lock:
            process.start()
        self._process = process


def _results_file(log: Path) -> Path:
    """Return the file in which results wait, so they neither fill memory nor block a worker."""
    return log.with_suffix(".results")


def _read_results(log: Path) -> list[Any]:
    with _results_file(log).open("rb") as file:
        results, trace = pickle.load(file)
    if trace:
        raise results from RuntimeError(f"in a worker:\n{trace}")
    return results


# The rest runs in the workers.


def _serve(parent: socket.socket, folder: Path) -> None:
    """Answer each request with one byte: 0, or the errno of a failure to write its results."""
    _prepare(folder)
    parent.setblocking(True)
    with suppress(EOFError, ConnectionError, pickle.UnpicklingError), parent.makefile("rb") as file:
        while True:
            parent.sendall(bytes([_run(file)]))


def _run(request: BinaryIO) -> int:
    """Items and results may take a gigabyte, so they are not held a second time as a pickle."""
    work, log, timeout = pickle.load(request)
    batch = pickle.load(request)
    try:
        function = pickle.loads(work)
        in_worker.start_batch(log, timeout)
        outcome = function(batch), ""
    except Exception as error:
        outcome = _sendable(error), traceback.format_exc()
    del batch
    try:
        _write_results(log, outcome)
        in_worker.end_batch()
    except OSError as error:
        return error.errno or errno.EIO
    return 0


def _write_results(log: Path, outcome: tuple[Any, str]) -> None:
    try:
        with _results_file(log).open("wb") as file:
            pickle.dump(outcome, file)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        _write_results(log, (RuntimeError(repr(error)), traceback.format_exc()))


def _sendable(error: Exception) -> Exception:
    with suppress(Exception):  # not every exception survives the way
        pickle.loads(pickle.dumps(error))
        return error
    return RuntimeError(repr(error))


def _prepare(folder: Path) -> None:
    tempfile.tempdir = str(folder)
    # Otherwise the garbage collector scans every imported object, again and again.
    gc.freeze()
    gc.set_threshold(20_000)
    follow_the_parent()


def follow_the_parent() -> None:
    """Leave Ctrl-C to the parent, and end when that does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # no handler runs while native code is stuck
    parent = multiprocessing.parent_process()
    assert parent is not None
    if sys.platform == "linux":
        # The kernel kills us when the parent's pipe closes, even if native code holds the GIL.
        fcntl.fcntl(parent.sentinel, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(parent.sentinel, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(parent.sentinel, fcntl.F_SETFL, os.O_ASYNC)

    def watch() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
