"""LiteRT's three kernel sets and tflite-runtime, alone or with an external delegate."""

from contextlib import suppress
from importlib import import_module, metadata
from pathlib import Path

import numpy as np

from opgrid.base.errors import InputError
from opgrid.flatmodel.signature import holds_bfloat16
from .interface import BackendSpec, Session, file_digest, with_defaults
from .litert_private import DelegatedSession, InterpreterSession

_KERNELS = {
    "reference": "BUILTIN_REF",
    "builtin": "BUILTIN_WITHOUT_DEFAULT_DELEGATES",
    "xnnpack": "AUTO",
}


class Interpreter:
    def __init__(self, choice: BackendSpec) -> None:
        old = choice.name == "tflite-runtime"
        package = "tflite-runtime" if old else "ai-edge-litert"
        if old and int(np.__version__.partition(".")[0]) >= 2:
            raise ImportError(f"it needs NumPy below 2, and this is {np.__version__}")
        self._module = import_module(f"{package.replace('-', '_')}.interpreter")
        self.versions = {package: metadata.version(package), "numpy": np.__version__}
        # tflite-runtime is one back end, so its kernel set is an option.
        defaults = {"threads": "1"} | ({"kernels": "builtin"} if old else {})
        named = {"kernels": choice.name.removeprefix("litert-")}
        self.settings = named | with_defaults(dict(choice.options), **defaults)
        if self.settings["kernels"] not in _KERNELS:
            raise InputError(f"the option kernels must be one of {', '.join(_KERNELS)}")
        self._threads = int(self.settings["threads"])
        self._library, self._delegate_options = choice.delegate, dict(choice.delegate_options)
        if self._library:
            self._check_delegate()

    def load(self, model: bytes) -> Session:
        if holds_bfloat16(model):
            with suppress(ImportError):
                import ml_dtypes  # noqa: F401  (slow, but NumPy must know the type)
        kernels = self.settings["kernels"]
        delegates = [self._new_delegate()] if self._library else []
        session = DelegatedSession if delegates or kernels == "xnnpack" else InterpreterSession
        return session(
            self._module, model, _KERNELS[kernels], self._threads, experimental_delegates=delegates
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
        """One for each model: a delegate need not survive its interpreter."""
        return self._module.load_delegate(self._library, self._delegate_options)


create = Interpreter
