"""A witness as it is stored: one operator, in full. docs/concepts/requirements.md shows one.

Its values do not depend on `--seed`, since other values might no longer show what it is for.
"""

import hashlib
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from pydantic import TypeAdapter

from opgrid.flatmodel.arrays import COMPLEXES, Array, Shape, numpy_dtype, strings, unpacked
from opgrid.flatmodel.model import Tensor
from opgrid.generators.declare.values import Random, rng_for
from opgrid.semantics.operators import RECORDS
from opgrid.semantics.records.roles import Role
from opgrid.suite.modes import Mode
from .builder import Builder
from .quantization import Quantized
from .results import Type

# A range such as "-3..5", from which they are drawn, or the values themselves, flat.
Values = str | tuple[int | float, ...]
PRODUCT = "product"  # the scale of a bias: that of the data times that of the weights
_MODES = {"int8": Mode.INT8_IO, "uint8": Mode.UINT8_IO, "int16": Mode.INT16X8}


@dataclass(frozen=True, kw_only=True)
class WrittenTensor:
    type: str
    shape: Shape = ()  # a result's follows from the operands
    kind: Literal["input", "constant", "state"] = "input"
    scale: float | Values | None = None  # a range is drawn for each channel or block
    zero_point: int | tuple[int, ...] = 0
    axis: int | None = None  # of the channels
    block: int | Shape = 0
    values: tuple[Values, ...] = ()  # for each invocation; the last one stays


@dataclass(frozen=True, kw_only=True)
class Witness:
    name: str = ""
    builtin: str
    options: dict[str, Any] = field(default_factory=dict)  # as `Builder.op` takes them
    operands: tuple[WrittenTensor | None, ...]
    results: tuple[WrittenTensor, ...]
    intermediates: tuple[WrittenTensor, ...] = ()
    seed: int = 0

    @property
    def invocations(self) -> int:
        return max((len(each.values) for each in self.operands if each), default=0) or 1

    @property
    def mode(self) -> Mode:
        quantized = [each for each in (*self.operands, *self.results) if each and each.scale]
        computed = (each.type for each in quantized if each.kind != "constant")
        return next(
            filter(None, map(_MODES.get, computed)), Mode.DYNAMIC if quantized else Mode.FLOAT
        )

    def named(self, stem: str) -> "Witness":
        """The name ends in a digest of the content, so that an id never means another case."""
        digest = hashlib.sha256(line_of(replace(self, name="")).encode()).hexdigest()
        return replace(self, name=f"{stem}.{digest[:4]}")


_WITNESS = TypeAdapter(Witness)


def line_of(witness: Witness) -> str:
    content = _WITNESS.dump_python(witness, mode="json", exclude_defaults=True)
    return json.dumps(content, separators=(",", ":"))


def witness_from(line: str) -> Witness:
    return _WITNESS.validate_json(line)


def written(b: Builder, witness: Witness) -> list[Tensor]:
    """Add the witness's operator to a model, and return its results."""
    operands: list[Tensor | None] = []
    for position, (each, dtype) in enumerate(
        zip(witness.operands, operand_types(witness), strict=True)
    ):
        name = f"x{position}"
        if each is None or dtype is None:
            operands.append(None)
        elif each.kind == "state":
            operands.append(b.state(name, each.shape, dtype))
        else:
            first, *later = arrays_of(witness, position)
            kind = "constant" if each.kind == "constant" else "runtime"
            operands.append(b.given(name, first, kind, dtype, then=later[0] if later else None))
    return list(
        b.op(
            witness.builtin,
            *operands,
            to=result_types(witness),
            intermediates=[type_of(each, rng_for(0)) for each in witness.intermediates],
            **witness.options,
        )
    )


def operand_types(witness: Witness) -> list[Type | None]:
    record, types = RECORDS[witness.builtin], list[Type | None]()
    for position, each in enumerate(witness.operands):
        if each and each.scale == PRODUCT:
            roles = (record.operand(number).role for number in range(position))
            factors = [
                t for t, role in zip(types, roles, strict=True) if role in (Role.DATA, Role.WEIGHTS)
            ]
            scale = math.prod(np.float32(t.scale) for t in factors if isinstance(t, Quantized))
            types.append(Quantized(each.type, scale))
        else:
            types.append(type_of(each, _scale_rng(witness, position)) if each else None)
    return types


def result_types(witness: Witness) -> list[Any]:
    return [type_of(each, _scale_rng(witness, -1)) for each in witness.results]


def type_of(tensor: WrittenTensor, rng: Random | None) -> Type:
    if tensor.scale is None:
        return tensor.type
    scale: Any = tensor.scale
    if isinstance(scale, str):
        assert rng
        scale = _drawn(rng, scale, _scale_shape(tensor))
    return Quantized(tensor.type, scale, tensor.zero_point, tensor.axis or 0, tensor.block)


def arrays_of(witness: Witness, position: int) -> list[Array]:
    """Return an operand's stored values in each invocation for which it has any."""
    tensor = witness.operands[position]
    assert tensor
    return [
        _array(rng_for(witness.seed, position, number), values, tensor)
        for number, values in enumerate(tensor.values)
    ]


def _scale_rng(witness: Witness, position: int) -> Random | None:
    tensor = witness.results[0] if position < 0 else witness.operands[position]
    is_drawn = tensor and isinstance(tensor.scale, str)
    return rng_for(witness.seed, position, "scale") if is_drawn else None


def _scale_shape(tensor: WrittenTensor) -> Shape:
    if not tensor.block:
        return (tensor.shape[tensor.axis or 0],)
    ones = [1] * (len(tensor.shape) - 1)
    block = (*ones, tensor.block) if isinstance(tensor.block, int) else tensor.block
    return tuple(-(-size // step) for size, step in zip(tensor.shape, block, strict=True))


def _array(rng: Random, values: Values, tensor: WrittenTensor) -> Array:
    shape, dtype = tensor.shape, numpy_dtype(unpacked(tensor.type))
    if not isinstance(values, str):
        return np.array(values).reshape(shape).astype(dtype)
    drawn = _drawn(rng, values, shape)
    if tensor.type == "string":
        return strings([b"w" * (n % 5) + b"%d" % n for n in drawn.ravel().tolist()], shape)
    if tensor.type in COMPLEXES:
        drawn = drawn + 1j * _drawn(rng, values, shape)
    return np.asarray(drawn).astype(dtype)


def _drawn(rng: Random, text: str, shape: Sequence[int]) -> Array:
    """Draw from a range. One of integers holds both of its ends, if the tensor has room."""
    low, _, high = text.partition("..")
    if "." in low or "e" in low:
        return np.asarray(rng.uniform(float(low), float(high), shape))
    ends = int(low), int(high)
    values = np.asarray(
        rng.integers(*ends, shape, np.uint64 if ends[0] >= 0 else np.int64, endpoint=True)
    )
    if values.size > 3:
        values.ravel()[rng.choice(values.size, 2, replace=False)] = ends
    return values
