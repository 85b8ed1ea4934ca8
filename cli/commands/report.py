"""`opgrid report`"""

from pathlib import Path
from typing import Annotated

import typer

from opgrid.base.errors import InputError
from opgrid.cli import options


def command(
    suite: Annotated[
        Path, typer.Argument(metavar="ZIP_OR_DIR", help="A zip, a tar file or a folder.")
    ],
    results: Annotated[
        list[Path] | None,
        typer.Argument(metavar="RESULTS", help="Files of `opgrid run --results`."),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the pages go.")] = Path("report"),
    known_bugs: options.KnownBugs = None,
) -> None:
    """Explain a suite and its results in HTML pages."""
    from opgrid.diagnosis.columns import read_columns, read_sets, with_new_rules
    from opgrid.report.pages import INDEX, write_report
    from opgrid.suite.known_bugs import load_rules
    from opgrid.suite.zips.locations import find_suites

    if suite.suffix == ".jsonl" or any(path.suffix == ".zip" for path in results or ()):
        raise InputError("give one suite first, which may be a folder of zips, and then results")
    rules, sources = load_rules(known_bugs or ()), find_suites([suite])
    columns = read_columns(results or ())
    if known_bugs and columns:
        sets = list(read_sets(sources))
        columns = [with_new_rules(column, sets, rules) for column in columns]
    write_report(sources, columns, out, rules.bugs)
    print(f"Report: {out / INDEX}")
