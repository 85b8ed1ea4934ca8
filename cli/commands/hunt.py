"""`opgrid hunt`"""

from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

import typer

from opgrid.base.errors import InputError
from opgrid.cli import options
from opgrid.cli.progress import counted, search_bar
from opgrid.cli.searching import chosen_tester, print_case

_TRIALS = 1000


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
        Literal["guided", "random"], typer.Option(help="How points are chosen.")
    ] = "guided",
    history: options.History = None,
    callback: options.Callbacks = None,
    only: options.Only = None,
    modes: options.Modes = None,
    seed: options.Seed = 0,
    profile: options.Profile = options.STRICT,
    ops: options.Ops = None,
    known_bugs: options.KnownBugs = None,
    jobs: options.Jobs = None,
    timeout: options.Timeout = 60,
) -> None:
    """Search beyond the grids for failing cases. The findings are shrunk.

    Without --trials or --time it makes 1,000 trials.
    """
    from opgrid.base.files import claim_folder
    from opgrid.base.trials import Budget, open_study, read_history, user_callback

    if not (backend or delegate or command):
        raise InputError("name a back end with --backend; `opgrid backends` lists them")
    seconds = options.parse_time(time)
    earlier = [trial for path in history or () for trial in read_history(path, "hunt")]
    callbacks = [user_callback(name) for name in callback or ()]
    tester = chosen_tester(context, sets, ops, out)

    from opgrid.search.hunt.findings import SUITE, findings_of, write_findings
    from opgrid.search.hunt.guide import Guide, Sampler
    from opgrid.search.hunt.loop import Hunt, is_finding
    from opgrid.search.hunt.page import write_hunt_page
    from opgrid.search.hunt.spaces import spaces_of

    generation, target = tester.generation, tester.target
    spaces = [space for each in generation.sets for space in spaces_of(each, generation.selection)]
    if not (spaces and target):
        raise InputError("no point of these sets matches the selection")
    subject = target.judge.backend.for_study() | {"kind": "hunt", "seed": seed, "profile": profile}
    subject["search space"] = [sets, [str(space.size) for space in spaces]]
    claim_folder(out, "hunt")
    with open_study(out, subject, callbacks) as study:
        kind = {"guided": Guide, "random": Sampler}[strategy]
        sampler = kind(spaces, [abs(seed), len(study.trials)])
        hunt = Hunt(tester, study, sampler)
        budget = Budget(trials or (None if time else _TRIALS), seconds)
        with search_bar(budget.trials, len(study.trials), max) as show:
            study.callbacks.append(lambda t: show(None if "known_bug" in t.details else t.score))
            hunt.run(budget, earlier)
        findings = findings_of(hunt)
        write_findings(tester, [finding.smallest for finding in findings], out)
        write_hunt_page(hunt, findings, out)

    outcomes = Counter(trial.outcome for trial in study.trials).most_common()
    print(f"{counted(len(study.trials), 'trial')} on {target.name}: ", end="")
    print(", ".join(f"{count:,} {outcome}" for outcome, count in outcomes))
    if known := sum("known_bug" in trial.details for trial in study.trials):
        print(f"  {known:,} met a known bug")
    for number, finding in enumerate(findings, 1):
        cause = finding.cause
        lines = cause.smallest.symptom, cause.verdict, f"At fault: {cause.blame}"
        print(f"\nFinding {number}", *lines, sep="\n  ")
        print_case(finding.smallest)
        if not finding.recurs:
            print("    It passed when it was run again.")
    print(f"\nReport: {out / 'index.html'}")
    if any(map(is_finding, study.trials)):
        print(f"FAILED: {counted(len(findings), 'finding')}, in {out / SUITE}")
        raise typer.Exit(1)
    if all(trial.score is None for trial in study.trials):
        print(f"FAILED: nothing was judged on {target.name}")
        raise typer.Exit(1)
