"""Write a one-operator flatbuffer directly, for builtins that the converter cannot emit.

The case's TensorFlow graph is never converted: it only gives the second opinion.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from opgrid.flatmodel.arrays import as_tensor
from opgrid.flatmodel.writer import TensorSpec, write_operator
from opgrid.generators.converter.tensors import InputSpec, Tensors
from opgrid.generators.converter.tf_import import tf


def write_as(
    t: Tensors,
    builtin: str,
    operands: Sequence[Any],
    options_type: str = "",
    version: int = 1,
    **options: Any,
) -> None:
    """Make the case's model this one operator, with the graph's outputs as its own.

    An operand is an input, a constant, None, or a `tf.Variable` of zeros for the operator's state.
    `options_type` and `options` are named as in the schema's Python classes.
    """

    def write(inputs: Mapping[str, InputSpec], outputs: Mapping[str, Any]) -> bytes:
        names = {spec.tensor: name for name, spec in inputs.items()}
        specs = [None if each is None else _operand(each, names) for each in operands]
        results = [_spec(name, tensor) for name, tensor in outputs.items()]
        return write_operator(builtin, version, specs, results, options_type, options)

    t._write_model = write


def _operand(operand: Any, input_names: Mapping[str, str]) -> TensorSpec:
    if isinstance(operand, tf.Variable):
        return _spec(operand.op.name, operand, is_state=True)
    if operand.name in input_names:
        return _spec(input_names[operand.name], operand)
    return _spec(operand.op.name, operand, constant=as_tensor(tf.get_static_value(operand)))


def _spec(name: str, tensor: Any, **details: Any) -> TensorSpec:
    return TensorSpec(name, tensor.dtype.name, tuple(tensor.shape), **details)
