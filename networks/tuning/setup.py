"""Get a float model ready to be tuned, or to have a configuration applied."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice

from opgrid.base.errors import InputError
from opgrid.base.workers.isolated import in_isolation
from opgrid.networks.data import Dataset
from opgrid.networks.parts import traced
from opgrid.runners.backends.interface import BackendSpec
from .calibration import calibrate, layers_of, with_unique_names
from .evaluation import open_evaluator
from .metrics import Criterion, check_labels, choose_metric, measure
from .recipe import QUANTIZED, Recipe
from .tune import Tuning, split


@dataclass(frozen=True)
class Goal:
    metric: str | None
    criterion: Criterion
    objective: str = "size"
    holdout: float = 0.25
    calibration_samples: int = 100
    seed: int = 0
    integer: bool = False


def prepared(flatbuffer: bytes, data: Dataset) -> bytes:
    """Return the model with the data's shapes, and a unique name for each tensor."""
    first = list(islice(data.feeds(), 1))
    run = partial(traced, with_unique_names(flatbuffer), first)
    return in_isolation(run, "running the float model")[0]


@contextmanager
def open_tuning(
    flatbuffer: bytes, data: Dataset, spec: BackendSpec, goal: Goal
) -> Iterator[Tuning]:
    searched, held_out = split(len(data), goal.holdout, goal.seed)
    if not (layers := layers_of(flatbuffer)):
        raise InputError("the model has no float layer to quantize")
    feeds = list(data.take(searched[: goal.calibration_samples]).feeds())
    statistics = in_isolation(partial(calibrate, flatbuffer, feeds), "calibrating the model")
    template = Recipe(
        shapes=data.shapes,
        layers=dict.fromkeys(layers, QUANTIZED),
        statistics=statistics,
        integer=goal.integer,
    )
    with open_evaluator(flatbuffer, data, spec) as evaluate:
        in_float = evaluate(None)
        if in_float.failure:
            raise InputError(f"the back end cannot run the float model: {in_float.failure}")
        metric = choose_metric(goal.metric, in_float.outputs, data.labels)
        rows = searched, held_out
        if metric == "error" and goal.criterion.kind == "at_least":
            raise InputError("an error should be small, so give --absolute in place of --at-least")
        if metric == "top1":
            outputs = in_float.outputs
            check_labels(measure(metric, outputs, outputs, data.labels), outputs)
        yield Tuning(
            evaluate, template, data, *rows, in_float, metric, goal.criterion, goal.objective
        )
