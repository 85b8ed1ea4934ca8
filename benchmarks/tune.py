"""How near 100 trials of `opgrid tune` come to the best choice of layers, beside random search.

python benchmarks/tune.py MODEL DATA [--limits 0.15 0.05] [--seeds 3] [--smallest BYTES...]

Only the layers' levels vary. The metric is the largest output error over all samples. Without
`--smallest`, every choice is built and the smallest that meets each limit is found.
"""

import argparse
import functools
import itertools
import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from opgrid.base.trials import Budget, open_study
from opgrid.networks.data import Sizes, load_data
from opgrid.networks.loading import load_network
from opgrid.networks.model_file import ModelFile
from opgrid.networks.tuning.metrics import Criterion
from opgrid.networks.tuning.proposals import Guided, Random
from opgrid.networks.tuning.setup import Goal, open_tuning, prepared
from opgrid.runners.backends.interface import BackendSpec
from opgrid.runners.backends.registry import open_local

CHOICE = BackendSpec("litert-xnnpack")


def smallest_sizes(flatbuffer, tuning, limits) -> list[int]:
    from opgrid.networks.tuning.quantizing import quantize

    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    maker, backend = Random(list(tuning.template.layers), (), 0), open_local(CHOICE)
    choices = itertools.product([False, True], repeat=len(maker.layers))
    models = {quantize(flatbuffer, tuning.recipe(maker.point(each))) for each in choices}
    ((name, wanted),) = tuning.in_float.outputs.items()
    samples = list(zip(tuning.data.feeds(), wanted, strict=True))

    def meets(model, limit):
        session = backend.load(model)
        for position, (feed, want) in enumerate(samples):
            if np.abs(session.invoke(feed)[name] - want).max() > limit:
                samples.insert(0, samples.pop(position))  # it will likely fail the next one too
                return False
        return True

    in_order = sorted(models, key=len)
    return [len(next(model for model in in_order if meets(model, limit))) for limit in limits]


def searched(tuning, proposer) -> int | None:
    with tempfile.TemporaryDirectory() as folder, open_study(Path(folder), {}, ()) as study:
        best = tuning.run(study, proposer, Budget(100, None), lambda recipe, evaluated: None)
    return best.details["size"] if tuning.rank(best) < 1 else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--limits", type=float, nargs="+", default=[0.15, 0.05])
    parser.add_argument("--smallest", type=int, nargs="+", metavar="BYTES")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    flatbuffer = load_network(ModelFile(arguments.model))
    data = load_data(arguments.data, flatbuffer, Sizes(None, {}), 0, 0)
    flatbuffer, goal = (
        prepared(flatbuffer, data),
        Goal("error", Criterion(0, "absolute"), holdout=0),
    )
    with open_tuning(flatbuffer, data, CHOICE, goal) as plain:
        whole = plain.evaluate(plain.template)
        print(
            f"plain int8: {len(whole.model):,} bytes, {plain.measured(whole, plain.searched):.3f}"
        )
        best = arguments.smallest or smallest_sizes(flatbuffer, plain, arguments.limits)
        remembered = functools.cache(lambda text: plain.evaluate(recipes[text]))
        recipes, layers = {}, list(plain.template.layers)

        def evaluate(recipe):  # seeds and limits meet many of the same models
            recipes[str(recipe.layers)] = recipe
            return remembered(str(recipe.layers))

        for limit, smallest in zip(arguments.limits, best, strict=True):
            tuning = replace(plain, evaluate=evaluate, criterion=Criterion(limit, "absolute"))
            print(f"within {limit}: the smallest of all has {smallest:,} bytes")
            for seed in range(arguments.seeds):
                proposers = Guided(layers, (), seed, tuning.rank), Random(layers, (), seed)
                sizes = [searched(tuning, proposer) for proposer in proposers]
                found = [f"{s:,} (+{s / smallest - 1:.1%})" if s else "none" for s in sizes]
                print(f"  seed {seed}: tune {found[0]}, random {found[1]}")


if __name__ == "__main__":
    main()
