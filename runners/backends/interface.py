"""What a back end is. docs/guides/backends.md is the manual for writing one."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Protocol

from opgrid.base.errors import InputError, unknown
from opgrid.flatmodel.arrays import Feed

Delegation = Literal["whole", "part", "none"]
Options = Mapping[str, str]


class Unsupported(Exception):
    """Raise this from a back end's `load` or `invoke` to decline a case. It is not a pass."""


class Session(Protocol):
    """One loaded model. The methods `delegation()`, `seconds()` and `compile()` are optional."""

    def invoke(self, inputs: Feed) -> Feed: ...


class Backend(Protocol):
    """Its optional attributes are those that `identify` reads."""

    def load(self, model: bytes) -> Session: ...


@dataclass(frozen=True)
class BackendSpec:
    """A back end as the user asked for it. Each worker opens its own from this."""

    name: str = ""
    options: tuple[tuple[str, str], ...] = ()
    delegate: str = ""
    delegate_options: tuple[tuple[str, str], ...] = ()
    python: str = ""
    command: str = ""
    outputs: str = ""
    folder: Path = field(default_factory=Path.cwd, compare=False)  # where its paths start

    def files(self) -> list[Path]:
        """List the user's files that a worker on another machine needs."""
        source, library = self.source(), self.folder / self.delegate
        beside = sorted(source.parent.glob("*.py")) if source.is_file() else []
        return [*beside, *[library] * library.is_file()]

    def moved(self, here: Callable[[Path], Path]) -> "BackendSpec":
        """Return the spec with the paths of a worker's copies of those files."""
        source, library = here(self.source()), here(self.folder / self.delegate)
        return replace(
            self,
            name=f"{source}:{self.name.rpartition(':')[2]}" if source.is_file() else self.name,
            delegate=str(library) if library.is_file() else self.delegate,
        )

    def source(self) -> Path:
        """Return the path that the file of a `module:function` would have."""
        source = self.name.rpartition(":")[0]
        return self.folder / (source if source.endswith(".py") else f"{source}.py")

    def arguments(self) -> list[str]:
        """Return the command-line arguments that name this back end."""
        flags = [
            ("--backend", self.name),
            *(("--backend-option", "=".join(pair)) for pair in self.options),
            ("--delegate", self.delegate),
            *(("--delegate-option", "=".join(pair)) for pair in self.delegate_options),
            ("--python", self.python),
            ("--command", self.command),
            ("--outputs", self.outputs),
        ]
        return [word for flag in flags if flag[1] for word in flag]


@dataclass(frozen=True)
class BackendInfo:
    """What results say about the back end that made them."""

    name: str
    versions: dict[str, str] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)
    stateless: bool = False
    code: str = field(default="", compare=False)  # the fingerprint of a user's own
    supports: str = ""  # what it declares, as JSON
    accuracy: str = ""  # likewise
    compile_only: bool = False
    signatures: bool = False  # its sessions call the signature whose inputs they are given

    def for_study(self) -> dict[str, Any]:
        """Return the facts that must be unchanged for a search to resume."""
        names = "name", "versions", "settings", "stateless"
        return {"back end's code": self.code, "back end": {n: getattr(self, n) for n in names}}

    @property
    def host(self) -> str:
        """The back end whose kernels run what a delegate or an accelerator leaves."""
        return self.settings.get("fallback") or self.name.partition("+")[0]

    @property
    def names(self) -> list[str]:
        """The names under which rules apply to it: its own, and one that has the same kernels."""
        return [*spellings(self.name), *filter(None, [self.settings.get("same_as")])]


def spellings(name: str) -> list[str]:
    """A back end in a file is the same one by any path. The given name comes first."""
    source, _, function = name.rpartition(":")
    if not source.endswith(".py"):
        return [name]
    paths = os.path.relpath(source), Path(source).absolute(), Path(source).name
    return list(dict.fromkeys([name, *(f"{path}:{function}" for path in paths)]))


@dataclass(frozen=True)
class Runtime:
    """All that opgrid knows of a built-in back end. Making one must not import the runtime."""

    open: Callable[[BackendSpec], Backend]
    install: str  # the command that installs it
    # Python source for a bug report. Given `model` and the folder `HERE`, it defines `run(inputs)`.
    repro: Callable[[BackendSpec, BackendInfo, bytes], str] | None = None
    # Whether a failure means "not supported": (error, what it printed, whether it was loading).
    refuses: Callable[[str, str, bool], object] = lambda error, printed, loading: False
    reason: Callable[[str], str] = lambda printed: ""  # what it printed about an error's cause
    boilerplate: str = ""  # a regular expression for the parts of its errors that say nothing
    takes_delegates: bool = False


def identify(backend: object, spec: BackendSpec) -> BackendInfo:
    def texts(attribute: str) -> dict[str, str]:
        return {str(k): str(v) for k, v in dict(getattr(backend, attribute, {})).items()}

    name = spec.name or str(getattr(backend, "name", ""))
    return BackendInfo(
        f"{name}+{Path(spec.delegate).name}" if spec.delegate else name,
        texts("versions"),
        dict(spec.options) | texts("settings"),
        bool(getattr(backend, "stateless", False)),
        supports=_as_json(name, backend, "supports"),
        accuracy=_as_json(name, backend, "accuracy"),
        compile_only=bool(getattr(backend, "compile_only", False)),
        signatures=bool(getattr(backend, "signatures", False)),
    )


def _as_json(name: str, backend: object, attribute: str) -> str:
    declared = getattr(backend, attribute, None)
    try:
        return "" if declared is None else json.dumps(declared)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"`{attribute}` of {name} must be plain dicts and lists: {error}"
        ) from error


def pairs(words: list[str] | None) -> tuple[tuple[str, str], ...]:
    for word in words or ():
        if "=" not in word[1:]:
            raise InputError(f"the option {word!r} must be KEY=VALUE")
    return tuple((word.partition("=")[0], word.partition("=")[2]) for word in words or ())


def with_defaults(options: Options, **defaults: str) -> dict[str, str]:
    for name in options:
        if name not in defaults:
            raise unknown("back end option", name, defaults)
    return defaults | dict(options)
