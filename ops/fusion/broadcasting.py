"""Rewrites that must keep a broadcast: a constant may raise the rank or widen the result."""

from typing import Any

import numpy as np
import tensorflow as tf

from opgrid import Domain, Tensors, grid, op_set
from opgrid.ops.modes import RANDOM

ARITHMETIC = {"add": tf.add, "sub": tf.subtract, "mul": tf.multiply, "div": tf.realdiv}
POSITIVE = Domain(typical=(0.5, 2))


def _layer(t: Tensors, layer: str, x: Any) -> Any:
    depth = x.shape[-1]
    if layer == "dense":
        return tf.tensordot(x, t.constant("w", (depth, 2)), 1)
    if layer == "transpose_conv":
        w = t.constant("w", (1, 1, 2, depth))
        return tf.nn.conv2d_transpose(x, w, [*x.shape[:3], 2], 1)
    function = tf.nn.conv2d if layer == "conv" else tf.nn.depthwise_conv2d
    return function(x, t.constant("w", (1, 1, depth, 2)), [1, 1, 1, 1], "SAME")


@op_set(values=RANDOM)
@grid("images", layer=["conv", "depthwise"], op=list(ARITHMETIC), shape=[(1, 2, 3), (1, 1, 2, 3)])
@grid("dense", layer=["dense"], op=list(ARITHMETIC), shape=[(), (1,), (2, 3), (1, 1, 2, 3)])
def raised_constant_before(t, layer, op, shape):
    """A constant of rank 4 meets a smaller operand, and a layer reads the result."""
    constant = t.constant("c", (1, 1, 1, 1), domain=POSITIVE)
    return _layer(t, layer, ARITHMETIC[op](t.input("x", shape), constant))


@op_set(values=RANDOM)
@grid(layer=["dense", "conv", "depthwise", "transpose_conv"], op=list(ARITHMETIC), rank=[4, 5])
def raised_constant_after(t, layer, op, rank):
    """A layer's result meets a constant of one element, whose rank may be higher."""
    y = _layer(t, layer, t.input("x", (1, 2, 2, 3)))
    return ARITHMETIC[op](y, t.constant("c", (1,) * rank, domain=POSITIVE))


NEUTRAL = {
    "add": lambda x, splat: x + splat(0),
    "mul": lambda x, splat: x * splat(1),
    "div": lambda x, splat: x / splat(1),
    "pow": lambda x, splat: x ** splat(1),
    "square": lambda x, splat: x ** splat(2),
    "leaky_relu": lambda x, splat: tf.maximum(x * splat(0.25), x),
}


@op_set(values=RANDOM)
@grid(form=list(NEUTRAL), constant=[(), (1, 1), (2, 3)], after=["input", "dense"])
def rewritten_splat(t, form, constant, after):
    """A splat that lets the converter drop or replace an operator, and that may broadcast."""
    x = t.input("x", (3,))
    x = tf.tensordot(x, t.constant("w", (3, 3)), 1) if after == "dense" else x
    return tf.tanh(NEUTRAL[form](x, lambda value: np.full(constant, value, np.float32)))


@op_set(values=RANDOM)
@grid(shape=[(None,), (None, 3), (2, None)], factor=[0.0, 0.5])
def dynamic_product(t, shape, factor):
    """A product with zero is folded to a constant, which has no dynamic size."""
    return tf.tanh(t.input("x", shape) * factor)


@op_set(values=RANDOM)
@grid(reduce=["sum", "max", "mean"], axis=[0, 1, 2], keepdims=[False, True])
def reduced_broadcast(t, reduce, axis, keepdims):
    """The converter moves a reduction in front of the broadcast that feeds it."""
    wide = tf.broadcast_to(t.input("x", (3, 1)), (2, 3, 1))
    return getattr(tf, f"reduce_{reduce}")(wide, axis, keepdims)


@op_set(modes=["float", "int8"], values=RANDOM)
@grid(op=["add", "mul"], constant=[(), (1,), (1, 1)])
def raised_scalar(t, op, constant):
    """A constant raises a scalar's rank, and the operators after it must see that."""
    return tf.sigmoid(ARITHMETIC[op](t.input("x", ()), t.constant("c", constant, domain=POSITIVE)))


@op_set(values=RANDOM)
@grid(batch=[(), (1,), (2,)], depth=[1, 3])
def product_with_ones(t, batch, depth):
    """A product with a row of ones is a sum, and the ones may have batch axes of their own."""
    return tf.matmul(np.ones((*batch, 1, depth), np.float32), t.input("x", (1, depth)), False, True)
