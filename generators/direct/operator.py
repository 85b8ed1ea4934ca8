"""Write a one-operator flatbuffer directly, for builtins that the converter cannot emit.

The case's TensorFlow graph still states the meaning, and is cross-checked like any other.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from opgrid.flatmodel.arrays import as_tensor
from opgrid.flatmodel.writer import TensorSpec, write_operator
from opgrid.generators.converter.tensors import InputSpec, Tensors
from opgrid.generators.converter.tf_import import tf


@dataclass(frozen=True)
class Direct:
    builtin: str
    operands: Sequence[Any]
    options_type: str
    options: Mapping[str, Any]
    version: int

    def flatbuffer(self, inputs: Mapping[str, InputSpec], outputs: Mapping[str, Any]) -> bytes:
        names = {spec.tensor: name for name, spec in inputs.items()}
        operands = [None if each is None else _operand(each, names) for each in self.operands]
        results = [_spec(name, tensor) for name, tensor in outputs.items()]
        return write_operator(
            self.builtin, self.version, operands, results, self.options_type, self.options
        )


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
    t._direct = Direct(builtin, operands, options_type, options, version)


def _operand(operand: Any, input_names: Mapping[str, str]) -> TensorSpec:
    if isinstance(operand, tf.Variable):
        return _spec(operand.op.name, operand, is_state=True)
    if operand.name in input_names:
        return _spec(input_names[operand.name], operand)
    return _spec(operand.op.name, operand, constant=as_tensor(tf.get_static_value(operand)))


def _spec(name: str, tensor: Any, **details: Any) -> TensorSpec:
    return TensorSpec(name, tensor.dtype.name, tuple(tensor.shape), **details)
