"""For a model that was cut into layers: each layer's own error, and the accumulated error."""

from collections.abc import Sequence
from dataclasses import dataclass

from opgrid.runners.figures import INFINITE
from opgrid.suite.cases import LAYER, UNCHANGED, WHOLE, CaseInfo, layer_output
from opgrid.suite.results import Result
from .columns import Column


@dataclass(frozen=True)
class Layer:
    info: CaseInfo
    result: Result | None
    built_up: float | None


@dataclass(frozen=True)
class Layers:
    backend: str
    rows: list[Layer]
    whole: Result | None
    unchanged: Result | None

    def that_end_in(self, *outcomes: str) -> list[CaseInfo]:
        return [row.info for row in self.rows if row.result and row.result.outcome in outcomes]

    @property
    def largest(self) -> float:
        errors = (row.built_up or 0 for row in self.rows)
        return max((error for error in errors if error < INFINITE), default=0)


def layers_of(infos: Sequence[CaseInfo], columns: Sequence[Column]) -> list[Layers]:
    """Return a table of layers for each back end, or [] if the cases are no cut model."""
    cut = [info for info in infos if info.layer is not None]
    whole_id, unchanged_id = (
        next((r.id for r in infos if r.is_extracted and r.params[LAYER] == kind), "")
        for kind in (WHOLE, UNCHANGED)
    )
    tables = []
    for column in columns if cut else ():
        whole, unchanged = (
            column.results[each].but(id=each) if each in column.results else None
            for each in (whole_id, unchanged_id)
        )
        errors = whole.figures if whole else {}
        rows = [
            Layer(r, column.results.get(r.id), errors.get(f"error of {layer_output(r.layer or 0)}"))
            for r in sorted(cut, key=lambda info: info.layer or 0)
        ]
        tables.append(Layers(column.label, rows, whole, unchanged))
    return tables
