"""The back ends that run in this process. These modules need only NumPy and their runtime."""

from importlib import import_module, metadata
from typing import Any

from opgrid.base.errors import InputError, unknown
from .interface import Backend, BackendSpec

ENTRY_POINTS = "opgrid.backends"

# Name: module, and how to get the runtime.
BUILT_IN = {
    "litert-reference": ("interpreter", "pip install ai-edge-litert"),
    "litert-builtin": ("interpreter", "pip install ai-edge-litert"),
    "litert-xnnpack": ("interpreter", "pip install ai-edge-litert"),
    "tflite-runtime": (
        "interpreter",
        "python3.11 -m venv old && old/bin/pip install 'numpy<2' tflite-runtime, "
        "then add --python old/bin/python",
    ),
    "tflite-micro": ("micro", "pip install --pre tflite-micro"),
    "openvino": ("openvino", "pip install openvino"),
}


def plug_ins() -> dict[str, metadata.EntryPoint]:
    return {entry.name: entry for entry in metadata.entry_points(group=ENTRY_POINTS)}


def open_local(choice: BackendSpec) -> Backend:
    """Raises InputError, with the remedy where one is known, if the back end cannot be used."""
    name = choice.name
    module, remedy = BUILT_IN.get(name, ("function" if ":" in name else "", ""))
    if choice.delegate and module != "interpreter":
        raise InputError(f"--delegate needs a LiteRT or tflite-runtime back end, not {name}")
    if name.endswith(".py"):
        raise InputError(f"name the function too: {name}:FUNCTION")
    if not module and name not in plug_ins():
        raise unknown("back end", name, [*BUILT_IN, *plug_ins()])
    try:
        if module:
            return import_module(f".{module}", __name__).create(choice)
        backend: Any = plug_ins()[name].load()(dict(choice.options))
        if not hasattr(backend, "load"):
            raise TypeError("its entry point must return an object with a load method")
        return backend
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        hint = f". To get it: {remedy}" if remedy and isinstance(error, ImportError) else ""
        raise InputError(f"{name} is not usable: {type(error).__name__}: {error}{hint}") from error
