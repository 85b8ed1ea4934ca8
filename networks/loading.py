"""A user's model as a flatbuffer with one signature and fixed shapes."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from ai_edge_litert import schema_py_generated as schema

from opgrid.base.errors import InputError
from opgrid.base.files import cannot
from opgrid.base.logs import scrub
from opgrid.base.workers import in_worker
from opgrid.base.workers.executor import Job, Local
from opgrid.base.workers.pool import Death
from opgrid.flatmodel.arrays import dtype_name
from opgrid.flatmodel.codec import pack_model, unpack_model
from opgrid.flatmodel.model import read_model
from opgrid.semantics.bounds.derive import Trace
from opgrid.suite.zips.archives import MAX_MEMBER_BYTES
from .normalizing import normalized

Shape = tuple[int, ...]
_Result = TypeVar("_Result")
PATIENCE = 3600  # seconds: a real model may take long
ON_REFERENCE = "running the model on LiteRT's reference kernels"


@dataclass(frozen=True)
class ModelFile:
    path: Path
    signature: str | None = None
    inputs: Sequence[str] = ()  # the nodes of a GraphDef
    outputs: Sequence[str] = ()

    @property
    def name(self) -> str:
        return re.sub(r"\W", "_", self.path.resolve().stem, flags=re.ASCII)[:80] or "model"


def load_network(file: ModelFile) -> bytes:
    """Only what is not a `.tflite` file needs TensorFlow."""
    try:
        if not file.path.is_dir():
            with file.path.open("rb") as opened:
                if opened.read(8)[4:] == b"TFL3" or file.path.suffix == ".tflite":
                    if file.path.stat().st_size > MAX_MEMBER_BYTES:
                        raise InputError(f"{file.path} is past the limit of 1 GiB")
                    return _with_signature(file.path.read_bytes(), file)
    except OSError as error:
        raise cannot("read", file.path, error) from error
    return _with_signature(apart(partial(_converted, file), f"converting {file.path}"), file)


def apart(function: Callable[[], _Result], doing: str) -> _Result:
    """Call it in a worker, where native code may print or crash."""
    preload = [f"{__package__}.extract"]  # so that a second worker starts at once
    job = Job(partial(_call_each, doing), partial(_died, doing), PATIENCE, preload=preload)
    with Local().start(job) as workers:
        return next(workers.map([[function]]))


def input_shapes(flatbuffer: bytes) -> dict[str, tuple[int | None, ...]]:
    root = unpack_model(flatbuffer)
    tensors = {
        p.name.decode(): root.subgraphs[0].tensors[p.tensorIndex]
        for p in root.signatureDefs[0].inputs or ()
    }
    return {
        name: tuple(None if size < 0 else size for size in t.shapeSignature or t.shape or ())
        for name, t in tensors.items()
    }


def as_run(flatbuffer: bytes, traces: Sequence[Trace]) -> bytes:
    """With the shapes and types that a run gave its tensors. Kernels override those declared."""
    root = unpack_model(flatbuffer)
    for index, value in traces[0].items():
        tensor = root.subgraphs[0].tensors[index]
        tensor.type = getattr(schema.TensorType, dtype_name(value).upper())
        if all(trace[index].shape == value.shape for trace in traces):
            tensor.shape, tensor.shapeSignature = list(value.shape), None
    return pack_model(root)


def _converted(file: ModelFile) -> bytes:
    from .importing import convert

    return convert(file)


def _call_each(doing: str, functions: Sequence[Callable[[], Any]]) -> list[Any]:
    in_worker.begin(0)
    try:
        return [function() for function in functions]
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{doing} failed: {scrub(str(error))[:1500] or repr(error)}") from None


def _died(doing: str, _: object, death: Death) -> Any:
    raise InputError(f"{doing} failed: {death.message}\n{death.stderr}".strip())


def _with_signature(flatbuffer: bytes, file: ModelFile) -> bytes:
    try:
        read_model(flatbuffer)
    except ValueError as error:
        raise InputError(f"{file.path}: {error}") from error
    root = unpack_model(flatbuffer)
    if any(t.externalBuffer for graph in root.subgraphs for t in graph.tensors or ()):
        raise InputError(f"{file.path} keeps weights in other files, which is not supported")
    return pack_model(normalized(root, file.signature))
