"""Functions of one tensor, element by element."""

import tensorflow as tf

from opgrid import Domain, Tensors, grid, op_set
from opgrid.ops.common import LONG, NEAR, SHAPES, by_direct
from opgrid.ops.graphs import ACTIVATIONS
from opgrid.ops.modes import INTEGER_KERNELS, KERNEL_MODES, RANGES
from .shared import ALL_SHAPES, ANY, FLOAT_ENDS, HALVED, INT8, quantized, unary

HALF_TOO = ["float32", "float16"]
COMPLEX = ["complex64", "complex128"]
ENDS = grid("converted io shapes", shape=SHAPES, modes=FLOAT_ENDS)

POSITIVE = Domain(low=0, typical=(0.25, 8))
ANGLES = Domain(typical=(-10, 10), edges=[1.5707964, 3.1415927, -3.1415927, 6.2831855, 355])
# Just under a half, where adding 0.5 rounds up; float32's largest tie; and the end of int32.
NEAR_INTEGERS = Domain(edges=[0.49999997, -0.49999997, 3.5, 2**23 - 0.5, 2**23 + 1, -(2**31)])
PAST_SIX = Domain(typical=(-4, 9))


@op_set(emits="ABS", modes=KERNEL_MODES)
@grid("shapes", shape=ALL_SHAPES, dtype=["float32", "int16", "int32"])
@grid("converted io", shape=SHAPES, modes=FLOAT_ENDS)
@grid("ranges", shape=[(67,)], calibration=RANGES, modes=INTEGER_KERNELS)
def abs_(t: Tensors, shape, dtype="float32"):
    # The most negative integer has no absolute value.
    return tf.abs(t.input("x", shape, dtype, ANY if dtype == "float32" else HALVED))


neg = unary("neg", tf.negative, "NEG", dtypes=[*HALF_TOO, "int32", "int64"])
sign = unary("sign", tf.sign, "SIGN", dtypes=["float32", "float64", "int32"], integers=ANY)
logical_not = unary("logical_not", tf.logical_not, "LOGICAL_NOT", dtypes=["bool"], values="random")

ceil = unary("ceil", tf.math.ceil, "CEIL", NEAR_INTEGERS)
floor = unary("floor", tf.floor, "FLOOR", NEAR_INTEGERS)
round_ = unary("round", tf.round, "ROUND", NEAR_INTEGERS)

SQUARED = Domain(terms=2, factors=2, finite=True)
AS_MUL = ["float16", "int16", "int32", "int64", "uint32", "complex64"]  # squares that become MUL
PRODUCTS = grid("dtypes", shape=[(67,)], dtype=AS_MUL)
square = unary("square", tf.square, "SQUARE", integers=SQUARED, more=[PRODUCTS])
sqrt = unary("sqrt", tf.sqrt, "SQRT", POSITIVE, kernels=INTEGER_KERNELS)
rsqrt = unary("rsqrt", tf.math.rsqrt, "RSQRT", POSITIVE, kernels=INTEGER_KERNELS)
log = unary("log", tf.math.log, "LOG", POSITIVE, kernels=INTEGER_KERNELS)
exp = unary(
    "exp",
    tf.exp,
    "EXP",
    Domain(edges=[-87, 88]),
    kernels=INTEGER_KERNELS,
    ranges=["one_sided", "tiny"],
    more=[ENDS, grid("float16", shape=[(67,)], dtype=["float16"], values="random")],
)
sin = unary("sin", tf.sin, "SIN", ANGLES, HALF_TOO)
cos = unary("cos", tf.cos, "COS", ANGLES, HALF_TOO)

sigmoid = unary("sigmoid", tf.sigmoid, "LOGISTIC", kernels=INTEGER_KERNELS, more=[ENDS])
tanh = unary("tanh", tf.tanh, "TANH", ANY, HALF_TOO, INTEGER_KERNELS)
elu = unary("elu", tf.nn.elu, "ELU")
INTEGERS = grid("dtypes", shape=[(67,)], dtype=["int32", "int64"])
relu = unary("relu", tf.nn.relu, "RELU", kernels=INTEGER_KERNELS, integers=ANY, more=[INTEGERS])
relu6 = unary("relu6", tf.nn.relu6, "RELU6", PAST_SIX, kernels=INTEGER_KERNELS)
relu1 = unary("relu1", ACTIVATIONS["relu1"], "RELU_N1_TO_1", kernels=INT8)
SIXFOLD = Domain(typical=(-5, 5), terms=2)  # six times x must be finite
hardswish = unary(
    "hardswish", lambda x: x * tf.nn.relu6(x + 3) * (1 / 6), "HARD_SWISH", SIXFOLD, kernels=INT8
)

complex_abs = unary("complex_abs", tf.abs, "COMPLEX_ABS", dtypes=COMPLEX, integers=ANY)
real = unary("real", tf.math.real, "REAL", dtypes=COMPLEX, integers=ANY)
imag = unary("imag", tf.math.imag, "IMAG", dtypes=COMPLEX, integers=ANY)


@op_set(emits=["EXP", "LOG"], modes=KERNEL_MODES)
@grid("shapes", shape=SHAPES)
@ENDS
@grid("int8", shape=[LONG], octaves=NEAR, modes="int8_io", values="random")
def softplus(t: Tensors, shape):
    return tf.nn.softplus(t.input("x", shape))


@op_set(emits="GELU", modes=KERNEL_MODES)
@grid("shapes", shape=ALL_SHAPES, approximate=[False, True])
@quantized(INTEGER_KERNELS, RANGES, shape=(67,))
def gelu(t: Tensors, shape, approximate=False):
    return tf.nn.gelu(t.input("x", shape), approximate)


@op_set(emits="LEAKY_RELU", modes=KERNEL_MODES)
@grid("shapes", shape=ALL_SHAPES)
@grid("slopes", shape=[(67,), (1, 2, 3, 17)], alpha=[0.0, 0.01, 0.75, 2.5, -0.5, -3.0])
@grid("unit slope", shape=[(67,)], alpha=[1.0], modes="float", values="random")
@quantized(INTEGER_KERNELS, RANGES, shape=(67,))
def leaky_relu(t: Tensors, shape, alpha=None):
    return tf.raw_ops.LeakyRelu(features=t.input("x", shape), alpha=alpha)


IMAGE = (2, 3, 2, 7)
# An input and its slopes, which have size 1 along the axes that share them.
SLOPES = [
    *((IMAGE, each) for each in [(3, 2, 7), (1, 1, 7), (3, 1, 7), (1, 2, 1), (1, 1, 1), (7,), ()]),
    (IMAGE, IMAGE),
    ((2, 67), (67,)),
    ((3, 17), (17,)),
    ((2, 3, 33), (1, 33)),
    ((2, 2, 1, 3, 5), (2, 1, 1, 5)),
    ((None, 17), (17,)),
    ((0, 3), (3,)),
]
NUMBERS = ["float32", "int32", "int64"]
UNFOLDED = [(None,), (None, 33), (2, None, 1, 2, 7), (0, 3)]


# The converter fuses only constant slopes.
@op_set(emits="PRELU", modes=["float", *INT8], source=lambda slopes: by_direct(slopes == "runtime"))
@grid("broadcasts", shapes=SLOPES)
@grid("runtime slopes", shapes=SLOPES[:11], slopes=["runtime"], modes="float")
@grid("fp16", shapes=[SLOPES[1]], modes="fp16")
@quantized(INT8, RANGES, shapes=SLOPES[1])
@grid("int8", shapes=[((61, 17), (17,))], modes="int8_io", values="random")
def prelu(t, shapes, slopes="constant"):
    x = t.input("x", shapes[0], domain=Domain(factors=2))
    domain = Domain(typical=(-1, 2), factors=2, finite=True)
    alpha = t.operand("alpha", shapes[1], slopes, domain=domain)
    if slopes == "runtime":
        return t.op("PRELU", x, alpha)
    return tf.nn.relu(x) + -alpha * tf.nn.relu(-x)


# Only a dynamic shape keeps the op. Zeros alone would pass a kernel that writes nothing.
@op_set(emits="ZEROS_LIKE")
@grid("odd shapes", shape=UNFOLDED, dtype=NUMBERS, then=["nothing", "maximum"])
@grid("static shapes", shape=[(3, 17)], dtype=NUMBERS, then=["maximum"])
@grid("folded to relu", shape=[(3, 17)], dtype=["float32"], then=["floor_at"])
@grid("dtypes", shape=[(None, 33)], dtype=["bool", "int8", "int16", "uint32"], values="random")
def zeros_like(t: Tensors, shape, dtype, then="nothing"):
    x = t.input("x", shape, dtype)
    zeros = tf.raw_ops.ZerosLike(x=x)
    if then == "floor_at":  # for a known shape this is a constant, and the whole a RELU
        return tf.maximum(x, tf.zeros_like(x))
    return tf.maximum(zeros, x) if then == "maximum" else zeros
