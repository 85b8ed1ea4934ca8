"""Back ends whose answers depend on what came before, or on chance."""

import os
import time
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import opgrid

_spoiled = False


class _OnLiteRT:
    def __init__(self, options):
        pass

    def load(self, model):
        kernels = OpResolverType.BUILTIN_REF
        interpreter = Interpreter(model_content=model, experimental_op_resolver_type=kernels)
        self.session, self.first = opgrid.wrap_interpreter(interpreter), {}
        return self


class Caching(_OnLiteRT):
    """It gives the first answer again while the shapes stay the same."""

    def invoke(self, inputs):
        shapes = tuple(value.shape for value in inputs.values())
        return self.first.setdefault(shapes, self.session.invoke(inputs))


class Scribbling(_OnLiteRT):
    def invoke(self, inputs):
        outputs = self.session.invoke(inputs)
        inputs["x"][...] = 0
        return outputs


class Low(_OnLiteRT):
    """Its quantized outputs are a fifth too small."""

    def load(self, model):
        self.zero = Interpreter(model_content=model).get_output_details()[0]["quantization"][1]
        return super().load(model)

    def invoke(self, inputs):
        y = self.session.invoke(inputs)["y"]
        return {"y": np.rint((y.astype(float) - self.zero) * 0.8 + self.zero).astype(y.dtype)}


def spoiled(model, inputs):
    """For the abs set: the int32 case passes, and then the process is bad as $FATE says."""
    global _spoiled
    time.sleep(0.06)  # so that each batch holds one case
    x = inputs["x"]
    if _spoiled and x.shape == (3, 17):
        return os.abort() if os.environ["FATE"] == "abort" else {"y": x}
    _spoiled |= x.dtype == np.int32
    return {"y": np.abs(x)}


def garbage(model, inputs):
    """For the abs set: the int32 case fails in another way each time, and 3x17 always alike."""
    x, counter = inputs["x"], Path("counter")
    if x.dtype != np.int32:
        return {"y": np.abs(x) * np.float32(float(os.environ["GAIN"]) if x.shape == (3, 17) else 1)}
    counter.write_text(counter.read_text() + "." if counter.exists() else ".")
    if (turn := len(counter.read_text())) % 5 == 0:
        raise ValueError("out of memory")
    return {"y": x + turn}


def dozing(model, inputs):
    Path("started").touch()
    time.sleep(0.3)
    return {"y": np.abs(inputs["x"])}
