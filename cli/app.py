"""The `opgrid` command. Each subcommand imports what it needs only when it runs."""

from typing import Annotated

import typer

from opgrid import __version__
from opgrid.cli.commands import (
    backends,
    coverage,
    diff,
    extract,
    generate,
    generate_examples,
    hunt,
    list_sets,
    report,
    repro,
    run,
    select,
    shrink,
    tune,
    unpack,
)

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command("generate")(generate.command)
app.command("list")(list_sets.command)
app.command("run", cls=run.RunCommand)(run.command)
app.command("report")(report.command)
app.command("diff")(diff.command)
app.command("hunt")(hunt.command)
app.command("shrink")(shrink.command)
app.command("repro")(repro.command)
app.command("select")(select.command)
app.command("extract")(extract.command)
app.command("tune")(tune.command)
app.command("coverage")(coverage.command)
app.command("backends")(backends.command)
app.command("unpack")(unpack.command)
app.command("generate-examples")(generate_examples.command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"opgrid {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Conformance suites for TensorFlow Lite (LiteRT) operators.

    Exit status 0: all as expected; 1: unexpected failures; 2: wrong usage or unreadable input.
    """
