"""`opgrid report`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from opgrid.base.errors import InputError
from opgrid.cli import options

if TYPE_CHECKING:
    from opgrid.diagnosis.columns import Column
    from opgrid.suite.zips.locations import SuiteLocation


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
    node_data: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Of an extracted model: files for Model Explorer."),
    ] = None,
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
    if node_data:
        _write_node_data(sources, columns, node_data)
    write_report(sources, columns, out, rules.bugs)
    print(f"Report: {out / INDEX}")


def _write_node_data(sources: list["SuiteLocation"], columns: list["Column"], out: Path) -> None:
    from opgrid.base.ownership import FileList
    from opgrid.diagnosis.columns import read_sets
    from opgrid.diagnosis.layers import layers_of
    from opgrid.report.node_data import node_data

    files = node_data(t for facts in read_sets(sources) for t in layers_of(facts.infos, columns))
    if not files:
        raise InputError("--node-data needs a model that this release extracted, and its results")
    FileList(out, "report").write(files)
    print(f"Node data: {', '.join(str(out / name) for name in files)}")
