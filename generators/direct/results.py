"""Work out the types and shapes of an operator's outputs from its meaning, on sample values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opgrid.flatmodel.arrays import DTYPES, Array, Shape, is_inexact, numpy_dtype, widen
from opgrid.flatmodel.model import Lattice, Operator, Tensor
from opgrid.semantics.evaluation.evaluate import LoadedModel
from opgrid.semantics.facts import is_elementwise, required_lattice
from opgrid.semantics.operators import RECORDS
from opgrid.semantics.slices import in_slices
from .quantization import Quantized

Samples = Sequence[Array]  # a tensor's real values, at each of the one or two sizes that it runs at
Type = str | Quantized


@dataclass(frozen=True, eq=False)
class SampledTensor:
    tensor: Tensor  # without its index and name
    samples: Samples


def results_of(
    machine: LoadedModel,
    operator: Operator,
    operands: Sequence[Samples | None],
    types: Sequence[Type | None],
) -> list[SampledTensor]:
    """`types` has an entry for each output: what the set asked for, or None."""
    wanted = [each or _usual_type(operator) for each in types]
    operator = replace(operator, outputs=tuple(map(_provisional, wanted)))
    runs = [
        _ideal_results(machine, operator, [x[run % len(x)] if x else None for x in operands])
        for run in range(max(map(len, filter(None, operands)), default=1))
    ]
    if len(runs[0]) != len(types):
        raise ValueError(
            f"{operator.name} has {len(runs[0])} outputs; list a type for each in `to`"
        )
    return [
        _result(asked or _fitting(usual, samples[0]), samples)
        for asked, usual, *samples in zip(types, wanted, *runs, strict=True)
    ]


def _ideal_results(
    machine: LoadedModel, operator: Operator, operands: Sequence[Array | None]
) -> list[Array]:
    given = [x for x in operands if x is not None]
    if len(given) < len(operands) or not is_elementwise(operator):
        return machine.ideal_results(operator, operands)
    return in_slices(lambda *pieces: machine.ideal_results(operator, pieces), given)


def stated_result(
    operator: Operator, dtype: Type | None, shape: Sequence[int | None]
) -> SampledTensor:
    """The result of an operator that is not evaluated. Zeros stand in for its values."""
    dtype = dtype or _usual_type(operator)
    if isinstance(dtype, Quantized) and dtype.scale is None:
        raise ValueError(f"with a `shape`, give the scale of {operator.name}'s output too")
    tensor = typed_tensor(dtype, shape)
    return SampledTensor(tensor, [np.zeros(tensor.shape)])


def typed_tensor(dtype: Type | Lattice, shape: Sequence[int | None]) -> Tensor:
    sizes = tuple(1 if size is None else int(size) for size in shape)
    dynamic = tuple(axis for axis, size in enumerate(shape) if size is None)
    if isinstance(dtype, str):
        return Tensor(0, "", dtype, sizes, None, None, dynamic=dynamic)
    lattice = dtype if isinstance(dtype, Lattice) else dtype.lattice(sizes)
    return Tensor(0, "", lattice.dtype, sizes, lattice, None, dynamic=dynamic)


def as_sample(values: Array, tensor: Tensor) -> Array:
    """Return the values that the tensor would hold, in the types that meanings work on."""
    if tensor.lattice:
        return tensor.lattice.real(tensor.lattice.nearest(values))
    if is_inexact(tensor.dtype):
        return widen(values)
    return values.astype(numpy_dtype(tensor.dtype)) if tensor.dtype in DTYPES else values


def _usual_type(operator: Operator) -> Any:
    """That of the operand which names the kernel, with the scale that the spec demands, if any."""
    record = RECORDS.get(operator.name)
    data = record.typed_tensor(operator) if record else next(iter(operator.inputs), None)
    if data is None or operator.name == "DEQUANTIZE":
        return "float32"
    if data.lattice is None:
        return data.dtype
    return (record and required_lattice(record.name, data.lattice)) or Quantized(data.dtype)


def _provisional(dtype: Any) -> Tensor:
    """A stand-in for the output. Scales that need its shape or its values are not known yet."""
    is_open = isinstance(dtype, Quantized) and (
        dtype.scale is None or dtype.block or np.ndim(dtype.scale) or np.ndim(dtype.zero_point)
    )
    return replace(typed_tensor("float32" if is_open else dtype, ()), dynamic=(0,))


def _fitting(usual: Any, sample: Array) -> Any:
    """Comparisons give booleans, and what counts or indexes real values gives int32."""
    if sample.dtype.kind == "b":
        return "bool"
    is_real = not isinstance(usual, str) or is_inexact(usual)
    return "int32" if is_real and sample.dtype.kind in "iu" else usual


def _result(dtype: Any, samples: Samples) -> SampledTensor:
    shapes: list[Shape] = [each.shape for each in samples]
    shape = [sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*shapes, strict=True)]
    if isinstance(dtype, Quantized) and dtype.scale is None:
        dtype = dtype.covering(np.concatenate([each.ravel() for each in samples]))
    tensor = typed_tensor(dtype, shape)
    with np.errstate(all="ignore"):
        return SampledTensor(tensor, [as_sample(each, tensor) for each in samples])
