"""Name the tensors whose scales do not suit their values."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from opgrid.flatmodel.arrays import Array
from opgrid.flatmodel.model import Model, Operator, Tensor
from opgrid.semantics.facts import keeps_lattice
from opgrid.semantics.operators import RECORDS
from opgrid.semantics.records.roles import Role
from .well_scaled import well_chosen_step, whole_range, without_huge_values

_MOST_SATURATED = 1 / 32  # of the values' range
_MOST_COARSE = 4  # times a well-chosen step
_FITTED_BIAS = 2**30


@dataclass(frozen=True, eq=False)
class ScaleFault:
    tensor: Tensor
    text: str
    saturates: bool = False  # and otherwise its steps are too coarse
    has_huge_values: bool = False


def scale_faults(
    model: Model, values: Mapping[Tensor, Array], most_saturated: float = _MOST_SATURATED
) -> list[ScaleFault]:
    """`values` are the real ones that tensors should hold. The likeliest culprit comes first."""
    writers = {tensor: op for op in model.operators() for tensor in op.outputs}
    readers = defaultdict(list)
    for op in model.operators():
        for operand in set(op.inputs):
            readers[operand].append(op)
    faults = {
        tensor: fault
        for tensor, own in values.items()
        if tensor.constant is None and own.size and not _is_fixed(tensor, writers.get(tensor))
        if (fault := _fault(tensor, own, writers.get(tensor), readers[tensor], most_saturated))
    }

    def may_be_harmless(fault: ScaleFault) -> bool:
        """Its one reader drops the values that saturate, as a clamp does."""
        sharers = [op for op in readers[fault.tensor] if _shares_its_scale(op, fault.tensor)]
        alone = len(sharers) == len(readers[fault.tensor]) == 1
        return fault.saturates and alone and sharers[0].outputs[0] not in faults

    ranked = sorted(faults.values(), key=lambda f: (may_be_harmless(f), not f.has_huge_values))
    return ranked + [fault for op in model.operators() for fault in _stretched_weights(op)]


def _stretched_weights(operator: Operator) -> Iterator[ScaleFault]:
    """A quantizer makes the weights' steps coarser until the bias is half of the largest int32."""
    if not (record := RECORDS.get(operator.name)):
        return
    biases = (t.constant for t in record.tensors(operator, Role.BIAS) if t.lattice)
    sizes = [np.abs(each.astype(float)).max(initial=0) for each in biases if each is not None]
    if np.isclose(sizes, _FITTED_BIAS).any():
        for tensor in record.tensors(operator, Role.WEIGHTS):
            text = f"the weights of {operator.name} have coarse steps, to fit its bias into 31 bits"
            yield ScaleFault(tensor, text)


def _is_fixed(tensor: Tensor, writer: Operator | None) -> bool:
    record = RECORDS.get(writer.name) if writer else None
    return bool(record and tensor.dtype in record.fixed_lattices)


def _fault(
    tensor: Tensor,
    values: Array,
    writer: Operator | None,
    readers: list[Operator],
    most_saturated: float,
) -> ScaleFault | None:
    lattice = tensor.lattice
    assert lattice
    subject = f"the output of {writer.name}" if writer else "an input"
    low, high = (float(lattice.real(np.array(end)).mean()) for end in lattice.limits)
    span, usual = whole_range(values), without_huge_values(values)
    step = float(lattice.scale.max())
    margin = most_saturated * (span.high - span.low) or step
    if span.low < low - margin or span.high > high + margin:
        sharers = [op for op in readers if _shares_its_scale(op, tensor)]
        why = f", as the output of {sharers[0].name} does," if sharers else ""
        held, needed = f"{low:.3g} to {high:.3g}{why}", f"{span.low:.3g} to {span.high:.3g}"
        return ScaleFault(tensor, f"{subject} holds {held} but its values are {needed}", True)
    if step > _MOST_COARSE * well_chosen_step(np.array([usual.size]), lattice) > 0:
        size = np.abs(values[np.abs(values) <= usual.size]).max()
        beside = ", beside huge ones" * usual.trimmed
        text = f"{subject} has a step of {step:.3g} for values up to {size:.3g}{beside}"
        return ScaleFault(tensor, text, has_huge_values=usual.trimmed)
    return None


def _shares_its_scale(reader: Operator, tensor: Tensor) -> bool:
    made = reader.outputs[0].lattice if reader.outputs else None
    same = made and tensor.lattice and np.array_equal(made.scale, tensor.lattice.scale)
    return bool(same and keeps_lattice(reader.name))
