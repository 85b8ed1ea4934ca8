"""Write a one-operator flatbuffer directly, for builtins that the converter cannot emit.

The case's TensorFlow graph is never converted: it only gives the second opinion.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opgrid.flatmodel.arrays import as_tensor
from opgrid.flatmodel.model import Lattice
from opgrid.flatmodel.writer import TensorSpec, write_operator
from opgrid.generators.converter.tensors import InputSpec, Tensors
from opgrid.generators.converter.tf_import import tf


@dataclass(frozen=True, eq=False)
class Quantized:
    """A float tensor of the graph that the model holds as integers."""

    tensor: Any
    lattice: Lattice


def quantized(tensor: Any, scale: Any, zero_point: int = 0, dtype: str = "int8") -> Quantized:
    """Mark a tensor for `write_as`. Scales for each channel must broadcast against it, at its rank.

    A constant is rounded for the model only, so give it values that lie on the lattice.
    """
    stored = np.asarray(scale, np.float32).astype(np.float64)
    return Quantized(tensor, Lattice(dtype, stored, np.asarray(zero_point, np.float64)))


def write_as(
    t: Tensors,
    builtin: str,
    operands: Sequence[Any],
    options_type: str = "",
    version: int = 1,
    results: Any = (),
    **options: Any,
) -> None:
    """Make the case's model this one operator, with the graph's outputs as its own.

    An operand is an input, a constant, None, or a `tf.Variable` of zeros for the operator's state.
    Wrap it in `quantized` to store it as integers, and list such outputs in `results`.
    `options_type` and `options` are named as in the schema's Python classes.
    """

    def write(inputs: Mapping[str, InputSpec], outputs: Mapping[str, Any]) -> bytes:
        names = {spec.tensor: name for name, spec in inputs.items()}
        specs = [None if each is None else _operand(each, names) for each in operands]
        lattices = {each.tensor.name: each.lattice for each in results}
        written = [  # an output is the identity of what the set returned
            _on_lattice(_spec(name, tensor), lattices.get(tensor.op.inputs[0].name))
            for name, tensor in outputs.items()
        ]
        return write_operator(builtin, version, specs, written, options_type, options)

    t._write_model = write


def _operand(operand: Any, input_names: Mapping[str, str]) -> TensorSpec:
    if isinstance(operand, Quantized):
        return _on_lattice(_operand(operand.tensor, input_names), operand.lattice)
    if isinstance(operand, tf.Variable):
        return _spec(operand.op.name, operand, is_state=True)
    if operand.name in input_names:
        return _spec(input_names[operand.name], operand)
    return _spec(operand.op.name, operand, constant=as_tensor(tf.get_static_value(operand)))


def _on_lattice(spec: TensorSpec, lattice: Lattice | None) -> TensorSpec:
    if lattice is None:
        return spec
    constant = None if spec.constant is None else lattice.nearest(spec.constant)
    return replace(spec, dtype=lattice.dtype, constant=constant, lattice=lattice)


def _spec(name: str, tensor: Any, **details: Any) -> TensorSpec:
    return TensorSpec(name, tensor.dtype.name, tuple(tensor.shape), **details)
