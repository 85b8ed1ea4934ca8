"""Back ends whose float TANH is 0.01% low. All else is ideal."""

import numpy as np

from opgrid.flatmodel.model import read_model
from opgrid.runners.backends.interface import BackendSpec
from opgrid.runners.backends.registry import open_local

LOSS = {"operators": "TANH", "types": "float32", "relative": 1.1e-4}


class Lossy:
    def __init__(self, options):
        pass

    def load(self, model):
        names = {op.name for op in read_model(model).operators()}
        self.gain = 0.9999 if names == {"TANH"} else 2 if names == {"ABS"} else 1
        self.ideal = open_local(BackendSpec("opgrid-semantics")).load(model)
        return self

    def invoke(self, inputs):
        outputs = self.ideal.invoke(inputs)
        return {n: np.asarray(y * self.gain).astype(y.dtype) for n, y in outputs.items()}


class Honest(Lossy):
    accuracy = {"losses": [LOSS]}  # noqa: RUF012


class Copycat(Lossy):
    """LiteRT's reference kernels under another name."""

    def load(self, model):
        return open_local(BackendSpec("litert-reference")).load(model)
