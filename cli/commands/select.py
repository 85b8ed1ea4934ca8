"""`opgrid select`"""

from pathlib import Path
from typing import Annotated

import typer

from opgrid.cli import options
from opgrid.cli.progress import counted

_NAMED, _SHOWN = ("builtins", "builtin-versions", "builtin-types", "sets"), 12


def command(
    context: typer.Context,
    suites: options.Suites,
    budget: Annotated[int, typer.Option(min=1, metavar="N", help="How many cases to keep.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the zips go.")],
    only: options.Only = None,
    modes: options.Modes = None,
    operators: options.Operators = None,
    jobs: options.Jobs = None,
) -> None:
    """Pick a small suite that covers the most. It says what is lost."""
    from opgrid.search.select import select

    cases = options.chosen_cases(suites, only, "1/1", modes, operators)
    selected = select(cases, budget, out, options.chosen_executor(context, jobs, None))
    print(f"{selected.count:,} of {counted(cases.count, 'case')} keep:")
    for kind, (kept, total) in selected.kept.items():
        lost = sorted(selected.lost[kind]) if kind in _NAMED else []
        listed = ", ".join(lost[:_SHOWN]) + (", ..." if len(lost) > _SHOWN else "")
        print(f"  {kept:>7,} of {total:>7,} {kind}" + (f"; lost: {listed}" if lost else ""))
    print(f"Report: {out / 'index.html'}")
