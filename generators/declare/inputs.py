"""Draw the inputs of a case."""

import math
from collections.abc import Mapping

import numpy as np

from opgrid.flatmodel.arrays import FLOATS, INTEGERS, Array, Feed, Shape, widen
from opgrid.flatmodel.model import Lattice, Model, as_tensor_holds
from opgrid.semantics.comparison.requantization import telling_inputs
from .sets import CaseSpec
from .tensors import InputSpec
from .values import (
    Domain,
    Random,
    allowed,
    edge_values,
    limits,
    nonfinite_values,
    random_values,
    rng_for,
    spread_over,
)

_HUGE = 1 << 22  # elements; a second invocation would double a case that takes gigabytes


def case_inputs(
    inputs: Mapping[str, InputSpec],
    invocations: int,
    case: CaseSpec,
    seed: int,
    model: Model | None,
) -> list[Feed]:
    """Draw each invocation's real inputs. Those that the model quantizes are representable."""
    feeds = []
    for invocation, turn in enumerate(_turns(inputs, invocations, case)):
        rng = rng_for(seed, case.id.unshrunk, invocation)
        feed = random_feed(rng, inputs, turn, case)
        drawn = dict(feed)
        first = None
        for name, spec in inputs.items():
            shape = spec.shape_at(turn)
            lattice = _input_lattice(model, name) if model else None
            if spec.domain.turns:
                feed[name] = spec.domain.turns[invocation % len(spec.domain.turns)]
            elif lattice and spec.domain.off_lattice and model and not model.inputs[name].lattice:
                feed[name] = _off_lattice(rng, shape, spec.domain, lattice, case.id.values)
            elif lattice:
                feed[name] = _on_lattice(rng, feed[name], spec, lattice, case.id.values)
            elif case.id.values == "edges":
                feed[name] = edge_values(rng, shape, spec.dtype, spec.domain, first)
            elif case.id.values == "nonfinite":
                feed[name] = nonfinite_values(rng, shape, spec.dtype, spec.domain)
            first = feed[name] if first is None else first
        if model and any(spec.domain.telling for spec in inputs.values()):
            feed |= _telling(rng, feed, inputs, model)
        if case.id != case.id.unshrunk:
            # Snapping first could round a value otherwise than its unsnapped twin is rounded.
            source = drawn if _stays_as_drawn(inputs, case) else feed
            feed = {name: _shrunk(x, inputs[name], case, model) for name, x in source.items()}
        feeds.append(feed)
    return feeds


def unsnapped_inputs(
    inputs: Mapping[str, InputSpec], invocations: int, case: CaseSpec, seed: int, model: Model
) -> list[Feed]:
    """Return the random inputs of a quantized model as they were drawn, or none if it has none."""
    if not (model.is_quantized and _stays_as_drawn(inputs, case)):
        return []
    return case_inputs(inputs, invocations, case, seed, None)


def _stays_as_drawn(inputs: Mapping[str, InputSpec], case: CaseSpec) -> bool:
    """Whether the inputs are the random values, moved at most to the nearest step."""
    domains = [spec.domain for spec in inputs.values()]
    replaced = any(each.off_lattice or each.telling or each.turns for each in domains)
    return case.id.values == "random" and not replaced


def _turns(inputs: Mapping[str, InputSpec], invocations: int, case: CaseSpec) -> list[int]:
    """Return which of its shapes each input has in each invocation."""
    turns = list(range(invocations))
    repeats = invocations > 1 and all(len(spec.shapes) == 1 for spec in inputs.values())
    is_huge = sum(math.prod(spec.largest_shape) for spec in inputs.values()) > _HUGE
    return turns + turns[-1:] if case.invokes_again and not (repeats or is_huge) else turns


def _shrunk(values: Array, spec: InputSpec, case: CaseSpec, model: Model | None) -> Array:
    """Round the elements that the case keeps, and make the others 0, or 1 if 0 will not do."""
    domain, (low, high) = spec.domain, spec.domain.typical or (0, 0)
    if domain.draw or spec.dtype not in (*FLOATS, *INTEGERS):
        return values
    least, most = limits(domain, spec.dtype)
    plain = min(max(int(domain.nonzero or not low <= 0 <= high), least), most)
    places, result = np.arange(values.size).reshape(values.shape), values
    if spec.dtype in FLOATS:
        fraction, exponent = np.frexp(widen(values))
        steps = 2.0 ** case.own("kept_bits")
        rounded = np.ldexp(np.round(fraction * steps) / steps, exponent)
        result = np.where(allowed(rounded, domain, spec.dtype), rounded, values)
    is_kept = (case.own("kept_from") <= places) & (places < case.own("kept_to"))
    result = np.where(is_kept, result, plain).astype(values.dtype)
    lattice = _input_lattice(model, spec.name) if model and not domain.off_lattice else None
    return _on_lattice(rng_for(0), result, spec, lattice, "random") if lattice else result


def _telling(rng: Random, feed: Feed, inputs: Mapping[str, InputSpec], model: Model) -> Feed:
    """Return new real values for the inputs that should tell the ways to requantize apart."""
    start = {name: as_tensor_holds(feed[name], tensor) for name, tensor in model.inputs.items()}
    found = telling_inputs(model, start, int(rng.integers(1 << 32))) or start
    return {
        name: tensor.lattice.real(found[name])
        for name, tensor in model.inputs.items()
        if tensor.lattice and inputs[name].domain.telling
    }


def random_feed(
    rng: Random, inputs: Mapping[str, InputSpec], invocation: int | None, case: CaseSpec
) -> Feed:
    """Draw random inputs for an invocation, or a calibration sample if it is None."""
    feed, calibration, gain = {}, case.own("calibration"), 2.0 ** case.own("octaves")
    for name, spec in inputs.items():
        shape = spec.largest_shape if invocation is None else spec.shape_at(invocation)
        feed[name] = random_values(rng, shape, spec.dtype, spec.domain, calibration, gain)
    if calibration == "correlated":
        first, *others = (name for name, spec in inputs.items() if spec.dtype == "float32")
        for name in others:
            if feed[name].shape == feed[first].shape:  # they cancel but for a few low bits
                residue = rng.uniform(-1e-4, 1e-4, feed[name].shape)
                feed[name] = np.asarray(residue - feed[first], np.float32)
    return feed


def _input_lattice(model: Model, name: str) -> Lattice | None:
    tensor = model.inputs.get(name)
    if tensor is None or tensor.lattice:
        return tensor.lattice if tensor else None
    readers = (op for op in model.main.operators if op.name == "QUANTIZE" and tensor in op.inputs)
    return next((op.outputs[0].lattice for op in readers), None)


def _off_lattice(rng: Random, shape: Shape, domain: Domain, lattice: Lattice, values: str) -> Array:
    """Draw values that QUANTIZE must round or saturate. Edges lie at and near rounding ties."""
    low, high = lattice.limits
    if values == "edges":
        zero = int(lattice.zero_point.max())
        points = [low - 1, low, zero - 2, zero - 1, zero, zero + 1, high - 1, high]
        positions = np.add.outer(points, [0, 0.45, 0.5, 0.55]).ravel()
        pool = lattice.real(np.append(positions, [3 * low - 2 * high, 3 * high - 2 * low]))
        return spread_over(rng, shape, np.append(pool, domain.edges).astype(np.float32))
    margin = (high - low) / 8
    return np.asarray(lattice.real(rng.uniform(low - margin, high + margin, shape)), np.float32)


def _on_lattice(
    rng: Random, random: Array, spec: InputSpec, lattice: Lattice, values: str
) -> Array:
    if spec.dtype != "float32":  # a placeholder that was an integer all along
        return random
    if spec.domain.draw or lattice.scale.ndim:
        return lattice.real(lattice.nearest(random))
    ends = lattice.position(np.array(limits(spec.domain, spec.dtype)))
    first, last, zero = math.ceil(ends[0]), math.floor(ends[1]), int(lattice.zero_point)
    if values == "edges":
        near = {first, first + 1, first + 2, last - 2, last - 1, last, *range(zero - 2, zero + 3)}
        points = np.array([p for p in sorted(near) if first <= p <= last])
        points = lattice.real(points[(points != zero) | (not spec.domain.nonzero)])
        middle = int(np.argmin(np.abs(points)))
        places = np.clip(
            [0, 1, middle - 1, middle, middle + 1, points.size - 2], 0, points.size - 1
        )
        return spread_over(rng, random.shape, points[[*places, 0, -1, -1]])
    # The nearest allowed point, which is not always the nearest point.
    steps = np.clip(np.ceil(lattice.position(random.astype(float)) - 0.5), first, last)
    if spec.domain.nonzero:
        upwards = (zero == first) | ((random > 0) & (zero < last))
        steps = np.where(steps == zero, zero + np.where(upwards, 1, -1), steps)
    return lattice.real(np.asarray(steps))
