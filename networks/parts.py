"""Run a user's model, and make cases of its parts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ai_edge_litert import schema_py_generated as schema

from opgrid.base.versions import tool_versions
from opgrid.flatmodel.arrays import DTYPES, Feed, dtype_name
from opgrid.flatmodel.codec import pack_model, unpack_model
from opgrid.flatmodel.cutting import CannotCut, Cutter, subgraph_fields
from opgrid.flatmodel.model import Model, Operator, Tensor, read_model
from opgrid.generators.pipeline import finish
from opgrid.generators.reference import Trace, run_reference_or_optimized
from opgrid.generators.source import Draft
from opgrid.semantics.facts import unpacks
from opgrid.suite.cases import CaseInfo, Kernel, kernels_of
from opgrid.suite.ids import CaseId, spell_params
from opgrid.suite.known_bugs import GENERATOR, load_rules
from opgrid.suite.matching import RuleMatcher
from opgrid.suite.modes import Mode
from opgrid.suite.outcomes import Outcome
from opgrid.suite.zips.packing import Packed

_MODES = {mode.ports: mode for mode in Mode if mode.is_integer}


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


def layers_in(model: Model) -> Iterator[tuple[int, Operator]]:
    """Yield each layer with its number. Operators that only unpack weights join their reader."""
    unpacked = _unpacked_weights(model)
    for number, op in enumerate(model.main.operators):
        if not unpacked.intersection(op.outputs):
            yield number, op


def _unpacked_weights(model: Model) -> set[Tensor]:
    found = set[Tensor]()
    for op in model.main.operators:
        if unpacks(op.name) and all(t.constant is not None or t in found for t in op.inputs if t):
            found.update(op.outputs)
    return found


def part_draft(
    model: Model, cutter: Cutter, operators: Sequence[Operator], traces: Sequence[Trace]
) -> Draft:
    """Cut these layers out, with what the reference kernels fed them. Raises CannotCut."""
    for op in operators:
        _check_can_be_cut(op)
    made = {t for op in operators for t in op.outputs} | _unpacked_weights(model)
    read = dict.fromkeys(t for op in operators for t in op.inputs if t)
    fed = {*model.main.inputs, *(t for op in model.main.operators for t in op.outputs)}
    inputs = [t for t in read if t in fed and t not in made]
    outputs = [t for op in operators for t in op.outputs if t.index in traces[0] and t not in read]
    if not outputs or any(t.index not in traces[0] for t in inputs):
        raise CannotCut("nothing reads its result")
    ins, outs = (
        {f"{c}{i}": t.index for i, t in enumerate(end)}
        for c, end in (("x", inputs), ("y", outputs))
    )
    part = pack_model(cutter.cut(ins, outs))
    feeds = [{name: trace[index] for name, index in ins.items()} for trace in traces]
    return Draft(part, read_model(part), feeds)


def _check_can_be_cut(op: Operator) -> None:
    if subgraph_fields(op.options) and op.name != "STABLEHLO_COMPOSITE":
        raise CannotCut("it calls a subgraph, so it cannot stand alone")
    for tensor in filter(None, (*op.inputs, *op.outputs)):
        if tensor.dtype not in DTYPES and tensor.constant is None:
            raise CannotCut(f"a case cannot hold its {tensor.dtype} tensor")
        if tensor.opaque or (tensor.dtype not in DTYPES and not tensor.lattice):
            raise CannotCut(f"{tensor.name} is stored in an unknown way")


def name_of(op: Operator) -> str:
    """As an id can hold it. A composite goes by its own name."""
    name = op.options.name.decode(errors="replace") if op.name == "STABLEHLO_COMPOSITE" else op.name
    return re.sub(r"\W", "_", name, flags=re.ASCII)


def info_of(name: str, params: dict[str, object], operators: Sequence[Operator]) -> CaseInfo:
    tensors = (t for op in operators for t in (*op.inputs, *op.outputs) if t)
    modes = (_MODES.get(t.dtype) for t in tensors if t.lattice and t.constant is None)
    case_id = CaseId(name, next(filter(None, modes), Mode.FLOAT), "random", spell_params(params))
    kernels = tuple(dict.fromkeys(map(Kernel.of, operators)))
    return CaseInfo(str(case_id), Outcome.OK, params, operators=kernels, measure=True)


def finished(info: CaseInfo, draft: Draft) -> Packed:
    """No text for upstream's driver is written, since it is several times the tensors' size."""
    info = replace(info, operators=kernels_of(draft.model))
    state = draft.model.has_state
    draft = replace(draft, mode=info.case_id.mode, stateful=state, large=True, is_users=True)
    made = finish(info, draft)
    if not made.failures:
        return made.packed
    rules = RuleMatcher.of(load_rules().bugs, [GENERATOR], tool_versions("ai-edge-litert"))
    if bug := rules.note(info, made.failures):
        return replace(made.packed, info=replace(made.packed.info, known_bug=bug))
    like = rules.resembled(info, made.failures[0])
    return replace(made.packed, info=replace(made.packed.info, resembles=like))
