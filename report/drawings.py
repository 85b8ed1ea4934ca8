"""What a page draws of a case: its operators, and the elements that are disputed."""

import json
import re
from collections.abc import Callable
from dataclasses import asdict
from typing import Any, NamedTuple

from opgrid.base.errors import InputError
from opgrid.flatmodel.codec import unpack_model
from opgrid.flatmodel.cutting import signature_of
from opgrid.flatmodel.model import TYPE_NAMES, operator_name
from opgrid.suite.cases import CaseInfo
from opgrid.suite.outcomes import Outcome
from opgrid.suite.zips.packing import unpack
from opgrid.suite.zips.weights import whole_model

DRAWINGS_VERSION = 1  # raise it when they change, so that those in older zips are drawn anew
MAX_OPERATORS_DRAWN = 80
_DATA = re.compile(rb'<script type="application/json" id="data">([^<]*)<')


class Drawing(NamedTuple):
    graph: dict[str, Any] | None
    close_ups: list[dict[str, Any]]


def key_of(info: CaseInfo) -> str:
    return info.digest[:12]


def drawings_in(page: bytes) -> dict[str, Drawing]:
    """Return those that a zip's own page holds, by `key_of`. Drawing them again is slow."""
    try:
        data = json.loads(next(_DATA.finditer(page))[1])
        shown = data["cases"] if data["drawings"] == DRAWINGS_VERSION else ()
        return {
            case["key"]: Drawing(data["graphs"][case["graph"]], case.get("close_ups", []))
            for case in shown
            if case.get("key")
        }
    except (StopIteration, ValueError, LookupError, TypeError, RecursionError):
        return {}


def draw(info: CaseInfo, read: Callable[[str], bytes], same_model: Drawing | None) -> Drawing:
    graph = same_model.graph if same_model else _graph(info, read)
    return Drawing(graph, _disputes(info, read) if info.outcome == Outcome.DISPUTED else [])


def _disputes(info: CaseInfo, read: Callable[[str], bytes]) -> list[dict[str, Any]]:
    try:
        case = unpack(info, whole_model(info, read), read(info.tensors))
    except (ValueError, OverflowError):
        return []
    found = (
        (name, expected.by_tensorflow().close_up(expected.value))
        for invocation in case.invocations
        for name, expected in invocation.outputs.items()
        if expected.tensorflow is not None or not expected.accepts(expected.value)
    )
    return [{"output": name} | asdict(each) for name, each in found if each][:3]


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
    text = f"{'=' * constant}{TYPE_NAMES[tensor.type]} {shape or 'scalar'}"
    scale = tensor.quantization and tensor.quantization.scale
    if scale is None or not len(scale):
        return text
    if len(scale) > 1:
        return f"{text}, {len(scale)} scales {min(scale):.3g} to {max(scale):.3g}"
    zero = tensor.quantization.zeroPoint
    return f"{text}, scale {scale[0]:.4g}, zero {zero[0] if zero is not None else 0}"
