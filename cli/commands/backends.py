"""`opgrid backends`"""

from typing import Annotated

import typer

from opgrid.base.errors import InputError


def command(
    python: Annotated[
        str | None, typer.Option(metavar="PATH", help="Look in this Python's environment.")
    ] = None,
) -> None:
    """List the back ends. It says which are usable here, and how to get the rest."""
    from opgrid.runners.backends.interface import BackendSpec
    from opgrid.runners.backends.registry import BUILT_IN, plug_ins
    from opgrid.runners.worker import probe

    names = [*BUILT_IN, *sorted(plug_ins().keys() - BUILT_IN.keys())]
    for name in names:
        try:
            versions = probe(BackendSpec(name, python=python or "")).versions
            state = "usable   " + ", ".join(f"{tool} {v}" for tool, v in versions.items())
        except InputError as error:
            state = "missing  " + str(error).rpartition(" is not usable: ")[2]
        print(f"{name:<{max(map(len, names))}}  {state}".rstrip())
    print(
        "\nYour own: --backend file.py:function, --delegate LIB.so, --command CMD or --outputs DIR"
    )
