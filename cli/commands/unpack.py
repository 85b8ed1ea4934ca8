"""`opgrid unpack`"""

from pathlib import Path
from typing import Annotated

import typer

from opgrid.cli import options
from opgrid.cli.progress import counted


def command(
    suites: options.Suites,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets a folder for each case.")],
    only: options.Only = None,
    shard: options.Shard = "1/1",
) -> None:
    """Write models and inputs as plain files. A device can then compute outputs offline."""
    from opgrid.base.files import prepare_output_folder
    from opgrid.runners.remote.offline import write_case

    cases = options.chosen_cases(suites, only, shard)
    prepare_output_folder(out)
    for entry in cases:
        write_case(entry.suite.fetch(entry.record).parse(), out)
    print(f"Wrote {counted(cases.count, 'case')}. Add the outputs, then use run --outputs {out}")
