"""What a set's page holds as JSON, for its script to show."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from markupsafe import Markup

from opgrid.diagnosis.causes import Cause
from opgrid.diagnosis.columns import Column
from opgrid.suite.cases import Case, CaseInfo
from opgrid.suite.ids import spell_loosely
from opgrid.suite.results import Result
from opgrid.suite.zips.packing import Header
from .drawings import DRAWINGS_VERSION, Drawing, draw, key_of, whole_case
from .inputs import beside_its_inputs, first_values
from .listings import names_and_types
from .remaking import remake_command
from .rendering import Bug, script_json

_OF_BOTH = "outcome message stage log blame known_bug resembles"
_OF_INFOS = f"{_OF_BOTH} weak measure rewritten grid".split()
_OF_RESULTS = f"""
    {_OF_BOTH} unexpected delegation reference reference_bug fails_on_host alone needs
    repeat figures
""".split()
_IN_A_PIECE = 500


class SetData:
    """Takes the cases one by one, and keeps none of their tensors."""

    def __init__(self, columns: Sequence[Column] = ()) -> None:
        self.infos: list[CaseInfo] = []
        self._columns = columns
        self._cases, self._graphs = list[str](), list[str]()  # as JSON, which takes less memory
        self._bugs_named = set[str]()
        self._last: dict[str, Drawing] = {}  # by its model's digest

    def add(
        self, info: CaseInfo, read: Callable[[str], bytes], drawing: Drawing | None = None
    ) -> None:
        """Add a case. Unless it has been drawn, `read` must return its files by name."""
        self.infos.append(info.but(layout=b""))
        results = [each.results.get(info.id) for each in self._columns]
        fails = info.shipped and any(each and each.outcome.failed for each in results)
        whole = whole_case(info, read) if fails else None
        case = _fields(info, _OF_INFOS) | {
            "id": info.id,
            "params": {name: spell_loosely(value) for name, value in info.params.items()},
            **names_and_types(info.operators),
            "unexpected": info.unexpected,
            "standing": info.standing,
            "results": [each and _result(each, whole) for each in results],
        }
        if info.checked is not None and info.checked < 1:
            case["checked"] = f"{info.checked:.1%}"
        case = {name: value for name, value in case.items() if value}
        if info.shipped:
            same_model = self._last.get(info.model_sha256) if info.model_sha256 else None
            drawing = drawing or draw(info, read, same_model)
            self._graphs += [] if same_model else [script_json(drawing.graph)]
            self._last = {info.model_sha256: drawing}
            case |= {"graph": len(self._graphs) - 1, "key": key_of(info)}
            case |= drawing.dispute
        self._cases.append(script_json(case))
        for each in filter(None, (info, *results)):
            self._bugs_named.update((each.known_bug, each.resembles))

    def content(
        self, header: Header, bugs: Mapping[str, Bug], causes: Sequence[Cause] = ()
    ) -> Iterator[Markup]:
        """Yield the JSON in pieces."""
        places = {info.id: place for place, info in enumerate(self.infos)} if causes else {}
        head = {
            "remake": remake_command(header),
            "drawings": DRAWINGS_VERSION,
            "backends": [column.label for column in self._columns],
            "bugs": {name: bugs[name]._asdict() for name in sorted(self._bugs_named & set(bugs))},
            "causes": [
                {"backend": c.backend, "cases": [places[e.info.id] for e in c.failures]}
                for c in causes
            ],
        }
        yield Markup(script_json(head)[:-1])
        for name, items in (("cases", self._cases), ("graphs", self._graphs)):
            yield Markup(f',"{name}":[')
            for start in range(0, len(items), _IN_A_PIECE):
                yield Markup("," * bool(start) + ",".join(items[start : start + _IN_A_PIECE]))
            yield Markup("]")
        yield Markup("}")


def _result(result: Result, case: Case | None) -> dict[str, Any]:
    data = _fields(result, _OF_RESULTS)
    if not (result.standing or result.unstable):
        return data
    data["unstable"], data["standing"] = ", ".join(result.unstable), result.standing
    data["more"] = [mismatch.text for mismatch in result.mismatches[1:5]]
    calls = dict(enumerate(case.invocations if case else ()))
    data["close_ups"] = [
        beside_its_inputs(each.close_up, each.output, calls.get(each.invocation))
        for each in result.mismatches
        if each.close_up
    ]
    if call := calls.get(result.mismatches[0].invocation if result.mismatches else 0):
        data["inputs"] = first_values(call.inputs)
    return {name: value for name, value in data.items() if value}


def _fields(owner: CaseInfo | Result, names: Sequence[str]) -> dict[str, Any]:
    values = vars(owner)
    return {name: values[name] for name in names if values[name]}
