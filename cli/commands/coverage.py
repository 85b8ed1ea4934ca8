"""`opgrid coverage`"""

from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from opgrid.base.errors import InputError
from opgrid.cli import options

if TYPE_CHECKING:
    from opgrid.base.workers.executor import Executor
    from opgrid.suite.selection import SelectedCases


def command(
    context: typer.Context,
    suites: options.Suites,
    only: options.Only = None,
    modes: options.Modes = None,
    operators: options.Operators = None,
    requirements: Annotated[
        bool,
        typer.Option("--requirements", help="Find a witness for all that a kernel must get right."),
    ] = False,
    jobs: options.Jobs = None,
    report: Annotated[
        Path | None, typer.Option(metavar="DIR", help="HTML pages, with the requirements.")
    ] = None,
) -> None:
    """Count a suite's builtins, versions and types. It lists what is missing."""
    if (report or jobs) and not requirements:
        raise InputError(f"{'--report' if report else '--jobs'} needs --requirements")
    cases = options.chosen_cases(suites, only, "1/1", modes, operators)
    if requirements:
        _check_requirements(cases, options.chosen_executor(context, jobs, None), report)
    else:
        _count_kernels(cases)


def _check_requirements(cases: "SelectedCases", executor: "Executor", report: Path | None) -> None:
    from opgrid.cli.ledger_summary import print_ledger
    from opgrid.generators.editions.frozen import read_edition
    from opgrid.report.pages import INDEX, prepare_report, write_report
    from opgrid.search.requirements.coverage import ledger_of, within

    if report:
        prepare_report(report)
    ledger = ledger_of(cases, executor, cases.filter.operators)
    if cases.edition:
        ledger = within(read_edition(cases.edition), ledger)
    if not ledger:
        print("FAILED: no kernel can be judged. That takes a case with intervals and finite values")
        raise typer.Exit(1)
    print_ledger(ledger, cases.filter.operators)
    if report:
        write_report(cases.sources, (), report, ledger=ledger)
        print(f"Report: {report / INDEX}")
    if any(line.is_hole for line in ledger):
        print("FAILED: where there is a hole, a wrong kernel would pass this suite")
        raise typer.Exit(1)


def _count_kernels(cases: "SelectedCases") -> None:
    from opgrid.runners.backends.litert_kernels import registered_versions
    from opgrid.suite.coverage import coverage_of

    counts, tested = coverage_of(cases)
    held: dict[str, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
    for kernel, count in sorted(counts.items()):
        held[kernel.name][kernel.version].append(f"{kernel.dtype or 'none'} ({count:,})")
    width = max(map(len, held), default=0)
    print(f"{'builtin':<{width}}  version  type of its data (cases)")
    for name, versions in held.items():
        for version, dtypes in versions.items():
            remark = "" if (name, version) in tested else "; not counted"
            print(f"{name:<{width}}  {version:>7}  {', '.join(dtypes)}{remark}")

    registered = registered_versions()
    print("\nA version counts if the reference kernels ran a case that uses what it added.")
    print("The installed LiteRT has kernels for these, and no case counts for them:")
    print(f"  builtins: {', '.join(sorted(registered.keys() - held.keys())) or 'none'}")
    gaps = {n: [v for v in registered.get(n, ()) if (n, v) not in tested] for n in held}
    listed = (f"{name} {'/'.join(map(str, gap))}" for name, gap in gaps.items() if gap)
    print(f"  versions: {', '.join(listed) or 'none'}")
    print(
        f"\n{len(held)} builtins ({len(registered)} have a kernel), "
        f"{len(tested)} builtin-versions "
        f"({sum(map(len, registered.values()))} have a kernel), "
        f"{len({(kernel.name, kernel.dtype) for kernel in counts})} builtin-types"
    )
