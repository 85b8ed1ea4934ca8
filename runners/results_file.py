"""Write a run's results file as the results come, resume from it, and guard other outputs."""

import re
from collections.abc import Generator, Mapping
from contextlib import ExitStack, closing
from pathlib import Path

from opgrid.base.errors import InputError
from opgrid.base.files import cannot, prepare_folder, whole_file
from opgrid.suite.results import Result, read_results, result_line
from .run import Run

_STARTS = {
    "results": rb'^\W*format": ?\d+, ?"id"',
    "baseline": rb'^\W*format": ?\d+, ?"profile"',
    "junit": b"<testsuite",
}


def reuse(run: Run, path: Path) -> int:
    """Check that a file holds the start of this very run, and count its results."""
    count = 0
    # Rewrite it without a truncated last line, and only if all of it fits this run.
    with whole_file(path) as file:
        for result in run.replay(path):
            file.write(result_line(result))
            count += 1
    return count


def logged(run: Run, path: Path | None, done: int) -> Generator[Result, None, None]:
    """Yield the `done` results in the file, then new ones, each after it is appended."""
    if path is None:
        yield from run.results()
        return
    if done:
        yield from read_results(path)
    with ExitStack() as stack:
        results = stack.enter_context(closing(run.results(done)))
        try:
            log = stack.enter_context(path.open("ab" if done else "wb", buffering=0))
            for result in results:
                line = result_line(result)
                while line:
                    line = line[log.write(line) :]
                yield result
        except OSError as error:
            raise cannot("write", path, error) from error


def amend(path: Path, repeated: Mapping[tuple[str, str], Result]) -> None:
    """Note in a finished file what came of repeating some failures alone."""
    with whole_file(path) as file:
        for result in read_results(path):
            if again := repeated.get((result.backend, result.id)):
                result = result.but(alone=again.alone, needs=again.needs, repeat=again.repeat)
            file.write(result_line(result))


def prepare_outputs(paths: Mapping[str, Path]) -> None:
    """Refuse early a path that cannot be written, or that holds some other kind of file."""
    if len({path.resolve() for path in paths.values()}) < len(paths):
        raise InputError("the results, the baseline and the JUnit report need a file each")
    for kind, path in paths.items():
        if path.is_dir():
            raise InputError(f"cannot write {path}: it is a folder")
        if path.is_file() and not _holds(path, kind):
            raise InputError(f"{path} is not a {kind} file, so it is not overwritten")
        if path.is_file() or not path.exists():
            prepare_folder(path.parent)


def remove_former_junit(path: Path) -> None:
    """Remove an old JUnit file, which CI would take for this run's if this run wrote none."""
    try:
        if path.is_file() and _holds(path, "junit"):
            path.unlink()
    except OSError as error:
        raise cannot("replace", path, error) from error


def _holds(path: Path, kind: str) -> bool:
    with path.open("rb") as file:
        start = file.read(200)
    return not start or bool(re.search(_STARTS[kind], start))
