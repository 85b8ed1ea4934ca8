"""The entry point of the `opgrid` command."""

import io
import signal
import sys

from opgrid.base.errors import InputError


def main() -> None:
    # Unwind on SIGTERM as on Ctrl-C, so that workers and partial files are cleaned up.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper):  # users' text need not fit the locale
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        from .app import app

        app(prog_name="opgrid")
    except InputError as error:
        print(f"opgrid: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
