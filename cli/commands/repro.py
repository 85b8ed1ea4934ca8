"""`opgrid repro`"""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from opgrid.base.errors import InputError
from opgrid.cli import options
from opgrid.cli.searching import chosen_backend, does_not_fail, failing_case

if TYPE_CHECKING:
    from opgrid.search.repro.runtime import Files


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
        Path | None, typer.Option(metavar="ZIP_OR_DIR", help="Take the case from here.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")] = Path("repro"),
    seed: options.Seed = 0,
    profile: options.Profile = options.STRICT,
    accuracy: options.Accuracy = None,
    ops: options.Ops = None,
    source: options.Source = None,
    known_bugs: options.KnownBugs = None,
    timeout: options.Timeout = 60,
) -> None:
    """Write a folder for a bug report. Without a back end, it shows a bug of the converter."""
    from opgrid.base.ownership import FileList

    files = (
        _from_suite(context, case_id, suite) if suite else _generated(context, case_id, ops, out)
    )
    own = FileList(out, "repro")
    own.claim()
    own.write(files)
    own.keep_only(files)
    print("Run it with:", shlex.join(["python", str(out / "repro.py")]))
    if "issue.md" in files:
        print(f"To file it, paste {out / 'issue.md'} and attach the folder.")


def _from_suite(context: typer.Context, case_id: str, suite: Path) -> "Files":
    from opgrid.base.workers.executor import Local
    from opgrid.search.repro.runtime import runtime_repro

    target, entries = chosen_backend(context), options.chosen_cases([suite], [case_id])
    if target is None:
        raise InputError("a suite holds no graph to convert, so --suite needs a back end")
    raw = next(entry.suite.fetch(entry.info) for entry in entries)
    with Local().start(target.job()) as workers:
        (result,) = workers.map([[raw]])
    if not result.outcome.failed:
        raise InputError(does_not_fail(case_id, result.outcome, target))
    return runtime_repro(raw.parse(), target.judge.spec, target.judge.terms, result)


def _generated(context: typer.Context, case_id: str, ops: list[Path] | None, out: Path) -> "Files":
    tester, op_set, tested = failing_case(context, case_id, ops, out)

    from opgrid.search.repro.choose import repro_files

    return repro_files(tester, op_set, tested)
