"""The losses of `tf.nn`."""

import tensorflow as tf

from opgrid import Domain, Tensors, grid, op_set
from opgrid.ops.common import FACTORS, FAR, KINDS, LONG, NEAR, SHAPES, OpSet, below
from opgrid.ops.modes import KERNEL_MODES
from .elementwise import NO_INT16

PROBABILITIES = Domain(low=0, high=1, finite=True)
ROWS = [(1, 2), (67, 3), (3, 17), (2, 3, 33), (None, 17)]


@op_set(emits=["EXP", "LOG", "SELECT"])
@grid("shapes", shape=SHAPES)
@grid("modes", shape=[(3, 17)], labels_kind=KINDS, modes=NO_INT16)
@grid("int8", shape=[LONG], octaves=NEAR, modes="int8_io", values="random")
def sigmoid_cross_entropy_with_logits(t: Tensors, shape, labels_kind="runtime"):
    logits = t.input("logits", shape, domain=FACTORS)
    labels = t.operand("labels", shape, labels_kind, domain=PROBABILITIES)
    return tf.nn.sigmoid_cross_entropy_with_logits(labels, logits)


@op_set(emits=["EXP", "LOG"])
@grid("shapes", shape=SHAPES, weight=[3])
@grid("weights", shape=[(3, 17)], weight=[0, 0.25, 1])
@grid("modes", shape=[(3, 17)], weight=[3], modes=NO_INT16)
@grid("int8", shape=[LONG], weight=[3], octaves=NEAR, modes="int8_io", values="random")
def weighted_cross_entropy_with_logits(t: Tensors, shape, weight):
    logits = t.input("logits", shape, domain=FACTORS)
    labels = t.input("labels", shape, domain=PROBABILITIES)
    return tf.nn.weighted_cross_entropy_with_logits(labels, logits, float(weight))


@op_set(emits=["EXP", "SUB"])
@grid("shapes", shape=SHAPES, full=[False, True])
@grid("modes", shape=[(3, 17)], full=[False], modes=KERNEL_MODES)
@grid("int8", shape=[LONG], full=[False], modes="int8_io", values="random")
def log_poisson_loss(t: Tensors, shape, full):
    x = t.input("x", shape, domain=Domain(high=80, terms=4, factors=2))
    targets = t.input("targets", shape, domain=Domain(low=0, terms=4, factors=2, finite=True))
    return tf.nn.log_poisson_loss(targets, x, full)


@op_set(emits=["LOG_SOFTMAX", "SUM"])
@grid(shape=ROWS)
@grid(shape=[(5, 3, 17)], axis=[0, 1, -1], labels_kind=KINDS)
def softmax_cross_entropy_with_logits(t: Tensors, shape, axis=-1, labels_kind="runtime"):
    logits = t.input("logits", shape, domain=FACTORS)
    labels = t.operand("labels", shape, labels_kind, domain=PROBABILITIES)
    return tf.nn.softmax_cross_entropy_with_logits(labels, logits, axis)


@op_set(emits=["LOG_SOFTMAX", "SUM"])
@grid("shapes", shape=ROWS[:-1], label_type=["int32", "int64"])
@grid("dynamic shapes", shape=ROWS[-1:], label_type=["int32"], values="random")  # not convertible
@grid("constants", shape=[(3, 17)], label_type=["int32"], labels_kind=["constant"])
def sparse_softmax_cross_entropy_with_logits(t: Tensors, shape, label_type, labels_kind="runtime"):
    logits = t.input("logits", shape, domain=FACTORS)
    labels = t.operand("labels", shape[:-1], labels_kind, label_type, below(shape[-1]))
    return tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)


@op_set()
@grid(shape=[(67,), (3, 17), (None,)], weighted=[False, True], batch=[None, 96])
@grid(shape=[(67,)], weighted=[True], batch=[None], octaves=FAR, modes="float", values="random")
def compute_average_loss(t: Tensors, shape, weighted, batch):
    w = t.input("w", shape, domain=FACTORS) if weighted else None
    return tf.nn.compute_average_loss(t.input("x", shape, domain=FACTORS), w, batch)


CLASSES, SAMPLED = 11, 5


def sampled_loss(name: str) -> OpSet:
    """The samplers do not convert, so the candidates are inputs."""

    @op_set(name=name, emits="GATHER", values="random")
    @grid("shapes", shape=[(3, 17), (9, 4)], true=[1, 2], weights=KINDS)
    def build(t: Tensors, shape, true, weights):
        expected = Domain(low=0.1, high=1)
        candidates = (
            t.input("sampled", (SAMPLED,), "int64", below(CLASSES)),
            t.input("true_count", (shape[0], true), domain=expected),
            t.input("sampled_count", (SAMPLED,), domain=expected),
        )
        return getattr(tf.nn, name)(
            t.operand("w", (CLASSES, shape[1]), weights, domain=Domain(typical=(-1, 1))),
            t.operand("bias", (CLASSES,), weights),
            t.input("labels", (shape[0], true), "int64", below(CLASSES)),
            t.input("x", shape),
            SAMPLED,
            CLASSES,
            true,
            candidates,
            remove_accidental_hits=False,
        )

    return build


sampled_losses = [sampled_loss("nce_loss"), sampled_loss("sampled_softmax_loss")]


# TensorFlow's graph holds float32 stand-ins for log(0), so it cannot be run in float64.
@op_set(emits="WHILE", values="random", float64=False)
# Intervals grow ninefold with each frame, so only the short sequences judge any value.
@grid(frames=[3, 7], classes=[5], blank=[0, -1], time_major=[False, True])
def ctc_loss(t: Tensors, frames, classes, blank, time_major):
    logits = t.input("logits", (frames, 2, classes) if time_major else (2, frames, classes))
    labels = t.input("labels", (2, 3), "int32", Domain(low=1, high=classes - 2))
    lengths = (
        t.given("label_length", (frames // 2, frames // 3)),
        t.given("logit_length", (frames, frames - 2)),
    )
    return tf.nn.ctc_loss(labels, logits, *lengths, time_major, blank_index=blank)
