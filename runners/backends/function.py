"""The back end for a user's `module:function` or `file.py:function`."""

import re
import textwrap
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pprint import pformat

from opgrid.base.errors import InputError
from opgrid.base.user_code import load_attribute, load_module, local_imports
from opgrid.base.versions import file_digest
from opgrid.flatmodel.arrays import Feed
from opgrid.flatmodel.signature import read_ports
from .interface import Backend, BackendInfo, BackendSpec, Runtime
from .litert import SIGNATURE_RUNNER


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


def _stand_in(spec: BackendSpec, model: bytes) -> str:
    """Return source that serves a back end's `import opgrid`, where opgrid is not installed."""
    files = local_imports(spec.source()) if spec.source().is_file() else ()
    text = b"\n".join(file.read_bytes() for file in files)
    if b"opgrid" not in text or re.search(rb"(from|import) opgrid\.", text):
        return ""  # nothing can stand in for opgrid's inner modules
    ports = [{name: asdict(port) for name, port in own.items()} for own in read_ports(model)]
    return f"""
from types import ModuleType, SimpleNamespace

# The back end was written for a test tool. These are the few things that it takes from that.
tool = sys.modules["opgrid"] = ModuleType("opgrid")
tool.Unsupported = type("Unsupported", (Exception,), {{}})
ports = {pformat(ports, sort_dicts=False, width=100)}
tool.read_ports = lambda _: [{{n: SimpleNamespace(**p) for n, p in own.items()}} for own in ports]


def wrap_interpreter(interpreter, delegated=False):
{textwrap.indent(SIGNATURE_RUNNER.strip(), "    ")}

    return SimpleNamespace(invoke=run)


tool.wrap_interpreter = wrap_interpreter
"""


def _repro(spec: BackendSpec, info: BackendInfo, model: bytes) -> str:
    module, _, name = spec.name.rpartition(":")
    return f"""{_stand_in(spec, model)}
import importlib

module = "backend" if (HERE / "backend.py").exists() else {module!r}
target = getattr(importlib.import_module(module), {name!r})
if isinstance(target, type):
    run = target({dict(spec.options)!r}).load(model).invoke
else:
    run = lambda inputs: target(model, inputs)
"""


RUNTIME = Runtime(create, "", _repro)
