"""Derive a builtin's kernel set from its record, and from a short function that applies it."""

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from opgrid import Builder, Domain, grid, op_set
from opgrid.flatmodel.arrays import integer_limits
from opgrid.flatmodel.model import Tensor
from opgrid.ops.common import BOTH, Function, OpSet
from opgrid.ops.modes import FINITE, RANDOM
from opgrid.semantics.operators import RECORDS
from opgrid.semantics.records.builtin import (
    FLOAT,
    FLOAT8,
    INT32,
    QINT2,
    QINT4,
    QINT8,
    QINT16,
    QUANTIZED,
    QUINT4,
    QUINT8,
    Types,
    type_name,
    types,
)

# Beside the records' types: float data with integer weights, and with float16 weights.
HYBRID, HALVED = types("hybrid"), types("halved")
BYTES, MAIN = QINT8 | QUINT8, FLOAT | QUANTIZED
USUAL = FLOAT | BYTES  # of published models
# These types are told by the mode, and all others by the parameter `dtype`.
_MODES = {
    "qint8": "int8_io",
    "quint8": "uint8_io",
    "qint16": "16x8",
    "hybrid": "dynamic",
    "halved": "fp16",
}
_NARROW = QINT4 | QUINT4 | QINT2
_SHARED_AXES = {"dtype": "float32", "zero_point": "inside", "multiplier": None, "op_version": None}
_UNEVEN = (-3.4, 4.3)  # so that the zero point is not in the middle

ANY = Domain()
MODERATE = Domain(low=-1e4, high=1e4)
LIMITS = ["lowest", "highest"]
# A fixed-point multiplier is normalized to between a half and 1, so its shift turns at these.
MULTIPLIERS = [0.02, 0.49999, 0.5, 0.99999, 1.0, 1.5, 6.0]


@dataclass(frozen=True)
class KernelBuilder:
    """A builtin in the type under test. It makes operands of that type, and applies the builtin."""

    b: Builder
    builtin: str
    dtype: str
    zero_point: str
    multiplier: float | None  # from the steps of what is rescaled to those of the output
    op_version: int | None

    @property
    def integers(self) -> str:
        """The type in which the data is quantized, or ""."""
        return self.b.mode.ports if self.b.mode.is_integer else ""

    def data(
        self,
        name: str,
        shape: Sequence[Any],
        domain: Domain = ANY,
        kind: str = "runtime",
        stretch: float = 1,
        steps: float | None = None,
    ) -> Tensor:
        """`stretch` gives it a scale and zero point of its own. Random values span `steps`."""
        if self.dtype in _NARROW | FLOAT8:
            return self._inner_data(name, shape, kind)
        if not self.integers:
            return self.b.operand(name, shape, kind, self.dtype, domain)
        low, high = domain.typical or _UNEVEN
        low, high = (
            min(max(low, domain.low), 0) * stretch**2,
            max(min(high, domain.high), 0) * stretch,
        )
        first, last = integer_limits(self.integers)
        scale = max(-low, high) / last if last > 255 else (high - low) / 255
        if self.multiplier:  # a power of two keeps the multiplier exact, so that there are ties
            scale = stretch * (2**-13 if last > 255 else 2**-5)
        quantized = self.typed(scale, max(first, min(round(first - low / scale), last)))
        domain = replace(domain, typical=(-steps * scale, steps * scale) if steps else None)
        return self.b.operand(name, shape, kind, quantized, domain)

    def typed(self, scale: float, inside: int) -> Any:
        """The data's quantized type. The zero point is `inside`, or the limit that is asked for."""
        first, last = integer_limits(self.integers)
        zero_point = {"inside": inside, "lowest": first, "highest": last}[self.zero_point]
        return self.b.quantized(self.integers, scale, 0 if last > 255 else zero_point)

    def ints(self, name: str, value: Any, kind: str = "constant", dtype: str = "int32") -> Tensor:
        return self.b.given(name, value, kind, dtype)

    def op(self, *operands: Tensor | None, unit: float | None = None, **options: Any) -> Any:
        """`unit` is the step of what is rescaled; by default that of the first operand."""
        if self.multiplier:
            scale = (unit or step(operands[0])) / self.multiplier
            options["to"] = self.typed(scale, integer_limits(self.integers)[0] + 122)
        made = self.b.op(self.builtin, *operands, op_version=self.op_version, **options)
        return [*map(self._visible, made)] if isinstance(made, list) else self._visible(made)

    def _inner_data(self, name: str, shape: Sequence[Any], kind: str) -> Tensor:
        """Runtimes cannot be fed such a type, so an operator makes it of another."""
        inner: Any = self.dtype
        if self.dtype in _NARROW:
            inner = self.b.quantized(self.dtype.removeprefix("q"), 0.5)
        if kind == "constant":
            return self.b.constant(name, shape, inner)
        if self.dtype in FLOAT8:  # all but the patterns of NaN and infinity
            bits = Domain(draw=lambda rng, s: rng.integers(0, 124, s) + 128 * rng.integers(0, 2, s))
            return self.b.op("BITCAST", self.b.input(name, shape, "uint8", bits), to=inner)
        return self.b.op("QUANTIZE", self.b.input(name, shape, domain=Domain(-4, 4)), to=inner)

    def _visible(self, tensor: Tensor) -> Tensor:
        if tensor.dtype in FLOAT8 and self.builtin == "CAST":  # bits cannot show an interval
            return self.b.op("CAST", tensor, to="float32")
        if tensor.dtype in FLOAT8:
            return self.b.op("BITCAST", tensor, to="uint8")
        return self.b.op("DEQUANTIZE", tensor) if type_name(tensor) in _NARROW else tensor


def step(tensor: Tensor | None) -> float:
    return float(tensor.lattice.scale.max()) if tensor and tensor.lattice else 0.0


@dataclass(frozen=True)
class Over:
    """A grid, crossed with those of `types` that are legal for the builtin."""

    name: str
    types: Types | None
    options: dict[str, Any]  # as `grid` takes them
    large: bool = False
    stamps: bool = False


def over(name: str, types: Types | None = MAIN, /, values: Any = RANDOM, **options: Any) -> Over:
    return Over(name, types, {"values": values, **options})


def large(types: Types = USUAL, /, **axes: Any) -> Over:
    """A grid for the builtin's large set."""
    return replace(over("real sizes", types, **axes), large=True)


def stamps(types: Types = USUAL | INT32, /, **axes: Any) -> Over:
    """Later versions than the case needs. All of a model's operators of one builtin share one."""
    return replace(over("shared versions", types, **axes), stamps=True)


ZERO_POINTS = over("zero points at the limits", BYTES, FINITE, zero_point=LIMITS)
RESCALINGS = (
    over("multipliers", QUANTIZED, multiplier=MULTIPLIERS),
    over("zero points at the limits", BYTES, FINITE, zero_point=LIMITS, multiplier=[0.7]),
)


def kernels(builtins: str, *grids: Over, but: Types = frozenset()) -> Callable[..., list[OpSet]]:
    """Make `kernel_<builtin>` for each of these names, and `large_<builtin>` if a grid is large.

    Beside `grids`, each set has the function's defaults in every legal type and later version.
    """
    every = (over("types", None, FINITE), *grids, stamps())
    as_in_float = over("versions left as in float", QINT8 | QINT16, op_version=[1])

    def declare(function: Function) -> list[OpSet]:
        sets = []
        for builtin in builtins.split():
            own = (*every, as_in_float) if builtin in _LEFT_AS_IN_FLOAT else every
            tiers = ([each for each in own if each.large == is_large] for is_large in BOTH)
            sets += [_op_set(builtin, function, tier, but) for tier in tiers if tier]
        return sets

    return declare


def _op_set(builtin: str, function: Function, grids: Sequence[Over], but: Types) -> OpSet:
    @functools.wraps(function)
    def build(b: Builder, **params: Any) -> Any:
        shared = {name: params.pop(name) for name in _SHARED_AXES}
        return function(KernelBuilder(b, builtin, **shared), **params)

    signature, keyword = inspect.signature(function), inspect.Parameter.KEYWORD_ONLY
    added = [inspect.Parameter(name, keyword, default=d) for name, d in _SHARED_AXES.items()]
    parameters = [*signature.parameters.values(), *added]
    build.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    target: Any = build
    for each in reversed([made for own in grids for made in _grids(builtin, own, but)]):
        target = each(target)
    name = f"{'large' if grids[0].large else 'kernel'}_{builtin.lower()}"
    return op_set(name=name, emits=builtin, source="direct", large=grids[0].large)(target)


def _grids(builtin: str, spec: Over, but: Types) -> list[Function]:
    legal = RECORDS[builtin].types - but
    made = []
    for name in sorted(legal if spec.types is None else spec.types & (legal | HYBRID | HALVED)):
        axes = {"modes": _MODES[name]} if name in _MODES else {"dtype": [name]}
        if spec.stamps and not (axes := axes | {"op_version": _later(builtin, name)})["op_version"]:
            continue
        made.append(grid(spec.name, **axes, **spec.options))
    return made


def _later(builtin: str, type_name: str) -> Any:
    """The versions after this type's own, up to the last that published models hold."""
    versions = RECORDS[builtin].versions
    own = (
        v for v, added in versions.items() if isinstance(added, frozenset) and type_name in added
    )
    first, last = max(own, default=min(versions)), _LAST_SHARED.get(builtin, _USUALLY_LAST_SHARED)
    return [version for version in versions if first < version <= last]


# ai-edge-quantizer quantizes these, and leaves their versions as they were in the float model.
_LEFT_AS_IN_FLOAT = frozenset(
    """
    ADD AVERAGE_POOL_2D BATCH_MATMUL CONCATENATION CONV_2D DEPTHWISE_CONV_2D DIV EQUAL GELU MEAN MUL
    DYNAMIC_UPDATE_SLICE FULLY_CONNECTED GATHER GATHER_ND LOGISTIC MAXIMUM MAX_POOL_2D MIRROR_PAD
    NOT_EQUAL PACK PAD PADV2 REDUCE_MIN RELU RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR RSQRT SELECT
    SELECT_V2 SLICE SOFTMAX SPACE_TO_DEPTH SPLIT SQRT SQUARED_DIFFERENCE STRIDED_SLICE SUB SUM TANH
    TRANSPOSE TRANSPOSE_CONV UNPACK
    """.split()  # noqa: SIM905
)
_USUALLY_LAST_SHARED = 4
_LAST_SHARED = {
    "CONV_2D": 6,
    "DEPTHWISE_CONV_2D": 6,
    "FULLY_CONNECTED": 12,
    "EMBEDDING_LOOKUP": 1,
    "DEQUANTIZE": 3,
    "GATHER": 5,
    "SLICE": 5,
    "STRIDED_SLICE": 6,
    "TRANSPOSE": 6,
}
