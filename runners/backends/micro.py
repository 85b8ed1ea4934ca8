"""TensorFlow Lite for Microcontrollers, through its Python package.

It raises the same error for every failure, and only prints why. Some refusals say "not supported",
and others look like faults until the model is looked at.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module, metadata
from typing import Any

from opgrid.flatmodel.arrays import Feed
from opgrid.flatmodel.signature import port_positions, read_ports
from .interface import BackendInfo, BackendSpec, Runtime, Unsupported, with_defaults
from .litert import NO_KERNEL, NOT_SUPPORTED, OLDER_REFUSALS
from .printed import listening

_PACKAGE = "tflite_micro.python.tflite_micro"
_FAILED_NODE = re.compile(r"^(?:(?P<why>.+)\n)?Node (?P<op>\w+) \(number \d+\w?\) failed", re.M)
_REFUSALS = re.compile(
    "requires float or int8|input dim should not exceed|input->type != expected_type"
)
_TYPE_CHECKS = re.compile(
    "type (==|!=) (kTfLite|rhs_data)|Failed to get registration"
)  # in Prepare
# Assertions by which a kernel states its limits.
_LIMITS = re.compile(
    r"NumDimensions\(\w+\) <= \w+ was not true|dimension length must not exceed"
    r"|num_inputs <= kMaxInputNum|lhs_data->type == output->type"
    r"|internal_tensors_\[i\] [!=]= nullptr"  # an LSTM with optional tensors, or without a gate
    r"|lstm_eval_common.cc:\d+ tensor->dims->size != 2 \(1 "  # one with diagonal weights
)
# Checks of a stored shape. They are faults, unless the model leaves that shape to run time.
_STORED_SHAPE = re.compile(
    r"num_input_elements != num_output_elements|output_dim != expected_dim"
    r"|bytes >= \S+ was not true|out_idx < output_dims->size|\[shape_size\] != dim_shape"
)
_NO_NUMPY_TYPE = re.compile(r"Got value of type NOTYPE")


class MicroSession:
    def __init__(self, model: bytes, arena_size: int) -> None:
        self._model = model
        # Tensors go by position, which often differs from the signature's order.
        self._inputs, self._outputs = read_ports(model)
        runtime = import_module(f"{_PACKAGE}.runtime")
        with _refusals_as_unsupported(model):
            self._interpreter = runtime.Interpreter.from_bytes(model, arena_size=arena_size)

    def invoke(self, inputs: Feed) -> Feed:
        if any(value.shape != self._inputs[name].shape for name, value in inputs.items()):
            raise Unsupported("tflite-micro cannot resize an input")
        interpreter = self._interpreter
        with _refusals_as_unsupported(self._model):
            for name, value in inputs.items():
                interpreter.set_input(value, self._inputs[name].position)
            if status := interpreter.invoke():  # it raises only for kTfLiteError
                raise RuntimeError(f"Interpreter invocation failed with status {status}.")
            return {name: interpreter.get_output(p.position) for name, p in self._outputs.items()}


class Micro:
    def __init__(self, spec: BackendSpec) -> None:
        import_module(f"{_PACKAGE}.runtime")
        self.versions = {"tflite-micro": metadata.version("tflite-micro")}
        self.settings = with_defaults(dict(spec.options), arena_size=str(32 << 20))
        self._arena_size = int(self.settings["arena_size"])

    def load(self, model: bytes) -> MicroSession:
        return MicroSession(model, self._arena_size)


@contextmanager
def _refusals_as_unsupported(model: bytes) -> Iterator[None]:
    with listening() as printed:
        try:
            yield
        except (RuntimeError, ValueError) as error:
            if reason := _refusal(model, f"{error}\n{printed()}"):
                raise Unsupported(reason) from error
            raise


def _refusal(model: bytes, said: str) -> str:
    """Return the limit of the runtime that explains a failure, or ""."""
    if _LIMITS.search(said):
        return "The model is past a limit of tflite-micro's kernel."
    if _NO_NUMPY_TYPE.search(said):
        return "tflite-micro's Python package cannot pass a tensor of this type."
    schema = import_module("tflite_micro.tensorflow.lite.micro.python.schema_py_generated")
    root = schema.Model.GetRootAs(model)
    graphs = [root.Subgraphs(i) for i in range(root.SubgraphsLength())]
    tensors = [graph.Tensors(i) for graph in graphs for i in range(graph.TensorsLength())]
    if any(tensor.Type() == schema.TensorType.STRING for tensor in tensors):
        return "tflite-micro has no string tensors."
    if _STORED_SHAPE.search(said) and any(map(_is_dynamic, tensors)):
        return "tflite-micro cannot resize a tensor."
    if node := re.search(r"Node MIRROR_PAD \(number (\d+)\) failed to invoke", said):
        padded = graphs[0].Operators(int(node[1])).Inputs(0) if len(graphs) == 1 else None
        mirrored = schema.TensorType.FLOAT32, schema.TensorType.INT8  # others fail silently
        if padded is not None and tensors[padded].Type() not in mirrored:
            return "tflite-micro mirrors only float32 and int8."
    return ""


def _is_dynamic(tensor: Any) -> bool:
    sizes = [tensor.ShapeSignature(i) for i in range(tensor.ShapeSignatureLength())]
    return -1 in sizes or not (tensor.HasRank() or tensor.ShapeLength())


def _refuses(error: str, printed: str, loading: bool) -> bool:
    patterns = [NO_KERNEL, NOT_SUPPORTED, OLDER_REFUSALS, _REFUSALS, *[_TYPE_CHECKS] * loading]
    return any(pattern.search(f"{error}\n{printed}") for pattern in patterns)


def _reason(printed: str) -> str:
    node = _FAILED_NODE.search(printed)
    return f"{node['op']}: {node['why'] or 'no reason'}" if node else ""


def _repro(spec: BackendSpec, info: BackendInfo, model: bytes) -> str:
    inputs, outputs = port_positions(model)
    return f"""
from {_PACKAGE} import runtime

interpreter = runtime.Interpreter.from_bytes(model, arena_size={int(info.settings["arena_size"])})


def run(inputs):
    for name, position in {inputs!r}.items():
        interpreter.set_input(inputs[name], position)
    interpreter.invoke()
    return {{name: interpreter.get_output(position) for name, position in {outputs!r}.items()}}
"""


RUNTIME = Runtime(Micro, "pip install --pre tflite-micro", _repro, _refuses, _reason)
