"""The known ways to rescale an integer accumulator to 8 bits, modelled bit for bit.

The quantization spec leaves the rounding open, so all of these are correct. They differ by one
step on a few elements, which is enough to break a comparison with stored outputs.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from opgrid.flatmodel.arrays import Array, Feed
from opgrid.flatmodel.model import Lattice, Model, Operator, Tensor
from opgrid.semantics.operators import RECORDS
from opgrid.semantics.records.roles import Role

_FUSED_ENDS = {0: (-np.inf, np.inf), 1: (0, np.inf), 2: (-1, 1), 3: (0, 6)}  # by the schema's code
BUILTINS = {name: record.accumulation for name, record in RECORDS.items() if record.accumulation}


def _half_away(x: Array) -> Array:
    return np.asarray(np.copysign(np.floor(np.abs(x, dtype=np.float64) + 0.5), x))


def _fixed_point(multiplier: Array) -> tuple[Array, Array]:
    """The multiplier as `mantissa * 2^(exponent - 31)`, with a mantissa of 31 bits."""
    fraction, exponent = np.frexp(multiplier)
    mantissa = _half_away(fraction * 2.0**31).astype(np.int64)
    carry = mantissa == 1 << 31
    return mantissa >> carry, np.clip(exponent.astype(np.int64) + carry, -31, 30)


def _single(sums: Array, multiplier: Array) -> Array:
    mantissa, exponent = _fixed_point(multiplier)
    return np.asarray((sums * mantissa + (1 << 30 - exponent)) >> 31 - exponent)


def _double(sums: Array, multiplier: Array, ties_away: bool = True) -> Array:
    mantissa, exponent = _fixed_point(multiplier)
    left, right = np.maximum(exponent, 0), np.maximum(-exponent, 0)
    high = (np.clip(sums << left, -(2**31), 2**31 - 1) * mantissa + (1 << 30)) >> 31
    half = (1 << right) >> 1
    return np.asarray((high + half - ((high < 0) & (half > 0) & ties_away)) >> right)


def _in_float(sums: Array, multiplier: Array) -> Array:
    return np.asarray(sums.astype(np.float32) * multiplier.astype(np.float32))


@dataclass(frozen=True)
class Scheme:
    description: str
    rescale: Callable[[Array, Array], Array]  # int64 sums and real multipliers to whole numbers


SCHEMES = {
    "single": Scheme("one rounding of the 64-bit product, ties upward", _single),
    "double": Scheme(
        "gemmlowp's two roundings: a doubling high multiply, then a shift with ties away from zero",
        _double,
    ),
    "double-up": Scheme(
        "a doubling high multiply, then a shift with ties upward, as Arm's SQRDMULH and SRSHL",
        lambda sums, multiplier: _double(sums, multiplier, ties_away=False),
    ),
    "float-even": Scheme(
        "a float32 product, rounded with ties to even",
        lambda sums, multiplier: np.rint(_in_float(sums, multiplier)),
    ),
    "float-away": Scheme(
        "a floating-point product, rounded with ties away from zero",
        lambda sums, multiplier: _half_away(sums * multiplier),
    ),
}


@dataclass(frozen=True, eq=False)
class _Accumulator:
    """An operator's output before it is rescaled: `sums * multiplier` steps from the zero point."""

    sums: Array
    multiplier: Array
    lattice: Lattice
    ends: tuple[float, float]  # of the activation and the type, as stored integers

    def rescaled(self, scheme: Scheme) -> Array:
        steps = scheme.rescale(self.sums, self.multiplier) + self.lattice.zero_point
        return np.asarray(np.clip(steps, *self.ends)).astype(self.lattice.dtype)

    def near_ties(self) -> Array:
        """Where the result hangs on how the multiplier's last bits were worked out."""
        steps = self.sums * self.multiplier
        gap = np.abs(steps % 1 - 0.5)
        inside = np.abs(steps) < 256
        return np.asarray(inside & (gap > 0) & (gap < np.abs(steps) * 2.0**-22))


def outputs_by_scheme(model: Model, inputs: Feed) -> tuple[str, dict[str, Feed]] | None:
    """Return the model's builtin, and the outputs that each scheme gives for these inputs.

    Returns None unless the model is one 8-bit operator out of `BUILTINS`.
    """
    if (op := _rescaling_operator(model)) is None:
        return None
    accumulator = _accumulate(op, {model.inputs[name]: value for name, value in inputs.items()})
    return op.name, {
        name: dict.fromkeys(model.outputs, accumulator.rescaled(scheme))
        for name, scheme in SCHEMES.items()
    }


def matching_schemes(
    model: Model, inputs: Feed, outputs: Feed
) -> tuple[str, frozenset[str]] | None:
    """Return the model's builtin, and the schemes that give `outputs` bit for bit.

    Elements within float32 rounding of a tie, but not on it, are left out: there two kernels of
    one scheme differ if one works its multiplier out in float32 and the other in float64.
    """
    if (op := _rescaling_operator(model)) is None:
        return None
    accumulator = _accumulate(op, {model.inputs[name]: value for name, value in inputs.items()})
    got, clear = outputs[next(iter(model.outputs))], ~accumulator.near_ties()
    return op.name, frozenset(
        name
        for name, scheme in SCHEMES.items()
        if got.shape == clear.shape and (accumulator.rescaled(scheme) == got)[clear].all()
    )


def telling_inputs(model: Model, start: Feed, seed: int = 0, rounds: int = 300) -> Feed | None:
    """Climb from `start` to inputs on which as many pairs of schemes as possible disagree.

    Schemes that round once differ only at exact ties, and the two that round twice only on
    negative sums. Ties need a multiplier of few bits, as scales that are powers of two give.
    """
    if (op := _rescaling_operator(model)) is None:
        return None
    names = [name for name, tensor in model.inputs.items() if _is_8_bit(tensor)]

    def merit(inputs: Feed) -> float:
        accumulator = _accumulate(op, {model.inputs[name]: x for name, x in inputs.items()})
        outputs = [accumulator.rescaled(scheme) for scheme in SCHEMES.values()]
        counts = [np.count_nonzero(a != b) for a, b in combinations(outputs, 2)]
        # The logarithm puts a pair's first disagreement before another pair's tenth.
        return float(np.log1p(counts).sum() - len(counts) * accumulator.near_ties().sum())

    rng = np.random.default_rng(seed)
    best, most = dict(start), merit(start)
    for _ in range(rounds if names else 0):
        name = names[rng.integers(len(names))]
        trial = best | {name: _mutated(best[name], rng)}
        if (found := merit(trial)) >= most:
            best, most = trial, found
    return best


def _mutated(x: Array, rng: np.random.Generator) -> Array:
    """A copy with one short run of elements drawn anew, so that few outputs change."""
    info, flat = np.iinfo(x.dtype), x.flatten()
    run = flat[rng.integers(max(x.size, 1)) :][: 1 << rng.integers(4)]
    run[:] = rng.integers(info.min, info.max, run.size, endpoint=True)
    return flat.reshape(x.shape)


def _is_8_bit(tensor: Tensor) -> bool:
    return tensor.lattice is not None and tensor.dtype in ("int8", "uint8")


def _rescaling_operator(model: Model) -> Operator | None:
    if len(model.main.operators) != 1:
        return None
    (op,) = model.main.operators
    if op.name not in BUILTINS or op.custom or _activation(op) not in _FUSED_ENDS:
        return None
    factors, output = _factors(op), op.outputs[0]
    operands = [*factors, *RECORDS[op.name].tensors(op, Role.BIAS)]
    if not _is_8_bit(output) or set(model.outputs.values()) != {output}:
        return None
    if any(t.opaque for t in operands) or getattr(op.options, "weightsFormat", False):
        return None
    # Scales may differ between output channels, but not between the terms of one sum.
    lattices = [t.lattice for t in (*factors, output)]
    if not all(lattices) or any(t.dtype == "int16" for t in factors):
        return None
    return op if all(sum(n > 1 for n in x.scale.shape) < 2 for x in lattices if x) else None


def _activation(op: Operator) -> int:
    fused: int = getattr(op.options, "fusedActivationFunction", 0)
    return BUILTINS[op.name].activation or fused


def _factors(op: Operator) -> list[Tensor]:
    """The data, and then the weights."""
    record = RECORDS[op.name]
    return [*record.tensors(op, Role.DATA), *record.tensors(op, Role.WEIGHTS)]


def _accumulate(op: Operator, fed: Mapping[Tensor, Array]) -> _Accumulator:
    def values(tensors: list[Tensor]) -> list[Any]:
        return [fed.get(t, t.constant) for t in tensors]

    record, how, factors = RECORDS[op.name], BUILTINS[op.name], _factors(op)
    stored = values(factors)
    lattices: list[Any] = [t.lattice for t in factors]
    sums = x = stored[0] - lattices[0].zero_point
    scale = lattices[0].scale
    if how.negative_slope:
        scale = np.where(x < 0, scale * getattr(op.options, how.negative_slope), scale)
    if how.products:
        w, scale = stored[1] - lattices[1].zero_point, scale * lattices[1].scale.squeeze()
        sums = how.products(op.options, *values(record.tensors(op, Role.SHAPE)), x, w)
        # A bias is stored in the accumulator's own steps.
        sums = sum(values(record.tensors(op, Role.BIAS)), sums)
    lattice = op.outputs[0].lattice
    assert lattice
    steps = np.array(_FUSED_ENDS[_activation(op)], np.float32) / lattice.scale.astype(np.float32)
    low, high = np.clip(_half_away(steps) + lattice.zero_point, *lattice.limits)
    multiplier = np.asarray(scale / lattice.scale)
    return _Accumulator(np.asarray(sums).astype(np.int64), multiplier, lattice, (low, high))
