"""Put a process's exit status into words."""

import signal
from contextlib import suppress


def describe_exit(status: int) -> tuple[str, str]:
    """Return a message, and the name of the signal that ended the process, if one did."""
    with suppress(ValueError):
        name = signal.Signals(-status).name
        return f"killed by {name}", name
    return f"exited with status {status % 256}", ""
