"""Read what a runtime's native code prints, for those that tell some things in no other way."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from opgrid.base.workers import in_worker


@contextmanager
def listening() -> Iterator[Callable[[], str]]:
    """Yield a function that returns what was printed to stderr in this step."""
    if in_worker.is_worker():  # its log survives a crash, which a capture here would not
        yield in_worker.printed
        return
    with tempfile.TemporaryFile() as file:

        def printed() -> str:
            size = os.fstat(file.fileno()).st_size
            return os.pread(file.fileno(), size, 0).decode(errors="replace")

        stderr = os.dup(2)
        os.dup2(file.fileno(), 2)
        try:
            yield printed
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
            sys.stderr.write(printed())
