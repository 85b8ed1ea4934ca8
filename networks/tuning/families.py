"""Choose between quantizing whole layers and only their weights, and search the better kind."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import product

from opgrid.base.trials import Trial
from opgrid.flatmodel.model import read_model
from .calibration import layers_of
from .proposals import Guided, Proposer, key_of
from .recipe import DYNAMIC, FLOAT, INT4, OPTIONS, Point
from .tune import Tuning
from .weights import float_weights, takes_blocks

WEIGHTS_ALONE = "quantized_data"  # `--keep` takes this too


def proposer_for(
    flatbuffer: bytes, tuning: Tuning, kept: Collection[str], seed: int, earlier: Sequence[Point]
) -> Proposer:
    layers, options = list(layers_of(flatbuffer)), [name for name in OPTIONS if name not in kept]
    whole = Guided(layers, options, seed, tuning.rank, earlier)
    if tuning.template.integer:
        every = product(*(OPTIONS[name] for name in options))
        chosen = (dict(zip(options, each, strict=True)) for each in every)
        return _Listed([whole.point([True] * len(layers), **each) for each in chosen])
    operators = read_model(flatbuffer).main.operators if WEIGHTS_ALONE not in kept else ()
    weighted = [op.outputs[0].name for op in operators if float_weights(op)]
    in_blocks = [op.outputs[0].name for op in operators if takes_blocks(op)]
    in_float = dict.fromkeys(layers, FLOAT)
    in_8_bits = in_float | dict.fromkeys(weighted, DYNAMIC)
    others = [
        Guided(varied, (), seed, tuning.rank, levels=levels, around=around)
        for varied, levels, around in (
            (in_blocks, (DYNAMIC, INT4), in_8_bits),
            (weighted, (FLOAT, DYNAMIC), in_float),
        )
        if varied
    ]
    return _Families([whole, *others], tuning.rank)


@dataclass(frozen=True)
class _Listed:
    points: Sequence[Point]

    def next(self, trials: Sequence[Trial]) -> Point | None:
        tried = {trial.key for trial in trials}
        return next((point for point in self.points if key_of(point) not in tried), None)


@dataclass(frozen=True)
class _Families:
    families: Sequence[Guided]
    rank: Callable[[Trial], float]

    def next(self, trials: Sequence[Trial]) -> Point | None:
        if point := _Listed([p for each in self.families for p in each.opening()]).next(trials):
            return point
        # A model with int8 weights is of two families. If it is good enough, go on to fewer bits.
        best = min(trials, key=self.rank)
        order = self.families if self.rank(best) < 1 else self.families[::-1]
        first = sorted(order, key=lambda each: not each.owns(best.point))
        return next(filter(None, (each.next(trials) for each in first)), None)
