"""Matrix products."""

import tensorflow as tf

from opgrid import ALL_MODES, Domain, Tensors, grid, op_set
from opgrid.ops import spaces
from opgrid.ops.common import BOTH, FACTORS, FUSED, KINDS, WEIGHTS
from opgrid.ops.modes import FINITE, INTEGER_KERNELS, KERNEL_MODES, QUANTIZED, RANDOM, RANGES, SIDES
from opgrid.ops.weights import OTHER_FLOATS, SPECIAL_WEIGHTS, finish, weights

HIGH_RANKS = [(2, 1, 3, 17), (2, 1, 2, 3, 5), (1, 2, 1, 2, 3, 5), (2, 1, 2, 1, 2, 3, 5)]
DEEP = (4, 67)
MATRICES = [(1, 1), (7, 2), (1, 33), (4, 16), (9, 67)]
INT4 = ["int4_per_tensor"]
WITH_FLOAT = ["float", *QUANTIZED]
RANKS = [(3, 17), (2, 3, 17)]


@op_set(emits="FULLY_CONNECTED", modes=KERNEL_MODES)
@grid("shapes", shape=[(1, 4), (3, 17), (2, 3, 33), (None, 17)], units=[1, 9], bias=BOTH)
@grid("modes", shape=[(3, 67), (1, 512)], units=[17], modes=ALL_MODES)
@grid("activations", shape=[(3, 17), (2, 4, 33)], units=[9], activation=FUSED)
@grid("sizes", shape=MATRICES, units=[2, 16, 33, 67], values=FINITE)
@grid(
    "transposes",
    shape=[(5, 17)],
    units=[13],
    transpose_a=BOTH,
    transpose_b=BOTH,
    filter=KINDS,
    values=FINITE,
)
@grid("odd shapes", shape=[*HIGH_RANKS, (0, 17), (None, None, 17)], units=[9], bias=BOTH)
@grid(
    "storage",
    shape=[DEEP, (2, 3, 64)],
    units=[17],
    filter=["constant", "per_tensor"],
    bias=BOTH,
    activation=["none", "relu6"],
    modes=QUANTIZED,
)
@grid("hybrid", shape=[DEEP], units=[17], activation=FUSED, modes=["fp16", "dynamic"])
@grid("int4", shape=[DEEP, (3, 64)], units=[18], filter=INT4, bias=BOTH, modes="int8_io")
@grid("int4 channels", shape=[DEEP], units=[18], filter=["int4"], modes="int8_io", values=RANDOM)
@grid("int32 bias", shape=[DEEP], units=[17], filter=["int32_bias"], bias=BOTH, modes="16x8")
@grid("special weights", shape=[DEEP], units=[17], filter=SPECIAL_WEIGHTS, modes=WITH_FLOAT)
@grid("ranges", shape=[DEEP], units=[17], calibration=RANGES, modes=INTEGER_KERNELS)
@grid("long sums", shape=[(2, 1031)], units=[5], filter=["positive"], calibration=SIDES)
@grid("dtypes", shape=[(3, 17)], units=[9], dtype=OTHER_FLOATS, values=RANDOM)
@grid("runtime filter", shape=RANKS, units=[1, 9], filter=["runtime"], bias=BOTH, modes="float")
@spaces.DENSE
def fully_connected(
    t: Tensors,
    shape,
    units,
    bias=True,
    activation="none",
    filter="constant",
    transpose_a=False,
    transpose_b=False,
    dtype="float32",
):
    x = t.input("x", shape[::-1] if transpose_a else shape, dtype, FACTORS)
    w = weights(t, (units, shape[-1]) if transpose_b else (shape[-1], units), filter, dtype)
    return finish(t, tf.matmul(x, w, transpose_a, transpose_b), bias, activation)


@op_set(emits="FULLY_CONNECTED", modes="dynamic")
@grid("shapes", shape=[(1, 128), (5, 66), (3, 67), (2, 3, 64)], units=[16, 33], bias=BOTH)
@grid("int4 channels", shape=[(4, 64)], units=[17], filter=["int4"], values=RANDOM)
@grid("activations", shape=[(4, 64), (None, 130)], units=[17], activation=["none", *FUSED])
def fully_connected_4bit_hybrid(
    t: Tensors, shape, units, bias=True, activation="none", filter="int4_per_tensor"
):
    return fully_connected.build(t, shape, units, bias, activation, filter)


BROADCASTS = [((3,), ()), ((1,), (3,)), ((2, 3), (2, 1)), ((2, 1, 2), (3, 1))]
PAIR = [((2,), (2,))]
CONSTANT = ["constant"]
BATCHES = [((2,), (2,)), ((2, 1), (3,))]
OUTER = [(1, 1), (1, 33), (17, 1), (9, 17)]


@op_set(emits="BATCH_MATMUL", modes=KERNEL_MODES)
@grid("transposes", batches=BATCHES, adjoint_a=BOTH, adjoint_b=BOTH, second=KINDS)
@grid("batches", batches=[((), (2,)), ((None,), (1,)), ((1, 2, 1), (2, 1, 2))], second=KINDS)
@grid("broadcasts", batches=BROADCASTS, adjoint_a=BOTH, adjoint_b=BOTH, values=RANDOM)
@grid("modes", batches=PAIR, inner=[133], second=CONSTANT, modes=ALL_MODES)
@grid(
    "hybrid",
    batches=PAIR,
    inner=[133],
    second=CONSTANT,
    adjoint_a=BOTH,
    adjoint_b=BOTH,
    modes="dynamic",
)
@grid("sizes", batches=PAIR, inner=[1, 16, 67], outer=OUTER, values=FINITE)
@grid("odd shapes", batches=[((0,), (1,)), ((None,), (None,))], inner=[4])
@grid("high ranks", batches=[((2, 1, 1, 2), (1, 2, 1, 2))], inner=[4], modes="float", values=RANDOM)
@grid("empty", batches=PAIR, inner=[0], modes="float", values=RANDOM)
@grid("ranges", batches=PAIR, inner=[17, 1031], calibration=RANGES, modes=INTEGER_KERNELS)
@grid("dtypes", batches=PAIR, dtype=["float16", "float64", "int32"], values=RANDOM)
@grid("int8 operands", batches=PAIR, dtype=["int8"], inner=[17, 67], adjoint_a=BOTH, adjoint_b=BOTH)
@spaces.BATCHED
def batchmatmul(
    t: Tensors,
    batches,
    inner=17,
    adjoint_a=False,
    adjoint_b=False,
    second="runtime",
    outer=(3, 5),
    dtype="float32",
):
    rows, columns = outer
    widens = dtype == "int8"  # to int32, so any value is safe
    a_shape = (*batches[0], *((inner, rows) if adjoint_a else (rows, inner)))
    b_shape = (*batches[1], *((columns, inner) if adjoint_b else (inner, columns)))
    a = t.input("a", a_shape, dtype, Domain() if widens else FACTORS)
    b = t.operand("b", b_shape, second, dtype, Domain() if widens else WEIGHTS)
    if widens:
        return tf.raw_ops.BatchMatMulV3(x=a, y=b, Tout=tf.int32, adj_x=adjoint_a, adj_y=adjoint_b)
    return tf.matmul(a, b, adjoint_a=adjoint_a, adjoint_b=adjoint_b)


@op_set(emits=lambda unfold: "FULLY_CONNECTED" if unfold else "BATCH_MATMUL", values=FINITE)
@grid("broadcasts", batches=PAIR + BROADCASTS[:3], adjoint_a=BOTH, adjoint_b=BOTH, second=KINDS)
@grid("modes", batches=PAIR + BROADCASTS[:3], second=CONSTANT, modes=INTEGER_KERNELS)
@grid("not unrolled", batches=[((4,), (4,)), ((2, 2), (2,))], unfold=[False])
def unroll_batch_matmul(
    t: Tensors, batches, adjoint_a=False, adjoint_b=False, second="runtime", unfold=True
):
    """One FULLY_CONNECTED for each matrix of the batch."""
    t.configure(unfold_batchmatmul=unfold)
    return batchmatmul.build(t, batches, 9, adjoint_a, adjoint_b, second)


SIZES = {"b": 2, "h": 3, "i": 4, "j": 17, "k": 5, "l": 6, "m": None, "n": None}
_USUAL = """
    ij,jk,ik ij,kj,ik ji,jk,ki bij,bjk,bik bij,bkj,bki bij,jk,bik ij,bjk,bik ibj,jbk,kib
    bij,jhk,bihk bihk,hkl,bil bihj,bkhj,bhik bhik,bkhj,bihj bij,bj,bi ij,j,i i,k,ik bij,bij,bi
"""
_UNUSUAL = """
    nij,jk,nik nij,njk,nik nihk,hkl,nil nij,jhk,nihk nihj,nkhj,nhik in,nk,ik ij,ij,ij ij,jk,k
    ...ij,...jk,...ik ...j,jk,...k ii,ik,k nmhk,hkl,nml nmj,jhk,nmhk
"""
# An id cannot hold a comma or an arrow, so an equation is (first, second, result).
EQUATIONS, UNUSUAL = (
    [tuple(equation.split(",")) for equation in text.split()] for text in (_USUAL, _UNUSUAL)
)


@op_set(modes=KERNEL_MODES, values=FINITE)
@grid("equations", equation=EQUATIONS, second=KINDS)
@grid("odd equations", equation=UNUSUAL, modes="float")
@grid("constants", equation=[UNUSUAL[0], *UNUSUAL[2:4]], second=CONSTANT)
def einsum(t: Tensors, equation, second="runtime"):
    shapes = [[SIZES[axis] for axis in term.replace("...", "bh")] for term in equation[:2]]
    a = t.input("a", shapes[0], domain=FACTORS)
    b = t.operand("b", shapes[1], second, domain=WEIGHTS)
    return tf.einsum("{},{}->{}".format(*equation), a, b)
