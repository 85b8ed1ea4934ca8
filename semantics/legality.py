"""Find what makes a model illegal. No answer can be demanded for such a model."""

from opgrid.flatmodel.model import Model
from opgrid.semantics.operators import RECORDS
from .records import type_name

_SYMMETRIC_WEIGHTS = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")


def illegal_weights(model: Model) -> str:
    """Return how some weights break the quantization spec, or an empty string."""
    for op in model.operators():
        w = op.inputs[1] if op.name in _SYMMETRIC_WEIGHTS else None
        if not (w and w.lattice):
            continue
        if w.dtype == "int8" and w.lattice.zero_point.any():
            problem = "have a zero point other than 0"
        elif w.dtype == "int16" and op.name != "FULLY_CONNECTED":
            problem = "are wider than 8 bits"
        else:
            continue
        kind = "runtime" if w.constant is None else "constant"
        return f"the {kind} {w.dtype} weights of {op.name} {problem}"
    return ""


def illegal_type(model: Model) -> str:
    """Return which builtin has a type that its record does not list, or an empty string."""
    for op in model.operators():
        record = RECORDS.get(op.name)
        if record and (tensor := record.typed_tensor(op)) and type_name(tensor) not in record.types:
            return f"{op.name} is not defined for {type_name(tensor)}"
    return ""
