"""The facts about one operator of a model on which a runtime's limits usually depend."""

import functools
import re
from typing import Any

from ai_edge_litert import schema_py_generated as schema

from opgrid.flatmodel.model import Operator, Tensor
from opgrid.semantics.facts import channel_axis, has_runtime_sizes
from opgrid.suite.cases import Kernel

Facts = dict[str, Any]

_OPERANDS = 4  # later ones have no facts of their own
_SHORT = 6  # a constant of this many integers or fewer is an axis, a size or a permutation
_ENUMS = {"fused_activation_function": schema.ActivationFunctionType, "padding": schema.Padding}
_OF_OPERATORS = (
    "type version rank dynamic runtime_sizes empty quantized output_type broadcasts batch depth "
    "same_scales"
)
_OF_FILTERS = "filter_height filter_width"
_OF_OPERANDS = "type rank constant value per_channel sparse"


def facts_of(operator: Operator) -> Facts:
    """docs/guides/support.md lists the names. Values are numbers, booleans or text."""
    inputs = [tensor for tensor in operator.inputs if tensor]
    tensors = [*inputs, *operator.outputs]
    facts: Facts = {
        "type": Kernel.of(operator).dtype or "none",
        "version": operator.version,
        "rank": max((len(tensor.shape) for tensor in tensors), default=0),
        "dynamic": any(tensor.dynamic for tensor in tensors),
        "runtime_sizes": has_runtime_sizes(operator),
        "empty": any(0 in tensor.shape for tensor in tensors),
        "quantized": any(tensor.lattice for tensor in tensors),
    }
    if operator.outputs:
        facts["output_type"] = operator.outputs[0].dtype
    if len(inputs) == 2 and inputs[0].dtype == inputs[1].dtype:
        facts["broadcasts"] = inputs[0].shape != inputs[1].shape
    if len(inputs) == 2 and inputs[0].lattice and inputs[1].lattice:
        facts["same_scales"] = bool(inputs[0].lattice.scale.max() == inputs[1].lattice.scale.max())
    if inputs and inputs[0].shape:
        facts["depth"] = inputs[0].shape[-1]
    if operator.outputs and len(operator.outputs[0].shape) == 4:
        facts["batch"] = operator.outputs[0].shape[0]
    if channel_axis(operator.name) is not None and len(inputs) > 1 and len(inputs[1].shape) == 4:
        facts["filter_height"], facts["filter_width"] = inputs[1].shape[1:3]
    for position, tensor in enumerate(operator.inputs[:_OPERANDS]):
        facts |= {f"input{position}_{name}": value for name, value in _of_operand(tensor).items()}
    return facts | options_in_words(operator.options)


@functools.cache
def fact_names() -> frozenset[str]:
    unions = (*vars(schema.BuiltinOptions), *vars(schema.BuiltinOptions2))
    tables = (getattr(schema, f"{name}T") for name in unions if hasattr(schema, f"{name}T"))
    options = (_snake_case(field) for table in tables for field in vars(table()))
    operands = (f"input{i}_{name}" for i in range(_OPERANDS) for name in _OF_OPERANDS.split())
    return frozenset([*_OF_OPERATORS.split(), *_OF_FILTERS.split(), *operands, *options])


def _of_operand(tensor: Tensor | None) -> Facts:
    if tensor is None:
        return {"type": "none"}
    constant = tensor.constant
    facts: Facts = {
        "type": tensor.dtype,
        "rank": len(tensor.shape),
        "constant": constant is not None,
        "per_channel": bool(tensor.lattice and tensor.lattice.scale.size > 1),
        "sparse": bool(tensor.sparse),
    }
    is_index = tensor.dtype in ("int32", "int64") and not tensor.lattice
    if constant is not None and is_index and 0 < constant.size <= _SHORT:
        numbers = constant.ravel().tolist()
        facts["value"] = numbers[0] if len(numbers) == 1 else " ".join(map(str, numbers))
    return facts


def options_in_words(options: object) -> Facts:
    facts = {}
    for field, value in vars(options).items() if options else ():
        name = _snake_case(field)
        if name in _ENUMS and type(value) is int:
            value = next((k for k, v in vars(_ENUMS[name]).items() if v == value), value)
        if type(value) in (bool, int, float, str) and "subgraph" not in name and value == value:
            facts[name] = float(f"{value:.6g}") if type(value) is float else value
    return facts


@functools.cache
def _snake_case(field: str) -> str:
    name = re.sub("(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", field).lower()
    return f"option_{name}" if name in _OF_OPERATORS.split() else name
