"""Turn a witness into a model in memory, quickly, and an operator of any model into a witness."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from opgrid.flatmodel.arrays import Array, Feed
from opgrid.flatmodel.model import Graph, Model, Operator, Tensor
from opgrid.flatmodel.options import choices_of, options_of, snake_case
from opgrid.generators.direct.results import typed_tensor
from opgrid.generators.direct.witness import (
    Values,
    Witness,
    WrittenTensor,
    arrays_of,
    operand_types,
    result_types,
    type_of,
)
from opgrid.semantics.operators import RECORDS
from opgrid.semantics.requirements.calls import Operands
from opgrid.semantics.requirements.kinds import PLACES

_MOST_LISTED = 4  # values of data that are kept one by one, since they may be parameters


def lowered(witness: Witness, result_shapes: Sequence[Any] = ()) -> tuple[Model, list[Feed]]:
    """Return the model that `written` gives, and its inputs. It works out no result's shape."""
    operands: list[Tensor | None] = []
    fed: dict[str, list[Array]] = {}
    for position, (each, dtype) in enumerate(
        zip(witness.operands, operand_types(witness), strict=True)
    ):
        if each is None or dtype is None:
            operands.append(None)
            continue
        name, arrays = f"x{position}", arrays_of(witness, position)
        tensor = replace(typed_tensor(dtype, each.shape), name=name, is_state=each.kind == "state")
        operands.append(replace(tensor, constant=arrays[0]) if each.kind == "constant" else tensor)
        if each.kind == "input":
            fed[name] = arrays
    shapes = result_shapes or [each.shape for each in witness.results]
    results = tuple(map(typed_tensor, result_types(witness), shapes))
    lent = tuple(typed_tensor(type_of(each, None), [0]) for each in witness.intermediates)
    options = options_of(witness.builtin, witness.options)
    operator = Operator(witness.builtin, 1, False, tuple(operands), results, options, b"", lent)
    inputs = {t.name: t for t in operands if t and t.name in fed}
    tensors = (*filter(None, operands), *results)
    graph = Graph(tensors, (operator,), tuple(inputs.values()), results)
    feeds = [
        {name: arrays[min(number, len(arrays) - 1)] for name, arrays in fed.items()}
        for number in range(witness.invocations)
    ]
    return Model([graph], inputs, {f"y{i}": t for i, t in enumerate(results)}), feeds


def as_witness(operator: Operator, operands: Operands) -> Witness | None:
    """Describe an operator that stands alone. None if the value of an operand is not known."""
    record, described = RECORDS[operator.name], list[WrittenTensor | None]()
    for position, (tensor, x) in enumerate(zip(operator.inputs, operands, strict=True)):
        if tensor is None:
            described.append(None)
        elif tensor.is_state:
            described.append(replace(_described(tensor), shape=tensor.shape, kind="state"))
        elif x is None:
            return None
        else:
            values = _values(x, listed=record.operand(position).role in PLACES)
            kind: Any = "input" if tensor.constant is None else "constant"
            described.append(
                replace(_described(tensor), shape=x.shape, kind=kind, values=(values,))
            )
    return Witness(
        builtin=operator.name,
        options=written_options(operator),
        operands=tuple(described),
        results=tuple(map(_described, operator.outputs)),
        intermediates=tuple(map(_described, operator.intermediates)),
    )


def _described(tensor: Tensor) -> WrittenTensor:
    if (lattice := tensor.lattice) is None:
        return WrittenTensor(type=tensor.dtype)
    scales, zero_point = lattice.scale.ravel(), int(lattice.zero_point.flat[0])
    if scales.size == 1:
        return WrittenTensor(type=tensor.dtype, scale=_short(scales[0]), zero_point=zero_point)
    return WrittenTensor(
        type=tensor.dtype,
        scale=f"{scales.min():.2e}..{scales.max():.2e}",
        zero_point=zero_point,
        axis=None if lattice.block else int(np.argmax(lattice.scale.shape)),
        block=lattice.block,
    )


def _values(x: Array, listed: bool) -> Values:
    if x.dtype.kind == "O":
        return "0..99"
    if x.dtype.kind in "iub":
        numbers = x.ravel().astype(object if x.dtype.kind != "b" else int).tolist()
        return (
            tuple(numbers)
            if listed or x.size <= _MOST_LISTED
            else f"{min(numbers)}..{max(numbers)}"
        )
    real = np.nan_to_num(x.real.astype(float)).ravel()
    if listed or x.size <= _MOST_LISTED:
        return tuple(map(_short, real))
    return f"{real.min():.2e}..{real.max():.2e}"


def _short(value: Any) -> float:
    """The fewest digits that give this float32."""
    with np.errstate(over="ignore"):
        return float(str(np.float32(value)))


def written_options(operator: Operator) -> dict[str, Any]:
    """Return those that are not at their defaults, as `Builder.op` takes them."""
    usual, options = options_of(operator.name, {}), {}
    for name, value in vars(operator.options).items() if operator.options else ():
        value = value.tolist() if isinstance(value, np.ndarray) else value
        if value != getattr(usual, name, None):
            names = {code: choice for choice, code in choices_of(name).items()}
            spelled = _short(value) if isinstance(value, float) else value
            options[snake_case(name)] = names.get(value, value) if names else spelled
    return options
