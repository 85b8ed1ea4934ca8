"""`opgrid diff`"""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

import typer


def command(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="A results file, or a suite.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="Another of the same kind.")],
    format: Annotated[
        Literal["text", "markdown", "html"], typer.Option(help="What to print.")
    ] = "text",
    suite: Annotated[
        list[Path] | None,
        typer.Option(metavar="ZIP_OR_DIR", help="The suite of NEW, if it has moved since the run."),
    ] = None,
    report: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="HTML pages, in which each change leads to its case."),
    ] = None,
) -> None:
    """Compare two results files or two suites. A regression gives exit status 1."""
    from opgrid.diagnosis.diff import Diff, diff
    from opgrid.report.diff import DIFF, as_html, as_markdown, as_text, write_diff_report

    found = diff(old, new, suite or ())
    if report:
        write_diff_report(found, report)
    shows: dict[str, Callable[[Diff], str]] = {"text": as_text, "markdown": as_markdown}
    print(shows.get(format, as_html)(found), end="")
    if report and format == "text":
        print(f"\nReport: {report / DIFF}")
    if found.fails:
        raise typer.Exit(1)
