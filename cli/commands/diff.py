"""`opgrid diff`"""

from pathlib import Path
from typing import Annotated, Literal

import typer


def command(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="A results file, or a suite.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="Another of the same kind.")],
    format: Annotated[
        Literal["text", "markdown", "html"], typer.Option(help="What to print.")
    ] = "text",
) -> None:
    """Compare two results files or two suites. A regression gives exit status 1."""
    from opgrid.diagnosis.diff import diff
    from opgrid.report.diff import as_html, as_markdown, as_text

    show = {"text": as_text, "markdown": as_markdown, "html": as_html}[format]
    found = diff(old, new)
    print(show(found), end="")
    if found.fails:
        raise typer.Exit(1)
