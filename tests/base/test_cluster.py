"""Shards, and a real Dask scheduler and workers on loopback."""

import os
import signal
import subprocess
import sys
import traceback
from contextlib import ExitStack, contextmanager, suppress

import pytest
from forking import Forked

from helpers import ABS, eventually, members, op_file, opgrid, run, with_path, write

OPS = """
    import os, time, helper

    @op_set(modes=["float", "int8_io"])
    @grid(n=range(1, 13))
    def toy(t, n):
        # On a worker that is marked to die, this is where it is killed.
        if doomed := os.environ.get("DOOMED"):
            open(doomed, "w").close()
            time.sleep(1000)
        if n == 7:
            os.abort()
        return helper.OPERATION(t.input("x", [n]))
"""
RULES = "bugs: [{name: a, cases: toy/*, outcome: crash, signal: SIGABRT, cause: It aborts.}]"
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
DASK = [sys.executable, "-m", "dask"]
# A worker cannot see the user's folder, as on another machine.
BLIND = """
import os, sys
def hook(event, arguments):
    if event == "open" and str(arguments[0]).startswith(os.environ["HIDDEN"]):
        raise FileNotFoundError(arguments[0])
sys.addaudithook(hook)
"""


@contextmanager
def started(*command, **environment):
    process = subprocess.Popen(
        [*DASK, *map(str, command), *LOOPBACK],
        env=os.environ | {name: str(value) for name, value in environment.items()},
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    folder = tmp_path_factory.mktemp("user")
    write(folder / "helper.py", "import tensorflow as tf\nOPERATION = tf.abs")
    arguments = ["generate", "toy", "softplus", "--ops", op_file(folder, OPS)]
    arguments += ["--mode", "float,int8_io"]
    arguments += ["--known-bugs", write(folder / "bugs.yaml", RULES)]
    assert opgrid(*arguments, "--out", folder / "local").returncode == 0
    return arguments, folder


@pytest.fixture
def cluster(tmp_path, local):
    """The scheduler's address, and a function that adds a worker."""
    import distributed

    file = tmp_path / "scheduler.json"
    (site := tmp_path / "site").mkdir()
    write(site / "sitecustomize.py", BLIND)
    with ExitStack() as stack:
        stack.enter_context(started("scheduler", "--port", 0, "--scheduler-file", file))
        eventually(file.exists)
        client = stack.enter_context(distributed.Client(scheduler_file=str(file)))

        def add_worker(**environment):
            count, address = len(client.nthreads()), client.scheduler.address
            environment |= {"PYTHONPATH": with_path(site)["PYTHONPATH"], "HIDDEN": local[1]}
            worker = stack.enter_context(started("worker", address, "--nthreads", 1, **environment))
            client.wait_for_workers(count + 1, timeout=60)
            return worker

        yield client.scheduler.address, add_worker


def zips(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.zip")}


def test_shards_together_give_the_same_zips(local, tmp_path):
    arguments, folder = local
    for shard in (1, 2):
        assert opgrid(*arguments, "--out", tmp_path, "--shard", f"{shard}/2").returncode == 0
        assert len(zips(tmp_path)) == shard
    assert zips(tmp_path) == zips(folder / "local")


def test_a_cluster_gives_the_same_zips_though_a_worker_is_killed(local, cluster, tmp_path):
    (arguments, folder), (address, add_worker) = local, cluster
    doomed = add_worker(DOOMED=tmp_path / "stuck")
    with Forked(*arguments, "--out", tmp_path / "out", "--scheduler", address) as process:
        eventually((tmp_path / "stuck").exists)
        add_worker()
        os.killpg(doomed.pid, signal.SIGKILL)
        assert process.finish().returncode == 0
    assert zips(tmp_path / "out") == zips(folder / "local")
    assert b"SIGABRT" in members(tmp_path / "out/toy.zip")["cases.jsonl"]


def test_run_sends_a_users_back_end_and_refuses_other_versions(local, cluster, sample, tmp_path):
    (_, folder), (address, add_worker) = local, cluster
    add_worker()
    source = write(folder / "mine.py", "def run(model, inputs): return {'y': abs(inputs['x'])}")
    arguments = [sample, "--only", "abs/*", "--only", "softplus/*", "--backend", f"{source}:run"]
    here = run(tmp_path, *arguments).outcomes
    assert run(tmp_path, *arguments, "--scheduler", address).outcomes == here
    assert (here[ABS], set(here.values())) == ("pass", {"pass", "mismatch"})

    (tmp_path / "site/numpy-1.0.dist-info").mkdir()
    write(tmp_path / "site/numpy-1.0.dist-info/METADATA", "Name: numpy\nVersion: 2.0.99\n")
    add_worker()
    refused = opgrid("run", *arguments, "--scheduler", address)
    assert refused.returncode == 2
    assert "is refused: its numpy is 2.0.99" in refused.stderr


@pytest.mark.slow
@pytest.mark.parametrize("address", ["no://thing", "tls://127.0.0.1:1"])
def test_a_bad_address_is_an_error(sample, address):
    result = opgrid("run", sample, "--backend", "litert-builtin", "--scheduler", address)
    assert result.returncode == 2
    assert f"cannot reach a Dask scheduler at {address}" in result.stderr


def test_a_client_that_could_not_connect_is_closed():
    import distributed

    from opgrid.base.errors import InputError
    from opgrid.base.workers.cluster import connect

    with pytest.raises(InputError) as error, connect("no://thing"):
        pass
    frames = traceback.walk_tb(error.value.__cause__.__traceback__)
    owners = [frame.f_locals.get("self") for frame, _ in frames]
    assert {each.status for each in owners if isinstance(each, distributed.Client)} == {"closed"}


@pytest.mark.slow
def test_a_graph_hunt_shrinks_on_two_workers_at_once(cluster, tmp_path):
    address, add_worker = cluster
    add_worker()
    add_worker()
    hunt = ["hunt", "graphs_direct", "--mode", "16x8", "--only", "*+greater_equal*", "--trials", 8]
    result = opgrid(*hunt, "--scheduler", address, cwd=tmp_path)
    assert result.returncode in (0, 1), result.stderr
    assert "int16-order-ignores-scales" in (tmp_path / "hunt/findings.jsonl").read_text()
