"""`opgrid hunt`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from opgrid.base.errors import InputError
from opgrid.cli import options
from opgrid.cli.searching import chosen_tester

_TRIALS = 1000
_GRAPH_SETS = ("graphs", "graphs_direct")


def command(
    context: typer.Context,
    sets: Annotated[list[str], typer.Argument(metavar="SET", show_default=False)],
    backend: options.Backend = None,
    backend_option: options.BackendOptions = None,
    delegate: options.Delegate = None,
    delegate_option: options.DelegateOptions = None,
    python: options.Python = None,
    command: options.Command = None,
    out: options.SearchFolder = Path("hunt"),
    trials: options.Trials = None,
    time: options.Time = None,
    strategy: Annotated[
        Literal["guided", "random"], typer.Option(help="How the points of a set are chosen.")
    ] = "guided",
    history: options.History = None,
    callback: options.Callbacks = None,
    only: options.Only = None,
    modes: options.Modes = None,
    operators: options.Operators = None,
    seed: options.Seed = 0,
    profile: options.Profile = options.STRICT,
    accuracy: options.Accuracy = None,
    ops: options.Ops = None,
    source: options.Source = None,
    known_bugs: options.KnownBugs = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    timeout: options.Timeout = 60,
) -> None:
    """Search beyond the grids for failing cases. The findings are shrunk.

    `hunt graphs` tries random graphs of several operators, and needs no back end.
    Without --trials or --time it makes 1,000 trials.
    """
    from opgrid.base.trials import read_history, user_callback

    has_backend, in_graphs = bool(backend or delegate or command), set(sets) <= set(_GRAPH_SETS)
    if not (has_backend or in_graphs):
        raise InputError("name a back end with --backend; `opgrid backends` lists them")
    if set(sets) & set(_GRAPH_SETS) and not in_graphs:
        raise InputError("random graphs need a hunt of their own, with no other set")
    if in_graphs and operators:
        raise InputError("a graph's builtins are known only later; pick with --only '*conv*'")
    seconds = options.parse_time(time)
    callbacks = [user_callback(name) for name in callback or ()]
    tester = chosen_tester(
        context, _GRAPH_SETS if has_backend and "graphs" in sets else sets, ops, out
    )

    from opgrid.cli.hunting import HuntOptions, run_hunt
    from opgrid.search.hunt.trials import with_current_blame

    earlier = [
        trial for path in history or () for trial in read_history(path, "hunt", with_current_blame)
    ]
    subject = tester.target.backend.for_study() if tester.target else {"back end": None}
    subject |= {"kind": "hunt", "seed": seed, "profile": profile}
    if tester.target and (declared := tester.target.judge.terms.declared):
        subject["accuracy"] = declared.model_dump()
    given = HuntOptions(
        names=sets,
        in_graphs=in_graphs,
        guided=strategy == "guided",
        out=out,
        subject=subject,
        trials=trials or (None if time else _TRIALS),
        seconds=seconds,
        history=earlier,
        callbacks=callbacks,
    )
    if failure := run_hunt(tester, given):
        print(f"FAILED: {failure}")
        raise typer.Exit(1)
