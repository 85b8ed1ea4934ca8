"""Write failing cases as an ordinary suite, with their results and report."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from opgrid.base.files import whole_file
from opgrid.diagnosis.causes import Cause
from opgrid.diagnosis.columns import read_columns
from opgrid.report.pages import ZipReport, remove_report, write_report
from opgrid.runners.results_file import RESULTS_FILE
from opgrid.search.shrinking.shrink import shrink
from opgrid.search.tester import CaseTester, TestedCase
from opgrid.suite.results import result_line
from opgrid.suite.zips.locations import find_suites
from opgrid.suite.zips.writer import SUITE_ZIP, write_zip
from .loop import Hunt

SUITE, RESULTS, REPORT = "findings.zip", "results.jsonl", "report"
MOST_SHRUNK = 12


@dataclass(frozen=True)
class Finding:
    cause: Cause
    smallest: TestedCase
    recurs: bool  # when its case is made and run again


def findings_of(hunt: Hunt) -> list[Finding]:
    """Shrink each cause of a hunt. Causes that shrink to the same case are one finding."""
    sets = {op_set.name: op_set for op_set in hunt.tester.generation.sets}
    found: dict[str, Finding] = {}
    for number, cause in enumerate(hunt.causes()):
        record = cause.smallest.record
        if case := hunt.case_of(record.id, record.params):
            (smallest,) = hunt.tester.test([case])
            recurs = bool(smallest.verdict and smallest.verdict.failed)
            if recurs and number < MOST_SHRUNK:
                smallest = shrink(hunt.tester, sets[case.id.set], smallest)
            found.setdefault(smallest.packed.record.id, Finding(cause, smallest, recurs))
    return list(found.values())


def write_findings(tester: CaseTester, cases: Sequence[TestedCase], out: Path) -> None:
    """Write the cases as a suite with a report. `out` must be a claimed folder."""
    remove_report(out / REPORT)
    RESULTS_FILE.remove(out / RESULTS)
    if not cases:
        SUITE_ZIP.remove(out / SUITE)
        return
    ordered = sorted(cases, key=lambda each: each.packed.record.id)
    header = tester.generation.header(Path(SUITE).stem)
    write_zip(out / SUITE, header, (each.packed for each in ordered), ZipReport)
    if results := [each.result for each in ordered if each.result]:
        RESULTS_FILE.check_replaceable(out / RESULTS)
        with whole_file(out / RESULTS) as file:
            file.writelines(map(result_line, results))
    columns = read_columns([out / RESULTS] if results else [])
    write_report(find_suites([out / SUITE]), columns, out / REPORT, tester.generation.rules)
