"""The samples that calibrate a case's model."""

import math
from collections.abc import Mapping

from opgrid.flatmodel.arrays import Feed
from .inputs import random_feed
from .sets import CaseSpec
from .tensors import InputSpec
from .values import rng_for

# Enough values for the smallest input to span its range, within these numbers of samples.
_CALIBRATION_VALUES, _FEWEST_SAMPLES, _MOST_SAMPLES = 256, 8, 32


def calibration_samples(inputs: Mapping[str, InputSpec], case: CaseSpec, seed: int) -> list[Feed]:
    sizes = [math.prod(s.largest_shape) for s in inputs.values() if s.dtype == "float32"]
    count = _CALIBRATION_VALUES // max(min(sizes, default=1), 1)
    rng = rng_for(seed, case.id.model_key, "calibration samples")
    return [
        random_feed(rng, inputs, None, case)
        for _ in range(min(max(count, _FEWEST_SAMPLES), _MOST_SAMPLES))
    ]
