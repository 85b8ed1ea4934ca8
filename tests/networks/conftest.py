import numpy as np
import pytest

from helpers import opgrid

SHAPE = (6, 6, 3)


@pytest.fixture(scope="package")
def files(made_once):
    """A small classifier in each format, its data, and an extraction of it."""
    return made_once(write_classifier)


def write_classifier(folder):
    from opgrid.generators.converter.tf_import import tf

    rng, v1 = np.random.default_rng(0), tf.compat.v1
    with tf.Graph().as_default() as graph, v1.Session() as session:
        x = v1.placeholder(tf.float32, (None, *SHAPE), "image")
        y = x
        for size in ((3, 3, 3, 16), (3, 3, 16, 16)):
            w = tf.Variable(rng.normal(0, 0.2, size).astype("f4"))
            y = tf.nn.relu(tf.nn.conv2d(y, w, 1, "VALID") + 0.1)
        w = tf.constant(rng.normal(0, 0.2, (64, 5)).astype("f4"))
        y = tf.nn.softmax(tf.reshape(y, (-1, 64)) @ w, name="scores")
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, str(folder / "saved"), {"image": x}, {"scores": y})
        frozen = v1.graph_util.convert_variables_to_constants(
            session, graph.as_graph_def(), ["scores"]
        )
        samples = rng.normal(0, 1, (80, *SHAPE))
        np.savez(folder / "data.npz", x=samples, y=session.run(y, {x: samples}).argmax(-1))
    (folder / "frozen.pb").write_bytes(frozen.SerializeToString())
    converted = tf.lite.TFLiteConverter.from_saved_model(str(folder / "saved")).convert()
    (folder / "net.tflite").write_bytes(converted)
    tf.keras.Sequential([tf.keras.Input((4,)), tf.keras.layers.Dense(3)]).save(folder / "net.keras")
    made = opgrid("extract", "net.tflite", "--data", "data.npz", "--out", "cut", cwd=folder)
    assert made.returncode == 0, made.stderr
