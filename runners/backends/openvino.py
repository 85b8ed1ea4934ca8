"""OpenVINO, which reads `.tflite` files itself."""

import re
import sys
import tempfile
from collections.abc import Mapping
from importlib import import_module, metadata
from typing import Any

from opgrid.flatmodel.arrays import Feed
from opgrid.flatmodel.signature import Port, port_positions, read_ports
from .interface import BackendInfo, BackendSpec, Runtime, with_defaults
from .sessions import BackendError

_REFUSALS = re.compile(
    "No translator found|translation is incomplete|Unexpected type: |Unsupported operation"
    "|does(n't| not) support|is supported only for"
)
_RETHROWS = r"Exception from \S+:\d+: "


class OpenVinoSession:
    def __init__(self, compiled: Any, model: bytes) -> None:
        self._compiled, self._request = compiled, compiled.create_infer_request()
        self._inputs, self._outputs = read_ports(model)

    def invoke(self, inputs: Feed) -> Feed:
        compiled = self._compiled
        feed = {_find(compiled.inputs, self._inputs, n): value for n, value in inputs.items()}
        results = self._request.infer(feed)
        return {n: results[_find(compiled.outputs, self._outputs, n)] for n in self._outputs}


class OpenVino:
    def __init__(self, spec: BackendSpec) -> None:
        # `import openvino` reports to Intel unless this import fails.
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
        self._core = import_module("openvino").Core()
        self.versions = {"openvino": metadata.version("openvino")}
        # Some CPUs would compute in bfloat16 by default.
        self.settings = with_defaults(dict(spec.options), device="CPU", precision="f32")
        self._config = {"INFERENCE_PRECISION_HINT": self.settings["precision"]}
        if self.settings["device"] == "CPU":
            self._config |= {"INFERENCE_NUM_THREADS": "1", "ENABLE_CPU_PINNING": "NO"}
        self._core.set_property(self.settings["device"], self._config)

    def load(self, model: bytes) -> OpenVinoSession:
        with tempfile.NamedTemporaryFile(suffix=".tflite") as file:
            file.write(model)
            file.flush()
            compiled = self._core.compile_model(file.name, self.settings["device"])
        return OpenVinoSession(compiled, model)


def _find(ports: list[Any], declared: Mapping[str, Port], name: str) -> int:
    """Find a port by tensor name, or else position. The front end may drop names and ports."""
    for position, port in enumerate(ports):
        if declared[name].tensor_name in port.get_names():
            return position
    if len(ports) <= max(port.position for port in declared.values()):
        raise BackendError(f"the compiled model has lost the tensor {name!r}")
    return declared[name].position


def _refuses(error: str, printed: str, loading: bool) -> object:
    return loading and _REFUSALS.search(f"{error}\n{printed}")


def _repro(spec: BackendSpec, info: BackendInfo, model: bytes) -> str:
    inputs, outputs = port_positions(model)
    return f"""
sys.modules["openvino_telemetry"] = None  # or the import would report to Intel
import openvino

config = {{"INFERENCE_PRECISION_HINT": {info.settings["precision"]!r}}}
compiled = openvino.Core().compile_model(HERE / "model.tflite", {info.settings["device"]!r}, config)
request = compiled.create_infer_request()


def run(inputs):
    results = request.infer({{position: inputs[name] for name, position in {inputs!r}.items()}})
    return {{name: results[position] for name, position in {outputs!r}.items()}}
"""


RUNTIME = Runtime(OpenVino, "pip install openvino", _repro, _refuses, boilerplate=_RETHROWS)
