"""Search for the smallest or fastest quantization that keeps a model accurate enough."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from opgrid.base.trials import Budget, Study, Trial
from opgrid.flatmodel.arrays import Array, Feed
from opgrid.networks.data import Dataset
from .evaluation import Evaluated, Evaluator
from .metrics import Criterion, doubt, loss, measure, noise
from .proposals import Proposer, key_of
from .recipe import OPTIONS, QUANTIZED, Point, Recipe

# A model that is less simple than the plain conversion must be at most this share of its cost.
_FOR_OPTIONS, _FOR_FLOAT_LAYERS = 0.95, 0.6


def split(count: int, holdout: float, seed: int) -> tuple[Array, Array]:
    """Return the rows to search on and those held out, each in the data's order."""
    shuffled = np.random.default_rng(abs(seed)).permutation(count)
    held = min(math.ceil(count * holdout), count - 1)
    return np.sort(shuffled[held:]), np.sort(shuffled[:held])


@dataclass(frozen=True, eq=False)
class Tuning:
    evaluate: Evaluator
    template: Recipe  # the statistics and shapes of every recipe
    data: Dataset
    searched: Array
    held_out: Array
    in_float: Evaluated
    metric: str
    criterion: Criterion
    objective: str  # "size" or "latency"

    @cached_property
    def baseline(self) -> float:
        return self.measured(self.in_float, self.searched)

    @cached_property
    def allowed(self) -> float:
        largest = max(float(np.abs(each).max(initial=0)) for each in self.in_float.outputs.values())
        return self.criterion.allowed(largest if self.metric == "error" else self.baseline)

    def measured(self, evaluated: Evaluated, rows: Array) -> float:
        labels = None if self.data.labels is None else self.data.labels[rows]
        return measure(self.metric, _at(evaluated, rows), _at(self.in_float, rows), labels)

    def recipe(self, point: Point) -> Recipe:
        return self.template.model_copy(update=point)

    def rank(self, trial: Trial) -> float:
        """Return a sort key: below 1 if the criterion is met, then by loss; 3 fails."""
        if trial.outcome != "ok" or trial.score is None:
            return 3
        details = trial.details
        excess, is_plain = details["loss"] - self.allowed, _is_plain(trial.point)
        if excess > 1e-12:
            return 1 + excess / (excess + abs(self.allowed) + 1e-9)
        # Among many trials some meet it by luck. So only the plain one, which is not chosen for
        # its figure, may do so narrowly; other such are a last resort, the least noisy first.
        if not is_plain and excess + details.get("doubt", 0) > 1e-12:
            return 0.9 + 0.09 * details["noise"] / (1 + details["noise"])
        is_integer = details.get("integer", set(trial.point["layers"].values()) == {QUANTIZED})
        gain_needed = 1 if is_plain else _FOR_OPTIONS if is_integer else _FOR_FLOAT_LAYERS
        cost = trial.score / gain_needed / self._cost(self.in_float)
        cost += 1e-9 * math.tanh(details["noise"])
        return 0.9 * cost / (1 + cost)

    def run(
        self,
        study: Study,
        proposer: Proposer,
        budget: Budget,
        keep: Callable[[Recipe, Evaluated], None],
    ) -> Trial | None:
        """Return the best trial, if any ran. `keep` gets each new best before it is stored."""
        best = min((t for t in study.trials if t.outcome == "ok"), key=self.rank, default=None)
        while (not study.trials or budget.room(len(study.trials))) and (
            point := proposer.next(study.trials)
        ):
            evaluated = self.evaluate(self.recipe(point))
            if evaluated.failure:
                study.add(key_of(point), point, "error", None, message=evaluated.failure)
                continue
            value = self.measured(evaluated, self.searched)
            got, wanted = (_at(each, self.searched) for each in (evaluated, self.in_float))
            labels = None if self.data.labels is None else self.data.labels[self.searched]
            details = {
                "size": len(evaluated.model),
                "latency": round(evaluated.seconds * 1e6, 1),
                "metric": value,
                "loss": loss(self.metric, value, self.baseline),
                "noise": noise(got, wanted),
                "doubt": doubt(self.metric, got, wanted, labels),
                "integer": set(evaluated.levels.values()) == {QUANTIZED},
            }
            trial = Trial(0, key_of(point), point, "ok", self._cost(evaluated), details)
            if is_best := best is None or self.rank(trial) < self.rank(best):
                keep(self.recipe(point), evaluated)
            trial = study.add(trial.key, point, "ok", trial.score, **details)
            best = trial if is_best else best
        return best

    def _cost(self, evaluated: Evaluated) -> float:
        """Return the size in bytes, or the latency in microseconds."""
        return (
            len(evaluated.model) if self.objective == "size" else round(evaluated.seconds * 1e6, 1)
        )


def _is_plain(point: Point) -> bool:
    has_no_option = all(point[name] == each[0] for name, each in OPTIONS.items())
    return has_no_option and set(point["layers"].values()) == {QUANTIZED}


def _at(evaluated: Evaluated, rows: Array) -> Feed:
    return {name: value[rows] for name, value in evaluated.outputs.items()}
