"""The `opgrid` command. Each subcommand imports what it needs only when it runs."""

from importlib import import_module
from typing import Annotated

import typer

from opgrid import __version__

# In the order of the help. Each is a module in `commands/`.
_COMMANDS = """
    generate list run verify report diff explain hunt shrink repro select extract tune coverage
    backends support unpack generate-examples
"""

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for _name in _COMMANDS.split():
    _module = import_module(f"opgrid.cli.commands.{_name.replace('-', '_')}")
    app.command(_name, cls=getattr(_module, "Parser", None))(_module.command)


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
