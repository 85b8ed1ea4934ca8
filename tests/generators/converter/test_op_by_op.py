"""Kernels that are called one by one give what a session gives, or leave the graph to one."""

import numpy as np
import pytest

from helpers import make
from opgrid.compat.session import QuickSession
from opgrid.generators.converter.graph import new_session
from opgrid.generators.converter.op_by_op import NeedsSession, OpByOp
from opgrid.generators.converter.tf_import import tf

X = np.random.default_rng(0).normal(size=(1, 4, 4, 2))


def graph_of(function):
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float64, X.shape, "x")
        return graph, x, tf.nest.flatten(function(x))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: tf.nn.conv2d(x, np.ones((2, 2, 2, 3)), 2, "SAME"),
        lambda x: tf.split(tf.nn.leaky_relu(x, 0.3), 2, 1),
        lambda x: tf.squeeze(tf.reduce_sum(x, keepdims=True)),
        lambda x: tf.strings.as_string(tf.argmax(x, 2))[0, 0, 0],
    ],
)
def test_a_plain_graph_needs_no_session(function):
    """This fails if TensorFlow's private calls for kernels change."""
    graph, x, outputs = graph_of(function)
    got = OpByOp(graph.as_graph_def()).run([each.name for each in outputs], {x.name: X})
    with new_session(graph) as session:
        for own, wanted in zip(got, session.run(outputs, {x: X}), strict=True):
            np.testing.assert_array_equal(own, wanted, strict=True)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x + tf.random.uniform([], dtype=tf.float64),
        lambda x: tf.cond(x[0, 0, 0, 0] > 0, lambda: x, lambda: -x),
        lambda x: tf.gather(x, tf.cast(x[0, 0, 0, 0] + 50, tf.int32)),  # the kernel fails
    ],
)
def test_any_other_is_left_to_one(function):
    graph, x, (y,) = graph_of(function)
    with pytest.raises(NeedsSession):
        OpByOp(graph.as_graph_def()).run([y.name], {x.name: X})


def test_an_op_file_gets_the_answers_and_errors_of_a_session():
    graph, x, outputs = graph_of(lambda x: tf.gather(x, tf.cast(x[0, 0, 0, 0], tf.int32)))
    with QuickSession(graph) as session:
        np.testing.assert_array_equal(session.run(outputs, {x: X.astype("f4")}), X.astype("f4"))
        np.testing.assert_array_equal(session.run({"y": outputs[0]}, {"x:0": X})["y"], X[0])
        with pytest.raises(ValueError, match="Cannot feed value of shape"):
            session.run(outputs, {x: X[:, :2]})
        with pytest.raises(tf.errors.InvalidArgumentError, match="is not in"):
            session.run(outputs, {x: X + 50})


def test_a_subnormal_float32_on_the_way_is_not_flushed():
    """LRN has no float64 kernel. With a flushed factor, TensorFlow would accuse the converter."""
    case_id = "local_response_norm/float/edges/beta=1.0,radius=0,shape=1x2x3x17"
    assert make(case_id)[case_id].info.blame == "reference"
