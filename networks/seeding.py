"""Draw seeded inputs on which a model runs, for a user who has no data."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from opgrid.base.errors import InputError
from opgrid.base.workers.isolated import in_isolation
from opgrid.flatmodel.arrays import Array, Feed, Shape, dtype_name, is_inexact, numpy_dtype, widen
from opgrid.flatmodel.model import Model, Tensor, read_model
from opgrid.generators.declare.values import Domain, random_values, rng_for
from opgrid.generators.reference import ON_REFERENCE, run_reference_or_optimized
from .operands import POSITIVE, Demand, demand_on

_MAX_TRIED_ALONE = 4
_INDEX = Domain(typical=(0, 1))  # an integer input is often an index


@dataclass(frozen=True)
class _Guess:
    """The ranges of inputs on which no operator has a direct demand."""

    real: Domain | None  # None: -1 to 1, or all of a lattice
    integer: Domain = _INDEX
    larger: str = ""  # this input lies above the others


_GUESSES = [
    _Guess(None),
    _Guess(Domain(typical=(0.25, 1)), Domain(typical=(1, 1))),
    _Guess(Domain(typical=(0, 1 / 64)), Domain(typical=(0, 0))),
    _Guess(Domain(typical=(4, 8)), Domain(typical=(2, 2))),
    _Guess(Domain(typical=(-1, -0.25))),
]


def seeded(flatbuffer: bytes, shapes: Mapping[str, Shape], count: int, seed: int) -> Feed:
    """Return each input's values for `count` invocations, along a new first axis.

    An operator deep in the model may have a domain too, so ranges are tried until the reference
    kernels run and every tensor is finite. Failing that, the first on which they run is used.
    """
    model = read_model(flatbuffer)
    demands = {name: demand_on(tensor, model.main) for name, tensor in model.inputs.items()}
    usable, errors = [], []
    for guess in _guesses(model, demands):
        drawn = {
            name: _drawn(tensor, (count, *shapes[name]), demands[name], guess, seed, name)
            for name, tensor in model.inputs.items()
        }
        try:
            if in_isolation(partial(_stays_finite, flatbuffer, drawn, count), ON_REFERENCE):
                return drawn
            usable.append(drawn)
        except InputError as error:
            errors.append(error)
    if not usable:
        raise InputError(f"{errors[0]}\nIf the seeded inputs are at fault, give yours with --data.")
    return usable[0]


def _guesses(model: Model, demands: Mapping[str, Demand | None]) -> Iterator[_Guess]:
    yield from _GUESSES if None in demands.values() else _GUESSES[:1]
    free = [name for name in model.inputs if demands[name] is None]
    for name in free[:_MAX_TRIED_ALONE] if len(free) > 1 else ():
        yield _Guess(_GUESSES[1].real, larger=name)


def _drawn(
    tensor: Tensor, shape: Shape, demand: Demand | None, guess: _Guess, seed: int, name: str
) -> Array:
    rng, real = rng_for(seed, name), bool(tensor.lattice) or is_inexact(tensor.dtype)
    if demand is None:
        demand = guess.real if real else guess.integer
        demand = Domain(typical=(4, 8)) if name == guess.larger else demand
    if demand is None:
        typical = tensor.lattice.limits if tensor.lattice else (-1, 1)
        return random_values(rng, shape, tensor.dtype, Domain(typical=typical))
    if not isinstance(demand, Domain):
        one = np.resize(np.array(demand, int), shape[1:]).astype(numpy_dtype(tensor.dtype))
        return np.broadcast_to(one, shape).copy()
    if lattice := tensor.lattice:
        if demand is POSITIVE:  # whatever the scale, all the steps above zero
            low, high = int(lattice.zero_point.max()) + 1, lattice.limits[1]
            return random_values(rng, shape, tensor.dtype, Domain(typical=(min(low, high), high)))
        return lattice.nearest(random_values(rng, shape, "float64", demand))
    return random_values(rng, shape, tensor.dtype, demand)


def _stays_finite(flatbuffer: bytes, drawn: Feed, count: int) -> bool:
    feeds = [{name: each[i, ...] for name, each in drawn.items()} for i in range(count)]
    traces = run_reference_or_optimized(flatbuffer, read_model(flatbuffer), feeds).traces
    values = (value for trace in traces for value in trace.values())
    return all(np.isfinite(widen(v)).all() for v in values if is_inexact(dtype_name(v)))
