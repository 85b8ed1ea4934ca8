"""`opgrid shrink`"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from opgrid.base.errors import InputError
from opgrid.cli import options
from opgrid.cli.searching import chosen_backend, does_not_fail, failing_case, print_case


def command(
    context: typer.Context,
    case_id: options.CaseId,
    backend: options.Backend = None,
    backend_option: options.BackendOptions = None,
    delegate: options.Delegate = None,
    delegate_option: options.DelegateOptions = None,
    python: options.Python = None,
    command: options.Command = None,
    suite: Annotated[
        Path | None,
        typer.Option(metavar="ZIP_OR_DIR", help="An extracted model, to cut down to a few layers."),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where its zip goes.")] = Path("shrunk"),
    seed: options.Seed = 0,
    profile: options.Profile = options.STRICT,
    accuracy: options.Accuracy = None,
    ops: options.Ops = None,
    source: options.Source = None,
    known_bugs: options.KnownBugs = None,
    jobs: options.Jobs = None,
    timeout: options.Timeout = 60,
) -> None:
    """Find the smallest case that fails as this one does. Without a back end, in the generator."""
    from opgrid.base.ownership import FileList

    if suite:
        _shrink_model(context, case_id, suite, out)
        return
    tester, op_set, start = failing_case(context, case_id, ops, out)
    FileList(out, "shrink").claim()

    from opgrid.search.findings_zip import SUITE, write_suite
    from opgrid.search.shrinking.shrink import shrink

    smallest = shrink(tester, op_set, start)
    write_suite(tester, [smallest], out)
    print("No simpler case fails alike:" if smallest is start else "The smallest case is:")
    print_case(smallest)
    print(f"Suite: {out / SUITE}")


def _shrink_model(context: typer.Context, case_id: str, suite: Path, out: Path) -> None:
    from opgrid.base.ownership import FileList
    from opgrid.base.workers.executor import Local
    from opgrid.networks.extract import header_of
    from opgrid.networks.parts import name_of
    from opgrid.networks.shrinking import shrink_model
    from opgrid.report.pages import ZipReport
    from opgrid.search.findings_zip import SUITE
    from opgrid.search.repro.runtime import runtime_repro
    from opgrid.suite.zips.writer import write_zip

    target, entries = chosen_backend(context), options.chosen_cases([suite], [case_id])
    raw = next(entry.suite.fetch(entry.info) for entry in entries)
    if target is None or not raw.info.is_extracted:
        raise InputError("--suite needs a back end, and a case that `opgrid extract` made")
    (own := FileList(out, "shrink")).claim()
    with Local().start(target.job()) as judges:
        (failure,) = judges.map([[raw]])
        if not failure.outcome.failed:
            raise InputError(does_not_fail(case_id, failure.outcome, target))
        shrunk = shrink_model(raw.parse(), failure, judges)
    if not shrunk:
        print("No smaller part of the model fails alike.")
        return
    write_zip(out / SUITE, header_of(raw.info.case_id.set, 0), [shrunk.packed], ZipReport)
    listed = ", ".join(f"{number} {name_of(op)}" for number, op in shrunk.layers)
    print(f"These layers fail alike: {listed}", *shrunk.result.explanation(), sep="\n  ")
    print(f"Suite: {out / SUITE}")
    judge = target.judge
    if not judge.spec.command:  # no script can stand for that
        own.write(runtime_repro(shrunk.packed.unpacked(), judge.spec, judge.terms, shrunk.result))
        print("Run it with:", shlex.join(["python", str(out / "repro.py")]))
