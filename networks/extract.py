"""The source that cuts a user's model into one case for each layer, and two for the whole."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path

from opgrid.base.logs import scrub
from opgrid.base.versions import tool_versions
from opgrid.base.workers.isolated import in_isolation
from opgrid.flatmodel.arrays import Feed
from opgrid.flatmodel.codec import unpack_model
from opgrid.flatmodel.cutting import CannotCut, Cutter
from opgrid.flatmodel.model import Model, Operator, Tensor, read_model
from opgrid.generators.failure import CaseFailure
from opgrid.generators.pipeline import failed, illegal
from opgrid.generators.reference import ON_REFERENCE, Trace
from opgrid.generators.source import Draft
from opgrid.report.pages import ZipReport
from opgrid.semantics.arithmetic.interval import NoMeaning
from opgrid.semantics.evaluation.legality import why_meaningless
from opgrid.suite.cases import (
    DISPUTED_LAYERS,
    LAYER,
    TENSOR,
    UNCHANGED,
    WHOLE,
    CaseInfo,
    layer_output,
)
from opgrid.suite.outcomes import Outcome, Stage
from opgrid.suite.zips.packing import FORMAT_VERSION, WITH_SHARED_WEIGHTS, Header, Packed
from opgrid.suite.zips.writer import write_zip
from .data import Dataset
from .parts import finished, info_of, layers_in, name_of, part_draft, traced
from .wholes import opened_draft, unchanged_draft

MOST_INVOCATIONS, _FEWEST_INVOCATIONS = 8, 2  # by default
_ACTIVATIONS = 8 << 20  # elements, in all invocations together, by default
_LARGE_MODEL = 1 << 20  # bytes, past which its weights are stored once


@dataclass(frozen=True)
class Extraction:
    name: str
    invocations: int | None = None  # by default as many as suit the model's size
    tolerance: float | None = None  # of the whole model's outputs, in real units
    seed: int = 0


def extract(flatbuffer: bytes, data: Dataset, how: Extraction, path: Path) -> list[CaseInfo]:
    feeds = list(islice(data.feeds(), how.invocations or _invocations_for(read_model(flatbuffer))))
    return in_isolation(partial(_write, flatbuffer, feeds, how, path), ON_REFERENCE)


def header_of(name: str, seed: int) -> Header:
    return Header(FORMAT_VERSION, name, seed, tool_versions("ai-edge-litert", "numpy"))


def _invocations_for(model: Model) -> int:
    elements = sum(math.prod(t.shape) for op in model.main.operators for t in op.outputs)
    return min(max(_ACTIVATIONS // (elements or 1), _FEWEST_INVOCATIONS), MOST_INVOCATIONS)


def _write(flatbuffer: bytes, feeds: Sequence[Feed], how: Extraction, path: Path) -> list[CaseInfo]:
    """Each case is written as soon as it is made, so that only one is in memory."""
    flatbuffer, traces = traced(flatbuffer, feeds)
    infos: list[CaseInfo] = []

    def cases() -> Iterator[Packed]:
        model, computed = read_model(flatbuffer), set(traces[0])
        for case in _layer_cases(flatbuffer, model, traces, how.name):
            infos.append(case.info)
            yield case
        traces.clear()
        for case in _whole_cases(flatbuffer, model, feeds, how, list(infos), computed):
            infos.append(case.info)
            yield case

    header = header_of(how.name, how.seed)
    if len(flatbuffer) > _LARGE_MODEL:
        header = replace(header, format=WITH_SHARED_WEIGHTS)
    write_zip(path, header, cases(), ZipReport)
    return infos


def _layer_cases(
    flatbuffer: bytes, model: Model, traces: Sequence[Trace], name: str
) -> Iterator[Packed]:
    cutter = Cutter(unpack_model(flatbuffer))
    violations = why_meaningless(model)  # of the whole, in which tensors have the user's numbers
    for number, op in layers_in(model):
        info = info_of(name, {LAYER: number, "op": name_of(op)}, [op])
        if op.outputs:
            info = replace(info, params=info.params | {TENSOR: op.outputs[0].name})
        if own := [each for each in violations if each.operator is op]:
            yield failed(info, illegal(own[0])).packed
        else:
            yield _case_or_why_not(info, partial(part_draft, model, cutter, [op], traces))


def _whole_cases(
    flatbuffer: bytes,
    model: Model,
    feeds: Sequence[Feed],
    how: Extraction,
    layers: Sequence[CaseInfo],
    computed: set[int],
) -> Iterator[Packed]:
    opened, unchanged = (
        info_of(how.name, {LAYER: kind}, model.main.operators) for kind in (WHOLE, UNCHANGED)
    )
    if violations := why_meaningless(model):
        yield failed(opened, illegal(violations[0])).packed
        return
    watched = {
        layer_output(number): tensor
        for number, op in layers_in(model)
        for tensor in _computed_outputs(op, computed)[:1]
    }
    if disputed := [info.layer for info in layers if info.outcome is Outcome.DISPUTED]:
        opened = replace(opened, params=opened.params | {DISPUTED_LAYERS: disputed})
    case = finished(opened, opened_draft(flatbuffer, feeds, watched, how.tolerance))
    if how.tolerance is None and not any(info.checked for info in layers):
        case = replace(case, info=replace(case.info, checked=0.0))  # nothing in it can be judged
    yield case
    del case
    yield _case_or_why_not(unchanged, partial(unchanged_draft, flatbuffer, feeds, how.tolerance))


def _computed_outputs(op: Operator, computed: set[int]) -> list[Tensor]:
    return [tensor for tensor in op.outputs if tensor.index in computed]


def _case_or_why_not(info: CaseInfo, draft: Callable[[], Draft]) -> Packed:
    try:
        return finished(info, draft())
    except (CannotCut, CaseFailure, NoMeaning) as error:
        reason = scrub(str(error.__cause__ or error))
        if isinstance(error, CaseFailure) and error.stage is Stage.REFERENCE:
            reason = f"LiteRT cannot run it alone: {reason}"
        return Packed(replace(info, outcome=Outcome.NOT_EMITTED, message=reason))
