"""The source of an op file's cases: its own functions build each point's graph and data."""

import copy
import random
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from opgrid.flatmodel.arrays import Array, Feed, as_tensor, blank, numpy_dtype
from opgrid.flatmodel.model import Model, as_tensor_holds
from opgrid.generators.converter.convert import Request, conversion_failure
from opgrid.generators.converter.export import ports_of, write_from_session, write_saved_model
from opgrid.generators.converter.graph import BuiltGraph, without_counters
from opgrid.generators.converter.prepared import ConvertedCase, Prepared, model_with_ports_of
from opgrid.generators.converter.tf_import import tf
from opgrid.generators.declare.tensors import InputSpec
from opgrid.generators.declare.values import Domain
from opgrid.generators.failure import CaseFailure, Converted
from opgrid.generators.source import Draft, Opinion, Task
from opgrid.generators.user_errors import describe
from opgrid.semantics.comparison.tolerance import Tolerance, Units
from opgrid.suite.outcomes import Stage
from .converting import Samples, converter_options, mlir_convert, mode_of
from .data import RANDOM_SEED, create_tensor_data, freeze_graph
from .options import Options
from .points import parameters_at
from .registry import Call
from .session import QuickSession

# Any other error is a fault in the op file, and cannot be an expected failure.
_INVALID = (tf.errors.UnimplementedError, tf.errors.InvalidArgumentError, ValueError)
_UUID = re.compile(rb"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def prepare_point(call: Call, task: Task, seed: int) -> Prepared:
    place = task.cases[0].place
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
            session = QuickSession(graph)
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
    own = None if wrapped is mlir_convert else convert
    request = Request(built, mode, Samples(described, params), write, task.position, own)
    if not variables:
        session.close()
    return _Point(request, frozen or definition, options, fed, _feed(results, outputs, wanted))


@dataclass(frozen=True, eq=False)
class _Point:
    """A graph with the op file's own inputs and outputs. See `Prepared` for the methods."""

    request: Request
    graphdef: Any
    options: Options
    fed: Feed
    wanted: Feed

    def checked_model(self, converted: Converted) -> Model:
        model = model_with_ports_of(self.request.built, converted)
        present = {op.name for op in model.operators()}
        if missing := set(self.options.expected_ops_in_converted_model or ()) - present:
            raise CaseFailure(Stage.CONVERTER, f"the model has no {min(missing)}")
        return model

    def inputs(self, case: ConvertedCase) -> Sequence[Feed]:
        return [self.fed]

    def outputs(self, case: ConvertedCase) -> Sequence[Feed]:
        return [self.wanted]

    def unsnapped(self, case: ConvertedCase) -> None:
        """Upstream's generator does not judge scales."""

    def draft(self, case: ConvertedCase) -> Draft:
        model, mode = case.model, case.spec.id.mode
        tolerances = {
            name: Tolerance(units=Units.of(tensor.lattice, mode.is_integer), upstream=True)
            for name, tensor in model.outputs.items()
        }
        if self.options.make_edgetpu_tests:  # it takes other inputs, which TensorFlow has not seen
            inputs, opinion = _full_range_inputs(model), None
        else:
            inputs = {
                n: as_tensor_holds(self.fed[n], t) if n in self.fed else blank(t.dtype, t.shape)
                for n, t in model.inputs.items()
            }
            opinion = Opinion(
                [{n: as_tensor_holds(y, model.outputs[n]) for n, y in self.wanted.items()}]
            )
        return Draft(
            case.flatbuffer, model, [inputs], mode=mode, opinion=opinion, tolerances=tolerances
        )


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
