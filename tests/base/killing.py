"""Kill a pool's workers at random moments, and check its results: `killing.py JOBS KILLS`.

It is a program so that a hang can be ended, and so that its fork server is small and quick.
"""

import os
import random
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from workloads import numbers

from opgrid.base.workers.pool import Workers, start_fork_server


def children(pid):
    files = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for file in files for child in file.read_text().split()]


def kill(times, results):
    """Workers are hit as they start, read a batch, work, answer and idle."""
    chance, killed = random.Random(0), set()
    while len(killed) < times:
        seen, goal = len(results), min(len(killed) + chance.randint(1, 4), times)
        while len(killed) < goal:
            time.sleep(chance.uniform(0, 0.03))
            with suppress(OSError, IndexError):  # it is gone, or there is none yet
                workers = {pid for server in children(os.getpid()) for pid in children(server)}
                os.kill(victim := chance.choice(sorted(workers - killed)), signal.SIGKILL)
                killed.add(victim)
        while len(results) < seen + 10:  # a pool may give up if no worker ever gets to start
            time.sleep(0.001)


def main(jobs, times):
    chance, sent, results = random.Random(1), [], []
    killer = threading.Thread(target=kill, args=(times, results), daemon=True)

    def batches():
        while killer.is_alive():
            sent.extend(new := range(len(sent), len(sent) + chance.randint(1, 4)))
            # Some batches are larger than a pipe's buffer.
            yield [(number, bytes(chance.choice([0, 0, 300_000]))) for number in new]

    start_fork_server(["workloads", "pkgutil"])
    with Workers(numbers, lambda item, death: (item[0], death), jobs, 30, window=2) as workers:
        killer.start()
        for result in workers.map(batches()):
            results.append(result)
    assert [each[0] if isinstance(each, tuple) else each for each in results] == sent
    assert {each[1].signal for each in results if isinstance(each, tuple)} == {"SIGKILL"}


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
