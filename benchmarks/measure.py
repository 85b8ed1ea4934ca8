"""Run an opgrid command, and take its time and memory."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Measured:
    seconds: float
    parent: float  # peak MB
    worker: float
    written: float  # MB, to any file on a disk

    def __str__(self) -> str:
        memory = f"parent {self.parent:4.0f} MB  largest worker {self.worker:4.0f} MB"
        return f"{self.seconds:6.1f} s  {memory}"


def family(root: int) -> Iterator[Path]:
    """The folders in /proc of a process and of all its descendants."""
    yield (folder := Path(f"/proc/{root}"))
    for children in folder.glob("task/*/children"):
        for pid in children.read_text().split():
            yield from family(int(pid))


def figure(file: Path, name: str) -> int:
    return int(file.read_text().split(f"\n{name}:")[1].split()[0])


def measure(*arguments: object, python: str = sys.executable) -> Measured:
    command = [python, "-m", "opgrid", *map(str, arguments)]
    started, peaks, written = time.perf_counter(), {}, {}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(OSError, IndexError):  # one of them has just ended
                for each in family(process.pid):
                    peaks[int(each.name)] = figure(each / "status", "VmHWM") / 1024
                    # By thread, since a process's own count takes in its dead children.
                    written |= {io: figure(io, "write_bytes") for io in each.glob("task/*/io")}
            time.sleep(0.2)
    if process.returncode not in (0, 1):
        sys.exit(f"opgrid {arguments[0]} failed with status {process.returncode}")
    seconds, parent = time.perf_counter() - started, peaks.pop(process.pid)
    return Measured(seconds, parent, max(peaks.values(), default=0), sum(written.values()) / 1e6)
