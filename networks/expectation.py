"""Hold a user's model against the outputs that its framework gave, whoever converted it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from opgrid.base.errors import InputError
from opgrid.flatmodel.arrays import Array, Feed, Shape, is_inexact, widen
from opgrid.flatmodel.model import Model, read_model
from opgrid.semantics.arithmetic.interval import Interval, NoMeaning
from opgrid.semantics.comparison.accepted import Accepted, checked
from opgrid.semantics.evaluation.against_graph import GraphEvaluator, GraphFacts
from opgrid.semantics.evaluation.legality import why_meaningless
from .data import Dataset, read_arrays

# As shares of the largest value. A framework computes in float32 by methods of its own.
_ROUNDING = 1e-5
# Where intervals are too wide to tell, the model's ideal values must come this close.
_CLOSE_IN_FLOAT, _CLOSE_IF_QUANTIZED = 1e-3, 0.1


@dataclass(frozen=True)
class Finding:
    """What came of one output."""

    output: str
    agrees: bool
    text: str


def against_framework(flatbuffer: bytes, data: Dataset, file: Path, count: int) -> list[Finding]:
    """Judge the first `count` batches of the data. `file` has the outputs for all of it."""
    model = read_model(flatbuffer)
    wanted = _by_output(read_arrays(file), model, file)
    if violations := why_meaningless(model):
        raise InputError(f"the model is illegal, so it has no meaning: {violations[0]}")
    evaluator = GraphEvaluator(model, graph=GraphFacts(unsnapped=True))
    try:
        meant = evaluator.real_outputs(list(islice(data.feeds(), count)))
    except NoMeaning as error:
        raise InputError(f"the model has no known meaning: {error}") from error
    close = _CLOSE_IF_QUANTIZED if model.is_quantized else _CLOSE_IN_FLOAT
    return [
        _finding(name, [each[name] for each in meant], wanted[name], data, close)
        for name in model.outputs
    ]


def _by_output(arrays: Feed, model: Model, file: Path) -> Feed:
    if len(arrays) == len(model.outputs) == 1:
        arrays = dict(zip(model.outputs, arrays.values(), strict=True))
    found = {name: arrays.get(name, arrays.get(t.name)) for name, t in model.outputs.items()}
    for name, values in found.items():
        if values is None:
            raise InputError(f"{file} has no array {name!r}; it has {', '.join(arrays) or 'none'}")
        if values.dtype.kind not in "biuf" or model.outputs[name].dtype.startswith(("str", "comp")):
            raise InputError(f"{file}: only real numbers can be compared, and {name} holds none")
    return {name: values for name, values in found.items() if values is not None}


def _finding(
    name: str, meant: Sequence[Interval], wanted: Array, data: Dataset, close: float
) -> Finding:
    shape = meant[0].shape
    if not _fits(wanted.shape, shape, data):
        text = (
            f"the model gives {list(shape)} for each batch, and the file has {list(wanted.shape)}"
        )
        return Finding(name, False, f"differs: {text}")
    # The last batch was filled up from the first samples.
    count = min(len(meant) * math.prod(shape), wanted.size)
    want = widen(wanted).astype(float).ravel()[:count]
    ideal, low, high = (
        np.concatenate([getattr(x, end).astype(float).ravel() for x in meant])[:count]
        for end in ("ideal", "low", "high")
    )
    largest = np.abs(want[np.isfinite(want)]).max(initial=0)
    room = _ROUNDING * largest * is_inexact(wanted.dtype.name)
    with np.errstate(invalid="ignore"):
        same = (ideal == want) | (np.isnan(ideal) & np.isnan(want))
        error = np.where(same, 0, np.nan_to_num(np.abs(ideal - want), nan=np.inf))
        wrong = ~(same | ((low - room <= want) & (want <= high + room)))
    if wrong.any():
        worst = int(np.where(wrong, error, -1).argmax())
        place = [int(each) for each in np.unravel_index(worst, wanted.shape)]
        values = f"the model means {ideal[worst]:.7g}, and the framework gave {want[worst]:.7g}"
        return Finding(name, False, f"differs in {wrong.sum():,} of {count:,}; at {place} {values}")
    share = error.max(initial=0) / (largest or 1)
    off = f"it is off by at most {share:.2g} of the largest value"
    if share <= close or checked(Accepted(ideal, low, high)).all():
        return Finding(name, True, f"agrees; {off}")
    return Finding(name, False, f"is in doubt: {off}, and its intervals are too wide to tell why")


def _fits(stored: Shape, given: Shape, data: Dataset) -> bool:
    """The file has a row for each sample. Axes of size 1 make no difference."""
    row = given[1:] if given[:1] == (data.batch,) else given
    return [size for size in stored if size != 1] == [n for n in (len(data), *row) if n != 1]
