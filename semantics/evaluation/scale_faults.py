"""Name the tensors whose scales do not suit their values."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from opgrid.flatmodel.arrays import Array
from opgrid.flatmodel.model import Model, Operator, Tensor
from opgrid.semantics.facts import keeps_lattice
from opgrid.semantics.operators import RECORDS
from .well_scaled import well_chosen_step, whole_range, without_huge_values

_MOST_SATURATED = 1 / 32  # of the values' range
_MOST_COARSE = 4  # times a well-chosen step


@dataclass(frozen=True, eq=False)
class ScaleFault:
    tensor: Tensor
    text: str
    # It saturates just before an operator that may drop those values anyway, such as a clamp.
    may_be_harmless: bool = False


def scale_faults(model: Model, values: Mapping[Tensor, Array]) -> list[ScaleFault]:
    """`values` are the real ones that tensors should hold. The likeliest culprit comes first."""
    writers = {tensor: op for op in model.operators() for tensor in op.outputs}
    readers: dict[Tensor | None, list[Operator]] = {}
    for op in model.operators():
        for tensor in set(op.inputs):
            readers.setdefault(tensor, []).append(op)
    faults = [
        fault
        for tensor, own in values.items()
        if tensor.constant is None and own.size and not _is_fixed(tensor, writers.get(tensor))
        for fault in _faults(tensor, own, writers.get(tensor), readers.get(tensor, []))
    ]
    return sorted(faults, key=lambda fault: fault.may_be_harmless)


def _is_fixed(tensor: Tensor, writer: Operator | None) -> bool:
    record = RECORDS.get(writer.name) if writer else None
    return bool(record and tensor.dtype in record.fixed_lattices)


def _faults(
    tensor: Tensor, values: Array, writer: Operator | None, readers: list[Operator]
) -> Iterator[ScaleFault]:
    lattice = tensor.lattice
    assert lattice
    subject = f"the output of {writer.name}" if writer else "an input"
    low, high = (float(lattice.real(np.array(end)).mean()) for end in lattice.limits)
    span, usual = whole_range(values), without_huge_values(values)
    margin, step = _MOST_SATURATED * (span.high - span.low), float(lattice.scale.max())
    if span.low < low - margin or span.high > high + margin:
        sharers = [op for op in readers if _shares_its_scale(op, tensor)]
        why = f", as the output of {sharers[0].name} does," if sharers else ""
        ranges = (
            f"{low:.3g} to {high:.3g}{why} but its values are {span.low:.3g} to {span.high:.3g}"
        )
        yield ScaleFault(tensor, f"{subject} holds {ranges}", bool(sharers) and len(readers) == 1)
    elif step > _MOST_COARSE * well_chosen_step(np.array([usual.size]), lattice) > 0:
        size = np.abs(values[np.abs(values) <= usual.size]).max()
        beside = ", beside huge ones" * usual.trimmed
        text = f"{subject} has a step of {step:.3g} for values up to {size:.3g}{beside}"
        yield ScaleFault(tensor, text)


def _shares_its_scale(reader: Operator, tensor: Tensor) -> bool:
    made = reader.outputs[0].lattice if reader.outputs else None
    same = made and tensor.lattice and np.array_equal(made.scale, tensor.lattice.scale)
    return bool(same and keeps_lattice(reader.name))
