"""Read or change a tensor's shape, and leave its elements in order."""

import tensorflow as tf

from opgrid import Domain, Tensors, grid, op_set
from opgrid.ops.common import INDEX_TYPES, KINDS
from opgrid.ops.modes import KERNEL_MODES, WEIGHTLESS
from .shared import ASSORTED, CORE, INT64, NUMBERS, RANKS, WRAPPED

# These operators never read an element.
ANY = [*ASSORTED, "bfloat16", "float64", "complex128", "uint16", "uint32", "uint64"]
RESHAPES = [((3, 4, 5), (12, 5)), ((2, 17), (-1,)), ((1,), ()), ((), (1, 1))]
RERANKED = [((67,), (1, -1, 1)), (RANKS[3], (5, -1, 3)), (RANKS[6], (3, 2, 1, 2, 1, 3, 2, 1))]
ODD_SQUEEZES = [(1, None, 1, None, 1, 2, 1, 3), (1, 0, 1, None, 1)]
NEW_SHAPES = [(-1, 2), (2, 1, 6)]
SPANS = [(0, 1, 1), (1, None, 1), (None, -1, 1), (None, None, -2)]


@op_set(emits="RESHAPE", modes=KERNEL_MODES)
@grid("shapes", shapes=RESHAPES, new_shape=KINDS)
@grid("modes", shapes=[((None, 6), (-1, 3)), ((0, 3), (3, -1))], modes=WEIGHTLESS)
@grid("dtypes", shapes=[((2, 17), (17, 2))], dtype=ANY)
@grid("ranks", shapes=RERANKED, new_shape=KINDS, dtype=ANY)
@grid("odd shapes", shapes=[((1, 1), ()), ((0, 4), (-1, 2, 2))], dtype=ASSORTED)
@grid("index types", shapes=[((2, 33), (11, -1))], new_shape=KINDS, index_dtype=INT64, dtype=CORE)
def reshape(t: Tensors, shapes, new_shape="constant", dtype="float32", index_dtype="int32"):
    x = t.input("x", shapes[0], dtype)
    return tf.reshape(x, t.given("shape", shapes[1], new_shape, index_dtype))


# A static shape and axis make a RESHAPE.
@op_set(emits="EXPAND_DIMS", modes=KERNEL_MODES)
@grid("dtypes", shape=[(), (67,), RANKS[3]], axis=[-1], kind=["runtime"], dtype=ANY)
@grid("odd shapes", shape=[(None, 17), (0, 2, 3)], axis=[0, 2, -2], kind=["constant"], dtype=CORE)
@grid("index types", shape=[(2, 33), RANKS[6]], axis=[1, -3], kind=KINDS, index_dtype=INT64)
@grid("converted io", shape=[(3, 17)], axis=[1], kind=["runtime"], modes=WRAPPED)
def expand_dims(t: Tensors, shape, axis, kind, dtype="float32", index_dtype="int32"):
    return tf.expand_dims(t.input("x", shape, dtype), t.given("axis", axis, kind, index_dtype))


# RESHAPE can stand for only one unknown size.
@op_set(emits=lambda shape: "SQUEEZE" if shape.count(None) > 1 else "RESHAPE", modes=KERNEL_MODES)
@grid("dtypes", shape=[(None, 1, None, 7, 1)], axes=[None, (1,), (-1, 1)], dtype=ANY)
@grid("shapes", shape=[(1, 67, 1), (1, 1, 1), (1, None, 1)], axes=[None, (0,), (-1,)], dtype=CORE)
@grid("odd shapes", shape=ODD_SQUEEZES, axes=[None, (0, 4), (2, 2)])
@grid("converted io", shape=[(None, None, 1)], axes=[(2,)], modes=WRAPPED)
def squeeze(t: Tensors, shape, axes, dtype="float32"):
    return tf.squeeze(t.input("x", shape, dtype), axes)


@op_set(emits="TRANSPOSE", modes=KERNEL_MODES)
@grid(shape=[(1, 4, 17, 1), (1, 3, 5, 4), (1, 1, 33, 1)], axes=[None, (0,)], dtype=CORE)
def squeeze_transpose(t: Tensors, shape, axes, dtype):
    return tf.transpose(tf.squeeze(t.input("x", shape, dtype), axes))


@op_set(emits="SHAPE", values="random")
@grid("dtypes", shape=[(None, 17), (2, 0, 3, None, 1)], out_type=INDEX_TYPES, dtype=ANY)
@grid("ranks", shape=[(None,), (None, *RANKS[6])], out_type=INDEX_TYPES, modes=KERNEL_MODES)
@grid("reshaped", shape=[(3, 4)], out_type=INDEX_TYPES, new_shape=NEW_SHAPES, modes=KERNEL_MODES)
def shape(t: Tensors, shape, out_type, dtype="float32", new_shape=None):
    x = t.input("x", shape, dtype)
    return tf.shape(tf.reshape(x, t.given("shape", new_shape)) if new_shape else x, out_type)


@op_set(emits="RANK", modes=KERNEL_MODES, values="random")
@grid(shape=[(), (2, 3, 4)], dtype=ANY)
def rank(t: Tensors, shape, dtype):
    # A known rank is folded, so put a varying number of axes in front.
    ones = t.input("ones", (None,), "int32", Domain(low=1, high=1))
    new_shape = tf.concat([ones, tf.constant(shape, "int32")], 0)
    return tf.rank(tf.reshape(t.input("x", shape, dtype), new_shape))


@op_set(emits="SHAPE", values="random")
@grid(shape=[(None, 2, 5), (3, None, 2, None, 7)], span=SPANS, out_type=INDEX_TYPES)
@grid(shape=[(None, 2, 5)], span=[(0, 2, 1)], out_type=["int32"], modes=KERNEL_MODES)
def shape_to_strided_slice(t: Tensors, shape, span, out_type):
    return tf.shape(t.input("x", shape), out_type)[slice(*span)]


@op_set(emits="ADD", values=["random", "edges"])
@grid(shape=[(4, 2), (3, 2, 17)], span=[(0, 1, 1), (-1, None, 1)], dtype=INDEX_TYPES)
def resolve_constant_strided_slice(t: Tensors, shape, span, dtype):
    """A slice of a static shape, which the converter must fold."""
    sizes = tf.shape(t.input("x", shape), dtype)[slice(*span)]
    return t.input("offset", shape[::-1], dtype, Domain(terms=2)) + sizes


IDENTITIES = {
    "identity": tf.identity,
    "identity_n": lambda x: tf.identity_n([x, x])[1],
    "snapshot": lambda x: tf.raw_ops.Snapshot(input=x),
    "stop_gradient": tf.stop_gradient,
}
EXTRAS = ["none", "output", "unread_input"]


@op_set(emits="REVERSE_V2")
@grid("operators", shape=[(67,), (2, 3, 4)], op=list(IDENTITIES), dtype=["float32", "int64"])
@grid("modes", shape=[(None, 5)], op=["identity"], modes=WEIGHTLESS)
@grid("doubled", shape=[(67,)], op=list(IDENTITIES), then=["double"], values=["random", "edges"])
def identity(t: Tensors, shape, op, dtype="float32", then="nothing"):
    """The identity vanishes, which leaves two outputs that name one tensor."""
    y = tf.reverse(IDENTITIES[op](t.input("x", shape, dtype)), [0])
    return y, IDENTITIES[op](y) * 2 if then == "double" else IDENTITIES[op](y)


@op_set(emits="CONCATENATION")
@grid(shape=[(17,), (2, 3, 5)], dtype=NUMBERS)
@grid(shape=[(17,)], dtype=["float32", "int32", "int64"], then=["equal"], values="random")
def placeholder_with_default(t: Tensors, shape, dtype, then="concat"):
    domain = Domain(ties=then == "equal")
    default = tf.compat.v1.placeholder_with_default(
        t.constant("default", shape, dtype, domain), shape
    )
    x = t.input("x", shape, dtype, domain)
    return tf.equal(default, x) if then == "equal" else tf.concat([default, x], -1)


@op_set(emits="MAXIMUM", values=("random", "edges"))
@grid("shapes", shape=[(), (67,), (2, 3, 1, 5)], extra=EXTRAS, dtype=CORE)
@grid("modes", shape=[(3, 17)], extra=["none", "output"], modes=WEIGHTLESS)
@grid("fp16", shape=[(3, 17)], extra=["none"], modes="fp16")
def constant(t: Tensors, shape, extra, dtype="float32"):
    stored = t.constant("stored", shape, dtype)
    if extra == "unread_input":
        t.input("unread", (2,), dtype)
    y = tf.maximum(t.input("x", shape, dtype), stored)
    return (y, stored) if extra == "output" else y
