"""Turn the options that name back ends into specs, for the command line and for pytest."""

from collections.abc import Sequence

from opgrid.base.errors import InputError
from .interface import BackendSpec, pairs


def choose(
    names: Sequence[str] | None,
    options: list[str] | None,
    delegate: str | None,
    delegate_options: list[str] | None,
    python: str | None,
    command: str | None,
    outputs: str | None,
) -> list[BackendSpec]:
    """Return a spec for each back end. With a command or outputs, a name is only a label."""
    names = list(dict.fromkeys(name.removeprefix("./") for name in names or ()))
    if delegate_options and not delegate:
        raise InputError("--delegate-option needs --delegate")
    if command or outputs:
        if (command and outputs) or python or delegate or options or len(names) > 1:
            flag = "--command" if command else "--outputs"
            raise InputError(
                f"{flag} is a whole back end; only one --backend may join it, as a label"
            )
        return [BackendSpec("".join(names), command=command or "", outputs=outputs or "")]
    if not (names or delegate):
        raise InputError("name a back end with --backend; `opgrid backends` lists them")
    return [
        BackendSpec(name, pairs(options), delegate or "", pairs(delegate_options), python or "")
        for name in names or ["litert-builtin"]
    ]
