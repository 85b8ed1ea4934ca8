"""A user's `module:function` or `file.py:function`."""

import functools
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module, util
from pathlib import Path
from types import ModuleType
from typing import Any

from opgrid.base.errors import InputError, unknown
from opgrid.flatmodel.arrays import Feed
from .interface import Backend, BackendSpec, file_digest


@dataclass(frozen=True)
class FunctionSession:
    function: Callable[[bytes, Feed], Feed]
    model: bytes

    def invoke(self, inputs: Feed) -> Feed:
        return self.function(self.model, inputs)


@dataclass(frozen=True)
class Function:
    function: Callable[[bytes, Feed], Feed]
    versions: dict[str, str]
    stateless = True

    def load(self, model: bytes) -> FunctionSession:
        return FunctionSession(self.function, model)


def create(choice: BackendSpec) -> Backend:
    """A class with a `load` method is a whole back end; anything else is a plain function."""
    target = load_attribute(choice.name)
    if isinstance(target, type) and hasattr(target, "load"):
        return target(dict(choice.options))
    if choice.options:
        raise InputError(f"{choice.name} is a plain function, and takes no options")
    file = getattr(_module(choice.name.rpartition(":")[0]), "__file__", None)
    return Function(target, {"source": file_digest(file)} if file else {})


def load_attribute(given: str) -> Any:
    """What `module:name` or `file.py:name` names. It must be callable."""
    source, _, name = given.rpartition(":")
    if not source:
        raise InputError(f"{given!r} must be module:function or file.py:function")
    module = _module(source)
    if not hasattr(module, name):
        public = [each for each, value in vars(module).items() if callable(value)]
        raise InputError(f"{source}: {unknown('function', name, public)}")
    if not callable(getattr(module, name)):
        raise InputError(f"{given} is not a function")
    return getattr(module, name)


@functools.cache
def _module(source: str) -> ModuleType:
    is_file = source.endswith(".py")
    sys.path.append(str(Path(source).absolute().parent if is_file else Path.cwd()))
    try:
        if not is_file:
            return import_module(source)
        spec: Any = util.spec_from_file_location(f"opgrid_user_backend_{Path(source).stem}", source)
        module = sys.modules[spec.name] = util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.name == "<module>"]
        place = f"{frames[0].filename}, line {frames[0].lineno}" if frames else source
        raise InputError(f"cannot load {place}: {type(error).__name__}: {error}") from error
