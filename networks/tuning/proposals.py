"""Which configuration to try next: the plain one, each layer alone, then Optuna's TPE."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, combinations
from typing import Any, Protocol

import numpy as np

from opgrid.base.errors import needs_extra
from opgrid.base.trials import Trial
from opgrid.flatmodel.arrays import Array
from .recipe import FLOAT, OPTIONS, QUANTIZED, Point

_MOST_PROBES = 32  # a longer model's layers are probed in runs
_ATTEMPTS = 200


def key_of(point: Point) -> str:
    levels = "".join(level[0] for level in point["layers"].values())
    return f"{','.join(json.dumps(point[name]).strip(chr(34)) for name in OPTIONS)},{levels}"


class Proposer(Protocol):
    def next(self, trials: Sequence[Trial]) -> Point | None:
        """Return an untried point, or None if none is left."""


@dataclass
class Random:
    """Random search, the baseline. It also finds the last points of a nearly exhausted space."""

    layers: Sequence[str]
    options: Sequence[str]  # those that may vary
    seed: int
    levels: tuple[str, str] = field(default=(FLOAT, QUANTIZED), kw_only=True)  # off, and on
    # The levels of all the model's layers, if only some of them vary.
    around: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    _rng: np.random.Generator = field(init=False)

    def __post_init__(self) -> None:
        self._rng = np.random.default_rng(abs(self.seed))

    def point(self, quantized: Any, **options: Any) -> Point:
        own = {n: self.levels[bool(q)] for n, q in zip(self.layers, quantized, strict=True)}
        levels = {**self.around, **own}
        return {name: options.get(name, each[0]) for name, each in OPTIONS.items()} | {
            "layers": levels
        }

    def next(self, trials: Sequence[Trial]) -> Point | None:
        tried, own = {trial.key for trial in trials}, [t for t in trials if self.owns(t.point)]
        fresh = (p for p in self._candidates(own) if key_of(p) not in tried)
        return next((point for point in fresh if self._quantized(point).any()), None)

    def owns(self, point: Point) -> bool:
        return point["layers"] == self.point(self._quantized(point))["layers"]

    def _quantized(self, point: Point) -> Array:
        return np.array([point["layers"][name] == self.levels[1] for name in self.layers])

    def _candidates(self, trials: Sequence[Trial]) -> Iterator[Point]:
        yield self.point([True] * len(self.layers))
        for _ in range(_ATTEMPTS):
            options = {name: OPTIONS[name][self._rng.integers(2)] for name in self.options}
            yield self.point(self._rng.random(len(self.layers)) < 0.5, **options)


@dataclass
class Guided(Random):
    """After the first trials, TPE takes turns with a step from the best model so far."""

    rank: Callable[[Trial], float]  # lower is better, and below 1 the criterion is met
    earlier: Sequence[Point] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        with needs_extra("search", "opgrid tune"):
            import optuna
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        sampler = optuna.samplers.TPESampler(n_startup_trials=5, seed=self.seed % 2**32)
        self._study, self._told = optuna.create_study(sampler=sampler), 0
        choices = {name: OPTIONS[name] for name in self.options}
        choices |= {str(number): (False, True) for number in range(len(self.layers))}
        self._axes: Any = {
            k: optuna.distributions.CategoricalDistribution(v) for k, v in choices.items()
        }
        self._finished = optuna.trial.create_trial

    @property
    def probes(self) -> list[Array]:
        """Masks that each quantize one layer, or one run of adjacent layers."""
        runs = np.array_split(np.arange(len(self.layers)), min(len(self.layers), _MOST_PROBES))
        return [np.isin(np.arange(len(self.layers)), run) for run in runs]

    def opening(self) -> Iterator[Point]:
        everything = [True] * len(self.layers)
        yield self.point(everything)
        yield from self.earlier
        yield from (self.point(everything, **{name: OPTIONS[name][1]}) for name in self.options)

    def _candidates(self, trials: Sequence[Trial]) -> Iterator[Point]:
        yield from self.opening()
        yield from map(self.point, self.probes)
        turns = [self._local_steps(trials), self._sampled(trials)]
        yield from chain(*(turns if len(trials) % 4 else reversed(turns)))
        yield from super()._candidates(trials)

    def _sampled(self, trials: Sequence[Trial]) -> Iterator[Point]:
        for trial in trials[self._told :]:
            params = {name: trial.point[name] for name in self.options}
            params |= {str(i): bool(q) for i, q in enumerate(self._quantized(trial.point))}
            value = self.rank(trial)
            self._study.add_trial(
                self._finished(params=params, distributions=self._axes, value=value)
            )
        self._told = len(trials)
        for _ in range(5):
            params = self._study.ask(self._axes).params
            yield self.point([params.pop(str(i)) for i in range(len(self.layers))], **params)

    def _local_steps(self, trials: Sequence[Trial]) -> Iterator[Point]:
        """Yield neighbours of the best points, and points that quantize layers by sensitivity.

        Two linear fits rank them: sizes add up over layers, and so, roughly, do squared errors.
        """
        done = [trial for trial in trials if trial.outcome == "ok"]
        if len(done) < 3:
            return
        rows = np.array([self._row(trial.point) for trial in done])
        costs = np.array([trial.score for trial in done], float)
        strains = np.array([trial.details["noise"] for trial in done], float)
        passed = np.array([self.rank(trial) < 1 for trial in done])
        cost_of = _fit(rows, costs, np.ones(len(done)))
        noise_of = _fit(rows, strains, _fit_weights(strains, passed))
        best = sorted(done, key=self.rank)[:3]
        points = [point for trial in best for point in self._neighbours(trial.point)]
        count = len(self.layers)
        order = np.argsort(
            np.maximum(noise_of[:count], 0) / np.maximum(-cost_of[:count], 1e-9 * costs.max())
        )
        points += [
            self.point(np.isin(range(count), order[:n]), **best[0].point) for n in range(1, count)
        ]
        guesses = np.array([self._row(point) for point in points])
        limit = _threshold(strains, passed)
        excess = (np.maximum(guesses @ noise_of, limit / 100) / limit) ** 3
        gain = (costs[passed].min() if passed.any() else 2 * costs.max()) - guesses @ cost_of
        hope = np.sqrt(np.maximum(gain, 0)) / (1 + excess)
        yield from (points[i] for i in np.argsort(-hope, kind="stable")[:_ATTEMPTS] if hope[i] > 0)

    def _row(self, point: Point) -> Array:
        """Return features: layer levels, float/int borders, and options by quantized share."""
        quantized = self._quantized(point)
        borders = np.diff(np.concatenate([[False], quantized, [False]])).sum()
        options = [quantized.mean() * (point[name] == OPTIONS[name][1]) for name in self.options]
        return np.concatenate([quantized, [borders], options, [1]])

    def _neighbours(self, point: Point) -> Iterator[Point]:
        own, count = self._quantized(point), len(self.layers)
        yield from (point | {name: each} for name in self.options for each in OPTIONS[name])
        flips: list[Any] = [[i] for i in range(count)]
        if count <= 16:
            flips += [*combinations(range(count), 2), *combinations(range(count), 3)]
        else:
            flips += self._rng.integers(count, size=(400, 2)).tolist()
        for flipped in flips:
            changed = own.copy()
            changed[list(flipped)] ^= True
            yield self.point(changed, **point)


def _fit(rows: Array, values: Array, weights: Array) -> Array:
    return np.linalg.lstsq(rows * weights[:, None], values * weights, rcond=1e-6)[0]


def _threshold(noises: Array, passed: Array) -> float:
    """Return the noise below which trials mostly meet the criterion."""
    order = np.argsort(noises)
    if not passed.any():
        return max(float(noises.min()), 1e-30)
    return max(float(noises[order][np.argmax(np.cumsum(np.where(passed[order], 1, -0.5)))]), 1e-30)


def _fit_weights(noises: Array, passed: Array) -> Array:
    """Return weights that make a fit minimize relative error, most near the threshold."""
    return 1 / (noises + _threshold(noises, passed))
