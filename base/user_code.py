"""Load and call functions that users wrote."""

import functools
import inspect
import modulefinder
import sys
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib import import_module, util
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any

from .errors import InputError, unknown


def load_attribute(given: str) -> Any:
    """Return the callable that `module:name` or `file.py:name` names."""
    source, _, name = given.rpartition(":")
    if not source:
        raise InputError(f"{given!r} must be module:function or file.py:function")
    module = load_module(source)
    if not hasattr(module, name):
        public = [each for each, value in vars(module).items() if callable(value)]
        raise InputError(f"{source}: {unknown('function', name, public)}")
    if not callable(getattr(module, name)):
        raise InputError(f"{given} is not a function")
    return getattr(module, name)


@functools.cache
def load_module(source: str) -> ModuleType:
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


def local_imports(source: Path) -> set[Path]:
    """Return a Python file and all that it imports from its own folder, inside functions too."""
    finder = modulefinder.ModuleFinder([str(source.parent)])
    with suppress(OSError, SyntaxError, ImportError):  # in a helper that it never came to import
        finder.run_script(str(source))
    found = (getattr(module, "__file__", None) for module in finder.modules.values())
    return {Path(file) for file in found if file}


def call_by_name(function: Callable[..., Any], available: Mapping[str, Any], *first: Any) -> Any:
    """Call a function with those of the available values that it names."""
    parameters = parameters_of(function)
    if takes_any_name(function):
        return function(*first, **available)
    for name, parameter in islice(parameters.items(), len(first), None):
        needed = parameter.default is parameter.empty and parameter.kind != parameter.VAR_POSITIONAL
        if needed and name not in available:
            raise unknown("parameter", name, available)
    return function(*first, **{name: available[name] for name in parameters if name in available})


@functools.cache
def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(function).parameters


def takes_any_name(function: Callable[..., Any]) -> bool:
    return any(p.kind is p.VAR_KEYWORD for p in parameters_of(function).values())
