"""Standard output and error that never raise, so that a command still writes its files."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from opgrid.base.files import cannot


class _Output(io.FileIO):
    """Keeps the first error, and drops all that is written after it."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        if not self.error:
            try:
                return super().write(data)
            except OSError as error:
                self.error = error
        return len(data)


@contextmanager
def guarded_streams() -> Iterator[None]:
    """Let the block run to its end whatever happens to its output, and then report a loss.

    A reader that has gone, as after `| head`, wanted no more, so that is no loss. A full disk is,
    and turns the exit status 0 into 2.
    """
    # A closed descriptor would go to the next file that is opened, and with it what is printed.
    while (null := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(null, True)
    os.close(null)
    stdout, stderr = _Output(1, "w", closefd=False), _Output(2, "w", closefd=False)
    if sys.stdout is sys.__stdout__:  # and not a caller's own stream
        sys.stdout = _as_text(stdout, sys.__stdout__)
    if sys.stderr is sys.__stderr__:
        sys.stderr = _as_text(stderr, sys.__stderr__)
    try:
        yield
    except SystemExit as end:
        sys.stdout.flush()
        if stdout.error and not isinstance(stdout.error, ConnectionError):
            print(f"opgrid: {cannot('write', 'standard output', stdout.error)}", file=sys.stderr)
            sys.exit(end.code or 2)
        raise


def _as_text(output: _Output, like: io.TextIOWrapper | None) -> io.TextIOWrapper:
    return io.TextIOWrapper(
        io.BufferedWriter(output),
        like.encoding if like else None,
        errors="backslashreplace",  # users' text need not fit the locale
        line_buffering=bool(like and (like.line_buffering or like.write_through)),
    )
