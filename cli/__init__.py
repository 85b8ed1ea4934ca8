"""The entry point of the `opgrid` command."""

import gc
import os
import signal
import sys

from opgrid.base.errors import InputError
from .streams import guarded_streams


def main() -> None:
    # Unwind on SIGTERM as on Ctrl-C, so that workers and partial files are cleaned up.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # The workers fill the cores, where BLAS's own threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(50_000)  # cases and results hold no cycles, and are many
    with guarded_streams():
        try:
            from .app import app

            app(prog_name="opgrid")
        except InputError as error:
            print(f"opgrid: {error}", file=sys.stderr)
            sys.exit(2)
        except KeyboardInterrupt:
            sys.exit(128 + signal.SIGINT)
