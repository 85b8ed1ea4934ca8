"""LiteRT's CompiledModel, on the CPU or on its GPU accelerator."""

import math
import re
from contextlib import suppress
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

from opgrid.base.errors import InputError, unknown
from opgrid.flatmodel.arrays import Array, Feed, numpy_dtype
from opgrid.flatmodel.signature import PLUMBING, SIGNATURE
from .interface import BackendInfo, BackendSpec, Delegation, Runtime, Unsupported, with_defaults
from .litert import LITERT
from .printed import listening

_CHOICES = {"device": ("cpu", "gpu"), "precision": ("f32", "fp16")}
_BOUND_TYPES = ("float32", "float16", "bfloat16", "int64", "int32", "int8", "uint8", "bool")
# Python can ask only whether all of a model is accelerated. The log says how much.
_LEFT_TO_CPU = re.compile(
    r"(?P<gpu>\d+) operations will run on the GPU, and the remaining (?P<cpu>\d+) operations"
)
_REFUSED_OPERATOR = re.compile(r"^(?:CUSTOM )?([A-Z][\w.]+): ", re.MULTILINE)
_ERROR_LINE = re.compile(r"^(?:ERROR: (?!Following operations)|E\d{4} ).*", re.MULTILINE)
# An assertion, which fails for an output that is a constant or gets its size at run time.
_UNBOUND_OUTPUT = re.compile(r"allocation_type (== kTfLiteArenaRw \|\||!= kTfLiteCustom)")
_ADAPTER = re.compile(r"Selected adapter: (.+?), arch=")
_NO_GPU = (
    "LiteRT finds no GPU that it can use. For one in software, run `make targets` in opgrid's "
    "folder, and then `. .venv-gpu/activate`"
)


class CompiledSession:
    def __init__(self, compiled: Any, delegation: Delegation | None) -> None:
        self._compiled, self._delegation = compiled, delegation

    def delegation(self) -> Delegation | None:
        return self._delegation

    def invoke(self, inputs: Feed) -> Feed:
        model = self._compiled
        declared = model.get_input_tensor_details(SIGNATURE)
        for port in (*declared.values(), *model.get_output_tensor_details(SIGNATURE).values()):
            if port["dtype"] not in _BOUND_TYPES:
                raise Unsupported(f"CompiledModel's Python binding takes no {port['dtype']} tensor")
        for name, value in inputs.items():
            if list(value.shape) != declared[name]["shape"]:
                model.resize_input_tensor_by_name(SIGNATURE, name, value.shape, strict=False)
        given = {name: model.create_input_buffer_by_name(SIGNATURE, name) for name in declared}
        for name, value in inputs.items():
            given[name].write(value)
        names = model.get_signature_list()[SIGNATURE]["outputs"]
        buffers = {name: model.create_output_buffer_by_name(SIGNATURE, name) for name in names}
        model.run_by_name(SIGNATURE, given, buffers)
        ports = model.get_output_tensor_details(SIGNATURE)  # some shapes are known only now
        return {name: _read(buffers[name], port) for name, port in ports.items()}


def _read(buffer: Any, port: dict[str, Any]) -> Array:
    return buffer.read(math.prod(port["shape"]), numpy_dtype(port["dtype"])).reshape(port["shape"])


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
        with listening() as printed:
            compiled = self._compile(model)
            share = _delegation(compiled, model, printed()) if self._on_gpu else None
        return CompiledSession(compiled, share)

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
                self._compile(_any_model())
            if not (found := _ADAPTER.search(printed())):
                raise InputError(_NO_GPU)
        return found[1]


def _any_model() -> bytes:
    from opgrid.flatmodel.model import Graph, Model, Operator, Tensor
    from opgrid.flatmodel.writer import write_model

    x, y = (Tensor(i, name, "float32", (1, 4), None, None) for i, name in enumerate("xy"))
    graph = Graph((x, y), (Operator("ABS", 1, False, (x,), (y,), None),), (x,), (y,))
    return write_model(Model([graph], {"x": x}, {"y": y}))


def _delegation(compiled: Any, model: bytes, printed: str) -> Delegation:
    """As for any delegate, to take only the QUANTIZE and DEQUANTIZE is to take nothing."""
    from opgrid.flatmodel.model import read_model

    if "Initializing WebGPU" not in printed:
        return "none"
    if compiled.is_fully_accelerated():
        return "whole"
    names = [operator.name for operator in read_model(model).main.operators]
    tested = [name for name in names if name not in PLUMBING] or names
    split = _LEFT_TO_CPU.search(printed)
    if split and int(split["cpu"]) < len(tested):
        return "part"
    return "none" if set(tested) <= set(_REFUSED_OPERATOR.findall(printed)) else "part"


def _repro(spec: BackendSpec, info: BackendInfo, model: bytes) -> str:
    options = "api.Options(api.HardwareAccelerator.CPU, api.CpuOptions(1))"
    if info.settings["device"] == "gpu":
        options = f"""api.Options(
    api.HardwareAccelerator.GPU | api.HardwareAccelerator.CPU,
    api.CpuOptions(1, api.CpuKernelMode.BUILTIN),
    api.GpuOptions(enforce_f32={info.settings["precision"] == "f32"}),
)"""
    return f"""
from ai_edge_litert import compiled_model as api

options = {options}
compiled, key = api.CompiledModel.from_buffer(model, options=options), {SIGNATURE!r}


def run(inputs):
    ports = compiled.get_input_tensor_details(key)
    for name, value in inputs.items():
        if list(value.shape) != ports[name]["shape"]:
            compiled.resize_input_tensor_by_name(key, name, value.shape, strict=False)
    given = {{name: compiled.create_input_buffer_by_name(key, name) for name in ports}}
    for name, value in inputs.items():
        given[name].write(value.astype(ports[name]["dtype"]))
    names = compiled.get_output_tensor_details(key)
    buffers = {{name: compiled.create_output_buffer_by_name(key, name) for name in names}}
    compiled.run_by_name(key, given, buffers)
    return {{
        name: buffers[name].read(int(np.prod(port["shape"])), port["dtype"]).reshape(port["shape"])
        for name, port in compiled.get_output_tensor_details(key).items()
    }}
"""


def _refuses(error: str, printed: str, loading: bool) -> object:
    """Its exceptions give no reason. Skip what the accelerator says of the nodes that it leaves."""
    reasons = "\n".join(_ERROR_LINE.findall(printed))
    # It says only once in a process that the GPU takes no graph with dynamic tensors.
    dynamic_on_gpu = "Failed to modify graph with delegate" in error and not reasons
    too_new = "Invalid operator code" in reasons
    worded = LITERT.refuses(f"{error}\n{reasons}", printed, loading)
    return dynamic_on_gpu or too_new or worded or _reason(printed)


def _reason(printed: str) -> str:
    unbound = _UNBOUND_OUTPUT.search(printed)
    return "CompiledModel binds no output that is constant or sized at run time" if unbound else ""


RUNTIME = Runtime(Compiled, LITERT.install, _repro, _refuses, _reason)
