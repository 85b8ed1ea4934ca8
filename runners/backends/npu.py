"""LiteRT's NPU path: a vendor's compiler plug-in, and its dispatch library."""

import re
import shlex
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib import import_module, metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from opgrid.base.errors import InputError, unknown
from opgrid.base.workers.exits import describe_exit
from opgrid.flatmodel.signature import PLUMBING, SIGNATURE
from .compiled_session import CompiledSession, any_model
from .interface import BackendInfo, BackendSpec, Delegation, with_defaults
from .printed import listening
from .sessions import BackendError, RemoteCrash

if TYPE_CHECKING:
    from opgrid.flatmodel.model import Model

_DEFAULTS = {"device": "npu", "plugins": "", "dispatch": "", "compile": "load"}
_OF_THE_TOOL = {"maker": "", "chip": "", "flags": ""}
_SELECTED = re.compile(r"Partitioned subgraph<0>, selected (\d+) ops, from a total of (\d+) ops")
# With the CPU allowed, LiteRT only logs these, and runs the original model there.
_FAILED = re.compile(r"(?:Plugin errs|Failed to apply compiler plugins): .*")
_NOT_LOADED = re.compile(r"Failed to load plugin at: .*\n└ (.*)")
_NOT_CHOSEN = re.compile(r"Starting Select Plugin\.+\n(?:.*Trying plugin.*\n)*.*Failed")
_ERROR_LINE = re.compile(r"^ERROR: (?:\[.*?\] )?(.+)", re.MULTILINE)


class _NotLoaded(BackendError):
    pass


class Npu:
    def __init__(self, spec: BackendSpec) -> None:
        self._api = import_module("ai_edge_litert.compiled_model")
        self.versions = {"ai-edge-litert": metadata.version("ai-edge-litert")}
        self.settings = _checked(with_defaults(dict(spec.options), **_DEFAULTS, **_OF_THE_TOOL))
        self.settings["fallback"] = "litert-builtin"
        self.compile_only = not self.settings["dispatch"]
        self._is_ahead = self.settings["compile"] == "ahead"
        # A model that is compiled already must not meet the plug-in again.
        plug_ins = str(Path(__file__).parent) if self._is_ahead else self.settings["plugins"]
        self._environment = self._api.Environment.create(
            self._api.EnvironmentOptions(
                compiler_plugin_path=plug_ins, dispatch_library_path=self.settings["dispatch"]
            )
        )
        self._start()

    def load(self, model: bytes) -> "CompiledSession | _Compilation":
        from opgrid.flatmodel.model import read_model

        parsed = read_model(model)
        if self._is_ahead:
            model = self._compiled_ahead(model)
            share = _share(parsed, read_model(model))
            if self.compile_only:
                return _Compilation(share)
            return CompiledSession(self._loaded(model), parsed, share)
        with listening() as printed:
            compiled = self._loaded(model)
            selected = _selected(printed())
        return CompiledSession(compiled, parsed, self._share_at_load(model, parsed, *selected))

    def _loaded(self, model: bytes) -> Any:
        api = self._api
        hardware = api.HardwareAccelerator.NPU | api.HardwareAccelerator.CPU
        options = api.Options(hardware, api.CpuOptions(1, api.CpuKernelMode.BUILTIN))
        return api.CompiledModel.from_buffer(model, None, self._environment, options)

    def _compiled_ahead(self, model: bytes) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            source, target = Path(folder, "model.tflite"), Path(folder, "compiled.tflite")
            source.write_bytes(model)
            command = [tool(), *tool_flags(self.settings), f"--model={source}", f"--o={target}"]
            done = subprocess.run(command, capture_output=True, text=True, errors="replace")
            sys.stderr.write(done.stderr)
            if done.returncode < 0:
                raise RemoteCrash(*describe_exit(done.returncode))
            if done.returncode:
                _check_loaded(done.stderr)
                raise BackendError(_failure(done.stderr, f"status {done.returncode}"))
            return target.read_bytes() if _selected(done.stderr)[0] else model

    def _share_at_load(self, model: bytes, parsed: "Model", taken: int, total: int) -> Delegation:
        """The log counts what the plug-in took. Only the tool tells which those are."""
        from opgrid.flatmodel.model import read_model

        if taken in (0, total):
            return "whole" if taken else "none"
        if taken > total - len(_tested(parsed)):
            return "part"
        return _share(parsed, read_model(self._compiled_ahead(model)))

    def _start(self) -> None:
        """Find out now if the plug-in does not load, and not in each case."""
        from ai_edge_litert.tensor_buffer import TensorBuffer

        try:
            session = self.load(any_model())
        except _NotLoaded as error:
            raise InputError(f"plugins={self.settings['plugins']}: {error}") from error
        except (BackendError, RemoteCrash, RuntimeError):
            return  # each case that fails so will say why
        # Intel's dispatch library looks for a real NPU until it has once run on host memory.
        if isinstance(session, CompiledSession):
            x, y = (TensorBuffer.create_from_host_memory(np.zeros(4, "float32")) for _ in range(2))
            with suppress(RuntimeError):
                session.compiled.run_by_name(SIGNATURE, {"x": x}, {"y": y})


class _Compilation:
    def __init__(self, share: Delegation) -> None:
        self._share = share

    def delegation(self) -> Delegation:
        return self._share

    def invoke(self, inputs: Any) -> Any:
        raise InputError("to run a model, give the option dispatch=DIR")


def _checked(settings: dict[str, str]) -> dict[str, str]:
    if settings["compile"] not in ("load", "ahead"):
        raise unknown("compile", settings["compile"], ("load", "ahead"))
    needed = ["plugins", "maker", "chip" if settings["compile"] == "ahead" else "dispatch"]
    if missing := [name for name in needed if not settings[name]]:
        raise InputError(f"device=npu with compile={settings['compile']} needs {missing[0]}=...")
    for name, start in (("plugins", "libLiteRtCompilerPlugin"), ("dispatch", "libLiteRtDispatch")):
        if settings[name] and not any(Path(settings[name]).glob(f"{start}*.so")):
            raise InputError(f"{name}={settings[name]}: there is no {start}*.so in that folder")
    return settings


def tool() -> str:
    return str(Path(import_module("ai_edge_litert").__path__[0], "tools", "apply_plugin_main"))


def tool_flags(settings: dict[str, str]) -> list[str]:
    named = {"libs": "plugins", "soc_manufacturer": "maker", "soc_model": "chip"}
    flags = (f"--{flag}={settings[name]}" for flag, name in named.items() if settings[name])
    return ["--cmd=apply", *flags, *shlex.split(settings["flags"])]


def _check_loaded(printed: str) -> None:
    if "Initialize plugin at" not in printed:
        why = _NOT_LOADED.search(printed)
        raise _NotLoaded(f"the plug-in did not load{f': {why[1]}' if why else ''}")
    if _NOT_CHOSEN.search(printed):
        raise _NotLoaded("no plug-in there is of this maker")


def _selected(printed: str) -> tuple[int, int]:
    """Return how many operators the plug-in took, and of how many."""
    _check_loaded(printed)
    if (failed := _FAILED.search(printed)) or not (found := _SELECTED.search(printed)):
        raise BackendError(_failure(printed, failed[0] if failed else "it gave no reason"))
    return int(found[1]), int(found[2])


def _failure(printed: str, otherwise: str) -> str:
    """The first error is the plug-in's own, and the later ones are LiteRT's that follow from it."""
    first = _ERROR_LINE.search(printed)
    return f"the plug-in failed: {first[1] if first else otherwise}"


def _tested(model: "Model") -> list[str]:
    names = [operator.name for operator in model.main.operators]
    return [name for name in names if name not in PLUMBING] or names


def _share(before: "Model", after: "Model") -> Delegation:
    """As for any delegate, to take only the QUANTIZE and DEQUANTIZE is to take nothing."""
    left = [operator.name for operator in after.main.operators if operator.name != "DISPATCH_OP"]
    tested = _tested(before)
    if sum(name in tested for name in left) == len(tested):
        return "none"
    return "part" if left else "whole"


def repro(spec: BackendSpec, info: BackendInfo) -> str:
    """Return the source that defines `compiled`."""
    settings = info.settings
    is_ahead = settings["compile"] == "ahead"
    ahead = f"""
import subprocess

tool = Path(api.__file__).parent / "tools/apply_plugin_main"
files = [f"--model={{HERE}}/model.tflite", f"--o={{HERE}}/compiled.tflite"]
subprocess.run([tool, *{tool_flags(settings)!r}, *files], check=True)
model = (HERE / "compiled.tflite").read_bytes()"""
    return f"""{ahead * is_ahead}
folders = api.EnvironmentOptions(
    compiler_plugin_path={"str(HERE)" if is_ahead else repr(settings["plugins"])},
    dispatch_library_path={settings["dispatch"]!r},
)
hardware = api.HardwareAccelerator.NPU | api.HardwareAccelerator.CPU
options = api.Options(hardware, api.CpuOptions(1, api.CpuKernelMode.BUILTIN))
compiled = api.CompiledModel.from_buffer(model, None, api.Environment.create(folders), options)
assert compiled.is_fully_accelerated() or "Plugin errs" not in LOG.read_text(), "the plug-in failed"
"""
