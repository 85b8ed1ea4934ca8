"""Ops that convert only to custom ops. Without a kernel, TensorFlow's output is expected."""

import math
from typing import Any

import numpy as np
import tensorflow as tf

from opgrid import Domain, Tensors, grid, op_set, within
from opgrid.flatmodel.arrays import strings
from opgrid.ops.common import KINDS, PADDINGS, SUMMANDS, Function, OpSet

ODD_VOLUMES = [(1, 2, 3, 2, 17), (None, 2, 3, 4, 2)]


def pooled_sum(x, window):
    """K terms, none larger than the largest input."""
    return (math.prod(window) + 1) * np.abs(x).max()


def pool3d(name: str, function: Function, emits: str, magnitude: Function | float) -> OpSet:
    @op_set(name=name, emits=emits, bound=within(magnitude=magnitude), values="random")
    @grid(
        "windows",
        shape=[(1, 4, 5, 6, 2), (2, 3, 3, 4, 3)],
        window=[(1, 1, 1), (2, 2, 2), (3, 2, 1)],
        stride=[(1, 1, 1), (1, 2, 3)],
        padding=PADDINGS,
    )
    @grid("odd shapes", shape=ODD_VOLUMES, window=[(2, 3, 2)], values=["random", "edges"])
    def build(t: Tensors, shape, window, stride=(2, 2, 2), padding="SAME"):
        t.configure(allow_custom_ops=True)
        return function(t.input("x", shape, domain=SUMMANDS), window, stride, padding, "NDHWC")

    return build


avg_pool3d = pool3d("avg_pool3d", tf.nn.avg_pool3d, "AvgPool3D", pooled_sum)
max_pool3d = pool3d("max_pool3d", tf.nn.max_pool3d, "MaxPool3D", 0)

# The shapes of two operands that broadcast.
OPERANDS = [((2, 3), (2, 3)), ((4, 1, 3), (1, 5, 3)), ((3,), (2, 4, 3)), ((2, 4, 3), (1,))]
OPERANDS += [((), (2, 3)), ((2, 1, 3, 1, 5, 1), (4, 1, 2, 5, 1))]
# With ties, more than one index would be right.
DISTINCT = Domain(draw=lambda rng, shape: (rng.permutation(math.prod(shape)) - 99.5).reshape(shape))


@op_set(emits="MaxPoolWithArgmax", values="random", bound=within())
@grid(
    shape=[(1, 5, 6, 3), (2, 3, 4, 17)],
    window=[(2, 2), (3, 2)],
    stride=[(1, 1), (2, 3)],
    padding=PADDINGS,
    batch_in_index=[False, True],
    where=lambda shape, batch_in_index: shape[0] > 1 or not batch_in_index,
)
def max_pool_with_argmax(t: Tensors, shape, window, stride, padding, batch_in_index):
    t.configure(allow_custom_ops=True)
    x = t.input("x", shape, domain=DISTINCT)
    y, at = tf.nn.max_pool_with_argmax(
        x, window, stride, padding, include_batch_in_index=batch_in_index
    )
    return {"y": y, "at": at}


@op_set(emits="BroadcastGradientArgs", values="random", bound=within())
@grid(shapes=OPERANDS, dtype=["int32", "int64"])
def broadcast_gradient_args(t: Tensors, shapes, dtype):
    t.configure(allow_custom_ops=True)
    s0, s1 = (t.given(f"s{i}", shape, dtype=dtype) for i, shape in enumerate(shapes))
    return tuple(tf.raw_ops.BroadcastGradientArgs(s0=s0, s1=s1))


def spectrum(length) -> Domain:
    """The spectrum of a real signal. Implementations differ on the inverse of any other."""

    def draw(rng, shape):
        return np.fft.rfft2(rng.uniform(-4, 4, (*shape[:-2], *length)))

    return Domain(draw=draw)


def butterflies(x, length):
    """Each of log2(N) stages costs a few roundings of a mean over the whole spectrum."""
    size = math.prod(length)
    return 4 * (1 + math.log2(size)) * 2 * np.abs(x).sum((-2, -1), keepdims=True).max() / size


@op_set(values="random", bound=within(magnitude=butterflies), float64=False)
@grid(batch=[(), (3,), (2, 1, 2)], length=[(1, 2), (4, 4), (2, 16), (8, 4), (3, 6)])
def irfft2d(t: Tensors, batch, length):
    t.configure(allow_custom_ops=True)
    x = t.input("x", (*batch, length[0], length[1] // 2 + 1), "complex64", spectrum(length))
    return tf.signal.irfft2d(x, length)


def examples(dtype, size, dense) -> Domain:
    """Serialized examples. The second lacks the feature, and sparse ones differ in length."""

    def example(rng, row) -> Any:
        made = tf.train.Example()
        numbers = rng.integers(-(2**40), 2**40, size if dense else size + row)
        if row != 1:
            feature = made.features.feature["feature"]
            if dtype == "string":
                feature.bytes_list.value.extend(b"%d" % n for n in numbers)
            elif dtype == "int64":
                feature.int64_list.value.extend(numbers)
            else:
                feature.float_list.value.extend(numbers / 2**38)
        return made.SerializeToString(deterministic=True)

    return Domain(draw=lambda rng, shape: strings([example(rng, i) for i in range(*shape)], shape))


@op_set(emits="ParseExampleV2", values="random", bound=within(), float64=False)
@grid(
    feature_type=["float32", "int64", "string"],
    shape=[(), (17,), (2, 3)],
    dense=[True, False],
    batch=[1, 4],
    where=lambda shape, dense: dense or len(shape) < 2,
)
def parse_example(t: Tensors, feature_type, shape, dense, batch):
    t.configure(allow_custom_ops=True)
    x = t.input("x", (batch,), "string", examples(feature_type, math.prod(shape), dense))
    default = np.full(shape, b"none" if feature_type == "string" else 7).tolist()
    feature = (
        tf.io.FixedLenFeature(shape, feature_type, default)
        if dense
        else tf.io.VarLenFeature(feature_type)
    )
    y = tf.io.parse_example(x, {"feature": feature})["feature"]
    return y if dense else {"indices": y.indices, "values": y.values, "shape": y.dense_shape}


# Shape, shifts and axes. Shifts along one axis add up.
ROLLS = [
    ((67,), 5, 0),
    ((3, 17), -20, -1),
    ((3, 17), (1, 4), (0, 1)),
    ((2, 3, 5), (1, 2, -7), (2, 2, 1)),
    ((2, 1, 3, 2, 5), (0, 3), (0, -1)),
    ((None, 5), 1, 0),
]


@op_set(emits="Roll", bound=within())
@grid(roll=ROLLS, axis_kind=KINDS, dtype=["float32", "int32"])
@grid(roll=ROLLS[1:3], index_type=["int64"], dtype=["float32", "int8", "int64", "uint8", "bool"])
def roll(t: Tensors, roll, dtype, axis_kind="runtime", index_type="int32"):
    t.configure(allow_custom_ops=True)
    shape, shift, axis = roll
    return tf.roll(
        t.input("x", shape, dtype),
        t.given("shift", shift, dtype=index_type),
        t.given("axis", axis, axis_kind, index_type),
    )
