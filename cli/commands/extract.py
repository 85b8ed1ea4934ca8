"""`opgrid extract`"""

import math
import shlex
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from opgrid.base.errors import InputError
from opgrid.cli import model_options, options
from opgrid.cli.progress import counted
from opgrid.flatmodel.signature import SIGNATURE

if TYPE_CHECKING:
    from opgrid.suite.cases import CaseInfo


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
        int | None,
        typer.Option(
            min=1, max=10_000, metavar="N", help="Batches of data. Default: 8, or fewer if large."
        ),
    ] = None,
    tolerance: Annotated[
        float | None,
        typer.Option(
            min=0, metavar="ERROR", help="The whole model fails past this, in real units."
        ),
    ] = None,
    seed: options.Seed = 0,
) -> None:
    """Cut your model into a suite. Each layer is a case, and the whole is two."""
    from opgrid.base.ownership import FileList
    from opgrid.networks.data import Sizes, load_data
    from opgrid.networks.extract import MOST_INVOCATIONS, Extraction, extract
    from opgrid.networks.loading import load_network, signatures_in
    from opgrid.networks.model_file import ModelFile, plain_name
    from opgrid.report.pages import INDEX, write_index

    if tolerance is not None and not math.isfinite(tolerance):
        raise InputError("--tolerance must be a finite number")
    file = ModelFile(model, signature, inputs or (), outputs or ())
    sizes, count = Sizes.parse(batch_size, shapes), invocations or MOST_INVOCATIONS
    flatbuffer, keys = load_network(file), signatures_in(file)

    def extracted(flatbuffer: bytes, name: str, key: str, data: Path | None, sizes: Sizes) -> None:
        data = data / key if data and key and (data / key).is_dir() else data
        samples = load_data(data, flatbuffer, sizes, count, seed)
        FileList(out, "extract").claim()
        how = Extraction(name, invocations, tolerance, seed)
        infos = extract(flatbuffer, samples, how, out / f"{name}.zip")
        _print_cases(infos, f"{key}: " * bool(key), "your data" if data else "seeded values")

    first, *others = sorted(keys, key=lambda key: key != SIGNATURE) or [""]
    extracted(flatbuffer, file.name, first, data, sizes)
    for key in others:  # the data and the shapes may be only the first one's
        own = partial(extracted, load_network(replace(file, signature=key)))
        for given in ((data, sizes), (None, Sizes(batch_size, {}))):
            try:
                own(f"{file.name}_{plain_name(key)}", key, *given)
                break
            except InputError as error:
                print(f"{key}: {'the data does not fit' if given[0] else 'no cases'}: {error}")
    write_index(out)
    print(f"Report: {out / INDEX}")
    print("Next:", shlex.join(["opgrid", "run", str(out), "--backend", "litert-xnnpack"]))


def _print_cases(infos: Sequence["CaseInfo"], label: str, source: str) -> None:
    from opgrid.suite.cases import LAYER, WHOLE

    layers = [info for info in infos if info.layer is not None]
    wholes = [info for info in infos if info.layer is None]
    made = counted(sum(info.shipped for info in layers), "layer")
    print(f"{label}{made}{' and the whole model' * wholes[0].shipped}, fed {source}")
    for info in (info for info in wholes if not info.shipped):
        kind = "whole" if info.params[LAYER] == WHOLE else "unchanged"
        print(f"  the {kind} model has no case: {info.message}")
    for info in (info for info in layers if not info.shipped):
        print(f"  layer {info.layer} ({info.params['op']}) has no case: {info.message}")
    for info in (info for info in infos if info.shipped and info.message):
        like = f"; it looks like the known bug {info.resembles}" * bool(info.resembles)
        known = f"; that is the known bug {info.known_bug}" * bool(info.known_bug)
        print(f"  layer {info.params[LAYER]}: {info.message}{like}{known}")
