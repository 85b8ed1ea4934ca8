"""Quantize and run models in a worker, where the quantizer or a kernel may crash."""

import functools
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from opgrid.base.errors import InputError
from opgrid.base.files import scratch_folder
from opgrid.base.logs import first_line, scrub
from opgrid.base.workers import in_worker
from opgrid.base.workers.executor import Job, Local
from opgrid.base.workers.isolated import PATIENCE
from opgrid.base.workers.pool import Death
from opgrid.flatmodel.arrays import Feed, Shape
from opgrid.flatmodel.model import Model, as_tensor_holds, read_model
from opgrid.networks.data import Dataset
from opgrid.runners.backends.interface import BackendSpec
from opgrid.runners.backends.sessions import checked_outputs
from opgrid.runners.worker import open_backend
from .held import held_levels
from .recipe import FLOAT, Recipe


@dataclass(frozen=True, eq=False)
class Evaluated:
    model: bytes = b""
    outputs: Feed = field(default_factory=dict)  # for every sample
    seconds: float = 0  # the median of one invocation
    failure: str = ""
    levels: dict[str, str] = field(default_factory=dict)  # as the model holds them


Evaluator = Callable[[Recipe | None], Evaluated]  # of the float model, without a recipe


@contextmanager
def open_evaluator(flatbuffer: bytes, data: Dataset, spec: BackendSpec) -> Iterator[Evaluator]:
    with TemporaryDirectory(dir=scratch_folder()) as name:
        folder = Path(name)  # so that the model and the data travel once
        (folder / "model").write_bytes(flatbuffer)
        for number, each in enumerate(data.samples.values()):
            np.save(folder / f"{number}.npy", each.astype("S") if each.dtype == object else each)
        work = partial(_evaluate_each, folder, tuple(data.shapes.items()), spec)
        with Local().start(Job(work, _died, PATIENCE)) as workers:
            yield lambda recipe: next(workers.map([[recipe]]))


@functools.cache
def _loaded(
    folder: Path, shapes: tuple[tuple[str, Shape], ...]
) -> tuple[bytes, Dataset, list[Feed]]:
    samples = {name: np.load(folder / f"{i}.npy") for i, (name, _) in enumerate(shapes)}
    data = Dataset(samples, dict(shapes))
    return (folder / "model").read_bytes(), data, list(data.feeds())


def _evaluate_each(
    folder: Path,
    shapes: tuple[tuple[str, Shape], ...],
    spec: BackendSpec,
    recipes: Sequence[Recipe | None],
) -> list[Evaluated]:
    from .quantizing import quantize

    (recipe,), (flatbuffer, data, feeds) = recipes, _loaded(folder, shapes)
    in_worker.begin(0)
    try:
        in_worker.announce("quantizer")
        flatbuffer = quantize(flatbuffer, recipe) if recipe else flatbuffer
        model, levels = read_model(flatbuffer), held_levels(flatbuffer)
        if recipe and (failure := _not_as_asked(recipe, levels)):
            return [Evaluated(failure=failure)]
        in_worker.announce("back end")
        session, results, times = open_backend(spec).load(flatbuffer), [], []
        for feed in feeds:
            held = {name: as_tensor_holds(feed[name], x) for name, x in model.inputs.items()}
            started = time.perf_counter()
            outputs = session.invoke(held if recipe and recipe.integer else feed)
            times.append(time.perf_counter() - started)
            results.append(_in_real_values(checked_outputs(outputs), model))
        names = sorted(model.outputs)
        joined = {name: _by_sample([each[name] for each in results], data) for name in names}
    except InputError:
        raise
    except Exception as error:
        return [Evaluated(failure=first_line(scrub(str(error))) or repr(error))]
    return [Evaluated(flatbuffer, joined, statistics.median(times), levels=levels)]


def _not_as_asked(recipe: Recipe, levels: dict[str, str]) -> str:
    in_float = [name for name, level in levels.items() if level == FLOAT]
    if len(in_float) == len(levels) and set(recipe.layers.values()) != {FLOAT}:
        return "the quantizer left every layer in float"
    return f"the quantizer left {in_float[0]} in float" if in_float and recipe.integer else ""


def _in_real_values(outputs: Feed, model: Model) -> Feed:
    lattices = {name: tensor.lattice for name, tensor in model.outputs.items()}
    return {n: q.real(y) if (q := lattices.get(n)) else y.copy() for n, y in outputs.items()}


def _by_sample(batches: Sequence[np.ndarray], data: Dataset) -> np.ndarray:
    if batches[0].shape[:1] == (data.batch,):
        return np.concatenate(batches)[: len(data)]
    if data.batch > 1:
        raise InputError("an output has no batch axis, so tune needs a batch of 1")
    return np.stack(batches)


def _died(_: Recipe | None, death: Death) -> Evaluated:
    return Evaluated(failure=f"the {death.stage or 'worker'}: {death.message}")
