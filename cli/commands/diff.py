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
    from opgrid.diagnosis import diff

    found = diff.diff(old, new)
    show = {"text": diff.as_text, "markdown": diff.as_markdown, "html": diff.as_html}[format]
    print(show(found), end="")
    if found.fails:
        raise typer.Exit(1)
