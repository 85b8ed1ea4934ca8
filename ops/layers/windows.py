"""Window and rounding builtins that the converter cannot emit, with equivalent graphs."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import tensorflow as tf

from opgrid import Domain, Tensors, grid, op_set
from opgrid.generators.direct.operator import write_as

DTYPES = ["float32", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]


@op_set(emits="DILATE")
@grid(shapes=[((17,), (3,)), ((3, 5), (2, 3)), ((2, 3, 4), (1, 2, 1))], dtype=DTYPES)
@grid(shapes=[((2, 1, 2, 3, 2), (2, 3, 1, 2, 2))], dtype=["float32"], kind=["constant", "runtime"])
def dilate(t: Tensors, shapes, dtype, kind="constant"):
    shape, factors = shapes
    x, filler = t.input("x", shape, dtype), t.operand("filler", (), kind, dtype)
    write_as(t, "DILATE", [x, t.given("factors", factors, kind), filler], "DilateOptions")
    count = math.prod(shape)
    sources = np.full([(n - 1) * f + 1 for n, f in zip(shape, factors, strict=True)], count)
    sources[tuple(slice(None, None, f) for f in factors)] = np.arange(count).reshape(shape)
    return tf.gather(tf.concat([tf.reshape(x, [-1]), filler[None]], 0), sources)


# The schema's code, the TensorFlow function, and the initial value.
REDUCTIONS = {
    "add": (1, tf.reduce_sum, 0),
    "mul": (2, tf.reduce_prod, 1),
    "min": (3, tf.reduce_min, 100),
    "max": (4, tf.reduce_max, 0),
}
# Window, strides and dilations.
WINDOWS = [((2, 2), (1, 1), (1, 1)), ((1, 3), (2, 3), (1, 2)), ((2, 1), (1, 2), (3, 1))]
REDUCIBLE = ["float32", "float64", "int8", "int16", "int32", "int64", "uint8"]


def taps(shape: Any, window: Any, strides: Any, dilations: Any) -> Iterator[tuple[slice, ...]]:
    spans = list(zip(shape, window, strides, dilations, strict=True))
    for tap in product(*map(range, window)):
        yield tuple(
            slice(k * d, n - (w - 1 - k) * d, s) for k, (n, w, s, d) in zip(tap, spans, strict=True)
        )


@op_set(emits="REDUCE_WINDOW", values=["random", "edges"])
@grid(window=WINDOWS, function=list(REDUCTIONS), dtype=REDUCIBLE)
def reduce_window(t: Tensors, window, function, dtype):
    code, reduce, start = REDUCTIONS[function]
    domain = {"add": Domain(terms=4), "mul": Domain(factors=4)}.get(function, Domain())
    if function == "mul" and "float" in dtype:  # no partial product may underflow
        domain = Domain(draw=lambda rng, shape: rng.normal(size=shape))
    x = t.input("x", (5, 17), dtype, domain)
    first = t.given("start", start, "constant", dtype)
    geometry = [t.given(f"size{i}", value, "constant", "int64") for i, value in enumerate(window)]
    write_as(t, "REDUCE_WINDOW", [x, first, *geometry], "ReduceWindowOptions", reduceFunction=code)
    parts = [x[tap] for tap in taps((5, 17), *window)]
    return reduce([tf.fill(parts[0].shape, first), *parts], 0)


@op_set(emits="FAKE_QUANT", values="random", float64=False)
@grid(shape=[(67,), (2, 3, 17)], limits=[(-1, 3), (0, 6), (-6, -0.5), (0.1, 0.3)], bits=[2, 4, 8])
def fake_quant(t: Tensors, shape, limits, bits):
    low, high = limits
    step = (high - low) / (2**bits - 1)

    def clear_of_ties(rng: Any, shape: Any) -> Any:
        return step * (rng.integers(-(2**bits), 2**bits, shape) + rng.uniform(-0.4, 0.4, shape))

    x = t.input("x", shape, domain=Domain(draw=clear_of_ties))
    write_as(t, "FAKE_QUANT", [x], "FakeQuantOptions", min=low, max=high, numBits=bits)
    return tf.quantization.fake_quant_with_min_max_args(x, low, high, bits)
