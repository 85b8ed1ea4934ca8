"""Tensor lists, which the converter lowers to slices and concatenations of one stacked tensor."""

from typing import Any

import tensorflow as tf

from opgrid import Tensors, grid, op_set
from opgrid.generators.converter import xla
from opgrid.generators.converter.tf_private import DYNAMIC_UPDATE_SLICE
from opgrid.ops.common import KINDS, SUMMANDS

raw = tf.raw_ops
DTYPES = ["float32", "int32"]
OTHER_DTYPES = ["float16", "int8", "int16", "int64", "uint8", "bool"]
UPDATABLE = ["float16", "bfloat16", "int8", "int16", "int32", "int64", "bool"]
ELEMENTS = [(), (17,), (3, 5), (2, 1, 3, 2)]


def list_of(t: Tensors, length, element, dtype):
    x = t.input("x", (length, *element), dtype)
    return raw.TensorListFromTensor(tensor=x, element_shape=dims(element))


def dims(element) -> Any:
    return tf.constant([-1 if size is None else size for size in element], tf.int32)


def stacked(handle, element, dtype) -> Any:
    return raw.TensorListStack(
        input_handle=handle, element_shape=dims(element), element_dtype=dtype
    )


@op_set(emits="RESHAPE")
@grid("shapes", length=[1, 4], element=ELEMENTS[1:], dtype=DTYPES)
@grid("dynamic shapes", length=[None], element=[(3, 5)], dtype=["float32"], values="random")
@grid("dtypes", length=[4], element=[(3, 5)], dtype=OTHER_DTYPES)
def tensor_list_concat(t: Tensors, length, element, dtype):
    return raw.TensorListConcatV2(
        input_handle=list_of(t, length, element, dtype),
        element_shape=dims(element),
        leading_dims=tf.constant([], tf.int64),
        element_dtype=dtype,
    ).tensor


@op_set(emits="GATHER")
@grid(length=[4], element=ELEMENTS, index=[0, 3], kind=KINDS, dtype=DTYPES)
@grid(length=[None], element=[(67,)], index=[1], kind=KINDS, dtype=DTYPES + OTHER_DTYPES[1:])
def tensor_list_get_item(t: Tensors, length, element, index, kind, dtype):
    return raw.TensorListGetItem(
        input_handle=list_of(t, length, element, dtype),
        index=t.given("index", index, kind),
        element_shape=dims(element),
        element_dtype=dtype,
    )


def with_item(t: Tensors, length, element, index, kind, dtype):
    handle = raw.TensorListSetItem(
        input_handle=list_of(t, length, element, dtype),
        index=t.given("index", index, kind),
        item=t.input("item", element, dtype),
    )
    return stacked(handle, element, dtype)


@op_set(emits="CONCATENATION")
@grid(length=[4], element=ELEMENTS, index=[0, 2, 3], kind=KINDS, dtype=DTYPES)
@grid(length=[None], element=[(17,)], index=[1], kind=["runtime"], dtype=DTYPES + OTHER_DTYPES)
def tensor_list_set_item(t: Tensors, length, element, index, kind, dtype):
    return with_item(t, length, element, index, kind, dtype)


# A length that is known to the converter leaves no operator.
@op_set(emits="SHAPE", values="random")
@grid("shapes", length=[None, 0], element=ELEMENTS, dtype=DTYPES)
@grid("dtypes", length=[None], element=[(3,)], dtype=OTHER_DTYPES)
@grid("static length", length=[4], element=[(3,)], dtype=["float32"])
def tensor_list_length(t: Tensors, length, element, dtype):
    return raw.TensorListLength(input_handle=list_of(t, length, element, dtype))


@op_set(emits=lambda size: "SLICE" if size < 4 else "CONCATENATION")
@grid(length=[4], element=ELEMENTS, size=[1, 3, 6], kind=KINDS, dtype=DTYPES)
@grid(length=[None], element=[(17,)], size=[0, 2, 5], kind=["runtime"], dtype=["float32", "int64"])
def tensor_list_resize(t: Tensors, length, element, size, kind, dtype):
    handle = list_of(t, length, element, dtype)
    resized = raw.TensorListResize(input_handle=handle, size=t.given("size", size, kind))
    return stacked(resized, element, dtype)


@op_set(emits="WHILE")
@grid(length=[1, 4], element=[(None,), (None, 17), (2, None, 3), (3, 5)], dtype=DTYPES)
def tensor_list_dynamic_shape(t: Tensors, length, element, dtype):
    """A loop fills a list whose elements' shape is known only at run time."""
    x = t.input("x", element, dtype, SUMMANDS)
    empty = raw.TensorListReserve(
        element_shape=tf.shape(x), num_elements=length, element_dtype=dtype
    )

    def put(i, handle):
        item = x + tf.cast(i, dtype)
        return i + 1, raw.TensorListSetItem(input_handle=handle, index=i, item=item)

    return stacked(tf.while_loop(lambda i, _: i < length, put, [0, empty])[1], element, dtype)


@op_set(emits="DYNAMIC_UPDATE_SLICE")
@grid(length=[4], element=ELEMENTS, index=[0, 2, 3], kind=KINDS, dtype=DTYPES)
@grid(length=[4, None], element=[(17,)], index=[1], kind=["runtime"], dtype=UPDATABLE)
def dynamic_update_slice(t: Tensors, length, element, index, kind, dtype):
    t.configure(**DYNAMIC_UPDATE_SLICE)
    return with_item(t, length, element, index, kind, dtype)


# Shape, the update's shape, and its start. A start that does not fit is clamped.
UPDATES = [
    ((67,), (17,), (33,)),
    ((5, 17), (2, 7), (-1, 12)),
    ((5, 17), (5, 17), (1, 1)),
    ((3, 4, 5), (2, 4, 5), (1, 0, 0)),
    ((3, 4, 5), (1, 2, 3), (9, 1, -9)),
    ((2, 3, 2, 1, 3, 4), (1, 2, 2, 1, 2, 3), (1, 1, 0, 0, 0, 1)),
]


@op_set(emits="DYNAMIC_UPDATE_SLICE", float64=False)
@grid("shapes", update=UPDATES, kind=KINDS, index_type=["int32", "int64"])
@grid("dtypes", update=[((5, 17), (2, 7), (2, 3))], dtype=[*UPDATABLE, "uint8"])
@grid("large indices", update=[((5, 17), (2, 7), (2**32 + 1, 3))], index_type=["int64"])
@grid("modes", update=[((5, 17), (2, 7), (2, 3))], modes=["int8", "int8_io"])
def xla_dynamic_update_slice(
    t: Tensors, update, kind="runtime", index_type="int32", dtype="float32"
):
    x, patch = t.input("x", update[0], dtype), t.input("patch", update[1], dtype)
    return xla.dynamic_update_slice(x, patch, t.given("start", update[2], kind, index_type))
