"""Changes of type."""

import numpy as np
import tensorflow as tf

from opgrid import Domain, Tensors, grid, op_set
from opgrid.ops.modes import RANGES
from .comparisons import every_bit
from .shared import ANY

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64"]
FLOATS = ["float32", "float16", "bfloat16", "float64"]
DTYPES = [*FLOATS, *INTEGERS, "bool", "complex64"]
ODD_SHAPES = [(), (None, 3), (0, 5), (2, 1, 2, 1, 3, 2, 3)]
MORE_SHAPES = [*ODD_SHAPES, (131,)]


def castable(dtype: str, to: str) -> Domain:
    """A float outside the target's range has no defined integer value."""
    if dtype in (*FLOATS, "complex64") and "int" in to:
        # Inside the limits by more than bfloat16's rounding; if unsigned, past the signed range.
        return Domain(low=np.iinfo(to).min * 0.98, high=np.iinfo(to).max * 0.98, finite=True)
    return ANY


@op_set(emits="CAST")
@grid("dtypes", dtype=DTYPES, to=DTYPES, where=lambda dtype, to: dtype != to)
@grid("from float32", dtype=["float32"], to=DTYPES[1:], shape=MORE_SHAPES, values="random")
@grid("to float32", dtype=DTYPES[1:], to=["float32"], shape=MORE_SHAPES, values="random")
@grid("odd shapes", dtype=["float32"], to=["int32"], shape=[(), (None, 3), (0, 3)])
@grid("wide types", dtype=["float32"], to=["uint64", "complex128"], values="random")
def cast(t: Tensors, dtype, to, shape=(3, 17)):
    return tf.cast(t.input("x", shape, dtype, castable(dtype, to)), to)


PLAIN = [*INTEGERS, "uint64", "float16", "float32", "float64"]


# A wider type takes up the last axis, and a narrower one adds an axis.
@op_set(emits="BITCAST", values=["random", "edges"], float64=False)
@grid(dtype=PLAIN, to=PLAIN, where=lambda dtype, to: dtype != to)
@grid(dtype=["float32", "uint8", "int64"], to=["int16", "int32"], shape=ODD_SHAPES)
def bitcast(t: Tensors, dtype, to, shape=(3, 11)):
    ratio = np.dtype(to).itemsize // np.dtype(dtype).itemsize
    domain = every_bit(dtype) if "int" in dtype else ANY
    return tf.bitcast(t.input("x", (*shape, ratio) if ratio > 1 else shape, dtype, domain), to)


ENDS = {
    "input": {"inference_input_type": tf.float32},
    "output": {"inference_output_type": tf.float32},
    "both": {"inference_input_type": tf.float32, "inference_output_type": tf.float32},
}
INTEGER_IO = ["int8_io", "uint8_io", "16x8"]
QUANTIZED_SHAPES = [(), (131,), (2, 3, 17), (2, 3, 1, 2, 7), (None, 33), (0, 3)]
# The first has a step of exactly 1/16, so that its ties are exact.
LIMITS = [(-8, 7.9375), (-1, 3), (0, 6), (-5, 0)]
EMITS = {"input": "QUANTIZE", "output": "DEQUANTIZE", "both": ["QUANTIZE", "DEQUANTIZE"]}


# `floats` says whether the model's input or output stays float; `limits` go to a fake_quant op.
@op_set(emits=lambda floats: EMITS[floats], modes=INTEGER_IO, values=["random", "edges"])
@grid("shapes", shape=QUANTIZED_SHAPES, floats=["input", "output"])
@grid("ranges", calibration=["ordinary", *RANGES], floats=list(ENDS))
@grid("large values", huge=[True], floats=["input"], values="edges")
@grid("fake quant", limits=LIMITS, shape=[(131,), (2, 3, 17)], modes=["float", "dynamic"])
@grid("bits", limits=[(-1, 3)], bits=[8, 16], narrow=[False, True], modes=["float", "dynamic"])
@grid("four bits", limits=[(-1, 3)], bits=[4], narrow=[False, True], modes="dynamic")
def quantize(
    t: Tensors, shape=(131,), floats="both", huge=False, limits=None, bits=8, narrow=False
):
    edges = [1e4, 5e9, 1e30, -1e4, -5e9, -1e30] if huge else []
    x = t.input("x", shape, domain=Domain(typical=(-3, 5), edges=edges, off_lattice=True))
    if limits:
        return tf.quantization.fake_quant_with_min_max_args(x, *limits, bits, narrow)
    t.configure(**ENDS[floats])
    return tf.reshape(x, [1, -1])  # an exact op, for the converter to quantize
