"""The source that cuts a user's model into one case for each layer, and one for the whole."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path

from ai_edge_litert import schema_py_generated as schema

from opgrid.base.logs import scrub
from opgrid.base.versions import tool_versions
from opgrid.base.workers.isolated import in_isolation
from opgrid.flatmodel.arrays import DTYPES, Feed, dtype_name, is_inexact
from opgrid.flatmodel.codec import pack_model, unpack_model
from opgrid.flatmodel.cutting import CannotCut, Cutter, subgraph_fields
from opgrid.flatmodel.model import Model, Operator, Tensor, read_model
from opgrid.generators.failure import CaseFailure
from opgrid.generators.pipeline import failed, finish, illegal
from opgrid.generators.reference import ON_REFERENCE, Trace, run_reference_or_optimized
from opgrid.generators.source import Draft
from opgrid.report.pages import ZipReport
from opgrid.semantics.comparison.tolerance import Tolerance, Units
from opgrid.semantics.evaluation.legality import why_illegal
from opgrid.semantics.facts import unpacks
from opgrid.suite.cases import LAYER, WHOLE, CaseInfo, Kernel, kernels_of, layer_output
from opgrid.suite.ids import CaseId, spell_params
from opgrid.suite.known_bugs import GENERATOR, RuleMatcher, load_rules
from opgrid.suite.modes import Mode
from opgrid.suite.outcomes import Outcome, Stage
from opgrid.suite.zips.packing import FORMAT_VERSION, Header, Packed
from opgrid.suite.zips.writer import write_zip
from .data import Dataset

_MODES = {mode.ports: mode for mode in Mode if mode.is_integer}
_ANY_ERROR = 1e300


@dataclass(frozen=True)
class Extraction:
    name: str
    invocations: int = 8
    tolerance: float | None = None  # of the whole model's outputs, in real units
    seed: int = 0


def extract(flatbuffer: bytes, data: Dataset, how: Extraction, path: Path) -> list[CaseInfo]:
    feeds = list(islice(data.feeds(), how.invocations))
    cases = in_isolation(partial(_cases, flatbuffer, feeds, how), ON_REFERENCE)
    header = Header(FORMAT_VERSION, how.name, how.seed, tool_versions("ai-edge-litert", "numpy"))
    write_zip(path, header, cases, ZipReport)
    return [case.info for case in cases]


def traced(flatbuffer: bytes, feeds: Sequence[Feed]) -> tuple[bytes, list[Trace]]:
    """Run the model. Return it with the shapes that it ran at, and each invocation's tensors."""
    traces = run_reference_or_optimized(flatbuffer, read_model(flatbuffer), feeds).traces
    return _with_traced_shapes(flatbuffer, traces), traces


def _with_traced_shapes(flatbuffer: bytes, traces: Sequence[Trace]) -> bytes:
    """Write the shapes and types of a run into the model. Kernels override declared ones."""
    root = unpack_model(flatbuffer)
    for index, value in traces[0].items():
        tensor = root.subgraphs[0].tensors[index]
        tensor.type = getattr(schema.TensorType, dtype_name(value).upper())
        if all(trace[index].shape == value.shape for trace in traces):
            tensor.shape, tensor.shapeSignature = list(value.shape), None
    return pack_model(root)


def _cases(flatbuffer: bytes, feeds: Sequence[Feed], how: Extraction) -> list[Packed]:
    flatbuffer, traces = traced(flatbuffer, feeds)
    model, cutter = read_model(flatbuffer), Cutter(unpack_model(flatbuffer))
    cases, watched = [], dict[str, Tensor]()
    violations = why_illegal(model)  # of the whole, in which tensors have the user's numbers
    for number, op, inputs in _layers(model):
        params = {LAYER: number, "op": re.sub(r"\W", "_", op.name, flags=re.ASCII)}
        info = _info(how.name, [*inputs, *op.outputs], params, [op])
        outputs = [t for t in op.outputs if t.index in traces[0]]
        watched |= {layer_output(number): t for t in outputs[:1]}
        if own := [each for each in violations if each.operator is op]:
            cases.append(failed(info, illegal(own[0])).packed)
            continue
        try:
            cases.append(_finished(info, _layer_draft(cutter, op, inputs, outputs, traces)))
        except (CannotCut, CaseFailure) as error:
            reason = scrub(str(error.__cause__ or error))
            if isinstance(error, CaseFailure) and error.stage is Stage.REFERENCE:
                reason = f"LiteRT cannot run it alone: {reason}"
            cases.append(Packed(replace(info, outcome=Outcome.NOT_EMITTED, message=reason)))
    info = _info(how.name, list(model.tensors()), {LAYER: WHOLE}, [])
    if violations:
        return [*cases, failed(info, illegal(violations[0])).packed]
    packed = _finished(info, _whole_draft(flatbuffer, feeds, watched, how))
    if how.tolerance is None:  # its errors are only measured, so a run must not call it a pass
        packed = replace(packed, info=replace(packed.info, checked=0.0))
    return [*cases, packed]


def _finished(info: CaseInfo, draft: Draft) -> Packed:
    info = replace(info, operators=kernels_of(draft.model))
    made = finish(info, replace(draft, mode=info.case_id.mode, stateful=draft.model.has_state))
    if not made.failures:
        return made.packed
    rules = RuleMatcher.of(load_rules().bugs, [GENERATOR], tool_versions("ai-edge-litert"))
    like = rules.resembled(info, made.failures[0])
    return replace(made.packed, info=replace(made.packed.info, resembles=like))


def _layers(model: Model) -> Iterator[tuple[int, Operator, list[Tensor]]]:
    """Yield each layer with its inputs. Operators that only unpack weights join their reader."""
    fed = set(model.main.inputs)
    for number, op in enumerate(model.main.operators):
        inputs = list(dict.fromkeys(t for t in op.inputs if t and t in fed))
        if inputs or not unpacks(op.name):
            fed.update(op.outputs)
            yield number, op, inputs


def _layer_draft(
    cutter: Cutter,
    op: Operator,
    inputs: Sequence[Tensor],
    outputs: Sequence[Tensor],
    traces: Sequence[Trace],
) -> Draft:
    if subgraph_fields(op.options):
        raise CannotCut("it calls a subgraph, so it cannot stand alone")
    for tensor in filter(None, (*op.inputs, *op.outputs)):
        if tensor.dtype not in DTYPES and tensor.constant is None:
            raise CannotCut(f"a case cannot hold its {tensor.dtype} tensor")
        if tensor.opaque or (tensor.dtype not in DTYPES and not tensor.lattice):
            raise CannotCut(f"{tensor.name} is stored in an unknown way")
    if not outputs or any(t.index not in traces[0] for t in inputs):
        raise CannotCut("nothing reads its result")
    ins, outs = (
        {f"{c}{i}": t.index for i, t in enumerate(end)}
        for c, end in (("x", inputs), ("y", outputs))
    )
    part = pack_model(cutter.cut(ins, outs))
    return Draft(
        part, read_model(part), [{n: trace[i] for n, i in ins.items()} for trace in traces]
    )


def _whole_draft(
    flatbuffer: bytes, feeds: Sequence[Feed], watched: dict[str, Tensor], how: Extraction
) -> Draft:
    """Make the whole model's draft. Each layer is an output too, to show accumulated error."""
    own, root = read_model(flatbuffer).outputs, unpack_model(flatbuffer)
    graph = root.subgraphs[0]
    for name, tensor in watched.items():
        if name not in own and tensor.dtype in DTYPES:
            root.signatureDefs[0].outputs.append(schema.TensorMapT(name, tensor.index))
            graph.outputs += [tensor.index] * (tensor.index not in graph.outputs)
    flatbuffer = pack_model(root)
    model = read_model(flatbuffer)
    tolerances = {
        name: _tolerance(tensor, how.tolerance if name in own else None)
        for name, tensor in model.outputs.items()
    }
    return Draft(flatbuffer, model, feeds, tolerances=tolerances)


def _tolerance(tensor: Tensor, in_real_units: float | None) -> Tolerance:
    allowed = _ANY_ERROR if in_real_units is None else in_real_units
    if tensor.lattice:
        units = Units.of(tensor.lattice)
        return Tolerance(steps=math.floor(min(allowed / units.scale, 1 << 32)), units=units)
    return Tolerance(floor=allowed) if is_inexact(tensor.dtype) else Tolerance(steps=allowed)


def _info(
    name: str, tensors: Sequence[Tensor], params: dict[str, object], operators: Sequence[Operator]
) -> CaseInfo:
    modes = (_MODES.get(t.dtype) for t in tensors if t.lattice and t.constant is None)
    case_id = CaseId(name, next(filter(None, modes), Mode.FLOAT), "random", spell_params(params))
    kernels = tuple(map(Kernel.of, operators))
    return CaseInfo(str(case_id), Outcome.OK, params, operators=kernels, measure=True)
