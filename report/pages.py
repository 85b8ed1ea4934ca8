"""The overview, and a page for each set. A zip's `report.html` is its set's page."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from opgrid.base.errors import InputError
from opgrid.base.files import prepare_folder, prepare_output_folder, whole_file
from opgrid.diagnosis.causes import Cause
from opgrid.diagnosis.columns import Column, SetFacts, all_causes, check_digests, read_sets, sets_in
from opgrid.diagnosis.latency import latencies
from opgrid.diagnosis.layers import layers_of
from opgrid.diagnosis.scores import Coverage, Score, StageCounts, stages_by_mode, support_matrix
from opgrid.runners.rounding import roundings
from opgrid.semantics.requantization import SCHEMES
from opgrid.suite.modes import ALL_MODES
from opgrid.suite.outcomes import RunOutcome
from opgrid.suite.zips.locations import SuiteLocation
from opgrid.suite.zips.packing import Header, Packed
from opgrid.suite.zips.writer import report_name
from .rendering import check_is_ours, page_name, render, write_page
from .set_data import SetData

INDEX, SETS = "index.html", "sets"


class ZipReport:
    """The page inside a zip, made as its cases are written."""

    def __init__(self, header: Header) -> None:
        self._header, self._data = header, SetData()

    def add(self, case: Packed) -> None:
        self._data.add(case.record, case.files.__getitem__)

    def render(self) -> Iterator[str]:
        causes = all_causes(self._data.records, ())
        return render("set.html", **_set_values(self._header, self._data, (), causes))


def prepare_report(out: Path) -> None:
    check_is_ours(out / INDEX)
    prepare_output_folder(out)


def write_report(sources: Sequence[SuiteLocation], columns: Sequence[Column], out: Path) -> None:
    prepare_report(out)
    sets = list(read_sets(sources))
    for name, count in Counter(facts.header.set for facts in sets).most_common(1):
        if count > 1:
            raise InputError(f"the set {name} is in two suites; report on them apart")
    check_digests(sets, columns)
    causes = all_causes([record for facts in sets for record in facts.records], columns)
    prepare_folder(out / SETS)
    for source, own in groupby(sets, lambda facts: facts.source):
        with source.open() as suite:
            pages = {facts.header.set: (facts.header, SetData(columns)) for facts in own}
            for record in suite.records():
                pages[record.case_id.set][1].add(record, suite.archive.read)
        for name, (header, data) in pages.items():
            values = _set_values(header, data, columns, [c for c in causes if name in c.sets])
            check_is_ours(out / SETS / page_name(name))
            write_page(out / SETS / page_name(name), "set.html", **values)
    _write_overview(sets, columns, causes, out)


def write_index(folder: Path) -> None:
    """Write the index of all suite zips in the folder, older ones too, and copy their pages."""
    sets: list[SetFacts] = []
    prepare_folder(folder / SETS)
    for path in sorted(folder.glob("*.zip")):
        source = SuiteLocation(path, path, path.stem)
        try:
            with source.open() as suite:
                own = [facts for facts in sets_in(suite, source) if facts.header.format]
                pages = [suite.archive.read(report_name(f.header.set, len(own))) for f in own]
        except InputError:  # a zip that is not ours
            continue
        for facts, page in zip(own, pages, strict=True):
            if all(facts.header.set != earlier.header.set for earlier in sets):
                sets.append(facts)
                with whole_file(folder / SETS / page_name(facts.header.set), False) as file:
                    file.write(page)
    causes = all_causes([record for facts in sets for record in facts.records], ())
    _write_overview(sets, (), causes, folder)


def _set_values(
    header: Header, data: SetData, columns: Sequence[Column], causes: Sequence[Cause]
) -> dict[str, Any]:
    return {
        "header": header,
        "totals": StageCounts.of(data.records),
        "scores": [Score.of(column, data.records) for column in columns],
        "run_outcomes": list(RunOutcome),
        "causes": causes,
        "layers": layers_of(data.records, columns),
        "data": data.content(header.seed),
    }


def _write_overview(
    sets: Sequence[SetFacts], columns: Sequence[Column], causes: Sequence[Cause], out: Path
) -> None:
    records = [record for facts in sets for record in facts.records]
    matrix = {facts.header.set: stages_by_mode(facts.records) for facts in sets}
    present = {mode for stages in matrix.values() for mode in stages}
    write_page(
        out / INDEX,
        "overview.html",
        totals=StageCounts.of(records),
        outcomes=Counter(record.outcome for record in records).most_common(),
        causes=causes,
        layers=[table for facts in sets for table in layers_of(facts.records, columns)],
        scores=[Score.of(column, records) for column in columns],
        run_outcomes=list(RunOutcome),
        matrix=matrix,
        modes=[mode for mode in ALL_MODES if mode in present],
        support=support_matrix(records, columns),
        roundings={c.label: found for c in columns if (found := roundings(c.results.values()))},
        schemes=SCHEMES,
        timed=(timed := [column for column in columns if column.times]),
        latencies=latencies(records, timed),
        unstable=[
            (c.label, r)
            for c in columns
            for r in records
            if r.id in c.results and c.results[r.id].unstable
        ],
        coverage=Coverage.of(records),
        tools=sorted({(f.header.seed, *f.header.tools.items()) for f in sets if f.header.tools}),
    )
