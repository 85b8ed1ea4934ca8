"""What a builtin's version may have added beside a type, and how to see an operator use it."""

from collections.abc import Sequence

from opgrid.flatmodel.model import Operator, Tensor
from .builtin import QINT16, Addition, Types, type_name

UNKNOWN = Addition("not known", lambda op: False)


def option(field: str, text: str) -> Addition:
    """An option that is not 0."""
    return Addition(text, lambda op: getattr(op.options, field, 0))


def operand(position: int, types: Types, text: str) -> Addition:
    return Addition(text, lambda op: _any_of(op.inputs[position : position + 1], types))


def from_or_to(types: Types) -> Addition:
    text = f"from or to {', '.join(sorted(types))}"
    return Addition(text, lambda op: _any_of([op.inputs[0], op.outputs[0]], types))


def rank(least: int, text: str, position: int = 0) -> Addition:
    return Addition(text, lambda op: len(_shape(op, position)) >= least)


def by_channel(position: int, text: str) -> Addition:
    """More than one scale. A negative position is the output."""

    def used_by(op: Operator) -> object:
        tensor = op.outputs[0] if position < 0 else op.inputs[position]
        lattice = tensor and tensor.lattice
        return lattice and lattice.scale.size > 1 and not lattice.block

    return Addition(text, used_by)


def by_blocks(position: int) -> Addition:
    """Blocks with a size along each axis. Those along the last axis alone have no version."""

    def used_by(op: Operator) -> object:
        tensor = op.inputs[position]
        return tensor and tensor.lattice and isinstance(tensor.lattice.block, tuple)

    return Addition("blockwise scales with a block shape", used_by)


def hybrid(weights: int = 1) -> Addition:
    def used_by(op: Operator) -> object:
        w = op.inputs[weights]
        return w and w.lattice and not op.outputs[0].lattice and "float" in op.outputs[0].dtype

    return Addition("hybrid", used_by)


def asymmetric(weights: int = 1) -> Addition:
    return hybrid(weights) & option("asymmetricQuantizeInputs", "asymmetric data")


BROADCAST_5D = Addition(
    "broadcasting in five dimensions",
    lambda op: _shape(op, 0) != _shape(op, 1) and max(len(_shape(op, i)) for i in (0, 1)) > 4,
)
INT16_OF_ANY_SCALE = operand(0, QINT16, "qint16") & Addition(
    "scales that are no powers of two", lambda op: not getattr(op.options, "potScaleInt16", True)
)
BIAS_TYPE = option("quantizedBiasType", "a choice of the bias's type") & Addition(
    "int16 data", lambda op: op.outputs[0].dtype == "int16"
)


def _any_of(tensors: Sequence[Tensor | None], types: Types) -> bool:
    return any(tensor and type_name(tensor) in types for tensor in tensors)


def _shape(op: Operator, position: int) -> tuple[int, ...]:
    tensor = op.inputs[position]
    return tensor.shape if tensor else ()
