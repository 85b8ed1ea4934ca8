"""The samples that calibrate a case's model."""

import math

from opgrid.flatmodel.arrays import Feed
from opgrid.generators.declare.inputs import random_feed
from opgrid.generators.declare.sets import CaseSpec
from opgrid.generators.declare.values import rng_for
from .graph import BuiltGraph

# Enough values for the smallest input to span its range, within these numbers of samples.
_CALIBRATION_VALUES, _FEWEST_SAMPLES, _MOST_SAMPLES = 256, 8, 32


def calibration_samples(built: BuiltGraph, case: CaseSpec, seed: int) -> list[Feed]:
    if not case.id.mode.is_integer:
        return []
    sizes = [math.prod(s.largest_shape) for s in built.inputs.values() if s.dtype == "float32"]
    count = _CALIBRATION_VALUES // max(min(sizes, default=1), 1)
    rng = rng_for(seed, case.id.model_key, "calibration samples")
    return [
        random_feed(rng, built.inputs, None, case)
        for _ in range(min(max(count, _FEWEST_SAMPLES), _MOST_SAMPLES))
    ]
