"""Validate what a back end's session returns or raises."""

from collections.abc import Mapping
from typing import get_args

from opgrid.flatmodel.arrays import DTYPES, Feed, as_tensor, bytes_view, dtype_name
from .interface import Delegation, Unsupported


class BackendError(Exception):
    """An error that is reported without its type's name."""


class ReportedError(BackendError):
    """The runtime's own error, as another process or a board has passed it on."""


class RemoteCrash(Exception):
    """Another process, which did the back end's work, has died."""

    def __init__(self, message: str, signal: str = "") -> None:
        super().__init__(message)
        self.signal = signal


def check_unchanged(inputs: Feed, afterwards: Feed) -> None:
    """An application may use its inputs again, so a runtime must not write into them."""
    for name, value in inputs.items():
        if name in afterwards and bytes_view(afterwards[name]) != bytes_view(value):
            raise BackendError(f"the runtime wrote into the input {name!r}")


def checked_outputs(returned: object) -> Feed:
    if not isinstance(returned, Mapping):
        raise BackendError(f"expected a dict of outputs by name, got a {type(returned).__name__}")
    outputs = {}
    for name, value in returned.items():
        try:
            outputs[name] = as_tensor(value)
        except (TypeError, ValueError) as error:
            raise BackendError(f"the output {name!r} is not a tensor") from error
        if dtype_name(outputs[name]) not in DTYPES:
            raise BackendError(f"the output {name!r} has the dtype {outputs[name].dtype}")
    return outputs


def delegation_of(session: object) -> str:
    """Return how much the session delegated, or "" for a back end that never delegates."""
    delegation = session.delegation() if hasattr(session, "delegation") else None
    if delegation is not None and delegation not in get_args(Delegation):
        raise BackendError(f"delegation() returned {delegation!r}, not whole, part or none")
    return delegation or ""


def error_text(error: BaseException) -> str:
    if isinstance(error, BackendError | Unsupported):
        return str(error) or "no reason was given"
    return f"{type(error).__name__}: {error}"
