"""How good a model's outputs are, and how much worse than the float model's they may be."""

import math
from dataclasses import dataclass

import numpy as np

from opgrid.base.errors import InputError, unknown
from opgrid.base.user_code import load_attribute
from opgrid.flatmodel.arrays import Array, Feed, widen
from opgrid.networks.data import LABELS

BUILT_IN = ("top1", "agreement", "error")


@dataclass(frozen=True)
class Criterion:
    amount: float
    relative: bool

    def allowed(self, reference: float) -> float:
        """Return the loss allowed. `reference` is the float model's metric or largest output."""
        return self.amount * abs(reference) if self.relative else self.amount


def choose_metric(name: str | None, outputs: Feed, labels: Array | None) -> str:
    first = next(iter(outputs.values()))
    has_classes = (
        first.ndim >= 2 and first.shape[-1] > 1 and (labels is not None or len(outputs) == 1)
    )
    name = name or ("error" if not has_classes else "agreement" if labels is None else "top1")
    if ":" not in name and name not in BUILT_IN:
        raise unknown("metric", name, BUILT_IN)
    if name == "top1" and labels is None:
        raise InputError(f"the metric top1 needs labels, as the array {LABELS!r} of the data")
    return name


def measure(name: str, outputs: Feed, in_float: Feed, labels: Array | None) -> float:
    """Compute a metric; higher is better, except `error`. Classes come from the first output."""
    got, wanted = (next(iter(each.values())) for each in (outputs, in_float))
    if name == "error":
        gaps = (np.abs(widen(outputs[key]) - widen(value)) for key, value in in_float.items())
        return float(max(np.nan_to_num(gap, nan=1e30, posinf=1e30).max(initial=0) for gap in gaps))
    if name == "agreement":
        return float(np.mean(got.argmax(-1) == wanted.argmax(-1)))
    if name == "top1":
        assert labels is not None
        return float(np.mean(got.argmax(-1) == _classes(labels, got)))
    function = load_attribute(name)
    try:
        value = float(function(outputs, labels))
    except Exception as error:
        raise InputError(f"the metric {name} raised {type(error).__name__}: {error}") from None
    if not math.isfinite(value):
        raise InputError(f"the metric {name} returned {value}")
    return value


def loss(name: str, value: float, in_float: float) -> float:
    return value if name == "error" else round(in_float - value, 12)


def noise(outputs: Feed, in_float: Feed) -> float:
    """Return the mean squared error, which unlike an accuracy can rank small changes."""
    squares = [
        np.mean(np.abs(widen(outputs[k]) - widen(v)) ** 2) for k, v in in_float.items() if v.size
    ]
    return float(np.nan_to_num(sum(squares), nan=1e30, posinf=1e30))


def _classes(labels: Array, scores: Array) -> Array:
    classes = labels.argmax(-1) if labels.shape == scores.shape else labels
    if classes.size != scores.size // scores.shape[-1] or classes.dtype.kind not in "iuf":
        raise InputError(
            f"labels of shape {labels.shape} do not fit outputs of shape {scores.shape}"
        )
    if classes.min() < 0 or classes.max() >= scores.shape[-1]:
        raise InputError(f"the labels must lie from 0 to {scores.shape[-1] - 1}, as the classes do")
    return classes.reshape(scores.shape[:-1])
