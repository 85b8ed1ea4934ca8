"""Conformance suites for TensorFlow Lite (LiteRT) operators.

The names exported here and by `opgrid.compat` are the whole Python API. These load on first use,
so that importing `opgrid` never pulls in TensorFlow.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from opgrid.base.errors import InputError
    from opgrid.flatmodel.signature import read_ports
    from opgrid.generators.converter.tensors import Tensors
    from opgrid.generators.declare.decorators import dims, grid, op_set, space
    from opgrid.generators.declare.formula import within
    from opgrid.generators.declare.values import Domain
    from opgrid.generators.direct.builder import Builder
    from opgrid.runners.backends.interface import Unsupported
    from opgrid.runners.backends.litert_private import wrap_interpreter
    from opgrid.runners.given import judge
    from opgrid.suite.modes import ALL_MODES
    from opgrid.suite.zips.locations import read_cases

    __version__: str

_HOMES = {
    "base.errors": ["InputError"],
    "flatmodel.signature": ["read_ports"],
    "generators.converter.tensors": ["Tensors"],
    "generators.declare.decorators": ["dims", "grid", "op_set", "space"],
    "generators.declare.values": ["Domain"],
    "generators.direct.builder": ["Builder"],
    "runners.backends.interface": ["Unsupported"],
    "runners.backends.litert_private": ["wrap_interpreter"],
    "runners.given": ["judge"],
    "generators.declare.formula": ["within"],
    "suite.modes": ["ALL_MODES"],
    "suite.zips.locations": ["read_cases"],
}

__all__ = [
    "ALL_MODES",
    "Builder",
    "Domain",
    "InputError",
    "Tensors",
    "Unsupported",
    "dims",
    "grid",
    "judge",
    "op_set",
    "read_cases",
    "read_ports",
    "space",
    "within",
    "wrap_interpreter",
]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("opgrid.base.versions").VERSION
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"opgrid.{module}"), name)
    raise AttributeError(f"module 'opgrid' has no attribute {name!r}")
