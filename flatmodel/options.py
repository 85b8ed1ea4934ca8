"""Make a builtin's options from Python's spelling of the schema's names."""

import functools
import re
from collections.abc import Mapping
from typing import Any

from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from opgrid.base.errors import unknown

_TABLES = {
    name.lower().removesuffix("options"): name
    for union in (schema.BuiltinOptions, schema.BuiltinOptions2)
    for name in vars(union)
    if name.endswith("Options")
}
# The builtins whose table is not named after them.
_SHARED_TABLES = {
    "pool2d": "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D",
    "reducer": "MEAN SUM REDUCE_PROD REDUCE_MAX REDUCE_MIN REDUCE_ANY REDUCE_ALL",
    "maximumminimum": "MAXIMUM MINIMUM",
    "random": "RANDOM_UNIFORM RANDOM_STANDARD_NORMAL MULTINOMIAL",
    "l2norm": "L2_NORMALIZATION",
    "sequencernn": "UNIDIRECTIONAL_SEQUENCE_RNN",
    "conv3d": "CONV_3D_TRANSPOSE",
}
_TABLE_OF = {name: table for table, names in _SHARED_TABLES.items() for name in names.split()}
_TYPE_FIELDS = "inDataType outDataType outputType outType idxOutType quantizedBiasType"
_ENUMS = {
    "padding": schema.Padding,
    "fusedActivationFunction": schema.ActivationFunctionType,
    "weightsFormat": schema.FullyConnectedOptionsWeightsFormat,
    "kernelType": schema.LSTMKernelType,
    "mode": schema.MirrorPadMode,
    "combiner": schema.CombinerType,
    "type": schema.LSHProjectionType,
    "reduceFunction": schema.ReduceWindowFunction,
    "algorithm": schema.RngAlgorithm,
    **dict.fromkeys([*_TYPE_FIELDS.split(), "keyDtype", "valueDtype"], schema.TensorType),
}


def options_of(builtin: str, given: Mapping[str, Any]) -> Any:
    """Return the schema's options object, or None if the builtin has none.

    Names are in snake case. An enum's member may be given by its name, in any letter case, and a
    dict becomes a FlexBuffer. Defaults are the schema's, but 1 for strides and softmax's beta.
    """
    table, fields = _table_and_fields(builtin)
    for name in given.keys() - fields.keys():
        raise unknown(f"option of {builtin}", name, fields)
    ones = [name for name in fields if re.fullmatch("stride_[dhw]", name)]
    given = dict.fromkeys(ones + ["beta"] * (builtin == "SOFTMAX"), 1) | dict(given)
    return table and table(**{fields[n]: _value(fields[n], value) for n, value in given.items()})


def snake_case(field: str) -> str:
    return re.sub("([A-Z])", r"_\1", field).lower()


def choices_of(field: str) -> dict[str, int]:
    """Return the members of an option's enum by name, or nothing if it is no enum."""
    members = vars(_ENUMS[field]) if field in _ENUMS else {}
    return {name.upper(): code for name, code in members.items() if name[0] != "_"}


def flexbuffer(content: Mapping[str, Any]) -> bytes:
    return bytes(flexbuffers.Dumps(dict(content)))


@functools.cache
def _table_and_fields(builtin: str) -> tuple[Any, dict[str, str]]:
    name = _TABLES.get(_TABLE_OF.get(builtin, builtin.lower().replace("_", "")))
    table = name and getattr(schema, f"{name}T")
    fields = vars(table()) if table else ()
    return table, {snake_case(field): field for field in fields}


def _value(field: str, value: Any) -> Any:
    if isinstance(value, str) and field in _ENUMS:
        members = choices_of(field)
        if value.upper() not in members:
            raise unknown("choice", value, members)
        return members[value.upper()]
    if isinstance(value, Mapping):
        return list(flexbuffer(value))
    return list(value) if isinstance(value, tuple) else value
