"""The operands of a layer that sums products: its data, its weights and its bias."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opgrid import Domain
from opgrid.flatmodel.arrays import Shape, integer_limits
from opgrid.flatmodel.model import Tensor
from opgrid.ops.common import FUSED
from opgrid.ops.modes import FINITE
from opgrid.semantics.records.builtin import FLOAT, QINT8, QINT16, QUANTIZED, QUINT8
from .casts import scaled
from .shared import (
    BYTES,
    HALVED,
    HYBRID,
    LIMITS,
    MAIN,
    MODERATE,
    MULTIPLIERS,
    KernelBuilder,
    over,
    stamps,
    step,
)

WEIGHTED = MAIN | HYBRID
# `weights` is a type, then what shares a scale, then how they reach the layer. See `Weights`.
STORAGE = (
    over("hybrid", HYBRID, FINITE, weights=["usual", "int8.tensor"]),
    over("one scale", QINT8 | QINT16, FINITE, weights=["int8.tensor"]),
    over("runtime weights", FLOAT | QUINT8, weights=["usual.usual.runtime"]),
    over("runtime bias", FLOAT | BYTES, weights=["usual.usual.runtime"], bias=["runtime"]),
    over("float16 weights", HALVED, weights=["float16"], bias=["constant", "float16"]),
    over(
        "dequantized weights", HYBRID, weights=["int8.tensor.dequantized", "int8.first.dequantized"]
    ),
    over("activations", WEIGHTED, activation=FUSED),
    over("activations", QINT8, activation=FUSED, weights=["int8.tensor"]),
    stamps(QINT8 | HYBRID, weights=["int8.tensor"]),
    stamps(HYBRID),
    stamps(HALVED, weights=["float16"], bias=["constant", "float16"]),
)
# CONV_2D always has a bias, and DEPTHWISE_CONV_2D may only lack its operand.
NO_BIAS = (
    over("no bias", WEIGHTED, bias=["none", "absent"]),
    over("no bias", HALVED, weights=["float16"], bias=["none"]),
)
# Old models label the int8 weights of a hybrid kernel as uint8.
UINT8_HYBRID = over("uint8 weights", HYBRID, FINITE, weights=["uint8.tensor"])
QUANTIZATION_EDGES = (
    over("a bias without a scale", QINT8, bias=["unscaled"], weights=["usual", "int8.tensor"]),
    over("multipliers", QUANTIZED, multiplier=[2**-20, 2**-10, *MULTIPLIERS]),
    over("multipliers", QINT8, multiplier=MULTIPLIERS, weights=["int8.tensor"]),
    over("zero points at the limits", BYTES, FINITE, zero_point=LIMITS, multiplier=[0.002]),
    over("extreme weights", QUANTIZED, FINITE, weights=["usual.usual.extreme"]),
    over("accumulators near overflow", BYTES, FINITE, bias=["extreme"], multiplier=[5e-8]),
)


@dataclass(frozen=True)
class Weights:
    """A case's `weights`, split at the dots. What is left out is the usual for the mode."""

    dtype: str = "usual"
    scales: str = "usual"  # as `scaled` takes it; "first" stands for the axis of the outputs
    kind: str = "constant"  # or runtime, dequantized, extreme, or sparse with its block's width


@dataclass(frozen=True)
class Layer:
    x: Tensor
    w: Tensor
    bias: list[Tensor | None]  # empty if the operator has no operand for it
    options: dict[str, Any]  # for `KernelBuilder.op`


def layer(
    k: KernelBuilder, shape, filter: Shape, axis: int, weights: str, bias: str, terms: int
) -> Layer:
    """`axis` is that of the filter's outputs, and each output sums `terms` products."""
    steps = None
    if k.multiplier:  # small enough that few outputs saturate
        room = 2**15 if k.integers == "int16" else 2**7
        steps = max(math.sqrt(1.2 * room / k.multiplier / math.sqrt(terms)), 1.4)
    x = k.data("x", shape, MODERATE, steps=steps)
    w = _weights(k, filter, axis, Weights(*weights.split(".")), terms, steps)
    options: dict[str, Any] = {"unit": step(x) * step(w)}
    if bias in ("int32", "int64"):
        options["quantized_bias_type"] = bias
    if bias in ("absent", "none"):
        return Layer(x, w, [None] * (bias == "none"), options)
    return Layer(x, w, [_bias(k, x, w, filter[axis], bias, terms)], options)


def _weights(k: KernelBuilder, shape: Shape, axis: int, spec: Weights, terms: int, steps) -> Tensor:
    size = 2 / math.sqrt(terms)
    sparse: Shape = ()
    kind = "runtime" if spec.kind == "runtime" else "constant"
    domain = Domain(low=-1e4, high=1e4, typical=(-size, size))
    if spec.kind.startswith("sparse"):
        sparse = (*[1] * (len(shape) - 1), int(spec.kind.removeprefix("sparse")))
    if k.b.mode == "fp16":
        return k.b.op("DEQUANTIZE", k.b.constant("w", shape, "float16", domain))
    dtype: Any = k.dtype
    if k.b.mode != "float":
        dtype = _quantized(k, shape, axis, spec, size)
        domain = signed_bytes(dtype.scale) if spec.dtype == "uint8" else Domain()
        if steps and steps < 127:
            lattice = dtype.lattice(shape)
            domain = Domain(draw=lambda rng, s: lattice.scale * rng.uniform(-steps, steps, s))
        if spec.kind == "extreme":  # pairs of products overflow 16 bits
            domain = Domain(
                draw=lambda rng, s: 127 * dtype.lattice(s).scale * rng.choice([-1, 1, 1], s)
            )
    if kind == "runtime":
        return k.b.input("w", shape, dtype, domain)
    w = k.b.constant("w", shape, dtype, domain, sparse)
    return k.b.op("DEQUANTIZE", w) if spec.kind == "dequantized" else w


def signed_bytes(scale: float) -> Domain:
    """Values of a uint8 tensor whose bytes are the int8 weights from -127 to 127."""
    return Domain(draw=lambda rng, shape: scale * (rng.integers(-127, 128, shape) % 256))


def _quantized(k: KernelBuilder, shape: Shape, axis: int, spec: Weights, size: float):
    legacy = k.integers == "uint8"  # asymmetric, and with one scale
    dtype = spec.dtype.replace("usual", "uint8" if legacy else "int8")
    scales = spec.scales.replace("usual", "tensor" if legacy else "first")
    if dtype == "uint8" and not legacy:
        return k.b.quantized(dtype, size / 128)
    if scales != "first":
        return scaled(dtype, shape, scales, zero_points=legacy, size=size)
    return replace(scaled(dtype, [shape[axis]], scales, zero_points=False, size=size), axis=axis)


def _bias(k: KernelBuilder, x: Tensor, w: Tensor, count: int, kind: str, terms: int) -> Tensor:
    how = "runtime" if kind == "runtime" else "constant"
    if kind == "float16":
        return k.b.op("DEQUANTIZE", k.b.constant("bias", (count,), "float16"))
    if not (k.integers and w.lattice):
        return k.b.operand("bias", (count,), how, k.dtype, MODERATE)
    dtype = "int64" if k.integers == "int16" and kind != "int32" else "int32"
    own = w.lattice.scale.squeeze() if not w.lattice.block else step(w)
    scale = np.float32(step(x) * own).astype(float)
    # The sum and the zero points' terms may be added to it in any order.
    most = integer_limits("int32")[1] - min(2 * terms * 255 * 255, 1 << 30)
    usual = (
        (30 << 8 * (k.integers == "int16")) / k.multiplier if k.multiplier else 1 / np.max(scale)
    )
    size = min(usual, most)

    def draw(rng, shape):
        if kind == "extreme":
            return scale * (most - rng.integers(0, 1 << 24, shape)) * np.resize([1, -1], shape)
        return scale * rng.uniform(-size, size, shape)

    if kind == "unscaled":
        return k.b.constant("bias", (count,), dtype, Domain(typical=(-size, size)))
    return k.b.operand("bias", (count,), how, k.b.quantized(dtype, scale), Domain(draw=draw))
