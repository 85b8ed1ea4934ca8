"""Run `opgrid` in a process of its own without paying for its imports.

The tests' fork server has imported TensorFlow and opgrid (see preloaded.py), and has run nothing.
A fork of it is like a new Python that has done those imports, and is there in milliseconds.
"""

import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock


def one_worker():
    """Unless a test gives --jobs: xdist fills the cores, and a second worker only adds starts."""
    return mock.patch("os.sched_getaffinity", lambda _: {0}, create=True)


def start_server():
    """A process has one fork server, and what its first user preloads is all that forks find."""
    from opgrid.base.workers.pool import start_fork_server

    start_fork_server(["opgrid.tests.preloaded"])


class Forked:
    """A running `opgrid` command, with the part of `subprocess.Popen` that tests need."""

    def __init__(self, *arguments, cwd=".", env=None, preexec_fn=None):
        self.args = ["opgrid", *map(str, arguments)]
        self._folder = tempfile.TemporaryDirectory()
        self._outputs = [Path(self._folder.name, name) for name in ("stdout", "stderr")]
        for path in self._outputs:
            path.touch()
        setting = self.args, cwd, dict(os.environ if env is None else env), preexec_fn
        context = multiprocessing.get_context("forkserver")
        self._process = context.Process(target=_be_opgrid, args=(*setting, self._outputs))
        self._process.start()
        self.pid = self._process.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self._process.join()
        self._folder.cleanup()

    def kill(self):
        self._process.kill()

    def finish(self, timeout=300):
        self._process.join(timeout)
        if self._process.exitcode is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        outputs = (path.read_text() for path in self._outputs)
        return subprocess.CompletedProcess(self.args, self._process.exitcode, *outputs)


# The rest runs in the fork.


def into_an_unread_pipe(*descriptors):
    """A `preexec_fn`, like `| head` once that has ended."""
    reader, writer = os.pipe()
    os.close(reader)
    for descriptor in descriptors:
        os.dup2(writer, descriptor)


def onto_a_full_disk():
    """A `preexec_fn`, like `> /dev/full`."""
    os.dup2(os.open("/dev/full", os.O_WRONLY), 1)


def _be_opgrid(arguments, cwd, environment, preexec_fn, outputs):
    from opgrid.base.workers.pool import start_fork_server
    from opgrid.cli import main

    for descriptor, path in enumerate(outputs, 1):
        with path.open("ab") as file:
            os.dup2(file.fileno(), descriptor)
    sys.argv = arguments
    os.chdir(cwd)
    pinned = {name: value for name, value in os.environ.items() if name.startswith(("TF_", "CUDA"))}
    os.environ.clear()
    os.environ.update(environment | pinned)  # as importing TensorFlow would leave it
    # Forget what a new Python would not inherit: the blocked Ctrl-C and the temporary folders.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    tempfile.tempdir = None
    multiprocessing.current_process()._config.pop("tempdir", None)
    if preexec_fn:
        preexec_fn()
    # The command's own fork server is a fork too. It must be made before any TensorFlow op runs.
    with mock.patch("multiprocessing.util.spawnv_passfds", _fork_instead_of_spawning):
        start_fork_server()
    with one_worker():
        main()


def _fork_instead_of_spawning(_python, command, descriptors):
    """Do in a fork what `python -c CODE` would do, with only these descriptors open."""
    if pid := os.fork():
        return pid
    try:
        for descriptor in set(range(3, 256)) - set(descriptors):
            os.closerange(descriptor, descriptor + 1)
        exec(command[-1], {})
    finally:
        os._exit(0)
