"""Where work runs: in this machine's worker pool, or in such pools on a cluster."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from .pool import WINDOW, Death, Workers, start_fork_server

Item = TypeVar("Item")
Returned = TypeVar("Returned")


@dataclass(frozen=True)
class Job(Generic[Item, Returned]):
    """The work for a pool. `pool.Workers` describes the first six fields."""

    work: Callable[[Sequence[Item]], list[Returned]]
    on_death: Callable[[Item, Death], Returned]
    timeout: float
    forgiving: bool = False
    window: int = WINDOW
    fresh: bool = False
    preload: Sequence[str] = ()  # modules to import before workers are forked
    libraries: Sequence[str] = ("ai-edge-litert", "numpy")  # whose versions must be ours
    files: Sequence[Path] = ()  # users' files, which `work` finds with `in_worker.here`


class Mapper(Protocol):
    def map(self, batches: Iterable[Sequence[Any]]) -> Iterator[Any]:
        """Yield the results in the items' order."""


class Executor(Protocol):
    @property
    def slots(self) -> int:
        """How many batches run at once."""

    def start(self, job: Job[Any, Any]) -> AbstractContextManager[Mapper]: ...


@dataclass(frozen=True)
class Local:
    slots: int = 1

    def start(self, job: Job[Item, Returned]) -> Workers[Item, Returned]:
        start_fork_server(job.preload)
        return Workers(
            job.work, job.on_death, self.slots, job.timeout, job.forgiving, job.window, job.fresh
        )
