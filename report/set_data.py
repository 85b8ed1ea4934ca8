"""What a set's page holds as JSON, for its script to show."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from opgrid.diagnosis.columns import Column
from opgrid.diagnosis.observations import is_inherited
from opgrid.flatmodel.codec import unpack_model
from opgrid.flatmodel.cutting import signature_of
from opgrid.flatmodel.model import TYPE_NAMES, operator_name
from opgrid.suite.cases import Record
from opgrid.suite.ids import spell_loosely
from opgrid.suite.outcomes import Outcome
from opgrid.suite.results import Result
from opgrid.suite.zips.packing import unpack
from .rendering import Bug

MAX_OPERATORS_DRAWN = 80


class SetData:
    """Takes the cases one by one, and keeps none of their tensors."""

    def __init__(self, columns: Sequence[Column] = ()) -> None:
        self.records: list[Record] = []
        self._columns = columns
        self._cases: list[dict[str, Any]] = []
        self._graphs: list[dict[str, Any] | None] = []
        self._last_model = ""

    def add(self, record: Record, read: Callable[[str], bytes]) -> None:
        """Add a case. `read` returns one of its files by name."""
        self.records.append(replace(record, invocations=()))
        case: dict[str, Any] = {
            "id": record.id,
            "params": {name: spell_loosely(value) for name, value in record.params.items()},
            "operators": list(dict.fromkeys(kernel.name for kernel in record.operators)),
            "unexpected": record.unexpected,
            "results": [_result(record, column.results.get(record.id)) for column in self._columns],
        }
        shown = (
            "outcome",
            "message",
            "stage",
            "log",
            "known_bug",
            "resembles",
            "weak",
            "rewritten",
            "grid",
            "blame",
        )
        case |= {name: getattr(record, name) for name in shown}
        if record.checked is not None and record.checked < 1:
            case["checked"] = f"{record.checked:.1%}"
        if record.outcome == Outcome.DISPUTED:
            case["close_ups"] = _disputes(record, read)
        case = {name: value for name, value in case.items() if value}
        if record.shipped:
            if not record.model_sha256 or record.model_sha256 != self._last_model:
                self._graphs.append(_graph(read(record.model)))
                self._last_model = record.model_sha256
            case["graph"] = len(self._graphs) - 1
        self._cases.append(case)

    def content(self, seed: int, bugs: Mapping[str, Bug]) -> dict[str, Any]:
        verdicts = (
            each for case in self._cases for each in (case, *case.get("results", ())) if each
        )
        named = {each.get(field) for each in verdicts for field in ("known_bug", "resembles")}
        return {
            "seed": seed,
            "backends": [column.label for column in self._columns],
            "bugs": {name: bug._asdict() for name, bug in sorted(bugs.items()) if name in named},
            "cases": self._cases,
            "graphs": self._graphs,
        }


def _result(record: Record, result: Result | None) -> dict[str, Any] | None:
    if result is None:
        return None
    shown = ("outcome", "message", "stage", "log", "known_bug", "unexpected", "delegation")
    data = {name: getattr(result, name) for name in (*shown, "reference", "repeat", "figures")}
    data["blame"], data["unstable"] = result.blame, ", ".join(result.unstable)
    data["resembles"], data["inherited"] = result.resembles, is_inherited(record, result)
    data["more"] = [mismatch.text for mismatch in result.mismatches[1:5]]
    data["close_ups"] = [
        {"output": each.output} | asdict(each.close_up)
        for each in result.mismatches
        if each.close_up
    ]
    return {name: value for name, value in data.items() if value}


def _disputes(record: Record, read: Callable[[str], bytes]) -> list[dict[str, Any]]:
    try:
        case = unpack(record, read(record.model), read(record.tensors))
    except (ValueError, OverflowError):
        return []
    found = (
        (name, expected.by_tensorflow().close_up(expected.value))
        for invocation in case.invocations
        for name, expected in invocation.outputs.items()
        if expected.tensorflow is not None or expected.check(expected.value)[0]
    )
    return [{"output": name} | asdict(each) for name, each in found if each][:3]


def _graph(flatbuffer: bytes) -> dict[str, Any] | None:
    """Describe the main graph for drawing. A constant tensor's text starts with `=`."""
    try:
        root = unpack_model(flatbuffer)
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
