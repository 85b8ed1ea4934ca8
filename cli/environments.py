"""Make sure that a source's packages are at hand, in this environment or in their own."""

import os
import sys
from pathlib import Path
from typing import NoReturn

from opgrid.base.errors import InputError
from opgrid.base.versions import PACKAGE
from opgrid.generators.declare.sources import Origin, origin_named

_VARIABLE = "OPGRID_FRAMEWORKS"
_MADE_BY_MAKE = PACKAGE / ".venv-frameworks"


def ready_origin(source: str | None) -> Origin:
    """If the source has an environment of its own, the command starts again there."""
    origin = origin_named(source)
    if not origin.is_installed:
        _start_again_for(origin)
    return origin


def _start_again_for(origin: Origin) -> NoReturn:
    if not origin.apart:
        remedy = "`generate` and `list` work without it if you add --source direct"
        raise InputError(f"this needs TensorFlow, which is not installed; {remedy}")
    folder = Path(os.environ.get(_VARIABLE) or _MADE_BY_MAKE).absolute()
    python = folder / "bin" / "python"
    if not python.is_file() or folder.resolve() == Path(sys.prefix).resolve():
        raise InputError(
            f"--source {origin.name} needs an environment with {', '.join(origin.libraries)}, and "
            f"{folder} is none. `make frameworks` sets one up, and {_VARIABLE} names another."
        )
    sys.stdout.flush()
    os.execv(python, [str(python), "-P", "-m", "opgrid", *sys.argv[1:]])
