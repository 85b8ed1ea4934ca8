"""opgrid's own evaluator as a back end: it returns the ideal values of a model's meaning.

The evaluator is imported late, because it needs more than the agent's Python 3.10 and NumPy.
"""

import numpy as np

from opgrid.base.versions import VERSION
from opgrid.flatmodel.arrays import Feed
from .interface import BackendSpec, Runtime, Session, Unsupported, with_defaults


class Semantics:
    signatures = True

    def __init__(self, spec: BackendSpec) -> None:
        # Fail here if it cannot be imported, rather than in every case.
        import opgrid.semantics.evaluation.evaluate  # noqa: F401

        self.versions = {"opgrid": VERSION, "numpy": np.__version__}
        self.settings = with_defaults(dict(spec.options))

    def load(self, model: bytes) -> Session:
        return _IdealSession(model)


class _IdealSession:
    def __init__(self, flatbuffer: bytes) -> None:
        from opgrid.flatmodel.model import read_model
        from opgrid.semantics.evaluation.evaluate import LoadedModel

        self._model = read_model(flatbuffer)
        self._loaded = LoadedModel(self._model)

    def invoke(self, inputs: Feed) -> Feed:
        from opgrid.semantics.arithmetic.interval import NoMeaning
        from opgrid.semantics.comparison.accepted import accepted

        try:
            outputs = self._loaded.invoke(inputs)
        except NoMeaning as error:
            raise Unsupported(f"the model has no known meaning: {error}") from None
        ports = self._model.signature_for(inputs).outputs
        return {n: accepted(x, ports[n].dtype).ideal for n, x in outputs.items()}


RUNTIME = Runtime(Semantics, "pip install -r requirements-run.txt, in opgrid's folder")
