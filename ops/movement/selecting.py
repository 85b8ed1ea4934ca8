"""Choose between tensors, and find the elements that are true."""

import numpy as np
import tensorflow as tf

from opgrid import Domain, Tensors, grid, op_set
from opgrid.ops.modes import KERNEL_MODES, WEIGHTLESS
from .shared import BYTES, CORE, RANKS, WITHOUT_16X8, WRAPPED, ranged

SELECTED = [*CORE, "int8", "int16", "uint32", "bool"]
SEARCHED = [*BYTES, "uint32", "bool"]
# Zeros must be common, or nearly every element is found.
SPARSE = Domain(typical=(-1, 1), edges=[0] * 20)
# Never near each other, so that a quantized comparison has one answer.
ODD = Domain(draw=lambda rng, shape: rng.choice([-3, -1, 1, 3], shape))
EVEN = Domain(draw=lambda rng, shape: rng.choice([-2, 0, 2], shape))
BROADCASTS = [((17,), (17,)), ((3, 1), (3, 17)), ((), (2, 5)), ((None, 3), (3,))]
SAME_SHAPES = [((17,), (17,)), (RANKS[3],) * 2, (RANKS[5],) * 2]
DYNAMIC_RANK_7 = ((None, 2, 2, 1, 1, 2, 3), (2, 2, 1, 1, 1, 3))
ROWS = [((5,), (5, 17)), ((4,), (4, 3, 2, 3)), ((), (67,))]
ODD_ROWS = [((None,), (None, 5)), ((0, 3), (0, 3)), ((), ())]
ODD_TRIPLES = [((None, 1), (5,), (None, 5)), ((0, 3), (3,), ()), ((1,), (), (1, 1))]
TRIPLE = ((4, 17), (17,), (4, 1))  # the shapes of the condition and of both operands
TRIPLES = [TRIPLE, ((33,), (2, 33), ()), ((3, 1, 5), (), (4, 1))]
TRIPLES += [((2, 1, 4, 1), (3, 1, 5), (2, 3, 4, 5)), ((2, 1, 2, 1, 3), (3, 1, 2, 1), (2, 2, 3))]
MATRIX = ((3, 4),)
FIND = ["indices"]


def where_builtin(form: str, shapes: tuple[object, ...]) -> str:
    if form == "indices":
        return "WHERE"
    return "SELECT" if form != "select" or shapes[0] == shapes[1] else "SELECT_V2"


@op_set(emits=where_builtin, modes=KERNEL_MODES)
@grid("broadcasts", shapes=BROADCASTS, form=["select"])
@grid("dtypes", shapes=SAME_SHAPES, form=["select"], dtype=SELECTED)
@grid("indices", shapes=[((17,),), MATRIX], form=FIND, dtype=["bool", "float32"], modes="float")
@grid("all false", shapes=[MATRIX], form=FIND, dtype=["bool"], all_false=[True], values="random")
@grid("high ranks", shapes=[DYNAMIC_RANK_7], form=["select"], modes="float")
# In `tf.compat.v1.where`, a vector condition picks whole rows.
@grid("rows", shapes=ROWS, form=["rows"], dtype=SELECTED)
@grid("odd shapes", shapes=ODD_ROWS, form=["rows"], dtype=CORE)
@grid("modes", shapes=[((4, 17),) * 2, ((None, 5),) * 2], form=["less"], modes=WEIGHTLESS)
def where(t: Tensors, shapes, form, dtype="float32", all_false=False):
    if all_false:
        return tf.where(t.given("condition", np.zeros(shapes[0]), dtype="bool"))
    if form == "indices":
        return tf.where(t.input("condition", shapes[0], dtype))
    condition = t.input("condition", shapes[0], "bool") if form != "less" else None
    a, b = t.input("a", shapes[1], dtype), t.input("b", shapes[1], dtype)
    if form == "less":
        condition = t.input("c", shapes[0], domain=ODD) < t.input("d", shapes[0], domain=EVEN)
    return (tf.compat.v1.where if form == "rows" else tf.where)(condition, a, b)


@op_set(emits=lambda shapes: "SELECT_V2" if len(shapes) > 1 else "WHERE", modes=WITHOUT_16X8)
@grid("broadcasts", shapes=TRIPLES, dtype=[*SELECTED, "float16"])
@grid("odd shapes", shapes=ODD_TRIPLES, dtype=CORE)
@grid("high ranks", shapes=[(RANKS[5], (2,), (3, 1))], modes="float")
@grid("constants", shapes=[((4, 17), (4, 17), ())], last=["constant"], dtype=SELECTED)
@grid("rescaling", shapes=[TRIPLE], ranges=["unequal"], modes=(*KERNEL_MODES, *WRAPPED))
@grid("indices", shapes=[(shape,) for shape in RANKS[:5]], dtype=SEARCHED, modes="float")
@grid("odd shape indices", shapes=[((None, 5),), ((0, 3),), (RANKS[6],)], dtype=["bool", "int64"])
def where_v2(t: Tensors, shapes, dtype="float32", last="runtime", ranges="equal"):
    if len(shapes) == 1:
        return tf.where(t.input("condition", shapes[0], dtype, SPARSE))
    a = t.input("a", shapes[1], dtype, ranged(0, ranges))
    b = t.operand("b", shapes[2], last, dtype, ranged(1, ranges))
    return tf.where(t.input("condition", shapes[0], "bool"), a, b)
