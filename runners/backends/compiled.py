"""LiteRT's CompiledModel, on the CPU or on its GPU accelerator. npu.py has the third device."""

import re
from contextlib import suppress
from importlib import import_module, metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opgrid.base.errors import InputError, unknown
from opgrid.flatmodel.signature import PLUMBING, SIGNATURE
from . import npu
from .compiled_session import CompiledSession, any_model, growing_outputs
from .interface import Backend, BackendInfo, BackendSpec, Delegation, Runtime, with_defaults
from .litert import LITERT
from .printed import listening

if TYPE_CHECKING:
    from opgrid.flatmodel.model import Model

_CHOICES = {"device": ("cpu", "gpu", "npu"), "precision": ("f32", "fp16")}
# Python can ask only whether all of a model is accelerated. The log says how much.
_LEFT_TO_CPU = re.compile(
    r"(?P<gpu>\d+) operations will run on the GPU, and the remaining (?P<cpu>\d+) operations"
)
_REFUSED_OPERATOR = re.compile(r"^(?:CUSTOM )?([A-Z][\w.]+): ", re.MULTILINE)
_ERROR_LINE = re.compile(r"^(?:ERROR: (?!Following operations)|E\d{4} ).*", re.MULTILINE)
# The assertions that fail when a kernel keeps an output in memory of its own. The first fails
# before the run, and the second after it.
_UNBOUND_OUTPUT = re.compile(r"allocation_type (== kTfLiteArenaRw \|\||!= kTfLiteCustom)")
# LiteRT says only once in a process that a delegate takes no graph with dynamic tensors, whether
# at load or after a resize. So that is the cause when one of these comes with no error line.
_NOT_PREPARED = re.compile("Failed to (modify graph with delegate|allocate tensors)")
_NOT_PREPARED_IN_C = "the graph was not prepared for the delegate"
_ADAPTER = re.compile(r"Selected adapter: (.+?), arch=")
_NO_GPU = (
    "LiteRT finds no GPU that it can use. For one in software, run `make targets` in opgrid's "
    "folder, and then `. .venv-gpu/activate`"
)


class Compiled:
    def __init__(self, spec: BackendSpec) -> None:
        self._api = import_module("ai_edge_litert.compiled_model")
        self.versions = {"ai-edge-litert": metadata.version("ai-edge-litert")}
        self.settings = with_defaults(dict(spec.options), device="cpu", precision="f32")
        for option, choices in _CHOICES.items():
            if self.settings[option] not in choices:
                raise unknown(option, self.settings[option], choices)
        self._on_gpu = self.settings["device"] == "gpu"
        if not self._on_gpu and self.settings["precision"] != "f32":
            raise InputError("precision=fp16 needs device=gpu")
        # It holds the GPU's device. Given no folder, it would load NPU compilers for each model.
        no_plug_ins = self._api.EnvironmentOptions(compiler_plugin_path=str(Path(__file__).parent))
        self._environment = self._api.Environment.create(no_plug_ins)
        if self._on_gpu:
            self.settings["fallback"] = "litert-builtin"
            self.versions["gpu"] = self._adapter()
        else:
            self.settings["same_as"] = "litert-xnnpack"

    def load(self, model: bytes) -> CompiledSession:
        from opgrid.flatmodel.model import read_model

        with listening() as printed:
            compiled, parsed = self._compile(model), read_model(model)
            share = _delegation(compiled, parsed, printed()) if self._on_gpu else None
        return CompiledSession(compiled, parsed, share)

    def _compile(self, model: bytes) -> Any:
        api, cpu = self._api, self._api.HardwareAccelerator.CPU
        options = api.Options(cpu, api.CpuOptions(1))
        if self._on_gpu:  # with XNNPACK as the fallback, its work would count as accelerated
            options = api.Options(
                api.HardwareAccelerator.GPU | cpu,
                api.CpuOptions(1, api.CpuKernelMode.BUILTIN),
                api.GpuOptions(enforce_f32=self.settings["precision"] == "f32"),
            )
        return api.CompiledModel.from_buffer(model, None, self._environment, options)

    def _adapter(self) -> str:
        """Name the GPU. LiteRT opens it for the first model, and would else fail each one."""
        with listening() as printed:
            with suppress(RuntimeError):
                self._compile(any_model())
            if not (found := _ADAPTER.search(printed())):
                raise InputError(_NO_GPU)
        return found[1]


def _delegation(compiled: Any, model: "Model", printed: str) -> Delegation:
    """As for any delegate, to take only the QUANTIZE and DEQUANTIZE is to take nothing."""
    if "Initializing WebGPU" not in printed:
        return "none"
    if compiled.is_fully_accelerated():
        return "whole"
    names = [operator.name for operator in model.main.operators]
    tested = [name for name in names if name not in PLUMBING] or names
    split = _LEFT_TO_CPU.search(printed)
    if split and int(split["cpu"]) < len(tested):
        return "part"
    return "none" if set(tested) <= set(_REFUSED_OPERATOR.findall(printed)) else "part"


def _repro(spec: BackendSpec, info: BackendInfo, model: bytes) -> str:
    from opgrid.flatmodel.model import read_model

    options = "api.Options(api.HardwareAccelerator.CPU, api.CpuOptions(1))"
    if info.settings["device"] == "gpu":
        options = f"""api.Options(
    api.HardwareAccelerator.GPU | api.HardwareAccelerator.CPU,
    api.CpuOptions(1, api.CpuKernelMode.BUILTIN),
    api.GpuOptions(enforce_f32={info.settings["precision"] == "f32"}),
)"""
    loading = (
        f"options = {options}\ncompiled = api.CompiledModel.from_buffer(model, options=options)"
    )
    if info.settings["device"] == "npu":
        loading = npu.repro(spec, info)
    growing = growing_outputs(read_model(model))
    source = Path(__file__).with_name("compiled_buffers.py").read_text()
    return f"""
from ai_edge_litert import compiled_model as api
{source[source.index("import math") :]}

{loading}


def run(inputs):
    return run_signature(compiled, {SIGNATURE!r}, inputs, growing={growing!r})[0]
"""


def _refuses(error: str, printed: str, loading: bool) -> object:
    """Its exceptions give no reason. Skip what the accelerator says of the nodes that it leaves."""
    reasons = "\n".join(_ERROR_LINE.findall(printed))
    dynamic_on_gpu = _NOT_PREPARED.search(error) and not reasons
    too_new = "Invalid operator code" in reasons
    worded = LITERT.refuses(f"{error}\n{reasons}", printed, loading)
    return dynamic_on_gpu or too_new or worded or _reason(printed)


def _reason(printed: str) -> str:
    if _UNBOUND_OUTPUT.search(printed):
        return "CompiledModel binds no output that a kernel allocates at run time"
    if _NOT_PREPARED_IN_C in printed and not _ERROR_LINE.search(printed):
        return "the delegate takes no graph with tensors that are sized at run time"
    return ""


def _open(spec: BackendSpec) -> Backend:
    return npu.Npu(spec) if dict(spec.options).get("device") == "npu" else Compiled(spec)


RUNTIME = Runtime(_open, LITERT.install, _repro, _refuses, _reason)
