"""Find a back end by its name, and open it in this process."""

from importlib import metadata

from opgrid.base.errors import InputError, unknown
from . import compiled, function, litert, micro, openvino, semantics, vela
from .interface import Backend, BackendSpec, Runtime

ENTRY_POINTS = "opgrid.backends"
_OVER_COMPILED_MODEL = ("litert-c", "litert-js")  # the C runner, and the example for Node
BUILT_IN = {
    litert.REFERENCE: litert.LITERT,
    "litert-builtin": litert.LITERT,
    "litert-xnnpack": litert.LITERT,
    "litert-compiled": compiled.RUNTIME,
    "tflite-runtime": litert.TFLITE_RUNTIME,
    "tflite-micro": micro.RUNTIME,
    "openvino": openvino.RUNTIME,
    "vela": vela.RUNTIME,
    "opgrid-semantics": semantics.RUNTIME,
}


def plug_ins() -> dict[str, metadata.EntryPoint]:
    return {entry.name: entry for entry in metadata.entry_points(group=ENTRY_POINTS)}


def runtime_of(name: str) -> Runtime | None:
    return function.RUNTIME if ":" in name else BUILT_IN.get(name)


def is_refusal(name: str, error: str, printed: str, loading: bool) -> bool:
    """Check an error for refusal texts. A `--command` labelled `litert-*` gets LiteRT's."""
    family = compiled.RUNTIME if name.partition("+")[0] in _OVER_COMPILED_MODEL else litert.LITERT
    runtime = runtime_of(name) or (family if name.startswith("litert-") else None)
    return bool(runtime and runtime.refuses(error, printed, loading))


def open_local(spec: BackendSpec) -> Backend:
    """Open a back end in this process, or raise InputError with the remedy if one is known."""
    name, runtime = spec.name, runtime_of(spec.name)
    if spec.delegate and not (runtime and runtime.takes_delegates):
        raise InputError(f"--delegate needs a LiteRT or tflite-runtime back end, not {name}")
    if name.endswith(".py"):
        raise InputError(f"name the function too: {name}:FUNCTION")
    if not runtime and name not in plug_ins():
        raise unknown("back end", name, [*BUILT_IN, *plug_ins()])
    try:
        backend = runtime.open(spec) if runtime else plug_ins()[name].load()(dict(spec.options))
        if not hasattr(backend, "load"):
            raise TypeError("its entry point must return an object with a load method")
        return backend
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        remedy = runtime and isinstance(error, ImportError) and runtime.install
        hint = f". To get it: {remedy}" if remedy else ""
        raise InputError(f"{name} is not usable: {type(error).__name__}: {error}{hint}") from error
