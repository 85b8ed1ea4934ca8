"""Variables and hash tables: what a model keeps between invocations."""

from typing import Any

import numpy as np
import tensorflow as tf

from opgrid import ALL_MODES, Domain, Tensors, grid, op_set
from opgrid.flatmodel.arrays import strings
from opgrid.ops.common import FACTORS, SUMMANDS, WEIGHTS

COMPLEX = ["complex64", "complex128"]
STORABLE = ["float32", "float64", "int8", "int32", "int64", "uint8", "bool", *COMPLEX]
TABLE_TYPES = [("string", "int64"), ("int64", "string")]
KEY_SHAPES = [(), (67,), (3, 17), (2, 1, 3, 1, 5), (None, 3), (0, 3)]
OTHER_TYPES = [("int64", "int64"), ("int32", "float32")]
EXPORTS = ["saved_model", "frozen"]
IN_PLACE = ["accumulate", "subtract"]


@op_set(emits=lambda use: "FULLY_CONNECTED" if use == "weights" else "ASSIGN_VARIABLE")
@grid("weights", use=["weights"], shape=[(3, 67)], export=EXPORTS, modes=ALL_MODES)
@grid("updates", use=["accumulate", "delay"], shape=[(), (3, 17)], dtype=["float32", "int32"])
@grid("high ranks", use=IN_PLACE, shape=[(2, 1, 3, 1, 11)], dtype=["float32", "int64"])
def variable(t: Tensors, use, shape, dtype="float32"):
    if use == "weights":
        x = t.input("x", shape, domain=FACTORS)
        return tf.matmul(x, t.variable("w", (shape[-1], 17), domain=WEIGHTS))
    x, state = t.input("x", shape, dtype, SUMMANDS), t.variable("state", shape, dtype)
    write = {"accumulate": state.assign_add, "subtract": state.assign_sub, "delay": state.assign}
    before = state.read_value()
    with tf.control_dependencies([before]):
        update = write[use](x)
    with tf.control_dependencies([update]):
        return {"before": tf.identity(before), "after": state.read_value()}


@op_set(emits=["VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE", "CALL_ONCE"])
@grid(shape=[(2, 17)], length=[1], dtype=[*STORABLE, "float16", "uint32"])
@grid(shape=[(), (67,), (2, 1, 3, 1, 5)], length=[2], dtype=["float32", "int8", "int64", "bool"])
def variable_queue(t: Tensors, shape, length, dtype):
    """A queue of variables that each invocation shifts by one, so they must not share memory."""
    slots = [t.variable(f"slot{i}", shape, dtype) for i in range(length)]
    queue = [t.input("x", shape, dtype), *(slot.read_value() for slot in slots)]
    with tf.control_dependencies(queue):
        updates = [slot.assign(value) for slot, value in zip(slots, queue, strict=False)]
    with tf.control_dependencies(updates):
        return tf.identity(queue[-1])


@op_set(emits=lambda inside: ["ASSIGN_VARIABLE", "IF" if inside == "cond" else "WHILE"])
@grid(inside=["cond", "while"], shape=[(), (3, 17)], count=[0, 3], dtype=["int32", "int64"])
def variable_in_subgraph(t: Tensors, inside, shape, count, dtype):
    x, state = t.input("x", shape, dtype, SUMMANDS), t.variable("state", shape, dtype)
    times = t.given("count", count)

    def add(i) -> Any:
        with tf.control_dependencies([state.assign_add(x)]):
            return [i + 1]

    if inside == "cond":
        done = tf.cond(times > 0, lambda: add(times), lambda: [times])
    else:
        done = tf.while_loop(lambda i: i < times, add, [0])
    done = tf.nest.flatten(done)
    with tf.control_dependencies(done):
        return {"done": tf.identity(done[0]), "state": state.read_value()}


def entries(numbers, dtype) -> Any:
    """A distinct key or value for each number. Integers differ only above 32 bits."""
    numbers = np.asarray(numbers)
    if dtype == "string":
        texts = [b"k" * (n % 3) + "é".encode() * (n // 3) for n in numbers.ravel().tolist()]
        return strings(texts, numbers.shape)
    return numbers if dtype == "int32" else (numbers - 2) * 2**33 + 5


@op_set(
    emits=lambda use: ["HASHTABLE", "HASHTABLE_IMPORT", f"HASHTABLE_{use.upper()}"],
    values="random",
)
@grid("shapes", types=TABLE_TYPES, size=[1, 5, 33], shape=KEY_SHAPES, use=["find"])
@grid("size", types=TABLE_TYPES, size=[1, 5, 33], shape=[(4,)], use=["size"], size_shape=[(), (1,)])
@grid(
    "defaults",
    types=TABLE_TYPES,
    size=[5],
    shape=[(17,)],
    use=["find"],
    tables=[1, 2],
    default=["constant", "runtime"],
)
@grid("dtypes", types=OTHER_TYPES, size=[5], shape=[(17,)], use=["find"])
def static_hashtable(
    t: Tensors, types, size, shape, use, tables=1, default="constant", size_shape=()
):
    key_type, value_type = types
    some_missing = Domain(
        draw=lambda rng, shape: entries(rng.integers(0, size + 3, shape), key_type)
    )
    x = t.input("x", shape, key_type, some_missing)
    missing = t.given("missing", entries(50, value_type), default, value_type)
    outputs = {}
    for i in range(tables):
        # Raw ops, because `StaticHashTable` puts a uuid in the table's name.
        table = tf.raw_ops.HashTableV2(
            key_dtype=key_type, value_dtype=value_type, shared_name=f"table{i}"
        )
        keys = tf.constant(entries(np.arange(size)[::-1], key_type), key_type)
        values = tf.constant(entries(np.arange(size) + i, value_type), value_type)
        fill = tf.raw_ops.LookupTableImportV2(table_handle=table, keys=keys, values=values)
        tf.compat.v1.add_to_collection(tf.compat.v1.GraphKeys.TABLE_INITIALIZERS, fill)
        outputs[f"found{i}"] = tf.raw_ops.LookupTableFindV2(
            table_handle=table, keys=x, default_value=missing
        )
        if use == "size":
            count = tf.raw_ops.LookupTableSizeV2(table_handle=table)
            outputs[f"size{i}"] = tf.reshape(count, size_shape) if size_shape else count
    return outputs
