"""The overview, and a page for each set and operator. A zip's `report.html` is its set's page."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from opgrid.base.errors import InputError
from opgrid.base.files import locked, prepare_folder, prepare_output_folder
from opgrid.base.workers.forked import side_by_side
from opgrid.diagnosis.causes import Cause, most_pressing
from opgrid.diagnosis.columns import (
    Column,
    SetFacts,
    all_causes,
    check_digests,
    chosen_in,
    generator_causes,
    read_sets,
    sets_in,
)
from opgrid.diagnosis.kernels import kernel_rows
from opgrid.diagnosis.latency import latencies
from opgrid.diagnosis.layers import layers_of
from opgrid.diagnosis.scores import Coverage, Score, StageCounts, stages_by_mode
from opgrid.runners.rounding import roundings
from opgrid.semantics.comparison.requantization import SCHEMES
from opgrid.suite.known_bugs import Rule, shipped_rules
from opgrid.suite.ledger import LedgerLine, grouped
from opgrid.suite.modes import MODE_NAMES
from opgrid.suite.outcomes import RunOutcome
from opgrid.suite.zips.locations import SuiteLocation
from opgrid.suite.zips.packing import Header, Packed
from opgrid.suite.zips.writer import report_name
from .drawings import Drawing, drawings_in, key_of
from .listings import by_operator, kernel_label, listing, rows_of
from .rendering import (
    PAGE,
    Bug,
    bugs_of,
    page_name,
    remove_pages,
    render,
    write_page,
    write_rendered,
)
from .set_data import SetData

INDEX, CASES, SETS, OPERATORS = "index.html", "cases.html", "sets", "operators"
_MANY_CASES = 5000  # with fewer, a second process saves nothing

Rules = (
    Sequence[Rule] | None
)  # for the causes and links of known bugs; by default, the shipped ones


class _Selected(NamedTuple):
    """What a run chose of its suite's cases, if not all."""

    cases: int
    of_suite: int
    options: list[str]


class ZipReport:
    """The page inside a zip, made as its cases are written."""

    def __init__(self, header: Header, rules: Rules = None) -> None:
        self._header, self._data, self._bugs = header, SetData(), _bugs(rules)

    def add(self, case: Packed) -> None:
        self._data.add(case.info, case.files.__getitem__, case.drawing)

    def render(self) -> Iterator[str]:
        causes = generator_causes(self._data.infos)
        values = _set_values(self._header, self._data, (), causes, self._bugs)
        return render("set.html", **values, selected=None)


def prepare_report(out: Path, sets: Iterable[str] = ()) -> None:
    """Refuse early a folder in which the user's file has the name of the index or a set's page."""
    prepare_output_folder(out)
    for path in (out / INDEX, out / CASES, *(out / SETS / page_name(name) for name in sets)):
        PAGE.check_replaceable(path)


def remove_report(out: Path) -> None:
    """Remove a report's pages, and its folders if they hold nothing else."""
    PAGE.remove(out / INDEX)
    PAGE.remove(out / CASES)
    remove_pages(out / SETS)
    remove_pages(out / OPERATORS)
    for folder in (out / SETS, out / OPERATORS, out):
        with suppress(OSError):
            folder.rmdir()


def write_report(
    sources: Sequence[SuiteLocation],
    columns: Sequence[Column],
    out: Path,
    rules: Rules = None,
    ledger: Sequence[LedgerLine] = (),
) -> None:
    bugs = _bugs(rules)
    sets: Sequence[SetFacts] = list(read_sets(sources))
    prepare_report(out, (facts.header.set for facts in sets))
    for name, count in Counter(facts.header.set for facts in sets).most_common(1):
        if count > 1:
            raise InputError(f"the set {name} is in two suites; report on them apart")
    check_digests(sets, columns)
    whole, sets = sets, chosen_in(sets, columns)
    options = list(dict.fromkeys(filter(None, (column.about.selection for column in columns))))
    shipped = _shipped(sets)
    selected = None if sets is whole else _Selected(shipped, _shipped(whole), options)
    is_large = shipped > _MANY_CASES
    with side_by_side([partial(_write_listings, sets, columns, out, ledger, selected)], is_large):
        causes = all_causes(sets, columns)
    prepare_folder(out / SETS)

    def write_sets(source: SuiteLocation, own: Sequence[SetFacts]) -> None:
        for name, (header, data) in _set_data(source, own, columns).items():
            own_causes = most_pressing(c.within(name) for c in causes if name in c.ids_by_set)
            values = _set_values(header, data, columns, own_causes, bugs)
            write_page(out / SETS / page_name(name), "set.html", **values, selected=selected)

    by_source = groupby(sets, lambda facts: facts.source)
    tasks = [partial(write_sets, source, list(own)) for source, own in by_source]
    with side_by_side(tasks, is_large):
        _write_overview(sets, columns, causes, bugs, out, selected)


def _set_data(
    source: SuiteLocation, sets: Sequence[SetFacts], columns: Sequence[Column]
) -> dict[str, tuple[Header, SetData]]:
    pages = {facts.header.set: (facts.header, SetData(columns)) for facts in sets}
    with source.open() as suite:
        archive, drawn = suite.archive, dict[str, Drawing]()
        for name in filter(archive.has, (report_name(name, len(sets)) for name in pages)):
            drawn |= drawings_in(archive.read(name))
        for info in (info for facts in sets for info in facts.infos):
            pages[info.case_id.set][1].add(info, archive.read, drawn.get(key_of(info)))
    return pages


def write_index(folder: Path, rules: Rules = None) -> None:
    """Write the index of all suite zips in the folder, older ones too, and copy their pages."""
    prepare_folder(folder / SETS)
    # Shards may share the folder, and one must not remove the pages of a zip that it did not see.
    with locked(folder / SETS, "run", wait=True):
        sets = _copy_set_pages(folder)
        listings = partial(_write_listings, sets, (), folder)
        with side_by_side([listings], _shipped(sets) > _MANY_CASES):
            _write_overview(sets, (), all_causes(sets, ()), _bugs(rules), folder)


def _copy_set_pages(folder: Path) -> list[SetFacts]:
    sets: list[SetFacts] = []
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
                write_rendered(folder / SETS / page_name(facts.header.set), page)
    return sets


def _shipped(sets: Sequence[SetFacts]) -> int:
    return sum(info.shipped for facts in sets for info in facts.infos)


def _bugs(rules: Rules) -> dict[str, Bug]:
    return bugs_of(shipped_rules().bugs if rules is None else rules)


def _set_values(
    header: Header,
    data: SetData,
    columns: Sequence[Column],
    causes: Sequence[Cause],
    bugs: Mapping[str, Bug],
) -> dict[str, Any]:
    return {
        "header": header,
        "totals": StageCounts.of(data.infos),
        "scores": [Score.of(column, data.infos) for column in columns],
        "run_outcomes": list(RunOutcome),
        "causes": causes,
        "layers": layers_of(data.infos, columns),
        "bugs": bugs,
        "data": data.content(header, bugs, causes),
    }


def _write_overview(
    sets: Sequence[SetFacts],
    columns: Sequence[Column],
    causes: Sequence[Cause],
    bugs: Mapping[str, Bug],
    out: Path,
    selected: _Selected | None = None,
) -> None:
    infos = [info for facts in sets for info in facts.infos]
    matrix = {facts.header.set: stages_by_mode(facts.infos) for facts in sets}
    present = {mode for stages in matrix.values() for mode in stages}
    write_page(
        out / INDEX,
        "overview.html",
        selected=selected,
        totals=StageCounts.of(infos),
        outcomes=Counter(info.outcome for info in infos).most_common(),
        causes=causes,
        layers=[table for facts in sets for table in layers_of(facts.infos, columns)],
        scores=[Score.of(column, infos) for column in columns],
        run_outcomes=list(RunOutcome),
        bugs=bugs,
        matrix=matrix,
        set_scores={f.header.set: [Score.of(c, f.infos) for c in columns] for f in sets},
        set_operators={
            f.header.set: sorted({kernel.name for r in f.infos for kernel in r.operators})
            for f in sets
        },
        modes=[mode for mode in MODE_NAMES if mode in present],
        kernels=[(row, kernel_label(row.kernel)) for row in kernel_rows(infos, columns)],
        roundings={c.label: found for c in columns if (found := roundings(c.results.values()))},
        schemes=SCHEMES,
        timed=(timed := [column for column in columns if column.times]),
        latencies=latencies(infos, timed),
        unstable=[
            (c.label, r)
            for c in columns
            for r in infos
            if r.id in c.results and c.results[r.id].unstable
        ],
        coverage=Coverage.of(infos),
        tools=sorted({(f.header.seed, *f.header.tools.items()) for f in sets if f.header.tools}),
    )
    remove_pages(out / SETS, keep=matrix)


def _write_listings(
    sets: Sequence[SetFacts],
    columns: Sequence[Column],
    out: Path,
    ledger: Sequence[LedgerLine] = (),
    selected: _Selected | None = None,
) -> None:
    """Write the page of all cases, and each operator's."""
    rows = rows_of((info for facts in sets for info in facts.infos), columns)
    write_page(out / CASES, "cases.html", data=listing(rows, columns), selected=selected)
    prepare_folder(folder := out / OPERATORS)
    operators, lines = by_operator(rows), grouped(ledger, "builtin")
    rated = kernel_rows((row.info for row in rows), columns)
    for name, own in operators.items():
        path = folder / page_name(name)
        counts = Counter(row.info.case_id.set for row in own)
        data = listing(own, columns, name)
        kernels = grouped(lines.get(name, ()), "kernel")
        values = {"sets": sorted(counts.items()), "kernels": kernels, "has_ledger": bool(ledger)}
        values["rated"] = [(r, kernel_label(r.kernel)) for r in rated if r.kernel.name == name]
        write_page(path, "operator.html", name=name, data=data, selected=selected, **values)
    remove_pages(folder, keep=operators)
