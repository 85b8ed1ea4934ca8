"""How many Dask workers `generate` and `run` can keep busy.

python benchmarks/cluster.py [--shard 1/10]

It starts a scheduler and one worker on this machine, and takes the CPU time of each part for one
case. The command's own process and the scheduler each use one core at most. So the busier of them
is saturated when the workers' time over its own is the number of workers. Each command also runs on
one small set, and that is taken off as start-up.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import distributed
import psutil

from opgrid.suite.selection import shipped
from opgrid.suite.zips.locations import find_suites


def cpu_seconds(process: psutil.Process) -> float:
    """Its own, and that of the children which it has waited for."""
    times = process.cpu_times()
    return times.user + times.system + times.children_user + times.children_system


def with_descendants(process: psutil.Process) -> float:
    return sum(map(cpu_seconds, [process, *process.children(recursive=True)]))


def spent(cluster: distributed.LocalCluster, *arguments: object) -> list[float]:
    """Return the CPU seconds of the command, the scheduler and the workers."""
    (nanny,) = cluster.workers.values()
    scheduler, worker = psutil.Process(), psutil.Process(nanny.pid)

    def now() -> tuple[float, ...]:
        times = scheduler.cpu_times()  # the scheduler is a thread of this process
        command = times.children_user + times.children_system
        return command, times.user + times.system, with_descendants(worker)

    words = [*map(str, arguments), "--scheduler", cluster.scheduler_address]
    before = now()
    subprocess.run([sys.executable, "-m", "opgrid", *words], check=True, capture_output=True)
    return [after - earlier for after, earlier in zip(now(), before, strict=True)]


def show(name: str, whole: list[float], start_up: list[float], cases: int) -> None:
    parent, scheduler, workers = (
        1000 * (a - b) / cases for a, b in zip(whole, start_up, strict=True)
    )
    print(
        f"{name:<9}ms a case: parent {parent:.3f}, scheduler {scheduler:.3f}, workers {workers:.3f}"
        f"; saturated by {workers / max(parent, scheduler):.1f} workers"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--shard", default="1/10", metavar="I/N")
    shard = parser.parse_args().shard
    cluster = distributed.LocalCluster(n_workers=1, threads_per_worker=2, dashboard_address=None)
    with cluster, tempfile.TemporaryDirectory() as name:
        small, large = Path(name, "small"), Path(name, "large")
        tiny = "generate", "abs", "--mode", "float", "--force", "--out", small
        spent(cluster, *tiny)  # this pays for the workers' imports
        made = spent(cluster, "generate", "--shard", shard, "--out", large)
        cases = sum(1 for _ in shipped(find_suites([large])))
        show("generate", made, spent(cluster, *tiny), cases)
        runs = (spent(cluster, "run", each, "--backend=litert-builtin") for each in (large, small))
        show("run", *runs, cases)


if __name__ == "__main__":
    main()
