"""Build one point's graph and data with an op file's own functions."""

import copy
import random
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from opgrid.flatmodel.arrays import Array, Feed, as_tensor, numpy_dtype
from opgrid.flatmodel.model import Model
from opgrid.generators.converter.convert import conversion_failure
from opgrid.generators.converter.export import ports_of, write_from_session, write_saved_model
from opgrid.generators.converter.graph import BuiltGraph, Recording, new_session, without_counters
from opgrid.generators.converter.tensors import InputSpec
from opgrid.generators.converter.tf_import import tf
from opgrid.generators.declare.values import Domain
from opgrid.generators.failure import CaseFailure
from opgrid.generators.user_errors import describe
from .converting import Samples, converter_options, mlir_convert, mode_of
from .data import RANDOM_SEED, create_tensor_data, freeze_graph
from .points import parameters_at
from .registry import Call

# Any other error is a fault in the op file, and cannot be an expected failure.
INVALID_POINT = "invalid point"
_INVALID = (tf.errors.UnimplementedError, tf.errors.InvalidArgumentError, ValueError)
_UUID = re.compile(rb"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def forget_layer_names() -> None:
    """Keras numbers its layers across graphs, and their names reach the signature."""
    if keras := sys.modules.get("keras"):
        keras.backend.clear_session(free_memory=False)


def build(call: Call, place: tuple[int, ...], seed: int) -> BuiltGraph:
    params = parameters_at(call, place)
    np.random.seed((RANDOM_SEED + seed) % 2**32)
    # Upstream leaves this one unseeded, so what files draw from it varies between points.
    random.seed(f"{seed} {place}")
    graph = tf.Graph()
    graph.seed = RANDOM_SEED + seed  # or initializers would differ from run to run
    with graph.as_default():
        try:
            with tf.device("/cpu:0"):
                inputs, outputs = call.make_graph(params)
            inputs = [each for each in inputs if each is not None]
            session = new_session(graph)
            given, wanted = call.make_test_inputs(params, session, inputs, outputs)
        except _INVALID as error:
            raise CaseFailure("tf_error", INVALID_POINT, describe(error)) from error
        variables = tuple(tf.compat.v1.global_variables())
        frozen = (
            freeze_graph(session, [*variables, *inputs, *outputs])
            if call.use_frozen_graph
            else None
        )
    definition = _without_uuids(without_counters(graph.as_graph_def()))
    random_state = np.random.get_state()  # calibration draws on from here
    specs = {spec.name: spec for spec in map(_spec, inputs)}
    results = {each.name.removesuffix(":0"): each for each in outputs}
    described = [(name, t.shape, t.dtype) for name, t in zip(specs, inputs, strict=False)]
    options, extra = copy.copy(call.options), copy.copy(call.extra)
    mode, wrapped = mode_of(options, params), options.tflite_convert_function

    with_default = [t for t in inputs if t.op.type == "PlaceholderWithDefault"]
    constants = {t.op.name: (t, tf.get_static_value(t.op.inputs[0])) for t in with_default}
    defaults = {
        name: _typed(value, t) for name, (t, value) in constants.items() if value is not None
    }

    def write(folder: Path) -> None:
        if variables:
            write_from_session(session, ports_of(built), folder)
        else:
            write_saved_model(definition, ports_of(built), folder)

    def convert(folder: Path) -> bytes:
        assert wrapped
        np.random.set_state(random_state)
        details = {"extra_convert_options": extra, "test_params": params}
        flatbuffer, log = wrapped(options, str(folder), described, list(results), **details)
        if not flatbuffer:
            raise conversion_failure(log)
        return bytes(flatbuffer)

    recording = Recording(
        inputs=defaults | _feed(specs, inputs, [each for each in given if each is not None]),
        outputs=_feed(results, outputs, wanted),
        calibration=Samples(described, params),
        write=write,
        convert=None if wrapped is mlir_convert else convert,
        must_hold=tuple(options.expected_ops_in_converted_model or ()),
        graphdef=frozen,
        other_inputs=_whole_range if options.make_edgetpu_tests else None,
    )
    chosen = converter_options(options, extra, mode)
    built = BuiltGraph(
        graph, definition, specs, results, {}, chosen, variables, recording=recording
    )
    if not variables:
        session.close()
    return built


def _without_uuids(definition: Any) -> Any:
    """A hash table's name holds one, and the converter makes the table's id of that name."""
    for node in definition.node:
        if "shared_name" in node.attr and _UUID.search(node.attr["shared_name"].s):
            node.attr["shared_name"].s = node.name.encode()
    return definition


def _spec(tensor: Any) -> InputSpec:
    return InputSpec(tensor.name.partition(":")[0], (), tensor.dtype.name, Domain(), tensor.name)


def _feed(names: Any, tensors: Sequence[Any], values: Any) -> Feed:
    """Op files may give fewer values than tensors, and in looser types."""
    by_tensor = {t.name: _typed(v, t) for t, v in zip(tensors, values, strict=False)}
    ordered = dict.fromkeys(tensor.name for tensor in tensors)
    return {name: by_tensor[t] for name, t in zip(names, ordered, strict=True) if t in by_tensor}


def _typed(value: Any, tensor: Any) -> Array:
    dtype = tensor.dtype.base_dtype.name
    return as_tensor(value) if dtype == "string" else np.asarray(value).astype(numpy_dtype(dtype))


def _whole_range(model: Model) -> Feed:
    np.random.seed(RANDOM_SEED)
    return {
        name: as_tensor(create_tensor_data(tensor.dtype, tensor.shape, 0, 255))
        for name, tensor in model.inputs.items()
    }
