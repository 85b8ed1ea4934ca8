"""`opgrid extract`"""

import math
import shlex
from pathlib import Path
from typing import Annotated

import typer

from opgrid.base.errors import InputError
from opgrid.cli import model_options, options
from opgrid.cli.progress import counted


def command(
    model: model_options.Model,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the suite goes.")],
    data: model_options.Data = None,
    signature: model_options.Signature = None,
    inputs: model_options.Inputs = None,
    outputs: model_options.Outputs = None,
    batch_size: model_options.BatchSize = None,
    shapes: model_options.Shapes = None,
    invocations: Annotated[
        int, typer.Option(min=1, max=10_000, metavar="N", help="Batches of data for each case.")
    ] = 8,
    tolerance: Annotated[
        float | None,
        typer.Option(
            min=0, metavar="ERROR", help="The whole model fails past this, in real units."
        ),
    ] = None,
    seed: options.Seed = 0,
) -> None:
    """Cut your model into a suite. Each layer is a case, and so is the whole."""
    from opgrid.base.ownership import FileList
    from opgrid.networks.data import Sizes, load_data
    from opgrid.networks.extract import Extraction, extract
    from opgrid.networks.loading import load_network
    from opgrid.networks.model_file import ModelFile
    from opgrid.report.pages import INDEX, write_index
    from opgrid.suite.cases import LAYER

    if tolerance is not None and not math.isfinite(tolerance):
        raise InputError("--tolerance must be a finite number")
    file = ModelFile(model, signature, inputs or (), outputs or ())
    sizes = Sizes.parse(batch_size, shapes)
    flatbuffer = load_network(file)
    samples = load_data(data, flatbuffer, sizes, invocations, seed)
    FileList(out, "extract").claim()
    how = Extraction(file.name, invocations, tolerance, seed)
    infos = extract(flatbuffer, samples, how, out / f"{file.name}.zip")
    write_index(out)

    layers = [info for info in infos if info.layer is not None]
    source = "your data" if data else "seeded values"
    whole = next(info for info in infos if info.layer is None)
    made = counted(sum(info.shipped for info in layers), "layer")
    print(f"{made}{' and the whole model' * whole.shipped}, fed {source}")
    if not whole.shipped:
        print(f"  the whole model has no case: {whole.message}")
    for info in (info for info in layers if not info.shipped):
        print(f"  layer {info.layer} ({info.params['op']}) has no case: {info.message}")
    for info in (info for info in infos if info.shipped and info.message):
        like = f"; it looks like the known bug {info.resembles}" if info.resembles else ""
        print(f"  layer {info.params[LAYER]}: {info.message}{like}")
    print(f"Report: {out / INDEX}")
    print(f"Next: opgrid run {shlex.quote(str(out))} --backend NAME --report DIR")
