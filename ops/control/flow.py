"""Branches and loops."""

from typing import Any

import tensorflow as tf

from opgrid import Tensors, grid, op_set
from opgrid.ops.common import FACTORS, SUMMANDS, Function

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
EVERY_DTYPE = [*FLOATS, *INTEGERS, "bool", "string", "complex64", "complex128"]

# Each pair takes two tensors. The second of `resize` changes the output's shape.
BRANCHES: dict[str, tuple[Function, Function]] = {
    "pick": (lambda a, b: a, lambda a, b: b),
    "arithmetic": (lambda a, b: a - b, lambda a, b: a * b),
    "resize": (lambda a, b: a, lambda a, b: tf.concat([b, a], 0)),
    "pair": (lambda a, b: (a + b, a), lambda a, b: (b, b - a)),
}
BOTH = [True, False]
USUAL = ["float32", "int32"]
SHAPES = [(), (2, 1, 3, 1, 5), (None, 3), (0, 3)]
WIDE = ["float32", "int64"]
COMPUTING = ["arithmetic", "resize"]
NESTINGS = ["while_in_while", "cond_in_while", "while_in_cond"]


@op_set(emits="IF")
@grid("dtypes", branches=["pick"], shape=[(2, 17)], pred=BOTH, dtype=EVERY_DTYPE)
@grid(
    "shapes",
    branches=list(BRANCHES),
    shape=[(), (67,), (2, 1, 3, 1, 5), (None, 3), (0, 3)],
    pred=BOTH,
    dtype=USUAL,
    where=lambda branches, shape: shape or branches != "resize",
)
@grid("constants", branches=COMPUTING, shape=[(3, 17)], pred=BOTH, other=["constant"])
@grid("vector condition", branches=["arithmetic"], shape=[(3, 17)], pred=[(True,), (False,)])
def cond(t: Tensors, branches, shape, pred, dtype="float32", other="runtime"):
    a, b = t.input("a", shape, dtype, FACTORS), t.operand("b", shape, other, dtype, FACTORS)
    first, second = BRANCHES[branches]
    return tf.cond(t.given("pred", pred, dtype="bool"), lambda: first(a, b), lambda: second(a, b))


@op_set(emits="IF")
@grid(index=[0, 1, 2], shape=[(), (3, 17), (None, 3)], dtype=USUAL)
def cond_nested(t: Tensors, index, shape, dtype):
    a, b = (t.input(name, shape, dtype, FACTORS) for name in "ab")
    chosen = t.given("index", index)

    def rest():
        return tf.cond(tf.equal(chosen, 1), lambda: a - b, lambda: a * b)

    return tf.cond(tf.equal(chosen, 0), lambda: a + b, rest)


@op_set(emits="WHILE")
@grid("shapes", shape=[(), (3, 17), (None, 3)], iterations=[0, 1, 5], dtype=USUAL)
@grid("long loops", shape=[(67,), (0, 3)], iterations=[20], dtype=WIDE, increment=[1, 3])
@grid("filled start", shape=[(None, 3)], iterations=[(2,)], dtype=USUAL, start=["filled"])
def while_(t: Tensors, shape, iterations, dtype, increment=1, start="given"):
    count = t.given("count", iterations)
    total = t.input("total", shape if start == "given" else (), dtype, SUMMANDS)
    step = t.input("step", shape, dtype, SUMMANDS)
    if start == "filled":
        count, total = tf.reshape(count, []), tf.fill(tf.shape(step), total)
    done, result = tf.while_loop(
        lambda i, _: i < count, lambda i, y: (i + increment, y + step), [0, total]
    )
    return {"done": done, "result": result}


@op_set(emits="WHILE")
@grid("dtypes", shape=[(2, 17)], iterations=[1], dtype=EVERY_DTYPE)
@grid("cycle", shape=[(), (2, 17)], iterations=[1, 4], dtype=["float32", "string"], last=["first"])
@grid("shapes", shape=SHAPES, iterations=[0, 1, 2], dtype=["float32", "int8", "string"])
def while_carry(t: Tensors, shape, iterations, dtype, last="kept"):
    """A loop that shifts three tensors by one place. The last stays, or takes the first's value."""
    state = [*(t.input(name, shape, dtype) for name in "abc"), t.given("count", iterations)]
    specs = [tf.TensorSpec.from_tensor(each) for each in state]
    more = tf.function(lambda a, b, c, n: n > 0, autograph=False)
    move = tf.function(
        lambda a, b, c, n: (b, c, a if last == "first" else c, n - 1), autograph=False
    )
    # The raw op, because `tf.while_loop` puts an int32 counter of its own first.
    return tf.raw_ops.StatelessWhile(
        input=state,
        cond=more.get_concrete_function(*specs),
        body=move.get_concrete_function(*specs),
        output_shapes=[spec.shape for spec in specs],
    )


@op_set(emits="WHILE")
@grid(
    change=["grow", "shrink"],
    shape=[(5,), (5, 17)],
    iterations=[0, 1, 5],
    dtype=["float32", "int32", "int64", "uint8", "bool", "string"],
    where=lambda change, dtype: (change, dtype) != ("grow", "string"),  # no such CONCATENATION
)
def while_resize(t: Tensors, change, shape, iterations, dtype):
    """The carried tensor has another shape after each iteration."""
    count, x = t.given("count", iterations), t.input("x", shape, dtype)

    def body(i, y):
        return i + 1, tf.concat([y, x[:2]], 0) if change == "grow" else y[1:]

    shapes = [tf.TensorShape(()), tf.TensorShape((None, *shape[1:]))]
    return tf.while_loop(lambda i, _: i < count, body, [0, x], shapes)[1]


@op_set(emits="WHILE")
@grid(nesting=NESTINGS, shape=[(), (3, 17), (None, 3)], iterations=[0, 3], dtype=USUAL)
def while_nested(t: Tensors, nesting, shape, iterations, dtype):
    count = t.given("count", iterations)
    total, step = (t.input(name, shape, dtype, SUMMANDS) for name in ("total", "step"))

    def repeat(times, body, start) -> Any:
        loop = tf.while_loop(lambda i, _: i < times, lambda i, y: (i + 1, body(i, y)), [0, start])
        return loop[1]

    def add_up(times, y) -> Any:
        return repeat(times, lambda _, y: y + step, y)

    def add_or_subtract(i, y):
        return tf.cond(tf.equal(i, 1), lambda: y - step, lambda: y + step)

    if nesting == "while_in_cond":
        return tf.cond(count > 0, lambda: add_up(count, total), lambda: step)
    return repeat(count, add_up if nesting == "while_in_while" else add_or_subtract, total)
