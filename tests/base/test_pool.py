import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import CancelledError, ThreadPoolExecutor

import pytest
from workloads import DeadlyToRead, act

from helpers import ROOT, eventually
from opgrid.base.errors import InputError
from opgrid.base.workers.pool import Workers, start_fork_server


def run(batches, jobs=2, timeout=30):
    with Workers(act, lambda item, death: death, jobs, timeout) as workers:
        return list(workers.map(batches))


def test_results_keep_their_order():
    assert run([["slow"], *([n, n + 1] for n in range(0, 200, 2))]) == ["slow", *range(200)]


@pytest.mark.parametrize("jobs", [1, 2])
def test_an_abort_costs_one_item_of_its_batch(jobs):
    *before, death, after, last = run([[1, 2, "abort", 3], [4]], jobs)
    assert (before, after, last) == ([1, 2], 3, 4)
    assert (death.outcome, death.signal) == ("crash", "SIGABRT")
    assert (death.stage, death.stderr) == ("abort", "last words")


def test_a_batch_is_halved_if_the_worker_cannot_name_the_item():
    assert [getattr(r, "signal", r) for r in run([[1, 2, "anonymous abort"]])] == [1, 2, "SIGABRT"]


def test_a_crash_that_does_not_recur_alone_counts_unless_it_is_forgiven():
    death = run([[1, "abort in company"]])[1]
    assert (death.previous, death.alone) == (1, "abort in company")
    with Workers(act, lambda item, death: death, 1, 30, forgiving=True) as workers:
        assert list(workers.map([[1, "abort in company"]])) == [1, "abort in company"]


@pytest.mark.slow
def test_the_time_limit_is_for_each_item():
    assert run([["slow"] * 10], timeout=2) == ["slow"] * 10


def test_an_exit_is_a_crash_whatever_its_status():
    assert [death.message for death in run([["exit 0"], ["exit 3"]])] == [
        "exited with status 0",
        "exited with status 3",
    ]


@pytest.mark.slow
def test_a_hang_costs_one_item():
    death, after = run([["hang", 1]], timeout=2)
    assert (death.outcome, death.stage, after) == ("timeout", "hang", 1)
    assert 2 <= death.seconds < 10


def test_a_worker_killed_while_idle_costs_nothing():
    with Workers(act, lambda item, death: death, 1, 30) as workers:
        (pid,) = workers.map([["pid"]])
        os.kill(pid, signal.SIGKILL)
        time.sleep(0.5)
        assert list(workers.map([[1], [2]])) == [1, 2]


@pytest.mark.slow
def test_a_death_is_noticed_while_the_parent_is_busy_with_another_result():
    batches = [["slow to read"], ["slow"], ["abort"], [1], ["abort"], [2]]
    results = [getattr(result, "signal", result) for result in run(batches)]
    assert results == [None, "slow", "SIGABRT", 1, "SIGABRT", 2]


@pytest.mark.slow
def test_a_finished_batch_is_not_repeated_when_its_worker_dies_of_the_next(tmp_path):
    run([[tmp_path / "log", "slow to read"], ["abort"]], jobs=1)
    assert (tmp_path / "log").read_text() == "done\n"


@pytest.mark.slow
def test_a_stopped_worker_times_out():
    before, death, after = run([[1, "stop", 2]], timeout=0.5)
    assert (before, death.outcome, death.stage, after) == (1, "timeout", "stop", 2)
    assert death.seconds < 10


def test_a_death_is_noticed_though_a_child_of_the_worker_lives():
    (death,) = run([["fork and die"]])
    assert (death.message, death.seconds < 5) == ("exited with status 5", True)


def test_pythons_exit_ends_only_the_worker():
    death, after = run([["sys.exit"], [1]])
    assert (death.message, after) == ("exited with status 0", 1)


@pytest.mark.parametrize(
    ("item", "kind", "text"),
    [("bad input", InputError, "no such thing"), ("picky", RuntimeError, "cannot be unpickled")],
)
def test_an_exception_reaches_the_parent(item, kind, text):
    with pytest.raises(kind, match=text) as error:
        run([[1], [item]])
    assert "workloads.py" in str(error.value.__cause__)


def test_workers_that_never_start_are_an_error():
    with pytest.raises(InputError, match=r"keep dying before they start \(exited with status 7\)"):
        run([[DeadlyToRead()]])


def test_workers_go_on_while_nobody_reads(tmp_path):
    with Workers(act, lambda item, death: death, 1, 30) as workers:
        results = workers.map([[1], ["abort"], [2], [tmp_path / "log"]])
        assert next(results) == 1
        eventually((tmp_path / "log").exists)


def test_threads_with_a_pool_each_get_their_own_exit_statuses():
    def messages(status):
        return {death.message for death in run([[f"exit {status}"]] * 5)}

    with ThreadPoolExecutor(3) as threads:
        found = list(threads.map(messages, range(3)))
    assert found == [{f"exited with status {status}"} for status in range(3)]


def test_threads_that_start_pools_leave_the_temporary_folder_as_it_was(monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", before := tempfile.gettempdir())
    monkeypatch.setattr("multiprocessing.forkserver.ensure_running", lambda: time.sleep(0.1))
    with ThreadPoolExecutor(2) as threads:
        for _ in range(2):
            threads.submit(start_fork_server)
            time.sleep(0.03)
    assert tempfile.gettempdir() == before


def test_closing_ends_the_worker_and_another_threads_wait(tmp_path):
    with ThreadPoolExecutor(1) as thread, Workers(act, lambda item, death: death, 1, 30) as workers:
        (pid,) = workers.map([["pid"]])
        waiting = thread.submit(list, workers.map([[tmp_path / "log", "hang"], [1]]))
        eventually((tmp_path / "log").exists)
    assert isinstance(waiting.exception(), CancelledError)
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def in_a_new_python(*arguments):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, *arguments], env=environment, check=True, timeout=90)


def test_a_pool_that_is_left_open_does_not_hold_up_the_exit():
    code = "import workloads; from opgrid.base.workers.pool import Workers\n"
    code += "results = Workers(workloads.act, print, 1, 999).map([[1], ['hang'], ['hang']])\n"
    in_a_new_python("-c", code + "next(results)")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("jobs", ["1", "3"])
def test_kills_at_random_moments_lose_and_repeat_nothing(jobs):
    in_a_new_python(ROOT / "tests/base/killing.py", jobs, "100")


def test_opgrids_own_work_is_not_timed():
    assert run([["own work"]], timeout=0.1) == ["own work"]
