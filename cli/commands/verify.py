"""`opgrid verify`"""

from pathlib import Path
from typing import Annotated

import typer

from opgrid.cli import options
from opgrid.cli.progress import counted

_SHOWN = 10


def command(
    context: typer.Context,
    statement: Annotated[Path, typer.Argument(metavar="STATEMENT", show_default=False)],
    jobs: options.Jobs = None,
) -> None:
    """Check a statement, by judging its stored outputs anew. Exit with 0 only if it conforms."""
    from opgrid.generators.editions.verifying import false_claims
    from opgrid.report.statement import read_statement

    file = read_statement(statement)
    stated = file.statement
    if false := false_claims(file, options.chosen_executor(context, jobs, None)):
        print(*false[:_SHOWN], *["..."] * (len(false) > _SHOWN), sep="\n")
        print(f"\nFAILED: the statement is false for {counted(len(false), 'case')}")
        raise typer.Exit(1)
    versions = ", ".join(f"{name} {version}" for name, version in stated.versions.items())
    print(f"Edition: {stated.edition}, checksum {stated.checksum}")
    print(f"Runtime: {stated.product or stated.backend} ({versions or 'it states no version'})")
    print("Each stated pass has outputs that pass here too. That does not prove which runtime gave")
    print("them, or that it left nothing to the CPU. Run the edition yourself to see that.")
    print(f"\n{'OK' if stated.conforms else 'FAILED'}: {stated.verdict}")
    if not stated.conforms:
        raise typer.Exit(1)
