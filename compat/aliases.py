"""Let upstream's import lines resolve while an op file runs, and at no other time."""

import functools
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

_TESTING = ("tflite.testing", "tensorflow.lite.testing")
_OURS = ("zip_test_utils", "generate_examples_lib", "mlir_convert")
_BORROWED = ("python", "python.lite", "python.interpreter", "tools", "tools.flatbuffer_utils")


@contextmanager
def upstream_imports(folder: Path) -> Iterator[None]:
    """Install upstream's module names. `op_tests` is `folder`, so files can import neighbours."""
    aliases = _aliases(folder)
    hidden = {name: sys.modules[name] for name in aliases if name in sys.modules}
    sys.modules.update(aliases)
    try:
        yield
    finally:
        for name in aliases:
            sys.modules.pop(name, None)
        sys.modules.update(hidden)


@functools.cache
def _aliases(folder: Path) -> dict[str, ModuleType]:
    modules = {f"tflite.{name}": import_module(f"tensorflow.lite.{name}") for name in _BORROWED}
    ours = dict.fromkeys(_OURS, sys.modules[__package__])
    for name in _TESTING:
        children = ours | {"op_tests": _package(f"{name}.op_tests", [str(folder)])}
        modules[name] = _package(name, [], **children)
        modules |= {f"{name}.{child}": module for child, module in children.items()}
    children = {name: modules[f"tflite.{name}"] for name in ("python", "tools", "testing")}
    return modules | {"tflite": _package("tflite", [], **children)}


def _package(name: str, path: list[str], **children: Any) -> ModuleType:
    package = ModuleType(name)
    vars(package).update(children, __path__=path)
    return package
