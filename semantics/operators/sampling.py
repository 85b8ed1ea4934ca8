"""Random numbers. Any generator is right, so the draws are judged as a sample."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist
from typing import Any

import numpy as np

from opgrid.flatmodel.arrays import Array
from opgrid.semantics.arithmetic.interval import HALF, Draws, Interval
from opgrid.semantics.records import fitting, roles
from opgrid.semantics.records.builtin import FLOAT, INDEX, UINT32, UINT64, Node, builtin
from .shapes import sizes

_NORMAL_REACH = 7  # one draw in 10^11 lies further out
_SURE_LOGIT = 1e-3  # an error that moves no probability by a noticeable amount


def _quantiles(shape: Sequence[int], seed: int) -> Array:
    """Evenly spaced numbers between 0 and 1, shuffled: a sample without sampling error."""
    count = math.prod(shape)
    return ((np.random.default_rng(seed).permutation(count) + 0.5) / max(count, 1)).reshape(shape)


def _drawn(
    op: Node, sample: Array, low: Any, high: Any, rows: int = 1, fresh: bool = True
) -> Interval:
    """A seed fixes where a generator starts. Each invocation goes on from the one before."""
    ends = (np.full(sample.shape, end, sample.dtype) for end in (low, high))
    draws = Draws(sample.size // rows, fresh) if sample.size else None
    return replace(op.exact(sample).between(sample, *ends), random=True, draws=draws)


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
    return _drawn(op, _quantiles(sizes(shape), op.machine.next_seed()), 0, top)


@builtin(
    "RANDOM_STANDARD_NORMAL",
    types=FLOAT,
    typed_by=None,
    operands=[roles.shape(fitting.output_shape(0))],
    random=True,
)
def random_standard_normal(op: Node, shape: Interval) -> Interval:
    """Normal numbers with mean 0 and deviation 1."""
    sample = np.vectorize(NormalDist().inv_cdf, otypes=[np.float64])(
        _quantiles(sizes(shape), op.machine.next_seed())
    )
    return _drawn(op, sample, -_NORMAL_REACH, _NORMAL_REACH)


@builtin("MULTINOMIAL", types=FLOAT, operands=[roles.DATA, roles.shape()], random=True)
def multinomial(op: Node, logits: Interval, count: Interval) -> Interval:
    """For each row, `count` classes, drawn with the probabilities softmax(logits)."""
    shares = np.cumsum(np.exp(logits.ideal - logits.ideal.max(axis=1, keepdims=True)), axis=1)
    draws = (_quantiles(sizes(count), op.machine.next_seed()) * row[-1] for row in shares)
    rows = list(map(np.searchsorted, shares, draws))
    sample = np.array(rows, np.int64).reshape(len(shares), *sizes(count))
    drawn = _drawn(op, sample, 0, logits.shape[1] - 1, rows=len(shares))
    # Logits that are only roughly known leave the distribution open.
    return drawn if logits.radius.max(initial=0) < _SURE_LOGIT else replace(drawn, draws=None)


@builtin("STABLEHLO_RNG_BIT_GENERATOR", types=INDEX | UINT32 | UINT64, typed_by=0)
def rng_bit_generator(op: Node, state: Interval) -> list[Interval]:
    """The next state, and uniform bits. StableHLO leaves both to the implementation."""
    bits = op.operator.outputs[1]
    limits = np.iinfo(bits.dtype)
    sample = (limits.min + _quantiles(bits.shape, 0) * 2.0**limits.bits).astype(bits.dtype)
    drawn = _drawn(op, sample, limits.min, limits.max, fresh=False)  # the state is an operand
    return [state.open(np.ones(state.shape, bool)), drawn]
