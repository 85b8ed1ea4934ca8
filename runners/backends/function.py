"""The back end for a user's `module:function` or `file.py:function`."""

from collections.abc import Callable
from dataclasses import dataclass

from opgrid.base.errors import InputError
from opgrid.base.user_code import load_attribute, load_module
from opgrid.base.versions import file_digest
from opgrid.flatmodel.arrays import Feed
from .interface import Backend, BackendInfo, BackendSpec, Runtime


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


def create(spec: BackendSpec) -> Backend:
    """Open a user's back end: a class with a `load` method, or else a plain function."""
    target = load_attribute(spec.name)
    if isinstance(target, type) and hasattr(target, "load"):
        return target(dict(spec.options))
    if spec.options:
        raise InputError(f"{spec.name} is a plain function, and takes no options")
    file = getattr(load_module(spec.name.rpartition(":")[0]), "__file__", None)
    return Function(target, {"source": file_digest(file)} if file else {})


def _repro(spec: BackendSpec, info: BackendInfo, model: bytes) -> str:
    module, _, name = spec.name.rpartition(":")
    return f"""
import importlib

module = "backend" if (HERE / "backend.py").exists() else {module!r}
target = getattr(importlib.import_module(module), {name!r})
if isinstance(target, type):
    run = target({dict(spec.options)!r}).load(model).invoke
else:
    run = lambda inputs: target(model, inputs)
"""


RUNTIME = Runtime(create, "", _repro)
