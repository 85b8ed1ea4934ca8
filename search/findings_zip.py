"""Write failing cases as an ordinary suite, with their results and report."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from opgrid.base.files import whole_file
from opgrid.diagnosis.columns import read_columns
from opgrid.report.pages import ZipReport, remove_report, write_report
from opgrid.runners.results_file import RESULTS_FILE
from opgrid.search.tester import CaseTester, TestedCase
from opgrid.suite.results import result_line
from opgrid.suite.zips.locations import find_suites
from opgrid.suite.zips.packing import FOUND
from opgrid.suite.zips.writer import SUITE_ZIP, write_zip

SUITE, RESULTS, REPORT = "findings.zip", "results.jsonl", "report"


def write_suite(tester: CaseTester, cases: Sequence[TestedCase], out: Path) -> None:
    """Write the cases as a suite with a report. `out` must be a claimed folder."""
    remove_report(out / REPORT)
    RESULTS_FILE.remove(out / RESULTS)
    if not cases:
        SUITE_ZIP.remove(out / SUITE)
        return
    ordered = sorted(cases, key=lambda each: each.packed.info.id)
    header = tester.generation.header(Path(SUITE).stem)
    header = replace(header, flags=header.flags | {FOUND: "True"})
    write_zip(out / SUITE, header, (each.packed for each in ordered), ZipReport)
    if results := [each.result for each in ordered if each.result]:
        RESULTS_FILE.check_replaceable(out / RESULTS)
        with whole_file(out / RESULTS) as file:
            file.writelines(map(result_line, results))
    columns = read_columns([out / RESULTS] if results else [])
    write_report(find_suites([out / SUITE]), columns, out / REPORT, tester.generation.rules)
