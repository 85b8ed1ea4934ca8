"""`opgrid shrink`"""

from pathlib import Path
from typing import Annotated

import typer

from opgrid.cli import options
from opgrid.cli.searching import failing_case, print_case


def command(
    context: typer.Context,
    case_id: options.CaseId,
    backend: options.Backend = None,
    backend_option: options.BackendOptions = None,
    delegate: options.Delegate = None,
    delegate_option: options.DelegateOptions = None,
    python: options.Python = None,
    command: options.Command = None,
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

    tester, op_set, start = failing_case(context, case_id, ops, out)
    FileList(out, "shrink").claim()

    from opgrid.search.findings_zip import SUITE, write_suite
    from opgrid.search.shrinking.shrink import shrink

    smallest = shrink(tester, op_set, start)
    write_suite(tester, [smallest], out)
    print("No simpler case fails alike:" if smallest is start else "The smallest case is:")
    print_case(smallest)
    print(f"Suite: {out / SUITE}")
