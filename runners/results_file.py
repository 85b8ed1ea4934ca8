"""Write a run's results file as the results come, resume from it, and guard other outputs."""

import fcntl
import os
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from pathlib import Path

from opgrid.base.errors import InputError
from opgrid.base.files import cannot, prepare_folder, whole_file
from opgrid.base.ownership import starting_with
from opgrid.suite.results import Result, read_results, result_line
from .run import Run

RESULTS_FILE = starting_with(rb'\W*format": ?\d+, ?"id"[^\n]*"backend":', "a results file")
JUNIT_FILE = starting_with(rb'.{0,300}<testsuite name="opgrid" tests=', "a JUnit file")
_KINDS = {
    "results": RESULTS_FILE,
    "baseline": starting_with(rb'\W*format": ?\d+, ?"profile"', "a baseline"),
    "junit": JUNIT_FILE,
}

_LEARNT_LATER = ("alone", "needs", "repeat", "as_if", "needs_all_of")


class ResultsFile:
    """The results file of one run. It is locked until it is closed, or the run is killed."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._file = path.open("ab", buffering=0)
        except OSError as error:
            raise cannot("write", path, error) from error
        # Any number of runs may write to /dev/null.
        if path.is_file() and not self._lock():
            self.close()
            raise InputError(f"{path} is locked by another run; choose another --results")

    def close(self) -> None:
        self._file.close()

    def reuse(self, run: Run) -> int:
        """Check that the file holds the start of this very run, and count its results."""
        if not self._path.is_file():
            raise InputError(f"cannot resume: {self._path} is a pipe or device")
        # Rewrite it without a truncated last line, and only if all of it fits this run.
        return self._rewrite(run.replay(self._path))

    def logged(self, run: Run, done: int) -> Generator[Result, None, None]:
        """Yield the `done` results in the file, then new ones, each after it is appended."""
        if done:
            yield from read_results(self._path)
        with closing(run.results(done)) as results:
            try:
                if not done and self._path.is_file():
                    self._file.truncate(0)
                for result in results:
                    line = result_line(result)
                    while line:
                        line = line[self._file.write(line) :]
                    yield result
            except OSError as error:
                raise cannot("write", self._path, error) from error

    def amend(self, repeated: Mapping[tuple[str, str], Result]) -> None:
        """Note in a finished file what came of repeating some failures."""

        def amended(result: Result) -> Result:
            if again := repeated.get((result.backend, result.id)):
                return result.but(**{name: getattr(again, name) for name in _LEARNT_LATER})
            return result

        if self._path.is_file():
            self._rewrite(map(amended, read_results(self._path)))

    def _rewrite(self, results: Iterable[Result]) -> int:
        """Put a new file in this one's place, and return how many results it holds."""
        count = 0
        with self._file, whole_file(self._path.resolve()) as file:
            for result in results:
                file.write(result_line(result))
                count += 1
            # `whole_file` has locked the new file, and a second descriptor keeps that lock.
            self._file = os.fdopen(os.dup(file.fileno()), "ab", buffering=0)
        return count

    def _lock(self) -> bool:
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        # Another run may have put a new file in its place since it was opened.
        return os.path.samestat(os.fstat(self._file.fileno()), self._path.stat())


def prepare_outputs(paths: Mapping[str, Path]) -> None:
    """Refuse early a path that cannot be written, or that holds some other kind of file."""
    if len({path.resolve() for path in paths.values()}) < len(paths):
        raise InputError("the results, the baseline and the JUnit report need a file each")
    for kind, path in paths.items():
        if kind == "results":  # they are written in place, so through a link or into a pipe too
            if path.exists() and not (path.is_file() or path.is_dir()):
                continue
            path = path.resolve() if path.is_symlink() else path
        _KINDS[kind].check_replaceable(path)
        prepare_folder(path.parent)
