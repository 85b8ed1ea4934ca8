"""Cut a model into one case for each layer, and one for the whole."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from opgrid.base.logs import scrub
from opgrid.base.versions import tool_versions
from opgrid.flatmodel.arrays import DTYPES, Feed, is_inexact
from opgrid.flatmodel.codec import pack_model, unpack_model
from opgrid.flatmodel.cutting import Cutter
from opgrid.flatmodel.model import Model, Operator, Tensor, read_model
from opgrid.generators.reference import ReferenceRun, run_reference_or_optimized
from opgrid.report.pages import ZipReport
from opgrid.semantics.bound import Bound
from opgrid.semantics.bounds.derive import BoundError, Trace, derive
from opgrid.suite.cases import (
    LAYER,
    WHOLE,
    Case,
    Expected,
    Invocation,
    Kernel,
    Record,
    layer_output,
)
from opgrid.suite.ids import CaseId, spell_params
from opgrid.suite.zips.packing import FORMAT_VERSION, Header, Packed, pack
from opgrid.suite.zips.writer import write_zip
from .data import Dataset
from .loading import ON_REFERENCE, apart, as_run
from .normalizing import subgraph_fields

_MODES = {"int8": "int8_io", "uint8": "uint8_io", "int16": "16x8"}
_ANY_ERROR = 1e300
_OPTIMIZED = "the reference kernels refuse it, so the optimized kernels gave the expected values"


@dataclass(frozen=True)
class Extraction:
    name: str
    invocations: int = 8
    tolerance: float | None = None  # of the whole model's outputs, in real units
    seed: int = 0


def extract(flatbuffer: bytes, data: Dataset, how: Extraction, path: Path) -> list[Record]:
    feeds = list(islice(data.feeds(), how.invocations))
    cases = apart(partial(_cases, flatbuffer, feeds, how), ON_REFERENCE)
    header = Header(FORMAT_VERSION, how.name, how.seed, tool_versions("ai-edge-litert", "numpy"))
    write_zip(path, header, cases, ZipReport)
    return [case.record for case in cases]


def traced(flatbuffer: bytes, feeds: Sequence[Feed]) -> tuple[bytes, list[Trace]]:
    """The model with the shapes that these inputs give it, and its tensors for each."""
    traces = run_reference_or_optimized(flatbuffer, read_model(flatbuffer), feeds).traces
    return as_run(flatbuffer, traces), traces


def _cases(flatbuffer: bytes, feeds: Sequence[Feed], how: Extraction) -> list[Packed]:
    flatbuffer, traces = traced(flatbuffer, feeds)
    model, cutter = read_model(flatbuffer), Cutter(unpack_model(flatbuffer), subgraphs_allowed=True)
    cases, watched = [], dict[str, Tensor]()
    for number, op, inputs in _layers(model):
        params = {
            LAYER: number,
            "op": "".join(c if c.isalnum() and c.isascii() else "_" for c in op.name),
        }
        record = _record(how.name, [*inputs, *op.outputs], params, [op])
        outputs = [t for t in op.outputs if t.index in traces[0]]
        try:
            cases.append(pack(_layer_case(record, cutter, op, inputs, outputs, traces)))
        except BoundError as error:
            reason = str(error).partition(";")[0]
            cases.append(Packed(replace(record, outcome="not_emitted", message=reason)))
        watched |= {layer_output(number): t for t in outputs[:1]}
    return [*cases, pack(_whole_case(flatbuffer, feeds, watched, how))]


def _layers(model: Model) -> Iterator[tuple[int, Operator, list[Tensor]]]:
    """With the tensors that each is fed. What only unpacks weights goes with their reader."""
    fed = set(model.main.inputs)
    for number, op in enumerate(model.main.operators):
        inputs = list(dict.fromkeys(t for t in op.inputs if t and t in fed))
        if inputs or op.name not in ("DEQUANTIZE", "DENSIFY"):
            fed.update(op.outputs)
            yield number, op, inputs


def _layer_case(
    record: Record,
    cutter: Cutter,
    op: Operator,
    inputs: Sequence[Tensor],
    outputs: Sequence[Tensor],
    traces: Sequence[Trace],
) -> Case:
    if subgraph_fields(op.options):
        raise BoundError("it calls a subgraph, so it cannot stand alone")
    for tensor in filter(None, (*op.inputs, *op.outputs)):
        if tensor.dtype not in DTYPES and tensor.constant is None:
            raise BoundError(f"a case cannot hold its {tensor.dtype} tensor")
        if tensor.opaque or (tensor.dtype not in DTYPES and not tensor.lattice):
            raise BoundError(f"no bound rule covers the way in which {tensor.name} is stored")
    if not outputs or any(t.index not in traces[0] for t in inputs):
        raise BoundError("nothing reads its result")
    ins, outs = (
        {f"{c}{i}": t.index for i, t in enumerate(end)}
        for c, end in (("x", inputs), ("y", outputs))
    )
    part = pack_model(cutter.cut(ins, outs))
    model, feeds = read_model(part), [{n: trace[i] for n, i in ins.items()} for trace in traces]
    try:
        run = run_reference_or_optimized(part, model, feeds)
    except (RuntimeError, ValueError) as error:
        raise BoundError(f"LiteRT cannot run it alone: {scrub(str(error))}") from error
    expected = (
        {name: Expected(value, bounds[name]) for name, value in values.items()}
        for values, bounds in zip(run.outputs, derive(model, run.traces), strict=True)
    )
    return Case(_completed(record, model, run), part, tuple(map(Invocation, feeds, expected)))


def _whole_case(
    flatbuffer: bytes, feeds: Sequence[Feed], watched: dict[str, Tensor], how: Extraction
) -> Case:
    """Each layer's output is an output too, which shows how the error builds up."""
    own, root = read_model(flatbuffer).outputs, unpack_model(flatbuffer)
    graph = root.subgraphs[0]
    for name, tensor in watched.items():
        if name not in own and tensor.dtype in DTYPES:
            root.signatureDefs[0].outputs.append(schema.TensorMapT(name, tensor.index))
            graph.outputs += [tensor.index] * (tensor.index not in graph.outputs)
    flatbuffer = pack_model(root)
    model = read_model(flatbuffer)
    bounds = {n: _loose(t, how.tolerance if n in own else None) for n, t in model.outputs.items()}
    run = run_reference_or_optimized(flatbuffer, model, feeds)
    expected = (
        {name: Expected(value, bounds[name]) for name, value in values.items()}
        for values in run.outputs
    )
    record = _record(how.name, list(model.tensors()), {LAYER: WHOLE}, [])
    return Case(_completed(record, model, run), flatbuffer, tuple(map(Invocation, feeds, expected)))


def _completed(record: Record, model: Model, run: ReferenceRun) -> Record:
    return replace(
        record,
        operators=tuple(map(Kernel.of, model.operators())),
        stateful=any(t.is_state or t.dtype == "resource" for t in model.tensors()),
        message=_OPTIMIZED if run.optimized else "",
    )


def _loose(tensor: Tensor, tolerance: float | None) -> Bound:
    allowed = _ANY_ERROR if tolerance is None else tolerance
    if tensor.lattice:
        scale, zero = float(tensor.lattice.scale.max()), int(np.max(tensor.lattice.zero_point))
        return Bound(steps=math.floor(min(allowed / scale, 1 << 32)), scale=scale, zero_point=zero)
    return Bound(floor=allowed) if is_inexact(tensor.dtype) else Bound(steps=allowed)


def _record(
    name: str, tensors: Sequence[Tensor], params: dict[str, object], operators: Sequence[Operator]
) -> Record:
    modes = (_MODES.get(t.dtype) for t in tensors if t.lattice and t.constant is None)
    case_id = CaseId(name, next(filter(None, modes), "float"), "random", spell_params(params))
    return Record(
        str(case_id), "ok", params, operators=tuple(map(Kernel.of, operators)), measure=True
    )
