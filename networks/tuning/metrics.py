"""How good a model's outputs are, and how much worse than the float model's they may be."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from opgrid.base.errors import InputError, unknown
from opgrid.base.user_code import load_attribute
from opgrid.flatmodel.arrays import Array, Feed, widen
from opgrid.networks.data import LABELS

BUILT_IN = ("top1", "agreement", "cosine", "error")
_SHORTEST_EMBEDDING = 64


@dataclass(frozen=True)
class Criterion:
    amount: float
    kind: Literal["relative", "absolute", "at_least"]

    def allowed(self, reference: float) -> float:
        """Return the loss allowed. `reference` is the float model's metric or largest output."""
        if self.kind == "at_least":
            return reference - self.amount
        return self.amount * abs(reference) if self.kind == "relative" else self.amount


def choose_metric(name: str | None, outputs: Feed, labels: Array | None) -> str:
    name = name or _usual_metric(outputs, labels)
    if ":" not in name and name not in BUILT_IN:
        raise unknown("metric", name, BUILT_IN)
    if name == "top1" and labels is None:
        raise InputError(f"the metric top1 needs labels, as the array {LABELS!r} of the data")
    return name


def _usual_metric(outputs: Feed, labels: Array | None) -> str:
    first = next(iter(outputs.values()))
    if first.ndim < 2 or first.shape[-1] == 1:
        return "error"
    if labels is not None:
        return "top1"
    are_chances = (first >= 0).all() and np.allclose(widen(first).sum(-1), 1, atol=0.01)
    if first.shape[-1] >= _SHORTEST_EMBEDDING and not are_chances:
        return "cosine"
    return "agreement" if len(outputs) == 1 else "error"


def check_labels(accuracy: float, outputs: Feed) -> None:
    """Any model would be as good as one that only guesses."""
    if accuracy <= 1 / next(iter(outputs.values())).shape[-1]:
        raise InputError(
            f"the float model's top-1 accuracy is {accuracy:.3g}, which is no better than chance; "
            "check the labels, or use --metric agreement"
        )


def doubt(name: str, outputs: Feed, in_float: Feed, labels: Array | None) -> float:
    """Return two standard errors of the loss, where that is a mean over samples."""
    if name not in ("top1", "agreement", "cosine"):
        return 0
    before, after = (_by_sample(name, each, in_float, labels) for each in (in_float, outputs))
    return 2 * float(np.std(before - after)) / math.sqrt(after.size)


def _by_sample(name: str, outputs: Feed, in_float: Feed, labels: Array | None) -> Array:
    got, wanted = (next(iter(each.values())) for each in (outputs, in_float))
    if name == "cosine":
        a, b = (np.nan_to_num(widen(x)).reshape(len(x), -1) for x in (got, wanted))
        lengths = np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1)
        return np.divide((a * b).sum(1), lengths, out=1.0 * (a == b).all(1), where=lengths > 0)
    right = _classes(labels, got) if name == "top1" and labels is not None else wanted.argmax(-1)
    return 1.0 * (got.argmax(-1) == right)


def measure(name: str, outputs: Feed, in_float: Feed, labels: Array | None) -> float:
    """Compute a metric; higher is better, except `error`. Classes come from the first output."""
    if name == "error":
        gaps = (np.abs(widen(outputs[key]) - widen(value)) for key, value in in_float.items())
        return float(max(np.nan_to_num(gap, nan=1e30, posinf=1e30).max(initial=0) for gap in gaps))
    if name in BUILT_IN:
        return float(np.mean(_by_sample(name, outputs, in_float, labels)))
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
