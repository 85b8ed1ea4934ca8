"""What a set's page holds as JSON, for its script to show."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from opgrid.diagnosis.causes import Cause
from opgrid.diagnosis.columns import Column
from opgrid.diagnosis.observations import is_inherited
from opgrid.suite.cases import Record
from opgrid.suite.ids import spell_loosely
from opgrid.suite.results import Result
from .drawings import DRAWINGS_VERSION, Drawing, draw, key_of
from .rendering import Bug

_OF_BOTH = "outcome message stage log blame known_bug resembles"
_OF_RECORDS = f"{_OF_BOTH} weak measure rewritten grid"
_OF_RESULTS = f"""
    {_OF_BOTH} unexpected delegation reference reference_bug fails_on_host alone needs
    repeat figures
"""


class SetData:
    """Takes the cases one by one, and keeps none of their tensors."""

    def __init__(self, columns: Sequence[Column] = ()) -> None:
        self.records: list[Record] = []
        self._columns = columns
        self._cases: list[dict[str, Any]] = []
        self._graphs: list[dict[str, Any] | None] = []
        self._last: dict[str, Drawing] = {}  # by its model's digest

    def add(
        self, record: Record, read: Callable[[str], bytes], drawing: Drawing | None = None
    ) -> None:
        """Add a case. Unless it has been drawn, `read` must return its files by name."""
        self.records.append(replace(record, invocations=()) if record.invocations else record)
        case = _fields(record, _OF_RECORDS) | {
            "id": record.id,
            "params": {name: spell_loosely(value) for name, value in record.params.items()},
            "operators": list(dict.fromkeys(kernel.name for kernel in record.operators)),
            "unexpected": record.unexpected,
            "results": [_result(record, each.results.get(record.id)) for each in self._columns],
        }
        if record.checked is not None and record.checked < 1:
            case["checked"] = f"{record.checked:.1%}"
        case = {name: value for name, value in case.items() if value}
        if record.shipped:
            same_model = self._last.get(record.model_sha256) if record.model_sha256 else None
            drawing = drawing or draw(record, read, same_model)
            self._graphs += [] if same_model else [drawing.graph]
            self._last = {record.model_sha256: drawing}
            case |= {"graph": len(self._graphs) - 1, "key": key_of(record)}
            case |= {"close_ups": drawing.close_ups} if drawing.close_ups else {}
        self._cases.append(case)

    def content(
        self, seed: int, bugs: Mapping[str, Bug], causes: Sequence[Cause] = ()
    ) -> dict[str, Any]:
        verdicts = (
            each for case in self._cases for each in (case, *case.get("results", ())) if each
        )
        places = {record.id: place for place, record in enumerate(self.records)}
        named = {each.get(field) for each in verdicts for field in ("known_bug", "resembles")}
        return {
            "seed": seed,
            "drawings": DRAWINGS_VERSION,
            "backends": [column.label for column in self._columns],
            "bugs": {name: bug._asdict() for name, bug in sorted(bugs.items()) if name in named},
            "causes": [
                {"backend": c.backend, "cases": [places[e.record.id] for e in c.failures]}
                for c in causes
            ],
            "cases": self._cases,
            "graphs": self._graphs,
        }


def _result(record: Record, result: Result | None) -> dict[str, Any] | None:
    if result is None:
        return None
    data = _fields(result, _OF_RESULTS)
    if not (result.outcome.failed or result.unstable):
        return data
    data["unstable"], data["inherited"] = ", ".join(result.unstable), is_inherited(record, result)
    data["more"] = [mismatch.text for mismatch in result.mismatches[1:5]]
    data["close_ups"] = [
        {"output": each.output} | asdict(each.close_up)
        for each in result.mismatches
        if each.close_up
    ]
    return {name: value for name, value in data.items() if value}


def _fields(owner: Record | Result, names: str) -> dict[str, Any]:
    values = vars(owner)
    return {name: values[name] for name in names.split() if values[name]}
