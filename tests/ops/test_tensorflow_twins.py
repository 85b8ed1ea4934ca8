"""The converter cannot emit these builtins, so TensorFlow witnesses their meanings here."""

import numpy as np
import pytest
import tensorflow as tf

from helpers import make
from opgrid.flatmodel.model import read_model
from opgrid.ops.recurrent.cells import Cell

pytestmark = pytest.mark.slow


def fake_quant(p, t):
    return tf.quantization.fake_quant_with_min_max_args(t["x"], *p["limits"], num_bits=p["bits"])


def l2_pool(p, t):
    return tf.sqrt(tf.nn.avg_pool2d(t["x"] ** 2, p["window"], p["stride"], p["padding"]))


def dilate(p, t):
    x, factors = t["x"], t["factors"]
    places = tf.where(tf.ones(x.shape)) * factors.astype("int64")
    filled = tf.fill((np.array(x.shape) - 1) * factors + 1, t["filler"])
    return tf.tensor_scatter_nd_update(filled, places, x.ravel())


def reduce_window(p, t):
    window, strides, rates = ([1, *each, 1] for each in p["window"])
    patches = tf.image.extract_patches(t["x"][None, ..., None], window, strides, rates, "VALID")[0]
    reduce = {"add": "sum", "mul": "prod"}.get(p["function"], p["function"])
    return getattr(tf, f"reduce_{reduce}")(
        tf.pad(patches, [[0, 0]] * 2 + [[1, 0]], "CONSTANT", t["start"]), -1
    )


def sparse_lookup(p, t):
    ids, weights = (
        tf.SparseTensor(t["places"].astype("int64"), t[name], t["dense_shape"].astype("int64"))
        for name in ("ids", "weights")
    )
    return tf.nn.embedding_lookup_sparse(t["table"], ids, weights, combiner=p["combiner"])


def one_step(kind):
    def twin(p, t):
        cell = Cell(kind, p.get("activation", "tanh"), p.get("features", ()))
        batch, _, units = p["sizes"]
        state = [tf.zeros((batch, size)) for size in cell.state_sizes(units).values()]
        return cell.step(t, t["x"], state)[0]

    return twin


def sequence(kind):
    def twin(p, t):
        cell = Cell(kind, p.get("activation", "tanh"), p.get("features", ()))
        x = t["x"] if p["time_major"] else t["x"].swapaxes(0, 1)
        states = [[tf.zeros((x.shape[1], n)) for n in cell.state_sizes(p["units"]).values()]]
        for step in x:
            states.append(cell.step(t, step, states[-1]))
        return tf.stack([state[0] for state in states[1:]], 0 if p["time_major"] else 1)

    return twin


TWINS = {
    "fake_quant/float/random/*,shape=67": fake_quant,
    "kernel_l2_pool_2d/float/random/*window=*x*": l2_pool,
    "dilate/float/random/dtype=float32,*": dilate,
    "reduce_window/float/random/dtype=float32,*": reduce_window,
    "embedding_lookup_sparse_builtin/float/random/*": sparse_lookup,
    "rnn_cell/float/random/*": one_step("rnn"),
    "lstm_cell/float/random/*": one_step("lstm"),
    "unidirectional_sequence_lstm_variants/float/random/*": sequence("lstm"),
}


@pytest.mark.parametrize("pattern", TWINS)
def test_tensorflow_gives_the_ideal_values(pattern):
    cases = [each.unpacked() for each in make(pattern).values() if each.info.shipped]
    assert len(cases) > 3
    for case in cases:
        first = case.invocations[0]
        constants = {t.name: t.constant for t in read_model(case.model).tensors()}
        wanted = TWINS[pattern](case.params, {**constants, **first.inputs})
        ideal = first.outputs["y"].accepted.ideal
        np.testing.assert_allclose(ideal, wanted, rtol=1e-4, atol=1e-5, err_msg=case.id)
