"""What a page draws of a case: its operators, and the elements that are disputed."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from opgrid.base.errors import InputError
from opgrid.flatmodel.codec import unpack_model
from opgrid.flatmodel.cutting import signature_of
from opgrid.flatmodel.model import TYPE_NAMES, operator_name
from opgrid.suite.cases import Case, CaseInfo
from opgrid.suite.outcomes import Outcome
from opgrid.suite.zips.packing import Packed, unpack
from opgrid.suite.zips.weights import whole_model
from .inputs import beside_its_inputs, first_values

DRAWINGS_VERSION = 2  # raise it when they change, so that those in older zips are drawn anew
MAX_OPERATORS_DRAWN = 80
_DATA = re.compile(rb'<script type="application/json" id="data">([^<]*)<')


class Drawing(NamedTuple):
    graph: dict[str, Any] | None
    dispute: dict[str, Any]  # its `close_ups` and `inputs`, if the case is disputed


def key_of(info: CaseInfo) -> str:
    return info.digest[:12]


def drawings_in(page: bytes) -> dict[str, Drawing]:
    """Return those that a zip's own page holds, by `key_of`. Drawing them again is slow."""
    try:
        data = json.loads(next(_DATA.finditer(page))[1])
        shown = data["cases"] if data["drawings"] == DRAWINGS_VERSION else ()
        return {
            case["key"]: Drawing(data["graphs"][case["graph"]], _dispute_in(case))
            for case in shown
            if case.get("key")
        }
    except (StopIteration, ValueError, LookupError, TypeError, RecursionError):
        return {}


def _dispute_in(case: dict[str, Any]) -> dict[str, Any]:
    return {name: case[name] for name in ("close_ups", "inputs") if name in case}


def draw(info: CaseInfo, read: Callable[[str], bytes], same_model: Drawing | None) -> Drawing:
    graph = same_model.graph if same_model else _graph(info, read)
    return Drawing(graph, _dispute(info, read) if info.outcome == Outcome.DISPUTED else {})


def with_drawings(cases: Iterable[Packed]) -> Iterator[Packed]:
    """Draw cases in the worker that made them, so that the parent need not."""
    last: dict[str, Drawing] = {}  # by its model's digest
    for case in cases:
        if case.info.shipped:
            drawing = draw(case.info, case.files.__getitem__, last.get(case.info.model_sha256))
            case, last = replace(case, drawing=drawing), {case.info.model_sha256: drawing}
        yield case


def whole_case(info: CaseInfo, read: Callable[[str], bytes]) -> Case | None:
    """Return None for a damaged case, and for one of upstream's zips."""
    try:
        return unpack(info, whole_model(info, read), read(info.tensors))
    except (ValueError, OverflowError):
        return None


def _dispute(info: CaseInfo, read: Callable[[str], bytes]) -> dict[str, Any]:
    case = whole_case(info, read)
    found = [
        (close_up, name, call)
        for call in (case.invocations if case else ())
        for name, expected in call.outputs.items()
        if expected.tensorflow is not None or not expected.accepts(expected.value)
        if (close_up := expected.by_tensorflow().close_up(expected.value))
    ][:3]
    close_ups = [beside_its_inputs(*each) for each in found]
    return {"close_ups": close_ups, "inputs": first_values(found[0][2].inputs)} if found else {}


def _graph(info: CaseInfo, read: Callable[[str], bytes]) -> dict[str, Any] | None:
    """Describe the main graph for drawing. A constant tensor's text starts with `=`."""
    try:
        root = unpack_model(whole_model(info, read))
        graph = root.subgraphs[0]
        operators = (graph.operators or [])[:MAX_OPERATORS_DRAWN]
        codes = [root.operatorCodes[op.opcodeIndex] for op in operators]
        inputs, outputs = signature_of(root)
        used = {i for op in operators for i in (*op.inputs, *op.outputs) if i >= 0}
        used.update(inputs.values(), outputs.values())
        return {
            "operators": [
                [f"{operator_name(code)} v{code.version}", op.inputs, op.outputs]
                for code, op in zip(codes, operators, strict=True)
            ],
            "tensors": {index: _tensor(root, graph.tensors[index]) for index in sorted(used)},
            "inputs": inputs,
            "outputs": outputs,
            "hidden": len(graph.operators or ()) - len(operators),
            "subgraphs": len(root.subgraphs) - 1,
        }
    except InputError:
        raise
    except Exception:  # the reader checks nothing, and a damaged model may raise any error
        return None


def _tensor(root: Any, tensor: Any) -> str:
    sizes = tensor.shapeSignature if tensor.shapeSignature is not None else tensor.shape
    shape = "x".join("?" if size < 0 else str(size) for size in sizes) if sizes is not None else ""
    constant = root.buffers[tensor.buffer].data is not None
    # Without `hasRank`, which old converters do not write, no shape may mean any shape.
    shape = shape or ("scalar" if tensor.hasRank or constant else "of unknown rank")
    text = f"{'=' * constant}{TYPE_NAMES[tensor.type]} {shape}"
    scale = tensor.quantization and tensor.quantization.scale
    if scale is None or not len(scale):
        return text
    if len(scale) > 1:
        return f"{text}, {len(scale)} scales {min(scale):.3g} to {max(scale):.3g}"
    zero = tensor.quantization.zeroPoint
    return f"{text}, scale {scale[0]:.4g}, zero {zero[0] if zero is not None else 0}"
