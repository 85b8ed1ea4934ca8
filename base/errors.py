"""The error that users see as a message instead of a traceback."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(Exception):
    """Wrong usage, or a file that cannot be read or written. Commands exit with status 2."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """Return an error for a misspelt name that suggests the nearest known ones."""
    names = sorted(known)
    if near := difflib.get_close_matches(name, names, n=3):
        return InputError(f"unknown {kind} {name!r}; did you mean {', '.join(near)}?")
    choices = f"; choose from {', '.join(names)}" if 0 < len(names) <= 12 else ""
    return InputError(f"unknown {kind} {name!r}{choices}")


@contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    """Turn a failed import of an optional library into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        remedy = f"in opgrid's folder, run: pip install '.[{extra}]'"
        raise InputError(f"{feature} needs {error.name}; {remedy}") from error


def check_version(source: object, version: object, newest: int) -> None:
    if isinstance(version, int) and version > newest:
        raise InputError(
            f"{source} has format version {version}, and this opgrid reads up to {newest}; "
            "upgrade opgrid"
        )


def why(error: Exception) -> str:
    """Describe in one line an error that was raised while reading a file."""
    if hasattr(error, "errors"):  # pydantic's
        first = error.errors()[0]
        return ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
    return f"the field {error} is missing" if isinstance(error, KeyError) else str(error)
