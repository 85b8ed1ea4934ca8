"""Tensor values: random, edges and nonfinite, inside the domain that an op allows."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from opgrid.base.errors import InputError
from opgrid.flatmodel.arrays import (
    COMPLEXES,
    FLOATS,
    INTEGERS,
    Array,
    Shape,
    as_tensor,
    float_info,
    numpy_dtype,
    strings,
)

CALIBRATIONS = ("ordinary", "one_sided", "tiny", "wide", "correlated")

Random = np.random.Generator

# Ties, the knees of activations, where exp leaves float32, and past 24 and 32 bits.
_FLOAT_EDGES = (0, 1e-30, 1e-9, 1e-4, 0.5, 1, 1.5, 2.5, 3, 6, 20, 90, 1e4, 2**24 + 2, 5e9, 1e30)
_INTEGER_EDGES = (0, 1, 2, 7, 127, 128, 256, 2**15, 2**16 + 1, 2**24 + 1, 2**32 + 1, 2**53 + 1)
_STRING_EDGES = (b"", b" ", b'"a,b"\n', "größe ✓".encode(), b"nul\0inside", b"\xff", b"long" * 70)
_TIED_STRINGS = (b"ab", b"abc", b"abd", b"Abc")
_TIED_LEVELS = 5
_TYPICAL_FLOATS = (-4.0, 4.0)
_TYPICAL_INTEGERS = (-100, 100)


@dataclass(frozen=True)
class Domain:
    """The values that make sense for one tensor.

    low, high: limits that every finite value keeps.
    typical: the range of random values; by default -4 to 4, and -100 to 100 for integers.
    nonzero: leave out zero, and keep random values away from it.
    terms, factors: stay so small that a sum of `terms` products of `factors` cannot overflow.
    edges: the op's own thresholds, added to the usual edge values.
    finite: put no NaN or infinity here, even in a nonfinite case.
    ties: for comparisons. Random values take a few levels, and edges often equal or neighbour
        those of the first input.
    off_lattice: a float input that the model quantizes lies between steps and past their ends.
    telling: in a model of one 8-bit operator, take values on which the ways to requantize differ.
    turns: the values of one invocation after another, in every kind of case.
    draw: `(rng, shape) -> array` makes the values of every kind; the other fields are ignored.
    """

    low: float = -math.inf
    high: float = math.inf
    typical: tuple[float, float] | None = None
    nonzero: bool = False
    terms: int = 1
    factors: int = 1
    edges: Sequence[float] = ()
    finite: bool = False
    draw: Callable[[Random, Shape], Any] | None = None
    ties: bool = False
    off_lattice: bool = False
    telling: bool = False
    turns: Sequence[Array] = ()

    def __post_init__(self) -> None:
        for low, high in ((self.low, self.high), self.typical or (0, 0)):
            if low > high:
                raise ValueError(f"the domain's range from {low} to {high} is empty")
        if min(self.terms, self.factors) < 1:
            raise ValueError("terms and factors must be at least 1")


def rng_for(seed: int, *keys: object) -> Random:
    """Return a random generator that depends only on the seed and the keys."""
    digest = hashlib.sha256(repr((seed, *map(str, keys))).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest[:16], "little"))


def limits(domain: Domain, dtype: str) -> tuple[Any, Any]:
    """Return the smallest and largest allowed value, as Python numbers."""
    if dtype in INTEGERS:
        low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
        room: Any = high // domain.terms
        if domain.factors > 1:
            room = int(room ** (1 / domain.factors) * (1 - 1e-12))
        if room < high:
            low, high = max(low, -room), room
        return math.ceil(max(low, domain.low)), math.floor(min(high, domain.high))
    room = float(float_info(dtype).max)
    if domain.terms > 1 or domain.factors > 1:  # any order of summation needs a factor of 4 more
        room = (room / 4.1 / domain.terms) ** (1 / domain.factors)
    return max(-room, domain.low), min(room, domain.high)


def allowed(values: Array, domain: Domain, dtype: str) -> Array:
    low, high = limits(domain, dtype)
    return (values >= low) & (values <= high) & ((values != 0) | (not domain.nonzero))


def random_values(
    rng: Random,
    shape: Shape,
    dtype: str,
    domain: Domain,
    calibration: str = "ordinary",
    gain: float = 1,
) -> Array:
    if domain.draw:
        return _fitted(domain.draw(rng, shape), shape, dtype)
    if dtype == "bool":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype == "string" and domain.ties:
        return spread_over(rng, shape, strings(_TIED_STRINGS, [-1]))
    if dtype == "string":
        lengths = rng.integers(1, 9, math.prod(shape))
        return strings([rng.integers(97, 123, n, np.uint8).tobytes() for n in lengths], shape)
    if dtype in COMPLEXES:
        return _complex(dtype, lambda part: random_values(rng, shape, part, domain))
    low, high = _range(domain, dtype, calibration, gain)
    if domain.ties:
        levels = np.linspace(low, high, _TIED_LEVELS).astype(numpy_dtype(dtype))
        return spread_over(rng, shape, levels)
    if dtype in INTEGERS:
        values = np.asarray(rng.integers(low, high, shape, np.dtype(dtype), endpoint=True))
        return np.where(values == 0, high or low, values) if domain.nonzero else values
    values = np.asarray(rng.uniform(low, high, shape))
    if domain.nonzero:
        gap = max(-low, high) / 16
        values = np.where(np.abs(values) < gap, values + np.copysign(gap, values), values)
    return np.asarray(np.clip(values, low, high)).astype(numpy_dtype(dtype))


def edge_values(
    rng: Random, shape: Shape, dtype: str, domain: Domain, partner: Array | None = None
) -> Array:
    """Draw edge values. Some equal or cancel `partner`, which is the case's first input."""
    if domain.draw or dtype == "bool":
        return random_values(rng, shape, dtype, domain)
    if dtype == "string":
        return spread_over(rng, shape, strings(_STRING_EDGES, [-1]))
    if dtype in COMPLEXES:
        return _complex(dtype, lambda part: edge_values(rng, shape, part, domain))
    values = spread_over(rng, shape, _edge_pool(dtype, domain))
    if partner is None:
        return _grouped_by_magnitude(values)
    if partner.shape != shape or partner.dtype != values.dtype:
        return values
    if domain.ties:
        near = _neighbours(rng, partner, dtype)
        return np.where((rng.random(shape) < 3 / 4) & allowed(near, domain, dtype), near, values)
    choice = rng.random(shape)
    with np.errstate(over="ignore"):
        paired = np.where(choice < 1 / 8, partner, -partner)
    usable = allowed(paired.astype(object if dtype in INTEGERS else np.float64), domain, dtype)
    return np.where((choice < 1 / 4) & usable, paired, values).astype(values.dtype)


def nonfinite_values(rng: Random, shape: Shape, dtype: str, domain: Domain) -> Array:
    """Draw random values with only a few NaNs and infinities, so that most sums stay finite."""
    if dtype in COMPLEXES and not domain.draw:
        return _complex(dtype, lambda part: nonfinite_values(rng, shape, part, domain))
    values = random_values(rng, shape, dtype, domain)
    if dtype in FLOATS and not (domain.finite or domain.draw):
        places = rng.permutation(values.size)[: 3 * (1 + values.size // 128)]
        values.flat[places] = np.resize(rng.permutation([np.nan, np.inf, -np.inf]), places.size)
    return values


def spread_over(rng: Random, shape: Shape, pool: Array) -> Array:
    """Fill the shape with the pool's values in random order, each as often as fits."""
    return rng.permutation(np.resize(rng.permutation(pool), math.prod(shape))).reshape(shape)


def _fitted(drawn: Any, shape: Shape, dtype: str) -> Array:
    try:
        return np.broadcast_to(as_tensor(drawn), shape).astype(numpy_dtype(dtype))
    except (ValueError, TypeError) as error:
        raise InputError(f"what `draw` gave is no {dtype} tensor of shape {shape}") from error


def _range(domain: Domain, dtype: str, calibration: str, gain: float) -> tuple[Any, Any]:
    low, high = domain.typical or (_TYPICAL_INTEGERS if dtype in INTEGERS else _TYPICAL_FLOATS)
    if dtype in INTEGERS:
        low, high = math.ceil(low), math.floor(high)
    elif calibration == "one_sided":
        low = max(low, high / 8) if high > 0 else low
    else:
        factor = {"tiny": 1e-4, "wide": 250, "correlated": 250}.get(calibration, 1)
        low, high = low * factor, high * factor
    if dtype not in INTEGERS:
        low, high = low * gain, high * gain
    least, most = limits(domain, dtype)
    return (least, most) if low > most or high < least else (max(low, least), min(high, most))


def _edge_pool(dtype: str, domain: Domain) -> Array:
    low, high = limits(domain, dtype)
    if dtype in INTEGERS:
        signed = [*_INTEGER_EDGES, *(-edge for edge in _INTEGER_EDGES), *map(int, domain.edges)]
        pool = np.array(sorted({*signed, low, low + 1, high - 1, high}), object)
        return pool[allowed(pool, domain, dtype)].astype(dtype)
    info = float_info(dtype)
    sizes = np.array([*_FLOAT_EDGES, float(info.tiny), 1 + float(info.eps)])
    with np.errstate(over="ignore"):
        pool = np.array([*sizes, *-sizes, *domain.edges, low, high]).astype(numpy_dtype(dtype))
    exact = pool.astype(np.float64)
    # Runtimes may flush subnormal inputs to zero, after which 1/x or x > 0 has no one answer.
    normal = (exact == 0) | (np.abs(exact) >= float(info.tiny))
    return pool[normal & allowed(exact, domain, dtype)]


def _neighbours(rng: Random, values: Array, dtype: str) -> Array:
    """Move each value by at most one ULP or 1, which a narrower type cannot tell apart."""
    step = rng.integers(-1, 2, values.shape)
    if dtype in INTEGERS:
        moved = np.asarray(values.astype(object) + step, object)
        return np.where(allowed(moved, Domain(), dtype), moved, values).astype(dtype)
    with np.errstate(over="ignore"):
        moved = np.nextafter(values, np.copysign(np.inf, step).astype(values.dtype))
    normal = np.isfinite(moved) & (np.abs(moved) >= float_info(dtype).tiny)
    return np.where(normal & (step != 0), moved, values)


def _grouped_by_magnitude(values: Array) -> Array:
    """Group tiny, ordinary and huge values, so that a huge term does not dominate every sum."""
    flat = values.ravel()
    bands = np.digitize(np.abs(flat.astype(np.float64)), [0.1, 100])
    return flat[np.argsort(bands, kind="stable")].reshape(values.shape)


def _complex(dtype: str, part: Callable[[str], Array]) -> Array:
    real_dtype = "float32" if dtype == "complex64" else "float64"
    values = part(real_dtype).astype(dtype)
    values.imag = part(real_dtype).ravel()[::-1].reshape(values.shape)
    return values
