"""Run jobs on a Dask cluster. Each of its threads keeps a local pool, which contains crashes."""

import multiprocessing
import os
import secrets
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from opgrid.base.errors import InputError, needs_extra
from opgrid.base.files import cannot, scratch_folder
from opgrid.base.versions import GENERATING_CODE, environment
from . import in_worker
from .executor import Job, Local
from .pool import Workers

MAX_SENT_BYTES = 64 << 20
_FOLDERS = (*GENERATING_CODE, "ops")
_CONNECT_SECONDS, _WAIT_FOR_WORKERS_SECONDS = 10, 60


@dataclass(frozen=True)
class _WorkOrder:
    """Everything that a Dask worker needs besides its batch."""

    token: str
    job: Job[Any, Any]
    environment: Mapping[str, str]
    files: Mapping[Path, bytes]


@dataclass(frozen=True)
class Cluster:
    client: Any

    @property
    def slots(self) -> int:
        return max(sum(self.client.nthreads().values()), 1)

    @contextmanager
    def start(self, job: Job[Any, Any]) -> Iterator["_Mapper"]:
        wanted = environment(job.libraries, _FOLDERS)
        order = _WorkOrder(secrets.token_hex(8), job, wanted, _contents(job.files))
        checks = self.client.run(_version_mismatches, job.libraries, wanted, on_error="return")
        for address, refusal in checks.items():
            if refusal:
                raise InputError(f"the worker {address} is refused: {refusal}")
        mapper = _Mapper(self, order)
        try:
            yield mapper
        finally:
            with suppress(OSError, RuntimeError):  # the scheduler is gone
                self.client.cancel(list(mapper.running))
                self.client.run(_close_pools, order.token, on_error="ignore")


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    with needs_extra("cluster", "--scheduler"):
        import distributed

    class Client(distributed.Client):  # type: ignore[misc]
        def start(self, **options: Any) -> None:
            try:
                super().start(**options)
            except Exception:
                self.close()  # Dask leaves it half open, and it may then hang as Python exits
                raise

    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError, ImportError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        _wait_for_a_worker(client)
        yield Cluster(client)


class _Mapper:
    def __init__(self, cluster: Cluster, order: _WorkOrder) -> None:
        self._cluster, self._order = cluster, order
        self.running: set[Any] = set()  # of all calls: a search maps from several threads

    def map(self, batches: Iterable[Sequence[Any]]) -> Iterator[Any]:
        """Yield the results in order. Dask gives a lost worker's batches to the others."""
        client, waiting = self._cluster.client, iter(batches)
        most = self._order.job.window * self._cluster.slots
        own: deque[Any] = deque()
        while True:
            for batch in islice(waiting, most - len(own)):
                # In a partial, so that Dask does not search the arguments for its own keys.
                task, key = partial(_run_batch, self._order, batch), secrets.token_hex(8)
                own.append(client.submit(task, key=f"opgrid-{key}"))
                self.running.add(own[-1])
            if not own:
                return
            yield from self._result(own[0])
            self.running.discard(own.popleft())

    def _result(self, future: Any) -> Sequence[Any]:
        import distributed

        try:
            while True:
                with suppress(TimeoutError):
                    return future.result(timeout=_CONNECT_SECONDS)
                _wait_for_a_worker(self._cluster.client)
        except (distributed.KilledWorker, CancelledError, OSError, RuntimeError) as error:
            raise InputError(f"the cluster lost a batch for good: {error}") from error


def _wait_for_a_worker(client: Any) -> None:
    try:
        client.wait_for_workers(1, timeout=_WAIT_FOR_WORKERS_SECONDS)
    except TimeoutError:
        raise InputError(f"the scheduler had no worker for {_WAIT_FOR_WORKERS_SECONDS} s") from None


def _contents(files: Sequence[Path]) -> dict[Path, bytes]:
    try:
        if sum(file.stat().st_size for file in files) > MAX_SENT_BYTES:
            raise InputError("your files for the workers are past the limit of 64 MiB")
        return {Path(os.path.normpath(file)): file.read_bytes() for file in files}
    except OSError as error:
        raise cannot("read", error.filename, error) from error


# The rest runs in Dask's workers.

_pools: dict[int, tuple[str, Workers[Any, Any]]] = {}  # by thread, with its order's token
_starting = threading.Lock()


def _version_mismatches(libraries: Sequence[str], wanted: Mapping[str, str]) -> str:
    own = environment(libraries, _FOLDERS)
    return ", ".join(
        f"its {name} is {own.get(name)}, not {version}"
        for name, version in wanted.items()
        if own.get(name) != version
    )


def _run_batch(order: _WorkOrder, batch: Sequence[Any]) -> tuple[Any, ...]:
    thread = threading.get_ident()
    with _starting:
        if thread in _pools and _pools[thread][0] != order.token:
            _pools.pop(thread)[1].close()
        if thread not in _pools:
            _pools[thread] = order.token, _new_pool(order)
        pool = _pools[thread][1]
    return tuple(pool.map([batch]))


def _new_pool(order: _WorkOrder) -> Workers[Any, Any]:
    if refusal := _version_mismatches(order.job.libraries, order.environment):
        raise InputError(f"a worker that joined is refused: {refusal}")
    multiprocessing.current_process().daemon = False  # a daemon may have no children
    mirror = Path(tempfile.mkdtemp(dir=scratch_folder()))
    for path, content in order.files.items():
        copy = mirror / path.relative_to(path.anchor)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(content)
    return Local().start(replace(order.job, work=partial(_on_mirror, mirror, order.job.work)))


def _on_mirror(mirror: Path, work: Callable[[Any], list[Any]], batch: Sequence[Any]) -> list[Any]:
    in_worker.use_mirror(mirror)
    return work(batch)


def _close_pools(token: str) -> None:
    with _starting:
        for thread in [thread for thread, (own, _) in _pools.items() if own == token]:
            _pools.pop(thread)[1].close()
