"""XLA's ops in a TensorFlow graph. XLA gives their meaning, and the converter reads them too."""

from collections.abc import Sequence
from typing import Any

from .tf_import import tf
from .tf_private import gen_xla_ops

Type = tuple[Sequence[int], str]  # shape and dtype

dynamic_update_slice = gen_xla_ops.xla_dynamic_update_slice

_CALL_MODULE_VERSION = 9
_SPELLINGS = {"bool": "i1", "bfloat": "bf", "float": "f", "uint": "ui", "int": "i"}


def type_of(tensor: Any) -> Type:
    return tuple(tensor.shape), tensor.dtype.name


def mlir_type(shape: Sequence[int], dtype: str) -> str:
    for name, spelling in _SPELLINGS.items():
        dtype = dtype.replace(name, spelling)
    return f"tensor<{'x'.join([*map(str, shape), dtype])}>"


def call(operation: str, operands: Sequence[Any], results: Sequence[Type], more: str = "") -> Any:
    """Add one StableHLO operation, given in MLIR's generic form without its type.

    The operands are `%a0`, `%a1`, ... and stand in `operation` as `{operands}`, unless it names
    them itself. `more` holds the functions that it refers to.
    """
    types = [mlir_type(*type_of(operand)) for operand in operands]
    names = [f"%a{i}" for i in range(len(operands))]
    returned = ", ".join(mlir_type(*result) for result in results)
    values = ", ".join(f"%r{i}" for i in range(len(results)))
    if "{operands}" in operation:
        operation = operation.replace("{operands}", ", ".join(names))
        operation += f" : ({', '.join(types)}) -> ({returned})"
    module = f"""module @case {{
      func.func public @main({", ".join(map("{}: {}".format, names, types))}) -> ({returned}) {{
        {values} = {operation}
        return {values} : {returned}
      }}
      {more}
    }}"""
    outputs = gen_xla_ops.xla_call_module(
        operands,
        version=_CALL_MODULE_VERSION,
        module=module,
        Sout=[shape for shape, _ in results],
        Tout=[tf.as_dtype(dtype) for _, dtype in results],
        platforms=["CPU"],
    )
    return outputs[0] if len(results) == 1 else tuple(outputs)
