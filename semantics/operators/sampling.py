"""Random numbers. Any generator is right, so only shape, type, range and moments are judged."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist
from typing import Any

import numpy as np

from opgrid.flatmodel.arrays import Array
from opgrid.semantics.arithmetic.interval import HALF, Interval
from opgrid.semantics.records import fitting, roles
from opgrid.semantics.records.builtin import FLOAT, INDEX, UINT32, UINT64, Node, builtin
from .shapes import sizes

_NORMAL_REACH = 7  # one draw in 10^11 lies further out


def _quantiles(shape: Sequence[int]) -> Array:
    """Evenly spaced numbers between 0 and 1, shuffled: a sample without sampling error."""
    count = math.prod(shape)
    return ((np.random.default_rng(0).permutation(count) + 0.5) / max(count, 1)).reshape(shape)


def _drawn(op: Node, sample: Array, low: Any, high: Any) -> Interval:
    ends = (np.full(sample.shape, end, sample.dtype) for end in (low, high))
    return replace(op.exact(sample).between(sample, *ends), random=True)


@builtin(
    "RANDOM_UNIFORM",
    types=FLOAT,
    typed_by=None,
    operands=[roles.shape(fitting.output_shape(0))],
    random=True,
)
def random_uniform(op: Node, shape: Interval) -> Interval:
    """Uniform numbers from 0 up to, but without, 1."""
    top = 1 if op.precision is HALF else 1 - op.precision.eps / 2
    return _drawn(op, _quantiles(sizes(shape)), 0, top)


@builtin(
    "RANDOM_STANDARD_NORMAL",
    types=FLOAT,
    typed_by=None,
    operands=[roles.shape(fitting.output_shape(0))],
    random=True,
)
def random_standard_normal(op: Node, shape: Interval) -> Interval:
    """Normal numbers with mean 0 and deviation 1."""
    sample = np.vectorize(NormalDist().inv_cdf, otypes=[np.float64])(_quantiles(sizes(shape)))
    return _drawn(op, sample, -_NORMAL_REACH, _NORMAL_REACH)


@builtin("MULTINOMIAL", types=FLOAT, operands=[roles.DATA, roles.shape()], random=True)
def multinomial(op: Node, logits: Interval, count: Interval) -> Interval:
    """For each row, `count` classes, drawn with the probabilities softmax(logits)."""
    shares = np.cumsum(np.exp(logits.ideal - logits.ideal.max(axis=1, keepdims=True)), axis=1)
    draws = _quantiles(sizes(count))
    sample = np.array([np.searchsorted(row, draws * row[-1]) for row in shares], np.int64)
    return _drawn(op, sample.reshape(len(shares), len(draws)), 0, logits.shape[1] - 1)


@builtin("STABLEHLO_RNG_BIT_GENERATOR", types=INDEX | UINT32 | UINT64, typed_by=0)
def rng_bit_generator(op: Node, state: Interval) -> list[Interval]:
    """The next state, and uniform bits. StableHLO leaves both to the implementation."""
    bits = op.operator.outputs[1]
    limits = np.iinfo(bits.dtype)
    sample = (limits.min + _quantiles(bits.shape) * 2.0**limits.bits).astype(bits.dtype)
    return [state.open(np.ones(state.shape, bool)), _drawn(op, sample, limits.min, limits.max)]
