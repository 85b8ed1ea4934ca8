"""Find what makes a model illegal. No answer can be demanded for such a model."""

from opgrid.flatmodel.model import Model, Tensor
from opgrid.semantics.arithmetic.interval import SINGLE
from opgrid.semantics.operators import RECORDS
from opgrid.semantics.records.builtin import type_name


def illegal_weights(model: Model) -> str:
    """Return how some weights break the quantization spec, or an empty string."""
    for op in model.operators():
        operands = RECORDS[op.name].operands if op.name in RECORDS else ()
        for operand, w in zip(operands, op.inputs, strict=False):
            if not (w and w.lattice):
                continue
            if operand.symmetric and w.dtype == "int8" and w.lattice.zero_point.any():
                problem = "have a zero point other than 0"
            elif operand.at_most_8_bits and w.dtype == "int16":
                problem = "are wider than 8 bits"
            else:
                continue
            kind = "runtime" if w.constant is None else "constant"
            return f"the {kind} {w.dtype} weights of {op.name} {problem}"
    return ""


def illegal_scale(model: Model) -> str:
    """Return which tensor has a scale that a correct runtime may flush to zero."""
    for op in model.operators():
        for tensor in op.outputs:
            if tensor.lattice and 0 < (scale := tensor.lattice.scale.max()) < SINGLE.tiny:
                return f"an output of {op.name} has the subnormal scale {scale:.3g}"
    return ""


def illegal_rescaling(model: Model) -> str:
    """Return which builtin only copies one tensor, and yet changes its scale or zero point."""
    for op in model.operators():
        record = RECORDS.get(op.name)
        for made in op.outputs if record and record.moves else ():
            given = [t for t in op.inputs if t and t.dtype == made.dtype]
            if len(given) == 1 and _quantization(given[0]) != _quantization(made):
                return f"{op.name} must keep its operand's scale and zero point"
    return ""


def illegal_type(model: Model) -> str:
    """Return which builtin has a type that its record does not list, or an empty string."""
    for op in model.operators():
        record = RECORDS.get(op.name)
        if record and (tensor := record.typed_tensor(op)) and type_name(tensor) not in record.types:
            return f"{op.name} is not defined for {type_name(tensor)}"
    return ""


def _quantization(tensor: Tensor) -> list[set[float]]:
    """Sets, because a move may put the channels in another order."""
    lattice = tensor.lattice
    return [set(each.flat) for each in (lattice.scale, lattice.zero_point)] if lattice else []
