"""LiteRT's three kernel sets and tflite-runtime, alone or with an external delegate."""

import re
import sys
from contextlib import suppress
from dataclasses import replace
from importlib import import_module, metadata
from pathlib import Path

import numpy as np

from opgrid.base.errors import InputError
from opgrid.base.versions import file_digest
from opgrid.flatmodel.signature import holds_bfloat16
from .interface import BackendInfo, BackendSpec, Runtime, Session, with_defaults
from .litert_private import DelegatedSession, InterpreterSession, has_genai_ops

REFERENCE, OPTIMIZED = "litert-reference", "litert-builtin"
KERNELS = {
    "reference": "BUILTIN_REF",
    "builtin": "BUILTIN_WITHOUT_DEFAULT_DELEGATES",
    "xnnpack": "AUTO",
}
# LiteRT's wording. The runtimes that descend from it share the first two.
NO_KERNEL = re.compile(
    "Didn't find op for builtin opcode|unresolved custom op|Select TensorFlow op"
)
NOT_SUPPORTED = re.compile(
    "not (currently |yet )?supported|[Uu]nsupported|only supports|only .* is supported"
)
OLDER_REFUSALS = re.compile(
    "Only .* supported|only currently supports|[Dd]oes not (currently )?support "
)
_TOO_NEW = re.compile("builtin_code out of range|Got value of type NOTYPE but expected type UINT16")
NO_CUSTOM_KERNEL = re.compile("unresolved custom op|(Select|Regular) TensorFlow op")
FAILED_TO_INVOKE = "failed to invoke"

SIGNATURE_RUNNER = """
signature = interpreter.get_signature_runner()


def run(inputs):
    types = {name: each["dtype"] for name, each in signature.get_input_details().items()}
    return signature(**{name: value.astype(types[name]) for name, value in inputs.items()})
"""
_INPUTS_AFTERWARDS = """

def run(inputs, invoke=run):
    outputs = invoke(inputs)
    # The delegate saw the interpreter's copies of the inputs, so hand those back to be checked.
    for name, port in signature.get_input_details().items():
        if inputs[name].size and inputs[name].dtype == port["dtype"]:
            inputs[name] = interpreter.get_tensor(port["index"])
    return outputs
"""


class Interpreter:
    signatures = True

    def __init__(self, spec: BackendSpec) -> None:
        old = spec.name == "tflite-runtime"
        package = "tflite-runtime" if old else "ai-edge-litert"
        if old and int(np.__version__.partition(".")[0]) >= 2:
            raise ImportError(f"it needs NumPy below 2, and this is {np.__version__}")
        self._module = import_module(f"{package.replace('-', '_')}.interpreter")
        self.versions = {package: metadata.version(package), "numpy": np.__version__}
        # tflite-runtime is one back end, so its kernel set is an option.
        defaults = {"threads": "1"} | ({"kernels": "builtin"} if old else {})
        named = {"kernels": spec.name.removeprefix("litert-")}
        self.settings = named | with_defaults(dict(spec.options), **defaults)
        if self.settings["kernels"] not in KERNELS:
            raise InputError(f"the option kernels must be one of {', '.join(KERNELS)}")
        self._threads = int(self.settings["threads"])
        self._library, self._delegate_options = spec.delegate, dict(spec.delegate_options)
        if self._library:
            self._check_delegate()

    def load(self, model: bytes) -> Session:
        if "ml_dtypes" not in sys.modules and holds_bfloat16(model):
            with suppress(ImportError):
                import ml_dtypes  # noqa: F401  (slow, but NumPy must know the type)
        kernels = self.settings["kernels"]
        delegates = [self._new_delegate()] if self._library else []
        session = DelegatedSession if delegates or kernels == "xnnpack" else InterpreterSession
        return session.load(
            self._module, model, KERNELS[kernels], self._threads, experimental_delegates=delegates
        )

    def _check_delegate(self) -> None:
        if self.settings["kernels"] == "xnnpack":
            raise InputError("with XNNPACK on, its work would be taken for the delegate's")
        if Path(self._library).is_file():  # else the system's loader looks for it
            self._library = str(Path(self._library).absolute())
            self.versions["delegate"] = file_digest(self._library)
        self.settings |= {f"delegate.{key}": value for key, value in self._delegate_options.items()}
        try:
            self._new_delegate()
        except (OSError, ValueError, AttributeError) as error:
            raise InputError(f"cannot load the delegate {self._library}: {error}") from error

    def _new_delegate(self) -> object:
        """Load the delegate anew for each model: it need not survive its interpreter."""
        return self._module.load_delegate(self._library, self._delegate_options)


def _refuses(error: str, printed: str, loading: bool) -> object:
    # Seek NOT_SUPPORTED in the error only: a delegate's warning must not excuse a later failure.
    return NO_KERNEL.search(f"{error}\n{printed}") or NOT_SUPPORTED.search(error)


def _old_refuses(error: str, printed: str, loading: bool) -> object:
    said = f"{error}\n{printed}"
    return _refuses(error, printed, loading) or OLDER_REFUSALS.search(said) or _TOO_NEW.search(said)


def _repro(spec: BackendSpec, info: BackendInfo, model: bytes) -> str:
    library = f"str(HERE / {Path(spec.delegate).name!r})"
    delegate = f"lite.load_delegate({library}, {dict(spec.delegate_options)!r})"
    package = "tflite_runtime" if spec.name == "tflite-runtime" else "ai_edge_litert"
    imported, opening = "", "Interpreter("
    if has_genai_ops(model) and package == "ai_edge_litert":
        imported = ", pywrap_genai_ops"
        opening = "InterpreterWithCustomOps(\n    [pywrap_genai_ops.GenAIOpsRegisterer],"
    return f"""
from {package} import interpreter as lite{imported}

interpreter = lite.{opening}
    model_content=model,
    num_threads={int(info.settings["threads"])},
    experimental_op_resolver_type=lite.OpResolverType.{KERNELS[info.settings["kernels"]]},
    experimental_delegates=[{delegate if spec.delegate else ""}],
){SIGNATURE_RUNNER}{_INPUTS_AFTERWARDS if spec.delegate else ""}"""


LITERT = Runtime(Interpreter, "pip install ai-edge-litert", _repro, _refuses, takes_delegates=True)
_OLD_INSTALL = (
    "python3.11 -m venv old && old/bin/pip install 'numpy<2' tflite-runtime, "
    "then add --python old/bin/python"
)
TFLITE_RUNTIME = replace(LITERT, install=_OLD_INSTALL, refuses=_old_refuses)
