"""The scales and zero points that the quantization spec fixes for some builtins' outputs."""

import numpy as np

from opgrid.flatmodel.model import Lattice
from opgrid.semantics.operators import RECORDS

_SHARES = {"int8": (2**-8, -128), "uint8": (2**-8, 0), "int16": (2**-15, 0)}
_UNIT = {"int8": (2**-7, 0), "uint8": (2**-7, 128), "int16": (2**-15, 0)}
_FIXED = {
    "LOGISTIC": _SHARES,
    "SOFTMAX": _SHARES,
    "TANH": _UNIT,
    "L2_NORMALIZATION": _UNIT,
    "LOG_SOFTMAX": {"int8": (2**-4, 127), "uint8": (2**-4, 255)},
}
# These keep their operand's lattice, as do all that only move values.
_KEEPING = {
    *("AVERAGE_POOL_2D", "MAX_POOL_2D", "RESIZE_BILINEAR", "MAXIMUM", "MINIMUM"),
    *("REDUCE_MAX", "REDUCE_MIN", "TOPK_V2", "SCATTER_ND"),
}


def required_lattice(builtin: str, data: Lattice) -> Lattice | None:
    """Return the lattice that the output must have for such data, or None if it is free."""
    if fixed := _FIXED.get(builtin, {}).get(data.dtype):
        return Lattice(data.dtype, np.array(fixed[0]), np.array(float(fixed[1])))
    return data if keeps_lattice(builtin) else None


def keeps_lattice(builtin: str) -> bool:
    return builtin in _KEEPING or (builtin in RECORDS and RECORDS[builtin].moves)
