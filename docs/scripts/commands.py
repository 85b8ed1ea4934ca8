"""Write docs/reference/commands.md from the command line's own help. `make docs` runs this."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

from opgrid.cli.app import app

PAGE = Path(__file__).parent.parent / "reference/commands.md"
INTRODUCTION = """\
# Commands

`make docs` writes this page from the help that `opgrid COMMAND --help` prints.
[The guides](../README.md#guides) show the commands at work.

| Exit status | Meaning |
| --- | --- |
| 0 | All went as expected. |
| 1 | Something failed unexpectedly. |
| 2 | The usage is wrong, or an input cannot be read. |
"""


def page() -> str:
    commands: Any = typer.main.get_command(app).commands  # type: ignore[attr-defined]
    lines = [INTRODUCTION, "| Command | Does |", "| --- | --- |"]
    for name, command in commands.items():
        lines.append(f"| [`{name}`](#opgrid-{name}) | {command.help.splitlines()[0]} |")
    for name, command in commands.items():
        lines += _section(name, command)
    return "\n".join([*lines, ""])


def _section(name: str, command: Any) -> Iterator[str]:
    context = typer.Context(command, info_name=name)
    usage = re.sub("[{}]", "", " ".join(command.collect_usage_pieces(context)))
    yield from ("", f"## `opgrid {name}`", "", inspect.cleandoc(command.help), "")
    yield from ("```", f"opgrid {name} {usage}", "```")
    records = [record for each in command.params if (record := each.get_help_record(context))]
    if records:
        yield from ("", "| Argument or option | Meaning |", "| --- | --- |")
    for spelling, text in records:
        spelling = re.sub(r" <(list\[\w+\]|path|str)>", "", spelling)
        cells = (each.replace("|", "\\|") for each in (f"`{spelling}`", " ".join(text.split())))
        yield f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    PAGE.write_text(page())
