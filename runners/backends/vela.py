"""Arm's Vela, the compiler for Ethos-U NPUs. It runs nothing, so it needs --compile-only."""

import io
import re
import sys
import tempfile
from contextlib import redirect_stdout
from dataclasses import dataclass
from importlib import import_module, metadata
from pathlib import Path

from opgrid.base.errors import unknown
from opgrid.flatmodel.arrays import Feed
from opgrid.flatmodel.signature import PLUMBING
from .interface import BackendSpec, Delegation, Runtime, Unsupported, with_defaults
from .sessions import BackendError

_ON_NPU = "ethos-u"
_SUMMARY = re.compile(r"^Network summary for.*", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Compilation:
    share: Delegation

    def delegation(self) -> Delegation:
        return self.share

    def invoke(self, inputs: Feed) -> Feed:
        raise Unsupported("Vela only compiles")


class Vela:
    compile_only = True

    def __init__(self, spec: BackendSpec) -> None:
        self._vela = import_module("ethosu.vela.vela")
        self.versions = {"ethos-u-vela": metadata.version("ethos-u-vela")}
        self.settings = with_defaults(dict(spec.options), target="ethos-u55-128")
        targets = import_module("ethosu.vela.architecture_features").Accelerator.member_list()
        if self.settings["target"] not in targets:
            raise unknown("target", self.settings["target"], targets)

    def load(self, model: bytes) -> Compilation:
        with tempfile.TemporaryDirectory() as folder:
            source, printed = Path(folder, "model.tflite"), io.StringIO()
            source.write_bytes(model)
            options = "--output-dir", folder, "--accelerator-config", self.settings["target"]
            try:
                with redirect_stdout(printed):
                    status = self._vela.main([str(source), *options])
            finally:
                sys.stderr.write(_SUMMARY.sub("", printed.getvalue()))
            if status:
                raise BackendError(f"Vela ended with status {status}")
            return Compilation(_share(model, Path(folder, "model_vela.tflite").read_bytes()))


def _share(model: bytes, compiled: bytes) -> Delegation:
    """As for a delegate, to take only the QUANTIZE and DEQUANTIZE is to take nothing."""
    from opgrid.flatmodel.model import read_model

    before, after = ([op.name for op in read_model(m).operators()] for m in (model, compiled))
    tested = [name for name in before if name not in PLUMBING] or before
    if _ON_NPU not in after or all(after.count(name) >= tested.count(name) for name in tested):
        return "none"
    return "whole" if set(after) == {_ON_NPU} else "part"


def _refuses(error: str, printed: str, loading: bool) -> bool:
    """It rejects a whole model in these words, and then names the limit."""
    return "Does not have valid TFLite Semantics" in error


RUNTIME = Runtime(Vela, "pip install ethos-u-vela", refuses=_refuses)
