"""MNN as a back end: `pip install MNN`, and then `--backend examples/mnn.py:Mnn`."""

import tempfile
from pathlib import Path
from typing import Any

# MNN's `mnnconvert` installs a package and reports home. Its native part does neither.
import _tools
import MNN

import opgrid

TYPES = {"float32": MNN.expr.float, "int32": MNN.expr.int}


class Mnn:
    def __init__(self, options: dict[str, str]) -> None:
        self.versions = {"mnn": MNN.version()}

    def load(self, model: bytes) -> "Session":
        return Session(model)


class Session:
    def __init__(self, model: bytes) -> None:
        self.inputs, self.outputs = ports = opgrid.read_ports(model)
        if any(port.dtype not in TYPES for own in ports for port in own.values()):
            raise opgrid.Unsupported("this example passes only float32 and int32")
        with tempfile.TemporaryDirectory() as folder:
            source, target = Path(folder, "model.tflite"), Path(folder, "model.mnn")
            source.write_bytes(model)
            _tools.mnnconvert(["", "-f", "TFLITE", f"--modelFile={source}", f"--MNNModel={target}"])
            if not target.exists():
                raise opgrid.Unsupported("MNN's converter wrote no model")
            names = ([port.tensor_name for port in own.values()] for own in ports)
            self.module = MNN.nn.load_module_from_file(str(target), *names, thread_num=1)

    def invoke(self, inputs: dict[str, Any]) -> dict[str, Any]:
        fed, layout = [inputs[name] for name in self.inputs], MNN.expr.NHWC
        given = [MNN.expr.const(x.copy(), x.shape, layout, TYPES[x.dtype.name]) for x in fed]
        results = [MNN.expr.convert(y, layout) for y in self.module.forward(given)]
        return {name: y.read().copy() for name, y in zip(self.outputs, results, strict=True)}
