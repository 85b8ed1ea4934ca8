"""Compare how long back ends take, on the cases that all of them got right."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from opgrid.suite.cases import CaseInfo, tested_kernels
from .columns import Column


@dataclass(frozen=True)
class Latency:
    """The median seconds of some cases on each back end."""

    name: str
    cases: int
    load: list[float]
    invoke: list[float]


def latencies(infos: Sequence[CaseInfo], columns: Sequence[Column]) -> list[Latency]:
    """Return a row for all shared cases, then one for each builtin and type that stands alone."""
    groups = defaultdict(list)
    for info in infos:
        if columns and all(info.id in column.times for column in columns):
            groups[""].append(info.id)
            if len(kernels := tested_kernels(info.operators)) == 1:
                (kernel,) = kernels
                groups[f"{kernel.name} {kernel.dtype}"].append(info.id)

    def medians(ids: list[str], step: int) -> list[float]:
        return [median(column.times[each][step] for each in ids) for column in columns]

    return [
        Latency(name or "all", len(ids), medians(ids, 0), medians(ids, 1))
        for name, ids in sorted(groups.items())
    ]


def duration(seconds: float) -> str:
    size, unit = (1, "s") if seconds >= 1 else (1e-3, "ms") if seconds >= 1e-3 else (1e-6, "us")
    return f"{float(f'{seconds / size:.3g}'):g} {unit}"
