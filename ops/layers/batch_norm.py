"""Batch normalization, which the converter lowers to arithmetic."""

import tensorflow as tf

from opgrid import Domain, Tensors, grid, op_set
from opgrid.ops.common import FACTORS, KINDS
from opgrid.ops.modes import FINITE, INTEGER_KERNELS

MODERATE = Domain(low=-1e4, high=1e4, finite=True)
VARIANCES = Domain(low=0, high=1e4, typical=(0.1, 4), finite=True)


def statistics(t: Tensors, channels: int, kind: str = "constant"):
    """Mean, variance, offset and scale."""
    domains = {"mean": MODERATE, "variance": VARIANCES, "offset": MODERATE, "scale": MODERATE}
    return [t.operand(name, (channels,), kind, domain=each) for name, each in domains.items()]


IMAGES = [(1, 3, 4, 5), (2, 2, 1, 17), (None, 2, 3, 4)]


@op_set(emits=("MUL", "ADD"), values=FINITE)
@grid("shapes", shape=[*IMAGES, (2, 1, 2, 3, 5)], is_training=[False, True], operands=KINDS)
@grid("epsilons", shape=[(2, 3, 1, 7)], is_training=[False, True], epsilon=[1e-4, 0.5])
@grid("modes", shape=IMAGES[:2], modes=["fp16", *INTEGER_KERNELS])
@grid("nonfinite", shape=IMAGES[:1], values="nonfinite")
def fused_batch_norm(t: Tensors, shape, epsilon=1e-3, is_training=False, operands="constant"):
    x = t.input("x", shape, domain=FACTORS)
    mean, variance, offset, scale = statistics(t, shape[-1], operands)
    given = {} if is_training else {"mean": mean, "variance": variance}
    layout = "NHWC" if len(shape) == 4 else "NDHWC"
    return tf.compat.v1.nn.fused_batch_norm(
        x, scale, offset, epsilon=epsilon, data_format=layout, is_training=is_training, **given
    )[0]


@op_set(emits=("MUL", "ADD"), values=FINITE)
@grid("shapes", shape=[(67,), (3, 33), *IMAGES], scale_after=[False, True], operands=KINDS)
@grid("epsilons", shape=[(2, 3, 1, 7)], epsilon=[1e-9, 0.5], operands=KINDS)
@grid("modes", shape=IMAGES[:2], modes=["fp16", *INTEGER_KERNELS])
def global_batch_norm(t: Tensors, shape, epsilon=1e-3, scale_after=True, operands="constant"):
    x = t.input("x", shape, domain=FACTORS)
    return tf.nn.batch_norm_with_global_normalization(
        x, *statistics(t, shape[-1], operands), epsilon, scale_after
    )
