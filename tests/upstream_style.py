"""Op files in upstream's style, as text."""

HEADER = """\
import copy
import functools
import random
import numpy as np
import tensorflow as tf
from tflite.python import lite
from tflite.testing.zip_test_utils import (
    ExtraConvertOptions, create_scalar_data, create_tensor_data, make_zip_of_tests,
    register_make_test_function,
)

v1 = tf.compat.v1

def feed(parameters, sess, inputs, outputs):
    values = [create_tensor_data(x.dtype, x.shape.as_list(), -1, 1) for x in inputs]
    return values, sess.run(outputs, dict(zip(inputs, values)))

def applying(function):
    def graph(parameters):
        x = v1.placeholder(parameters.get("dtype", tf.float32), parameters["shape"], name="x")
        return [x], [function(x)]
    return graph
"""

SEVERAL = """
@register_make_test_function()
def make_dense_tests(options):
    grid = {"shape": [[2, 40], [1, 48]], "fully_quantize": [False, True], "input_range": [(-1, 1)]}
    grids = [grid, {**grid, "fully_quantize": [True], "quant_16x8": [True]}]
    grids.append({"shape": [[2, 40]], "dynamic_range_quantize": [True]})
    if not options.skip_high_dimension_inputs:
        grids.append({"shape": [[1, 1, 1, 2, 40]]})
    def dense(x):
        return tf.matmul(x, create_tensor_data(np.float32, [x.shape[-1], 32], 0.1, 0.2))
    make_zip_of_tests(options, grids, applying(lambda x: dense(x * x + 1)), feed)

@register_make_test_function(name="make_learned_tests")
def anything(options):
    def graph(parameters):
        x = v1.placeholder(tf.float32, [2, 3], name="x")
        extra = v1.placeholder(tf.float32, [], name="extra") if parameters["extra"] else None
        y = x * tf.Variable(tf.random.uniform([3], 1, 2))
        return [x, extra], tf.split(y if extra is None else y + extra, 2)
    def inputs(parameters, sess, inputs, outputs):
        sess.run(v1.global_variables_initializer())
        extra = create_scalar_data(tf.float32) if parameters["extra"] else None
        values = [create_tensor_data(np.float32, [2, 3]), extra]
        return values, sess.run(outputs, dict(zip(inputs, values)))
    make_zip_of_tests(options, [{"extra": [False, True]}], graph, inputs, use_frozen_graph=True)

@register_make_test_function()
def make_words_tests(options):
    grids = [{"dtype": [tf.string, tf.int64, tf.bool], "shape": [[6], [2, 3], [5]]}]
    reshaped = applying(lambda x: tf.reshape(x, [3, 2]))
    make_zip_of_tests(options, grids, reshaped, feed, expected_tf_failures=3)

@register_make_test_function()
def make_inspected_tests(options):
    def inspect(convert, options, *arguments, **named):
        model, log = convert(options, *arguments, **named)
        if len(lite.Interpreter(model_content=model).get_tensor_details()) > 2:
            raise RuntimeError("more than one operator")
        return model, log
    options.tflite_convert_function = functools.partial(inspect, options.tflite_convert_function)
    options.known_bugs = {r"shape=\\[4\\]": "two-operators"}
    twice = applying(lambda x: tf.sin(tf.abs(x)) if x.shape[0] == 4 else tf.abs(x))
    make_zip_of_tests(options, [{"shape": [[3], [4]]}], twice, feed)

@register_make_test_function()
def make_fickle_tests(options):
    def table(x):
        pairs = tf.lookup.KeyValueTensorInitializer(tf.constant([1], tf.int64), ["one"])
        words = tf.lookup.StaticHashTable(pairs, "other")
        with tf.control_dependencies([v1.tables_initializer()]):
            return words.lookup(x)
    def initialized(parameters, sess, inputs, outputs):
        sess.run(v1.global_variables_initializer())
        return feed(parameters, sess, inputs, outputs)
    layer = applying(lambda x: tf.keras.layers.Dense(2)(x + random.random()))
    make_zip_of_tests(options, [{"shape": [[1, 3]]}], layer, initialized)
    make_zip_of_tests(options, [{"shape": [[2]], "dtype": [tf.int64]}], applying(table), feed)

@register_make_test_function()
def make_wrapped_tests(options):
    options.mlir_quantizer = True  # the old one refuses DIV
    grid, graph = {"shape": [[3]], "fully_quantize": [True]}, applying(tf.nn.softsign)
    make_zip_of_tests(options, [grid], graph, feed)
    options = copy.copy(options)
    options.tflite_convert_function = functools.partial(options.tflite_convert_function)
    make_zip_of_tests(options, [{**grid, "wrapped": [True]}], graph, feed)

@register_make_test_function()
def make_softplus_tests(options):
    def large(parameters, sess, inputs, outputs):
        return [[200.0]], sess.run(outputs, {inputs[0]: [200.0]})
    make_zip_of_tests(options, [{"shape": [[1]]}], applying(tf.nn.softplus), large)

@register_make_test_function()
def make_refused_tests(options):
    apart = applying(lambda x: tf.reverse(x, [0, 2]) if len(x.shape) == 3 else tf.abs(x))
    make_zip_of_tests(options, [{"shape": [[2, 3, 2], [2]]}], apart, feed)

@register_make_test_function()
def make_erf_tests(options):
    erf = applying(lambda x: tf.math.erf(x) if x.shape[0] == 2 else -x)
    make_zip_of_tests(options, [{"shape": [[2], [3]]}], erf, feed)

@register_make_test_function()
def make_future_tests(options):
    import datetime
    soon = (datetime.date.today() + datetime.timedelta(days=20)).timetuple()[:3]
    ahead = applying(lambda x: tf.abs(x) if tf.compat.forward_compatible(*soon) else -x)
    make_zip_of_tests(options, [{"shape": [[2]]}], ahead, feed)

@register_make_test_function()
def make_many_tests(options):
    make_zip_of_tests(options, [{"shape": [[1]], "n": range(501)}], applying(tf.abs), feed)

@register_make_test_function()
def make_miscounted_tests(options):
    grids = [{"shape": [[6], [5]]}]
    make_zip_of_tests(options, grids, applying(lambda x: tf.reshape(x, [3, 2])), feed)

@register_make_test_function()
def make_useless_tests(options):
    grids = [{"shape": [[n] for n in range(1, 8)]}]
    reshaped = applying(lambda x: tf.reshape(x, [3, 2]))
    make_zip_of_tests(options, grids, reshaped, feed, expected_tf_failures=6)

@register_make_test_function()
def make_aborting_tests(options):
    grids = [{"shape": [[3]], "dtype": [tf.uint8, tf.int32]}]
    equal = applying(lambda x: tf.equal(x, np.array([0, 1, 2], x.dtype.name)))
    make_zip_of_tests(options, grids, equal, feed)
"""

OLD = """\
import tensorflow.compat.v1 as tf
from tensorflow.lite.testing import zip_test_utils
from tensorflow.lite.testing.zip_test_utils import ExtraTocoOptions
from tensorflow.python.framework import test_util

@zip_test_utils.register_make_test_function("make_old_tests")
@test_util.enable_control_flow_v2
def make_old_tests(options):
    def graph(parameters):
        x = tf.placeholder(tf.float32, [2], name="x")
        return [x], [parameters["function"](x)]
    def inputs(parameters, sess, inputs, outputs):
        x = zip_test_utils.create_tensor_data(tf.float32, [2])
        return [x], sess.run(outputs, {inputs[0]: x})
    extra = ExtraTocoOptions()
    extra.allow_custom_ops = True
    grids = [{"function": [lambda x: -x, lambda x: tf.math.erf(x)]}]
    zip_test_utils.make_zip_of_tests(options, grids, graph, inputs, extra_toco_options=extra)
"""
