"""Ask the installed LiteRT which builtins and versions it has kernels for."""

from itertools import count, takewhile

from ai_edge_litert.interpreter import Interpreter, OpResolverType

from opgrid.flatmodel.model import BUILTINS
from opgrid.flatmodel.writer import write_declaration

# Some kernels are registered from version 2 or 3.
_LATEST_FIRST_VERSION = 3


def registered_versions() -> dict[str, list[int]]:
    found = {name: _versions(name) for name in BUILTINS.values() if name != "CUSTOM"}
    return {name: versions for name, versions in found.items() if versions}


def _versions(builtin: str) -> list[int]:
    early = [v for v in range(1, _LATEST_FIRST_VERSION + 1) if _resolves(builtin, v)]
    return early + list(
        takewhile(lambda v: _resolves(builtin, v), count(_LATEST_FIRST_VERSION + 1))
    )


def _resolves(builtin: str, version: int) -> bool:
    kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    model = write_declaration(builtin, version)
    try:
        Interpreter(model_content=model, experimental_op_resolver_type=kernels)
    except ValueError:
        return False
    return True
