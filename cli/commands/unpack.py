"""`opgrid unpack`"""

import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from opgrid.cli import options
from opgrid.cli.progress import counted


def command(
    suites: options.Suites,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write.")],
    format: Annotated[
        Literal["files", "c"],
        typer.Option(help="A folder for each case, or C arrays with a checker."),
    ] = "files",
    profile: options.Profile = options.STRICT,
    accuracy: options.Accuracy = None,
    only: options.Only = None,
    modes: options.Modes = None,
    operators: options.Operators = None,
    shard: options.Shard = "1/1",
) -> None:
    """Write models and inputs as plain files or C. A device can then compute outputs offline."""
    from opgrid.base.files import prepare_output_folder
    from opgrid.runners.remote.c_source import write_c_folder
    from opgrid.runners.remote.offline import write_case
    from opgrid.runners.support.accuracy import Accuracy, read_accuracy

    selection = options.chosen_cases(suites, only, shard, modes, operators)
    prepare_output_folder(out)
    cases = (e.suite.fetch(e.info).parse() for e in selection if not e.info.signatures)
    if left_out := sum(bool(entry.info.signatures) for entry in selection):
        print(f"Left out {counted(left_out, 'case')} with several signatures.")
    wrote = f"Wrote {counted(selection.count - left_out, 'case')}"
    if format == "c":
        declared = read_accuracy(accuracy) if accuracy else Accuracy()
        size = write_c_folder(cases, profile, declared, out)
        print(f"{wrote}, in {size:,} bytes of arrays. Save what the checker prints as a log,")
        print("then use run --outputs LOG")
        return
    for case in cases:
        write_case(case, out)
    print(f"{wrote}. Add the outputs, then use run --outputs {shlex.quote(str(out))}")
