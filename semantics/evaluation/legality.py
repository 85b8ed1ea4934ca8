"""Find what makes a model illegal. No answer can be demanded for such a model.

Each check reads one legality field of the records, and knows no builtin by name.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from opgrid.flatmodel.arrays import integer_limits, is_inexact
from opgrid.flatmodel.model import Lattice, Model, Operator, Tensor
from opgrid.semantics.arithmetic.activations import FUSED
from opgrid.semantics.arithmetic.interval import SINGLE
from opgrid.semantics.operators import RECORDS
from opgrid.semantics.records.builtin import Builtin, type_name
from opgrid.semantics.records.roles import Role

_ACTIVATION_NAMES = {code: name for name, code in vars(FUSED).items() if name.isupper()}


@dataclass(frozen=True, eq=False)
class Violation:
    """One way in which an operator breaks its record's rules."""

    operator: Operator
    tensor: Tensor
    problem: str
    unsafe: bool = False  # kernels may misread memory or abort, so it is not worth a run
    by_data: bool = False  # only some data sets it off, and the meaning leaves those elements open

    def __str__(self) -> str:
        return f"{self.problem} (tensor {self.tensor.index}, {self.tensor.name!r})"


def why_illegal(model: Model) -> list[Violation]:
    """Return every violation. A legal model has none."""
    of_operators = [
        violation
        for op in model.operators()
        if (record := RECORDS.get(op.name))
        and not (op.custom and op.name.isupper())  # a custom op that took a builtin's name
        and not any(tensor and tensor.opaque for tensor in (*op.inputs, *op.outputs))
        for check in _CHECKS
        for violation in check(record, op)
    ]
    return [*of_operators, *_variable_lattices(model)]


def why_meaningless(model: Model) -> list[Violation]:
    """Return the violations that leave nothing to judge. A user's model is run despite others."""
    return [each for each in why_illegal(model) if not each.by_data]


def _variable_lattices(model: Model) -> Iterator[Violation]:
    """A variable holds bare integers, so all that write or read it must agree on what they mean."""
    names = {
        op.outputs[0]: (op.options.container, op.options.sharedName)
        for op in model.operators()
        if hasattr(op.options, "sharedName") and op.outputs
    }
    first: dict[object, Tensor] = {}
    for op in model.operators() if names else ():
        record, tensors = RECORDS.get(op.name), [t for t in (*op.inputs, *op.outputs) if t]
        if not (record and record.operand(0).role is Role.STATE and tensors):
            continue
        handle, *values = tensors
        for value in values if handle in names else ():
            earlier = first.setdefault(names[handle], value)
            if earlier.dtype == value.dtype and _differ(earlier.lattice, value.lattice):
                lattices = f"{_spelled(earlier.lattice)} and {_spelled(value.lattice)}"
                yield Violation(op, value, f"a variable has two scales and zero points, {lattices}")


def _types(record: Builtin, op: Operator) -> Iterator[Violation]:
    tensor = record.typed_tensor(op)
    # A scale on a tensor that is only moved changes nothing.
    if tensor and not record.types & {type_name(tensor), tensor.dtype if record.moves else ""}:
        yield Violation(op, tensor, f"{op.name} is not defined for {type_name(tensor)}")


def _ranks(record: Builtin, op: Operator) -> Iterator[Violation]:
    for position, tensor in enumerate(op.inputs):
        rank = record.ranks.get(position)
        # A tensor of unknown rank is stored without a shape.
        if rank and tensor and tensor.shape and len(tensor.shape) != rank:
            problem = f"operand {position} of {op.name} has {len(tensor.shape)} axes, not {rank}"
            yield Violation(op, tensor, problem)


def _activation(record: Builtin, op: Operator) -> Iterator[Violation]:
    code = getattr(op.options, "fusedActivationFunction", FUSED.NONE)
    if op.outputs and not record.may_fuse(op, code):
        name = _ACTIVATION_NAMES.get(code, code)
        yield Violation(op, op.outputs[0], f"{op.name} cannot fuse the activation {name}")


def _weights(record: Builtin, op: Operator) -> Iterator[Violation]:
    for operand, w in zip(record.operands, op.inputs, strict=False):
        if not (w and w.lattice):
            continue
        weights = f"the {'runtime' if w.constant is None else 'constant'} {w.dtype} weights"
        if operand.symmetric and w.dtype == "int8" and w.lattice.zero_point.any():
            problem = f"{weights} of {op.name} have a zero point other than 0"
            yield Violation(op, w, problem, unsafe=True)
        if operand.at_most_8_bits and w.dtype == "int16":
            yield Violation(op, w, f"{weights} of {op.name} are wider than 8 bits", unsafe=True)


def _hybrid_weights(record: Builtin, op: Operator) -> Iterator[Violation]:
    """Vector code negates a weight in 8 bits, so it needs them within -127..127."""
    data = record.typed_tensor(op)
    if not (data and is_inexact(data.dtype)):
        return
    for w in record.tensors(op, Role.WEIGHTS):
        if not (w.lattice and w.dtype in ("int8", "uint8")) or w.constant is None:
            continue
        if (w.constant.astype(np.int8) == -128).any():  # uint8 weights hold int8 values
            yield Violation(op, w, f"the weights of a hybrid {op.name} hold the int8 value -128")


def _subnormal_scales(record: Builtin, op: Operator) -> Iterator[Violation]:
    """A correct runtime may flush such a scale to zero."""
    for tensor in op.outputs:
        if tensor.lattice and 0 < (scale := tensor.lattice.scale.max()) < SINGLE.tiny:
            problem = f"an output of {op.name} has the subnormal scale {scale:.3g}"
            yield Violation(op, tensor, problem, unsafe=True)


def _kept_lattices(record: Builtin, op: Operator) -> Iterator[Violation]:
    for made in op.outputs:
        is_index = made is not op.outputs[0] and not made.lattice
        if is_index or not record.must_keep_lattice(type_name(made)):
            continue
        for given in record.tensors(op, Role.DATA):
            if given.dtype == made.dtype and _differ(given.lattice, made.lattice):
                problem = (
                    f"{op.name} must keep its data's scale and zero point, but goes from "
                    f"{_spelled(given.lattice)} to {_spelled(made.lattice)}"
                )
                yield Violation(op, given, problem)


def _fixed_lattices(record: Builtin, op: Operator) -> Iterator[Violation]:
    data = record.typed_tensor(op)
    for made in op.outputs:
        fixed = record.fixed_lattices.get(made.dtype)
        if fixed and made.lattice and data and data.dtype == made.dtype:
            wanted = Lattice(made.dtype, np.array(fixed[0]), np.array(fixed[1]))
            if _differ(made.lattice, wanted):
                problem = (
                    f"the output of {op.name} must have the scale and zero point "
                    f"{_spelled(wanted)}, not {_spelled(made.lattice)}"
                )
                yield Violation(op, made, problem)


def _overflowing_bias(record: Builtin, op: Operator) -> Iterator[Violation]:
    """Whether some 8-bit data takes an int32 sum out of range, which it would not without bias."""
    axis, biases = record.operand(1).channel_axis, record.tensors(op, Role.BIAS)
    if axis is None or not biases:
        return
    x, w, bias = record.typed_tensor(op), op.inputs[1], biases[0]
    if not (x and x.lattice and x.dtype in ("int8", "uint8") and bias.dtype == "int32"):
        return
    if not (w and w.lattice) or w.constant is None or bias.constant is None:
        return
    if w.shape[axis : axis + 1] != (bias.constant.size,):
        return
    steps, others = w.constant - w.lattice.zero_point, tuple(set(range(len(w.shape))) - {axis})
    positive, negative = np.maximum(steps, 0).sum(others), np.minimum(steps, 0).sum(others)
    least, most = (limit - x.lattice.zero_point.max() for limit in x.lattice.limits)
    low, high = positive * least + negative * most, positive * most + negative * least
    (first, last), added = integer_limits("int32"), bias.constant.ravel()
    overflows = (low >= first) & (high <= last) & ((low + added < first) | (high + added > last))
    if overflows.any():
        channel = int(overflows.argmax())
        problem = (
            f"the bias of {op.name} is {added[channel]} in channel {channel}, "
            "so the int32 sum can overflow"
        )
        yield Violation(op, bias, problem, by_data=True)


_CHECKS = (
    _weights,
    _hybrid_weights,
    _subnormal_scales,
    _types,
    _ranks,
    _activation,
    _kept_lattices,
    _fixed_lattices,
    _overflowing_bias,
)


def _differ(one: Lattice | None, other: Lattice | None) -> bool:
    """Whether copying an integer from one to the other can move its value by half a step."""
    if not (one and other):
        return one is not other
    if one.scale.size > 1 or other.scale.size > 1:  # a move may pick or reorder the channels
        return False
    ends = np.array(one.limits)
    return bool((np.abs(one.real(ends) - other.real(ends)) >= other.scale / 2).any())


def _spelled(lattice: Lattice | None) -> str:
    if lattice is None:
        return "none"
    return f"({lattice.scale.flat[0]:.7g}, {lattice.zero_point.flat[0]:.0f})"
