"""Options that several commands share, so that they are spelled and explained once."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from opgrid.base.errors import InputError
from opgrid.semantics.comparison import profiles
from opgrid.suite.modes import MODE_NAMES

if TYPE_CHECKING:
    from opgrid.base.workers.executor import Executor
    from opgrid.generators.declare.expand import GridFilter
    from opgrid.generators.driver.loading import SetLoader
    from opgrid.generators.settings import Flags
    from opgrid.suite.selection import SelectedCases

SetNames = Annotated[
    list[str] | None,
    typer.Argument(metavar="SET", help="Default: every set.", show_default=False),
]
Only = Annotated[
    list[str] | None,
    typer.Option(metavar="PATTERN", help="Keep cases whose id matches; only * is special."),
]
Modes = Annotated[
    list[str] | None,
    typer.Option("--mode", metavar="MODE", help=f"Keep these modes: {', '.join(MODE_NAMES)}."),
]
Operators = Annotated[
    list[str] | None,
    typer.Option("--operator", metavar="NAME", help="Keep cases with this operator, as CONV_2D."),
]
Ops = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE_OR_DIR", help="Load your own op sets, beside the built-in ones."),
]
Jobs = Annotated[
    int | None,
    typer.Option("--jobs", "-j", min=1, max=1024, metavar="N", help="Default: one for each core."),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Work on the Dask cluster at this address.")
]
Timeout = Annotated[
    float,
    typer.Option(min=0.1, max=86400, metavar="SECONDS", help="A case that takes longer has hung."),
]
KnownBugs = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", help="Known-bug rules of your own, beside the built-in ones."),
]
Accuracy = Annotated[
    Path | None,
    typer.Option(metavar="FILE.yaml", help="What the back end declares that it loses on purpose."),
]
BySet = Annotated[bool, typer.Option("--by-set", help="Print a table with a row for each set.")]
KnownBugsAreErrors = Annotated[
    bool, typer.Option("--known-bugs-are-errors", help="Fail on known bugs too.")
]
Suites = Annotated[
    list[Path],
    typer.Argument(metavar="ZIP_OR_DIR", help="Zips, tar files or folders.", show_default=False),
]
Shard = Annotated[str, typer.Option(metavar="I/N", help="Take the I-th of N parts.")]


Seed = Annotated[int, typer.Option(metavar="N", help="Changes every random value.")]
CaseId = Annotated[str, typer.Argument(metavar="CASE_ID", show_default=False)]
Source = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="Only the sets of direct, converter, torch or jax. By default, of the first two.",
    ),
]
Large = Annotated[bool, typer.Option("--large", help="Add the sets with layers of real size.")]
MustRefuse = Annotated[
    bool, typer.Option("--must-refuse", help="Take the models that a runtime must refuse instead.")
]
Profile = Annotated[profiles.Profile, typer.Option(help="How tight the bounds are.")]
STRICT = profiles.Profile.STRICT
Trials = Annotated[int | None, typer.Option("--trials", min=1, metavar="N", help="In all.")]
SearchFolder = Annotated[
    Path, typer.Option(metavar="DIR", help="For the results. An earlier search there is continued.")
]
Time = Annotated[
    str | None, typer.Option(metavar="DURATION", help="Stop after this: 90s, 10m or 2h.")
]
History = Annotated[
    list[Path] | None, typer.Option(metavar="FILE_OR_DIR", help="Learn from an earlier search.")
]
Callbacks = Annotated[
    list[str] | None, typer.Option(metavar="MODULE:FUNCTION", help="Call this with each trial.")
]


BACKEND_HELP = "A name, module:function or file.py:function."
Backend = Annotated[str | None, typer.Option(metavar="NAME", help=BACKEND_HELP)]
BackendOptions = Annotated[
    list[str] | None, typer.Option(metavar="KEY=VALUE", help="A setting of the back end.")
]
Delegate = Annotated[str | None, typer.Option(metavar="LIB.so", help="An external delegate.")]
DelegateOptions = Annotated[
    list[str] | None, typer.Option(metavar="KEY=VALUE", help="Passed to the delegate.")
]
Python = Annotated[
    str | None, typer.Option(metavar="PATH", help="Run the back end in this Python.")
]
Command = Annotated[
    str | None, typer.Option(metavar="CMD", help="A shell command that serves the protocol.")
]


def parse_time(text: str | None) -> float | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?(s|m|min|h|)", text.strip().lower())
    if not match or not float(match[1]):
        raise InputError(f"--time {text}: write a duration such as 90s, 10m or 2h")
    return float(match[1]) * {"m": 60, "min": 60, "h": 3600}.get(match[2], 1)


def chosen_cases(
    suites: Sequence[Path],
    only: Sequence[str] | None,
    shard: str = "1/1",
    modes: Sequence[str] | None = None,
    operators: Sequence[str] | None = None,
) -> "SelectedCases":
    from opgrid.suite.selection import (
        CaseFilter,
        SelectedCases,
        parse_modes,
        parse_operators,
        parse_shard,
    )
    from opgrid.suite.zips.locations import find_suites

    keep = CaseFilter(
        tuple(only or ()), parse_shard(shard), parse_modes(modes), parse_operators(operators)
    )
    cases = SelectedCases.of(find_suites(suites), keep)
    for pattern in cases.idle_patterns:
        print(f"opgrid: warning: --only {pattern} matches no shipped case", file=sys.stderr)
    return cases


def chosen_executor(
    context: typer.Context, jobs: int | None, scheduler: str | None, default: int | None = None
) -> "Executor":
    from opgrid.base.workers.cluster import connect
    from opgrid.base.workers.executor import Local
    from opgrid.base.workers.pool import default_jobs

    if scheduler and jobs:
        raise InputError("a cluster has its own number of workers, so --scheduler excludes --jobs")
    if scheduler:
        return context.with_resource(connect(scheduler))
    return Local(jobs or default or default_jobs())


def chosen_points(
    only: Sequence[str] | None, modes: Sequence[str] | None, operators: Sequence[str] | None
) -> "GridFilter":
    from opgrid.generators.declare.expand import GridFilter
    from opgrid.suite.selection import parse_modes, parse_operators

    return GridFilter(tuple(only or ()), parse_modes(modes), parse_operators(operators))


def start_generator(
    ops: Sequence[Path] | None, flags: "Flags | None" = None, source: str | None = None
) -> "SetLoader":
    """Import the sets here and in the workers' fork server at the same time."""
    from opgrid.base.workers.pool import start_fork_server
    from .environments import ready_origin

    start_fork_server(["opgrid.cli.app", ready_origin(source).preload, "opgrid.runners.worker"])
    return chosen_loader(ops, flags, source)


def chosen_loader(
    ops: Sequence[Path] | None, flags: "Flags | None", source: str | None
) -> "SetLoader":
    from .environments import ready_origin

    return ready_origin(source).load("loader")(ops or (), flags, source)


def source_of_sets(
    source: str | None,
    sets: Sequence[str] | None,
    ops: Sequence[Path] | None,
    must_refuse: bool = False,
) -> str | None:
    """The catalogue's sets of a source that is off by default say so in their names."""
    from opgrid.generators.declare.sources import DIRECT, SOURCES

    if must_refuse:
        return source or DIRECT

    def owns_all(prefix: str) -> bool:
        return bool(prefix and sets and not ops) and all(
            name.startswith(prefix) for name in sets or ()
        )

    return source or next((each.name for each in SOURCES.values() if owns_all(each.prefix)), None)
