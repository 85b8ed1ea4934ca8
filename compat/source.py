"""The source of an op file's cases: its own functions build each point's graph and data."""

import copy
import random
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from opgrid.base.workers.lockstep import Steps, no_steps
from opgrid.flatmodel.arrays import Array, Feed, as_tensor, blank, numpy_dtype
from opgrid.flatmodel.model import Model, as_tensor_holds
from opgrid.generators.converter.convert import Converted, Request, conversion_failure
from opgrid.generators.converter.export import ports_of, write_from_session, write_saved_model
from opgrid.generators.converter.graph import BuiltGraph, new_session, without_counters
from opgrid.generators.converter.source import Prepared, all_failed, checked_model
from opgrid.generators.converter.tf_import import tf
from opgrid.generators.declare.sets import CaseSpec
from opgrid.generators.declare.tensors import InputSpec
from opgrid.generators.declare.values import Domain
from opgrid.generators.failure import CaseFailure, in_stage
from opgrid.generators.source import Attempt, Draft, Opinion, Task
from opgrid.generators.user_errors import describe
from opgrid.semantics.bounds.bound import lattice_bound
from opgrid.suite.cases import kernels_of
from opgrid.suite.outcomes import Stage
from .converting import Samples, converter_options, mlir_convert, mode_of
from .data import RANDOM_SEED, create_tensor_data, freeze_graph
from .options import Options
from .points import parameters_at
from .registry import Call

# Any other error is a fault in the op file, and cannot be an expected failure.
_INVALID = (tf.errors.UnimplementedError, tf.errors.InvalidArgumentError, ValueError)
_UUID = re.compile(rb"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def forget_layer_names() -> None:
    """Reset Keras's layer counter, which spans graphs and whose names reach the signature."""
    if keras := sys.modules.get("keras"):
        keras.backend.clear_session(free_memory=False)


def prepare_point(call: Call, task: Task, seed: int) -> Prepared:
    (case,), place = task.cases, task.cases[0].place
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
            raise CaseFailure(Stage.INVALID_POINT, describe(error)) from error
        variables = tuple(tf.compat.v1.global_variables())
        kept = [*variables, *inputs, *outputs]
        frozen = freeze_graph(session, kept) if call.use_frozen_graph else None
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
        try:
            flatbuffer, log = wrapped(options, str(folder), described, list(results), **details)
        except RuntimeError as error:  # an op file's way to reject the model that it got
            flatbuffer, log = None, str(error)
        if not flatbuffer:
            raise conversion_failure(log)
        return bytes(flatbuffer)

    built = BuiltGraph(
        graph, definition, specs, results, {}, converter_options(options, extra, mode), variables
    )
    fed = defaults | _feed(specs, inputs, [each for each in given if each is not None])
    attempts = partial(_attempts, case, built, options, fed, _feed(results, outputs, wanted))
    own = None if wrapped is mlir_convert else convert
    request = Request(built, mode, Samples(described, params), write, task.position, own)
    if not variables:
        session.close()
    return Prepared(request, frozen or definition, attempts)


def _attempts(
    case: CaseSpec, built: BuiltGraph, options: Options, fed: Feed, wanted: Feed, made: Converted
) -> list[Steps[Attempt]]:
    """Make a draft from the op file's inputs and outputs, with upstream's tolerance."""
    try:
        if isinstance(made, CaseFailure):
            raise made
        model = checked_model(made, built)
        present = {op.name for op in model.operators()}
        if missing := set(options.expected_ops_in_converted_model or ()) - present:
            raise CaseFailure(Stage.CONVERTER, f"the model has no {min(missing)}")
        with in_stage(Stage.TENSORFLOW):
            inputs = {
                n: as_tensor_holds(fed[n], t) if n in fed else blank(t.dtype, t.shape)
                for n, t in model.inputs.items()
            }
            opinion = Opinion(
                [{n: as_tensor_holds(v, model.outputs[n]) for n, v in wanted.items()}]
            )
    except CaseFailure as failure:
        return all_failed([case], failure)
    loose = case.id.mode.is_integer
    bounds = {n: lattice_bound(t.lattice, fully_quantized=loose) for n, t in model.outputs.items()}
    draft = Draft(made, model, [inputs], opinion, bounds)
    if options.make_edgetpu_tests:  # it takes other inputs, which TensorFlow has not seen
        draft = replace(draft, inputs=[_full_range_inputs(model)], opinion=None)
    record = replace(case.as_record(), operators=kernels_of(model), upstream_tolerance=True)
    return [no_steps(Attempt(record, draft))]


def _without_uuids(definition: Any) -> Any:
    """Remove the UUID from each hash table's name, from which the converter makes its id."""
    for node in definition.node:
        if "shared_name" in node.attr and _UUID.search(node.attr["shared_name"].s):
            node.attr["shared_name"].s = node.name.encode()
    return definition


def _spec(tensor: Any) -> InputSpec:
    return InputSpec(tensor.name.partition(":")[0], (), tensor.dtype.name, Domain(), tensor.name)


def _feed(names: Any, tensors: Sequence[Any], values: Any) -> Feed:
    """Pair names with values. Op files may give fewer values than tensors, in looser types."""
    by_tensor = {t.name: _typed(v, t) for t, v in zip(tensors, values, strict=False)}
    ordered = dict.fromkeys(tensor.name for tensor in tensors)
    return {name: by_tensor[t] for name, t in zip(names, ordered, strict=True) if t in by_tensor}


def _typed(value: Any, tensor: Any) -> Array:
    dtype = tensor.dtype.base_dtype.name
    return as_tensor(value) if dtype == "string" else np.asarray(value).astype(numpy_dtype(dtype))


def _full_range_inputs(model: Model) -> Feed:
    np.random.seed(RANDOM_SEED)
    return {
        name: as_tensor(create_tensor_data(tensor.dtype, tensor.shape, 0, 255))
        for name, tensor in model.inputs.items()
    }
